from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("source")
@click.option("--out", default="edithero", metavar="DIR", help="The dataset to write, or to add chains to.")
@click.option("--revision", help="A branch, tag or commit of a Hub dataset.")
@_options.chains
@_options.family
@click.option("--license", multiple=True, help="Only chains with this licence, or 'commercial'. Repeatable.")
@click.option(
    "--parts/--no-parts",
    default=None,
    help="Also import the library parts and recipes.  [default: yes, except for up to 16 chains from the Hub]",
)
@click.option("--library", metavar="SOURCE", help="Also add the <object>/<part>.glb files of a folder or Hub id.")
@click.option("--library-license", metavar="TEXT", help="The licence of that library's parts.")
@click.option("--workers", type=click.IntRange(1), help="Chains at a time.  [default: one per core, at most 4]")
def command(source: str, **options: Any) -> None:
    """Convert the authors' release into a dataset.

    SOURCE is a Hub id, such as AlayaLab/EditHero, or a folder with its tars packed or extracted. Run the same command
    again to continue an interrupted import.
    """
    from edithero_data.sources.official import import_release

    summary = import_release(source, **options)
    click.echo(summary)
    for label, lines in (
        ("Warning", summary.warnings),
        ("Texture mismatch", summary.texture_mismatches),
        ("Geometry mismatch", summary.geometry_mismatches),
        ("Camera mismatch", summary.camera_mismatches),
    ):
        for line in lines[:10]:
            click.echo(f"{label}: {line}", err=True)
        if len(lines) > 10:
            click.echo(f"{label}: and {len(lines) - 10:,} more, in the chains' details column", err=True)
    for name, cause in summary.failures.items():
        click.echo(f"Not imported: {name}: {cause}", err=True)
    if summary.camera_mismatches:
        raise click.ClickException(
            f"In {len(summary.camera_mismatches):,} chains the cameras, as edithero reads them, do not give the "
            "release's pictures. This import stored none of those pictures, and these chains' image scores do not "
            "compare with the paper's. If this is the authors' release, please report the lines above."
        )
    if summary.failures:
        raise click.ClickException(f"{len(summary.failures):,} not imported. Put them right and run the command again.")
    if not summary.ok:
        raise click.ClickException("Some states were imported as released, but their geometry contradicts checks.json.")
