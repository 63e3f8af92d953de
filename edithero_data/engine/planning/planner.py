"""Plans one chain: proposes edits turn by turn, and keeps those that pass every check."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edithero_data.dataset.chain import as_pose
from edithero_data.engine.assembly import checks
from edithero_data.engine.assembly.solids import Solid, union_box
from edithero_data.engine.assembly.state import Assembly
from edithero_data.engine.ingest.library import Item
from edithero_data.engine.language.colors import distinct_colors, visible_colors
from edithero_data.engine.language.instructions import instruction
from edithero_data.engine.language.references import (
    STACKED,
    Slots,
    head_noun,
    positions,
    references,
    thing,
    twin_groups,
)
from edithero_data.engine.materials import FINISHES, Finish
from edithero_data.engine.plan import Choice, Operation, Plan, Step
from edithero_data.engine.planning.placement import drop, fit_replacement
from edithero_data.engine.planning.replay import PartStore, Replay, apply, conclude, opening, tidy
from edithero_data.engine.planning.retrieval import Catalogue
from edithero_data.engine.planning.supports import fit_addition, fit_hanging, hangs, open_supports, takes
from edithero_data.engine.sight import Sight
from edithero_data.engine.vocabulary import ANIMALS, PIECE, Label, slug
from edithero_data.mesh.model import similarity
from edithero_data.render import Rig, edit_masks, search_camera

# How often each recipe tries each operation. A recipe's first letter is its family.
RECIPES: dict[str, dict[str, float]] = {
    "G": {"add": 3, "remove": 2, "replace": 4, "restore": 1},
    "A": {"add": 1},
    "X": {"add": 3, "remove": 1.5, "replace": 4, "restore": 1, "retexture": 3},
    "R": {"remove": 1},
    "P": {"replace": 1},
    "M": {"retexture": 1},
    "A-assembly": {"assemble": 1},
}
ALTERNATIVES = 3  # other candidates kept for a reviewer
MARGIN = 1.4  # the final camera and grid are not known yet, so an edit must pass those checks with room to spare
MOST_SLOTS = 8  # twins that one turn may edit together
MOST_ADDED = 7  # new things in one state
PATIENCE = 2  # failed batches of candidates before an edit of a slot is given up
ADDITIONS_PER_RESTORE = 6  # a chain puts a removed part back only after so many new ones
DRIFT = 1.45  # how far a slot's size may wander from its first, over any number of replacements
NEAR_VIEW = 20  # degrees from the view that the edits were planned in
DESCRIBED = 0.3  # the odds of editing a part that has only a description, against one that has a name
COLOR_STEP = 0.3  # the least sRGB distance between a finish and what it covers
NO_CANDIDATE = "no library part suits the slot"
NO_FIT = "cannot be turned or scaled to fit the slot"
NO_ROOM = "no free face has room for it"
SAME_WORDS = "would be described like the part it replaces"
SCREENED = "refused by the vision model"


@dataclass(frozen=True)
class Tools:
    catalogue: Catalogue
    store: PartStore
    finishes: Sequence[Finish]
    sight: Sight = field(default_factory=Sight)


class Planner:
    def __init__(self, plan: Plan, recipe: str, length: int, tools: Tools) -> None:
        self.plan, self.recipe, self.length, self.tools = plan, recipe, length, tools
        self.rng = random.Random(plan.id)
        self.rejections: Counter[str] = Counter()
        self.failure = ""  # why `run` found no chain
        self.steps: list[Step] = []
        self.states = [opening(plan, tools.store)]
        self._failures: Counter[tuple[str, Slots]] = Counter()
        self._origins: dict[str, str] = {}  # retextured parts, and the library parts under them
        self._used = {part for slot in plan.start for part in slot.parts}
        self._ahead = 0.0 if plan.front is None else math.degrees(math.atan2(-plan.front[2], plan.front[0]))
        self.azimuth = (self._ahead + self.rng.choice((35, -35))) % 360 if plan.front else _fullest_view(self.state)
        rig = Rig.around([self.state.mesh], self.azimuth)
        self._camera = replace(rig, frame_diag=rig.frame_diag * 1.15).cameras()[0]
        self._box = self.state.box

    @property
    def state(self) -> Assembly:
        return self.states[-1]

    def run(self, shortest: int) -> Replay | None:
        """The chain, or None if it would have under `shortest` turns or lack an operation that its family needs."""
        if self.recipe == "A-assembly":
            self._assemble()
        else:
            self._edit(shortest)
        while len(self.steps) >= shortest and self._true_to_family():
            plan = replace(self.plan, steps=tuple(self.steps))
            searched = search_camera([state.mesh for state in self.states], [step.slots for step in self.steps])
            # Far from the planned view, the search shows the host's back, or what hangs on its side edge on.
            astray = abs((searched.start_az - self.azimuth + 180) % 360 - 180) > NEAR_VIEW
            for azimuth in (self.azimuth, searched.start_az)[:: 1 if astray else -1]:
                result = conclude(replace(plan, azimuth=azimuth), self.states, self.tools.store)
                if not any(result.problems):
                    return result
            turn = next(turn for turn, faults in enumerate(result.problems) if faults)
            self.rejections[result.problems[turn][0]] += 1
            self._rewind(turn)
        if len(self.steps) >= shortest:
            self.failure = "the edits that were possible lacked the family's mix of operations"
        elif causes := (+self.rejections).most_common(1):
            self.failure = causes[0][0]
        else:
            self.failure = "the host has too few parts, or too little room, for such edits"
        return None

    def _true_to_family(self) -> bool:
        ops = {step.op for step in self.steps}
        mixed = len(ops) > 1
        needs = {"G": mixed, "X": mixed and "retexture" in ops, "A-assembly": not self.state.absent}
        return needs.get(self.recipe, True)

    def _edit(self, shortest: int) -> None:
        proposals: dict[str, Callable[[Slots], bool]] = {
            "add": self._add,
            "remove": self._remove,
            "replace": self._replace,
            "restore": self._restore,
            "retexture": self._retexture,
        }
        while len(self.steps) < self.length:
            options = {op: targets for op in RECIPES[self.recipe] if (targets := self._targets(op))}
            if not options and len(self.steps) < shortest:  # a host with few parts must edit one twice running
                options = {op: targets for op in RECIPES[self.recipe] if (targets := self._targets(op, hurried=True))}
            done: Counter[str] = Counter(step.op for step in self.steps)
            if len(self.steps) >= shortest and self.recipe == "X" and 3 * done["retexture"] >= len(self.steps):
                options.pop("retexture", None)  # it is always possible, and would crowd out the rest
            if not options:
                return
            last = self.steps[-1].op if self.steps else ""
            odds = [RECIPES[self.recipe][op] / (1 + 2 * (op == last) + done[op] / 2) for op in options]
            (op,) = self.rng.choices(list(options), odds)
            (slots,) = self.rng.choices(list(options[op]), list(options[op].values()))
            if not proposals[op](slots):
                self._failures[op, slots] += PATIENCE if op in ("remove", "restore") else 1

    def _targets(self, op: str, hurried: bool = False) -> dict[Slots, float]:
        """What the operation might be tried on, weighted towards what has waited longest."""
        state = self.state
        found: dict[Slots, float]
        if op == "add":
            cluttered = sum(name not in self.states[0].slots for name in state.slots) >= MOST_ADDED
            # Afterwards, a support without words of its own would be called the one nearest the new thing.
            called = {(state.anchor,), *references(state)}
            supports = {} if cluttered else open_supports(state)
            found = {(name,): math.sqrt(cells) for name, cells in supports.items() if (name,) in called}
        elif op == "restore":  # each at most once, and not straight after its removal
            removals = Counter(step.slots for step in self.steps if step.op == "remove")
            gone = [slots for slots, count in removals.items() if count == 1 and slots != self.steps[-1].slots]
            new = [step.choice is not None and bool(step.choice.parts) for step in self.steps if step.op == "add"]
            due = sum(new) >= ADDITIONS_PER_RESTORE * (new.count(False) + 1)
            found = {slots: 1.0 for slots in gone if due and all(name in state.absent for name in slots)}
        else:
            found = {}
            for slots, phrase in references(state).items():
                if _is_vague(state, slots, phrase):
                    continue
                waited = state.turn + 1 - max(state.slots[name].edited for name in slots)
                edits = sum(step.op == op and not set(step.slots).isdisjoint(slots) for step in self.steps)
                most = 1 if op == "retexture" else 2
                rested = hurried or ((waited > 1 or not state.turn) and edits < most + self.length // 10)
                if rested and len(slots) <= MOST_SLOTS and (op != "remove" or self._can_spare(slots)):
                    found[slots] = waited / 4**edits * (DESCRIBED if state.slots[slots[0]].label.kind == PIECE else 1)
        return {slots: odds for slots, odds in found.items() if self._failures[op, slots] < PATIENCE + (op == "add")}

    def _can_spare(self, slots: Slots) -> bool:
        """Enough is left to recognise the host and to stand on. A removal chain leaves some for its later turns."""
        state, own = self.state, {slot.name: slot.label for slot in self.plan.start}
        first, lost = state.slots[slots[0]], own.keys() & {*state.absent, *slots}
        legs = {name for name, label in own.items() if label.noun == "leg"}
        under = first.solid.box[0, 1] < state.slots[state.anchor].solid.box[0, 1] - 5 * state.tolerance
        if first.label.noun in ("base", "frame", "head") or (first.label.kind == PIECE and under):
            return False
        if 2 * len(legs & lost) > len(legs) and first.label.noun == "leg":
            return False
        if self.recipe == "R":
            return len(slots) <= max(len(state.slots) - 4 + len(self.steps), 1)
        return own.keys().isdisjoint(slots) or len(lost) <= max(0.4 * len(own), 1)

    def _step(self, op: Operation, slots: Slots, choice: Choice | None = None) -> Step:
        return Step(len(self.steps) + 1, op, slots, choice)

    def _fault(self, step: Step, after: Assembly) -> str | None:
        before = self.state
        text = instruction(before, after, step, self.plan.id)
        if text is None:
            return checks.AMBIGUOUS
        corners = np.concatenate([self._box, after.box])
        box = np.array([corners.min(0), corners.max(0)])
        fault = next(checks.physical_faults(before, after, step), None)
        fault = fault or (None if checks.is_plain_to_see(before, after, step, self._camera) else checks.INVISIBLE)
        fault = fault or next(checks.seen_faults(before, after, step, self._camera, box, MARGIN), None)
        if fault is None and step.choice is not None and step.choice.credit:
            edit = before.mesh, after.mesh, step.slots, self._camera, self.plan.label, step.choice.label, text
            return None if self.tools.sight.accepts(*edit) else SCREENED
        return fault

    def _try(self, step: Step) -> bool:
        """Take the step if it passes every check."""
        after = apply(self.state, step, self.tools.store)
        if fault := self._fault(step, after):
            self.rejections[fault] += 1
            return False
        self.steps.append(step)
        self.states.append(after)
        return True

    def _rewind(self, turns: int) -> None:
        del self.steps[turns:], self.states[turns + 1 :]

    def _choose(self, items: list[Item], propose: Callable[[Item], Step | str]) -> bool:
        """Take the first candidate that passes. Later ones that can be posed are kept, unchecked, for a reviewer."""
        self.rejections[NO_CANDIDATE] += not items
        for number, item in enumerate(items):
            step = propose(item)
            if isinstance(step, str):
                self.rejections[step] += 1
            elif self._try(step):
                after, _ = self.states.pop(), self.steps.pop()  # the others are posed in the state before it
                others = [propose(other) for other in items[number + 1 :][:ALTERNATIVES]]
                alternatives = tuple(o.choice for o in others if isinstance(o, Step) and o.choice is not None)
                self.steps.append(replace(step, alternatives=alternatives))
                self.states.append(after)
                self._used.add(item.id)
                return True
        return False

    def _choice(self, item: Item, poses: list[np.ndarray]) -> Choice:
        label = replace(item.label, place="") if item.label.kind == PIECE else item.label
        if item.owner and label.traits.part and item.owner.kind in ("person", "car", *ANIMALS) and label.kind != PIECE:
            # "a zombie head" says more than "a green head"
            telling = item.owner.noun not in (self.plan.label.noun, item.owner.traits.generic) and label.kind != "panel"
            if telling:  # a head's main colour is its hair's, and would be read as its skin's
                label = replace(label, modifier=item.owner.noun, color="" if label.noun == "head" else label.color)
        return Choice(label, (item.id,) * len(poses), tuple(as_pose(tidy(pose)) for pose in poses), item.credit)

    def _add(self, support: Slots) -> bool:
        def propose(item: Item) -> Step | str:
            solid, hung = Solid(self.tools.store.node(item.id)), item.label.noun in nouns
            if hung:
                pose = fit_hanging(self.state, support[0], item, solid, np.array(self._camera.back), self.rng)
            else:
                pose = fit_addition(self.state, support[0], item, solid, self.rng)
            if pose is None:
                return NO_ROOM
            choice = self._choice(item, [pose])
            choice = replace(choice, label=replace(choice.label, kind="hung")) if hung else choice
            return self._step("add", (f"add{len(self.steps) + 1:02d}_{slug(item.label.noun)}",), choice)

        kinds, nouns = takes(self.state, support[0]), hangs(self.state, support[0])
        return self._choose(self.tools.catalogue.additions(self.state, kinds, nouns, self._used, self.rng), propose)

    def _remove(self, slots: Slots) -> bool:
        return self._try(self._step("remove", slots))

    def _restore(self, slots: Slots) -> bool:
        return self._try(self._step("add", slots))

    def _replace(self, slots: Slots) -> bool:
        """What rests on the old part is taken off first and put back afterwards, each in a turn of its own."""
        old = self.state.slots[slots[0]]
        if len({self.state.slots[name].label.noun for name in slots}) > 1 and old.label.kind != "tree":
            return False
        if old.label.noun == "leg" and (
            len(slots) < 2 or {"left", "right"} & set(references(self.state)[slots].split())
        ):
            return False  # nothing stands on odd legs
        held = [name for name in self.state.slots if set(self.state.holders(name)) & set(slots)]
        if any(self.state.slots[name].label.kind == "detail" and not self.state.beneath(name) for name in held):
            return False  # eyes belong to the head that they were made for
        part = self._origins.get(old.part, old.part)
        items = self.tools.catalogue.replacements(self.state, slots[0], part, self._used, self.rng)
        loads = [name for name in self.state.slots if name not in slots and set(self.state.beneath(name)) & set(slots)]
        start = len(self.steps)
        put_back = sum(step.op == "add" and not (step.choice and step.choice.parts) for step in self.steps)
        if any(self.state.slots[name].label.kind == "hat" for name in loads):
            return False  # it was sized for the old head
        if loads and (self.recipe == "P" or put_back + len(loads) > 1 or start + 2 >= self.length):
            return False  # putting parts back teaches little, so a chain does it once at most for a replacement

        def propose(item: Item) -> Step | str:
            solid = Solid(self.tools.store.node(item.id))
            poses = [pose for name in slots if (pose := fit_replacement(self.state, name, item, solid)) is not None]
            if len(poses) < len(slots):
                return NO_FIT
            if not 1 / DRIFT < solid.posed(poses[0]).diagonal / self._first_size(slots[0]) < DRIFT:
                return checks.SCALE
            choice = self._choice(item, poses)
            # "A cow head" tells a reader what to make, but one grey wheel is like another, whichever car it came from.
            if _alike(choice.label if item.label.kind == "limb" else item.label, old.label) and not old.finish:
                if not (word := _comparative(solid.posed(poses[0]), old.solid)):
                    return SAME_WORDS
                choice = replace(choice, label=replace(choice.label, modifier=word))
            return self._step("replace", slots, choice)

        done = (
            all(self._remove((name,)) for name in (loads if items else ()))
            and self._choose(items, propose)
            and all(self._reattach(name, slots) for name in loads)
        )
        if not done:
            self._rewind(start)
        return done

    def _first_size(self, slot: str) -> float:
        return next(state.slots[slot].solid.diagonal for state in self.states if slot in state.slots)

    def _reattach(self, slot: str, supports: Slots) -> bool:
        load, below = self.state.absent[slot], self.state.solids(supports)
        lift = similarity(1, (0, max(union_box(below)[1, 1] - load.solid.box[0, 1], 0) + self.state.tolerance, 0))
        fall = drop(load.solid.posed(lift), below, self.state.diagonal)
        return fall is not None and self._try(
            self._step("add", (slot,), Choice(load.label, (), (as_pose(fall @ lift),)))
        )

    def _retexture(self, slots: Slots) -> bool:
        occupant = self.state.slots[slots[0]]
        color = visible_colors(occupant.solid)[0]
        worn = {step.choice.finish for step in self.steps if step.choice is not None}
        fresh = [f for f in self.tools.finishes if f.name not in worn] or list(self.tools.finishes)
        unlike = [f for f in fresh if np.linalg.norm(color - f.color) > COLOR_STEP or f.kind in ("pattern", "custom")]
        unlike = [f for f in unlike if f.name != occupant.finish and _becomes(f, occupant.label, self.plan.label)]
        if not unlike:
            return False
        finish, *others = self.rng.sample(unlike, min(len(unlike), 1 + ALTERNATIVES))
        choice = self.tools.store.covered(self.state, slots, finish, self.rng.randrange(4))
        self._origins |= {part: self._origins.get(base, base) for part, base in zip(choice.parts, choice.bases)}
        alternatives = tuple(
            Choice(replace(choice.label, modifier=f.adjective), finish=f.name)
            for f in others
            if FINISHES.get(f.name) == f
        )
        return self._try(replace(self._step("retexture", slots, choice), alternatives=alternatives))

    def _assemble(self) -> None:
        """Take the host apart from the outside in, then play that backwards. What cannot come off is the core."""
        state = whole = self.state
        # Words for a part without a name would not say what to make.
        named = [twins for twins in twin_groups(whole) if whole.slots[twins[0]].label.kind != PIECE]
        sets = [slots for twins in named for slots in _assembly_sets(whole, twins)]
        self.rng.shuffle(sets)
        sets.sort(key=lambda slots: -max(whole.depths[name] for name in slots))
        order: list[Slots] = []
        while len(order) < self.length:
            slots = next((slots for slots in sets if not state.stranded_in(state.without(slots))), None)
            if slots is None:
                break
            sets.remove(slots)
            self.states = [state.without(slots)]
            if self._restore(slots):
                state, order = self.states[0], [slots, *order]
        start = tuple(replace(slot, present=slot.name in state.slots) for slot in self.plan.start)
        self.plan, self.steps = replace(self.plan, start=start), []
        self.states = [opening(self.plan, self.tools.store)]
        for slots in order:
            if not self._restore(slots):
                return


def _fullest_view(state: Assembly) -> float:
    """For a host with no known front, the three-quarter view that shows most of its slots. glTF's models face +Z."""
    azimuths, rig = (305, 235, 55, 125), Rig.around([state.mesh])
    cameras = [rig.camera(azimuth, size=64) for azimuth in azimuths]
    areas = edit_masks(state.mesh, state.mesh, list(state.slots)[1:], cameras, dilation=0).sum((1, 2))
    return float(azimuths[int((areas * (1.3, 1.25, 1, 1)).argmax())])


def _is_vague(state: Assembly, slots: Slots, phrase: str) -> bool:
    """Whether the words leave open how many are meant, as "the top pancakes" of a stack does."""
    stacked = state.slots[slots[0]].label.kind in STACKED
    return len(slots) > 1 and stacked and not {"top", "middle", "bottom"}.isdisjoint(phrase.split())


def _assembly_sets(state: Assembly, twins: Slots) -> list[Slots]:
    """Mirror pairs stay together, and scattered twins come all at once."""
    places = {slots: words for slots, words in positions(state, twins).items() if not _is_vague(state, slots, words)}
    rows = [slots for slots, words in places.items() if "left" not in words and "right" not in words]
    sets = rows if sorted(name for row in rows for name in row) == sorted(twins) else [twins]
    return [slots for slots in sets if state.anchor not in slots]


def _becomes(finish: Finish, part: Label, host: Label) -> bool:
    """Bricks and tiles are for what is built, and cloth is not for what is hard and stands outdoors."""
    if finish.kind == "masonry":
        return host.kind in ("building", "ground") and part.kind not in ("tree", "flag", *ANIMALS)
    return finish.kind not in ("fabric", "leather") or part.kind not in ("wheel", "rock", "tree", "building", "rooftop")


def _comparative(new: Solid, old: Solid) -> str:
    """A word for how a part plainly differs from its namesake, or nothing."""
    height, width = new.size[1] / max(old.size[1], 1e-30), new.size[[0, 2]].prod() / max(old.size[[0, 2]].prod(), 1e-30)
    tests = {"taller": height > 1.2, "lower": height < 0.8, "wider": width > 1.35, "slimmer": width < 0.7}
    return next((word for word, true in tests.items() if true), "")


def _alike(one: Label, other: Label) -> bool:
    """Whether the words for the one might as well mean the other."""
    same = thing(one.noun) == thing(other.noun) and (
        one.noun in other.noun or head_noun(one.noun) != head_noun(other.noun)
    )
    colored = one.color and (not other.color or distinct_colors(one.color, other.color))
    return same and one.modifier in ("", other.modifier) and not colored
