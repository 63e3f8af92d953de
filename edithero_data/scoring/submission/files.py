"""A method's file for one turn: read once, identified by content, and parsed only when needed."""

import errno
import posixpath
from dataclasses import replace

import xxhash

from edithero_data.core.errors import MeshError
from edithero_data.core.once import once
from edithero_data.mesh import Image, Mesh, limits, parse_mesh
from edithero_data.mesh.gltf.buffers import Data
from edithero_data.scoring.submission.trees import Tree


class OutputFile:
    def __init__(self, tree: Tree, name: str) -> None:
        self.tree, self.name = tree, name
        self._suffix = posixpath.splitext(name)[1].lower()
        self._content = xxhash.xxh3_128(self._suffix.encode())
        self._data: Data = b""
        try:
            self._data = self._read(name)
        except FileNotFoundError:
            self._parsed = MeshError("it is not a regular file, or is a broken link")
        except MeshError as error:
            self._parsed = error

    @once
    def digest(self) -> str:
        """Covers the file and every side file that it names."""
        if not _self_contained(self._data):
            self._content.update(str(self.problem).encode())  # parsing reads the side files into the hash
        return self._content.hexdigest()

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

    @once
    def _parsed(self) -> Mesh | MeshError:
        folder = posixpath.dirname(self.name)
        try:
            return parse_mesh(self._data, self.name, lambda side: self._read(posixpath.join(folder, side)))
        except MeshError as error:
            return MeshError(str(error))  # without the traceback, which would keep the arrays alive

    def _read(self, name: str) -> Data:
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


def _self_contained(data: Data) -> bool:
    """Whether this is a GLB whose JSON cannot name another file."""
    text = bytes(data[20 : 20 + int.from_bytes(data[12:16], "little")]) if data[:4] == b"glTF" else None
    return text is not None and b'"uri"' not in text and b"\\u00" not in text


def with_readable_textures(mesh: Mesh) -> Mesh:
    """The mesh less the textures that cannot be decoded, each named in its warnings."""
    problems: dict[Image, str] = {}
    materials = dict.fromkeys(primitive.material for primitive in mesh.primitives)
    images = dict.fromkeys(texture.image for material in materials for texture in material.textures.values())
    pixels = 0
    for image in images:
        try:
            pixels += image.pixel_count
            limits.check("texture pixels in one model", pixels, limits.MODEL_PIXELS)
            _ = image.pixels
        except MeshError as error:
            problems[image] = f"{error}; the material's plain colour is used"
    if not problems:
        return mesh
    plain = {m: m.without([name for name, t in m.textures.items() if t.image in problems]) for m in materials}
    nodes = (
        replace(node, primitives=tuple(replace(p, material=plain[p.material]) for p in node.primitives))
        for node in mesh.nodes
    )
    return Mesh(tuple(nodes), (*mesh.warnings, *dict.fromkeys(problems.values())))
