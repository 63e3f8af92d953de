"""Means, breakdowns and intervals over the rows of a result."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edithero_data.core.statistics import Interval, cluster_interval
from edithero_data.scoring.keys import BASELINE_KEYS, BASELINES, STRICT_KEYS
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.results.summary import Aggregates, Averages, Group

_UNBOUNDED = ("chamfer", "hd95", "holes", "loose_pieces", "displacement", "change_ratio", "lpips")


def column(turns: Any, name: str) -> np.ndarray:
    """A numeric column as float64, NaN where it is null."""
    return np.asarray(turns[name].cast("float64").to_numpy(), np.float64)


def score_bounds(key: str) -> Interval:
    """The least and the most that a score can be."""
    if key.startswith("psnr"):
        return 0, PROTOCOL.psnr_cap
    if key.startswith(("ssim", "dino")):
        return -1, 1
    return (0, np.inf) if key.startswith(_UNBOUNDED) else (0, 1)


def aggregate(turns: Any, keys: Sequence[str]) -> Aggregates:
    """The numeric part of a summary, from a table of turns sorted by chain and turn."""
    scores = {key: column(turns, key) for key in keys if key in turns.column_names}  # older protocols have fewer
    strict = {key: column(turns, f"strict_{key}") for key in STRICT_KEYS if key in scores}
    delivered = np.array([status == "delivered" for status in turns["status"].to_pylist()], bool)
    groups = {name: np.array(turns[name].to_pylist()) for name in ("op", "family", "turn", "length")}
    last = groups["turn"] == groups["length"]
    hosts = np.unique(np.array(turns["host"].to_pylist()), return_inverse=True)[1]

    def over(rows: np.ndarray) -> Averages:
        means, counts = _means(scores, rows)
        strict_means, strict_counts = _means(strict, rows)
        return {"means": means, "counts": counts, "strict": strict_means, "strict_counts": strict_counts}

    def group(mask: np.ndarray) -> Group:
        rows = np.flatnonzero(mask)
        return {"turns": len(rows), "turns_delivered": int(delivered[rows].sum()), **over(rows)}

    def interval(key: str, values: np.ndarray) -> list[float] | None:
        found = cluster_interval(values, hosts, score_bounds(key))
        return None if found is None else list(found)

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
            name: _means({key: column(turns, f"{name}_{key}") for key in BASELINE_KEYS if key in scores}, everything)[0]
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
