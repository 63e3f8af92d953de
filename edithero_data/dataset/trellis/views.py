"""TRELLIS's cameras, in its Z-up world, where an asset fills the cube from -0.5 to 0.5."""

import math

import numpy as np

from edithero_data.render import Camera

VIEWS, CONDITION_VIEWS = 150, 24
_HALF_DIAGONAL = math.sqrt(3) / 2


def feature_cameras(count: int, random: np.random.RandomState) -> list[Camera]:
    """The views that TRELLIS's encoders read."""
    return [_camera(yaw, pitch, 2, math.radians(40), 512) for yaw, pitch in _directions(count, random)]


def condition_cameras(count: int, random: np.random.RandomState) -> list[Camera]:
    """Views with fields of 10° to 70°, each from the distance at which it just holds the cube."""
    low, high = ((math.sin(math.radians(fov / 2)) / _HALF_DIAGONAL) ** 2 for fov in (10, 70))
    distances = 1 / np.sqrt(random.uniform(low, high, count))
    return [
        _camera(yaw, pitch, distance, 2 * math.asin(_HALF_DIAGONAL / distance), 1024)
        for (yaw, pitch), distance in zip(_directions(count, random), distances.tolist())
    ]


def _directions(count: int, random: np.random.RandomState) -> list[tuple[float, float]]:
    """Yaws and pitches from a shifted Hammersley sequence, with three quarters of them above the horizon."""
    first, second = random.random_sample(2).tolist()
    directions = []
    for n in range(count):
        u, v = (n + first) / count, int(f"{n:032b}"[::-1], 2) / 2**32 + second
        u = 2 * u if u < 0.25 else (2 * u + 1) / 3
        directions.append((2 * math.pi * v, math.acos(1 - 2 * u) - math.pi / 2))
    return directions


def _camera(yaw: float, pitch: float, distance: float, fov: float, size: int) -> Camera:
    x, y, z = math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), math.sin(pitch)
    right, up = (-math.sin(yaw), math.cos(yaw), 0.0), (-math.cos(yaw) * z, -math.sin(yaw) * z, math.cos(pitch))
    eye = (distance * x, distance * y, distance * z)
    return Camera(eye, right, up, (x, y, z), size / 2 / math.tan(fov / 2), size, near=distance / 1000)
