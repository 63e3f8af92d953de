"""The list of starter models. Decorating a function adds the model that it makes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from edithero_data.mesh import Mesh, Node, Primitive

Part = list[Primitive]
Maker = TypeVar("Maker", bound=Callable)


@dataclass(frozen=True)
class StarterModel:
    """One file of the starter library."""

    name: str  # of its file, and so of a host's chains
    caption: str
    role: str  # host or prop
    split: str
    make: Callable[[], Mesh]


MODELS: list[StarterModel] = []


def prop(caption: str, split: str = "test") -> Callable[[Callable[[], Part]], Callable[[], Part]]:
    """Register a function that makes one library part, standing on the origin. Its caption ends in its noun."""

    def register(function: Callable[[], Part]) -> Callable[[], Part]:
        made = cache(function)  # hosts are furnished with props
        name = caption.replace(" ", "_")
        MODELS.append(StarterModel(name.replace("'", ""), caption, "prop", split, lambda: _mesh({name: made()})))
        return made

    return register


def host(caption: str, split: str = "test") -> Callable[[Maker], Maker]:
    """Register a function that makes a host's parts by name. Only a test host may use test props."""

    def register(function: Maker) -> Maker:
        MODELS.append(StarterModel(function.__name__, caption, "host", split, lambda: _mesh(function())))
        return function

    return register


def _mesh(parts: dict[str, Part]) -> Mesh:
    return Mesh(tuple(Node(name, tuple(part)) for name, part in parts.items()))
