"""Finds where a host has room for new things, and poses them there at a size that suits it."""

import random
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.assembly.state import Assembly
from edithero_data.engine.ingest.library import Item
from edithero_data.engine.planning.attachments import hang, perch
from edithero_data.engine.planning.placement import YAWS, foot, pose_of, wear
from edithero_data.engine.vocabulary import ANIMALS, SURFACES
from edithero_data.geometry.contacts import cast

CELLS = 56
LEVEL = 0.93  # the least cosine between a supporting face and the vertical
SMALLEST, LARGEST = 0.17, 0.5  # an addition's diagonal, in host diagonals
EXAGGERATION = 2.2  # how far from its true size a thing may be scaled, to be seen or to fit
PERCHING = ("flag", "beacon", "garnish")  # kinds that may stand on a slope of any host


@dataclass(frozen=True)
class HeightMap:
    """A state from above. Arrays are (CELLS, CELLS), indexed [x, z]."""

    corner: np.ndarray  # the middle of cell (0, 0), as (x, z)
    pitch: float
    height: np.ndarray  # far below the host where there is nothing
    owner: np.ndarray  # the number of the slot whose level face is on top, or -1


def takes(state: Assembly, slot: str) -> tuple[str, ...]:
    """The kinds of thing that may stand on a slot."""
    occupant = state.slots[slot]
    if state.host.kind in ("person", *ANIMALS):
        everything = (state.slots | state.absent).values()
        if any(other.label.kind == "hat" for other in everything) and occupant.label.noun == "head":
            return ()
        if occupant.label.noun == "head":
            return () if any(state.beneath(name) == [slot] for name in state.slots) else ("hat",)
        return tuple(kind for kind in state.host.traits.takes if kind != "hat") if slot == state.anchor else ()
    if slot == state.anchor or occupant.label.noun in SURFACES:
        return tuple(state.host.traits.takes)
    return tuple(occupant.label.traits.takes) if occupant.label.kind == "building" else ()


def hangs(state: Assembly, slot: str) -> tuple[str, ...]:
    """The nouns for what may be fixed to a slot's side."""
    label = state.slots[slot].label
    if state.host.kind == "person":
        return tuple(state.host.traits.hangs) if label.noun == "arm" else ()
    return tuple(state.host.traits.hangs if slot == state.anchor else label.traits.hangs)


def open_supports(state: Assembly) -> dict[str, int]:
    """The slots that take additions, with the number of free level cells on each. Curves and sides count for a few."""
    heights, names = _height_map(state), list(state.slots)
    counts = np.bincount(heights.owner.ravel() + 1, minlength=len(names) + 1)[1:].tolist()
    return {name: max(count, CELLS) for name, count in zip(names, counts) if takes(state, name) or hangs(state, name)}


def fit_addition(state: Assembly, support: str, item: Item, solid: Solid, rng: random.Random) -> np.ndarray | None:
    """The (4, 4) pose that stands `item` on a slot: on a level face if one has room, else on a slope or a curve."""
    ahead = np.array(state.front or (0, 0, 1), float)
    turns = sorted(YAWS, key=lambda yaw: -float(yaw @ np.array(item.front or (0, 0, 1), float) @ ahead))
    if item.label.kind == "hat":
        return wear(state.slots[support].solid, solid, item.label.noun, turns[0], state.diagonal)
    diagonals = _diagonals(state, item, solid)
    for diagonal in diagonals:
        for turn in turns[: 1 if item.label.kind in ("device", "appliance", "toy") else 2]:
            pose = pose_of(turn * diagonal / solid.diagonal, foot(solid).mean(0), np.zeros(3))
            spot = free_spot(state, support, solid.posed(pose), rng)
            if spot is not None:
                pose[:3, 3] += spot
                return pose
    if item.label.kind in PERCHING or state.host.kind in ANIMALS:
        poses = (perch(state, support, solid, turns[0] * diagonal / solid.diagonal, rng) for diagonal in diagonals)
        return next((pose for pose in poses if pose is not None), None)
    return None


def fit_hanging(
    state: Assembly, support: str, item: Item, solid: Solid, view: np.ndarray, rng: random.Random
) -> np.ndarray | None:
    """The pose that fixes `item` to a side of a slot that is seen from the direction `view`."""
    poses = (hang(state, support, item, solid, share * state.diagonal, view, rng) for share in (0.28, 0.22, SMALLEST))
    return next((pose for pose in poses if pose is not None), None)


def _diagonals(state: Assembly, item: Item, solid: Solid) -> list[float]:
    """The sizes at which a thing could be seen and would still look natural, largest first."""
    true, least = _true_diagonal(state, item, solid), SMALLEST * state.diagonal
    largest = float(np.clip(true, least * (1 if state.host.kind == "ground" else 1.25), LARGEST * state.diagonal))
    sizes = [largest * shrink for shrink in (1.0, 0.8, 0.64)]
    return [size for size in sizes if size >= 0.99 * least and true / EXAGGERATION <= size <= true * EXAGGERATION]


def free_spot(state: Assembly, support: str, solid: Solid, rng: random.Random) -> np.ndarray | None:
    """Where on a slot to stand a solid whose foot is at the origin, so that it is carried and touches nothing else."""
    heights, base = _height_map(state), foot(solid)
    reach = np.abs(solid.box).max(0)[[0, 2]]
    carried = np.maximum(base[1, [0, 2]], 0.3 * reach)
    body, sole = (
        tuple(2 * np.ceil(half / heights.pitch).astype(int) + 1) for half in (reach + state.tolerance, carried * 0.9)
    )
    level = heights.owner == list(state.slots).index(support)
    if state.host.kind == "car" and state.front is not None:  # loads go on the roof or in the back, not on the bonnet
        car = state.slots[state.anchor].solid
        ahead = (
            np.moveaxis(np.indices(level.shape), 0, 2) * heights.pitch + heights.corner - car.centre[::2]
        ) @ state.front[::2]
        level &= (ahead < 0) | (heights.height > car.box[1, 1] - 0.15 * car.size[1])
    lowest = ndimage.minimum_filter(np.where(level, heights.height, -np.inf), sole, mode="constant", cval=-np.inf)
    highest = ndimage.maximum_filter(heights.height, body, mode="nearest")
    free = highest - lowest < 0.8 * state.tolerance
    if not free.any():
        return None
    room = ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1]
    x, z = rng.choice(np.argwhere(room >= 0.6 * room.max()).tolist())
    y = (lowest[x, z] + highest[x, z]) / 2 - 0.1 * state.tolerance
    return np.array([heights.corner[0] + x * heights.pitch, y, heights.corner[1] + z * heights.pitch])


def _true_diagonal(state: Assembly, item: Item, solid: Solid) -> float:
    """The size that the thing would have beside the real host, or a modest one if either is unknown."""
    if not item.label.metres or not state.host.metres:
        return 0.25 * state.diagonal
    return item.label.metres / state.metres(1) * solid.diagonal / float(solid.size.max())


def _height_map(state: Assembly) -> HeightMap:
    if "heights" not in state.memo:
        low, high = state.box
        pitch = float((high - low)[[0, 2]].max()) / CELLS or state.diagonal
        corner = ((low + high) / 2)[[0, 2]] - pitch * (CELLS - 1) / 2
        x, z = np.indices((CELLS, CELLS)).reshape(2, -1) * pitch + corner[:, None]
        sky = high[1] + state.diagonal
        points = np.column_stack([x, np.full_like(x, sky), z])
        depth, owner = np.full(len(points), 10 * state.diagonal), np.full(len(points), -1)
        for number, solid in enumerate(state.solids(state.slots)):
            reach, cosine = (values[:, 0] for values in cast(points, solid.triangles, 1))
            nearer = reach < depth
            depth[nearer], owner[nearer] = reach[nearer], np.where(np.abs(cosine[nearer]) > LEVEL, number, -1)
        state.memo["heights"] = HeightMap(
            corner, pitch, (sky - depth).reshape(CELLS, CELLS), owner.reshape(CELLS, CELLS)
        )
    return state.memo["heights"]
