"""Serves a run over the Model Context Protocol, on standard input and output."""

import base64
import sys
from contextlib import ExitStack, closing, redirect_stdout
from typing import Any

from edithero_data.core.errors import EditHeroError, require
from edithero_data.core.files import PathLike
from edithero_data.core.version import __version__
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.rollout.agent.outside_client import UNNAMED, Caller, ClientTools, OutsideClient
from edithero_data.rollout.agent.prompt import CLIENT_TOOLS
from edithero_data.rollout.agent.sandbox import Sandbox, answer_folders
from edithero_data.rollout.ledger import Run
from edithero_data.rollout.session import open_run


def serve_mcp(
    out: PathLike,
    *,
    data: PathLike | Dataset = "edithero",
    chains: Names = None,
    family: Names = None,
    split: str = "test",
    subset: PathLike | None = None,
    name: str | None = None,
    max_chains: int | None = None,
    retry_failed: bool = False,
    python: str | None = None,
    memory_gb: float = 4.0,
    sandbox: bool = True,
) -> Run:
    """Let the MCP client that started this process play chains, until it disconnects.

    Args:
        out: The submission. A run that is there is resumed.
        data: The dataset.
        chains: Only these chain ids.
        family: Only these families.
        split: Which chains, if none are named.
        subset: A named subset, or a file of chain ids.
        name: The method's name in results.
        max_chains: Offer this client at most so many of the unfinished chains.
        retry_failed: Offer chains that were given up again.
        python: The interpreter for the client's code.
        memory_gb: Address space of each process that this code starts.
        sandbox: False runs that code with all your access.

    Returns:
        The run as it then stands.

    Example:
        >>> serve_mcp("runs/mine", name="my agent", subset="mini")
    """
    require("mcp.client.client", "mcp")  # absent from version 1 of the SDK, which other tools may have installed
    if not 0 < memory_gb < float("inf") or (max_chains is not None and max_chains < 1):
        raise EditHeroError("The memory and the number of chains must be positive numbers.")
    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):  # standard output carries the protocol
            dataset = load(data)
            box = Sandbox(python, memory_gb, answer_folders(dataset), sandbox)
            selection: dict[str, Any] = {"chains": chains, "family": family, "split": split, "subset": subset}
            method = OutsideClient(python, memory_gb, sandbox)
            run = open_run(method, out=out, data=dataset, name=name, retry_failed=retry_failed, **selection)
            session = stack.enter_context(run)
        with closing(ClientTools(session, box, max_chains)) as tools:
            require("anyio", "mcp").run(_serve, tools)
    return session.result


async def _serve(tools: ClientTools) -> None:
    import anyio
    from mcp import types
    from mcp.server import Server
    from mcp.server.stdio import stdio_server

    one_at_a_time = anyio.Lock()

    async def list_tools(context: Any, params: Any) -> Any:
        listed = [
            types.Tool(name=name, description=tool["description"], input_schema=tool["schema"])
            for name, tool in CLIENT_TOOLS.items()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: Any, params: Any) -> Any:
        about = getattr(context.session.client_params, "client_info", None)
        call = params.name, params.arguments or {}, Caller(about.name, about.version) if about else UNNAMED
        async with one_at_a_time:
            try:
                result = await anyio.to_thread.run_sync(tools.call, *call, abandon_on_cancel=True)
            except anyio.get_cancelled_exc_class():  # the client has stopped waiting, or has gone
                tools.sandbox.interrupted.set()
                raise
        content: list[Any] = [types.TextContent(text=result.text)]
        if result.image is not None:
            content.append(types.ImageContent(data=base64.b64encode(result.image).decode(), mime_type="image/png"))
        return types.CallToolResult(content=content, is_error=result.failed)

    server = Server(
        "edithero", version=__version__, instructions=tools.rules, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())
