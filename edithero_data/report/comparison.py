"""Whether one method really beats another: paired differences of strict values, over hosts and seeds."""

from dataclasses import dataclass

import numpy as np
from markupsafe import escape

from edithero_data.core.errors import EditHeroError
from edithero_data.core.statistics import MIN_CLUSTERS, Interval, difference_interval, seed_means
from edithero_data.core.tables import Cell, Estimate, Table, counted
from edithero_data.report.entries import (
    DECIDING_KEYS,
    BoardEntry,
    Results,
    cautions,
    chains_of,
    differences,
    label,
    load_entries,
)

KEYS = (*DECIDING_KEYS, "IF", "edit_precision", "CC_prev", "CC_0", "iou", "fscore", "AC_prev", "AC_0")


@dataclass(frozen=True)
class Difference:
    """One score of two methods, over the turns where both have a strict value."""

    a: float
    b: float
    interval: Interval | None  # 95%, for a - b; None with too few hosts
    turns: int
    hosts: int

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.a - self.b, self.interval)

    @property
    def sign(self) -> int:
        """1 if the first is better, -1 if the second is, and 0 if the interval does not tell them apart."""
        low, high = self.interval or (0, 0)
        return 1 if low > 0 else -1 if high < 0 else 0


def paired_difference(a: np.ndarray, b: np.ndarray, hosts: np.ndarray) -> Difference | None:
    """From two methods' (seeds, turns) values, NaN where undefined, and each turn's host. None if no turn has both."""
    both = ~(np.isnan(a).all(0) | np.isnan(b).all(0))
    if not both.any():
        return None
    a, b, hosts = a[:, both], b[:, both], hosts[both]
    found = difference_interval(a, b, hosts)
    interval = None if found is None else (max(found[0], -1.0), min(found[1], 1.0))
    first, second = (float(seed_means(values).mean()) for values in (a, b))
    return Difference(first, second, interval, len(hosts), len(np.unique(hosts)))


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. Print it for the table and the verdict.

    Attributes:
        a, b: The methods' names.
        differences: By score, with the deciding one first.
        notes: What a reader must know besides.
    """

    a: str
    b: str
    differences: dict[str, Difference]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"{self.table}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        return f"{self.table._repr_html_()}<p><b>{escape(self.verdict)}</b></p>"

    @property
    def key(self) -> str | None:
        """The score that decides: `overall`, or `edit_score` if either result lacks it."""
        return next((key for key in DECIDING_KEYS if key in self.differences), None)

    @property
    def winner(self) -> str | None:
        """None if the deciding score does not tell them apart."""
        return {1: self.a, -1: self.b}.get(self.differences[self.key].sign) if self.key else None

    @property
    def verdict(self) -> str:
        if self.key is None:
            return "No verdict: no score that ranks methods is defined on these turns."
        found, score = self.differences[self.key], label(f"strict_{self.key}").replace("Strict", "strict")
        if found.interval is None:
            hosts = counted(found.hosts, "host")
            return f"No verdict: {score} is defined on {hosts}, and an interval needs {MIN_CLUSTERS}."
        low, high = sorted(end * (found.sign or 1) + 0.0 for end in found.interval)
        spread = f"95% interval {low:.3f} to {high:.3f}, {found.hosts} hosts"
        gap = found.a - found.b
        if self.winner is None:
            return f"No clear difference between {self.a} and {self.b}: {score} differs by {gap:.3f} ({spread})."
        loser = self.b if found.sign > 0 else self.a
        return f"{self.winner} is better than {loser}: its {score} is higher by {abs(gap):.3f} ({spread})."

    def _outcome(self, key: str) -> str:
        found = self.differences[key]
        if found.interval is None:
            return "too few hosts"
        return f"{self.a if found.sign > 0 else self.b} is better" if found.sign else "no clear difference"

    @property
    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [label(key), found.a, found.b, found.estimate, found.turns, found.hosts, self._outcome(key)]
            for key, found in self.differences.items()
        ]
        method = "Strict values paired by turn, with 95% intervals clustered by host, each taken by itself."
        columns = ["Score", self.a, self.b, "Difference", "Turns", "Hosts", "Outcome"]
        return Table(f"{self.a} against {self.b}", columns, rows, " ".join((method, *self.notes)))


def compare(a: Results, b: Results) -> Comparison:
    """Compare two methods turn by turn. It refuses results whose protocol, chains, renderer or models differ.

    Args:
        a: A result, a folder that `edithero score --out` wrote, or a pack; or a list of these, one for each seed.
        b: The same for the other method.

    Returns:
        Each score's difference `a - b` with its interval, and a verdict.

    Example:
        >>> print(compare(["results/mine-1", "results/mine-2"], "results/theirs").verdict)
    """
    sides = [load_entries(side) for side in (a, b)]
    for entries in sides:
        if len(entries) > 1:
            raise EditHeroError(
                f"{entries[0].name} and {entries[1].name} are not seeds of one method. "
                "Seeds have the same name, chains and options, and each has its own `seed` in run.json."
            )
    (first,), (second,) = sides
    if first.name == second.name:
        first, second = (_named_apart(entry, side) for entry, side in ((first, "first"), (second, "second")))
    return compare_entries(first, second)


def compare_all(results: Results) -> Comparison:
    """`compare`, for one list that holds the results of both methods. Two results are always compared as they are."""
    if isinstance(results, list | tuple) and len(results) == 2:
        return compare(*results)
    entries = load_entries(results)
    if len(entries) != 2:
        names = ", ".join(entry.name for entry in entries)
        raise EditHeroError(f"compare takes the results of two methods, but these are of {len(entries)}: {names}.")
    return compare_entries(*entries)


def _named_apart(entry: BoardEntry, side: str) -> BoardEntry:
    seeds = "" if None in entry.seeds else f", seed {', '.join(map(str, entry.seeds))}"
    return BoardEntry(f"{entry.name} ({side}{seeds})", entry.results, entry.reference, entry.packs)


def compare_entries(a: BoardEntry, b: BoardEntry) -> Comparison:
    if reasons := differences(a, b):
        raise EditHeroError(
            f"Cannot compare {a.name} with {b.name}: {'; '.join(reasons)}.\n"
            "Score both again on the same data and chains, with the same options."
        )
    # Their rows are in the same order, since their chains are the same.
    found = {key: paired_difference(a.values(f"strict_{key}"), b.values(f"strict_{key}"), a.hosts) for key in KEYS}
    notes = [a.summary["dataset"]["notice"], *cautions(a), *cautions(b)]
    if a.summary["subset"]:
        notes.append(f"Both were scored on {chains_of(a)}.")
    for entry in (a, b):
        if len(entry.results) > 1:
            notes.append(
                f"{entry.name} is the mean of {len(entry.results)} seeds, and the intervals count their spread."
            )
        if entry.verified is False:
            notes.append(f"The pack of {entry.name} failed verification.")
    if a.track != b.track:
        notes.append(f"They ran under different rules ({a.track} and {b.track}), and rank apart.")
    if bool(a.summary["renderer"]) != bool(b.summary["renderer"]):
        notes.append("Only one has image scores, so only geometry is compared.")
    defined = {key: difference for key, difference in found.items() if difference is not None}
    return Comparison(a.name, b.name, defined, tuple(dict.fromkeys(filter(None, notes))))
