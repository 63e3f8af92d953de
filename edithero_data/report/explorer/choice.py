"""Which turns are the worst and the best, and which of them a page has room to show."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from edithero_data.report.entries import BoardEntry
from edithero_data.report.verdicts import turn_scores


@dataclass(frozen=True)
class Ranking:
    scores: np.ndarray  # by row; NaN where no deciding score is defined
    worst: list[int]  # rows
    best: list[int]
    delivered: np.ndarray  # by row


def rank_turns(entries: Sequence[BoardEntry]) -> Ranking:
    """By the mean over these methods. Of equal scores, the turn that damaged more is worse; undelivered ones follow."""

    def mean(columns: list[np.ndarray]) -> np.ndarray:
        return np.ma.masked_invalid(columns).mean(0).filled(np.nan)

    scores = mean([turn_scores(entry)[0] for entry in entries])
    kept = mean([entry.values("CC_prev")[0] for entry in entries])
    delivered = np.any([entry.delivered[0] for entry in entries], 0)
    worst, best = (np.lexsort((sign * kept, ~delivered, sign * scores)).tolist() for sign in (1, -1))  # NaN sorts last
    return Ranking(scores, worst, best, delivered)


def choose_rows(rankings: Sequence[Ranking], chains: Sequence[slice], room: int) -> list[int]:
    """At most `room` rows of `chains`, the most telling first: the worst, the best, and a seeded sample of chains."""
    allowed = {row for rows in chains for row in range(rows.start, rows.stop)}
    chosen: dict[int, None] = {}

    def take(orders: list[list[int]], until: float) -> None:
        for rows in zip_longest(*orders):
            for row, ranking in zip(rows, rankings):
                if len(chosen) >= until:
                    return
                if row in allowed and ranking.delivered[row]:
                    chosen[row] = None

    worst, best = [ranking.worst for ranking in rankings], [ranking.best for ranking in rankings]
    for orders, share in ((worst, 0.15), (best, 0.22), (worst, 0.52), (best, 0.6)):
        take(orders, share * room)
    for rows in random.Random(0).sample(list(chains), len(chains)):
        if len(more := chosen | dict.fromkeys(range(rows.start, rows.stop))) <= room:
            chosen = more
    take(worst, room)
    return list(chosen)
