"""Opens a dataset. No mesh is read until a state needs it."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, parse_json
from edithero_data.dataset.chain import FAMILIES, Chain, Listing
from edithero_data.dataset.records import Render
from edithero_data.dataset.storage import schema
from edithero_data.dataset.storage.library import Library
from edithero_data.dataset.storage.location import Location, locate
from edithero_data.dataset.storage.shards import ShardReader
from edithero_data.mesh import Node

Names = str | Iterable[str] | None


def load(data: "PathLike | Dataset" = "edithero", *, revision: str | None = None) -> "Dataset":
    """Open a dataset. No mesh is read, or fetched from the Hub, until a state needs it.

    Args:
        data: A dataset folder, or a Hub id such as "user/name". A Dataset is returned as it is.
        revision: For a Hub id, the branch, tag or commit to read. The default is the newest.

    Returns:
        The dataset, which gives chains by id.

    Example:
        >>> bench = edithero_data.load("edithero")
        >>> glb = bench["G/wagon_s0"].state(1).to_glb()
    """
    if isinstance(data, Dataset):
        return data
    location = locate(data, revision)
    return Dataset(location, location.fetch(schema.MANIFEST).read_bytes())


class Dataset:
    """Chains by id, opened by `load`. It is cheap to pickle, so it can be sent to workers.

    Iterating and `len` cover the test chains. `ids` and `select` name those of any split, and `parts` is the library.

    Example:
        >>> bench = edithero_data.load("edithero")
        >>> [len(chain) for chain in bench]
        >>> [bench[id].host for id in bench.ids("train")]
    """

    def __init__(self, location: Location, manifest: bytes) -> None:
        self.location, self._manifest_bytes = location, manifest
        self.manifest: schema.Manifest = parse_json(manifest, f"{location.name}/{schema.MANIFEST}")
        version = self.manifest.get("format") if isinstance(self.manifest, dict) else None
        if version != schema.FORMAT_VERSION:
            raise EditHeroError(
                f"{location.name} has format version {version}, but this edithero reads version "
                f"{schema.FORMAT_VERSION}. Upgrade edithero."
            )
        self.origin = self.manifest["origin"]
        self.shards = ShardReader(location)
        self.parts = Library(self.shards, self.manifest["index"]["parts"])
        self._recent: dict[str, Chain] = {}
        self._listings: dict[str, Listing] = {}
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
            listed, split = self.row(id)
            operations = [row for piece in self._operations[id] for row in piece.to_pylist()]
            chain = schema.chain_from_rows(listed, operations, split, self._load_part)
            self._recent = {id: chain}  # a chain holds its meshes, so only the last is kept
        return chain

    @property
    def folder(self) -> Path | None:
        """None for a dataset on the Hub."""
        return Path(self.location.name) if self.location.revision is None else None

    def ids(self, split: str | None = "test") -> list[str]:
        """Sorted chain ids of a split, or of every split with None."""
        if split is not None:
            check_choice("split", split, schema.SPLITS)
        return sorted(id for id, row in self._rows.items() if split in (None, row[0]))

    def listing(self, id: str) -> Listing:
        """A chain's labels, turns and hash. It is quicker than `dataset[id]`, which also reads the log."""
        if id not in self._listings:
            self._listings[id] = schema.listing_from_row(*self.row(id))
        return self._listings[id]

    def row(self, id: str) -> tuple[schema.Row, str]:
        """A chain's row of the `chains` config as it is stored, and its split."""
        split, table, number = self._place(id)
        return table.slice(number, 1).to_pylist()[0], split

    def select(self, chains: Names = None, family: Names = None, split: str | None = "test") -> list[str]:
        """Choose chains. Choosing none, or naming one that is not here, is an error.

        Args:
            chains: Chain ids, of any split. The default is every chain of `split`.
            family: Letters or names of the families to keep, such as "R" or "removal".
            split: The split to choose from when no chain is named; None means all.

        Returns:
            The sorted ids.

        Example:
            >>> bench.select(family=["A", "R"])
        """
        ids = sorted(set(as_names(chains))) or self.ids(split)
        for id in ids:
            self._place(id)
        if letters := {family_letter(name) for name in as_names(family)}:
            ids = [id for id in ids if self.listing(id).family in letters]
        if not ids:
            wanted = f"selected chains in family {', '.join(sorted(letters))}" if letters else f"{split or ''} chains"
            raise EditHeroError(f"The dataset {self.location.name} has no {wanted.strip()}.")
        return ids

    def select_within(self, split: str, chains: Names = None, family: Names = None) -> list[str]:
        """As `select`, for training: naming a chain of another split is an error, so that none is used by accident."""
        if not self.ids(str(split)) and split != "test":
            raise EditHeroError(
                f"The dataset {self.location.name} has no {split} chains. Make some from your own models with "
                '`edithero build MODELS --split train`, or ask for the benchmark\'s own with split="test".'
            )
        ids = self.select(chains, family, split)
        for id in ids:
            self.check_split(id, split)
        return ids

    def check_split(self, id: str, split: str) -> None:
        if (actual := self._place(id)[0]) != split:
            raise EditHeroError(f'{id} is a {actual} chain. Ask for that split by name: split="{actual}" or --split.')

    def renderers(self, chain_id: str) -> list[str]:
        """The ids of the renderers whose pictures of this chain are stored."""
        self._place(chain_id)
        return sorted(self.render_places.get(chain_id, ()))

    def renders(self, chain_id: str, turn: int, renderer: str) -> list[Render]:
        """A state's stored views by one renderer, in order; empty if there are none."""
        place = self.render_places.get(chain_id, {}).get(renderer, {}).get(turn)
        if place is None:
            return []
        rows = self.shards.group(place["shard"], place["group"]).slice(place["row"]).to_pylist()
        key = chain_id, turn, renderer
        return [schema.render_from_row(row) for row in rows if (row["chain"], row["turn"], row["renderer"]) == key]

    def edit_renders(self, chain_id: str, turn: int) -> tuple[dict[int, Render], dict[int, Render]]:
        """The stored pictures before and after a turn, by view. They are by one renderer, the authors' if possible."""
        places = self.render_places.get(chain_id, {})
        names = [name for name, turns in places.items() if turn in turns]
        if not names:
            return {}, {}
        best = min(names, key=lambda name: (turn - 1 not in places[name], name != schema.OFFICIAL_RENDERER, name))
        before, after = ({r.view: r for r in self.renders(chain_id, state, best)} for state in (turn - 1, turn))
        return before, after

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

    def _place(self, id: str) -> tuple[str, Any, int]:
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
