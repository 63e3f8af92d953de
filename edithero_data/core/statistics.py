"""Intervals for means of clustered values, and rank correlation."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95
MIN_CLUSTERS = 8  # with fewer, no interval keeps its coverage
RESAMPLES = 2_000

Interval = tuple[float, float]


def cluster_interval(values: ArrayLike, hosts: ArrayLike) -> Interval | None:
    """A 95% interval for the mean of `values` (None or NaN where undefined) that resamples whole hosts.

    It is the studentised bootstrap of a ratio of sums. Each end is the wider of the symmetric and the equal-tailed
    one: with few hosts, the first alone misses skewed means and the second finds false differences. None if fewer
    than 8 hosts have a value.
    """
    values = np.asarray(values, np.float64)
    defined = ~np.isnan(values)
    values, cluster = values[defined], np.unique(np.asarray(hosts)[defined], return_inverse=True)[1]
    sizes = np.bincount(cluster).astype(np.float64)
    if len(sizes) < MIN_CLUSTERS:
        return None
    if values.min() == values.max():
        return float(values[0]), float(values[0])
    mean = float(values.mean())
    excess = np.bincount(cluster, values - mean)  # each host's sum, beyond its share of the mean
    error = np.sqrt((excess**2).sum()) / len(values)
    if error <= 1e-12 * (values.max() - values.min()):
        return mean, mean
    # einsum, not BLAS, whose sums depend on the number of threads.
    moments = np.array([sizes, excess, excess**2, excess * sizes, sizes**2])
    n, e, ee, en, nn = np.concatenate(
        [np.einsum("rh,mh->rm", block.astype(np.float64), moments) for block in _resamples(len(sizes))]
    ).T
    shift = e / n
    spread = np.sqrt(np.maximum(ee - 2 * shift * en + shift**2 * nn, 0)) / n
    t = shift / np.maximum(spread, 1e-9 * error)
    tail = (1 + CONFIDENCE) / 2
    ends = np.maximum(np.quantile([t, -t], tail, axis=1), np.quantile(np.abs(t), CONFIDENCE))
    # When nearly all hosts agree, many resamples have no spread and t explodes; the data's range then bounds it.
    below, above = np.minimum(ends * error, values.max() - values.min()).tolist()
    return mean - below, mean + above


@lru_cache(4)
def _resamples(hosts: int) -> list[np.ndarray]:
    """How often each host is drawn in each resample, in blocks that stay in the processor's cache."""
    random = np.random.RandomState(0)
    draws = np.array(
        [np.bincount(random.randint(hosts, size=hosts), minlength=hosts).astype(np.uint8) for _ in range(RESAMPLES)]
    )
    return np.array_split(draws, 1 + min(draws.size // 100_000, RESAMPLES - 1))


def rank_correlation(a: ArrayLike, b: ArrayLike) -> float | None:
    """Spearman's ρ, or None if either side is constant but for rounding."""
    if min(np.ptp(a), np.ptp(b)) < 1e-9:
        return None
    # Importing scipy.stats for this would take longer than most runs.
    ranks = []
    for values in (a, b):
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks.append((counts.cumsum() - counts / 2)[inverse])
    return float(np.corrcoef(ranks)[0, 1])
