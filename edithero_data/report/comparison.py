"""Whether one method really beats another: paired differences of strict values, clustered by host."""

from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.statistics import cluster_interval
from edithero_data.core.tables import Estimate, Table, counted
from edithero_data.report.entries import BoardEntry, differences, label, load_entries
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.results.aggregate import column
from edithero_data.scoring.results.result import Result

KEYS = ("edit_score", "AF", "IF", "edit_precision", "CC_prev", "CC_0", "iou", "fscore", "AC_prev", "AC_0")
_NEGLIGIBLE = 1e-9  # rounding, not a difference


@dataclass(frozen=True)
class Difference:
    """One score of two methods, over the turns where both have a strict value."""

    a: float
    b: float
    interval: tuple[float, float] | None  # 95%, for a - b; None with too few hosts
    turns: int
    hosts: int

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.a - self.b, self.interval)

    @property
    def sign(self) -> int:
        """1 if the first is better, -1 if the second is, and 0 if the interval does not tell them apart."""
        low, high = self.interval or (0, 0)
        return 1 if low > _NEGLIGIBLE else -1 if high < -_NEGLIGIBLE else 0


def paired_difference(a: np.ndarray, b: np.ndarray, hosts: np.ndarray) -> Difference | None:
    """From each turn's two values, NaN where undefined, and its host. None if no turn has both."""
    both = ~np.isnan(a - b)
    if not both.any():
        return None
    a, b, hosts = a[both], b[both], hosts[both]
    found = cluster_interval(a - b, hosts)
    interval = None if found is None else (max(found[0], -1.0), min(found[1], 1.0))
    return Difference(float(a.mean()), float(b.mean()), interval, len(a), len(np.unique(hosts)))


@dataclass(frozen=True, repr=False)
class Comparison:
    """`differences` is by score key, the deciding one first. Print it for the table and the verdict."""

    a: str
    b: str
    differences: dict[str, Difference]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"{self.table}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        from markupsafe import escape

        return f"{self.table._repr_html_()}<p><b>{escape(self.verdict)}</b></p>"

    @property
    def key(self) -> str | None:
        """The score that decides: `edit_score`, or `AF` if every turn is a retexture."""
        return next((key for key in KEYS[:2] if key in self.differences), None)

    @property
    def winner(self) -> str | None:
        """None if the deciding score does not tell them apart."""
        return {1: self.a, -1: self.b}.get(self.differences[self.key].sign) if self.key else None

    @property
    def verdict(self) -> str:
        if self.key is None:
            return "No verdict: neither edit score nor AF is defined on these turns."
        found, score = self.differences[self.key], label(self.key, strict=True).replace("Strict", "strict")
        if found.interval is None:
            return (
                f"No verdict: {score} is defined on {counted(found.hosts, 'host')}, "
                f"and an interval needs {PROTOCOL.min_hosts}."
            )
        low, high = sorted(end * (found.sign or 1) + 0.0 for end in found.interval)
        spread = f"95% interval {low:.3f} to {high:.3f}, {found.hosts} hosts"
        if self.winner is None:
            gap = found.a - found.b
            return f"No clear difference between {self.a} and {self.b}: {score} differs by {gap:.3f} ({spread})."
        loser = self.b if found.sign > 0 else self.a
        return (
            f"{self.winner} is better than {loser}: its {score} is higher by {abs(found.a - found.b):.3f} ({spread})."
        )

    def _outcome(self, key: str) -> str:
        found = self.differences[key]
        if found.interval is None:
            return "too few hosts"
        return f"{self.a if found.sign > 0 else self.b} is better" if found.sign else "no clear difference"

    @property
    def table(self) -> Table:
        rows = [
            [label(key), found.a, found.b, found.estimate, found.turns, found.hosts, self._outcome(key)]
            for key, found in self.differences.items()
        ]
        method = "Strict values paired by turn, with 95% intervals clustered by host, each taken by itself."
        columns = ["Score", self.a, self.b, "Difference", "Turns", "Hosts", "Outcome"]
        return Table(f"{self.a} against {self.b}", columns, rows, " ".join((method, *self.notes)))  # type: ignore[arg-type]


def compare(a: PathLike | Result, b: PathLike | Result) -> Comparison:
    """Compare two results turn by turn. It refuses those whose protocol, chains, renderer or models differ.

    Args:
        a: A result, or the folder that `edithero score --out` wrote.
        b: The result to compare it with.

    Returns:
        Each score's difference `a - b` with its interval, and a verdict.

    Example:
        >>> print(compare("results/mine", "results/theirs").verdict)
    """
    entries = load_entries([a, b])
    return compare_entries(entries[0], entries[-1])


def compare_entries(a: BoardEntry, b: BoardEntry) -> Comparison:
    if reasons := differences(a, b):
        raise EditHeroError(
            f"Cannot compare {a.name} with {b.name}: {'; '.join(reasons)}.\n"
            "Score both on the same data and chains, with the same options."
        )
    hosts = np.array(a.result.turns["host"].to_pylist())  # rows are in the same order, since the chains are the same
    found = {
        key: paired_difference(*(column(entry.result.turns, f"strict_{key}") for entry in (a, b)), hosts)  # type: ignore[call-arg]
        for key in KEYS
        if key in a.summary["strict"] and key in b.summary["strict"]
    }
    notes = [a.summary["dataset"]["notice"], *cautions(a), *cautions(b)]
    if a.track != b.track:
        notes.append(f"They ran under different rules ({a.track} and {b.track}), and rank apart.")
    if bool(a.summary["renderer"]) != bool(b.summary["renderer"]):
        notes.append("Only one has image scores, so only geometry is compared.")
    defined = {key: difference for key, difference in found.items() if difference is not None}
    return Comparison(a.name, b.name, defined, tuple(dict.fromkeys(filter(None, notes))))


def cautions(entry: BoardEntry) -> list[str]:
    """What a reader must know before trusting this result's scores."""
    summary, found = entry.summary, []
    if summary["frame_warning"]:
        found.append(f"{entry.name} may be in the wrong frame. {summary['frame_warning']['message']}")
    if summary["shard"]:
        found.append(f"{entry.name} is one of {summary['shard']['count']} shards; join them with edithero merge.")
    return found
