"""A report's tables and plots as separate files, for a paper."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from edithero_data.core import tables
from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.boards import boards, paper_table
from edithero_data.report.contents import Contents, load_contents
from edithero_data.report.entries import Results
from edithero_data.report.figures.plots import all_plots, figure_of
from edithero_data.report.summaries import all_tables


def results_table(
    results: Results,
    *,
    columns: str | Iterable[str] = (),
    order: str = "rank",
    caption: str | None = None,
    label: str | None = None,
    intervals: str = "first",
    digits: int = 3,
    baselines: bool = True,
) -> tables.Table:
    """Make a paper's table: one line for each method, with the best of each column in bold.

    Args:
        results: Results, the folders that hold them, or packs. Seeds of one method make one line.
        columns: Scores in the order wanted, as a list or with commas: `overall`, `IF`, `strict_IF`, `lpips_edit`; or
            `turns`, `chains`, `seeds`, `seconds`, `calls` and `tokens`. By default, our two and the paper's three.
        order: "rank" puts the best method first, and "given" keeps the order of `results`.
        caption: The caption's first sentence, as plain text. Notes on the chains and the symbols follow it.
        label: The table's label in LaTeX.
        intervals: Which scores get a 95% interval: "first", "all" or "none".
        digits: Decimals.
        baselines: End with the no-op, the oracle, and `remesh` if it is among the results.

    Returns:
        A table to print, or to `save` as .tex, .md or .csv.

    Example:
        >>> results_table(["results/mine", "results/theirs"], columns="overall,IF,CC_0").save("table.tex")
    """
    check_choice("order", order, ("rank", "given"))
    contents = load_contents(results, None, baselines=False)
    if contents.others:
        raise EditHeroError(f"These results cannot share a table. {contents.reasons_apart[0]}")
    sections = boards(contents)
    if order == "given":
        sections = [replace(board, methods=sorted(board.methods, key=contents.given.index)) for board in sections]
    if not baselines and contents.methods:
        sections = [replace(board, baselines=[]) for board in sections]
    names = [name for name in columns.split(",") if name.strip()] if isinstance(columns, str) else list(columns)
    table = paper_table(sections, names, intervals, digits)
    return replace(table, title=caption or table.title, label=label or table.label)


def write_paper(
    results: Results,
    out: PathLike,
    data: PathLike | Dataset | None = None,
    *,
    published: bool = False,
    baselines: bool | None = None,
) -> list[Path]:
    """Write each table of a report as Markdown, LaTeX and CSV, and each plot as PDF and SVG.

    Args:
        results: Results, the folders that hold them, or packs.
        out: A new folder, or one that this function wrote.
        data: The dataset, if it has moved since scoring.
        published: Add the authors' figures as a table of their own.
        baselines: Score the baselines in full. By default the no-op and the oracle are, if that is quick.

    Returns:
        The files written.

    Example:
        >>> write_paper(["results/mine", "results/theirs"], "paper")
    """
    return save_paper(load_contents(results, data, baselines), out, published)


def save_paper(contents: Contents, out: PathLike, published: bool) -> list[Path]:
    folder, names = claim_folder(out, "paper"), []
    typeset = {board.name: paper_table([board]) for board in boards(contents)}
    for name, table in all_tables(contents, published).items():
        for kind in tables.FORMATS:
            names.append(f"{name}.{kind}")
            printed = typeset.get(name) or replace(table, label=f"tab:{name.replace('+', '-')}")
            (table if kind == "csv" else printed).save(folder / names[-1])  # a spreadsheet has room for everything
    for plot in all_plots(contents):
        figure = figure_of(contents, plot, standalone=True)
        for kind in ("pdf", "svg"):
            names.append(f"{plot.name}.{kind}")
            style.save_figure(figure, folder / names[-1])
    # A table left from other results could end up in the paper. Only files that an earlier run wrote are removed.
    record = folder / ".edithero-paper"
    stale = set(record.read_text("utf-8").split()) - set(names)
    for path in folder.iterdir():
        if path.name in stale:
            path.unlink()
    write_bytes(record, "\n".join(names).encode())
    return [folder / name for name in names]
