"""PLY, as text or binary."""

import re
import struct
from array import array
from dataclasses import dataclass, field, replace

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits
from edithero_data.mesh.checks import linear_colours
from edithero_data.mesh.formats.polygons import NORMAL, UV, VERTEX, Polygons
from edithero_data.mesh.formats.side_files import SideFiles, as_utf8, decoded
from edithero_data.mesh.gltf.buffers import Data
from edithero_data.mesh.material import MATTE, Texture
from edithero_data.mesh.model import Mesh, Node

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_COLOURS = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
_UVS = ("s t", "u v", "texture_u texture_v", "texture_s texture_t")
_TRUNCATED = "truncated: it has fewer rows than its header says"


@dataclass(frozen=True)
class _Property:
    name: str
    kind: np.dtype
    length_kind: np.dtype | None  # of a list's length; None for a single value


@dataclass
class _Element:
    rows: int
    properties: list[_Property] = field(default_factory=list)
    values: dict[str, np.ndarray] = field(default_factory=dict)  # the items of all its lists, one after another
    lengths: dict[str, np.ndarray] = field(default_factory=dict)

    def columns(self, *spellings: str) -> np.ndarray | None:
        """The first of these sets of single values that it has, side by side."""
        for names in map(str.split, spellings):
            if all(name in self.values and name not in self.lengths for name in names):
                return np.column_stack([self.values[name] for name in names])
        return None


def read_ply(data: Data, files: SideFiles) -> Mesh:
    """One node, with a primitive for each texture."""
    try:
        elements, textures = _parse(as_utf8(data))
    except (ValueError, LookupError, TypeError) as error:
        raise MeshError(f"not a valid PLY file, or a truncated one ({str(error)[:100]})") from error
    vertex, face = elements.get("vertex", _Element(0)), elements.get("face", _Element(0))
    if "tristrips" in elements and not face.rows:
        face = _unstripped(elements["tristrips"])
    name = next((name for name in ("vertex_indices", "vertex_index") if name in face.lengths), None)
    positions = vertex.columns("x y z")
    if name is None or not face.rows or positions is None:
        if vertex.values.keys() & {"f_dc_0", "scale_0", "packed_scale"}:
            raise MeshError("it is a Gaussian splat, which has no triangles; extract a mesh from it first")
        raise MeshError("it holds no triangles" + (", only points; mesh them first" if vertex.rows else ""))
    sizes = face.lengths[name].astype(np.int32)
    indices = face.values[name]
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(positions):
        raise MeshError("a face refers to a vertex that does not exist; the file may be truncated")
    corners = np.full((len(indices), 3), -1, np.int32)
    corners[:, VERTEX] = indices

    normals, uvs = vertex.columns("nx ny nz"), vertex.columns(*_UVS)
    corners[:, NORMAL], corners[:, UV] = (-1 if rows is None else indices for rows in (normals, uvs))
    if "texcoord" in face.lengths:  # MeshLab gives each corner its own
        mapped = face.lengths["texcoord"] == 2 * sizes
        uvs = face.values["texcoord"][np.repeat(mapped, face.lengths["texcoord"])].reshape(-1, 2)
        corners[:, UV] = -1
        corners[np.repeat(mapped, sizes), UV] = np.arange(len(uvs))
    colours, face_colours = vertex.columns(*_COLOURS), face.columns(*_COLOURS)
    if colours is None and face_colours is not None:
        positions, colours = positions[corners[:, VERTEX]], np.repeat(face_colours, sizes, 0)
        corners[:, VERTEX] = np.arange(len(corners))
    polygons = Polygons(
        positions.astype(np.float32),
        None if colours is None else linear_colours(colours, files.warnings),
        np.ones(len(positions), bool),
        np.empty((0, 2)) if uvs is None else uvs,
        np.empty((0, 3)) if normals is None else normals,
        corners,
        sizes,
    )

    images = [files.image(texture) for texture in textures]
    materials = [*(replace(MATTE, base_color_texture=Texture(image)) if image else MATTE for image in images), MATTE]
    numbers = face.columns("texnumber")
    groups = np.zeros(face.rows, np.int32) if numbers is None else numbers[:, 0].astype(np.int32)
    groups[(groups < 0) | (groups >= len(images))] = len(images)
    primitives = tuple(primitive for found in polygons.primitives(groups, materials) for primitive in found)
    if uvs is not None and not textures and polygons.colors is None:
        files.warnings.append(
            "it has UVs but names no texture, so it is white; add `comment TextureFile` to its header, or save a GLB"
        )
    return Mesh((Node("", primitives),), tuple(files.warnings))


def _parse(data: bytes) -> tuple[dict[str, _Element], list[str]]:
    """The elements with their values, and the names of the texture files."""
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)", data[: 1 << 20])
    if data[:3].lower() != b"ply" or end is None:
        raise ValueError("it has no header")
    elements: dict[str, _Element] = {}
    textures, encoding, element = [], "", _Element(0)
    for line in decoded(data[: end.start()]).splitlines():
        match line.split():
            case ["format", encoding, *_]:
                pass
            case ["comment", key, _, *_] if key.lower() == "texturefile":
                textures.append(line.split(None, 2)[2].strip())
            case ["element", name, rows]:
                element = elements[name] = _Element(int(rows))
                limits.check(f"rows of {name[:30]}", abs(element.rows), limits.VERTICES)
            case ["property", "list", length_kind, kind, name]:
                element.properties.append(_Property(name, _dtype(kind), _dtype(length_kind)))
            case ["property", kind, name]:
                element.properties.append(_Property(name, _dtype(kind), None))
    order, body = _ORDERS[encoding], np.frombuffer(data, np.uint8, offset=end.end())
    if encoding == "ascii":  # read as a binary file in which everything is a double
        body = np.fromstring(data[end.end() :].rstrip(b"\0\x1a"), sep=" ").view(np.uint8)
    for element in elements.values():
        if element.rows > 0 and element.properties:
            body = body[_read_rows(element, body, order, encoding == "ascii") :]
    return elements, textures


def _dtype(name: str) -> np.dtype:
    if not (name in _TYPES or re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)", name)):
        raise ValueError(f"it has the unknown type {name}")
    return np.dtype(_TYPES.get(name, name))


def _read_rows(element: _Element, body: np.ndarray, order: str, doubles: bool) -> int:
    """Fill in the element's values, and return how many bytes they took."""

    def stored(kind: np.dtype) -> np.dtype:
        return np.dtype(float) if doubles else np.dtype(order + kind.str[1:])

    kinds = [(stored(p.kind), None if p.length_kind is None else stored(p.length_kind)) for p in element.properties]
    starts, lengths, size = _walk(body, kinds, 1)
    # Most files have rows of one size, which need no walk.
    even = size * element.rows <= len(body) and all(
        (np.ndarray(element.rows, length_kind, body, start - length_kind.itemsize, size) == length).all()
        for (_, length_kind), start, length in zip(kinds, starts[0], lengths[0])
        if length_kind is not None
    )
    if not even:
        starts, lengths, size = _walk(body, kinds, element.rows)
    for number, (declared, (kind, length_kind)) in enumerate(zip(element.properties, kinds)):
        counts = np.broadcast_to(lengths[:, number], element.rows)
        if even:
            values = np.ndarray((element.rows, counts[0]), kind, body, starts[0, number], (size, kind.itemsize)).ravel()
        else:
            firsts = np.repeat(starts[:, number] - kind.itemsize * (np.cumsum(counts) - counts), counts)
            at_every_byte = np.ndarray(len(body) - kind.itemsize + 1, kind, body, 0, 1)
            values = at_every_byte[firsts + kind.itemsize * np.arange(len(firsts))]
        # Text may hold what its declared type cannot, such as colours from 0 to 1 in a uchar.
        fits = declared.kind.kind == "f" or not doubles or (values.astype(declared.kind) == values).all()
        element.values[declared.name] = values.astype(declared.kind) if fits else values
        if length_kind is not None:
            element.lengths[declared.name] = counts
    return size * element.rows if even else size


def _walk(
    body: np.ndarray, kinds: list[tuple[np.dtype, np.dtype | None]], rows: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Where each property of each row starts, how many values it has, and where the rows end."""
    if rows * len(kinds) > len(body) or (rows > 1 and all(length_kind is None for _, length_kind in kinds)):
        raise MeshError(_TRUNCATED)
    steps = [
        (
            kind.itemsize,
            None
            if count is None
            else struct.Struct(count.str[0].replace("|", "=") + count.char.replace("l", "q").replace("L", "Q")),
        )
        for kind, count in kinds
    ]
    found, data, at = array("q"), body.data, 0
    try:
        for _ in range(rows):
            for size, count in steps:
                length = 1
                if count is not None:
                    length, at = int(count.unpack_from(data, at)[0]), at + count.size
                    if length < 0:
                        raise ValueError("a list has a negative length")
                found.extend((at, length))
                at += length * size
    except (struct.error, OverflowError) as error:
        raise MeshError(_TRUNCATED) from error
    if at > len(body):
        raise MeshError(_TRUNCATED)
    table = np.frombuffer(found, np.int64).reshape(rows, len(kinds), 2)
    return table[..., 0], table[..., 1], at


def _unstripped(strips: _Element) -> _Element:
    """Triangle strips as faces. The index -1 starts a new strip."""
    if "vertex_indices" not in strips.lengths:
        return _Element(0)
    order = np.insert(strips.values["vertex_indices"].astype(np.int64), np.cumsum(strips.lengths["vertex_indices"]), -1)
    places = np.arange(len(order))
    odd = (places - np.maximum.accumulate(np.where(order < 0, places + 1, 0)))[:-2] % 2
    faces = order[places[:-2, None] + np.column_stack([odd, 1 - odd, np.full(len(odd), 2)])]
    faces = faces[(faces >= 0).all(1)]
    return _Element(len(faces), [], {"vertex_indices": faces.ravel()}, {"vertex_indices": np.full(len(faces), 3)})
