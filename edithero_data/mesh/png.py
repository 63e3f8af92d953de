"""Decodes the PNGs that textures usually are, 8-bit RGB or RGBA, several times faster than Pillow does.

libdeflate inflates the rows. Each is then stored as its difference from a guess, which is made from the pixels to the
left and above. So eight rows are undone at once, each a pixel behind the one above it.
"""

import struct

import deflate
import numpy as np

from edithero_data.core.vectors import Memory, Value, Variable, constant, loop, minimum, stack, vector_kernel, where

_ROWS = 8
_CHANNELS = {2: 3, 6: 4}  # by colour type
_LEFT, _ABOVE, _MEAN, _PAETH = range(1, 5)  # a row's first byte names its guess; 0 is none


def decode(data: bytes) -> np.ndarray | None:
    """(H, W, 4) uint8 RGBA, or None for any other kind of PNG, or a damaged one. The caller checks its size."""
    width, height, bits, kind, _, _, interlaced = struct.unpack_from(">IIBBBBB", data, 16)
    if data[12:16] != b"IHDR" or bits != 8 or kind not in _CHANNELS or interlaced:
        return None
    at, chunks = 33, []
    while at + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, at)
        if name in (b"IHDR", b"tRNS", b"acTL"):
            return None
        if name == b"IDAT":
            chunks.append(memoryview(data)[at + 8 : at + 8 + size])
        at += size + 12
    pitch = 1 + width * _CHANNELS[kind]
    try:
        rows = np.frombuffer(deflate.zlib_decompress(b"".join(chunks), height * pitch), np.uint8)
    except deflate.DeflateError:
        return None
    if len(rows) != height * pitch or rows[::pitch].max() > _PAETH:
        return None
    pixels = np.empty((height + 2, width), np.uint32)
    pixels[0] = 0
    _undo(rows.reshape(height, pitch), _CHANNELS[kind], pixels)
    return pixels[1:-1].view(np.uint8).reshape(height, width, 4)


@vector_kernel
def _undo(rows: Memory, channels: Value, pixels: Memory) -> None:
    """`pixels` has a row of zeros before the picture, and after it a row that takes what falls outside."""
    (height, pitch), width = rows.shape, pixels.shape[1]
    nothing, spare = constant([0] * 4 * _ROWS, np.int16), (height + 1) * width
    opaque, skipped = where(channels == 3, -1 << 24, 0).to(np.int32), 4 - channels
    for top in loop(0, height, _ROWS):
        starts = [minimum(top + k, height - 1) * pitch for k in range(_ROWS)]
        guess = rows[starts].to(np.int16)[np.arange(4 * _ROWS) // 4]
        last, corner = Variable(nothing), Variable(nothing)
        for step in loop(0, width + _ROWS - 1):
            xs = [step - k for k in range(_ROWS)]
            inside = [(x.view(np.uint64) < width.view(np.uint64)) & (top + k < height) for k, x in enumerate(xs)]
            # Four bytes are read that end where the pixel does, so that none lies past the end of the rows.
            places = [start + 1 - skipped + where(ok, x, 0) * channels for start, x, ok in zip(starts, xs, inside)]
            stored = stack([rows.load(place, 4).view(np.uint32) for place in places]) >> (8 * skipped).to(np.uint32)
            first = pixels[top * width + minimum(step, width - 1)].view(np.uint8).to(np.int16)
            left, diagonal = last.value, corner.value
            above = stack([first[np.arange(4 * _ROWS) % 4], left])[[*range(4), *range(4 * _ROWS, 8 * _ROWS - 4)]]
            to_left, to_above = abs(above - diagonal), abs(left - diagonal)
            to_diagonal = abs((above - diagonal) + (left - diagonal))
            paeth = where(
                to_left <= minimum(to_above, to_diagonal), left, where(to_above <= to_diagonal, above, diagonal)
            )
            simple = where(
                guess == _MEAN, left + above >> 1, where(guess == _ABOVE, above, where(guess == _LEFT, left, 0))
            )
            begun = constant(np.arange(4 * _ROWS) // 4, np.int16) <= minimum(step, _ROWS).to(np.int16)
            last.value = stored.view(np.uint8).to(np.int16) + where(guess == _PAETH, paeth, simple) & where(
                begun, constant(255, np.int16), 0
            )
            corner.value = above
            done = last.value.to(np.uint8).view(np.int32) | opaque
            for k in range(_ROWS):
                pixels[where(inside[k], (top + k + 1) * width + xs[k], spare)] = done[k]
