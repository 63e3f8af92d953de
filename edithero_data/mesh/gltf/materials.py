"""Materials to and from glTF's JSON."""

import math
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.mesh.gltf.buffers import Document, Json, natural
from edithero_data.mesh.gltf.specular import METAL_REFLECTS, with_metal
from edithero_data.mesh.image import Image
from edithero_data.mesh.material import CLAMP, MIRROR, REPEAT, Material, Texture

NEAREST = 9728
_PBR = {"base_color_texture": "baseColorTexture", "metallic_roughness_texture": "metallicRoughnessTexture"}
_OTHER = {
    "emissive_texture": "emissiveTexture",
    "normal_texture": "normalTexture",
    "occlusion_texture": "occlusionTexture",
}


def numbers(values: Any, count: int) -> Any:
    """A tuple of `count` finite floats."""
    floats = tuple(map(float, values))
    if len(floats) != count or not all(map(math.isfinite, floats)):
        raise MeshError(f"not valid glTF: expected {count} finite numbers, found {str(values)[:60]}")
    return floats


class MaterialReader:
    """Reads each material and image of a document once. `warnings` names the textures that had to be left out."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.warnings: list[str] = []
        self._materials: dict[int | None, Material] = {None: Material()}
        self._images: dict[int, Image | None] = {}

    def material(self, index: int | None) -> Material:
        if index not in self._materials:
            self._materials[index] = self._read(self.document.item("materials", index))
        return self._materials[index]

    def _read(self, spec: Json) -> Material:
        extensions, pbr = spec.get("extensions", {}), spec.get("pbrMetallicRoughness", {})
        if (old := extensions.get("KHR_materials_pbrSpecularGlossiness")) is not None:
            pbr = {
                "baseColorFactor": old.get("diffuseFactor", (1, 1, 1, 1)),
                "baseColorTexture": old.get("diffuseTexture"),
                "metallicFactor": 0,
                "roughnessFactor": 1 - old.get("glossinessFactor", 1),
            }
        scalars = {
            "metallic": pbr.get("metallicFactor", 1),
            "roughness": pbr.get("roughnessFactor", 1),
            "emissive_strength": extensions.get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1),
            "normal_scale": spec.get("normalTexture", {}).get("scale", 1),
            "occlusion_strength": spec.get("occlusionTexture", {}).get("strength", 1),
            "alpha_cutoff": spec.get("alphaCutoff", 0.5),
        }
        fields = dict(zip(scalars, numbers(scalars.values(), len(scalars))))
        for holder, names in ((pbr, _PBR), (spec, _OTHER)):
            fields.update({field: self._texture(holder[key]) for field, key in names.items() if holder.get(key)})
        color = list(pbr.get("baseColorFactor", (1, 1, 1, 1)))
        material = Material(
            base_color=numbers([*color, 1] if len(color) == 3 else color, 4),
            emissive=numbers(spec.get("emissiveFactor", (0, 0, 0)), 3),
            alpha_mode=spec["alphaMode"] if spec.get("alphaMode") in ("MASK", "BLEND") else "OPAQUE",
            double_sided=bool(spec.get("doubleSided")),
            unlit="KHR_materials_unlit" in extensions,
            name=str(spec.get("name", "")),
            **fields,
        )
        return self._with_metal(material, extensions)

    def _with_metal(self, material: Material, extensions: Json) -> Material:
        """Two extensions can describe a metal by its reflection: the old one, and what converters turn that into."""
        if (old := extensions.get("KHR_materials_pbrSpecularGlossiness")) is not None:
            specular, info = (
                np.array(numbers(old.get("specularFactor", (1, 1, 1)), 3)),
                old.get("specularGlossinessTexture"),
            )
        elif "KHR_materials_ior" in extensions and not material.metallic:
            new = extensions.get("KHR_materials_specular", {})
            ior, weight = numbers([extensions["KHR_materials_ior"].get("ior", 1.5), new.get("specularFactor", 1)], 2)
            tint, info = numbers(new.get("specularColorFactor", (1, 1, 1)), 3), new.get("specularColorTexture")
            specular = np.array(tint) * weight * ((ior - 1) / (abs(ior) + 1)) ** 2
        else:
            return material
        if specular.max() <= METAL_REFLECTS:
            return material
        texture = self._texture(info) if info else None
        try:
            for image in (t.image for t in (texture, material.base_color_texture) if t and texture):
                self.document.spend(8 * image.pixel_count)
            return with_metal(material, specular, texture, gloss_in_alpha=old is not None)
        except MeshError as error:
            self.warnings.append(f"{error}; the material's diffuse colour is used")
            return material

    def _texture(self, info: Json) -> Texture | None:
        spec = self.document.item("textures", info["index"])
        extensions = spec.get("extensions", {})
        holders = extensions.get("EXT_texture_webp", {}), spec, extensions.get("EXT_texture_avif", {})
        source = next((holder["source"] for holder in holders if holder.get("source") is not None), None)
        if source is None:
            kind = "is KTX2, which is not read" if "KHR_texture_basisu" in extensions else "has no image"
            self.warnings.append(
                f"texture {info['index']} {kind}, so its plain colour is used; save it as PNG, JPEG, WebP or AVIF"
            )
            return None
        image = self._image(source)
        if image is None:
            return None
        sampler = self.document.item("samplers", spec["sampler"]) if "sampler" in spec else {}
        wrap: Any = tuple(
            int(sampler[key]) if sampler.get(key) in (CLAMP, MIRROR) else REPEAT for key in ("wrapS", "wrapT")
        )
        transform = info.get("extensions", {}).get("KHR_texture_transform", {})
        return Texture(
            image,
            uv_set=natural(transform.get("texCoord", info.get("texCoord", 0))),
            wrap=wrap,
            nearest=sampler.get("magFilter") == NEAREST,
            offset=numbers(transform.get("offset", (0, 0)), 2),
            rotation=numbers([transform.get("rotation", 0)], 1)[0],
            scale=numbers(transform.get("scale", (1, 1)), 2),
        )

    def _image(self, index: int) -> Image | None:
        if index not in self._images:
            spec = self.document.item("images", index)
            try:
                data = self.document.view(spec["bufferView"]) if "bufferView" in spec else None
                self.document.spend(len(data or b""))
                self._images[index] = self._portable(
                    Image.shared(self.document.fetch(spec["uri"]) if data is None else data)
                )
            except FileNotFoundError:
                self.warnings.append(missing_texture(unquote(spec["uri"])))
                self._images[index] = None
        return self._images[index]

    def _portable(self, image: Image) -> Image | None:
        """AVIF becomes PNG, because the tools that are handed the mesh next cannot read it."""
        if not image.is_avif:
            return image
        try:
            self.document.spend(8 * image.pixel_count)
            return image.for_gltf()
        except MeshError as error:
            self.warnings.append(f"{error}; the material's plain colour is used")
            return None


def missing_texture(name: str) -> str:
    return f"the file {name} is missing; the material's plain colour is used"


def material_json(material: Material, texture_index: Callable[[Texture], int], used: set[str]) -> Json:
    """A material's JSON. Adds the extensions that it needs to `used`."""
    pbr: Json = {
        "baseColorFactor": [float(v) for v in material.base_color],
        "metallicFactor": float(material.metallic),
        "roughnessFactor": float(material.roughness),
    }
    spec: Json = {"name": material.name, "pbrMetallicRoughness": pbr, "doubleSided": bool(material.double_sided)}
    if any(material.emissive):
        spec["emissiveFactor"] = [float(v) for v in material.emissive]
    if material.alpha_mode != "OPAQUE":
        spec["alphaMode"] = material.alpha_mode
    if material.alpha_cutoff != 0.5:
        spec["alphaCutoff"] = float(material.alpha_cutoff)
    for field, texture in material.textures.items():
        info: Json = {"index": texture_index(texture), "texCoord": texture.uv_set}
        if (texture.offset, texture.rotation, texture.scale) != ((0, 0), 0, (1, 1)):
            transform = {"offset": texture.offset, "rotation": texture.rotation, "scale": texture.scale}
            info["extensions"] = {"KHR_texture_transform": transform}
            used.add("KHR_texture_transform")
        if field == "normal_texture":
            info["scale"] = float(material.normal_scale)
        if field == "occlusion_texture":
            info["strength"] = float(material.occlusion_strength)
        (pbr if field in _PBR else spec)[_PBR.get(field) or _OTHER[field]] = info
    extensions: Json = {"KHR_materials_unlit": {}} if material.unlit else {}
    if material.emissive_strength != 1:
        extensions["KHR_materials_emissive_strength"] = {"emissiveStrength": float(material.emissive_strength)}
    if extensions:
        spec["extensions"] = extensions
        used.update(extensions)
    return spec
