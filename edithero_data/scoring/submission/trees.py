"""A submission's files, in a folder or a zip. Nothing outside it can be read through these."""

import errno
import os
import posixpath
import time
import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import xxhash

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.mesh import limits
from edithero_data.mesh.files import read_limited

_DEPTH = 6  # deeper than any accepted layout; bounds the walk when the wrong folder is named
_SETTLED = 2e9  # nanoseconds: the coarsest file systems count time in steps this long
_BLOCKS, _BLOCK = 16, 1 << 14  # how much of a large file is read to tell submissions apart


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


@dataclass(frozen=True)
class Folder:
    path: Path  # resolved

    def names(self, below: str = "") -> tuple[list[str], list[str]]:
        """Relative paths of the files, and of the links to folders outside, which are not followed."""
        files, escapes = [], []
        stack: list[tuple[str, tuple[str, ...]]] = [(below, ())]
        while stack:
            folder, above = stack.pop()
            here = os.path.realpath(self.path / folder)
            if not Path(here).is_relative_to(self.path):
                escapes.append(folder)
            elif here not in above and len(above) < _DEPTH:
                for entry in (entry for entry in os.scandir(here) if not _is_clutter(entry.name)):
                    name = posixpath.join(folder, entry.name)
                    if os.path.isdir(entry):
                        stack.append((name, (*above, here)))
                    else:
                        files.append(name)
                limits.check("files and folders in a submission", len(files) + len(stack), limits.SUBMISSION_FILES)
        return sorted(files), sorted(escapes)

    def read(self, name: str) -> memoryview:
        path = self._inside(name)
        if path is None:
            raise MeshError(f"{name} leads outside the submission; put a copy of the file inside it")
        return read_limited(path)

    def size(self, name: str) -> int:
        status = (path := self._inside(name)) and _status(path)
        return status.st_size if status else 0

    def stamp(self, name: str) -> str | None:
        """Changes whenever the file does, and costs no reading. None if that cannot be promised yet."""
        path = self._inside(name)
        return _stamp(path) if path else "outside"

    def outline(self, folder: str) -> dict[str, object]:
        """For each file below a folder, a mark of its content that costs little reading."""
        marks: dict[str, object] = {}
        for name in self.names(folder)[0]:
            path, size, content = self._inside(name), self.size(name), xxhash.xxh3_64()
            if path and path.is_file():
                with path.open("rb") as file:
                    for start in range(0, size, max(size // _BLOCKS, _BLOCK)):
                        file.seek(start)
                        content.update(file.read(_BLOCK))
            marks[posixpath.relpath(name, folder or ".")] = size, content.hexdigest()
        return marks

    def _inside(self, name: str) -> Path | None:
        path = Path(os.path.realpath(self.path / name))
        return path if path.is_relative_to(self.path) else None


@dataclass(frozen=True)
class Zip:
    path: Path

    def names(self, below: str = "") -> tuple[list[str], list[str]]:
        names = (_plain(info.filename) for info in self._open()[0].infolist() if not info.is_dir())
        return sorted(name for name in names if not any(map(_is_clutter, name.split("/")))), []

    def read(self, name: str) -> bytes:
        if _plain(name).split("/")[0] == "..":
            raise MeshError(f"{name} leads outside the submission; put a copy of the file inside it")
        archive, members = self._open()
        info = members.get(_plain(name))
        if info is None:
            raise FileNotFoundError(name)
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
            raise EditHeroError(
                f"{self.path} is encrypted or not compressed by Deflate. Extract it and name the folder."
            )
        limits.check("bytes in one file", info.file_size, limits.FILE_BYTES)
        limits.check("bytes for its compressed size", info.file_size, limits.EXPANSION * info.compress_size)
        try:
            with archive.open(info) as member:
                return member.read(info.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise MeshError(f"damaged in the zip ({error})") from error

    def size(self, name: str) -> int:
        return self._open()[1][name].file_size

    def stamp(self, name: str) -> str | None:
        return _stamp(self.path)

    def outline(self, folder: str) -> dict[str, object]:
        members = self._open()[1].items()
        return {name: (info.file_size, info.CRC) for name, info in members if name.startswith(folder + "/")}

    def _open(self) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
        stat = self.path.stat()
        return _open_zip(self.path, os.getpid(), stat.st_mtime_ns, stat.st_size)


Tree = Folder | Zip


def open_tree(path: Path) -> Tree:
    if path.is_dir():
        return Folder(path.resolve())
    if not path.exists():
        raise EditHeroError(f"No submission at {path}: it does not exist.")
    return Zip(path.resolve())


@lru_cache(2)
def _open_zip(path: Path, *version: int) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise EditHeroError(
            f"{path} is neither a folder nor a whole zip file, so it cannot be a submission."
        ) from error
    return archive, {_plain(info.filename): info for info in archive.infolist()}


def _status(path: Path) -> os.stat_result | None:
    """None if there is no such file. A denied permission or a lost mount is raised: it is not the method's fault."""
    try:
        return path.stat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL):
            return None
        raise


def _stamp(path: Path) -> str | None:
    status = _status(path)
    if status is None:
        return "absent"
    # The change time cannot be set back, as the modification time can. Some images and mounts keep no times at all.
    changed = max(status.st_ctime_ns, status.st_mtime_ns)
    if not 1e18 < changed < time.time_ns() - _SETTLED:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _plain(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")
