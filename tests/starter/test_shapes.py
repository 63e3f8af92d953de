import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies as st

from edithero_data.mesh import shapes

ELL = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 3), (0, 3)]


def solid(shape):
    return trimesh.Trimesh(shape.positions, shape.faces, process=False)


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (shapes.box(1, 2, 3), 6),
        (shapes.box(1, 2, 3, bevel=0.1), 6 - 0.12),
        (shapes.cylinder(1, 2, sides=64), 2 * np.pi),
        (shapes.cylinder(1, 3, top=0, sides=64), np.pi),
        (shapes.sphere(1, sides=64), 4 / 3 * np.pi),
        (shapes.torus(2, 0.5, 64, 64), np.pi**2),
        (shapes.extrude(ELL, 2), 8),
        (shapes.extrude(ELL[::-1], 2), 8),
        (shapes.tube([(0, 0, 0), (0, 1.5, 2), (0, 3, 4)], 1, sides=64), 5 * np.pi),
        (shapes.place(shapes.box(1, 2, 3), (5, 0, 1), (20, 30, 40), (-1, 1, 2)), 12),
    ],
)
def test_shapes_are_closed_and_face_outwards(shape, volume):
    assert solid(shape).is_volume
    assert solid(shape).volume == pytest.approx(volume, rel=0.01)


@given(st.lists(st.integers(1, 5), min_size=3, max_size=14))
def test_caps_of_concave_outlines_do_not_overlap(radii):
    outline = shapes.circle(1, len(radii)) * np.array(radii)[:, None]
    mesh = solid(shapes.extrude(outline, 1))
    wall = np.linalg.norm(outline - np.roll(outline, 1, 0), axis=1).sum()
    assert mesh.is_volume
    assert mesh.area == pytest.approx(wall + 2 * mesh.volume, rel=1e-4)


def test_place_turns_about_x_then_y_then_z():
    shape = shapes.box(1, 2, 3)
    matrix = trimesh.transformations.euler_matrix(*np.radians([20, 30, 40]))
    assert np.allclose(shapes.place(shape, turn=(20, 30, 40)).positions, shape.transformed(matrix).positions, atol=1e-6)


def test_smoothing_rounds_walls_and_keeps_rims_sharp():
    rough = shapes.cylinder(1, 2)
    shape = shapes.smoothed(rough)
    assert np.array_equal(shape.positions[shape.faces], rough.positions[rough.faces])
    wall = shape.normals[:, 1] == 0
    assert wall.sum() == (np.abs(shape.normals[:, 1]) == 1).sum() == 32
    assert np.allclose(shape.normals[wall][:, ::2], shape.positions[wall][:, ::2], atol=0.07)
