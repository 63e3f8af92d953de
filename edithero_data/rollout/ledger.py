"""What a run has done so far: `run.json` for the whole, and `turns.json` beside each chain's meshes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import msgspec

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import read_record, write_json
from edithero_data.core.version import __version__
from edithero_data.dataset.chain import check_chain_id, turn_file
from edithero_data.scoring.submission.run_record import Cost, Failure, RunRecord, parse_run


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


@dataclass
class Progress:
    """One chain's turns.json. A turn counts once it is written here, which happens after its mesh is in place."""

    turns: list[TurnRecord] = field(default_factory=list)
    failure: Failure | None = None
    finished: bool = False
    waiting_for: str | None = None  # the fault that left it pending
    target_images: str | None = None  # "stored: <renderer>" or "drawn: <renderer>"

    @classmethod
    def read(cls, out: Path, id: str) -> "Progress":
        path = out / id / "turns.json"
        return read_record(cls, path) if path.exists() else cls()

    def write(self, out: Path, id: str) -> None:
        write_json(out / id / "turns.json", msgspec.to_builtins(self))


@dataclass(frozen=True)
class Run:
    """A submission made by `run`. It can be passed wherever a path is expected."""

    folder: Path
    record: RunRecord  # run.json
    turns: list[TurnCost]  # one for each turn tried
    pending: dict[str, str]  # the selected chains that are unfinished through no fault of the method, and why

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.summary()}>"

    @property
    def failures(self) -> dict[str, Failure]:
        """The turn and the reason, for each blocked chain."""
        return dict(self.record["failures"])

    def summary(self) -> str:
        chains, blocked, pending = len(self.record["chains"]), len(self.failures), len(self.record["pending"])
        counts = [f"{count:,} {word}" for count, word in ((blocked, "blocked"), (pending, "pending")) if count]
        return f"{self.record['method']}: {len(self.turns) - blocked:,} turns in {self.folder}; " + ", ".join(
            [f"{chains - blocked - pending:,} of {chains:,} chains completed", *counts]
        )


class Ledger:
    """Refuses to mix methods or versions of a chain in one folder, and keeps `run.json` true."""

    def __init__(self, out: Path, header: RunRecord, hashes: dict[str, str]) -> None:
        self.out, self.selected = out, list(hashes)
        path = out / "run.json"
        fresh: RunRecord = {**header, "chains": {}}
        earlier = parse_run(path.read_bytes(), str(path)) if path.exists() else fresh
        if earlier.get("chains") is None:
            raise EditHeroError(f"{path} is not the record of a run. Choose a new --out.")
        if not any(Progress.read(out, id).turns for id in earlier["chains"]):
            for id in earlier["chains"]:  # it never got going, and its method may have been put right since
                (out / turn_file(id, 1)).unlink(missing_ok=True)
            earlier = fresh
        if change := _first_change(earlier, msgspec.to_builtins(header)):
            raise EditHeroError(f"{out} was started under another method or settings ({change}). Choose a new --out.")
        for id, old in earlier["chains"].items():
            check_chain_id(id)
            if hashes.get(id, old) != old:
                raise EditHeroError(f"Chain {id} has changed since {out} was started. Choose a new --out.")
        self.earlier, self.hashes = earlier, dict(sorted((earlier["chains"] | hashes).items()))

    def update(self) -> Run:
        """Rewrite `run.json` from the chains' records."""
        chains = {id: Progress.read(self.out, id) for id in self.hashes}
        turns = [msgspec.convert({"chain": id, **vars(turn)}, TurnCost) for id in chains for turn in chains[id].turns]
        cost = Cost(edits=len(turns))
        for name in ("seconds", "calls", "input_tokens", "output_tokens"):
            cost[name] = round(sum(turn[name] for turn in turns), 4)
        record: RunRecord = {
            **self.earlier,  # keeps the keys that a user added
            "package_version": __version__,
            "target_images": sorted({chain.target_images for chain in chains.values() if chain.target_images}),
            "cost": cost,
            "pending": [id for id, chain in chains.items() if not chain.finished],
            "failures": {id: chain.failure for id, chain in chains.items() if chain.failure},
            "chains": self.hashes,
        }
        write_json(self.out / "run.json", record)
        waiting = {id: chains[id].waiting_for or "interrupted" for id in self.selected if not chains[id].finished}
        return Run(self.out, record, turns, waiting)


def _first_change(old: Mapping[str, object], new: Mapping[str, object]) -> str | None:
    for key, value in new.items():
        before = old.get(key)
        if isinstance(before, dict) and isinstance(value, dict) and (deeper := _first_change(before, value)):
            return f"{key}, {deeper}"
        if before != value:
            return f"{key}: {before!r} then, {value!r} now"
    return None
