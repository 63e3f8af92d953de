"""One chain as a figure for a paper: a column for each turn, and a row for the target and each method."""

import logging
from collections.abc import Iterable
from pathlib import Path

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import caption
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.contents import find_dataset
from edithero_data.report.entries import Results, load_entries
from edithero_data.report.explorer import rank_turns
from edithero_data.report.overlay import KINDS
from edithero_data.report.pictures import ChainPictures, FileLocator, chain_rows
from edithero_data.report.sheets import Tile, check_size, sheet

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
        results: Results, or the folders that hold them, in the order of the rows.
        chain: The chain's id.
        out: A .png, .pdf or .svg file.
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
    check_choice("figure format", Path(out).suffix.lower().lstrip("."), style.FORMATS)
    entries = load_entries(results)
    dataset = find_dataset(entries, data)
    if dataset is None:
        raise EditHeroError(f"The dataset is no longer at {entries[0].summary['dataset']['location']}. Use --data.")
    truth = dataset[chain]
    for entry in entries:
        if entry.summary["chains"].get(chain) != truth.hash:
            raise EditHeroError(f"{entry.name} was not scored on {chain} as it is in {dataset.location.name}.")
    turns = sorted(set(turns)) or range(1, len(truth) + 1)
    if wrong := [turn for turn in turns if not 1 <= turn <= len(truth)]:
        raise EditHeroError(f"Chain {chain} has turns 1 to {len(truth)}, not {wrong[0]}.")
    check_size((len(turns) + 1) * (len(entries) + 1), size)

    spans = [chain_rows(entry.result.turns)[chain] for entry in entries]
    scores = [rank_turns([entry]).scores[span] for entry, span in zip(entries, spans)]
    pictures_of = ChainPictures(
        dataset, chain, FileLocator(entries, dataset, submissions).deliveries(chain), view, size
    )
    rows: list[list[Tile]] = [[("", "")] for _ in range(len(entries) + 1)]
    rows[0] = [(pictures_of.true_picture(0), caption(truth, 0))]
    for turn in turns:
        _, target, shots = pictures_of.turn(turn)
        rows[0].append((target, caption(truth, turn)))
        for row, shot, entry, span, values in zip(rows[1:], shots, entries, spans, scores):
            picture = shot.overlay if overlay else shot.output
            score = values[turn - 1]
            name = "AF" if truth.turns[turn - 1].op == "retexture" else "edit score"
            if picture is not None:
                row.append((picture, f"{name} {score:.2f}" if score == score else ""))
            else:
                row.append((shot.note or entry.result.turns["status"][span.start + turn - 1].as_py(), ""))
                if shot.note:
                    log.warning("%s, turn %d. %s", entry.name, turn, shot.note)
    labels = ["Target", *(entry.name for entry in entries)]
    notice = entries[0].summary["dataset"]["notice"] or ""
    style.save_figure(sheet(rows, size=size, labels=labels, notice=notice, legend=KINDS if overlay else {}), out)
    return Path(out)
