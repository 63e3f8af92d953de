"""Describes parts that have no name by colour, shape and place, where that tells them from everything else."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from edithero_data.engine.assembly.solids import Solid, union_box
from edithero_data.engine.language.colors import distinct_colors, main_color, visible_colors
from edithero_data.engine.plan import Vector
from edithero_data.engine.vocabulary import PIECE, Label

NOTICEABLE = 0.05  # a smaller piece, in host diagonals, is not mistaken for another
MOST_ALIKE = 8  # that one description may cover
# Shapes that one person might call by the other's word.
_NEAR = [
    {"round", "disc-shaped", "ring-shaped", "cylindrical"},
    {"flat", "disc-shaped", "ring-shaped"},
    {"flat", "box-shaped"},
    {"long thin", "cylindrical"},
    {"long thin", "box-shaped"},
    {"long thin", "flat"},
    {"cone-shaped", "cylindrical"},
]


@dataclass(frozen=True)
class _Looks:
    solid: Solid
    color: str
    colors: set[str]  # all that cover a fair share
    shape: str
    places: list[str]  # where it plainly is, best first
    near: list[str]  # all that someone might say it is in


def describe(solids: Sequence[Solid], wanted: Sequence[int], front: Vector | None, figure: bool) -> dict[int, Label]:
    """Labels for those of the `wanted` solids that words can pick out, alone or with their twins.

    The solids are all the pieces of one host, and the first is its anchor. The limbs of a `figure` run into its trunk,
    so only a colour can mark one of those off.
    """
    box = union_box(list(solids))
    diagonal = float(np.linalg.norm(box[1] - box[0]))
    looks = {i: _looks(s, box, front) for i, s in enumerate(solids) if i == 0 or s.diagonal > NOTICEABLE * diagonal}
    labels: dict[int, Label] = {}
    anchor = looks.pop(0)
    for index in wanted:
        own = looks[index]
        # Without one of these, nobody could tell where it ends and the anchor begins.
        contrasts = all(distinct_colors(own.color, color) for color in anchor.colors)
        stands_out = contrasts or _protrudes(own.solid, anchor.solid)
        if figure and not contrasts:
            continue
        peers = {
            i
            for i, other in looks.items()
            if other.solid.diagonal > 0.55 * own.solid.diagonal and not distinct_colors(own.color, other.color)
        }
        for shape, place in product((own.shape, ""), (*own.places, "")):
            told = sum(map(bool, (own.color, shape, place)))
            if index in labels or told < 2 - (stands_out and bool(own.color)) or not (shape or stands_out):
                continue
            if not contrasts and not (place and (shape or place.startswith("at "))):
                continue  # in the anchor's own colour, vaguer words would fit a stretch of the anchor too
            alike = [i for i, other in looks.items() if _might_mean(other, own.color, shape, place)]
            large = [i for i in alike if looks[i].solid.diagonal > 0.55 * own.solid.diagonal]
            clear = contrasts or len(large) == len(alike) or len(large) == 1
            # Among others of its colour and size, it takes a shape and a plain place to be sure which is meant.
            clear &= peers <= set(large) or bool(shape and place.startswith("at "))
            if (
                clear
                and len(large) <= MOST_ALIKE
                and all(i in wanted and i not in labels and _fits(looks[i], own, place) for i in large)
            ):
                words = f"large {shape.removeprefix('long ')}".strip() if len(large) < len(alike) else shape
                labels |= dict.fromkeys(large, Label("part", PIECE, words, own.color, place))
    return labels


def shape_of(solid: Solid) -> str:
    """A word for a plain shape, or nothing."""
    points = solid.samples - solid.samples.mean(0)
    principal = np.linalg.eigh(points.T @ points)[1]
    # The artist's axes are best, unless the solid is tilted against them.
    axes = min(
        (np.eye(3), principal), key=lambda axes: np.ptp(points @ axes, axis=0).prod() * (1 + 0.2 * (axes is principal))
    )
    points = points @ axes
    points -= (points.min(0) + points.max(0)) / 2
    size = np.ptp(points, axis=0).clip(min=1e-6 * solid.diagonal + 1e-30)
    short, middle, long = np.sort(size)
    if long > 4 * middle:
        return "long thin"
    points /= size / 2
    if (
        (np.abs(points).max(1) > 0.92).mean() > 0.9
        and (np.sort(np.abs(points))[:, 1] > 0.8).mean() > 0.25
        and _cornered(points, size)
    ):
        return "flat" if short < 0.28 * middle else "box-shaped"
    if long < 1.4 * short and (np.abs(np.linalg.norm(points, axis=1) - 0.97) < 0.13).mean() > 0.9:
        return "round"
    for axis in np.argsort(size).tolist():
        across = [other for other in range(3) if other != axis]
        if size[across].min() > 0.85 * size[across].max() and (
            word := _turned(points, axis, size[axis] / size[across].max())
        ):
            return word
    return "flat" if short < 0.28 * middle else ""


def _cornered(points: np.ndarray, size: np.ndarray) -> bool:
    """Whether the outline is a rectangle from all three sides, not a circle from one."""
    return all(np.linalg.norm(np.delete(points, axis, 1), axis=1).max() > 1.22 for axis in range(3))


def _turned(points: np.ndarray, axis: int, length: float) -> str:
    """The word for points in [-1, 1] that lie round about an axis. `length` is in diameters."""
    flat, height = np.delete(points, axis, 1), points[:, axis]
    radius = np.linalg.norm(flat, axis=1)
    sector = ((np.arctan2(*flat.T) + np.pi) / (2 * np.pi) * 8).astype(int) % 8
    if radius.max() > 1.15 or min(radius[sector == s].max(initial=0) for s in range(8)) < 0.8:
        return ""
    if length < 0.4:
        return "ring-shaped" if radius.min() > 0.45 else "disc-shaped"
    widths = [radius[np.abs(height - level) <= 0.2].max(initial=0) for level in (-0.8, 0, 0.8)]
    if min(widths) > 0.8:
        return "cylindrical"
    return "cone-shaped" if min(widths[::2]) < 0.4 < widths[1] < 0.78 < max(widths[::2]) else ""


def _looks(solid: Solid, box: np.ndarray, front: Vector | None) -> _Looks:
    shares = visible_colors(solid)[1]
    colors = {color for color, share in shares.items() if share > 0.15}
    firm, loose = (_places(solid, box, front, slack) for slack in (0.0, 0.13))
    return _Looks(solid, main_color(shares), colors, shape_of(solid), firm, loose)


def _places(solid: Solid, box: np.ndarray, front: Vector | None, slack: float) -> list[str]:
    """Where in the host's box a solid lies, plainest first. `slack` lets in what might loosely be said."""
    size = (box[1] - box[0]).clip(min=1e-30)
    (low, high), offset = (solid.box[:, 1] - box[0, 1]) / size[1], (solid.centre - box.mean(0)) / size
    ahead = 0.0 if front is None else float(offset @ front)
    aside = np.abs(offset[[0, 2]]).max() if front is None else abs(offset @ np.cross((0, 1, 0), front))
    along = 0 if size[0] > size[2] else 2
    at_end = (
        front is None
        and size[along] > 1.5 * size[2 - along]
        and abs(offset[along]) > max(0.35 - slack, abs(offset[2 - along]))
    )
    tests = {
        "at the top": high > 0.9 - slack and offset[1] > 0.15 - slack,
        "at the bottom": low < 0.06 + slack and offset[1] < slack - 0.22,
        "at the front": ahead > 0.28 - slack,
        "at the back": ahead < slack - 0.28,
        "at the end": at_end,
        "on the side": aside > 0.3 - slack and (slack > 0 or not at_end),
        "in the upper half": low > 0.45 - 2 * slack and offset[1] > 0.1 - slack,
        "in the lower half": high < 0.65 + 2 * slack and offset[1] < slack - 0.1,
    }
    return [place for place, true in tests.items() if true]


def _protrudes(solid: Solid, anchor: Solid) -> bool:
    """Whether most of a solid is outside the anchor's box."""
    return bool(((solid.samples < anchor.box[0]) | (solid.samples > anchor.box[1])).any(1).mean() > 0.6)


def _fits(other: _Looks, own: _Looks, place: str) -> bool:
    """Whether another piece is its twin, of which the description is plainly true too."""
    return other.color == own.color and other.shape == own.shape and place in ("", *other.places)


def _might_mean(other: _Looks, color: str, shape: str, place: str) -> bool:
    """Whether someone could take a description to mean this piece, by stretching one of its words at most."""
    colored = not color or not all(distinct_colors(color, own) for own in other.color.split(" and "))
    shaped = shape in ("", other.shape) or any({shape, other.shape} <= near for near in _NEAR)
    exact = [
        not color or color in other.color.split(" and ") or color == other.color,
        shape in ("", other.shape),
        place in ("", *other.places),
    ]
    return colored and shaped and place in ("", *other.near) and exact.count(False) < 2
