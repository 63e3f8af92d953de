"""The part library on its own: chosen by its labels, then streamed or saved. Only the shards it needs are fetched."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import orjson
from typing_extensions import Unpack

from edithero_data.core.errors import EditHeroError, MeshError, check_choice
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.core.parallel import track
from edithero_data.dataset.licenses import matching_licenses
from edithero_data.dataset.reader import Dataset, Names, as_names, load
from edithero_data.dataset.records import Part, parse_part
from edithero_data.dataset.splits import KnownShapes, shape_signature
from edithero_data.dataset.storage.schema import SPLITS, Row

log = logging.getLogger(__name__)
_IDS = re.compile(rb"[0-9a-f]{32}").findall
_LABELS = ("id", "split", "kind", "name", "caption", "category", "source", "author", "license", "size", "triangles")


class PartFilters(TypedDict, total=False):
    split: str
    license: Names
    category: Names
    caption: Names
    derived: bool


def select_parts(
    data: PathLike | Dataset = "edithero",
    *,
    split: str = "train",
    license: Names = None,
    category: Names = None,
    caption: Names = None,
    derived: bool = False,
) -> list[Row]:
    """The labels of the chosen parts, in stored order. No mesh is read, and the list is never empty.

    A part must pass every filter, by matching any of its values. `category` and `caption` match whole words, in any
    case. `derived` adds the posed and retextured copies that chains use.
    """
    check_choice("split", split, SPLITS)
    dataset = load(data)
    stored = dataset.parts.index.sort_by([(name, "ascending") for name in ("shard", "group", "row")])
    rows = [row for row in stored.select(_LABELS).to_pylist() if row["split"] == split]
    if not (rows := [row for row in rows if derived or row["kind"] == "library"]):
        remedy = (
            "Add a library with `edithero import SOURCE --library FOLDER`, or ask for the test split by name."
            if split == "train"
            else "Import a release that has data/parts, or ask for the chains' own copies with --derived."
        )
        raise EditHeroError(f"The dataset {dataset.location.name} has no library parts in {split}. {remedy}")
    if names := as_names(license):
        allowed = matching_licenses(names, (row["license"] for row in rows))
        rows = [row for row in rows if row["license"] in allowed]
    for column, phrases in (("category", as_names(category)), ("caption", as_names(caption))):
        if phrases:
            pattern = re.compile("|".join(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])" for text in phrases), re.I)
            if not (rows := [row for row in rows if pattern.search(row[column] or "")]):
                raise EditHeroError(f"No selected {split} part has {' or '.join(map(repr, phrases))} in its {column}.")
    return rows


def stream_parts(data: PathLike | Dataset = "edithero", **filters: Unpack[PartFilters]) -> Iterator[Part]:
    """Read the part library one part at a time.

    Args:
        data: A dataset folder, a Hub id or a Dataset.
        **filters: `split` ("train" by default), `license`, `category`, `caption` and `derived`; see `select_parts`.

    Returns:
        The chosen parts, each with its `glb` bytes and its labels.

    Example:
        >>> wheels = [part.glb for part in stream_parts("edithero", caption="wheel")]
    """
    dataset = load(data)
    return (dataset.parts[row["id"]] for row in select_parts(dataset, **filters))


def download_parts(
    out: PathLike, *, data: PathLike | Dataset = "edithero", **filters: Unpack[PartFilters]
) -> list[Path]:
    """Save parts as `<out>/<object>/<part id>.glb`, and their labels in `index.jsonl`. It resumes.

    The index lists this selection only. Files of an earlier selection stay where they are, except those of parts
    that now belong to a more strictly held split: saving `train` removes what is in `validation` or `test`.

    Args:
        out: A new or empty folder, or one that this function wrote before.
        data: A dataset folder, a Hub id or a Dataset.
        **filters: As for `stream_parts`.

    Returns:
        The paths of the chosen parts.

    Example:
        >>> download_parts("parts", license="commercial")
    """
    dataset = load(data)
    if Path(out, ".edithero-library").exists():  # first, because there may be nothing left to select
        _remove_held_out(Path(out), dataset, filters.get("split", "train"))
    rows = select_parts(dataset, **filters)
    folder = claim_folder(out, "library")
    for row in track(rows, "Saving parts"):
        row["file"] = f"{_file_name(row['source'] or 'unknown')}/{_file_name(row['id'])}.glb"
        if not (folder / row["file"]).exists():  # an id is a hash of the content, and writes are atomic
            write_bytes(folder / row["file"], dataset.parts.glb(row["id"]))
    write_bytes(folder / "index.jsonl", b"".join(orjson.dumps(row) + b"\n" for row in rows))
    return [folder / row["file"] for row in rows]


def _remove_held_out(folder: Path, dataset: Dataset, split: str) -> None:
    """A file is ours if its name is the hash of its content. One that the dataset lacks is judged by its shape."""
    check_choice("split", split, SPLITS)
    rows = dataset.parts.index.select(["id", "split", "shape"]).to_pylist()
    held = {row["id"]: row["shape"] for row in rows if SPLITS.index(row["split"]) < SPLITS.index(split)}
    shapes, removed = KnownShapes(held.values()), set()
    for path in folder.glob(f"*/{'[0-9a-f]' * 32}.glb"):
        if path.stem in dataset.parts and path.stem not in held:
            continue
        with suppress(MeshError):
            node = parse_part(path.read_bytes())
            if node.digest == path.stem and shape_signature(node) in shapes:
                path.unlink()
                removed.add(path.stem)
        if path.stem in held and path.exists():
            log.warning("%s has been edited, so it is left in place. It is no longer a %s part.", path, split)
        with suppress(OSError):
            path.parent.rmdir()
    if removed:
        log.warning("Removed %d parts from %s, because they are held out from %s now.", len(removed), folder, split)
    if removed and (index := folder / "index.jsonl").exists():
        lines = index.read_bytes().splitlines(keepends=True)
        write_bytes(index, b"".join(line for line in lines if not any(id.decode() in removed for id in _IDS(line))))


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:64]
