"""What a person can do to a dataset's chains. Each action is on disk before it returns."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import filelock

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import load
from edithero_data.dataset.records import Part, parse_part
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.materials import FINISHES
from edithero_data.engine.plan import Plan
from edithero_data.engine.planning import repairs
from edithero_data.engine.planning.replay import replay
from edithero_data.engine.review.history import Checkpoint, History, Verdict, version_of
from edithero_data.mesh import Image, Mesh, Node
from edithero_data.render import thumbnail

ACTIONS = ("accept", "flag", "reword", "adjust", "swap", "drop", "rename", "merge", "undo")


class Review:
    """One dataset under review; use it in a `with` block. Turns count from 1.

    The dataset always holds a chain's latest version that passes every check. A repair that fails one is a draft,
    saved in the history until it is mended or undone.
    """

    def __init__(self, data: PathLike) -> None:
        self.dataset = load(data)
        if self.dataset.folder is None:
            raise EditHeroError(f"{data} is on the Hub. Download it to a folder to review it.")
        if self.dataset.origin == "official":
            raise EditHeroError(f"{data} is the authors' release. Only chains from `edithero build` can be reviewed.")
        self.folder = self.dataset.folder
        self.lock = threading.RLock()
        self._history = History(self.folder)
        self._claim = filelock.FileLock(self._history.folder / "lock", timeout=0, thread_local=False)
        self._version = lru_cache(4)(lambda version: self._history.chain(version, self._load_part))
        self._entries: dict[str, list[Checkpoint]] = {}

    def __enter__(self) -> "Review":
        try:
            self._claim.acquire()
        except filelock.Timeout as error:
            raise EditHeroError(f"{self.folder} is already being reviewed. Stop that command first.") from error
        for id, entries in self._history.read().items():
            # A chain that was built anew since has no past here. An action that was cut short is finished.
            if id in self.dataset and version_of(self.dataset[id]) in {entry.version for entry in entries}:
                self._entries[id] = entries
                self._publish(id, entries)
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:  # lets an action finish
            self._claim.release()

    def chain(self, id: str, turn: int = 1) -> Chain:
        """The latest version, which may be a draft. It must have this turn."""
        with self.lock:
            chain = self._version(self._entries[id][-1].version) if id in self._entries else self.dataset[id]
        if not 1 <= turn <= len(chain):
            raise EditHeroError(f"Chain {id} has turns 1 to {len(chain)}, not {turn}.")
        return chain

    def accept(self, id: str, turn: int) -> None:
        """Say that a turn is right. The chain becomes `reviewed` when all are."""
        self.chain(id, turn)
        if problems := self._past(id)[-1].verdicts[turn - 1].problems:
            raise EditHeroError(f"Turn {turn} fails a check ({problems[0]}). Repair it, drop it or undo.")
        self._judge(id, turn, "accept", status="accepted", note="")

    def flag(self, id: str, turn: int, note: str = "") -> None:
        """Say that a turn is wrong, without repairing it."""
        self.chain(id, turn)
        self._judge(id, turn, "flag", status="flagged", note=str(note).strip())

    def reword(self, id: str, turn: int, text: str) -> None:
        self._repair(id, turn, f"reword turn {turn}", lambda plan: repairs.reword(plan, turn, str(text)))

    def adjust(
        self,
        id: str,
        turn: int,
        shift: Sequence[float] = (0, 0, 0),
        rotate: Sequence[float] = (0, 0, 0),
        scale: float = 1,
    ) -> None:
        """Move the part that a turn places by `shift` host diagonals, turn it by degrees, and rescale it."""
        verb = "nudge" if any(shift) else "rotate" if any(rotate) else "rescale"
        self._repair(id, turn, f"{verb} turn {turn}", lambda plan: repairs.adjust(plan, turn, shift, rotate, scale))

    def swap(self, id: str, turn: int, index: int) -> None:
        """Place one of the turn's other candidates."""
        self._repair(id, turn, f"swap turn {turn}", lambda plan: repairs.swap(plan, turn, index))

    def drop(self, id: str, turn: int) -> None:
        self._repair(id, turn, f"drop turn {turn}", lambda plan: repairs.drop(plan, turn))

    def rename(self, id: str, slot: str, noun: str) -> None:
        """Change what instructions call a slot."""
        self._repair(id, 1, f"rename {slot}", lambda plan: repairs.rename_slot(plan, slot, str(noun)))

    def merge(self, id: str, slots: Sequence[str], noun: str) -> None:
        """Make several of the host's slots one."""
        self._repair(id, 1, f"merge {' and '.join(slots)}", lambda plan: repairs.merge_slots(plan, slots, str(noun)))

    def undo(self, id: str) -> None:
        """Take back the last action on this chain, even one from before a restart."""
        if len(past := self._past(id)) < 2:
            raise EditHeroError(f"There is nothing to undo in chain {id}.")
        # The dataset goes first: were this cut short, it must still hold a version that the history knows.
        self._publish(id, past[:-1])
        self._save(id, past[:-1])

    def act(self, id: str, action: str, **arguments: Any) -> None:
        """Any of the actions above, by name."""
        check_choice("action", action, ACTIONS)
        with self.lock:
            getattr(self, action)(id, **arguments)

    def revision(self, id: str) -> str:
        """Changes with every action, so that a page cannot judge what it has not shown."""
        return fingerprint(self._past(id)[-1], len(self._past(id)))

    def overview(self) -> list[dict[str, Any]]:
        """Progress on each chain."""
        with self.lock:
            return [self._progress(id) for id in self.dataset.ids(None)]

    def describe(self, id: str) -> dict[str, Any]:
        """What the page shows of a chain."""
        with self.lock:
            chain, past = self.chain(id), self._past(id)
            plan, last = Plan.of(chain), past[-1]
            nouns = {slot.name: slot.label.noun for slot in plan.start}
            for step in plan.steps:
                if step.choice is not None:
                    nouns.setdefault(step.slots[0], step.choice.label.noun)
            turns = [
                {
                    "op": turn.op,
                    "instruction": turn.instruction,
                    "slots": turn.slots,
                    "movable": turn.op in ("add", "replace"),
                    "candidates": [choice.finish or choice.label.phrase for choice in step.alternatives],
                    **asdict(verdict),
                }
                for turn, step, verdict in zip(chain.turns, plan.steps, last.verdicts)
            ]
            return {
                "progress": self._progress(id),
                "revision": self.revision(id),
                "version": last.version,
                "host": chain.host,
                "azimuth": chain.camera.start_az,
                "elevation": chain.camera.elevation,
                "undo": {"action": last.action, "turn": last.turn} if len(past) > 1 else None,
                "slots": [{"name": name, "noun": noun} for name, noun in nouns.items()],
                "turns": turns,
            }

    def candidate(self, id: str, turn: int, index: int) -> Image:
        """A picture of one of a turn's other candidates: a part, or a swatch of a finish."""
        with self.lock:
            choices = Plan.of(self.chain(id, turn)).steps[turn - 1].alternatives
            if not 0 <= index < len(choices):
                raise EditHeroError(f"Turn {turn} has no candidate {index}.")
            choice = choices[index]
            if not choice.parts:
                return FINISHES[choice.finish].image(0)
            return Image(thumbnail(Mesh((self._load_part(choice.parts[0]),))))

    def _progress(self, id: str) -> dict[str, Any]:
        last = self._past(id)[-1] if id in self._entries else Checkpoint("", 1, "", self._stored_verdicts(id))
        counts = {status: last.count(status) for status in ("accepted", "flagged")}
        reviewed = last.passes and self.dataset.listing(id).reviewed
        return {"id": id, "turns": len(last.verdicts), "draft": not last.passes, "reviewed": reviewed, **counts}

    def _stored_verdicts(self, id: str) -> tuple[Verdict, ...]:
        verdict = Verdict("accepted" if self.dataset.listing(id).reviewed else "open")
        return (verdict,) * len(self.dataset.listing(id).turns)

    def _past(self, id: str) -> list[Checkpoint]:
        return self._entries.get(id) or [
            Checkpoint("build", 1, version_of(self.dataset[id]), self._stored_verdicts(id))
        ]

    def _judge(self, id: str, turn: int, verb: str, **changes: Any) -> None:
        last = self._past(id)[-1]
        verdicts = tuple(replace(v, **changes) if t == turn else v for t, v in enumerate(last.verdicts, 1))
        if verdicts != last.verdicts:
            self._record(id, Checkpoint(f"{verb} turn {turn}", turn, last.version, verdicts))

    def _repair(self, id: str, turn: int, action: str, change: Callable[[Plan], Plan]) -> None:
        old = self.chain(id, turn)
        plan = Plan.of(old)
        result = replay(change(plan), self._load_part)
        new, verdicts = result.chain, self._past(id)[-1].verdicts
        # A flag follows its turn. An acceptance holds only while the turn shows and says exactly what it did.
        flags = {step.key: verdict for step, verdict in zip(plan.steps, verdicts) if verdict.status == "flagged"}
        accepted = {seen: verdict for seen, verdict in zip(_seen(old), verdicts) if verdict.status == "accepted"}
        carried = []
        for step, seen, problems in zip(Plan.of(new).steps, _seen(new), result.problems):
            verdict = flags.get(step.key) or (None if problems else accepted.get(seen)) or Verdict()
            carried.append(replace(verdict, problems=tuple(problems)))
        self._history.keep(new, result.parts)
        self._record(id, Checkpoint(action, turn, version_of(new), tuple(carried)))

    def _record(self, id: str, entry: Checkpoint) -> None:
        if id not in self._entries:
            built = self.dataset[id]
            parts = map(self._part, _part_ids(built))
            self._history.keep(built, [part for part in parts if part.kind == "derived"])
        self._save(id, [*self._past(id), entry])
        self._publish(id, self._entries[id])

    def _save(self, id: str, entries: list[Checkpoint]) -> None:
        self._history.write(id, entries)
        self._entries[id] = entries

    def _publish(self, id: str, entries: list[Checkpoint]) -> None:
        """Make the dataset hold the last version that passes every check."""
        entry = next(entry for entry in reversed(entries) if entry.passes)
        reviewed = entry.count("accepted") == len(entry.verdicts)
        stored = self.dataset[id]
        if (version_of(stored), stored.reviewed) == (entry.version, reviewed):
            return
        chain = replace(self._version(entry.version), reviewed=reviewed)
        parts = [self._part(part) for part in _part_ids(chain) if part not in self.dataset.parts]
        redraw = self.dataset.renderers(id) and not chain.looks_like(stored)
        writer = DatasetWriter(self.folder, self.dataset.origin, "review", replace=True)
        writer.discard()
        writer.stage(id, chain, parts, render_chain(chain) if redraw else ())
        self.dataset = writer.commit()

    def _part(self, id: str) -> Part:
        return self.dataset.parts[id] if id in self.dataset.parts else self._history.part(id)

    def _load_part(self, id: str) -> Node:
        return parse_part(self._part(id).glb)


def _part_ids(chain: Chain) -> list[str]:
    return sorted({change.part for change in chain.log if change.part})


def _seen(chain: Chain) -> list[tuple[Any, ...]]:
    """For each turn, what a person looks at to accept it."""
    return list(zip(chain.state_hashes, chain.turns))
