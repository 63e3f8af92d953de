"""Runs an editing method over chains. Names load on first use, so that a method's own process starts quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edithero_data.rollout.agent.loop import Agent
    from edithero_data.rollout.api import run
    from edithero_data.rollout.commands import Command, Regenerate
    from edithero_data.rollout.faults import MethodError, SetupError, TemporaryError
    from edithero_data.rollout.ledger import Run
    from edithero_data.rollout.match.editor import Match
    from edithero_data.rollout.request import Request

__all__ = ["Agent", "Command", "Match", "MethodError", "Regenerate", "Request", "Run", "SetupError", "TemporaryError"]
__all__ += ["run"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in ("faults", "request", "commands", "ledger", "api", "agent.loop", "match.editor"):
            if name in vars(module := importlib.import_module(f"{__name__}.{home}")):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
