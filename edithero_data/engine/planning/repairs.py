"""What a reviewer can do to a plan. Each function returns a new plan, for `replay` to rebuild and recheck."""

import math
from collections.abc import Sequence
from dataclasses import replace

from edithero_data.core.errors import EditHeroError
from edithero_data.engine.plan import Adjustment, Plan, Step
from edithero_data.engine.vocabulary import Label, kind_of, slug

LONGEST_TEXT = 500
LONGEST_NAME = 40


def adjust(
    plan: Plan,
    turn: int,
    shift: Sequence[float] = (0, 0, 0),
    rotate: Sequence[float] = (0, 0, 0),
    scale: float = 1.0,
) -> Plan:
    """Move the part that a turn places. `shift` is in host diagonals, and `rotate` in degrees about x, y and z."""
    step = _step(plan, turn)
    if step.op not in ("add", "replace"):
        raise EditHeroError(f"Turn {turn} places no part, so there is nothing to move.")
    numbers = [*shift, *rotate, scale]
    if len(shift) != 3 or len(rotate) != 3 or not all(map(math.isfinite, numbers)):
        raise EditHeroError("A shift and a rotation are three finite numbers each, and a scale is one.")
    if not 0.1 <= scale <= 10 or max(map(abs, shift)) > 2:
        raise EditHeroError("Scale by 0.1 to 10, and shift by at most 2 diagonals.")
    change = Adjustment(tuple(map(float, shift)), tuple(map(float, rotate)), float(scale))
    return _with_step(plan, turn, replace(step, adjustments=(*step.adjustments, change)))


def swap(plan: Plan, turn: int, alternative: int) -> Plan:
    """Use one of a turn's other candidates. The present choice takes its place in the list."""
    step = _step(plan, turn)
    if step.choice is None or not 0 <= alternative < len(step.alternatives):
        raise EditHeroError(f"Turn {turn} has {len(step.alternatives)} other candidates, numbered from 0.")
    others = list(step.alternatives)
    choice, others[alternative] = others[alternative], step.choice
    return _with_step(
        plan, turn, replace(step, choice=choice, alternatives=tuple(others), adjustments=(), wording=None)
    )


def drop(plan: Plan, turn: int) -> Plan:
    _step(plan, turn)
    if len(plan.steps) == 1:
        raise EditHeroError("A chain needs at least one turn.")
    return replace(plan, steps=plan.steps[: turn - 1] + plan.steps[turn:])


def reword(plan: Plan, turn: int, text: str) -> Plan:
    """Empty text gives the wording back to the engine."""
    if len(text) > LONGEST_TEXT:
        raise EditHeroError(f"An instruction has at most {LONGEST_TEXT} characters.")
    return _with_step(plan, turn, replace(_step(plan, turn), wording=" ".join(text.split()) or None))


def rename_slot(plan: Plan, slot: str, noun: str) -> Plan:
    """Change what a slot, and the part that it first holds, are called."""
    noun, anchor = _noun(noun), any(own.anchor and own.name == slot for own in plan.start)
    _check_slots(plan, [slot], _names(plan))
    name = slot if anchor else _free_name(plan, noun, {slot})
    start = tuple(
        replace(own, name=name, label=_renamed(own.label, noun)) if own.name == slot else own for own in plan.start
    )
    steps, named = [], any(own.name == slot for own in plan.start)
    for step in plan.steps:
        if not named and slot in step.slots and step.choice is not None:
            step, named = replace(step, choice=replace(step.choice, label=_renamed(step.choice.label, noun))), True
        steps.append(replace(step, slots=tuple(name if own == slot else own for own in step.slots)))
    return replace(plan, start=start, steps=tuple(steps))


def merge_slots(plan: Plan, slots: Sequence[str], noun: str) -> Plan:
    """Make several of the host's own slots one. A turn that named any of them now names the whole."""
    _check_slots(plan, slots, {own.name for own in plan.start})
    members = [own for own in plan.start if own.name in slots]
    if len(members) < 2:
        raise EditHeroError("Merging needs at least two of the host's slots.")
    if len({own.present for own in members}) > 1:
        raise EditHeroError("Only some of these slots are there at the start, so they cannot be one part.")
    first = next((own for own in members if own.anchor), members[0])
    name = first.name if first.anchor else _free_name(plan, _noun(noun), set(slots))
    color = first.label.color if len({own.label.color for own in members}) == 1 else ""
    label = replace(_renamed(first.label, _noun(noun)), color=color)
    merged = replace(first, name=name, parts=tuple(part for own in members for part in own.parts), label=label)
    start = tuple(merged if own is first else own for own in plan.start if own is first or own not in members)
    steps = []
    for turn, step in enumerate(plan.steps, 1):
        if first.anchor and not set(step.slots).isdisjoint(slots):
            raise EditHeroError(f"Turn {turn} edits one of these slots, and the anchor is never edited. Drop it first.")
        steps.append(_with_merged(step, [name if own in slots else own for own in step.slots]))
    return replace(plan, start=start, steps=tuple(steps))


def _with_merged(step: Step, names: list[str]) -> Step:
    """The step for these names, of which some may now be the same. Each keeps what its first slot was given."""
    keep = [names.index(name) for name in dict.fromkeys(names)]
    choices = [
        choice
        and replace(
            choice,
            parts=tuple(choice.parts[i] for i in keep if choice.parts),
            poses=tuple(choice.poses[i] for i in keep if choice.poses),
            bases=tuple(choice.bases[i] for i in keep if choice.bases),
        )
        for choice in (step.choice, *step.alternatives)
    ]
    return replace(
        step, slots=tuple(dict.fromkeys(names)), choice=choices[0], alternatives=tuple(filter(None, choices[1:]))
    )


def _step(plan: Plan, turn: int) -> Step:
    if not 1 <= turn <= len(plan.steps):
        raise EditHeroError(f"Chain {plan.id} has turns 1 to {len(plan.steps)}, not {turn}.")
    return plan.steps[turn - 1]


def _with_step(plan: Plan, turn: int, step: Step) -> Plan:
    return replace(plan, steps=(*plan.steps[: turn - 1], step, *plan.steps[turn:]))


def _names(plan: Plan) -> set[str]:
    return {slot.name for slot in plan.start} | {name for step in plan.steps for name in step.slots}


def _check_slots(plan: Plan, slots: Sequence[str], known: set[str]) -> None:
    if unknown := [slot for slot in slots if slot not in known]:
        raise EditHeroError(
            f"Chain {plan.id} has no such slot as {unknown[0]!r}. Choose from: {', '.join(sorted(known))}."
        )


def _noun(text: str) -> str:
    if not slug(text) or len(text) > LONGEST_NAME:
        raise EditHeroError(f"Name the part in words, with at most {LONGEST_NAME} characters.")
    return " ".join(text.split())


def _renamed(label: Label, noun: str) -> Label:
    """A new name that the vocabulary lacks does not change how the part is held."""
    kind = kind_of(noun).name
    return Label(noun, label.kind if kind == "unknown" else kind, color=label.color)


def _free_name(plan: Plan, noun: str, freed: set[str]) -> str:
    taken = _names(plan) - freed
    names = (slug(noun) + f"_{number}" * (number > 1) for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
