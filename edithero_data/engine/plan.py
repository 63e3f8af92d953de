"""A chain as editable data: the host's slots, and each edit with the candidates that it was chosen from."""

import json
from dataclasses import asdict, dataclass, fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain, Pose
from edithero_data.engine.vocabulary import Label

Vector = tuple[float, ...]
Record = TypeVar("Record")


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


@dataclass(frozen=True)
class Adjustment:
    shift: Vector = (0.0, 0.0, 0.0)  # in host diagonals
    rotate: Vector = (0.0, 0.0, 0.0)  # degrees about x, y and z
    scale: float = 1.0


@dataclass(frozen=True)
class Step:
    """One turn. An addition without a choice of parts brings back what its slots held, or the host's own pieces."""

    key: int  # stays the same when other turns are dropped, and seeds the wording
    op: str
    slots: tuple[str, ...]
    choice: Choice | None = None
    alternatives: tuple[Choice, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    wording: str | None = None  # a person's instruction, which replaces the engine's


@dataclass(frozen=True)
class Plan:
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
        details = json.loads(chain.details or "{}")
        if "start" not in details or "steps" not in details:
            raise EditHeroError(f"Chain {chain.id} was not made by `edithero build`, so it has no plan to repair.")
        return from_data(cls, details)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Plan":
        return from_data(cls, json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))


def from_data(kind: type[Record], data: Any) -> Record:
    """Rebuild nested dataclasses and tuples from the JSON of `dataclasses.asdict`."""
    value: Any = data
    if data is not None and get_origin(kind) is UnionType:
        value = from_data(get_args(kind)[0], data)
    elif data is not None and get_origin(kind) is tuple:
        value = tuple(from_data(get_args(kind)[0], item) for item in data)
    elif data is not None and is_dataclass(kind):
        hints = _HINTS.get(kind) or _HINTS.setdefault(kind, get_type_hints(kind))
        value = kind(**{field.name: from_data(hints[field.name], data[field.name]) for field in fields(kind)})
    result: Record = value
    return result


_HINTS: dict[type, dict[str, Any]] = {}
