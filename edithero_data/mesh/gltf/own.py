"""Reads back a one-node GLB that `to_glb` wrote. Knowing the layout makes it quicker than the general reader."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import orjson

from edithero_data.core.errors import MeshError
from edithero_data.mesh.gltf.buffers import Document
from edithero_data.mesh.gltf.materials import MaterialReader
from edithero_data.mesh.image import Image
from edithero_data.mesh.material import Material
from edithero_data.mesh.model import Node, Primitive

_PLAIN = Material()
_MATERIALS: WeakValueDictionary[Any, Material] = WeakValueDictionary()  # a host's parts mostly share theirs


def read_own_glb(data: bytes) -> Node:
    """A dataset may come from anyone, so this still refuses whatever would be unsafe for the kernels."""
    try:
        return _read(data)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise MeshError(f"a stored part is not a GLB as edithero writes them ({error!r:.100})") from error


def _read(data: bytes) -> Node:
    end = 20 + int.from_bytes(data[12:16], "little")
    json, binary = orjson.loads(data[20:end]), memoryview(data)[end + 8 :]
    views = [binary[view["byteOffset"] : view["byteOffset"] + view["byteLength"]] for view in json["bufferViews"]]
    accessors, (node,), (mesh,) = json["accessors"], json["nodes"], json["meshes"]
    images = [Image.shared(views[image["bufferView"]]) for image in json.get("images", ())]
    textures = orjson.dumps([json.get("textures"), json.get("samplers")])
    reader, primitives = None, []
    for spec in mesh["primitives"]:
        values = {
            name: np.frombuffer(views[accessors[i]["bufferView"]], "<f4") for name, i in spec["attributes"].items()
        }
        positions, indices = values.pop("POSITION").reshape(-1, 3), accessors[spec["indices"]]
        faces = np.frombuffer(views[indices["bufferView"]], {5123: "<u2", 5125: "<u4"}[indices["componentType"]])
        count = len(positions)
        if faces.max() >= count or not np.isfinite(positions).all():
            raise ValueError("a vertex is missing or not finite")
        normals = values.pop("NORMAL").reshape(count, 3) if "NORMAL" in values else None
        colors = values.pop("COLOR_0").reshape(count, 4) if "COLOR_0" in values else None
        uvs = tuple(values[f"TEXCOORD_{number}"].reshape(count, 2) for number in range(len(values)))
        material: Material | None = _PLAIN
        if "material" in spec:
            key = orjson.dumps(json["materials"][spec["material"]]), textures, *images
            material = _MATERIALS.get(key)
        if material is None:
            reader = reader or MaterialReader(Document(data, _no_file))
            material = _MATERIALS[key] = reader.material(spec["material"])
        primitives.append(Primitive(positions, faces.reshape(-1, 3), material, normals, uvs, colors))
    return Node(node["name"], tuple(primitives))


def _no_file(name: str) -> bytes:
    raise ValueError(f"it names the file {name}")
