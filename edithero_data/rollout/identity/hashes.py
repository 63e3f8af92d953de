"""A method's identity: a hash for each file and value that decides its outputs."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import xxhash

from edithero_data.rollout.faults import SetupError


@dataclass
class Identity:
    """Hashes by name. A file is named by its path, relative to the current folder if it lies below that."""

    code: dict[str, str] = field(default_factory=dict)  # sources, and named configs and checkpoints
    data: dict[str, str] = field(default_factory=dict)  # files and values that the method itself might change

    @property
    def all(self) -> dict[str, str]:
        return self.data | self.code

    def add_files(self, paths: Iterable[Path], code: bool) -> None:
        for path in paths:
            if (digest := file_hash(path)) is not None:
                name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
                if code:
                    self.code[name] = digest
                    self.data.pop(name, None)
                elif name not in self.code:
                    self.data[name] = digest

    def first_change(self, earlier: Mapping[str, str | None]) -> str | None:
        """The name of something that differs from an earlier record, in which None means that it does not matter."""
        now = self.all
        for name, digest in earlier.items():
            moved = name not in now and digest in now.values()  # as when the run is resumed from another folder
            if digest is not None and now.get(name) != digest and not moved:
                return name
        return None

    def recorded(self, earlier: Mapping[str, str | None] | None) -> dict[str, str | None]:
        """What run.json keeps. Data that was not there at the start is the method's own output."""
        return dict(sorted((self.all if earlier is None else {**self.code, **earlier}).items()))


def check_unchanged(files: Mapping[str, str]) -> None:
    """Stop the run rather than start a process of the method from files other than the recorded ones."""
    for path, digest in files.items():
        if file_hash(Path(path)) != digest:
            raise SetupError(
                f"{path} changed during the run, whose outputs would mix two versions of the method. "
                "Restore it and run the same command again, or choose a new --out."
            )


def file_hash(path: Path) -> str | None:
    """None if it cannot be read. A large checkpoint is read only once for as long as it stays the same."""
    try:
        status = os.stat(path)
        return _read_hash(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return None


@lru_cache(8192)
def _read_hash(path: Path, *stamp: int) -> str:
    digest = xxhash.xxh3_64()
    with open(path, "rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()
