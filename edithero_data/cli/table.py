from typing import Any

import click


@click.command()
@click.argument("results", nargs=-1, required=True)
@click.option("--out", metavar="FILE", help="Write the table as .tex, .md or .csv.")
@click.option(
    "--columns",
    default="",
    show_default=False,
    metavar="A,B,...",
    help="Scores in this order, or turns, chains, seeds, seconds, calls, tokens.  "
    "[default: overall,edit_score,IF,CC_prev,CC_0]",
)
@click.option("--order", type=click.Choice(["rank", "given"]), default="rank", help="Of the methods.")
@click.option("--caption", metavar="TEXT", help="The caption's first sentence, as plain text.")
@click.option("--label", metavar="NAME", help="The label in LaTeX.  [default: tab:leaderboard]")
@click.option("--intervals", type=click.Choice(["first", "all", "none"]), default="first", help="Which scores get one.")
@click.option("--digits", type=click.IntRange(0, 9), default=3, help="Decimals.")
@click.option("--baselines/--no-baselines", default=True, help="End with the baselines' lines.")
def command(results: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Make a paper's table of RESULTS, with a line for each method."""
    from edithero_data.report.paper import results_table

    table = results_table(results, **options)
    if out is not None:
        table.save(out)
    click.echo(table)
