"""Methods that are Python callables, run in the worker itself or in a process of their own."""

import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import cloudpickle

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh import read_mesh
from edithero_data.rollout.identity.callables import callable_identity, first_release_hashes, named_identity
from edithero_data.rollout.identity.hashes import Identity
from edithero_data.rollout.method import Edit, Limits, Method
from edithero_data.rollout.process.exchange import Server, write_request
from edithero_data.rollout.request import LOG, Editor, Request
from edithero_data.rollout.turn import PLAIN_INPUTS


class Function(Method):
    """A callable that takes a Request, or its name as `module:function` or `file.py:function`.

    `hosted` puts it in its own process, which can be timed out and given a GPU, and which may crash. A name is always
    hosted, so the runner never imports it.
    """

    inputs, sandboxed = PLAIN_INPUTS, False

    def __init__(self, target: Editor | str, hosted: bool) -> None:
        self.target, self.hosted = target, hosted or isinstance(target, str)
        self.path = [os.getcwd(), *map(os.path.abspath, sys.path)]
        self._settings = first_release_hashes(target, self.path)
        if isinstance(target, str):
            module, _, attribute = target.rpartition(":")
            if module.endswith(".py") and not os.path.isfile(module):
                raise EditHeroError(f"Cannot find {module}. Name a method as file.py:function or module:function.")
            self.name = f"{Path(module).stem if module.endswith('.py') else module}:{attribute}"
        else:
            self.name = str(self._settings["function"]).rpartition(".")[2].strip("<>")
        if self.hosted:
            try:
                self._pickled = cloudpickle.dumps(target)
            except Exception as error:
                raise EditHeroError(
                    f"{self.name} cannot be sent to another process ({error}). Name it as 'module:function', or run it "
                    "with one worker and no timeout."
                ) from error

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "target": self.name}  # workers only pass the pickled bytes on

    def settings(self) -> dict[str, object]:
        return self._settings

    def identity(self) -> Identity:
        if isinstance(self.target, str):
            return named_identity(self.target, self.path)
        return callable_identity(self.target, self.path)

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        if not self.hosted:
            yield self.edit
            return

        def edit(request: Request) -> object:
            write_request(request, request.to_json())
            reply = server.ask(request)
            if reply.get("warnings"):  # which the file that the host wrote cannot hold
                return replace(read_mesh(reply["output"]), warnings=tuple(reply["warnings"]))
            return Path(reply["output"])

        with tempfile.NamedTemporaryFile(prefix="edithero-", suffix=".pickle") as file:
            cloudpickle.dump((self.path, self._pickled), file)
            file.flush()
            host = [sys.executable, "-m", "edithero_data.rollout.process.host", file.name]
            with closing(Server(host, limits)) as server:
                yield edit

    def edit(self, request: Request) -> object:
        assert callable(self.target)
        try:
            return self.target(request)
        except Exception:
            (request.folder / LOG).write_text(traceback.format_exc(), "utf-8", "replace")
            raise
