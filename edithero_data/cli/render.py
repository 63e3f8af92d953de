from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("chain", required=False)
@click.option("--out", metavar="FOLDER", help="Where the PNG files go.")
@click.option("--store", is_flag=True, help="Store pictures in the dataset instead, for every chain that lacks them.")
@click.option("--turn", "turns", type=int, multiple=True, help="Only this state; 0 is the host. Repeatable.")
@click.option("--mesh", metavar="FILE", help="Draw this file instead of the true states.")
@_options.data
@click.option("--renderer", type=click.Choice(["raster", "pyrender", "cycles"]), default="raster", help="What draws.")
@click.option("--hdri", metavar="FILE", help="The environment map that lights Cycles.")
@click.option("--size", type=click.IntRange(1, 4096), default=420, help="Width and height in pixels.")
@click.option("--white", is_flag=True, help="Fill the transparent background with white.")
def command(store: bool, **options: Any) -> None:
    """Draw a chain's states, or any mesh, under its four cameras.

    Without CHAIN, the cameras are fitted to --mesh.
    """
    from edithero_data.dataset.rendering import add_renders, render

    if store:
        if options["out"] or options["turns"] or options["mesh"] or options["white"] or options["size"] != 420:
            raise click.UsageError("--store draws the standard views: drop --out, --turn, --mesh, --size and --white.")
        drawn = add_renders(
            options["data"], chains=options["chain"], renderer=options["renderer"], hdri=options["hdri"]
        )
        click.echo(f"Stored the pictures of {len(drawn):,} chains in {options['data']}.")
        return
    if options["out"] is None:
        raise click.UsageError("Give --out FOLDER for PNG files, or --store to add pictures to the dataset.")
    click.echo(f"Wrote {len(render(**options))} images to {options['out']}")
