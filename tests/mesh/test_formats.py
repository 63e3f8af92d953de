"""OBJ, PLY and STL as tools really write them."""

import struct

import numpy as np
import PIL.Image
import pytest
import trimesh
from hypothesis import given, strategies as st
from toys import block, textured

from edithero_data import MeshError
from edithero_data.core.errors import MachineError
from edithero_data.mesh import Image, Primitive, limits, parse_mesh, read_mesh, to_glb

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
PLY = "ply\nformat ascii 1.0\nelement vertex 4\n{vertex}element face {count}\n{face}end_header\n"
XYZ = "".join(f"property float {axis}\n" for axis in "xyz")
RGB = "".join(f"property uchar {channel}\n" for channel in ("red", "green", "blue"))
INDICES = "property list uchar int vertex_indices\n"


def area(mesh):
    return trimesh.Trimesh(*mesh.geometry, process=False).area


@pytest.mark.parametrize(
    "text",
    [
        SQUARE + "f 1 2 3 4",
        "\ufeff" + (SQUARE + "f 1 2 3\nf 1 3 4\n").replace("\n", "\r\n"),
        (SQUARE + "f 1 2 3\nf 1 3 4\n").replace(" ", "\t").replace("\n", "\n  "),
        "# v 9 9 9\n" + SQUARE + "f 1 2 3 # first\n#f 1 2 4\nf 1 \\\n3 4\n",
        "o a\nv 0 0 0\nv 1 0 0\nv 1 1 0\nf -3 -2 -1\no b\nv 0 0 0\nv 1 1 0\nv 0 1 0\nf -3 -2 -1\nv 9 9 9\n",
        SQUARE + "v 0 0.5 0\nf 1 2 3 4 5\n",
        SQUARE + "v 0 0.5 0\nv 0 0.2 0\nvn 0 0 1\nf 2//1 3//1 4//1 5//1 6//1 1//1\n",
        SQUARE + "vt 0 0\nvn 0 0 1\nf 1/1/1 2/1/1 3/1/1\nf 1 3 4\n",
        SQUARE + "vt 0 0\nf 1/1 2/1 3/1\nf 1//1 3//1 4//1\nvn 0 0 1\n",
        SQUARE.replace("\n", " 1.0\n") + "g a\nf 1 2 3\ng b\nf 1 3 4\nl 1 2\n",
    ],
)
def test_spellings_of_one_square(text):
    mesh = parse_mesh(text.encode(), ".obj")
    assert area(mesh) == pytest.approx(1) and mesh.bounds.tolist() == [[0, 0, 0], [1, 1, 0]]


def test_obj_keeps_flat_colours_and_texture_bytes_and_names_missing_files(tmp_path):
    image = textured(0).base_color_texture.image
    (tmp_path / "my skin.png").write_bytes(image.data)
    (tmp_path / "a.mtl").write_text("newmtl flat\nKd 1 0.25 0\nnewmtl skin\nKd 0 0 1\nmap_Kd my skin.png\n")
    faces = "vt 0 0\nvt 4 0\nvt 4 0.25\nusemtl flat\nf 1 3 4\nusemtl skin\nf 1/1 2/2 3/3\n"
    (tmp_path / "a.obj").write_text("mtllib a.mtl\n" + SQUARE + faces)
    mesh = read_mesh(tmp_path / "a.obj")
    flat, skin = sorted(mesh.primitives, key=lambda p: len(p.uvs))
    assert flat.material.base_color == (1, 0.25, 0, 1) and skin.material.base_color_texture.image == image
    assert skin.uvs[0].tolist() == [[0, 1], [4, 1], [4, 0.75]] and not mesh.warnings
    for name, colours in (("my skin.png", {(1, 0.25, 0, 1), (0, 0, 1, 1)}), ("a.mtl", {(1, 1, 1, 1)})):
        (tmp_path / name).unlink()
        mesh = read_mesh(tmp_path / "a.obj")
        assert {p.material.base_color for p in mesh.primitives} == colours and name in mesh.warnings[0]


def test_obj_converts_a_texture_that_gltf_cannot_hold(tmp_path):
    PIL.Image.new("RGB", (2, 2), (9, 8, 7)).save(tmp_path / "skin.bmp")
    (tmp_path / "a.mtl").write_text("newmtl skin\nmap_Kd C:\\Users\\me\\skin.bmp\n")
    (tmp_path / "a.obj").write_text("mtllib a.mtl\n" + SQUARE + "vt 0 0\nusemtl skin\nf 1/1 2/1 3/1\n")
    image = read_mesh(tmp_path / "a.obj").primitives[0].material.base_color_texture.image
    assert image.data.startswith(b"\x89PNG") and image.pixels[0, 0].tolist() == [9, 8, 7, 255]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".obj", SQUARE.replace("\n", " 1 0.7373 0\n") + "f 1 2 3 4\n"),
        (".obj", SQUARE.replace("\n", " 1 0.7373 0\n") + "vt 0 0\nf 1/1 2/1 3/1 4/1\n"),
        (
            ".ply",
            PLY.format(vertex=XYZ + RGB, count=1, face=INDICES)
            + SQUARE.replace("v ", "").replace("\n", " 255 188 0\n")
            + "4 0 1 2 3\n",
        ),
        (
            ".ply",
            PLY.format(vertex=XYZ, count=1, face=INDICES + RGB) + SQUARE.replace("v ", "") + "4 0 1 2 3 255 188 0\n",
        ),
        (
            ".ply",
            PLY.format(vertex=XYZ, count=2, face=INDICES + RGB)
            + SQUARE.replace("v ", "")
            + "3 0 1 2 255 188 0\n3 0 2 3 255 188 0\n",
        ),
    ],
)
def test_vertex_and_face_colours_survive(suffix, text):
    mesh = parse_mesh(text.encode(), suffix)
    assert area(mesh) == pytest.approx(1) and not mesh.primitives[0].material.textures
    np.testing.assert_allclose(mesh.primitives[0].colors - (1, 0.503, 0, 1), 0, atol=2e-3)


@pytest.mark.parametrize(
    ("kind", "options"), [("ply", {}), ("ply", {"encoding": "ascii"}), ("stl", {}), ("stl_ascii", {})]
)
def test_whole_files_load_and_truncated_ones_do_not(kind, options):
    data = trimesh.Trimesh(*block().geometry).export(file_type=kind, **options)
    data, suffix = data.encode() if isinstance(data, str) else data, f".{kind[:3]}"
    assert area(parse_mesh(data, suffix)) == pytest.approx(6)
    for length in range(len(data) // 10, len(data) - 12, 7):
        with pytest.raises(MeshError):
            parse_mesh(data[:length], suffix)


@pytest.mark.parametrize(
    "text",
    [
        SQUARE,
        SQUARE + "f 1 2 5",
        SQUARE + "f 1 2 3\nf 1 2",
        "v 0 0 nan\n" + SQUARE + "f 1 2 3",
        SQUARE + "f 0 1 2",
        SQUARE + "v 1 2\nf 1 2 3",
    ],
)
def test_broken_obj_files_are_refused(text):
    with pytest.raises(MeshError):
        parse_mesh(text.encode(), ".obj")


def read(files, name="a.obj"):
    def resolve(path):
        if path not in files:
            raise FileNotFoundError(path)
        return files[path].encode() if isinstance(files[path], str) else files[path]

    return parse_mesh(resolve(name), name, resolve)


def png(*rows):
    return Image.from_pixels(np.uint8(rows)).data


RED, BLUE = png([[255, 0, 0]]), png([[0, 0, 255]])
MAPPED = SQUARE + "vt 0 0\nvt 1 1\n{}\nf 1/1 2/2 3/2\n"


@given(st.lists(st.floats(-1e30, 1e30), min_size=9, max_size=9), st.sampled_from(["r", ".6f", "+.8E", ".25f", "g"]))
def test_numbers_are_read_as_python_reads_them(values, style):
    words = [repr(value) if style == "r" else format(value, style) for value in values]
    mesh = parse_mesh(("v {} {} {}\n" * 3 + "f 1 2 3").format(*words).encode(), ".obj")
    assert mesh.geometry[0].ravel().tolist() == np.float32([float(word) for word in words]).tolist()


@given(st.integers(0, 10**6), st.integers(4, 40), st.booleans())
def test_a_concave_polygon_keeps_its_area(seed, size, holed):
    random = np.random.default_rng(seed)
    outline = random.uniform(0.3, 1, size) * np.exp(2j * np.pi * np.arange(size) / size)
    if holed:  # joined to the outline by a bridge that is walked both ways
        outline = np.concatenate([outline, outline[:1], 0.1 * np.array([1, -1j, -1, 1j, 1])])
    outline = np.roll(outline, seed)
    points = np.column_stack([outline.real, outline.imag]) @ np.linalg.qr(random.normal(size=(3, 3)))[0][:2]
    face = " ".join(str(i + 1) for i in range(len(points)))
    mesh = parse_mesh(("".join(f"v {x} {y} {z}\n" for x, y, z in points) + f"f {face}").encode(), ".obj")
    assert area(mesh) == pytest.approx((outline.conj() * np.roll(outline, -1)).imag.sum() / 2, rel=1e-4)


def test_a_huge_concave_polygon_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "EAR_TESTS", 0)
    text = "".join(f"v {i} {i % 2} 0\n" for i in range(2000)) + "v 0 -9 0\nf " + " ".join(map(str, range(1, 2002)))
    with pytest.raises(MeshError, match="export it as triangles"):
        parse_mesh(text.encode(), ".obj")


def test_the_order_of_triangles_never_changes():
    """Surface samples, and so published scores, depend on it."""
    text = "".join(f"v {i} {i * i} 0\n" for i in range(8)) + "o a\nf 1 2 3 4\nf 5 6 7 8\nf 1 3 5\no b\nf 2 4 6\n"
    mesh = parse_mesh(text.encode(), ".obj")
    positions, faces = mesh.geometry
    assert [node.name for node in mesh.nodes] == ["b", "a"]
    assert positions[faces, 0].tolist() == [[1, 3, 5], [0, 2, 4], [0, 1, 2], [4, 5, 6], [2, 3, 0], [6, 7, 4]]


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.obj": "mtllib m/b.mtl\n" + MAPPED.format("usemtl s"),
            "m/b.mtl": "newmtl s\nmap_Kd t\\r.png",
            "m/t/r.png": RED,
        },
        {
            "a.obj": "mtllib m/b.mtl\n" + MAPPED.format("usemtl s"),
            "m/b.mtl": "newmtl s\nmap_Kd t/r.png",
            "t/r.png": RED,
        },
        {
            "a.obj": "mtllib b.mtl\n" + MAPPED.format(""),
            "b.mtl": "newmtl s\n\tMAP_KD -bm 1 -clamp on 1 r.png",
            "1 r.png": RED,
        },
        {"a.obj": "mtllib old.mtl\n" + MAPPED.format("usemtl s"), "a.mtl": "newmtl s\nmap_Kd gone/r.png", "r.png": RED},
        {
            "a.obj": ("mtllib b.mtl c d.mtl\n" + MAPPED.format("usemtl Matière #2")).encode("utf-16"),
            "b.mtl": "newmtl Matière #1\nKd 0 1 0",
            "c d.mtl": 'newmtl Matière #2\r\nmap_Kd "r.png" # red\r\n'.encode("latin-1"),
            "r.png": RED,
        },
    ],
)
def test_side_files_are_found(files):
    mesh = read(files)
    assert mesh.primitives[0].material.base_color_texture.image.data == RED and not mesh.warnings


def test_map_options_and_opacity():
    def material(lines):
        files = {"r.png": RED, "mask.png": png([[0, 0, 0], [200, 200, 200]]), "b.mtl": f"newmtl s\n{lines}"}
        return read({"a.obj": "mtllib b.mtl\n" + MAPPED.format("usemtl s"), **files}).primitives[0].material

    moved = material("map_Kd -o 0.25 0.5 -s 2 3 1 r.png").base_color_texture
    assert (moved.uv_matrix @ [1, 1 - 0.5, 1]).tolist() == [2 * 1 + 0.25, 1 - (3 * 0.5 + 0.5)]
    masked, glass = material("map_Kd r.png\nmap_d mask.png"), material("Kd 0.5\nd 0.25\nTr 1")
    assert masked.base_color_texture.image.pixels.tolist() == [[[255, 0, 0, 0], [255, 0, 0, 200]]]
    assert glass.base_color == (0.5, 0.5, 0.5, 0.25) and glass.alpha_mode == masked.alpha_mode == "BLEND"
    assert material("Kd 1 0 0\nTr 1").alpha_mode == "OPAQUE"


@pytest.mark.parametrize(
    ("text", "library", "warning"),
    [
        ("mtllib b.mtl\n" + MAPPED.format("usemtl other"), "newmtl s", "'other'"),
        ("mtllib b.mtl\n" + MAPPED.format(""), "newmtl s\nnewmtl t", "usemtl"),
        (MAPPED.format(""), "", "UVs but no material"),
        ("mtllib b.mtl\n" + MAPPED.format("usemtl s") + "f 1 3 4", "newmtl s\nmap_Kd r.png", "without UVs"),
        ("mtllib b.mtl\nvt nan -1.#IND\n" + MAPPED.format("usemtl s"), "newmtl s\nmap_Kd r.png", "UVs are NaN"),
        ("mtllib b.mtl\n" + MAPPED.format("usemtl s"), "newmtl s\nmap_Kd b.mtl", "b.mtl is left out"),
        ("mtllib b.mtl\n" + MAPPED.format("usemtl s"), "newmtl s\nKd 0,5 0,5 0,5", "cannot be read"),
        (SQUARE.replace("\n", " 255.0 128.0 0.0\n") + "f 1 2 3", "", "from 0 to 255"),
        (SQUARE.replace("\n", " -1 0.5 1\n") + "f 1 2 3", "", "clipped"),
        (SQUARE.replace("\n", " nan 0.5 1\n") + "f 1 2 3", "", "colours are NaN"),
    ],
)
def test_colour_that_cannot_be_right_is_named(text, library, warning):
    (found,) = read({"a.obj": text, "b.mtl": library, "r.png": RED}).warnings
    assert warning in found


def test_zbrush_vertex_colours():
    (painted,) = read({"a.obj": SQUARE + "#MRGB ffff0000ff00ff00\n#MRGB 000000FFffffffff\nf 1 2 3 4"}).primitives
    assert painted.colors[:, :3].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]


def test_colours_on_some_objects_only_and_one_that_overshoots():
    coloured = SQUARE.replace("\n", " 1 0 0\n").replace(" 1 0 0\n", " 1.6 0 0\n", 1)
    plain, red = read({"a.obj": f"o red\n{coloured}f 1 2 3\no plain\n{SQUARE}f 5 6 7"}).primitives
    assert plain.colors is None and red.colors.tolist() == [[1, 0, 0, 1]] * 3


def test_a_ply_with_several_textures_and_faces_of_mixed_sizes():
    face = INDICES + "property list uchar float texcoord\nproperty int texnumber\n"
    header = PLY.format(vertex=XYZ, count=2, face=face).replace("ascii", "binary_big_endian")
    header = header.replace("element v", "comment TextureFile r.png\ncomment TextureFile t/b b.png\nelement v")
    body = struct.pack(">12f", *map(float, SQUARE.replace("v", "").split()))
    body += struct.pack(">B3iB6fi", 3, 0, 1, 2, 6, *[0.25] * 6, 1) + struct.pack(
        ">B4iB8fi", 4, *range(4), 8, *[1] * 8, 0
    )
    files = {"a.ply": header.encode() + body, "r.png": RED, "t/b b.png": BLUE}
    found = [
        (len(p.faces), p.material.base_color_texture.image.data, p.uvs[0][0].tolist())
        for p in read(files, "a.ply").primitives
    ]
    assert found == [(2, RED, [1, 0]), (1, BLUE, [0.25, 0.75])]


def test_ply_strips():
    text = PLY.format(vertex=XYZ, count=1, face=INDICES).replace("face", "tristrips") + SQUARE.replace("v ", "")
    positions, faces = parse_mesh((text + "8 0 1 3 2 -1 0 1 2\n").encode(), ".ply").geometry
    assert trimesh.Trimesh(positions, faces).face_normals.tolist() == [[0, 0, 1]] * 3


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.glb", SQUARE + "f 1 2 3", "holds OBJ text"),
        ("a.obj", to_glb(block()), "holds a GLB"),
        ("a.ply", PLY.format(vertex="property float f_dc_0\n", count=0, face="") + "1 2 3 4", "Gaussian splat"),
        ("a.obj", SQUARE + "v 0,5 0,5 0,5\nf 1 2 3", "0,5"),
    ],
)
def test_a_refusal_says_what_the_file_is(name, text, reason):
    with pytest.raises(MeshError, match=reason):
        read({name: text}, name)


@pytest.mark.parametrize("kind", ["obj", "ply", "stl", "glb"])
def test_running_out_of_memory_is_never_the_files_fault(kind, monkeypatch, tmp_path):
    def exhausted(*_, **__):
        raise MemoryError

    trimesh.Trimesh(*block().geometry).export(tmp_path / f"a.{kind}")
    image = Image(png([[1, 2, 3]]))
    monkeypatch.setattr(Primitive, "__post_init__", exhausted)
    with pytest.raises(MachineError, match=f"a.{kind}"):
        read_mesh(tmp_path / f"a.{kind}")
    monkeypatch.setattr(np, "empty", exhausted)
    with pytest.raises(MachineError, match="texture"):
        _ = image.pixels
