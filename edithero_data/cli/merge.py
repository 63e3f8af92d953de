import click

from edithero_data.cli import _options


@click.command()
@click.argument("shards", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="Gets the whole result.")
@_options.overwrite
def command(shards: tuple[str, ...], out: str, overwrite: bool) -> None:
    """Join the results of `score --shard I/N`."""
    from edithero_data.scoring.results.merge import merge
    from edithero_data.scoring.results.terminal import result_text

    click.echo(result_text(merge(shards, out=out, overwrite=overwrite).summary))
