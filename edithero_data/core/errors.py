"""Errors meant for users: one or two lines naming the file, the cause and the remedy."""

import importlib
from collections.abc import Collection
from typing import Any


class EditHeroError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""


class MeshError(EditHeroError):
    """A mesh file is unreadable, invalid or past a limit."""


class MachineError(EditHeroError):
    """Memory, time or a process gave out. That says nothing of the method, so it is never scored or cached."""


def first_line(error: BaseException) -> str:
    """What a library's error says, short enough for one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EditHeroError(
            f"Cannot import {module} ({error}). Install the '{extra}' extra: "
            f"pip install '.[{extra}]' in the edithero checkout."
        ) from error


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a wrong option, listing the valid ones."""
    if value not in choices:
        raise EditHeroError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")
