"""Where a dataset's files are: in a folder, or on the Hub, from which each is fetched when first read."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.hub import hub_errors
from edithero_data.dataset.chain import is_plain_path
from edithero_data.dataset.storage.schema import MANIFEST

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Location:
    name: str  # an absolute folder, or a Hub id
    revision: str | None = None  # the Hub commit; None for a folder

    def fetch(self, file: str) -> Path:
        """A local path to one of the dataset's files."""
        if not is_plain_path(file):
            raise EditHeroError(f"The dataset {self.name} lists {file!r}, which is outside it.")
        return Path(self.name, file) if self.revision is None else _download(self.name, file, self.revision)


def is_hub_id(name: PathLike) -> bool:
    """Whether this reads as `user/name` and is not a local path."""
    return isinstance(name, str) and bool(HUB_ID.fullmatch(name)) and not os.path.exists(name)


def locate(data: PathLike, revision: str | None = None) -> Location:
    """Find a dataset. A Hub revision is pinned to its commit, so that later reads cannot mix versions."""
    if is_hub_id(data):
        return Location(str(data), _download(str(data), MANIFEST, revision).parent.name)
    folder = Path(data).expanduser()
    if (folder / "data" / "chains.json").exists() and not (folder / MANIFEST).exists():
        raise EditHeroError(f"{folder} is the authors' release. Convert it first: edithero import {folder}")
    if not (folder / MANIFEST).is_file():
        raise EditHeroError(
            f"No dataset at {folder}: it has no {MANIFEST}. Make one with `edithero demo`, `edithero import` or "
            "`edithero build` (rerun it if it was interrupted), or name another with --data."
        )
    return Location(str(folder.resolve()))


def _download(repository: str, file: str, revision: str | None) -> Path:
    import huggingface_hub

    action = f"find {repository} as a folder here, or fetch its {file} from the Hub"
    with hub_errors(action, "The authors' release needs `edithero import` first."):
        return Path(huggingface_hub.hf_hub_download(repository, file, repo_type="dataset", revision=revision))
