"""Writes GLBs. Equal meshes give equal bytes, and each distinct image is stored once, untouched."""

import struct
from collections import defaultdict
from typing import Any

import numpy as np
import orjson

from edithero_data.mesh.gltf.buffers import BINARY_CHUNK, GLB_MAGIC, JSON_CHUNK, Json
from edithero_data.mesh.gltf.materials import NEAREST, material_json
from edithero_data.mesh.image import Image
from edithero_data.mesh.material import Material, Texture
from edithero_data.mesh.model import Mesh, Node, Primitive

_VERTICES, _INDICES = 34962, 34963
_TYPES = {2: "VEC2", 3: "VEC3", 4: "VEC4"}
_PLAIN = Material()


def to_glb(mesh: Mesh | Node) -> bytes:
    """Encode a mesh as a GLB file, with its textures inside.

    Args:
        mesh: A whole mesh, or one of its nodes.

    Returns:
        The file's bytes. Each node becomes one glTF node and mesh, both named after it, with no transform.

    Example:
        >>> Path("turn01.glb").write_bytes(to_glb(mesh))
    """
    writer = _Writer()
    for node in mesh.nodes if isinstance(mesh, Mesh) else (mesh,):
        writer.add_node(node)
    return writer.finish()


class _Writer:
    def __init__(self) -> None:
        self.lists: defaultdict[str, list[Json]] = defaultdict(list)
        self.indices: dict[Any, int] = {}
        self.chunks: list[Any] = []
        self.size = 0
        self.extensions: set[str] = set()

    def add_node(self, node: Node) -> None:
        spec: Json = {"name": node.name}
        if primitives := [self._primitive(p) for p in node.primitives if len(p.faces)]:
            spec["mesh"] = self._append("meshes", {"name": node.name, "primitives": primitives})
        self._append("nodes", spec)

    def finish(self) -> bytes:
        scene = {"nodes": list(range(len(self.lists["nodes"])))} if "nodes" in self.lists else {}
        json: Json = {"asset": {"version": "2.0", "generator": "edithero"}, "scene": 0, "scenes": [scene], **self.lists}
        if self.size:
            json["buffers"] = [{"byteLength": self.size}]
        if self.extensions:
            json["extensionsUsed"] = sorted(self.extensions)
        if "EXT_texture_webp" in self.extensions:
            json["extensionsRequired"] = ["EXT_texture_webp"]
        text = orjson.dumps(json, option=orjson.OPT_SERIALIZE_NUMPY)
        text += b" " * (-len(text) % 4)
        binary = [struct.pack("<I4s", self.size, BINARY_CHUNK), *self.chunks] if self.size else []
        length = 20 + len(text) + (8 + self.size if self.size else 0)
        return b"".join([struct.pack("<4sIII4s", GLB_MAGIC, 2, length, len(text), JSON_CHUNK), text, *binary])

    def _append(self, kind: str, spec: Json) -> int:
        self.lists[kind].append(spec)
        return len(self.lists[kind]) - 1

    def _view(self, data: Any, size: int, **extra: int) -> int:
        index = self._append("bufferViews", {"buffer": 0, "byteOffset": self.size, "byteLength": size, **extra})
        self.chunks += [data, bytes(-size % 4)]
        self.size += size + -size % 4
        return index

    def _attribute(self, values: np.ndarray, **extra: Any) -> int:
        view = self._view(values.data, values.nbytes, target=_VERTICES)
        spec = {"bufferView": view, "componentType": 5126, "count": len(values), "type": _TYPES[values.shape[1]]}
        return self._append("accessors", spec | extra)

    def _primitive(self, primitive: Primitive) -> Json:
        low, high = primitive.vertex_bounds
        attributes = {"POSITION": self._attribute(primitive.positions, min=low, max=high)}
        if primitive.normals is not None:
            attributes["NORMAL"] = self._attribute(primitive.normals)
        if primitive.colors is not None:
            attributes["COLOR_0"] = self._attribute(primitive.colors)
        for number, uv in enumerate(primitive.uvs):
            attributes[f"TEXCOORD_{number}"] = self._attribute(uv)
        short = len(primitive.positions) < 65535
        faces = primitive.faces.astype(np.uint16) if short else primitive.faces
        view = self._view(faces.data, faces.nbytes, target=_INDICES)
        indices = {"bufferView": view, "componentType": 5123 if short else 5125, "count": faces.size, "type": "SCALAR"}
        spec = {"attributes": attributes, "indices": self._append("accessors", indices), "mode": 4}
        material = primitive.material
        if material not in self.indices and material != _PLAIN:
            self.indices[material] = self._append("materials", material_json(material, self._texture, self.extensions))
        if (index := self.indices.get(material)) is not None:
            spec["material"] = index
        return spec

    def _texture(self, texture: Texture) -> int:
        key = texture.image, texture.wrap, texture.nearest
        if key not in self.indices:
            sampler = {"wrapS": texture.wrap[0], "wrapT": texture.wrap[1]}
            if texture.nearest:
                sampler["magFilter"] = NEAREST
            source: Json = {"source": self._image(texture.image)}
            if texture.image.mime == "image/webp":
                source = {"extensions": {"EXT_texture_webp": source}}
                self.extensions.add("EXT_texture_webp")
            self.indices[key] = self._append("textures", {"sampler": self._append("samplers", sampler), **source})
        return self.indices[key]

    def _image(self, image: Image) -> int:
        if image not in self.indices:
            view = self._view(image.data, len(image.data))
            self.indices[image] = self._append("images", {"bufferView": view, "mimeType": image.mime})
        return self.indices[image]
