"""A glTF file's container, buffers and accessors, as checked arrays."""

import base64
import json
import struct
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import numpy as np
import orjson

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits

Data = bytes | memoryview
Resolve = Callable[[str], Data]  # a path relative to the mesh file -> its bytes, or FileNotFoundError
Json = dict[str, Any]

GLB_MAGIC, JSON_CHUNK, BINARY_CHUNK = b"glTF", b"JSON", b"BIN\0"
_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def natural(value: Any) -> int:
    """An index, count or offset. Python would quietly count a negative one from the end."""
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 0:
        raise MeshError(f"not valid glTF: expected an index or a count, found {str(value)[:40]}")
    return value


def normalized(values: np.ndarray) -> np.ndarray:
    """Integers mapped to [0, 1] or [-1, 1]; floats as they are."""
    if values.dtype.kind == "f":
        return values
    return np.maximum(values.astype(np.float32) / np.float32(np.iinfo(values.dtype).max), -1)


class Document:
    """A parsed glTF or GLB file. Buffers are fetched and decompressed when first needed."""

    def __init__(self, data: Data, resolve: Resolve) -> None:
        self._binary: memoryview | None
        text, self._binary = _split_glb(data) if data[:4] == GLB_MAGIC else (data, None)
        try:
            self.json: Json = _parse_json(str(text, "utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise MeshError(f"not a glTF file, or a truncated one ({error})") from error
        if not str(self.json["asset"]["version"]).startswith("2"):
            raise MeshError("only glTF 2 is supported")
        self._resolve = resolve
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        self._accessors: dict[int, np.ndarray] = {}
        self._stored = len(data)
        self._unpacked = 0

    def item(self, kind: str, index: Any) -> Json:
        items = self.json.get(kind, ())
        if natural(index) >= len(items):
            raise MeshError(f"not valid glTF: it refers to {kind}[{index}], which does not exist")
        entry: Json = items[int(index)]
        return entry

    def fetch(self, uri: str) -> Data:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        data = self._resolve(unquote(uri))
        self._stored += len(data)
        self.spend(len(data))
        return data

    def spend(self, size: int) -> None:
        """Account for `size` bytes about to be made, so that a small file cannot ask for unbounded work."""
        self._unpacked += size
        limits.check("bytes once unpacked", self._unpacked, limits.UNPACKED_BYTES)

    def view(self, index: int) -> memoryview:
        if index not in self._views:
            view = self.item("bufferViews", index)
            extensions = view.get("extensions", {})
            packed = extensions.get("EXT_meshopt_compression") or extensions.get("KHR_meshopt_compression")
            if packed is None:
                self._views[index] = self._slice(view)
            else:
                from edithero_data.mesh.gltf import meshopt  # it needs Numba, which is slow to load

                count, stride = natural(packed["count"]), natural(packed["byteStride"])
                data = bytes(self._slice(packed))
                limits.check("bytes in a meshopt buffer", count * stride, limits.EXPANSION * len(data))
                self.spend(count * stride)
                self._views[index] = meshopt.decode(
                    data, count, stride, packed["mode"], packed.get("filter", "NONE")
                ).data.toreadonly()
        return self._views[index]

    def accessor(self, index: int, vertices: int = 0) -> np.ndarray:
        """(count, width) values. `vertices` is a count known to be real, which an all-zero accessor may match."""
        if index not in self._accessors:
            spec = self.item("accessors", index)
            dtype, count, width = _DTYPES[spec["componentType"]], natural(spec["count"]), _WIDTHS[spec["type"]]
            if "bufferView" in spec:
                values = self._array(spec, dtype, count, width)
            else:
                limits.check("values in an accessor without data", count, max(self._stored, vertices))
                values = np.zeros((count, width), dtype)
            self.spend(4 * values.size)
            if sparse := spec.get("sparse"):
                where, changed = sparse["indices"], natural(sparse["count"])
                rows = self._array(where, _DTYPES[where["componentType"]], changed, 1)[:, 0]
                values = values.copy()
                values[rows] = self._array(sparse["values"], dtype, changed, width)
            self._accessors[index] = normalized(values) if spec.get("normalized") else values
        return self._accessors[index]

    def _array(self, spec: Json, dtype: str, count: int, width: int) -> np.ndarray:
        view, size = self.view(spec["bufferView"]), int(dtype[-1])
        stride = natural(self.item("bufferViews", spec["bufferView"]).get("byteStride", 0)) or size * width
        offset = natural(spec.get("byteOffset", 0))
        if stride < size * width or (count and offset + stride * (count - 1) + size * width > len(view)):
            raise MeshError("not valid glTF: an accessor reaches past the end of its buffer view")
        return np.ndarray((count, width), dtype, view, offset, (stride, size))

    def _slice(self, view: Json) -> memoryview:
        index = view["buffer"]
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            if uri is None and (index or self._binary is None):
                raise MeshError("not valid glTF: a buffer has no data")
            try:
                self._buffers[index] = memoryview(self.fetch(uri)) if uri is not None else self._binary  # type: ignore
            except FileNotFoundError as error:
                raise MeshError(f"its buffer file {unquote(uri or '')} is missing") from error
        start, length = natural(view.get("byteOffset", 0)), natural(view["byteLength"])
        if start + length > len(self._buffers[index]):
            raise MeshError("truncated: a buffer is shorter than the file says")
        return self._buffers[index][start : start + length]


def _parse_json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text)  # trimesh writes NaN for the bounds of such normals, and only this parser takes it


def _split_glb(data: Data) -> tuple[memoryview, memoryview | None]:
    length = int.from_bytes(data[8:12], "little")
    if len(data) < max(length, 20):
        raise MeshError(f"truncated: it has {len(data):,} of {max(length, 20):,} bytes")
    chunks: list[tuple[bytes, memoryview]] = []
    offset = 12
    while offset + 8 <= length and len(chunks) < 2:
        size, kind = struct.unpack_from("<I4s", data, offset)
        chunks.append((kind, memoryview(data)[offset + 8 : offset + 8 + size]))
        offset += 8 + size
    if not chunks or chunks[0][0] != JSON_CHUNK:
        raise MeshError("not a valid GLB: it has no JSON chunk")
    return chunks[0][1], dict(chunks).get(BINARY_CHUNK)
