"""A report's tables and plots as separate files, for a paper."""

from pathlib import Path

from edithero_data.core import tables
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.contents import Contents, load_contents
from edithero_data.report.entries import Results
from edithero_data.report.plots import all_plots, figure_of
from edithero_data.report.summaries import all_tables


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
        results: Results, or the folders that hold them.
        out: A new folder, or one that this function wrote.
        data: The dataset, if it has moved since scoring.
        published: Add the authors' figures as a table of their own.
        baselines: Score the no-op and the oracle in full. By default, only if that is quick.

    Returns:
        The files written.

    Example:
        >>> write_paper(["results/mine", "results/theirs"], "paper")
    """
    return save_paper(load_contents(results, data, baselines), out, published)


def save_paper(contents: Contents, out: PathLike, published: bool) -> list[Path]:
    folder, names = claim_folder(out, "paper"), []
    for name, table in all_tables(contents, published).items():
        for kind in tables.FORMATS:
            names.append(f"{name}.{kind}")
            table.save(folder / names[-1])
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
