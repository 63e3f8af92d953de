"""Calls a script's functions in another process, for native code that may crash or that needs another Python.

This file is also the program that the process runs. That Python may lack this package, so only the standard library
is imported here.
"""

import os
import pickle
import runpy
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any


class HelperRaised(Exception):
    """The function raised an exception. `kinds` names its class, and then that class's bases."""

    def __init__(self, text: str, kinds: list[str]) -> None:
        super().__init__(text)
        self.kinds = kinds


class HelperStopped(Exception):
    """The process ended before it answered. The text is the last line that it printed."""

    def __init__(self, text: str, status: int) -> None:
        super().__init__(text)
        self.status = status  # minus the signal's number, if one ended it


class HelperProcess:
    """Serves one call at a time, and ends when this object is dropped or the program exits."""

    def __init__(self, script: Path, python: str = sys.executable, variables: Mapping[str, str] | None = None) -> None:
        self._owner = os.getpid()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `_stop`)
        self._process = subprocess.Popen(
            [python, __file__, str(script)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env={**os.environ, **(variables or {})},
        )
        weakref.finalize(self, _stop, self._process, self._output, self._owner)

    @property
    def usable(self) -> bool:
        """False once it has stopped, and in a fork, which must not share its parent's pipes."""
        return self._owner == os.getpid() and self._process.poll() is None

    def call(self, function: str, *arguments: object, seconds: float | None = None) -> Any:
        """The result of the script's function of this name. After `seconds`, the process is killed."""
        assert self._process.stdin and self._process.stdout
        deadline = threading.Timer(seconds or threading.TIMEOUT_MAX, self._process.kill)
        deadline.daemon = True
        deadline.start()
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            kinds, value = pickle.load(self._process.stdout)
        except BaseException as error:
            self._process.kill()  # after an interruption too, or the next call would get this one's reply
            status = self._process.wait()
            if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise
            self._output.seek(0)
            said = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise HelperStopped(said or "it gave no reason", status) from error
        finally:
            deadline.cancel()
        if kinds:
            raise HelperRaised(value, kinds)
        return value


def _stop(process: "subprocess.Popen[bytes]", output: IO[bytes], owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError), output, process:
            process.kill()


def _serve(script: str) -> None:
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__))]
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    functions = runpy.run_path(script)
    while requests.peek(1):
        function, arguments = pickle.load(requests)
        try:
            reply: tuple[list[str], object] = [], functions[function](*arguments)
        except Exception as error:
            reply = [kind.__name__ for kind in type(error).__mro__], str(error)
        pickle.dump(reply, replies)
        replies.flush()
    os._exit(0)  # bpy can crash in the interpreter's own exit


if __name__ == "__main__":
    _serve(sys.argv[1])
