"""Finds the triangles that each sample of an image sees.

A pixel has one sample at its centre, or four on a rotated grid. Either way each row of samples has one per pixel, so
the samples form a (size * rate, size) image that is filled span by span. Depth is stored as its reciprocal,
*nearness*, which is linear on the screen; 0 is the background.
"""

import threading
from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.jit import helper, kernel
from edithero_data.render.cameras import Camera

SAMPLE_X = np.array([0.375, 0.875, 0.125, 0.625])  # within the pixel; the rows are evenly spaced
LAYERS = 16  # translucent surfaces kept per sample, nearest first
MAX_SIZE = 4096  # pixels
OVERDRAW = 5_000  # how many times over the triangles may cover the whole frame

# Surfaces whose depths agree to this fraction coincide, and the one drawn first is kept.
_TIE = 2e-5
_AHEAD = np.float32(1 + _TIE)
_BEHIND = np.float32(1 - _TIE)
_BACK_FACE = 1 - 2 * _TIE  # of two coincident faces, the one that faces the camera wins
_ROW_COST = 16  # starting a span, in samples
_LAYER_COST = 16

_scratch = threading.local()


@dataclass(frozen=True)
class Samples:
    """What one camera sees. The arrays are this thread's scratch space, and the next `rasterize` overwrites them."""

    frame: np.ndarray  # (4, 3) float64: the camera's x (right), y (down) and z (ahead), then its eye
    view: np.ndarray  # (V, 3) float64 vertices in that frame
    nearness: np.ndarray  # (1 + LAYERS, rows, size) float32; layer 0 is the opaque surface
    triangles: np.ndarray  # the same shape, int32; layer 0 has -1 for the background
    counts: np.ndarray  # (rows, size) uint8, the translucent layers in use
    extents: np.ndarray  # (size, 2) int32: in each row of pixels, the first and past the last that may be covered


def rasterize(
    positions: np.ndarray, faces: np.ndarray, opaque: np.ndarray, translucent: np.ndarray, camera: Camera, rate: int
) -> Samples:
    """Draw the faces listed in `opaque` and then in `translucent`, with `rate` (1 or 4) samples per pixel."""
    size = camera.size
    if not 1 <= size <= MAX_SIZE:
        raise EditHeroError(f"Images can be 1 to {MAX_SIZE} pixels wide, not {size}.")
    nearness, triangles, counts, extents = _buffers(size, rate, bool(len(translucent)))
    _clear(nearness, triangles, counts, extents)
    frame = np.array([camera.right, np.negative(camera.up), np.negative(camera.back), camera.eye], np.float64)
    view, screen = np.empty((2, len(positions), 3))
    focal, near = float(camera.focal), float(camera.near)
    _project(positions, frame, focal, size / 2, view, screen)
    budget = OVERDRAW * max(size, 420) ** 2 * rate
    for order, layered in ((opaque, False), (translucent, True)):
        budget = _draw(view, screen, faces, order, layered, focal, near, nearness, triangles, counts, extents, budget)
    if budget < 0:
        raise MeshError(f"too many overlapping triangles to draw: they cover the image over {OVERDRAW:,} times")
    return Samples(frame, view, nearness, triangles, counts, extents)


def _buffers(size: int, rate: int, layered: bool) -> tuple[np.ndarray, ...]:
    """Kept between calls: faulting in fresh pages would cost more than drawing on them."""
    held = _scratch.__dict__.get(rate)
    if held is None or held[0].shape[2] != size or (layered and len(held[0]) == 1):
        shape = (1 + LAYERS * layered, size * rate, size)
        extents = np.tile(np.array([0, size], np.int32), (size, 1))
        held = np.empty(shape, np.float32), np.empty(shape, np.int32), np.empty(shape[1:], np.uint8), extents
        _scratch.__dict__[rate] = held
    return held


@kernel
def _clear(nearness: np.ndarray, triangles: np.ndarray, counts: np.ndarray, extents: np.ndarray) -> None:
    rows, size = counts.shape
    rate = rows // size
    for y in range(size):
        first, last = np.uint64(extents[y, 0]), np.uint64(extents[y, 1])
        for row in range(np.uint64(y * rate), np.uint64((y + 1) * rate)):
            for x in range(first, last):
                nearness[0, row, x] = 0
            for x in range(first, last):
                triangles[0, row, x] = -1
            for x in range(first, last):
                counts[row, x] = 0
        extents[y, 0], extents[y, 1] = size, 0


@kernel
def _project(
    positions: np.ndarray, frame: np.ndarray, focal: float, half: float, view: np.ndarray, screen: np.ndarray
) -> None:
    for i in range(len(positions)):
        x, y, z = positions[i, 0] - frame[3, 0], positions[i, 1] - frame[3, 1], positions[i, 2] - frame[3, 2]
        for axis in range(3):
            view[i, axis] = x * frame[axis, 0] + y * frame[axis, 1] + z * frame[axis, 2]
        w = 1 / view[i, 2]
        screen[i, 0], screen[i, 1], screen[i, 2] = half + focal * view[i, 0] * w, half + focal * view[i, 1] * w, w


@helper
def _ceil(value: float, limit: int) -> int:
    """The next whole number, kept within 0..limit whatever the value, NaN included."""
    value = value if value > 0.0 else 0.0
    return int(np.ceil(value if value < limit else float(limit)))


@helper
def _clip(
    view: np.ndarray, screen: np.ndarray, corners: tuple, focal: float, half: float, near: float, polygon: np.ndarray
) -> int:
    """Write the part of a triangle beyond the near plane to `polygon`, and return its number of corners."""
    count = 0
    for k in range(3):
        i, j = corners[k], corners[(k + 1) % 3]
        if view[i, 2] >= near:
            polygon[count, 0], polygon[count, 1], polygon[count, 2] = screen[i, 0], screen[i, 1], screen[i, 2]
            count += 1
        if (view[i, 2] >= near) != (view[j, 2] >= near):
            if view[j, 2] >= near:  # neighbours must cut their shared edge at the very same point
                i, j = j, i
            t = (view[i, 2] - near) / (view[i, 2] - view[j, 2])
            for axis in range(2):
                polygon[count, axis] = half + focal * (view[i, axis] + t * (view[j, axis] - view[i, axis])) / near
            polygon[count, 2] = 1 / near
            count += 1
    return count


@kernel
def _draw(
    view: np.ndarray,
    screen: np.ndarray,
    faces: np.ndarray,
    order: np.ndarray,
    layered: bool,
    focal: float,
    near: float,
    nearness: np.ndarray,
    triangles: np.ndarray,
    counts: np.ndarray,
    extents: np.ndarray,
    budget: int,
) -> int:
    """Returns what is left of `budget`, in samples, and stops once that is negative."""
    rows, size = counts.shape
    rate = rows // size
    shift = 2 if rate == 4 else 0
    step = 1 / rate
    polygon = np.empty((4, 3))
    for index in range(len(order)):
        if budget < 0:
            break
        face = order[index]
        corners = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        for fan in range(2, _clip(view, screen, corners, focal, size / 2, near, polygon)):
            x0, y0, w0 = polygon[0, 0], polygon[0, 1], polygon[0, 2]
            x1, y1, w1 = polygon[fan - 1, 0], polygon[fan - 1, 1], polygon[fan - 1, 2]
            x2, y2, w2 = polygon[fan, 0], polygon[fan, 1], polygon[fan, 2]
            top = _ceil(min(y0, y1, y2) * rate - 0.5, rows)
            bottom = _ceil(max(y0, y1, y2) * rate - 0.5, rows)
            area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
            if top >= bottom or not 0 < abs(area) < np.inf:
                continue
            if max(x0, x1, x2) < 0 or min(x0, x1, x2) > size:
                continue
            bias = _BACK_FACE if area > 0 else 1.0
            w_x = ((w1 - w0) * (y2 - y0) - (w2 - w0) * (y1 - y0)) * (bias / area)
            w_y = ((w2 - w0) * (x1 - x0) - (w1 - w0) * (x2 - x0)) * (bias / area)
            w_origin = w0 * bias - w_x * x0 - w_y * y0
            # Every edge is followed downwards, so neighbours compute the same crossings and leave no cracks.
            if y1 < y0:
                x0, y0, x1, y1 = x1, y1, x0, y0
            if y2 < y1:
                x1, y1, x2, y2 = x2, y2, x1, y1
            if y1 < y0:
                x0, y0, x1, y1 = x1, y1, x0, y0
            long, upper, lower = (x2 - x0) / (y2 - y0), (x1 - x0) / (y1 - y0), (x2 - x1) / (y2 - y1)
            budget -= (bottom - top) * _ROW_COST
            for signed_row in range(top, bottom):
                y = (signed_row + 0.5) * step
                offset = SAMPLE_X[signed_row & 3] if rate == 4 else 0.5
                a = x0 + (y - y0) * long
                b = x0 + (y - y0) * upper if y < y1 else x1 + (y - y1) * lower
                first, last = _ceil(min(a, b) - offset, size), _ceil(max(a, b) - offset, size)
                if first >= last:
                    continue
                # Unsigned indices spare Numba's check for negative ones, which stops loops from vectorizing.
                row, line, start = np.uint64(signed_row), np.uint64(signed_row >> shift), np.uint64(first)
                extents[line, 0], extents[line, 1] = min(extents[line, 0], first), max(extents[line, 1], last)
                w_first, w_step = np.float32(w_origin + w_x * (first + offset) + w_y * y), np.float32(w_x)
                if layered:
                    budget -= (last - first) * _LAYER_COST
                    for k in range(np.uint64(last - first)):
                        w = w_first + w_step * np.float32(np.int32(k))
                        if w > nearness[0, row, start + k] * _BEHIND:
                            _insert(nearness, triangles, counts, row, start + k, w, face)
                else:
                    budget -= last - first
                    for k in range(np.uint64(last - first)):
                        w = w_first + w_step * np.float32(np.int32(k))
                        held_w, held = nearness[0, row, start + k], triangles[0, row, start + k]
                        wins = w > held_w * _AHEAD
                        nearness[0, row, start + k] = w if wins else held_w
                        triangles[0, row, start + k] = face if wins else held
    return budget


@helper
def _insert(
    nearness: np.ndarray, triangles: np.ndarray, counts: np.ndarray, row: int, x: int, w: float, face: int
) -> None:
    """Keep a sample's translucent layers sorted, dropping the farthest when they are full."""
    layer = counts[row, x] + 1
    while layer > 1 and w > nearness[layer - 1, row, x] * _AHEAD:
        if layer <= LAYERS:
            nearness[layer, row, x], triangles[layer, row, x] = (
                nearness[layer - 1, row, x],
                triangles[layer - 1, row, x],
            )
        layer -= 1
    if layer <= LAYERS:
        nearness[layer, row, x], triangles[layer, row, x] = w, face
    counts[row, x] = min(counts[row, x] + 1, LAYERS)
