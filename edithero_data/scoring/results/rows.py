"""The columns of turns.parquet, and a compact form of rows for the way there."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from edithero_data.scoring.keys import BASELINE_KEYS, BASELINES, COUNT_KEYS, STRICT_KEYS, score_keys
from edithero_data.scoring.submission.frame_advice import Evidence

_FIRST = ("chain", "turn", "op", "status", "reason")
_LAST = ("host", "family", "length", "instruction", "note", "warning", "digest", "better_frames")
_INTEGERS = ("turn", "length", *COUNT_KEYS)


@cache
def number_columns(metrics: str) -> tuple[str, ...]:
    keys = score_keys(metrics)
    strict = (f"strict_{key}" for key in STRICT_KEYS if key in keys)
    return (*keys, *strict, *(f"{name}_{key}" for name in BASELINES for key in BASELINE_KEYS if key in keys))


@dataclass(frozen=True, eq=False)
class Rows:
    """One chain's rows. Dictionaries of floats would take ten times the memory."""

    labels: list[tuple[object, ...]]
    numbers: np.ndarray  # (turns, columns) float64, NaN where undefined

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, object]], metrics: str) -> "Rows":
        columns = number_columns(metrics)
        numbers = np.array([[row.get(name) for name in columns] for row in rows], np.float64).reshape(-1, len(columns))
        return cls([tuple(row.get(name) for name in _FIRST + _LAST) for row in rows], numbers)


def to_table(chains: Sequence[Rows], metrics: str) -> pa.Table:
    """A pyarrow Table, with null for every undefined value."""
    rows = [labels for chain in chains for labels in chain.labels]
    columns = {name: [row[i] for row in rows] for i, name in enumerate(_FIRST + _LAST)}
    columns["better_frames"] = [json.dumps(frames) if frames else None for frames in columns["better_frames"]]
    labels = {name: pa.array(columns[name], pa.int32() if name in _INTEGERS else pa.string()) for name in columns}
    numbers = {}
    for i, name in enumerate(number_columns(metrics)):
        values = np.concatenate([np.empty(0), *(chain.numbers[:, i] for chain in chains)])
        column = pa.array(values, mask=~np.isfinite(values))
        numbers[name] = column.cast(pa.int32()) if name in _INTEGERS else column
    return pa.table({name: labels[name] for name in _FIRST} | numbers | {name: labels[name] for name in _LAST})


def frame_evidence(turns: pa.Table) -> Iterator[Evidence]:
    """What the delivered rows say about frames."""
    for row in turns.select(["chain", "turn", "status", "iou", "CC_0", "better_frames"]).to_pylist():
        if row["status"] == "delivered":
            hints = json.loads(row["better_frames"] or "{}")
            yield Evidence(row["chain"], row["turn"], row["iou"] or 0, row["CC_0"] or 0, hints)
