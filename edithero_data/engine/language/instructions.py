"""Writes the instruction for one edit, from the states before and after it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edithero_data.engine.assembly.solids import box_gap, union_box
from edithero_data.engine.assembly.state import Assembly
from edithero_data.engine.language.references import (
    Slots,
    count_word,
    head_noun,
    is_many,
    landmarks,
    noun_phrase,
    positions,
    references,
    sided,
    twin_groups,
)
from edithero_data.engine.materials import FINISHES
from edithero_data.engine.plan import Step
from edithero_data.engine.vocabulary import ANIMALS, Label, indefinite, is_plural, plural

_REMOVE = (
    "Remove {old}.",
    "Take away {old}.",
    "Get rid of {old}.",
    "Delete {old}.",
    "Remove {old} and leave the rest as it is.",
)
_DETACH = ("Take off {old}.", "Detach {old}.")
_FASTENED = ("wheel", "limb", "panel", "fitting")  # kinds
_REPLACE = (
    "Replace {old} with {new}.",
    "Swap {old} for {new}.",
    "Exchange {old} for {new}.",
    "Put {new} in place of {old}.",
    "Take out {old} and put {new} in {its} place.",
)
_PLACE = ("Put {new} {where}.", "Place {new} {where}.", "Add {new} {where}.", "Set {new} {where}.")
_ATTACH = ("Attach {new} {where}.", "Add {new} {where}.", "Fit {new} {where}.")
_RESTORE = (
    "Put back {old} that you removed.",
    "Restore {old} that you took away earlier.",
    "Bring back {old} that you removed.",
)
_REATTACH = ("Put {old} that you removed back {where}.", "Set {old} that you took away back {where}.")
_ANY_FINISH = (
    "Retexture {old} with {finish}.",
    "Cover {old} in {finish}.",
    "Redo {old} in {finish}, keeping {its} shape.",
)
_SOLID_FINISH = (
    "Make {old} look like {finish}.",
    "Change the material of {old} to {finish}.",
    "Give {old} the look of {finish}.",
)
_FINISH = {
    **dict.fromkeys(("wood", "metal", "stone", "masonry"), _SOLID_FINISH),
    **dict.fromkeys(
        ("fabric", "leather"), ("Change the material of {old} to {finish}.", "Give {old} the look of {finish}.")
    ),
    "pattern": ("Paint {old} with {finish}.", "Decorate {old} with {finish}."),
    "paint": ("Coat {old} in {finish}.", "Give {old} a coat of {finish}."),
}


def instruction(before: Assembly, after: Assembly, step: Step, seed: str) -> str | None:
    """None if no words would pick out the edit's slots."""
    pick = random.Random(f"{seed} {step.key}").choice
    if step.op == "add":
        return _addition(before, after, step, pick)
    old = references(before).get(ordered(before, step.slots))
    if old is None:
        return None
    words = {"old": old, "its": "their" if is_many(before, step.slots) else "its"}
    if step.op == "remove":
        fastened = before.slots[step.slots[0]].label.kind in _FASTENED
        return pick(_REMOVE + _DETACH if fastened else _REMOVE).format(**words)
    assert step.choice is not None
    if step.op == "replace":
        return pick(_REPLACE).format(new=_some(step.choice.label, len(step.slots), counted=False), **words)
    finish = FINISHES.get(step.choice.finish)
    return pick(_ANY_FINISH + _FINISH.get(finish.kind if finish else "", ())).format(finish=step.choice.finish, **words)


def ordered(state: Assembly, slots: Slots) -> Slots:
    return tuple(name for name in state.slots if name in slots)


def _addition(before: Assembly, after: Assembly, step: Step, pick: Callable[[Sequence[str]], str]) -> str | None:
    slots, first = step.slots, after.slots[step.slots[0]]
    whole = replace(after, slots=after.slots | after.absent)  # to tell a piece from twins that are not there now
    twins = next(group for group in twin_groups(whole) if slots[0] in group)
    position = positions(whole, twins).get(ordered(whole, slots), "")
    if slots[0] in before.called:
        rivals = {name for name in before.called if name in before.absent and name in twins}
        if rivals == set(slots):
            old = f"the {noun_phrase(after, slots)}"
        elif position:
            old = sided(after, slots, position)
        else:
            return None
        if step.choice is not None:
            return pick(_REATTACH).format(old=old, where=_where(after, slots))
        return pick(_RESTORE).format(old=old)
    standing = all(after.beneath(name) for name in slots) and first.label.traits.mount not in ("wheel", "panel")
    standing = standing and first.label.kind != "hung"
    labels = [after.slots[name].label for name in slots]
    label = labels[0] if len(set(labels)) == 1 else Label(head_noun(labels[0].noun))
    if position and not first.arrival:
        new = sided(after, slots, position, colored=True)
    else:
        new = _some(label, len(slots), counted=True)
    if standing:
        return pick(_PLACE).format(new=new, where=_where(after, slots))
    return pick(_ATTACH).format(new=new, where=_attached(after, slots, sides=not position))


def _some(label: Label, count: int, counted: bool) -> str:
    if count == 1:
        return indefinite(label)
    many = replace(label, noun=plural(label.noun)).phrase
    return f"{count_word(count)} {many}" if counted and not is_plural(label.noun) else many


def _holder(state: Assembly, slots: Slots) -> str:
    names = [name for slot in slots for name in state.holders(slot) if name not in slots] or [state.anchor]
    return max(names, key=lambda name: (names.count(name), state.slots[name].solid.box[1, 1]))


def _called(state: Assembly, slot: str) -> str:
    if slot != state.anchor:
        return references(state).get((slot,)) or f"one of the {plural(state.slots[slot].label.noun)}"
    noun = state.slots[slot].label.noun
    return f"the {state.host.noun if noun == 'body' else noun}"


def _own_height(state: Assembly) -> float:
    """A little under the top of the host's own fittings: a flat bed is no roof if a cab rises beside it."""
    fittings = [o.solid for o in (state.slots | state.absent).values() if o.label.kind == "fitting"]
    return float(union_box([state.slots[state.anchor].solid, *fittings])[1, 1]) - 0.1 * state.diagonal


def _where(state: Assembly, slots: Slots) -> str:
    """Where standing parts are: on what, and near what."""
    holder = _holder(state, slots)
    support, box = state.slots[holder].solid, union_box(state.solids(slots))
    summit = support.box[1, 1] - box[0, 1] < 0.1 * support.size[1] and support.box[1, 1] > _own_height(state)
    place = f"on {_called(state, holder)}"
    if state.slots[slots[0]].label.kind == "hat" and holder == state.anchor:
        return f"on top of {_called(state, holder)}"
    if holder == state.anchor and state.host.kind in ANIMALS:
        return f"on the {state.host.noun}'s back"
    if holder == state.anchor and state.host.kind == "boat":
        place = f"on the {state.host.traits.top}"
    elif holder == state.anchor and summit and state.host.kind not in ("ground", "seat", "table", "wagon"):
        place = f"on {'the ' + state.host.traits.top if state.host.traits.top else 'top'} of {_called(state, holder)}"
    if len(slots) > 1 or (box[1] - box[0])[[0, 2]].max() > 0.6 * support.size[[0, 2]].max():
        return place
    solid = state.slots[slots[0]].solid
    company = [
        name
        for name, other in state.slots.items()
        if name not in (holder, *slots) and holder in state.beneath(name) and other.solid.box[1, 1] > box[0, 1]
    ]
    named = {one[0]: phrase for one, phrase in references(state).items() if len(one) == 1 and "nearest" not in phrase}
    named |= landmarks(state, ())
    beside = [(box_gap(solid, state.slots[name].solid), phrase) for name, phrase in named.items() if name in company]
    if beside and min(beside)[0] < 0.12 * state.diagonal:
        return f"{place}, next to {min(beside)[1]}"
    offset = (solid.centre - support.centre) / (support.size + 1e-30) * (1, 0, 1)
    if np.abs(offset).max() < 0.1:
        return f"{place}, in the middle"
    if state.front is not None:
        ahead, left = offset @ state.front, offset @ np.cross((0, 1, 0), state.front)
        if abs(ahead) >= abs(left):
            return f"{place}, towards the {'front' if ahead > 0 else 'back'}"
        if state.host.traits.sides == "own":
            return f"{place}, on its {'left' if left > 0 else 'right'} side"
        return f"{place}, on the {'right' if left > 0 else 'left'} as you face it"
    for twins in twin_groups(state):
        near = [name for name in twins if box_gap(solid, state.slots[name].solid) < 0.06 * state.diagonal]
        if len(twins) > 1 and slots[0] not in twins and set(near) & set(company):
            return f"{place}, next to one of the {plural(head_noun(state.slots[near[0]].label.noun))}"
    return f"{place}, near the edge" if np.abs(offset).max() > 0.28 else place


def _attached(state: Assembly, slots: Slots, sides: bool) -> str:
    """What hanging parts are fixed to, and on which side of it."""
    holder = _holder(state, slots)
    support = state.slots[holder].solid
    offset = (union_box(state.solids(slots)).mean(0) - support.centre) / (support.size + 1e-30)
    side = ""
    if state.slots[slots[0]].label.kind == "hung":
        solid = state.slots[slots[0]].solid
        across = state.front is not None and solid.size @ np.abs(state.front) < solid.size[[0, 2]].max()
        side = f"the {('front' if offset @ state.front > 0 else 'back') if across else 'side'} of "
    elif sides and len(slots) == 1 and np.abs(offset).max() > 0.3:
        if np.abs(offset).argmax() == 1 or offset[1] > 0.42:
            side = "the top of " if offset[1] > 0 else "the underside of "
        elif state.front is not None:
            ahead = offset @ state.front
            side = (
                "the side of " if abs(ahead) < np.abs(offset).max() else f"the {'front' if ahead > 0 else 'back'} of "
            )
    called = _called(state, holder)
    if holder == state.anchor and not sides and state.host.traits.sides == "own":
        called = f"the {state.slots[holder].label.noun}"  # the part's own phrase may have named the host already
    return f"to {side}{called}"
