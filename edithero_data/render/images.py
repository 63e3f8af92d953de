"""Compositing and encoding rendered images."""

import struct
import zlib

import deflate
import numpy as np

from edithero_data.core.vectors import Memory, constant, loop, vector_kernel, when, where
from edithero_data.mesh import Mesh
from edithero_data.render.cameras import Rig
from edithero_data.render.raster.renderer import RasterRenderer

_LANES = 16
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # of a PNG, by its channels


def over_white(images: np.ndarray) -> np.ndarray:
    """Put pictures on a white page, as an image viewer blends them.

    Args:
        images: (..., 4) uint8 RGBA with straight alpha, as renderers give.

    Returns:
        (..., 3) uint8 RGB.

    Example:
        >>> rgb = over_white(get_renderer().render(mesh, cameras))
    """
    return _blended(images, 3)


def flatten(images: np.ndarray) -> np.ndarray:
    """`over_white`, with the alpha kept as a fourth channel."""
    return _blended(images, 4)


def to_png(image: np.ndarray) -> bytes:
    """Encode a picture, favouring speed over size.

    Args:
        image: (H, W, 3 or 4) uint8 pixels, or an (H, W) bool mask.

    Returns:
        The bytes of a PNG file.

    Example:
        >>> Path("view0.png").write_bytes(to_png(pictures[0]))
    """
    # Pillow's encoder takes twice as long, which is longer than drawing the picture.
    height, width = image.shape[:2]
    if image.dtype == bool:
        kind, rows = (1, 0), np.pad(np.packbits(image, 1), ((0, 0), (1, 0)))
    else:
        values, channels = image.astype(np.uint8, casting="safe", copy=False).reshape(height, -1), image[0, 0].size
        kind, rows = (8, _COLOUR_TYPES[channels]), np.empty((height, 1 + values.shape[1]), np.uint8)
        rows[:, 0], rows[:, 1 : 1 + channels] = 1, values[:, :channels]  # each pixel less the one to its left
        np.subtract(values[:, channels:], values[:, :-channels], out=rows[:, 1 + channels :])
    header, data = (
        struct.pack(">IIBB3x", width, height, *kind),
        deflate.zlib_compress(np.ascontiguousarray(rows).data, 1),
    )
    chunks = b"IHDR" + header, b"IDAT" + data, b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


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


def _blended(images: np.ndarray, channels: int) -> np.ndarray:
    pixels = np.require(images, np.uint8, ["C", "W"]).view("<u4").ravel()
    count = len(pixels)
    if count % _LANES:
        pixels = np.pad(pixels, (0, -count % _LANES))
    out = np.empty((len(pixels), channels), np.uint8)
    _blend(pixels, out)
    return out[:count].reshape(*images.shape[:-1], channels)


@vector_kernel
def _blend(pixels: Memory, out: Memory) -> None:
    byte = np.arange(4 * _LANES)
    for first in loop(0, pixels.shape[0], _LANES):
        values = pixels.load(first, _LANES).view(np.uint8)
        ink = (~values).to(np.uint16) * values[byte | 3].to(np.uint16) + 128
        blended = ~(ink + (ink >> 8) >> 8).to(np.uint8)  # ink / 255, rounded
        with when(out.shape[1] == 4):
            out[4 * first] = where(constant(byte % 4 == 3, bool), values, blended)
        with when(out.shape[1] == 3):
            out[3 * first] = blended[byte[byte % 4 < 3]]
