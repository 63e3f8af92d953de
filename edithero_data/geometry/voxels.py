"""Surface voxels on a 64³ grid. A set of cells is a (64, 64) uint64 array: cell (x, y, z) is bit z of [x, y].

So `&`, `|` and `& ~` are set operations, and take microseconds.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edithero_data.core.jit import helper, kernel

CELLS = 64
# A diagonal face can pass exactly through cells' corners. Touching always counts, so that rounding does not decide.
_TOUCH = 1e-9
_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)


@dataclass(frozen=True)
class Grid:
    origin: tuple[float, float, float]  # the lowest corner of cell (0, 0, 0)
    pitch: float

    @classmethod
    def around(cls, box: np.ndarray, shift: float = 0.0) -> "Grid":
        """The cube centred on a (2, 3) box whose longest side spans 63 cells, moved by `shift` cells on each axis."""
        pitch = float((box[1] - box[0]).max()) / (CELLS - 1)
        x, y, z = ((box[0] + box[1]) / 2 + (shift - CELLS / 2) * pitch).tolist()
        return cls((x, y, z), pitch)

    @property
    def side(self) -> float:
        """The longest side of the box."""
        return self.pitch * (CELLS - 1)


def empty() -> np.ndarray:
    return np.zeros((CELLS, CELLS), np.uint64)


def voxelize(positions: np.ndarray, faces: np.ndarray, grid: Grid) -> np.ndarray:
    """Every cell that a triangle overlaps, exactly. (V, 3) float32 positions, (F, 3) int32 faces."""
    cells = empty()
    _voxelize(
        positions, faces, grid.origin, grid.pitch, cells, np.empty(len(positions), np.int32), np.empty((CELLS, 2))
    )
    return cells


def count(cells: np.ndarray) -> int:
    return int(_count(cells))


def to_dense(cells: np.ndarray) -> np.ndarray:
    """(64, 64, 64) bool, indexed [x, y, z]."""
    return np.unpackbits(cells.view(np.uint8), bitorder="little").reshape(CELLS, CELLS, CELLS).view(bool)


def from_dense(dense: np.ndarray) -> np.ndarray:
    return np.packbits(dense.ravel(), bitorder="little").view(np.uint64).reshape(CELLS, CELLS)


def dilate(cells: np.ndarray) -> np.ndarray:
    """Grow by one cell in the 26-neighbourhood."""
    grown = cells | (cells << _ONE) | (cells >> _ONE)
    for _ in range(2):
        source, grown = grown.T, grown.T.copy()
        grown[1:] |= source[:-1]
        grown[:-1] |= source[1:]
    return grown


def centroid(cells: np.ndarray) -> np.ndarray | None:
    """The mean (x, y, z) index, or None if there are no cells."""
    total = count(cells)
    if not total:
        return None
    return np.array([sum(count(cells & mask) << k for k, mask in enumerate(masks)) for masks in _INDEX_BITS]) / total


# For each axis and each k, the cells whose index along that axis has bit k set.
_INDEX_BITS = [[from_dense(index >> k & 1) for k in range(6)] for index in np.indices((CELLS,) * 3, np.uint8)]


def contains(cells: np.ndarray, points: np.ndarray, scale: float) -> np.ndarray:
    """(N,) bool: whether each (N, 3) float32 point, times `scale`, in cells from the origin, lies in one of `cells`."""
    inside = np.empty(len(points), np.bool_)
    _contains(cells, points, float(scale), inside)
    return inside


def components(cells: np.ndarray) -> int:
    """The number of 26-connected pieces."""
    return int(_components(cells.copy(), empty(), np.empty(CELLS * CELLS, np.int32)))


def area_outside(positions: np.ndarray, faces: np.ndarray, grid: Grid) -> float:
    """The area of the triangles that lies outside the grid, in the mesh's units."""
    return float(_area_outside(positions, faces, grid.origin, grid.pitch, np.empty((2, 16, 3)))) * grid.pitch**2


@helper
def _corner(positions: np.ndarray, vertex: Any, origin: tuple, pitch: float) -> tuple[float, float, float]:
    return (
        (positions[vertex, 0] - origin[0]) / pitch,
        (positions[vertex, 1] - origin[1]) / pitch,
        (positions[vertex, 2] - origin[2]) / pitch,
    )


@helper
def _in_grid(x: float, y: float, z: float) -> bool:
    return (x >= 0) & (x < CELLS) & (y >= 0) & (y < CELLS) & (z >= 0) & (z < CELLS)


@helper
def _cells_between(low: float, high: float) -> tuple[int, int]:
    """The first and last cell that [low, high] touches; last < first if none. Clamped before it becomes an integer."""
    low, high = low - _TOUCH, high + _TOUCH
    if not (low < CELLS and high >= 0):
        return 1, 0
    return int(max(low, 0.0)), int(min(high, CELLS - 1.0))


@helper
def _bits(first: int, last: int) -> np.uint64:
    return (_ALL << np.uint64(first)) & (_ALL >> np.uint64(CELLS - 1 - last))


@helper
def _edge_span(u0: float, v0: float, u1: float, v1: float, wall: float) -> tuple[float, float]:
    """The range of v on the part of an edge where wall <= u <= wall + 1."""
    if u0 > u1:
        u0, v0, u1, v1 = u1, v1, u0, v0
    if u1 < wall or u0 > wall + 1:
        return math.inf, -math.inf
    slope = (v1 - v0) / (u1 - u0)
    start = v0 if u0 >= wall else v0 + slope * (wall - u0)
    end = v1 if u1 <= wall + 1 else v0 + slope * (wall + 1 - u0)
    return min(start, end), max(start, end)


@helper
def _span(u: tuple, v: tuple, wall: float) -> tuple[float, float]:
    """The range of v on the part of a triangle where wall <= u <= wall + 1."""
    a = _edge_span(u[0], v[0], u[1], v[1], wall)
    b = _edge_span(u[1], v[1], u[2], v[2], wall)
    c = _edge_span(u[2], v[2], u[0], v[0], wall)
    return min(a[0], b[0], c[0]), max(a[1], b[1], c[1])


@helper
def _fill(a: tuple, b: tuple, c: tuple, cells: np.ndarray, z_by_y: np.ndarray) -> None:
    """A cell overlaps a triangle if it meets its plane and its three projections (the separating-axis test).

    For one (x, y) column each of those is an interval of z, so the cost is per column, however large the triangle.
    """
    xs, ys, zs = (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])
    x_first, x_last = _cells_between(min(xs[0], xs[1], xs[2]), max(xs[0], xs[1], xs[2]))
    y_first, y_last = _cells_between(min(ys[0], ys[1], ys[2]), max(ys[0], ys[1], ys[2]))
    z_first, z_last = _cells_between(min(zs[0], zs[1], zs[2]), max(zs[0], zs[1], zs[2]))
    if (0 <= x_last - x_first <= 1) & (0 <= y_last - y_first <= 1) & (z_first <= z_last):
        filled = cells[x_first, y_first] & cells[x_first, y_last] & cells[x_last, y_first] & cells[x_last, y_last]
        if not _bits(z_first, z_last) & ~filled:
            return
    ux, uy, uz, vx, vy, vz = b[0] - a[0], b[1] - a[1], b[2] - a[2], c[0] - a[0], c[1] - a[1], c[2] - a[2]
    nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    # The projections alone decide for an upright triangle, and for a sliver, whose normal is rounding noise.
    sloped = abs(nz) > 1e-11 * (abs(ux) + abs(uy) + abs(uz)) * (abs(vx) + abs(vy) + abs(vz))
    dx, dy = (-nx / nz, -ny / nz) if sloped else (0.0, 0.0)
    reach = (abs(dx) + abs(dy)) / 2 if sloped else math.inf
    for y in range(y_first, y_last + 1):
        z_by_y[y, 0], z_by_y[y, 1] = _span(ys, zs, float(y))
    for x in range(x_first, x_last + 1):
        y_low, y_high = _span(xs, ys, float(x))
        z_low, z_high = _span(xs, zs, float(x))
        first, last = _cells_between(y_low, y_high)
        for y in range(max(first, y_first), min(last, y_last) + 1):
            z = a[2] + dx * (x + 0.5 - a[0]) + dy * (y + 0.5 - a[1])
            bottom, top = _cells_between(max(z_low, z_by_y[y, 0], z - reach), min(z_high, z_by_y[y, 1], z + reach))
            if bottom <= top:
                cells[x, y] |= _bits(bottom, top)


@kernel
def _voxelize(
    positions: np.ndarray,
    faces: np.ndarray,
    origin: tuple,
    pitch: float,
    cells: np.ndarray,
    homes: np.ndarray,
    z_by_y: np.ndarray,
) -> None:
    flat = positions.reshape(-1)  # with a known stride, and no branch, this loop vectorises
    for vertex in range(len(positions)):
        x, y = (flat[3 * vertex] - origin[0]) / pitch, (flat[3 * vertex + 1] - origin[1]) / pitch
        z = (flat[3 * vertex + 2] - origin[2]) / pitch
        inside = _in_grid(x, y, z)
        x, y, z = x if inside else 0.0, y if inside else 0.0, z if inside else -1.0
        homes[vertex] = np.int32(x) << 16 | np.int32(y) << 8 | np.int32(z)
    harder, count = np.empty(len(faces), np.uint32), 0
    for face in range(len(faces)):
        i, j, k = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        p, q, r = homes[i], homes[j], homes[k]
        if p | q | r >= 0:
            # Most triangles of a dense mesh stay within one straight row of cells, and fill that row.
            differing = (p ^ q) | (p ^ r)
            low, high = min(p, q, r), max(p, q, r)
            if differing < 256:
                cells[p >> 16, p >> 8 & 255] |= _bits(low & 255, high & 255)
                continue
            if differing & 0xFF00FF == 0 or differing & 0xFFFF == 0:
                for home in range(low, high + 1, 256 if differing < 65536 else 65536):
                    cells[home >> 16, home >> 8 & 255] |= _ONE << np.uint64(p & 255)
                continue
        harder[count] = face
        count += 1
    for face in harder[:count]:  # last, when most of their cells are filled already
        i, j, k = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        a, b = _corner(positions, i, origin, pitch), _corner(positions, j, origin, pitch)
        _fill(a, b, _corner(positions, k, origin, pitch), cells, z_by_y)


@kernel
def _count(cells: np.ndarray) -> int:
    total = 0
    for x in range(CELLS):
        for y in range(CELLS):
            bits = cells[x, y]
            while bits:  # LLVM turns this loop into one instruction
                bits &= bits - _ONE
                total += 1
    return total


@kernel
def _contains(cells: np.ndarray, points: np.ndarray, scale: float, inside: np.ndarray) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0] * scale, points[i, 1] * scale, points[i, 2] * scale
        inside[i] = _in_grid(x, y, z) and cells[np.uint32(x), np.uint32(y)] >> np.uint64(z) & _ONE == _ONE


@helper
def _widen(bits: np.uint64) -> np.uint64:
    return bits | (bits << _ONE) | (bits >> _ONE)


@kernel
def _components(left: np.ndarray, front: np.ndarray, stack: np.ndarray) -> int:
    """Flood fill by columns. `front` holds reached cells that have yet to spread; a column is stacked once."""
    pieces = 0
    for start in range(CELLS * CELLS):
        while left[start >> 6, start & 63]:
            pieces += 1
            bits = left[start >> 6, start & 63]
            front[start >> 6, start & 63] = bits & (~bits + _ONE)
            stack[0], size = start, 1
            while size:
                size -= 1
                x, y = stack[size] >> 6, stack[size] & 63
                bits, front[x, y] = front[x, y], 0
                while _widen(bits) & left[x, y]:
                    bits |= _widen(bits) & left[x, y]
                    left[x, y] &= ~bits
                bits = _widen(bits)
                for i in range(max(x - 1, 0), min(x + 2, CELLS)):
                    for j in range(max(y - 1, 0), min(y + 2, CELLS)):
                        reached = left[i, j] & bits
                        if reached:
                            if not front[i, j]:
                                stack[size] = i << 6 | j
                                size += 1
                            front[i, j] |= reached
                            left[i, j] &= ~reached
    return pieces


@helper
def _polygon_area(points: np.ndarray, side: int, corners: int) -> float:
    nx = ny = nz = 0.0
    x, y, z = points[side, 0, 0], points[side, 0, 1], points[side, 0, 2]
    for i in range(1, corners - 1):
        ux, uy, uz = points[side, i, 0] - x, points[side, i, 1] - y, points[side, i, 2] - z
        vx, vy, vz = points[side, i + 1, 0] - x, points[side, i + 1, 1] - y, points[side, i + 1, 2] - z
        nx, ny, nz = nx + uy * vz - uz * vy, ny + uz * vx - ux * vz, nz + ux * vy - uy * vx
    return math.sqrt(nx * nx + ny * ny + nz * nz) / 2


@kernel
def _area_outside(positions: np.ndarray, faces: np.ndarray, origin: tuple, pitch: float, polygon: np.ndarray) -> float:
    total = 0.0
    for face in range(len(faces)):
        inside = True
        for i in range(3):
            x, y, z = _corner(positions, faces[face, i], origin, pitch)
            polygon[0, i, 0], polygon[0, i, 1], polygon[0, i, 2] = x, y, z
            inside &= _in_grid(x, y, z)
        if inside:
            continue
        whole, corners = _polygon_area(polygon, 0, 3), 3
        for wall in range(6):  # clip to each wall in turn, swapping between the two halves of `polygon`
            axis, old, kept = wall >> 1, wall & 1, 0
            for i in range(corners):
                j = i + 1 if i + 1 < corners else 0
                here, there = polygon[old, i, axis], polygon[old, j, axis]
                if old:
                    here, there = CELLS - here, CELLS - there
                for crossing in range(2):
                    if ((here >= 0) != (there >= 0) if crossing else here >= 0) and kept < polygon.shape[1]:
                        t = here / (here - there) if crossing else 0.0
                        for k in range(3):
                            polygon[1 - old, kept, k] = polygon[old, i, k] * (1 - t) + polygon[old, j, k] * t
                        kept += 1
            corners = kept
        total += max(whole - _polygon_area(polygon, 0, corners), 0.0)
    return total
