"""A submission's optional run.json, which says how it was made."""

import difflib
import json
from collections.abc import Mapping
from typing import Any

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import parse_json
from edithero_data.geometry.frames import FRAMES, check_frame
from edithero_data.scoring.settings import Settings

Run = dict[str, Any]
_TYPES = {
    "format": int, "method": str, "mode": str, "privileged": list, "frame": str, "aligned": bool, "split": str,
    "chains": dict, "pending": list, "failures": dict, "cost": dict,
}  # fmt: skip
_CHOICES = {"format": (1,), "mode": ("self-rollout", "reset"), "split": ("test", "train")}
_COSTS = ("edits", "seconds", "calls", "input_tokens", "output_tokens")
_DECISIVE = ("mode", "privileged", "frame", "aligned")  # these change scores or ranks


def parse_run(data: bytes, name: str) -> Run:
    """Check the keys that scoring obeys. A misspelt one is refused, since ignoring it would change the scores."""
    run = parse_json(data, name)
    if not isinstance(run, dict):
        raise EditHeroError(f'{name} must hold one object, such as {{"method": "mine", "mode": "self-rollout"}}.')
    try:
        json.dumps(run, allow_nan=False, ensure_ascii=False).encode()
    except ValueError as error:
        raise EditHeroError(f"{name} holds NaN, Infinity or broken text, which JSON does not allow.") from error
    for key, value in run.items():
        if key not in _TYPES:
            close = ["mode"] if key.lower() == "reset" else difflib.get_close_matches(key.lower(), _DECISIVE, 1, 0.9)
            if close:
                raise EditHeroError(f'{name} has the key "{key}". Scoring reads "{close[0]}"; see docs/scoring.md.')
        elif value is not None and type(value) is not _TYPES[key]:
            raise EditHeroError(f'{name}: "{key}" must be of type {_TYPES[key].__name__}, not {str(value)[:40]!r}.')
        elif value is not None and value not in _CHOICES.get(key, [value]):
            raise EditHeroError(f'{name}: "{key}" must be {" or ".join(map(str, _CHOICES[key]))}, not {value!r}.')
    for key in _COSTS:
        if type(value := (run.get("cost") or {}).get(key)) not in (int, float, type(None)):
            raise EditHeroError(f'{name}: the cost "{key}" must be a number, not {str(value)[:40]!r}.')
    if run.get("frame") is not None:
        check_frame(run["frame"])
    return run


def check_run_matches(run: Run, hashes: Mapping[str, str]) -> None:
    """Refuse a run that was made on other chains than these, or that is unfinished on them."""
    for id, made_on in (run.get("chains") or {}).items():
        if hashes.get(id, made_on) != made_on:
            raise EditHeroError(
                f"run.json says that {id} was run on a different version of that chain. "
                "Name the dataset that it was run on with --data, or run it again."
            )
    if pending := [id for id in run.get("pending") or () if isinstance(id, str) and id in hashes]:
        raise EditHeroError(
            f"{len(pending)} of these chains, such as {pending[0]}, are still pending through no fault of the method. "
            "Repeat the `edithero run` command to finish them, or select finished chains with --chain."
        )


def recorded_failure(run: Run, id: str) -> tuple[int, str] | None:
    """The turn at which the runner saw this chain fail, and why."""
    failure = (run.get("failures") or {}).get(id)
    return (failure.get("turn"), str(failure.get("reason"))) if isinstance(failure, dict) else None  # type: ignore


def track(run: Run, settings: Settings) -> str:
    """Which leaderboard a result belongs on. Only naming the operation gives a method no real advantage."""
    marks = {
        "reset": settings.reset,
        "privileged": any(given != "operation" for given in run.get("privileged") or ()),
        "aligned": settings.align or run.get("aligned") or FRAMES[settings.frame][1] == "fit-box",
    }
    return "+".join(name for name, applies in marks.items() if applies) or "self-rollout"
