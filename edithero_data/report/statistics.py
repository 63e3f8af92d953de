"""What a dataset holds, read from its tables without touching a mesh."""

from collections import Counter
from statistics import median

from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import FAMILIES, OPERATIONS
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.storage.schema import SPLITS, STARTER_NOTICE
from edithero_data.report.tables import Cell, Table


def info(data: PathLike | Dataset = "edithero") -> list[Table]:
    """A dataset's statistics: its splits, each split's families and operations, and its licences."""
    dataset = load(data)
    ops = {id: [turn["op"] for turn in dataset.column(id, "turns")] for id in dataset.ids(None)}
    parts = Counter(dataset.parts.index["split"].to_pylist())

    def sizes(ids: list[str]) -> list[Cell]:
        return [len(ids), len({dataset.column(id, "host") for id in ids}), sum(len(ops[id]) for id in ids)]

    splits: list[list[Cell]] = []
    families = []
    for split in SPLITS:
        ids = dataset.ids(split)
        lengths = [len(ops[id]) for id in ids]
        spread = f"{min(lengths)} to {max(lengths)}, median {median(lengths):g}" if ids else None
        splits.append([split, *sizes(ids), spread, sum(dataset.column(id, "reviewed") for id in ids), parts[split]])
        rows: list[list[Cell]] = []
        for letter, name in FAMILIES.items():
            if members := [id for id in ids if dataset.column(id, "family") == letter]:
                counts = Counter(op for id in members for op in ops[id])
                rows.append([f"{letter}: {name}", *sizes(members), *(counts[op] for op in OPERATIONS)])
        if rows:
            families.append(Table(f"Families ({split})", ["Family", "Chains", "Hosts", "Turns", *OPERATIONS], rows))
    columns = ["Split", "Chains", "Hosts", "Turns", "Turns per chain", "Reviewed chains", "Parts"]
    notice = STARTER_NOTICE if dataset.origin == "starter" else ""
    licenses = Counter(dataset.column(id, "license") or "unknown" for id in ops)
    return [
        Table(f"{dataset.location.name} ({dataset.origin})", columns, splits, notice),
        *families,
        Table("Licences", ["Licence", "Chains"], licenses.most_common()),
    ]


def chain_list(data: PathLike | Dataset = "edithero") -> Table:
    """Every chain's id, split, host and length."""
    dataset = load(data)
    rows = [
        [id, split, dataset.column(id, "host"), len(dataset.column(id, "turns"))]
        for split in SPLITS
        for id in dataset.ids(split)
    ]
    return Table("Chains", ["Chain", "Split", "Host", "Turns"], rows)
