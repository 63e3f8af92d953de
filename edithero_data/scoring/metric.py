"""What `evaluate.load("edithero")` does. Its script only calls this, so a cached copy never goes stale."""

import os
from collections import Counter
from typing import Any

from edithero_data.core.errors import EditHeroError
from edithero_data.scoring.api import score

_CITATION = """@misc{edithero,
  title = {{EditHero}},
  eprint = {2610.02298},
  archivePrefix = {arXiv},
  url = {https://arxiv.org/abs/2610.02298},
}"""
INPUTS = """
Args:
    predictions (list of str or Path): Folders, each holding one chain's turn01.glb, turn02.glb, ...
    references (list of str): The chain id of each folder, such as "G/wagon_s0".
    data (str or Path): The dataset, as a folder or a Hub id. By default ./edithero.
    metrics (str): "geometry", "image" (the default), "lpips" or "all".
    chains, family, subset: Score only these. Otherwise a chain that is not given counts as undelivered.
    Every other option of `edithero_data.score` is accepted too.

Returns:
    Each score's mean over the delivered turns, or None where no turn defines it; and the keys of the result's summary,
    such as `strict` (the means with an undelivered turn as 0), `intervals` and `coverage`.
    Methods rank by the strict `overall`, and with metrics="geometry" by the strict `edit_score`.

Example:
    >>> ids = list(datasets.load_dataset("edithero", split="test")["id"])
    >>> scores = evaluate.load("edithero").compute(predictions=[f"runs/mine/{id}" for id in ids], references=ids)
    >>> scores["IF"], scores["strict"]["overall"], scores["coverage"]
"""


def info() -> dict[str, Any]:
    """The arguments of evaluate.MetricInfo."""
    import datasets

    return {
        "description": "Scores long-horizon, part-level 3D edits against the exact targets of EditHero chains.",
        "citation": _CITATION,
        "inputs_description": INPUTS,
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
        given, wanted = map(len, columns.values())
        raise EditHeroError(f"Got {given} predictions for {wanted} references. Give one per chain.")
    return columns


def compute(predictions: list[str], references: list[str], **options: Any) -> dict[str, Any]:
    if repeated := [id for id, count in Counter(references).items() if count > 1]:
        raise EditHeroError(f"The chain {repeated[0]} was given more than once. Give each chain one folder.")
    summary = score(dict(zip(references, predictions)), **options).summary
    return {**summary["means"], **summary}
