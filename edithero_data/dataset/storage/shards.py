"""Parquet shards, named after their content and read one small row group at a time."""

import hashlib
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.storage.location import Location

# Small groups make one part cheap to read; few groups a shard keep its footer cheap to parse.
GROUP_BYTES = 128 << 10
SHARD_BYTES = 64 << 20
SHARD_GROUPS = 64


class ShardWriter:
    """Writes tables to `<folder>/<prefix>-<hash>.parquet` files, using `scratch` until each is whole."""

    def __init__(self, folder: Path, scratch: Path, prefix: str, schema: Any, groups: int = SHARD_GROUPS) -> None:
        self.folder, self.scratch, self.prefix, self.schema, self.groups = folder, scratch, prefix, schema, groups
        self.places: list[dict[str, Any]] = []  # the shard, group and row of each table's first row
        self.files: list[str] = []
        self._pending: list[Any] = []
        self._writer: Any = None
        self._rows = self._bytes = self._group = self._shard_bytes = self._named = 0

    def add(self, table: Any) -> None:
        """Append rows, all to one row group."""
        self.places.append({"group": self._group, "row": self._rows})
        self._pending.append(table)
        self._rows, self._bytes = self._rows + len(table), self._bytes + table.nbytes
        if self._bytes >= GROUP_BYTES:
            self._end_group()
            if self._group == self.groups or self._shard_bytes >= SHARD_BYTES:
                self.close()

    def close(self) -> None:
        self._end_group()
        if self._writer is None:
            return
        self._writer.close()
        name = f"{self.prefix}-{hashlib.sha256(self._path.read_bytes()).hexdigest()[:16]}.parquet"
        (self.folder / name).parent.mkdir(exist_ok=True)
        self._path.replace(self.folder / name)
        self.files.append(name)
        for place in self.places[self._named :]:
            place["shard"] = name
        self._writer, self._group, self._shard_bytes, self._named = None, 0, 0, len(self.places)

    def _end_group(self) -> None:
        if not self._pending:
            return
        if self._writer is None:
            self._path = self.scratch / f"{uuid.uuid4().hex}.tmp"
            self._writer = pq.ParquetWriter(
                self._path,
                self.schema,
                compression="zstd",
                compression_level=7,
                use_dictionary=False,
                write_statistics=False,
                write_page_checksum=True,
            )
        table = pa.concat_tables([part.cast(self.schema) for part in self._pending]).combine_chunks()
        self._writer.write_table(table, row_group_size=max(len(table), 1))
        self._group, self._shard_bytes = self._group + 1, self._shard_bytes + self._bytes
        self._pending, self._rows, self._bytes = [], 0, 0


class ShardReader:
    """Reads a dataset's Parquet files, checking their checksums. Safe to share between threads."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._lock = threading.Lock()
        self._open = lru_cache(32)(self._open_file)
        self.group = lru_cache(4)(self._read_group)  # neighbouring parts are usually wanted together

    def table(self, file: str, columns: list[str] | None = None) -> Any:
        with self._reading(file) as parquet:
            return parquet.read(columns, use_threads=False)

    def _read_group(self, file: str, group: int, column: str | None = None) -> Any:
        with self._reading(file) as parquet:
            return parquet.read_row_group(group, column and [column], use_threads=False)

    def _open_file(self, file: str) -> Any:
        return pq.ParquetFile(self.location.fetch(file), page_checksum_verification=True, pre_buffer=False)

    @contextmanager
    def _reading(self, file: str) -> Iterator[Any]:
        try:
            with self._lock:
                yield self._open(file)
        except (OSError, pa.ArrowException) as error:
            cause = "is missing" if isinstance(error, FileNotFoundError) else f"is damaged ({str(error).strip()[:100]})"
            raise EditHeroError(
                f"{file} in the dataset {self.location.name} {cause}. If the dataset was just updated, load it again; "
                "otherwise restore the file or make the dataset anew."
            ) from error
