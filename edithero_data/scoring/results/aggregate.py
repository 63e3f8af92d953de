"""Means, breakdowns and intervals over the rows of a result."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from edithero_data.scoring.keys import BASELINES, STRICT_KEYS, VOXEL_KEYS
from edithero_data.scoring.protocol import PROTOCOL, Protocol

Interval = tuple[float, float]


def cluster_interval(values: Any, hosts: Any, protocol: Protocol = PROTOCOL) -> Interval | None:
    """A 95% interval for the mean of `values` (None or NaN where undefined) that resamples whole hosts.

    It is the studentised bootstrap of a ratio of sums. Each end is the wider of the symmetric and the equal-tailed
    one: with few hosts, the first alone misses skewed means and the second finds false differences. None if fewer
    than 8 hosts have a value.
    """
    values = np.asarray(values, np.float64)
    defined = ~np.isnan(values)
    values, cluster = values[defined], np.unique(np.asarray(hosts)[defined], return_inverse=True)[1]
    sizes = np.bincount(cluster).astype(np.float64)
    if len(sizes) < protocol.min_hosts:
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
        [
            np.einsum("rh,mh->rm", block.astype(np.float64), moments)
            for block in _resamples(len(sizes), protocol.resamples)
        ]
    ).T
    shift = e / n
    spread = np.sqrt(np.maximum(ee - 2 * shift * en + shift**2 * nn, 0)) / n
    t = shift / np.maximum(spread, 1e-9 * error)
    tail = (1 + protocol.confidence) / 2
    ends = np.maximum(np.quantile([t, -t], tail, axis=1), np.quantile(np.abs(t), protocol.confidence))
    # When nearly all hosts agree, many resamples have no spread and t explodes; the data's range then bounds it.
    below, above = np.minimum(ends * error, values.max() - values.min()).tolist()
    return mean - below, mean + above


@lru_cache(4)
def _resamples(hosts: int, count: int) -> list[np.ndarray]:
    """How often each host is drawn in each resample, in blocks that stay in the processor's cache."""
    random = np.random.RandomState(0)
    draws = np.array(
        [np.bincount(random.randint(hosts, size=hosts), minlength=hosts).astype(np.uint8) for _ in range(count)]
    )
    return np.array_split(draws, 1 + min(draws.size // 100_000, count - 1))


def column(turns: Any, name: str) -> np.ndarray:
    """A numeric column as float64, NaN where it is null."""
    return np.asarray(turns[name].cast("float64").to_numpy(), np.float64)


def aggregate(turns: Any, keys: Sequence[str], protocol: Protocol = PROTOCOL) -> dict[str, Any]:
    """The numeric part of a summary, from a table of turns sorted by chain and turn."""
    scores = {key: column(turns, key) for key in keys}
    strict = {key: column(turns, f"strict_{key}") for key in STRICT_KEYS if key in scores}
    delivered = np.array([status == "delivered" for status in turns["status"].to_pylist()], bool)
    groups = {name: np.array(turns[name].to_pylist()) for name in ("op", "family", "turn", "length")}
    last = groups["turn"] == groups["length"]
    hosts = np.unique(np.array(turns["host"].to_pylist()), return_inverse=True)[1]

    def over(rows: np.ndarray) -> dict[str, Any]:
        means, counts = _means(scores, rows)
        strict_means, strict_counts = _means(strict, rows)
        return {"means": means, "counts": counts, "strict": strict_means, "strict_counts": strict_counts}

    def group(mask: np.ndarray) -> dict[str, Any]:
        rows = np.flatnonzero(mask)
        return {"turns": len(rows), "turns_delivered": int(delivered[rows].sum()), **over(rows)}

    def interval(key: str, values: np.ndarray) -> list[float] | None:
        found = cluster_interval(values, hosts, protocol)
        low = -1.0 if key.startswith(("ssim", "dino")) else 0.0
        high = 1.0 if key in STRICT_KEYS or low else protocol.psnr_cap if key.startswith("psnr") else np.inf
        return None if found is None else [min(max(bound, low), high) for bound in found]

    everything = np.arange(len(turns))
    return {
        "coverage": {
            "turns": len(turns),
            "turns_delivered": int(delivered.sum()),
            "chains": int(last.sum()),
            "chains_completed": int((last & delivered).sum()),
        },
        **over(everything),
        "intervals": {
            "means": {key: interval(key, values) for key, values in scores.items()},
            "strict": {key: interval(key, values) for key, values in strict.items()},
        },
        "baselines": {
            name: _means({key: column(turns, f"{name}_{key}") for key in VOXEL_KEYS}, everything)[0]
            for name in BASELINES
        },
        "breakdowns": {
            **{name: {str(value): group(of == value) for value in np.unique(of)} for name, of in groups.items()},
            "end_state": {"final": group(last), "earlier": group(~last)},
        },
    }


def _means(columns: dict[str, np.ndarray], rows: np.ndarray) -> tuple[dict[str, float | None], dict[str, int]]:
    defined = {key: (picked := values[rows])[~np.isnan(picked)] for key, values in columns.items()}
    means = {key: float(values.sum()) / len(values) if len(values) else None for key, values in defined.items()}
    return means, {key: len(values) for key, values in defined.items()}
