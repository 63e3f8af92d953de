"""Grids of pictures: a chain as a contact sheet or an animation, and the layout that method grids share."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.escaping import one_line
from edithero_data.core.files import PathLike, atomic_path
from edithero_data.dataset.chain import Chain, caption
from edithero_data.dataset.display import chain_pictures
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.storage.schema import STARTER_NOTICE
from edithero_data.report import style

ANIMATIONS = ("gif", "webp")
MAX_PIXELS = 200_000_000  # of all the pictures in one file
_SIDE, _LINE, _GAP = 1.6, 0.15, 0.08  # inches: a picture, a line of text, and the space between cells
_KEY = 2.05  # inches across an item of a legend
_WIDTH = 27  # characters in a line under a picture

Tile = tuple[np.ndarray | str, str]  # an RGBA picture, or words in its place, and the caption below


def show(
    chain: str | Chain, out: PathLike, *, data: PathLike | Dataset = "edithero", view: int = 0, size: int = 320
) -> Path:
    """Draw a chain's true states.

    Args:
        chain: A chain, or its id in `data`.
        out: A .png, .pdf or .svg file for a contact sheet, or a .gif or .webp file for an animation.
        data: The dataset: a folder, a Hub id or a Dataset.
        view: The camera, from 0 to 3.
        size: Pixels across each picture.

    Returns:
        The file's path.

    Example:
        >>> show("G/wagon_s0", "chain.gif")
    """
    kind = Path(out).suffix.lower().lstrip(".")
    check_choice("picture format", kind, (*style.FORMATS, *ANIMATIONS))
    notice = ""
    if not isinstance(chain, Chain):
        dataset = load(data)
        chain, notice = dataset[chain], STARTER_NOTICE if dataset.origin == "starter" else ""
    check_size(len(chain) + 1, size)
    pictures = chain_pictures(chain, view, size)
    tiles = [(picture, caption(chain, turn)) for turn, picture in enumerate(pictures)]
    if kind in ANIMATIONS:
        animate([[tile] for tile in tiles], out, size)
    else:
        columns = min(range(6, 3, -1), key=lambda count: -len(tiles) % count) if len(tiles) > 7 else len(tiles)
        rows = [tiles[start : start + columns] for start in range(0, len(tiles), columns)]
        style.save_figure(sheet(rows, title=chain.id, notice=notice, size=size), out)
    return Path(out)


def check_size(count: int, size: int) -> None:
    if size < 32 or count * size**2 > MAX_PIXELS:
        raise EditHeroError(
            f"{count} pictures can be 32 to {int((MAX_PIXELS / count) ** 0.5)} pixels wide, not {size}."
        )


def sheet(
    rows: Sequence[Sequence[Tile]],
    *,
    size: int,
    title: str = "",
    notice: str = "",
    labels: Sequence[str] = (),
    legend: Mapping[str, str] | None = None,
    caption_lines: int = 0,
) -> Figure:
    """A figure of captioned pictures, all `size` pixels wide and of one height.

    `labels` stand beside the rows, `legend` names colours, and each row has room for at least `caption_lines`.
    """
    columns, keys = max(map(len, rows)), list((legend or {}).items())
    title = textwrap.shorten(one_line(title), 21 * columns, placeholder="…")
    captions = [[_wrapped(words) for _, words in row] for row in rows]
    tall = next(_SIDE * len(p) / p.shape[1] for row in rows for p, _ in row if not isinstance(p, str))
    heights = [tall + _GAP + _LINE * max(caption_lines, *map(len, row)) for row in captions]
    left, top = _GAP + (2.5 * _LINE if labels else 0), _GAP + (2 * _LINE if title else 0)
    width = left + columns * (_SIDE + _GAP)
    keys_across = max(int((width - left) / _KEY), 1)
    footer_lines = math.ceil(len(keys) / keys_across) + (1 if keys or notice else 0)
    height = top + sum(heights) + _LINE * footer_lines
    with style.canvas(width, height, dpi=size / _SIDE) as (figure, axes):
        axes.text(left, _GAP, title, va="top", weight="bold")
        axes.text(width - _GAP, height - _GAP / 2, notice, ha="right", va="bottom", color=style.MUTED, size=7)
        for index, row in enumerate(rows):
            if labels:
                label = textwrap.fill(labels[index], int(12 * tall))
                axes.text(left / 2, top + tall / 2, label, rotation=90, ha="center", va="center", weight="bold")
            for column, (picture, _) in enumerate(row):
                x = left + column * (_SIDE + _GAP)
                if isinstance(picture, str):
                    words = "\n".join(_wrapped(picture))
                    axes.text(x + _SIDE / 2, top + tall / 2, words, ha="center", va="center", color=style.MUTED, size=8)
                else:
                    style.place(axes, picture, x, top, _SIDE, tall)
                axes.text(x + _SIDE / 2, top + tall, "\n".join(captions[index][column]), ha="center", va="top", size=8)
            top += heights[index]
        for index, (name, color) in enumerate(keys):
            line, column = divmod(index, keys_across)
            x, y = left + _GAP + column * _KEY, top + (line + 0.3) * _LINE
            axes.plot(x, y, "s", color=color, markersize=7)
            axes.text(x + 1.5 * _GAP, y, name.capitalize(), va="center", size=8)
    return figure


def _wrapped(words: str) -> list[str]:
    return [
        line
        for part in words.split("\n", 2)
        for line in textwrap.wrap(one_line(part), _WIDTH, max_lines=6, placeholder="…")
    ]


def cropped(rows: Sequence[Sequence[Tile]]) -> list[list[Tile]]:
    """Without the empty lines above and below that all the pictures share. They stay at least half as tall as wide."""
    pictures = [picture for row in rows for picture, _ in row if not isinstance(picture, str)]
    used, size = np.flatnonzero(np.any([picture[..., 3].any(1) for picture in pictures], 0)), len(pictures[0])
    top, bottom = min(used[0] if len(used) else 0, size // 4), max(used[-1] + 1 if len(used) else size, size * 3 // 4)
    lines = slice(max(top - size // 40, 0), bottom + size // 40)
    return [[(tile if isinstance(tile, str) else tile[lines], words) for tile, words in row] for row in rows]


def animate(
    frames: Sequence[Sequence[Tile]],
    out: PathLike,
    size: int,
    titles: Sequence[str] = (),
    notice: str = "",
    legend: Mapping[str, str] | None = None,
) -> None:
    """Write a .gif or .webp with a row of tiles in each frame. All frames have one layout, so that nothing jumps."""
    lines = max(len(_wrapped(words)) for row in frames for _, words in row)
    first, *rest = (
        style.as_image(sheet([row], size=size, title=title, notice=notice, legend=legend, caption_lines=lines)).convert(
            "RGB"
        )
        for row, title in zip(frames, titles or [""] * len(frames))
    )
    with atomic_path(out) as scratch:
        first.save(scratch, Path(out).suffix[1:], save_all=True, append_images=rest, duration=1400, loop=0)
