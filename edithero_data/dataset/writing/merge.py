"""Merges staged batches with a dataset's shards, rewriting only the shards whose rows change."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NoReturn

import orjson
import pyarrow as pa

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.splits import held_out_parts
from edithero_data.dataset.storage import schema
from edithero_data.dataset.storage.schema import Row
from edithero_data.dataset.storage.shards import ShardWriter

Shards = dict[str, list[str]]


class Batch:
    """One staged file: a zip of a JSON header and the Arrow tables of its parts and renders."""

    def __init__(self, path: Path) -> None:
        self.path = path
        header = orjson.loads(self._read("header"))
        self.key: str = header["key"]
        self.parts: list[Row] = header["parts"]
        self.chain: Chain | None = None
        if header["chain"]:
            self.chain = schema.chain_from_rows(header["chain"], header["operations"], header["split"], _no_part)

    @staticmethod
    def write(path: Path, header: dict[str, Any], **tables: Any) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("header", orjson.dumps(header, option=orjson.OPT_SERIALIZE_NUMPY))
            for name, table in tables.items():
                out = io.BytesIO()
                with pa.ipc.new_stream(out, table.schema) as stream:
                    stream.write_table(table)
                archive.writestr(name, out.getbuffer())

    def table(self, name: str) -> Any:
        return pa.ipc.open_stream(self._read(name)).read_all()

    def _read(self, name: str) -> bytes:
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(name)
        except zipfile.BadZipFile as error:
            self.path.unlink()
            raise EditHeroError(f"{self.path} was damaged and has been dropped. Rerun to make it again.") from error


def _no_part(id: str) -> NoReturn:
    raise AssertionError("merging rebuilds no state")


def merge(
    folder: Path, scratch: Path, base: Dataset | None, batches: list[Batch], replace: bool, test_sources: list[str]
) -> tuple[dict[str, Shards], Shards]:
    """Write the new shards, and return the manifest's `files` and `index`.

    `test_sources` are objects to hold out although no test chain here draws on them.
    """
    chains, changed = _merge_chains(base, batches, replace)
    parts = _merge_labels(base, batches, chains)
    _assign_splits(parts, chains, test_sources)
    output = _Output(folder, scratch)
    for _, chain in sorted(chains.items()):
        output.small["chains", chain.split].append(schema.chain_row(chain))
        output.small["operations", chain.split] += schema.operation_rows(chain)
    _write_parts(output, base, batches, parts)
    _write_renders(output, base, batches, chains, changed)
    return output.finish()


def _merge_chains(base: Dataset | None, batches: list[Batch], replace: bool) -> tuple[dict[str, Chain], set[str]]:
    """All chains by id, and the ids of stored chains whose pictures no longer hold."""
    chains = {} if base is None else {id: base[id] for id in base.ids(None)}
    changed = set()
    for new in (batch.chain for batch in batches if batch.chain is not None):
        old = chains.get(new.id)
        if old is not None and not replace:
            if (old.hash, old.split) != (new.hash, new.split):
                raise EditHeroError(f"The dataset already has a different chain {new.id}. Write to another folder.")
            continue
        if old is not None and not _same_renders(old, new):
            changed.add(new.id)
        chains[new.id] = new
    return chains, changed


def _same_renders(old: Chain, new: Chain) -> bool:
    return old.split == new.split and old.looks_like(new)  # each split has its own shards


def _merge_labels(base: Dataset | None, batches: list[Batch], chains: dict[str, Chain]) -> dict[str, Row]:
    """Index rows by id. A row that is not stored yet says where it is `staged`."""
    parts = {} if base is None else {row["id"]: row for row in base.parts.index.to_pylist()}
    for batch in batches:
        for number, new in enumerate(batch.parts):
            old = parts.get(new["id"])
            if old is None or (old["kind"], new["kind"]) == ("derived", "library"):
                parts[new["id"]] = new | {"staged": (batch.key, number)}
            if old is not None:
                parts[new["id"]]["sources"] = list(dict.fromkeys(old["sources"] + new["sources"]))
    used = set()
    for id, chain in chains.items():
        for part in _parts_of(chain):
            if part not in parts:
                raise EditHeroError(f"Chain {id} uses the part {part}, which was never stored.")
            used.add(part)
    return {id: row for id, row in parts.items() if id in used or row["kind"] == "library"}


def _parts_of(chain: Chain) -> list[str]:
    return [change.part for change in chain.log if change.part]


def _assign_splits(parts: dict[str, Row], chains: dict[str, Chain], test_sources: list[str]) -> None:
    tests = [chain for chain in chains.values() if chain.split == "test"]
    linked = {id for chain in tests for change in chain.log if (id := change.source_part) and id in parts}
    used = {part for chain in tests for part in _parts_of(chain)} | linked
    sources = {source for chain in tests for source in chain.sources}
    held = held_out_parts(parts, used, sources.union(test_sources))
    _refuse_leaks(parts, chains, held)
    validation = _validation_parts(parts, chains)
    for id, row in parts.items():
        row["stored_in"] = row.get("split")
        row["split"] = "test" if id in held else "validation" if id in validation else "train"


def _refuse_leaks(parts: dict[str, Row], chains: dict[str, Chain], held: set[str]) -> None:
    hosts: dict[str, str] = {}  # the most strictly held split that each is in
    for chain in sorted(chains.values(), key=lambda chain: schema.SPLITS.index(chain.split)):
        split, what = hosts.setdefault(chain.host, chain.split), "its host"
        if leaks := [parts[part] for part in _parts_of(chain) if part in held]:
            split, what = "test", f"the part {leaks[0]['name']!r} of {leaks[0]['source']}"
        if split != chain.split:
            raise EditHeroError(
                f"The {chain.split} chain {chain.id} would leak {split} data: {what} belongs to the {split} split."
            )


def _validation_parts(parts: dict[str, Row], chains: dict[str, Chain]) -> set[str]:
    """The parts of validation hosts and the copies made for their chains, less any that a train chain uses."""
    changes = [change for chain in chains.values() if chain.split == "validation" for change in chain.log]
    used = {change.part for change in changes}
    hosts = {
        source for change in changes if change.part and not change.turn for source in parts[change.part]["sources"]
    }
    found = {
        id
        for id, row in parts.items()
        if not hosts.isdisjoint(row["sources"]) or (id in used and row["kind"] == "derived")
    }
    return found - {part for chain in chains.values() if chain.split == "train" for part in _parts_of(chain)}


class _Output:
    """The shards being written, and their index rows."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch
        self.writers: dict[tuple[str, str], ShardWriter] = {}
        self.written: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
        self.small: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
        self.index: dict[str, list[Row]] = {config: [] for config in schema.INDEXES}

    def add(self, config: str, index_row: Row, table: Any) -> None:
        key = config, index_row["split"]
        if key not in self.writers:
            self.writers[key] = ShardWriter(self.folder, self.scratch, "/".join(key), schema.CONFIGS[config])
        self.writers[key].add(table)
        self.written[key].append(index_row)

    def finish(self) -> tuple[dict[str, Shards], Shards]:
        files: dict[str, dict[str, list[str]]] = {config: {} for config in schema.CONFIGS}
        for (config, split), rows in self.small.items():
            files[config][split] = self._whole(f"{config}/{split}", schema.CONFIGS[config], rows)
        for key, writer in self.writers.items():
            writer.close()
            self.index[key[0]] += [row | place for row, place in zip(self.written[key], writer.places)]
        for config, rows in self.index.items():
            for split, shard in dict.fromkeys((row["split"], row["shard"]) for row in rows):
                files[config].setdefault(split, []).append(shard)
        index = {c: self._whole(f"index/{c}", schema.INDEXES[c], rows) for c, rows in self.index.items()}
        return {config: dict(sorted(splits.items())) for config, splits in files.items() if splits}, index

    def _whole(self, prefix: str, columns: Any, rows: list[Row]) -> list[str]:
        """Tables that are always read whole."""
        writer = ShardWriter(self.folder, self.scratch, prefix, columns)
        for start in range(0, len(rows), 5000):
            writer.add(pa.Table.from_pylist(rows[start : start + 5000], columns))
        writer.close()
        return writer.files


def _write_parts(output: _Output, base: Dataset | None, batches: list[Batch], parts: dict[str, Row]) -> None:
    if base is not None:
        stored = base.parts.index.select(["id", "shard"]).to_pylist()
        stale = {
            row["shard"]
            for row in stored
            if (new := parts.get(row["id"])) is None or new["stored_in"] != new["split"]  # gone, restaged or moved
        }
        for row in (row for row in parts.values() if "staged" not in row):
            if row["shard"] in stale:
                output.add("parts", row, base.parts.row(row["id"]))
            else:
                output.index["parts"].append(row)
    for batch in batches:
        rows = [parts.get(labels["id"], {}) for labels in batch.parts]
        if wanted := [number for number, row in enumerate(rows) if row.get("staged") == (batch.key, number)]:
            table = batch.table("parts")
            for number in wanted:
                output.add("parts", rows[number], table.slice(number, 1))


def _write_renders(
    output: _Output, base: Dataset | None, batches: list[Batch], chains: dict[str, Chain], changed: set[str]
) -> None:
    done: set[tuple[str, str, int]] = set()
    for batch in batches:
        if batch.chain is None or not _same_renders(batch.chain, chains[batch.chain.id]):
            continue  # a later batch replaced this chain
        id = batch.chain.id
        for (renderer, turn), table in _by_state(batch.table("renders")):
            if (id, renderer, turn) not in done:
                done.add((id, renderer, turn))
                row: Row = {"chain": id, "turn": turn, "renderer": renderer, "split": chains[id].split}
                output.add("renders", row, table)
    if base is None:
        return
    stored = [row for chain in base.render_places.values() for turns in chain.values() for row in turns.values()]
    dropped = [row["chain"] in changed or (row["chain"], row["renderer"], row["turn"]) in done for row in stored]
    stale = {row["shard"] for row, drop in zip(stored, dropped) if drop}
    for row in (row for row, drop in zip(stored, dropped) if not drop):
        if row["shard"] in stale:
            views = [
                schema.render_row(row["chain"], r) for r in base.renders(row["chain"], row["turn"], row["renderer"])
            ]
            output.add("renders", row, pa.Table.from_pylist(views, schema.CONFIGS["renders"]))
        else:
            output.index["renders"].append(row)


def _by_state(renders: Any) -> Iterator[tuple[tuple[str, int], Any]]:
    keys: Iterable[tuple[str, int]] = zip(renders["renderer"].to_pylist(), renders["turn"].to_pylist())
    start = 0
    for key, views in groupby(keys):
        count = len(list(views))
        yield key, renders.slice(start, count)
        start += count
