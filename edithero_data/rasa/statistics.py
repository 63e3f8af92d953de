"""Means with intervals that respect shared sources, and equal-count bins."""

from typing import Any

import numpy as np

from edithero_data.core.statistics import CONFIDENCE, MIN_CLUSTERS, RESAMPLES
from edithero_data.core.tables import Estimate
from edithero_data.rasa.similarity import direction

MAX_UNITS = 2_000  # more sources than this are resampled in random groups, which have the same variance and cost less


class Bootstrap:
    """Resamples sources, each with all of its pairs. All statistics share the resamples, so differences pair up."""

    def __init__(self, sources: np.ndarray, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        distinct, inverse = np.unique(sources, return_inverse=True)
        self.size = min(len(distinct), MAX_UNITS)
        self.units = (rng.permutation(len(distinct)) % self.size)[inverse]
        draws = rng.integers(self.size, size=(RESAMPLES, self.size))
        self.counts = np.array([np.bincount(draw, minlength=self.size) for draw in draws], np.float64)

    def means(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The mean of these rows of (P,) values, then its value in each resample (NaN if that has none of the rows)."""
        units, values = self.units[rows], values[rows]
        sums, sizes = (self.counts @ np.bincount(units, weights, self.size) for weights in (values, None))
        with np.errstate(invalid="ignore"):
            return np.concatenate([[values.mean()], sums / sizes])

    def estimate(self, means: np.ndarray) -> Estimate:
        """A value and its 95% percentile interval, from `means` or arithmetic on them. Too few sources give none."""
        if self.size < MIN_CLUSTERS:
            return Estimate(float(means[0]))
        tail = (1 - CONFIDENCE) / 2
        return Estimate(float(means[0]), np.nanquantile(means[1:], [tail, 1 - tail]).tolist())

    def mean(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Estimate:
        return self.estimate(self.means(values, rows))


def headline(scores: np.ndarray, floors: np.ndarray, similarity: str, bootstrap: Bootstrap) -> dict[str, Any]:
    """The figures that lead every summary, from an editor's and the identity's (P,) scores."""
    gain = bootstrap.mean(direction(similarity) * (scores - floors))
    return {
        "MS": float(scores.mean()),
        "STD": float(scores.std()),
        "interval": bootstrap.mean(scores).interval,
        "floor": float(floors.mean()),
        "gain": gain.value,
        "gain_interval": gain.interval,
    }


def above_zero(estimate: Estimate) -> bool:
    """Whether the whole interval is."""
    return estimate.interval is not None and estimate.interval[0] > 0


def equal_bins(values: np.ndarray, count: int) -> list[np.ndarray]:
    """Indices of the lowest to the highest values, in up to `count` bins of equal size."""
    return np.array_split(np.argsort(values, kind="stable"), min(count, len(values)))
