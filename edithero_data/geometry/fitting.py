"""Sliding and scaling one set of surfels onto another. Sums run in a fixed order, for the same bits anywhere."""

import math
from typing import NamedTuple

import numpy as np

from edithero_data.core.jit import kernel
from edithero_data.geometry.surfels import DISC, Surfels

_INDEX = (1 << 14) - 1  # a candidate's index rides in the low bits of its cost
_TANGENTIAL = 0.05  # the weight of a pair's whole distance, beside its distance along the normal
_DAMPING = 0.01
_SETTLED = 0.03  # a step this small, as a share of the reach, is the last


class Move(NamedTuple):
    """Takes a point p to scale * p + shift."""

    scale: float = 1.0
    shift: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def inverse(self) -> "Move":
        x, y, z = (-value / self.scale for value in self.shift)
        return Move(1 / self.scale, (x, y, z))

    def travel(self, point: tuple[float, float, float]) -> float:
        """How far it takes a point."""
        x, y, z = ((self.scale - 1) * value + shift for value, shift in zip(point, self.shift))
        return math.sqrt(x * x + y * y + z * z)


class Pairs(NamedTuple):
    """For each of some surfels, its counterpart on another surface."""

    counterparts: np.ndarray  # (N,) int32
    distances: np.ndarray  # (N,) float64, to that disc, in the other surface's frame
    cosines: np.ndarray  # (N,) float64, between the normals


def pair(surfels: Surfels, move: Move, others: Surfels, reach: float) -> Pairs:
    """Pair each moved surfel with the nearest of `others`, a right angle between normals counting as `reach`."""
    return Pairs(*_pair(surfels.table, *move, others.table, reach, DISC * others.pitch))


def extent(surfels: Surfels) -> tuple[tuple[float, float, float], float]:
    """The centroid, and the root mean square distance from it."""
    x, y, z, spread = _extent(surfels.table)
    return (x, y, z), spread


def by_extent(source: Surfels, target: Surfels) -> Move:
    """The move that gives `source` the centroid and spread of `target`."""
    (start, before), (end, after) = extent(source), extent(target)
    scale = min(max(after / max(before, 1e-9), 0.25), 4.0)
    x, y, z = (b - scale * a for a, b in zip(start, end))
    return Move(scale, (x, y, z))


def refine(source: Surfels, target: Surfels, move: Move, reach: float, steps: int = 5, probes: int = 100) -> Move:
    """Improve a move from `source` onto `target` by damped point-to-plane steps, with `probes` surfels of each.

    Pairs much farther apart than `reach` hardly count.
    """
    forth, back = source.thinned(probes / len(source)), target.thinned(probes / len(target))
    centre, spread = extent(target)
    for _ in range(steps):
        ahead = pair(forth, move, target, reach).counterparts
        behind = pair(back, move.inverse(), source, reach / move.scale).counterparts
        ours, theirs = np.concatenate([forth.table, source.table[behind]]), [target.table[ahead], back.table]
        x, y, z, growth = _step(ours, np.concatenate(theirs), *move, centre, max(spread, 1e-6), reach)
        growth = min(max(move.scale * (1 + growth), 0.25), 4.0) / move.scale
        settled = max(abs(x), abs(y), abs(z), abs(growth - 1) * spread) < _SETTLED * reach
        x, y, z = (c + growth * (s - c) + d for c, s, d in zip(centre, move.shift, (x, y, z)))
        move = Move(move.scale * growth, (x, y, z))
        if settled:
            break
    return move


@kernel
def total(values: np.ndarray) -> float:
    """The sum of (N,) float64 values. NumPy's own adds in an order that may change between its versions."""
    result = 0.0
    for value in values:
        result += value
    return result


@kernel
def _extent(table: np.ndarray) -> tuple[float, float, float, float]:
    x = y = z = squares = 0.0
    for i in range(len(table)):
        a, b, c = np.float64(table[i, 0]), np.float64(table[i, 1]), np.float64(table[i, 2])
        x, y, z, squares = x + a, y + b, z + c, squares + a * a + b * b + c * c
    x, y, z = x / len(table), y / len(table), z / len(table)
    return x, y, z, math.sqrt(max(squares / len(table) - x * x - y * y - z * z, 0.0))


@kernel
def _pair(mine: np.ndarray, scale: float, shift: tuple, theirs: np.ndarray, reach: float, disc: float) -> tuple:
    """Every candidate is tried: for a thousand of them that is quicker than a tree, since the loop vectorises."""
    count, turn = min(len(theirs), _INDEX + 1), np.float32(reach / math.sqrt(2))
    columns = np.empty((6, count), np.float32)
    for j in range(count):
        for k in range(3):
            columns[k, j], columns[3 + k, j] = theirs[j, k], theirs[j, 3 + k] * turn
    found, distances, cosines = np.empty(len(mine), np.int32), np.empty(len(mine)), np.empty(len(mine))
    for i in range(len(mine)):
        x, y = np.float32(scale * mine[i, 0] + shift[0]), np.float32(scale * mine[i, 1] + shift[1])
        z = np.float32(scale * mine[i, 2] + shift[2])
        u, v, w = mine[i, 3] * turn, mine[i, 4] * turn, mine[i, 5] * turn
        least = np.int32(0x7FFFFFFF)
        for j in range(count):
            a, b, c = x - columns[0, j], y - columns[1, j], z - columns[2, j]
            d, e, f = u - columns[3, j], v - columns[4, j], w - columns[5, j]
            cost = np.float32(a * a + b * b + c * c + d * d + e * e + f * f)
            least = min(least, np.int32(np.int32(cost.view(np.int32) & ~_INDEX) | np.int32(j)))
        n = found[i] = least & _INDEX
        a, b, c = x - theirs[n, 0], y - theirs[n, 1], z - theirs[n, 2]
        height = a * theirs[n, 3] + b * theirs[n, 4] + c * theirs[n, 5]
        distances[i] = math.sqrt(max(height * height, a * a + b * b + c * c - disc * disc))
        cosines[i] = mine[i, 3] * theirs[n, 3] + mine[i, 4] * theirs[n, 4] + mine[i, 5] * theirs[n, 5]
    return found, distances, cosines


@kernel
def _step(
    ours: np.ndarray, theirs: np.ndarray, scale: float, shift: tuple, centre: tuple, spread: float, reach: float
) -> tuple[float, float, float, float]:
    """The slide, and the growth about `centre`, that bring paired surfels closest: weighted least squares."""
    system, row, weights = np.zeros((4, 5)), np.empty(5), 0.0
    for i in range(len(ours)):
        squared = row[3] = row[4] = 0.0
        for k in range(3):
            gap = theirs[i, k] - scale * ours[i, k] - shift[k]
            squared += gap * gap
        weight = 1 / (1 + squared / (reach * reach))
        weight *= weight
        weights += weight
        for k in range(3):
            point = scale * ours[i, k] + shift[k]
            arm, gap, slight = (point - centre[k]) / spread, theirs[i, k] - point, _TANGENTIAL * weight
            row[k], row[3], row[4] = theirs[i, 3 + k], row[3] + theirs[i, 3 + k] * arm, row[4] + theirs[i, 3 + k] * gap
            system[k, k] += slight
            system[k, 3] += slight * arm
            system[3, k] += slight * arm
            system[3, 3] += slight * arm * arm
            system[k, 4] += slight * gap
            system[3, 4] += slight * arm * gap
        for a in range(4):
            for b in range(5):
                system[a, b] += weight * row[a] * row[b]
    for a in range(4):
        system[a, a] += _DAMPING * weights + 1e-30
    for a in range(4):  # positive definite, so it needs no pivoting
        for other in range(4):
            factor = system[other, a] / system[a, a] if other != a else 0.0
            for b in range(5):
                system[other, b] -= factor * system[a, b]
    x, y, z = system[0, 4] / system[0, 0], system[1, 4] / system[1, 1], system[2, 4] / system[2, 2]
    return x, y, z, system[3, 4] / system[3, 3] / spread
