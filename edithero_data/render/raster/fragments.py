"""Turns samples into fragments, which are shaded once each, and shaded fragments into pixels.

A fragment is the part of one triangle that shows in one pixel. It is stored as that triangle and a *spot*: from the
lowest bit up, a mask of the four samples that it covers, and then the pixel's x and y.
"""

from typing import Any

import numpy as np

from edithero_data.core.vectors import (
    Memory,
    Value,
    Variable,
    constant,
    fold,
    loop,
    maximum,
    vector_kernel,
    where,
)
from edithero_data.mesh.srgb import ENCODE, STEPS
from edithero_data.render.raster import visibility
from edithero_data.render.raster.visibility import COLUMN, MAX_SIZE, STRIP_SHIFT

X_SHIFT, Y_SHIFT = 4, 4 + STRIP_SHIFT
COVERED = np.arange(16)[:, None] >> np.arange(4) & 1  # by mask and sample

_LANE = np.arange(COLUMN)


def _append(shown: Value, spot: Value, used: Variable, triangles: Memory, spots: Memory) -> None:
    """Add the fragments of a column whose samples show these triangles, each at its first sample."""
    mask = constant(0, np.int32)
    for sample in range(4):
        mask |= where(shown == shown[_LANE // 4 * 4 + sample], constant(1 << sample, np.int32), 0)
    firsts = (shown >= 0) & (mask & constant((1 << _LANE % 4) - 1, np.int32) == 0)
    for half in (range(8), range(8, 16)):
        kept = firsts[half].view(np.uint8).to(np.int64)
        lanes = Memory.table(visibility.SET_FIRST).load(8 * kept, 8)
        triangles[used.value], spots[used.value] = shown[half][lanes], (spot | mask)[half][lanes]
        used.value += kept.apply("ctpop")


def _split(layered: bool, names: Memory, shown: Memory, counts: Memory, triangles: Memory, spots: Memory) -> Value:
    """Write the fragments of the named columns, each pixel's from front to back, and return their count."""
    used, (strips, samples) = Variable(constant(0, np.int64)), counts.shape
    for i in loop(0, names.shape[0]):
        at = visibility.column_start(names[i], samples >> 4) * COLUMN
        rows = 4 * (names[i] >> STRIP_SHIFT) + constant(_LANE // 4, np.int32)
        spot = rows << Y_SHIFT | (names[i] & MAX_SIZE - 1) << X_SHIFT
        if not layered:
            _append(shown.load(at, COLUMN), spot, used, triangles, spots)
            continue
        held = counts.load(at, COLUMN).to(np.int32)
        deepest = fold(maximum, held).to(np.int64)
        for pixel in loop(0, where(deepest > 0, 4, 1)):  # one at a time, to keep each one's layers together
            picked = (constant(_LANE // 4, np.int64) == pixel) | (deepest == 0)
            for step in loop(0, deepest + 1):
                layer = where(step < deepest, step + 1, 0)
                faces = shown.load(at + layer * strips * samples, COLUMN)
                _append(where(picked & (held >= layer.to(np.int32)), faces, -1), spot, used, triangles, spots)
    return used.value


@vector_kernel
def split_opaque(*arguments: Any) -> Value:
    return _split(False, *arguments)


@vector_kernel
def split_layers(*arguments: Any) -> Value:
    return _split(True, *arguments)


def _composite(layered: bool, spots: Memory, colors: Memory, image: Memory) -> None:
    """Blend (N, 4) linear RGBA colours in [0, 1] into a (size, size) image of straight-alpha sRGB pixels."""
    total, pixel = Variable(constant([0] * 4, np.float32)), Variable(constant(-1, np.int32))
    left = Variable(constant([0.25] * 4, np.float32))  # the share of the pixel that each sample can still give
    encode, covered = Memory.table(ENCODE), Memory.table(COVERED.astype(np.float32))
    # A pixel is written after each of its fragments. That is quicker than a branch that cannot be predicted.
    for i in loop(0, spots.shape[0]):
        spot, color = spots[i], colors.load(4 * i, 4)
        same = (spot >> X_SHIFT == pixel.value).to(np.int32) * -1
        pixel.value = spot >> X_SHIFT
        if layered:
            left.value = where(same != 0, left.value, 0.25)
            shares = left.value * color[3] * covered.load(4 * (spot & 15), 4)
            left.value -= shares
            weight = shares[0] + shares[1] + shares[2] + shares[3]
            color = where(constant([True, True, True, False], bool), color, 1)
        else:
            weight = Memory.table(COVERED.sum(1, np.float32) / 4)[spot & 15]
        total.value = (total.value.view(np.int32) & same).view(np.float32) + weight * color
        alpha = total.value[3]
        scale = where(constant([True, True, True, False], bool), STEPS / total.value[[3] * 4], 255)
        levels = total.value * scale + 0.5
        if layered:
            levels = where(alpha.to(np.float64) * 255 >= 0.5, levels, 0)
        red, green, blue, opacity = (levels.to(np.int32)[k] for k in range(4))
        packed = encode[red].to(np.int32) | encode[green].to(np.int32) << 8 | encode[blue].to(np.int32) << 16
        place = (spot >> Y_SHIFT).to(np.int64) * image.shape[1] + (spot >> X_SHIFT & MAX_SIZE - 1).to(np.int64)
        image[place] = packed | opacity << 24


@vector_kernel
def composite_opaque(*arguments: Any) -> None:
    _composite(False, *arguments)


@vector_kernel
def composite_layers(*arguments: Any) -> None:
    _composite(True, *arguments)


@vector_kernel
def group(triangles: Memory, material_of: Memory, counters: Memory, order: Memory, groups: Memory) -> Value:
    """Sort fragments by material into `order`. Each row of `groups` gets a material, and where its fragments end.

    Returns the number of groups. `counters` has a zero for each material, and is left so.
    """
    count, total = Variable(constant(0, np.int64)), Variable(constant(0, np.int32))
    for i in loop(0, triangles.shape[0]):
        material = material_of[triangles[i]]
        groups[2 * count.value] = material
        count.value += (counters[material] == 0).to(np.int64)
        counters[material] += 1
    for row in loop(0, count.value):
        material = groups[2 * row]
        counters[material], total.value = total.value, total.value + counters[material]
        groups[2 * row + 1] = total.value
    for i in loop(0, triangles.shape[0]):
        material = material_of[triangles[i]]
        order[counters[material]] = i.to(np.int32)
        counters[material] += 1
    for row in loop(0, count.value):
        counters[groups[2 * row]] = 0
    return count.value
