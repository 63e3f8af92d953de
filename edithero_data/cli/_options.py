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
workers = click.option("--workers", type=click.IntRange(1), help="Chains at a time.  [default: one per core]")
ray = click.option("--ray", metavar="ADDRESS", help="Spread the chains over this Ray cluster.")
submitted_split = click.option(
    "--split", type=click.Choice(SPLITS), help="Which chains.  [default: run.json's, else test]"
)
frame = click.option(
    "--frame",
    metavar="NAME",
    help="The frame that the outputs are in: a rotation (z-up, x90, y180, ...), a rescaling (unit-cube, start-cube, "
    "fit-box), or both, as in z-up+unit-cube.  [default: run.json's, else chain]",
)
