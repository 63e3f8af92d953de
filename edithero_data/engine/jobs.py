"""The two jobs of a build, as workers run them. Each saves its outcome, so that a stopped build resumes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from edithero_data.core.files import atomic_path, write_bytes
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.records import parse_part
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.ingest.library import Item, SourceModel, ingest
from edithero_data.engine.ingest.sources import Models, ModelSource
from edithero_data.engine.materials import Finish
from edithero_data.engine.plan import Plan
from edithero_data.engine.planning.planner import Planner, Tools
from edithero_data.engine.planning.replay import PartStore, Replay, replay
from edithero_data.engine.planning.retrieval import Catalogue
from edithero_data.engine.sight import Sight
from edithero_data.engine.vision import Vision
from edithero_data.engine.vocabulary import Label
from edithero_data.mesh import Node

Record = TypeVar("Record")


@dataclass(frozen=True)
class BuildContext:
    """What the jobs of one build share. What is large lies in files, which each worker reads once."""

    writer: DatasetWriter
    models: Models
    finishes: tuple[Finish, ...]
    vision: Vision | None
    naming: str
    renders: bool
    answers: Path | None = None
    catalogue: Path | None = None  # of the split that is being built

    @property
    def scratch(self) -> Path:
        """Goes away with the rest of the staging folder."""
        return self.writer.staging / "engine"

    def with_answers(self, answers: dict[str, str]) -> "BuildContext":
        return replace(self, answers=self._save(answers))

    def with_catalogue(self, items: Sequence[Item], hosts: Sequence[str], vectors: np.ndarray) -> "BuildContext":
        """`vectors` has the rows of the items, then those of the hosts."""
        path = self._save((items, hosts))
        with atomic_path(path.with_suffix(".npy")) as scratch, scratch.open("wb") as file:
            np.save(file, vectors)
        return replace(self, catalogue=path)

    def sight(self) -> Sight:
        return Sight(self.naming == "siglip", self.vision, _answers(self.answers) if self.answers else {})

    def load_part(self, id: str) -> Node:
        return _part(self.scratch, id)

    def once(self, key: str, kind: type[Record], work: Callable[[], Record]) -> Record:
        path = self.scratch / "done" / f"{fingerprint(key)}.json"
        if not path.exists():
            write_bytes(path, msgspec.json.encode(work()))
        return msgspec.json.decode(path.read_bytes(), type=kind)

    def _save(self, value: object) -> Path:
        """The file is named after its content, so that no worker keeps a stale copy."""
        data = msgspec.json.encode(value)
        write_bytes(path := self.scratch / f"{fingerprint(data.decode())}.json", data)
        return path


@dataclass(frozen=True)
class Attempt:
    plan: Plan  # if it has steps already, they are carried out as they stand
    recipe: str = ""
    length: int = 0
    shortest: int = 0
    repeat: int = 0  # how often this recipe came before on this host
    seen: frozenset[str] = frozenset()  # the digests of this host's earlier chains


@dataclass(frozen=True)
class AttemptResult:
    operations: tuple[str, ...] = ()  # of its turns; none if there is no chain
    digest: str = ""  # of its states
    parts: frozenset[str] = frozenset()  # the library parts that it uses
    failure: str = ""  # why there is no chain
    rejections: dict[str, int] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    looking_seconds: float = 0.0

    @classmethod
    def of(cls, chain: Chain) -> "AttemptResult":
        parts = frozenset(change.part for change in chain.log if change.part)
        return cls(tuple(turn.op for turn in chain.turns), fingerprint(chain.state_hashes), parts)


def read_model(context: BuildContext, source: ModelSource) -> SourceModel:
    def work() -> SourceModel:
        model, parts = ingest(context.models, source, context.sight())
        for part in parts:
            write_bytes(context.scratch / "parts" / f"{part.id}.glb", part.glb)
        context.writer.stage(_model_key(model), parts=parts)
        return model

    return context.once(f"model {source.row.file}", SourceModel, work)


def withdraw(context: BuildContext, model: SourceModel) -> None:
    """Keep a model's parts out of the dataset's library."""
    context.writer.stage(_model_key(model))


def crashed_model(source: ModelSource) -> SourceModel:
    reason = "reading it killed the worker process, perhaps out of memory"
    return SourceModel(source.row, Label("object"), skipped=reason)


def build_chain(context: BuildContext, job: Attempt) -> AttemptResult:
    def keep(result: Replay) -> AttemptResult:
        renders = render_chain(result.chain) if context.renders else ()
        context.writer.stage(f"chain {job.plan.id}", result.chain, result.parts, renders)
        return AttemptResult.of(result.chain)

    def work() -> AttemptResult:
        store, sight = PartStore(partial(_part, context.scratch)), context.sight()
        if job.plan.steps:
            return keep(replay(job.plan, store))
        assert context.catalogue is not None
        planner = Planner(
            job.plan, job.recipe, job.length, Tools(_catalogue(context.catalogue), store, context.finishes, sight)
        )
        if (result := planner.run(job.shortest)) is None:
            outcome = AttemptResult(failure=planner.failure)
        elif fingerprint(result.chain.state_hashes) in job.seen:
            outcome = AttemptResult(failure="it repeated another chain")
        else:
            outcome = keep(result)
        return replace(outcome, rejections=dict(planner.rejections), answers=sight.given, looking_seconds=sight.seconds)

    return context.once(f"chain {job.plan.id}", AttemptResult, work)


def _model_key(model: SourceModel) -> str:
    return f"model {model.entry.file}"


@lru_cache(64)
def _part(scratch: Path, id: str) -> Node:
    return parse_part((scratch / "parts" / f"{id}.glb").read_bytes())


@lru_cache(2)
def _answers(path: Path) -> dict[str, str]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, str])


@lru_cache(2)
def _catalogue(path: Path) -> Catalogue:
    items, hosts = msgspec.json.decode(path.read_bytes(), type=tuple[list[Item], list[str]])
    vectors = np.load(path.with_suffix(".npy"))
    return Catalogue(items, vectors[: len(items)], dict(zip(hosts, vectors[len(items) :])))
