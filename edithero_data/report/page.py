"""The report: one HTML page that needs no server and no network."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.markers import MarkerStyle

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.core.pages import render_page, report_files
from edithero_data.core.tables import counted
from edithero_data.core.version import __version__
from edithero_data.dataset.chain import OPERATIONS
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.boards import boards
from edithero_data.report.contents import Contents, load_contents
from edithero_data.report.drawing.changes import KINDS
from edithero_data.report.entries import BoardEntry, Results
from edithero_data.report.explorer.data import build_explorer
from edithero_data.report.figures.plots import all_plots, figure_of, look
from edithero_data.report.paper import save_paper
from edithero_data.report.summaries import all_tables, leads_name

log = logging.getLogger(__name__)


def write_report(
    results: Results,
    out: PathLike = "report.html",
    data: PathLike | Dataset | None = None,
    *,
    all_turns: bool = False,
    chains: Iterable[str] = (),
    submissions: Iterable[PathLike] = (),
    view: int = 0,
    paper: PathLike | None = None,
    published: bool = False,
    baselines: bool | None = None,
    verify: bool | None = None,
    workers: int | None = None,
) -> Path:
    """Write a report: a leaderboard, plots, and each turn's pictures, in one page that works offline.

    Args:
        results: Results, the folders that hold them, or packs. Seeds of one method are pooled.
        out: The page. With `all_turns`, a folder.
        data: The dataset, if it has moved since scoring.
        all_turns: Draw every turn. By default the page holds the worst, the best and a sample.
        chains: Ids of chains whose turns are all drawn.
        submissions: Folders of outputs that have moved since scoring.
        view: The pictures' camera, from 0 to 3.
        paper: A folder that also gets the tables and plots as files.
        published: Add the authors' figures as a table of their own.
        baselines: Score the baselines in full. By default the no-op and the oracle are, if that is quick.
        verify: Score the packs again. By default those are that `verify` has not seen, if that is quick.
        workers: Chains at a time. By default, one per core.

    Returns:
        The page's path.

    Example:
        >>> write_report(["results/mine", "results/theirs"], "report.html")
    """
    page = Path(out).expanduser()
    is_page = page.suffix.lower() in (".html", ".htm")
    if not (is_page or all_turns) or (page.is_dir() and not all_turns):
        raise EditHeroError(f"{out} must be an .html file. Use --all for a folder, or --paper for tables and plots.")
    if view not in range(4):
        raise EditHeroError(f"There are views 0 to 3, not {view}.")
    contents = load_contents(results, data, baselines, verify, workers)
    if all_turns:
        page = claim_folder(page.with_suffix("") if is_page else page, "report") / "index.html"
    if paper is not None:
        claim_folder(paper, "paper")  # before the slow work
    folder = page.parent if all_turns else None
    explorer = build_explorer(
        contents, folder=folder, chains=_listed(chains), submissions=_listed(submissions), view=view, workers=workers
    )
    if paper is not None:
        save_paper(contents, paper, published)
    notices = contents.notices + explorer.notices
    summary = contents.entries[0].summary
    starter = summary["dataset"]["notice"] or ""  # the page says this once, at the top
    tables = {name: replace(t, note=t.note.replace(starter, "")) for name, t in all_tables(contents, published).items()}
    html = render_page(
        __package__,
        "report.html",
        contents=contents,
        summary=summary,
        hosts=len(contents.entries[0].result.turns["host"].unique()),
        notices=notices,
        tables=tables,
        boards=[(board, leads_name(board)) for board in boards(contents)],
        plots=[(plot, style.inline_svg(figure_of(contents, plot, False), plot.title)) for plot in all_plots(contents)],
        legend=[_legend_item(contents, entry) for entry in contents.shown],
        explorer=explorer,
        kinds=KINDS,
        operations=[op for op in OPERATIONS if op in summary["breakdowns"]["op"]],
        view=view,
        counted=counted,
        version=__version__,
    )
    write_bytes(page, html.encode())
    if folder is not None:
        used = {folder / address for address in (*explorer.pictures.values(), *explorer.data["scripts"].values())}
        for stale in set(report_files(folder)) - {page, *used}:
            stale.unlink()
    for notice in notices:
        if notice != starter:
            log.warning("%s", notice)
    return page


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | Path) else list(values)


def _legend_item(contents: Contents, entry: BoardEntry) -> dict[str, str]:
    """The page has one legend for each row of plots, with the plots' own markers as SVG paths."""
    drawn = look(contents, entry)
    marker = MarkerStyle(drawn["marker"])
    shapes = marker.get_path().to_polygons(marker.get_transform().scale(100, -100), closed_only=False)
    path = "".join("M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in shape) for shape in shapes)
    color = "var(--muted)" if entry.reference else drawn["color"]
    return {"name": entry.name, "path": path, "stroke": color, "fill": "none" if "markerfacecolor" in drawn else color}
