"""Methods that are Python callables, run in the worker itself or in a process of their own."""

import functools
import hashlib
import importlib.machinery
import inspect
import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from edithero_data.core.errors import EditHeroError
from edithero_data.rollout.commands import file_hash
from edithero_data.rollout.method import Edit, Limits, Method
from edithero_data.rollout.process.exchange import Server, write_request
from edithero_data.rollout.process.host import deliver
from edithero_data.rollout.request import LOG, Editor, Request


class Function(Method):
    """A callable that takes a Request, or its name as `module:function` or `file.py:function`.

    `hosted` puts it in its own process, which can be timed out and given a GPU, and which may crash. A name is always
    hosted, so the runner never imports it.
    """

    def __init__(self, target: Editor | str, hosted: bool) -> None:
        self.target, self.hosted = target, hosted or isinstance(target, str)
        self.path = [os.getcwd(), *map(os.path.abspath, sys.path)]
        if isinstance(target, str):
            module, _, attribute = target.rpartition(":")
            self.name = f"{Path(module).stem if module.endswith('.py') else module}:{attribute}"
            self._settings = {"function": target, "source": _module_hash(module, self.path)}
        else:
            self._settings = _describe(target)
            self.name = str(self._settings["function"]).rpartition(".")[2].strip("<>")
        if self.hosted:
            try:
                self._pickled = cloudpickle.dumps(target)
            except Exception as error:
                raise EditHeroError(
                    f"{self.name} cannot be sent to another process ({error}). Name it as 'module:function', or run it "
                    "with one worker and no timeout."
                ) from error
            self.target = self.name  # workers only pass the bytes on

    def settings(self) -> dict[str, Any]:
        return self._settings

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        if not self.hosted:
            yield self.edit
            return

        def edit(request: Request) -> Path:
            write_request(request, request.to_json())
            return Path(server.ask(request)["output"])

        with tempfile.NamedTemporaryFile(prefix="edithero-", suffix=".pickle") as file:
            cloudpickle.dump((self.path, self._pickled), file)
            file.flush()
            with closing(
                Server([sys.executable, "-m", "edithero_data.rollout.process.host", file.name], limits)
            ) as server:
                yield edit

    def edit(self, request: Request) -> Path:
        assert callable(self.target)
        try:
            return deliver(self.target(request), request)
        except Exception:
            (request.folder / LOG).write_text(traceback.format_exc(), "utf-8", "replace")
            raise


def _module_hash(module: str, path: list[str]) -> str | None:
    """Finds a module's file without importing it, which could load a model. None if only an import could find it."""
    if module.endswith(".py"):
        if not os.path.isfile(module):
            raise EditHeroError(f"Cannot find {module}. Name a method as file.py:function or module:function.")
        return file_hash(module)
    origin = None
    for name in module.split("."):
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None:
            return None
        origin, path = spec.origin, list(spec.submodule_search_locations or ())
    return file_hash(origin) if origin and os.path.isfile(origin) else None


def _describe(target: Any) -> dict[str, Any]:
    """A callable's name, and hashes of its source and of the plain values bound to it, such as a checkpoint's path."""
    bound: list[Any] = []
    while isinstance(target, functools.partial):
        bound += [*target.args, *(item for pair in sorted(target.keywords.items()) for item in pair)]
        target = target.func
    owner = target.__self__ if inspect.ismethod(target) else target
    bound += getattr(owner, "__dict__", {}).values()
    code = target if inspect.isroutine(target) else type(target)
    bound += getattr(code, "__defaults__", None) or ()
    for cell in getattr(code, "__closure__", None) or ():
        with suppress(ValueError):  # not yet assigned
            bound.append(cell.cell_contents)
    try:
        source = inspect.getsource(code)
    except (OSError, TypeError):  # typed at a prompt
        source = repr(getattr(getattr(code, "__code__", None), "co_code", None))
    plain = repr([value for value in bound if isinstance(value, str | int | float | Path)])
    hashes = (hashlib.sha256(text.encode()).hexdigest()[:16] for text in (source, plain))
    return {"function": f"{code.__module__}.{code.__qualname__}", **dict(zip(("source", "arguments"), hashes))}
