"""The numbers in an OBJ file's text."""

import math
from typing import Any

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.jit import helper, kernel
from edithero_data.mesh import limits

_POWERS = np.array([float(f"1e{power}") for power in range(309)])
_SPACE, _HASH, _PLUS, _MINUS, _POINT, _SLASH, _ZERO = b" #+-./0"
_E, _F, _M, _N, _O, _T, _U, _V = b"efmnotuv"
_LOWER = 32  # the bit that makes a letter lower case
_V_ROWS, _VT_ROWS, _VN_ROWS, _CORNERS, _FACES, _STATEMENTS = range(6)


class ObjText:
    """Every vertex and face of a file, and the lines that name objects, materials and material files."""

    def __init__(self, text: np.ndarray) -> None:
        """`text` is uint8, and ends with a line break."""
        counts = np.zeros(6, np.int64)
        for store in (False, True):  # the first pass only counts
            v, vt, vn, corners, faces, statements = counts.tolist()
            limits.check("vertices", max(v, vt, vn, corners), limits.VERTICES)
            limits.check("objects and changes of material", statements, limits.TRIANGLES)
            self.vertices = np.empty((v, 7))  # x, y, z, red, green, blue, and how many numbers the line held
            self.uvs, self.normals = np.zeros((vt, 2)), np.zeros((vn, 3))
            self.corners, self.sizes = np.full((corners, 3), -1, np.int32), np.empty(faces, np.int32)
            self.statements = np.empty((statements, 3), np.int64)  # start, end, and the faces that came before
            counts[:] = 0
            arrays = self.vertices, self.uvs, self.normals, self.corners, self.sizes, self.statements
            if (at := _scan(text, store, counts, *arrays)) >= 0:
                line = text[at : at + 40].tobytes().splitlines()[0].decode(errors="replace")
                raise MeshError(f"the line {line!r} is not a whole face or vertex; the file may be truncated")


@helper
def _ends_line(byte: int) -> bool:
    return (byte == 10) | (byte == 13)


@helper
def _at(text: np.ndarray, i: int) -> Any:
    return np.int64(text[np.uint64(i)])


@helper
def _in_word(text: np.ndarray, i: int) -> bool:
    return (_at(text, i) > _SPACE) & (_at(text, i) != _HASH)


@helper
def _next_word(text: np.ndarray, i: int) -> int:
    while _at(text, i) <= _SPACE and not _ends_line(_at(text, i)):
        i += 1
    return i


@helper
def _digits(text: np.ndarray, i: int, value: Any) -> tuple[int, int, int]:
    """Append digits to `value`. Returns it, how many were too many to fit, and where they end."""
    dropped = 0
    while np.uint64(_at(text, i) - _ZERO) <= np.uint64(9):
        if value < 10**17:
            value = 10 * value + _at(text, i) - _ZERO
        else:
            dropped += 1
        i += 1
    return value, dropped, i


@helper
def _number(text: np.ndarray, start: int) -> tuple[float, int]:
    """The value of a word and its end, which is -1 unless it is a number. Any spelling of NaN or infinity is NaN."""
    first = start + ((_at(text, start) == _MINUS) | (_at(text, start) == _PLUS))
    mantissa, power, i = _digits(text, first, np.int64(0))
    digits = i - first
    if _at(text, i) == _POINT:
        mantissa, dropped, end = _digits(text, i + 1, mantissa)
        power, digits, i = power - (end - i - 1 - dropped), digits + end - i - 1, end
    if _at(text, i) | _LOWER == _E:
        sign = _at(text, i + 1)
        exponent, _, i = _digits(text, i + 1 + ((sign == _MINUS) | (sign == _PLUS)), np.int64(0))
        power += -exponent if sign == _MINUS else exponent
    if digits and (_at(text, i) <= _SPACE or (_at(text, i) == _HASH and _at(text, i - 1) != _POINT)):
        scale = _POWERS[min(abs(power), 308)]
        value = mantissa * scale if power > 0 else mantissa / scale
        return -value if _at(text, start) == _MINUS else value, i
    known = False
    while _at(text, i) > _SPACE:
        known |= _at(text, i) | _LOWER == _N
        i += 1
    return math.nan, i if known else -1


@kernel
def _scan(
    text: np.ndarray,
    store: bool,
    counts: np.ndarray,
    vertices: np.ndarray,
    uvs: np.ndarray,
    normals: np.ndarray,
    corners: np.ndarray,
    sizes: np.ndarray,
    statements: np.ndarray,
) -> int:
    """Count the rows of each array and, with `store`, fill them. Returns where a bad line starts, or -1."""
    i, short_face = 0, -1
    while i < len(text):
        line = i = _next_word(text, i)
        first = _at(text, i)
        second = _at(text, i + 1) if first > _SPACE else 0
        if first == _V and (second <= _SPACE or (second in (_T, _N) and _at(text, i + 2) <= _SPACE)):
            kind = _VT_ROWS if second == _T else _VN_ROWS if second == _N else _V_ROWS
            i, found, row = _next_word(text, i + 1 + (kind != _V_ROWS)), 0, counts[kind]
            while store and _in_word(text, i):
                value, i = _number(text, i)
                if i < 0:
                    return line
                if kind == _V_ROWS and found < 6:
                    vertices[row, found] = value
                elif kind == _VT_ROWS and found < 2:
                    uvs[row, found] = value
                elif kind == _VN_ROWS and found < 3:
                    normals[row, found] = value
                i, found = _next_word(text, i), found + 1
            if store and kind == _V_ROWS:
                if found < 3:
                    return line
                vertices[row, 6] = found
            counts[kind] += 1
        elif first == _F and second <= _SPACE:
            i, corner = _next_word(text, i + 1), counts[_CORNERS]
            while _in_word(text, i):
                for column in range(3):
                    sign = _at(text, i)
                    index, _, i = _digits(text, i + ((sign == _MINUS) | (sign == _PLUS)), np.int64(0))
                    if index == 0 and column == 0:
                        return line
                    if store and index:  # negative indices count back from the last row so far
                        corners[corner, column] = max(
                            min(counts[column] - index if sign == _MINUS else index - 1, 2**31 - 1), -1
                        )
                    if _at(text, i) != _SLASH:
                        break
                    i += 1
                if _in_word(text, i):
                    return line
                i, corner = _next_word(text, i), corner + 1
            short_face = line if corner - counts[_CORNERS] < 3 else -1  # harmless, unless the file ends with it
            if store:
                sizes[counts[_FACES]] = corner - counts[_CORNERS]
            counts[_CORNERS], counts[_FACES] = corner, counts[_FACES] + 1
        while not _ends_line(_at(text, i)):
            i += 1
        if first in (_O, _U, _M):
            if store:
                row = counts[_STATEMENTS]
                statements[row, 0], statements[row, 1], statements[row, 2] = line, i, counts[_FACES]
            counts[_STATEMENTS] += 1
        i += 1
    return short_face
