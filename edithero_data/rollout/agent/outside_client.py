"""Lets an agent outside this package play a run, through the built-in agent's tools and two more."""

import logging
import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import write_json
from edithero_data.core.fingerprints import fingerprint
from edithero_data.rollout.agent import prompt
from edithero_data.rollout.agent.sandbox import Sandbox
from edithero_data.rollout.agent.workspace import ToolError, ToolResult, Workspace, checked_arguments
from edithero_data.rollout.faults import MethodError
from edithero_data.rollout.method import Method
from edithero_data.rollout.request import TRANSCRIPT
from edithero_data.rollout.runner import Rollout
from edithero_data.rollout.session import RunSession

log = logging.getLogger(__name__)


class Caller(NamedTuple):
    """A client, as it names itself."""

    name: str
    version: str


UNNAMED = Caller("", "")


@dataclass
class OutsideClient(Method):
    """What run.json says of such an agent. Only the code that it sends is sandboxed, and it remembers what it likes."""

    python: str | None
    memory_gb: float
    sandbox: bool

    name = "MCP client"
    sandboxed, keeps_state = False, True

    def settings(self) -> dict[str, object]:
        wording = fingerprint(prompt.CLIENT_RULES, prompt.CLIENT_TOOLS)[:16]
        code = {"python": self.python, "memory_gb": self.memory_gb, "run_python_sandboxed": self.sandbox}
        return {"interface": "mcp", **code, "prompt": wording}


class ClientTools:
    """Takes calls from any thread, one at a time. No result names a chain, since its id gives the operations away."""

    def __init__(self, session: RunSession, sandbox: Sandbox, max_chains: int | None) -> None:
        self.session, self.sandbox = session, sandbox
        self.rules = prompt.CLIENT_RULES.format(libraries=sandbox.libraries)
        # A chain that was begun comes first, as it did before, and the order says nothing of the families.
        self._waiting = sorted(session.left, key=fingerprint)[:max_chains]
        self._rollout: Rollout | None = None
        self._workspace: Workspace | None = None
        self._transcript: list[dict[str, object]] = []
        self._rules_shown = self._closed = False
        self._lock = threading.Lock()

    def call(self, name: str, arguments: Any, client: Caller = UNNAMED) -> ToolResult:
        """Carry out a call, whatever the client wrote."""
        with self._lock:
            self.sandbox.interrupted.clear()
            try:
                if self._closed:
                    raise ToolError("the run is closed")
                given = checked_arguments(prompt.CLIENT_TOOLS, name, arguments)
                return self._get_turn(client) if name == "get_turn" else self._in_turn(name, given)
            except ToolError as error:
                return ToolResult(f"Error: {error}", failed=True)
            except (EditHeroError, OSError, MemoryError) as error:
                log.warning("%s", error)
                text = "Error: the server had a fault, which is not counted against you. Try again, or tell the user."
                return ToolResult(text, failed=True)

    def close(self) -> None:
        """Stop any running script, and return once no call is at work."""
        self._closed = True
        while not self._lock.acquire(timeout=0.05):
            self.sandbox.interrupted.set()
        self._lock.release()

    def _get_turn(self, client: Caller) -> ToolResult:
        self._admit(client)
        lines = []
        if self._rollout is None:
            if not self._waiting:
                return ToolResult("There is no turn left to play. Your work is saved; stop here.")
            self._rollout = self.session.rollout(self._waiting[0])
        request = self._rollout.begin()
        if self._workspace is None:
            self._workspace = Workspace(request, self.sandbox, images=True)
            opening = prompt.TURN.format(turn=request.turn, instruction=request.instruction)
            self._transcript = [{"role": "user", "text": opening, "image": True}]
        if not self._rules_shown:  # many clients never show their model the server's instructions
            lines.append(self.rules)
            self._rules_shown = True
        if request.history:
            earlier = "\n".join(f"{turn}. {text}" for turn, text in enumerate(request.history, 1))
            lines.append(prompt.EARLIER.format(instructions=earlier))
        else:
            lines.append("A new chain begins, on a new model.")
        lines += [str(self._transcript[0]["text"]), "The picture is target.png."]
        return ToolResult("\n\n".join(lines), self._workspace.target())

    def _admit(self, client: Caller) -> None:
        """Record who plays. Another version of the same client may carry on, but another client would mix methods."""
        record: Any = self.session.ledger.record
        clients = record.setdefault("clients", [])
        if clients and clients[0]["name"] != client.name:
            raise ToolError(
                f"this run was begun by the client {clients[0]['name']!r}, and you are {client.name!r}. "
                "Tell the user to start the server with a new --out."
            )
        if client._asdict() not in clients:
            clients.append(client._asdict())
            self.session.update()

    def _in_turn(self, name: str, given: dict[str, Any]) -> ToolResult:
        rollout, workspace = self._rollout, self._workspace
        if rollout is None or workspace is None:
            raise ToolError("no turn is open. Call get_turn first")
        result = ToolResult("You gave up.") if name == "give_up" else workspace.call(name, given)
        self._transcript.append({"role": "assistant", "text": "", "calls": [{"tool": name, "arguments": given}]})
        self._transcript.append(result.for_transcript(name))
        write_json(workspace.request.folder / TRANSCRIPT, self._transcript)
        if name == "give_up":
            rollout.fail(f"missing output: the client gave up ({given['reason']})")
        elif workspace.submitted:
            workspace.submitted = False  # so that it can be tried again if it is not recorded
            try:
                rollout.deliver()
            except MethodError as error:
                raise ToolError(str(error)) from error
        else:
            return result
        self._workspace = None
        if rollout.finished:
            self._rollout = None
            del self._waiting[0]
        self.session.update()
        ending = " That ends this chain." if rollout.finished else ""
        return ToolResult(f"{result.text}{ending} Call get_turn to go on.")
