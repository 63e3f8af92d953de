import click

from edithero_data.cli import _options


@click.command()
@click.argument("dataset", required=False)
@_options.data
@click.option("--list", "listing", is_flag=True, help="List the chains instead.")
def command(dataset: str | None, data: str, listing: bool) -> None:
    """Print the statistics of DATASET."""
    from edithero_data.report.overview import chain_list, info

    click.echo("\n\n".join(map(str, [chain_list(dataset or data)] if listing else info(dataset or data))))
