"""Carries out a plan: applies each step, rechecks it, words it, and writes the chain's log."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain, Change, Turn, as_pose, make_chain
from edithero_data.dataset.records import Part
from edithero_data.engine.assembly import checks
from edithero_data.engine.assembly.solids import Solid, union_box
from edithero_data.engine.assembly.state import Assembly, Occupant
from edithero_data.engine.language.instructions import instruction, ordered
from edithero_data.engine.language.references import noun_phrase, references
from edithero_data.engine.materials import FINISHES, Finish, retexture
from edithero_data.engine.plan import Adjustment, Choice, Plan, Step
from edithero_data.mesh import Node
from edithero_data.mesh.model import IDENTITY, similarity
from edithero_data.render import Rig


class ImpossibleStep(EditHeroError):
    """A step edits a slot that is not there, or adds one that is."""


@dataclass(frozen=True)
class Replay:
    chain: Chain
    parts: list[Part]  # the derived parts that were made for it, which must be stored with it
    problems: tuple[tuple[str, ...], ...]  # for each turn, the checks that it fails


class PartStore:
    """Loads parts, and keeps the ones that it derives from them."""

    def __init__(self, load_part: Callable[[str], Node]) -> None:
        self._load = load_part
        self.made: dict[str, Node] = {}

    def node(self, id: str) -> Node:
        return self.made.get(id) or self._load(id)

    def keep(self, node: Node) -> str:
        self.made[node.digest] = node
        return node.digest

    def covered(self, state: Assembly, slots: tuple[str, ...], finish: Finish, seed: int) -> Choice:
        """The choice that gives these slots a finish."""
        bases = tuple(state.slots[name].part for name in slots)
        parts = tuple(self.keep(retexture(self.node(base), finish, seed)) for base in bases)
        return Choice(
            replace(state.slots[slots[0]].label, modifier=finish.adjective, color=""),
            parts,
            (),
            None,
            finish.name,
            bases,
            seed,
        )


def replay(plan: Plan, load_part: Callable[[str], Node] | PartStore) -> Replay:
    """Rebuild and recheck every turn. Raises EditHeroError, naming the turn, if one can no longer be carried out."""
    store = load_part if isinstance(load_part, PartStore) else PartStore(load_part)
    states, steps = [opening(plan, store)], []
    for step in plan.steps:
        steps.append(_refreshed(states[-1], step, store))
        states.append(apply(states[-1], steps[-1], store))
    return conclude(replace(plan, steps=tuple(steps)), states, store)


def opening(plan: Plan, store: PartStore) -> Assembly:
    """The state before the first turn."""
    slots = {}
    for slot in sorted(plan.start, key=lambda slot: not slot.anchor):
        nodes = [store.node(id) for id in slot.parts]
        node = Node(slot.name, tuple(p for node in nodes for p in node.primitives))
        part = store.keep(node) if len(nodes) > 1 else slot.parts[0]
        slots[slot.name] = Occupant(part, None, Solid(node), slot.label, plan.credit)
    return Assembly.of(plan.label, plan.front, slots).without([slot.name for slot in plan.start if not slot.present])


def apply(state: Assembly, step: Step, store: PartStore) -> Assembly:
    """The state after a step, which is not checked."""
    turn, choice = state.turn + 1, step.choice
    _check_applies(state, step)
    if step.op == "remove":
        called = references(state).get(ordered(state, step.slots), "")
        return replace(state.without(step.slots), called=state.called | dict.fromkeys(step.slots, called), turn=turn)
    placed = {}
    for number, name in enumerate(step.slots):
        old = state.slots.get(name) or state.absent.get(name)
        if choice is not None and choice.parts and step.op != "retexture":
            assert choice.credit is not None
            part, pose = choice.parts[number], np.reshape(choice.poses[number], (4, 4))
            new = Occupant(part, pose, Solid(store.node(part)), choice.label, choice.credit, arrival=step.op)
        elif choice is not None and old is not None and step.op == "retexture":
            new = replace(old, part=choice.parts[number], finish=choice.finish)
        else:
            assert old is not None
            new = old if choice is None else _moved(old, np.reshape(choice.poses[number], (4, 4)))
        new = _posed(new, store)
        for adjustment in step.adjustments:
            new = _posed(_moved(new, _adjusting(adjustment, new, state.diagonal)), store)
        placed[name] = replace(new, edited=turn)
    if step.op == "retexture":
        return replace(state, slots=state.slots | placed, turn=turn)
    return replace(state.with_(placed), turn=turn)


def conclude(plan: Plan, states: list[Assembly], store: PartStore) -> Replay:
    """The chain for a plan whose states are known."""
    rig = Rig.around([state.mesh for state in states], plan.azimuth)
    box = union_box([occupant.solid for state in states for occupant in state.slots.values()])
    log = [_change(0, "add", name, occupant) for name, occupant in states[0].slots.items()]
    turns, problems = [], []
    for step, before, after in zip(plan.steps, states, states[1:]):
        text = step.wording or instruction(before, after, step, plan.id)
        faults = list(checks.physical_faults(before, after, step))
        if text is None:
            faults.append(checks.AMBIGUOUS)
        problems.append(
            tuple(dict.fromkeys([*faults, *checks.seen_faults(before, after, step, rig.cameras()[0], box)]))
        )
        named = noun_phrase(after if step.op == "add" else before, step.slots)
        turns.append(Turn(step.op, text or f"{step.op.capitalize()} the {named}.", step.slots))
        record = json.dumps({"key": step.key, "candidates": len(step.alternatives) + (step.choice is not None)})
        log += [_change(after.turn, step.op, name, after.slots.get(name), record) for name in step.slots]
    occupants = {occupant.part: occupant for state in states for occupant in state.slots.values()}
    licences = sorted({occupant.credit.license or "unknown" for occupant in occupants.values()})
    chain = make_chain(
        id=plan.id,
        host=plan.host,
        family=plan.family,
        split=plan.split,
        turns=turns,
        log=log,
        camera=rig,
        load_part=store.node,
        category=plan.credit.category,
        license=None if licences == ["unknown"] else " AND ".join(licences),
        sources=(plan.credit.source,),
        details=plan.to_json(),
    )
    parts = [_derived(store.made[id], occupant) for id, occupant in occupants.items() if id in store.made]
    return Replay(chain, parts, tuple(problems))


def _check_applies(state: Assembly, step: Step) -> None:
    fresh = step.choice is not None and bool(step.choice.parts)
    for name in step.slots:
        if step.op == "add" and name in state.slots:
            raise ImpossibleStep(f"Turn {state.turn + 1} adds {name}, which is already there. Drop that turn first.")
        if name not in (state.slots if step.op != "add" else (name,) if fresh else state.absent):
            raise ImpossibleStep(f"Turn {state.turn + 1} needs {name}, which would not be there. Drop that turn first.")


def _refreshed(state: Assembly, step: Step, store: PartStore) -> Step:
    """After a repair, a retexture may meet another part than it was made for. It keeps its stored picture."""
    choice = step.choice
    if step.op != "retexture" or choice is None:
        return step
    _check_applies(state, step)
    try:
        stored = [store.node(id) for id in choice.parts]
    except EditHeroError:
        if choice.finish not in FINISHES:
            raise
        stored = []  # a dataset drops a derived part that no chain uses, and an undo can need it again
    if stored and choice.bases == tuple(state.slots[name].part for name in step.slots):
        return step
    if stored:
        material = stored[0].primitives[0].material
        assert material.base_color_texture is not None
        finish = Finish(
            choice.finish, material.base_color_texture.image, "custom", material.metallic, material.roughness
        )
    else:
        finish = FINISHES[choice.finish]
    return replace(
        step, choice=store.covered(state, step.slots, finish, step.key if choice.seed is None else choice.seed)
    )


def _moved(occupant: Occupant, matrix: np.ndarray) -> Occupant:
    # Rounded, so that the last bits of a matrix product, which differ between machines, do not reach the hashes.
    pose = matrix @ (IDENTITY if occupant.pose is None else occupant.pose)
    return replace(occupant, pose=tidy(pose))


def tidy(pose: np.ndarray) -> np.ndarray:
    """A pose at single precision, with rounding noise around zero removed."""
    pose = pose.copy()
    pose[:3, :3][np.abs(pose[:3, :3]) < 1e-9 * np.abs(pose[:3, :3]).max()] = 0
    return pose.astype(np.float32).astype(np.float64)


def _posed(occupant: Occupant, store: PartStore) -> Occupant:
    node = store.node(occupant.part)
    return replace(occupant, solid=Solid(node if occupant.pose is None else node.transformed(occupant.pose)))


def _adjusting(adjustment: Adjustment, occupant: Occupant, diagonal: float) -> np.ndarray:
    """A standing part turns and grows about its foot, so that it stays on its support."""
    pivot = occupant.solid.centre
    if occupant.label.traits.mount == "stand":
        pivot[1] = occupant.solid.box[0, 1]
    matrix = similarity(1, pivot + np.multiply(adjustment.shift, diagonal))
    matrix[:3, :3] = Rotation.from_euler("xyz", adjustment.rotate, degrees=True).as_matrix() * adjustment.scale
    return matrix @ similarity(1, -pivot)


def _change(turn: int, op: str, slot: str, occupant: Occupant | None, record: str | None = None) -> Change:
    if occupant is None:
        return Change(turn, op, slot, record=record)
    pose = None if occupant.pose is None else as_pose(occupant.pose)
    return Change(turn, op, slot, occupant.part, pose, occupant.finish or None, record=record)


def _derived(node: Node, occupant: Occupant) -> Part:
    label = occupant.label
    caption = f"{label.noun} in {occupant.finish}" if occupant.finish else label.phrase
    return Part.of(node, kind="derived", name=label.noun, caption=caption, **asdict(occupant.credit))
