"""Writing files so that a crash, or a folder that is not ours, loses nothing."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from edithero_data.core.errors import EditHeroError

PathLike = str | os.PathLike[str]
Record = TypeVar("Record")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a full disk names no file
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write a whole file atomically, making its folders."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def write_json(path: PathLike, value: Any) -> None:
    """Write readable JSON atomically. NaN is refused: undefined values are null."""
    write_bytes(path, (json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode())


def parse_json(data: bytes, name: PathLike) -> Any:
    """Parse a JSON file's bytes, naming the file if they are not JSON."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise EditHeroError(f"{name} is not valid JSON: {error}") from error


def read_json(path: PathLike) -> Any:
    return parse_json(Path(path).read_bytes(), path)


def as_record(kind: type[Record], value: object, name: PathLike) -> Record:
    """Parsed JSON as a typed record, naming the file and the field that does not fit."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise EditHeroError(f"{name} is not as edithero wrote it: {error}.") from error


def read_record(kind: type[Record], path: PathLike) -> Record:
    return as_record(kind, read_json(path), path)


def claim_folder(path: PathLike, kind: str) -> Path:
    """Make `path` an output folder of this kind. It must be new, empty, or already claimed for the same kind."""
    path = Path(path)
    marker = path / f".edithero-{kind}"
    if not marker.exists():
        taken = path.exists() and (not path.is_dir() or set(os.listdir(path)) - {".DS_Store"})
        if taken and not marker.exists():  # another command may have claimed it just now
            raise EditHeroError(f"{path} exists and is not a {kind} folder made by edithero. Choose a new folder.")
        path.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return path


def bundled(name: str) -> Path:
    """A path under `loaders/`, `evaluate/` or `cards/`: inside a wheel, beside the package in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return (package / "_bundled" if (package / "_bundled").is_dir() else package.parent) / name
