import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage
from scipy.spatial import cKDTree
from toys import FACES, block, soup, subdivided

from edithero_data.geometry import voxels
from edithero_data.geometry.neighbours import nearest
from edithero_data.geometry.sampling import sample_surface
from edithero_data.geometry.topology import open_loops, weld
from edithero_data.mesh import Mesh, read_mesh

GRID = voxels.Grid.around(np.array([[0.0, 0, 0], [1, 1, 1]]), -0.001)
seeds = st.integers(0, 10_000)


def random_triangles(seed, count=30):
    """Specks to slabs, some reaching outside the grid, some flat along an axis, some collapsed to a line."""
    random = np.random.default_rng(seed)
    triangles = random.random((count, 1, 3)) + random.normal(size=(count, 3, 3)) * 10 ** random.uniform(
        -3, -0.5, (count, 1, 1)
    )
    triangles[:5, :, seed % 3] = triangles[:5, :1, seed % 3]
    triangles[5, 2] = triangles[5, 1]
    return soup(triangles)


def open3d_cells(mesh, grid):
    o3d = pytest.importorskip("open3d", exc_type=ImportError)
    positions, faces = mesh.geometry
    theirs = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(positions.astype(float)), o3d.utility.Vector3iVector(faces)
    )
    low = np.array(grid.origin)
    found = o3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds(
        theirs, grid.pitch, low, low + 64 * grid.pitch
    )
    index = np.array([voxel.grid_index for voxel in found.get_voxels()]).reshape(-1, 3)
    dense = np.zeros((64, 64, 64), bool)
    dense[tuple(index[((index >= 0) & (index < 64)).all(1)].T)] = True
    return dense


@given(seeds)
def test_voxels_equal_open3d(seed):
    mesh = random_triangles(seed)
    assert np.array_equal(voxels.to_dense(voxels.voxelize(*mesh.geometry, GRID)), open3d_cells(mesh, GRID))


def test_voxels_of_real_models_equal_open3d(shared):
    for path in sorted((shared / "assets").glob("*/*.glb"))[::40]:
        mesh = read_mesh(path)
        grid = voxels.Grid.around(mesh.bounds, -0.001)
        ours, theirs = voxels.to_dense(voxels.voxelize(*mesh.geometry, grid)), open3d_cells(mesh, grid)
        assert not (theirs & ~ours).any(), path
        # Where a face only touches a cell's corner, Open3D's answer depends on rounding; ours always counts it.
        for nudge in np.vstack([np.eye(3), -np.eye(3)]) * 1e-7 * grid.pitch if (ours != theirs).any() else ():
            theirs |= open3d_cells(mesh, voxels.Grid(tuple(grid.origin + nudge), grid.pitch))
        assert np.array_equal(ours, theirs), path


@given(seeds)
def test_every_sampled_cell_is_covered(seed):
    mesh = random_triangles(seed)
    points = sample_surface(*mesh.geometry, 5000, seed, GRID.origin, GRID.pitch).points
    inside = ((points >= 0) & (points < 64)).all(1) & (np.abs(points - points.round()) > 1e-4).all(1)
    assert voxels.contains(voxels.voxelize(*mesh.geometry, GRID), points, 1)[inside].all()


@pytest.mark.parametrize("size", [1e3, 1e6, 1e30])
def test_a_huge_triangle_is_clipped_to_the_grid(size):
    mesh = soup([[(-size, 0.5, -size), (size, 0.5, -size), (0, 0.5, size)]])
    assert voxels.count(voxels.voxelize(*mesh.geometry, GRID)) == 64 * 64


@given(seeds, st.sampled_from([0.001, 0.02, 0.1, 0.5]))
def test_set_operations_equal_scipy(seed, density):
    dense = np.random.default_rng(seed).random((64, 64, 64)) < density
    cells, cube = voxels.from_dense(dense), np.ones((3, 3, 3))
    assert voxels.count(cells) == dense.sum()
    assert voxels.components(cells) == ndimage.label(dense, cube)[1]
    assert np.array_equal(voxels.to_dense(voxels.dilate(cells)), ndimage.maximum_filter(dense, 3, mode="constant"))
    assert voxels.centroid(cells) == pytest.approx(np.argwhere(dense).mean(0))


@given(seeds)
def test_area_outside_agrees_with_sampling(seed):
    mesh = random_triangles(seed)
    samples = sample_surface(*mesh.geometry, 50_000, 0, GRID.origin, GRID.pitch)
    expected = ((samples.points < 0) | (samples.points > 64)).any(1).mean()
    assert voxels.area_outside(*mesh.geometry, GRID) / samples.area == pytest.approx(expected, abs=0.01)


def test_samples_follow_area_and_seed():
    positions, faces = block(size=(1, 2, 4)).geometry
    samples = sample_surface(positions, faces, 50_000, 3)
    assert samples.area == pytest.approx(28)
    on_side = np.isclose(np.abs(samples.points), (0.5, 1, 2))
    assert on_side.any(1).all() and on_side.mean(0) == pytest.approx(np.array([16, 8, 4]) / 28, abs=0.01)
    assert samples.points.mean(0) == pytest.approx(0, abs=0.02)
    assert np.array_equal(samples.points, sample_surface(positions, faces, 50_000, 3).points)
    assert not np.array_equal(samples.points, sample_surface(positions, faces, 50_000, 4).points)


@given(seeds, st.integers(1, 3000), st.integers(1, 3000), st.sampled_from(["blob", "repeats", "outlier", "apart"]))
def test_neighbours_equal_scipy(seed, n, m, kind):
    random = np.random.default_rng(seed)
    a, b = (random.normal(size=(count, 3)).astype(np.float32) for count in (n, m))
    a, b = {"blob": (a, b), "repeats": (a.round(), b.round()), "outlier": (a, b), "apart": (a + 50, b)}[kind]
    b[0] *= 1e9 if kind == "outlier" else 1
    np.testing.assert_allclose(nearest(a, b), cKDTree(b).query(a)[0], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("missing", "loops"), [((), 0), ((0,), 1), ((0, 1), 1), ((0, 1, 2, 3), 2), ((0, 1, 4, 5), 1), (range(1, 12), 1)]
)
def test_open_loops_ignore_seams_order_and_winding(missing, loops):
    positions, _ = block().geometry
    triangles = positions[np.delete(FACES, list(missing), axis=0)]
    triangles[::2] = triangles[::2, ::-1]
    for mesh in (soup(triangles), subdivided(soup(triangles[::-1]))):
        assert open_loops(*mesh.geometry) == loops


def test_welding_joins_equal_positions_only():
    positions = np.float32([[0, 1, 2], [-0.0, 1, 2], [1e-30, 1, 2], [0, 1, 2]])
    assert weld(positions).tolist() == [0, 0, 2, 0]
    assert open_loops(*Mesh(()).geometry) == 0


@pytest.mark.parametrize("count", [1, 255, 256, 257, 4095, 4096, 300_000])
def test_welding_equals_sorting(count):
    positions = np.random.default_rng(count).integers(0, 2 + count ** (1 / 3), (count, 3)).astype(np.float32)
    _, first, inverse = np.unique(positions, axis=0, return_index=True, return_inverse=True)
    assert np.array_equal(weld(positions), first[inverse.ravel()])
