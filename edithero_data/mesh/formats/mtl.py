"""MTL materials, turned into glTF's as Blender's importer turns them."""

import math
import posixpath
import re
from collections.abc import KeysView
from dataclasses import replace

import numpy as np
import PIL.Image

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits
from edithero_data.mesh.formats.side_files import SideFiles, as_utf8, decoded, statement
from edithero_data.mesh.gltf.materials import missing_texture
from edithero_data.mesh.image import Image
from edithero_data.mesh.material import CLAMP, REPEAT, Material, Texture

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OPTION = re.compile(
    rf"-(s|o|t|mm|bm|boost|texres)((?:\s+{_NUMBER}(?=\s)){{1,3}})\s+|-(blend[uv]|cc|clamp|imfchan|type|colorspace)\s+(\S+)\s+"
)
_REFLECTING = range(3, 9)  # the `illum` models in which Ka says how metallic a surface is


class MaterialLibrary:
    """The materials of an OBJ's MTL files. Only those that are asked for have their textures read."""

    def __init__(self, files: SideFiles) -> None:
        self.files = files
        self.missing: list[str] = []  # a warning for each file that was not found
        self._definitions: dict[str, _Definition] = {}
        self._materials: dict[str, Material] = {}
        self._added: set[str] = set()

    @property
    def names(self) -> KeysView[str]:
        return self._definitions.keys()

    def add(self, names: str, optional: bool = False) -> None:
        """Read what follows `mtllib`: one name, perhaps with spaces, or several. The first definition counts."""
        if names in self._added:
            return
        self._added.add(names)
        found = self.files.find(names)
        if found is None:
            several = re.findall(r'"[^"]+"|\S.*?\.mtl(?=\s|$)', names, re.IGNORECASE)
            if len(several) > 1:
                for name in several:
                    self.add(name)
            elif not optional:
                self.missing.append(missing_texture(names))
            return
        path, data = found
        lines: dict[str, str] = {}
        for keyword, rest in map(statement, decoded(as_utf8(data)).splitlines()):
            if keyword == "newmtl":
                lines = {}
                self._definitions.setdefault(rest, _Definition(lines, posixpath.dirname(path), self.files))
            else:
                lines[keyword.lower()] = rest

    def material(self, name: str) -> Material:
        if name not in self._materials:
            self._materials[name] = self._definitions[name].material()
        return self._materials[name]


class _Definition:
    """One material's lines, by their first word in lower case."""

    def __init__(self, lines: dict[str, str], folder: str, files: SideFiles) -> None:
        self._lines, self._folder, self._files = lines, folder, files

    def material(self) -> Material:
        """A map takes the place of its plain value. `Tr` is ignored, since exporters disagree on which end is clear."""
        base, opacity, glow = self._map("map_kd"), self._map("map_d"), self._map("map_ke")
        rough, metal = self._map("map_pr", "map_ns"), self._map("map_pm", "map_refl")
        red, green, blue = (1.0, 1.0, 1.0) if base else self._colour("kd", 1)
        alpha = 1.0 if opacity else self._fraction("d", 1)
        model = self._number("illum", 1)
        shine = min(max(self._number("ns", 1000 if model == 2 else 0), 0), 1000)
        metallic = sum(self._colour("ka", 1)) / 3 if model in _REFLECTING else 0
        emissive = (1.0, 1.0, 1.0) if glow else self._colour("ke", 0)
        strength = max(*emissive, 1.0)
        bump = ("map_bump", "bump", "norm")
        return Material(
            base_color=(red, green, blue, alpha),
            metallic=1.0 if metal else self._fraction("pm", metallic),
            roughness=1.0 if rough else self._fraction("pr", 1 - math.sqrt(shine / 1000)),
            emissive=(emissive[0] / strength, emissive[1] / strength, emissive[2] / strength),
            emissive_strength=strength,
            base_color_texture=self._with_opacity(base, opacity) if opacity else base,
            metallic_roughness_texture=self._combined(None, {1: rough, 2: metal}),
            emissive_texture=glow,
            normal_texture=(normals := self._map(*bump)),
            normal_scale=_numbers(self._options(*bump)[0].get("bm", ""), 1.0)[0] if normals else 1.0,
            alpha_mode="BLEND" if opacity or alpha < 1 else "OPAQUE",
        )

    def _number(self, keyword: str, default: float) -> float:
        return _numbers(self._lines.get(keyword, ""), float(default))[0]

    def _fraction(self, keyword: str, default: float) -> float:
        return min(max(self._number(keyword, default), 0.0), 1.0)

    def _colour(self, keyword: str, default: float) -> tuple[float, float, float]:
        """One number stands for a grey."""
        values = _numbers(self._lines.get(keyword, ""))
        if keyword == "kd" and keyword in self._lines and len(values) not in (1, 3, 4):
            self._files.warnings.append(f"the colour 'Kd {self._lines[keyword][:40]}' cannot be read, so white is used")
            values = []
        red, green, blue = (3 * values or 3 * [float(default)])[:3]
        if keyword == "kd" and max(red, green, blue) > 2:
            self._files.warnings.append(
                "a material's Kd runs from 0 to 255, and was divided by 255; save it from 0 to 1"
            )
            return red / 255, green / 255, blue / 255
        return red, green, blue

    def _options(self, *keywords: str) -> tuple[dict[str, str], str]:
        """The options and the file name of the first of these maps that the material has."""
        line = next((self._lines[keyword] for keyword in keywords if keyword in self._lines), "")
        options, at = {}, 0
        while match := _OPTION.match(line, at):
            options[match[1] or match[3]], at = match[2] or match[4], match.end()
        return options, line[at:]

    def _map(self, *keywords: str) -> Texture | None:
        options, name = self._options(*keywords)
        image = self._files.image(name, self._folder) if name else None
        if image is None:
            return None
        (x, y, *_), (u, v, *_) = _numbers(options.get("s", ""), 1.0, 1.0), _numbers(options.get("o", ""), 0.0, 0.0)
        wrap = CLAMP if options.get("clamp") == "on" else REPEAT
        return Texture(image, wrap=(wrap, wrap), offset=(u, 1 - y - v), scale=(x, y))  # glTF's v runs down

    def _with_opacity(self, base: Texture | None, opacity: Texture) -> Texture | None:
        return base if base and base.image == opacity.image else self._combined(base, {3: opacity})

    def _combined(self, base: Texture | None, channels: dict[int, Texture | None]) -> Texture | None:
        """`base`, or white, with grey maps in some of its channels. glTF keeps these together, and MTL apart."""
        maps = [texture for texture in (base, *channels.values()) if texture]
        if not maps:
            return None
        try:
            self._files.pixels += max(texture.image.pixel_count for texture in maps)
            limits.check("texture pixels in one model", self._files.pixels, limits.MODEL_PIXELS)
            size = max((texture.image.pixels.shape[1::-1] for texture in maps), key=math.prod)
            pixels = _resized(base.image.pixels, size) if base else np.full((size[1], size[0], 4), 255, np.uint8)
            for channel, texture in channels.items():
                if texture:
                    source = texture.image.pixels
                    from_alpha = channel == 3 and source[..., 3].min() < 255
                    pixels[..., channel] = _resized(source[..., 3 if from_alpha else 1], size)
        except MeshError as error:
            self._files.warnings.append(f"{error}; the material's plain colour is used")
            return base
        return replace(maps[0], image=Image.from_pixels(pixels, compress_level=1))


def _numbers(text: str, *defaults: float) -> list[float]:
    """The finite numbers among the words, followed by the defaults that they leave unfilled."""
    values = [float(word) for word in text.partition("#")[0].split() if re.fullmatch(_NUMBER, word)]
    values = [value for value in values if math.isfinite(value)]
    return [*values, *defaults[len(values) :]]


def _resized(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return np.array(PIL.Image.fromarray(pixels).resize((size[0], size[1]), PIL.Image.Resampling.BILINEAR))
