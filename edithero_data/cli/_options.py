"""Options that several commands share."""

import click

SPLITS = ("test", "validation", "train")  # as in the dataset's schema, which is too slow to import for --help

data = click.option("--data", default="edithero", help="The dataset: a folder or a Hub id.")
chains = click.option("--chain", "chains", multiple=True, metavar="ID", help="Only this chain. Repeatable.")
family = click.option("--family", multiple=True, help="Only this family: A, M, R, P, G or X. Repeatable.")
subset = click.option(
    "--subset", metavar="mini|FILE", help="Only `mini`, a fixed choice of up to 55 chains, or the chain ids in a file."
)
split = click.option("--split", type=click.Choice(SPLITS), default="test", help="Which chains.")
workers = click.option(
    "--workers", type=click.IntRange(1), help="Jobs at a time.  [default: one per core, as memory allows]"
)
ray = click.option("--ray", metavar="ADDRESS", help="Spread the chains over this Ray cluster.")
submitted_split = click.option(
    "--split", type=click.Choice(SPLITS), help="Which chains.  [default: the submission's own]"
)
frame = click.option(
    "--frame",
    metavar="NAME",
    help="The frame that the outputs are in: axes (z-up, y180, or any order and signs, as in x,z,-y), scale=S, "
    "offset=X,Y,Z, a rescaling (unit-cube, start-cube, fit-box) and margin=M, joined by + in that order.  "
    "[default: run.json's, else chain]",
)
submitted_data = click.option(
    "--data", help="The dataset: a folder or a Hub id.  [default: edithero, or the one that the run was made on]"
)
vertex_colors = click.option(
    "--vertex-colors",
    type=click.Choice(["linear", "srgb"]),
    help="How to read the vertex colours of glTF files. The format says linear, but many tools write sRGB.  "
    "[default: run.json's, else linear]",
)
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace the result in --out even if it is another submission's, or larger."
)
