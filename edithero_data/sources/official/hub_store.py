"""A dataset on the Hub as a store: read by byte range, or from a downloaded copy of a file."""

import threading
from bisect import bisect_left
from pathlib import Path
from urllib.parse import urlsplit

import huggingface_hub
import requests
from huggingface_hub.utils import HfHubHTTPError, build_hf_headers

from edithero_data.core.hub import HubError, http_status, hub_errors, patiently
from edithero_data.sources.official.stores import Stat, read_range


class HubStore:
    """Pinned to one commit, so that a long import cannot mix versions. Threads may share it."""

    def __init__(self, repository: str, revision: str | None) -> None:
        api = huggingface_hub.HfApi()
        with hub_errors(f"find {repository} as a folder here or as a dataset on the Hub"):
            commit = patiently(lambda: api.dataset_info(repository, revision=revision, expand=["sha"], timeout=30)).sha
            tree = patiently(
                lambda: list(api.list_repo_tree(repository, recursive=True, revision=commit, repo_type="dataset")),
                reconnect=True,
            )
        self.name = repository
        self.revision: str | None = commit
        self._files = {file.path: Stat(file.size, file.blob_id) for file in tree if hasattr(file, "blob_id")}
        self._paths = sorted(self._files)
        self._copies: dict[str, Path] = {}
        self._links: dict[str, str] = {}
        self._this_thread = threading.local()

    def stat(self, path: str) -> Stat | None:
        return self._files.get(path)

    def listing(self, folder: str, deep: bool = True) -> dict[str, Stat]:
        inside = self._paths[bisect_left(self._paths, folder) : bisect_left(self._paths, folder + "\U0010ffff")]
        return {path: self._files[path] for path in inside if deep or "/" not in path[len(folder) :]}

    def is_local(self, path: str) -> bool:
        return path in self._copies

    def read(self, path: str, start: int, size: int) -> bytes:
        if copy := self._copies.get(path):
            return read_range(copy, start, size)
        size = min(size, self._files[path].size - start)
        if size <= 0:
            return b""
        with hub_errors(f"read {path} of {self.name}"):
            return patiently(lambda: self._fetch(path, start, size), reconnect=True)

    def download(self, path: str, folder: Path) -> None:
        """Fetch a whole file into a folder, unless it is there. It is then read from that copy."""

        def fetch() -> str:
            options = {"repo_type": "dataset", "revision": self.revision, "local_dir": folder}
            try:
                return str(huggingface_hub.hf_hub_download(self.name, path, **options))
            except HfHubHTTPError as error:
                # After a break, the client goes on with the link that it has, and a large tar can outlast that.
                if http_status(error) == 403 and not _is_on_hub(str(error.response.url)):
                    raise ConnectionError("the storage server refused the download link") from error
                raise

        with hub_errors(f"download {path} of {self.name}"):
            self._copies[path] = Path(patiently(fetch, reconnect=True))

    def discard(self, path: str) -> None:
        """Delete a file's downloaded copy."""
        self._copies.pop(path).unlink()

    def _fetch(self, path: str, start: int, size: int) -> bytes:
        url = huggingface_hub.hf_hub_url(self.name, path, repo_type="dataset", revision=self.revision)
        if size == self._files[path].size:
            return self._get(url, size, {})
        # The Hub counts each resolve against its limit, but not reads of the signed link that it gives. A link that
        # was resolved with a range serves only that range, so it is resolved without one.
        wanted = {"Range": f"bytes={start}-{start + size - 1}"}
        if link := self._links.get(path):
            try:
                return self._get(link, size, wanted)
            except requests.HTTPError as error:
                if http_status(error) != 403:  # a link expires after about an hour
                    raise
        # By default, recent clients ask for a Xet description, which need not come with a link.
        link = self._links[path] = huggingface_hub.get_hf_file_metadata(url, headers={"Accept": "*/*"}).location
        return self._get(link, size, wanted)

    def _get(self, link: str, size: int, headers: dict[str, str]) -> bytes:
        if _is_on_hub(link):  # the token is for the Hub alone
            headers = headers | build_hf_headers()
        if not hasattr(self._this_thread, "session"):
            self._this_thread.session = requests.Session()
        session = self._this_thread.session
        # Streamed, or a mirror that ignores ranges would send a whole tar into memory.
        with session.get(link, headers=headers | {"Accept-Encoding": "identity"}, timeout=60, stream=True) as response:
            response.raise_for_status()
            if "Range" in headers and response.status_code != 206:
                raise HubError(
                    f"The server for {self.name} does not serve byte ranges. "
                    f"Run `hf download {self.name} --repo-type dataset --local-dir DIR` and import DIR."
                )
            data = b"".join(response.iter_content(1 << 20))
        if len(data) != size:
            raise requests.ConnectionError(f"asked for {size:,} bytes and got {len(data):,}")
        return data


def _is_on_hub(url: str) -> bool:
    """False for the storage servers that its links lead to."""
    return urlsplit(url)[:2] == urlsplit(huggingface_hub.constants.ENDPOINT)[:2]
