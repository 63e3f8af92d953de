"""Turns samples into fragments, which are shaded once each, and shaded fragments into pixels.

A fragment is the part of one triangle that shows in one pixel: a row of (x, y, triangle, bit mask of samples).
"""

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh.srgb import ENCODE, STEPS

X, Y, TRIANGLE, COVERAGE = range(4)


@kernel
def gather(triangles: np.ndarray, counts: np.ndarray, extents: np.ndarray, strip: int, fragments: np.ndarray) -> tuple:
    """Fill `fragments` with whole strips of samples from `strip` on, each pixel's from front to back.

    Returns how many were written, and the next strip.
    """
    layers, strips, samples = triangles.shape
    used = 0
    while strip < strips and used + layers * samples <= len(fragments):
        at = np.uint64(strip)
        for pixel in range(4 * extents[strip, 0], 4 * extents[strip, 1]):
            x, y, first = pixel >> 2, 4 * strip + (pixel & 3), 4 * pixel
            s0, s1, s2, s3 = np.uint64(first), np.uint64(first + 1), np.uint64(first + 2), np.uint64(first + 3)
            if layers > 1:
                for layer in range(1, 1 + max(counts[at, s0], counts[at, s1], counts[at, s2], counts[at, s3])):
                    a = triangles[layer, at, s0] if layer <= counts[at, s0] else -1
                    b = triangles[layer, at, s1] if layer <= counts[at, s1] else -1
                    c = triangles[layer, at, s2] if layer <= counts[at, s2] else -1
                    d = triangles[layer, at, s3] if layer <= counts[at, s3] else -1
                    used = _split(fragments, used, x, y, a, b, c, d)
            a, b, c, d = triangles[0, at, s0], triangles[0, at, s1], triangles[0, at, s2], triangles[0, at, s3]
            if (a == b) & (a == c) & (a == d):
                used = _append(fragments, used, x, y, a, 15, a >= 0)
            else:
                used = _split(fragments, used, x, y, a, b, c, d)
        strip += 1
    return used, strip


@helper
def _split(fragments: np.ndarray, used: int, x: int, y: int, a: int, b: int, c: int, d: int) -> int:
    used = _append(fragments, used, x, y, a, 1 | (a == b) << 1 | (a == c) << 2 | (a == d) << 3, a >= 0)
    used = _append(fragments, used, x, y, b, 2 | (b == c) << 2 | (b == d) << 3, (b >= 0) & (b != a))
    used = _append(fragments, used, x, y, c, 4 | (c == d) << 3, (c >= 0) & (c != a) & (c != b))
    return _append(fragments, used, x, y, d, 8, (d >= 0) & (d != a) & (d != b) & (d != c))


@helper
def _append(fragments: np.ndarray, used: int, x: int, y: int, triangle: int, coverage: int, keep: bool) -> int:
    # Always writing is faster than a branch that cannot be predicted.
    i = np.uint64(used)
    fragments[i, X], fragments[i, Y], fragments[i, TRIANGLE], fragments[i, COVERAGE] = x, y, triangle, coverage
    return used + keep


@kernel
def composite(fragments: np.ndarray, colors: np.ndarray, image: np.ndarray) -> None:
    """Blend (N, 4) linear RGBA colours in [0, 1] into a (size, size, 4) straight-alpha sRGB image."""
    zero, quarter = np.float32(0), np.float32(0.25)
    red = green = blue = alpha = zero
    t0 = t1 = t2 = t3 = quarter  # the share of the pixel that each sample can still give
    for i in range(len(fragments)):
        x, y, coverage = fragments[i, X], fragments[i, Y], fragments[i, COVERAGE]
        opacity = colors[i, 3]
        if coverage == 15 and opacity == 1 and alpha == 0:
            red, green, blue, alpha = colors[i, 0], colors[i, 1], colors[i, 2], opacity
            t0 = t1 = t2 = t3 = zero
        else:
            w0, w1 = t0 * opacity * np.float32(coverage & 1), t1 * opacity * np.float32(coverage >> 1 & 1)
            w2, w3 = t2 * opacity * np.float32(coverage >> 2 & 1), t3 * opacity * np.float32(coverage >> 3 & 1)
            t0, t1, t2, t3 = t0 - w0, t1 - w1, t2 - w2, t3 - w3
            weight = w0 + w1 + w2 + w3
            red, green, blue = red + weight * colors[i, 0], green + weight * colors[i, 1], blue + weight * colors[i, 2]
            alpha += weight
        if i + 1 == len(fragments) or fragments[i + 1, X] != x or fragments[i + 1, Y] != y:
            if alpha * 255 >= 0.5:
                row, column, scale = np.uint32(y), np.uint32(x), np.float32(STEPS) / alpha
                image[row, column, 0] = ENCODE[np.uint32(red * scale + np.float32(0.5))]
                image[row, column, 1] = ENCODE[np.uint32(green * scale + np.float32(0.5))]
                image[row, column, 2] = ENCODE[np.uint32(blue * scale + np.float32(0.5))]
                image[row, column, 3] = np.uint8(alpha * np.float32(255) + np.float32(0.5))
            red = green = blue = alpha = zero
            t0 = t1 = t2 = t3 = quarter
