"""Decides which skin joints move a limb: by their names, or where those say nothing, by where their skin lies."""

import numpy as np
from scipy.spatial import KDTree

from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.ingest.cutting import face_joints, groups, neighbours, side_words
from edithero_data.engine.vocabulary import joint_part
from edithero_data.mesh import Node

NECK = 5.0  # a limb's rim, squared, is under this many times its area; a hemisphere has 6.3, and a flat patch 12.6
SMALLEST_LIMB = 0.13  # in the figure's diagonals


def limb_names(node: Node, taken: set[str]) -> list[str]:
    """For each joint, the limb that it moves: "front left leg", a number if it has no name, or "" for the trunk.

    Limbs whose nouns are `taken` by other nodes stay with the trunk.
    """
    parts = [joint_part(name) for name in node.joint_names]
    if not any(parts):
        return [str(number or "") for number in _limbs_by_place(node)]
    sides = [[] if part in ("head", "tail") else side_words(name) for part, name in zip(parts, node.joint_names)]
    return ["" if part is None or part in taken else " ".join([*own, part]) for part, own in zip(parts, sides)]


def mirror_axis(solid: Solid) -> int:
    """The level axis, 0 or 2, across which a solid is more nearly symmetric."""
    tree = KDTree(solid.samples)

    def error(axis: int) -> float:
        mirrored = solid.samples.copy()
        mirrored[:, axis] = 2 * solid.centre[axis] - mirrored[:, axis]
        return float(tree.query(mirrored)[0].mean())

    return 2 if error(2) < 0.9 * error(0) else 0  # glTF's figures face along Z


def _limbs_by_place(node: Node) -> list[int]:
    """Limbs lie to one side of the mirror plane, or on it beyond the trunk, and join the rest by a narrow rim."""
    solid, joint, count = Solid(node), face_joints(node, np.arange(len(node.joint_names))), len(node.joint_names)
    corners = solid.triangles
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    area = np.bincount(joint, areas, count)
    low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    np.minimum.at(low, joint, corners.min(1))
    np.maximum.at(high, joint, corners.max(1))
    used = area > 0
    low[~used] = high[~used] = solid.centre
    middle, axis = (low + high) / 2, mirror_axis(solid)
    face, corner, across = neighbours(node)
    rims = np.zeros((count, count))
    lengths = np.linalg.norm(corners[face, corner] - corners[face, (corner + 1) % 3], axis=1)
    np.add.at(rims, (joint[face], joint[across]), lengths)
    np.fill_diagonal(rims, 0)
    overlap = (low[:, None] <= high + 0.01 * solid.diagonal).all(2)
    loose = rims.sum(1) == 0  # rigid segments, which share no edge with another joint's
    meets = ((rims > 0) | (overlap & overlap.T & (loose | loose[:, None]))) & used & used[:, None]

    def narrowed(members: np.ndarray) -> np.ndarray:
        """The joints that are left after giving the trunk those that make the rim wide."""
        while members.any() and rims[members][:, ~members].sum() ** 2 > NECK * area[members].sum():
            members = members & (np.arange(count) != np.where(members, rims[:, ~members].sum(1), -1).argmax())
        extent = np.linalg.norm(high[members].max(0) - low[members].min(0)) if members.any() else 0
        return members & (extent > SMALLEST_LIMB * solid.diagonal)

    offset = middle[:, axis] - solid.centre[axis]
    side = np.sign(offset) * (np.abs(offset) > 0.3 * (high - low)[:, axis] + 0.01 * solid.diagonal)
    central = used & (side == 0)
    if not central.any():
        return [0] * count
    group = groups(count, np.argwhere(meets & (side == side[:, None]) & (side != 0)))
    limbs = [limb for number in np.unique(group[side != 0]) if (limb := narrowed(group == number)).any()]
    along = middle[:, np.ptp(middle[central], axis=0).argmax()]
    # The trunk reaches from the first to the last limb. Without limbs, it is the joint with the most skin.
    stout = [limb for limb in limbs if area[limb].sum() > 0.015 * area.sum()]
    roots = [
        np.where(central, -np.abs(along - along[limb & meets[:, ~limb].any(1)].mean()), -np.inf).argmax()
        for limb in stout
        if (limb & meets[:, ~limb].any(1)).any()
    ]
    trunk = along[roots or [np.where(central, area, 0).argmax()]]
    free = used & ~np.any([np.zeros(count, bool), *stout], axis=0)
    ends = [
        narrowed(free & beyond & (central | ~meets[:, central & ~beyond].any(1)))
        for beyond in (along < trunk.min(), along > trunk.max())
    ]
    numbers = np.zeros(count, int)
    for number, members in enumerate([*limbs, *ends], 1):  # an ear goes with its head
        numbers[members] = number
    return list(numbers.tolist())
