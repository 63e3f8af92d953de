"""Everything that was done to each chain, kept in `<dataset>/.review` so that undo outlasts a restart."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import orjson

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import as_record, read_json, read_record, write_bytes, write_json
from edithero_data.dataset.chain import Chain, Listing
from edithero_data.dataset.records import Part
from edithero_data.dataset.storage import schema
from edithero_data.mesh import Node


@dataclass(frozen=True)
class Verdict:
    """Where one turn stands."""

    status: Literal["open", "accepted", "flagged"] = "open"
    note: str = ""  # the reviewer's, whatever the status
    problems: tuple[str, ...] = ()  # the checks that it fails


@dataclass(frozen=True)
class Checkpoint:
    """A chain after one action."""

    action: str  # in words, such as "drop turn 3"
    turn: int
    version: str
    verdicts: tuple[Verdict, ...]

    @property
    def passes(self) -> bool:
        return not any(verdict.problems for verdict in self.verdicts)

    @property
    def accepted(self) -> int:
        return sum(verdict.status == "accepted" for verdict in self.verdicts)

    @property
    def reviewed(self) -> bool:
        return self.accepted == len(self.verdicts)


@dataclass(frozen=True)
class _ChainFile:
    chain: str
    entries: list[Checkpoint]


def version_of(chain: Listing) -> str:
    """Names a chain's content and plan, whether or not it is reviewed."""
    return _name(f"{chain.id} {chain.hash} {chain.details}")


class History:
    """The files: each chain's entries, each version of a chain, and the derived parts that versions use."""

    def __init__(self, dataset: Path) -> None:
        self.folder = dataset / ".review"

    def read(self) -> dict[str, list[Checkpoint]]:
        """Entries by chain id, oldest first."""
        files = [read_record(_ChainFile, path) for path in sorted(self.folder.glob("chains/*.json"))]
        return {file.chain: file.entries for file in files}

    def write(self, id: str, entries: list[Checkpoint]) -> None:
        write_json(self.folder / "chains" / f"{_name(id)}.json", asdict(_ChainFile(id, entries)))

    def keep(self, chain: Chain, parts: Iterable[Part]) -> None:
        """Store a version. The dataset drops derived parts that no chain uses, so those are stored too."""
        for part in parts:
            write_bytes(self._part(part.id, "glb"), part.glb)
            write_json(self._part(part.id, "json"), asdict(part) | {"glb": None, "thumbnail": None})
        rows = [schema.chain_row(replace(chain, reviewed=False)), schema.operation_rows(chain), chain.split]
        write_bytes(self._version(version_of(chain)), orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY))

    def has(self, version: str) -> bool:
        return version.isalnum() and self._version(version).exists()

    def chain(self, version: str, load_part: Callable[[str], Node]) -> Chain:
        row, operations, split = read_json(self._version(version))
        return schema.chain_from_rows(row, operations, split, load_part)

    def part(self, id: str) -> Part:
        if not self._part(id, "json").exists():
            raise EditHeroError(f"The part {id} is neither in the dataset nor in {self.folder}.")
        path = self._part(id, "json")
        return as_record(Part, read_json(path) | {"glb": self._part(id, "glb").read_bytes()}, path)

    def _part(self, id: str, suffix: str) -> Path:
        return self.folder / "parts" / f"{_name(id)}.{suffix}"

    def _version(self, version: str) -> Path:
        return self.folder / "versions" / f"{version}.json"


def _name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
