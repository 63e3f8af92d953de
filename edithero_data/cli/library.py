from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.option("--out", required=True, metavar="DIR", help="Gets <object>/<part>.glb and index.jsonl.")
@_options.data
@click.option("--split", type=click.Choice(_options.SPLITS), default="train", help="Test parts answer the benchmark.")
@click.option("--license", multiple=True, help="Only this licence, or 'commercial'. Repeatable.")
@click.option("--category", multiple=True, metavar="WORDS", help="Only categories with these words. Repeatable.")
@click.option("--caption", multiple=True, metavar="WORDS", help="Only captions with these words. Repeatable.")
@click.option("--derived", is_flag=True, help="Add the posed and retextured copies that chains use.")
def command(out: str, **options: Any) -> None:
    """Save the part library alone, as GLB files."""
    from edithero_data.dataset.part_files import download_parts

    click.echo(f"Saved {len(download_parts(out, **options)):,} parts to {out}. index.jsonl has captions and licences.")
