"""The shapes that `match` tries for a new part, each in a form that is quick to pose many times."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Node
from edithero_data.mesh.model import similarity
from edithero_data.mesh.shapes import box, cylinder, lathe, sphere

POINTS = 160
CLUSTERS = 20  # along each side: vertices that share a cell are merged for the search


@dataclass(frozen=True, eq=False)
class Candidate:
    """Everything but `sides` is stretched to the unit box around the origin."""

    node: Node
    sides: np.ndarray  # (3,) of its own box
    vertices: np.ndarray  # (V, 3) float64 and
    faces: np.ndarray  # (F, 3) int32 of a coarse copy
    points: np.ndarray  # (POINTS, 3) on its surface
    merit: float = 0.0  # how much it is preferred, against an IoU
    stiffness: float = 1.0  # how much it matters that it keeps its proportions
    turns: int = 4  # how many quarter turns differ

    @classmethod
    def of(cls, node: Node) -> "Candidate":
        sides = np.ptp(node.bounds, axis=0)
        sides = sides.clip(1e-3 * sides.max() + 1e-30)
        unit = node.transformed(np.diag([*(1 / sides), 1]) @ similarity(1, -node.bounds.mean(0)))
        positions, faces = unit.geometry
        cells = np.rint(positions.clip(-0.5, 0.5) * CLUSTERS) @ (1, 2 * CLUSTERS, 4 * CLUSTERS**2)
        _, merged, counts = np.unique(cells, return_inverse=True, return_counts=True)
        vertices = np.column_stack([np.bincount(merged, column) / counts for column in positions.T])
        coarse = np.unique(np.sort(merged[faces], 1), axis=0).astype(np.int32)
        coarse = coarse[(np.diff(coarse) > 0).all(1)]
        points = sample_surface(*node.geometry, POINTS).points
        return cls(unit, sides, vertices, coarse, (points - node.bounds.mean(0)) / sides)


@cache
def plain_solids() -> list[Candidate]:
    """For when no part fits. They may be stretched freely."""
    lying = np.array([[0.0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    shapes = [
        (box(1, 1, 1), 1, 0.15),
        (cylinder(0.5, 1), 1, 0.3),
        (cylinder(0.5, 0.2), 1, 0.3),
        (box(1, 0.15, 1), 1, 0.15),
        (cylinder(0.5, 0.4).transformed(lying), 2, 0.3),
        (box(1, 0.6, 0.2), 2, 0.15),
        (sphere(0.5, 12), 1, 0.4),
        (cylinder(0.5, 1, 0.1), 1, 0.3),
        (lathe([(0.35, 0), (0.48, 0.25), (0.5, 0.5), (0.45, 0.75), (0.3, 1)], 12), 1, 0.3),
    ]
    return [
        replace(Candidate.of(Node("solid", (shape,))), turns=turns, stiffness=stiffness)
        for shape, turns, stiffness in shapes
    ]
