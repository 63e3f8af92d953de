"""Reads members of an uncompressed tar by seeking. Nothing is extracted, so a member's name never becomes a path."""

import posixpath
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import track
from edithero_data.sources.official.stores import Stat, Store

Keep = Callable[[str], Any]
_HEADER = 4 * tarfile.BLOCKSIZE  # a header with its extended header, in one request
_TINY, _LONGEST_GUESS = 4 << 10, 16 << 20


class DamagedArchive(EditHeroError):
    """What was asked for may lie in the unreadable part of a tar."""


class _Window:
    """A file for `tarfile` that fetches `ahead` bytes beyond each read, and keeps only its last fetch."""

    def __init__(self, store: Store, path: str) -> None:
        self.store, self.path = store, path
        self.position = self.start = self.ahead = 0
        self.data = b""

    def tell(self) -> int:
        return self.position

    def seek(self, position: int) -> None:
        self.position = position

    def read(self, size: int) -> bytes:
        offset = self.position - self.start
        if offset < 0 or offset + size > len(self.data):
            have = self.data[offset:] if offset >= 0 else b""
            more = self.store.read(self.path, self.position + len(have), size - len(have) + self.ahead)
            self.data, self.start, offset = have + more, self.position, 0
        data = self.data[offset : offset + size]
        self.position += len(data)
        return data


class Archive:
    """A tar has no index, so headers are walked one by one. On the Hub, only as far as needed, and only once."""

    def __init__(self, store: Store, path: str, stat: Stat) -> None:
        self.store, self.path, self.size = store, path, stat.size
        self._window = _Window(store, path)
        self._cache = Cache(None) if store.revision is None else Cache()
        self._key = fingerprint("tar index", store.name, path, *stat)
        self._members: dict[str, tuple[int, int]] = {}  # name -> offset of its data, size
        self._below: defaultdict[str, list[str]] = defaultdict(list)  # folder -> the names at any depth in it
        self._last, self._next, self._ended, self._damage = "", 0, False, ""
        if stored := self._cache.get(self._key):
            members, self._next, self._ended, self._damage = orjson.loads(stored)
            for name, (offset, size) in members.items():
                self._note(name, offset, size)

    def names(self) -> list[str]:
        """Every member that can be reached."""
        for _ in self._walk():
            pass
        return list(self._members)

    def check(self) -> None:
        if self._damage:
            raise DamagedArchive(f"{self.path} {self._damage}. Download it again.")

    def take(self, folder: str, keep: Keep, adjacent: bool) -> dict[str, bytes]:
        """The files in `folder` that `keep` accepts, by their names in it.

        If the folder's members are known to be `adjacent`, the walk stops after them.
        """
        taken = self._read_all([name for name in self._below[folder] if keep(name[len(folder) :])])
        if not (adjacent and self._passed(folder)):
            fetched = 0
            for name in self._walk():
                if name.startswith(folder) and keep(name[len(folder) :]):
                    # More of this folder probably follows. The guess wastes at most half of what was useful.
                    fetched += self._members[name][1]
                    taken[name] = self._read(name, _HEADER + min(fetched // 2, _LONGEST_GUESS))
                elif adjacent and self._passed(folder):
                    break
        if not self._passed(folder):
            self.check()
        return {name[len(folder) :]: data for name, data in taken.items()}

    def _passed(self, folder: str) -> bool:
        return bool(self._below[folder]) and not self._last.startswith(folder)

    def _read_all(self, names: list[str]) -> dict[str, bytes]:
        """Neighbours come in one request."""
        taken, ahead, after = {}, {}, None
        for name in reversed(names):
            offset, size = self._members[name]
            gap = -1 if after is None else self._members[after][0] - offset - size
            ahead[name] = gap + self._members[after][1] + ahead[after] if after and 0 <= gap <= 2 * _HEADER else 0
            after = name
        for name in names:
            taken[name] = self._read(name, min(ahead[name], _LONGEST_GUESS))
        return taken

    def _read(self, name: str, ahead: int) -> bytes:
        offset, size = self._members[name]
        if offset + size > self.size:
            raise DamagedArchive(f"{self.path} is truncated inside {name}. Download it again.")
        self._window.position, self._window.ahead = offset, ahead
        return self._window.read(size)

    def _walk(self) -> Iterator[str]:
        """The names of members not seen before."""
        if self._ended:
            return
        try:
            yield from track(iter(self._step, None), f"Scanning {self.path}" if self.store.revision else None)
        finally:
            self._cache.put(self._key, orjson.dumps([self._members, self._next, self._ended, self._damage]))

    def _step(self) -> str | None:
        window: Any = self._window
        while not self._ended:
            # Where members are as small as headers, skipping them saves less than the requests cost.
            tiny = len(self._members) >= 8 and self._next < _TINY * len(self._members)
            window.position, window.ahead = self._next, 64 * _TINY if tiny else _HEADER
            try:
                tar = tarfile.TarFile(fileobj=window)
                member = tar.next() if tar.offset > self._next else None  # opening it has read one header
            except tarfile.TarError:
                member = None
            if member is None:  # the end marker, or a header that cannot be read
                window.position = self._next
                whole = window.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
                self._ended, self._damage = True, "" if whole else self._diagnosis()
                break
            self._next, name = tar.offset, posixpath.normpath(member.name)
            target = self._members.get(posixpath.normpath(member.linkname)) if member.islnk() else None
            if target or (member.isfile() and not member.issparse()):
                self._note(name, *(target or (member.offset_data, member.size)))
                return name
        return None

    def _diagnosis(self) -> str:
        if self._next == 0:
            pointer = self.store.read(self.path, 0, 23) == b"version https://git-lfs"
            return "is a Git LFS pointer, not the tar" if pointer else "is not an uncompressed tar"
        if self._next + _HEADER > self.size:
            return f"is truncated at {self.size:,} bytes"
        return f"is damaged at byte {self._next:,}"

    def _note(self, name: str, offset: int, size: int) -> None:
        if name not in self._members:
            for end in (i + 1 for i, letter in enumerate(name) if letter == "/"):
                self._below[name[:end]].append(name)
        self._members[name], self._last = (offset, size), name
