"""Cuts a skinned figure into its trunk and limbs: by its joints' names, or where those say nothing, by its shape."""

import numpy as np
from scipy.spatial import KDTree

from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.ingest.cutting import component_labels, cut_apart, groups, neighbours, side_words
from edithero_data.engine.vocabulary import joint_part
from edithero_data.mesh import Node

NECK = 0.33  # the width of a limb's rim, squared, is under this share of its area; a hemisphere has 0.64
SMALLEST_LIMB = 0.12  # in the figure's diagonals
LARGEST_LIMB = 0.28  # of the figure's area; half as much again for what is on top, since a head can be large
LEVELS = np.linspace(0.3, 0.92, 24)  # where cuts are tried, from one side of the figure to the other


def split_limbs(node: Node, taken: set[str]) -> list[Node]:
    """The trunk, then each limb, named like "front left leg" or by a number. Those whose nouns are `taken` stay on."""
    if any(primitive.joints is None for primitive in node.primitives):
        return [node]
    parts = [joint_part(name) for name in node.joint_names]
    if not any(parts):
        owner = _limbs_by_shape(node)
        return cut_apart(node, owner, [str(number or "") for number in range(owner.max() + 1)])
    sides = [[] if part in ("head", "tail") else side_words(name) for part, name in zip(parts, node.joint_names)]
    limbs = ["" if part is None or part in taken else " ".join([*own, part]) for part, own in zip(parts, sides)]
    names = sorted({"", *limbs})
    joints = np.concatenate([p.joints for p in node.primitives if p.joints is not None])
    corners = np.array([names.index(limb) for limb in limbs])[joints][node.geometry[1]]
    return cut_apart(node, np.where(corners[:, 1] == corners[:, 2], corners[:, 1], corners[:, 0]), names)


def mirror_axis(solid: Solid) -> int:
    """The level axis, 0 or 2, across which a solid is more nearly symmetric."""
    tree = KDTree(solid.samples)

    def error(axis: int) -> float:
        mirrored = solid.samples.copy()
        mirrored[:, axis] = 2 * solid.centre[axis] - mirrored[:, axis]
        return float(tree.query(mirrored)[0].mean())

    return 2 if error(2) < 0.9 * error(0) else 0  # glTF's figures face along Z


def _limbs_by_shape(node: Node) -> np.ndarray:
    """(F,) each face's limb, or 0. A limb is what a plane cuts off through a rim that is narrow for its size."""
    solid = Solid(node)
    corners, centres = solid.triangles, solid.triangles.mean(1)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    face, corner, across = neighbours(node)
    rim_points, side = corners[face, corner], mirror_axis(solid)
    owner = np.zeros(len(corners), int)
    for axis, sign in ((1, -1), (side, 1), (side, -1), (2 - side, 1), (2 - side, -1), (1, 1)):
        height, found = sign * centres[:, axis], []
        for level in height.min() + LEVELS * np.ptp(height):
            beyond = height > level
            group = groups(len(corners), np.column_stack([face, across])[beyond[face] & beyond[across]])
            cut = beyond[face] & ~beyond[across]
            for number in np.unique(group[face[cut]]):
                members = group == number
                area, points = areas[members].sum(), corners[members].reshape(-1, 3)
                narrowness = np.ptp(rim_points[cut & members[face]], axis=0).max() ** 2 / (area + 1e-300)
                largest = LARGEST_LIMB * areas.sum() * (1.5 if (axis, sign) == (1, 1) else 1)
                if (
                    narrowness < NECK
                    and area < largest
                    and np.ptp(points, axis=0).max() > SMALLEST_LIMB * solid.diagonal
                ):
                    # Of two cuts through one limb, the one that takes more is the better, unless it is much wider.
                    found.append((narrowness / np.sqrt(area), members))
        for _, members in sorted(found, key=lambda pair: pair[0]):
            if not owner[members].any():
                owner[members] = owner.max() + 1
    components = component_labels(node)
    cut_up = np.isin(components, components[owner > 0])
    if cut_up.any():  # loose eyes and claws go with the limb that they sit on
        nearest = owner[cut_up][KDTree(centres[cut_up]).query(centres)[1]]
        for number in np.unique(components[~cut_up]):
            owner[components == number] = np.bincount(nearest[components == number]).argmax()
    return owner
