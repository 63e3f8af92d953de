"""Describes parts that have no name by colour, shape and place, where that tells them from everything else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edithero_data.engine.assembly.solids import Solid, union_box
from edithero_data.engine.language.colors import distinct_colors, main_color, visible_colors
from edithero_data.engine.plan import Vector
from edithero_data.engine.vocabulary import PIECE, Label

NOTICEABLE = 0.05  # a smaller piece, in host diagonals, is not mistaken for another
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
    place: str
    places: set[str]  # all that someone might say it is in


def describe(solids: Sequence[Solid], wanted: Sequence[int], front: Vector | None) -> dict[int, Label]:
    """Labels for those of the `wanted` solids that words can pick out, alone or with their twins.

    The solids are all the pieces of one host, and the first is its anchor.
    """
    box = union_box(list(solids))
    diagonal = float(np.linalg.norm(box[1] - box[0]))
    looks = {i: _looks(s, box, front) for i, s in enumerate(solids) if i == 0 or s.diagonal > NOTICEABLE * diagonal}
    labels = {}
    for index in wanted:
        own = looks[index]
        stands_out = all(distinct_colors(own.color, color) for color in looks[0].colors)
        if not stands_out and not (own.shape and (own.color or own.place)):
            continue  # nobody could tell where it ends and the anchor begins
        twins = {i for i, other in looks.items() if _twins(own, other)}
        rivals = [other for i, other in looks.items() if i and i not in twins and _might_mean(own, other)]
        if twins <= set(wanted) and all(other.solid.diagonal < 0.55 * own.solid.diagonal for other in rivals):
            place = own.place if len({looks[i].place for i in twins}) == 1 else ""
            if place == own.place or not any(_might_mean(own, o, "") for i, o in looks.items() if i and i not in twins):
                labels[index] = (
                    twins,
                    Label("part", PIECE, f"large {own.shape}".strip() if rivals else own.shape, own.color, place),
                )
    return {
        index: label
        for index, (twins, label) in labels.items()
        if all(twin in labels and labels[twin][1] == label for twin in twins)
    }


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
        return "flat" if short < 0.2 * middle else "box-shaped"
    if long < 1.4 * short and (np.abs(np.linalg.norm(points, axis=1) - 0.97) < 0.13).mean() > 0.9:
        return "round"
    for axis in np.argsort(size).tolist():
        across = [other for other in range(3) if other != axis]
        if size[across].min() > 0.85 * size[across].max() and (
            word := _turned(points, axis, size[axis] / size[across].max())
        ):
            return word
    return "flat" if short < 0.2 * middle else ""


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
    return _Looks(solid, main_color(shares), colors, shape_of(solid), next(iter(firm), ""), set(loose))


def _places(solid: Solid, box: np.ndarray, front: Vector | None, slack: float) -> list[str]:
    """Where in the host's box a solid lies, plainest first. `slack` lets in what might loosely be said."""
    size = (box[1] - box[0]).clip(min=1e-30)
    (low, high), offset = (solid.box[:, 1] - box[0, 1]) / size[1], (solid.centre - box.mean(0)) / size
    ahead = 0.0 if front is None else float(offset @ front)
    aside = np.abs(offset[[0, 2]]).max() if front is None else abs(offset @ np.cross((0, 1, 0), front))
    tests = {
        "at the top": high > 0.9 - slack and offset[1] > 0.15 - slack,
        "at the bottom": low < 0.06 + slack and offset[1] < slack - 0.22,
        "at the front": ahead > 0.28 - slack,
        "at the back": ahead < slack - 0.28,
        "on the side": aside > 0.3 - slack,
    }
    return [place for place, true in tests.items() if true]


def _twins(one: _Looks, other: _Looks) -> bool:
    sizes = np.sort(one.solid.size), np.sort(other.solid.size)
    return (one.color, one.shape) == (other.color, other.shape) and np.allclose(*sizes, atol=0.15 * one.solid.diagonal)


def _might_mean(own: _Looks, other: _Looks, place: str | None = None) -> bool:
    """Whether the words for one piece would fit another too."""
    place = own.place if place is None else place
    color = not all(distinct_colors(own.color, color) for color in other.colors) or not other.colors
    shape = own.shape in ("", other.shape) or any({own.shape, other.shape} <= near for near in _NEAR)
    return color and shape and (not place or place in other.places)
