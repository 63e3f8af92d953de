"""Exact distances to the nearest point of another cloud.

Each cloud is sorted along a Morton curve into a tree of boxes. A whole leaf of one cloud then searches the other tree
at once, one point per SIMD lane, which replaces 32 unpredictable walks by one.
"""

import math
from typing import Any

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.geometry.lanes import WIDTH, add, any_less, load, maximum, minimum, multiply, repeat, store, subtract

# Loaded from WIDTH - n, this starts n lanes at infinity and the rest at a distance that nothing improves on.
_START = np.repeat(np.array([np.inf, 0], np.float32), WIDTH)
# Spreads ten bits over every third position.
_SPREAD = np.sum([(np.arange(1024, dtype=np.int64) >> bit & 1) << 3 * bit for bit in range(10)], axis=0)


class Cloud:
    """(N, 3) finite points, N > 0, indexed for searches from it and into it."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = np.require(points, np.float32, ["C", "W"])
        size = len(points)
        if not size:
            raise ValueError("a cloud needs at least one point")
        self._keys = np.empty(size, np.int64)  # the Morton code above, the point's index in the low 32 bits
        _encode(self.points, _SPREAD, self._keys)
        self._keys.sort()
        self._axes = np.zeros((3, size + WIDTH), np.float32)
        nodes, boxes = np.empty((2 * size, 3), np.int32), np.empty((2 * size, 6), np.float32)
        used = _build(self.points, self._keys, self._axes, nodes, boxes)
        self._nodes, self._boxes = nodes[:used].copy(), boxes[:used].copy()

    def distances_to(self, other: "Cloud") -> np.ndarray:
        """(N,) float32: from each of these points, in their given order, to the nearest point of `other`."""
        distances = np.empty(len(self.points), np.float32)
        scratch = np.empty(128, np.int32), np.empty(WIDTH, np.float32)
        mine, theirs = (self._axes, self._nodes, self._boxes), (other._axes, other._nodes, other._boxes)
        _search(*mine, self._keys, *theirs, _START, *scratch, distances)
        return distances


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N,) distances from each of (N, 3) `points` to the nearest of (M, 3) `others`."""
    return Cloud(points).distances_to(Cloud(others))


@helper
def _step(value: float, low: float, scale: float) -> int:
    offset = (value - low) * scale
    return int(offset) if 0 <= offset < 1023 else 1023


@kernel
def _encode(points: np.ndarray, spread: np.ndarray, keys: np.ndarray) -> None:
    x0 = x1 = points[0, 0]
    y0 = y1 = points[0, 1]
    z0 = z1 = points[0, 2]
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        x0, x1, y0, y1, z0, z1 = min(x0, x), max(x1, x), min(y0, y), max(y1, y), min(z0, z), max(z1, z)
    scale = 1024 / max(x1 - x0, y1 - y0, z1 - z0, 1e-30)
    for i in range(len(points)):
        a, b, c = _step(points[i, 0], x0, scale), _step(points[i, 1], y0, scale), _step(points[i, 2], z0, scale)
        keys[i] = (spread[a] << 2 | spread[b] << 1 | spread[c]) << 32 | i


@kernel
def _build(points: np.ndarray, keys: np.ndarray, axes: np.ndarray, nodes: np.ndarray, boxes: np.ndarray) -> int:
    """Fill `nodes` (first point, end, first of two children or 0) and `boxes` (low, high); return their number."""
    for i in range(len(keys)):
        for k in range(3):
            axes[k, i] = points[keys[i] & 0xFFFFFFFF, k]
    nodes[0, 0], nodes[0, 1] = 0, len(keys)
    node, used = 0, 1
    while node < used:
        start, end = np.int64(nodes[node, 0]), np.int64(nodes[node, 1])
        nodes[node, 2] = 0
        if end - start > WIDTH:
            differing = (keys[start] ^ keys[end - 1]) >> 32
            middle = (start + end) >> 1
            if differing:  # split where the highest differing bit turns on
                while differing & (differing - 1):
                    differing &= differing - 1
                low, middle = start, end - 1
                while middle - low > 1:
                    probe = (low + middle) >> 1
                    on = keys[probe] >> 32 & differing
                    low, middle = (low, probe) if on else (probe, middle)
            nodes[node, 2] = used
            nodes[used, 0], nodes[used, 1], nodes[used + 1, 0], nodes[used + 1, 1] = start, middle, middle, end
            used += 2
        node += 1
    for node in range(used - 1, -1, -1):
        child = nodes[node, 2]
        for k in range(3):
            if child:
                least, most = (
                    min(boxes[child, k], boxes[child + 1, k]),
                    max(boxes[child, k + 3], boxes[child + 1, k + 3]),
                )
            else:
                least = most = axes[k, nodes[node, 0]]
                for i in range(np.uint32(nodes[node, 0]), np.uint32(nodes[node, 1])):
                    least, most = min(least, axes[k, i]), max(most, axes[k, i])
            boxes[node, k], boxes[node, k + 3] = least, most
    return used


@helper
def _squared(x: Any, y: Any, z: Any) -> Any:
    return add(add(multiply(x, x), multiply(y, y)), multiply(z, z))


@helper
def _gap(values: Any, low: float, high: float) -> Any:
    return subtract(values, minimum(maximum(values, repeat(low)), repeat(high)))


@helper
def _box_distance(boxes: np.ndarray, node: Any, x: float, y: float, z: float) -> float:
    dx = x - min(max(x, boxes[node, 0]), boxes[node, 3])
    dy = y - min(max(y, boxes[node, 1]), boxes[node, 4])
    dz = z - min(max(z, boxes[node, 2]), boxes[node, 5])
    return dx * dx + dy * dy + dz * dz


@kernel
def _search(
    queries: np.ndarray,
    leaves: np.ndarray,
    leaf_boxes: np.ndarray,
    keys: np.ndarray,
    axes: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    initial: np.ndarray,
    stack: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    row, half = queries.shape[1], np.float32(0.5)
    for leaf in range(len(leaves)):
        if leaves[leaf, 2]:
            continue
        start, size = leaves[leaf, 0], leaves[leaf, 1] - leaves[leaf, 0]
        x, y, z = load(queries, start), load(queries, row + start), load(queries, 2 * row + start)
        best = load(initial, WIDTH - size)
        cx = (leaf_boxes[leaf, 0] + leaf_boxes[leaf, 3]) * half
        cy = (leaf_boxes[leaf, 1] + leaf_boxes[leaf, 4]) * half
        cz = (leaf_boxes[leaf, 2] + leaf_boxes[leaf, 5]) * half
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = np.uint32(stack[np.uint64(depth)])
            dx, dy = _gap(x, boxes[node, 0], boxes[node, 3]), _gap(y, boxes[node, 1], boxes[node, 4])
            if not any_less(_squared(dx, dy, _gap(z, boxes[node, 2], boxes[node, 5])), best):
                continue
            child = np.uint32(nodes[node, 2])
            if child:  # the nearer child goes on top
                second = np.uint32(child + 1)
                swap = _box_distance(boxes, second, cx, cy, cz) < _box_distance(boxes, child, cx, cy, cz)
                stack[np.uint64(depth)], stack[np.uint64(depth + 1)] = second - swap, child + swap
                depth += 2
                continue
            for i in range(np.uint32(nodes[node, 0]), np.uint32(nodes[node, 1])):
                dx, dy = subtract(x, repeat(axes[0, i])), subtract(y, repeat(axes[1, i]))
                best = minimum(_squared(dx, dy, subtract(z, repeat(axes[2, i]))), best)
        store(found, best)
        for i in range(size):
            distances[keys[start + i] & 0xFFFFFFFF] = math.sqrt(found[i])
