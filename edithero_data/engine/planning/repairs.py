"""What a reviewer can do to one turn. Each function returns a new plan, for `replay` to rebuild and recheck."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import as_pose
from edithero_data.engine.assembly.state import Occupant
from edithero_data.engine.plan import Adjustment, Choice, Plan, Step
from edithero_data.engine.planning.replay import ImpossibleStep, PartStore, apply, opening, tidy
from edithero_data.mesh.model import IDENTITY, similarity

LONGEST_TEXT = 500


def adjust(
    plan: Plan,
    turn: int,
    store: PartStore,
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
    return _readjusted(plan, turn, (*step.adjustments, change), store)


def swap(plan: Plan, turn: int, alternative: int, store: PartStore, earlier: Step | None = None) -> Plan:
    """Use one of a turn's other candidates. The present choice takes its place in the list.

    Adjustments and wording suit one candidate only. `earlier` is the step as it was when it last held the new one.
    """
    step = _step(plan, turn)
    if step.choice is None or not 0 <= alternative < len(step.alternatives):
        raise EditHeroError(f"Turn {turn} has {len(step.alternatives)} other candidates, numbered from 0.")
    others = list(step.alternatives)
    choice, others[alternative] = others[alternative], step.choice
    plain = _readjusted(plan, turn, (), store)
    wording = None if earlier is None else earlier.wording
    swapped = _with_step(
        plain, turn, replace(step, choice=choice, alternatives=tuple(others), adjustments=(), wording=wording)
    )
    if step.op == "add":  # unlike a replacement's, its candidates need not stand in one place
        old, new = _placed(plain, turn, store), _placed(swapped, turn, store)
        swapped = _followed(swapped, turn, {name: similarity(1, _foot(new[name]) - _foot(old[name])) for name in new})
    return _readjusted(swapped, turn, () if earlier is None else earlier.adjustments, store)


def drop(plan: Plan, turn: int, store: PartStore) -> Plan:
    """Take a turn out. If later ones need it, the error names one that can be dropped now."""
    _step(plan, turn)
    if len(plan.steps) == 1:
        raise EditHeroError("A chain needs at least one turn.")
    if needing := _dependents(plan, turn, store):
        first = needing[-1]
        while more := _dependents(plan, first, store):
            first = more[-1]
        raise EditHeroError(f"Turn {needing[0]} cannot be done without turn {turn}. Drop turn {first} first.")
    plan = _readjusted(plan, turn, (), store)
    return replace(plan, steps=plan.steps[: turn - 1] + plan.steps[turn:])


def reword(plan: Plan, turn: int, text: str) -> Plan:
    """Empty text gives the wording back to the engine."""
    if len(text) > LONGEST_TEXT:
        raise EditHeroError(f"An instruction has at most {LONGEST_TEXT} characters.")
    return _with_step(plan, turn, replace(_step(plan, turn), wording=" ".join(text.split()) or None))


def _readjusted(plan: Plan, turn: int, adjustments: tuple[Adjustment, ...], store: PartStore) -> Plan:
    step = _step(plan, turn)
    if adjustments == step.adjustments:
        return plan
    changed = _with_step(plan, turn, replace(step, adjustments=adjustments))
    old, new = _placed(plan, turn, store), _placed(changed, turn, store)
    return _followed(changed, turn, {name: _pose(new[name]) @ np.linalg.inv(_pose(old[name])) for name in new})


def _followed(plan: Plan, turn: int, moves: dict[str, np.ndarray]) -> Plan:
    """Later replacements were fitted to the parts that a turn placed, so they make the same (4, 4) moves."""

    def moved(choice: Choice, slots: tuple[str, ...]) -> Choice:
        poses = (moves.get(name, IDENTITY) @ np.reshape(pose, (4, 4)) for name, pose in zip(slots, choice.poses))
        return replace(choice, poses=tuple(as_pose(tidy(pose)) for pose in poses))

    for later, step in enumerate(plan.steps[turn:], turn + 1):
        if step.choice is None or moves.keys().isdisjoint(step.slots):
            continue
        if step.op == "replace":
            choice, *others = (moved(choice, step.slots) for choice in (step.choice, *step.alternatives))
            plan = _with_step(plan, later, replace(step, choice=choice, alternatives=tuple(others)))
        elif step.op == "add" and step.choice.parts:  # a new part, which owes nothing to the old one's place
            moves = {name: move for name, move in moves.items() if name not in step.slots}
    return plan


def _placed(plan: Plan, turn: int, store: PartStore) -> dict[str, Occupant]:
    state = opening(plan, store)
    for step in plan.steps[:turn]:
        state = apply(state, step, store)
    return {name: state.slots[name] for name in plan.steps[turn - 1].slots}


def _dependents(plan: Plan, turn: int, store: PartStore) -> list[int]:
    """The turns that could not be carried out without this one, as they are numbered now."""
    state, found = opening(plan, store), []
    for number, step in enumerate(plan.steps, 1):
        try:
            state = state if number == turn else apply(state, step, store)
        except ImpossibleStep:
            found.append(number)
    return found


def _pose(occupant: Occupant) -> np.ndarray:
    return IDENTITY if occupant.pose is None else occupant.pose


def _foot(occupant: Occupant) -> np.ndarray:
    box = occupant.solid.box
    return np.array([box[:, 0].mean(), box[0, 1], box[:, 2].mean()])


def _step(plan: Plan, turn: int) -> Step:
    if not 1 <= turn <= len(plan.steps):
        raise EditHeroError(f"Chain {plan.id} has turns 1 to {len(plan.steps)}, not {turn}.")
    return plan.steps[turn - 1]


def _with_step(plan: Plan, turn: int, step: Step) -> Plan:
    return replace(plan, steps=(*plan.steps[: turn - 1], step, *plan.steps[turn:]))
