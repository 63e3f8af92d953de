from typing import Any

import click

from edithero_data.cli import _options


@click.command()
@click.option("--out", required=True, metavar="DIR", help="The submission. A run that is there is resumed.")
@_options.data
@_options.chains
@_options.family
@_options.split
@_options.subset
@click.option("--name", help="The method's name in results: say which agent and model.")
@click.option("--max-chains", type=click.IntRange(1), help="Offer this client at most so many unfinished chains.")
@click.option("--retry-failed", is_flag=True, help="Offer chains that were given up again.")
@click.option("--python", metavar="PATH", help="The interpreter for the client's code.  [default: this one]")
@click.option("--memory-gb", type=click.FloatRange(0, min_open=True), default=4.0, help="Memory for that code.")
@click.option("--no-sandbox", is_flag=True, help="Run that code with YOUR access.")
def command(no_sandbox: bool, **options: Any) -> None:
    """Let any MCP client play the chains, and write a submission.

    Give this command to your agent as an MCP server. It speaks on standard input and output.
    """
    from edithero_data.rollout import serve_mcp

    click.echo(serve_mcp(sandbox=not no_sandbox, **options).summary() + ".", err=True)
