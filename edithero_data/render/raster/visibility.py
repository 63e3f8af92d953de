"""Finds the triangles that each sample of an image sees.

A pixel has one sample at its centre, or four on a rotated grid. Samples are stored in horizontal strips, 16 to each
column of a strip (16 pixels, or 4). A triangle is drawn strip by strip, without branches, so the compiler can test a
whole column at once. Depth is stored as its reciprocal, *nearness*, which is linear on the screen; 0 is the background.
"""

import math
import threading
from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.jit import helper, kernel
from edithero_data.render.cameras import Camera

SAMPLE_X = np.array([0.375, 0.875, 0.125, 0.625])  # where a pixel's four samples lie across it, from the top one on
COLUMN = 16  # samples in one column of a strip
LAYERS = 16  # translucent surfaces kept per sample, nearest first
MAX_SIZE = 4096  # pixels
OVERDRAW = 5_000  # how many times over the triangles may cover the whole frame

# Surfaces whose depths agree to this fraction coincide, and the one drawn first is kept.
_TIE = 2e-5
_AHEAD = np.float32(1 + _TIE)
_BEHIND = np.float32(1 - _TIE)
_BACK_FACE = 1 - 2 * _TIE  # of two coincident faces, the one that faces the camera wins
_ONE = np.uint64(1)
_NARROW = 8  # columns; testing all of a narrower triangle's box is quicker than finding its span in each strip
_LAYER_COST = 16  # of keeping a translucent sample, in opaque ones

_scratch = threading.local()


@dataclass(frozen=True)
class Visibility:
    """What one camera sees. The arrays are this thread's scratch space, and the next `rasterize` overwrites them."""

    frame: np.ndarray  # (4, 3) float64: the camera's x (right), y (down) and z (ahead), then its eye
    view: np.ndarray  # (V, 3) float64 vertices in that frame
    nearness: np.ndarray  # (1 + LAYERS, strips, size * COLUMN) float32; layer 0 is the opaque surface
    triangles: np.ndarray  # the same shape, int32; layer 0 has -1 for the background
    counts: np.ndarray  # the shape of one layer, uint8: the translucent layers in use
    extents: np.ndarray  # (strips, 2) int32: the first and past the last column that may be covered

    def image(self, values: np.ndarray) -> np.ndarray:
        """Rearrange one layer's values, at one sample per pixel, as (size, size)."""
        size = values.shape[1] // COLUMN
        return values.reshape(-1, size, COLUMN).swapaxes(1, 2).reshape(-1, size)[:size]


def rasterize(
    positions: np.ndarray, faces: np.ndarray, opaque: np.ndarray, translucent: np.ndarray, camera: Camera, rate: int
) -> Visibility:
    """Draw the faces listed in `opaque` and then in `translucent`, with `rate` (1 or 4) samples per pixel."""
    size = camera.size
    if not 1 <= size <= MAX_SIZE:
        raise EditHeroError(f"Images can be 1 to {MAX_SIZE} pixels wide, not {size}.")
    nearness, triangles, counts, extents = _buffers(size, rate, bool(len(translucent)))
    _clear(nearness, triangles, counts, extents)
    frame = np.array([camera.right, np.negative(camera.up), np.negative(camera.back), camera.eye], np.float64)
    view, screen = np.empty((2, len(positions), 3))
    focal, near = float(camera.focal), float(camera.near)
    _project(positions, frame, focal, size / 2, near, view, screen)
    budget = OVERDRAW * max(size, 420) ** 2 * 4
    target = nearness, triangles, counts, extents
    for order, layered in ((opaque, False), (translucent, True)):
        budget = _draw(view, screen, faces, order, layered, focal, near, rate, *target, budget)
    if budget < 0:
        raise MeshError(f"too many overlapping triangles to draw: they cover the image over {OVERDRAW:,} times")
    return Visibility(frame, view, nearness, triangles, counts, extents)


def _buffers(size: int, rate: int, layered: bool) -> tuple[np.ndarray, ...]:
    """Kept between calls: faulting in fresh pages would cost more than drawing on them."""
    held = getattr(_scratch, f"rate{rate}", None)
    if held is None or held[0].shape[2] != size * COLUMN or (layered and len(held[0]) == 1):
        shape = (1 + LAYERS * layered, math.ceil(size * rate / COLUMN), size * COLUMN)
        extents = np.tile(np.array([0, size], np.int32), (shape[1], 1))
        held = _aligned(shape, np.float32), _aligned(shape, np.int32), np.empty(shape[1:], np.uint8), extents
        setattr(_scratch, f"rate{rate}", held)
    return held


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array of 4-byte items in which each column is one cache line."""
    room: np.ndarray = np.empty(math.prod(shape) + COLUMN, dtype)
    return room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


@kernel
def _clear(nearness: np.ndarray, triangles: np.ndarray, counts: np.ndarray, extents: np.ndarray) -> None:
    for y in range(len(extents)):
        first, last = np.uint64(extents[y, 0] * COLUMN), np.uint64(extents[y, 1] * COLUMN)
        for i in range(first, last):
            nearness[0, y, i] = 0
        for i in range(first, last):
            triangles[0, y, i] = -1
        for i in range(first, last):
            counts[y, i] = 0
        extents[y, 0], extents[y, 1] = counts.shape[1] // COLUMN, 0


@helper
def _snap(y: float) -> float:
    """Heights are rounded, so that no edge is so nearly level that float32 cannot place it."""
    return np.rint(y * 4096) * (1 / 4096)


@kernel
def _project(
    positions: np.ndarray,
    frame: np.ndarray,
    focal: float,
    half: float,
    near: float,
    view: np.ndarray,
    screen: np.ndarray,
) -> None:
    for i in range(len(positions)):
        x, y, z = positions[i, 0] - frame[3, 0], positions[i, 1] - frame[3, 1], positions[i, 2] - frame[3, 2]
        for axis in range(3):
            view[i, axis] = x * frame[axis, 0] + y * frame[axis, 1] + z * frame[axis, 2]
        w = 1 / view[i, 2]
        screen[i, 0], screen[i, 1] = half + focal * view[i, 0] * w, _snap(half + focal * view[i, 1] * w)
        screen[i, 2] = w if view[i, 2] >= near else -1.0


@helper
def _floor(value: float, limit: int) -> int:
    """The whole part, kept within 0..limit whatever the value, NaN included."""
    value = value if value > 0.0 else 0.0
    return int(value if value < limit else float(limit))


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
            polygon[count, 1], polygon[count, 2] = _snap(polygon[count, 1]), 1 / near
            count += 1
    return count


@helper
def _edge(x: float, y: float, slope: float, size: int) -> tuple:
    """An edge in float32, from the point where it enters the image's rows, so that distant corners cost no accuracy."""
    entry = min(max(y, 0.0), float(size))
    return np.float32(x if entry == y else x + (entry - y) * slope), np.float32(entry), np.float32(slope)


@helper
def _cover(x: np.float32, y: np.float32, triangle: tuple) -> np.float32:
    """The triangle's nearness at a sample, or 0 outside it."""
    long, upper, lower, bottom, (left, w, w_x, w_y) = triangle
    short = upper if y < lower[1] else lower
    between = (x >= long[0] + long[2] * (y - long[1])) != (x >= short[0] + short[2] * (y - short[1]))
    return w + w_x * (x - left) + w_y * (y - long[1]) if between & (y >= long[1]) & (y < bottom) else np.float32(0)


@kernel
def _draw(
    view: np.ndarray,
    screen: np.ndarray,
    faces: np.ndarray,
    order: np.ndarray,
    layered: bool,
    focal: float,
    near: float,
    rate: int,
    nearness: np.ndarray,
    triangles: np.ndarray,
    counts: np.ndarray,
    extents: np.ndarray,
    budget: int,
) -> int:
    """Returns what is left of `budget`, in samples, and stops once that is negative."""
    size, height = counts.shape[1] // COLUMN, COLUMN // rate
    across, down = np.empty(size * COLUMN, np.float32), np.empty(size * COLUMN, np.float32)  # from a span's start
    for n in range(size * COLUMN):
        across[n], down[n] = n // COLUMN + (SAMPLE_X[n & 3] if rate == 4 else 0.5), (n % COLUMN + 0.5) / rate
    shift = 2 if rate == 4 else 4  # from a row of pixels to its strip
    margin = 0.5 / rate  # from a pixel's border to its outermost sample
    polygon = np.empty((4, 3))
    for index in range(len(order)):
        if budget < 0:
            break
        face = order[index]
        row = np.uint32(face)  # unsigned indices spare Numba's check for negative ones
        i, j, k = np.uint32(faces[row, 0]), np.uint32(faces[row, 1]), np.uint32(faces[row, 2])
        corners = 3
        if min(screen[i, 2], screen[j, 2], screen[k, 2]) >= 0:
            for axis in range(3):
                polygon[0, axis], polygon[1, axis], polygon[2, axis] = screen[i, axis], screen[j, axis], screen[k, axis]
        else:
            corners = _clip(view, screen, (i, j, k), focal, size / 2, near, polygon)
        for fan in range(2, corners):
            x0, y0, w0 = polygon[0, 0], polygon[0, 1], polygon[0, 2]
            x1, y1, w1 = polygon[fan - 1, 0], polygon[fan - 1, 1], polygon[fan - 1, 2]
            x2, y2, w2 = polygon[fan, 0], polygon[fan, 1], polygon[fan, 2]
            top, bottom = _floor(min(y0, y1, y2) + margin - 1e-6, size), _floor(max(y0, y1, y2) + 1 - margin, size)
            left, right = _floor(min(x0, x1, x2) + margin - 0.01, size), _floor(max(x0, x1, x2) + 1.01 - margin, size)
            area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
            if not ((top < bottom) & (left < right) & (abs(area) > 0) & (abs(area) < np.inf)):
                continue
            bias = _BACK_FACE if area > 0 else 1.0
            w_x = ((w1 - w0) * (y2 - y0) - (w2 - w0) * (y1 - y0)) * (bias / area)
            w_y = ((w2 - w0) * (x1 - x0) - (w1 - w0) * (x2 - x0)) * (bias / area)
            w_origin = w0 * bias - w_x * x0 - w_y * y0
            # Every edge is followed downwards, so neighbours compute the same crossings and leave no cracks.
            x0, y0, x1, y1 = _downwards(x0, y0, x1, y1)
            x1, y1, x2, y2 = _downwards(x1, y1, x2, y2)
            x0, y0, x1, y1 = _downwards(x0, y0, x1, y1)
            long, upper, lower = (x2 - x0) / (y2 - y0), (x1 - x0) / (y1 - y0), (x2 - x1) / (y2 - y1)
            w_corner = w_origin + w_x * left + w_y * max(y0, 0.0)
            plane = np.float32(left), np.float32(w_corner), np.float32(w_x), np.float32(w_y)
            edges = _edge(x0, y0, long, size), _edge(x0, y0, upper, size), _edge(x1, y1, lower, size)
            triangle = edges[0], edges[1], edges[2], np.float32(min(y2, size)), plane
            for number in range(top >> shift, (bottom - 1 >> shift) + 1):
                first, last, line = left, right, number * height
                if right - left > _NARROW:
                    high, low = max(line + margin, y0), min(line + height - margin, y2)
                    a, b = x0 + (high - y0) * long, x0 + (low - y0) * long
                    c = x0 + (high - y0) * upper if high < y1 else x1 + (high - y1) * lower if high > y1 else x1
                    d = x0 + (low - y0) * upper if low < y1 else x1 + (low - y1) * lower if low > y1 else x1
                    e = x1 if (high < y1) & (y1 < low) else a
                    first, last = _floor(min(a, b, c, d, e) + 0.1, size), _floor(max(a, b, c, d, e) + 0.9, size)
                y, start, count = np.uint64(number), np.uint64(first * COLUMN), max(last - first, 0) * COLUMN
                span_x, span_y = np.float32(first), np.float32(line)
                extents[y, 0], extents[y, 1] = min(extents[y, 0], first), max(extents[y, 1], last)
                budget -= COLUMN + count * (_LAYER_COST if layered else 1)
                if not layered:
                    for n in range(count):
                        at, w = start + np.uint64(n), _cover(span_x + across[n], span_y + down[n], triangle)
                        held_w, held = nearness[0, y, at], triangles[0, y, at]
                        wins = w > held_w * _AHEAD
                        nearness[0, y, at], triangles[0, y, at] = w if wins else held_w, face if wins else held
                    continue
                for n in range(count):
                    at, w = start + np.uint64(n), _cover(span_x + across[n], span_y + down[n], triangle)
                    if w > nearness[0, y, at] * _BEHIND:
                        # The layers stay sorted, and the farthest is dropped when they are full.
                        layer = np.uint64(counts[y, at]) + _ONE
                        counts[y, at] = min(layer, LAYERS)
                        while layer > 1 and w > nearness[layer - _ONE, y, at] * _AHEAD:
                            if layer <= LAYERS:
                                nearness[layer, y, at] = nearness[layer - _ONE, y, at]
                                triangles[layer, y, at] = triangles[layer - _ONE, y, at]
                            layer -= _ONE
                        if layer <= LAYERS:
                            nearness[layer, y, at], triangles[layer, y, at] = w, face
    return budget


@helper
def _downwards(xa: float, ya: float, xb: float, yb: float) -> tuple[float, float, float, float]:
    swap = yb < ya
    return xb if swap else xa, min(ya, yb), xa if swap else xb, max(ya, yb)
