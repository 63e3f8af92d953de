"""One chain with each method's outputs: a grid of turns by methods, or an animation with a frame for each turn."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import Listing, caption
from edithero_data.dataset.display import view_camera
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.contents import find_dataset, holds
from edithero_data.report.drawing.changes import KINDS
from edithero_data.report.drawing.outputs import FileLocator, chain_rows
from edithero_data.report.drawing.pictures import ChainPictures, Drawing, framing, state_points
from edithero_data.report.entries import BoardEntry, Results, label, load_entries
from edithero_data.report.figures.plots import short_names
from edithero_data.report.figures.sheets import ANIMATIONS, Tile, animate, check_size, cropped, sheet
from edithero_data.report.verdicts import turn_scores, turn_verdicts

log = logging.getLogger(__name__)


def write_grid(
    results: Results,
    chain: str,
    out: PathLike,
    data: PathLike | Dataset | None = None,
    *,
    turns: Iterable[int] = (),
    overlay: bool = False,
    submissions: Iterable[PathLike] = (),
    view: int = 0,
    size: int = 320,
) -> Path:
    """Draw one chain with a column for each turn, and a row for the target and each method.

    Args:
        results: Results, the folders that hold them, or packs, in the order of the rows.
        chain: The chain's id.
        out: A .png, .pdf or .svg file for a grid, or a .gif or .webp file for an animation.
        data: The dataset, if it has moved since scoring.
        turns: Only these turns, counted from 1.
        overlay: Show each method's changes in place of its output.
        submissions: Folders of outputs that have moved since scoring.
        view: The camera, from 0 to 3.
        size: Pixels across each picture.

    Returns:
        The file's path.

    Example:
        >>> write_grid(["results/mine", "results/theirs"], "G/wagon_s0", "grid.pdf")
    """
    kind = Path(out).suffix.lower().lstrip(".")
    check_choice("picture format", kind, (*style.FORMATS, *ANIMATIONS))
    entries = load_entries(results)
    dataset = scored_dataset(entries, data, [chain])
    truth = dataset[chain]
    turns = sorted(set(turns)) or range(1, len(truth) + 1)
    check_turns(truth, turns)
    check_size((len(turns) + 1) * (len(entries) + 1), size)

    source = ChainPictures(truth, FileLocator(entries, dataset, submissions).deliveries(chain))
    camera = framing(view_camera(truth, view, size), state_points([state.mesh for state in truth.states()]), 0.08)
    start = Drawing(truth.state(0).mesh, truth).picture(camera)
    first_rows = [chain_rows(entry.result.turns)[chain].start for entry in entries]
    captions = [turn_captions(entry) for entry in entries]
    columns: list[list[Tile]] = [[(start, ""), *((start if kind in ANIMATIONS else "", "") for _ in entries)]]
    for turn in turns:
        drawn, attempts = source.turn(turn)
        columns.append([(drawn.target.picture(camera), "")])
        for attempt, entry, row, words in zip(attempts, entries, first_rows, captions):
            picture = attempt.changes_picture(camera) if overlay else attempt.picture(camera)
            if picture is not None:
                columns[-1].append((picture, words[row + turn - 1]))
            else:
                columns[-1].append((attempt.note or entry.result.turns["status"][row + turn - 1].as_py(), ""))
                if attempt.note:
                    log.warning("%s, turn %d. %s", entry.name, turn, attempt.note)
    columns = cropped(columns)
    names, titles = ["Target", *drawn_names(entries, 24)], [caption(truth, turn) for turn in (0, *turns)]
    notice, legend = entries[0].summary["dataset"]["notice"] or "", KINDS if overlay else {}
    if kind in ANIMATIONS:
        frames = [[(tile, f"{name}\n{words}") for (tile, words), name in zip(column, names)] for column in columns]
        animate(frames, out, size, titles, notice, legend)
    else:
        rows = [list(row) for row in zip(*columns)]
        rows[0] = [(picture, title) for (picture, _), title in zip(rows[0], titles)]
        style.save_figure(sheet(rows, size=size, labels=names, notice=notice, legend=legend), out)
    return Path(out)


def scored_dataset(entries: list[BoardEntry], data: PathLike | Dataset | None, chains: Iterable[str]) -> Dataset:
    """The dataset, which must hold these chains just as every entry was scored on them."""
    dataset = find_dataset(entries, data)
    if dataset is None:
        raise EditHeroError(f"The dataset is no longer at {entries[0].summary['dataset']['location']}. Use --data.")
    for chain in chains:
        dataset.listing(chain)  # names the closest ids if there is no such chain
        for entry in entries:
            if not holds(dataset, entry, chain):
                raise EditHeroError(f"{entry.name} was not scored on {chain} as it is in {dataset.location.name}.")
    return dataset


def check_turns(chain: Listing, turns: Iterable[int]) -> None:
    for turn in turns:
        if not 1 <= turn <= len(chain):
            raise EditHeroError(f"Chain {chain.id} has turns 1 to {len(chain)}, not {turn}.")


def drawn_names(entries: list[BoardEntry], width: int) -> list[str]:
    """Names of at most `width` characters, with the seed whose outputs are drawn where there are several."""
    names = short_names([entry.name for entry in entries], width)
    return [name if len(e.seeds) == 1 else f"{name} (seed {e.seeds[0]})" for name, e in zip(names, entries)]


def turn_captions(entry: BoardEntry) -> list[str]:
    """Each row's deciding score, and its verdict on a second line."""
    return [
        "" if np.isnan(score) else f"{label(key)} {score:.2f}\n{verdict}"
        for score, key, verdict in zip(*turn_scores(entry), turn_verdicts(entry))
    ]
