"""Sets the no-op's scores beside the three that the paper publishes for it."""

from dataclasses import dataclass
from typing import Any

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.core.tables import aligned
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.storage.schema import STARTER_NOTICE
from edithero_data.scoring.api import score_baseline
from edithero_data.scoring.metrics.images import describe
from edithero_data.scoring.settings import Settings

PUBLISHED_NOOP = {"iou": 0.71, "hd95_unchanged": 0.009, "lpips_edit": 0.569}
CHAINS, TURNS = 457, 2755
_LABELS = {"iou": "Surface IoU", "hd95_unchanged": "HD95, untouched parts", "lpips_edit": "LPIPS, edit region"}


@dataclass(frozen=True)
class PaperComparison:
    ours: dict[str, float | None]  # by the keys of PUBLISHED_NOOP; None if not computed
    counts: dict[str, int]  # turns behind each mean
    comparable: bool  # the whole official benchmark was scored
    notes: list[str]

    def __str__(self) -> str:
        rows = [["No-op", "paper", "ours", "difference", "turns"]]
        for key, published in PUBLISHED_NOOP.items():
            cells = ["not computed", "", ""]
            if (ours := self.ours[key]) is not None:
                cells = [f"{ours:.4f}", f"{ours - published:+.4f}", f"{self.counts[key]:,}"]
            rows.append([f"{_LABELS[key]} ({key})", str(published), *cells])
        return "\n".join(aligned(rows) + self.notes)


def compare_with_paper(
    data: PathLike | Dataset = "edithero",
    *,
    chains: Names = None,
    family: Names = None,
    metrics: str = "all",
    workers: int | None = None,
    **settings: Any,
) -> PaperComparison:
    """Score the no-op, and set its means beside those that the paper publishes.

    Args:
        data: The dataset. Only a full import of the official release is comparable.
        chains: Only these chain ids.
        family: Only these families.
        metrics: "all", or "geometry" to skip LPIPS. It is also skipped where its models are missing.
        workers: Chains at a time.
        **settings: Further options of `score`, such as `lpips`.

    Returns:
        Our means and their counts. Print it for the table.

    Example:
        >>> print(compare_with_paper("edithero", metrics="geometry"))
    """
    check_choice("metrics", metrics, ("geometry", "all"))
    dataset, notes = load(data), []
    ids = dataset.select(chains, family)
    if metrics == "all":
        try:
            describe(Settings(metrics="all", **settings))
        except EditHeroError as error:
            metrics = "geometry"
            notes.append(f"LPIPS was not computed: {error}")
    summary = score_baseline("noop", data=dataset, chains=ids, workers=workers, metrics=metrics, **settings).summary
    if metrics == "all":
        notes.append(
            f"LPIPS: {summary['models']['lpips']} on {summary['renderer']} images; the paper's are from Cycles."
        )
    turns = summary["coverage"]["turns"]
    comparable = (dataset.origin, len(ids), turns) == ("official", CHAINS, TURNS)
    if not comparable:
        what = {"starter": f" {STARTER_NOTICE}", "built": " This is not the paper's data."}.get(dataset.origin, "")
        notes.append(
            f"NOT COMPARABLE: the paper's figures cover its {CHAINS} chains and {TURNS:,} turns, "
            f"and these cover {len(ids):,} and {turns:,}.{what}"
        )
    ours = {key: summary["means"].get(key) for key in PUBLISHED_NOOP}
    return PaperComparison(ours, {key: summary["counts"].get(key, 0) for key in PUBLISHED_NOOP}, comparable, notes)
