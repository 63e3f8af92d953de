from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("dataset", required=False)
@_options.data
@_options.chains
@_options.family
@_options.workers
@click.option("--paper", is_flag=True, help="Then score the no-op, and print it beside the paper's figures.")
@click.option(
    "--metrics",
    type=click.Choice(["geometry", "image", "all"]),
    default="all",
    help="For --paper: PSNR needs image, and LPIPS all.",
)
@click.option("--lpips", type=click.Choice(["alex", "vgg"]), default="alex", help="For --paper: the LPIPS backbone.")
def command(dataset: str | None, data: str, paper: bool, metrics: str, lpips: str, **options: Any) -> None:
    """Check every state of DATASET against its hash."""
    from edithero_data.dataset.verify import verify

    found = verify(dataset or data, **options)
    for problem in found.problems:
        click.echo(problem, err=True)
    if not found.ok:
        raise click.ClickException(f"{dataset or data} is damaged. Restore it or make it anew.")
    click.echo(f"All {found.states:,} states of {found.chains:,} chains match their hashes.")
    if paper:
        from edithero_data.sources.official.paper import compare_with_paper

        click.echo(compare_with_paper(dataset or data, metrics=metrics, lpips=lpips, **options))
