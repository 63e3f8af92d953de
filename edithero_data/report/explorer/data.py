"""The data behind the chain explorer: every turn's scores and verdicts, and pictures and models of the turns chosen."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np
import orjson
import xxhash

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, write_bytes
from edithero_data.core.parallel import map_jobs
from edithero_data.report.contents import Contents
from edithero_data.report.drawing.changes import KINDS
from edithero_data.report.drawing.outputs import CHANGED, GONE, FileLocator, chain_rows
from edithero_data.report.drawing.pictures import PLAIN
from edithero_data.report.entries import DECIDING_KEYS, PAPER_KEYS, BoardEntry, label
from edithero_data.report.explorer.choice import choose_rows, rank_turns
from edithero_data.report.explorer.turn_data import NO_DATA, AttemptData, DrawnChain, TurnData, draw_chain
from edithero_data.report.packs.anonymous import without_folders
from edithero_data.report.verdicts import CAUSES, turn_verdicts

PICTURES = 1260  # the most that one page embeds by default; each takes about 5 kB
MODEL_BYTES = 9_000_000  # likewise, of 3D models


class MethodData(TypedDict):
    name: str
    seed: int | None  # of the outputs shown, if it has several
    turns: list[AttemptData]


class ExplorerData(TypedDict):
    """What explorer.js reads."""

    turns: list[TurnData]
    methods: list[MethodData]
    labels: list[str]  # of `scores`
    headline: int  # how many of them come before the factors
    rankings: list[dict[str, list]]  # of all methods, then of each
    scripts: dict[str, str]  # by chain, the address of its models if they are not in the page
    view: int
    colors: list[str]  # of no mark, then of each kind


@dataclass(frozen=True)
class Explorer:
    data: ExplorerData
    pictures: dict[str, str]  # addresses, by name
    assets: dict[str, object]  # the models that the page itself holds
    notices: list[str]

    @property
    def pictured(self) -> int:
        return sum("pictures" in turn for turn in self.data["turns"])

    @property
    def modelled(self) -> int:
        return sum("model" in turn for turn in self.data["turns"])


def build_explorer(
    contents: Contents,
    *,
    folder: Path | None,
    chains: Sequence[str],
    submissions: Iterable[PathLike],
    view: int,
    workers: int | None,
) -> Explorer:
    """With a `folder`, every turn's pictures and models are written below it. Otherwise some are embedded."""
    entries = contents.methods or contents.entries
    rankings = [rank_turns(entries), *(rank_turns([entry]) for entry in entries)]
    rows = chain_rows(entries[0].result.turns)
    if unknown := [id for id in chains if id not in rows]:
        raise EditHeroError(f"These results have no chain {unknown[0]!r}. Ids look like {next(iter(rows))}.")
    keys = [key for key in (*DECIDING_KEYS, *PAPER_KEYS, "lpips_edit") if contents.defines(key)]
    factors = [key for key in CAUSES if contents.defines(key)]
    data: ExplorerData = {
        "turns": entries[0].result.turns.select(["chain", "turn", "op", "instruction"]).to_pylist(),
        "methods": [_method(entry, keys + factors) for entry in entries],
        "labels": [*map(label, keys), *(key.replace("_", " ").capitalize() for key in factors)],
        "headline": len(keys),
        "rankings": [{"scores": _rounded(r.scores), "worst": r.worst, "best": r.best} for r in rankings],
        "scripts": {},
        "view": view,
        "colors": [PLAIN, *KINDS.values()],
    }
    turns, held = data["turns"], {id: span for id, span in rows.items() if contents.holds(id)}
    asked = [row for id in chains if id in held for row in range(held[id].start, held[id].stop)]
    room = len(turns) if folder else max(PICTURES // (1 + 4 * len(entries)), 12)
    chosen = list(dict.fromkeys(asked + choose_rows(rankings, list(held.values()), room)))
    wanted = defaultdict(list)
    for row in sorted(chosen):
        wanted[turns[row]["chain"]].append(turns[row]["turn"])

    assets: dict[str, object] = {}
    pictures: dict[str, str] = {}
    needs: dict[int, set[str]] = {}
    for drawn in _draw_chains(contents, entries, wanted, submissions, view, workers):
        for turn, (truth, attempts) in drawn.turns.items():
            row = rows[drawn.id].start + turn - 1
            turns[row].update(truth)
            needs[row] = drawn.needs.get(turn, set())
            for method, attempt in zip(data["methods"], attempts):
                method["turns"][row].update(attempt)
        pictures |= {name: _address(name, picture, folder) for name, picture in drawn.pictures.items()}
        if folder is None:
            assets |= drawn.assets
        else:  # a page opened from a disk may load scripts, but may not fetch data
            script = b"addAssets(%b);" % orjson.dumps(drawn.assets)
            data["scripts"][drawn.id] = f"models/{xxhash.xxh3_64_hexdigest(script)}.js"
            write_bytes(folder / data["scripts"][drawn.id], script)
    if folder is None:
        assets = _keep_models(data, assets, [(row, needs[row]) for row in chosen], set(asked))
    for turn_data in turns:
        if turn_data["chain"] not in held:
            turn_data["note"] = NO_DATA
    return Explorer(data, dict(sorted(pictures.items())), assets, _notices(contents, data))


def _rounded(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.round(3).tolist()]


def _method(entry: BoardEntry, keys: list[str]) -> MethodData:
    columns = [_rounded(entry.values(key)[0]) for key in keys]
    rows = entry.result.turns.select(["status", "reason", "warning"]).to_pylist()
    turns: list[AttemptData] = []
    for row, verdict, *scores in zip(rows, turn_verdicts(entry), *columns):
        turns.append({"scores": scores, "verdict": verdict})
        problem = row["warning"] if row["status"] == "delivered" else f"{row['status'].capitalize()}: {row['reason']}."
        if problem:
            turns[-1]["problem"] = without_folders(problem)  # pages get published
    return {"name": entry.name, "seed": entry.seeds[0] if len(entry.seeds) > 1 else None, "turns": turns}


def _address(name: str, picture: bytes, folder: Path | None) -> str:
    if folder is None:
        return f"data:image/webp;base64,{base64.b64encode(picture).decode()}"
    address = f"pictures/{name[0]}/{name}.webp"  # the Hub takes at most 10,000 files in a folder
    write_bytes(folder / address, picture)
    return address


def _keep_models(
    data: ExplorerData, assets: dict[str, object], needs: list[tuple[int, set[str]]], asked: set[int]
) -> dict[str, object]:
    """The assets of the rows that fit, in the order given. The other rows keep only their pictures."""
    kept: set[str] = set()
    used = 0
    for row, names in needs:
        size = sum(len(orjson.dumps(assets[name])) for name in names - kept)
        if row in asked or used + size <= MODEL_BYTES:
            kept, used = kept | names, used + size
        else:
            data["turns"][row].pop("model", None)
            for method in data["methods"]:
                method["turns"][row].pop("models", None)
    return {name: assets[name] for name in sorted(kept)}


def _draw_chains(
    contents: Contents,
    entries: list[BoardEntry],
    wanted: dict[str, list[int]],
    submissions: Iterable[PathLike],
    view: int,
    workers: int | None,
) -> Iterator[DrawnChain]:
    if contents.dataset is not None:
        locator = FileLocator(entries, contents.dataset, submissions)
        jobs = [(id, turns, locator.deliveries(id)) for id, turns in wanted.items()]
        many = sum(map(len, wanted.values())) * len(entries) > 250  # enough to repay starting processes
        draw = partial(draw_chain, contents.dataset, view)
        yield from (drawn for _, drawn in map_jobs(draw, jobs, workers=workers, processes=many, label="Drawing"))


def _notices(contents: Contents, data: ExplorerData) -> list[str]:
    """None names a folder, since pages get published."""
    if contents.dataset is None:
        return ["There are no pictures, because the dataset is no longer where it was scored. Name it with --data."]
    notices = []
    if absent := {turn["chain"] for turn in data["turns"] if turn.get("note") == NO_DATA}:
        notices.append(
            f"The dataset lacks {len(absent):,} of the chains as they were scored, or could not be read, "
            "so those have no pictures. Name the right one with --data."
        )
    remedies = {
        GONE: "are gone. If they have moved, name their folder with --submission.",
        CHANGED: "have changed since they were scored. Score it again.",
    }
    for method in data["methods"]:
        notes = Counter(attempt.get("note") for attempt in method["turns"])
        for note, remedy in remedies.items():
            if notes[note]:
                notices.append(
                    f"{method['name']} lacks pictures for {notes[note]:,} of the turns shown: its files {remedy}"
                )
    return notices
