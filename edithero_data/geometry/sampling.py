"""Seeded, area-weighted points on a surface."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edithero_data.core.jit import kernel

# Squared distances between points this far out still fit in float32.
FARTHEST = 1e15


@dataclass(frozen=True, eq=False)
class Samples:
    """Independent samples, listed in face order: take every n-th for a fair subset, never the first n."""

    points: np.ndarray  # (N, 3) float32
    faces: np.ndarray  # (N,) int32
    weights: np.ndarray  # (N, 3) float64, barycentric; shared between calls, so do not change it
    area: float  # of the whole surface, in the mesh's units


def sample_surface(
    positions: np.ndarray,
    faces: np.ndarray,
    count: int,
    seed: int = 0,
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0),
    unit: float = 1.0,
) -> Samples:
    """Sample (V, 3) float32 positions and (F, 3) int32 faces, F > 0. Points are given as (p - origin) / unit."""
    if not len(faces):
        raise ValueError("cannot sample a surface with no triangles")
    picks, weights = _draws(count, seed)
    points, chosen = np.empty((count, 3), np.float32), np.empty(count, np.int32)
    area = _sample(positions, faces, picks, weights, origin, float(unit), np.empty(len(faces)), points, chosen)
    return Samples(points, chosen, weights, area)


@lru_cache(16)
def _draws(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    # NumPy promises that RandomState's stream never changes; it makes no such promise for Generator.
    picks, u, v = np.random.RandomState(seed % 2**32).random_sample((3, count))
    low, high = np.minimum(u, v), np.maximum(u, v)
    return np.sort(picks), np.column_stack([low, high - low, 1 - high])


@kernel
def _sample(
    positions: np.ndarray,
    faces: np.ndarray,
    picks: np.ndarray,
    weights: np.ndarray,
    origin: tuple,
    unit: float,
    running: np.ndarray,
    points: np.ndarray,
    chosen: np.ndarray,
) -> float:
    total = 0.0
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        x, y, z = np.float64(positions[a, 0]), np.float64(positions[a, 1]), np.float64(positions[a, 2])
        ux, uy, uz = positions[b, 0] - x, positions[b, 1] - y, positions[b, 2] - z
        vx, vy, vz = positions[c, 0] - x, positions[c, 1] - y, positions[c, 2] - z
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        total += math.sqrt(nx * nx + ny * ny + nz * nz)
        running[face] = total
    face, scale = 0, 1 / unit
    for i in range(len(picks)):
        if total > 0:  # the picks are sorted, so one pass over the faces serves them all
            while face < len(faces) - 1 and running[face] <= picks[i] * total:
                face += 1
        else:
            face = int(picks[i] * len(faces))
        chosen[i] = face
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        for k in range(3):
            value = weights[i, 0] * positions[a, k] + weights[i, 1] * positions[b, k] + weights[i, 2] * positions[c, k]
            points[i, k] = min(max((value - origin[k]) * scale, -FARTHEST), FARTHEST)
    return total / 2
