"""Reads a table of numbers as people save it: CSV or xlsx, with title rows, blank rows and decimal commas."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from edithero_data.core.errors import EditHeroError

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: list[Row]  # each as wide as the header
    semicolons: bool  # a sign of a locale where 1.234 may mean 1234

    def place(self, row: int) -> str:
        return f"row {self.rows[row][0]}"

    def texts(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.rows]

    def numbers(self, columns: list[int]) -> np.ndarray:
        """(rows, columns) float64. The table has one decimal mark, and any cell that leaves doubt is refused."""
        marked: dict[str, tuple[int, int]] = {}  # where each mark is first seen
        proven = set() if self.semicolons else {"."}
        values = np.empty((len(self.rows), len(columns)))
        for row, (_, cells) in enumerate(self.rows):
            for index, column in enumerate(columns):
                text = cells[column].replace("\N{MINUS SIGN}", "-")
                if not _NUMBER.fullmatch(text):
                    if text.lower() in _MISSING:
                        raise self._fault(
                            row, column, "the value is missing. Fill it in, or drop the row and its shape"
                        )
                    remedy = "Write it like 1234.5, or delete a column that is not an attribute"
                    raise self._fault(row, column, f"{text[:40]!r} is not a plain number. {remedy}")
                mark = "." if "." in text else "," if "," in text else None
                if mark is not None:
                    marked.setdefault(mark, (row, column))
                    if mark not in proven and not _MAYBE_THOUSANDS.fullmatch(text):
                        proven.add(mark)
                values[row, index] = float(text.replace(",", "."))
        for row, column in [at for mark, at in marked.items() if mark not in proven] or sorted(marked.values())[1:]:
            problem = "could hold a decimal mark or a thousands separator. Use decimal points and no separators"
            raise self._fault(row, column, f"{self.rows[row][1][column]!r} {problem}")
        return values

    def _fault(self, row: int, column: int, problem: str) -> EditHeroError:
        return EditHeroError(f"{self.path}, {self.place(row)}, column {self.header[column]!r}: {problem}.")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise EditHeroError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.") from error


def read_cells(path: Path) -> tuple[list[list[str]], str]:
    """Every row's cells as text, and the delimiter if the file is a CSV."""
    return (_read_xlsx(path), "") if path.suffix.lower() in (".xlsx", ".xlsm") else _read_csv(path)


def read_sheet(path: Path) -> Sheet:
    cells, delimiter = read_cells(path)
    rows = [(number, [cell.strip() for cell in row]) for number, row in enumerate(cells, 1)]
    rows = [(number, row) for number, row in rows if any(row)]
    # Titles above the header fill fewer cells than the rows of data do.
    filled = [sum(map(bool, row)) for _, row in rows]
    usual = np.median(filled) if rows else 0
    start = next((index for index, count in enumerate(filled) if count > usual / 2), 0)
    if len(rows) < start + 2:
        raise EditHeroError(f"{path} has no rows of data under a header.")
    (first, header), body = rows[start], rows[start + 1 :]
    if sum(map(is_number, header)) >= usual / 2 and "id" not in map(str.lower, header):
        raise EditHeroError(f"{path}, row {first}: expected the columns' names but found numbers. Add a header row.")
    for number, row in body:
        if any(row[len(header) :]):
            raise EditHeroError(
                f"{path}, row {number}: {len(row)} cells, but the header in row {first} has {len(header)}."
            )
        row += [""] * (len(header) - len(row))
    used = [column for column, name in enumerate(header) if name or any(row[column] for _, row in body)]
    body = [(number, [row[column] for column in used]) for number, row in body]
    return Sheet(path, [header[column] for column in used], body, delimiter == ";")


def _read_csv(path: Path) -> tuple[list[list[str]], str]:
    text = read_text(path)

    def rows(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)

    def agreeing(delimiter: str) -> int:
        # The true delimiter splits the header like the rows; decimal commas and marks inside cells do not.
        widths = Counter(len(row) for row in islice(rows(delimiter), 200) if len(row) > 1)
        return max(widths.values(), default=0)

    try:
        delimiter = max("\t;,|", key=agreeing)
        return list(rows(delimiter)), delimiter
    except csv.Error as error:
        raise EditHeroError(f"{path} is not a CSV table: {error}. Look for an unclosed quote.") from error


def _read_xlsx(path: Path) -> list[list[str]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
            rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
            if any(map(any, rows)):
                sheets[sheet.title] = rows
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise EditHeroError(f"{path} is not a readable xlsx workbook ({error}). Save it again, or as CSV.") from error
    if len(sheets) > 1:
        raise EditHeroError(f"{path} has data on several sheets ({', '.join(sheets)}). Save the one you mean alone.")
    return next(iter(sheets.values()), [])
