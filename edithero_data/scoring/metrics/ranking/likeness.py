"""How like the true part an attempt at it is: in shape, placement and colour."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edithero_data.core.once import once
from edithero_data.geometry.fitting import Move, Pairs, by_extent, extent, pair, refine, total
from edithero_data.geometry.rays import HITS_PER_AREA, Window
from edithero_data.geometry.surfels import Surfels
from edithero_data.scoring.metrics.ranking.visible import Visible
from edithero_data.scoring.protocol import Protocol

_CANDIDATES, _PROBES = 1000, 300  # surfels of a surface that are searched, and that are judged
_GRANTED = 20  # pairs of rays
_LEAST_CEILING, _NOISE_FORGIVEN = 0.8, 0.75
_QUANTILES = (np.arange(64) + 0.5) / 64


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """0 up to `zero` and 1 from `one`, joined by a smooth step."""
    x = np.minimum(np.maximum((values - zero) / (one - zero), 0.0), 1.0)
    return x * x * (3 - 2 * x)


def step(value: float, zero: float, one: float) -> float:
    return float(ramp(np.array([value], np.float64), zero, one)[0])


def mean(values: np.ndarray) -> float:
    return total(values) / len(values)


@dataclass(frozen=True, eq=False)
class Likeness:
    """An attempt, after one move onto the true part."""

    move: Move
    shape: float
    placement: float
    found: np.ndarray  # (N,) how well it has each of the part's probes, from 0 to 1, when fitted most closely
    made: tuple[Surfels, Surfels, Pairs]  # the attempt's probes, the part's candidates, and their pairs
    wanted: tuple[Surfels, Surfels, Pairs]  # the part's probes, the attempt's candidates, and their pairs

    @property
    def score(self) -> float:
        return self.shape * self.placement


class TruePart:
    """The part that a turn puts in its slots. `exposed` is what the target shows of it, by the window's rays."""

    def __init__(self, source: Visible, exposed: Surfels, window: Window, protocol: Protocol) -> None:
        self._source, self.exposed, self._protocol = source, exposed, protocol
        self._share = _CANDIDATES / len(exposed)
        self._window, self._probes = window, exposed.thinned(_PROBES / len(exposed))
        self._candidates = source.within(window).thinned(
            self._share
        )  # of all its sides, which a misplaced copy may show
        self._fitted = exposed.thinned(self._share)
        self._centre, self._smoothness = extent(exposed)[0], self._smooth_share(exposed)
        # That of a ball with the same area: unlike a box, it stays small for a thin rod or a pair of distant wheels.
        self.radius = exposed.pitch * math.sqrt(len(exposed) / HITS_PER_AREA / (4 * math.pi))
        self._slack, self._width = (max(a, b * self.radius) for a, b in (protocol.shape_slack, protocol.shape_width))
        self._reach = self._slack + self._width + self._candidates.pitch

    def likeness(self, attempt: Surfels) -> Likeness:
        """The best of the attempt as it stands, and slid and scaled onto the part."""
        candidates = attempt.thinned(min(self._share, 4 * _CANDIDATES / len(attempt)))
        probes = attempt.thinned(_PROBES / len(attempt))
        tried = [self._judge(probes, candidates, Move())]
        if tried[0].shape < 0.99:
            tried.append(self._judge(probes, candidates, by_extent(attempt, self.exposed)))
            start = max(tried, key=lambda found: found.shape).move
            tried.append(self._judge(probes, candidates, refine(candidates, self._fitted, start, self._reach)))
        best = max(tried, key=lambda found: found.score)
        # A heap of fragments can lie along the part and face every way, but it is no surface.
        solid = step(self._smooth_share(attempt) / self._smoothness, *self._protocol.smoothness_ratio)
        closest = max(tried, key=lambda found: found.shape)
        return replace(best, shape=solid * self._corrected(best.shape), found=closest.found)

    def departure(self, start: Likeness, end: Likeness) -> float:
        """How far one attempt is from another as they stand, as a share of how far the part is from that one."""

        def apart(a: tuple[Surfels, Surfels], b: tuple[Surfels, Surfels]) -> float:
            there, back = (self._agreement(pair(x[0], Move(), y[1], self._reach), 1.0) for x, y in ((a, b), (b, a)))
            return 1 - self._corrected(mean(there) * mean(back))

        first, second = ((found.made[0], found.wanted[1]) for found in (start, end))
        needed = apart(first, (self._probes, self._fitted))
        return apart(first, second) / needed if needed else 1.0

    def colour_gap(self, source: Visible, likeness: Likeness) -> float:
        """The colour difference: partly place by place, and mostly between the two mixes of colours.

        By place alone, a flat average colour would beat the right pattern shifted by a stripe.
        """
        probes, _, forth = likeness.made
        _, candidates, back = likeness.wanted
        ours, (true_candidates, true_probes, true_mix) = source.colours(candidates), self._colours
        there = _gap(source.colours(probes), true_candidates[forth.counterparts])
        by_place = (there + _gap(true_probes, ours[back.counterparts])) / 2
        if by_place:
            by_place = max(by_place - _NOISE_FORGIVEN * self._colour_noise, 0.0)
        share = self._protocol.pattern_share
        return share * by_place + (1 - share) * _gap(_mix(ours), true_mix)

    def _corrected(self, shape: float) -> float:
        return min(shape / self._ceiling, 1.0) if shape < 1 else 1.0

    @once
    def _ceiling(self) -> float:
        """The shape score of the part itself, met by other rays. Thin parts get few rays, and must not lose by it."""
        found = mean(self._agreement(self._again[1], 1.0))
        return max(found * found, _LEAST_CEILING)

    @once
    def _colour_noise(self) -> float:
        """The difference, place by place, of the part from itself met by other rays. A fine pattern has much of it."""
        again, pairs = self._again
        return _gap(self._colours[1], self._source.colours(again)[pairs.counterparts])

    @once
    def _again(self) -> tuple[Surfels, Pairs]:
        x, y, z = (value + self._window.pitch * part for value, part in zip(self._window.centre, (0.5, 0.3, 0.4)))
        again = self._source.within(replace(self._window, centre=(x, y, z))).thinned(self._share) or self._candidates
        return again, pair(self._probes, Move(), again, self._reach)

    @once
    def _colours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        colours = self._source.colours
        return colours(self._candidates), colours(self._probes), _mix(colours(self._fitted))

    def _judge(self, probes: Surfels, candidates: Surfels, move: Move) -> Likeness:
        forth = pair(probes, move, self._candidates, self._reach)
        back = pair(self._probes, move.inverse(), candidates, self._reach / move.scale)
        found = self._agreement(back, move.scale)
        shape = mean(self._agreement(forth, 1.0)) * mean(found)
        least, growth = self._protocol.slide_width
        slide = move.inverse().travel(self._centre) / (least + growth * self.radius)
        resize = (move.scale - 1) / math.sqrt(move.scale) / self._protocol.scale_width  # nearly the logarithm
        misfit = 1 + slide * slide + resize * resize
        made, wanted = (probes, self._candidates, forth), (self._probes, candidates, back)
        return Likeness(move, shape, 1 / (misfit * misfit), found, made, wanted)

    def _agreement(self, pairs: Pairs, scale: float) -> np.ndarray:
        excess = np.maximum(pairs.distances * scale - self._slack, 0.0) / self._width
        return ramp(pairs.cosines, *self._protocol.normal_cosine) / (1 + excess * excess)

    def _smooth_share(self, surfels: Surfels) -> float:
        """Of the pairs of neighbouring rays, those that meet the surface facing one way. A few are granted."""
        agreeing = ramp(surfels.bends(), *self._protocol.normal_cosine)
        return (total(agreeing) + _GRANTED) / (len(agreeing) + _GRANTED)


def colour_change(a: Visible, first: Likeness, b: Visible, second: Likeness) -> float:
    """The difference between two attempts' mixes of colours."""
    return _gap(_mix(a.colours(first.wanted[1])), _mix(b.colours(second.wanted[1])))


def _mix(colours: np.ndarray) -> np.ndarray:
    """(64, 3) quantiles of each coordinate."""
    return np.sort(colours, 0)[(_QUANTILES * len(colours)).astype(int)]


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    x, y, z = (a.astype(np.float64) - b).T
    return mean(np.sqrt(x * x + y * y + z * z))
