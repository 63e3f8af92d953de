from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("chain", required=False)
@click.option("--out", required=True, metavar="FOLDER", help="Where the PNG files go.")
@click.option("--turn", "turns", type=int, multiple=True, help="Only this state; 0 is the host. Repeatable.")
@click.option("--mesh", metavar="FILE", help="Draw this file instead of the true states.")
@_options.data
@click.option("--renderer", type=click.Choice(["raster", "pyrender", "cycles"]), default="raster", help="What draws.")
@click.option("--hdri", metavar="FILE", help="The environment map that lights Cycles.")
@click.option("--size", type=click.IntRange(1, 4096), default=420, help="Width and height in pixels.")
@click.option("--white", is_flag=True, help="Fill the transparent background with white.")
def command(**options: Any) -> None:
    """Draw a chain's states, or any mesh, under its four cameras.

    Without CHAIN, the cameras are fitted to --mesh.
    """
    from edithero_data.dataset.rendering import render

    click.echo(f"Wrote {len(render(**options))} images to {options['out']}")
