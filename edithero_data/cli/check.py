from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("submission")
@click.option("--metrics", type=click.Choice(["geometry", "image"]), default="image", help="What it will be scored on.")
@_options.submitted_data
@_options.chains
@_options.family
@_options.submitted_split
@_options.subset
@_options.frame
@_options.vertex_colors
@_options.workers
def command(submission: str, **options: Any) -> None:
    """Check that a submission is well formed, without showing its scores."""
    from edithero_data.scoring.check import check

    found = check(submission, **options)
    for problem in found.undelivered:  # the warnings are already logged
        click.echo(problem)
    delivered = sum(row["status"] == "delivered" for row in found.turns)
    click.echo(f"{delivered:,} of {len(found.turns):,} turns are delivered.")
    if not found.ok:
        raise click.ClickException(f"{submission} has the problems above. It can be scored, but they will cost it.")
    click.echo(f"{submission} is well formed.")
