"""Khronos's samples and artists' files, against readers that are not ours."""

import csv
import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import cKDTree

from edithero_data.mesh import parse_mesh, read_mesh, to_glb
from edithero_data.render import Rig, get_renderer, over_white

# Files with a twin that holds the same geometry, and how closely. Blender 4.2 cannot read meshopt, for one.
TWINS = {
    "Box/glTF-Draco/Box.gltf": ("Box/glTF-Binary/Box.glb", 1e-3),
    "RiggedSimple/glTF-Draco/RiggedSimple.gltf": ("RiggedSimple/glTF-Binary/RiggedSimple.glb", 1e-3),
    "MorphPrimitivesTest/glTF-Draco/MorphPrimitivesTest.gltf": (
        "MorphPrimitivesTest/glTF-Binary/MorphPrimitivesTest.glb",
        1e-3,
    ),
    "derived/TextureCoordinateTest-meshopt.glb": ("TextureCoordinateTest/glTF-Binary/TextureCoordinateTest.glb", 1e-6),
    "derived/OrientationTest-meshopt-quantized.glb": ("OrientationTest/glTF-Binary/OrientationTest.glb", 1e-3),
}


def listed(folder):
    return [folder / row["file"] for row in csv.DictReader((folder / "index.csv").read_text("utf-8").splitlines())]


def triangles(path):
    positions, faces = read_mesh(path).geometry
    return positions[faces].astype(float)


def mismatch(a, b):
    """How far a triangle of either is from its match in the other, as a share of the size. Order does not count."""
    size = np.ptp(a.reshape(-1, 3), axis=0).max()

    def summary(triangles):
        # Blender drops triangles that repeat a vertex.
        triangles = triangles[(np.abs(triangles - np.roll(triangles, 1, 1)).max(2) > 0).all(1)]
        return np.hstack([triangles.mean(1), triangles.min(1), triangles.max(1)])

    a, b = summary(a), summary(b)
    return max(cKDTree(a).query(b, p=np.inf)[0].max(), cKDTree(b).query(a, p=np.inf)[0].max()) / size


def test_every_file_loads_and_survives_being_written(shared):
    files = listed(shared / "gltf-samples") + listed(shared / "assets")
    assert len(files) == 46 + 1161
    for path in files:
        mesh = read_mesh(path)
        assert not mesh.warnings, path
        assert [node.digest for node in parse_mesh(to_glb(mesh)).nodes] == [node.digest for node in mesh.nodes], path


@pytest.mark.parametrize("name", TWINS)
def test_compressed_files_equal_their_twins(shared, name):
    twin, tolerance = TWINS[name]
    assert mismatch(triangles(shared / "gltf-samples" / name), triangles(shared / "gltf-samples" / twin)) < tolerance


def test_webp_pixels_equal_the_png(shared):
    names = ("derived/TextureCoordinateTest-webp.glb", "TextureCoordinateTest/glTF-Binary/TextureCoordinateTest.glb")
    meshes = [read_mesh(shared / "gltf-samples" / name) for name in names]
    webp, png = (next(t.image for p in mesh.primitives for t in p.material.textures.values()) for mesh in meshes)
    assert webp.mime == "image/webp" and np.array_equal(webp.pixels[..., :3], png.pixels[..., :3])


@pytest.mark.parametrize(
    "name",
    [
        "ktx2_avif/in_avif.glb",
        "obj_alpha/in.obj",
        "obj_concave_ngon/in.obj",
        "obj_map_options/in.obj",
        "obj_no_usemtl/in.obj",
        "obj_unclipped_colours/in.obj",
        "ply_mixed_faces/in.ply",
        "ply_mixed_faces/twin_ascii.ply",
        "specgloss_metal/in.glb",
        "specgloss_metal/gltf_transform.glb",
    ],
)
def test_exports_look_like_their_twins(shared, name):
    path = shared / "exports" / name
    mesh, twin = read_mesh(path), read_mesh(next(path.parent.glob("twin.*")))
    ours, right = (over_white(get_renderer().render(m, Rig.around([twin]).cameras(64))) for m in (mesh, twin))
    assert mesh.triangle_count == twin.triangle_count and not mesh.warnings
    assert np.abs(ours.astype(int) - right).mean() < 1


def at_rest(path, copy):
    """A copy with only the default scene at rest: Blender would play animations and import every node."""
    data = path.read_bytes()
    length = struct.unpack_from("<I", data, 12)[0] if path.suffix == ".glb" else len(data)
    gltf = json.loads(data[20 : 20 + length] if path.suffix == ".glb" else data)
    gltf.pop("animations", None)
    for item in gltf.get("buffers", []) + gltf.get("images", []):
        if not item.get("uri", "data:").startswith("data:"):
            item["uri"] = str(path.parent / item["uri"])
    stack, reached = list(gltf["scenes"][gltf.get("scene", 0)]["nodes"]), set()
    while stack:
        reached.add(stack[-1])
        stack += gltf["nodes"][stack.pop()].get("children", [])
    gltf["nodes"] = [node if index in reached else {} for index, node in enumerate(gltf["nodes"])]
    text = json.dumps(gltf).encode()
    if path.suffix == ".glb":
        text, rest = text + b" " * (-len(text) % 4), data[20 + length :]
        text = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text) + len(rest), len(text), b"JSON") + text + rest
    copy.with_suffix(path.suffix).write_bytes(text)
    return str(copy.with_suffix(path.suffix))


@pytest.mark.skipif("EDITHERO_BPY_PYTHON" not in os.environ, reason="set EDITHERO_BPY_PYTHON to a Python with bpy")
@pytest.mark.slow
def test_geometry_equals_blenders(shared, tmp_path):
    samples = shared / "gltf-samples"
    files = [path for path in listed(samples) if path.relative_to(samples).as_posix() not in TWINS]
    # Blender displaces this robot's parts, which hang from bones; three.js reads them as we do.
    files += [path for path in listed(shared / "assets") if path.parent.name != "quaternius-robot"]
    (tmp_path / "files.txt").write_text("\n".join(at_rest(p, tmp_path / str(i)) for i, p in enumerate(files)), "utf-8")
    script = Path(__file__).with_name("blender_triangles.py")
    done = subprocess.run([os.environ["EDITHERO_BPY_PYTHON"], script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    errors = {str(p): mismatch(triangles(p), np.load(tmp_path / f"{i}.npy")) for i, p in enumerate(files)}
    print(f"{len(errors)} files; the largest mismatch is {max(errors.values()):.1e}")
    assert {name: error for name, error in errors.items() if error > 1e-3} == {}
