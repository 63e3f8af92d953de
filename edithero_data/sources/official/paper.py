"""Sets the no-op's scores beside those that the paper publishes for it."""

from dataclasses import dataclass
from typing import Any

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.core.tables import aligned
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.storage.schema import IMPORTS, STARTER_NOTICE
from edithero_data.scoring.api import score_baseline
from edithero_data.scoring.metrics.images import describe
from edithero_data.scoring.settings import Settings
from edithero_data.sources.official import readings
from edithero_data.sources.official.agreement import describe_agreement
from edithero_data.sources.official.details import agreement_of
from edithero_data.sources.official.release import CHAINS, TURNS

PUBLISHED_NOOP = {"iou": 0.71, "fscore": 0.77, "hd95_unchanged": 0.009, "psnr": 18.7, "lpips_edit": 0.569}
_LABELS = {
    "iou": "Surface IoU",
    "fscore": "F-score*",
    "hd95_unchanged": "HD95, untouched parts",
    "psnr": "PSNR in dB*",
    "lpips_edit": "LPIPS, edit region",
}
_SECOND_HAND = "* The paper's figure is second-hand, from a third party's digest of it."
_READINGS_NOTE = (
    "Each row changes one rule that the paper leaves open. = marks a figure that rounds to the paper's.\n"
    "L/63 and the 26 neighbours come from one outside team's code, which does not credit them to the paper."
)


@dataclass(frozen=True)
class PaperComparison:
    ours: dict[str, float | None]  # by the keys of PUBLISHED_NOOP; None if not computed
    counts: dict[str, int]  # turns behind each mean
    comparable: bool  # the whole official benchmark was scored
    notes: list[str]
    readings: dict[str, readings.Figures]  # the geometry figures under each way to read an uncertain rule

    def __str__(self) -> str:
        rows = [["No-op", "paper", "ours", "difference", "turns"]]
        for key, published in PUBLISHED_NOOP.items():
            cells = ["not computed", "", ""]
            if (ours := self.ours[key]) is not None:
                cells = [f"{ours:.4f}", f"{ours - published:+.4f}", f"{self.counts[key]:,}"]
            rows.append([f"{_LABELS[key]} ({key})", str(published), *cells])
        others = [["No-op", *readings.KEYS], ["the paper", *(f"{PUBLISHED_NOOP[key]:<8}" for key in readings.KEYS)]]
        others += [[name, *(_cell(key, row[key]) for key in readings.KEYS)] for name, row in self.readings.items()]
        return "\n".join([*aligned(rows), _SECOND_HAND, "", *aligned(others), _READINGS_NOTE, "", *self.notes])


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return ""
    digits = len(str(PUBLISHED_NOOP[key]).partition(".")[2])
    return f"{value:.4f} {'=' if round(value, digits) == PUBLISHED_NOOP[key] else ' '}"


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
        metrics: "all"; "image" to skip LPIPS, as also happens if its models are missing; "geometry" to skip PSNR too.
        workers: Chains at a time.
        **settings: Further options of `score`, such as `lpips`.

    Returns:
        Our means, and the geometry figures under other readings of the paper. Print it for the tables.

    Example:
        >>> print(compare_with_paper("edithero", metrics="geometry"))
    """
    check_choice("metrics", metrics, ("geometry", "image", "all"))
    dataset, notes = load(data), []
    ids = dataset.select(chains, family)
    if metrics == "all":
        try:
            describe(Settings(metrics="all", **settings))
        except EditHeroError as error:
            metrics = "image"
            notes.append(f"LPIPS was not computed: {error}")
    summary = score_baseline("noop", data=dataset, chains=ids, workers=workers, metrics=metrics, **settings).summary
    if metrics != "geometry":
        notes.append(f"Image scores are on {summary['renderer']} pictures over white; the paper's are from Cycles.")
    if metrics == "all":
        notes.append(f"LPIPS uses {summary['models']['lpips']}.")
    if dataset.origin in IMPORTS:
        notes.append(describe_agreement([agreement_of(dataset, id) for id in ids]))
    turns = summary["coverage"]["turns"]
    comparable = (dataset.origin, len(ids), turns) == ("official", CHAINS, TURNS)
    if not comparable:
        what = {"starter": f" {STARTER_NOTICE}", "official": ""}.get(dataset.origin, " This is not the paper's data.")
        notes.append(
            f"NOT COMPARABLE: the paper's figures cover its {CHAINS} chains and {TURNS:,} turns, "
            f"and these cover {len(ids):,} and {turns:,}.{what}"
        )
    ours = {key: summary["means"].get(key) for key in PUBLISHED_NOOP}
    counts = {key: summary["counts"].get(key, 0) for key in PUBLISHED_NOOP}
    return PaperComparison(ours, counts, comparable, notes, readings.figures_by_reading(dataset, ids, workers))
