"""Downloads whole tars ahead of the work that reads them, and deletes each as soon as it has been read."""

import logging
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.sources.official.hub_store import HubStore

log = logging.getLogger(__name__)

# Each state repeats the parts that its turn left alone, and the dataset stores a part once.
_STORED_SHARE = {"states": 1 / 3, "recipes": 0.0}


class Downloads:
    """Fetches the files that a series of steps reads. Use it in a `with` block, and `wait` before each step.

    It needs room for the files of the two largest steps and those that several steps share. It also uses half of the
    disk's spare room, so that the line does not idle during one long step.
    """

    def __init__(self, store: HubStore, steps: Sequence[Sequence[str]], folder: Path) -> None:
        self._store, self._folder = store, folder
        self._sizes = {path: stat.size for step in steps for path in step if (stat := store.stat(path))}
        first = {path: number for number, step in reversed(list(enumerate(steps))) for path in step}
        self._last = {path: number for number, step in enumerate(steps) for path in step}
        self._new = [[path for path in step if first[path] == number] for number, step in enumerate(steps)]
        shared = {path for path in first if first[path] != self._last[path]}
        own = sorted(self._bytes([path for path in paths if path not in shared]) for paths in self._new)
        self._room = sum(own[-2:]) + self._bytes(list(shared))
        self._arrived: list[Future[None]] = [Future() for _ in steps]
        self._on_disk: set[str] = set()
        self._changed = threading.Condition()
        self._stopped = False

    def __enter__(self) -> "Downloads":
        for partial in self._folder.rglob("*.incomplete"):  # of a killed import
            partial.unlink()
        if self._sizes:
            self._claim_room()
        # A daemon, so that an interrupt does not wait for gigabytes.
        threading.Thread(target=self._fetch_all, daemon=True).start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()
        if failure is None:
            shutil.rmtree(self._folder, ignore_errors=True)
        elif kept := self._kept():
            log.warning("%s of downloads stay in %s until the import is finished.", amount(kept), self._folder)

    def wait(self, step: int) -> None:
        """Delete the files that only earlier steps needed, and return once this step's are here."""
        with self._changed:
            for path in [path for path in self._on_disk if self._last[path] < step]:
                self._store.discard(path)
                self._on_disk.remove(path)
            self._changed.notify()
        self._arrived[step].result()

    def _claim_room(self) -> None:
        stored = sum(size * _STORED_SHARE.get(path.split("/")[1], 1) for path, size in self._sizes.items())
        needed = max(self._room + stored, 2 * stored) - self._kept()  # chains are staged, and then copied into shards
        free = shutil.disk_usage(self._folder.parent).free
        total = amount(sum(self._sizes.values()))
        if free < needed:
            raise EditHeroError(
                f"Importing {total} of tars needs about {amount(needed)} free in {self._folder.parent}, which has "
                f"{amount(free)}. Make room, choose another --out, or import one --family at a time."
            )
        self._room += int(free - needed) // 2
        log.info(
            f"Downloading {total} in {len(self._sizes)} tars, each deleted once it is converted. "
            f"The import needs at least {amount(needed)} of disk, and {amount(free)} is free."
        )

    def _fetch_all(self) -> None:
        for paths, arrived in zip(self._new, self._arrived):
            with self._changed:
                while not self._stopped and self._bytes([*self._on_disk, *paths]) > self._room:
                    self._changed.wait()
                if self._stopped:
                    return
                self._on_disk.update(paths)
            errors: list[Exception] = []
            threads = [threading.Thread(target=self._fetch, args=(paths[n::4], errors), daemon=True) for n in range(4)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            if errors:
                return arrived.set_exception(errors[0])
            arrived.set_result(None)

    def _fetch(self, paths: list[str], errors: list[Exception]) -> None:
        try:
            for path in paths:
                self._store.download(path, self._folder)
        except Exception as error:
            errors.append(error)

    def _bytes(self, paths: list[str]) -> int:
        return sum(self._sizes[path] for path in paths)

    def _kept(self) -> int:
        return sum(file.stat().st_size for file in self._folder.glob("data/*/*.tar"))


def amount(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
