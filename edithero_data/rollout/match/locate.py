"""Finds the nodes that an edit concerns, from the pixels that changed and the words of the instruction."""

import numpy as np

from edithero_data.rollout.match.memory import Memory
from edithero_data.rollout.match.view import View
from edithero_data.rollout.match.words import Phrase

FEW_PIXELS = 6  # a node that shows no more than this says little either way


def owners(view: View, memory: Memory) -> np.ndarray:
    """(H, W): the node that the true picture most likely shows at each pixel, or -1."""
    slots = view.buffers.slot.copy()
    numbers = {node.name: number for number, node in enumerate(view.mesh.nodes)}
    guessed = [numbers[name] for name in memory.outlines if name in numbers]
    slots[np.isin(slots, guessed)] = -1
    for name, pixels in memory.outlines.items():
        if name in numbers:
            slots.ravel()[pixels] = numbers[name]
    return slots


def edited_nodes(view: View, memory: Memory, changed: np.ndarray, phrase: Phrase, covering: bool) -> list[int]:
    """Indices of nodes, the most visible first. With `covering`, a new part may hide nodes that were not edited."""
    nodes, slots = view.mesh.nodes, owners(view, memory)
    inner = np.zeros(slots.shape, bool)
    core = slots[1:-1, 1:-1]
    inner[1:-1, 1:-1] = (
        (core == slots[:-2, 1:-1]) & (core == slots[2:, 1:-1]) & (core == slots[1:-1, :-2]) & (core == slots[1:-1, 2:])
    )
    shown = slots >= 0
    weights = np.where(inner[shown], 1.0, 0.2)  # a pixel on an edge changes with either neighbour
    area = np.bincount(slots[shown], weights, len(nodes))
    hit = np.bincount(slots[shown], weights * changed[shown], len(nodes))
    share = (hit + 0.3 * FEW_PIXELS) / (area + FEW_PIXELS)
    named = np.array([phrase.likeness(memory.label(node.name)) for node in nodes])
    scores = share + 0.45 * named + 0.3 * hit / max(hit.sum(), 1)
    best = int(scores.argmax())
    if scores[best] < 0.55:
        return []
    picked = np.zeros(len(nodes), bool)
    if not covering:
        picked |= (share > 0.8) & (area > 4 * FEW_PIXELS)
    if phrase.plural:
        alike = np.array([node.triangle_count == nodes[best].triangle_count for node in nodes])
        kin = named >= 0.6 if named[best] >= 0.6 else alike
        picked |= kin & (share > 0.5)
        picked |= kin & (share > 0.2) & (area < 3 * FEW_PIXELS) & (named >= named[best] - 0.1)
    picked[best] = True
    return sorted(np.flatnonzero(picked).tolist(), key=lambda number: -hit[number])
