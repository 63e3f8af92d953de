"""The results in a report: their names, their order, and which of them can be compared."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.tables import Estimate, one_line
from edithero_data.scoring.keys import BASELINES, VOXEL_KEYS
from edithero_data.scoring.results.aggregate import aggregate, column
from edithero_data.scoring.results.result import Result, load_result
from edithero_data.scoring.results.summary import Summary

Results = PathLike | Result | Iterable[PathLike | Result]

MAIN_TRACK = "self-rollout"
REFERENCE_NAMES = {"noop": "no-op", "oracle": "oracle"}
_LABELS = {"edit_score": "edit score", "edit_precision": "edit precision", "iou": "IoU", "fscore": "F-score"}


def label(key: str, strict: bool = False) -> str:
    """A score's name in a heading."""
    text = ("strict " if strict else "") + _LABELS.get(key, key)
    return text[0].upper() + text[1:] if strict or key in _LABELS else text


@dataclass(frozen=True, eq=False)
class BoardEntry:
    name: str  # no other entry has it
    result: Result
    reference: str | None = None  # "noop" or "oracle" if it is that baseline; these are shown, never ranked

    @property
    def summary(self) -> Mapping[str, Any]:
        return self.result.summary

    @property
    def track(self) -> str:
        return str(self.summary["track"])

    def mean(self, key: str) -> Estimate:
        """Over the delivered turns where it is defined."""
        return self._estimate(key, "means", "counts")

    def strict(self, key: str) -> Estimate:
        """With undelivered turns as 0."""
        return self._estimate(key, "strict", "strict_counts")

    @property
    def standing(self) -> float:
        """What it is ranked by: strict edit score, or strict AF if every turn is a retexture."""
        values = self.strict("edit_score").value, self.strict("AF").value
        return next((value for value in values if value is not None), -1.0)

    def _estimate(self, key: str, kind: str, counts: str) -> Estimate:
        summary = self.summary
        return Estimate(summary[kind].get(key), summary["intervals"][kind].get(key), summary[counts].get(key))


def load_entries(results: Results) -> list[BoardEntry]:
    """Results in the order given, each once, under distinct names."""
    sources = [results] if isinstance(results, str | os.PathLike | Result) else list(results)
    sources = list(dict.fromkeys(s if isinstance(s, Result) else Path(os.path.abspath(s)) for s in sources))
    if not sources:
        raise EditHeroError("Name at least one result: a folder written by `edithero score --out`.")
    entries = [_entry(load_result(source)) for source in sources]
    folders = [source.name if isinstance(source, Path) else "" for source in sources]
    for hints in (folders, [str(number) for number in range(1, len(sources) + 1)]):
        uses = Counter(entry.name for entry in entries)
        entries = [
            replace(entry, name=f"{entry.name} ({one_line(hint)})") if uses[entry.name] > 1 and hint not in entry.name
            else entry
            for entry, hint in zip(entries, hints)
        ]  # fmt: skip
    return entries


def _entry(result: Result) -> BoardEntry:
    name, track = one_line(result.name) or "method", result.summary["track"]
    if name in BASELINES and (name == "oracle" or track == MAIN_TRACK) and _scores_as(result, name):
        return BoardEntry(REFERENCE_NAMES[name], result, name)
    if name in REFERENCE_NAMES.values():
        name += " (submitted)"
    return BoardEntry(name if track == MAIN_TRACK or name.endswith(track) else f"{name} ({track})", result)


def _scores_as(result: Result, baseline: str) -> bool:
    """A name alone does not make a result the baseline."""
    pairs = ((column(result.turns, key), column(result.turns, f"{baseline}_{key}")) for key in ("edit_score", "iou"))
    return all(np.allclose(own, true, atol=0.01, equal_nan=True) for own, true in pairs)


def recorded_reference(entry: BoardEntry, baseline: str) -> BoardEntry:
    """A baseline's voxel scores, which every result records beside its own."""
    turns = entry.result.turns
    columns = {name: turns[name] for name in turns.column_names}
    for key in VOXEL_KEYS:
        values = column(turns, f"{baseline}_{key}")
        columns[key] = pa.array(values)
        columns[f"strict_{key}"] = pa.array(np.where(np.isnan(column(turns, f"oracle_{key}")), np.nan, values))
    table = pa.table(columns | {"status": pa.array(["delivered"] * len(turns))})
    summary: Summary = {**entry.result.summary, **aggregate(table, VOXEL_KEYS), "run": None}
    return BoardEntry(REFERENCE_NAMES[baseline], Result(table, summary), baseline)


def differences(a: BoardEntry, b: BoardEntry) -> list[str]:
    """Why the scores of two results cannot be compared; empty if they can."""
    found = []
    first, second = a.summary["protocol"], b.summary["protocol"]
    if constants := [name for name in first | second if first.get(name) != second.get(name)]:
        shown = ", ".join(f"{name} {first.get(name)} and {second.get(name)}" for name in constants[:3])
        found.append(f"their protocols differ ({shown})")
    first, second = a.summary["chains"], b.summary["chains"]
    if changed := [id for id in first if second.get(id, first[id]) != first[id]]:
        found.append(f"their chain hashes differ for {_some(changed)}")
    for entry, extra in ((a, first.keys() - second.keys()), (b, second.keys() - first.keys())):
        if extra:
            found.append(f"only {entry.name} was scored on {_some(sorted(extra))}")
    # A result without image scores has no renderer, and its geometry scores compare with any.
    first, second = ({"renderer": entry.summary["renderer"], **entry.summary["models"]} for entry in (a, b))
    for tool in first:
        if first[tool] and second.get(tool) and first[tool] != second[tool]:
            what = "renderers" if tool == "renderer" else f"{tool} models"
            found.append(f"their {what} differ ({first[tool]} and {second[tool]})")
    return found


def _some(ids: list[str]) -> str:
    return f"the chain {ids[0]}" if len(ids) == 1 else f"{len(ids):,} chains, such as {ids[0]}"


def comparable_groups(entries: list[BoardEntry]) -> list[list[BoardEntry]]:
    """Sets of results that can be compared, each in ranked order. The first has the most methods, then chains."""
    groups: list[list[BoardEntry]] = []
    for entry in sorted(entries, key=lambda entry: (entry.reference is not None, -entry.standing)):
        home = next((group for group in groups if not any(differences(entry, other) for other in group)), None)
        if home is None:
            groups.append([entry])
        else:
            home.append(entry)
    for group in groups:
        group.sort(key=lambda entry: (entry.reference or "", entry.track != MAIN_TRACK, entry.track))
    return sorted(groups, key=lambda g: (-sum(entry.reference is None for entry in g), -len(g[0].summary["chains"])))
