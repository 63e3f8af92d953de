from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.option("--out", required=True, metavar="DIR", help="Gets <chain>/turnNN.glb, from turn00.")
@_options.data
@_options.chains
@_options.family
@_options.split
@_options.workers
def command(out: str, **options: Any) -> None:
    """Rebuild true states as GLB files."""
    from edithero_data.dataset.export import export

    click.echo(f"Wrote {len(export(out, **options)):,} states to {out}.")
