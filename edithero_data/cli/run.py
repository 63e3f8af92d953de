from typing import Any

import click

from edithero_data.cli import _options

_COMMAND = ("keep_alive", "output")
_AGENT = (
    "model", "api", "base_url", "key_variable", "max_calls", "max_tokens", "max_seconds", "reply_tokens",
    "context_turns", "memory_gb", "python", "images", "sandbox", "effort",
)  # fmt: skip
_count = click.IntRange(1)
_amount = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("method", required=False)
@click.option("--out", required=True, metavar="DIR", help="The submission. A run that is there is resumed.")
@_options.data
@_options.chains
@_options.family
@_options.split
@_options.subset
@click.option("--name", help="The method's name in results.")
@click.option("--command", metavar="LINE", help="Run this each turn, filling in {mesh} {image} {instruction} {output}.")
@click.option("--keep-alive", is_flag=True, default=None, help="Start the command once, and send it requests.")
@click.option("--output-name", "output", metavar="FILE", help="What the command writes in {folder}, if not {output}.")
@click.option("--give", multiple=True, type=click.Choice(["mask", "operation"]), help="A privileged input. Repeatable.")
@click.option(
    "--method-frame",
    metavar="FRAME",
    default="chain",
    help="The frame that the method works in, such as z-up+unit-cube+margin=0.1. Inputs are moved into it and outputs "
    "back. A:B gives inputs in A and reads outputs in B.",
)
@click.option("--reset", is_flag=True, help="Start each turn from the true previous state: a diagnostic.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Decides the seed that each turn is given.")
@click.option("--timeout", type=_amount, metavar="SECONDS", help="The limit on each turn of a command or function.")
@click.option("--retries", type=click.IntRange(0), default=3, help="Further attempts after an infrastructure fault.")
@click.option("--retry-failed", is_flag=True, help="Try blocked chains again. run.json records it.")
@click.option("--workers", type=_count, help="Chains at a time.  [default: 1; one per core for the baselines]")
@click.option("--gpus", type=click.IntRange(0), help="GPUs per worker.  [default: 1 with several workers; 0 on Ray]")
@_options.ray
@click.option("--library", metavar="DATASET", help="match: take train parts from here, or `none`.  [default: --data]")
@click.option("--model", help="agent: the model's name at the endpoint.")
@click.option(
    "--api",
    type=click.Choice(["openai", "responses", "chat", "anthropic"]),
    help="agent: openai is responses at OpenAI's own host, and chat elsewhere.  [default: openai]",
)
@click.option("--effort", metavar="LEVEL", help="agent: how hard a reasoning model thinks: low, medium, high, ...")
@click.option("--base-url", metavar="URL", help="agent: the endpoint.  [default: the provider's]")
@click.option("--key-variable", metavar="NAME", help="agent: the variable that holds the key; see docs/agent.md.")
@click.option("--max-calls", type=_count, help="agent: model calls per turn.  [default: 20]")
@click.option("--max-tokens", type=_count, help="agent: tokens per turn, in and out.  [default: 1000000]")
@click.option("--max-seconds", type=_amount, help="agent: time per turn.  [default: 900]")
@click.option(
    "--reply-tokens",
    type=_count,
    help="agent: tokens in one reply, thinking included.  [default: 32000 or 8192; see docs/agent.md]",
)
@click.option("--context-turns", type=click.IntRange(0), help="agent: earlier turns shown in full.  [default: 2]")
@click.option("--memory-gb", type=_amount, help="agent: memory for the model's code.  [default: 4]")
@click.option("--python", metavar="PATH", help="agent: the interpreter for the model's code.  [default: this one]")
@click.option("--no-images", "images", flag_value=False, default=None, help="agent: for a model that takes only text.")
@click.option("--no-sandbox", "sandbox", flag_value=False, default=None, help="agent: run its code with YOUR access.")
def command(method: str | None, command: str | None, library: str | None, **options: Any) -> None:
    """Run METHOD on its own outputs, turn by turn, and write a submission.

    METHOD is noop, oracle, remesh, match, agent, regenerate, module:function or file.py:function. Leave it out to run
    --command.
    """
    from edithero_data import rollout

    def take(names: tuple[str, ...], wanted: bool, owner: str) -> dict[str, Any]:
        given = {name: value for name in names if (value := options.pop(name)) is not None}
        if given and not wanted:
            flag = next(p.opts[0] for p in click.get_current_context().command.params if p.name in given)
            raise click.UsageError(f"{flag} applies only to {owner}.")
        return given

    if (command is not None) != (method in (None, "regenerate")):
        raise click.UsageError("Give a METHOD, or --command, or regenerate with --command.")
    if library is not None and method != "match":
        raise click.UsageError("--library applies only to match.")
    for_command = take(_COMMAND, command is not None, "--command")
    for_agent = take(_AGENT, method == "agent", "agent")
    chosen: Any = method
    if command is not None:
        chosen = (rollout.Regenerate if method else rollout.Command)(command, **for_command)
    elif method == "agent":
        if "model" not in for_agent:
            raise click.UsageError("agent needs --model.")
        chosen = rollout.Agent(**for_agent)
    elif library is not None:
        chosen = rollout.Match(False if library == "none" else library)
    result = rollout.run(chosen, **options)
    click.echo(result.summary() + ".")
    if result.pending:
        raise click.ClickException("Some chains are pending, through no fault of the method. Rerun to resume them.")
    if all(id in result.failures for id in result.chains):
        raise click.ClickException("Every chain is blocked. See the turns' logs; --retry-failed tries them again.")
