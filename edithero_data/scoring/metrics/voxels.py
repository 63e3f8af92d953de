"""Instruction following, content consistency and IoU. Every argument called cells is a set from geometry.voxels."""

import numpy as np

from edithero_data.geometry.voxels import centroid, count
from edithero_data.scoring.keys import Scores
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.protocol import Protocol


def iou(a: np.ndarray, b: np.ndarray, region: np.ndarray | None = None) -> float | None:
    both, either = (a & b, a | b) if region is None else (a & b & region, (a | b) & region)
    return share(both, either)


def share(part: np.ndarray, whole: np.ndarray) -> float | None:
    total = count(whole)
    return count(part) / total if total else None


def harmonic_mean(*values: float) -> float:
    return len(values) / sum(1 / value for value in values) if all(values) else 0.0


def required_changes(truth: Truth, turn: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells that the turn adds, and those that it removes."""
    before, after = truth["cells"][turn - 1], truth["cells"][turn]
    return after & ~before, before & ~after


def voxel_scores(truth: Truth, turn: int, output: np.ndarray, previous: np.ndarray) -> Scores:
    """The voxel keys, from the cells of P_t and P_(t-1)."""
    op, protocol = truth.chain.turns[turn - 1].op, truth.protocol
    target, edit = truth["cells"][turn], truth["edit"][turn]
    added, removed = required_changes(truth, turn)
    add = _recall(added, added & ~previous, output, protocol)
    remove = _recall(removed, removed & previous, ~output, protocol)
    changed = (output ^ previous) & edit
    precision = None if op == "retexture" else share(changed & ~(output ^ target), changed)
    return {
        "IF": _following(op, add, remove),
        "IF_add": add,
        "IF_remove": remove,
        "edit_precision": precision,
        "CC_prev": iou(output, previous, ~edit),
        "CC_0": iou(output, truth["cells"][0], ~truth["edited"][turn]),
        "iou": iou(output, target),
        "iou_edit": iou(output, target, edit),
        "iou_unchanged": iou(output, target, ~edit),
    }


def displacement(truth: Truth, turn: int, output: np.ndarray, previous: np.ndarray) -> float | None:
    """How far the centroid of the cells outside the edit region moved, in chain sides."""
    now, before = (centroid(cells & ~truth["edit"][turn]) for cells in (output, previous))
    if now is None or before is None:
        return None
    return float(np.sqrt(((now - before) ** 2).sum())) / (truth.protocol.grid_cells - 1)


def kept_cells(truth: Truth, turn: int, output: np.ndarray, previous: np.ndarray) -> float | None:
    """The share of the named slots' cells in P_(t-1) that are still in P_t."""
    named = truth["named_before"][turn] & previous
    return share(named & output, named)


def _recall(required: np.ndarray, still_required: np.ndarray, done: np.ndarray, protocol: Protocol) -> float | None:
    if count(still_required) < max(protocol.min_required_cells, protocol.min_required_share * count(required)):
        return None
    return share(still_required & done, still_required)


def _following(op: str, add: float | None, remove: float | None) -> float | None:
    if op == "replace":
        return None if add is None or remove is None else harmonic_mean(add, remove)
    return {"add": add, "remove": remove}.get(op)
