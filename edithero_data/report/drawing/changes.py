"""Marks on surfaces for what an output did: a guide for the eye, with a yes or no where the scores give degrees.

Lengths are in chain sides from the middle of the chain's box, and colours are in the scorer's perceptual space.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edithero_data.dataset.chain import Chain
from edithero_data.geometry.rays import Window
from edithero_data.geometry.surfels import Surfels
from edithero_data.mesh import Mesh
from edithero_data.scoring.metrics.ranking.visible import Visible
from edithero_data.scoring.protocol import PROTOCOL

# They differ in lightness as well as hue. A mark is its place here, from 1.
KINDS = {
    "done as asked": "#0072b2",
    "made, but not as in the target": "#b0409a",
    "still to do": "#e8601c",
    "changed without being asked": "#f0d030",
    "wrong since an earlier turn": "#a3bfae",
}
DONE, WRONG, MISSED, UNASKED, EARLIER = range(1, 6)
_PITCH, _CELL = 1 / 64, 1 / 64  # between rays, and across a cell of marks
_TOUCHING, _NEAR = 0.006, 0.018
_SAME_COLOUR = 10.0


class Surface:
    """What can be seen of a mesh from outside."""

    def __init__(self, mesh: Mesh, chain: Chain) -> None:
        low, high = np.reshape(chain.box, (2, 3))
        x, y, z = ((low + high) / 2).tolist()
        self.mesh, self.window = mesh, Window((x, y, z), float((high - low).max()), (0.0, 0.0, 0.0), 1.1, _PITCH)
        self._visible = Visible(lambda: mesh, PROTOCOL)

    @cached_property
    def surfels(self) -> Surfels:
        return self._visible.within(self.window)

    @cached_property
    def _colours(self) -> np.ndarray:
        return self._visible.colours(self.surfels)

    def near(self, other: Surfels, reach: float, among: np.ndarray) -> np.ndarray:
        """(N,) bool: which of the surfels in the mask `among` are within reach of `other`."""
        return among & (self.surfels.distances(other, reach, 1.1 * reach, among) < 1.01 * reach)

    def colour_gaps(self, other: "Surface", reach: float, least: float, among: np.ndarray) -> np.ndarray:
        """(N,) the difference from the most similar colour that `other` has nearby; infinite if it has nothing."""
        return self.surfels.colour_gaps(other.surfels, (self._colours, other._colours), least, reach, among)

    def in_slots(self, slots: tuple[str, ...]) -> np.ndarray:
        """(N,) bool."""
        ends = np.cumsum([node.triangle_count for node in self.mesh.nodes])
        named = np.array([node.name in slots for node in self.mesh.nodes], bool)
        return named[np.searchsorted(ends, self.surfels.faces, "right")]


@dataclass(frozen=True, eq=False)
class Marks:
    """A block of cells, so that a mark can be looked up for any point, however coarse the mesh's triangles are."""

    corner: np.ndarray  # (3,) in the chain's own coordinates, like `pitch`
    pitch: float
    kinds: np.ndarray  # (X, Y, Z) uint8; 0 is no mark

    @classmethod
    def of(cls, surface: Surface, kinds: np.ndarray) -> "Marks | None":
        """From each surfel's (N,) kind. A cell takes its commonest, and an empty cell that of a neighbour."""
        if not kinds.any():
            return None
        cells = np.floor(surface.surfels.points / _CELL).astype(np.int64)
        low, high = cells[kinds > 0].min(0) - 1, cells[kinds > 0].max(0) + 2
        inside = ((cells >= low) & (cells < high)).all(1)
        places = np.ravel_multi_index(tuple((cells[inside] - low).T), high - low)
        votes, counts = np.unique(places * 8 + kinds[inside], return_counts=True)
        votes = votes[np.lexsort((-counts, votes // 8))]
        places, winners = np.unique(votes // 8, return_index=True)
        block = np.zeros(high - low, np.uint8)
        block.flat[places] = found = votes[winners] % 8
        for axis in range(3):
            lines = np.moveaxis(block, axis, 0)
            np.maximum(lines[1:], lines[:-1].copy(), out=lines[1:])
            np.maximum(lines[:-1], lines[1:].copy(), out=lines[:-1])
        block.flat[places] = found
        pitch = _CELL * surface.window.unit
        return cls(surface.window.origin + low * pitch, pitch, block) if found.any() else None

    def at(self, points: np.ndarray) -> np.ndarray:
        """(N,) uint8 for (N, 3) points."""
        cells = np.floor((points - self.corner) / self.pitch)
        inside = ((cells >= 0) & (cells < self.kinds.shape)).all(1)
        found = np.zeros(len(points), np.uint8)
        found[inside] = self.kinds[tuple(cells[inside].astype(np.int64).T)]
        return found


class Changes(NamedTuple):
    """Marks on the output, and on what the target and the input have where the output has nothing."""

    output: Marks | None
    target: Marks | None
    input: Marks | None


def find_changes(
    op: str, slots: tuple[str, ...], before: Surface, target: Surface, input: Surface, output: Surface
) -> Changes:
    """`before` and `target` are the true states around a turn, and `input` is what the method started it from."""
    in_old, in_new = before.in_slots(slots), target.in_slots(slots)
    old, new, rest = before.surfels.where(in_old), target.surfels.where(in_new), target.surfels.where(~in_new)

    def belongs(surface: Surface, part: Surfels, among: np.ndarray) -> np.ndarray:
        """On the part, or near it and not on the rest, as a method's misplaced version of it would be."""
        if not (len(part) and among.any()):
            return np.zeros_like(among)
        low, high = part.points.min(0), part.points.max(0)
        reach = (high - low) / 2 + max((high - low).max(), 0.1)
        around = among & (np.abs(surface.surfels.points - (low + high) / 2) < reach).all(1)
        return surface.near(part, _TOUCHING, around) | (around & ~surface.near(rest, 2 * _TOUCHING, around))

    every = np.ones(len(output.surfels), bool)
    same, right = (output.colour_gaps(other, _NEAR, _SAME_COLOUR, every) <= _SAME_COLOUR for other in (input, target))
    on_target = output.near(new, _TOUCHING, every)
    if op == "retexture" and len(new):
        # Patterns are finer than _NEAR, and half of a faint change is less than _SAME_COLOUR.
        asked = np.minimum(target.colour_gaps(before, _TOUCHING, 1, in_new)[in_new], 100).mean()
        limit = float(np.clip(asked / 4, 2, _SAME_COLOUR))
        for agrees, other in ((same, input), (right, target)):
            gaps = output.colour_gaps(other, _TOUCHING, limit, on_target)
            exact = on_target & np.isfinite(gaps)
            agrees[exact] = gaps[exact] <= 1.001 * limit
    same &= ~on_target | output.near(input.surfels, _TOUCHING, on_target)  # it is new, however near the old surface
    on_old, on_new = belongs(output, old, ~right), belongs(output, new, ~right)
    if op in ("add", "replace"):  # a new piece is an attempt at the part, however far off it is
        changed = ~(right | same | on_new)
        piece = changed & ~output.near(input.surfels, 2 * _NEAR, changed)
        on_new |= output.near(output.surfels.where(piece), 3 * _NEAR, changed)  # with its foot, near the old surface
    left = output.near(old, _NEAR, same & on_old)
    conditions = [right & same, right, left, same, on_old | on_new]
    made = np.select(conditions, [0, DONE, MISSED, EARLIER, WRONG], UNASKED)

    uncovered = input.surfels.clearance(output.surfels) > 0
    gone = uncovered & ~input.near(output.surfels, _NEAR, uncovered)
    removed = belongs(input, old, gone & (op == "remove"))
    lost = np.select([removed, input.near(rest, _TOUCHING, gone)], [DONE, UNASKED], 0)
    lacking = np.where(in_new & ~target.near(output.surfels, _NEAR, in_new), MISSED, 0)
    return Changes(Marks.of(output, made), Marks.of(target, lacking), Marks.of(input, lost))
