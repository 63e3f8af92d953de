from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.option("--out", required=True, metavar="DIR", help="A new folder, or that of an earlier export.")
@click.option(
    "--format",
    type=click.Choice(["glb", "trellis"]),
    default="glb",
    help="glb writes <chain>/turnNN.glb, from turn00. trellis writes pictures, cameras, voxels and edit pairs.",
)
@_options.data
@_options.chains
@_options.family
@click.option("--split", type=click.Choice(_options.SPLITS), help="Which chains.  [default: test; train for trellis]")
@click.option("--views", type=click.IntRange(1, 1000), help="For trellis: pictures of each state.  [default: 150]")
@click.option("--frame", help="For trellis: a run-time frame, such as z-up+unit-cube+margin=0.15.")
@_options.workers
@_options.ray
def command(out: str, **options: Any) -> None:
    """Write true states as GLB files, or as TRELLIS training data."""
    from edithero_data.dataset.export import export

    click.echo(f"{out} holds the {len(export(out, **options)):,} states of these chains.")
