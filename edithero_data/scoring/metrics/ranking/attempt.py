"""Finds, in a method's mesh, its own version of the part that a turn names.

Outputs have no slots to go by. The attempt is the surface near the part that the true rest does not explain, less what
the method's earlier turns left there.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edithero_data.geometry.fitting import Move, extent, pair, refine
from edithero_data.geometry.rays import Window
from edithero_data.geometry.surfels import Surfels
from edithero_data.scoring.metrics.ranking.asked import TOUCHING, Asked, quantile
from edithero_data.scoring.metrics.ranking.visible import Visible

_EXACT_SHARE = 0.3  # a mesh with this much of the true rest exactly in place has not drifted
_CANDIDATES, _PROBES = 700, 150
_ACCOUNTED_FOR = 0.75  # of the old part's area


@dataclass(frozen=True, eq=False)
class Aligned:
    """A method's mesh, moved back onto the true rest if it has drifted as a whole. `kept_shape` charges the drift."""

    source: Visible
    sparse: Surfels  # on the rays that judge the rest
    exact: bool  # it has the rest's own triangles, so the rays meet the very same points
    move: Move
    drift: float  # how far that moves the rest
    noise: float  # how far its surface typically still is from the rest

    @classmethod
    def to_rest(cls, source: Visible, found: Surfels, rest: Surfels, reach: float) -> "Aligned":
        """`found` and `rest` are the surfels of `source` and of the true rest, on the same rays."""
        exact = np.count_nonzero(np.abs(rest.clearance(found)) < TOUCHING / 10)
        if exact >= _EXACT_SHARE * len(rest) or not len(found):
            return cls(source, found, True, Move(), 0.0, 0.0)
        share = _CANDIDATES / len(rest)
        ours, probes = found.thinned(min(share, 4 * _CANDIDATES / len(found))), rest.thinned(_PROBES / len(rest))

        def noise(move: Move) -> float:
            return quantile(pair(probes, move.inverse(), ours, reach).distances, 0.7)

        before = noise(Move())
        move = refine(ours, rest.thinned(share), Move(), reach) if before > 2 * TOUCHING else None
        if move is None or (after := noise(move)) > 0.7 * before:
            return cls(source, found, False, Move(), 0.0, before)
        centre, spread = extent(rest)
        slide, growth = move.travel(centre), (move.scale - 1) * spread
        return cls(source, found.moved(*move), False, move, math.sqrt(slide * slide + growth * growth), after)

    def within(self, window: Window) -> Surfels:
        found = self.source.within(window)
        return found if self.move == Move() else found.moved(*self.move)


class Attempts(NamedTuple):
    now: Surfels  # the named part in the output
    before: Surfels  # and in the input
    hidden: np.ndarray  # bool, for each of `Asked.new_exposed`: behind what the method's other turns left


def attempts(asked: Asked, output: Aligned, previous: Aligned, former: Visible, lacking: Surfels) -> Attempts:
    """`former` is what other slots held earlier and hold no longer. `lacking` is the parts that earlier turns put in
    other slots, and that the input does not have in their places.
    """
    noise, (least, most) = max(output.noise, previous.noise), asked.protocol.stray_distance
    margin = min(max(2.5 * noise, least), most)
    floor = max(min(1.5 * noise, asked.relief / 2), TOUCHING)
    wide = margin if output.exact and previous.exact else 2 * margin
    ours, theirs = output.within(asked.window), previous.within(asked.window)
    now, before = (_Strays.of(found, asked, floor, margin, wide) for found in (ours, theirs))
    strays = now.surfels
    if not before.on_part.all():
        missed = former.within(asked.window)
        if (leftovers := before.on(missed, margin)).sum() >= asked.protocol.least_part_rays:
            # Known to belong to other turns, even where the old part hid them until now.
            now, before = now.without(now.on(missed, margin)), before.without(leftovers)
    inherited, gone = now.on(theirs, margin), ~before.on_part & ~before.on(ours, margin)
    if len(lacking):
        # What is nearer to one of those than to this turn's part is the method's own version of it. That goes for
        # what the old part hid, too, but not for what this turn took away or visibly made.
        old, new = asked.old_exposed, asked.new_exposed or asked.old_exposed
        revealed = ~now.on_part & ~inherited & (now.surfels.clearance(theirs) < 0)
        others = now.nearer(lacking, old, inherited) | now.nearer(lacking, new, revealed)
        now, inherited = now.without(others), inherited[~others]
        before = before.without(before.nearer(lacking, old, ~before.on_part & ~gone))
    made = now.attempt(inherited, before.on_old + int(np.count_nonzero(gone)), asked)
    hidden = (asked.new_exposed.clearance(strays) < 0) & np.isinf(asked.new_exposed.clearance(made))
    return Attempts(made, before.attempt(~before.on_part, before.on_old, asked), hidden)


@dataclass(frozen=True, eq=False)
class _Strays:
    """Surfels within reach of the part that are not on the true rest."""

    surfels: Surfels
    on_part: np.ndarray  # (N,) bool: where the true part is, or was
    on_old: int  # how many are where it was

    @classmethod
    def of(cls, found: Surfels, asked: Asked, floor: float, margin: float, wide: float) -> "_Strays":
        """Away from the part they must be `wide` of the rest, so that a regenerated surface's bumps do not count."""
        rest = asked.rest.within(asked.window)
        found = found.where(np.abs(found.clearance(rest)) > floor)
        found = found.where(asked.in_reach(found))
        to_old, to_new = (found.distances(part, floor, margin) for part in (asked.old_exposed, asked.new_exposed))
        # Within the margin of both, a surfel goes to the nearer, so that a flat part is not taken for its host.
        to_part = np.minimum(to_old, to_new)
        on_part = to_part < 0.99 * margin
        least = np.where(on_part, to_part, wide)
        stray = found.distances(rest, least, 1.01 * wide) > 1.001 * least
        return cls(found.where(stray), on_part[stray], int(np.count_nonzero(stray & (to_old < 0.99 * margin))))

    def on(self, surface: Surfels, margin: float) -> np.ndarray:
        """(N,) bool: which of those that are not on the part lie on another surface."""
        return ~self.on_part & (self.surfels.distances(surface, margin / 2, margin, ~self.on_part) < 0.99 * margin)

    def nearer(self, first: Surfels, second: Surfels, wanted: np.ndarray) -> np.ndarray:
        """(N,) bool: which of the `wanted` are nearer to the first surface than to the second."""
        found = wanted.copy()
        if len(second) and wanted.any():
            some = self.surfels.where(wanted)
            found[wanted] = _gaps(some, first) < _gaps(some, second)
        return found

    def without(self, dropped: np.ndarray) -> "_Strays":
        return _Strays(self.surfels.where(~dropped), self.on_part[~dropped], self.on_old)

    def attempt(self, inherited: np.ndarray, accounted: int, asked: Asked) -> Surfels:
        """Inherited surfels belong to other turns, unless the old part is not `accounted` for: then it was misplaced,
        and the nearest of them make up its area.
        """
        chosen, old = ~inherited, asked.old_exposed
        if accounted < _ACCOUNTED_FOR * len(old) and inherited.any():
            gaps = _gaps(self.surfels.where(inherited), old)
            chosen[np.flatnonzero(inherited)[np.argsort(gaps, kind="stable")[: len(old) - accounted]]] = True
        return self.surfels.where(chosen)


def _gaps(surfels: Surfels, other: Surfels) -> np.ndarray:
    """(N,) rough distances to another surface, however far it is."""
    return pair(surfels, Move(), other.thinned(_PROBES / len(other)), 0.0).distances
