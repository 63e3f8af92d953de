"""glTF's metallic-roughness materials, with images kept as the bytes that the file held."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import orjson
import xxhash

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits

REPEAT, CLAMP, MIRROR = 10497, 33071, 33648  # glTF's wrap modes
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TGA", "TIFF", "GIF")


@dataclass(frozen=True)
class Image:
    """An encoded image. Nothing is decoded until `pixels` is read."""

    data: bytes

    def __repr__(self) -> str:
        return f"Image({len(self.data)} bytes)"

    @classmethod
    def shared(cls, data: bytes | memoryview) -> "Image":
        """The live Image with these bytes, if there is one, so that a texture used by many files is decoded once."""
        key = xxhash.xxh3_128_intdigest(data)
        image = _LIVE.get(key)
        if image is None or len(image.data) != len(data) or not image.data.startswith(data):
            image = _LIVE[key] = cls(bytes(data))
        return image

    @classmethod
    def from_pixels(cls, pixels: np.ndarray, format: str = "PNG", **options: Any) -> "Image":
        """Encode (H, W, 3 or 4) uint8 pixels, top row first. `options` go to Pillow."""
        import PIL.Image

        out = io.BytesIO()
        PIL.Image.fromarray(pixels).save(out, format, **options)
        return cls(out.getvalue())

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]

    @property
    def mime(self) -> str:
        if self.data[:2] == b"\xff\xd8":
            return "image/jpeg"
        return "image/webp" if self.data[8:12] == b"WEBP" else "image/png"

    @cached_property
    def pixel_count(self) -> int:
        """Read from the header alone."""
        with self._open() as image:
            return int(image.width * image.height)

    @cached_property
    def pixels(self) -> np.ndarray:
        """(H, W, 4) uint8 RGBA, top row first, read-only. Raises MeshError if the image is damaged or too large."""
        import PIL.Image

        with self._open() as image:
            if image.mode.startswith("I;16"):  # Pillow would clip 16-bit grey, not scale it
                return np.asarray(PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGBA"))
            return np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import PIL.Image

        try:
            with PIL.Image.open(io.BytesIO(self.data), formats=IMAGE_FORMATS) as image:
                limits.check("pixels in one texture", image.width * image.height, limits.TEXTURE_PIXELS)
                yield image
        except PIL.UnidentifiedImageError as error:
            raise MeshError("a texture is not a PNG, JPEG or WebP image") from error
        except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
            raise MeshError(f"a texture cannot be decoded: {error}") from error


_LIVE: WeakValueDictionary[int, Image] = WeakValueDictionary()


@dataclass(frozen=True)
class Texture:
    """An image and how it is sampled. UV (0, 0) is the image's top-left corner."""

    image: Image
    uv_set: int = 0  # index into Primitive.uvs
    wrap: tuple[int, int] = (REPEAT, REPEAT)
    nearest: bool = False  # magnify without interpolation
    offset: tuple[float, float] = (0.0, 0.0)  # these three are KHR_texture_transform
    rotation: float = 0.0
    scale: tuple[float, float] = (1.0, 1.0)

    @cached_property
    def uv_matrix(self) -> np.ndarray:
        """(2, 3) matrix from (u, v, 1) to the coordinates at which the image is sampled."""
        cos, sin = np.cos(self.rotation), np.sin(self.rotation)
        (x, y), (u, v) = self.scale, self.offset
        return np.array([[cos * x, sin * y, u], [-sin * x, cos * y, v]])


@dataclass(frozen=True)
class Material:
    """Factors are linear. The defaults are glTF's, so `Material()` is white and fully metallic."""

    base_color: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)
    metallic: float = 1.0
    roughness: float = 1.0
    emissive: tuple[float, float, float] = (0.0, 0.0, 0.0)
    emissive_strength: float = 1.0
    base_color_texture: Texture | None = None
    metallic_roughness_texture: Texture | None = None
    emissive_texture: Texture | None = None
    normal_texture: Texture | None = None
    normal_scale: float = 1.0
    occlusion_texture: Texture | None = None
    occlusion_strength: float = 1.0
    alpha_mode: str = "OPAQUE"  # or MASK, BLEND
    alpha_cutoff: float = 0.5
    double_sided: bool = False
    unlit: bool = False
    name: str = ""

    @property
    def textures(self) -> dict[str, Texture]:
        """The textures in use, by field name."""
        return {name: texture for name in TEXTURE_FIELDS if (texture := getattr(self, name)) is not None}

    def without(self, names: list[str]) -> "Material":
        """A copy that lacks the textures in these fields."""
        gone: dict[str, Any] = dict.fromkeys(names)
        return replace(self, **gone)

    @cached_property
    def digest(self) -> str:
        """A hash of everything that affects appearance. Stored state hashes depend on it: never change it."""
        return hashlib.sha256(orjson.dumps(_canonical(self))).hexdigest()[:32]


TEXTURE_FIELDS = tuple(field.name for field in fields(Material) if field.name.endswith("_texture"))


def _canonical(value: Any) -> Any:
    if isinstance(value, Image):
        return value.digest
    if isinstance(value, Material | Texture):
        return [_canonical(getattr(value, field.name)) for field in fields(value) if field.name != "name"]
    if isinstance(value, tuple):
        return [_canonical(item) for item in value]
    # Hexadecimal floats do not depend on how a library prints numbers.
    return value if value is None or isinstance(value, str) else (float(value) + 0.0).hex()
