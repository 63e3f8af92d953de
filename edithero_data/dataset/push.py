"""Publishes a dataset, and optionally the metric, on the Hugging Face Hub."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, bundled, read_json
from edithero_data.core.hub import hub_errors, patiently
from edithero_data.core.parallel import track
from edithero_data.dataset.card import dataset_card, render_card
from edithero_data.dataset.display import view_camera
from edithero_data.dataset.licenses import is_non_commercial
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.storage.location import HUB_ID
from edithero_data.dataset.storage.schema import CREDITS, MANIFEST
from edithero_data.dataset.verify import verify
from edithero_data.dataset.writing.writer import dataset_files
from edithero_data.mesh import Image
from edithero_data.render import get_renderer, over_white

log = logging.getLogger(__name__)
Files = dict[str, Path | bytes]
FILES_PER_COMMIT = 100  # the Hub advises against larger commits
_OURS = re.compile(
    r"(chains|edits|operations|parts|renders|index)/\w+-[0-9a-f]{16}\.parquet|pictures/chain\d+\.png"
).fullmatch
_METRIC = "evaluate/edithero/edithero.py"
_METRIC_PAGE = (
    b"<!doctype html><title>EditHero metric</title><p>An evaluate module. README.md says how to load it.</p>\n"
)


@dataclass(frozen=True)
class Published:
    """Where a push went."""

    url: str
    revision: str  # the commit; pass it to `load` to pin this version
    public: bool
    metric_url: str | None


def push(data: PathLike | Dataset, repository: str, *, public: bool = False, metric: str | None = None) -> Published:
    """Upload a dataset folder to the Hugging Face Hub.

    Shards that are there already are not sent again, and readers see the old version until the last commit.

    Args:
        data: The dataset's folder.
        repository: The Hub dataset, as USER/NAME.
        public: Let anyone see it. Without this it is private.
        metric: A Space, as USER/NAME, that also gets the evaluate module.

    Returns:
        Its address and the commit.

    Example:
        >>> push("mine", "USER/NAME").revision
    """
    from huggingface_hub import HfApi

    for name in (repository, metric):
        if name is not None:
            check_hub_id(name)
    dataset = load(data)
    if dataset.folder is None:
        raise EditHeroError(f"{dataset.location.name} is on the Hub, and only a folder can be pushed.")
    if problems := verify(dataset).problems:
        raise EditHeroError(f"{dataset.folder} is damaged, so it was not pushed: {problems[0]}.")
    files = _description(dataset, dataset.folder, repository)
    if any(map(is_non_commercial, dataset.parts.index["license"].unique().to_pylist())):
        log.warning("Some of this data is for non-commercial use only. The card says so.")
    api = HfApi()
    # Both are inspected before anything is sent.
    target = HubRepository(api, repository, "dataset", public, MANIFEST)
    script = f"{(metric or '').partition('/')[2]}.py"  # evaluate looks for a script named after the Space
    space = None if metric is None else HubRepository(api, metric, "space", public, script)
    target.check_origin(dataset.origin)

    shards = dataset_files(dataset)
    new = [file for file in shards if file not in target.files]
    for start in track(range(0, len(new), FILES_PER_COMMIT), "Uploading"):
        target.commit("Add shards", {file: dataset.folder / file for file in new[start : start + FILES_PER_COMMIT]})
    stale = sorted(filter(_OURS, target.files - {*shards, *files}))
    revision = target.finish(f"Publish {len(dataset.ids(None)):,} chains", files, stale)
    if space is not None:
        card = render_card("cards/space.md", space=metric, repository=repository).encode()
        space.finish(
            "Publish the metric", {script: bundled(_METRIC), "README.md": card, "index.html": _METRIC_PAGE}, []
        )
    return Published(target.url, revision, public, None if space is None else space.url)


def check_hub_id(name: str) -> None:
    if not HUB_ID.fullmatch(name):
        raise EditHeroError(f"{name!r} is not a Hub id. Write it as USER/NAME.")


def _description(dataset: Dataset, folder: Path, repository: str) -> Files:
    """Everything but the shards. Nothing else in the folder is published."""
    by_family = {dataset.listing(id).family: id for id in reversed(dataset.ids() or dataset.ids("train"))}
    pictures = [(f"pictures/chain{number}.png", id) for number, id in enumerate(sorted(by_family.values()))]
    files: Files = {
        "README.md": dataset_card(dataset, repository, pictures).encode(),
        "metric/metric.py": bundled(_METRIC),
    }
    for file, id in pictures:
        chain = dataset[id]
        cameras, states = [view_camera(chain, 0, 200)], range(min(len(chain), 5) + 1)
        views = [get_renderer().render(chain.state(turn).mesh, cameras)[0] for turn in states]
        files[file] = Image.from_pixels(over_white(np.hstack(views))).data
    files |= {f"loaders/{path.name}": path for path in sorted(bundled("loaders").glob("*.py"))}
    return files | {name: folder / name for name in (MANIFEST, *CREDITS) if (folder / name).exists()}


class HubRepository:
    """A repository that is new, empty, or ours because it has the file `mark`."""

    def __init__(self, api: Any, name: str, kind: str, public: bool, mark: str) -> None:
        self.api, self.name, self.kind, self.public = api, name, kind, public
        self.files: set[str] = set()
        self.url = f"{api.endpoint}/{kind}s/{name}"
        with hub_errors(f"reach the {kind} {name} on the Hub"):
            self.exists = self._call(api.repo_exists)
            self.private = self._call(api.repo_info).private if self.exists else True
            if self.exists:
                self.files = set(self._call(api.list_repo_files))
        if not self.private and not public:
            raise EditHeroError(
                f"The {kind} {name} is public already. Pass --public to publish there, or use a new name."
            )
        foreign = sorted(file for file in self.files - {".gitattributes"} if not _OURS(file))
        if foreign and mark not in self.files:
            raise EditHeroError(f"The {kind} {name} holds {foreign[0]}, which edithero did not push. Use a new name.")

    def check_origin(self, origin: str) -> None:
        if MANIFEST in self.files:
            with hub_errors(f"read {MANIFEST} of {self.name}"):
                theirs = read_json(self._call(self.api.hf_hub_download, filename=MANIFEST)).get("origin")
            if theirs != origin:
                raise EditHeroError(
                    f"{self.name} holds {theirs} data, which {origin} data never replaces. Use a new name."
                )

    def commit(self, message: str, files: Files, stale: list[str] | None = None) -> str:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        with hub_errors(f"push to the {self.kind} {self.name}"):
            if not self.exists:  # private until it is whole
                self._call(self.api.create_repo, private=True, space_sdk="static" if self.kind == "space" else None)
                self.exists = True
            operations = [CommitOperationAdd(*file) for file in files.items()]
            operations += [CommitOperationDelete(file) for file in stale or ()]
            return str(self._call(self.api.create_commit, operations=operations, commit_message=message).oid)

    def finish(self, message: str, files: Files, stale: list[str]) -> str:
        revision = self.commit(message, files, stale)
        if self.public and self.private:
            with hub_errors(f"make the {self.kind} {self.name} public"):
                self._call(self.api.update_repo_settings, private=False)
        return revision

    def _call(self, method: Any, **options: Any) -> Any:
        return patiently(lambda: method(self.name, repo_type=self.kind, **options))
