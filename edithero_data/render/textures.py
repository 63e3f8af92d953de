"""Mip pyramids, kept by content so that the states of a chain decode each texture once."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from edithero_data.core.jit import kernel
from edithero_data.mesh import Image, Material
from edithero_data.mesh.material import linear_to_srgb, srgb_to_linear

# Occlusion maps are not drawn: the official renderer ignores them too.
MAPS = ("base_color_texture", "metallic_roughness_texture", "emissive_texture", "normal_texture")
BASE, METAL, GLOW, BUMP = range(4)
STEPS = 16383  # of linear light in ENCODE: a fifth of an 8-bit level at the dark end

DECODE = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
ENCODE = np.rint(255 * linear_to_srgb(np.arange(STEPS + 1) / STEPS)).astype(np.uint8)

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
        across, down = min(wide - 1, 1), min(tall - 1, 1) * wide
        for y in range(height):
            # An odd size drops its middle row or column, which keeps the picture centred.
            row = source + (2 * y + (tall & 1 if 2 * y >= height else 0)) * wide
            for x in range(width):
                at = row + 2 * x + (wide & 1 if 2 * x >= width else 0)
                a, b = texels[np.uint64(at)], texels[np.uint64(at + across)]
                c, d = texels[np.uint64(at + down)], texels[np.uint64(at + down + across)]
                mean = a
                if a != b or a != c or a != d:
                    mean = 0
                    for shift in range(0, 32, 8):
                        p, q, r, s = a >> shift & 255, b >> shift & 255, c >> shift & 255, d >> shift & 255
                        if colour and shift < 24:
                            light = DECODE[p] + DECODE[q] + DECODE[r] + DECODE[s]
                            mean |= int(ENCODE[np.uint32(light * (STEPS / 4) + 0.5)]) << shift
                        else:
                            mean |= (p + q + r + s + 2) >> 2 << shift
                texels[np.uint64(target + y * width + x)] = mean
