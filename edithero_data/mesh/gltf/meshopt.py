"""Decodes EXT_ and KHR_meshopt_compression. No binding of meshoptimizer has wheels for Python 3.10."""

from typing import Any

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.jit import helper, kernel

_DAMAGED = "its meshopt data cannot be decoded"
_BITS = np.array([[0, 2, 4, 8], [0, 1, 2, 4], [1, 2, 4, 8]])  # per value: in version 0, and for version 1's controls


def decode(data: bytes, count: int, stride: int, mode: str, filter: str) -> np.ndarray:
    """The bytes of one buffer view, which has `count` rows of `stride` bytes."""
    source = np.frombuffer(data, np.uint8)
    kind, version = divmod(data[0] if data else 0, 16)
    if version <= 1 and (mode, kind) == ("ATTRIBUTES", 0xA) and stride in range(4, 257, 4):
        rows = _attributes(source, version, count, stride)
        return (rows if filter == "NONE" else _FILTERS[filter](rows)).reshape(-1).view(np.uint8)
    if version <= 1 and stride in (2, 4):
        indices = np.empty(count, np.uint32)
        if (mode, kind) == ("TRIANGLES", 0xE) and count % 3 == 0 and len(data) >= 17 + count // 3:
            whole = _triangles(source, version, np.zeros((3, 16), np.int64), indices)
        else:
            whole = (mode, kind) == ("INDICES", 0xD) and _sequence(source, indices)
        if whole:
            return indices.astype(f"<u{stride}").view(np.uint8)
    raise MeshError(_DAMAGED)


def _attributes(source: np.ndarray, version: int, count: int, stride: int) -> np.ndarray:
    """Each row is stored as its difference from the one before. The tail holds the first, and each word's method."""
    tail = stride + version * stride // 4
    end = len(source) - max(tail, 24 if version else 32)
    changes = np.zeros((count, stride), np.uint8)
    if end < 1 or _unpack(source[:end], version, changes) != end:
        raise MeshError(_DAMAGED)
    for start in range(0, stride, 4):
        method = int(source[-tail + stride + start // 4]) if version else 0
        if method & 3 == 3:
            raise MeshError(_DAMAGED)
        kind = np.dtype(f"<u{1 << (method & 3)}")
        first, words = source[-tail:][start : start + 4].view(kind), changes[:, start : start + 4].copy().view(kind)
        if method & 3 == 2:
            turned = (words.astype(np.uint64) * np.uint64(2**32 + 1) >> np.uint64(method >> 4)).astype(kind)
            words = np.bitwise_xor.accumulate(turned) ^ first
        else:
            words = np.cumsum((words >> 1) ^ -(words & 1), 0, kind) + first
        changes[:, start : start + 4] = words.view(np.uint8)
    return changes


@helper
def _byte(source: np.ndarray, at: int) -> Any:
    """Zero past the end. Callers find out afterwards that they went too far."""
    return np.int64(source[at]) if at < len(source) else 0


@kernel
def _unpack(source: np.ndarray, version: int, changes: np.ndarray) -> int:
    """Blocks of rows are stored column by column, in groups of 16 values with 0 to 8 bits each. Returns the end."""
    count, stride = changes.shape
    block, at = min(8192 // stride & ~15, 256), 1
    for top in range(0, count, block):
        rows, controls = min(block, count - top), at
        at += version * stride // 4
        for column in range(stride):
            control = _byte(source, controls + column // 4) >> column % 4 * 2 & 3 if version else 0
            if control == 3:
                for row in range(rows):
                    changes[top + row, column] = _byte(source, at + row)
                at += rows
            elif control < 2:
                groups, header = (rows + 15) // 16, at
                at += (groups + 3) // 4
                for group in range(groups):
                    bits = _BITS[version + control, _byte(source, header + group // 4) >> group % 4 * 2 & 3]
                    packed, full = at, (1 << bits) - 1
                    at += 2 * bits
                    for i in range(16 if bits else 0):
                        shift = i % 8 if bits == 1 else 8 - bits - i * bits % 8
                        value = _byte(source, packed + i * bits // 8) >> shift & full
                        if value == full and bits < 8:  # too large to fit, so it follows the group
                            value, at = _byte(source, at), at + 1
                        if 16 * group + i < rows:
                            changes[top + 16 * group + i, column] = value
    return at


@helper
def _varint(source: np.ndarray, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 35, 7):
        byte, at = _byte(source, at), at + 1
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value & 0xFFFFFFFF, at


@helper
def _signed(value: int) -> int:
    return value >> 1 ^ -(value & 1)


@kernel
def _sequence(source: np.ndarray, indices: np.ndarray) -> bool:
    """Each index is a step from one of two earlier ones."""
    at, first, second = 1, 0, 0
    for i in range(len(indices)):
        value, at = _varint(source, at)
        if value & 1:
            indices[i] = second = second + _signed(value >> 1)
        else:
            indices[i] = first = first + _signed(value >> 1)
    return at == len(source) - 4


@kernel
def _triangles(source: np.ndarray, version: int, recent: np.ndarray, indices: np.ndarray) -> bool:
    """Triangles reuse the last 16 edges (rows 0 and 1 of `recent`) and vertices (row 2), or name new vertices."""
    at, table = 1 + len(indices) // 3, len(source) - 16
    edges = vertices = unseen = last = 0
    for face in range(len(indices) // 3):
        code, start = _byte(source, 1 + face), 3 * face
        shared = code < 0xF0
        if shared:
            edge = edges - 1 - (code >> 4) & 15
            indices[start], indices[start + 1], codes = recent[0, edge], recent[1, edge], code & 15
        elif code < 0xFE:
            codes = _byte(source, table + (code & 15))
        else:
            codes, at = _byte(source, at), at + 1
            unseen = unseen if codes else 0
            codes |= 0xF00 if code == 0xFF else 0
        before, fresh = vertices, 0
        for corner in range(2 if shared else 0, 3):
            how = codes >> 4 * (2 - corner) & 15
            if how == 0:
                index, unseen = unseen, unseen + 1
            elif how == 15 and not 0xF0 <= code < 0xFE:
                step, at = _varint(source, at)
                index = last = last + _signed(step)
            elif shared and version > 0 and how >= 13:
                index = last = last + 2 * how - 27
            else:
                indices[start + corner] = recent[2, before - how - shared & 15]
                continue
            indices[start + corner], fresh = index, fresh | 1 << corner
        for corner in range(3):
            if fresh >> corner & 1:
                recent[2, vertices & 15], vertices = indices[start + corner], vertices + 1
            if corner or not shared:
                recent[0, edges & 15], recent[1, edges & 15] = (
                    indices[start + (corner + 1) % 3],
                    indices[start + corner],
                )
                edges += 1
    return at == table


def _four(rows: np.ndarray, kind: str) -> np.ndarray:
    if rows.shape[1] not in (4, 8):
        raise MeshError(_DAMAGED)
    return rows.view(f"<{kind}{rows.shape[1] // 4}")


def _octahedral(rows: np.ndarray) -> np.ndarray:
    values = _four(rows, "i")
    x, y, one = values[:, :3].T.astype(np.float32)
    z = one - abs(x) - abs(y)
    x, y = (np.where(c >= 0, c + np.minimum(z, 0), c - np.minimum(z, 0)) for c in (x, y))
    scale = np.float32(np.iinfo(values.dtype).max) / np.sqrt(x * x + (y * y + z * z))
    values[:, :3] = np.rint(np.column_stack([x, y, z]) * scale[:, None])
    return values


def _quaternion(rows: np.ndarray) -> np.ndarray:
    values = _four(rows, "i")
    small = values[:, :3] / (np.sqrt(2) * (values[:, 3:] | 3))
    largest = np.sqrt(np.maximum(1 - (small * small).sum(1), 0))
    places = (values[:, 3:] & 3) + np.arange(1, 5) & 3
    np.put_along_axis(values, places, np.rint(32767 * np.column_stack([small, largest])), 1)
    return values


def _exponential(rows: np.ndarray) -> np.ndarray:
    values = rows.view("<i4")
    return np.ldexp((values << 8 >> 8).astype("<f4"), values >> 24)


def _colour(rows: np.ndarray) -> np.ndarray:
    """YCoCg. The top bit of alpha says how many bits the others use."""
    values = _four(rows, "u")
    (y, _, _, alpha), (_, co, cg, _) = values.T.astype(np.int32), _four(rows, "i").T.astype(np.int32)
    full = (1 << np.frexp(alpha)[1]) - 1
    channels = np.column_stack([y + co - cg, y + cg, y - co - cg, alpha << 1 & full | alpha & 1])
    scale = np.float32(np.iinfo(values.dtype).max) / full.astype(np.float32)
    values[:] = np.rint(channels.astype(np.float32) * scale[:, None]).astype(np.int32)
    return values


_FILTERS = {"OCTAHEDRAL": _octahedral, "QUATERNION": _quaternion, "EXPONENTIAL": _exponential, "COLOR": _colour}
