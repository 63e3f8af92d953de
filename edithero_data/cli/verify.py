import os
from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.argument("dataset", required=False, metavar="[DATASET | PACK.zip]")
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
@click.option("--dino", metavar="MODEL", help="For a pack that used a DINOv2 model of its own: a Hub id or a folder.")
def command(
    dataset: str | None, data: str, paper: bool, metrics: str, lpips: str, dino: str | None, **options: Any
) -> None:
    """Check every state of DATASET against its hash, or score a PACK again."""
    if dataset and (dataset.lower().endswith(".zip") or os.path.isfile(dataset)):
        if paper or options["chains"] or options["family"]:
            raise click.UsageError("A pack is verified whole. --paper, --chain and --family apply to a dataset.")
        return _verify_pack(dataset, data, dino, options["workers"])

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


def _verify_pack(path: str, data: str, dino: str | None, workers: int | None) -> None:
    from edithero_data.report.packs.verifying import verify_pack

    found = verify_pack(path, data=data, dino=dino, workers=workers)
    click.echo(found, err=not found.ok)
    if not found.ok:
        raise click.ClickException(f"{path} does not verify. Ask its authors to score and pack their outputs again.")
