"""A method's output for one turn, as a file or an object: identified by content, and parsed only when needed."""

import errno
import posixpath
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import TypedDict

import xxhash

from edithero_data.core.errors import EditHeroError, MachineError, MeshError
from edithero_data.core.memory import free_memory
from edithero_data.core.once import once
from edithero_data.mesh import Image, Mesh, limits, parse_mesh
from edithero_data.mesh.gltf.buffers import Data
from edithero_data.scoring.memo import Memo
from edithero_data.scoring.submission.trees import Tree

_LARGE_MESH_BYTES = 3 << 30  # to decode and draw a mesh with as many texture pixels as the limits allow


class _Sighting(TypedDict):
    digest: str
    stamps: dict[str, str | None]  # of the file and of each side file that it asked for


class OutputFile:
    def __init__(self, tree: Tree, name: str) -> None:
        self.tree, self.name = tree, name
        self.side_files: list[str] = []  # those that parsing has read, relative to the file's folder
        self._suffix = posixpath.splitext(name)[1].lower()
        self._content = xxhash.xxh3_128(self._suffix.encode())
        self._stamps: dict[str, str | None] = {}

    @once
    def digest(self) -> str:
        """Covers the file and every side file that it names."""
        if isinstance(self._data, MeshError) or not _self_contained(self._data):
            self._content.update(str(self.problem).encode())  # parsing reads the side files into the hash
        return self._content.hexdigest()

    def recall(self, memo: Memo) -> None:
        """Take the digest from an earlier scoring if nothing has touched the files since, so that none is read."""
        place = "seen", str(self.tree.path), self.name
        seen: _Sighting | None = memo.find(*place)
        if seen and all(self.tree.stamp(name) == stamp for name, stamp in seen["stamps"].items()):
            self.digest, self._stamps = seen["digest"], dict(seen["stamps"])
        elif self.digest and None not in self._stamps.values():
            memo.put(_Sighting(digest=self.digest, stamps=dict(self._stamps)), *place)

    @property
    def problem(self) -> str | None:
        """Why the file is invalid, if it is."""
        return str(self._parsed) if isinstance(self._parsed, MeshError) else None

    @property
    def mesh(self) -> Mesh:
        """In the file's own frame. Raises MeshError if the file is invalid."""
        if isinstance(self._parsed, MeshError):
            raise MeshError(f"{self.name}: {self._parsed}")
        return self._parsed

    @property
    def linear_colours(self) -> bool:
        """Whether its vertex colours were taken as they stand. Other formats' are decoded from sRGB."""
        return self._suffix in (".glb", ".gltf")

    @property
    def by_trimesh(self) -> bool:
        return not isinstance(self._data, MeshError) and b"github.com/mikedh/trimesh" in bytes(self._data[:4096])

    @once
    def _data(self) -> Data | MeshError:
        try:
            return self._read(self.name)
        except FileNotFoundError:
            return MeshError("it is not a regular file, or is a broken link")
        except MeshError as error:
            return MeshError(str(error))

    @once
    def _parsed(self) -> Mesh | MeshError:
        if isinstance(self._data, MeshError):
            return self._data
        try:
            return parse_mesh(self._data, self.name, self._read_beside)
        except MeshError as error:
            return MeshError(str(error))  # without the traceback, which would keep the arrays alive
        except MachineError as error:
            raise MachineError(str(error) if self.name in str(error) else f"{self.name}: {error}") from None

    def _read_beside(self, side: str) -> Data:
        data = self._read(posixpath.join(posixpath.dirname(self.name), side))
        self.side_files.append(posixpath.normpath(side))
        return data

    def _read(self, name: str) -> Data:
        stamp = self.tree.stamp(name)
        if self._stamps.setdefault(name, stamp) not in (stamp, None):
            raise EditHeroError(f"{self.tree.path / name} changed while it was being scored. Score it again.")
        # Other errors, such as a denied permission or a lost mount, are not the method's fault, and stop the scoring.
        try:
            data = self.tree.read(name)
        except OSError as error:
            if error.errno in (errno.ENAMETOOLONG, errno.ELOOP):
                raise FileNotFoundError(name) from error
            raise
        self._content.update(len(data).to_bytes(8, "little"))
        self._content.update(data)
        return data


@dataclass(frozen=True, eq=False)
class OutputObject:
    """A mesh that was handed over in Python. It answers as an OutputFile does."""

    name: str
    value: Mesh | MeshError
    linear_colours: bool
    side_files = ()
    by_trimesh = False

    @once
    def digest(self) -> str:
        """Not `Node.digest`, which would have to encode textures that were given as pixels."""
        content = xxhash.xxh3_128(repr((self.problem, self.linear_colours)).encode())
        if isinstance(self.value, Mesh):
            content.update(repr(self.value.warnings).encode())
            for p in self.value.primitives:
                arrays = p.positions, p.faces, p.normals, p.colors, *p.uvs
                maps = {name: (t.image.key, replace(t, image=Image(b""))) for name, t in p.material.textures.items()}
                shapes = [None if array is None else array.shape for array in arrays]
                content.update(repr((p.material.without(list(maps)), maps, shapes)).encode())
                for array in arrays:
                    content.update(b"" if array is None else array.tobytes())
        return content.hexdigest()

    def recall(self, memo: Memo) -> None:
        """There is no file to have seen before."""

    @property
    def problem(self) -> str | None:
        return str(self.value) if isinstance(self.value, MeshError) else None

    @property
    def mesh(self) -> Mesh:
        if isinstance(self.value, MeshError):
            raise MeshError(f"{self.name}: {self.value}")
        return self.value


def _self_contained(data: Data) -> bool:
    """Whether this is a GLB whose JSON cannot name another file."""
    text = bytes(data[20 : 20 + int.from_bytes(data[12:16], "little")]) if data[:4] == b"glTF" else None
    return text is not None and b'"uri"' not in text and b"\\u00" not in text


def with_readable_textures(mesh: Mesh) -> Mesh:
    """The mesh less the textures that cannot be decoded, each named in its warnings."""
    problems: dict[Image, str] = {}
    pixels = 0
    for image in _images(mesh):
        try:
            pixels += image.pixel_count
            limits.check("texture pixels in one model", pixels, limits.MODEL_PIXELS)
            _ = image.pixels
        except MeshError as error:
            problems[image] = f"{error}; the material's plain colour is used"
    if not problems:
        return mesh
    materials = {primitive.material for primitive in mesh.primitives}
    plain = {m: m.without([name for name, t in m.textures.items() if t.image in problems]) for m in materials}
    return replace(mesh.with_materials(plain), warnings=(*mesh.warnings, *dict.fromkeys(problems.values())))


def room_for(mesh: Mesh) -> AbstractContextManager[object]:
    """Makes a thread wait for memory if the mesh's textures, however small their files, decode to a great deal."""
    pixels = 0
    for image in _images(mesh):
        with suppress(MeshError):
            pixels += image.pixel_count
    return _large_meshes() if pixels > limits.TEXTURE_PIXELS else nullcontext()


@cache
def _large_meshes() -> threading.Semaphore:
    return threading.Semaphore(max(free_memory() // _LARGE_MESH_BYTES, 1))


def _images(mesh: Mesh) -> list[Image]:
    materials = dict.fromkeys(primitive.material for primitive in mesh.primitives)
    return list(dict.fromkeys(texture.image for material in materials for texture in material.textures.values()))
