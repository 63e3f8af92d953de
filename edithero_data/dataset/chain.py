"""Chains, their turns and logs, and the states replayed from them."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh import Mesh, Node, to_glb
from edithero_data.render.cameras import Rig

if TYPE_CHECKING:
    import trimesh

OPERATIONS = ("add", "remove", "replace", "retexture")
FAMILIES = {
    "A": "addition",
    "M": "material",
    "R": "removal",
    "P": "replacement",
    "G": "geometry",
    "X": "geometry and material",
}
Pose = tuple[float, ...]  # a 4x4 matrix row by row, from the part's coordinates to the chain's


def as_pose(matrix: np.ndarray) -> Pose:
    return tuple(np.asarray(matrix, np.float64).reshape(16).tolist())


@dataclass(frozen=True)
class Change:
    """One row of the log. It puts a posed part in a slot, or empties the slot if `part` is None."""

    turn: int  # 0 builds the host
    op: str  # one of OPERATIONS, or "move" for a slot that changed without being named
    slot: str
    part: str | None = None  # Node.digest of the part
    pose: Pose | None = None  # None is the identity
    material: str | None = None  # the name of the finish that a retexture gave; its texture is inside the part
    source_part: str | None = None  # for imports: the library part that the authors placed, and its pose
    source_pose: Pose | None = None
    record: str | None = None  # JSON: the authors' original record, or how the engine chose this change


@dataclass(frozen=True)
class Turn:
    """One edit."""

    op: str
    instruction: str
    slots: tuple[str, ...]  # the named slots, which define the edit region
    instruction_zh: str | None = None
    state_hash: str = ""  # of the state after this turn; `make_chain` fills it in


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """The true model after a turn."""

    chain: "Chain"
    turn: int
    slots: dict[str, Change]  # in order; each value's `part`, `pose` and `material` say what the slot holds

    def __repr__(self) -> str:
        return f"State({self.chain.id!r}, turn={self.turn}, slots={list(self.slots)})"

    def _repr_png_(self) -> bytes:
        from edithero_data.render.notebook import views_png

        return views_png(self.mesh, self.chain.camera)

    @cached_property
    def mesh(self) -> Mesh:
        """One node per slot, named after it, in the chain's frame."""
        return Mesh(tuple(self.chain.node(change) for change in self.slots.values()))

    @property
    def hash(self) -> str:
        """Computed from the rebuilt arrays, for comparison with the stored one."""
        return mesh_hash(self.mesh)

    def to_glb(self) -> bytes:
        """The bytes of a self-contained GLB file, with one node per slot."""
        return to_glb(self.mesh)

    def to_trimesh(self) -> "trimesh.Scene":
        """A `trimesh.Scene` with one node per slot."""
        from edithero_data.mesh.trimesh_io import to_trimesh

        return to_trimesh(self.mesh)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Listing:
    """What a dataset says about a chain without its log or meshes: one row of the `chains` config."""

    id: str  # "<family>/<name>"
    host: str
    family: str  # a key of FAMILIES
    turns: tuple[Turn, ...]  # turn t is turns[t - 1]
    camera: Rig
    split: str = "test"
    category: str | None = None
    license: str | None = None
    reviewed: bool = False  # a person accepted every turn
    sources: tuple[str, ...] = ()  # source objects that it draws on, besides those of the parts in its log
    details: str | None = None  # JSON: provenance and attribution, or the engine's notes
    box: tuple[float, ...] = ()  # the lowest and then the highest corner of the box around all states
    start_hash: str = ""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r}, host={self.host!r}, turns={len(self)})"

    def __len__(self) -> int:
        return len(self.turns)

    @property
    def state_hashes(self) -> list[str]:
        """The stored hashes of states 0 to T."""
        return [self.start_hash, *(turn.state_hash for turn in self.turns)]

    @cached_property
    def hash(self) -> str:
        """Covers the states, operations, named slots, instructions and cameras. Results are matched by it."""
        camera = asdict(self.camera)
        numbers = [*camera.pop("frame_center"), *(v for v in camera.values() if not isinstance(v, str))]
        turns = [[turn.op, turn.instruction, sorted(turn.slots)] for turn in self.turns]
        return _digest([self.state_hashes, turns, [float(v).hex() for v in numbers], self.camera.normalize])

    def looks_like(self, other: "Listing") -> bool:
        """Whether one's renders and masks hold for the other. They are stale once this is false."""
        same_slots = [turn.slots for turn in self.turns] == [turn.slots for turn in other.turns]
        return same_slots and self.state_hashes == other.state_hashes and self.camera == other.camera


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Chain(Listing):
    """A host and its edits. `len(chain)` counts the turns, and `chain.state(t)` rebuilds the model after turn t.

    Example:
        >>> chain = edithero_data.load("edithero")["G/wagon_s0"]
        >>> for number, turn in enumerate(chain.turns, 1):
        ...     print(turn.instruction, chain.state(number).mesh.triangle_count)
    """

    log: tuple[Change, ...]
    load_part: Callable[[str], Node]
    _nodes: dict[Change, Node] = field(default_factory=dict, init=False)

    def _repr_html_(self) -> str:
        from edithero_data.render.notebook import strip_html

        note = f"{len(self)} turns, {FAMILIES.get(self.family, self.family)}"
        return strip_html(self.id, note, ((s.mesh, caption(self, s.turn)) for s in self.states()), self.camera)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_nodes": {}}

    def state(self, turn: int) -> State:
        """The true model after some edits.

        Args:
            turn: How many edits have been made, from 0 for the host to `len(chain)`.

        Returns:
            The state. Its parts are read when `mesh` is first used.

        Example:
            >>> glb = chain.state(1).to_glb()
        """
        if not 0 <= turn <= len(self):
            raise EditHeroError(f"Chain {self.id} has turns 0 to {len(self)}, not {turn}.")
        slots: dict[str, Change] = {}
        for change in self.log:
            if change.turn <= turn:
                if change.part is None:
                    del slots[change.slot]
                else:
                    slots[change.slot] = change
        return State(self, turn, slots)

    def states(self) -> Iterator[State]:
        """Every state in order, from the host to the last."""
        return (self.state(turn) for turn in range(len(self) + 1))

    def changed_slots(self, turn: int) -> set[str]:
        """The slots that a turn names, and any that it moves without naming them."""
        return {*self.turns[turn - 1].slots, *(change.slot for change in self.log if change.turn == turn)}

    def node(self, change: Change) -> Node:
        """The posed part. States of one Chain object share it, so work per node can be keyed by identity."""
        if change not in self._nodes:
            assert change.part is not None
            node = Node(change.slot, self.load_part(change.part).primitives)
            posed = node if change.pose is None else node.transformed(np.reshape(change.pose, (4, 4)))
            self._nodes.setdefault(change, posed)  # threads that race all get the first one
        return self._nodes[change]


def mesh_hash(mesh: Mesh) -> str:
    return _digest([[node.name, node.digest] for node in mesh.nodes])


def caption(chain: Chain, turn: int) -> str:
    return f"{turn}. {chain.turns[turn - 1].instruction}" if turn else "Start"


def make_chain(*, id: str, turns: Sequence[Turn], log: Sequence[Change], **fields: Any) -> Chain:
    """Replay a log, and return the chain with its state hashes and box filled in. `fields` are Chain's."""
    check_chain_id(id)
    draft = Chain(id=id, turns=tuple(turns), log=tuple(log), **fields)
    states = list(draft.states())
    for turn, before, after in zip(turns, states, states[1:]):
        if turn.op not in OPERATIONS:
            raise EditHeroError(f"Chain {id}, turn {after.turn}: unknown operation {turn.op!r}.")
        if unknown := [slot for slot in turn.slots if slot not in before.slots and slot not in after.slots]:
            raise EditHeroError(f"Chain {id}, turn {after.turn}: names {unknown[0]!r}, which is in neither state.")
    corners = np.concatenate([node.bounds for state in states for node in state.mesh.nodes] or [np.zeros((1, 3))])
    box = np.array([corners.min(0), corners.max(0)])
    if not 0 < (box[1] - box[0]).max() < np.inf:
        raise EditHeroError(f"Chain {id} has no extent: its states are empty or a single point.")
    hashed = tuple(replace(turn, state_hash=state.hash) for turn, state in zip(turns, states[1:]))
    chain = replace(draft, turns=hashed, start_hash=states[0].hash, box=tuple(box.ravel().tolist()))
    chain._nodes.update(draft._nodes)
    return chain


def is_plain_path(path: str) -> bool:
    """Whether a path with forward slashes stays below the folder that it is joined to, on every system."""
    pieces = path.split("/")
    return all(p not in ("", ".", "..") and p == p.strip() for p in pieces) and not any(
        c in "\\:" or c < " " for c in path
    )


def check_chain_id(id: str) -> None:
    """Ids become paths, so they must not be able to leave a folder."""
    if not is_plain_path(id):
        raise EditHeroError(f"{id!r} cannot be a chain id: it must be a plain relative path, such as G/wagon_s0.")


def turn_file(chain_id: str, turn: int) -> str:
    """Where a submission or an export keeps a turn, relative to its root."""
    check_chain_id(chain_id)
    return f"{chain_id}/turn{turn:02d}.glb"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
