"""Joins pairs into batches for torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edithero_data.core.errors import require

_PER_CELL = [f"{state}_{name}" for state in ("source", "target") for name in ("coords", "colors", "keep")]


def collate(pairs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Make a batch for torch. Arrays and numbers are stacked; texts, files and slot names stay in lists.

    Sparse voxels are joined end to end, as sparse convolutions expect: their `coords` gain a first column that says
    which pair each cell belongs to.

    Args:
        pairs: Items of `Pairs`.

    Returns:
        One tensor or list for each key.

    Example:
        >>> DataLoader(Pairs("edithero"), batch_size=8, collate_fn=collate)
    """
    torch = require("torch", "training")
    batch: dict[str, Any] = columns(pairs)
    sparse = "source_coords" in batch
    for key, values in batch.items():
        if sparse and key.endswith("_coords"):
            values = [np.insert(coords, 0, number, axis=1) for number, coords in enumerate(values)]
        if sparse and key in _PER_CELL:
            batch[key] = torch.from_numpy(np.concatenate(values))
        elif isinstance(values[0], np.ndarray | int | float):
            batch[key] = torch.from_numpy(np.stack(values))
    return batch


def collate_chains(chains: Sequence[Sequence[Mapping[str, Any]]]) -> list[dict[str, Any]]:
    """Chains differ in length, so each is a batch of its own, with its turns along the first axis."""
    return [collate(pairs) for pairs in chains]


def columns(pairs: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {key: [pair[key] for pair in pairs] for key in (pairs[0] if pairs else ())}
