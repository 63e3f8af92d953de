"""Which parts may be trained on: none that a test chain could be answered with."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from edithero_data.mesh import Node

Shape = tuple[float, ...]
# Loose enough for a part that was posed far from the origin and rounded to float32.
SHAPE_TOLERANCE = 2e-3


def shape_signature(node: Node) -> Shape:
    """The triangle count and five moments, none of which depends on a similarity pose, a mirror, order or seams."""
    positions, faces = node.geometry
    corners = np.ascontiguousarray(positions[faces.T].transpose(2, 0, 1), np.float64)  # (axis, corner, face)
    points = corners.reshape(3, -1)
    points -= points.mean(1, keepdims=True)
    points /= np.sqrt((points**2).sum(0).mean()) or 1
    spread = np.linalg.eigvalsh(np.einsum("in,jn->ij", points, points) / points.shape[1])
    radii = np.sqrt((points**2).sum(0))
    edges = np.sqrt(((corners - np.roll(corners, 1, axis=1)) ** 2).sum(0))
    moments = [*np.sqrt(np.abs(spread[:2])), radii.mean(), np.cbrt((radii**3).mean()), edges.mean()]
    return (float(len(faces)), *(round(float(value), 6) + 0.0 for value in moments))


class KnownShapes:
    """Shape signatures, matched within the tolerance: `shape in KnownShapes(shapes)`."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        groups = defaultdict(set)
        for shape in shapes:
            groups[shape[0]].add(tuple(shape[1:]))
        self._moments = {count: np.array(sorted(moments)).T.copy() for count, moments in groups.items()}

    def __contains__(self, shape: Shape) -> bool:
        moments = self._moments.get(shape[0])
        if moments is None:
            return False
        low, high = np.searchsorted(moments[0], [shape[1] - SHAPE_TOLERANCE, shape[1] + SHAPE_TOLERANCE])
        return bool((np.abs(moments[:, low:high].T - shape[1:]) <= SHAPE_TOLERANCE).all(1).any())


def held_out_parts(parts: Mapping[str, Mapping[str, Any]], used: Collection[str], sources: Collection[str]) -> set[str]:
    """The ids that belong in `test`.

    `parts` maps an id to its `shape` and its `sources` (every object that has it; None for an unknown one). `used` and
    `sources` are the parts and further source objects that test chains draw on.
    """
    objects = {None, *sources, *(source for id in used for source in parts[id]["sources"])}
    held = {id for id, part in parts.items() if id in used or not objects.isdisjoint(part["sources"])}
    shapes = KnownShapes(parts[id]["shape"] for id in held)
    return held | {id for id, part in parts.items() if id not in held and part["shape"] in shapes}
