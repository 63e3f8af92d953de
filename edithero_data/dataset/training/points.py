"""Coloured points on a mesh."""

import math
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh
from edithero_data.mesh.material import CLAMP, MIRROR, linear_to_srgb, srgb_to_linear

_STEPS = 16383  # of linear light: a fifth of an 8-bit level at the dark end
_DECODE = srgb_to_linear(np.arange(256) / 255)
_ENCODE = np.rint(255 * linear_to_srgb(np.arange(_STEPS + 1) / _STEPS)).astype(np.uint8)


def colored_points(
    mesh: Mesh, count: int, seed: int, named: Collection[str], center: tuple[float, float, float], side: float
) -> tuple[np.ndarray, np.ndarray]:
    """Area-weighted samples in random order, and (count,) bool for those on a `named` node.

    The samples are (count, 6) float32: (xyz - center) / side, then the unlit base colour as sRGB from 0 to 1.
    """
    samples = sample_surface(*mesh.geometry, count, seed, center, side)
    points, edited = np.empty((count, 6), np.float32), np.empty(count, np.bool_)
    drawn = samples.points, samples.faces, samples.weights, _order(count, seed)
    start = first_face = 0
    for node in mesh.nodes:
        for p in node.primitives:
            texture = p.material.base_color_texture
            if texture is None or texture.uv_set >= len(p.uvs):
                image = _NO_PIXELS, _NO_VALUES, _NO_MATRIX, (CLAMP, CLAMP)
            else:
                image = texture.image.pixels, _frozen(p.uvs[texture.uv_set]), texture.uv_matrix, texture.wrap
            colors = _NO_VALUES if p.colors is None else _frozen(p.colors)
            factor: tuple = tuple(map(float, p.material.base_color))
            surface = _frozen(p.faces), first_face, factor, colors, node.name in named
            arguments: tuple = (*drawn, start, *surface, *image, points, edited)
            start = _paint(*arguments)
            first_face += len(p.faces)
    return points, edited


@lru_cache(1)  # both states of a pair have one seed
def _order(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def _frozen(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for each mix of writable and read-only arrays."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.flags.writeable = False
    return view


_NO_PIXELS, _NO_VALUES = _frozen(np.empty((0, 0, 4), np.uint8)), _frozen(np.empty((0, 4), np.float32))
_NO_MATRIX = np.zeros((2, 3))


@helper
def _texel(coordinate: float, size: int, wrap: int) -> int:
    if wrap == MIRROR:
        coordinate = 1 - abs(1 - (coordinate - 2 * np.floor(coordinate / 2)))
    elif wrap != CLAMP:
        coordinate -= np.floor(coordinate)
    return 0 if math.isnan(coordinate) else int(min(max(coordinate * size, 0.0), size - 1.0))


@kernel
def _paint(
    positions: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    start: int,
    faces: np.ndarray,
    first_face: int,
    factor: tuple,
    colors: np.ndarray,
    named: bool,
    pixels: np.ndarray,
    uvs: np.ndarray,
    matrix: np.ndarray,
    wrap: tuple,
    points: np.ndarray,
    edited: np.ndarray,
) -> int:
    """Write the samples from `start` on that lie on one primitive, and return the first that does not."""
    i, row, column = start, 0, 0
    while i < len(chosen) and chosen[i] < first_face + len(faces):
        face = chosen[i] - first_face
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        p, q, r = weights[i, 0], weights[i, 1], weights[i, 2]
        if len(pixels):
            u, v = p * uvs[a, 0] + q * uvs[b, 0] + r * uvs[c, 0], p * uvs[a, 1] + q * uvs[b, 1] + r * uvs[c, 1]
            column = _texel(matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2], pixels.shape[1], wrap[0])
            row = _texel(matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2], pixels.shape[0], wrap[1])
        for k in range(3):
            light = factor[k] * _DECODE[pixels[row, column, k]] if len(pixels) else factor[k]
            if len(colors):
                light *= p * colors[a, k] + q * colors[b, k] + r * colors[c, k]
            points[order[i], k] = positions[i, k]
            points[order[i], 3 + k] = _ENCODE[int(min(light, 1.0) * _STEPS + 0.5) if light > 0 else 0] * (1 / 255)
        edited[order[i]] = named
        i += 1
    return i
