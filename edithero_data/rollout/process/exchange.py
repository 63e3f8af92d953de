"""Hands turns to a process: a new one each time, or one that is kept alive. Both speak through two JSON files."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import read_json, write_json
from edithero_data.rollout.faults import MethodError, SetupError, TemporaryError, classify_exit, one_line
from edithero_data.rollout.identity.hashes import check_unchanged
from edithero_data.rollout.method import Limits
from edithero_data.rollout.process.child import Child
from edithero_data.rollout.request import LOG, Request

REQUEST, REPLY = "request.json", "reply.json"
COUNTS = ("calls", "input_tokens", "output_tokens")
FAULTS = {"error": MethodError, "retry": TemporaryError, "stop": SetupError}  # keys of a reply that hold a message
LOADING_SECONDS = 3600
WRITING_SECONDS = 30.0  # a reply that still does not parse after this never will


def write_request(request: Request, fields: dict[str, Any]) -> Path:
    write_json(request.folder / REQUEST, {**fields, "reply": str(request.folder / REPLY)})
    return request.folder / REQUEST


def run_once(arguments: Sequence[str], request: Request, limits: Limits) -> dict[str, Any]:
    """Run a process for this turn alone, and return its reply, which is optional."""
    check_unchanged(limits.files)
    start = time.perf_counter()
    child = Child(arguments, _environment(limits) | {"EDITHERO_REQUEST": str(request.folder / REQUEST)})
    try:
        in_time = child.wait(limits.timeout)
        request.usage.seconds = time.perf_counter() - start
        output = _keep_output(child, request)
        if not in_time:
            raise _timed_out(limits)
        reply = _accept(request) if (request.folder / REPLY).exists() else {}
        if child.process.returncode:
            raise classify_exit(child.process.returncode, output)
        return reply
    finally:
        child.stop()


class Server:
    """A process that reads the path of each request from standard input, and answers by writing the reply file."""

    def __init__(self, arguments: Sequence[str], limits: Limits) -> None:
        self.arguments, self.limits = arguments, limits
        self._child: Child | None = None

    def ask(self, request: Request) -> dict[str, Any]:
        try:
            child = self._deliver(request)
            start = time.perf_counter()
            in_time = child.wait(self.limits.timeout, (request.folder / REPLY).exists)
            if in_time:
                child.wait(WRITING_SECONDS, lambda: _replied(request))
            request.usage.seconds = time.perf_counter() - start
            output = _keep_output(child, request)
            if not in_time:
                raise _timed_out(self.limits)
            if child.process.returncode is not None and not _replied(request):
                raise classify_exit(child.process.returncode, output)
            return _accept(request)
        except BaseException:
            self.close()  # a failure can leave a GPU context broken, which must not fail the next chain too
            raise

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.stop()

    def _deliver(self, request: Request) -> Child:
        """Wait until the process takes the request, so that loading its model is not part of any turn."""
        fresh = self._child is None
        if fresh:
            check_unchanged(self.limits.files)
        child = self._child = self._child or Child(self.arguments, _environment(self.limits), fed=True)
        child.send(request.folder / REQUEST)
        if not child.wait(LOADING_SECONDS, child.has_read):
            raise SetupError("The method has read no request for an hour. Kept alive, it must read standard input.")
        if child.has_read():
            return child
        if not fresh:
            self.close()
            return self._deliver(request)
        fault = classify_exit(child.process.returncode, _keep_output(child, request))
        if isinstance(fault, MethodError):
            raise SetupError(f"The method ended before it read a request: it {fault}")
        raise fault


def _timed_out(limits: Limits) -> MethodError:
    return MethodError(f"timed out after {limits.timeout:g} s")


def _environment(limits: Limits) -> dict[str, str]:
    return {**os.environ, "PYTHONUNBUFFERED": "1", **limits.environment}


def _keep_output(child: Child, request: Request) -> bytes:
    if output := child.output():
        (request.folder / LOG).write_bytes(output)
    return output


def _replied(request: Request) -> bool:
    """A reply that is still being written does not parse."""
    with suppress(OSError, EditHeroError):
        read_json(request.folder / REPLY)
        return True
    return False


def _accept(request: Request) -> dict[str, Any]:
    """Read the reply, add its counts to the turn's cost, and raise the fault that it reports."""
    reply = read_json(request.folder / REPLY) if _replied(request) else None
    if not isinstance(reply, dict):
        raise SetupError(f"The method's {REPLY} must hold one JSON object, such as {{}}.")
    for name in COUNTS:
        count = reply.get(name) or 0
        if type(count) not in (int, float) or not 0 <= count < 2**63 or count % 1:
            raise SetupError(f"In the method's {REPLY}, {name} must be a whole number, not {one_line(repr(count))}.")
        setattr(request.usage, name, int(count))
    for key, fault in FAULTS.items():
        if reply.get(key):
            raise fault(one_line(str(reply[key])))
    return reply
