"""Surfels, the small oriented discs that stand for a visible surface, and searches among them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.core.once import once

COLUMNS = 9  # the point, the normal, the weights of the face's second and third corners, and the height along the ray
RANKS = 1 << 16
DISC = 0.75  # a surfel's radius, in pitches: discs this wide leave no gaps
_MOST_CELLS = 48


@dataclass(frozen=True, eq=False)
class Surfels:
    """Hits of a window's rays, in the order of the rays. Each stands for about the same area, so counts are areas."""

    table: np.ndarray  # (N, COLUMNS) float32; a normal faces the ray that found it, whatever the winding
    labels: np.ndarray  # (N, 3) int32: the ray, the face, and a rank below RANKS that depends on the ray alone
    pitch: float

    def __len__(self) -> int:
        return len(self.table)

    @property
    def points(self) -> np.ndarray:
        return self.table[:, :3]

    @property
    def faces(self) -> np.ndarray:
        return self.labels[:, 1]

    def where(self, mask: np.ndarray) -> "Surfels":
        return Surfels(self.table.compress(mask, 0), self.labels.compress(mask, 0), self.pitch)

    def thinned(self, share: float) -> "Surfels":
        """An even share of them. Two surfaces that are thinned alike keep the same rays."""
        if share >= 1:
            return self
        kept = self.where(self.labels[:, 2] < math.ceil(share * RANKS))
        return Surfels(kept.table, kept.labels, self.pitch / math.sqrt(share)) if len(kept) else self

    def moved(self, scale: float, shift: tuple[float, float, float]) -> "Surfels":
        """With every point p at scale * p + shift."""
        table = self.table.copy()
        for axis in range(3):
            table[:, axis] = table[:, axis] * np.float32(scale) + np.float32(shift[axis])
        return Surfels(table, self.labels, self.pitch)

    def bends(self) -> np.ndarray:
        """The cosine between the normals of each two surfels on neighbouring rays, as float64."""
        x, y, z = (self.table[1:, 3:6] * self.table[:-1, 3:6])[np.diff(self.labels[:, 0]) == 1].T
        return np.asarray(x + y + z, np.float64)

    def clearance(self, other: "Surfels") -> np.ndarray:
        """(N,) how far behind each of these its ray meets `other`: negative if in front, infinite if it never does."""
        return _clearance(self.table, self.labels, other.table, other.labels)

    def distances(
        self, other: "Surfels", near: float | np.ndarray, far: float, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """(N,) float64 distances to the discs of `other`, clipped to [near, far]. Those not `wanted` are `near`."""
        enough = np.full(len(self), near, np.float64)
        return np.sqrt(self._search(other, enough * enough, far, wanted, _NO_COLOURS, _NO_COLOURS))

    def colour_gaps(
        self, other: "Surfels", colours: tuple[np.ndarray, np.ndarray], near: float, reach: float, wanted: np.ndarray
    ) -> np.ndarray:
        """(N,) the least difference from a colour that `other` has within `reach`; at least `near`, or inf if none.

        `colours` are the (N, 3) and (M, 3) float32 colours of both.
        """
        return np.sqrt(self._search(other, np.full(len(self), near * near), reach, wanted, *colours))

    def _search(
        self, other: "Surfels", best: np.ndarray, far: float, wanted: np.ndarray | None, a: np.ndarray, b: np.ndarray
    ) -> np.ndarray:
        wanted = np.ones(len(self), bool) if wanted is None else wanted
        if wanted.any():
            theirs = other.table, other.labels, *other._grid, DISC * other.pitch
            _search(self.table, self.labels, wanted, *theirs, far, a, b, best)
        return best

    @once
    def _grid(self) -> "_Grid":
        return _sort_into_cells(self.table, 1.6 * self.pitch)


_Grid = tuple[tuple, Any, tuple, np.ndarray, np.ndarray]
_NO_COLOURS = np.empty((0, 3), np.float32)


@helper
def _advance(labels: np.ndarray, j: np.uint64, ray: int) -> np.uint64:
    """The first surfel from j on whose ray is not before this one, or else the last."""
    while j < np.uint64(len(labels) - 1) and labels[j, 0] < ray:
        j += np.uint64(1)
    return j


@kernel
def _clearance(mine: np.ndarray, my_labels: np.ndarray, theirs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    gaps, j = np.empty(len(mine)), np.uint64(0)
    for i in range(len(mine)):
        gaps[i] = np.inf
        if len(theirs):
            j = _advance(labels, j, my_labels[i, 0])
            gaps[i] = mine[i, 8] - theirs[j, 8] if labels[j, 0] == my_labels[i, 0] else np.inf
    return gaps


@kernel
def _sort_into_cells(table: np.ndarray, least: float) -> _Grid:
    """A grid's lowest corner, cells per unit and shape, where each cell's run starts, and the surfels in that order."""
    x0 = y0 = z0 = np.float32(np.inf if len(table) else 0)
    x1 = y1 = z1 = -x0
    for i in range(len(table)):
        x, y, z = table[i, 0], table[i, 1], table[i, 2]
        x0, x1, y0, y1, z0, z1 = min(x0, x), max(x1, x), min(y0, y), max(y1, y), min(z0, z), max(z1, z)
    side = np.float64(max(x1 - x0, y1 - y0, z1 - z0))
    scale = np.float32(1 / max(least, side / _MOST_CELLS))
    shape = int((x1 - x0) * scale) + 1, int((y1 - y0) * scale) + 1, int((z1 - z0) * scale) + 1
    starts, cells = np.zeros(shape[0] * shape[1] * shape[2] + 2, np.uint32), np.empty(len(table), np.uint32)
    for i in range(len(table)):
        a, b, c = int((table[i, 0] - x0) * scale), int((table[i, 1] - y0) * scale), int((table[i, 2] - z0) * scale)
        cells[i] = (a * shape[1] + b) * shape[2] + c
        starts[cells[i] + np.uint32(2)] += 1
    total = np.uint32(0)
    for cell in range(len(starts)):
        total += starts[cell]
        starts[cell] = total
    order = np.empty(len(table), np.uint32)
    for i in range(len(table)):
        order[starts[cells[i] + np.uint32(1)]] = i
        starts[cells[i] + np.uint32(1)] += 1
    return (x0, y0, z0), scale, shape, starts, order


@helper
def _cost(
    mine: np.ndarray, i: int, theirs: np.ndarray, j: np.uint32, disc: Any, far: Any, a: np.ndarray, b: np.ndarray
) -> Any:
    """The squared distance to a disc; or, given colours, their squared difference if the disc is within `far`."""
    x, y, z = mine[i, 0] - theirs[j, 0], mine[i, 1] - theirs[j, 1], mine[i, 2] - theirs[j, 2]
    height = x * theirs[j, 3] + y * theirs[j, 4] + z * theirs[j, 5]
    squared = max(height * height, x * x + y * y + z * z - disc)
    if not len(a):
        return squared
    x, y, z = a[i, 0] - b[j, 0], a[i, 1] - b[j, 1], a[i, 2] - b[j, 2]
    return x * x + y * y + z * z if squared <= far else np.float32(np.inf)


@helper
def _cells(value: float, reach: float, count: int) -> tuple[int, int]:
    return int(min(max(value - reach, 0.0), count)), int(min(max(value + reach + 1, 0.0), count))


@kernel
def _search(
    mine: np.ndarray,
    my_labels: np.ndarray,
    wanted: np.ndarray,
    theirs: np.ndarray,
    labels: np.ndarray,
    corner: tuple,
    scale: float,
    shape: tuple,
    starts: np.ndarray,
    order: np.ndarray,
    disc: float,
    far: float,
    a: np.ndarray,
    b: np.ndarray,
    best: np.ndarray,
) -> None:
    """Raise each of `best` to the least cost. A search ends once it finds one that low, usually on the same ray."""
    disc2, far2 = np.float32(disc * disc), np.float32(far * far)
    j = np.uint64(0)
    for i in range(len(mine)):
        if not wanted[i]:
            continue
        least = np.inf if len(a) else far * far
        if len(theirs):
            j = _advance(labels, j, my_labels[i, 0])
            least = min(least, _cost(mine, i, theirs, np.uint32(j), disc2, far2, a, b))
            if least <= best[i]:
                continue
        x, y, z = (mine[i, 0] - corner[0]) * scale, (mine[i, 1] - corner[1]) * scale, (mine[i, 2] - corner[2]) * scale
        for wide in range(2):  # its own cell first
            if least <= best[i]:
                break
            reach = wide * math.sqrt(disc * disc + (far * far if len(a) else least)) * scale
            (x0, x1), (y0, y1) = _cells(x, reach, shape[0]), _cells(y, reach, shape[1])
            z0, z1 = _cells(z, reach, shape[2])
            for p in range(x0, x1):
                for q in range(y0, y1):
                    if least > best[i]:
                        column = (p * shape[1] + q) * shape[2]
                        for n in range(starts[np.uint64(column + z0)], starts[np.uint64(column + z1)]):
                            least = min(least, _cost(mine, i, theirs, order[n], disc2, far2, a, b))
        best[i] = max(best[i], least)
