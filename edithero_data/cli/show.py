from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("chain")
@click.argument("results", nargs=-1)
@click.option("--out", metavar="FILE", help="A .png, .pdf or .svg sheet, or a .gif or .webp.  [default: CHAIN.png]")
@_options.data
@click.option("--view", type=click.IntRange(0, 3), default=0, help="The camera; methods are given view 0.")
@click.option("--size", type=int, default=320, help="Pixels across each picture.")
@click.option("--turn", "turns", type=int, multiple=True, help="With RESULTS: only this turn. Repeatable.")
@click.option("--overlay", is_flag=True, help="With RESULTS: mark what was done, missed and changed unasked.")
@click.option("--submission", "submissions", multiple=True, metavar="DIR", help="With RESULTS: one that has moved.")
def command(chain: str, results: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Draw CHAIN as a contact sheet or animation, with the outputs of any RESULTS beside it."""
    from edithero_data import report

    grid = {name: options.pop(name) for name in ("turns", "overlay", "submissions")}
    out = out or chain.replace("/", "_") + ".png"
    if results:
        if click.get_current_context().get_parameter_source("data") == click.core.ParameterSource.DEFAULT:
            options["data"] = None  # the results say where their dataset is
        report.write_grid(results, chain, out, **grid, **options)
    elif any(grid.values()):
        raise click.UsageError("--turn, --overlay and --submission apply to methods. Name their results after CHAIN.")
    else:
        report.show(chain, out, **options)
    click.echo(f"Wrote {out}.")
