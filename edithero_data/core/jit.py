"""The one way kernels are compiled: by Numba, free of the GIL, cached outside the installed package."""

import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from numba.core.serialize import dumps

from edithero_data.core.cache import Cache, cache_folder
from edithero_data.core.fingerprints import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

_FOLDER = Path(numba.config.CACHE_DIR or cache_folder() / "kernels")
# Numba's own key for a build leaves these out.
_TOOLS = fingerprint(sys.version, numba.__version__, np.__version__, bool(numba.config.BOUNDSCHECK))


def kernel(function: Function) -> Function:
    """Compile on first call. There is no fast-math, so results are the same on every machine."""
    # Numba makes a function's cache folder when it is decorated; the user's own functions keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_FOLDER)
    try:
        compiled = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    finally:
        numba.config.CACHE_DIR = theirs
    if not numba.config.DISABLE_JIT:
        compiled._cache._cache_file = _Builds(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """A small function that only kernels call."""
    options = {"error_model": "numpy", "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def is_first_run() -> bool:
    """True once for each version of the code and of its tools, if kernels can be stored."""
    store, key = Cache(_FOLDER), f"first run with {_TOOLS}"
    if store.get(key) is not None:
        return False
    store.put(key, b"")
    return store.get(key) is not None


class _Builds:
    """Stores a kernel's machine code by content, in place of Numba's IndexDataCacheFile.

    That one watches a single source file, trusts damaged entries, and numbers them without a lock, so that processes
    which share its folder can load each other's code. `key` holds the argument types and the processor.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._store = function, Cache(_FOLDER, _TOOLS)

    def load(self, key: object) -> Any:
        data = self._store.get(self._name(key))
        return None if data is None else pickle.loads(data)

    def save(self, key: object, build: object) -> None:
        self._store.put(self._name(key), dumps(build))

    def _name(self, key: object) -> str:
        module = self._function.__module__
        return fingerprint(module, self._function.__qualname__, repr(key), _digest(module), _digest(__name__))


@cache
def _digest(module: str) -> str:
    """Covers all that is compiled into a module's kernels: its source, and the tables and helpers that it imports."""
    names = vars(sys.modules[module])
    digest = xxhash.xxh3_128(Path(names["__file__"]).read_bytes())
    for value in list(names.values()):
        if isinstance(value, ModuleType) and value.__package__ == names["__package__"]:
            digest.update(_digest(value.__name__).encode())
        elif _is_compiled_in(value) and value.__module__ != module:
            digest.update(_digest(value.__module__).encode())
        else:
            digest.update(_constant(value))
    return digest.hexdigest()


def _is_compiled_in(value: object) -> bool:
    written_with = isinstance(value, FunctionType) and value.__module__ == "edithero_data.core.vectors"
    return written_with or bool(numba.extending.is_jitted(value))


def _constant(value: object) -> bytes:
    if isinstance(value, tuple):
        return b"".join(map(_constant, value))
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return repr(value).encode() if isinstance(value, int | float | np.generic) else b""
