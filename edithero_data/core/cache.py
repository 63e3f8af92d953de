"""A disk cache keyed by content. It takes no locks, and a damaged or unwritable entry only costs a recomputation."""

import getpass
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import orjson
import platformdirs
import xxhash

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import write_bytes
from edithero_data.core.fingerprints import fingerprint

Arrays = dict[str, np.ndarray]

_SCORING_LAYERS = ("core", "mesh", "geometry", "render", "dataset", "scoring")


def cache_folder() -> Path:
    """`$EDITHERO_CACHE`, else the user's cache folder, else (with a read-only home) a private temporary one."""
    preferred = Path(os.environ.get("EDITHERO_CACHE") or platformdirs.user_cache_dir("edithero"))
    with suppress(OSError):
        preferred.mkdir(parents=True, exist_ok=True)
        if os.access(preferred, os.W_OK):
            return preferred
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    spare = Path(tempfile.gettempdir()) / f"edithero-{user}"
    spare.mkdir(mode=0o700, exist_ok=True)
    # Compiled code is loaded from here, so a folder that someone else made in /tmp will not do.
    if hasattr(os, "getuid") and spare.lstat().st_uid != user:
        return Path(tempfile.mkdtemp(prefix="edithero-"))
    return spare


def cache_limit() -> float:
    """`$EDITHERO_CACHE_GB` in bytes; by default 5 GB."""
    text = os.environ.get("EDITHERO_CACHE_GB", "").strip() or "5"
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise EditHeroError(f"EDITHERO_CACHE_GB must be a number of gigabytes, such as 5 or 0.5, and not {text!r}.")


@cache
def code_digest(layers: tuple[str, ...] = _SCORING_LAYERS) -> str:
    """Identifies the code that can decide a score. Installs from different commits can share a version number."""
    package = Path(__file__).parents[1]
    files = sorted(file for layer in layers for file in (package / layer).rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(file.read_bytes() for file in files))


@dataclass(frozen=True)
class Cache:
    """Checksummed entries in one folder. With `folder=None` it stores nothing."""

    folder: Path | None = field(default_factory=lambda: cache_folder() / "entries")
    code: str = field(default_factory=code_digest)  # entries that other code wrote are never read

    def get(self, key: str) -> memoryview | None:
        if self.folder is None:
            return None
        try:
            data = memoryview((path := self.folder / fingerprint(key, self.code)).read_bytes())
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)  # trimming drops the least recently used
        return data[16:] if data[:16] == _checksum(key, data[16:]) else None

    def put(self, key: str, data: bytes) -> None:
        if self.folder is not None:
            with suppress(OSError):
                write_bytes(self.folder / fingerprint(key, self.code), _checksum(key, data) + data)

    def arrays(self, key: str, compute: Callable[[], Arrays], keep: Callable[[Arrays], bool] = bool) -> Arrays:
        """Named arrays, computed only if they are not stored. `keep` says whether they are worth storing."""
        stored = self.get(key)
        if stored is not None:
            return _unpack(stored)
        arrays = compute()
        if self.folder is not None and keep(arrays):
            self.put(key, _pack(arrays))
        return arrays

    def trim(self) -> None:
        """Drop the least recently used entries beyond the limit."""
        if self.folder is None or not self.folder.is_dir():
            return
        room = cache_limit()
        entries = []
        for entry in os.scandir(self.folder):
            with suppress(OSError):  # another run may be trimming too
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        for _, size, path in sorted(entries, reverse=True):
            room -= size
            if room < 0:
                with suppress(OSError):
                    os.unlink(path)


def _checksum(key: str, data: bytes | memoryview) -> bytes:
    digest = xxhash.xxh3_128(key.encode())
    digest.update(data)
    return digest.digest()


def _pack(arrays: Arrays) -> bytes:
    header = orjson.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    return b"".join([len(header).to_bytes(4, "little"), header, *(array.tobytes() for array in arrays.values())])


def _unpack(data: memoryview) -> Arrays:
    offset = 4 + int.from_bytes(data[:4], "little")
    arrays = {}
    for name, dtype, shape in orjson.loads(data[4:offset]):
        # The copy is aligned and writable like a fresh array, so kernels are not compiled a second time.
        arrays[name] = np.ndarray(shape, dtype, data, offset).copy()
        offset += arrays[name].nbytes
    return arrays
