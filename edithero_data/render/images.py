"""Compositing and encoding rendered images."""

import numpy as np

from edithero_data.core.jit import kernel
from edithero_data.mesh import Image, Mesh
from edithero_data.render.cameras import Rig
from edithero_data.render.raster import RasterRenderer


def over_white(images: np.ndarray) -> np.ndarray:
    """(..., 4) uint8 straight-alpha RGBA as (..., 3) uint8 RGB on a white page, as an image viewer blends it."""
    pixels = np.require(images, np.uint8, ["C", "W"]).view("<u4").ravel()
    return _over_white(pixels).reshape(*images.shape[:-1], 3)


def to_png(image: np.ndarray) -> bytes:
    """Encode (H, W, 3 or 4) uint8 pixels or an (H, W) bool mask, favouring speed over size."""
    return Image.from_pixels(image, compress_level=1).data


def thumbnail(mesh: Mesh, size: int = 128) -> bytes:
    """A PNG of the mesh from the default direction, on a transparent background."""
    rig = Rig.around([mesh])
    return to_png(RasterRenderer().render(mesh, [rig.camera(rig.start_az, size=size)])[0])


@kernel
def _over_white(pixels: np.ndarray) -> np.ndarray:
    out = np.empty(3 * len(pixels), np.uint8)
    for i in range(len(pixels)):
        alpha = np.uint32(pixels[i] >> 24)
        for channel in range(3):
            ink = np.uint32(np.uint32(~pixels[i] >> 8 * channel & 255) * alpha + 128)
            out[3 * i + channel] = 255 - np.uint32((ink + (ink >> 8)) >> 8)  # ink / 255, rounded
    return out
