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
    chains = [dataset.listing(id) for id in ids]
    return Tally(
        lengths=[len(chain) for chain in chains],
        hosts=len({chain.host for chain in chains}),
        reviewed=sum(chain.reviewed for chain in chains),
        operations=Counter(turn.op for chain in chains for turn in chain.turns),
        families=Counter(chain.family for chain in chains),
        licenses=Counter(chain.license or UNKNOWN for chain in chains),
    )
