"""The one way kernels are compiled: by Numba, free of the GIL, cached outside the installed package."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from edithero_data.core.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's cache does not know whether bounds checks were on, so checked builds are kept apart.
_FOLDER = os.path.join(
    numba.config.CACHE_DIR or cache_folder() / "kernels", "checked" if numba.config.BOUNDSCHECK else "plain"
)


def kernel(function: Function) -> Function:
    """Compile on first call. There is no fast-math, so results are the same on every machine."""
    # Numba fixes a function's cache folder when it is decorated; the user's own functions keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _FOLDER
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def helper(function: Function) -> Function:
    """A small function that only kernels call. Keep it in its caller's file: Numba's cache watches only that file."""
    options = {"error_model": "numpy", "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
