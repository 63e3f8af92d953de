import numpy as np
import trimesh
from hypothesis import given, strategies as st

from edithero_data.geometry.contacts import cast, distances, inside

CUBE = np.array(trimesh.creation.box((2, 2, 2)).triangles)


@given(st.integers(0, 10_000), st.floats(0.05, 3))
def test_distances_match_trimesh(seed, limit):
    rng = np.random.default_rng(seed)
    points, triangles = rng.normal(size=(20, 3)), rng.normal(size=(6, 3, 3))
    pairs = np.repeat(points, 6, 0)
    nearest = trimesh.triangles.closest_point(np.tile(triangles, (20, 1, 1)), pairs)
    expected = np.linalg.norm(nearest - pairs, axis=1).reshape(20, 6).min(1)
    np.testing.assert_allclose(distances(points, triangles, limit), np.where(expected <= limit, expected, np.inf))


def test_a_triangle_without_area_is_a_segment():
    segment = np.array([[[0.0, 0, 0], [2, 0, 0], [2, 0, 0]]])
    assert distances(np.array([[1.0, 3, 0]]), segment, 5).tolist() == [3]


def test_rays_report_distance_and_side_even_along_an_edge():
    reach, cosine = cast(np.array([[0.0, 3, 0], [0, 0.5, 0], [5, 0, 0]]), CUBE, 1)
    assert reach.tolist() == [[2, np.inf], [1.5, 0.5], [np.inf, np.inf]]
    assert cosine.tolist() == [[1, 0], [-1, -1], [0, 0]]


@given(st.integers(0, 10_000), st.booleans())
def test_inside_survives_a_missing_underside(seed, closed):
    points = np.random.default_rng(seed).uniform(-2, 2, (50, 3))
    triangles = CUBE if closed else CUBE[CUBE[:, :, 1].max(1) > 0]
    assert (inside(points, triangles) == (np.abs(points) < 1).all(1)).all()


def test_nothing_is_inside_a_double_sided_box_of_sheets():
    assert not inside(np.zeros((1, 3)), np.concatenate([CUBE, CUBE[:, ::-1]])).any()
