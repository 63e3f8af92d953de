"""Counts over a dataset's chains, read from its tables without touching a mesh."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from edithero_data.dataset.licenses import UNKNOWN
from edithero_data.dataset.reader import Dataset


@dataclass(frozen=True)
class Tally:
    lengths: list[int]  # each chain's turns
    hosts: int
    reviewed: int
    operations: Counter[str]
    families: Counter[str]
    licenses: Counter[str]


def tally(dataset: Dataset, ids: Sequence[str]) -> Tally:
    turns = [dataset.column(id, "turns") for id in ids]
    return Tally(
        lengths=[len(chain) for chain in turns],
        hosts=len({dataset.column(id, "host") for id in ids}),
        reviewed=sum(dataset.column(id, "reviewed") for id in ids),
        operations=Counter(turn["op"] for chain in turns for turn in chain),
        families=Counter(dataset.column(id, "family") for id in ids),
        licenses=Counter(dataset.column(id, "license") or UNKNOWN for id in ids),
    )
