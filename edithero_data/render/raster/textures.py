"""Mip pyramids. They are kept with their images, so that the states of a chain make each one once."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from edithero_data.core.vectors import Memory, Value, Variable, constant, loop, minimum, vector_kernel, when, where
from edithero_data.mesh import Image
from edithero_data.mesh.srgb import DECODE, ENCODE, STEPS

# Occlusion maps are not drawn: the official renderer ignores them too.
MAPS = ("base_color_texture", "metallic_roughness_texture", "emissive_texture", "normal_texture")
BASE, METAL, GLOW, BUMP = range(4)
LEVELS = 17  # the most that are sampled; past the last of an image, its 1x1 level repeats

_LANES, _RUN = 8, 256  # texels that are made at once, and between the steps of `_halve`
_PAIRS = (DECODE[:, None] + DECODE).ravel()  # the light of two neighbouring texels, by their two bytes


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Every level of one image. The addresses hold only while this object lives."""

    pixels: np.ndarray  # (H, W, 4) uint8, which is level 0
    coarser: np.ndarray  # uint32 RGBA texels of the other levels, red in the low byte
    addresses: list[int]  # of each of the LEVELS

    @classmethod
    def of(cls, image: Image, colour: bool) -> "Pyramid":
        """Colours are averaged as light, not as sRGB codes. Raises MeshError if the image cannot be decoded."""
        pixels = image.pixels
        coarser = image.derived(f"mip levels, colour={colour}", partial(_coarser, pixels, colour))
        starts = _starts(_sizes(pixels))[:-1]
        addresses = [pixels.ctypes.data, *(coarser.ctypes.data + 4 * start for start in starts)]
        return cls(pixels, coarser, (addresses + addresses[-1:] * LEVELS)[:LEVELS])


def is_solid(image: Image) -> bool:
    """Whether its alpha is 255 everywhere."""
    return bool(image.derived("least texel", lambda: np.asarray(image.pixels.view("<u4").min())) >> 24 == 255)


def _sizes(pixels: np.ndarray) -> list[tuple[int, int]]:
    height, width = pixels.shape[:2]
    return [(max(height >> level, 1), max(width >> level, 1)) for level in range(max(height, width).bit_length())]


def _starts(sizes: list[tuple[int, int]]) -> list[int]:
    """Where each level after the first starts among the coarser texels, and then their total."""
    return [0, *accumulate(height * width for height, width in sizes[1:])]


def _coarser(pixels: np.ndarray, colour: bool) -> np.ndarray:
    sizes = _sizes(pixels)
    starts = _starts(sizes)
    texels, level = np.empty(starts[-1], np.uint32), pixels.view("<u4")[..., 0]
    for (height, width), start in zip(sizes[1:], starts):
        # An odd size drops its middle row or column, which keeps the picture centred. A size of 1 is doubled.
        for axis, size in enumerate(level.shape):
            if size % 2:
                level = np.delete(level, (size // 2 + 1) // 2 * 2, axis) if size > 1 else level.repeat(2, axis)
        # The kernel takes whole vectors.
        source = np.pad(level, ((0, 0), (0, 2 * (_LANES - width)))) if width < _LANES else np.ascontiguousarray(level)
        source.flags.writeable = False
        level = texels[start : start + height * width].reshape(height, width)
        target = np.empty((height, _LANES), np.uint32) if width < _LANES else level
        _halve(source, colour, target)
        if target is not level:
            level[:] = target[:, :width]
    return texels


@vector_kernel
def _halve(source: Memory, colour: Value, target: Memory) -> None:
    """Fill `target` with the means of 2x2 texels."""
    height, width = target.shape
    pairs, encode = Memory.table(_PAIRS), Memory.table(ENCODE)
    # Tables are read in short loops of their own, since reading them into the lanes of a vector is slow.
    codes, light = Memory.scratch(6 * _RUN, np.uint16), Memory.scratch(3 * _RUN, np.float32)
    steps, exact, places = (Memory.scratch(size, np.int32) for size in (3 * _RUN, _RUN, _RUN // _LANES))
    varies = Memory.scratch(_RUN, np.int32)
    for y in loop(0, height):
        for start in loop(0, width, _RUN):
            count = Variable(constant(0, np.int64))  # of the texels that are not plain means
            for step in loop(start, minimum(start + _RUN, width), _LANES):
                x = minimum(step, width - _LANES)
                rows = [source.load(2 * ((2 * y + k) * width + x), 2 * _LANES) for k in range(2)]
                a, b, c, d = (row[range(k, 2 * _LANES, 2)] for row in rows for k in range(2))
                wide = [texels.view(np.uint8).to(np.uint16) for texels in (a, b, c, d)]
                target[y * width + x] = (wide[0] + wide[1] + wide[2] + wide[3] + 2 >> 2).to(np.uint8).view(np.uint32)
                varied = (a != b) | (a != c) | (a != d)
                with when(colour & varied.any()):
                    places[count.value >> 3], varies[count.value] = x.to(np.int32), varied.to(np.int32)
                    for k, row in enumerate(rows):
                        for channel in range(3):
                            both = [4 * texel + channel for texel in range(2 * _LANES)]
                            codes[(2 * channel + k) * _RUN + count.value] = row.view(np.uint8)[both].view(np.uint16)
                    count.value += _LANES
            for i in loop(0, count.value):
                for k in range(3):
                    light[k * _RUN + i] = pairs[codes[2 * k * _RUN + i]] + pairs[codes[(2 * k + 1) * _RUN + i]]
            for i in loop(0, count.value, _LANES):
                for at in (i, _RUN + i, 2 * _RUN + i):
                    steps[at] = (light.load(at, _LANES).to(np.float64) * (STEPS / 4) + 0.5).to(np.int32)
            for i in loop(0, count.value):
                exact[i] = sum(encode[steps[k * _RUN + i]].to(np.int32) << 8 * k for k in range(3))
            for i in loop(0, count.value, _LANES):
                at = y * width + places[i >> 3].to(np.int64)
                mean, kept = target.load(at, _LANES), where(varies.load(i, _LANES) != 0, -1 << 24, -1).to(np.uint32)
                target[at] = mean & kept | exact.load(i, _LANES).view(np.uint32) & ~kept
