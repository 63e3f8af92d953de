from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.option("--data", default="edithero", metavar="DIR", help="Gets the starter set.")
@click.option("--out", default="demo", metavar="DIR", help="Gets runs/, results/ and report.html.")
@_options.workers
def command(**options: Any) -> None:
    """Write the starter set, run the baselines on it, and score them."""
    from edithero_data.dataset.storage.schema import STARTER_NOTICE
    from edithero_data.demo import run_demo
    from edithero_data.scoring.results.terminal import comparison_text

    demo = run_demo(**options)
    table = comparison_text([result.summary for result in demo.results])
    click.echo(f"\n{table}\n\nStrict means. {STARTER_NOTICE}\nOpen {demo.report}.")
