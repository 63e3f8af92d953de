"""Streams the part library of an EditHero dataset with only pyarrow, NumPy and trimesh. Copy this file as it is.

    for part in stream_parts("edithero", where=lambda part: "wheel" in (part["caption"] or "")):
        part["glb"], part["caption"], part["license"]
        scene = to_scene(part)

For a dataset on the Hub, pass `functools.partial(huggingface_hub.hf_hub_download, "user/name", repo_type="dataset")`.
Only the shards that hold a chosen part are fetched.
"""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow.parquet as pq


def stream_parts(
    dataset: str | os.PathLike | Callable[[str], str], split: str = "train", where: Callable[[dict], Any] | None = None
) -> Iterator[dict]:
    """Each library part's labels, its `glb` and its PNG `thumbnail`. `where` chooses by the labels alone."""
    path = dataset if callable(dataset) else lambda name: os.path.join(dataset, name)
    with open(path("edithero.json"), "rb") as stream:
        manifest = json.loads(stream.read())
    if manifest["format"] != 1:
        raise ValueError(f"Format {manifest['format']} needs the loader that was published with it.")
    index = [row for name in manifest["index"]["parts"] for row in pq.ParquetFile(path(name)).read().to_pylist()]
    rows = [row for row in index if (row["split"], row["kind"]) == (split, "library")]
    if not rows:
        raise ValueError(f"The {split} split has no library parts. Add some with `edithero import --library`.")
    chosen = sorted(filter(where, rows), key=itemgetter("shard", "group", "row"))
    for name, in_shard in groupby(chosen, itemgetter("shard")):
        with pq.ParquetFile(path(name), page_checksum_verification=True) as shard:
            for group, in_group in groupby(in_shard, itemgetter("group")):
                files = shard.read_row_group(group, ["mesh", "thumbnail"]).to_pylist()
                for labels in in_group:
                    found = files[labels["row"]]
                    yield {**labels, "glb": found["mesh"]["bytes"], "thumbnail": found["thumbnail"]["bytes"]}


def to_scene(part: dict) -> Any:
    """A `trimesh.Scene` with one geometry per material. trimesh needs Pillow to keep textures."""
    import trimesh

    return trimesh.load(io.BytesIO(part["glb"]), file_type="glb", force="scene", process=False)
