"""Settles whether a triangle that all but misses a cell is in it, as Open3D does when it makes TRELLIS's voxels."""

from collections.abc import Iterable, Iterator

import numpy as np

_GRAZING = 1e-6  # in cells: a fragment with less area, or that near a wall, may owe its existence to rounding
# The two corners that the test projects, for each edge and axis. The third lands on one of them, but rounds otherwise.
_PAIRS = [[[0, 2], [0, 2], [1, 2]], [[0, 2], [0, 2], [0, 1]], [[0, 1], [0, 1], [1, 2]]]


def without_misses(
    batches: Iterable[tuple[np.ndarray, ...]], positions: np.ndarray, faces: np.ndarray, resolution: int
) -> Iterator[tuple[np.ndarray, ...]]:
    """Filter batches of `fragments`. `positions` are the (V, 3) float64 vertices in the cube from -0.5 to 0.5."""
    in_cells = (positions + 0.5) * resolution
    along_wall = (np.abs(in_cells - np.rint(in_cells)) < _GRAZING)[faces].all(1).any(1)
    for batch in batches:
        cells, owners, areas, _ = batch
        doubtful = np.flatnonzero((areas < _GRAZING) | along_wall[owners])
        middles = (np.stack(np.unravel_index(cells[doubtful], (resolution,) * 3), 1) + 0.5) / resolution - 0.5
        misses = doubtful[_separated(positions[faces[owners[doubtful]]] - middles[:, None], 0.5 / resolution)]
        yield tuple(np.delete(array, misses, 0) for array in batch) if len(misses) else batch


def _separated(corners: np.ndarray, half: float) -> np.ndarray:
    """Akenine-Möller's test of (N, 3, 3) triangles against a cube at the origin, which their boxes already meet."""
    edges = np.roll(corners, -1, 1) - corners
    normals = np.cross(edges[:, 0], edges[:, 1])
    farthest = np.where(normals > 0, half, -half)
    low, high = ((normals * (corner - corners[:, 0])).sum(1) for corner in (-farthest, farthest))
    apart: np.ndarray = (low > 0) | (high < 0)
    for edge, pairs in zip(edges.transpose(1, 2, 0), _PAIRS):
        for (a, b), pair in zip(((1, 2), (2, 0), (0, 1)), pairs):
            along = edge[b, :, None] * corners[:, pair, a] - edge[a, :, None] * corners[:, pair, b]
            reach = np.abs(edge[b]) * half + np.abs(edge[a]) * half
            apart |= (along.min(1) > reach) | (along.max(1) < -reach)
    return apart
