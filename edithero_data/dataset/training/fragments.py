"""Cuts triangles along the walls of a grid of any size. A fragment is the piece of one triangle in one cell."""

import math
from collections.abc import Iterator

import numpy as np

from edithero_data.core.jit import helper, kernel

_TOUCH = 1e-9  # a triangle that passes through a cell's corner is in that cell, whatever the rounding
_CORNERS = 16  # room for a triangle cut by six walls
_BATCH = 1 << 18


def fragments(positions: np.ndarray, faces: np.ndarray, resolution: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield batches of fragments in face order, so that memory does not grow with the number of triangles.

    `positions` are (V, 3) float64, in cells. A batch has each fragment's flat cell index, its face, its area and the
    (N, 3) barycentric weights of its middle. The next batch overwrites it.
    """
    room = _BATCH + 4 * resolution**2  # one triangle meets at most four cells of each column
    out = np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room), np.empty((room, 3))
    face = 0
    while face < len(faces):
        count, face = _cut(positions, faces, face, resolution, np.empty((5, _CORNERS, 5)), *out)
        yield tuple(array[:count] for array in out)


@helper
def _clip(polygons: np.ndarray, source: int, count: int, into: int, axis: int, wall: float, side: float) -> int:
    kept = 0
    for i in range(count):
        j = i + 1 if i + 1 < count else 0
        here, there = side * (polygons[source, i, axis] - wall), side * (polygons[source, j, axis] - wall)
        if here >= 0 and kept < _CORNERS:
            for k in range(5):
                polygons[into, kept, k] = polygons[source, i, k]
            kept += 1
        if (here >= 0) != (there >= 0) and kept < _CORNERS:
            t = here / (here - there)
            for k in range(5):
                polygons[into, kept, k] = polygons[source, i, k] + t * (polygons[source, j, k] - polygons[source, i, k])
            kept += 1
    return kept


@kernel
def _slab(polygons: np.ndarray, count: int, axis: int, cell: int) -> int:
    """Cut polygon `axis` down to one layer of cells, as polygon `axis + 1`. Returns its number of corners."""
    count = _clip(polygons, axis, count, 4, axis, cell - _TOUCH, 1.0)
    return _clip(polygons, 4, count, axis + 1, axis, cell + 1 + _TOUCH, -1.0)


@helper
def _layers(polygons: np.ndarray, count: int, axis: int, resolution: int) -> tuple[int, int]:
    """The range of layers that polygon `axis` touches, among those that hold the triangle's own box."""
    low, high = math.inf, -math.inf
    for i in range(count):
        low, high = min(low, polygons[axis, i, axis]), max(high, polygons[axis, i, axis])
    a, b, c = polygons[0, 0, axis], polygons[0, 1, axis], polygons[0, 2, axis]
    low, high = max(low - _TOUCH, min(a, b, c)), min(high + _TOUCH, max(a, b, c))
    if not (low < resolution and high >= 0):
        return 0, 0
    return int(max(low, 0.0)), int(min(high, resolution - 1.0)) + 1


@kernel
def _cut(
    positions: np.ndarray,
    faces: np.ndarray,
    face: int,
    resolution: int,
    polygons: np.ndarray,
    cells: np.ndarray,
    owners: np.ndarray,
    areas: np.ndarray,
    weights: np.ndarray,
) -> tuple[int, int]:
    """A polygon's corners are x, y, z and two barycentric weights. Returns the count written, and the next face."""
    used = 0
    while face < len(faces) and used < _BATCH:
        for i in range(3):
            for k in range(3):
                polygons[0, i, k] = positions[faces[face, i], k]
            polygons[0, i, 3], polygons[0, i, 4] = i == 1, i == 2
        p = polygons
        ux, uy, uz = p[0, 1, 0] - p[0, 0, 0], p[0, 1, 1] - p[0, 0, 1], p[0, 1, 2] - p[0, 0, 2]
        vx, vy, vz = p[0, 2, 0] - p[0, 0, 0], p[0, 2, 1] - p[0, 0, 1], p[0, 2, 2] - p[0, 0, 2]
        area = math.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2) / 2
        first_x, end_x = _layers(p, 3, 0, resolution)
        for x in range(first_x, end_x):
            in_layer = _slab(p, 3, 0, x)
            first_y, end_y = _layers(p, in_layer, 1, resolution)
            for y in range(first_y, end_y):
                in_column = _slab(p, in_layer, 1, y)
                first_z, end_z = _layers(p, in_column, 2, resolution)
                for z in range(first_z, end_z):
                    count = _slab(p, in_column, 2, z)
                    if count == 0 or used == len(cells):
                        continue
                    u = v = share = 0.0
                    for i in range(count):
                        j = i + 1 if i + 1 < count else 0
                        u, v = u + p[3, i, 3] / count, v + p[3, i, 4] / count
                        share += p[3, i, 3] * p[3, j, 4] - p[3, j, 3] * p[3, i, 4]
                    cells[used], owners[used] = (x * resolution + y) * resolution + z, face
                    areas[used] = abs(share) * area
                    weights[used, 0], weights[used, 1], weights[used, 2] = 1 - u - v, u, v
                    used += 1
        face += 1
    return used, face
