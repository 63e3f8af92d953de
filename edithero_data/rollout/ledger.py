"""What a run has done so far: `run.json` for the whole, and `turns.json` beside each chain's meshes."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import read_json, write_json
from edithero_data.core.version import __version__
from edithero_data.dataset.chain import check_chain_id, turn_file
from edithero_data.rollout.process.exchange import COUNTS

COSTS = ("seconds", *COUNTS)


@dataclass
class Progress:
    """One chain's record. A turn counts once it is written here, which happens after its mesh is in place."""

    turns: list[dict[str, Any]] = field(default_factory=list)  # turn, the costs, retries, and the mesh's checksum
    failure: dict[str, Any] | None = None  # turn and reason
    finished: bool = False
    waiting_for: str | None = None  # the fault that left it pending
    target_images: str | None = None  # "stored: <renderer>" or "drawn: <renderer>"

    @classmethod
    def read(cls, out: Path, id: str) -> "Progress":
        path = out / id / "turns.json"
        try:
            return cls(**read_json(path)) if path.exists() else cls()
        except TypeError as error:
            raise EditHeroError(f"{path} is not a chain's record. Delete its folder to run the chain anew.") from error

    def write(self, out: Path, id: str) -> None:
        write_json(out / id / "turns.json", asdict(self))


@dataclass(frozen=True)
class Run:
    """A submission made by `run`. It can be passed wherever a path is expected."""

    folder: Path
    record: dict[str, Any]  # run.json
    turns: list[dict[str, Any]]  # one for each turn tried: chain, turn, seconds, calls, input_tokens, output_tokens
    pending: dict[str, str]  # the selected chains that are unfinished through no fault of the method, and why

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.summary()}>"

    @property
    def failures(self) -> dict[str, dict[str, Any]]:
        """The turn and the reason, for each blocked chain."""
        return dict(self.record["failures"])

    def summary(self) -> str:
        chains, blocked, pending = (len(self.record[key]) for key in ("chains", "failures", "pending"))
        counts = [f"{count:,} {word}" for count, word in ((blocked, "blocked"), (pending, "pending")) if count]
        return f"{self.record['method']}: {len(self.turns) - blocked:,} turns in {self.folder}; " + ", ".join(
            [f"{chains - blocked - pending:,} of {chains:,} chains completed", *counts]
        )


class Ledger:
    """Refuses to mix methods or versions of a chain in one folder, and keeps `run.json` true."""

    def __init__(self, out: Path, header: dict[str, Any], hashes: dict[str, str]) -> None:
        self.out, self.header, self.selected = out, json.loads(json.dumps(header)), list(hashes)
        path = out / "run.json"
        earlier = read_json(path) if path.exists() else {**self.header, "chains": {}}
        if not isinstance(earlier, dict) or not isinstance(earlier.get("chains"), dict):
            raise EditHeroError(f"{path} is not the record of a run. Choose a new --out.")
        if not any(Progress.read(out, id).turns for id in earlier["chains"]):
            for id in earlier["chains"]:  # it never got going, and its method may have been put right since
                (out / turn_file(id, 1)).unlink(missing_ok=True)
            earlier = {**self.header, "chains": {}}
        if change := _first_change(earlier, self.header):
            raise EditHeroError(f"{out} was started under another method or settings ({change}). Choose a new --out.")
        for id, old in earlier["chains"].items():
            check_chain_id(id)
            if hashes.get(id, old) != old:
                raise EditHeroError(f"Chain {id} has changed since {out} was started. Choose a new --out.")
        self.earlier, self.hashes = earlier, dict(sorted((earlier["chains"] | hashes).items()))

    def update(self) -> Run:
        """Rewrite `run.json` from the chains' records."""
        chains = {id: Progress.read(self.out, id) for id in self.hashes}
        turns = [
            {"chain": id, **{name: turn[name] for name in ("turn", *COSTS)}}
            for id, chain in chains.items()
            for turn in chain.turns
        ]
        record = {
            **self.earlier,  # keeps the keys that a user added
            "package_version": __version__,
            "target_images": sorted({chain.target_images for chain in chains.values() if chain.target_images}),
            "cost": {"edits": len(turns), **{name: round(sum(turn[name] for turn in turns), 4) for name in COSTS}},
            "pending": [id for id, chain in chains.items() if not chain.finished],
            "failures": {id: chain.failure for id, chain in chains.items() if chain.failure},
            "chains": self.hashes,
        }
        write_json(self.out / "run.json", record)
        waiting = {id: chains[id].waiting_for or "interrupted" for id in self.selected if not chains[id].finished}
        return Run(self.out, record, turns, waiting)


def _first_change(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for key, value in new.items():
        if old.get(key) != value:
            deeper = isinstance(value, dict) and isinstance(old.get(key), dict) and _first_change(old[key], value)
            return f"{key}, {deeper}" if deeper else f"{key}: {old.get(key)!r} then, {value!r} now"
    return None
