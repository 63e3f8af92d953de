"""What an index table says about the models in a folder."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from edithero_data.core.errors import EditHeroError
from edithero_data.core.spreadsheet import read_sheet
from edithero_data.engine.plan import Vector

log = logging.getLogger(__name__)

FACINGS = {"+x": (1.0, 0.0, 0.0), "-x": (-1.0, 0.0, 0.0), "+z": (0.0, 0.0, 1.0), "-z": (0.0, 0.0, -1.0)}
COLUMNS = ("file", "role", "caption", "category", "author", "license", "facing", "split")
_CHOICES = {"role": ("host", "prop"), "split": ("test", "validation", "train"), "facing": (*FACINGS, "x", "z")}


@dataclass(frozen=True)
class IndexRow:
    file: str  # relative to the folder, with forward slashes
    role: str | None = None  # without one, a model is a prop, and a host too if it splits
    caption: str | None = None
    category: str | None = None
    author: str | None = None
    license: str | None = None
    facing: str | None = None
    split: str | None = None

    @property
    def front(self) -> Vector | None:
        return None if self.facing is None else FACINGS.get(self.facing) or FACINGS[f"+{self.facing}"]


def with_index(files: list[str], index: Path | None) -> list[IndexRow]:
    """A row for each of the models, and for any other that the index lists, sorted by path."""
    listed = {} if index is None else _read_index(index, files)
    if listed and (unlisted := sorted(set(files) - set(listed))):
        log.info(
            "%s does not list %d of the models, such as %s. They are used all the same.",
            index,
            len(unlisted),
            unlisted[0],
        )
    return [listed.get(file) or IndexRow(file) for file in sorted({*files, *listed})]


def _read_index(path: Path, files: list[str]) -> dict[str, IndexRow]:
    sheet = read_sheet(path)
    header = [re.sub("^licence$", "license", name.lower()) for name in sheet.header]
    if "file" not in header:
        raise EditHeroError(f"{path} has no `file` column. Its columns may be: {', '.join(COLUMNS)}.")
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise EditHeroError(f"{path} has two `{twice[0]}` columns. Remove one.")
    spellings = {file.casefold(): file for file in files} | {file: file for file in files}
    entries: dict[str, IndexRow] = {}
    for row, (_, cells) in enumerate(sheet.rows):
        values = {name: " ".join(cell.split()) for name, cell in zip(header, cells) if name in COLUMNS and cell}
        for name in _CHOICES.keys() & values.keys():
            values[name] = values[name].lower().replace("\N{MINUS SIGN}", "-")
            if values[name] not in _CHOICES[name]:
                raise EditHeroError(
                    f"{path}, {sheet.place(row)}: {values[name]!r} is not a {name}. "
                    f"Use one of {', '.join(_CHOICES[name])}, or leave it empty."
                )
        file = PurePosixPath(cells[header.index("file")].replace("\\", "/"))
        if not (file.suffix or str(file).casefold() in spellings) or file.is_absolute() or ".." in file.parts:
            raise EditHeroError(
                f"{path}, {sheet.place(row)}: `file` must be a model's path within the folder, such as toys/cart.glb."
            )
        values["file"] = spellings.get(str(file)) or spellings.get(str(file).casefold(), str(file))
        entry = IndexRow(**values)
        if entries.setdefault(entry.file, entry) != entry:
            raise EditHeroError(f"{path}, {sheet.place(row)}: {entry.file} is listed twice, differently. Keep one row.")
    return entries
