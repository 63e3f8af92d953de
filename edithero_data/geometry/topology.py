"""How triangles connect once equal positions are welded."""

from typing import Any

import numpy as np

from edithero_data.core.jit import helper, kernel


def weld(positions: np.ndarray) -> np.ndarray:
    """(V,) int32: for each of the (V, 3) float32 positions, the index of the first one that equals it."""
    first = np.empty(len(positions), np.int32)
    bits, low = np.require(positions, np.float32, ["C", "W"]).view(np.uint32), (1 << len(positions).bit_length()) - 1
    _weld(bits, np.zeros(2 * (low + 1), np.uint32), np.uint64(low), np.empty(256, np.uint64), first)
    return first


def open_loops(positions: np.ndarray, faces: np.ndarray) -> int:
    """The number of independent loops formed by edges that only one triangle uses."""
    first = weld(positions)
    edges = np.empty(faces.size, np.int64)
    edges = edges[: _suspect_edges(faces, first, np.zeros(len(positions), np.uint64), edges)]
    edges.sort()
    return int(_count_loops(edges, np.arange(len(positions), dtype=np.int32))) if len(edges) else 0


@helper
def _mix(value: np.uint64) -> np.uint64:
    value = (value + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ value >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)


@helper
def _position(bits: np.ndarray, vertex: Any) -> tuple:
    """A vertex's three bit patterns, with -0.0 as 0.0."""
    x, y, z = np.uint64(bits[vertex, 0]), np.uint64(bits[vertex, 1]), np.uint64(bits[vertex, 2])
    return x * np.uint64(x != 1 << 31), y * np.uint64(y != 1 << 31), z * np.uint64(z != 1 << 31)


@kernel
def _weld(bits: np.ndarray, table: np.ndarray, low: np.uint64, hashes: np.ndarray, first: np.ndarray) -> int:
    """An entry is a vertex's index plus one in the `low` bits. Above them, some of its hash spares most comparisons."""
    one, mask, touched = np.uint64(1), np.uint64(len(table) - 1), 0
    for start in range(0, len(bits), len(hashes)):
        size = min(len(hashes), len(bits) - start)
        for i in range(size):
            x, y, z = _position(bits, np.uint64(start + i))
            hashes[i] = _mix(_mix(x << np.uint64(32) | y) + z)
        # Touching a block's slots first lets their cache misses overlap. The sum only keeps the loads alive.
        for i in range(size):
            touched += table[hashes[i] >> np.uint64(32) & mask]
        for i in range(size):
            vertex, slot = np.uint64(start + i), hashes[i] >> np.uint64(32) & mask
            tag = np.uint64(np.uint32(hashes[i])) & ~low
            while True:
                entry = np.uint64(table[slot])
                if not entry:
                    table[slot], first[vertex] = tag | (vertex + one), vertex
                    break
                if entry & ~low == tag and _position(bits, (entry & low) - one) == _position(bits, vertex):
                    first[vertex] = (entry & low) - one
                    break
                slot = (slot + one) & mask
    return touched


@helper
def _welded(faces: np.ndarray, first: np.ndarray, face: int) -> tuple:
    a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
    return np.uint64(first[a]), np.uint64(first[b]), np.uint64(first[c])


@kernel
def _suspect_edges(faces: np.ndarray, first: np.ndarray, balance: np.ndarray, edges: np.ndarray) -> int:
    """List the edges that might be open. Around a vertex inside a surface, edges in and edges out cancel."""
    uneven = np.empty(len(first), np.bool_)
    for face in range(len(faces)):
        a, b, c = _welded(faces, first, face)
        p, q, r = _mix(a), _mix(b), _mix(c)  # a collapsed triangle cancels itself
        balance[a] += q - r
        balance[b] += r - p
        balance[c] += p - q
    for vertex in range(len(first)):  # a byte for each vertex as listed, so that the next pass stays in cache
        uneven[vertex] = balance[np.uint32(first[vertex])] != 0
    used = 0
    for face in range(len(faces)):
        if not uneven[np.uint32(faces[face, 0])] | uneven[np.uint32(faces[face, 1])]:
            continue
        a, b, c = _welded(faces, first, face)
        if a != b and b != c and c != a:
            for u, v in ((a, b), (b, c), (c, a)):
                if balance[u] and balance[v]:
                    edges[used] = min(u, v) << np.uint64(32) | max(u, v)
                    used += 1
    return used


@helper
def _root(parents: np.ndarray, vertex: int) -> int:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex


@kernel
def _count_loops(edges: np.ndarray, parents: np.ndarray) -> int:
    """`edges` are sorted. An open edge whose ends are already joined closes a loop."""
    loops = 0
    for i in range(len(edges)):
        if (i == 0 or edges[i - 1] != edges[i]) and (i + 1 == len(edges) or edges[i + 1] != edges[i]):
            a, b = _root(parents, edges[i] >> 32), _root(parents, edges[i] & 0xFFFFFFFF)
            loops += a == b
            parents[max(a, b)] = min(a, b)
    return loops
