"""Run as a script with the server's arguments: the SDK's own client, which plays until no turn is left.

It prints each result's text as a line of JSON. With STALL_AT set, it starts an endless script on that turn.
With MODE=legacy, it opens with the handshake of earlier versions of the protocol.
"""

import json
import os
import sys

import anyio
from mcp import Client, StdioServerParameters

REMOVE = """
import trimesh
scene = trimesh.load_scene("input.glb", process=False)
scene.delete_geometry("slot_crate")
scene.export("output.glb")
"""


async def main():
    command = ["-m", "edithero_data", "mcp", *sys.argv[1:]]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    async with Client(server, mode=os.environ.get("MODE", "auto")) as client:

        async def call(name, **arguments):
            result = await client.call_tool(name, arguments)
            kinds = [content.type for content in result.content]
            print(json.dumps([name, result.is_error, kinds, result.content[0].text]), flush=True)
            return result.content[0].text

        print(json.dumps(["tools", False, [], " ".join(tool.name for tool in (await client.list_tools()).tools)]))
        while "no turn left" not in (turn := await call("get_turn")):
            if f"Turn {os.environ.get('STALL_AT')}." in turn:
                await call("run_python", code="import time; open('started', 'w'); time.sleep(600)")
            elif "Instruction: Remove the crate." in turn:
                await call("inspect")
                await call("run_python", code=REMOVE)
                await call("render")
                await call("submit")
            else:
                await call("submit", file="input.glb")


anyio.run(main)
