"""Kernels that compare two views, spending time only where they differ.

A view is an (H, W) uint32 array. Its three low bytes are sRGB over white, and its top byte is the render's alpha.
"""

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.core.vectors import Memory, Value, Variable, constant, loop, vector_kernel, when, where
from edithero_data.mesh.colour import frozen
from edithero_data.mesh.srgb import CURVE, DECODE
from edithero_data.render.images import flatten
from edithero_data.render.raster.visibility import SET_FIRST

_RGB, _LANES = 0xFFFFFF, 8
_DOUBT = 0.25  # several times the most by which a rough distance can be off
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


def steady_pixels(a: np.ndarray, b: np.ndarray, mask: np.ndarray, limit: float) -> tuple[int, int]:
    """Of the pixels outside the mask that either view covers: how many are within a CIELAB distance, and how many."""
    flat = [np.ravel(array) for array in (a, b, mask.view(np.uint8))]
    if a.size % _LANES:
        flat = [np.pad(array, (0, -a.size % _LANES)) for array in flat]
    counts, doubtful = np.empty(2, np.int64), np.empty(a.size + _LANES, np.int32)
    doubtful = doubtful[: _sort_out(*map(frozen, flat), np.float32(limit), counts, doubtful)]
    covered, moved = counts.tolist()
    return covered - moved - _count_beyond(flat[0][doubtful], flat[1][doubtful], limit), covered


def _rough_roots(pixels: Value) -> list[Value]:
    """The three `lab_root`s without tables, which vectors read slowly."""
    light, roots = [], []
    for shift in (0, 8, 16):
        level = (pixels >> shift & 255).view(np.int32).to(np.float32) * (1 / 255)
        curved = CURVE[0]
        for coefficient in CURVE[1:]:
            curved = curved * level + coefficient
        light.append(where(level > 0.04045, curved, level * (1 / 12.92)))
    for weights in _XYZ:
        ratio = light[0] * weights[0] + light[1] * weights[1] + light[2] * weights[2]
        # A third of the bits, negated, is nearly the inverse cube root. Newton's steps mend it.
        inverse = (0x54A2FA8C - ratio.view(np.int32).to(np.float32) * (1 / 3)).to(np.int32).view(np.float32)
        inverse = where(ratio > 216 / 24389, inverse, 1)
        for _ in range(2):
            inverse *= 4 / 3 - ratio * (1 / 3) * inverse * (inverse * inverse)
        roots.append(where(ratio > 216 / 24389, ratio * inverse * inverse, ratio * (841 / 108) + 4 / 29))
    return roots


@vector_kernel
def _sort_out(a: Memory, b: Memory, mask: Memory, limit: Value, counts: Memory, doubtful: Memory) -> Value:
    """Count the covered pixels, and those that surely moved. List those too near the limit to tell, and count them."""
    covered, moved, listed = (Variable(constant(0, np.int64)) for _ in range(3))
    for i in loop(0, a.shape[0], _LANES):
        p, q, counted = a.load(i, _LANES), b.load(i, _LANES), mask.load(i, _LANES).to(np.int32) == 0
        covered.value += (counted & (p | q > _RGB)).view(np.uint8).apply("ctpop").to(np.int64)
        with when((counted & (p != q)).any()):
            x, y, z = (ours - theirs for ours, theirs in zip(_rough_roots(p), _rough_roots(q)))
            lightness, red, yellow = 116 * y, 500 * (x - y), 200 * (y - z)
            excess = (lightness * lightness + red * red + yellow * yellow).apply("sqrt") - limit
            moved.value += (counted & (excess > _DOUBT)).view(np.uint8).apply("ctpop").to(np.int64)
            near = (counted & (p != q) & (abs(excess) <= _DOUBT)).view(np.uint8).to(np.int64)
            doubtful[listed.value] = Memory.table(SET_FIRST).load(8 * near, 8) + i.to(np.int32)
            listed.value += near.apply("ctpop")
    counts[0], counts[1] = covered.value, moved.value
    return listed.value


@kernel
def _count_beyond(a: np.ndarray, b: np.ndarray, limit: float) -> int:
    count = 0
    for i in range(len(a)):
        count += _distance(a[i], b[i]) > limit
    return count
