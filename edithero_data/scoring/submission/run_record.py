"""A submission's optional run.json, which says how it was made."""

import difflib
import json
from collections.abc import Mapping
from typing import Literal, TypedDict, cast

import msgspec

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import parse_json
from edithero_data.dataset.storage.schema import SPLITS
from edithero_data.geometry.frames import parse_frame
from edithero_data.scoring.settings import Settings


class Failure(TypedDict, total=False):
    """Where and why a method blocked a chain."""

    turn: int
    reason: str


class Cost(TypedDict, total=False):
    """Totals over every turn that was tried."""

    edits: float
    seconds: float
    calls: float
    input_tokens: float
    output_tokens: float
    retries: float  # attempts that were abandoned through no fault of the method


class DatasetAddress(TypedDict, total=False):
    location: str  # an absolute folder or a Hub id
    revision: str | None


class RunRecord(TypedDict, total=False):
    """run.json. A file written by hand may leave out any key, or set it to null, and may add others."""

    format: Literal[1]
    method: str
    settings: dict[str, object]  # the method's own, and the options that limit it
    mode: str  # self-rollout or reset
    privileged: list[str]  # of mask, operation and truth
    frame: str  # that the meshes are in
    vertex_colors: str  # linear or srgb: how those of its glTF files are read
    aligned: bool  # they were fitted to the true states
    split: str
    subset: str | None  # its name, if the run holds exactly that subset
    seed: int
    keeps_state: bool | None  # the method carried something besides its mesh between turns; None if unknown
    sandboxed: bool | None  # it was kept from reading the dataset; None for the built-in methods
    made_on: DatasetAddress
    method_hashes: dict[str, str | None]  # of its files and bound values; None for one that may change
    package_version: str
    target_images: list[str]  # "stored: <renderer>" or "drawn: <renderer>"
    cost: Cost
    pending: list[str]  # chains that are unfinished through no fault of the method
    failures: dict[str, Failure]
    retried: dict[str, list[Failure]]  # failures that were set aside, to try their chains again
    output_warnings: dict[str, dict[str, str]]  # by chain and turn: what was lost before the GLB was written
    chains: dict[str, str]  # id to hash


_ONLY_COPIED = ("settings", "package_version", "target_images", "seed", "subset")  # users may use these in any way
_CHOICES = {"mode": ("self-rollout", "reset"), "split": SPLITS, "vertex_colors": ("linear", "srgb")}
_DECISIVE = ("mode", "privileged", "frame", "aligned", "vertex_colors")  # these change scores or ranks
# Options and inputs that users take for keys, and the key that says the same.
_MISTAKEN = {
    "reset": "mode", "align": "aligned", "alignment": "aligned", "give": "privileged", "given": "privileged",
    "gives": "privileged", "mask": "privileged", "masks": "privileged", "truth": "privileged", "oracle": "privileged",
    "method_frame": "frame",
}  # fmt: skip


def parse_run(data: bytes, name: str) -> RunRecord:
    """Check the keys that scoring obeys. A misspelt one is refused, since ignoring it would change the scores."""
    run = parse_json(data, name)
    if not isinstance(run, dict):
        raise EditHeroError(f'{name} must hold one object, such as {{"method": "mine", "mode": "self-rollout"}}.')
    try:
        json.dumps(run, allow_nan=False, ensure_ascii=False).encode()
    except ValueError as error:
        raise EditHeroError(f"{name} holds NaN, Infinity or broken text, which JSON does not allow.") from error
    try:
        msgspec.convert(_without_nulls({key: run[key] for key in run if key not in _ONLY_COPIED}), RunRecord)
    except msgspec.ValidationError as error:
        raise EditHeroError(f"{name}: {error}. See docs/scoring.md.") from error
    for key, value in run.items():
        if meant := _meant_key(key, value):
            raise EditHeroError(f'{name} has the key "{key}". Scoring reads "{meant}"; see docs/scoring.md.')
        if key in _CHOICES and value not in (None, *_CHOICES[key]):
            raise EditHeroError(f'{name}: "{key}" must be {" or ".join(_CHOICES[key])}, not {value!r}.')
    if run.get("frame") is not None:
        parse_frame(run["frame"])
    return cast(RunRecord, run)


def _meant_key(key: str, value: object) -> str | None:
    """The key that changes scores or ranks, if this one is another word or spelling for it."""
    if key in RunRecord.__annotations__:
        return None
    word = key.lower().strip("- ").replace("-", "_")
    if word in _MISTAKEN:
        return _MISTAKEN[word] if value and value != "chain" else None  # "align": false says nothing
    return next(iter(difflib.get_close_matches(word, _DECISIVE, 1, 0.9)), None)


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value


def check_run_matches(run: RunRecord, hashes: Mapping[str, str]) -> None:
    """Refuse a run that was made on other chains than these, or that is unfinished on them."""
    for id, made_on in (run.get("chains") or {}).items():
        if hashes.get(id, made_on) != made_on:
            raise EditHeroError(
                f"run.json says that {id} was run on a different version of that chain. "
                "Name the dataset that it was run on with --data, or run it again."
            )
    if pending := [id for id in run.get("pending") or () if id in hashes]:
        raise EditHeroError(
            f"{len(pending)} of these chains, such as {pending[0]}, are still pending through no fault of the method. "
            "Repeat the `edithero run` command to finish them, or select finished chains with --chain."
        )


def recorded_failure(run: RunRecord, id: str) -> tuple[int, str] | None:
    """The turn at which the runner saw this chain fail, and why."""
    failure = (run.get("failures") or {}).get(id)
    return (failure.get("turn", 0), str(failure.get("reason"))) if failure else None


def recorded_warnings(run: RunRecord, id: str) -> dict[int, str]:
    """By turn, what the runner could not read of this chain's outputs, such as a missing texture."""
    warnings = (run.get("output_warnings") or {}).get(id) or {}
    return {int(turn): text for turn, text in warnings.items() if turn.isdecimal()}


def track(run: RunRecord, settings: Settings) -> str:
    """Which leaderboard a result belongs on. Only naming the operation gives a method no real advantage."""
    marks = {
        "reset": settings.reset,
        "privileged": any(given != "operation" for given in run.get("privileged") or ()),
        "aligned": settings.align or run.get("aligned") or parse_frame(settings.frame).rescaling == "fit-box",
    }
    return "+".join(name for name, applies in marks.items() if applies) or "self-rollout"
