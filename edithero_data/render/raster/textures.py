"""Mip pyramids, kept by content so that the states of a chain decode each texture once."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh import Image, Material
from edithero_data.mesh.srgb import DECODE, ENCODE, STEPS

# Occlusion maps are not drawn: the official renderer ignores them too.
MAPS = ("base_color_texture", "metallic_roughness_texture", "emissive_texture", "normal_texture")
BASE, METAL, GLOW, BUMP = range(4)

_MEMORY = 512 << 20  # bytes of pyramids to keep
_recent: OrderedDict[tuple[str, ...], "Pyramids"] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Pyramids:
    """Every level of one material's maps."""

    texels: np.ndarray  # (T,) uint32 RGBA, red in the low byte
    levels: np.ndarray  # (4, 32, 3) int64: start, width and height by map and level; the 1x1 level repeats
    solid: bool  # the base colour's alpha is 255 everywhere


def pyramids(material: Material) -> Pyramids:
    """Raises MeshError if a texture cannot be decoded."""
    images = [texture.image if (texture := getattr(material, name)) else None for name in MAPS]
    key = tuple(image.digest if image else "" for image in images)
    with _lock:
        if key in _recent:
            _recent.move_to_end(key)
            return _recent[key]
    built = _build(images)
    with _lock:
        _recent[key] = built
        while len(_recent) > 256 or sum(held.texels.nbytes for held in _recent.values()) > _MEMORY:
            _recent.popitem(last=False)
    return built


def _build(images: list[Image | None]) -> Pyramids:
    levels = np.zeros((len(MAPS), 32, 3), np.int64)
    total = 0
    for slot, image in enumerate(images):
        if image:
            height, width = image.pixels.shape[:2]
            for level in range(max(width, height).bit_length()):
                levels[slot, level:] = total, max(width >> level, 1), max(height >> level, 1)
                total += levels[slot, level, 1] * levels[slot, level, 2]
    texels = np.empty(total, np.uint32)
    for slot, image in enumerate(images):
        if image:
            first = np.ascontiguousarray(image.pixels).view("<u4").ravel()
            texels[levels[slot, 0, 0] :][: len(first)] = first
            _shrink(texels, levels[slot], slot in (BASE, GLOW))
    base = texels[: levels[BASE, 0, 1] * levels[BASE, 0, 2]]
    return Pyramids(texels, levels, bool(base.min(initial=0xFFFFFFFF) >> 24 == 255))


@kernel
def _shrink(texels: np.ndarray, levels: np.ndarray, colour: bool) -> None:
    """Fill each level with 2x2 means of the one before. Colours are averaged as light, not as sRGB codes."""
    for level in range(1, len(levels)):
        source, wide, tall = levels[level - 1, 0], levels[level - 1, 1], levels[level - 1, 2]
        target, width, height = levels[level, 0], levels[level, 1], levels[level, 2]
        if target == source:
            break
        across = np.uint64(min(wide - 1, 1))
        # An odd size drops its middle row or column, which keeps the picture centred.
        middle = (width + 1) // 2
        for y in range(height):
            row = source + (2 * y + (tall & 1 if 2 * y >= height else 0)) * wide
            for first, last, skip in ((np.int64(0), middle, np.int64(0)), (middle, width, wide & 1)):
                upper, lower = np.uint64(row + skip), np.uint64(row + skip + min(tall - 1, 1) * wide)
                out = np.uint64(target + y * width)
                for x in range(np.uint64(first), np.uint64(last)):
                    a, b = texels[upper + x + x], texels[upper + x + x + across]
                    c, d = texels[lower + x + x], texels[lower + x + x + across]
                    mean = _mean(a, b, c, d) | _mean(a >> 8, b >> 8, c >> 8, d >> 8) << 8
                    if colour and (a != b) | (a != c) | (a != d):
                        mean &= 0xFF000000
                        for shift in range(0, 24, 8):
                            light = DECODE[a >> shift & 255] + DECODE[b >> shift & 255]
                            light += DECODE[c >> shift & 255] + DECODE[d >> shift & 255]
                            mean |= np.int64(ENCODE[np.uint32(light * (STEPS / 4) + 0.5)]) << shift
                    texels[out + x] = mean


@helper
def _mean(a: int, b: int, c: int, d: int) -> Any:
    """The rounded means of bytes 0 and 2, both at once."""
    return np.int64(((a & 0xFF00FF) + (b & 0xFF00FF) + (c & 0xFF00FF) + (d & 0xFF00FF) + 0x20002) >> 2 & 0xFF00FF)
