"""Trees of files that can be listed and read by byte range: a folder, or a dataset on the Hub."""

import os
from pathlib import Path
from typing import NamedTuple, Protocol


class Stat(NamedTuple):
    size: int
    version: str  # changes whenever the content may have


class Store(Protocol):
    name: str
    revision: str | None  # the Hub commit; None for a folder

    def stat(self, path: str) -> Stat | None:
        """None if there is no such file."""

    def listing(self, folder: str, deep: bool = True) -> dict[str, Stat]:
        """The files in a folder ("" or ending in a slash), by sorted path from the root."""

    def is_local(self, path: str) -> bool:
        """Whether a read costs no request."""

    def read(self, path: str, start: int, size: int) -> bytes: ...


class FolderStore:
    revision: str | None = None

    def __init__(self, root: Path) -> None:
        self.root, self.name = root, str(root)

    def stat(self, path: str) -> Stat | None:
        if not os.path.isfile(self.root / path):
            return None
        found = (self.root / path).stat()
        return Stat(found.st_size, str(found.st_mtime_ns))

    def listing(self, folder: str, deep: bool = True) -> dict[str, Stat]:
        paths = []
        for parent, folders, names in os.walk(self.root / folder, followlinks=True):
            folders[:] = [name for name in folders if deep and not name.startswith(".")]
            paths += [Path(parent, name).relative_to(self.root).as_posix() for name in names]
        return {path: stat for path in sorted(paths) if (stat := self.stat(path))}

    def is_local(self, path: str) -> bool:
        return True

    def read(self, path: str, start: int, size: int) -> bytes:
        return read_range(self.root / path, start, size)


def read_range(file: Path, start: int, size: int) -> bytes:
    with open(file, "rb") as stream:
        stream.seek(start)
        return stream.read(size)
