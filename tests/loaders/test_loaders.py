"""The standalone loaders against the package. EDITHERO_OLD_PYTHON names a further Python, with old libraries."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from trimesh.transformations import rotation_matrix

from edithero_data.core.errors import MeshError
from edithero_data.core.files import bundled
from edithero_data.dataset.chain import Change, Turn, as_pose, make_chain
from edithero_data.dataset.records import Part, parse_part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, parse_mesh, to_glb
from edithero_data.mesh.material import MIRROR
from edithero_data.mesh.model import unit
from edithero_data.render.cameras import Rig

CHAIN = "G/awkward_s0"
RANDOM = np.random.default_rng(0)


def primitive(vertices=9, colors=False, normals=False, uvs=0, **material):
    return Primitive(
        RANDOM.normal(size=(vertices, 3)),
        RANDOM.permutation(vertices // 3 * 3).reshape(-1, 3),
        Material(**material),
        unit(RANDOM.normal(size=(vertices, 3))) if normals else None,
        tuple(RANDOM.uniform(-2, 3, (vertices, 2)) for _ in range(uvs)),
        RANDOM.integers(0, 256, (vertices, 4)) / 255 if colors else None,
    )


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    png, jpeg, webp = (
        Texture(Image.from_pixels(RANDOM.integers(0, 256, (8, 8, 3), np.uint8), kind))
        for kind in ("PNG", "JPEG", "WEBP")
    )
    tiled = Texture(png.image, uv_set=1, wrap=(MIRROR, MIRROR), scale=(2.0, 3.0))
    pieces = {
        "materials": [
            primitive(uvs=1, base_color_texture=png),
            primitive(base_color=(1, 0, 0, 1), unlit=True),
            primitive(uvs=2, normals=True, base_color_texture=jpeg, normal_texture=tiled),
            primitive(),
        ],
        "vertex colours": [primitive(colors=True)],
        "tinted": [primitive(colors=True, uvs=1, normals=True, base_color_texture=png)],
        "webp": [primitive(uvs=1, base_color_texture=webp)],
        "large": [primitive(66_000)],
    }
    nodes = {name: Node(name, tuple(primitives)) for name, primitives in pieces.items()}
    turned = rotation_matrix(0.7, (1, 2, 3), (0.1, 5, 0))
    mirrored, sheared = turned @ np.diag([-2, 2, 2, 1]), turned @ np.diag([1, 0.2, 3, 1]) @ turned
    log = [
        Change(0, "add", "body", nodes["materials"].digest),
        Change(0, "add", "灯", nodes["vertex colours"].digest, as_pose(turned)),
        Change(0, "add", "sign", nodes["tinted"].digest, as_pose(np.eye(4))),
        Change(1, "add", "left", nodes["materials"].digest, as_pose(mirrored)),
        Change(1, "move", "sign", nodes["tinted"].digest, as_pose(sheared @ mirrored)),
        Change(2, "remove", "body"),
        Change(3, "add", "body", nodes["large"].digest, as_pose(mirrored)),
        Change(3, "replace", "left", nodes["webp"].digest, as_pose(sheared)),
    ]
    turns = [Turn("add", "Add.", ("left",)), Turn("remove", "Remove.", ("body",)), Turn("add", "Add.", ("body",))]
    by_id = {node.digest: node for node in nodes.values()}
    chain = make_chain(
        id=CHAIN, host="h", family="G", turns=turns, log=log, camera=Rig((0, 0, 0), 9), load_part=by_id.__getitem__
    )
    spare = [Node(name, (primitive(size),)) for name, size in (("oak door", 12), ("wheel", 15), ("red door", 18))]
    parts = [Part.of(node, caption=node.name, source=node.name) for node in (*nodes.values(), *spare)]
    writer = DatasetWriter(tmp_path_factory.mktemp("dataset"), "built")
    writer.stage("all", chain, parts)
    return writer.commit()


@pytest.fixture(scope="module", params=["current", "old"])
def loaded(request, dataset, tmp_path_factory):
    """What `use_loaders.py` saved."""
    python = sys.executable if request.param == "current" else os.environ.get("EDITHERO_OLD_PYTHON")
    if not python:
        pytest.skip("set EDITHERO_OLD_PYTHON to a Python 3.10 with old pyarrow, trimesh and NumPy")
    out = tmp_path_factory.mktemp("loaded")
    script = Path(__file__).with_name("use_loaders.py")
    subprocess.run([python, "-B", script, bundled("loaders"), dataset.folder, CHAIN, out], check=True)
    return out


def test_rebuilt_glbs_have_the_stored_state_hashes(dataset, loaded):
    for state in dataset[CHAIN].states():
        glb = (loaded / f"{state.turn}.glb").read_bytes()
        assert [(n.name, n.digest) for n in parse_mesh(glb).nodes] == [(n.name, n.digest) for n in state.mesh.nodes]
        images = {t.image.data for p in state.mesh.primitives for t in p.material.textures.values()}
        assert images and [glb.count(image) for image in images] == [1] * len(images)


def test_the_quick_part_reader_equals_the_general_one_and_refuses_damage(dataset):
    parts = [parse_part(dataset.parts.glb(id)) for id in dataset.parts]
    assert [part.digest for part in parts] == list(dataset.parts)
    broken = [Primitive(np.eye(3), [[0, 1, 3]]), Primitive(np.full((3, 3), np.nan), [[0, 1, 2]])]
    for glb in (b"", to_glb(Node("part", (primitive(),)))[:-40], *(to_glb(Node("part", (p,))) for p in broken)):
        with pytest.raises(MeshError):
            parse_part(glb)


def assert_scene_equals(file, mesh):
    with np.load(file) as scene:
        assert scene["count"] == len(mesh.primitives)
        for number, p in enumerate(mesh.primitives):
            assert np.array_equal(scene[f"triangles{number}"], p.positions[p.faces])  # and so the winding
            if p.colors is not None:
                assert np.allclose(scene[f"colors{number}"], p.colors, atol=1e-6)
            if texture := p.material.base_color_texture:
                assert np.allclose(scene[f"uv{number}"] * (1, -1) + (0, 1), p.uvs[0], atol=1e-6)
                assert np.array_equal(scene[f"pixels{number}"], texture.image.pixels)


def test_trimesh_scenes_have_the_same_triangles_uvs_pixels_and_colours(dataset, loaded):
    for state in dataset[CHAIN].states():
        assert_scene_equals(loaded / f"{state.turn}.npz", state.mesh)


def test_the_library_streams_chosen_train_parts(dataset, loaded):
    doors = json.loads((loaded / "doors.json").read_bytes())
    assert sorted(doors.values()) == ["oak door", "red door"]
    for id in doors:
        assert (loaded / f"{id}.glb").read_bytes() == dataset.parts.glb(id)
        assert_scene_equals(loaded / f"{id}.npz", Mesh((dataset.parts.node(id),)))
