"""What an imported chain keeps in its `details` column."""

from dataclasses import dataclass
from typing import Any

from edithero_data.core.files import as_record, parse_json
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.sources.official.agreement import Agreement, compare_pictures
from edithero_data.sources.official.checks import StateChecks
from edithero_data.sources.official.release import Json


@dataclass(frozen=True)
class Details:
    entry: Json  # the chain's object in chains.json
    host_caption: str | None
    attribution: list[Json]
    provenance: Json | None
    manifest: Json | None
    other_records: list[Any]  # of the recipe: those that no row of the log holds
    sources_known: bool  # its recipe says which objects it draws on
    regions: str  # "masks.json" or "changed nodes"
    checks: StateChecks
    warnings: list[str]
    agreement: Agreement | None = None  # chains imported by release 0.1 have none


def details_of(dataset: Dataset, id: str) -> Details:
    name = f"The details of {id}"
    return as_record(Details, parse_json((dataset.listing(id).details or "").encode(), name), name)


def agreement_of(dataset: Dataset, id: str) -> Agreement:
    """As the import found it, or else from the stored pictures."""
    if (stored := details_of(dataset, id).agreement) is not None:
        return stored
    turns = range(len(dataset.listing(id)) + 1)
    renders = [render for turn in turns for render in dataset.renders(id, turn, OFFICIAL_RENDERER)]
    return compare_pictures(dataset[id], renders) if renders else Agreement()
