"""What a person can do to a dataset's chains. Each action is on disk before it returns, or raises and is not."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import filelock

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.records import Part
from edithero_data.engine.plan import Plan, Step
from edithero_data.engine.planning import repairs, slot_repairs
from edithero_data.engine.planning.replay import PartStore, replay
from edithero_data.engine.review.history import Checkpoint, Verdict, version_of
from edithero_data.engine.review.store import ReviewStore
from edithero_data.mesh import Node

ACTIONS = ("accept", "flag", "note", "reword", "adjust", "swap", "drop", "rename", "merge", "undo")


@dataclass(frozen=True)
class Mark:
    """A turn that is flagged, has a note, or both."""

    chain: str
    turn: int
    flagged: bool
    note: str


class Review:
    """One dataset under review; use it in a `with` block. Turns count from 1.

    The dataset always holds a chain's latest version that passes every check. A repair that fails one is a draft,
    saved in the history until it is mended or undone.

    Args:
        data: The folder of a built dataset.

    Example:
        with Review("mine") as review:
            review.flag("G/wagon_s0", 2, "the barrel is too large")
            print(review.marks())
    """

    def __init__(self, data: PathLike) -> None:
        dataset = load(data)
        if dataset.folder is None:
            raise EditHeroError(f"{data} is on the Hub. Download it to a folder to review it.")
        if dataset.origin not in ("built", "starter"):
            raise EditHeroError(f"{data} was imported. Only chains from `edithero build` can be reviewed.")
        self.folder = dataset.folder
        self.lock = threading.RLock()
        self.store = ReviewStore(self.folder)
        self._claim = filelock.FileLock(self.store.history.folder / "lock", timeout=0, thread_local=False)

    def __enter__(self) -> "Review":
        try:
            self._claim.acquire()
        except filelock.Timeout as error:
            raise EditHeroError(f"{self.folder} is already being reviewed. Stop that command first.") from error
        try:
            self.store.open()
        except BaseException:
            self._claim.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:  # lets an action finish
            self._claim.release()

    @property
    def dataset(self) -> Dataset:
        return self.store.dataset

    def chain(self, id: str, turn: int = 1) -> Chain:
        """The latest version, which may be a draft. It must have this turn."""
        chain = self.store.chain(id, self.store.past(id)[-1].version)
        if not 1 <= turn <= len(chain):
            raise EditHeroError(f"Chain {id} has turns 1 to {len(chain)}, not {turn}.")
        return chain

    def marks(self, id: str | None = None) -> list[Mark]:
        """The flags and notes of one chain, or of all."""
        return [
            Mark(chain, turn, verdict.status == "flagged", verdict.note)
            for chain in (self.dataset.ids(None) if id is None else [id])
            for turn, verdict in enumerate(self.store.past(chain)[-1].verdicts, 1)
            if verdict.status == "flagged" or verdict.note
        ]

    def accept(self, id: str, turn: int) -> None:
        """Say that a turn is right. The chain becomes `reviewed` when all are."""
        verdict = self._verdict(id, turn)
        if verdict.problems:
            raise EditHeroError(f"Turn {turn} fails a check ({verdict.problems[0]}). Repair it, drop it or undo.")
        self._judge(id, turn, "accept", replace(verdict, status="accepted"))

    def flag(self, id: str, turn: int, note: str = "") -> None:
        """Say that a turn is wrong, without repairing it. With no `note`, it keeps the one that it has."""
        verdict = self._verdict(id, turn)
        self._judge(id, turn, "flag", replace(verdict, status="flagged", note=str(note).strip() or verdict.note))

    def note(self, id: str, turn: int, text: str) -> None:
        """Set a turn's note, whatever its status. Empty text deletes it."""
        self._judge(id, turn, "note on", replace(self._verdict(id, turn), note=str(text).strip()))

    def reword(self, id: str, turn: int, text: str) -> None:
        """Set a turn's instruction. Empty text gives the wording back to the engine."""
        self._repair(id, turn, f"reword turn {turn}", lambda plan, _: repairs.reword(plan, turn, str(text)))

    def adjust(
        self,
        id: str,
        turn: int,
        shift: Sequence[float] = (0, 0, 0),
        rotate: Sequence[float] = (0, 0, 0),
        scale: float = 1,
    ) -> None:
        """Move the part that a turn places by `shift` host diagonals, turn it by degrees, and rescale it."""
        action = f"{'nudge' if any(shift) else 'rotate' if any(rotate) else 'rescale'} turn {turn}"
        self._repair(id, turn, action, lambda plan, parts: repairs.adjust(plan, turn, parts, shift, rotate, scale))

    def swap(self, id: str, turn: int, index: int) -> str | None:
        """Place one of the turn's other candidates, with the moves and wording that it last had.

        Returns a notice if the old candidate had any: they stay with it.
        """
        step = Plan.of(self.chain(id, turn)).steps[turn - 1]
        earlier = self._last_holding(id, step, index)
        self._repair(id, turn, f"swap turn {turn}", lambda plan, parts: repairs.swap(plan, turn, index, parts, earlier))
        mends = [name for name, made in (("moves", step.adjustments), ("wording", step.wording)) if made]
        if not mends or step.choice is None:
            return None
        old = step.choice.finish or step.choice.label.phrase
        return f"Your {' and '.join(mends)} stayed with the other candidate, {old}. Swap back to use them."

    def drop(self, id: str, turn: int) -> None:
        self._repair(id, turn, f"drop turn {turn}", lambda plan, parts: repairs.drop(plan, turn, parts))

    def rename(self, id: str, slot: str, noun: str) -> None:
        """Change what instructions call a slot."""
        self._repair(id, 1, f"rename {slot}", lambda plan, _: slot_repairs.rename_slot(plan, slot, str(noun)))

    def merge(self, id: str, slots: Sequence[str], noun: str) -> None:
        """Make several of the host's slots one."""
        action = f"merge {' and '.join(slots)}"
        self._repair(id, 1, action, lambda plan, parts: slot_repairs.merge_slots(plan, slots, str(noun), parts))

    def undo(self, id: str) -> None:
        """Take back the last action on this chain, even one from before a restart."""
        self.store.undo(id)

    def act(self, id: str, action: str, **arguments: Any) -> str | None:
        """Any of the actions above, by name."""
        check_choice("action", action, ACTIONS)
        with self.lock:
            notice: str | None = getattr(self, action)(id, **arguments)
            return notice

    def _verdict(self, id: str, turn: int) -> Verdict:
        self.chain(id, turn)
        return self.store.past(id)[-1].verdicts[turn - 1]

    def _judge(self, id: str, turn: int, verb: str, verdict: Verdict) -> None:
        last = self.store.past(id)[-1]
        if verdict != last.verdicts[turn - 1]:
            verdicts = (*last.verdicts[: turn - 1], verdict, *last.verdicts[turn:])
            self.store.record(id, Checkpoint(f"{verb} turn {turn}", turn, last.version, verdicts))

    def _last_holding(self, id: str, step: Step, index: int) -> Step | None:
        """The step as it was when it last held the candidate that is now at `index`."""
        wanted = [(choice.parts, choice.finish) for choice in step.alternatives[index : index + 1]]
        for version in dict.fromkeys(checkpoint.version for checkpoint in reversed(self.store.past(id))):
            for old in Plan.of(self.store.chain(id, version)).steps:
                if old.key == step.key and old.choice is not None and (old.choice.parts, old.choice.finish) in wanted:
                    return old
        return None

    def _repair(self, id: str, turn: int, action: str, change: Callable[[Plan, PartStore], Plan]) -> None:
        old, parts = self.chain(id, turn), PartStore(self.store.node)
        plan = Plan.of(old)
        if (changed := change(plan, parts)) == plan:
            return
        result = replay(changed, parts)
        # Flags and notes follow their turns. An acceptance holds while the turn shows and says exactly what it did.
        before = dict(zip((step.key for step in plan.steps), zip(self.store.past(id)[-1].verdicts, _seen(old))))
        verdicts = []
        for step, seen, problems in zip(changed.steps, _seen(result.chain), result.problems):
            verdict, was_seen = before[step.key]
            reopened = verdict.status == "accepted" and (problems or seen != was_seen)
            verdicts.append(Verdict("open" if reopened else verdict.status, verdict.note, tuple(problems)))
        self.store.history.keep(result.chain, [*_made_candidates(changed, parts), *result.parts])
        self.store.record(id, Checkpoint(action, turn, version_of(result.chain), tuple(verdicts)))


def _made_candidates(plan: Plan, parts: PartStore) -> list[Part]:
    """The candidates that a merge has joined. No state holds them yet, but a swap may want them."""
    return [
        Part.of(parts.made[id], kind="derived", name=choice.label.noun, **asdict(choice.credit))
        for step in plan.steps
        for choice in step.alternatives
        for id in choice.parts
        if id in parts.made and choice.credit is not None
    ]


def _seen(chain: Chain) -> list[tuple[object, ...]]:
    """For each turn, what a person looks at to accept it. The slots' names and grouping do not show."""
    shapes = [
        sorted(Node("", (piece,)).digest for piece in chain.state(turn).mesh.primitives)
        for turn in range(len(chain) + 1)
    ]
    return [(turn.op, turn.instruction, *states) for turn, states in zip(chain.turns, zip(shapes, shapes[1:]))]
