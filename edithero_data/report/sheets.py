"""Grids of pictures: a chain as a contact sheet or an animation, and the layout that method grids share."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, atomic_path
from edithero_data.core.tables import one_line
from edithero_data.dataset.chain import Chain, caption
from edithero_data.dataset.display import chain_pictures
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.storage.schema import STARTER_NOTICE
from edithero_data.report import style

ANIMATIONS = ("gif", "webp")
MAX_PIXELS = 200_000_000  # of all the pictures in one file
_SIDE, _LINE, _GAP = 1.6, 0.15, 0.08  # inches: a picture, a line of text, and the space between cells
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
    legend: dict[str, str] | None = None,
) -> Any:
    """A figure of captioned pictures, all `size` pixels wide and of one height.

    `labels` stand beside the rows, and `legend` names colours.
    """
    title = textwrap.shorten(one_line(title), 21 * max(map(len, rows)), placeholder="…")
    captions = [[_wrapped(words) for _, words in row] for row in rows]
    tall = next(_SIDE * len(p) / p.shape[1] for row in rows for p, _ in row if not isinstance(p, str))
    heights = [tall + _GAP + _LINE * max(map(len, row)) for row in captions]
    left, top = _GAP + (2.5 * _LINE if labels else 0), _GAP + (2 * _LINE if title else 0)
    width, height = (
        left + max(map(len, rows)) * (_SIDE + _GAP),
        top + sum(heights) + _LINE * (len(legend or ()) + 1 if legend or notice else 0),
    )
    with style.figure(width, height) as figure:
        figure.set_layout_engine("none")
        figure.set_dpi(size / _SIDE)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
        axes.set_axis_off()
        axes.text(left, _GAP, title, va="top", weight="bold")
        axes.text(width - _GAP, height - _GAP / 2, notice, ha="right", va="bottom", color=style.MUTED, size=7)
        for index, row in enumerate(rows):
            if labels:
                label = "\n".join(textwrap.wrap(labels[index], int(12 * tall)))
                axes.text(left / 2, top + tall / 2, label, rotation=90, ha="center", va="center", weight="bold")
            for column, (picture, _) in enumerate(row):
                x = left + column * (_SIDE + _GAP)
                if isinstance(picture, str):
                    words = "\n".join(_wrapped(picture))
                    axes.text(x + _SIDE / 2, top + tall / 2, words, ha="center", va="center", color=style.MUTED, size=8)
                else:
                    axes.imshow(picture, extent=(x, x + _SIDE, top + tall, top), aspect="auto", interpolation="none")
                axes.text(x + _SIDE / 2, top + tall, "\n".join(captions[index][column]), ha="center", va="top", size=8)
            top += heights[index]
        for line, (name, color) in enumerate((legend or {}).items(), 1):
            axes.plot(left + _GAP, top + line * _LINE, "s", color=color, markersize=7)
            axes.text(left + 3 * _GAP, top + line * _LINE, name.capitalize(), va="center", size=8)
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
    frames: Sequence[Sequence[Tile]], out: PathLike, size: int, titles: Sequence[str] = (), **options: Any
) -> None:
    """Write a .gif or .webp with a row of tiles in each frame. `options` go to `sheet`."""
    drawn = [
        style.as_image(sheet([row], size=size, title=title, **options))
        for row, title in zip(frames, titles or [""] * len(frames))
    ]
    pages = [PIL.Image.new("RGB", max(image.size for image in drawn), "white") for _ in drawn]
    for page, image in zip(pages, drawn):
        page.paste(image)
    with atomic_path(out) as scratch:
        pages[0].save(scratch, Path(out).suffix[1:], save_all=True, append_images=pages[1:], duration=1400, loop=0)
