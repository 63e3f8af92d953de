"""Load, rebuild and score the EditHero benchmark. Each name is imported when it is first used."""

import importlib
from typing import Any

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.version import __version__

_HOMES = {
    "load": "dataset.reader",
    "Dataset": "dataset.reader",
    "Chain": "dataset.chain",
    "State": "dataset.chain",
    "export": "dataset.export",
    "verify": "dataset.verify",
    "read_mesh": "mesh",
    "import_release": "sources.official",
    "push": "dataset.push",
    "Pairs": "dataset.training",
    "stream_parts": "dataset.part_files",
    "download_parts": "dataset.part_files",
    "build": "engine.build",
    "run_demo": "demo",
    "score_baseline": "scoring.api",
    "score": "scoring.api",
    "check": "scoring.check",
    "merge": "scoring.merge",
    "Result": "scoring.result",
    "load_result": "scoring.result",
}
_PACKAGES = ("rasa", "report", "rollout")

__all__ = ["EditHeroError", "MeshError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
