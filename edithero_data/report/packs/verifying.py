"""Scores a pack again, and names whatever differs from what it claims."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.tables import counted
from edithero_data.dataset.chain import turn_file
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.subsets import MINI, mini
from edithero_data.report.packs.archive import HUB_RESULTS, Pack, open_pack, read_member
from edithero_data.report.packs.hub_results import hub_results
from edithero_data.scoring.api import score
from edithero_data.scoring.keys import IMAGE_KEYS, PERCEPTUAL_KEYS
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.results.result import Result
from edithero_data.scoring.results.summary import Aggregates, Summary
from edithero_data.scoring.settings import Settings

# Our own kernels give the same bits everywhere. Networks and other renderers depend a little on the hardware.
_EXACT, _CLOSE = 1e-6, 2e-3
_SHOWN = 30  # differences
_STATED = ("method", "track", "seed", "settings", "run", "protocol", "shard")
_MESSAGES = ("status", "reason", "warning", "better_frames", "digest")  # columns that are not compared as text


@dataclass(frozen=True)
class PackCheck:
    """What `verify_pack` found."""

    name: str  # the method's
    turns: int
    differences: list[str]  # changed meshes first, then the summary's figures, then those of single turns

    @property
    def ok(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        if self.ok:
            return f"{self.name} is verified: scoring its {counted(self.turns, 'turn')} again gives the same figures."
        lines = self.differences[:_SHOWN]
        if more := self.differences[_SHOWN:]:
            lines.append(f"And {counted(len(more), 'other figure')}, which verify_pack() lists in Python.")
        return "\n".join(lines)


def verify_pack(
    path: PathLike, *, data: PathLike | Dataset = "edithero", dino: str | None = None, workers: int | None = None
) -> PackCheck:
    """Score a pack's outputs afresh, and compare every figure in it. Reports on this machine then show the outcome.

    Args:
        path: The zip that `pack` wrote.
        data: The dataset that it was scored on: a folder, a Hub id or a Dataset.
        dino: The DINOv2 model, if the pack used one that is not among the published ones.
        workers: Chains at a time. By default, one per core.

    Returns:
        A sentence for each mesh or figure that differs. Its `ok` is true if there is none.

    Example:
        >>> verify_pack("mine.zip").ok
    """
    return check_pack(open_pack(path), load(data), dino, workers)


def check_pack(pack: Pack, dataset: Dataset, dino: str | None = None, workers: int | None = None) -> PackCheck:
    claimed = pack.result
    found = _score_again(pack, dataset, dino, workers)
    inexact = {*PERCEPTUAL_KEYS, *(() if claimed.summary["settings"]["renderer"] == Settings.renderer else IMAGE_KEYS)}
    differences = [
        *_changed_meshes(claimed, found),
        *_differences(_statements(claimed.summary), _statements(found.summary), (), inexact),
        *_false_records(pack, dataset),
        *_differences(_rows(claimed), _rows(found), (), inexact),
    ]
    pack.remember(not differences)
    return PackCheck(claimed.name, len(found.turns), differences)


def _score_again(pack: Pack, dataset: Dataset, dino: str | None, workers: int | None) -> Result:
    """Raises where this machine cannot repeat the scoring, which says nothing against the pack."""
    summary, settings = pack.result.summary, pack.result.summary["settings"]
    if summary["protocol"]["id"] != PROTOCOL.id:
        raise EditHeroError(
            f"{pack.path} follows the protocol {summary['protocol']['id']}, and this edithero {PROTOCOL.id}. "
            f"Verify it with edithero {summary['package_version']}."
        )
    for id, hash in summary["chains"].items():
        if id not in dataset or dataset.listing(id).hash != hash:
            raise EditHeroError(
                f"{pack.path} was scored on {summary['dataset']['origin']} data, and {dataset.location.name} lacks its "
                f"chain {id} or has another version. Name the right dataset with --data."
            )
    published = settings["dino"] if settings["dino"].startswith("facebook/") else Settings.dino
    with tempfile.TemporaryDirectory() as scratch:
        light = settings["hdri"] and Path(scratch, Path(settings["hdri"]).name)
        if light:
            light.write_bytes(read_member(pack.path, light.name))
        found = score(
            pack.path,
            data=dataset,
            chains=list(summary["chains"]),
            metrics=settings["metrics"],
            align=settings["align"],
            renderer=settings["renderer"],
            hdri=light or None,
            lpips=settings["lpips"],
            dino=dino or published,
            workers=workers,
            cache=False,
        )
    theirs, ours = ([each["renderer"], *each["models"].values()] for each in (summary, found.summary))
    if theirs != ours:
        raise EditHeroError(f"{pack.path} was scored with {theirs}, but this machine has {ours}. Install those.")
    return found


def _changed_meshes(claimed: Result, found: Result) -> Iterator[str]:
    digests = {(row["chain"], row["turn"]): row["digest"] for row in claimed.turns.to_pylist()}
    for row in found.turns.select(["chain", "turn", "status", "digest"]).to_pylist():
        if row["digest"] != digests.get((row["chain"], row["turn"])) and row["status"] != "blocked":
            what = "not the mesh that was scored" if row["digest"] else row["status"]
            yield f"{turn_file(row['chain'], row['turn'])} is {what}."


def _statements(summary: Summary) -> dict[str, Any]:
    """All that the summary says of the outputs, and not of the machine that scored them."""
    said: dict[str, Any] = dict(summary)
    said["settings"] = {**summary["settings"], "hdri": None, "dino": None}
    figures = sorted(Aggregates.__annotations__, key=lambda key: (key != "strict", key != "means"))
    origin = {key: said["dataset"][key] for key in ("origin", "notice")}
    return {key: said[key] for key in (*figures, *_STATED)} | {"dataset": origin}


def _rows(result: Result) -> dict[str, Any]:
    rows = result.turns.to_pylist()
    by_turn = {
        f"{row['chain']} turn {row['turn']}": {key: row[key] for key in row if key not in _MESSAGES}
        | {"delivered": row["status"] == "delivered", "row": number}
        for number, row in enumerate(rows)
    }
    return {"rows": len(rows), **by_turn}


def _differences(claimed: Any, found: Any, path: tuple[str, ...], inexact: set[str]) -> Iterator[str]:
    """Walk two JSON-like values side by side."""
    if isinstance(claimed, list) and isinstance(found, list) and len(claimed) == len(found):
        for one, other in zip(claimed, found):
            yield from _differences(one, other, path, inexact)
    elif isinstance(claimed, dict) and isinstance(found, dict):
        for key in claimed | found:
            yield from _differences(claimed.get(key), found.get(key), (*path, key), inexact)
    elif claimed != found:
        tolerance = _CLOSE if path[-1].removeprefix("strict_") in inexact else _EXACT
        numbers = isinstance(claimed, float) and isinstance(found, float)
        if not (numbers and math.isclose(claimed, found, rel_tol=tolerance, abs_tol=tolerance)):
            yield f"{', '.join(path)}: the pack says {_shown(claimed)}, but scoring gives {_shown(found)}."


def _shown(value: object) -> str:
    return f"{value:.6f}" if isinstance(value, float) else "nothing" if value is None else repr(value)[:60]


def _false_records(pack: Pack, dataset: Dataset) -> Iterator[str]:
    """The pack's other files must agree with its summary."""
    summary, run = pack.result.summary, pack.result.summary["run"] or {}
    said = pack.record["name"], pack.record["privileges"], pack.record["keeps_state"]
    if said != (summary["method"], run.get("privileged") or [], run.get("keeps_state")):
        yield "pack.json gives another name, other privileges or another use of state than the run did."
    if summary["subset"] == MINI:
        split = dataset.listing(next(iter(summary["chains"]))).split
        if sorted(summary["chains"]) != mini(dataset, split):
            yield f"Its chains are not the subset mini of {dataset.location.name}."
    try:
        entries = yaml.safe_load(read_member(pack.path, HUB_RESULTS))
        agrees = entries == yaml.safe_load(hub_results(summary, entries[0]["dataset"]["id"]))
    except (yaml.YAMLError, LookupError, TypeError):
        agrees = False
    if not agrees:
        yield f"{HUB_RESULTS} does not give the summary's figures."
