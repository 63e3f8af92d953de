"""A paper's qualitative figure: a row for each chosen turn, a column for each method, and a zoom on every edit."""

import logging
import random
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.escaping import one_line
from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import OPERATIONS, Chain
from edithero_data.dataset.display import view_camera
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.drawing.outputs import FileLocator, ScoredFiles, chain_rows
from edithero_data.report.drawing.pictures import ChainPictures, framing, pixel_rays, state_points
from edithero_data.report.entries import BoardEntry, Results, label, load_entries
from edithero_data.report.figures.grid import check_turns, drawn_names, scored_dataset
from edithero_data.report.figures.sheets import check_size
from edithero_data.report.verdicts import turn_scores

log = logging.getLogger(__name__)

_ZOOM, _LINE, _GAP = 0.7, 0.14, 0.06  # a zoom's side, as a share of a picture's; inches of a line, and between cells
_TALLEST = 1.3  # a picture's height, over the width that it may take
_FRAME = "#d55e00"


@dataclass(frozen=True)
class _Row:
    title: str
    pictures: list[tuple[np.ndarray, np.ndarray] | str]  # each column's whole view and its zoom, or why it has none
    scores: list[str]  # by column
    window: tuple[float, float, float]  # the left, the top and the side of the zoom, in the whole view's pixels
    shape: tuple[int, int]  # the height and width of each whole view

    def scale(self, room: float) -> float:
        """Inches to a pixel, if a whole view may be `room` inches wide."""
        return room / max(self.shape[1], self.shape[0] / _TALLEST)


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
    named = [_parsed(name, entries[0]) for name in ([turns] if isinstance(turns, str) else turns)] or _sample(entries)
    dataset = scored_dataset(entries, data, [id for id, _ in named])
    picks = [(id, len(dataset.listing(id)) if turn is None else turn) for id, turn in named]
    for id, turn in picks:
        check_turns(dataset.listing(id), [turn])
    check_size(2 * len(picks) * (len(entries) + 2), size)
    labels, footnote = _score_labels(entries, picks) if scores else ([[""] * len(entries)] * len(picks), "")
    locator = FileLocator(entries, dataset, submissions)
    rows = [
        _row(dataset[id], turn, entries, locator.deliveries(id), words, view, size)
        for (id, turn), words in zip(picks, labels)
    ]
    names = ["Before (true)", *drawn_names(entries, 4 * _letters(width / (len(entries) + 2))), "Target"]
    footer = footnote, entries[0].summary["dataset"]["notice"] or ""
    style.save_figure(_figure(rows, names, footer, size, width), out)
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


def _row(
    chain: Chain,
    turn: int,
    entries: list[BoardEntry],
    files: list[ScoredFiles],
    scores: list[str],
    view: int,
    size: int,
) -> _Row:
    truth, attempts = ChainPictures(chain, files).turn(turn)
    # The margin leaves room for a misplaced part. What no picture uses of it is cropped away below.
    whole = framing(view_camera(chain, view, size), state_points([truth.before.mesh, truth.target.mesh]), 0.2)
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
        ["", *scores, ""],
        (x - left, y - top, side),
        (bottom - top, right - left),
    )


def _score_labels(entries: list[BoardEntry], picks: list[tuple[str, int]]) -> tuple[list[list[str]], str]:
    """By row and method, and a footnote. Where the scores are not all of one kind, each says which it is."""
    found = []
    for entry in entries:
        (values, keys), chains = turn_scores(entry), chain_rows(entry.result.turns)
        rows = [chains[id].start + turn - 1 for id, turn in picks]
        found.append([None if np.isnan(values[row]) else (label(keys[row]), values[row]) for row in rows])
    kinds = {score[0] for column in found for score in column if score}
    pattern = "{1:.2f}" if len(kinds) == 1 else "{0} {1:.2f}"
    labels = [[pattern.format(*score) if score else "" for score in row] for row in zip(*found)]
    return labels, f"Above each zoom: {kinds.pop()}." if len(kinds) == 1 else ""


def _figure(rows: list[_Row], names: list[str], footer: tuple[str, str], size: int, width: float) -> Figure:
    """Lengths are inches. `footer` is the text at the lower left and at the lower right."""
    cell = width / len(names)
    room = (cell - 2 * _GAP) / (1 + _ZOOM)  # the width that a whole view may take
    headings = [textwrap.wrap(name.replace("(seed ", "(seed\N{NO-BREAK SPACE}"), _letters(cell)) for name in names]
    titles = [textwrap.wrap(row.title, int(16 * width), max_lines=3, placeholder="…") for row in rows]
    heights = [
        _LINE * len(title) + 2.5 * _GAP + max(row.shape[0] * row.scale(room), _ZOOM * room + _LINE)
        for row, title in zip(rows, titles)
    ]
    top = _LINE * max(map(len, headings)) + 1.5 * _GAP
    height = top + sum(heights) + (_LINE if any(footer) else 0)
    with style.canvas(width, height, dpi=0.8 * size / room) as (figure, axes):
        for x, side, words in zip((_GAP, width - _GAP), ("left", "right"), footer):
            axes.text(x, height, words, ha=side, va="bottom", color=style.MUTED, size=6)
        for column, lines in enumerate(headings):
            x = (column + 0.5) * cell
            axes.text(x, top - _GAP, "\n".join(lines), ha="center", va="bottom", weight="bold", size=8)
        for row, title, row_height in zip(rows, titles, heights):
            axes.axhline(top, color=style.LINE, linewidth=0.6)
            axes.text(_GAP, top + _GAP, "\n".join(title), va="top", style="italic", size=7.5)
            upper, lower = top + _LINE * len(title) + 1.5 * _GAP, top + row_height - _GAP
            for column in range(len(names)):
                _cell(axes, row, column, (column * cell, upper, cell, lower - upper), room)
            top += row_height
    return figure


def _letters(cell: float) -> int:
    """How many fit across the heading of a column this many inches wide."""
    return max(int(13 * cell), 6)


def _cell(axes: Axes, row: _Row, column: int, box: tuple[float, float, float, float], room: float) -> None:
    """The whole view at the left of `box` (left, top, width and height), and the zoom at its lower right."""
    left, top, width, height = box
    pictures = row.pictures[column]
    if isinstance(pictures, str):
        words = textwrap.fill(pictures, _letters(width))
        axes.text(left + width / 2, top + height / 2, words, ha="center", va="center", color=style.MUTED, size=7)
        return
    high, wide = np.multiply(row.shape, row.scale(room))
    x, y = left + _GAP / 2 + (room - wide) / 2, top + (height - high) / 2
    style.place(axes, pictures[0], x, y, wide, high)
    across, down, side = np.multiply(row.window, row.scale(room))
    axes.add_patch(Rectangle((x + across, y + down), side, side, fill=False, color=_FRAME, linewidth=0.5))
    zoom = _ZOOM * room
    x, y = left + _GAP + room, top + height - zoom
    style.place(axes, pictures[1], x, y, zoom, zoom)
    axes.add_patch(Rectangle((x, y), zoom, zoom, fill=False, color=_FRAME, linewidth=0.7))
    axes.text(x + zoom, y - 0.02, row.scores[column], ha="right", va="bottom", size=7.5)
