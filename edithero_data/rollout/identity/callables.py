"""The identity of a Python method: its code, the user's modules that it reaches, and the values bound to it."""

import dataclasses
import enum
import functools
import hashlib
import importlib.machinery
import inspect
import os
import re
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import xxhash

from edithero_data.rollout.identity.hashes import Identity
from edithero_data.rollout.identity.imports import ImportWalk, is_library
from edithero_data.rollout.identity.named_files import KNOWN, absolute, add_mentioned, add_named

_DEPTH = 12  # of objects within objects


def named_identity(name: str, search: list[str]) -> Identity:
    """Of `module:function` or `file.py:function`. Nothing is imported, since that could load a model."""
    module, walk = name.rpartition(":")[0], ImportWalk(search)
    if module.endswith(".py"):
        walk.script(Path(os.path.abspath(module)))
    else:
        walk.module(module)
    return _with_files(Identity(), walk)


def callable_identity(target: object, search: list[str]) -> Identity:
    """Each bound value has its own hash, so that a refusal can name it, and the method's own counters can be let go."""
    scan = _ValueScan(search)
    values: dict[str, object] = {}
    while isinstance(target, functools.partial):
        values |= {f"argument {name}": value for name, value in [*enumerate(target.args), *target.keywords.items()]}
        target = target.func
    arguments = sorted(values)
    if inspect.ismethod(target) or not inspect.isroutine(target):
        owner = getattr(target, "__self__", target)
        values |= {f"attribute {name}": value for name, value in _attributes(owner).items()}
        values["class"] = owner if isinstance(owner, type) else type(owner)
    function = inspect.unwrap(getattr(target, "__func__", target))  # type: ignore[arg-type]
    scan.walk.enter(str(getattr(function, "__module__", "")))
    source = ""
    if isinstance(function, FunctionType):
        source = scan.source(function)
        values |= {f"variable {name}": value for name, value in scan.bound(function)}
        if function is not getattr(target, "__func__", target):
            values["decorator"] = target
    scan.identity.code["the function"] = _digest(repr([source, arguments]))
    for name, value in values.items():
        scan.identity.data[f"its {name}"] = scan.digest(value, ())
    return _with_files(scan.identity, scan.walk)


class _ValueScan:
    """Hashes values by content. An object of an installed library counts by its weights, its fields or its `repr`."""

    def __init__(self, search: list[str]) -> None:
        self.identity, self.walk = Identity(), ImportWalk(search)
        self._done: dict[int, tuple[object, str]] = {}  # the value is kept, so that its id is not used again

    def digest(self, value: object, inside: tuple[int, ...]) -> str:
        if id(value) in inside or len(inside) > _DEPTH:
            return ""
        if id(value) not in self._done:
            self._done[id(value)] = value, _digest(self._describe(value, (*inside, id(value))))
        return self._done[id(value)][1]

    def source(self, function: FunctionType) -> str:
        """Also notes the module that holds it."""
        code = function.__code__
        if not self._note(sys.modules.get(function.__module__)):
            for name in _names(code):  # it may import in its body
                self.walk.imported(name)
            self.walk.strings.update(value for value in _constants(code) if isinstance(value, str) and len(value) < 256)
        exact = repr([code.co_names, list(_constants(code))])
        try:
            return inspect.getsource(code) + (exact if code.co_name == "<lambda>" else "")  # a line may hold several
        except (OSError, TypeError):  # typed at a prompt
            return code.co_code.hex() + exact

    def bound(self, function: FunctionType) -> Iterator[tuple[str, object]]:
        """Its defaults and closure. In a script or a notebook, whose file is not hashed, also the globals it uses."""
        code = function.__code__
        yield from zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()))
        yield from (function.__kwdefaults__ or {}).items()
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            with suppress(ValueError):  # not yet assigned
                yield name, cell.cell_contents
        if _file(sys.modules.get(function.__module__)) is None:
            names = _names(code)
            yield from ((name, function.__globals__[name]) for name in names if name in function.__globals__)
            for name, module in list(sys.modules.items()):  # as in `package.module.function()`
                if "." in name and set(name.split(".")) <= set(names):
                    self._note(module)

    def _describe(self, value: Any, inside: tuple[int, ...]) -> str | bytes:
        def each(items: Any) -> list[str]:
            return [self.digest(item, inside) for item in items]

        if isinstance(value, str | Path):
            self._note_path(str(value))
            return repr(str(value))
        if value is None or isinstance(value, bool | int | float | complex | bytes | enum.Enum | range):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return repr(each(value.ravel())) if value.dtype.hasobject else f"{value.shape}".encode() + value.tobytes()
        if isinstance(value, Mapping):
            return repr(sorted(zip(each(value), each(value.values()))))
        if isinstance(value, list | tuple | deque):
            return repr(each(value))
        if isinstance(value, set | frozenset):
            return repr(sorted(each(value)))
        if isinstance(value, functools.partial):
            return repr(each([value.func, value.args, value.keywords]))
        if inspect.ismethod(value):
            return repr(each([value.__func__, value.__self__]))
        if isinstance(value, ModuleType):
            self._note(value)
            return value.__name__
        if isinstance(value, FunctionType | type):
            if not _is_users(value):
                return repr([value.__qualname__, *each([getattr(value, "__wrapped__", None)])])
            if isinstance(value, FunctionType):
                return repr([self.source(value), *each(item for _, item in self.bound(value))])
            if self._note(sys.modules.get(value.__module__)):
                return value.__qualname__
            members = {name: getattr(item, "__func__", item) for name, item in vars(value).items()}
            own = {name: item for name, item in members.items() if name[:2] != "__" or name in ("__init__", "__call__")}
            return repr(each([own, value.__bases__]))
        return self._describe_object(value, each)

    def _describe_object(self, value: Any, each: Callable[[Any], list[str]]) -> str | bytes:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            return _tensor_bytes(value, torch)
        kind = type(value)
        if dataclasses.is_dataclass(value):
            return repr(each([kind, *(getattr(value, field.name, None) for field in dataclasses.fields(value))]))
        if torch is not None and isinstance(value, torch.nn.Module):
            plain = {name: item for name, item in vars(value).items() if name[0] != "_" and name != "training"}
            return repr(each([kind, value.state_dict(), plain]))
        if _is_users(kind) or isinstance(value, Namespace | SimpleNamespace):
            return repr(each([kind, _attributes(value)]))
        return repr([kind.__qualname__, _spelling(value), *each([getattr(value, "__dict__", {}).get("__wrapped__")])])

    def _note(self, module: ModuleType | None) -> bool:
        """Follow a module's imports. False if it is a script or a notebook."""
        path = _file(module)
        if module is not None and path is not None:
            self.walk.loaded(module.__name__, path, module.__package__ or "")
        return path is not None

    def _note_path(self, text: str) -> None:
        if 0 < len(text) < 4096 and text.isprintable():
            if text.endswith(KNOWN):
                add_named(self.identity, absolute(text, Path.cwd()))
            else:
                self.walk.strings.add(text)


def first_release_hashes(target: Any, search: list[str]) -> dict[str, object]:
    """A method's name and hashes as the first release stored them, by which its runs are resumed. Never change them."""
    if isinstance(target, str):
        return {"function": target, "source": _module_hash(target.rpartition(":")[0], search)}
    bound: list[object] = []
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
    name = f"{code.__module__}.{code.__qualname__}"
    return {"function": name, "source": short_sha(source.encode()), "arguments": short_sha(plain.encode())}


def short_sha(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _module_hash(module: str, search: list[str]) -> str | None:
    origin: str | None = module
    if not module.endswith(".py"):
        for name in module.split("."):
            spec = importlib.machinery.PathFinder.find_spec(name, search)
            if spec is None:
                return None
            origin, search = spec.origin, list(spec.submodule_search_locations or ())
    return short_sha(Path(origin).read_bytes()) if origin and os.path.isfile(origin) else None


def _attributes(value: object) -> dict[str, object]:
    slots = inspect.getmembers(type(value), inspect.ismemberdescriptor) if _is_users(type(value)) else []
    return {name: getattr(value, name, None) for name, _ in slots} | dict(getattr(value, "__dict__", {}))


def _spelling(value: object) -> str:
    """Tells `torch.float16` from `torch.bfloat16`. A `repr` in angle brackets describes a thing and not a value."""
    if inspect.isbuiltin(value):
        return value.__qualname__
    text = repr(value)
    return "" if text.startswith("<") else re.sub(r"0x[0-9a-fA-F]+", "", text)


def _with_files(identity: Identity, walk: ImportWalk) -> Identity:
    identity.add_files(walk.files, code=True)
    add_mentioned(identity, walk.strings, [path.parent for path in list(walk.files)[:1]])
    return identity


def _file(module: ModuleType | None) -> Path | None:
    """None for the running script, whose other lines, such as the call of `run`, may change freely."""
    path = getattr(module, "__file__", None)
    if module is None or module.__name__ in ("__main__", "__mp_main__") or not isinstance(path, str):
        return None
    return Path(os.path.abspath(path))


def _is_users(definition: FunctionType | type) -> bool:
    name = definition.__globals__.get("__name__") if isinstance(definition, FunctionType) else definition.__module__
    top = str(name).partition(".")[0]
    path = _file(sys.modules.get(str(name)))
    return top not in sys.stdlib_module_names and top != "edithero_data" and not (path and is_library(path))


def _names(code: CodeType) -> list[str]:
    inner = [name for value in code.co_consts if isinstance(value, CodeType) for name in _names(value)]
    return sorted({*code.co_names, *inner})


def _constants(code: CodeType) -> Iterator[object]:
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _constants(value)
        else:
            yield sorted(map(repr, value)) if isinstance(value, frozenset) else value  # whose order varies


def _tensor_bytes(tensor: Any, torch: ModuleType) -> bytes:
    try:
        data = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
    except (RuntimeError, TypeError):  # sparse, quantized or not loaded
        data = b""
    return f"{tuple(tensor.shape)}".encode() + data


def _digest(data: str | bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data.encode(errors="replace") if isinstance(data, str) else data)
