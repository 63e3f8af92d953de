"""A chain's states, and the log that comparing consecutive states gives."""

import re
from collections.abc import Collection

import numpy as np

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.dataset.chain import Change
from edithero_data.mesh import Node
from edithero_data.sources.official.parts import parse_glb
from edithero_data.sources.official.release import Release

NodesBySlot = dict[str, Node]
_STATE = re.compile(r"turn\d+\.glb").fullmatch


def read_states(release: Release, id: str, turns: int | None, warnings: list[str]) -> list[NodesBySlot]:
    """States 0 to `turns`, or as many as there are. Equal nodes share their arrays."""
    files = release.files("states", id, _STATE)
    if turns is None or len(files) <= turns:
        files |= release.files("states", id, lambda name: _STATE(name) and name not in files, thorough=True)
    if turns is None:
        turns = max(len(files) - 1, 0)
    if not turns:
        raise EditHeroError("it has no turns.")
    names = [f"turn{turn:02d}.glb" for turn in range(turns + 1)]
    if missing := [name for name in names if name not in files]:
        raise EditHeroError(f"the state data/states/{id}/{missing[0]} is missing.")
    if extra := sorted(files.keys() - set(names)):
        raise EditHeroError(f"turn counts disagree: data/chains.json has {turns} turns, but there is a {extra[-1]}.")
    distinct: dict[str, Node] = {}
    states = []
    for name in names:
        slots: NodesBySlot = {}
        try:
            mesh = parse_glb(files.pop(name), lambda path: release.files("states", id, path.__eq__).get(path))
        except MeshError as error:
            raise MeshError(f"{name}: {error}.") from error
        for warning in mesh.warnings:
            if warning not in warnings:
                warnings.append(warning)
        for node in mesh.nodes:  # a name is a slot, so nodes that repeat one are pieces of it
            slots[node.name] = (
                Node(node.name, slots[node.name].primitives + node.primitives) if node.name in slots else node
            )
        states.append({slot: distinct.setdefault(node.digest, node) for slot, node in slots.items()})
    return states


def changed_slots(before: NodesBySlot, after: NodesBySlot) -> list[str]:
    """The slots that a turn must have named. One that only moved counts only if nothing else changed."""
    edited, moved = [], []
    for slot in before | after:
        old, new = before.get(slot), after.get(slot)
        if old is None or new is None or (old is not new and not _same_but_for_place(old, new)):
            edited.append(slot)
        elif old is not new and not np.array_equal(old.geometry[0], new.geometry[0]):
            moved.append(slot)
    return edited or moved


def derive_changes(turn: int, op: str, named: Collection[str], before: NodesBySlot, after: NodesBySlot) -> list[Change]:
    """The rows that turn `before` into `after`, order included."""
    # Replaying puts a new slot last, so from the first slot out of order on, each is taken out and put back.
    kept = iter([slot for slot in before if slot in after])
    in_order = {slot for slot in after if slot in kept}
    changes = []
    for slot in (slot for slot in before if slot not in in_order):
        changes.append(Change(turn, "remove" if slot not in after else "move", slot))
    for slot, node in after.items():
        if slot not in before:
            changes.append(Change(turn, "replace" if op == "replace" and slot in named else "add", slot, node.digest))
        elif before[slot] is not node and slot in named:
            changes.append(Change(turn, "retexture" if op == "retexture" else "replace", slot, node.digest))
        elif before[slot] is not node or slot not in in_order:
            changes.append(Change(turn, "move", slot, node.digest))
    return changes


def _same_but_for_place(old: Node, new: Node) -> bool:
    return len(old.primitives) == len(new.primitives) and all(
        a.material.digest == b.material.digest
        and np.array_equal(a.faces, b.faces)
        and np.array_equal(a.uvs, b.uvs)
        and np.array_equal(a.colors, b.colors)  # type: ignore[arg-type]
        for a, b in zip(old.primitives, new.primitives)
    )
