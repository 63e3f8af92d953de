"""A state as the engine sees it: what each slot holds, what touches what, and what has happened so far."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from edithero_data.engine.assembly.solids import Solid, box_gap, contact, gap, union_box
from edithero_data.engine.plan import Credit, Vector
from edithero_data.engine.vocabulary import Label
from edithero_data.geometry.contacts import TOUCH, ContactFrame, contact_frame
from edithero_data.mesh import Mesh, Node

Link = frozenset[str]


@dataclass(frozen=True, eq=False)
class Occupant:
    part: str
    pose: np.ndarray | None  # None for the host's own piece where the artist put it
    solid: Solid  # posed
    label: Label
    credit: Credit
    finish: str = ""
    arrival: str = ""  # "add" or "replace" if an edit chose this part
    edited: int = 0  # the last turn that named its slot


@dataclass(frozen=True, eq=False)
class Assembly:
    host: Label
    front: Vector | None
    diagonal: float  # of the whole host
    anchor: str
    slots: dict[str, Occupant]
    links: frozenset[Link]  # the contact graph
    bridges: frozenset[Link]  # join pieces that the artist left floating to their nearest neighbours
    absent: dict[str, Occupant] = field(default_factory=dict)  # removed, or yet to be assembled
    called: dict[str, str] = field(default_factory=dict)  # what the instruction that removed a slot called it
    turn: int = 0
    memo: dict[Any, Any] = field(default_factory=dict, init=False)  # work that depends only on this state

    @classmethod
    def of(cls, host: Label, front: Vector | None, slots: dict[str, Occupant]) -> "Assembly":
        """The whole host. The first slot is its anchor."""
        solids = {name: occupant.solid for name, occupant in slots.items()}
        diagonal = float(np.linalg.norm(np.diff(union_box(list(solids.values())), axis=0)))
        links = {
            Link((a, b)) for a, b in combinations(slots, 2) if gap(solids[a], solids[b], TOUCH * diagonal) < np.inf
        }
        state = cls(host, front, diagonal, next(iter(slots)), slots, frozenset(links), frozenset())
        while loose := [name for name in slots if name not in state.depths]:
            pairs = sorted((box_gap(solids[a], solids[b]), a, b) for a in loose for b in state.depths)[:4]
            _, a, b = min(pairs, key=lambda pair: gap(solids[pair[1]], solids[pair[2]], diagonal))
            state = replace(state, bridges=state.bridges | {Link((a, b))})
        return state

    @property
    def tolerance(self) -> float:
        return TOUCH * self.diagonal

    @cached_property
    def mesh(self) -> Mesh:
        return Mesh(tuple(Node(name, occupant.solid.node.primitives) for name, occupant in self.slots.items()))

    @cached_property
    def box(self) -> np.ndarray:
        return union_box(self.solids(self.slots))

    def solids(self, names: Iterable[str]) -> list[Solid]:
        return [self.slots[name].solid for name in names]

    def neighbours(self, slot: str) -> list[str]:
        return [name for name in self.slots if Link((slot, name)) in self.links or Link((slot, name)) in self.bridges]

    @cached_property
    def depths(self) -> dict[str, int]:
        """How many contacts away from the anchor each attached slot is."""
        depths, queue = {self.anchor: 0}, [self.anchor]
        for slot in queue:
            for name in self.neighbours(slot):
                if name not in depths:
                    depths[name] = depths[slot] + 1
                    queue.append(name)
        return depths

    def holders(self, slot: str) -> list[str]:
        """What a slot rests on, or else its neighbours on the way to the anchor."""
        nearer = [name for name in self.neighbours(slot) if self.depths.get(name, np.inf) < self.depths.get(slot, 0)]
        return self.beneath(slot) or nearer

    def beneath(self, slot: str) -> list[str]:
        """The neighbours that a slot rests on."""
        if ("beneath", slot) not in self.memo:
            names = [] if slot == self.anchor else self.neighbours(slot)
            heads = [name for name, other in (self.slots | self.absent).items() if other.label.noun == "head"]
            if heads and self.slots[slot].label.kind == "hat":  # a helmet comes down around what carries it
                self.memo["beneath", slot] = [name for name in names if name in heads]
            else:
                self.memo["beneath", slot] = [name for name in names if self._rests(*self.solids((slot, name)))]
        return self.memo["beneath", slot]

    def _rests(self, upper: Solid, lower: Solid) -> bool:
        points = contact(upper, lower, self.tolerance)
        if not len(points) or upper.box[0, 1] < lower.box[0, 1] + 0.02 * lower.size[1]:
            return False
        low = np.median(points[:, 1]) < upper.box[0, 1] + max(0.3 * upper.size[1], 1.5 * self.tolerance)
        over = (np.abs(upper.centre - lower.centre) < lower.size / 2)[[0, 2]].all()
        return bool(low and over)

    def frame(self, slot: str) -> ContactFrame | None:
        """None if nothing holds the slot. A floating piece meets its holder where it comes nearest."""
        solid = self.slots[slot].solid
        for reach in (1, 3, 6):
            found = [contact(solid, other, reach * self.tolerance) for other in self.solids(self.holders(slot))]
            points = np.concatenate([np.zeros((0, 3)), *found])
            if len(points) >= 3:
                return contact_frame(points, solid.samples.mean(0))
        return None

    def metres(self, length: float) -> float:
        """What a length here would be on the real thing; 0 if the host's usual size is not known."""
        return length * self.host.metres / float(self.slots[self.anchor].solid.size.max())

    def without(self, names: Collection[str]) -> "Assembly":
        return replace(
            self,
            slots={name: occupant for name, occupant in self.slots.items() if name not in names},
            links=frozenset(link for link in self.links if link.isdisjoint(names)),
            bridges=frozenset(link for link in self.bridges if link.isdisjoint(names)),
            absent=self.absent | {name: self.slots[name] for name in names},
        )

    def with_(self, placed: dict[str, Occupant]) -> "Assembly":
        """Fill or refill slots, and find their contacts afresh."""
        slots = self.slots | placed
        links = {link for link in self.links if link.isdisjoint(placed)}
        for name, occupant in placed.items():
            for other in slots.keys() - {name}:
                if gap(occupant.solid, slots[other].solid, self.tolerance) < np.inf:
                    links.add(Link((name, other)))
        bridges = frozenset(link for link in self.bridges if link.isdisjoint(placed))
        absent = {name: occupant for name, occupant in self.absent.items() if name not in placed}
        return replace(self, slots=slots, links=frozenset(links), bridges=bridges, absent=absent)

    def stranded_in(self, after: "Assembly") -> list[str]:
        """The slots that were attached or resting on something here, and no longer are."""
        changed = {name for name in self.slots if name not in after.slots or after.slots[name] is not self.slots[name]}
        kept = [name for name in self.depths if name not in changed]
        unsteady = [name for name in kept if changed & set(self.neighbours(name)) and self.beneath(name)]
        lost = {name for name in unsteady if not after.beneath(name)}
        lost |= {name for name in kept if self._fixed_to_building(name) and not after._fixed_to_building(name)}
        return [name for name in kept if name not in after.depths or name in lost]

    def _fixed_to_building(self, slot: str) -> bool:
        """A chimney or a mill wheel belongs to its building even where it reaches the ground."""
        attachment = self.slots[slot].label.kind in ("rooftop", "wheel", "panel", "fitting")
        return attachment and any(self.slots[name].label.kind == "building" for name in self.neighbours(slot))
