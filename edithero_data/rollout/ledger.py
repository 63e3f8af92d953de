"""What a run has done so far: `run.json` for the whole, and `turns.json` beside each chain's meshes."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import msgspec

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import read_record, write_json
from edithero_data.core.version import __version__
from edithero_data.dataset.chain import check_chain_id, turn_file
from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import Mesh, read_mesh
from edithero_data.rollout.identity.hashes import Identity
from edithero_data.rollout.scratch import Scratch
from edithero_data.rollout.secrets import hide_secrets
from edithero_data.scoring.submission.run_record import Cost, Failure, RunRecord, parse_run

log = logging.getLogger(__name__)

_MUST_AGREE = ("format", "method", "settings", "mode", "privileged", "frame", "aligned", "split", "seed")
# All that the first release knew of a method's code. `method_hashes` covers them in later runs.
_FIRST_HASHES = ("scripts", "source", "arguments")


class TurnCost(TypedDict):
    """What one turn of a run took."""

    chain: str
    turn: int
    seconds: float
    calls: int
    input_tokens: int
    output_tokens: int


@dataclass
class TurnRecord:
    turn: int
    seconds: float
    calls: int
    input_tokens: int
    output_tokens: int
    retries: int
    checksum: str | None  # of its mesh; None if the turn failed
    remembered: bool | None = None  # it left files in `memory`; the first release did not say
    warning: str | None = None  # what reading the method's output had to leave out


@dataclass
class Spent:
    """What attempts cost that left no turn on record."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class Progress:
    """One chain's turns.json. A turn counts once it is written here, which happens after its mesh is in place."""

    turns: list[TurnRecord] = field(default_factory=list)
    failure: Failure | None = None
    finished: bool = False
    waiting_for: str | None = None  # the fault that left it pending
    target_images: str | None = None  # "stored: <renderer>" or "drawn: <renderer>"
    attempts: int = 0  # those at the next turn that were abandoned
    abandoned: Spent = field(default_factory=Spent)
    retried: list[Failure] = field(default_factory=list)  # failures that were set aside

    @classmethod
    def read(cls, out: Path, id: str) -> "Progress":
        path = out / id / "turns.json"
        return read_record(cls, path) if path.exists() else cls()

    def write(self, out: Path, id: str) -> None:
        write_json(out / id / "turns.json", msgspec.to_builtins(self))

    def add(self, turn: TurnRecord, finished: bool) -> None:
        self.turns.append(turn)
        self.finished, self.waiting_for, self.attempts = finished, None, 0

    def spend(self, attempt: TurnRecord) -> None:
        self.abandoned.calls += attempt.calls
        self.abandoned.input_tokens += attempt.input_tokens
        self.abandoned.output_tokens += attempt.output_tokens

    @property
    def delivered(self) -> int:
        return len(self.turns) - (self.failure is not None)


@dataclass(frozen=True)
class Run:
    """A submission made by `run`. It can be passed wherever a path is expected.

    Attributes:
        folder: Where the outputs are. Without `out`, a temporary folder that lasts as long as this object.
        record: What run.json holds.
        turns: The seconds, calls and tokens of each turn that was tried.
        pending: The selected chains that are unfinished through no fault of the method, and why.
        dataset: The dataset that it was run on.
        chains: The selected ids.

    Example:
        >>> made = edithero_data.run("noop", family="R")
        >>> edithero_data.score(made).summary["strict"]["overall"]
        0.0
    """

    folder: Path
    record: RunRecord
    turns: list[TurnCost]
    pending: dict[str, str]
    dataset: Dataset = field(compare=False)
    chains: list[str]
    _scratch: Scratch | None = field(default=None, compare=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.summary()}>"

    @property
    def failures(self) -> dict[str, Failure]:
        """The turn and the reason, for each blocked chain."""
        return dict(self.record["failures"])

    def outputs(self, chain: str) -> list[Mesh]:
        """The delivered meshes of one chain, from turn 1 on, in the chain's frame."""
        if chain not in self.record["chains"]:
            raise EditHeroError(f"This run has no chain {chain!r}.")
        turns = range(1, Progress.read(self.folder, chain).delivered + 1)
        return [read_mesh(self.folder / turn_file(chain, turn)) for turn in turns]

    def summary(self) -> str:
        """One line: the turns delivered, and the chains completed, blocked and pending."""
        chains, blocked, pending = len(self.record["chains"]), len(self.failures), len(self.record["pending"])
        counts = [f"{count:,} {word}" for count, word in ((blocked, "blocked"), (pending, "pending")) if count]
        return f"{self.record['method']}: {len(self.turns) - blocked:,} turns in {self.folder}; " + ", ".join(
            [f"{chains - blocked - pending:,} of {chains:,} chains completed", *counts]
        )


class Ledger:
    """Refuses to mix methods or versions of a chain in one folder, and keeps `run.json` true."""

    def __init__(self, out: Path, header: RunRecord, identity: Identity, dataset: Dataset, ids: list[str]) -> None:
        self.out, self.dataset, self.selected = out, dataset, ids
        header = msgspec.to_builtins(header)  # as it reads back
        hide_secrets(header)
        hashes = {id: dataset.listing(id).hash for id in ids}
        earlier = self._earlier(header, identity, hashes)
        self.record: RunRecord = {**header, **earlier, "made_on": header["made_on"]}  # keeps keys that a user added
        self.record["chains"] = dict(sorted((earlier.get("chains", {}) | hashes).items()))
        self.record["method_hashes"] = identity.recorded(earlier.get("method_hashes"))
        if header["subset"] is not None and len(self.record["chains"]) == len(ids):
            self.record["subset"] = header["subset"]
        elif self.record["chains"] != earlier.get("chains"):
            self.record["subset"] = None

    def update(self) -> Run:
        """Rewrite `run.json` from the chains' records."""
        record = self.record
        chains = {id: Progress.read(self.out, id) for id in record["chains"]}
        turns = [msgspec.convert({"chain": id, **vars(turn)}, TurnCost) for id in chains for turn in chains[id].turns]
        images = {chain.target_images for chain in chains.values() if chain.target_images}
        warnings = {id: {str(t.turn): t.warning for t in chain.turns if t.warning} for id, chain in chains.items()}
        record["package_version"] = __version__
        record["target_images"] = sorted(images.union(record.get("target_images") or ()))
        if any(turn.remembered for chain in chains.values() for turn in chain.turns):
            record["keeps_state"] = True
        record["cost"] = _total_cost(chains.values())
        record["pending"] = [id for id, chain in chains.items() if not chain.finished]
        record["failures"] = {id: chain.failure for id, chain in chains.items() if chain.failure}
        record["retried"] = {id: chain.retried for id, chain in chains.items() if chain.retried}
        record["output_warnings"] = {id: found for id, found in warnings.items() if found}
        write_json(self.out / "run.json", record)
        waiting = {id: chains[id].waiting_for or "not reached" for id in self.selected if not chains[id].finished}
        return Run(self.out, record.copy(), turns, waiting, self.dataset, self.selected)

    def _earlier(self, header: RunRecord, identity: Identity, hashes: Mapping[str, str]) -> RunRecord:
        """The record of the run to carry on with. It is empty if there is none."""
        path = self.out / "run.json"
        if not path.exists():
            return {}
        earlier = parse_run(path.read_bytes(), str(path))
        if earlier.get("chains") is None:
            raise EditHeroError(f"{path} is not the record of a run. Choose a new --out.")
        hide_secrets(earlier)  # the first release did not
        if (settings := earlier.get("settings") or {}).get("api") == "openai":  # its agent's word for Chat Completions
            settings["api"] = "chat"
        for id in earlier["chains"]:
            check_chain_id(id)
        conflict = self._conflict(earlier, header, identity, hashes)
        delivered = any(Progress.read(self.out, id).delivered for id in earlier["chains"])
        if conflict and delivered:
            raise EditHeroError(conflict)
        if conflict or (not delivered and not earlier.get("failures") and not earlier.get("retried")):
            for id in earlier["chains"]:  # it never got going, and its method may have been put right since
                (self.out / turn_file(id, 1)).unlink(missing_ok=True)
                if conflict:
                    (self.out / id / "turns.json").unlink(missing_ok=True)
            return {}
        if not delivered:
            earlier.pop("method_hashes", None)  # a file that was missing at first must be watched from now on
        elif "method_hashes" not in earlier:
            earlier.setdefault("keeps_state", None)
            if identity.all:
                log.warning(
                    "%s was started by edithero %s, which recorded only the method's own script or function. "
                    "A change since then in what it imports or loads cannot be seen.",
                    self.out,
                    earlier.get("package_version"),
                )
        if earlier.get("package_version") != __version__ and earlier.get("pending") and header["sandboxed"] is None:
            log.warning(
                "%s was started by edithero %s. The turns that are left get this version's %s, which may edit "
                "differently. To keep the two apart, choose a new --out.",
                self.out,
                earlier.get("package_version"),
                header["method"],
            )
        return earlier

    def _conflict(self, old: RunRecord, new: RunRecord, identity: Identity, hashes: Mapping[str, str]) -> str | None:
        """Why the earlier run cannot be carried on, if it cannot."""
        ignored = _FIRST_HASHES if "method_hashes" in old else ()
        if change := _first_change(_comparable(old, ignored), _comparable(new, ignored)):
            remedy = "Choose a new --out, or give what it had then."
            return f"{self.out} was started under another method or settings ({change}). {remedy}"
        if name := identity.first_change(old.get("method_hashes") or {}):
            return (
                f"The method has changed since {self.out} was started: {name} differs. Choose a new --out.\n"
                f'If that cannot affect its outputs, set it to null under "method_hashes" in {self.out / "run.json"}.'
            )
        for id, made_on in old["chains"].items():
            if hashes.get(id, made_on) != made_on:
                return f"Chain {id} has changed since {self.out} was started. Choose a new --out."
        return None


def _total_cost(chains: Iterable[Progress]) -> Cost:
    chains = list(chains)
    turns = [turn for chain in chains for turn in chain.turns]
    attempts: list[TurnRecord | Spent] = [*turns, *(chain.abandoned for chain in chains)]
    return {
        "edits": len(turns),
        "seconds": round(sum(turn.seconds for turn in turns), 4),
        "calls": sum(attempt.calls for attempt in attempts),
        "input_tokens": sum(attempt.input_tokens for attempt in attempts),
        "output_tokens": sum(attempt.output_tokens for attempt in attempts),
        "retries": sum(turn.retries for turn in turns) + sum(chain.attempts for chain in chains),
    }


def _comparable(record: RunRecord, ignored: tuple[str, ...]) -> dict[str, object]:
    """What must stay the same throughout a run. The first release's runs had no seed, and go on under the default."""
    settings = {key: value for key, value in (record.get("settings") or {}).items() if key not in ignored}
    return {key: record.get(key) for key in _MUST_AGREE} | {"settings": settings, "seed": record.get("seed", 0)}


def _first_change(old: Mapping[str, object], new: Mapping[str, object]) -> str | None:
    """A key that one side lacks equals None, so a release can add a setting."""
    for key in {**new, **old}:
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            if deeper := _first_change(before, now):
                return f"{key}, {deeper}"
        elif before != now:
            return f"{key}: {before!r} then, {now!r} now"
    return None
