from typing import Any

import click


@click.command()
@click.argument("result")
@click.option("--out", required=True, metavar="FILE", help="The .zip file.")
@click.option("--name", help="The method's name.  [default: the result's]")
@click.option("--link", metavar="URL", help="Its paper or code. Leave it out for a blind review.")
@click.option("--training-data", metavar="TEXT", help="What it was trained on.")
@click.option(
    "--keeps-state/--keeps-no-state",
    default=None,
    help="Whether it remembers more than its last mesh between turns.  [default: run.json's]",
)
@click.option("--benchmark", metavar="USER/NAME", help="The Hub dataset that the .eval_results file names.")
@click.option("--submission", metavar="DIR", help="The outputs, if they have moved since scoring.")
def command(result: str, out: str, **options: Any) -> None:
    """Zip RESULT with its outputs, so that others can verify it."""
    from edithero_data.report.packs.writing import pack

    record = pack(result, out, **options)
    click.echo(f"Wrote {out}, with the method's name {record['name']!r}. `edithero verify {out}` checks it.")
    if record["training_data"] is None:
        click.echo("It does not say what the method was trained on; --training-data does.")
    if record["keeps_state"] is None:
        click.echo("It does not say whether the method kept state between turns; see --keeps-state.")
