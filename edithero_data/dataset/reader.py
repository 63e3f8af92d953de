"""Opens a dataset. No mesh is read until a state needs it."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, parse_json
from edithero_data.dataset.chain import FAMILIES, Chain
from edithero_data.dataset.records import Render
from edithero_data.dataset.storage import schema
from edithero_data.dataset.storage.library import Library
from edithero_data.dataset.storage.location import Location, locate
from edithero_data.dataset.storage.shards import ShardReader
from edithero_data.mesh import Node

Names = str | Iterable[str] | None


def load(data: "PathLike | Dataset" = "edithero", *, revision: str | None = None) -> "Dataset":
    """Open a dataset from a folder or a Hub id. A Dataset is returned as it is."""
    if isinstance(data, Dataset):
        return data
    location = locate(data, revision)
    return Dataset(location, location.fetch(schema.MANIFEST).read_bytes())


class Dataset:
    """Chains by id. Iterating gives the test chains; `select` gives the ids of any subset. Cheap to pickle."""

    def __init__(self, location: Location, manifest: bytes) -> None:
        self.location, self._manifest_bytes = location, manifest
        self.manifest: dict[str, Any] = parse_json(manifest, f"{location.name}/{schema.MANIFEST}")
        version = self.manifest.get("format") if isinstance(self.manifest, dict) else None
        if version != schema.FORMAT_VERSION:
            raise EditHeroError(
                f"{location.name} has format version {version}, but this edithero reads version "
                f"{schema.FORMAT_VERSION}. Upgrade edithero."
            )
        self.origin: str = self.manifest["origin"]
        self.shards = ShardReader(location)
        self.parts = Library(self.shards, self.manifest["index"]["parts"])
        self._recent: dict[str, Chain] = {}
        self._rows: dict[str, tuple[str, Any, int]] = {}  # id -> split, table, row
        for split, table in self._tables("chains"):
            self._rows.update({id: (split, table, row) for row, id in enumerate(table["id"].to_pylist())})

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.location, self._manifest_bytes)

    def __repr__(self) -> str:
        notice = f" {schema.STARTER_NOTICE}" if self.origin == "starter" else ""
        return f"<Dataset {self.location.name} ({self.origin}): {len(self)} test chains.{notice}>"

    def __len__(self) -> int:
        return len(self.ids())

    def __iter__(self) -> Iterator[Chain]:
        return (self[id] for id in self.ids())

    def __contains__(self, id: object) -> bool:
        return id in self._rows

    def __getitem__(self, id: str) -> Chain:
        chain = self._recent.get(id)
        if chain is None:
            split, table, row = self._row(id)
            operations = [row for piece in self._operations[id] for row in piece.to_pylist()]
            chain = schema.chain_from_rows(table.slice(row, 1).to_pylist()[0], operations, split, self._load_part)
            self._recent = {id: chain}  # a chain holds its meshes, so only the last is kept
        return chain

    @property
    def folder(self) -> Path | None:
        """None for a dataset on the Hub."""
        return Path(self.location.name) if self.location.revision is None else None

    def ids(self, split: str | None = "test") -> list[str]:
        """Sorted chain ids of a split, or of both with None."""
        if split is not None:
            check_choice("split", split, schema.SPLITS)
        return sorted(id for id, row in self._rows.items() if split in (None, row[0]))

    def column(self, id: str, name: str) -> Any:
        """One value of a chain's row in the `chains` config, without building the chain."""
        _, table, row = self._row(id)
        return table[name][row].as_py()

    def select(self, chains: Names = None, family: Names = None, split: str | None = "test") -> list[str]:
        """Sorted ids of the named chains, else of the split, narrowed to some families. Never empty."""
        ids = sorted(set(as_names(chains))) or self.ids(split)
        for id in ids:
            self._row(id)
        if letters := {family_letter(name) for name in as_names(family)}:
            ids = [id for id in ids if self.column(id, "family") in letters]
        if not ids:
            wanted = f"selected chains in family {', '.join(sorted(letters))}" if letters else f"{split or ''} chains"
            raise EditHeroError(f"The dataset {self.location.name} has no {wanted.strip()}.")
        return ids

    def renderers(self, chain_id: str) -> list[str]:
        """The ids of the renderers whose pictures of this chain are stored."""
        self._row(chain_id)
        return sorted(self.render_places.get(chain_id, ()))

    def renders(self, chain_id: str, turn: int, renderer: str) -> list[Render]:
        """A state's stored views by one renderer, in order; empty if there are none."""
        place = self.render_places.get(chain_id, {}).get(renderer, {}).get(turn)
        if place is None:
            return []
        rows = self.shards.group(place["shard"], place["group"]).slice(place["row"]).to_pylist()
        key = chain_id, turn, renderer
        return [schema.render_from_row(row) for row in rows if (row["chain"], row["turn"], row["renderer"]) == key]

    @cached_property
    def render_places(self) -> dict[str, dict[str, dict[int, schema.Row]]]:
        """The index of renders: chain, then renderer, then turn."""
        places: dict[str, dict[str, dict[int, schema.Row]]] = {}
        for file in self.manifest["index"]["renders"]:
            for row in self.shards.table(file).to_pylist():
                places.setdefault(row["chain"], {}).setdefault(row["renderer"], {})[row["turn"]] = row
        return places

    def _load_part(self, id: str) -> Node:
        return self.parts.node(id)

    def _row(self, id: str) -> tuple[str, Any, int]:
        if id not in self._rows:
            close = difflib.get_close_matches(str(id), self._rows, 3, cutoff=0)
            hint = f" The closest ids: {', '.join(close)}." if close else ""
            raise EditHeroError(f"The dataset {self.location.name} has no chain {id!r}.{hint}")
        return self._rows[id]

    def _tables(self, config: str) -> Iterator[tuple[str, Any]]:
        for split, files in self.manifest["files"].get(config, {}).items():
            yield from ((split, self.shards.table(file)) for file in files)

    @cached_property
    def _operations(self) -> dict[str, list[Any]]:
        """Each chain's runs of rows."""
        runs: dict[Any, list[Any]] = defaultdict(list)
        for _, table in self._tables("operations"):
            ids, start = [*table["chain"].to_pylist(), None], 0
            for row, id in enumerate(ids):
                if id != ids[start]:
                    runs[ids[start]].append(table.slice(start, row - start))
                    start = row
        return runs


def family_letter(name: str) -> str:
    """A family's letter, from its letter or its name."""
    letter = {text: letter for letter, text in FAMILIES.items()}.get(name.lower(), name.upper())
    check_choice("family", letter, FAMILIES)
    return letter


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


@lru_cache(4)
def _reopen(location: Location, manifest: bytes) -> Dataset:
    """A worker opens the dataset once, however many jobs name it."""
    return Dataset(location, manifest)
