"""One view of a store's files, whether they are loose or packed in tars."""

import threading
from collections.abc import Sequence

from edithero_data.dataset.chain import is_plain_path
from edithero_data.sources.official.archives import Archive, DamagedArchive, Keep
from edithero_data.sources.official.stores import Stat, Store


class FileTree:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._archives: dict[str, Archive] = {}
        self._lock = threading.Lock()

    def read(self, path: str) -> bytes | None:
        """A loose file, or None."""
        stat = self.store.stat(path) if is_plain_path(path) else None
        return None if stat is None else self.store.read(path, 0, stat.size)

    def archive(self, path: str, stat: Stat) -> Archive:
        with self._lock:
            if path not in self._archives:
                self._archives[path] = Archive(self.store, path, stat)
            return self._archives[path]

    def tars(self, folder: str, deep: bool = False) -> dict[str, Stat]:
        listing = self.store.listing(folder, deep)
        return {path: stat for path, stat in listing.items() if path.endswith(".tar") and is_visible(path)}

    def take(self, folder: str, keep: Keep, archives: Sequence[Archive], adjacent: bool = False) -> dict[str, bytes]:
        """The files in `folder` that `keep` accepts, by their names in it. Loose files win over packed ones."""
        found = {
            path[len(folder) :]: self.store.read(path, 0, stat.size)
            for path, stat in self.store.listing(folder).items()
            if keep(path[len(folder) :])
        }
        damage = None
        for archive in archives:
            try:
                found.update(archive.take(folder, lambda name: keep(name) and name not in found, adjacent))
            except DamagedArchive as error:
                damage = error
        if damage and not found:
            raise damage
        return found


def is_visible(path: str) -> bool:
    """False for the `._name` and `__MACOSX` files that macOS adds, and for paths that climb out of their tree."""
    return is_plain_path(path) and not any(piece.startswith((".", "__MACOSX")) for piece in path.split("/"))
