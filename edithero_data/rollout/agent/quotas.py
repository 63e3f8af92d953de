"""Limits on all of a script's processes and files together.

The kernel limits one file or one process, and never counts root's processes. So these totals are watched from outside.
"""

import math
import os
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

DISK_BYTES = 1 << 30  # in the working folder and /tmp together
PROCESSES = 64
THREADS = 1024
_SMALLEST_FILE = 64 << 10  # what any file counts for, which also bounds their number
_INTERVAL = 0.05  # seconds between looks


class Quotas:
    """Watches the process `pid`, all that it starts, its working folder and its `scratch` folder."""

    def __init__(self, pid: int, folder: Path, scratch: Path) -> None:
        self._root, self._folder, self._scratch = psutil.Process(pid), folder, scratch
        self._next_look = 0.0
        self._fault: str | None = None

    def exceeded(self) -> bool:
        if time.monotonic() >= self._next_look:
            processes, threads = [], 0
            unlinked: dict[tuple[int, int], int] = {}
            with suppress(psutil.Error):
                processes = self._root.children(recursive=True)
            for process in [self._root, *processes[: PROCESSES + 1]]:
                with suppress(psutil.Error):
                    threads += process.num_threads()
                unlinked |= _unlinked_files(process.pid)
            if len(processes) > PROCESSES or threads > THREADS:
                self._fault = f"it had more than {PROCESSES} processes or {THREADS} threads"
            elif _size(self._folder) + _size(self._scratch) + sum(unlinked.values()) > DISK_BYTES:
                self._fault = _too_large()
            self._next_look = time.monotonic() + _INTERVAL
        return self._fault is not None

    def settle(self) -> str | None:
        """Once the script has ended: the limit that it went past, if any. Its largest files then go, to make room."""
        sizes = {path: _size(path) for path in self._folder.iterdir()}
        if sum(sizes.values()) + _size(self._scratch) > DISK_BYTES:
            self._fault = _too_large()
            while sum(sizes.values()) > DISK_BYTES / 2:
                largest = max(sizes, key=sizes.__getitem__)
                del sizes[largest]
                if largest.is_dir() and not largest.is_symlink():
                    largest.chmod(0o700)
                # The scratch folder's removal copes with whatever permissions the script left.
                largest.rename(Path(tempfile.mkdtemp(dir=self._scratch), "deleted"))
        return self._fault


def _too_large() -> str:
    return f"its files took more than {DISK_BYTES >> 20} MB, so the largest were deleted"


def _size(top: Path) -> float:
    """Bytes at and below a path, counted only until they pass the quota. What cannot be read is past it."""
    total, waiting = 0, [str(top)]
    while waiting and total <= DISK_BYTES:
        try:
            found = os.lstat(path := waiting.pop())
            total += max(found.st_blocks * 512, _SMALLEST_FILE)
            if stat.S_ISDIR(found.st_mode):
                waiting += [os.path.join(path, name) for name in os.listdir(path)]
        except (FileNotFoundError, NotADirectoryError):
            continue  # the script is at work
        except OSError:
            return math.inf
    return total


def _unlinked_files(pid: int) -> dict[tuple[int, int], int]:
    """The sizes of the files that a process holds open but no folder shows, by device and inode."""
    sizes = {}
    with suppress(OSError):
        for link in os.scandir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if not (found := link.stat()).st_nlink:
                    sizes[found.st_dev, found.st_ino] = found.st_blocks * 512
    return sizes
