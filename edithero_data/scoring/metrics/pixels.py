"""Kernels that compare two views, spending time only where they differ.

A view is an (H, W) uint32 array. Its three low bytes are sRGB over white, and its top byte is the render's alpha.
"""

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh.srgb import DECODE
from edithero_data.render.images import flatten

_RGB = 0xFFFFFF
# sRGB to XYZ, relative to the D65 white point.
_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
_XYZ /= np.array([[0.95047], [1.0], [1.08883]])
# CIELAB's cube root as a table. Interpolating it is several times faster, and moves a distance by under 0.005.
_KNOTS = 4096
_RATIOS = np.arange(_KNOTS + 3) / _KNOTS
_ROOTS = np.where(_RATIOS > 216 / 24389, np.cbrt(_RATIOS), _RATIOS * 841 / 108 + 4 / 29).astype(np.float32)
_TO_KNOTS = (_XYZ * _KNOTS).astype(np.float32)


def as_views(images: np.ndarray) -> np.ndarray:
    """(..., H, W, 4) uint8 renders as (..., H, W) views."""
    return flatten(images).view("<u4")[..., 0]


def as_rgb(views: np.ndarray) -> np.ndarray:
    return np.stack([(views >> shift).astype(np.uint8) for shift in (0, 8, 16)], -1)


@kernel
def errors(a: np.ndarray, b: np.ndarray, mask: np.ndarray) -> tuple[int, int, int]:
    """Sums of 8-bit errors over the channels: squared inside the mask, squared outside it, and absolute inside."""
    inside = whole = absolute = 0
    for y in range(len(a)):
        for x in range(a.shape[1]):
            squared = total = np.int32(0)
            for shift in range(0, 24, 8):
                step = np.int32(np.int32(a[y, x] >> shift & 255) - np.int32(b[y, x] >> shift & 255))
                squared, total = np.int32(squared + step * step), np.int32(total + abs(step))
            whole += int(squared)
            inside += int(squared) if mask[y, x] else 0
            absolute += int(total) if mask[y, x] else 0
    return inside, whole - inside, absolute


@helper
def lab_root(axis: int, red: float, green: float, blue: float) -> float:
    at = _TO_KNOTS[axis, 0] * red + _TO_KNOTS[axis, 1] * green + _TO_KNOTS[axis, 2] * blue
    knot = np.uint32(at)
    return _ROOTS[knot] + (at - np.float32(knot)) * (_ROOTS[knot + np.uint32(1)] - _ROOTS[knot])


@helper
def _distance(p: int, q: int) -> float:
    """The CIE76 distance between two pixels."""
    r, g, b = DECODE[p & 255], DECODE[p >> 8 & 255], DECODE[p >> 16 & 255]
    s, t, u = DECODE[q & 255], DECODE[q >> 8 & 255], DECODE[q >> 16 & 255]
    x, y, z = (
        lab_root(0, r, g, b) - lab_root(0, s, t, u),
        lab_root(1, r, g, b) - lab_root(1, s, t, u),
        lab_root(2, r, g, b) - lab_root(2, s, t, u),
    )
    lightness, red, yellow = np.float32(116) * y, np.float32(500) * (x - y), np.float32(200) * (y - z)
    return np.sqrt(lightness * lightness + red * red + yellow * yellow)


@kernel
def color_gaps(output: np.ndarray, previous: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    """Summed CIELAB distances to the truth inside the mask: the output's, and the previous output's.

    Where the truth covers a pixel and the output does not, the output is no closer than the previous one was.
    """
    after = before = 0.0
    for y in range(len(mask)):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                now, then = _distance(output[y, x], truth[y, x]), _distance(previous[y, x], truth[y, x])
                after += max(now, then) if truth[y, x] > _RGB and output[y, x] <= _RGB else now
                before += then
    return after, before


@kernel
def steady_pixels(a: np.ndarray, b: np.ndarray, mask: np.ndarray, limit: float) -> tuple[int, int]:
    """Of the pixels outside the mask that either view covers: how many are within a CIELAB distance, and how many."""
    moved = covered = 0
    for y in range(len(a)):
        differing = 0
        for x in range(a.shape[1]):
            covered += ((a[y, x] | b[y, x]) > _RGB) & (not mask[y, x])
            differing += (a[y, x] != b[y, x]) & (not mask[y, x])
        if differing:
            p = q = np.uint32(0)
            far = False
            for x in range(a.shape[1]):
                if a[y, x] != b[y, x] and not mask[y, x]:
                    if a[y, x] != p or b[y, x] != q:  # flat colours repeat the last answer
                        p, q = a[y, x], b[y, x]
                        far = _distance(p, q) > limit
                    moved += far
    return covered - moved, covered


def gaussian_taps(window: int, sigma: float) -> tuple[np.float32, ...]:
    weights = np.exp(-0.5 * ((np.arange(window) - window // 2) / sigma) ** 2)
    return tuple((weights / weights.sum()).astype(np.float32))


@helper
def _reflect(i: int, size: int) -> int:
    """Borders repeat their edge pixel, as in SciPy and scikit-image."""
    if 0 <= i < size:
        return i
    i %= 2 * size
    return i if i < size else 2 * size - 1 - i


@helper
def _span(spans: np.ndarray, y: int, reach: int, margin: int, width: int) -> tuple[int, int]:
    """The columns within `margin` of a difference in the rows within `reach` of y."""
    first, last = width + margin, -margin
    for row in range(max(y - reach, 0), min(y + reach + 1, len(spans))):
        if spans[row, 0] < spans[row, 1]:
            first, last = min(first, spans[row, 0]), max(last, spans[row, 1])
    return max(first - margin, 0), min(last + margin, width)


@kernel
def ssim_loss(a: np.ndarray, b: np.ndarray, mask: np.ndarray, taps: tuple) -> tuple[float, float]:
    """One minus the SSIM map, summed inside the mask and outside it. A window that sees no difference adds nothing.

    With s = a + b and d = a - b, SSIM needs four blurs rather than five, and stays accurate in float32.
    """
    height, width = a.shape
    window = len(taps)  # a tuple's length is known when compiling, so the filters unroll
    radius = window // 2
    weights = np.empty(window, np.float32)
    for k in range(window):
        weights[k] = taps[k]
    spans = np.empty((height, 2), np.int64)
    for y in range(height):
        low, high = np.int32(width), np.int32(0)
        for x in range(width):
            differs = (a[y, x] ^ b[y, x]) & _RGB != 0
            low = min(low, np.int32(x) if differs else np.int32(width))
            high = max(high, np.int32(x + 1) if differs else np.int32(0))
        spans[y, 0], spans[y, 1] = low, high

    one, two, middle = np.float32(1), np.float32(2), np.float32(255)
    c1, c2 = np.float32(2 * (0.01 * 255) ** 2), np.float32(2 * (0.03 * 255) ** 2)
    padded = np.empty((2, width + window), np.uint32)
    planes = np.empty((4, width + window), np.float32)
    # Each blurred row is stored twice, so that any window's rows are consecutive.
    ring = np.empty((12, 2 * window, width), np.float32)
    loss = np.empty(width, np.float32)
    inside = outside = 0.0
    for line in range(-radius, height + radius):
        place = np.uint64((line + radius) % window)
        first, last = _span(spans, line, 2 * radius, radius, width)
        if first >= last:
            continue
        start, count, source = np.uint64(first), np.uint64(last - first), _reflect(line, height)
        for i in range(last - first + 2 * radius):
            column = np.uint64(_reflect(first - radius + i, width))
            padded[0, i], padded[1, i] = a[source, column], b[source, column]
        for channel in range(3):
            shift = np.uint32(8 * channel)
            for i in range(last - first + 2 * radius):
                p, q = (
                    np.float32(np.int32(padded[0, i] >> shift & 255)),
                    np.float32(np.int32(padded[1, i] >> shift & 255)),
                )
                s, d = p + q - middle, p - q
                planes[0, i], planes[1, i], planes[2, i], planes[3, i] = s, d, s * s, d * d
            for plane in range(4):
                _blur(planes[plane], weights, window, 1, ring[4 * channel + plane, place, start:], count)
                for j in range(count):
                    ring[4 * channel + plane, place + np.uint64(window), start + j] = ring[
                        4 * channel + plane, place, start + j
                    ]

        y = line - radius
        first, last = _span(spans, y, radius, radius, width)
        if y < 0 or first >= last:
            continue
        start, count = np.uint64(first), np.uint64(last - first)
        for j in range(count):
            loss[j] = 0
        for channel in range(3):
            for plane in range(4):
                rows = ring[4 * channel + plane].reshape(-1)[(y % window) * width + first :]
                _blur(rows, weights, window, width, planes[plane], count)
            for j in range(count):
                s, d = planes[0, j], planes[1, j]
                spread, noise = planes[2, j] - s * s, planes[3, j] - d * d
                luminance = one - two * d * d / ((s + middle) * (s + middle) + d * d + c1)
                loss[j] += one - luminance * (one - two * noise / (spread + noise + c2))
        for j in range(count):
            inside += loss[j] if mask[y, start + j] else 0.0
            outside += 0.0 if mask[y, start + j] else loss[j]
    return inside / 3, outside / 3


@helper
def _blur(
    source: np.ndarray, weights: np.ndarray, window: int, stride: int, target: np.ndarray, count: np.uint64
) -> None:
    for i in range(count):
        total = np.float32(0)
        for k in range(window):
            total += weights[k] * source[i + np.uint64(k * stride)]
        target[i] = total
