"""What each turn of a chain is: its operation, its instruction and the slots that it names.

All of this goes into the chain's hash. So the recipe is asked only where the index leaves a doubt, and is then read
even by an import that otherwise skips it.
"""

import re
from collections.abc import Callable

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import OPERATIONS, Turn
from edithero_data.mesh import Mesh
from edithero_data.sources.official.recipes import Recipe, operation
from edithero_data.sources.official.release import Json, json_of
from edithero_data.sources.official.states import NodesBySlot, changed_slots

# The index's word for a retexture is not documented.
_RETEXTURE = re.compile(r"tex|material|colou?r|paint|appearance")


def turn_count(entry: Json) -> int | None:
    """From the chain's entry in the index; None if that does not say."""
    counts: dict[str, int] = {key: len(entry[key]) for key in ("instructions", "operations") if key in entry}
    if entry.get("n_turns") is not None:
        counts = {"n_turns": int(entry["n_turns"])} | counts
    if len(set(counts.values())) > 1:
        raise EditHeroError(f"turn counts disagree: {', '.join(f'{name} {n}' for name, n in counts.items())}.")
    return next(iter(counts.values()), None)


def named_slots(masks_json: bytes | None, turns: int, warnings: list[str]) -> list[tuple[str, ...]] | None:
    """Each turn's slots by masks.json, or None if the file is absent or of no use."""
    try:
        if (masks := json_of(masks_json, "masks.json", dict)) is None:
            return None
        named = [tuple(dict.fromkeys(turn["nodes"])) for turn in masks["turns"]]
        if len(named) == turns:
            return named
        fault = f"masks.json has {len(named)} turns, not {turns}"
    except EditHeroError as error:
        fault = str(error).rstrip(".")
    except (KeyError, TypeError):
        fault = "masks.json does not have the expected form"
    warnings.append(f"{fault}, so its edit regions may differ from the authors'")
    return None


def read_turns(
    entry: Json,
    states: list[NodesBySlot],
    named: list[tuple[str, ...]] | None,
    recipe: Callable[[], Recipe],
    warnings: list[str],
) -> list[Turn]:
    """`named` is from `named_slots`. `recipe` is called only if it is needed."""
    chinese = next((v for k, v in entry.items() if isinstance(v, list) and re.search(r"_(zh|cn)$|chinese", k)), None)
    if chinese and len(chinese) != len(states) - 1:
        warnings.append(f"the index has {len(chinese)} Chinese instructions for {len(states) - 1} turns; none was used")
        chinese = None
    turns = []
    for number, (before, after) in enumerate(zip(states, states[1:]), 1):
        slots = () if named is None else tuple(slot for slot in named[number - 1] if slot in before or slot in after)
        if named and (unknown := [slot for slot in named[number - 1] if slot not in slots]):
            warnings.append(f"masks.json names {unknown[0]!r} in turn {number}, which is in neither state")
        if named is None or (unknown and not slots):
            # The nodes that changed, less those that the recipe shows were only carried along.
            targets = [slot for slot in recipe().targets(number) if before.get(slot) is not after.get(slot)]
            slots = tuple(targets or changed_slots(before, after))
        if not slots:
            warnings.append(f"turn {number} names no slot, so its edit region is empty")

        word = entry["operations"][number - 1] if "operations" in entry else None
        op = _operation_named(word)
        if op is None and (records := recipe().records[number]):
            op = operation(records[-1])
        elif op is None:
            op = _operation_seen(slots, before, after)
            warnings.append(f"turn {number} has the unknown operation {word!r}; its states show {op!r}")

        text = entry["instructions"][number - 1] if "instructions" in entry else recipe().label(number, "instruction")
        if not text or not isinstance(text, str):
            raise EditHeroError(f"turn {number} has no instruction.")
        turns.append(Turn(op, text, slots, str(chinese[number - 1]) if chinese and chinese[number - 1] else None))
    return turns


def _operation_named(word: object) -> str | None:
    word = str(word).strip().lower()
    if word in OPERATIONS:
        return word
    return "retexture" if _RETEXTURE.search(word) else None


def _operation_seen(slots: tuple[str, ...], before: NodesBySlot, after: NodesBySlot) -> str:
    old, new = (Mesh(tuple(state[slot] for slot in slots if slot in state)) for state in (before, after))
    if not old.nodes or not new.nodes:
        return "remove" if old.nodes else "add"
    # A retexture keeps the triangles, though new seams may split and reorder the vertices.
    corners = [np.sort(positions[faces].reshape(-1, 3), 0) for positions, faces in (old.geometry, new.geometry)]
    side = np.ptp(corners[0], axis=0).max()
    same = corners[0].shape == corners[1].shape and np.allclose(corners[0], corners[1], rtol=0, atol=1e-4 * side)
    return "retexture" if same else "replace"
