"""The methods in a report: their names, their seeds, and which of them can be compared."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.escaping import one_line
from edithero_data.core.files import PathLike
from edithero_data.core.statistics import cluster_interval, seed_means
from edithero_data.core.tables import Estimate, counted
from edithero_data.report.packs.archive import Pack, open_pack
from edithero_data.scoring.keys import RANKING_KEYS
from edithero_data.scoring.results.aggregate import column, score_bounds
from edithero_data.scoring.results.result import Result, load_result
from edithero_data.scoring.results.summary import Summary

log = logging.getLogger(__name__)

Results = PathLike | Result | Iterable[PathLike | Result]

MAIN_TRACK = "self-rollout"
REFERENCE_NAMES = {"noop": "no-op", "remesh": "remesh", "oracle": "oracle"}
# What ranks a result is the first of these that it has. AF ranks only the retextures of edithero-1 results.
DECIDING_KEYS = (*RANKING_KEYS, "AF")
PAPER_KEYS = ("IF", "CC_prev", "CC_0")
_LABELS = {"overall": "overall", "edit_score": "edit score", "edit_precision": "edit precision"}
_LABELS |= {"iou": "IoU", "fscore": "F-score", "chamfer": "Chamfer", "hd95": "HD95"}
_LABELS |= {key: key.upper() for key in ("psnr", "ssim", "lpips", "dino")}


def label(name: str) -> str:
    """A heading for a score, or with `strict_` for its strict mean."""
    key = name.removeprefix("strict_")
    text = _LABELS.get(key, key)
    if key != name:
        return f"Strict {text}"
    return text[0].upper() + text[1:] if key in _LABELS else text


@dataclass(frozen=True, eq=False)
class BoardEntry:
    """One method on one choice of chains. Its results have the same rows, and differ only in their seed."""

    name: str  # no other entry has it
    results: tuple[Result, ...]
    reference: str | None = None  # the key in REFERENCE_NAMES if it is a baseline; these are shown, never ranked
    packs: tuple[Pack, ...] = ()  # those of the results that came in one
    _columns: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def result(self) -> Result:
        """That of the lowest seed, whose outputs are the ones drawn."""
        return self.results[0]

    @property
    def summary(self) -> Summary:
        return self.result.summary

    @property
    def track(self) -> str:
        return self.summary["track"]

    @property
    def protocol(self) -> str:
        return str(self.summary["protocol"]["id"])

    @property
    def seeds(self) -> list[int | None]:
        return [result.summary["seed"] for result in self.results]

    @property
    def verified(self) -> bool | None:
        """False if any pack failed `verify`, and true if every seed's passed."""
        outcomes = [pack.verified for pack in self.packs]
        if False in outcomes:
            return False
        return True if outcomes.count(True) == len(self.results) else None

    @cached_property
    def hosts(self) -> np.ndarray:
        """(turns,) a number for each row's host."""
        return np.unique(self.result.turns["host"].to_pylist(), return_inverse=True)[1]

    @cached_property
    def delivered(self) -> np.ndarray:
        """(seeds, turns) bool."""
        return np.array([result.turns["status"].to_pylist() for result in self.results]) == "delivered"

    @cached_property
    def deciding_key(self) -> str:
        return next((key for key in DECIDING_KEYS if self.has(f"strict_{key}")), "edit_score")

    @cached_property
    def standing(self) -> float:
        """What it is ranked by."""
        return self.mean(f"strict_{self.deciding_key}").value or 0.0

    def values(self, name: str) -> np.ndarray:
        """(seeds, turns) of a column, NaN where it is undefined or was not computed."""
        if name not in self._columns:
            tables = [result.turns for result in self.results]
            rows = [column(t, name) if name in t.column_names else np.full(len(t), np.nan) for t in tables]
            self._columns[name] = np.array(rows)
        return self._columns[name]

    def has(self, name: str) -> bool:
        return not np.isnan(self.values(name)).all()

    def mean(self, name: str, rows: np.ndarray | slice = slice(None)) -> Estimate:
        """A column's mean over these turns and then over seeds, with the turns that define it in an average seed."""
        values = self.values(name)[:, rows]
        means, count = seed_means(values), round(np.count_nonzero(~np.isnan(values)) / len(values))
        if not len(means):
            return Estimate(None, count=0)
        return Estimate(float(means.mean()), None, count, float(means.std(ddof=1)) if len(means) > 1 else None)

    def estimate(self, name: str) -> Estimate:
        """The mean of all turns, with its interval. The no-op and the oracle mark the ends of a scale, and get none."""
        if self.reference in ("noop", "oracle"):
            return self.mean(name)
        bounds = score_bounds(name.removeprefix("strict_"))
        return replace(self.mean(name), interval=cluster_interval(self.values(name), self.hosts, bounds))


def load_entries(results: Results) -> list[BoardEntry]:
    """An entry for each method, in the order given and under distinct names. Seeds of one method share an entry."""
    given = [results] if isinstance(results, str | os.PathLike | Result) else list(results)
    sources = [s if isinstance(s, Result) else Path(os.path.abspath(os.path.expanduser(s))) for s in given]
    if not sources:
        raise EditHeroError("Name at least one result: a folder written by `edithero score --out`, or a pack.")
    singles = {_entry(source): source.name if isinstance(source, Path) else "" for source in dict.fromkeys(sources)}
    packed = [entry for entry in singles if entry.packs]
    groups: list[list[BoardEntry]] = []
    for entry in singles:
        if entry.packs or not any(_is_packed_as(entry, other) for other in packed):
            home = next((group for group in groups if _are_replicates(group[0], entry)), None)
            if home is None:
                groups.append([entry])
            else:
                home.append(entry)
    groups = [part for group in groups for part in _with_distinct_seeds(group)]
    entries = [_pooled(group) for group in groups]
    subsets = [entry.summary["subset"] or "" for entry in entries]
    protocols = [entry.protocol if entry.protocol != max(e.protocol for e in entries) else "" for entry in entries]
    folders = [singles[group[0]] for group in groups]
    for hints in (protocols, subsets, folders):
        entries = _told_apart(entries, ["" if hint == entry.name else hint for entry, hint in zip(entries, hints)])
    return _told_apart(entries, [str(number) for number in range(1, len(entries) + 1)])


def _entry(source: Path | Result) -> BoardEntry:
    packs = (open_pack(source),) if isinstance(source, Path) and source.is_file() else ()
    result = packs[0].result if packs else load_result(source)
    name, track, seed = one_line(result.name) or "method", result.summary["track"], result.summary["seed"]
    if _is_baseline(result, name):
        return BoardEntry(REFERENCE_NAMES[name], (result,), name, packs)
    if seed is not None:  # folders such as mine-seed1 often give the name
        name = re.sub(rf"(?<=.)[-_ /](seed[-_ =]?|s){seed}$", "", name)
    if name in REFERENCE_NAMES.values():
        name += " (submitted)"
    return BoardEntry(
        name if track == MAIN_TRACK or name.endswith(track) else f"{name} ({track})", (result,), None, packs
    )


def _is_baseline(result: Result, name: str) -> bool:
    """A name alone does not make a result the baseline."""
    if name == "remesh":
        return "truth" in ((result.summary["run"] or {}).get("privileged") or ())
    if name != "oracle" and (name, result.summary["track"]) != ("noop", MAIN_TRACK):
        return False
    pairs = ((column(result.turns, key), column(result.turns, f"{name}_{key}")) for key in ("edit_score", "iou"))
    return all(np.allclose(own, true, atol=0.01, equal_nan=True) for own, true in pairs)


def _is_packed_as(entry: BoardEntry, packed: BoardEntry) -> bool:
    """Whether a pack was made from this result, so that the two would be one run listed twice."""
    if (entry.seeds, entry.track) != (packed.seeds, packed.track) or differences(entry, packed):
        return False
    columns = [f"strict_{key}" for key in (*DECIDING_KEYS, "iou", "fscore")]
    same = all(np.array_equal(entry.values(name), packed.values(name), equal_nan=True) for name in columns)
    # `pack --name` renames a run. Its time tells it from another method that happens to score the same.
    seconds = [((each.summary["run"] or {}).get("cost") or {}).get("seconds") for each in (entry, packed)]
    return same and (entry.name == packed.name or seconds[0] == seconds[1] is not None)


def _are_replicates(a: BoardEntry, b: BoardEntry) -> bool:
    if None in (*a.seeds, *b.seeds) or (a.name, a.track) != (b.name, b.track):
        return False
    return a.summary["settings"]["metrics"] == b.summary["settings"]["metrics"] and not differences(a, b)


def _with_distinct_seeds(group: list[BoardEntry]) -> list[list[BoardEntry]]:
    """A seed that occurs twice means two methods under one name, and nothing says which run belongs to which."""
    seed, uses = Counter(entry.seeds[0] for entry in group).most_common(1)[0]
    if uses == 1:
        return [sorted(group, key=lambda entry: entry.seeds[0] or 0)]
    log.warning(
        "%d results are called %s and have seed %s, so its seeds are not pooled. Give each method its own --name.",
        *(uses, group[0].name, seed),
    )
    return [[entry] for entry in group]


def _pooled(group: Sequence[BoardEntry]) -> BoardEntry:
    packs = tuple(pack for entry in group for pack in entry.packs)
    return replace(group[0], results=tuple(entry.result for entry in group), packs=packs)


def _told_apart(entries: list[BoardEntry], hints: list[str]) -> list[BoardEntry]:
    """Add its hint to each name that is in use twice."""
    uses = Counter(entry.name for entry in entries)
    return [
        replace(entry, name=f"{entry.name} ({one_line(hint)})") if uses[entry.name] > 1 and hint else entry
        for entry, hint in zip(entries, hints)
    ]


def differences(a: BoardEntry, b: BoardEntry) -> list[str]:
    """Why the scores of two entries cannot be compared; empty if they can."""
    found = []
    first, second = a.summary["protocol"], b.summary["protocol"]
    if a.protocol != b.protocol:
        found.append(f"their protocols differ ({a.protocol} and {b.protocol})")
    elif constants := [name for name in first | second if first.get(name) != second.get(name)]:
        shown = ", ".join(f"{name} {first.get(name)} and {second.get(name)}" for name in constants[:3])
        found.append(f"their protocols differ ({shown})")
    ours, theirs = a.summary["chains"], b.summary["chains"]
    if changed := [id for id in ours if theirs.get(id, ours[id]) != ours[id]]:
        found.append(f"their chain hashes differ for {counted(len(changed), 'chain')}, such as {changed[0]}")
    if ours.keys() != theirs.keys():
        shared = len(ours.keys() & theirs.keys())
        found.append(f"{a.name} was scored on {chains_of(a)} and {b.name} on {chains_of(b)}, with {shared:,} in common")
    # A result without image scores has no renderer, and its geometry scores compare with any.
    tools, others = ({"renderer": entry.summary["renderer"], **entry.summary["models"]} for entry in (a, b))
    for tool in tools:
        if tools[tool] and others.get(tool) and tools[tool] != others[tool]:
            what = "renderers" if tool == "renderer" else f"{tool} models"
            found.append(f"their {what} differ ({tools[tool]} and {others[tool]})")
    return found


def chains_of(entry: BoardEntry) -> str:
    chains, subset = counted(len(entry.summary["chains"]), "chain"), entry.summary["subset"]
    return f"the subset {subset} ({chains})" if subset else chains


def cautions(entry: BoardEntry) -> list[str]:
    """What a reader must know before trusting this entry's scores."""
    found = []
    for summary in (result.summary for result in entry.results):
        if warning := summary["frame_warning"]:
            remedy = f"try scoring it with {warning['flag']}" if warning["flag"] else "`edithero check` says why"
            found.append(f"{entry.name} may be in the wrong frame; {remedy}.")
        if summary["shard"]:
            found.append(f"{entry.name} is one of {summary['shard']['count']} shards; join them with edithero merge.")
        if (summary["run"] or {}).get("retried"):
            found.append(f"{entry.name} had further attempts at chains that it had failed.")
    runs = [result.summary["run"] or {} for result in entry.results]
    if any(run.get("method_hashes") != runs[0].get("method_hashes") for run in runs):
        found.append(f"The code of {entry.name} changed between its seeds, which are pooled all the same.")
    return list(dict.fromkeys(found))
