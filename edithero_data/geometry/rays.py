"""The surface that can be seen from outside: where parallel rays from twelve directions first meet a mesh.

The rays run both ways along the axes of two tilted cubic lattices. So one pass over the triangles serves all twelve
views, and a triangle that lies between the rays, as most of a dense mesh's do, costs a few bit operations.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.geometry.surfels import COLUMNS, Surfels
from edithero_data.mesh.colour import frozen, texel

# The tilt keeps flat, upright models from lining up with the rays. The second lattice is the first, turned by 60
# degrees about a diagonal. Whole numbers over a common length give the same bits on every machine.
_TILTED = np.array([[499, -118, 242], [158, 541, -62], [-218, 122, 509]])
_AXES = np.concatenate([_TILTED * 3, np.array([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) @ _TILTED]) / (3 * 567)
_ACROSS = ((1, 2), (2, 0), (0, 1), (4, 5), (5, 3), (3, 4))  # the two axes that number the rays along each axis
HITS_PER_AREA = 3  # on a surface that is seen from one side, per square pitch
MOST_RAYS = 250  # from the centre to the rim: a vertex's six lattice cells are packed into ten bits each
FARTHEST = 2.0  # in front of the centre: what hides the ball is found too, up to here

_LOW, _HIGH = (sum(bits << 10 * axis for axis in range(6)) for bits in (0x1FF, 0x200))
_THIRD = 0x200 << 20 | 0x200 << 50  # the flags of each lattice's third axis
_BLOCK = 256
# A hit is one integer, and the greatest wins: its depth, then smallness, so that a decal covers a wall, then its face.
_STEPS, _MIDDLE, _FACES = 4096, 1 << 22, (1 << 28) - 1
_NO_VALUES, _NO_ALPHA = np.empty((0, 3)), frozen(np.empty((0, 0, 4), np.uint8))


@dataclass(frozen=True)
class Window:
    """The rays that pass through a ball. Lengths are in `unit`s from `origin`, as are those of the surfels found."""

    origin: tuple[float, float, float]  # in the mesh's own coordinates, like `unit`
    unit: float
    centre: tuple[float, float, float]
    radius: float
    pitch: float  # between neighbouring rays


class Cutout(NamedTuple):
    """A run of faces that rays pass through wherever its alpha is below `cutoff`."""

    faces: range
    first_vertex: int
    values: np.ndarray  # (V, 3) float64 alpha, u and v of its own vertices
    cutoff: float
    pixels: np.ndarray = _NO_ALPHA  # (H, W, 4) uint8, read-only, whose alpha multiplies that of the vertices
    wrap: tuple[int, int] = (0, 0)


def cast(positions: np.ndarray, faces: np.ndarray, window: Window, cutouts: Sequence[Cutout] = ()) -> Surfels:
    """The first hits of its rays on (V, 3) float32 positions and (F, 3) int32 faces. `cutouts` are in order."""
    half = min(math.ceil(window.radius / window.pitch), MOST_RAYS)
    centre = tuple(origin + offset * window.unit for origin, offset in zip(window.origin, window.centre))
    scale = 1 / (window.pitch * window.unit)
    cells, layout = np.empty(len(positions), np.int64), np.empty((6, 5), np.int64)
    hits = np.zeros((_place(positions, centre, scale, half, cells, layout), 2), np.int64)
    runs, start = [], 0
    for cutout in cutouts:
        runs += [Cutout(range(start, cutout.faces.start), 0, _NO_VALUES, 0.0), cutout]
        start = cutout.faces.stop
    for run in (*runs, Cutout(range(start, len(faces)), 0, _NO_VALUES, 0.0)):
        if run.faces:
            _draw(positions, faces, run.faces.start, run.faces.stop, centre, scale, half, cells, layout, hits, *run[1:])
    room = np.count_nonzero(hits)
    table, labels = np.empty((room, COLUMNS), np.float32), np.empty((room, 3), np.int32)
    ball = window.centre, window.radius, window.pitch
    count = _collect(positions, faces, centre, scale, half, layout, hits, *ball, table, labels)
    return Surfels(table[:count], labels[:count], window.pitch)


@helper
def _corner(positions: np.ndarray, vertex: np.uint64, centre: tuple, scale: float) -> tuple[float, float, float]:
    x, y, z = positions[vertex, 0] - centre[0], positions[vertex, 1] - centre[1], positions[vertex, 2] - centre[2]
    return x * scale, y * scale, z * scale


@helper
def _along(point: tuple, axis: int) -> float:
    return point[0] * _AXES[axis, 0] + point[1] * _AXES[axis, 1] + point[2] * _AXES[axis, 2]


@helper
def _within(value: float, low: Any, high: Any) -> float:
    """Clamped whatever the value, NaN included."""
    value = value if value > low else low
    return value if value < high else high


@kernel
def _place(positions: np.ndarray, centre: tuple, scale: float, half: int, cells: np.ndarray, layout: np.ndarray) -> int:
    """Give each vertex the next ray along each axis, and lay out the rays that the mesh spans. Returns their number.

    A row of `layout` is an axis's first place in the list of hits, first row and column, and rows and columns.
    """
    spans, flat = np.empty((6, 2), np.int32), positions.reshape(-1)
    for axis in range(6):
        spans[axis, 0], spans[axis, 1] = 511, 0
    points, rim = np.empty((3, _BLOCK), np.float32), np.float32(2 * half + 1)
    for start in range(0, len(positions), _BLOCK):  # in blocks and by axis, so that the loops vectorise
        first, count = np.uint64(start), np.uint64(min(_BLOCK, len(positions) - start))
        for i in range(count):
            for k in range(3):
                points[k, i] = (flat[np.uint64(3) * (first + i) + np.uint64(k)] - centre[k]) * scale
            cells[first + i] = 0
        for axis in range(6):
            x, y, z = np.float32(_AXES[axis, 0]), np.float32(_AXES[axis, 1]), np.float32(_AXES[axis, 2])
            low, high = spans[axis, 0], spans[axis, 1]
            for i in range(count):
                along = points[0, i] * x + points[1, i] * y + points[2, i] * z + np.float32(half)
                ray = np.int32(np.ceil(_within(along, np.float32(0), rim)))
                low, high = min(low, ray), max(high, ray)
                cells[first + i] |= np.int64(ray) << 10 * axis
            spans[axis, 0], spans[axis, 1] = low, high
    total = 0
    for axis in range(6):
        u, v = _ACROSS[axis]
        layout[axis, 0], layout[axis, 1], layout[axis, 2] = total, spans[u, 0], spans[v, 0]
        layout[axis, 3], layout[axis, 4] = max(spans[u, 1] - spans[u, 0], 0), max(spans[v, 1] - spans[v, 0], 0)
        total += layout[axis, 3] * layout[axis, 4]
    return total


@helper
def _rays_between(a: int, b: int, c: int, axis: int) -> tuple[int, int]:
    a, b, c = a >> 10 * axis & 511, b >> 10 * axis & 511, c >> 10 * axis & 511
    return min(a, b, c), max(a, b, c)


@helper
def _surrounds(a: tuple, b: tuple, c: tuple, u: int, v: int, row: int, column: int) -> bool:
    """Whether a triangle may hold one ray: a quick test that errs towards yes."""
    au, av, bu, bv = _along(a, u) - row, _along(a, v) - column, _along(b, u) - row, _along(b, v) - column
    cu, cv = _along(c, u) - row, _along(c, v) - column
    p, q, r = bu * cv - bv * cu, cu * av - cv * au, au * bv - av * bu
    return (min(p, q, r) > -1e-7) | (max(p, q, r) < 1e-7)


@helper
def _narrow(first: float, last: float, value: float, run: float) -> tuple[float, float]:
    """The part of a row where value + column / run is not negative, and a little more."""
    edge = -(value + 1e-6) * run
    return (edge if (run > 0) & (edge > first) else first), (edge if (run < 0) & (edge < last) else last)


@helper
def _alpha(values: np.ndarray, corners: tuple, q: float, r: float, pixels: np.ndarray, wrap: tuple) -> float:
    a, b, c = corners
    alpha = (1 - q - r) * values[a, 0] + q * values[b, 0] + r * values[c, 0]
    if len(pixels):
        u = (1 - q - r) * values[a, 1] + q * values[b, 1] + r * values[c, 1]
        v = (1 - q - r) * values[a, 2] + q * values[b, 2] + r * values[c, 2]
        alpha *= pixels[texel(v, pixels.shape[0], wrap[1]), texel(u, pixels.shape[1], wrap[0]), 3] / 255
    return alpha + 1e-9


@kernel
def _draw(
    positions: np.ndarray,
    faces: np.ndarray,
    start: int,
    stop: int,
    centre: tuple,
    scale: float,
    half: int,
    cells: np.ndarray,
    layout: np.ndarray,
    hits: np.ndarray,
    first_vertex: int,
    values: np.ndarray,
    cutoff: float,
    pixels: np.ndarray,
    wrap: tuple,
) -> None:
    # Listing a block's candidates without branches, and drawing them afterwards, spares most mispredictions.
    listed = np.empty((6, _BLOCK + 1), np.uint32)
    counts = np.empty(6, np.uint64)
    flagged = np.empty((_BLOCK + 1, 2), np.int64)
    for block in range(start, stop, _BLOCK):
        found = np.uint64(0)
        for face in range(np.uint64(block), np.uint64(min(block + _BLOCK, stop))):
            cell = cells[np.uint32(faces[face, 0])]
            differing = (cell ^ cells[np.uint32(faces[face, 1])]) | (cell ^ cells[np.uint32(faces[face, 2])])
            crossed = (differing + _LOW) & _HIGH
            # It can hold a ray only if it crosses a row and a column. The flag stays in the field of the row's axis.
            crossed &= crossed >> 10 & ~_THIRD | crossed << 20 & _THIRD
            flagged[found, 0], flagged[found, 1] = face, crossed
            found += np.uint64(crossed != 0)
        counts[:] = 0
        for n in range(found):
            for axis in range(6):
                listed[axis, counts[axis]] = flagged[n, 0]
                counts[axis] += np.uint64(flagged[n, 1] >> 10 * _ACROSS[axis][0] + 9 & 1)
        for axis in range(6):
            u, v = _ACROSS[axis]
            kept = np.uint64(0)
            for n in range(counts[axis]):
                face = listed[axis, kept] = listed[axis, n]
                i, j, k = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
                top, bottom = _rays_between(cells[i], cells[j], cells[k], u)
                left, right = _rays_between(cells[i], cells[j], cells[k], v)
                a, b = _corner(positions, i, centre, scale), _corner(positions, j, centre, scale)
                near = _surrounds(a, b, _corner(positions, k, centre, scale), u, v, top - half, left - half)
                kept += np.uint64(near | (bottom - top + right - left > 2))
            width = layout[axis, 4]
            offset = layout[axis, 0] - layout[axis, 1] * width - layout[axis, 2]
            for n in range(kept):
                face = listed[axis, n]
                i, j, k = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
                top, bottom = _rays_between(cells[i], cells[j], cells[k], u)
                left, right = _rays_between(cells[i], cells[j], cells[k], v)
                a, b = _corner(positions, i, centre, scale), _corner(positions, j, centre, scale)
                c = _corner(positions, k, centre, scale)
                b, c = (b[0] - a[0], b[1] - a[1], b[2] - a[2]), (c[0] - a[0], c[1] - a[1], c[2] - a[2])
                au, av = _along(a, u) + half, _along(a, v) + half
                bu, bv, cu, cv = _along(b, u), _along(b, v), _along(c, u), _along(c, v)
                area = bu * cv - bv * cu
                inverse = 1 / area
                q_step, r_step = -cu * inverse, bu * inverse
                q_run, r_run, p_run = 1 / q_step, 1 / r_step, -1 / (q_step + r_step)
                aw, bw, cw = (
                    _along(a, axis) * _STEPS + _MIDDLE + 0.5,
                    _along(b, axis) * _STEPS,
                    _along(c, axis) * _STEPS,
                )
                tie = (4095 - (np.float32(abs(area)).view(np.int32) >> 19 & 4095)) << 28 | _FACES - np.int64(face)
                for row in range(top, bottom):
                    # The weights of the second and third corners, in column 0.
                    q_start, r_start = ((row - au) * cv + av * cu) * inverse, -((row - au) * bv + av * bu) * inverse
                    first, last = left, right
                    if right - left > 2:
                        low, high = _narrow(float(left), right - 1.0, q_start, q_run)
                        low, high = _narrow(low, high, r_start, r_run)
                        low, high = _narrow(low, high, 1 - q_start - r_start, p_run)
                        first, last = int(np.ceil(min(low, 512.0))), int(max(high, -1.0) + 1)
                    line = offset + row * width
                    for column in range(first, last):
                        q, r = q_start + q_step * column, r_start + r_step * column
                        if not (q >= -1e-9) & (r >= -1e-9) & (q + r <= 1 + 1e-9):
                            continue
                        if len(values):
                            own = np.int64(i) - first_vertex, np.int64(j) - first_vertex, np.int64(k) - first_vertex
                            if not _alpha(values, own, q, r, pixels, wrap) >= cutoff:
                                continue
                        steps, at = int(_within(aw + q * bw + r * cw, 1.0, 2.0 * _MIDDLE - 1)), np.uint64(line + column)
                        hits[at, 0] = max(hits[at, 0], steps << 40 | tie)
                        hits[at, 1] = max(hits[at, 1], 2 * _MIDDLE - steps << 40 | tie)


@kernel
def _collect(
    positions: np.ndarray,
    faces: np.ndarray,
    centre: tuple,
    scale: float,
    half: int,
    layout: np.ndarray,
    hits: np.ndarray,
    offset: tuple,
    radius: float,
    pitch: float,
    table: np.ndarray,
    labels: np.ndarray,
) -> int:
    count, limit = np.uint64(0), (radius / pitch) * (radius / pitch)
    for view in range(12):
        axis, side = view >> 1, 1.0 - 2 * (view & 1)
        u, v = _ACROSS[axis]
        at = layout[axis, 0] - 1
        for row in range(layout[axis, 1], layout[axis, 1] + layout[axis, 3]):
            for column in range(layout[axis, 2], layout[axis, 2] + layout[axis, 4]):
                at += 1
                hit = hits[np.uint64(at), view & 1]
                if not hit:
                    continue
                down, across, nearness = float(row - half), float(column - half), ((hit >> 40) - _MIDDLE) / _STEPS
                if down * down + across * across > limit or not -radius <= nearness * pitch <= FARTHEST:
                    continue
                face = np.uint64(_FACES - (hit & _FACES))
                a = _corner(positions, np.uint64(faces[face, 0]), centre, scale)
                b = _corner(positions, np.uint64(faces[face, 1]), centre, scale)
                c = _corner(positions, np.uint64(faces[face, 2]), centre, scale)
                b, c = (b[0] - a[0], b[1] - a[1], b[2] - a[2]), (c[0] - a[0], c[1] - a[1], c[2] - a[2])
                normal = b[1] * c[2] - b[2] * c[1], b[2] * c[0] - b[0] * c[2], b[0] * c[1] - b[1] * c[0]
                facing = _along(normal, axis)
                length = math.sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2])
                if not abs(facing) > 0:
                    continue
                to_unit, inverse = (side if facing > 0 else -side) / length, 1 / facing
                for k in range(3):
                    place = down * _AXES[u, k] + across * _AXES[v, k] + side * nearness * _AXES[axis, k]
                    table[count, k], table[count, 3 + k] = offset[k] + pitch * place, normal[k] * to_unit
                du, dv = down - _along(a, u), across - _along(a, v)
                table[count, 6] = (du * _along(c, v) - dv * _along(c, u)) * inverse
                table[count, 7] = (dv * _along(b, u) - du * _along(b, v)) * inverse
                table[count, 8] = nearness * pitch
                labels[count, 0], labels[count, 1] = view << 18 | row << 9 | column, face
                # Multiples of the plastic number's powers spread the lowest ranks evenly over the rays.
                labels[count, 2] = row * 49471 + column * 37345 + view * 40503 & 0xFFFF
                count += np.uint64(1)
    return int(np.int64(count))
