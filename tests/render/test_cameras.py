import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import nnls
from toys import block

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import from_unit_cube, transform_points
from edithero_data.render import Camera, Rig, edit_masks, search_camera, slot_ids
from edithero_data.render.sphere import enclosing_sphere

RIG = Rig((0.1, -0.2, 0.3), 2.0)


def test_the_worked_example():
    eyes = [(2.2918, 1.54769, -1.33471), (-1.43471, 1.54769, -1.9918), (-2.0918, 1.54769, 1.73471)]
    eyes += [(1.63471, 1.54769, 2.3918)]
    seen = [(194.488, 211.347, 2.46684), (121.844, 168.354, 2.92723), (221.707, 144.288, 3.2687)]
    seen += [(301.889, 178.108, 2.80832)]
    cameras = RIG.cameras()
    np.testing.assert_allclose([camera.eye for camera in cameras], eyes, atol=1e-5)
    np.testing.assert_allclose([camera.project([0.5, 0.5, 0])[0] for camera in cameras], seen, rtol=5e-6)
    assert np.degrees(cameras[0].fov) == pytest.approx(39.5978, abs=1e-4)


def test_a_camera_survives_json_and_resizing():
    camera = RIG.camera(200, -40)
    assert Camera.from_json(json.loads(json.dumps(camera.to_json()))) == camera
    np.testing.assert_allclose(camera.resized(42).project([1, 0, 0]), camera.project([1, 0, 0]) * [0.1, 0.1, 1])


def test_a_normalizing_rig_converts_to_the_same_views():
    rig, bounds, point = (
        replace(RIG, normalize="whole"),
        np.array([[1.0, 2, 3], [2, 6, 5]]),
        np.array([[0.2, 0.1, -0.3]]),
    )
    with pytest.raises(EditHeroError, match="normalize"):
        rig.cameras()
    seen = rig.denormalized(bounds).cameras()[1].project(transform_points(from_unit_cube(bounds), point))
    np.testing.assert_allclose(seen[0, :2], RIG.cameras()[1].project(point)[0, :2])


@given(st.integers(0, 10**6), st.integers(2, 300), st.integers(1, 3), st.booleans())
def test_the_sphere_is_the_smallest(seed, count, dimensions, on_a_lattice):
    points = np.random.default_rng(seed).normal(size=(count, 3)) * (np.arange(3) < dimensions)
    points = (points.round() if on_a_lattice else points) + 5
    centre, radius = enclosing_sphere(points)
    distances = np.linalg.norm(points - centre, axis=1)
    assert distances.max() == pytest.approx(radius)
    # It is the smallest exactly when its centre is a convex combination of the points on it.
    touching = points[distances >= radius * (1 - 1e-7)]
    assert nnls(np.vstack([touching.T, np.ones(len(touching))]), [*centre, 1])[1] < 1e-6


def test_a_rig_surrounds_all_states():
    rig = Rig.around([Mesh((block(at=(1, 2, 3)),)), Mesh((block(at=(1, 2, 5)),))])
    np.testing.assert_allclose([*rig.target, rig.frame_diag], [1, 2, 4, np.sqrt(11)])


def test_masks_hold_the_named_slots_of_both_states_grown_by_a_pixel():
    from scipy.ndimage import binary_dilation

    body = block("body")
    before = Mesh((body, block("arm", (0.3, 0.3, 0.3), (0.6, 0, 0))))
    after = Mesh((block("arm", (0.3, 0.3, 0.3), (0, 0.6, 0)), body))
    cameras = Rig.around([before, after]).cameras(64)
    for camera, mask in zip(cameras, edit_masks(before, after, ["arm"], cameras)):
        shown = (slot_ids(before, camera) == 1) | (slot_ids(after, camera) == 0)
        assert shown.any()
        np.testing.assert_array_equal(mask, binary_dilation(shown, np.ones((3, 3))))


def test_the_search_turns_towards_the_least_visible_edit():
    body, hat = block("body"), block("hat", (0.5, 0.5, 0.5), (0, 0.75, 0))
    badge, heart = block("badge", (0.02, 0.3, 0.3), (-0.51, 0, 0)), block("heart", (0.2, 0.2, 0.2))
    states = [Mesh((body, hat, heart, badge)[:count]) for count in range(1, 5)]
    named = [["hat"], ["heart"], ["badge"]]
    assert abs(search_camera(states, named).start_az - 180) <= 25  # the heart shows from nowhere, so it has no say
    assert search_camera(states[:3], named[:2]) == Rig.around(states[:3])
