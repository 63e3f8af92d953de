"""The Parquet schemas of format version 1, and records as rows of them. docs/format.md describes each column."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypedDict

import msgspec
import pyarrow as pa

from edithero_data.core.files import as_record
from edithero_data.dataset.chain import Chain, Change, Listing
from edithero_data.dataset.licenses import UNKNOWN
from edithero_data.dataset.records import Part, Render
from edithero_data.mesh import Node

FORMAT_VERSION = 1
MANIFEST, CARD = "edithero.json", "README.md"
SPLITS = ("test", "validation", "train")  # the most strictly held out first
ORIGINS = ("starter", "official", "imported", "built")
IMPORTS = ("official", "imported")  # the authors' release, and other data in its layout
STARTER_NOTICE = "This is the generated starter set, not the EditHero paper's data."
OFFICIAL_RENDERER = "official-cycles"  # marks the authors' own pictures, which no renderer here reproduces exactly
CREDITS = ("ATTRIBUTION.csv", "LICENSE-DATA.md")  # the authors' files, kept beside an import
Row = dict[str, Any]


class Manifest(TypedDict):
    """edithero.json."""

    format: int
    origin: str
    written_by: str
    notes: dict[str, Any]  # where the data came from; each origin has its own keys
    files: dict[str, dict[str, list[str]]]  # config, then split, then its shards
    index: dict[str, list[str]]


_text, _int, _float = pa.string(), pa.int32(), pa.float64()
_texts, _floats = pa.list_(_text), pa.list_(_float)
_file = pa.struct([("bytes", pa.binary()), ("path", _text)])


def _schema(columns: dict[str, Any], **media: str) -> Any:
    """`media` marks columns that `datasets` decodes. Writing its metadata here saves importing it."""
    features = {"info": {"features": {name: {"_type": kind} for name, kind in media.items()}}}
    return pa.schema(columns, metadata={"huggingface": json.dumps(features)} if media else None)


_camera = {"frame_center": _floats, **dict.fromkeys(("frame_diag", "distance", "start_az", "elevation"), _float)}
_turn = {"op": _text, "instruction": _text, "slots": _texts, "instruction_zh": _text, "state_hash": _text}
_labels = {
    **dict.fromkeys(("kind", "name", "caption", "category", "source", "author", "license"), _text),
    "size": _floats,
    "triangles": _int,
}
_place = {"split": _text, "shard": _text, "group": _int, "row": _int}

CONFIGS = {
    "chains": _schema(
        {
            **dict.fromkeys(("id", "host", "family", "category", "license"), _text),
            "reviewed": pa.bool_(),
            "turns": pa.list_(pa.struct(_turn)),
            "camera": pa.struct({**_camera, "normalize": _text}),
            "box": _floats,
            "sources": _texts,
            **dict.fromkeys(("details", "start_hash", "hash"), _text),
        }
    ),
    "operations": _schema(
        {
            "chain": _text,
            "turn": _int,
            **dict.fromkeys(("op", "slot", "part"), _text),
            "pose": _floats,
            **dict.fromkeys(("material", "source_part"), _text),
            "source_pose": _floats,
            "record": _text,
        }
    ),
    "parts": _schema({"id": _text, "thumbnail": _file, "mesh": _file, **_labels}, thumbnail="Image"),
    # Apart from missing pictures, nothing here is null or varies in length, so that torch can batch the rows.
    "edits": _schema(
        {
            "chain": _text,
            "turn": _int,
            **dict.fromkeys(("op", "instruction", "instruction_zh", "host", "family", "license"), _text),
            **dict.fromkeys(("source_image", "target_image", "edit_mask"), _file),
            "renderer": _text,
        },
        source_image="Image",
        target_image="Image",
        edit_mask="Image",
    ),
    "renders": _schema(
        {"chain": _text, "turn": _int, "view": _int, "image": _file, "mask": _file, "renderer": _text},
        image="Image",
        mask="Image",
    ),
}
INDEXES = {
    "parts": _schema({"id": _text, **_labels, "sources": _texts, "shape": _floats, **_place}),
    "renders": _schema({"chain": _text, "turn": _int, "renderer": _text, **_place}),
}
is_shard = re.compile(rf"({'|'.join(CONFIGS)}|index)/\w+-[0-9a-f]{{16}}\.parquet").fullmatch


def chain_row(chain: Listing) -> Row:
    row: Row = msgspec.to_builtins({name: getattr(chain, name) for name in CONFIGS["chains"].names}, enc_hook=float)
    return row


def operation_rows(chain: Chain) -> list[Row]:
    return [{"chain": chain.id, **asdict(change)} for change in chain.log]


def listing_from_row(row: Row, split: str) -> Listing:
    return as_record(Listing, row | {"split": split}, f"The stored chain {row.get('id')}")


def chain_from_rows(row: Row, operations: list[Row], split: str, load_part: Callable[[str], Node]) -> Chain:
    listing = listing_from_row(row, split)
    log = as_record(tuple[Change, ...], operations, f"The log of chain {listing.id}")
    return Chain(**vars(listing), log=log, load_part=load_part)


def part_labels(part: Part) -> Row:
    """A part's row of the index, before it has a place."""
    return {"id": part.id, **{n: getattr(part, n) for n in _labels}, "sources": [part.source], "shape": part.shape}


def part_row(part: Part) -> Row:
    files = {"mesh": _stored(part.glb, f"{part.id}.glb"), "thumbnail": _stored(part.thumbnail, f"{part.id}.png")}
    return {"id": part.id, **files, **{name: getattr(part, name) for name in _labels}}


def render_row(chain_id: str, render: Render) -> Row:
    return {**asdict(render), "chain": chain_id, "image": _stored(render.image), "mask": _stored(render.mask)}


def edit_row(chain: Listing, turn: int, source: Render | None, target: Render | None) -> Row:
    edit = chain.turns[turn - 1]
    return {
        "chain": chain.id,
        "turn": turn,
        "op": edit.op,
        "instruction": edit.instruction,
        "instruction_zh": edit.instruction_zh or "",
        "host": chain.host,
        "family": chain.family,
        "license": chain.license or UNKNOWN,
        "source_image": source and _stored(source.image),
        "target_image": target and _stored(target.image),
        "edit_mask": target and _stored(target.mask),
        "renderer": target.renderer if target else "",
    }


def render_from_row(row: Row) -> Render:
    mask = row["mask"] and row["mask"]["bytes"]
    return Render(row["turn"], row["view"], row["image"]["bytes"], mask, row["renderer"])


def _stored(data: bytes | None, name: str | None = None) -> Row | None:
    return None if data is None else {"bytes": data, "path": name}
