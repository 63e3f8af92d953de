"""The data behind the chain explorer: every turn's scores, and pictures of the turns chosen."""

import base64
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, write_bytes
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import Image
from edithero_data.report.contents import Contents
from edithero_data.report.entries import BoardEntry, label
from edithero_data.report.pictures import CHANGED, GONE, ChainPictures, FileLocator, ScoredFiles, chain_rows
from edithero_data.scoring.results.aggregate import column

SIZE = 256  # pixels
PICTURES = 960  # the most that one page embeds by default; each takes about 10 kB
_KEYS = ("edit_score", "AF", "IF", "edit_precision", "CC_prev", "CC_0", "AC_prev")


@dataclass(frozen=True)
class Ranking:
    scores: np.ndarray  # by row: strict edit score, or strict AF on a retexture; NaN if neither is defined
    worst: list[int]  # rows
    best: list[int]
    delivered: np.ndarray  # by row


def rank_turns(entries: Sequence[BoardEntry]) -> Ranking:
    """By the mean over these methods. Of equal scores, the turn that damaged more is worse; undelivered ones follow."""

    def mean(columns: list[np.ndarray]) -> np.ndarray:
        return np.ma.masked_invalid(columns).mean(0).filled(np.nan)

    edit, appearance = ([_column(entry, f"strict_{key}") for entry in entries] for key in ("edit_score", "AF"))
    scores = mean([np.where(np.isnan(a), b, a) for a, b in zip(edit, appearance)])
    kept = mean([_column(entry, "CC_prev") for entry in entries])
    delivered = np.any([entry.result.turns["digest"].is_valid().to_numpy() for entry in entries], 0)
    worst, best = (np.lexsort((sign * kept, ~delivered, sign * scores)).tolist() for sign in (1, -1))  # NaN sorts last
    return Ranking(scores, worst, best, delivered)


def _column(entry: BoardEntry, name: str) -> np.ndarray:
    turns = entry.result.turns
    return column(turns, name) if name in turns.column_names else np.full(len(turns), np.nan)


def choose_rows(rankings: Sequence[Ranking], chains: Sequence[slice], room: int) -> set[int]:
    """At most `room` rows of `chains`: each ranking's worst turns, its best, and a seeded sample of whole chains."""
    allowed = {row for rows in chains for row in range(rows.start, rows.stop)}
    if len(allowed) <= room:
        return allowed
    chosen: set[int] = set()

    def take(orders: list[list[int]], until: float) -> None:
        for rows in zip_longest(*orders):
            for row, ranking in zip(rows, rankings):
                if len(chosen) >= until:
                    return
                if row in allowed and ranking.delivered[row]:
                    chosen.add(row)

    take([ranking.worst for ranking in rankings], 0.45 * room)
    take([ranking.best for ranking in rankings], 0.6 * room)
    for rows in random.Random(0).sample(list(chains), len(chains)):
        if len(more := chosen.union(range(rows.start, rows.stop))) <= room:
            chosen = more
    take([ranking.worst for ranking in rankings], room)
    return chosen


@dataclass(frozen=True)
class Explorer:
    data: dict[str, Any]  # for the page's script
    pictured: int  # turns
    notices: list[str]


def build_explorer(
    contents: Contents,
    *,
    folder: Path | None,
    chains: Sequence[str],
    submissions: Iterable[PathLike],
    view: int,
    workers: int | None,
) -> Explorer:
    """With a `folder`, every turn's pictures are written to it. Otherwise some are embedded, and all of `chains`."""
    entries = contents.methods or contents.entries
    rankings = [rank_turns(entries), *(rank_turns([entry]) for entry in entries)]
    rows = chain_rows(entries[0].result.turns)
    if unknown := [id for id in chains if id not in rows]:
        raise EditHeroError(f"These results have no chain {unknown[0]!r}. Ids look like {next(iter(rows))}.")
    turns = entries[0].result.turns.select(["chain", "turn", "op", "instruction"]).to_pylist()
    keys = [key for key in _KEYS if contents.defines(key)]
    methods: list[dict[str, Any]] = [{"name": entry.name, "turns": _outputs(entry, keys)} for entry in entries]

    held = {id: span for id, span in rows.items() if contents.holds(id)}
    room = len(turns) if folder else max(PICTURES // (2 + 2 * len(entries)), 12)
    chosen = choose_rows(rankings, list(held.values()), room)
    chosen.update(row for id in chains if id in held for row in range(held[id].start, held[id].stop))
    wanted = defaultdict(list)
    for row in sorted(chosen):
        wanted[turns[row]["chain"]].append(turns[row]["turn"])
    pictures: dict[str, str] = {}
    for id, drawn, files in _draw_chains(contents, entries, wanted, submissions, view, workers):
        pictures |= {name: _address(name, data, folder) for name, data in files.items()}
        for turn, (truth, *outputs) in zip(wanted[id], drawn):
            turns[rows[id].start + turn - 1] |= truth
            for method, output in zip(methods, outputs):
                method["turns"][rows[id].start + turn - 1] |= output
    for turn in turns:
        if turn["chain"] not in held:
            turn["note"] = "No pictures: the chain is not in the dataset as it was scored."
    data = {
        "turns": turns,
        "methods": methods,
        "labels": [label(key) for key in keys],
        "rankings": [{"scores": _rounded(r.scores), "worst": r.worst, "best": r.best} for r in rankings],
        "pictures": dict(sorted(pictures.items())),
        "unpictured": "This turn's pictures are not embedded. To get them, make the report with --chain or --all.",
    }
    notices = _notices(contents, entries, methods, turns, len(rows) - len(held))
    return Explorer(data, sum("truth" in turn for turn in turns), notices)


def _rounded(values: np.ndarray) -> list[float | None]:
    return [None if value != value else value for value in values.round(3).tolist()]


def _outputs(entry: BoardEntry, keys: list[str]) -> list[dict[str, Any]]:
    columns = [_rounded(_column(entry, key)) for key in keys]
    outputs = []
    rows = entry.result.turns.select(["status", "reason", "warning", "edit_score", "IF_add", "IF_remove"]).to_pylist()
    for index, row in enumerate(rows):
        problem = row["warning"] if row["status"] == "delivered" else f"{row['status'].capitalize()}: {row['reason']}."
        if row["edit_score"] == 0 and row["IF_add"] is None and row["IF_remove"] is None:  # the overlay may look right
            problem = f"It scores 0 because its input left too little of the change to measure. {problem or ''}".strip()
        outputs.append({"scores": [values[index] for values in columns]} | ({"problem": problem} if problem else {}))
    return outputs


def _address(name: str, data: bytes, folder: Path | None) -> str:
    if folder is None:
        return f"data:image/webp;base64,{base64.b64encode(data).decode()}"
    write_bytes(folder / f"{name}.webp", data)
    return f"{folder.name}/{name}.webp"


_Drawn = tuple[str, list[list[dict[str, Any]]], dict[str, bytes]]  # a chain; by turn, truth then methods; files


def _draw_chains(
    contents: Contents,
    entries: list[BoardEntry],
    wanted: dict[str, list[int]],
    submissions: Iterable[PathLike],
    view: int,
    workers: int | None,
) -> Iterator[_Drawn]:
    if contents.dataset is not None:
        sources = FileLocator(entries, contents.dataset, submissions)
        jobs = [(id, turns, sources.deliveries(id)) for id, turns in wanted.items()]
        many = sum(map(len, wanted.values())) * len(entries) > 2 * PICTURES  # enough to repay starting processes
        draw: Callable[[Any], _Drawn] = partial(_draw_chain, contents.dataset, view)
        yield from (drawn for _, drawn in map_jobs(draw, jobs, workers=workers, processes=many, label="Drawing"))


def _draw_chain(dataset: Dataset, view: int, job: tuple[str, list[int], list[ScoredFiles]]) -> _Drawn:
    id, turns, deliveries = job
    files: dict[str, bytes] = {}

    def stored(picture: np.ndarray | None) -> str | None:
        if picture is None:
            return None
        name = xxhash.xxh3_64_hexdigest(picture.tobytes())
        if name not in files:
            files[name] = Image.from_pixels(picture, "WEBP", quality=82, method=0).data
        return name

    drawn: list[list[dict[str, Any]]] = []
    try:
        pictures_of = ChainPictures(dataset, id, deliveries, view, SIZE)
        for turn in turns:
            before, target, shots = pictures_of.turn(turn)
            outputs = [{"pictures": [stored(shot.output), stored(shot.overlay)], "note": shot.note} for shot in shots]
            drawn.append([{"truth": [stored(before), stored(target)]}, *outputs])
    except (EditHeroError, OSError) as error:  # the dataset is damaged, or its server cannot be reached
        drawn += [[{"note": f"No pictures: {error}"}] for _ in turns[len(drawn) :]]
    return id, drawn, files


def _notices(
    contents: Contents, entries: list[BoardEntry], methods: list[dict], turns: list[dict], absent: int
) -> list[str]:
    if contents.dataset is None:
        location = entries[0].summary["dataset"]["location"]
        return [f"There are no pictures, because the dataset is no longer at {location}. Name it with --data."]
    notices = []
    if absent:
        notices.append(
            f"The dataset {contents.dataset.location.name} lacks {absent:,} of the chains as they were scored, "
            "so those have no pictures. Name the right one with --data."
        )
    notices += [turn["note"] for turn in turns if "note" in turn and contents.holds(turn["chain"])][:1]
    for method in methods:
        notes = Counter(output.get("note") for output in method["turns"])
        if notes[GONE]:
            notices.append(
                f"{method['name']} lacks pictures for {notes[GONE]:,} of the turns shown, because its files are gone. "
                "If they have moved, name their folder with --submission."
            )
        if notes[CHANGED]:
            notices.append(
                f"{method['name']} lacks pictures for {notes[CHANGED]:,} of the turns shown, because its files have "
                "changed since they were scored. Score it again."
            )
    return notices
