from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("results", nargs=-1, required=True)
@click.option("--out", default="report.html", metavar="FILE", help="The page; with --all, a folder.")
@click.option("--all", "all_turns", is_flag=True, help="Write a folder with pictures and 3D models of every turn.")
@click.option("--chain", "chains", multiple=True, metavar="ID", help="Also embed all of this chain. Repeatable.")
@click.option("--view", type=click.IntRange(0, 3), default=0, help="The pictures' camera; methods are given view 0.")
@click.option("--paper", metavar="DIR", help="Also write the tables (Markdown, LaTeX, CSV) and plots (PDF, SVG).")
@click.option("--published", is_flag=True, help="Add the authors' published figures, as a separate table.")
@click.option("--baselines/--no-baselines", default=None, help="Score the baselines in full.  [default: if quick]")
@click.option("--verify/--no-verify", default=None, help="Score the packs again.  [default: new ones, if quick]")
@click.option("--data", help="The dataset, if it has moved since scoring.")
@click.option("--submission", "submissions", multiple=True, metavar="DIR", help="One that has moved. Repeatable.")
@_options.workers
def command(results: tuple[str, ...], **options: Any) -> None:
    """Write an offline page on RESULTS: a leaderboard, plots, and each turn in 3D.

    RESULTS are folders that `score --out` wrote, or packs. Seeds of one method are pooled.
    """
    from edithero_data.report.page import write_report

    page = write_report(results, **options)
    click.echo(f"Wrote {page}" + (f", and tables and plots to {options['paper']}." if options["paper"] else "."))
