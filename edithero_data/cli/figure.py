from typing import Any

import click


@click.command()
@click.argument("results", nargs=-1, required=True)
@click.option("--out", default="figure.pdf", metavar="FILE", help="A .pdf, .png or .svg file.")
@click.option(
    "--turn",
    "turns",
    multiple=True,
    metavar="CHAIN/N",
    help="A row; a chain alone means its last turn. Repeatable.  [default: a random turn of each operation]",
)
@click.option("--view", type=click.IntRange(0, 3), default=0, help="The camera; methods are given view 0.")
@click.option("--size", type=int, default=400, help="Pixels across each picture.")
@click.option("--width", type=float, default=7.0, help="Inches across the figure.")
@click.option("--scores/--no-scores", default=True, help="Print each output's score.")
@click.option("--data", help="The dataset, if it has moved since scoring.")
@click.option("--submission", "submissions", multiple=True, metavar="DIR", help="One that has moved. Repeatable.")
def command(results: tuple[str, ...], **options: Any) -> None:
    """Draw a paper's figure of RESULTS, with a zoom on each edit."""
    from edithero_data.report.figures.qualitative import write_figure

    click.echo(f"Wrote {write_figure(results, **options)}.")
