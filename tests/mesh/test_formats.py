"""OBJ, PLY and STL as tools really write them."""

import numpy as np
import PIL.Image
import pytest
import trimesh
from toys import block, textured

from edithero_data import MeshError
from edithero_data.mesh import parse_mesh, read_mesh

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
