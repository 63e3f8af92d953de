from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("dataset", required=False)
@_options.data
@_options.chains
@_options.family
@_options.workers
def command(dataset: str | None, data: str, **options: Any) -> None:
    """Check every state of DATASET against its hash."""
    from edithero_data.dataset.verify import verify

    found = verify(dataset or data, **options)
    for problem in found.problems:
        click.echo(problem, err=True)
    if not found.ok:
        raise click.ClickException(f"{dataset or data} is damaged. Restore it or make it anew.")
    click.echo(f"All {found.states:,} states of {found.chains:,} chains match their hashes.")
