"""SSIM between two views, as `pixels` stores them. A window that sees no difference costs nothing."""

from collections.abc import Callable
from functools import cache

import numpy as np

from edithero_data.core.vectors import (
    Memory,
    Value,
    Variable,
    constant,
    loop,
    maximum,
    minimum,
    vector_kernel,
    when,
    where,
)
from edithero_data.mesh.colour import frozen

_LANES = 16
_MIDDLE = 255  # of the sum of two channels
_C1, _C2 = 2 * (0.01 * 255) ** 2, 2 * (0.03 * 255) ** 2


def ssim_loss(a: np.ndarray, b: np.ndarray, mask: np.ndarray, window: int, sigma: float) -> tuple[float, float]:
    """One minus the SSIM map of two (H, W) uint32 views, summed inside an (H, W) bool mask and outside it."""
    (height, width), sums = a.shape, np.empty(2)
    room = width + window + _LANES
    ring = np.zeros((1 << window.bit_length(), 12, room), np.float32)
    scratch = np.empty((height, 2), np.int32), np.zeros((2, room), np.uint32), np.zeros((5, room), np.float32), ring
    borders = _reflected(height, window), _reflected(width, window)
    _loss(
        *(frozen(np.ascontiguousarray(array)) for array in (a, b, mask.view(np.uint8))),
        _taps(window, sigma),
        *borders,
        *scratch,
        sums,
    )
    inside, outside = sums.tolist()
    return inside / 3, outside / 3


@cache
def _taps(window: int, sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * ((np.arange(window) - window // 2) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


@cache
def _reflected(size: int, window: int) -> np.ndarray:
    """The pixel at each place of a padded line. Borders repeat their edge pixel, as in SciPy and scikit-image."""
    return np.pad(np.arange(size, dtype=np.int64), window // 2, "symmetric")


def _find_spans(a: Memory, b: Memory, spans: Memory) -> None:
    """For each row, the first and past the last column that differs. An equal row's first is far past its last."""
    height, width = a.shape
    for y in loop(0, height):
        first, last = Variable(constant(1 << 30, np.int32)), Variable(constant(-1 << 30, np.int32))
        for x in loop(0, width):
            differs = (a[y * width + x] ^ b[y * width + x]) & 0xFFFFFF != 0
            first.value = minimum(first.value, where(differs, x.to(np.int32), 1 << 30))
            last.value = maximum(last.value, where(differs, x.to(np.int32) + 1, -1 << 30))
        spans[2 * y], spans[2 * y + 1] = first.value, last.value


def _span(spans: Memory, y: Value, reach: Value, margin: Value, width: Value) -> tuple[Value, Value]:
    """The first of the columns within `margin` of a difference in the rows within `reach` of y, and their count."""
    first, last = Variable(constant(1 << 30, np.int64)), Variable(constant(-1 << 30, np.int64))
    for row in loop(maximum(y - reach, 0), minimum(y + reach + 1, spans.shape[0])):
        first.value = minimum(first.value, spans[2 * row].to(np.int64))
        last.value = maximum(last.value, spans[2 * row + 1].to(np.int64))
    start = maximum(first.value - margin, 0)
    return start, minimum(last.value + margin, width) - start


def _blurred(taps: Memory, source: Memory, start: Callable[[Value], Value], stride: Value) -> list[Value]:
    """A vector of each of four planes, which lie `stride` apart. `start` says where the first has a tap's values."""
    totals = [Variable(constant([0] * _LANES, np.float32)) for _ in range(4)]
    for tap in loop(0, taps.shape[0]):
        for plane, total in enumerate(totals):
            total.value += taps[tap] * source.load(start(tap) + plane * stride, _LANES)
    return [total.value for total in totals]


@vector_kernel
def _loss(
    a: Memory,
    b: Memory,
    mask: Memory,
    taps: Memory,
    rows: Memory,
    columns: Memory,
    spans: Memory,
    padded: Memory,
    planes: Memory,
    ring: Memory,
    sums: Memory,
) -> None:
    """With s = a + b and d = a - b, SSIM needs four blurs rather than five, and stays accurate in float32.

    Each line is blurred along its length into the `ring`. A window's worth of those lines are then blurred together.
    """
    width, room, radius = a.shape[1], ring.shape[2], taps.shape[0] >> 1
    inside, outside = Variable(constant(0, np.float64)), Variable(constant(0, np.float64))

    def in_ring(line: Value, channel: Value) -> Value:
        return ((line & ring.shape[0] - 1) * 12 + 4 * channel) * room

    _find_spans(a, b, spans)
    for line in loop(0, rows.shape[0]):
        first, count = _span(spans, line - radius, 2 * radius, radius, width)
        for i in loop(0, count + 2 * radius):
            at = rows[line] * width + columns[first + i]
            padded[i], padded[room + i] = a[at], b[at]
        for channel in loop(0, 3):
            for i in loop(0, count + 2 * radius, _LANES):
                shifted = (padded.load(start, _LANES) >> (8 * channel).to(np.uint32) for start in (i, room + i))
                p, q = ((pixels & 255).view(np.int32).to(np.float32) for pixels in shifted)
                s, d = p + q - _MIDDLE, p - q
                for plane, values in enumerate((s, d, s * s, d * d)):
                    planes[plane * room + i] = values
            for i in loop(0, count, _LANES):
                for plane, values in enumerate(_blurred(taps, planes, lambda tap: i + tap, room)):  # noqa: B023
                    ring[in_ring(line, channel) + plane * room + first + i] = values

        y = line - 2 * radius
        first, count = _span(spans, y, radius, radius, width)
        with when(y >= 0):
            for i in loop(0, count, _LANES):
                loss = Variable(constant([0] * _LANES, np.float32))
                for channel in loop(0, 3):
                    s, d, ss, dd = _blurred(taps, ring, lambda tap: in_ring(y + tap, channel) + first + i, room)  # noqa: B023
                    spread, noise = ss - s * s, dd - d * d
                    luminance = 1 - 2 * d * d / ((s + _MIDDLE) * (s + _MIDDLE) + d * d + _C1)
                    loss.value += 1 - luminance * (1 - 2 * noise / (spread + noise + _C2))
                planes[4 * room + i] = loss.value
            for i in loop(0, count):
                value, masked = planes[4 * room + i].to(np.float64), mask[y * width + first + i] != 0
                inside.value += where(masked, value, 0)
                outside.value += where(masked, 0, value)
    sums[0], sums[1] = inside.value, outside.value
