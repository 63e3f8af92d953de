"""To and from trimesh's meshes and scenes."""

import io
import os
import threading
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.Image
import trimesh

from edithero_data.core.errors import MeshError
from edithero_data.mesh.files import parse_mesh
from edithero_data.mesh.gltf.write import to_glb
from edithero_data.mesh.image import Image
from edithero_data.mesh.material import Material
from edithero_data.mesh.model import Mesh

_FACTORS = (
    "name", "baseColorFactor", "metallicFactor", "roughnessFactor", "emissiveFactor", "doubleSided", "alphaMode",
    "alphaCutoff",
)  # fmt: skip
_MAPS = ("baseColorTexture", "metallicRoughnessTexture", "emissiveTexture", "normalTexture", "occlusionTexture")
_loading: "dict[int, threading.Lock]" = {}  # by process, since a fork may find its parent's held
_last: deque[list[Image]] = deque(maxlen=1)  # the next mesh often has the same textures, which then stay decoded


def to_trimesh(mesh: Mesh) -> trimesh.Scene:
    """Hand a mesh to trimesh, to edit it there. Every function that takes a mesh also takes the scene.

    Args:
        mesh: What `read_mesh`, `as_mesh` or a request's `read_mesh` returned.

    Returns:
        A scene of the same triangles. trimesh splits a node by its materials, and ignores texture transforms.

    Example:
        >>> scene = edithero_data.to_trimesh(request.read_mesh())
        >>> scene.delete_geometry("wheel")
    """
    return trimesh.load_scene(io.BytesIO(to_glb(mesh)), file_type="glb", process=False)


def from_trimesh(value: Any) -> Mesh:
    """What reading its GLB export gives.

    Nearly all the time of an export goes to encoding textures. So trimesh exports a copy in which each texture is one
    pixel that holds its number, and the real ones are put back afterwards.
    """
    images: dict[Image, int] = {}
    if isinstance(value, trimesh.Scene | trimesh.Trimesh) and value.is_empty:
        raise MeshError("it holds no triangles")
    if isinstance(value, trimesh.Scene):
        value = _shallow_copy(value)
        value.geometry = {name: _with_numbered_maps(piece, images) for name, piece in value.geometry.items()}
    else:
        value = _with_numbered_maps(value, images)
    mesh = parse_mesh(value.export(file_type="glb"))
    if not images:
        return mesh
    _last.append(numbered := list(images))
    real = {p.material: _with_real_maps(p.material, numbered) for p in mesh.primitives}
    return mesh.with_materials(real)


def _shallow_copy(value: Any) -> Any:
    """trimesh's own copies are deep, and drop the normals that decide whether an export is smooth."""
    copy = object.__new__(type(value))
    vars(copy).update(vars(value))
    return copy


def _with_numbered_maps(piece: Any, images: dict[Image, int]) -> Any:
    if not (isinstance(piece, trimesh.Trimesh) and isinstance(piece.visual, trimesh.visual.TextureVisuals)):
        return piece
    material = piece.visual.material
    material = material.to_pbr() if hasattr(material, "to_pbr") else material
    fields = {name: getattr(material, name) for name in _FACTORS}
    for name in _MAPS:
        if isinstance(picture := getattr(material, name), PIL.Image.Image):
            number = images.setdefault(_image(picture), len(images))
            fields[name] = PIL.Image.frombytes("RGBA", (1, 1), number.to_bytes(4, "little"))
    piece, visual = _shallow_copy(piece), _shallow_copy(piece.visual)
    visual.material = trimesh.visual.material.PBRMaterial(**fields)
    piece.visual = visual
    return piece


def _image(picture: PIL.Image.Image) -> Image:
    # Pillow changes a picture as it first reads it, and as it saves it.
    with _loading.setdefault(os.getpid(), threading.Lock()):
        picture.load()
        if picture.format == "JPEG":  # trimesh compresses it a second time, which changes its pixels
            return _exported(picture)
    return Image.deferred(picture, _exported)


def _exported(picture: PIL.Image.Image) -> Image:
    """The picture, in the very bytes that trimesh writes. Where faces coincide, their hash decides which shows."""
    visual = trimesh.visual.TextureVisuals(material=trimesh.visual.material.PBRMaterial(baseColorTexture=picture))
    data = trimesh.Trimesh(np.eye(3), [[0, 1, 2]], visual=visual, process=False).export(file_type="glb")
    return parse_mesh(data).primitives[0].material.textures["base_color_texture"].image


def _with_real_maps(material: Material, images: list[Image]) -> Material:
    maps: dict[str, Any] = {
        name: replace(texture, image=images[texture.image.pixels.view(np.dtype("<u4")).item()])
        for name, texture in material.textures.items()
    }
    return replace(material, **maps)
