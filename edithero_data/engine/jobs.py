"""The two jobs of a build, as workers run them. Each saves its outcome, so that a stopped build resumes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from edithero_data.core.files import atomic_path, write_bytes
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.records import parse_part
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.ingest.index import IndexRow
from edithero_data.engine.ingest.library import Item, SourceModel, ingest
from edithero_data.engine.materials import Finish
from edithero_data.engine.plan import Plan
from edithero_data.engine.planning.planner import Planner, Tools
from edithero_data.engine.planning.replay import PartStore
from edithero_data.engine.planning.retrieval import Catalogue
from edithero_data.engine.vision import Vision
from edithero_data.engine.vocabulary import Label
from edithero_data.mesh import Node

Record = TypeVar("Record")


@dataclass(frozen=True)
class BuildContext:
    """What every job of one build shares."""

    writer: DatasetWriter
    models: Path
    finishes: tuple[Finish, ...]
    vision: Vision | None
    renders: bool

    @property
    def scratch(self) -> Path:
        """Goes away with the rest of the staging folder."""
        return self.writer.staging / "engine"

    def save(self, split: str, items: list[Item], hosts: list[str], vectors: np.ndarray) -> None:
        """Leave a split's catalogue for the workers: `vectors` has the rows of its items, then those of its hosts."""
        write_bytes(self.scratch / f"{split}.json", msgspec.json.encode((items, hosts)))
        with atomic_path(self.scratch / f"{split}.npy") as path, path.open("wb") as file:
            np.save(file, vectors)

    def once(self, key: str, kind: type[Record], work: Callable[[], Record]) -> Record:
        path = self.scratch / "done" / f"{fingerprint(key)}.json"
        if not path.exists():
            write_bytes(path, msgspec.json.encode(work()))
        return msgspec.json.decode(path.read_bytes(), type=kind)


@dataclass(frozen=True)
class Attempt:
    plan: Plan  # without steps
    recipe: str
    length: int
    shortest: int
    seen: frozenset[str] = frozenset()  # the digests of this host's earlier chains


@dataclass(frozen=True)
class AttemptResult:
    turns: int  # 0 if there is no chain
    digest: str  # of its states
    rejections: dict[str, int]


def read_model(context: BuildContext, entry: IndexRow) -> SourceModel:
    def work() -> SourceModel:
        model, parts = ingest(context.models, entry, context.vision)
        for part in parts:
            write_bytes(context.scratch / "parts" / f"{part.id}.glb", part.glb)
        context.writer.stage(f"model {entry.file}", parts=parts)
        return model

    return context.once(f"model {entry.file}", SourceModel, work)


def crashed_model(entry: IndexRow) -> SourceModel:
    return SourceModel(entry, Label("object"), skipped="reading it killed the worker process, perhaps out of memory")


def build_chain(context: BuildContext, job: Attempt) -> AttemptResult:
    def work() -> AttemptResult:
        store = PartStore(partial(_part, context.scratch))
        tools = Tools(_catalogue(context.scratch, job.plan.split), store, context.finishes, context.vision)
        planner = Planner(job.plan, job.recipe, job.length, tools)
        result = planner.run(job.shortest)
        digest = "" if result is None else fingerprint(result.chain.state_hashes)
        if result is None or digest in job.seen:
            return AttemptResult(0, "", dict(planner.rejections))
        renders = render_chain(result.chain) if context.renders else ()
        context.writer.stage(f"chain {job.plan.id}", result.chain, result.parts, renders)
        return AttemptResult(len(result.chain), digest, dict(planner.rejections))

    return context.once(f"chain {job.plan.id}", AttemptResult, work)


@lru_cache(64)
def _part(scratch: Path, id: str) -> Node:
    return parse_part((scratch / "parts" / f"{id}.glb").read_bytes())


@lru_cache(2)
def _catalogue(scratch: Path, split: str) -> Catalogue:
    items, hosts = msgspec.json.decode((scratch / f"{split}.json").read_bytes(), type=tuple[list[Item], list[str]])
    vectors = np.load(scratch / f"{split}.npy")
    return Catalogue(items, vectors[: len(items)], dict(zip(hosts, vectors[len(items) :])))
