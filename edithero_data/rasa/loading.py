"""Reads a user's attribute table, latent codes and meshes. Nothing is ever unpickled."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edithero_data.core.callables import load_callable
from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.spreadsheet import Sheet, is_number, read_sheet, read_text
from edithero_data.mesh import MESH_SUFFIXES
from edithero_data.rasa.shapes import Decoder, ShapeSet, check_distinct, number_rows


def load_shapes(
    attributes: PathLike,
    *,
    latents: PathLike | None = None,
    meshes: PathLike | None = None,
    decoder: Decoder | str | None = None,
) -> ShapeSet:
    """Read shapes and their attributes. Give `latents`, `meshes` or both.

    Args:
        attributes: A CSV or xlsx table with an id and the numeric attributes of each shape.
        latents: A .npy file with one code per row of the table.
        meshes: A folder with `<id>.glb`, or another mesh format, for each row.
        decoder: A function, or its "module:function" name, from (B, D) codes to B meshes.

    Example:
        shapes = rasa.load_shapes("attributes.csv", latents="latents.npy")
    """
    decoder = load_callable(decoder) if isinstance(decoder, str) else decoder
    ids, names, values = read_attributes(attributes)
    codes = None if latents is None else read_codes(latents)
    files = None if meshes is None else find_files(meshes, ids, MESH_SUFFIXES)
    try:
        shapes = ShapeSet.from_arrays(values, latents=codes, meshes=files, decoder=decoder, ids=ids, names=names)
    except EditHeroError as error:
        raise EditHeroError(f"{attributes}{f' and {latents}' if latents else ''}: {error}") from error
    return replace(shapes, origin=Path(attributes).name)


def read_attributes(path: PathLike) -> tuple[list[str], list[str], np.ndarray]:
    """The ids, the attributes' names and their (N, A) unscaled values, from CSV or xlsx."""
    sheet = read_sheet(Path(path))
    key = _id_column(sheet)
    ids = sheet.texts(key)
    if "" in ids:
        raise EditHeroError(f"{path}, {sheet.place(ids.index(''))}: the id is missing.")
    try:
        check_distinct(ids, "id", sheet.place)
    except EditHeroError as error:
        raise EditHeroError(f"{path}: {error}") from error
    columns = [column for column in range(len(sheet.header)) if column != key and not _counts_rows(sheet, column)]
    for column in columns:
        if not sheet.header[column]:
            raise EditHeroError(f"{path}: column {column + 1} has values but no name. Name it or delete it.")
    if not columns:
        raise EditHeroError(f"{path} has no attribute columns. Separate columns with commas, semicolons or tabs.")
    return ids, [sheet.header[column] for column in columns], sheet.numbers(columns)


def _id_column(sheet: Sheet) -> int:
    names = [name.lower() for name in sheet.header]
    if "id" in names:
        return names.index("id")
    for column in (0, 1):  # the second, if the first is a saved row index
        if column < len(names) and not any(map(is_number, sheet.texts(column))):
            return column
    if re.fullmatch(r"(.*[ _])?(id|name|index)|", names[0]):
        return 0
    raise EditHeroError(f"{sheet.path} has no column named 'id'. Add one, or rename the column that names the shapes.")


def _counts_rows(sheet: Sheet, column: int) -> bool:
    """Whether this is the row index that pandas and R write, which must not pass for an attribute."""
    if sheet.header[column].lower() not in ("", "unnamed: 0", "index", "#") or column > 0:
        return False
    return all(text.isdigit() for text in sheet.texts(column))


def read_codes(path: PathLike) -> np.ndarray:
    """(N, D) codes from .npy, or .npz with one array. DeepSDF's (N, 1, D) is the same, and one code alone is (1, D)."""
    with open(path, "rb") as file:
        try:
            array = np.load(file, allow_pickle=False)
            if isinstance(array, np.lib.npyio.NpzFile):
                (array,) = array.values()
            if not isinstance(array, np.ndarray):
                raise ValueError("not an array")
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
            raise EditHeroError(
                f"{path} is not one whole array of numbers in NumPy's format. Save it with numpy.save; "
                "pickles and torch files are never opened, because they can run code."
            ) from error
    if array.ndim == 1 or (array.ndim == 3 and array.shape[1] == 1):
        array = array[None] if array.ndim == 1 else array[:, 0]
    return number_rows(array, str(path))


def find_files(folder: PathLike, stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    """The one file in `folder` for each stem. Numbers match with or without leading zeros."""

    def plain(stem: str) -> str:
        return stem.lstrip("0") if stem.isdigit() else stem

    found = defaultdict(list)
    for path in sorted(Path(folder).iterdir()):
        if path.suffix.lower() in suffixes:
            for name in {plain(path.stem), path.name}:  # an id may be a whole file name
                found[name].append(path)
    for stem in stems:
        files = found[plain(stem)]
        if not files:
            raise EditHeroError(f"{folder} has no file for {stem!r}. Expected that name with {', '.join(suffixes)}.")
        if len(files) > 1:
            raise EditHeroError(f"{files[0]} and {files[1]} are both for {stem!r}. Remove one.")
    return [found[plain(stem)][0] for stem in stems]


def read_ids(path: PathLike) -> list[str]:
    """A text file's ids, one a line."""
    return [line.strip() for line in read_text(Path(path)).splitlines() if line.strip()]
