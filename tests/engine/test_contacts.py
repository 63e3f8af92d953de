import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies as st

from edithero_data.geometry.contacts import cast, distances, inside, surface_frame, travel

CUBE = np.array(trimesh.creation.box((2, 2, 2)).triangles)
BALL = np.array(trimesh.creation.icosphere(3).triangles)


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


@given(st.integers(0, 10_000))
def test_a_frame_on_a_ball_points_away_from_its_middle(seed):
    rng = np.random.default_rng(seed)
    way = rng.normal(size=3)
    way /= np.linalg.norm(way)
    frame = surface_frame(BALL, -3 * way + rng.uniform(-0.25, 0.25, 3), way, 0.2)
    assert np.linalg.norm(frame.centre) == pytest.approx(1, abs=0.01)
    assert np.dot(frame.centre, frame.direction) > 0.98


def test_there_is_no_frame_over_an_edge_or_a_step():
    down = np.array([0.0, -1, 0])
    assert surface_frame(CUBE, np.array([0.0, 5, 0]), down, 0.5).direction == pytest.approx((0, 1, 0))
    assert surface_frame(CUBE, np.array([0.8, 5, 0]), down, 0.5) is None
    assert surface_frame(np.concatenate([CUBE, CUBE + (2, 1, 0)]), np.array([0.8, 5, 0]), down, 0.5) is None


def test_travel_ends_at_a_tip_of_either_surface():
    spike, left = BALL * 0.1 + (4, 0, 0), np.array([-1.0, 0, 0])
    points, corners = spike.reshape(-1, 3), CUBE.reshape(-1, 3)
    assert travel(points, spike, corners, CUBE, left) == pytest.approx(2.9)
    assert travel(corners, CUBE, points, spike, -left) == pytest.approx(2.9)
    assert travel(points, spike, corners, CUBE, -left) == np.inf
