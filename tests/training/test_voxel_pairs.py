"""Sparse voxels, run-time frames, pictures with cameras, and the way back to a mesh."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st
from toys import block, soup

import edithero_data
from edithero_data import EditHeroError, Pairs, mesh_to_voxels, voxels_to_mesh
from edithero_data.dataset.training import fragments
from edithero_data.dataset.training.voxels import _warn_of_clipping
from edithero_data.geometry import voxels
from edithero_data.mesh import Material, Mesh, parse_mesh
from edithero_data.mesh.model import transform_points

CHAIN = "X/toy0_s0"


def pairs(toys, **options):
    return Pairs(toys, split="test", **{"form": "sparse", "image_size": None} | options)


@given(st.integers(0, 10_000), st.sampled_from([0.02, 0.2, 0.7]))
def test_cells_are_the_scorers_and_fragments_add_up_to_their_triangles(seed, size):
    random = np.random.default_rng(seed)
    mesh = soup(random.uniform(-0.3, 0.3, (6, 1, 3)) + random.uniform(-size, size, (6, 3, 3)))
    expected = voxels.to_dense(voxels.voxelize(*mesh.geometry, voxels.Grid((-0.5, -0.5, -0.5), 1 / 64)))
    assert np.array_equal(mesh_to_voxels(mesh)[0], np.argwhere(expected))
    positions, faces = (mesh.geometry[0].astype(float) + 1) * 10, mesh.geometry[1]
    ((cells, owners, areas, weights),) = fragments.fragments(positions, faces, 20)
    a, b, c = positions[faces.T]
    assert np.bincount(owners, areas) == pytest.approx(np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2, 1e-5)
    middles = np.einsum("nk,nkd->nd", weights, positions[faces[owners]])
    assert np.abs(middles - np.transpose(np.unravel_index(cells, (20,) * 3)) - 0.5).max() <= 0.5 + 1e-6


def test_a_large_grid_holds_the_walls_of_the_cube_in_their_colour():
    coords, colors = mesh_to_voxels(Mesh((block(material=Material((1, 0, 0, 1))),)), 256)  # in more than one batch
    assert len(coords) == 256**3 - 254**3 and (colors == (255, 0, 0)).all()


@pytest.mark.parametrize("form", ["sparse", "voxels"])
def test_a_retexture_changes_the_colours_of_exactly_what_is_not_kept(toys, form):
    pair = pairs(toys, form=form).pair(CHAIN, 2)
    occupied = pair["source"] if form == "voxels" else True
    assert np.array_equal(*(pair[name + ("_coords" if form == "sparse" else "")] for name in ("source", "target")))
    differs = (pair["source_colors"] != pair["target_colors"]).any(-1)
    assert not differs[pair["source_keep"]].any() and differs[occupied & ~pair["source_keep"]].mean() > 0.95
    assert 0.5 < pair["source_keep"].sum() / (pair["source_keep"].sum() + differs.sum()) < 1


def test_kept_cells_are_the_same_in_both_states(toys):
    for pair in pairs(toys, resolution=37).by_chain()[0]:
        for key in ("coords", "colors"):
            assert np.array_equal(*(pair[f"{name}_{key}"][pair[f"{name}_keep"]] for name in ("source", "target")))


@pytest.mark.parametrize("frame", ["unit-cube+margin=0.15", "z-up+start-cube"])
def test_a_pair_holds_what_a_method_gets_at_run_time(toys, tmp_path, frame):
    seen = []

    def method(request):
        seen.append((mesh_to_voxels(request.mesh, 48), request.camera.pose))
        return request.mesh

    edithero_data.run(method, out=tmp_path, data=toys, chains=CHAIN, reset=True, method_frame=frame, workers=1)
    chain = pairs(toys, chains=CHAIN, frame=frame, resolution=48, image_size=8).by_chain()[0]
    assert len(chain) == len(seen) == 4
    for pair, ((coords, colors), pose) in zip(chain, seen):
        assert np.array_equal(pair["source_coords"], coords) and np.array_equal(pair["source_colors"], colors)
        assert pair["camera_pose"] == pytest.approx(pose)


@pytest.mark.parametrize("frame", ["scoring", "y90+unit-cube+margin=0.2"])
def test_every_form_leads_back_to_the_chain_and_into_its_pictures(toys, frame):
    bounds = toys[CHAIN].state(1).mesh.bounds
    for form in ("points", "sparse", "glb"):
        pair = pairs(toys, form=form, frame=frame, image_size=48, views=6).pair(CHAIN, 1)
        if form == "points":
            points = pair["target"][:, :3]
        elif form == "glb":
            points = parse_mesh(pair["target"]).geometry[0]
        else:
            points = voxels_to_mesh(pair["target_coords"], resolution=64).geometry[0]
        back = transform_points(pair["to_chain"], points)
        assert np.array([back.min(0), back.max(0)]) == pytest.approx(bounds, abs=0.07)
        assert pair["source_image"].shape == (6, 48, 48, 4) and pair["edit_mask"].shape == (6, 48, 48)
        for pose, image in zip(pair["camera_pose"], pair["target_image"]):
            x, y, z = transform_points(np.linalg.inv(pose), points).T
            u, v = (24 + np.array([-x, y]) / z * 24 / np.tan(pair["camera_fov"] / 2)).astype(int).clip(0, 47)
            assert (image[v, u, 3] > 0).mean() > 0.7 > (image[..., 3] > 0).mean() * 2


def test_an_edit_that_leaves_the_cube_says_so(toys, caplog):
    _warn_of_clipping.cache_clear()
    mesh_to_voxels(Mesh((block(),)), 8)
    assert not caplog.text
    tall = Mesh((block(size=(0.5, 3, 0.5)),))
    assert mesh_to_voxels(tall, 8)[0][:, 1].max() == 7 and "reaches outside the cube" in caplog.text
    frames = ("scale=0.5+unit-cube", "unit-cube")
    assert [pairs(toys, frame=frame).pair(CHAIN, 2)["clipped"] for frame in frames] == [True, False]


def test_a_grid_comes_back_as_a_mesh_with_the_same_cells_and_colours():
    coords, colors = mesh_to_voxels(Mesh((block(size=(0.7, 0.4, 0.2), material=Material((0.2, 0.5, 0, 1))),)), 32)
    grid, tints = np.zeros((32,) * 3, bool), np.zeros((32, 32, 32, 3))
    grid[tuple(coords.T)], tints[tuple(coords.T)] = True, colors / 255
    for mesh in (voxels_to_mesh(coords[::-1], colors, resolution=32), voxels_to_mesh(grid, tints)):
        again = mesh_to_voxels(mesh, 32)
        assert np.array_equal(again[0], coords) and np.array_equal(again[1], colors)


def test_a_networks_tensors_make_the_same_mesh_as_arrays():
    torch = pytest.importorskip("torch")
    coords, colors = [[0, 0, 0], [0, 1, 0]], [[0.5, 0.25, 1], [0, 0, 0]]
    predicted = torch.tensor(colors, dtype=torch.bfloat16, requires_grad=True)
    meshes = voxels_to_mesh(torch.tensor(coords), predicted, resolution=2), voxels_to_mesh(coords, colors, resolution=2)
    assert meshes[0].nodes[0].digest == meshes[1].nodes[0].digest


def test_threads_get_the_same_pairs_from_a_cache_that_keeps_overflowing(toys):
    shared, indices = pairs(toys, form="glb", cache_gb=3e-6), list(range(8)) * 8
    with ThreadPoolExecutor(4) as pool:
        found = [pair["target"] for pair in pool.map(shared.__getitem__, indices)]
    assert found == [shared[index]["target"] for index in indices]


def test_sparse_pairs_and_whole_chains_make_batches(toys):
    pytest.importorskip("torch")
    found = pairs(toys, resolution=16)
    batch = next(iter(found.loader(3, shuffle=False)))
    second = (batch["target_coords"][:, 0] == 1).numpy()
    assert np.array_equal(batch["target_coords"].numpy()[second, 1:], found[1]["target_coords"])
    assert np.array_equal(batch["target_colors"].numpy()[second], found[1]["target_colors"])
    assert [chain["turn"].tolist() for chain in next(iter(found.by_chain().loader(2)))] == [[1, 2, 3, 4]] * 2


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda toys: pairs(toys, resolution=513), "from 1 to 512"),
        (lambda toys: pairs(toys, form="voxels", resolution=32), 'form="sparse"'),
        (lambda toys: pairs(toys, frame="z-up"), "needs unit-cube"),
        (lambda toys: pairs(toys, frame="fit-box"), "needs the answer"),
        (lambda toys: pairs(toys, frame="unit-cube:z-up+unit-cube"), "in one frame"),
        (lambda toys: voxels_to_mesh([[0, 0, 0, 0]], resolution=4), "a batch's cells"),
        (lambda toys: mesh_to_voxels(Mesh((block(at=(5, 0, 0)),))), "outside the cube"),
        (lambda toys: voxels_to_mesh(np.ones((4, 4, 4))), "logits > 0"),
        (lambda toys: voxels_to_mesh(np.zeros((4, 4, 4), bool)), "No cell"),
        (lambda toys: voxels_to_mesh([[0, 0, 4]], resolution=4), "from 0 to 3"),
        (lambda toys: voxels_to_mesh([[0, 0, 0]], [[255.0, 0, 0]], resolution=4), "floats from 0 to 1"),
    ],
)
def test_wrong_requests_get_a_remedy(toys, attempt, message):
    with pytest.raises(EditHeroError, match=message):
        attempt(toys)
