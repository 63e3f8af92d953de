"""A texture's picture, kept as the bytes that its file held, and decoded when it is needed."""

import hashlib
import io
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import xxhash

from edithero_data.core.errors import MachineError, MeshError
from edithero_data.core.once import once
from edithero_data.mesh import limits

if TYPE_CHECKING:
    import PIL.Image

IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TGA", "TIFF", "GIF")
_LARGE = 512 * 512  # pixels; a smaller PNG is not worth compiling our own decoder for
_DECODING_BYTES = 12  # for each pixel, at most
_BAND = 1 << 18  # pixels converted at a time, so that no second copy of a picture is made


class Image:
    """An encoded image. Nothing is decoded until `pixels` is read. Images with equal bytes are equal."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @property
    def data(self) -> bytes:
        return self._data

    def __repr__(self) -> str:
        return f"Image({len(self.data)} bytes)"

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Image) and self.key == other.key and self.data == other.data)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Image, (self.data,)

    @staticmethod
    def shared(data: bytes | memoryview) -> "Image":
        """The live Image with these bytes, if there is one, so that a texture used by many files is decoded once."""
        key = xxhash.xxh3_128_intdigest(data)
        image = _live.get(key)
        if image is None or len(image.data) != len(data) or not image.data.startswith(data):
            image = _live[key] = Image(bytes(data))
            image.key = key
        return image

    @staticmethod
    def from_pixels(pixels: np.ndarray, format: str = "PNG", **options: Any) -> "Image":
        """Encode (H, W, 3 or 4) uint8 pixels, top row first. `options` go to Pillow."""
        import PIL.Image

        out = io.BytesIO()
        PIL.Image.fromarray(pixels).save(out, format, **options)
        return Image(out.getvalue())

    @staticmethod
    def deferred(picture: "PIL.Image.Image", encode: Callable[["PIL.Image.Image"], "Image"]) -> "Image":
        """`encode(picture)`, which must be lossless. It costs more than scoring, so it waits until `data` is read."""
        if _reduction(picture) > 1 or picture.mode not in ("RGB", "RGBA") or "transparency" in picture.info:
            return encode(picture.copy())
        pixels = _rgba(picture)
        key = xxhash.xxh3_128_intdigest(pixels.data, seed=picture.width << 3 | len(picture.mode))
        channels, info = len(picture.mode), dict(picture.info)

        def encoded() -> Image:
            import PIL.Image

            copy = PIL.Image.fromarray(pixels[..., :channels])
            copy.info = info
            return encode(copy)

        return _live.setdefault(key, _DeferredImage(pixels, key, encoded))

    @once
    def key(self) -> int:
        """A quick hash of the content, for use within one process."""
        return xxhash.xxh3_128_intdigest(self.data)

    @once
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]

    @property
    def mime(self) -> str:
        if self.data[:2] == b"\xff\xd8":
            return "image/jpeg"
        return "image/webp" if self.data[8:12] == b"WEBP" else "image/png"

    @property
    def is_avif(self) -> bool:
        return self.data[4:11] == b"ftypavi"

    def for_gltf(self) -> "Image":
        """Itself if any glTF reader takes it, or else a PNG of the same pixels. Raises MeshError if it is no image."""
        with self._open() as picture:
            return self if picture.format in ("PNG", "JPEG", "WEBP") else Image.from_pixels(_rgba(picture))

    @once
    def shape(self) -> tuple[int, int]:
        """The height and width of `pixels`, read from the header alone."""
        with self._open() as picture:
            return _shape(picture)

    @property
    def pixel_count(self) -> int:
        return math.prod(self.shape)

    @property
    def reduced(self) -> bool:
        """Whether the file is larger than `limits.TEXTURE_PIXELS`, so that `pixels` is a smaller copy."""
        with self._open() as picture:
            return _reduction(picture) > 1

    @property
    def pixels(self) -> np.ndarray:
        """(H, W, 4) uint8 RGBA, top row first, read-only. Raises MeshError if the image is damaged or too large."""
        return self.derived("pixels", self._decode)

    def derived(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        """A read-only array made from this image. It is kept while the image lives, if memory allows."""
        array = _decoded.get(self, name)
        if array is None:
            with vars(self).setdefault(f"_making in {os.getpid()}", threading.RLock()):  # a fork may find one held
                array = _decoded.get(self, name)
                if array is None:
                    array = make()
                    array.flags.writeable = False
                    _decoded.put(self, name, array)
        return array

    def _decode(self) -> np.ndarray:
        with self._open() as picture:
            if picture.format == "PNG" and _LARGE <= picture.width * picture.height <= limits.TEXTURE_PIXELS:
                from edithero_data.mesh import png  # it needs Numba, which is slow to load

                if (pixels := png.decode(self.data)) is not None:
                    return pixels
            return _rgba(picture)

    @contextmanager
    def _open(self) -> Iterator["PIL.Image.Image"]:
        import PIL.Image
        from PIL.JpegImagePlugin import JpegImageFile
        from PIL.PngImagePlugin import PngImageFile

        formats: tuple[str, ...] = IMAGE_FORMATS
        if self.is_avif:
            import pillow_avif  # noqa: F401 (it registers the format, which Pillow has itself only from 11.3)

            formats = ("AVIF",)
        pixels = _webp_pixels(self.data) if self.mime == "image/webp" else 0
        try:
            if self.data.startswith(
                (b"\x89PNG", b"\xff\xd8")
            ):  # opened directly, since `open` has a lower limit than ours
                opener: Any = JpegImageFile if self.mime == "image/jpeg" else PngImageFile
            else:
                opener = partial(PIL.Image.open, formats=formats)
            with opener(io.BytesIO(self.data)) as picture:
                pixels = picture.width * picture.height
                yield picture
        except PIL.UnidentifiedImageError as error:
            raise MeshError("a texture is not a PNG, JPEG, WebP or AVIF image") from error
        except (MemoryError, OSError, ValueError, SyntaxError, RuntimeError, PIL.Image.DecompressionBombError) as error:
            if isinstance(error, MemoryError) or "out of memory" in str(error).lower() or not _room_for(pixels):
                raise MachineError(f"Memory ran out while a texture was decoded. {limits.MORE_MEMORY}") from error
            raise MeshError(f"a texture cannot be decoded: {error}") from error


class _DeferredImage(Image):
    def __init__(self, pixels: np.ndarray, key: int, encode: Callable[[], Image]) -> None:
        self._pixels, self._encode = pixels, encode
        self.key, self.shape = key, (pixels.shape[0], pixels.shape[1])
        pixels.flags.writeable = False

    @once
    def data(self) -> bytes:
        return self._encode().data

    @property
    def reduced(self) -> bool:
        return False

    @property
    def pixels(self) -> np.ndarray:
        return self._pixels


class _DecodedArrays:
    """What live images have been decoded to. Past the limit, the least recently used are dropped."""

    def __init__(self) -> None:
        self._arrays: WeakKeyDictionary[Image, dict[str, np.ndarray]] = WeakKeyDictionary()
        self._lock = threading.RLock()
        self._uncounted = 0  # bytes added since all were last summed

    def get(self, image: Image, name: str) -> np.ndarray | None:
        with self._lock:
            arrays = self._arrays[image] = self._arrays.pop(image, {})
            return arrays.get(name)

    def put(self, image: Image, name: str, array: np.ndarray) -> None:
        with self._lock:
            self._arrays.setdefault(image, {})[name] = array
            self._uncounted += array.nbytes
            if self._uncounted > limits.DECODED_BYTES // 16:
                self._uncounted = total = 0
                for arrays in reversed(list(self._arrays.values())):
                    total += sum(held.nbytes for held in arrays.values())
                    if total > limits.DECODED_BYTES:
                        arrays.clear()


_live: WeakValueDictionary[int, Image] = WeakValueDictionary()
_decoded = _DecodedArrays()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_decoded, "_lock", threading.RLock()))


def _webp_pixels(data: bytes) -> int:
    """From the header. Pillow tells a WebP's size only after it has found the memory to decode it."""
    start, bits, shift = {b"VP8X": (24, 24, 24), b"VP8L": (21, 14, 14)}.get(data[12:16], (26, 14, 16))
    sides = int.from_bytes(data[start : start + 6], "little")
    return (sides % 2**bits + 1) * ((sides >> shift) % 2**bits + 1)


def _room_for(pixels: int) -> bool:
    """The WebP, AVIF and JPEG decoders report a lack of memory in the same words as a damaged file."""
    try:
        np.empty(_DECODING_BYTES * min(pixels, limits.STORED_PIXELS), np.uint8)
    except MemoryError:
        return False
    return True


def _reduction(picture: "PIL.Image.Image") -> int:
    """The whole number by which a picture's sides are divided to fit the limit."""
    limits.check("pixels in one texture", picture.width * picture.height, limits.STORED_PIXELS)
    return max(math.ceil(math.sqrt(picture.width * picture.height / limits.TEXTURE_PIXELS)), 1)


def _shape(picture: "PIL.Image.Image") -> tuple[int, int]:
    factor = _reduction(picture)
    return math.ceil(picture.height / factor), math.ceil(picture.width / factor)


def _rgba(picture: "PIL.Image.Image") -> np.ndarray:
    import PIL.Image

    pixels, factor = np.empty((*_shape(picture), 4), np.uint8), _reduction(picture)
    rows = max(_BAND // max(picture.width, 1), 1)
    for top in range(0, len(pixels), rows):
        band = picture.crop((0, top * factor, picture.width, min((top + rows) * factor, picture.height)))
        if band.mode == "RGB" and factor == 1:  # Pillow stores it in four bytes already
            padded = np.frombuffer(band.tobytes("raw", "RGBX"), "<u4")
            np.bitwise_or(padded, np.uint32(255 << 24), out=pixels[top : top + rows].reshape(-1).view("<u4"))
            continue
        if band.mode.startswith("I;16"):  # Pillow would clip 16-bit grey, not scale it
            band = PIL.Image.fromarray((np.asarray(band) >> 8).astype(np.uint8))
        band = band if band.mode == "RGBA" else band.convert("RGBA")
        if factor > 1:  # channel by channel, or colours under an unused alpha of 0 would be lost
            band = PIL.Image.merge("RGBA", [channel.reduce(factor) for channel in band.split()])
        pixels[top : top + rows] = np.asarray(band)
    return pixels
