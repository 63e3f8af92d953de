"""Whether the rest of the model kept its shape and colour.

Harm to what no turn has named is charged for as long as it shows. What earlier turns named is held to the method's own
input instead, so a turn that it missed is not charged again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edithero_data.core.once import once
from edithero_data.geometry.fitting import total
from edithero_data.geometry.rays import HITS_PER_AREA
from edithero_data.geometry.surfels import Surfels
from edithero_data.scoring.metrics.ranking.asked import TOUCHING, Asked, boxes_of, near_boxes, visible_nodes
from edithero_data.scoring.metrics.ranking.attempt import Aligned
from edithero_data.scoring.metrics.ranking.history import History
from edithero_data.scoring.metrics.ranking.likeness import mean, ramp, step
from edithero_data.scoring.metrics.ranking.visible import Visible

# How much of its own a method may have for each unit of a true part's area: an open sheet shows both its sides.
_ALLOWANCE = 2.5
_MISSING = (0.1, 0.4)  # shares of a true part that a mesh lacks, between which its own version may be anywhere
# The share of the rays that disagree on thin features when they meet one surface at other points.
_SAMPLING_NOISE = 0.003


@dataclass(frozen=True, eq=False)
class Rest:
    """The true rest at one turn, by a `share` of the whole window's rays."""

    asked: Asked
    history: History
    share: float
    surfels: Surfels
    shown: np.ndarray  # (N,) bool: not behind the new part
    original: np.ndarray  # (N,) bool: shown, seen at the start too, and never named
    owners: np.ndarray  # (N,) the index of each surfel's node

    @classmethod
    def of(cls, asked: Asked, history: History, share: float, start: Visible) -> "Rest":
        surfels, nodes = asked.rest.sparse(asked.whole, share), asked.rest.mesh().nodes
        shown = surfels.clearance(asked.new.within(asked.whole)) > TOUCHING / 10
        owners = np.searchsorted(np.cumsum([node.triangle_count for node in nodes]), surfels.faces, "right")
        original = np.array([node.name in history.unnamed for node in nodes], bool)[owners]
        original &= shown & (np.abs(surfels.clearance(start.sparse(asked.whole, share))) < TOUCHING / 10)
        return cls(asked, history, share, surfels, shown, original, owners)

    @once
    def showing(self) -> Surfels:
        return self.surfels.where(self.shown)

    def align(self, source: Visible) -> Aligned:
        found = source.sparse(self.asked.whole, self.share)
        return Aligned.to_rest(source, found, self.showing, self.asked.protocol.stray_distance[1])

    @once
    def host(self) -> Surfels:
        return self.surfels.where(self.original)

    @once
    def contested(self) -> np.ndarray:
        """(N,) bool: where faces of different colours coincide, so that only their order says which is seen."""
        asked, nodes = self.asked, self.asked.rest.mesh().nodes
        other = visible_nodes((replace(node, primitives=node.primitives[::-1]) for node in nodes[::-1]), asked.protocol)
        colours = asked.rest.sparse_colours(asked.whole, self.share), other.sparse_colours(asked.whole, self.share)
        same, every = asked.protocol.kept_colour_gap[0], np.ones(len(self.surfels), bool)
        gaps = self.surfels.colour_gaps(other.sparse(asked.whole, self.share), colours, same, TOUCHING, every)
        return np.isfinite(gaps) & (gaps > 1.001 * same)


class Kept:
    """Harm is counted in rays, each from 0 to 1."""

    def __init__(self, rest: Rest, output: Aligned, previous: Aligned) -> None:
        self._rest, self._asked, self._output, self._previous = rest, rest.asked, output, previous
        self._near, self._far = rest.asked.protocol.stray_distance

    def shape(self) -> float:
        asked, ours = self._asked, self._output.sparse
        rays = self._rest.share * HITS_PER_AREA / (asked.whole.pitch * asked.whole.pitch)
        stray = self._apart(ours, self._rest.surfels)
        fresh = stray * self._apart(ours, self._previous.sparse, stray > 0)
        harm = elsewhere = total(fresh * ~asked.in_reach(ours))  # within reach it is the attempt, judged as such
        harm += self._surplus(stray - fresh, rays)
        harm += rays * self._output.source.area_beyond(asked.whole)
        harm += self._lost(self._true_fate.lost, lambda: self._own_fate.lost)
        drift = self._output.drift / asked.protocol.drift_width
        roughness = self._output.noise / asked.protocol.roughness_width
        kept = self._factor(harm)
        if elsewhere and not asked.new_nodes and self._output.exact:  # however small a part is, moving it is no removal
            part = self._rest.share * asked.sizes[0]
            kept = min(kept, part / (part + elsewhere))
        return kept / (1 + drift * drift + roughness * roughness)

    def colour(self) -> float:
        true = self._recoloured(self._true_fate, self._asked.rest)
        if self._output.exact and true[self._rest.surfels.clearance(self._output.sparse) == 0].any():
            true = true * ~self._rest.contested
        return self._factor(self._lost(true, lambda: self._recoloured(self._own_fate, self._previous.source)))

    def lacking(self) -> Surfels:
        """The earlier turns' parts that the input does not have in their places."""
        return self._rest.surfels.where(self._rest_missing[self._rest.owners] > 0.5)

    def _surplus(self, inherited: np.ndarray, rays: float) -> float:
        """Of the stray surface that the input had too, what cannot be its attempts at earlier turns.

        An attempt lies at its true part, or else that part is missing from its place. `rays` are per unit of area.
        """
        if not (amount := total(inherited)):
            return 0.0
        asked, parts = self._asked, self._rest.history.parts
        reaches = np.full(len(parts), asked.protocol.least_reach)
        in_place = total(inherited * near_boxes(self._output.sparse, boxes_of(parts, asked.whole), reaches))
        excused = in_place + _ALLOWANCE * rays * self._missing_area()
        return max(amount - min(excused, _ALLOWANCE * rays * math.fsum(parts.values())), 0.0)

    def _missing_area(self) -> float:
        """Of the true parts that the input does not have in their places."""
        history, nodes = self._rest.history, self._asked.rest.mesh().nodes
        areas = [missing * history.present.get(node.name, 0.0) for node, missing in zip(nodes, self._rest_missing)]
        areas += [self._old_missing * history.parts[node] for node in self._asked.old_nodes]
        return math.fsum([history.made_and_gone, *areas])

    @once
    def _rest_missing(self) -> np.ndarray:
        """For each node of the rest, whether it is an earlier turn's part that the input lacks, from 0 to 1."""
        rest = self._rest
        made = np.array([node.name in rest.history.present for node in rest.asked.rest.mesh().nodes], bool)
        apart = self._apart(rest.surfels, self._previous.sparse, rest.shown & made[rest.owners])
        missing = np.zeros(len(made))
        for index in np.flatnonzero(made):
            missing[index] = _missing(apart[rest.shown & (rest.owners == index)])
        return missing

    @once
    def _old_missing(self) -> float:
        old = self._asked.old.sparse(self._asked.whole, self._rest.share)
        return _missing(self._apart(old.where(old.clearance(self._rest.surfels) > 0), self._previous.sparse))

    def _lost(self, true: np.ndarray, own: Callable[[], np.ndarray]) -> float:
        """From the harm to each surfel of the true rest, and of the method's own earlier work."""
        host, earlier = total(true * self._rest.original), total(true * ~self._rest.original)
        if not earlier:
            return host
        harm, asked, theirs = own(), self._asked, self._previous.sparse
        # Its own version of the named part is meant to change, wherever in reach it put that.
        named = asked.in_reach(theirs) & (self._apart(theirs, self._rest.surfels, harm > 0) > 0)
        allowed = _ALLOWANCE * self._old_missing * self._rest.share * len(asked.old.within(asked.whole))
        spared = min(total(harm * named), allowed)
        # The lesser, since mending an earlier turn is no harm either.
        return host + min(earlier, max(total(harm) - spared, 0.0))

    def _factor(self, harm: float) -> float:
        """Unasked change as large as the asked one halves it, so that trying several parts at once does not pay."""
        part = self._rest.share * max(self._asked.sizes)
        surface = max(len(self._rest.showing) + part, 1)
        least, most = self._asked.protocol.damage_scale
        harm = harm if self._output.exact else max(harm - _SAMPLING_NOISE * surface, 0.0)
        scale = min(max(part, least * surface), most * surface)
        return max(1 - harm / surface, 0.0) * scale / (scale + harm)

    @once
    def _true_fate(self) -> "_Fate":
        surfels, wanted = self._rest.surfels, self._rest.shown
        if self._output.exact:  # then even a thin layer in front is no error of the surface, but an earlier attempt
            now, before = (surfels.clearance(mesh.sparse) for mesh in (self._output, self._previous))
            wanted = wanted & ~((now < -TOUCHING) & (now == before) & self._rest.original)
        return self._fate(surfels, wanted)

    @once
    def _own_fate(self) -> "_Fate":
        asked, theirs = self._asked, self._previous.sparse
        own = theirs.clearance(asked.new.within(asked.whole)) > TOUCHING  # the new part may hide the others
        for surface in (self._rest.host, asked.old.within(asked.whole)):
            own = self._apart(theirs, surface, own) > 0
        return self._fate(theirs, own)

    def _fate(self, surfels: Surfels, wanted: np.ndarray) -> "_Fate":
        apart = self._apart(surfels, self._output.sparse, wanted)
        covered = (apart > 0) & (surfels.clearance(self._output.sparse) < 0)  # what covers it is charged instead
        return _Fate(surfels, apart * ~covered, wanted & ~covered)

    def _recoloured(self, fate: "_Fate", source: Visible) -> np.ndarray:
        window, share, (same, different) = self._asked.whole, self._rest.share, self._asked.protocol.kept_colour_gap
        colours = source.sparse_colours(window, share), self._output.source.sparse_colours(window, share)
        gaps = fate.surfels.colour_gaps(self._output.sparse, colours, same, (self._near + self._far) / 2, fate.in_view)
        return ramp(gaps, same, different) * np.isfinite(gaps) * (1 - fate.lost)

    def _apart(self, surfels: Surfels, other: Surfels, wanted: np.ndarray | None = None) -> np.ndarray:
        return ramp(surfels.distances(other, self._near, self._far, wanted), 1.001 * self._near, self._far)


def _missing(apart: np.ndarray) -> float:
    """From 0 to 1, whether a mesh lacks a true part, given how far it is from each of that part's surfels."""
    return step(mean(apart), *_MISSING) if len(apart) else 1.0


@dataclass(frozen=True, eq=False)
class _Fate:
    """What the output did to a surface that it should have kept."""

    surfels: Surfels
    lost: np.ndarray  # (N,) from 0 to 1
    in_view: np.ndarray  # (N,) bool
