"""Puts the factors together, for the turns of one chain."""

import math
from dataclasses import dataclass

import numpy as np

from edithero_data.core.once import once, remember
from edithero_data.dataset.chain import Chain
from edithero_data.geometry.sampling import sample_surface
from edithero_data.geometry.surfels import Surfels
from edithero_data.mesh import Node
from edithero_data.scoring.keys import FACTOR_KEYS, OVERALL_FACTORS, SHAPE_FACTORS, Scores
from edithero_data.scoring.metrics.ranking.asked import Asked, visible_nodes, whole_window
from edithero_data.scoring.metrics.ranking.attempt import attempts
from edithero_data.scoring.metrics.ranking.history import History
from edithero_data.scoring.metrics.ranking.kept import Kept, Rest
from edithero_data.scoring.metrics.ranking.likeness import Likeness, TruePart, colour_change, mean, ramp, step
from edithero_data.scoring.metrics.ranking.visible import Visible
from edithero_data.scoring.protocol import Protocol

_DONE_SHAPE, _DONE_COLOUR = 0.99, 1.5  # an input that is this like the target leaves nothing to do
_FOR_TRYING = 0.2  # the progress of a real change that comes no nearer, so that a near miss still beats a wild one
_CLEAR_COLOUR = (5.0, 10.0)  # differences between which a change of colour begins to count as progress
_SPECK = (0.02, 0.1)  # shares of the true part's area between which a method's own version begins to count as one


@dataclass(frozen=True, eq=False)
class _Found:
    """The named part in one of a method's meshes."""

    source: Visible
    surfels: Surfels


class RankingScorer:
    """Keeps what it has worked out about the truth. Threads may share it, and ask for turns in any order."""

    def __init__(self, chain: Chain, protocol: Protocol, colour: bool) -> None:
        self._chain, self._protocol, self._colour = chain, protocol, colour
        self._whole = whole_window(chain.box, protocol)
        self._known: dict[object, object] = {}

    def visible(self, nodes: tuple[Node, ...]) -> Visible:
        """Of some of the chain's own nodes."""
        return remember(self._known, tuple(map(id, nodes)), lambda: visible_nodes(nodes, self._protocol))

    def defined(self, turn: int) -> dict[str, bool]:
        """Which of the two scores the turn has."""
        asked = self._asked(turn)
        return {"edit_score": asked.changes_shape} | ({"overall": asked.changes_anything} if self._colour else {})

    def scores(self, turn: int, output: Visible, previous: Visible) -> Scores:
        """Both scores, their factors and `nothing_to_do`; without colour, only those that need none."""
        asked, defined = self._asked(turn), self.defined(turn)
        factors = FACTOR_KEYS if self._colour else SHAPE_FACTORS
        scores: Scores = dict.fromkeys((*defined, *factors, "nothing_to_do"))
        if not any(defined.values()):
            return scores
        rest = remember(self._known, ("rest", turn), lambda: self._rest(turn))
        ours, theirs = rest.align(output), rest.align(previous)
        kept = Kept(rest, ours, theirs)
        found = attempts(asked, ours, theirs, self.visible(rest.history.gone), kept.lacking())
        now, before = _Found(output, found.now), _Found(previous, found.before)
        if (target := asked.target_without(found.hidden)) is None:
            scores |= _removal(asked, now, before)
        elif asked.changes_shape:
            scores |= self._new_part(target, now, before)
        else:
            scores |= self._retexture(target, now, before)
        scores["kept_shape"] = kept.shape()
        if self._colour:
            scores["kept_colour"] = kept.colour()
            scores["progress_with_colour"] = max(scores["progress"] or 0.0, scores["progress_with_colour"] or 0.0)
        for key, names in (("edit_score", SHAPE_FACTORS), ("overall", OVERALL_FACTORS)):
            if defined.get(key):
                scores[key] = math.prod(value for name in names if (value := scores[name]) is not None)
        return scores

    def _new_part(self, target: TruePart, now: _Found, before: _Found) -> Scores:
        start = target.likeness(before.surfels) if len(before.surfels) else None
        done = start is not None and start.score >= _DONE_SHAPE
        scores: Scores = {"part_shape": 0.0, "progress": 0.0, "nothing_to_do": float(done)}
        if not len(now.surfels):
            return scores
        likeness = target.likeness(now.surfels)
        scores |= {"part_shape": likeness.shape, "part_placement": likeness.placement}
        if not done:
            scores["progress"] = 1.0 if start is None else _reshaping(target, start, likeness)
        if self._colour:
            least, gap = self._protocol.wrong_colour_credit, target.colour_gap(now.source, likeness)
            scores["part_colour"] = 1 - (1 - least) * (1 - self._similarity(gap))
            if start and not done and scores["progress"] != 1:  # much of a swap for a like part is its colour
                needed = max(target.colour_gap(before.source, start), _DONE_COLOUR)
                scores["progress_with_colour"] = step(needed, *_CLEAR_COLOUR) * step(1 - gap / needed, 0.3, 0.7)
        return scores

    def _retexture(self, target: TruePart, now: _Found, before: _Found) -> Scores:
        start = target.likeness(before.surfels) if len(before.surfels) else None
        needed = target.colour_gap(before.source, start) if start else math.inf
        scores: Scores = {"part_shape": 0.0, "progress": 0.0, "nothing_to_do": float(needed < _DONE_COLOUR)}
        if not len(now.surfels):
            return scores
        likeness = target.likeness(now.surfels)
        gap = target.colour_gap(now.source, likeness)
        # The method may paint its own version of the part, however it was made, or restore the true one.
        held = self._overlap(now.surfels, before.surfels) * self._overlap(before.surfels, now.surfels)
        scores["part_shape"] = max(likeness.score, held * step(len(now.surfels) / len(target.exposed), *_SPECK))
        scores["part_colour"] = self._similarity(gap)
        if needed >= _DONE_COLOUR:
            progress = step(1 - gap / needed, 0.05, 0.4)
            if start and progress < _FOR_TRYING:
                change = colour_change(now.source, likeness, before.source, start)
                progress = max(progress, _FOR_TRYING * step(change / needed, 0.25, 0.75))
            scores["progress"] = progress
        return scores

    def _similarity(self, colour_gap: float) -> float:
        ratio = colour_gap / self._protocol.colour_width
        return 1 / (1 + ratio * ratio)

    def _overlap(self, surfels: Surfels, other: Surfels) -> float:
        near, far = self._protocol.stray_distance
        return 1 - mean(ramp(surfels.distances(other, near, far), 1.001 * near, far)) if len(surfels) else 0.0

    def _asked(self, turn: int) -> Asked:
        def work_out() -> Asked:
            edit, states = self._chain.turns[turn - 1], (self._chain.state(turn - 1).mesh, self._chain.state(turn).mesh)
            return Asked.between(*states, edit.op, edit.slots, self._whole, self._protocol, self.visible)

        return remember(self._known, ("asked", turn), work_out)

    def _rest(self, turn: int) -> Rest:
        asked, start = self._asked(turn), self.visible(self._chain.state(0).mesh.nodes)
        history = History.up_to(self._chain, turn, (*asked.old_nodes, *asked.new_nodes), self._area)
        return Rest.of(asked, history, self._share, start)

    def _area(self, node: Node) -> float:
        """In square chain sides."""

        def measure() -> float:
            return sample_surface(*node.geometry, 1).area if node.triangle_count else 0.0

        return remember(self._known, ("area", id(node)), measure) / (self._whole.unit * self._whole.unit)

    @once
    def _share(self) -> float:
        """Of the rays, for judging the rest. One share serves the chain, so an output's work serves its next turn."""
        start = self.visible(self._chain.state(0).mesh.nodes).within(self._whole)
        return min(self._protocol.rest_rays / max(len(start), 1), 1.0)


def _reshaping(target: TruePart, start: Likeness, end: Likeness) -> float:
    """Progress from an input that is already somewhat like the new part, as an old part often is."""
    # Either the likeness doubles, or goes half of the way to 1,
    nearer = (end.score - start.score) / max(min(start.score, (1 - start.score) / 2), 1e-3)
    # or the attempt has much of what the input lacked, though it is misplaced or wrong elsewhere.
    gained = mean(np.maximum(end.found - start.found, 0.0)) / max(1 - mean(start.found), 0.05)
    progress = max(step(nearer, 0.1, 1.0), step(gained, 0.15, 0.6), _FOR_TRYING)
    # Nothing counts if it is only the input's part, shaken a little, unless the fit is clearly better for it.
    gain = end.score - start.score
    better = step(gain, 0.03, 0.08) * step(gain / (1 - start.score), 0.25, 0.6)
    return progress * max(step(target.departure(start, end), 0.3, 0.8), better)


def _removal(asked: Asked, now: _Found, before: _Found) -> Scores:
    size = step(len(before.surfels) / len(asked.old_exposed), *_SPECK)
    gone = 1 - len(now.surfels) / max(len(before.surfels), 1)
    removed = min(max((gone - 0.1) / (0.97 - 0.1), 0.0), 1.0)  # squared below, since even a stump is plain to see
    return {"progress": size * removed * removed, "nothing_to_do": float(not size)}
