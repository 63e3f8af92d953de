"""Meshes and marks in the compact form that the page's viewer reads. viewer.js decodes what is encoded here."""

import base64
import io
import zlib
from collections.abc import Sequence
from typing import TypedDict
from weakref import WeakKeyDictionary

import numpy as np
import orjson
import PIL.Image
import xxhash

from edithero_data.mesh import Image, Mesh, Primitive
from edithero_data.mesh.colour import surface_colours
from edithero_data.mesh.srgb import ENCODE, STEPS
from edithero_data.report.drawing.changes import Marks

TRIANGLES = 16_384  # in a model; also keeps every vertex's index within 16 bits
_PRIMITIVES = 200  # a model with more is merged into one
_TEXTURE_SIDE = 256
_LEVELS = 8191  # of a coordinate


class Piece(TypedDict):
    """Triangles that share a texture."""

    vertices: int
    low: list[float]  # of x, y, z, red, green, blue, and with a texture u and v
    step: list[float]  # a column's value is low + step * its number
    data: str  # those columns, then the faces' corners: see `_packed`
    texture: str | None  # an asset
    wrap: list[int]


class Block(TypedDict):
    """`Marks`."""

    corner: list[float]
    pitch: float
    shape: list[int]
    data: str


class Assets:
    """JSON values under names that follow from their content, so that what models share is stored once."""

    def __init__(self) -> None:
        self.values: dict[str, object] = {}
        self.needs: dict[str, list[str]] = {}  # the assets that each one names
        self._models: WeakKeyDictionary[Mesh, str] = WeakKeyDictionary()
        self._known: dict[object, str] = {}

    def model(self, mesh: Mesh) -> str:
        """A list of pieces. A dense primitive is simplified, and its colours are baked into its vertices."""
        if mesh not in self._models:
            self._models[mesh] = self._model(mesh)
        return self._models[mesh]

    def _model(self, mesh: Mesh) -> str:
        primitives = [p for p in mesh.primitives if len(p.faces) and not _is_invisible(p)]
        if len(primitives) > _PRIMITIVES:
            pieces = [self._add(_baked(primitives, TRIANGLES))]
        else:
            limit = TRIANGLES  # halved, so that it seldom changes between turns and their pieces are shared
            while sum(min(len(p.faces), limit) for p in primitives) > 1.5 * TRIANGLES:
                limit //= 2
            pieces = [self._piece(p, limit) for p in primitives]
        return self._add(pieces, pieces)

    def marks(self, marks: Marks | None) -> str | None:
        if marks is None:
            return None
        shape, data = list(marks.kinds.shape), _deflated(marks.kinds.tobytes())
        return self._add(Block(corner=marks.corner.tolist(), pitch=marks.pitch, shape=shape, data=data))

    def closure(self, names: Sequence[str]) -> set[str]:
        """These assets and all that they need."""
        return set(names).union(*(self.closure(self.needs[name]) for name in names))

    def _piece(self, p: Primitive, limit: int) -> str:
        """Most primitives recur from turn to turn, though in another file."""
        content = xxhash.xxh3_64(p.material.digest.encode())
        for array in (p.positions, p.faces, p.colors, *p.uvs):
            content.update(b"-" if array is None else array.tobytes())
        key = content.digest(), min(limit, len(p.faces))
        if key not in self._known:
            self._known[key] = self._add(_baked([p], limit)) if len(p.faces) > limit else self._whole(p)
        return self._known[key]

    def _whole(self, p: Primitive) -> str:
        p = p.subset(np.arange(len(p.faces)))  # without unused vertices
        tint = np.array(p.material.base_color[:3]) * (
            np.ones((len(p.positions), 3)) if p.colors is None else p.colors[:, :3]
        )
        colours = ENCODE[np.rint(np.nan_to_num(tint).clip(0, 1) * STEPS).astype(np.int64)]
        texture = p.material.base_color_texture
        if texture is None or texture.uv_set >= len(p.uvs):
            return self._add(_piece(p.positions, colours, p.faces))
        uvs = np.nan_to_num(p.uvs[texture.uv_set]) @ texture.uv_matrix[:, :2].T + texture.uv_matrix[:, 2]
        piece = _piece(p.positions, colours, p.faces, uvs)
        piece["texture"] = name = self._texture(texture.image, p.material.alpha_mode != "OPAQUE")
        piece["wrap"] = list(texture.wrap)
        return self._add(piece, [name])

    def _texture(self, image: Image, has_holes: bool) -> str:
        key = image.digest, has_holes
        if key not in self._known:
            picture, data = PIL.Image.fromarray(image.pixels).convert("RGBA" if has_holes else "RGB"), io.BytesIO()
            picture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE), PIL.Image.Resampling.BOX)
            picture.save(data, "WEBP", quality=85, method=1, lossless=max(picture.size) <= 64)  # palettes stay exact
            self._known[key] = self._add(f"data:image/webp;base64,{base64.b64encode(data.getvalue()).decode()}")
        return self._known[key]

    def _add(self, value: object, needs: Sequence[str] = ()) -> str:
        name = xxhash.xxh3_64_hexdigest(orjson.dumps(value))
        self.values[name], self.needs[name] = value, list(needs)
        return name


def _is_invisible(p: Primitive) -> bool:
    alpha = p.material.base_color[3] * (1 if p.colors is None else p.colors[:, 3].max())
    return p.material.alpha_mode != "OPAQUE" and alpha < 0.1


def _baked(primitives: list[Primitive], limit: int) -> Piece:
    """At most `limit` triangles, by merging the vertices in each cell of a grid that is coarsened until they fit."""
    starts = np.cumsum([0, *(len(p.positions) for p in primitives)])
    positions = np.concatenate([p.positions for p in primitives]).astype(np.float64)
    faces = np.concatenate([p.faces + start for p, start in zip(primitives, starts)])
    colours = surface_colours(primitives, np.arange(len(faces), dtype=np.int32), np.full((len(faces), 3), 1 / 3))
    a, b, c = positions[faces.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2 + 1e-30
    low, side = positions.min(0), float(np.ptp(positions, axis=0).max()) or 1.0
    pitch = side / 4096 if len(faces) <= limit else max(np.sqrt(2 * areas.sum() / limit), side / 4096)
    while True:
        cells = ((positions - low) / pitch).astype(np.int64) @ (1 << 40, 1 << 20, 1)
        merged = np.unique(cells, return_inverse=True)[1][faces]
        kept = np.sort(merged[(merged != np.roll(merged, 1, 1)).all(1)], 1)  # the viewer draws both sides
        kept = kept[np.lexsort(kept.T[::-1])]
        kept = kept[np.diff(kept, axis=0, prepend=-1).any(1)]
        if len(kept) <= limit:
            break
        pitch *= 1.05 * np.sqrt(len(kept) / limit)
    used, corners = np.unique(kept, return_inverse=True)
    values = np.hstack([positions[faces.ravel()], colours.repeat(3, 0)])
    weights = areas.repeat(3)
    sums = np.array([np.bincount(merged.ravel(), column * weights) for column in values.T]).T[used]
    means = sums / np.bincount(merged.ravel(), weights)[used, None]
    return _piece(means[:, :3], means[:, 3:], corners.reshape(-1, 3))


def _piece(positions: np.ndarray, colours: np.ndarray, faces: np.ndarray, uvs: np.ndarray | None = None) -> Piece:
    columns = np.hstack([positions, colours, *([] if uvs is None else [uvs])]).astype(np.float64)
    low, high = (columns.min(0), columns.max(0)) if len(columns) else np.zeros((2, 6))
    step = np.maximum(high - low, 1e-12) / _LEVELS
    step[:3], step[3:6] = step[:3].max(), 2
    numbers = np.concatenate([np.rint((columns - low) / step).T.ravel(), faces.ravel()]).astype(np.uint16)
    return Piece(
        vertices=len(columns), low=low.tolist(), step=step.tolist(), data=_packed(numbers), texture=None, wrap=[]
    )


def _packed(numbers: np.ndarray) -> str:
    """Each uint16 less the one before, with all the low bytes and then all the high ones, which deflates well."""
    steps = np.diff(numbers, prepend=np.uint16(0)) + np.uint16(128)  # so that small steps down share a high byte
    return _deflated(steps.astype("<u2").view(np.uint8).reshape(-1, 2).T.tobytes())


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()
