"""The unlit colour at points on a surface."""

import math
from collections.abc import Iterable

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh.material import CLAMP, MIRROR
from edithero_data.mesh.model import Primitive
from edithero_data.mesh.srgb import DECODE, ENCODE, STEPS


def surface_colours(primitives: Iterable[Primitive], faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 sRGB base colour, from the nearest texel.

    `faces` are (N,) int32 in ascending order, counted through all the primitives; `weights` are (N, 3) barycentric.
    """
    colours = np.empty((len(faces), 3), np.uint8)
    start = first_face = 0
    for p in primitives:
        texture = p.material.base_color_texture
        if texture is None or texture.uv_set >= len(p.uvs):
            image = _NO_PIXELS, _NO_VALUES, _NO_MATRIX, (CLAMP, CLAMP)
        else:
            image = texture.image.pixels, frozen(p.uvs[texture.uv_set]), texture.uv_matrix, texture.wrap
        tints = _NO_VALUES if p.colors is None else frozen(p.colors)
        factor = tuple(map(float, p.material.base_color))
        start = _paint(faces, weights, start, frozen(p.faces), first_face, factor, tints, *image, colours)
        first_face += len(p.faces)
    return colours


def frozen(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for each mix of writable and read-only arrays."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.flags.writeable = False
    return view


_NO_PIXELS, _NO_VALUES = frozen(np.empty((0, 0, 4), np.uint8)), frozen(np.empty((0, 4), np.float32))
_NO_MATRIX = np.zeros((2, 3))


@helper
def texel(coordinate: float, size: int, wrap: int) -> int:
    if wrap == MIRROR:
        coordinate = 1 - abs(1 - (coordinate - 2 * np.floor(coordinate / 2)))
    elif wrap != CLAMP:
        coordinate -= np.floor(coordinate)
    return 0 if math.isnan(coordinate) else int(min(max(coordinate * size, 0.0), size - 1.0))


@kernel
def _paint(
    chosen: np.ndarray,
    weights: np.ndarray,
    start: int,
    faces: np.ndarray,
    first_face: int,
    factor: tuple,
    tints: np.ndarray,
    pixels: np.ndarray,
    uvs: np.ndarray,
    matrix: np.ndarray,
    wrap: tuple,
    colours: np.ndarray,
) -> int:
    """Write the samples from `start` on that lie on one primitive, and return the first that does not."""
    i, row, column = start, 0, 0
    while i < len(chosen) and chosen[i] < first_face + len(faces):
        face = chosen[i] - first_face
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        p, q, r = weights[i, 0], weights[i, 1], weights[i, 2]
        if len(pixels):
            u, v = p * uvs[a, 0] + q * uvs[b, 0] + r * uvs[c, 0], p * uvs[a, 1] + q * uvs[b, 1] + r * uvs[c, 1]
            column = texel(matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2], pixels.shape[1], wrap[0])
            row = texel(matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2], pixels.shape[0], wrap[1])
        for k in range(3):
            light = factor[k] * DECODE[pixels[row, column, k]] if len(pixels) else factor[k]
            if len(tints):
                light *= p * tints[a, k] + q * tints[b, k] + r * tints[c, k]
            colours[i, k] = ENCODE[int(min(light, 1.0) * STEPS + 0.5) if light > 0 else 0]
        i += 1
    return i
