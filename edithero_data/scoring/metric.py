"""What `evaluate.load("edithero")` does. Its script only calls this, so a cached copy never goes stale."""

import os
from collections import Counter
from typing import Any

from edithero_data.core.errors import EditHeroError
from edithero_data.scoring.api import score

_INPUTS = """
Args:
    predictions: a list of folders, each holding one chain's turn01.glb, turn02.glb, ...
    references: the chain id of each folder, such as "G/wagon_s0".
    data, metrics, chains, family, ...: as in edithero_data.score. Chains that are not given count against coverage,
        unless `chains` or `family` deselects them.
Returns:
    each score's mean (None if undefined), and the keys of the result's summary, such as `strict` and `coverage`.
"""


def info() -> dict[str, Any]:
    """The arguments of evaluate.MetricInfo."""
    import datasets

    return {
        "description": "Scores long-horizon, part-level 3D edits against the exact targets of EditHero chains.",
        "citation": "EditHero, arXiv:2610.02298",
        "inputs_description": _INPUTS,
        "features": datasets.Features({name: datasets.Value("string") for name in ("predictions", "references")}),
    }


def as_columns(predictions: Any, references: Any) -> dict[str, list[str]]:
    """evaluate rejects a Path, and would take a bare string for a list of letters."""
    columns = {}
    for name, values in (("predictions", predictions), ("references", references)):
        if values is None or isinstance(values, str | bytes | os.PathLike):
            raise EditHeroError(f"`{name}` must be a list with one item per chain, not {values!r}.")
        columns[name] = [os.fspath(value) if isinstance(value, os.PathLike) else value for value in values]
        if not all(isinstance(value, str) for value in columns[name]):
            raise EditHeroError("Each prediction must be a folder's path, and each reference a chain id.")
    if len(columns["predictions"]) != len(columns["references"]) or not columns["references"]:
        counts = {name: len(values) for name, values in columns.items()}
        raise EditHeroError(
            "Got {predictions} predictions for {references} references. Give one per chain.".format(**counts)
        )
    return columns


def compute(predictions: list[str], references: list[str], **options: Any) -> dict[str, Any]:
    if repeated := [id for id, count in Counter(references).items() if count > 1]:
        raise EditHeroError(f"The chain {repeated[0]} was given more than once. Give each chain one folder.")
    summary = score(dict(zip(references, predictions)), **options).summary
    return {**summary["means"], **summary}
