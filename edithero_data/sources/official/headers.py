"""Finds the headers of an uncompressed tar, which has no index, in few requests one after another.

Each header says where the next one is, so a plain walk costs a request for each member. But a header can also be
recognised on its own. A walk can therefore start anywhere: at a place found by bisection, or at many places at once.
"""

import logging
import posixpath
import tarfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from edithero_data.core.cache import Cache
from edithero_data.core.fingerprints import fingerprint
from edithero_data.sources.official.stores import Stat, Store

log = logging.getLogger(__name__)

BLOCK = tarfile.BLOCKSIZE
HEADER = 4 * BLOCK  # a header with its extended header, in one request
_MAGIC_AT = 257  # where a header says "ustar"
_LANES = 16  # walks side by side
_SHORT_WALK = 24  # members; a stretch this short is walked and not split further
_TINY, _TINY_WINDOW = 16 << 10, 256 << 10  # members this small are quicker to read through than to skip
_LONGEST_SCAN = 4 << 20


class Member(NamedTuple):
    name: str  # a folder's ends in a slash
    start: int  # of its data
    size: int
    next: int  # where the next header is
    is_file: bool
    link: str | None  # for a hard link, the member that has its data


class _Window:
    """A file for `tarfile` that fetches `ahead` bytes beyond each read, and keeps only its last fetch."""

    def __init__(self, store: Store, path: str, ahead: int) -> None:
        self.store, self.path, self.ahead = store, path, ahead
        self.position = self.start = 0
        self.data = b""

    def tell(self) -> int:
        return self.position

    def seek(self, position: int) -> None:
        self.position = position

    def read(self, size: int) -> bytes:
        offset = self.position - self.start
        if offset < 0 or offset + size > len(self.data):
            self.data = self.store.read(self.path, self.position, size + self.ahead)
            self.start, offset = self.position, 0
        data = self.data[offset : offset + size]
        self.position += len(data)
        return data


class Headers:
    """The headers of one tar. Those that cost a request are kept in the cache. Threads may share it."""

    def __init__(self, store: Store, path: str, stat: Stat) -> None:
        self.store, self.path, self.size = store, path, stat.size
        self._key = fingerprint("tar headers", store.name, path, *stat)
        self._members: dict[int, Member | None] = {}  # by the header's offset; None where there is no header
        self._found_after: dict[int, int] = {}  # any offset -> that of the first header from there on
        self._announced = False
        if not store.is_local(path) and (stored := Cache().get(self._key)):
            kind = tuple[dict[int, Member | None], dict[int, int]]
            self._members, self._found_after = msgspec.msgpack.decode(stored, type=kind)

    def all(self) -> list[Member]:
        """Every member that can be reached from the start, in order."""
        if not self.store.is_local(self.path):
            self._side_by_side(None)  # only fetches; the walk below does not depend on its guesses
            self._save()
        return list(self._walk(0, HEADER))

    def run_of(self, folder: str) -> list[Member] | None:
        """A folder's members, which must be adjacent. None if it has none."""
        try:
            return self._run_between(*self._bisect(folder), folder, threading.Event()) or self._side_by_side(folder)
        finally:
            self._save()

    def damage_at(self, offset: int) -> str | None:
        """What is wrong, if this offset holds neither a header nor the tar's end marker."""
        if self._member_at(offset, _Window(self.store, self.path, HEADER)):
            return None
        block = self.store.read(self.path, offset, BLOCK)
        if block == bytes(BLOCK):
            return None
        if offset == 0:
            pointer = block.startswith(b"version https://git-lfs")
            return "is a Git LFS pointer, not the tar" if pointer else "is not an uncompressed tar"
        return (
            f"is truncated at {self.size:,} bytes" if offset + HEADER > self.size else f"is damaged at byte {offset:,}"
        )

    def _bisect(self, folder: str) -> tuple[int, int]:
        """The offsets of two headers between which the folder starts, if the tar is sorted by name."""
        wanted = folder.split("/")[:-1]
        low, high, last = 0, self.size, self.size
        while high - low > self._short_stretch:
            middle = (low + high) // 2
            found = self._header_after(middle, high)
            if found and found[1].name.split("/")[: len(wanted)] < wanted:
                low = found[0]
            else:
                high, last = middle, found[0] if found else last
        return low, last

    def _side_by_side(self, folder: str | None) -> list[Member] | None:
        """Walk the whole tar in lanes, until one of them has passed through the folder."""
        count = min(_LANES, self.size // self._short_stretch + 1)
        marks = [self.size * lane // count for lane in range(count + 1)]
        done = threading.Event()
        if count == _LANES and not self._announced:
            self._announced = True
            log.info("Reading the headers of %s, %d at a time.", self.path, count)
        with ThreadPoolExecutor(count) as pool:
            try:
                starts = [0, *(found[0] for found in pool.map(self._header_after, marks[1:], marks[2:]) if found)]
                ends = [*starts[1:], self.size]
                lanes = [pool.submit(self._run_between, *stretch, folder, done) for stretch in zip(starts, ends)]
                return next((run for lane in lanes if (run := lane.result())), None)
            finally:
                done.set()

    def _run_between(self, first: int, last: int, folder: str | None, done: threading.Event) -> list[Member] | None:
        """The folder's members, if they begin after the header at `first` and no later than that at `last`."""
        run: list[Member] = []
        was_outside = first == 0
        for member in self._walk(first, _TINY_WINDOW if self._member_size < _TINY else HEADER):
            inside = folder is not None and member.name.startswith(folder)
            if inside and was_outside:
                run.append(member)
            elif run or member.next > last or done.is_set():
                break
            elif not inside:
                was_outside = True
        if run:
            done.set()
        return run or None

    def _walk(self, offset: int, ahead: int) -> Iterator[Member]:
        window = _Window(self.store, self.path, ahead)
        while member := self._member_at(offset, window):
            yield member
            offset = member.next

    def _member_at(self, offset: int, window: Any) -> Member | None:
        if offset not in self._members:
            window.position, member = offset, None
            try:
                tar = tarfile.TarFile(fileobj=window)
                info = tar.next() if tar.offset > offset else None  # opening it has read one header
            except tarfile.TarError:
                info = None
            if info is not None:
                name = posixpath.normpath(info.name) + ("/" if info.isdir() else "")
                link = posixpath.normpath(info.linkname) if info.islnk() else None
                member = Member(
                    name, info.offset_data, info.size, tar.offset, info.isfile() and not info.issparse(), link
                )
            self._members[offset] = member
        return self._members[offset]

    def _header_after(self, position: int, limit: int) -> tuple[int, Member] | None:
        """The first header from `position` on and before `limit`, known by its magic word and its checksum."""
        window = _Window(self.store, self.path, 0)
        start = self._found_after.get(position, -(-position // BLOCK) * BLOCK)
        if start < limit and (member := self._members.get(start)):
            return start, member
        length = min(max(self._member_size // BLOCK, 64) * BLOCK, _LONGEST_SCAN)
        while start < limit:
            window.start, window.data = start, self.store.read(self.path, start, min(length, limit + BLOCK - start))
            data = window.data
            for offset in range(start, min(start + len(data), limit), BLOCK):
                if data.startswith(b"ustar", offset - start + _MAGIC_AT) and (found := self._member_at(offset, window)):
                    self._found_after[position] = offset
                    return offset, found
            start, length = start + length, min(2 * length, _LONGEST_SCAN)
        return None

    @cached_property
    def _member_size(self) -> int:
        """The mean of the first few, headers included."""
        ends = [member.next for member in islice(self._walk(0, HEADER), 10)]
        return ends[-1] // len(ends) if ends else self.size + 1

    @property
    def _short_stretch(self) -> int:
        return 2 * _TINY_WINDOW if self._member_size < _TINY else _SHORT_WALK * self._member_size

    def _save(self) -> None:
        Cache().put(self._key, msgspec.msgpack.encode([self._members.copy(), self._found_after.copy()]))
