"""Finds a user's function by name."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path

from edithero_data.core.errors import EditHeroError


def load_callable(name: str) -> Callable:
    """`module:function` or `path/to/file.py:function`. A class is called with no arguments."""
    module, _, attribute = name.rpartition(":")
    folder, module = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        found = pkgutil.resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, ValueError) as error:
        raise EditHeroError(f"Cannot load {name}: {error}. Name it as module:function or file.py:function.") from error
    function: Callable = found() if isinstance(found, type) else found
    if not callable(function):
        raise EditHeroError(f"{name} is a {type(function).__name__}, which cannot be called.")
    return function
