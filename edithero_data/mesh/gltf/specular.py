"""Metals that a file describes by a dark diffuse colour and a bright reflection, turned into metallic-roughness.

Only surfaces that are plainly metal are converted. Many exporters leave the specular colour at its default, white, on
ordinary painted surfaces, which Khronos's conversion alone would turn into chrome.
"""

from dataclasses import replace

import numpy as np

from edithero_data.mesh.image import Image
from edithero_data.mesh.material import Material, Texture
from edithero_data.mesh.srgb import DECODE, ENCODE, STEPS

METAL_REFLECTS = 0.2  # at least; even diamond reflects less
_NON_METAL = 0.04  # the share of light that a non-metal reflects head-on
_GLANCE, _SIDE = 96, 2048  # texels across: in a first look for any metal, and at most in a converted map


def with_metal(material: Material, specular: np.ndarray, texture: Texture | None, gloss_in_alpha: bool) -> Material:
    """`material` holds the diffuse colour and the roughness. `specular` is the linear RGB factor of `texture`."""
    diffuse, base = np.array(material.base_color[:3]), material.base_color_texture
    if texture is None:
        colour, metallic = _convert(diffuse, np.minimum(specular, 1))
        if not metallic:
            return material
        red, green, blue = colour.tolist()
        kept = base if material.alpha_mode != "OPAQUE" and diffuse.any() else None
        return replace(
            material,
            base_color=(red, green, blue, material.base_color[3]),
            metallic=float(metallic),
            base_color_texture=kept,
        )

    def converted(side: int) -> tuple[np.ndarray, ...]:
        maps = [t.image.pixels for t in (base, texture) if t]
        width, height = (min(max(pixels.shape[axis] for pixels in maps), side) for axis in (1, 0))
        shine = _resized(texture, width, height)
        paint = _resized(base, width, height) if base else np.full_like(shine, 255)
        scattered = DECODE[paint[..., :3]] * diffuse.astype(np.float32)
        reflected = DECODE[shine[..., :3]] * specular.astype(np.float32)
        return shine, paint, *_convert(scattered, np.minimum(reflected, 1))

    if np.mean(converted(_GLANCE)[-1] > 0) < 0.01:
        return material
    shine, paint, colour, metallic = converted(_SIDE)
    paint[..., :3] = ENCODE[np.rint(colour.clip(0, 1) * STEPS).astype(np.intp)]
    gloss = (1 - material.roughness) * (shine[..., 3] / 255 if gloss_in_alpha else np.ones_like(metallic))
    surface = np.rint(255 * np.dstack([np.ones_like(metallic), 1 - gloss, metallic]).clip(0, 1)).astype(np.uint8)
    return replace(
        material,
        base_color=(1.0, 1.0, 1.0, material.base_color[3]),
        metallic=1.0,
        roughness=1.0,
        base_color_texture=replace(base or texture, image=Image.from_pixels(paint, compress_level=1)),
        metallic_roughness_texture=replace(texture, image=Image.from_pixels(surface, compress_level=1)),
    )


def _resized(texture: Texture, width: int, height: int) -> np.ndarray:
    """The nearest texels. A mean of metal and paint would be neither."""
    pixels = texture.image.pixels
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip((height, width), pixels.shape))
    return pixels.take(rows, 0).take(columns, 1)


def _convert(diffuse: np.ndarray, specular: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The base colour and how metallic it is, for (..., 3) linear colours."""
    strongest = _largest(specular)
    metal = (strongest > METAL_REFLECTS) & (strongest > 4 * _largest(diffuse))
    colour, metallic = diffuse.copy(), np.zeros(metal.shape, diffuse.dtype)
    diffuse, specular, left = diffuse[metal], specular[metal], (1 - strongest[metal]) / (1 - _NON_METAL)
    b, c = _brightness(diffuse) * left + _brightness(specular) - 2 * _NON_METAL, _NON_METAL - _brightness(specular)
    share = ((np.sqrt(np.maximum(b * b - 4 * _NON_METAL * c, 0)) - b) / (2 * _NON_METAL)).clip(1e-6, 1)[:, None]
    painted = diffuse * left[:, None] / np.maximum(1 - share, 1e-6)
    mirrored = (specular - _NON_METAL * (1 - share)) / share
    colour[metal], metallic[metal] = (painted + (mirrored - painted) * share * share).clip(0, 1), share[:, 0]
    return colour, metallic


def _largest(colours: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2]))


def _brightness(colours: np.ndarray) -> np.ndarray:
    red, green, blue = colours.T
    return np.sqrt(0.299 * red * red + 0.587 * green * green + 0.114 * blue * blue)
