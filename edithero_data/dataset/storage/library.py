"""A dataset's parts, found through the index and read one at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.records import Part, parse_part
from edithero_data.dataset.storage.schema import INDEXES, Row
from edithero_data.dataset.storage.shards import ShardReader
from edithero_data.mesh import Node


class Library:
    """`dataset.parts`: `parts[id]` is a Part, and `parts.index` describes them all without reading a mesh."""

    def __init__(self, shards: ShardReader, index_files: list[str]) -> None:
        self._shards = shards
        tables = [shards.table(file) for file in index_files] or [pa.Table.from_batches([], INDEXES["parts"])]
        self.index: Any = pa.concat_tables(tables)  # a pyarrow Table: id, split, kind, caption, source, license, ...
        self._rows = {id: row for row, id in enumerate(self.index["id"].to_pylist())}

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __contains__(self, id: object) -> bool:
        return id in self._rows

    def __getitem__(self, id: str) -> Part:
        row: Row = self.row(id).to_pylist()[0]
        glb, thumbnail = row.pop("mesh")["bytes"], (row.pop("thumbnail") or {}).get("bytes")
        shape, size = tuple(self.index["shape"][self._rows[id]].as_py()), tuple(row.pop("size"))
        return Part(glb=glb, thumbnail=thumbnail, shape=shape, size=size, **row)

    def row(self, id: str) -> Any:
        """The part as a one-row table of the `parts` config."""
        shard, group, row = self._place(id)
        return self._shards.group(shard, group).slice(row, 1)

    def glb(self, id: str) -> bytes:
        shard, group, row = self._place(id)
        data: bytes = self._shards.group(shard, group, "mesh.bytes").column(0)[row][0].as_py()
        return data

    def node(self, id: str) -> Node:
        return parse_part(self.glb(id))

    @cached_property
    def _places(self) -> list[Any]:
        return [self.index[name] for name in ("shard", "group", "row")]

    def _place(self, id: str) -> list[Any]:
        if id not in self._rows:
            raise EditHeroError(f"The dataset {self._shards.location.name} has no part {id}.")
        return [column[self._rows[id]].as_py() for column in self._places]
