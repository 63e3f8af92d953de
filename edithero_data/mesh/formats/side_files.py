"""The material and texture files that an OBJ or PLY names, and the text that they are written in."""

import codecs
import posixpath
import re
from contextlib import suppress

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits
from edithero_data.mesh.gltf.buffers import Data, Resolve
from edithero_data.mesh.gltf.materials import missing_texture
from edithero_data.mesh.image import Image


class SideFiles:
    """Finds each file once. `warnings` says what had to be left out."""

    def __init__(self, resolve: Resolve) -> None:
        self._resolve = resolve
        self._images: dict[tuple[str, str], Image | None] = {}
        self._size = 0
        self.pixels = 0  # of the pictures that were made by combining others
        self.warnings: list[str] = []

    def find(self, name: str, folder: str = "") -> tuple[str, Data] | None:
        """The path and bytes of a file that is named in `folder`, a path from the mesh's own.

        Files get moved, so it is also looked for from the mesh's folder, and then by its last name alone.
        """
        name = name.strip('"').replace("\\", "/")
        last = posixpath.basename(name)
        names = [last] if re.match(r"/|[A-Za-z][A-Za-z0-9+.-]*:", name) else [name, last]
        names.append(last.replace("_", " "))  # some exporters write spaces so
        for path in dict.fromkeys(posixpath.join(start, name) for name in names for start in (folder, "")):
            with suppress(FileNotFoundError):
                data = self._resolve(path)
                self._size += len(data)
                limits.check("bytes in its side files", self._size, limits.UNPACKED_BYTES)
                return path, data
        return None

    def image(self, name: str, folder: str = "") -> Image | None:
        """The picture in a file, or None and a warning."""
        if (name, folder) not in self._images:
            image = None
            if (found := self.find(name, folder)) is None:
                self.warnings.append(missing_texture(name))
            else:
                try:
                    image = Image.shared(found[1]).for_gltf()
                except MeshError as error:
                    self.warnings.append(f"the file {name} is left out: {error}; the material's plain colour is used")
            self._images[name, folder] = image
        return self._images[name, folder]


def as_utf8(data: Data) -> bytes:
    """Text without its byte order mark. PowerShell and Notepad write UTF-16."""
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return str(data, "utf-16", "replace").encode()
    return bytes(data).removeprefix(codecs.BOM_UTF8)


def decoded(text: bytes) -> str:
    """Names are in UTF-8 or, from older Windows tools, in Latin-1."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


def statement(line: str) -> tuple[str, str]:
    """A line's first word, and the rest. "Material #25" is a name, so a comment needs a space after its mark."""
    keyword, rest, *_ = [*line.split(None, 1), "", ""]
    return keyword, re.split(r"\s#(?:\s|$)", rest, maxsplit=1)[0].strip()
