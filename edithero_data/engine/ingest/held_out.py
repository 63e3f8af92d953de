"""Recognises models that a benchmark holds, however they were renamed, rescaled, turned or cut into parts."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations, product
from pathlib import PurePosixPath

import numpy as np
from scipy.spatial import KDTree

from edithero_data.core.cache import Cache
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import track
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.splits import KnownShapes, Shape, shape_signature
from edithero_data.engine.ingest.library import SourceModel
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Node

POINTS, PROBES = 4096, 256
BOX_TOLERANCE = 0.015  # between the sides of two boxes whose diagonals are 1
SHARED = 0.88  # of each surface must lie on the other. Caps over cuts make up the rest
SKINS = "skinned models"  # in a built dataset's notes: the wiring of each, by its file
LoadPart = Callable[[str], Node]


class Surface:
    """A whole object, centred and scaled to a diagonal of 1. It is sampled only if its box matches another's."""

    def __init__(self, size: Sequence[float], sample: Callable[[], dict[str, np.ndarray]]) -> None:
        self.size, self._sample = np.divide(size, np.linalg.norm(size)), sample

    @classmethod
    def of_model(cls, model: SourceModel, load_part: LoadPart) -> "Surface":
        ids = [part for slot in model.slots for part in slot.parts] or [model.items[0].id]
        return cls(model.size, lambda: _sampled(Node("", tuple(p for id in ids for p in load_part(id).primitives))))

    @cached_property
    def _cloud(self) -> tuple[KDTree, float]:
        """The points, and the distance within which 99% of the surface has one."""
        arrays = self._sample()
        return KDTree(arrays["points"]), 1.2 * float(np.sqrt(arrays["area"][0] / POINTS))

    def same_as(self, other: "Surface") -> bool:
        """Whether they coincide under some order and signs of the axes."""
        for order in map(list, permutations(range(3))):
            if np.abs(self.size[order] - other.size).max() <= BOX_TOLERANCE:
                for signs in product((1, -1), repeat=3):
                    turn = np.eye(3)[:, order] * signs
                    if self._lies_on(other, turn) and other._lies_on(self, turn.T):
                        return True
        return False

    def _lies_on(self, other: "Surface", turn: np.ndarray) -> bool:
        tree, reach = other._cloud
        probes = self._cloud[0].data[:: POINTS // PROBES] @ turn
        return bool(np.isfinite(tree.query(probes, distance_upper_bound=reach)[0]).mean() >= SHARED)


@dataclass(frozen=True)
class HeldOut:
    """Objects that chains of another split must not draw on."""

    sources: Collection[str]
    shapes: KnownShapes  # of parts, and of whole objects
    hosts: Sequence[Surface]
    skins: Collection[str]  # the wirings of skinned models, whose shape depends on the pose that they were saved in

    @classmethod
    def of_dataset(cls, dataset: Dataset, splits: Collection[str]) -> "HeldOut":
        """The hosts and parts that its chains of these splits use, and every part that it keeps out of train."""
        ids = [id for split in splits for id in dataset.ids(split)]
        used: set[str | None] = set()
        sources: set[str] = set()
        hosts: dict[str, dict[str, np.ndarray]] = {}
        for id in track(ids, f"Reading the hosts of {dataset.location.name}"):
            chain = dataset[id]
            used.update(part for change in chain.log for part in (change.part, change.source_part))
            sources.update((chain.host, *chain.sources))
            assembled = all(turn.op == "add" for turn in chain.turns)  # then the whole host may be its last state
            for turn in (0, len(chain)) if assembled else (0,):
                key = chain.state_hashes[turn]
                if key not in hosts and chain.state(turn).slots:
                    sample = partial(lambda state: _sampled(state.mesh.merged("")), chain.state(turn))
                    hosts[key] = Cache().arrays(fingerprint("host surface", key), sample)
        rows = dataset.parts.index.select(["id", "split", "sources", "shape"]).to_pylist()
        rows = [row for row in rows if row["id"] in used or (row["split"] != "train" and row["split"] in splits)]
        sources.update(source for row in rows for source in row["sources"] if source)
        shapes = [*(tuple(row["shape"]) for row in rows), *(tuple(host["shape"]) for host in hosts.values())]
        surfaces = [Surface(host["size"].tolist(), partial(dict, host)) for host in hosts.values()]
        skins = {wiring for file, wiring in dataset.manifest["notes"].get(SKINS, {}).items() if file in sources}
        # The starter set's models were never files, so a file of the same name is no copy of one.
        return cls(() if dataset.origin == "starter" else sources, KnownShapes(shapes), surfaces, skins)

    @classmethod
    def of_models(cls, models: Iterable[SourceModel], load_part: LoadPart, parts: bool = True) -> "HeldOut":
        """Without `parts`, only copies of the whole models or of their anchors are recognised."""
        models = [model for model in models if model.items]
        shapes: list[Shape] = [item.shape for model in models for item in (model.items if parts else model.items[:1])]
        surfaces = [Surface.of_model(model, load_part) for model in models if model.slots]
        skins = {model.wiring for model in models if model.skinned and model.wiring}
        return cls({m.entry.file for m in models}, KnownShapes([*shapes, *(m.shape for m in models)]), surfaces, skins)

    @cached_property
    def _boxes(self) -> np.ndarray:
        return np.sort(np.reshape([host.size for host in self.hosts], (-1, 3)))

    def recognises(self, model: SourceModel, load_part: LoadPart) -> str | None:
        """How a model is known to be among these objects, or None if it is not."""
        if not model.items:
            return None
        path = PurePosixPath(model.entry.file)
        # An imported object goes by its id alone, which may name a file or a folder anywhere.
        if model.entry.file in self.sources or (len(path.stem) >= 16 and path.stem in self.sources):
            return "has the same source"
        if model.shape in self.shapes or any(item.shape in self.shapes for item in model.items):
            return "has a part of the same shape"
        if model.wiring in self.skins:
            return "has the triangles of a skinned model"
        own = Surface.of_model(model, load_part)
        alike = np.flatnonzero((np.abs(self._boxes - np.sort(own.size)) <= BOX_TOLERANCE).all(1))
        return "has the shape of a host" if any(own.same_as(self.hosts[row]) for row in alike.tolist()) else None


def _sampled(node: Node) -> dict[str, np.ndarray]:
    low, high = node.bounds
    diagonal = float(np.linalg.norm(high - low)) or 1.0
    samples = sample_surface(*node.geometry, POINTS, origin=tuple(((low + high) / 2).tolist()), unit=diagonal)
    area, shape = np.array([samples.area / diagonal**2]), np.array(shape_signature(node))
    return {"points": samples.points, "area": area, "size": high - low, "shape": shape}
