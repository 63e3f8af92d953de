"""What an export has put in its folder, so that a later one removes what is out of date and nothing else."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from edithero_data.core.files import read_record, write_json
from edithero_data.dataset.chain import is_plain_path
from edithero_data.dataset.reader import Dataset

RECORD = ".exported.json"


@dataclass(frozen=True)
class Exported:
    """What one file or asset shows."""

    dataset: str
    chain: str
    turn: int
    states: tuple[str, ...]  # the hashes of its states, ending with that after `turn`

    @classmethod
    def of(cls, dataset: Dataset, chain: str, turn: int, states: int = 1) -> "Exported":
        hashes = dataset.listing(chain).state_hashes[turn + 1 - states : turn + 1]
        return cls(dataset.location.name, chain, turn, tuple(hashes))

    def is_in(self, dataset: Dataset) -> bool:
        """Whether that dataset's chain of this name has these states."""
        if self.chain not in dataset:
            return False
        return self.states == Exported.of(dataset, self.chain, self.turn, len(self.states)).states


def read_exported(folder: Path) -> dict[str, Exported]:
    found = read_record(dict[str, Exported], folder / RECORD) if (folder / RECORD).exists() else {}
    return {name: entry for name, entry in found.items() if is_plain_path(name)}


def write_exported(folder: Path, entries: Mapping[str, Exported]) -> None:
    write_json(folder / RECORD, {name: asdict(entry) for name, entry in sorted(entries.items())})


def outdated(earlier: Mapping[str, Exported], wanted: Collection[str], dataset: Dataset, ids: list[str]) -> list[str]:
    """The earlier names that the chains `ids` no longer have, and those whose states the dataset no longer has."""
    selected = set(ids)

    def changed(entry: Exported) -> bool:
        return entry.dataset == dataset.location.name and not entry.is_in(dataset)

    return [name for name, old in earlier.items() if name not in wanted and (old.chain in selected or changed(old))]
