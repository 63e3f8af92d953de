"""The report: one HTML page that needs no server and no network."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.markers import MarkerStyle

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.core.pages import render_page
from edithero_data.core.version import __version__
from edithero_data.dataset.chain import OPERATIONS
from edithero_data.dataset.reader import Dataset
from edithero_data.report import style
from edithero_data.report.entries import Entry, Results
from edithero_data.report.explorer import build_explorer
from edithero_data.report.overlay import KINDS
from edithero_data.report.paper import save_paper
from edithero_data.report.plots import all_plots, figure_of, look
from edithero_data.report.study import Study, open_study
from edithero_data.report.summaries import all_tables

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
    workers: int | None = None,
) -> Path:
    """Write a report on results, given as folders or Result objects, and return the page's path.

    The page embeds pictures of the worst turns, the best, a sample, and all of `chains`. With `all_turns`, `out` is a
    folder that gets every picture. `data` and `submissions` say where things are if they have moved since scoring.
    `paper` is a folder for the tables and plots as files. `published` adds the authors' figures as a table of their
    own. `baselines` scores the no-op and the oracle in full; by default, only if that is quick.
    """
    page = Path(out).expanduser()
    is_page = page.suffix.lower() in (".html", ".htm")
    if not (is_page or all_turns) or (page.is_dir() and not all_turns):
        raise EditHeroError(f"{out} must be an .html file. Use --all for a folder, or --paper for tables and plots.")
    if view not in range(4):
        raise EditHeroError(f"There are views 0 to 3, not {view}.")
    study = open_study(results, data, baselines, workers)
    if all_turns:
        page = claim_folder(page.with_suffix("") if is_page else page, "report") / "index.html"
    if paper is not None:
        claim_folder(paper, "paper")  # before the slow work
    folder = page.with_name("pictures") if all_turns else None
    explorer = build_explorer(
        study, folder=folder, chains=_listed(chains), submissions=_listed(submissions), view=view, workers=workers
    )
    if paper is not None:
        save_paper(study, paper, published)
    notices = study.notices + explorer.notices
    summary = study.entries[0].summary
    starter = summary["dataset"]["notice"] or ""  # the page says this once, at the top
    tables = {name: replace(t, note=t.note.replace(starter, "")) for name, t in all_tables(study, published).items()}
    html = render_page(
        __package__,
        "report.html",
        study=study,
        summary=summary,
        hosts=len(study.entries[0].result.turns["host"].unique()),
        notices=notices,
        tables=tables,
        plots=[(plot, style.inline_svg(figure_of(study, plot, False), plot.title)) for plot in all_plots(study)],
        legend=[_legend_item(study, entry) for entry in study.shown],
        explorer=explorer,
        kinds=KINDS,
        operations=[op for op in OPERATIONS if op in summary["breakdowns"]["op"]],
        view=view,
        counted=lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        version=__version__,
    )
    write_bytes(page, html.encode())
    for stale in folder.glob("[0-9a-f]" * 16 + ".webp") if folder else ():
        if stale.stem not in explorer.data["pictures"]:
            stale.unlink()
    for notice in notices:
        if notice != starter:
            log.warning("%s", notice)
    return page


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | Path) else list(values)


def _legend_item(study: Study, entry: Entry) -> dict[str, str]:
    """The page has one legend for each row of plots, with the plots' own markers as SVG paths."""
    drawn = look(study, entry)
    marker = MarkerStyle(drawn["marker"])
    shapes = marker.get_path().to_polygons(marker.get_transform().scale(100, -100), closed_only=False)
    path = "".join("M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in shape) for shape in shapes)
    color = "var(--muted)" if entry.reference else drawn["color"]
    return {"name": entry.name, "path": path, "stroke": color, "fill": "none" if "markerfacecolor" in drawn else color}
