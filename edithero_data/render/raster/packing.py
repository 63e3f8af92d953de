"""A mesh as the flat arrays that the rasterizer's kernels read. It is packed once, and kept while the mesh lives."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.once import once
from edithero_data.core.vectors import (
    Memory,
    Variable,
    constant,
    loop,
    maximum,
    minimum,
    vector_kernel,
    when,
    where,
)
from edithero_data.mesh import Image, Material, Mesh, Primitive, limits
from edithero_data.render.raster.textures import BASE, GLOW, LEVELS, MAPS, Pyramid, is_solid

TEXELS = 1 << 30  # of all the maps of a mesh, with their mip levels
NORMAL, COLOR, UV = 3, 6, 10  # first columns of PackedMesh.vertices, after the position
# Columns of Looks.factors. The first twelve are four each for the base colour, metal and glow maps to multiply.
ROUGHNESS, METALLIC, EMISSIVE, NORMAL_SCALE, CUTOFF, ALPHA_MODE, UNLIT = 5, 6, 8, 12, 13, 14, 15
FACTORS = 16
OPAQUE, MASK, BLEND = range(3)
# Columns of Looks.samplers, after the six of the UV matrix. UV_COLUMN is 0 where there is no map.
UV_COLUMN, WRAP, NEAREST, WIDTH, HEIGHT, PYRAMID = 6, 7, 9, 10, 11, 12
SAMPLER = 13

_LANES = 8
_MIX = 0x2545F4914F6CDD1D
_packed: WeakKeyDictionary[Mesh, "PackedMesh"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Looks:
    """The materials of a mesh. It holds no decoded texture, so that a mesh which is kept costs little memory."""

    factors: np.ndarray  # (M, FACTORS) float64
    samplers: np.ndarray  # (M, 4, SAMPLER) float64, by material and map
    images: list[tuple[Image, bool]]  # by a sampler's PYRAMID; true for those that hold colours
    opaque: np.ndarray  # int32 faces, in drawing order
    translucent: np.ndarray

    def pyramids(self) -> tuple[list[Pyramid], np.ndarray]:
        """The pyramids, which must be kept while their (N, LEVELS) int64 addresses are in use."""
        pyramids = [Pyramid.of(*image) for image in self.images]
        return pyramids, np.array([pyramid.addresses for pyramid in pyramids], np.int64).reshape(-1, LEVELS)


class PackedMesh:
    """Faces are numbered in drawing order, which depends on what they are and not on their order in the file."""

    def __init__(self, mesh: Mesh) -> None:
        self.positions, faces = mesh.geometry
        if len(faces) and not 0 <= faces.min() <= faces.max() < len(self.positions):
            raise MeshError("a triangle refers to a vertex that does not exist")
        index = {material: i for i, material in enumerate(dict.fromkeys(p.material for p in mesh.primitives))}
        self.materials = list(index)
        self.vertices, hashes = _vertices(mesh.primitives, len(self.positions))  # (V, UV + 2 * UV sets) float32
        owners = [(index[p.material], slot) for slot, node in enumerate(mesh.nodes) for p in node.primitives]
        columns = np.array(owners, np.int32).reshape(-1, 2).T
        material, slot = (np.repeat(column, [len(p.faces) for p in mesh.primitives]) for column in columns)
        # One material needs no rank among others, and its digest may be costly.
        salts = np.array([zlib.crc32(m.digest.encode()) if len(index) > 1 else 0 for m in index], np.int64)
        keys = np.empty(len(faces) + _LANES, np.int64)
        _priorities(self.vertices, hashes, faces, salts, material, slot, keys)
        order = _sorted_order(keys[: len(faces)])
        self.faces, self.material, self.slot = faces.take(order, 0), material.take(order), slot.take(order)
        ranks = keys.take(order) >> 8
        self._ties = np.flatnonzero(ranks[1:] == ranks[:-1])
        self.colored = any(p.colors is not None for p in mesh.primitives)
        self.smooth = any(p.normals is not None for p in mesh.primitives)
        self._faded = [index[p.material] for p in mesh.primitives if _fades(p)]

    @once
    def unranked(self) -> list[Primitive]:
        """Faces that touch one of equal rank, as in a doubled surface. Which one shows may depend on other faces."""
        a, b = (self.positions[self.faces[self._ties + k]] for k in range(2))
        slack = 1e-3 * np.abs(self.positions).max(initial=0) if len(a) else 0
        apart = ((a.min(1) > b.max(1) + slack) | (b.min(1) > a.max(1) + slack)).any(1)
        apart &= ~np.isin(self._ties + 1, self._ties) & ~np.isin(self._ties - 1, self._ties)  # in a tie of two only
        corners = np.concatenate([a[~apart], b[~apart]]).reshape(-1, 3)
        return [Primitive(corners, np.arange(len(corners)).reshape(-1, 3))]

    @once
    def looks(self) -> Looks:
        """Raises MeshError if a texture cannot be decoded."""
        factors = np.nan_to_num(np.array([_factors(material) for material in self.materials]).reshape(-1, FACTORS))
        samplers, images, texels = np.zeros((len(factors), len(MAPS), SAMPLER)), dict[tuple[Image, bool], int](), 0
        for rows, material in zip(samplers, self.materials):
            for slot, name in enumerate(MAPS):
                if texture := getattr(material, name):
                    key = texture.image, slot in (BASE, GLOW)
                    texels += 0 if key in images else texture.image.pixel_count * 4 // 3
                    limits.check("texture pixels to draw, with their mip levels", texels, TEXELS)
                    column, (height, width) = UV + 2 * _uv_sets(material).index(texture.uv_set), texture.image.shape
                    with np.errstate(invalid="ignore"):
                        rows[slot, :UV_COLUMN] = texture.uv_matrix.ravel()
                    rows[slot, UV_COLUMN:] = (
                        column,
                        *texture.wrap,
                        texture.nearest,
                        width,
                        height,
                        images.setdefault(key, len(images)),
                    )
        # Exporters flag many solid materials as blended, and those need no layers.
        solid = (factors[:, ALPHA_MODE] != OPAQUE) & (factors[:, 3] >= np.maximum(factors[:, CUTOFF], 1))
        solid[self._faded] = False
        for i in np.flatnonzero(solid):
            if not (texture := self.materials[i].base_color_texture) or is_solid(texture.image):
                factors[i, ALPHA_MODE] = OPAQUE
        opaque, translucent = np.arange(len(self.faces), dtype=np.int32), np.empty(0, np.int32)
        if factors[:, ALPHA_MODE].any():
            clear = (factors[:, ALPHA_MODE] != OPAQUE)[self.material]
            opaque, translucent = opaque[~clear], opaque[clear]
        return Looks(factors, samplers, list(images), opaque, translucent)


def pack(mesh: Mesh) -> PackedMesh:
    packed = _packed.get(mesh)
    if packed is None:
        packed = _packed[mesh] = PackedMesh(mesh)
    return packed


def _sorted_order(keys: np.ndarray) -> np.ndarray:
    """`np.argsort`, but quicker: NumPy sorts values several times faster, so the indices ride in their lowest bits."""
    low = (1 << len(keys).bit_length()) - 1
    marked = keys & ~low | np.arange(len(keys))
    marked.sort()
    order, tied = marked & low, np.zeros(len(keys), bool)
    tied[1:] = marked[1:] ^ marked[:-1] <= low
    tied[:-1] |= tied[1:]
    unsettled = order[tied]
    order[tied] = unsettled[np.argsort(keys[unsettled], kind="stable")]
    return order


def _fades(p: Primitive) -> bool:
    return p.material.alpha_mode != "OPAQUE" and p.colors is not None and not (p.colors[:, 3] >= 1).all()


def _uv_sets(material: Material) -> list[int]:
    """The UV sets that the material's maps read. A vertex stores only these, in this order."""
    return sorted({texture.uv_set for name in MAPS if (texture := getattr(material, name))})


def _factors(m: Material) -> list[float]:
    glow = [float(channel) * float(m.emissive_strength) for channel in m.emissive]
    mode = {"MASK": MASK, "BLEND": BLEND}.get(m.alpha_mode, OPAQUE)
    return [*m.base_color, 0, m.roughness, m.metallic, 0, *glow, 0, m.normal_scale, m.alpha_cutoff, mode, m.unlit]


def _vertices(primitives: Sequence[Primitive], count: int) -> tuple[np.ndarray, np.ndarray]:
    """A row for each vertex, and an int64 hash of it."""
    sets = [_uv_sets(p.material) for p in primitives]
    vertices = np.zeros((count, UV + 2 * max(map(len, sets), default=0)), np.float32)
    start = 0
    for p, used in zip(primitives, sets):
        rows = vertices[start : start + len(p.positions)]
        start += len(rows)
        _place(rows, 0, 3, p.positions)
        _place(rows, COLOR, 4, np.ones((1, 4), np.float32) if p.colors is None else p.colors)
        if p.normals is not None:
            _place(rows, NORMAL, 3, p.normals)
        for place, uv_set in enumerate(used):
            if uv_set < len(p.uvs):
                _place(rows, UV + 2 * place, 2, p.uvs[uv_set])
    hashes = np.empty(count + _LANES, np.int64)
    _clean_and_hash(vertices, hashes)
    return vertices, hashes


def _place(rows: np.ndarray, column: int, width: int, values: np.ndarray) -> None:
    """Copy each row of values as one item, since NumPy is slow along short rows."""
    if len(rows):
        rows[:, column : column + width].view(f"V{4 * width}")[:] = values.view(f"V{4 * width}")


@vector_kernel
def _clean_and_hash(vertices: Memory, hashes: Memory) -> None:
    """Zero the attributes that are not finite, and hash each row."""
    count, width = vertices.shape
    for first in loop(0, count, _LANES):
        starts = [minimum(first + k, count - 1) * width for k in range(_LANES)]
        mixed = Variable(constant([0] * _LANES, np.uint64))
        for column in loop(width - 1, NORMAL - 1, -1):  # backwards, so that unused columns change nothing
            values = vertices[[start + column for start in starts]]
            finite = abs(values) < np.inf
            values = where(finite, values, 0)
            with when((~finite).any()):
                for k, start in enumerate(starts):
                    vertices[start + column] = values[k]
            mixed.value = (mixed.value + values.view(np.uint32).to(np.uint64)) * _MIX
        for axis in range(3):
            bits = vertices[[start + axis for start in starts]].view(np.uint32).to(np.uint64)
            mixed.value = (mixed.value ^ mixed.value >> 29 ^ bits) * _MIX
        hashes[first] = mixed.value >> 32


@vector_kernel
def _priorities(
    vertices: Memory, hashes: Memory, faces: Memory, salts: Memory, materials: Memory, slots: Memory, keys: Memory
) -> None:
    """A sort key per face. Where faces coincide the lowest key shows, so a small decal covers a large wall.

    From the top bit down: size class, material, height (which keeps neighbours close in memory), content, slot.
    """
    for first in loop(0, faces.shape[0], _LANES):
        rows = [minimum(first + k, faces.shape[0] - 1) for k in range(_LANES)]
        corners = [[faces[3 * row + k].to(np.int64) for row in rows] for k in range(3)]
        a, b, c = (vertices.columns([vertex * vertices.shape[1] for vertex in corner], 4) for corner in corners)
        u, v = ([p[k].to(np.float64) - a[k].to(np.float64) for k in range(3)] for p in (b, c))
        x, y, z = (u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1)))
        area = (x * x + y * y + z * z).apply("sqrt") * 1.2345  # round areas would sit on the border between two classes
        size, height = (v.to(np.float32).view(np.uint32).to(np.int64) for v in (area, maximum(a[1], b[1], c[1])))
        key = (size >> 23 & 0xFF) << 10 | salts[[materials[row] for row in rows]] & 0x3FF
        key = (key << 16 | height >> 16) << 21 | sum(hashes[corner] for corner in corners) & 0x1FFFFF
        keys[first] = key << 8 | slots[rows].to(np.int64) & 0xFF
