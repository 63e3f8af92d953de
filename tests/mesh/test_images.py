"""Decoding textures, and how much of them is kept."""

import gc
import io
import struct
import subprocess
import sys
import weakref
import zlib

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, strategies as st

from edithero_data import MeshError
from edithero_data.mesh import Image, limits, png


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def random_png(random, width, height, channels, extra=b""):
    """Any bytes are valid differences, under any filter."""
    rows = random.integers(0, random.choice([3, 256]), (height, 1 + width * channels), np.uint8)
    rows[:, 0] = random.integers(0, 5, height)
    header, packed = struct.pack(">IIBBBBB", width, height, 8, 4 * channels - 10, 0, 0, 0), zlib.compress(rows, 1)
    chunks = chunk(b"IHDR", header), extra, chunk(b"IDAT", packed[:9]), chunk(b"IDAT", packed[9:]), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def by_pillow(data):
    return np.asarray(PIL.Image.open(io.BytesIO(data)).convert("RGBA"))


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40), st.sampled_from([3, 4]))
def test_our_png_decoder_equals_pillow(seed, width, height, channels):
    data = random_png(np.random.default_rng(seed), width, height, channels)
    np.testing.assert_array_equal(png.decode(data), by_pillow(data))
    assert png.decode(data[:-20]) is None


def test_large_pngs_that_ours_leaves_go_to_pillow():
    data = random_png(np.random.default_rng(0), 512, 512, 3, chunk(b"tRNS", bytes(6)))
    np.testing.assert_array_equal(Image(data).pixels, by_pillow(data))
    with pytest.raises(MeshError, match="cannot be decoded"):
        _ = Image(random_png(np.random.default_rng(0), 512, 512, 3)[:9000]).pixels


def test_decoded_pixels_go_with_their_image_or_past_the_budget(monkeypatch):
    monkeypatch.setattr(limits, "DECODED_BYTES", 3 * 4 * 8 * 8)
    images = [Image.from_pixels(np.full((8, 8, 3), shade, np.uint8)) for shade in range(6)]
    held = [weakref.ref(image.pixels) for image in images]
    assert [pixels() is not None for pixels in held] == [False] * 3 + [True] * 3
    assert images[0].pixels[0, 0].tolist() == [0, 0, 0, 255]
    del images
    gc.collect()
    assert all(pixels() is None for pixels in held)


STARVED = """
import resource, sys, psutil, PIL.Image, pillow_avif
from edithero_data.mesh import Image
PIL.Image.init()
image = Image(sys.stdin.buffer.read())
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + int(sys.argv[1]), -1))
image.pixels
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
@pytest.mark.parametrize(
    ("options", "megabytes"),
    [
        ({"format": "WEBP", "method": 0}, 20),
        pytest.param({"format": "WEBP", "method": 0, "lossless": True}, 20, marks=pytest.mark.slow),
        pytest.param({"format": "JPEG", "progressive": True}, 80, marks=pytest.mark.slow),
    ],
)
def test_a_decoder_that_is_short_of_memory_does_not_blame_the_texture(options, megabytes):
    image = Image.from_pixels(np.zeros((3072, 3072, 3), np.uint8), **options)
    command = [sys.executable, "-c", STARVED, str(megabytes << 20)]
    assert b"MachineError" in subprocess.run(command, input=image.data, capture_output=True).stderr.splitlines()[-1]
    with pytest.raises(MeshError, match="cannot be decoded"):
        _ = Image(image.data[: len(image.data) * 3 // 4]).pixels
