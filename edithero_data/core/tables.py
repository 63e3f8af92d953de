"""One table type, written as Markdown, LaTeX, CSV or HTML. In each of them a user's text stays text."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.escaping import latex, latex_heading, markdown, one_line, spreadsheet
from edithero_data.core.files import PathLike, write_bytes
from edithero_data.core.pages import render_page

FORMATS = ("md", "tex", "csv")
_COLUMN_CHARACTERS = 75  # a longer line would be shrunk too far in one column of a two-column paper


@dataclass(frozen=True)
class Estimate:
    """A mean, with whichever of its details are known."""

    value: float | None
    interval: Sequence[float] | None = None  # 95%
    count: int | None = None  # of the values behind it
    spread: float | None = None  # the standard deviation over seeds
    best: bool = False  # of its column, which sets it in bold
    digits: int | None = None  # decimals of the value, if not the table's


@dataclass(frozen=True)
class Tagged:
    """A name with remarks that a reader must not miss. A page shows them as badges, and the warnings in colour."""

    text: str
    remarks: Sequence[str] = ()
    warnings: Sequence[str] = ()
    link: str | None = None  # followed only if it is a web address

    @property
    def tags(self) -> str:
        return "; ".join([*self.remarks, *self.warnings])

    @property
    def address(self) -> str | None:
        return self.link if self.link and self.link.startswith(("https://", "http://")) else None


Cell = str | int | float | Estimate | Tagged | None  # None is undefined


@dataclass(frozen=True)
class Table:
    """Floats are shown with `digits` decimals; CSV keeps them whole."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    digits: int = 3
    rules: Collection[int] = ()  # the rows that start a new section
    label: str = ""  # for LaTeX's \ref

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_:./+-]*", self.label):
            raise EditHeroError(f"A table's label may hold letters, digits and _:./+-, unlike {self.label!r}.")

    def __str__(self) -> str:
        lines = self._lines(one_line)
        rows = ["  ".join(line).rstrip() for line in lines]
        return "\n".join([one_line(self.title), *rows, *([one_line(self.note)] if self.note else [])])

    def _repr_html_(self) -> str:
        return f"<p><b>{Markup.escape(self.title)}</b></p>{self.to_html()}"

    def to_markdown(self) -> str:
        head, *body = self._lines(markdown, bold="**{}**")
        rule = ["-" * max(len(name) - 1, 2) + (":" if right else "-") for name, right in zip(head, self.numeric)]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))
        return f"### {markdown(self.title)}\n\n{grid}\n" + (f"\n{markdown(self.note)}\n" if self.note else "")

    def to_latex(self) -> str:
        """A float that spans both columns of a paper if one is too narrow. It needs booktabs and graphicx."""
        body = []
        for number, row in enumerate(self.rows):
            if number in self.rules:
                body.append(r"\midrule")
            cells = [self._written(cell, latex, r"\textbf{{{}}}", r"{{\scriptsize {}}}") for cell in row]
            body.append(" & ".join(cells) + r" \\")
        head = " & ".join(map(latex_heading, self.columns)) + r" \\"
        # Details trail some values and not others, so such a column lines up at the left.
        detailed = [any(self.shown(row[i])[1] for row in self.rows) for i in range(len(self.columns))]
        sides = "".join("r" if number and not details else "l" for number, details in zip(self.numeric, detailed))
        title = self.title if self.title.endswith((".", "?")) else f"{self.title}."
        kind = "table*" if len("  ".join(self._lines(one_line)[0])) > _COLUMN_CHARACTERS else "table"
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            rf"\begin{{{kind}}}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{latex(f'{title} {self.note}')}}}" + (rf"\label{{{self.label}}}" if self.label else ""),
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{sides}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
        ]
        return "\n".join(lines) + "\n"

    def to_csv(self) -> str:
        """A header and rows alone. A cell's details get columns of their own; undefined is empty."""
        columns: list[list[Cell]] = []
        for index, name in enumerate(self.columns):
            cells = [row[index] for row in self.rows]
            columns.append([name, *map(_plain, cells)])
            tags = [cell.tags if isinstance(cell, Tagged) else "" for cell in cells]
            if any(tags):
                columns.append([f"{name} notes", *tags])
            estimates = [cell if isinstance(cell, Estimate) else Estimate(None) for cell in cells]
            if any(estimate.interval for estimate in estimates):
                for end, word in enumerate(("low", "high")):
                    columns.append([f"{name} {word}", *(e.interval[end] if e.interval else None for e in estimates)])
            if any(estimate.spread is not None for estimate in estimates):
                columns.append([f"{name} sd", *(estimate.spread for estimate in estimates)])
            if any(estimate.count is not None for estimate in estimates):
                columns.append([f"{name} n", *(estimate.count for estimate in estimates)])
        text = io.StringIO()
        for row in zip(*columns):
            csv.writer(text).writerow(spreadsheet(cell) if isinstance(cell, str) else cell for cell in row)
        return text.getvalue()

    def to_html(self) -> Markup:
        """The table and its note, without the title."""
        return Markup(render_page("edithero_data.core.pages", "table.html", table=self))

    def save(self, path: PathLike) -> None:
        """Write the format that the suffix names: .md, .tex or .csv."""
        kind = Path(path).suffix.lower().lstrip(".")
        check_choice("table format", kind, FORMATS)
        text = {"md": self.to_markdown, "tex": self.to_latex, "csv": self.to_csv}[kind]()
        # Excel reads a CSV as UTF-8 only if it has a byte-order mark, which plain ASCII can do without.
        write_bytes(path, text.encode("utf-8-sig" if kind == "csv" and not text.isascii() else "utf-8"))

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold no text."""
        return [not any(isinstance(row[i], str | Tagged) for row in self.rows) for i in range(len(self.columns))]

    def shown(self, cell: Cell) -> tuple[str, list[str]]:
        """A cell as it is read: its value, and its details."""
        if isinstance(cell, Tagged):
            return cell.text, [f"({cell.tags})"] if cell.tags else []
        if isinstance(cell, Estimate):
            interval = "[{}, {}]".format(*(self.shown(end)[0] for end in cell.interval)) if cell.interval else ""
            count = f"n={cell.count:,}" if cell.count is not None and cell.value is not None else ""
            spread = "" if cell.spread is None else f"±{self.shown(cell.spread)[0]}"
            value = self.shown(cell.value)[0] if cell.digits is None else f"{cell.value:,.{cell.digits}f}"
            return value, [detail for detail in (spread, interval, count) if detail]
        if cell is None or isinstance(cell, str):
            return "–" if cell is None else cell, []
        if isinstance(cell, float):
            return f"{round(cell, self.digits) + 0.0:,.{self.digits}f}", []  # adding 0.0 turns -0.000 into 0.000
        return f"{cell:,}", []

    def _written(self, cell: Cell, escape: Callable[[str], str], bold: str, small: str = "{}") -> str:
        """A cell on one line. `bold` and `small` are format strings for a best value and for details."""
        value, details = self.shown(cell)
        text = bold.format(escape(value)) if isinstance(cell, Estimate) and cell.best else escape(value)
        return f"{text} {small.format(escape(' '.join(details)))}" if details else text

    def _lines(self, escape: Callable[[str], str], bold: str = "{}") -> list[list[str]]:
        """The header and rows as escaped strings, padded so that the columns line up."""
        lines = [[self._written(cell, escape, bold) for cell in row] for row in (self.columns, *self.rows)]
        return padded(lines, self.numeric)


def padded(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> list[list[str]]:
    """Cells padded so that the columns line up, with numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    pads = [str.rjust if right else str.ljust for right in numeric]
    return [[pad(text, width) for pad, text, width in zip(pads, row, widths, strict=True)] for row in rows]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines for a terminal, from rows of a label and then numbers that are already written out."""
    return ["  ".join(row).rstrip() for row in padded(rows, [column > 0 for column in range(len(rows[0]))])]


def counted(count: int, noun: str) -> str:
    """Such as "1 host" or "1,024 hosts"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _plain(cell: Cell) -> Cell:
    if isinstance(cell, Estimate):
        return cell.value
    return cell.text if isinstance(cell, Tagged) else cell
