"""A paper's qualitative figure: a row for each chosen turn, a column for each method, and a zoom on every edit."""

import logging
import random
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.core.tables import one_line
from edithero_data.dataset.chain import OPERATIONS, Chain
from edithero_data.dataset.display import view_camera
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.choice import turn_scores
from edithero_data.report.entries import BoardEntry, Results, load_entries
from edithero_data.report.grid import drawn_names, scored_dataset
from edithero_data.report.outputs import FileLocator, ScoredFiles, chain_rows
from edithero_data.report.pictures import ChainPictures, framing, pixel_rays, state_points
from edithero_data.report.sheets import check_size

log = logging.getLogger(__name__)

_ZOOM, _LINE, _GAP = 0.7, 0.14, 0.06  # a zoom's side, as a share of a picture's; inches of a line, and between cells
_TALLEST = 1.3  # a picture's height, over the width that it may take
_FRAME = "#d55e00"


@dataclass(frozen=True)
class _Row:
    title: str
    pictures: list[tuple[np.ndarray, np.ndarray] | str]  # each column's whole view and its zoom, or why it has none
    scores: list[float]  # by column; NaN for the truth
    window: tuple[float, float, float]  # the left, the top and the side of the zoom, in the whole view's pixels
    shape: tuple[int, int]  # the height and width of each whole view


def write_figure(
    results: Results,
    out: PathLike,
    data: PathLike | Dataset | None = None,
    *,
    turns: str | Iterable[str] = (),
    submissions: Iterable[PathLike] = (),
    view: int = 0,
    size: int = 400,
    width: float = 7.0,
    scores: bool = True,
) -> Path:
    """Draw several turns and methods side by side, tightly cropped, with a zoom on each edit.

    Args:
        results: Results, the folders that hold them, or packs, in the order of the columns.
        out: A .pdf, .png or .svg file.
        data: The dataset, if it has moved since scoring.
        turns: The rows, each as CHAIN/TURN, or a chain's id for its last turn. By default, a turn of each operation
            is drawn at random with a fixed seed, without regard to its scores.
        submissions: Folders of outputs that have moved since scoring.
        view: The camera, from 0 to 3.
        size: Pixels across each picture.
        width: The figure's width in inches.
        scores: Print each output's deciding score above its zoom.

    Returns:
        The file's path.

    Example:
        >>> write_figure(["results/mine", "results/theirs"], "figure.pdf", turns=["G/wagon_s0/3", "G/cottage_s0/4"])
    """
    check_choice("figure format", Path(out).suffix.lower().lstrip("."), style.FORMATS)
    entries = load_entries(results)
    if not 0.5 * (len(entries) + 2) <= width <= 100:
        raise EditHeroError(
            f"{len(entries) + 2} columns can be {len(entries) / 2 + 1} to 100 inches wide, not {width}."
        )
    picks = [_parsed(name, entries[0]) for name in ([turns] if isinstance(turns, str) else turns)] or _sample(entries)
    dataset = scored_dataset(entries, data, [id for id, _ in picks])
    check_size(2 * len(picks) * (len(entries) + 2), size)
    locator, rows = FileLocator(entries, dataset, submissions), []
    for id, turn in picks:
        chain = dataset[id]
        if turn is not None and not 1 <= turn <= len(chain):
            raise EditHeroError(f"Chain {id} has turns 1 to {len(chain)}, not {turn}.")
        rows.append(_row(chain, turn or len(chain), entries, locator.deliveries(id), view, size))
    names = ["Before (true)", *drawn_names(entries), "Target"]
    style.save_figure(_figure(rows, names, size, width, scores, entries[0].summary["dataset"]["notice"] or ""), out)
    return Path(out)


def _parsed(name: str, entry: BoardEntry) -> tuple[str, int | None]:
    id, _, turn = name.rpartition("/")
    return (id, int(turn)) if turn.isdecimal() and name not in entry.summary["chains"] else (name, None)


def _sample(entries: list[BoardEntry]) -> list[tuple[str, int | None]]:
    """A turn of each operation, on different chains where there are enough."""
    rows = entries[0].result.turns.select(["chain", "turn", "op"]).to_pylist()
    rows = [row for row in rows if all(row["chain"] in entry.summary["chains"] for entry in entries)]
    if not rows:
        raise EditHeroError("These results have no chain in common.")
    random.Random(0).shuffle(rows)
    picks: list[tuple[str, int | None]] = []
    for op in OPERATIONS:
        if candidates := [(row["chain"], row["turn"]) for row in rows if row["op"] == op]:
            picks.append(min(candidates, key=lambda pick: pick[0] in dict(picks)))
    return picks


def _row(chain: Chain, turn: int, entries: list[BoardEntry], files: list[ScoredFiles], view: int, size: int) -> _Row:
    truth, attempts = ChainPictures(chain, files).turn(turn)
    # The margin leaves room for a misplaced part. What no picture uses of it is cropped away below.
    whole = framing(view_camera(chain, view, size), state_points([truth.before.mesh, truth.target.mesh]), 0.2)
    rows = [chain_rows(entry.result.turns)[chain.id].start + turn - 1 for entry in entries]
    drawings = [attempt.output or attempt.note or "not delivered" for attempt in attempts]
    for entry, attempt in zip(entries, attempts):
        if attempt.output is None and attempt.note:
            log.warning("%s, %s turn %d. %s", entry.name, chain.id, turn, attempt.note)
    columns = [truth.before, *drawings, truth.target]
    used = np.any([each.picture(whole)[..., 3] for each in columns if not isinstance(each, str)], 0)
    (top, bottom), (left, right) = (np.flatnonzero(used.any(axis))[[0, -1]] + (0, 1) for axis in (1, 0))
    # The window holds the edit and its surroundings, or the middle of an edit that is too large to magnify whole.
    seen = whole.project(state_points([truth.edited]))[:, :2]
    across = max(right - left, (bottom - top) / _TALLEST)
    side = min(max(1.4 * np.ptp(seen, axis=0).max(), across / 6), across / 2, right - left, bottom - top)
    x, y = np.clip((seen.min(0) + seen.max(0) - side) / 2, (left, top), (right - side, bottom - side))
    corners = whole.eye + pixel_rays(whole, np.array([x, x + side]), np.array([y, y + side]))
    close = framing(whole.resized(round(size * _ZOOM)), corners, 0)
    return _Row(
        f"Turn {turn}: {one_line(chain.turns[turn - 1].instruction)}",
        [e if isinstance(e, str) else (e.picture(whole)[top:bottom, left:right], e.picture(close)) for e in columns],
        [np.nan, *(turn_scores(entry)[0][row] for entry, row in zip(entries, rows)), np.nan],
        (x - left, y - top, side),
        (bottom - top, right - left),
    )


def _figure(rows: list[_Row], names: list[str], size: int, width: float, scores: bool, notice: str) -> Any:
    """Lengths are inches. A cell holds its picture at the left, and its zoom at the lower right."""
    cell = width / len(names)
    room = (cell - 2 * _GAP) / (1 + _ZOOM)
    zoom = _ZOOM * room
    scales = [room / max(row.shape[1], row.shape[0] / _TALLEST) for row in rows]
    talls = [max(row.shape[0] * scale, zoom + _LINE) for row, scale in zip(rows, scales)]
    headings = [
        textwrap.wrap(name.replace("(seed ", "(seed\N{NO-BREAK SPACE}"), max(int(13 * cell), 6)) for name in names
    ]
    titles = [textwrap.wrap(row.title, int(16 * width), max_lines=3, placeholder="…") for row in rows]
    top = _LINE * max(map(len, headings)) + 1.5 * _GAP
    height = top + sum(talls) + sum(_LINE * len(lines) + 2.5 * _GAP for lines in titles) + (_LINE if notice else 0)
    with style.figure(width, height) as figure:
        figure.set_layout_engine("none")
        figure.set_dpi(size / room * 0.8)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
        axes.set_axis_off()
        axes.text(width, height, notice, ha="right", va="bottom", color=style.MUTED, size=6)
        for column, lines in enumerate(headings):
            axes.text(
                (column + 0.5) * cell, top - _GAP, "\n".join(lines), ha="center", va="bottom", weight="bold", size=8
            )
        for row, lines, scale, tall in zip(rows, titles, scales, talls):
            axes.axhline(top, color=style.LINE, linewidth=0.6)
            axes.text(_GAP, top + _GAP, "\n".join(lines), va="top", style="italic", size=7.5)
            bottom = top + _LINE * len(lines) + 1.5 * _GAP + tall
            for column, (picture, score) in enumerate(zip(row.pictures, row.scores)):
                if isinstance(picture, str):
                    words = textwrap.fill(picture, max(int(15 * cell), 8))
                    axes.text(
                        (column + 0.5) * cell,
                        bottom - tall / 2,
                        words,
                        ha="center",
                        va="center",
                        color=style.MUTED,
                        size=7,
                    )
                    continue
                high, wide = np.multiply(row.shape, scale)
                x, y = column * cell + _GAP / 2 + (room - wide) / 2, bottom - (tall + high) / 2
                _place(axes, picture[0], x, y, wide, high)
                left, upper, side = np.multiply(row.window, scale)
                axes.add_patch(Rectangle((x + left, y + upper), side, side, fill=False, color=_FRAME, linewidth=0.5))
                x = column * cell + _GAP + room
                _place(axes, picture[1], x, bottom - zoom, zoom, zoom)
                axes.add_patch(Rectangle((x, bottom - zoom), zoom, zoom, fill=False, color=_FRAME, linewidth=0.7))
                if scores and not np.isnan(score):
                    axes.text(x + zoom / 2, bottom - zoom - 0.02, f"{score:.2f}", ha="center", va="bottom", size=7.5)
            top = bottom + _GAP
    return figure


def _place(axes: Any, picture: np.ndarray, x: float, y: float, wide: float, high: float) -> None:
    axes.imshow(picture, extent=(x, x + wide, y + high, y), aspect="auto", interpolation="none")
