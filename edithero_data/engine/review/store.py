"""Keeps a dataset and its review history in step: an action is in both, or in neither."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.records import Part, parse_part
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.storage.schema import MANIFEST
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.review.history import Checkpoint, History, Verdict, version_of
from edithero_data.mesh import Node


class ReviewStore:
    """The dataset holds each chain's latest version that passes every check. Later ones are drafts in the history.

    The dataset has the last word. Actions whose result it does not hold, because a write failed or the chain was
    built anew, are left out of the history.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.history = folder, History(folder)
        self._manifest = b""
        self._pasts: dict[str, list[Checkpoint]] = {}
        self._version = lru_cache(8)(lambda version: self.history.chain(version, self.node))

    def open(self) -> None:
        """Read the history. Call it with the folder claimed."""
        self._pasts = {id: self._held(id, past) for id, past in self.history.read().items()}
        for id in self._pasts:
            if id in self.dataset:
                self._publish(id, self.past(id))  # at most the `reviewed` column is behind

    @property
    def dataset(self) -> Dataset:
        """As it is on disk now: a build may extend it during a review."""
        if (manifest := (self.folder / MANIFEST).read_bytes()) != self._manifest:
            self._dataset, self._manifest = load(self.folder), manifest
            self._stored_versions: dict[str, str] = {}
        return self._dataset

    def past(self, id: str) -> list[Checkpoint]:
        """The chain as it was built and after each action, oldest first."""
        if past := self._held(id, self._pasts.get(id, [])):
            return past
        listing = self.dataset.listing(id)
        verdict = Verdict("accepted" if listing.reviewed else "open")
        return [Checkpoint("build", 1, self._stored_version(id), (verdict,) * len(listing))]

    def chain(self, id: str, version: str) -> Chain:
        if self.history.has(version):
            return self._version(version)
        if version != self._stored_version(id):
            raise EditHeroError(f"Chain {id} was built anew. Reload the page.")
        return self.dataset[id]

    def part(self, id: str) -> Part:
        parts = self.dataset.parts
        return parts[id] if id in parts else self.history.part(id)

    def node(self, id: str) -> Node:
        return parse_part(self.part(id).glb)

    def record(self, id: str, checkpoint: Checkpoint) -> None:
        past = self.past(id)
        if not self.history.has(past[0].version):
            built = self.dataset[id]
            self.history.keep(built, [part for part in map(self.part, _part_ids(built)) if part.kind == "derived"])
        # The history goes first, so that the dataset never holds a version that it does not know.
        self.history.write(id, [*past, checkpoint])
        try:
            self._publish(id, [*past, checkpoint])
        except Exception:
            if not self._holds(id, [*past, checkpoint]):
                self.history.write(id, past)
                raise
        self._pasts[id] = [*past, checkpoint]

    def undo(self, id: str) -> None:
        if len(past := self.past(id)) < 2:
            raise EditHeroError(f"There is nothing to undo in chain {id}.")
        self._publish(id, past[:-1])
        self.history.write(id, past[:-1])
        self._pasts[id] = past[:-1]

    def _stored_version(self, id: str) -> str:
        listing = self.dataset.listing(id)
        if id not in self._stored_versions:
            self._stored_versions[id] = version_of(listing)
        return self._stored_versions[id]

    def _held(self, id: str, past: list[Checkpoint]) -> list[Checkpoint]:
        """The longest start of a history that leads to the stored chain."""
        while past and not (id in self.dataset and _published(past) == self._stored_version(id)):
            past = past[:-1]
        return past

    def _holds(self, id: str, past: list[Checkpoint]) -> bool:
        return (self._stored_version(id), self.dataset.listing(id).reviewed) == (_published(past), past[-1].reviewed)

    def _publish(self, id: str, past: list[Checkpoint]) -> None:
        if self._holds(id, past):
            return
        dataset = self.dataset
        chain = replace(self.chain(id, _published(past)), reviewed=past[-1].reviewed)
        parts = [self.part(part) for part in _part_ids(chain) if part not in dataset.parts]
        redraw = dataset.renderers(id) and not chain.looks_like(dataset[id])
        writer = DatasetWriter(self.folder, dataset.origin, "review", replace=True)
        writer.discard()
        writer.stage(id, chain, parts, render_chain(chain) if redraw else ())
        writer.commit()


def _published(past: list[Checkpoint]) -> str:
    return next(checkpoint.version for checkpoint in reversed(past) if checkpoint.passes)


def _part_ids(chain: Chain) -> Iterable[str]:
    return sorted({change.part for change in chain.log if change.part})
