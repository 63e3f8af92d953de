"""A chain as editable data: the host's slots, and each edit with the candidates that it was chosen from."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain, Pose
from edithero_data.engine.vocabulary import Label

Vector = tuple[float, ...]
Operation = Literal["add", "remove", "replace", "retexture"]


@dataclass(frozen=True)
class Credit:
    """Where a part came from."""

    source: str  # the model's path within its folder
    author: str | None = None
    license: str | None = None
    category: str | None = None


@dataclass(frozen=True)
class Slot:
    """One of the host's own pieces, where the artist put it."""

    name: str
    parts: tuple[str, ...]  # several once slots have been merged
    label: Label
    anchor: bool = False
    present: bool = True  # false for a piece that an assembly chain has yet to add


@dataclass(frozen=True)
class Choice:
    """What an edit puts in its slots. `parts`, `poses` and `bases` hold one value per slot, or none."""

    label: Label
    parts: tuple[str, ...] = ()
    poses: tuple[Pose, ...] = ()  # for a part that is put back, the move from where it was
    credit: Credit | None = None
    finish: str = ""  # on a retexture, with the parts that were covered as `bases`
    bases: tuple[str, ...] = ()
    seed: int | None = None  # of the finish's picture


@dataclass(frozen=True)
class Adjustment:
    shift: Vector = (0.0, 0.0, 0.0)  # in host diagonals
    rotate: Vector = (0.0, 0.0, 0.0)  # degrees about x, y and z
    scale: float = 1.0


@dataclass(frozen=True)
class Step:
    """One turn. An addition without a choice of parts brings back what its slots held, or the host's own pieces."""

    key: int  # stays the same when other turns are dropped, and seeds the wording
    op: Operation
    slots: tuple[str, ...]
    choice: Choice | None = None
    alternatives: tuple[Choice, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    wording: str | None = None  # a person's instruction, which replaces the engine's

    def __post_init__(self) -> None:
        if self.choice is None and self.op in ("replace", "retexture"):
            raise ValueError(f"a step that does a {self.op} needs a choice")
        for choice in filter(None, (self.choice, *self.alternatives)):
            if {len(choice.parts), len(choice.poses), len(choice.bases)} - {0, len(self.slots)}:
                raise ValueError("a choice needs one part, pose and base for each slot, or none")


@dataclass(frozen=True)
class Plan:
    """Stored as JSON in `Chain.details`. These classes both write and validate it."""

    id: str
    host: str
    family: str
    split: str
    label: Label
    credit: Credit
    front: Vector | None
    start: tuple[Slot, ...]
    azimuth: float = 35.0  # of view 0
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, chain: Chain) -> "Plan":
        """The plan that a chain was built from."""
        try:
            return msgspec.json.decode(chain.details or "{}", type=cls)
        except msgspec.DecodeError as error:
            raise EditHeroError(
                f"Chain {chain.id} has no plan to repair: it was not made by `edithero build`, or is damaged ({error})."
            ) from error

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()
