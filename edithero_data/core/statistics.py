"""Intervals for means of turns that share hosts and seeds, and rank correlation.

Values come as (turns,) or (seeds, turns), with NaN where undefined. Their mean is the mean of the seeds' own means.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95
MIN_CLUSTERS = 8  # with fewer, no interval keeps its coverage
RESAMPLES = 2_000  # for bootstraps
_TAIL = (1 - CONFIDENCE) / 2
_DIGITS = 9  # kept of each end, since the last bits of a logarithm differ between maths libraries

Interval = tuple[float, float]


class _Errors(NamedTuple):
    mean: float
    by_host: np.ndarray  # (hosts,), whose squares add up to the jackknife variance of the mean
    seed_margin: float  # what the seeds alone add to the interval's half width


def seed_means(values: ArrayLike) -> np.ndarray:
    """The mean of each seed that has a value."""
    return np.array([defined.mean() for row in np.atleast_2d(values) if len(defined := row[~np.isnan(row)])])


def cluster_interval(values: ArrayLike, hosts: ArrayLike, bounds: Interval = (0, 1)) -> Interval | None:
    """A 95% interval for the mean on new hosts and seeds. None if fewer than 8 hosts have a value.

    It is a t interval on the log-odds of the mean, so it stays within `bounds` and leans away from the nearer one. With
    no upper bound it is on the logarithm.
    """
    values = np.atleast_2d(np.asarray(values, np.float64))
    defined = ~np.isnan(values).all(0)
    names, host = np.unique(np.asarray(hosts)[defined], return_inverse=True)
    if (count := len(names)) < MIN_CLUSTERS:
        return None
    mean, by_host, seed_margin = _errors(values[:, defined], host, count)
    low, high = bounds
    error = math.sqrt((by_host**2).sum())
    # Where a few hosts carry most of the variance it is poorly known, and likely too low on the side of the long tail.
    carriers = 1 / ((by_host / error) ** 4).sum() if error else count
    short_side, long_side = _t(count - 1) * error, _t(min(count - 1, round(2 * carriers, 1))) * error
    if high == math.inf:
        if mean <= low:
            return low, low
        down, up = (math.hypot(margin, seed_margin) / (mean - low) for margin in (short_side, long_side))
        return _rounded(low + (mean - low) * math.exp(-down), low + (mean - low) * math.exp(min(up, 10)))

    from scipy.special import betaincinv, expit, logit

    # Hosts vary most when each is all right or all wrong. Their part never exceeds that case's exact interval, which
    # also serves when every turn is at one bound, and the data shows no variance at all.
    share = min(max((mean - low) / (high - low), 0), 1)
    right, wrong = share * count, (1 - share) * count
    ends = np.array(
        [betaincinv(right, wrong + 1, _TAIL) if right else 0, 1 - betaincinv(wrong, right + 1, _TAIL) if wrong else 1]
    )
    if 0 < share < 1:
        slope = 1 / (share * (1 - share) * (high - low))
        margins = slope * np.array((long_side, short_side) if share > 0.5 else (short_side, long_side))
        margins = np.hypot(np.minimum(margins, np.abs(logit(ends) - logit(share))), slope * seed_margin)
        ends = expit(logit(share) + margins * (-1, 1))
    return _rounded(*(low + (high - low) * ends))


def difference_interval(a: ArrayLike, b: ArrayLike, hosts: ArrayLike) -> Interval | None:
    """A 95% interval for the mean of `a` less that of `b`, on the same turns. Hosts are paired, and seeds are not."""
    names, host = np.unique(np.asarray(hosts), return_inverse=True)
    if (count := len(names)) < MIN_CLUSTERS:
        return None
    first, second = (_errors(np.atleast_2d(np.asarray(values, np.float64)), host, count) for values in (a, b))
    error = math.sqrt(((first.by_host - second.by_host) ** 2).sum())
    margin = math.hypot(_t(count - 1) * error, first.seed_margin, second.seed_margin)
    return _rounded(first.mean - second.mean - margin, first.mean - second.mean + margin)


def _errors(values: np.ndarray, host: np.ndarray, count: int) -> _Errors:
    """From (seeds, turns) values, and each turn's host as a number below `count`."""
    means, shifts = [], []
    for row in values:
        defined = ~np.isnan(row)
        if defined.any():
            means.append(row[defined].mean())
            excess = np.bincount(host[defined], row[defined] - means[-1], count)
            others = defined.sum() - np.bincount(host[defined], minlength=count)
            shifts.append(excess / np.maximum(others, 1) * math.sqrt(1 - 1 / count))  # of the mean, without that host
    seeds, by_host, margin = len(means), np.mean(shifts, 0), 0.0
    if seeds > 1:
        # Luck on single hosts moves a seed's mean too, but `by_host` has counted that already.
        counted = ((shifts - by_host) ** 2).sum() / (seeds - 1)
        margin = _t(seeds - 1) * math.sqrt(max(float(np.var(means, ddof=1)) - counted, 0) / seeds)
    return _Errors(float(np.mean(means)), by_host, margin)


@cache
def _t(freedom: float) -> float:
    from scipy.special import stdtrit

    return round(float(stdtrit(freedom, 1 - _TAIL)), 5)


def _rounded(low: float, high: float) -> Interval:
    return round(float(low), _DIGITS), round(float(high), _DIGITS)


def rank_correlation(a: ArrayLike, b: ArrayLike) -> float | None:
    """Spearman's ρ, or None if either side is constant but for rounding."""
    a, b = np.asarray(a), np.asarray(b)
    if min(np.ptp(a), np.ptp(b)) < 1e-9:
        return None
    # Importing scipy.stats for this would take longer than most runs.
    ranks = []
    for values in (a, b):
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks.append((counts.cumsum() - counts / 2)[inverse])
    return float(np.corrcoef(np.array(ranks)).flat[1])
