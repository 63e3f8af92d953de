"""A report's tables and plots as separate files, for a paper."""

from pathlib import Path

from edithero_data.core import tables
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.entries import Results
from edithero_data.report.plots import all_plots, figure_of
from edithero_data.report.study import Study, open_study
from edithero_data.report.summaries import all_tables


def write_paper(
    results: Results,
    out: PathLike,
    data: PathLike | Dataset | None = None,
    *,
    published: bool = False,
    baselines: bool | None = None,
) -> list[Path]:
    """Write each table as Markdown, LaTeX and CSV, and each plot as PDF and SVG. Options are as for `write_report`."""
    return save_paper(open_study(results, data, baselines), out, published)


def save_paper(study: Study, out: PathLike, published: bool) -> list[Path]:
    folder, names = claim_folder(out, "paper"), []
    for name, table in all_tables(study, published).items():
        for kind in tables.FORMATS:
            names.append(f"{name}.{kind}")
            table.save(folder / names[-1])
    for plot in all_plots(study):
        figure = figure_of(study, plot, standalone=True)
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
