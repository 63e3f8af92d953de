"""What a dataset holds, read from its tables without touching a mesh."""

from collections import Counter
from statistics import median

from edithero_data.core.files import PathLike
from edithero_data.core.tables import Cell, Table
from edithero_data.dataset.chain import FAMILIES, OPERATIONS
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.statistics import Tally, tally
from edithero_data.dataset.storage.schema import SPLITS, STARTER_NOTICE


def info(data: PathLike | Dataset = "edithero") -> list[Table]:
    """Count what a dataset holds.

    Args:
        data: The dataset: a folder, a Hub id or a Dataset.

    Returns:
        Tables of its splits, of each split's families and operations, and of its licences.

    Example:
        >>> print(*info("edithero"), sep="\\n\\n")
    """
    dataset = load(data)
    parts = Counter(dataset.parts.index["split"].to_pylist())

    def sizes(counts: Tally) -> list[Cell]:
        return [len(counts.lengths), counts.hosts, sum(counts.lengths)]

    splits: list[list[Cell]] = []
    families = []
    for split in SPLITS:
        ids = dataset.ids(split)
        whole = tally(dataset, ids)
        lengths = whole.lengths
        spread = f"{min(lengths)} to {max(lengths)}, median {median(lengths):g}" if ids else None
        splits.append([split, *sizes(whole), spread, whole.reviewed, parts[split]])
        rows: list[list[Cell]] = []
        for letter, name in FAMILIES.items():
            if members := [id for id in ids if dataset.listing(id).family == letter]:
                counts = tally(dataset, members)
                rows.append([f"{letter}: {name}", *sizes(counts), *(counts.operations[op] for op in OPERATIONS)])
        if rows:
            families.append(Table(f"Families ({split})", ["Family", "Chains", "Hosts", "Turns", *OPERATIONS], rows))
    columns = ["Split", "Chains", "Hosts", "Turns", "Turns per chain", "Reviewed chains", "Parts"]
    notice = STARTER_NOTICE if dataset.origin == "starter" else ""
    licenses = tally(dataset, dataset.ids(None)).licenses
    return [
        Table(f"{dataset.location.name} ({dataset.origin})", columns, splits, notice),
        *families,
        Table("Licences", ["Licence", "Chains"], licenses.most_common()),
    ]


def chain_list(data: PathLike | Dataset = "edithero") -> Table:
    """Every chain's id, split, host and length."""
    dataset = load(data)
    rows: list[list[Cell]] = [
        [id, split, dataset.listing(id).host, len(dataset.listing(id).turns)]
        for split in SPLITS
        for id in dataset.ids(split)
    ]
    return Table("Chains", ["Chain", "Split", "Host", "Turns"], rows)
