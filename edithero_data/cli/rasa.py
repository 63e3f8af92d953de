from typing import Any

import click

# Options that only some modes use. One that would be ignored is refused.
_UNUSED = {
    "export": (
        "editors",
        "trainers",
        "outputs",
        "pairs",
        "similarity",
        "studies",
        "train",
        "decoder",
        "batch_size",
        "out",
    ),
    "train": ("editors", "trainers", "outputs", "pairs", "similarity", "batch_size"),
    "pairs": ("targets", "folds"),
}
_NEEDS = {"latents": "attributes", "meshes": "attributes", "decoder": "attributes", "outputs": "pairs"}


def _targets(value: str) -> int | str:
    if value != "all" and not value.isdigit():
        raise click.BadParameter(f"{value!r} is neither a whole number nor 'all'.")
    return value if value == "all" else int(value)


@click.command()
@click.option("--attributes", metavar="FILE", help="CSV or xlsx of ids and attributes.  [default: 180 generated cars]")
@click.option("--latents", metavar="FILE", help="A .npy with one code per row of the table.")
@click.option("--meshes", metavar="DIR", help="One <id>.glb, .obj, .ply or .stl per row of the table.")
@click.option("--decoder", metavar="MODULE:FUNCTION", help="From codes to meshes, to score a latent editor on meshes.")
@click.option("--only", metavar="FILE", help="Evaluate on these ids, one a line. The whole table sets the scale.")
@click.option(
    "--editor",
    "editors",
    multiple=True,
    metavar="NAME",
    help="identity, oracle, ridge, mlp, kan, transformer or module:function. Repeatable.  [default: ridge]",
)
@click.option(
    "--trainer",
    "trainers",
    multiple=True,
    metavar="MODULE:FUNCTION",
    help="From latents and attributes to an editor. It is trained fold by fold, on the other folds. Repeatable.",
)
@click.option("--targets", type=_targets, default="5", metavar="K|all", help="Targets per source.")
@click.option(
    "--similarity", type=click.Choice(["cosine", "fscore", "chamfer"]), help="[default: cosine, given latents]"
)
@click.option("--folds", type=click.IntRange(2), help="Pair shapes within folds.  [default: 5 if an editor is trained]")
@click.option("--studies", is_flag=True, help="Run the four validation studies. List editors strongest first.")
@click.option("--train", is_flag=True, help="Train the paper's subjects and study them. Needs the rasa extra.")
@click.option("--export", metavar="DIR", help="Write the pair list for an editor that runs elsewhere, and stop.")
@click.option("--pairs", metavar="FILE", help="An exported pairs.csv.")
@click.option("--outputs", metavar="PATH", help="The results for --pairs: a .npy, or a folder of 0.glb, 1.glb, ...")
@click.option("--batch-size", type=click.IntRange(1), help="Pairs per call.  [default: 1024; 16 on meshes]")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@click.option("--out", metavar="DIR", help="Gets summary.json, report.md, tables and plots.")
@click.pass_context
def command(context: click.Context, **options: Any) -> None:
    """Grade an attribute editor without reference edits (RASA)."""
    flags = {option.name: option.opts[0] for option in context.command.params}
    given = [name for name in options if context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT]
    for name in given:
        if clashing := [other for other in given if other in _UNUSED.get(name, ())]:
            raise click.UsageError(f"{flags[clashing[0]]} cannot be used with {flags[name]}.")
        if _NEEDS.get(name, name) not in given:
            raise click.UsageError(f"{flags[name]} needs {flags[_NEEDS[name]]}.")

    from dataclasses import replace

    from edithero_data import rasa

    def pick(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names}

    if "attributes" in given:
        shapes = rasa.load_shapes(**pick("attributes", "latents", "meshes", "decoder"))
    else:
        shapes = replace(rasa.generated_cars(), latents=None) if options["train"] else rasa.generated_cars()
    if "only" in given:
        shapes = shapes.only(rasa.read_ids(options["only"]))

    if "export" in given:
        folds = rasa.draw_folds(len(shapes), options["folds"], options["seed"]) if "folds" in given else None
        pairs = rasa.draw_pairs(len(shapes), folds=folds, **pick("targets", "seed"))
        click.echo(f"Wrote {len(pairs):,} pairs to {rasa.export_pairs(shapes, pairs, options['export'])}.")
        return
    if options["train"]:
        outcome = rasa.reproduce(shapes, **pick("targets", "folds", "seed", "out"))
    else:
        editors = {name: name for name in options["editors"]}
        if "pairs" in given:
            options["targets"] = rasa.read_pairs(options["pairs"], shapes)
        if "outputs" in given:
            editors = {"outputs": rasa.read_outputs(options["outputs"], len(options["targets"])), **editors}
        outcome = rasa.run(
            shapes,
            editors,
            **pick("trainers", "targets", "similarity", "folds", "studies", "seed", "batch_size", "out"),
        )
    click.echo(outcome)
    if options["out"]:
        click.echo(f"\nWrote summary.json, report.md, tables and plots to {options['out']}.")
