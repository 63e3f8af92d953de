"""Surfaces prepared for the engine's questions: do two touch, where, and how far does one enter the other?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edithero_data.geometry.contacts import distances, inside
from edithero_data.geometry.sampling import Samples, sample_surface
from edithero_data.mesh import Node

SAMPLES = 600
CORNERS = 400


@dataclass(frozen=True, eq=False)
class Solid:
    """A node in the frame where it is used."""

    node: Node

    @cached_property
    def triangles(self) -> np.ndarray:
        """(F, 3, 3) float64."""
        positions, faces = self.node.geometry
        return positions[faces].astype(np.float64)

    @cached_property
    def sampled(self) -> Samples:
        return sample_surface(*self.node.geometry, SAMPLES)

    @cached_property
    def samples(self) -> np.ndarray:
        """(SAMPLES, 3) points, each standing for the same area."""
        return self.sampled.points.astype(np.float64)

    @cached_property
    def probes(self) -> np.ndarray:
        """The samples and some corners, since surfaces often meet at a tip that samples miss."""
        corners = self.triangles.reshape(-1, 3)
        extremes = corners[[*corners.argmin(0), *corners.argmax(0)]]
        return np.concatenate([self.samples, extremes, corners[:: len(corners) // CORNERS * 3 + 1]])

    @property
    def box(self) -> np.ndarray:
        return self.node.bounds

    @property
    def size(self) -> np.ndarray:
        return self.box[1] - self.box[0]

    @property
    def centre(self) -> np.ndarray:
        return (self.box[0] + self.box[1]) / 2

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.size))

    def posed(self, matrix: np.ndarray) -> "Solid":
        return Solid(self.node.transformed(matrix))

    def reach(self, points: np.ndarray, limit: float) -> np.ndarray:
        """(N,) distances from points to this surface; infinite beyond `limit`."""
        found = np.full(len(points), np.inf)
        near = self._around(points, limit)
        if near.any():
            found[near] = distances(points[near], self.triangles, limit)
        return found

    def buries(self, points: np.ndarray, depth: float) -> np.ndarray:
        """(N,) whether each point is inside this solid by more than `depth`."""
        found = self._around(points, -depth)
        if found.any():
            found[found] = inside(points[found], self.triangles)
            found[found] = np.isinf(self.reach(points[found], depth))
        return found

    def _around(self, points: np.ndarray, margin: float) -> np.ndarray:
        return np.asarray(((points >= self.box[0] - margin) & (points <= self.box[1] + margin)).all(1))


def box_gap(a: Solid, b: Solid) -> float:
    """The distance between two boxes, which no gap between their surfaces is below."""
    return float(np.linalg.norm(np.maximum(np.maximum(a.box[0] - b.box[1], b.box[0] - a.box[1]), 0)))


def gap(a: Solid, b: Solid, limit: float) -> float:
    """The distance between two surfaces, never underestimated; infinite beyond `limit`."""
    if box_gap(a, b) > limit:
        return np.inf
    return float(min(a.reach(b.probes, limit).min(), b.reach(a.probes, limit).min()))


def contact(a: Solid, b: Solid, tolerance: float) -> np.ndarray:
    """(N, 3) points of either surface that lie within `tolerance` of the other."""
    if box_gap(a, b) > tolerance:
        return np.zeros((0, 3))
    return np.concatenate([p.probes[np.isfinite(q.reach(p.probes, tolerance))] for p, q in ((a, b), (b, a))])


def union_box(solids: list[Solid]) -> np.ndarray:
    corners = np.concatenate([solid.box for solid in solids])
    return np.array([corners.min(0), corners.max(0)])


def joined(solids: list[Solid]) -> Solid:
    if len(solids) == 1:
        return solids[0]
    return Solid(Node(solids[0].node.name, tuple(p for solid in solids for p in solid.node.primitives)))
