"""Meshes handed over in Python equal the same meshes in files."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import trimesh
from toys import block, textured

from edithero_data import EditHeroError, MeshError, as_mesh, to_glb
from edithero_data.mesh import Material, Mesh, Node, Primitive, parse_mesh

VERTICES, FACES = block().geometry
COLOURS = np.random.default_rng(0).integers(0, 256, (len(VERTICES), 3), np.uint8)


def digests(mesh):
    return [node.digest for node in mesh.nodes]


def box(mode="RGB", format=None, seed=0):
    random = np.random.default_rng(seed)
    picture = PIL.Image.fromarray(random.integers(0, 256, (6, 5, 4), np.uint8)).convert(mode)
    if format:
        picture.save(saved := io.BytesIO(), format)
        picture = PIL.Image.open(saved)
    visual = trimesh.visual.TextureVisuals(random.random((len(VERTICES), 2)), image=picture)
    return trimesh.Trimesh(VERTICES, FACES, visual=visual, process=False)


def smooth():
    mesh = trimesh.Trimesh(VERTICES, FACES, vertex_colors=COLOURS, process=False)
    assert len(mesh.vertex_normals)
    return mesh


def scene():
    loaded = trimesh.load_scene(io.BytesIO(to_glb(block(material=textured(1)))), file_type="glb")
    loaded.add_geometry(box(seed=2), transform=trimesh.transformations.rotation_matrix(1, [1, 0, 0], [0, 2, 0]))
    return loaded


@pytest.mark.parametrize(
    "make", [box, lambda: box("RGBA", "PNG"), lambda: box("RGB", "JPEG"), lambda: box("P"), smooth, scene]
)
def test_trimesh_objects_equal_their_export_and_are_left_alone(make):
    value = make()
    with ThreadPoolExecutor(3) as pool:
        meshes = list(pool.map(as_mesh, [value] * 3))
    saved = parse_mesh(make().export(file_type="glb"))
    assert [digests(mesh) for mesh in [*meshes, pickle.loads(pickle.dumps(meshes[0]))]] == [digests(saved)] * 4
    assert digests(parse_mesh(value.export(file_type="glb"))) == digests(saved)


def test_arrays_equal_a_ply_and_are_copied():
    data = trimesh.Trimesh(VERTICES, FACES, vertex_colors=COLOURS, process=False).export(file_type="ply")
    saved = parse_mesh(data, ".ply").primitives[0]
    for colours in (COLOURS, COLOURS / 255, COLOURS.tolist()):
        vertices = VERTICES.copy()
        (given,) = as_mesh((vertices, FACES.astype(np.int64), colours)).primitives
        vertices[:] = 0
        assert np.array_equal(given.positions[given.faces], saved.positions[saved.faces])
        assert np.array_equal(given.colors[given.faces], saved.colors[saved.faces]) and given.material == saved.material
    assert as_mesh(([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2, 3]])).triangle_count == 2


@pytest.mark.slow
def test_tensors_equal_arrays():
    torch = pytest.importorskip("torch")
    vertices = torch.tensor(VERTICES, dtype=torch.bfloat16, requires_grad=True)
    assert digests(as_mesh((vertices, torch.tensor(FACES)))) == digests(as_mesh((VERTICES, FACES)))


def test_meshes_bytes_and_paths(tmp_path):
    mesh, path = Mesh((block(),)), tmp_path / "a.glb"
    path.write_bytes(to_glb(mesh))
    assert as_mesh(mesh) is mesh
    assert [digests(as_mesh(value)) for value in (path, str(path), path.read_bytes())] == [digests(mesh)] * 3


@pytest.mark.parametrize(
    "value",
    [
        None,
        VERTICES,
        {"vertices": VERTICES},
        (VERTICES[None], FACES),
        (FACES, VERTICES),
        (VERTICES, FACES, COLOURS[:2]),
    ],
)
def test_a_wrong_type_is_the_callers_fault(value):
    with pytest.raises(TypeError, match="A mesh") as caught:
        as_mesh(value)
    assert isinstance(caught.value, EditHeroError) and not isinstance(caught.value, MeshError)


@pytest.mark.parametrize(
    "value",
    [
        (VERTICES, FACES + 99),
        (VERTICES * np.nan, FACES),
        ([], []),
        trimesh.Trimesh(),
        trimesh.Scene(),
        trimesh.PointCloud(VERTICES),
        Mesh(()),
        Mesh((Node("a", (Primitive(VERTICES, FACES - 1),)),)),
        Mesh((Node("a", (Primitive(VERTICES, FACES, colors=COLOURS),)),)),
    ],
)
def test_an_invalid_mesh_is_the_methods_fault(value):
    with pytest.raises(MeshError):
        as_mesh(value)


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"colors": np.full((len(VERTICES), 4), 128.0)}, "from 0 to 255"),
        ({"colors": np.full((len(VERTICES), 4), np.nan)}, "colours are NaN"),
        ({"uvs": (np.full((len(VERTICES), 2), np.nan),), "material": textured(0)}, "UVs are NaN"),
        ({"uvs": (), "material": textured(0)}, "without UVs"),
    ],
)
def test_colour_that_cannot_be_right_is_named_in_memory_and_in_files(fields, warning):
    mesh = Mesh((Node("a", (replace(Primitive(VERTICES, FACES, Material()), **fields),)),))
    given, saved = as_mesh(mesh), as_mesh(to_glb(mesh))
    assert given.warnings == saved.warnings and len(given.warnings) == 1 and warning in given.warnings[0]
    assert digests(given) == digests(saved) and not parse_mesh(to_glb(mesh), verbatim=True).warnings
