"""Reads members of an uncompressed tar by seeking. Nothing is extracted, so a member's name never becomes a path."""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from edithero_data.core.errors import EditHeroError
from edithero_data.sources.official.headers import HEADER, Headers, Member
from edithero_data.sources.official.stores import Stat, Store

Keep = Callable[[str], Any]
_LONGEST_READ = 32 << 20


class DamagedArchive(EditHeroError):
    """What was asked for may lie in the unreadable part of a tar."""


class _Contents(NamedTuple):
    files: dict[str, Member]
    below: dict[str, list[str]]  # folder -> the names of the files at any depth in it
    last: str  # the name of the last member that could be read
    damage: str | None


class Archive:
    """One tar. Threads may share it."""

    def __init__(self, store: Store, path: str, stat: Stat) -> None:
        self.store, self.path, self.size = store, path, stat.size
        self._headers = Headers(store, path, stat)
        self._lock = threading.Lock()
        self._listed: _Contents | None = None

    def names(self) -> list[str]:
        """Every file that can be reached."""
        return list(self._contents().files)

    def check(self) -> None:
        self._refuse(self._contents().damage)

    def take(self, folder: str, keep: Keep, adjacent: bool) -> dict[str, bytes]:
        """The files in `folder` that `keep` accepts, by their names in it.

        If the folder's members are known to be `adjacent`, a remote tar is searched only for them.
        """
        run = self._headers.run_of(folder) if adjacent and not self.store.is_local(self.path) else None
        if run and not any(member.link for member in run):
            self._refuse(self._headers.damage_at(run[-1].next))
            files = {member.name: member for member in run if member.is_file}
        else:
            contents = self._contents()
            files = {name: contents.files[name] for name in contents.below.get(folder, ())}
            if not files or contents.last.startswith(folder):
                self.check()
        return self._read({name[len(folder) :]: file for name, file in files.items() if keep(name[len(folder) :])})

    def _read(self, files: dict[str, Member]) -> dict[str, bytes]:
        """Neighbours come in one request."""
        groups: list[list[str]] = []
        start = end = 0
        for name in sorted(files, key=lambda name: files[name].start):
            file = files[name]
            if file.start + file.size > self.size:
                self._refuse(f"is truncated inside {file.name}")
            if not groups or file.start - end > 4 * HEADER or file.start + file.size - start > _LONGEST_READ:
                groups.append([])
                start = file.start
            groups[-1].append(name)
            end = file.start + file.size
        taken = {}
        for names in groups:
            start, last = files[names[0]].start, files[names[-1]]
            data = self.store.read(self.path, start, last.start + last.size - start)
            for name in names:
                offset = files[name].start - start
                taken[name] = data[offset : offset + files[name].size]
        return taken

    def _contents(self) -> _Contents:
        with self._lock:
            if self._listed is None:
                members = self._headers.all()
                files: dict[str, Member] = {}
                for member in members:
                    if member.is_file or member.link in files:
                        files[member.name] = files[member.link] if member.link else member
                below = defaultdict(list)
                for name in files:
                    for end in (i + 1 for i, letter in enumerate(name) if letter == "/"):
                        below[name[:end]].append(name)
                last, end = (members[-1].name, members[-1].next) if members else ("", 0)
                self._listed = _Contents(files, below, last, self._headers.damage_at(end))
            return self._listed

    def _refuse(self, damage: str | None) -> None:
        if damage:
            raise DamagedArchive(f"{self.path} {damage}. Download it again.")
