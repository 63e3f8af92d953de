"""One turn of a chain, the pieces to make outputs for it from, and their scores."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from forgeries import Nodes, each_node, fitted, is_box_like, moved, only_faces

from edithero_data.core.cache import Cache
from edithero_data.dataset.chain import Chain, Change, Turn, make_chain
from edithero_data.dataset.reader import Dataset
from edithero_data.engine.materials import retexture
from edithero_data.mesh import MESH_SUFFIXES, Mesh, Node, read_mesh
from edithero_data.mesh.model import from_unit_cube, similarity
from edithero_data.render import Rig
from edithero_data.scoring.keys import Scores
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import Output, TrueOutput
from edithero_data.scoring.turn_scores import TurnScorer


@dataclass(frozen=True, eq=False)
class Case:
    scorer: TurnScorer
    turn: int
    dataset: Dataset | None  # where other parts come from

    @property
    def chain(self) -> Chain:
        return self.scorer.truth.chain

    @property
    def name(self) -> str:
        return f"{self.chain.id} {self.turn}"

    @property
    def op(self) -> str:
        return self.chain.turns[self.turn - 1].op

    @property
    def side(self) -> float:
        return self.scorer.truth.grid.side

    @property
    def before(self) -> Nodes:
        return self.chain.state(self.turn - 1).mesh.nodes

    @property
    def target(self) -> Nodes:
        return self.chain.state(self.turn).mesh.nodes

    @property
    def old(self) -> Nodes:
        return tuple(node for node in self.before if self.names(node))

    @property
    def new(self) -> Nodes:
        return tuple(node for node in self.target if self.names(node))

    @property
    def rest(self) -> Nodes:
        return tuple(node for node in self.target if not self.names(node))

    @property
    def earlier(self) -> Nodes:
        """What earlier turns added, replaced or retextured, and this one leaves alone."""
        slots = self.chain.state(self.turn).slots
        return tuple(node for node in self.rest if slots[node.name].turn)

    @cached_property
    def box_like(self) -> bool:
        return is_box_like(self.new[:1])

    def names(self, node: Node) -> bool:
        return node.name in self.chain.turns[self.turn - 1].slots

    def random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(f"{self.name} {purpose}".encode()))

    def other_part(self, same_kind: bool) -> Nodes:
        """In place of the new part, a different one that the library does, or does not, give the same name."""
        change, random = self.chain.state(self.turn).slots[self.new[0].name], self.random("other")
        if self.dataset is None:
            others = [] if same_kind else [node for node in self.chain.state(0).mesh.nodes if not self.names(node)]
            other = others[0] if others else None
        else:
            own = self.dataset.parts[change.part]
            alike = [
                id
                for id, name, triangles in _catalogue(self.dataset)
                if (name == own.name) == same_kind and triangles != own.triangles  # not a copy in another colour
            ]
            other = self.dataset.parts.node(alike[random.integers(len(alike))]) if alike else None
            if other and change.pose:
                other = other.transformed(np.reshape(change.pose, (4, 4)))
        return each_node(self.new, lambda node: fitted(other, node)) if other else ()

    def output(self, nodes: Nodes) -> Output:
        return Output(self.scorer.truth, lambda: Mesh(nodes), "")

    def score(self, nodes: Nodes, previous: Nodes | None = None, keys: Sequence[str] = ("overall",)) -> Scores:
        """With no `previous`, the input was the true previous state."""
        before = TrueOutput(self.scorer.truth, self.turn - 1) if previous is None else self.output(previous)
        scores = self.scorer.scores(self.turn, self.output(nodes), before, keys)
        if "IF" in scores and self.op != "retexture":
            scores["IF x CC_0"] = (scores["IF"] or 0) * (1 if scores["CC_0"] is None else scores["CC_0"])
        return scores


def cases_of(
    chain: Chain, dataset: Dataset | None, metrics: str = "image", turns: Sequence[int] = ()
) -> Iterator[Case]:
    """The turns on which `overall` is defined."""
    small = replace(PROTOCOL, image_size=168)  # VGG is slow, and only LPIPS looks at these pictures
    settings = Settings(metrics, lpips="vgg", protocol=small if metrics == "lpips" else PROTOCOL)
    scorer = TurnScorer(Truth(chain), settings, Cache())
    for turn in turns or range(1, len(chain) + 1):
        case = Case(scorer, turn, dataset)
        if case.score(case.before)["overall"] is not None:
            yield case


@cache
def _catalogue(dataset: Dataset) -> list[tuple[str, str | None, int]]:
    parts = (dataset.parts[id] for id in sorted(dataset.parts))
    return [(part.id, part.name, part.triangles) for part in parts if part.kind == "library"]


def chains_on_meshes(folder: Path) -> Iterator[Chain]:
    """A chain on each mesh in a folder. Another is put on top, retextured and replaced, and its end is cut off."""
    models = {path.stem: _in_unit_cube(path) for path in sorted(folder.iterdir()) if path.suffix in MESH_SUFFIXES}
    names = list(models)
    for i, name in enumerate(names):
        host = models[name]
        axis = int(np.ptp(host.bounds, axis=0).argmax())
        end = only_faces((host,), lambda corners: corners[:, :, axis].mean(1) < -0.3)[0]  # noqa: B023
        body = only_faces((host,), lambda corners: corners[:, :, axis].mean(1) >= -0.3)[0]  # noqa: B023
        top = body.geometry[0][body.geometry[0][:, 1].argmax()]
        first, second = (_standing(models[names[(i + step) % len(names)]], top) for step in (1, 2))
        covered = retexture(first, ("red brick", "light oak")[i % 2], i)
        edits = [
            ("add", "top", first),
            ("retexture", "top", covered),
            ("replace", "top", second),
            ("remove", "end", None),
        ]
        parts = {node.digest: node for node in (body, end, first, covered, second)}
        log = [Change(0, "add", "body", body.digest), Change(0, "add", "end", end.digest)]
        log += [Change(turn, op, slot, node and node.digest) for turn, (op, slot, node) in enumerate(edits, 1)]
        turns = [Turn(op, f"{op} the {slot}", (slot,)) for op, slot, _ in edits]
        camera = Rig.around([Mesh((host, first, second))])
        yield make_chain(
            id=f"X/{name}", host=name, family="X", turns=turns, log=log, camera=camera, load_part=parts.__getitem__
        )


def _in_unit_cube(path: Path) -> Node:
    mesh = read_mesh(path)
    return mesh.transformed(np.linalg.inv(from_unit_cube(mesh.bounds))).merged(path.stem)


def _standing(node: Node, point: np.ndarray) -> Node:
    small = replace(node, name="top").transformed(similarity(0.35))
    return moved((small,), point - (0, small.bounds[0, 1] + 0.01, 0))[0]
