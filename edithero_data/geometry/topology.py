"""How triangles connect once equal positions are welded."""

import numpy as np

from edithero_data.core.jit import helper, kernel


def weld(positions: np.ndarray) -> np.ndarray:
    """(V,) int32: for each of the (V, 3) float32 positions, the index of the first one that equals it."""
    first = np.empty(len(positions), np.int32)
    table = np.full(2 << max(len(positions), 1).bit_length(), -1, np.int32)
    _weld((positions + np.float32(0)).view(np.uint32), table, first)  # adding zero turns -0.0 into 0.0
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


@kernel
def _weld(bits: np.ndarray, table: np.ndarray, first: np.ndarray) -> None:
    mask = np.uint64(len(table) - 1)
    for i in range(len(bits)):
        x, y, z = bits[i, 0], bits[i, 1], bits[i, 2]
        slot = _mix(_mix(np.uint64(x) << np.uint64(32) | y) + z) >> np.uint64(32) & mask
        while table[slot] >= 0:
            other = np.uint32(table[slot])
            if bits[other, 0] == x and bits[other, 1] == y and bits[other, 2] == z:
                break
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]


@helper
def _welded(faces: np.ndarray, first: np.ndarray, face: int) -> tuple:
    a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
    return np.uint64(first[a]), np.uint64(first[b]), np.uint64(first[c])


@kernel
def _suspect_edges(faces: np.ndarray, first: np.ndarray, balance: np.ndarray, edges: np.ndarray) -> int:
    """List the edges that might be open. Around a vertex inside a surface, edges in and edges out cancel."""
    for face in range(len(faces)):
        a, b, c = _welded(faces, first, face)
        p, q, r = _mix(a), _mix(b), _mix(c)  # a collapsed triangle cancels itself
        balance[a] += q - r
        balance[b] += r - p
        balance[c] += p - q
    used = 0
    for face in range(len(faces)):
        a, b, c = _welded(faces, first, face)
        if balance[a] | balance[b] and a != b and b != c and c != a:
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
