"""Rays, surfel searches, fitting and remeshing, against plain restatements."""

import numpy as np
import pytest
import trimesh
from toys import block

from edithero_data.geometry import fitting
from edithero_data.geometry.rays import _AXES, HITS_PER_AREA, Window, cast
from edithero_data.geometry.remesh import remesh
from edithero_data.geometry.surfels import DISC
from edithero_data.geometry.topology import open_loops
from edithero_data.mesh import Mesh, Node, shapes
from edithero_data.mesh.srgb import DECODE

WINDOW = Window((0.0, 0.0, 0.0), 1.0, (0.0, 0.0, 0.0), 2.0, 0.1)


def random_soup(seed, size):
    random = np.random.default_rng(seed)
    corners = random.uniform(-0.5, 0.5, (150, 1, 3)) + random.normal(0, size, (150, 3, 3))
    return np.float32(corners.reshape(-1, 3)), np.arange(450, dtype=np.int32).reshape(-1, 3)


@pytest.mark.parametrize("size", [0.03, 0.25])
def test_every_ray_finds_its_first_triangle(size):
    positions, faces = random_soup(0, size)
    found, expected = cast(positions, faces, WINDOW), {}
    rows, columns = (axis.ravel() for axis in np.mgrid[-20:21, -20:21])
    for axis in range(6):
        frame = _AXES[axis // 3 * 3 + (axis + np.array([1, 2, 0])) % 3]
        corners = (positions @ frame.T / WINDOW.pitch)[faces]
        to_weights = np.linalg.inv(np.concatenate([corners[..., :2], np.ones((150, 3, 1))], 2))
        weights = np.column_stack([rows, columns, np.ones(len(rows))]) @ to_weights
        depths, inside = (weights * corners[:, None, :, 2]).sum(2), (weights >= 0).all(2)
        for back, side in enumerate((1, -1)):
            first = np.where(inside, side * depths, -np.inf).argmax(0)
            rays = (2 * axis + back) << 18 | rows + 20 << 9 | columns + 20
            expected |= dict(zip(rays[inside.any(0)], first[inside.any(0)]))
    assert dict(zip(found.labels[:, 0], found.faces)) == expected and len(expected) > 100
    a, b, c = positions[faces[found.faces]].swapaxes(0, 1)
    q, r = found.table[:, 6:7], found.table[:, 7:8]
    np.testing.assert_allclose(found.points, a + q * (b - a) + r * (c - a), atol=1e-4)


def test_counts_are_areas_and_normals_face_outwards_whatever_the_winding():
    ball = shapes.sphere(1.53, 60)
    found = cast(ball.positions, np.ascontiguousarray(ball.faces[:, ::-1]), WINDOW)
    assert len(found) * WINDOW.pitch**2 / HITS_PER_AREA == pytest.approx(4 * np.pi * 1.53**2, rel=0.02)
    assert (found.points * found.table[:, 3:6]).sum(1).min() > 0.98 * 1.53


def test_of_two_faces_in_one_plane_the_smaller_is_seen_whichever_comes_first():
    corners = np.float32([(0, 0, 0), (1, 0, 0), (0, 1, 0)])
    positions, faces = np.concatenate([corners, corners * np.float32(0.9)]), np.int32([(0, 1, 2), (3, 4, 5)])
    forwards, backwards = (cast(positions, np.ascontiguousarray(order), WINDOW) for order in (faces, faces[::-1]))
    assert (forwards.faces == 1 - backwards.faces).all() and forwards.faces.mean() > 0.7


def test_distances_equal_trying_every_disc():
    a, b = (cast(*random_soup(seed, 0.04), WINDOW) for seed in (1, 2))
    gaps = a.points[:, None] - b.points
    squared = np.maximum((gaps * b.table[:, 3:6]).sum(2) ** 2, (gaps**2).sum(2) - (DISC * b.pitch) ** 2)
    expected = np.sqrt(squared.min(1)).clip(0.02, 0.1)
    np.testing.assert_allclose(a.distances(b, 0.02, 0.1), expected, atol=1e-6)
    assert {0.02, 0.1} < set(expected.astype(float).round(6))


def test_a_slide_and_a_scale_are_recovered():
    ring = shapes.torus(0.6, 0.2)
    target, source = (cast(p, ring.faces, WINDOW) for p in (ring.positions, ring.positions * 0.9 + np.float32(0.08)))
    move = fitting.refine(source, target, fitting.Move(), 0.2, steps=10)
    assert [move.inverse().scale, *move.inverse().shift] == pytest.approx([0.9, 0.08, 0.08, 0.08], abs=0.015)


def test_a_remesh_is_closed_faces_outwards_and_keeps_only_the_outside():
    outer = Node("outer", (shapes.join([shapes.box(1, 0.6, 0.4)], shapes.paint("#c04030")),))
    mesh = remesh(Mesh((outer, block(size=(0.3, 0.3, 0.2)))), 40)
    solid = trimesh.Trimesh(*mesh.geometry)
    assert open_loops(*mesh.geometry) == 0 and solid.body_count == 1
    sides = np.array([1, 0.6, 0.4])
    assert sides.prod() < solid.volume < np.prod(sides + 1.3 / 40)  # its skin is 0.65 cells thick, with round edges
    assert (mesh.primitives[0].colors[:, :3] == DECODE[[0xC0, 0x40, 0x30]]).all()
