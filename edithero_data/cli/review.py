import click

from edithero_data.cli import _options


@click.command()
@click.argument("dataset", required=False)
@_options.data
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The local port; 0 picks a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page.")
def command(dataset: str | None, data: str, port: int, browser: bool) -> None:
    """Accept, flag and repair the turns of DATASET on a local page."""
    from edithero_data.engine.review import review

    review(dataset or data, port=port, browser=browser)
