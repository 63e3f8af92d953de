"""A mesh as the flat arrays that the rasterizer's kernels read. It is packed once, and kept while the mesh lives."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.jit import kernel
from edithero_data.mesh import Material, Mesh, limits
from edithero_data.render.raster.textures import MAPS, Pyramids, pyramids

TEXELS = 1 << 30  # an image counts once for each set of maps that it is in
NORMAL, COLOR, UV = 0, 3, 7  # first columns of PackedMesh.attributes
# Columns of Looks.factors. The first twelve are four each for the base colour, metal and glow maps to multiply.
ROUGHNESS, METALLIC, EMISSIVE, NORMAL_SCALE, CUTOFF, ALPHA_MODE, UNLIT = np.array([5, 6, 8, 12, 13, 14, 15])
OPAQUE, MASK, BLEND = range(3)
# Columns of Maps.samplers, after the six of the UV matrix. UV_COLUMN is 0 where there is no map.
UV_COLUMN, WRAP, NEAREST = 6, 7, 9

_packed: WeakKeyDictionary[Mesh, "PackedMesh"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Maps:
    """A material's textures, and how they are sampled."""

    samplers: np.ndarray  # (4, 10) float64, by map
    pyramids: Pyramids

    @classmethod
    def of(cls, material: Material) -> "Maps":
        samplers = np.zeros((len(MAPS), 10))
        for row, name in zip(samplers, MAPS):
            if texture := getattr(material, name):
                column = UV + 2 * _uv_sets(material).index(texture.uv_set)
                with np.errstate(invalid="ignore"):
                    row[:] = *texture.uv_matrix.ravel(), column, *texture.wrap, texture.nearest
        return cls(samplers, pyramids(material))


@dataclass(frozen=True, eq=False)
class Looks:
    """The materials of a mesh, with their textures decoded."""

    factors: np.ndarray  # (M, 16) float64
    maps: list[Maps]  # the distinct ones
    maps_of: np.ndarray  # (F,) int32 index into `maps`, by face
    opaque: np.ndarray  # int32 faces, in drawing order
    translucent: np.ndarray


class PackedMesh:
    """Faces are numbered in drawing order, which depends on what they are and not on their order in the file."""

    def __init__(self, mesh: Mesh) -> None:
        self.positions, faces = mesh.geometry
        if len(faces) and not 0 <= faces.min() <= faces.max() < len(self.positions):
            raise MeshError("a triangle refers to a vertex that does not exist")
        self.materials = list({p.material.digest: p.material for p in mesh.primitives}.values())
        self.attributes = _attributes(mesh, len(self.positions))  # (V, 7 + 2 * UV sets) float32
        index = {material.digest: i for i, material in enumerate(self.materials)}
        owners = [(index[p.material.digest], slot) for slot, node in enumerate(mesh.nodes) for p in node.primitives]
        columns = np.array(owners, np.int32).reshape(-1, 2).T
        material, slot = (np.repeat(column, [len(p.faces) for p in mesh.primitives]) for column in columns)
        salts = np.array([zlib.crc32(digest.encode()) for digest in index], np.int64)
        order = np.argsort(_priorities(self.positions, self.attributes.view(np.uint32), faces, salts[material], slot))
        self.faces, self.material, self.slot = np.take(faces, order, 0), material[order], slot[order]
        self.colored = any(p.colors is not None for p in mesh.primitives)
        self._faded = [index[p.material.digest] for p in mesh.primitives if _fades(p.colors)]

    @cached_property
    def looks(self) -> Looks:
        factors = np.nan_to_num(np.array([_factors(material) for material in self.materials]).reshape(-1, 16))
        keys = [tuple(getattr(material, name) for name in MAPS) for material in self.materials]
        examples = dict(zip(keys, self.materials))
        number = {key: i for i, key in enumerate(examples)}
        maps_of = np.array([number[key] for key in keys], np.int32)
        maps, held, texels = [], set(), 0
        for material in examples.values():
            maps.append(Maps.of(material))
            texels += 0 if maps[-1].pyramids in held else len(maps[-1].pyramids.texels)
            held.add(maps[-1].pyramids)
            limits.check("texture pixels to draw, with their mip levels", texels, TEXELS)
        # Exporters flag many solid materials as blended, and those need no layers.
        solid = np.array([maps[i].pyramids.solid for i in maps_of], bool)
        solid &= factors[:, 3] >= np.maximum(factors[:, CUTOFF], 1)
        solid[self._faded] = False
        factors[solid, ALPHA_MODE] = OPAQUE
        clear = (factors[:, ALPHA_MODE] != OPAQUE)[self.material]
        opaque, translucent = (np.flatnonzero(picked).astype(np.int32) for picked in (~clear, clear))
        return Looks(factors, maps, maps_of[self.material], opaque, translucent)


def pack(mesh: Mesh) -> PackedMesh:
    packed = _packed.get(mesh)
    if packed is None:
        packed = _packed[mesh] = PackedMesh(mesh)
    return packed


def _fades(colors: np.ndarray | None) -> bool:
    return colors is not None and not (colors[:, 3] >= 1).all()


def _uv_sets(material: Material) -> list[int]:
    """The UV sets that the material's maps read. A vertex stores only these, in this order."""
    return sorted({texture.uv_set for name in MAPS if (texture := getattr(material, name))})


def _attributes(mesh: Mesh, count: int) -> np.ndarray:
    sets = [_uv_sets(p.material) for p in mesh.primitives]
    attributes = np.zeros((count, UV + 2 * max(map(len, sets), default=0)), np.float32)
    start = 0
    for p, used in zip(mesh.primitives, sets):
        rows = attributes[start : start + len(p.positions)]
        start += len(rows)
        if p.normals is not None:
            rows[:, NORMAL:COLOR] = p.normals
        rows[:, COLOR:UV] = 1 if p.colors is None else p.colors
        for place, uv_set in enumerate(used):
            if uv_set < len(p.uvs):
                rows[:, UV + 2 * place : UV + 2 * place + 2] = p.uvs[uv_set]
    attributes[~np.isfinite(attributes)] = 0
    return attributes


def _factors(m: Material) -> list[float]:
    glow = [float(channel) * float(m.emissive_strength) for channel in m.emissive]
    mode = {"MASK": MASK, "BLEND": BLEND}.get(m.alpha_mode, OPAQUE)
    return [*m.base_color, 0, m.roughness, m.metallic, 0, *glow, 0, m.normal_scale, m.alpha_cutoff, mode, m.unlit]


@kernel
def _priorities(
    positions: np.ndarray, attributes: np.ndarray, faces: np.ndarray, salts: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """A sort key per face. Where faces coincide the lowest key shows, so a small decal covers a large wall.

    From the top bit down: size class, material, height (which keeps neighbours close in memory), content, slot.
    """
    hashes = np.empty(len(positions), np.int64)
    bits = positions.view(np.uint32)
    for i in range(len(positions)):
        mixed = 0
        for column in range(attributes.shape[1] - 1, -1, -1):  # backwards, so that unused columns change nothing
            mixed = (mixed + attributes[i, column]) * 0x2545F4914F6CDD1D
        for axis in range(3):
            mixed = (mixed ^ mixed >> 29 ^ bits[i, axis]) * 0x2545F4914F6CDD1D
        hashes[i] = mixed >> 32
    keys = np.empty(len(faces), np.int64)
    measures = np.empty(2, np.float32)
    measure_bits = measures.view(np.uint32)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        squared = 0.0
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            ui, uj = np.float64(positions[b, i]) - positions[a, i], np.float64(positions[b, j]) - positions[a, j]
            vi, vj = np.float64(positions[c, i]) - positions[a, i], np.float64(positions[c, j]) - positions[a, j]
            squared += (ui * vj - uj * vi) * (ui * vj - uj * vi)
        measures[0] = np.sqrt(squared) * 1.2345  # round areas would sit on the border between two classes
        measures[1] = max(positions[a, 1], positions[b, 1], positions[c, 1])
        key = np.int64(measure_bits[0]) >> 23 & 0xFF
        key = key << 10 | salts[f] & 0x3FF
        key = key << 16 | np.int64(measure_bits[1]) >> 16
        key = key << 21 | (hashes[a] + hashes[b] + hashes[c]) & 0x1FFFFF
        keys[f] = key << 8 | slots[f] & 0xFF
    return keys
