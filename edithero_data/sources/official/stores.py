"""Trees of files that can be listed and read by byte range: a folder, or a dataset on the Hub."""

import os
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.hub import BUSY, HubError, hub_errors, patiently
from edithero_data.dataset.storage.location import is_hub_id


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

    def read(self, path: str, start: int, size: int) -> bytes: ...


def open_store(source: PathLike, revision: str | None = None) -> Store:
    if is_hub_id(source):
        return HubStore(str(source), revision)
    folder = Path(source).expanduser()
    if not folder.is_dir():
        cause = "is a file" if folder.exists() else "does not exist"
        raise EditHeroError(f"{folder} {cause}. Name a folder (its tars may stay packed) or a Hub id.")
    if revision is not None:
        raise EditHeroError(f"{folder} is a folder, so it has no revisions. Drop --revision, or name a Hub id.")
    return FolderStore(folder)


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

    def read(self, path: str, start: int, size: int) -> bytes:
        with open(self.root / path, "rb") as file:
            file.seek(start)
            return file.read(size)


class HubStore:
    """Pinned to one commit, so that a long import cannot mix versions."""

    def __init__(self, repository: str, revision: str | None) -> None:
        from huggingface_hub import HfApi

        api = HfApi()
        with hub_errors(f"find {repository} as a folder here or as a dataset on the Hub"):
            commit = patiently(lambda: api.dataset_info(repository, revision=revision, expand=["sha"], timeout=30)).sha
            tree = patiently(
                lambda: list(api.list_repo_tree(repository, recursive=True, revision=commit, repo_type="dataset"))
            )
        self.name = repository
        self.revision: str | None = commit
        self._files = {file.path: Stat(file.size, file.blob_id) for file in tree if hasattr(file, "blob_id")}
        self._paths = sorted(self._files)
        self._links: dict[str, str] = {}
        self._links_work = self._ranges_work = False
        self._links_failed = False

    def stat(self, path: str) -> Stat | None:
        return self._files.get(path)

    def listing(self, folder: str, deep: bool = True) -> dict[str, Stat]:
        inside = self._paths[bisect_left(self._paths, folder) : bisect_left(self._paths, folder + "\U0010ffff")]
        return {path: self._files[path] for path in inside if deep or "/" not in path[len(folder) :]}

    def read(self, path: str, start: int, size: int) -> bytes:
        size = min(size, self._files[path].size - start)
        if size <= 0:
            return b""
        with hub_errors(f"read {path} of {self.name}"):
            if size < self._files[path].size and not self._ranges_work:
                self._require_ranges(path)
            data = self._range(path, start, size)
            if len(data) != size:
                raise OSError(f"asked for {size:,} bytes and got {len(data):,}")
        return data

    def _range(self, path: str, start: int, size: int) -> bytes:
        from huggingface_hub.utils import hf_raise_for_status, http_backoff

        # The Hub limits requests, but its redirects lead to signed links that it does not count. A link expires, and
        # may be signed for one range only: if the first reuse fails, none is tried again.
        if link := self._links.pop(path, None):
            with suppress(Exception):
                response = http_backoff("GET", link, headers=_range_header(start, size), timeout=60, max_retries=0)
                if response.status_code == 206:
                    self._links[path], self._links_work = link, True
                    return bytes(response.content)
            self._links_failed = not self._links_work
        response = http_backoff(**self._request(path, start, size))
        hf_raise_for_status(response)
        if response.history and path.endswith(".tar") and not self._links_failed:
            self._links[path] = str(response.url)
        return bytes(response.content)

    def _require_ranges(self, path: str) -> None:
        """Without this probe, a mirror that ignores ranges would send a whole tar into memory for each header."""
        from huggingface_hub.utils import hf_raise_for_status, http_stream_backoff

        with http_stream_backoff(**self._request(path, 0, 1)) as response:
            hf_raise_for_status(response)
            if response.status_code != 206:
                raise HubError(
                    f"The server for {self.name} does not serve byte ranges. "
                    f"Run `hf download {self.name} --repo-type dataset --local-dir DIR` and import DIR."
                )
        self._ranges_work = True

    def _request(self, path: str, start: int, size: int) -> dict[str, Any]:
        from huggingface_hub import hf_hub_url
        from huggingface_hub.utils import build_hf_headers

        return {
            "method": "GET",
            "url": hf_hub_url(self.name, path, repo_type="dataset", revision=self.revision),
            "headers": build_hf_headers() | _range_header(start, size),
            "timeout": 60,
            "retry_on_status_codes": BUSY,
        }


def _range_header(start: int, size: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{start + size - 1}", "Accept-Encoding": "identity"}
