"""Compositing and encoding rendered images."""

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh import Image, Mesh
from edithero_data.render.cameras import Rig
from edithero_data.render.raster.renderer import RasterRenderer


def over_white(images: np.ndarray) -> np.ndarray:
    """Put pictures on a white page, as an image viewer blends them.

    Args:
        images: (..., 4) uint8 RGBA with straight alpha, as renderers give.

    Returns:
        (..., 3) uint8 RGB.

    Example:
        >>> rgb = over_white(get_renderer().render(mesh, cameras))
    """
    return _blend(_packed(images), False).reshape(*images.shape[:-1], 3)


def flatten(images: np.ndarray) -> np.ndarray:
    """`over_white`, with the alpha kept as a fourth channel."""
    return _blend(_packed(images), True).reshape(images.shape)


def to_png(image: np.ndarray) -> bytes:
    """Encode a picture, favouring speed over size.

    Args:
        image: (H, W, 3 or 4) uint8 pixels, or an (H, W) bool mask.

    Returns:
        The bytes of a PNG file.

    Example:
        >>> Path("view0.png").write_bytes(to_png(pictures[0]))
    """
    return Image.from_pixels(image, compress_level=1).data


def thumbnail(mesh: Mesh, size: int = 128) -> bytes:
    """Draw a mesh from the default direction, on a transparent background.

    Args:
        mesh: What to draw. The camera is fitted to it.
        size: The width and height, in pixels.

    Returns:
        The bytes of a PNG file.

    Example:
        >>> Path("lamp.png").write_bytes(thumbnail(read_mesh("lamp.glb"), 256))
    """
    rig = Rig.around([mesh])
    return to_png(RasterRenderer().render(mesh, [rig.camera(rig.start_az, size=size)])[0])


def _packed(images: np.ndarray) -> np.ndarray:
    return np.require(images, np.uint8, ["C", "W"]).view("<u4").ravel()


@helper
def _on_white(pixel: int, channel: int) -> np.uint32:
    ink = np.uint32(np.uint32(~pixel >> 8 * channel & 255) * np.uint32(pixel >> 24) + 128)
    return 255 - np.uint32((ink + (ink >> 8)) >> 8)  # ink / 255, rounded


@kernel
def _blend(pixels: np.ndarray, with_alpha: bool) -> np.ndarray:
    out = np.empty((3 + with_alpha) * len(pixels), np.uint8)
    if with_alpha:
        packed = out.view(np.uint32)
        for i in range(len(pixels)):
            p = pixels[i]
            packed[i] = _on_white(p, 0) | _on_white(p, 1) << 8 | _on_white(p, 2) << 16 | p & 0xFF000000
    else:
        for i in range(len(pixels)):
            for channel in range(3):
                out[3 * i + channel] = _on_white(pixels[i], channel)
    return out
