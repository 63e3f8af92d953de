"""Writes or extends a dataset. Work is staged piece by piece, so it can resume, and appears all at once."""

import logging
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock
import orjson
import pyarrow as pa

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, atomic_path, claim_folder, write_bytes, write_json
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.version import __version__
from edithero_data.dataset.card import unfinished, updated_card
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.records import Part, Render, parse_part
from edithero_data.dataset.storage import schema
from edithero_data.dataset.storage.location import Location
from edithero_data.dataset.writing.edits import write_edits
from edithero_data.dataset.writing.merge import Batch, merge
from edithero_data.mesh import Mesh

log = logging.getLogger(__name__)


class DatasetWriter:
    """Stage chains, parts and renders, from any process, then `commit`.

    `job` is any JSON value that identifies the work: a writer with the same job finds what an interrupted one staged.
    An existing dataset of the same origin is extended, and a stored chain is never changed unless `replace` is set.
    Otherwise a starter set is replaced whole, by another starter set or by an import.
    A command does all its work inside `with DatasetWriter(...)`, so that a second one in that folder waits its turn.
    """

    def __init__(self, folder: PathLike, origin: str, job: Any = None, replace: bool = False) -> None:
        check_choice("origin", origin, schema.ORIGINS)
        self.folder, self.origin, self.replace = Path(folder).expanduser().resolve(), origin, replace
        if self._current() is None:
            claim_folder(self.folder, "dataset")
        self.staging = self.folder / ".staging" / fingerprint(origin, job)

    def __enter__(self) -> "DatasetWriter":
        """Wait until no other command is at work in the folder. Two with one job would share what they stage."""
        self._lock = filelock.FileLock(self.folder / ".edithero-work.lock")
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            log.info("Waiting for another command that is writing %s.", self.folder)
            self._lock.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def existing(self) -> Dataset | None:
        """The dataset that the commit will extend."""
        current = self._current()
        extended = current is not None and current.origin == self.origin and (self.origin != "starter" or self.replace)
        return current if extended else None

    def has(self, key: str) -> bool:
        return self._path(key).exists()

    def stage(
        self, key: str, chain: Chain | None = None, parts: Iterable[Part] = (), renders: Iterable[Render] = ()
    ) -> None:
        """Save one batch atomically. `renders` belong to `chain`. Batches are merged in the order of their keys."""
        if chain is not None:
            check_choice("split", chain.split, schema.SPLITS)
        chosen: dict[tuple[str, str | None], Part] = {}
        for part in parts:
            # A derived copy never hides its original.
            if part.kind == "library" or (part.id, part.source) not in chosen:
                chosen[part.id, part.source] = part
        distinct = list(chosen.values())
        pictures = sorted(renders, key=lambda render: (render.renderer, render.turn, render.view))
        if pictures and chain is None:
            raise ValueError("renders must be staged with their chain")
        header = {
            "key": key,
            "chain": None if chain is None else schema.chain_row(chain),
            "split": None if chain is None else chain.split,
            "operations": [] if chain is None else schema.operation_rows(chain),
            "parts": [schema.part_labels(part) for part in distinct],
        }
        part_rows = [schema.part_row(_with_thumbnail(part)) for part in distinct]
        render_rows = [] if chain is None else [schema.render_row(chain.id, render) for render in pictures]
        with atomic_path(self._path(key)) as scratch:
            Batch.write(
                scratch,
                header,
                parts=pa.Table.from_pylist(part_rows, schema.CONFIGS["parts"]),
                renders=pa.Table.from_pylist(render_rows, schema.CONFIGS["renders"]),
            )

    def commit(self, notes: dict[str, Any] | None = None) -> Dataset:
        """Publish everything staged. `notes` are added to the manifest's, for where the data came from."""
        self.staging.mkdir(parents=True, exist_ok=True)
        try:
            with filelock.FileLock(self.folder / ".edithero-dataset.lock", timeout=600):
                return self._commit(notes or {})
        except filelock.Timeout as error:
            raise EditHeroError(f"Another command is still writing {self.folder}. Rerun when it is done.") from error

    def discard(self) -> None:
        """Drop what this job staged."""
        shutil.rmtree(self.staging, ignore_errors=True)
        with suppress(OSError):
            self.staging.parent.rmdir()

    def _commit(self, notes: dict[str, Any]) -> Dataset:
        current, base = self._current(), self.existing()
        batches = sorted(map(Batch, self.staging.glob("*.batch")), key=lambda batch: batch.key)
        notes = ({} if base is None else base.manifest["notes"]) | notes
        files, index = merge(self.folder, self.staging, base, batches, self.replace, notes.get("test_sources", []))
        manifest = schema.Manifest(
            format=schema.FORMAT_VERSION,
            origin=self.origin,
            written_by=f"edithero {__version__}",
            notes=notes,
            files=files,
            index=index,
        )
        location, staged = Location(str(self.folder)), {batch.chain.id for batch in batches if batch.chain is not None}
        earlier = [] if base is None else dataset_files(base)
        if edits := write_edits(Dataset(location, orjson.dumps(manifest)), self.staging, earlier, staged):
            files["edits"] = edits
        dataset = Dataset(location, orjson.dumps(manifest))
        card = updated_card(dataset, dataset if current is None else current)
        # New shards have new names, so readers see the old dataset until the manifest and the card change. The two
        # cannot change at once, so in between the card lists nothing: a crash must not leave it on the old shards.
        write_bytes(self.folder / schema.CARD, (card if current is None else unfinished(card)).to_bytes())
        write_json(self.folder / schema.MANIFEST, manifest)
        write_bytes(self.folder / schema.CARD, card.to_bytes())
        present = {path.relative_to(self.folder).as_posix() for path in self.folder.glob("*/*.parquet")}
        for file in filter(schema.is_shard, present - set(dataset_files(dataset))):
            (self.folder / file).unlink()
        if current is not None and current.origin != self.origin:
            log.info("Replaced the starter set in %s.", self.folder)
        self.discard()
        return dataset

    def _current(self) -> Dataset | None:
        if not (self.folder / schema.MANIFEST).exists():
            return None
        current = load(self.folder)
        if current.origin != self.origin and not (current.origin == "starter" and self.origin in schema.IMPORTS):
            raise EditHeroError(
                f"{self.folder} holds {current.origin} data, which is never mixed with or replaced by "
                f"{self.origin} data. Choose another folder."
            )
        return current

    def _path(self, key: str) -> Path:
        return self.staging / f"{fingerprint(key)}.batch"


def dataset_files(dataset: Dataset) -> list[str]:
    """Every Parquet file of the dataset, relative to its root."""
    configs = [*dataset.manifest["files"].values(), dataset.manifest["index"]]
    return [file for config in configs for files in config.values() for file in files]


def _with_thumbnail(part: Part) -> Part:
    if part.thumbnail is not None:
        return part
    from edithero_data.render import thumbnail

    return replace(part, thumbnail=thumbnail(Mesh((parse_part(part.glb),))))
