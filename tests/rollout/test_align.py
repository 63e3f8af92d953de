import numpy as np
from hypothesis import given, settings, strategies as st
from rollout.toy_chains import solid
from scipy.spatial.transform import Rotation

from edithero_data.mesh import Mesh, Node, Primitive
from edithero_data.mesh.model import similarity
from edithero_data.mesh.shapes import box, cylinder, place, sphere
from edithero_data.scoring.submission.alignment import align

SHAPES = box(2, 0.6, 1), place(box(0.7, 0.6, 0.8), (0.5, 0.6, 0)), place(cylinder(0.15, 1), (-0.7, 0.8, 0.2))


def turned(mesh, yaw, scale, shift):
    matrix = similarity(1.0, shift)
    matrix[:3, :3] = scale * Rotation.from_rotvec([0, yaw, 0]).as_matrix()
    return mesh.transformed(matrix)


def error(moved, target, count=None):
    fitted = moved.transformed(align(moved, target))
    return np.abs(fitted.geometry[0][:count] - target.geometry[0][:count]).max()


@settings(max_examples=15)
@given(st.floats(0, 6.3), st.floats(-4, 4), st.tuples(*[st.floats(-5, 5)] * 3))
def test_any_yaw_scale_and_shift_is_undone(yaw, power, shift):
    target = solid(*SHAPES)
    assert error(turned(target, yaw, 10**power, np.multiply(shift, 10**power)), target) < 1e-4


def test_an_extra_part_does_not_pull_the_rest_away():
    target = solid(*SHAPES)
    moved = turned(solid(*SHAPES, place(sphere(0.3), (1.2, 0, 0))), 2.5, 3, (1, 2, 3))
    assert error(moved, target, len(target.geometry[0])) < 0.005
    assert np.array_equal(align(moved, target), align(moved, target))


def test_a_symmetric_shape_that_fits_already_is_not_turned():
    assert error(solid(box(1, 2, 1)), solid(box(1, 2, 1))) < 1e-4


def test_shapes_with_no_area_give_a_finite_matrix():
    for corners in (np.zeros((3, 3)), [[0, 0, 0], [1, 0, 0], [2, 0, 0]]):
        flat = Mesh((Node("flat", (Primitive(np.array(corners), np.array([[0, 1, 2]])),)),))
        assert np.isfinite([align(flat, solid(*SHAPES)), align(solid(*SHAPES), flat)]).all()
