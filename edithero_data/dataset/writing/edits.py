"""The `edits` config, which repeats each turn with its pictures so that stock `datasets` needs no join."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.storage import schema
from edithero_data.dataset.storage.shards import ShardWriter


def write_edits(dataset: Dataset, scratch: Path, earlier: list[str], changed: Collection[str]) -> dict[str, list[str]]:
    """Each split's shards. Those of the `earlier` shards that hold no `changed` chain are kept as they are."""
    files = {}
    for split in sorted(schema.SPLITS):
        missing, kept = set(dataset.ids(split)), []
        for file in (file for file in earlier if file.startswith(f"edits/{split}-")):
            held = set(dataset.shards.table(file, ["chain"])["chain"].to_pylist())
            if held.isdisjoint(changed):
                kept.append(file)
                missing -= held
        writer = ShardWriter(Path(dataset.location.name), scratch, f"edits/{split}", schema.CONFIGS["edits"])
        for id in sorted(missing):
            if rows := _rows(dataset, id):
                writer.add(pa.Table.from_pylist(rows, writer.schema))
        writer.close()
        if kept or writer.files:
            files[split] = kept + writer.files
    return files


def _rows(dataset: Dataset, id: str) -> list[schema.Row]:
    chain, rows = dataset.listing(id), []
    for turn in range(1, len(chain) + 1):
        source, target = dataset.edit_renders(id, turn)
        rows.append(schema.edit_row(chain, turn, source.get(0), target.get(0)))
    return rows
