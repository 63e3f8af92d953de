"""Finds free level faces under open sky, and stands new things on them at a size that suits the host."""

import random
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from edithero_data.engine.assembly.scene import Scene
from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.ingest.library import Item
from edithero_data.engine.planning.placement import YAWS, foot, pose_of, wear
from edithero_data.engine.vocabulary import SURFACES
from edithero_data.geometry.contacts import cast

CELLS = 56
LEVEL = 0.93  # the least cosine between a supporting face and the vertical
SMALLEST, LARGEST = 0.17, 0.5  # an addition's diagonal, in host diagonals
EXAGGERATION = 2.2  # how far from its true size a thing may be scaled, to be seen or to fit


@dataclass(frozen=True)
class Relief:
    """The scene from above. Arrays are (CELLS, CELLS), indexed [x, z]."""

    corner: np.ndarray  # the middle of cell (0, 0), as (x, z)
    pitch: float
    height: np.ndarray  # far below the scene where there is nothing
    owner: np.ndarray  # the number of the slot whose level face is on top, or -1


def takes(scene: Scene, slot: str) -> tuple[str, ...]:
    """The kinds of thing that may stand on a slot."""
    occupant = scene.slots[slot]
    if scene.host.kind == "person":
        hatted = any(other.label.kind == "hat" for other in scene.slots.values())
        return ("hat",) if occupant.label.noun == "head" and not hatted else ()
    if slot == scene.anchor or occupant.label.noun in SURFACES:
        return tuple(scene.host.traits.takes)
    return tuple(occupant.label.traits.takes) if occupant.label.kind == "building" else ()


def open_supports(scene: Scene) -> dict[str, int]:
    """The slots that take additions, with the number of free cells on each."""
    relief, names = _relief(scene), list(scene.slots)
    counts = np.bincount(relief.owner.ravel() + 1, minlength=len(names) + 1)[1:].tolist()
    if scene.host.kind == "person":
        counts = [CELLS] * len(names)  # a hat needs no level face
    return {name: count for name, count in zip(names, counts) if count >= 12 and takes(scene, name)}


def fit_addition(scene: Scene, support: str, item: Item, solid: Solid, rng: random.Random) -> np.ndarray | None:
    """The (4, 4) pose that stands `item` on a slot. None if no free face has room for it at a sensible size."""
    ahead = np.array(scene.front or (0, 0, 1), float)
    turns = sorted(YAWS, key=lambda yaw: -float(yaw @ np.array(item.front or (0, 0, 1), float) @ ahead))
    if item.label.kind == "hat":
        return wear(scene.slots[support].solid, solid, turns[0], scene.diagonal)
    true = _true_diagonal(scene, item, solid)
    largest = float(
        np.clip(
            true, SMALLEST * scene.diagonal * (1 if scene.host.kind == "ground" else 1.25), LARGEST * scene.diagonal
        )
    )
    for shrink in (1.0, 0.8, 0.64):
        diagonal = largest * shrink
        if diagonal < 0.99 * SMALLEST * scene.diagonal or not true / EXAGGERATION <= diagonal <= true * EXAGGERATION:
            continue
        for turn in turns[: 1 if item.label.kind in ("device", "appliance", "toy") else 2]:
            linear = turn * diagonal / solid.diagonal
            pose = pose_of(linear, foot(solid).mean(0), np.zeros(3))
            spot = free_spot(scene, support, solid.posed(pose), rng)
            if spot is not None:
                pose[:3, 3] += spot
                return pose
    return None


def free_spot(scene: Scene, support: str, solid: Solid, rng: random.Random) -> np.ndarray | None:
    """Where on a slot to stand a solid whose foot is at the origin, so that it is carried and touches nothing else."""
    relief, base = _relief(scene), foot(solid)
    reach = np.abs(solid.box).max(0)[[0, 2]]
    carried = np.maximum(base[1, [0, 2]], 0.3 * reach)
    body, sole = (
        tuple(2 * np.ceil(half / relief.pitch).astype(int) + 1) for half in (reach + scene.tolerance, carried * 0.9)
    )
    level = relief.owner == list(scene.slots).index(support)
    if scene.host.kind == "car" and scene.front is not None:  # loads go on the roof or in the back, not on the bonnet
        car = scene.slots[scene.anchor].solid
        ahead = (
            np.moveaxis(np.indices(level.shape), 0, 2) * relief.pitch + relief.corner - car.centre[::2]
        ) @ scene.front[::2]
        level &= (ahead < 0) | (relief.height > car.box[1, 1] - 0.15 * car.size[1])
    lowest = ndimage.minimum_filter(np.where(level, relief.height, -np.inf), sole, mode="constant", cval=-np.inf)
    highest = ndimage.maximum_filter(relief.height, body, mode="nearest")
    free = highest - lowest < 0.8 * scene.tolerance
    if not free.any():
        return None
    room = ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1]
    x, z = rng.choice(np.argwhere(room >= 0.6 * room.max()).tolist())
    y = (lowest[x, z] + highest[x, z]) / 2 - 0.1 * scene.tolerance
    return np.array([relief.corner[0] + x * relief.pitch, y, relief.corner[1] + z * relief.pitch])


def _true_diagonal(scene: Scene, item: Item, solid: Solid) -> float:
    """The size that the thing would have beside the real host, or a modest one if either is unknown."""
    if not item.label.metres or not scene.host.metres:
        return 0.25 * scene.diagonal
    return item.label.metres / scene.metres(1) * solid.diagonal / float(solid.size.max())


def _relief(scene: Scene) -> Relief:
    if "relief" not in scene.memo:
        low, high = scene.box
        pitch = float((high - low)[[0, 2]].max()) / CELLS or scene.diagonal
        corner = ((low + high) / 2)[[0, 2]] - pitch * (CELLS - 1) / 2
        x, z = np.indices((CELLS, CELLS)).reshape(2, -1) * pitch + corner[:, None]
        sky = high[1] + scene.diagonal
        points = np.column_stack([x, np.full_like(x, sky), z])
        depth, owner = np.full(len(points), 10 * scene.diagonal), np.full(len(points), -1)
        for number, solid in enumerate(scene.solids(scene.slots)):
            reach, cosine = (values[:, 0] for values in cast(points, solid.triangles, 1))
            nearer = reach < depth
            depth[nearer], owner[nearer] = reach[nearer], np.where(np.abs(cosine[nearer]) > LEVEL, number, -1)
        scene.memo["relief"] = Relief(corner, pitch, (sky - depth).reshape(CELLS, CELLS), owner.reshape(CELLS, CELLS))
    return scene.memo["relief"]
