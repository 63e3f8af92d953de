"""The two jobs of a build, as workers run them. Each saves its outcome, so that a stopped build resumes."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from edithero_data.core.files import atomic_path, read_json, write_bytes, write_json
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.records import parse_part
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.ingest.index import Entry
from edithero_data.engine.ingest.library import Item, Model, ingest
from edithero_data.engine.materials import Finish
from edithero_data.engine.plan import Plan, Record, from_data
from edithero_data.engine.planning.planner import Planner, Tools
from edithero_data.engine.planning.replay import Workshop
from edithero_data.engine.planning.retrieval import Catalogue
from edithero_data.engine.vision import Vision
from edithero_data.engine.vocabulary import Label
from edithero_data.mesh import Node


@dataclass(frozen=True)
class Site:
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

    def save(self, split: str, listing: dict[str, Any], vectors: np.ndarray) -> None:
        """Leave a split's catalogue for the workers: `vectors` has the rows of its items, then those of its hosts."""
        write_json(self.scratch / f"{split}.json", listing)
        with atomic_path(self.scratch / f"{split}.npy") as path, path.open("wb") as file:
            np.save(file, vectors)

    def once(self, key: str, kind: type[Record], work: Callable[[], Record]) -> Record:
        path = self.scratch / "done" / f"{fingerprint(key)}.json"
        if not path.exists():
            write_json(path, asdict(work()))  # type: ignore[call-overload]
        return from_data(kind, read_json(path))


@dataclass(frozen=True)
class ChainJob:
    plan: Plan  # without steps
    recipe: str
    length: int
    shortest: int
    seen: frozenset[str] = frozenset()  # the digests of this host's earlier chains


@dataclass(frozen=True)
class Outcome:
    turns: int  # 0 if there is no chain
    digest: str  # of its states
    rejections: dict[str, int]


def read_model(site: Site, entry: Entry) -> Model:
    def work() -> Model:
        model, parts = ingest(site.models, entry, site.vision)
        for part in parts:
            write_bytes(site.scratch / "parts" / f"{part.id}.glb", part.glb)
        site.writer.stage(f"model {entry.file}", parts=parts)
        return model

    return site.once(f"model {entry.file}", Model, work)


def crashed_model(entry: Entry) -> Model:
    return Model(entry, Label("object"), skipped="reading it killed the worker process, perhaps out of memory")


def build_chain(site: Site, job: ChainJob) -> Outcome:
    def work() -> Outcome:
        workshop = Workshop(partial(_part, site.scratch))
        tools = Tools(_catalogue(site.scratch, job.plan.split), workshop, site.finishes, site.vision)
        planner = Planner(job.plan, job.recipe, job.length, tools)
        result = planner.run(job.shortest)
        digest = "" if result is None else fingerprint(result.chain.state_hashes)
        if result is None or digest in job.seen:
            return Outcome(0, "", dict(planner.rejections))
        renders = render_chain(result.chain) if site.renders else ()
        site.writer.stage(f"chain {job.plan.id}", result.chain, result.parts, renders)
        return Outcome(len(result.chain), digest, dict(planner.rejections))

    return site.once(f"chain {job.plan.id}", Outcome, work)


@lru_cache(64)
def _part(scratch: Path, id: str) -> Node:
    return parse_part((scratch / "parts" / f"{id}.glb").read_bytes())


@lru_cache(2)
def _catalogue(scratch: Path, split: str) -> Catalogue:
    listing, vectors = read_json(scratch / f"{split}.json"), np.load(scratch / f"{split}.npy")
    items = [from_data(Item, item) for item in listing["items"]]
    return Catalogue(items, vectors[: len(items)], dict(zip(listing["hosts"], vectors[len(items) :])))
