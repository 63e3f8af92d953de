from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("submission")
@click.option("--out", metavar="DIR", help="Gets turns.parquet and summary.json.")
@_options.overwrite
@click.option(
    "--metrics",
    type=click.Choice(["geometry", "image", "lpips", "all"]),
    default="image",
    help="Each adds to the last.",
)
@_options.submitted_data
@_options.chains
@_options.family
@_options.submitted_split
@_options.subset
@_options.frame
@_options.vertex_colors
@click.option("--align", is_flag=True, help="Fit each output to the true state first. Such results rank apart.")
@click.option("--name", help="The method's name.  [default: run.json's, else the folder's]")
@click.option("--renderer", type=click.Choice(["raster", "pyrender", "cycles"]), default="raster")
@click.option("--hdri", type=click.Path(exists=True, dir_okay=False), help="The environment light, for Cycles.")
@click.option("--lpips", type=click.Choice(["alex", "vgg"]), default="alex", help="The LPIPS backbone.")
@click.option("--dino", default="facebook/dinov2-base", metavar="MODEL", help="A Hub id or a folder.")
@_options.workers
@click.option("--shard", metavar="I/N", help="Score one of N parts of the chains, to be joined by `merge`.")
@_options.ray
@click.option("--gpus", type=click.FloatRange(0), default=0, help="GPUs that each chain reserves on Ray.")
@click.option("--cache/--no-cache", default=True, help="Reuse the scores of turns whose inputs have not changed.")
def command(submission: str, **options: Any) -> None:
    """Score a folder or zip of <chain id>/turnNN.glb."""
    from edithero_data.scoring.api import score
    from edithero_data.scoring.results.terminal import result_text

    click.echo(result_text(score(submission, **options).summary))
    if options["out"]:
        click.echo(f"Wrote turns.parquet and summary.json to {options['out']}.")
