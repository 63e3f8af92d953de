"""`edithero build`"""

from typing import Any

import click

from edithero_data.cli import _options


@click.command("build")
@click.argument("models", type=click.Path())
@click.option("--out", required=True, type=click.Path(), help="The dataset folder to make or extend.")
@click.option("--chains", type=click.IntRange(1), help="How many chains.  [default: three per host]")
@click.option("--seed", default=0, help="The same seed gives the same chains.")
@click.option(
    "--split",
    type=click.Choice([*_options.SPLITS, "both"]),
    default="test",
    help="Which chains. With train, a tenth of the hosts get validation chains; both makes all three splits.",
)
@click.option(
    "--exclude",
    multiple=True,
    metavar="DATASET",
    help="Use nothing that this dataset holds. Repeatable. Train and validation chains avoid ./edithero too.",
)
@_options.family
@click.option("--turns", nargs=2, type=click.IntRange(3, 30), default=(3, 30), metavar="MIN MAX", help="Chain length.")
@click.option("--index", type=click.Path(), help="A CSV about the models.  [default: MODELS/index.csv, if any]")
@click.option(
    "--retrieval",
    type=click.Choice(["auto", "minilm", "words"]),
    default="auto",
    help="How captions are matched; auto is minilm with the 'engine' extra.",
)
@click.option(
    "--naming",
    type=click.Choice(["auto", "siglip", "words"]),
    default="auto",
    help="How parts are named; auto looks at them with SigLIP, given the 'engine' extra and MiniLM retrieval.",
)
@click.option("--answers", metavar="DATASET", help="Use the names and verdicts that an earlier build stored.")
@click.option("--textures", type=click.Path(), help="A folder of tiling pictures, to retexture with instead of ours.")
@click.option("--vision-model", metavar="NAME", help="A vision model that names parts and screens candidates.")
@click.option("--vision-url", metavar="URL", help="Its OpenAI-compatible endpoint.  [default: $OPENAI_BASE_URL]")
@click.option("--vision-key-variable", metavar="NAME", help="The variable that holds that endpoint's key.")
@click.option("--renders/--no-renders", default=True, help="Store four views of every state.")
@_options.workers
@_options.ray
def command(
    family: tuple[str, ...],
    textures: str | None,
    vision_model: str | None,
    vision_url: str | None,
    vision_key_variable: str | None,
    **options: Any,
) -> None:
    """Build checked edit chains from a folder of models, or from a dataset's train parts."""
    if (vision_url or vision_key_variable) and not vision_model:
        raise click.UsageError("--vision-url and --vision-key-variable need --vision-model.")
    from edithero_data.engine.build import build
    from edithero_data.engine.materials import finishes_from_folder
    from edithero_data.engine.vision import Vision

    finishes = finishes_from_folder(textures) if textures else None
    vision = Vision(vision_model, vision_url, vision_key_variable) if vision_model else None
    click.echo(build(families=family, finishes=finishes, vision=vision, **options))
