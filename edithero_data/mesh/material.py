"""glTF's metallic-roughness materials."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from edithero_data.mesh.image import Image

REPEAT, CLAMP, MIRROR = 10497, 33071, 33648  # glTF's wrap modes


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


MATTE = Material(metallic=0.0)  # for formats and arrays that have no notion of metal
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
