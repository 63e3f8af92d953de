"""Renames and merges a plan's slots. Each function returns a new plan, for `replay` to rebuild and recheck."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import as_pose
from edithero_data.engine.plan import Choice, Plan, Step
from edithero_data.engine.planning.replay import PartStore
from edithero_data.engine.vocabulary import Label, kind_of, plural, slug
from edithero_data.mesh import Node
from edithero_data.mesh.model import IDENTITY

LONGEST_NAME = 40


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


def merge_slots(plan: Plan, slots: Sequence[str], noun: str, store: PartStore) -> Plan:
    """Make several of the host's own slots one. A turn that named any of them now names the whole.

    Parts that a turn put into several of them are joined too, and `store` keeps the results.
    """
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
        named = set(step.slots).intersection(slots)
        if first.anchor and named:
            raise EditHeroError(f"Turn {turn} edits one of these slots, and the anchor is never edited. Drop it first.")
        if named and named != set(slots) and step.choice is not None and step.choice.poses:
            raise EditHeroError(
                f"Turn {turn} places a part in {min(named)} but not in {min(set(slots) - named)}, which a merge would "
                "lose or move. Drop that turn first."
            )
        steps.append(_with_merged(step, [name if own in slots else own for own in step.slots], store))
    return replace(plan, start=start, steps=tuple(steps))


def _with_merged(step: Step, names: list[str], store: PartStore) -> Step:
    """The step for these names, of which some may now be the same."""
    groups = [[number for number, own in enumerate(names) if own == name] for name in dict.fromkeys(names)]
    if step.choice is None or len(groups) == len(names):
        return replace(step, slots=tuple(dict.fromkeys(names)))
    choice, *others = (_joined(choice, groups, store) for choice in (step.choice, *step.alternatives))
    return replace(step, slots=tuple(dict.fromkeys(names)), choice=choice, alternatives=tuple(others))


def _joined(choice: Choice, groups: list[list[int]], store: PartStore) -> Choice:
    """The choice with one value for each group of its slots."""
    parts = [choice.parts[group[0]] for group in groups if choice.parts]
    poses = [choice.poses[group[0]] for group in groups if choice.poses]
    bases = [choice.bases[group[0]] for group in groups if choice.bases]
    if not (parts and poses):  # a finish is laid on the merged part afresh, and a part that is put back moves whole
        return replace(choice, parts=tuple(parts), poses=tuple(poses), bases=tuple(bases))
    for number, group in enumerate(groups):
        if len(group) > 1:
            posed = [store.node(choice.parts[i]).transformed(np.reshape(choice.poses[i], (4, 4))) for i in group]
            parts[number] = store.keep(Node("part", tuple(p for node in posed for p in node.primitives)))
            poses[number] = as_pose(IDENTITY)
    label = replace(choice.label, noun=plural(choice.label.noun))
    return replace(choice, label=label, parts=tuple(parts), poses=tuple(poses))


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
