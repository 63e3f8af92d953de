"""Colours fragments: glTF's metallic-roughness materials in a soft, white studio that turns with the camera.

Vectors are in the camera's frame (x right, y down, z ahead). Only +, -, *, / and square roots are used, so the
pixels are the same on every machine.

Fragments go through the stages a block at a time. Stages that look things up copy them into rows of a `block`, and
stages that compute read only those rows, with no branches, so the compiler can run them on several fragments at once.
"""

from typing import Any

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh.material import CLAMP, MIRROR
from edithero_data.render.raster import packing
from edithero_data.render.raster.fragments import COVERAGE, TRIANGLE, X, Y
from edithero_data.render.raster.textures import BASE, BUMP, GLOW
from edithero_data.render.raster.visibility import SAMPLE_X

Vector = tuple[float, float, float]

# A white surface stays below full white, so it shows against a white page; nothing is dark, so metals never go black.
AMBIENT = 0.13
KEY, KEY_POWER = (-0.6, -0.64, -0.48), 0.76  # towards a large light above the camera's left shoulder
FILL, FILL_POWER = (0.6, 0.0, -0.8), 0.16

# The mean position of the covered samples lies inside the triangle, so attributes are never extrapolated.
_COVERED = np.arange(16)[:, None] >> np.arange(4) & 1
_CENTROID = _COVERED @ np.column_stack([SAMPLE_X, np.arange(0.125, 1, 0.25)]) / _COVERED.sum(1).clip(1)[:, None]

# The sRGB curve above its linear foot, to a hundredth of an 8-bit level. Unlike a table, it can be vectorized.
_SRGB = np.array([-0.0852747, 0.3164398, -0.5335103, 0.7679535, 0.4990884, 0.0343995, 0.0008751], np.float32)

_BLOCK = 64
_STRIDE = _BLOCK + 8
# Rows of a block. The first 16 are the columns of Looks.factors; most of the others hold three values or more.
# They are NumPy integers because Numba would compile each helper again for every plain one.
_A, _B, _C = np.array([16, 19, 22])  # the triangle's corners
_GIVEN, _RAY, _NORMAL = np.array([25, 34, 37])  # _GIVEN: the corners' normals, and later their texture coordinates
_WEIGHTS, _PER_X, _PER_Y = np.array([40, 43, 46])  # of the corners, and their change from one pixel to the next
_U, _V, _LEVEL, _SHRINK, _COARSE, _SHARP = np.array([49, 50, 51, 52, 53, 54])
_TAPS, _ACROSS, _DOWN, _TEXEL, _ROWS = np.array([55, 59, 60, 61, 65])


@helper
def _get(block: np.ndarray, row: int, i: int) -> float:
    return block[np.uint64(row * _STRIDE + i)]


@helper
def _put(block: np.ndarray, row: int, i: int, value: float) -> None:
    block[np.uint64(row * _STRIDE + i)] = value


@helper
def _add(block: np.ndarray, row: int, i: int, value: float) -> None:
    block[np.uint64(row * _STRIDE + i)] += value


@helper
def _get3(block: np.ndarray, row: int, i: int) -> Vector:
    return _get(block, row, i), _get(block, row + 1, i), _get(block, row + 2, i)


@helper
def _put3(block: np.ndarray, row: int, i: int, values: Vector) -> None:
    _put(block, row, i, values[0])
    _put(block, row + 1, i, values[1])
    _put(block, row + 2, i, values[2])


@helper
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def _scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def _mix(a: Vector, b: Vector, c: Vector, weights: Vector) -> Vector:
    p, q, r = weights
    return a[0] * p + b[0] * q + c[0] * r, a[1] * p + b[1] * q + c[1] * r, a[2] * p + b[2] * q + c[2] * r


@helper
def _unit(a: Vector) -> Vector:
    return _scaled(a, 1 / np.sqrt(_dot(a, a) + 1e-300))


@helper
def _saturate(value: float) -> float:
    value = value if value > 0.0 else 0.0  # NaN too
    return value if value < 1.0 else 1.0


@helper
def _locate(block: np.ndarray, count: int, frame: tuple, pixel: float) -> None:
    """Find where each ray meets its triangle. The weights are perspective-correct, whether or not it was clipped."""
    for i in range(count):
        a, b, c = _get3(block, _A, i), _get3(block, _B, i), _get3(block, _C, i)
        e0, e1, e2 = _cross(b, c), _cross(c, a), _cross(a, b)
        plane = _mix(e0, e1, e2, (1.0, 1.0, 1.0))
        ray = _get(block, _RAY, i), _get(block, _RAY + 1, i), 1.0
        scale = 1 / _dot(plane, ray)
        p, q, r = _dot(e0, ray) * scale, _dot(e1, ray) * scale, _dot(e2, ray) * scale
        _put3(block, _WEIGHTS, i, (p, q, r))
        for axis in range(2):
            change = e0[axis] - p * plane[axis], e1[axis] - q * plane[axis], e2[axis] - r * plane[axis]
            _put3(block, _PER_X + 3 * axis, i, _scaled(change, scale * pixel))
        given = _mix(_get3(block, _GIVEN, i), _get3(block, _GIVEN + 3, i), _get3(block, _GIVEN + 6, i), (p, q, r))
        normal = _dot(given, frame[0]), _dot(given, frame[1]), _dot(given, frame[2])
        normal = normal if _dot(normal, normal) > 1e-12 else plane
        # Surfaces are two-sided: whatever the winding, the normal leaves the side that the camera sees.
        _put3(block, _NORMAL, i, _scaled(_unit(normal), -1.0 if _dot(normal, plane) * scale > 0 else 1.0))


@helper
def _choose_levels(block: np.ndarray, count: int, width: float, height: float, nearest: bool, colour: bool) -> int:
    """Find texture coordinates and mip levels. Returns how many fragments also need the next, coarser level."""
    blended = 0
    for i in range(count):
        us, vs = _get3(block, _GIVEN, i), _get3(block, _GIVEN + 3, i)
        weights, per_x, per_y = _get3(block, _WEIGHTS, i), _get3(block, _PER_X, i), _get3(block, _PER_Y, i)
        ux, uy = _dot(us, per_x) * width, _dot(us, per_y) * width
        vx, vy = _dot(vs, per_x) * height, _dot(vs, per_y) * height
        # The pixel's area in texels, but at least half its long side squared: sharp on slopes, with little shimmer.
        area = max(abs(ux * vy - uy * vx), 0.25 * max(ux * ux + vx * vx, uy * uy + vy * vy))
        sharp = 1.0 if nearest & (area <= 1) else 0.0
        # Colours blend two levels. Roughness and normals take the nearest, where a seam does not show.
        level, shrink, area = _descend(
            _descend(_descend(_descend((0.0, 1.0, area if colour else 2 * area), 8), 4), 2), 1
        )
        coarse = _saturate((area - 1) * (1 / 3)) if colour else 0.0
        blended += coarse > 0
        _put3(block, _U, i, (_dot(us, weights), _dot(vs, weights), level))
        _put3(block, _SHRINK, i, (shrink, coarse, sharp))
        _put3(block, _TEXEL, i, (0.0, 0.0, 0.0))
        _put(block, _TEXEL + 3, i, 0.0)
    return blended


@helper
def _descend(state: Vector, levels: int) -> Vector:
    level, shrink, area = state
    factor = 1 / (1 << levels)
    return (level + levels, shrink * factor, area * factor * factor) if area * factor * factor >= 1 else state


@helper
def _wrap(position: float, size: float, mode: float, sharp: bool) -> Vector:
    """The two texels either side of a texture coordinate, and the weight of the second."""
    repeats = (mode != CLAMP) & (mode != MIRROR)
    mirrored = 1 - abs(position - 2 * np.floor(position * 0.5) - 1)
    position = position - np.floor(position) if repeats else mirrored if mode == MIRROR else position
    position = _saturate(position) * size + 0.5
    second = np.floor(position)
    weight = np.floor(position - second + 0.5) if sharp else position - second
    before, after = (size - 1, 0.0) if repeats else (0.0, size - 1)
    return second - 1 if second >= 1 else before, second if second < size else after, weight


@helper
def _sample(
    block: np.ndarray,
    taps: np.ndarray,
    count: int,
    texels: np.ndarray,
    levels: np.ndarray,
    wrap: tuple,
    colour: bool,
    step: int,
) -> None:
    """Add a bilinear sample of each fragment's mip level (step 0) or of the next (step 1) to its linear RGBA texel."""
    wide, tall = levels[0, 1] / (1 + step), levels[0, 2] / (1 + step)
    for i in range(count):
        shrink, sharp = _get(block, _SHRINK, i), _get(block, _SHARP, i) > 0
        width, height = max(np.floor(wide * shrink), 1.0), max(np.floor(tall * shrink), 1.0)
        left, right, across = _wrap(_get(block, _U, i), width, wrap[0], sharp)
        top, bottom, down = _wrap(_get(block, _V, i), height, wrap[1], sharp)
        _put3(block, _TAPS, i, (top * width + left, top * width + right, bottom * width + left))
        _put3(block, _TAPS + 3, i, (bottom * width + right, across, down))
    for i in range(count):
        start = levels[np.uint64(int(_get(block, _LEVEL, i)) + step), 0]
        for tap in range(4):
            taps[tap * _STRIDE + i] = texels[np.uint64(start + int(_get(block, _TAPS + tap, i)))]
    for i in range(count):
        x, y = np.float32(_get(block, _ACROSS, i)), np.float32(_get(block, _DOWN, i))
        share = _get(block, _COARSE, i) if step else 1 - _get(block, _COARSE, i)
        near = taps[i], taps[_STRIDE + i], taps[2 * _STRIDE + i], taps[3 * _STRIDE + i]
        _add(block, _TEXEL, i, share * _bilinear(near, 0, colour, x, y))
        _add(block, _TEXEL + 1, i, share * _bilinear(near, 8, colour, x, y))
        _add(block, _TEXEL + 2, i, share * _bilinear(near, 16, colour, x, y))
        _add(block, _TEXEL + 3, i, share * _bilinear(near, 24, False, x, y))


@helper
def _bilinear(taps: tuple, shift: int, decode: bool, across: np.float32, down: np.float32) -> Any:
    a, b = _channel(taps[0], shift, decode), _channel(taps[1], shift, decode)
    c, d = _channel(taps[2], shift, decode), _channel(taps[3], shift, decode)
    upper, lower = a + across * (b - a), c + across * (d - c)
    return upper + down * (lower - upper)


@helper
def _channel(texel: int, shift: int, decode: bool) -> np.float32:
    value = np.float32(np.int32(texel >> shift & 255)) * np.float32(1 / 255)
    if not decode:
        return value
    light = _SRGB[0]
    for power in range(1, len(_SRGB)):
        light = light * value + _SRGB[power]
    return light if value > np.float32(0.04045) else value * np.float32(1 / 12.92)


@helper
def _bump(block: np.ndarray, count: int) -> None:
    """Tilt normals in the frame that the triangle's texture coordinates give. Green points up the image."""
    for i in range(count):
        a, b, c = _get3(block, _A, i), _get3(block, _B, i), _get3(block, _C, i)
        us, vs, normal = _get3(block, _GIVEN, i), _get3(block, _GIVEN + 3, i), _get3(block, _NORMAL, i)
        sign = 1.0 if (us[1] - us[0]) * (vs[2] - vs[0]) > (us[2] - us[0]) * (vs[1] - vs[0]) else -1.0
        along_u = _mix(a, b, c, _scaled((vs[1] - vs[2], vs[2] - vs[0], vs[0] - vs[1]), sign))
        against_v = _mix(a, b, c, _scaled((us[1] - us[2], us[2] - us[0], us[0] - us[1]), sign))
        up = _unit(_cross(normal, along_u))
        right = _cross(up, normal)
        up = _scaled(up, 1.0 if _dot(up, against_v) > 0 else -1.0)
        texel, strength = _get3(block, _TEXEL, i), _get(block, packing.NORMAL_SCALE, i)
        tilt = (2 * texel[0] - 1) * strength, (2 * texel[1] - 1) * strength, 2 * texel[2] - 1
        _put3(block, _NORMAL, i, _unit(_mix(right, up, normal, tilt)))


@helper
def _light(normal: Vector, roughness: float) -> Vector:
    """Diffuse light, reflected light, and the Fresnel weight that turns a reflection white at grazing angles."""
    key, fill = 0.5 + 0.5 * _dot(normal, KEY), 0.5 + 0.5 * _dot(normal, FILL)
    diffuse = AMBIENT + KEY_POWER * key * key + FILL_POWER * fill * fill
    facing = _saturate(-normal[2])
    mirror = 2 * facing * normal[0], 2 * facing * normal[1], 2 * facing * normal[2] + 1
    key, fill = _saturate(0.5 + 0.5 * _dot(mirror, KEY)), _saturate(0.5 + 0.5 * _dot(mirror, FILL))
    key, fill = key * key * key, fill * fill * fill
    key, fill = key * key, fill * fill
    sharp = 1.8 * AMBIENT + KEY_POWER * key * (0.8 + 1.2 * key * key) + 3 * FILL_POWER * fill
    # A fully rough metal is lit as a matte surface is, so glTF's default material looks as its exporter meant.
    gloss = 1 - roughness * roughness
    edge = (1 - facing) * (1 - facing)
    return diffuse, diffuse + gloss * (sharp - diffuse), edge * edge * (1 - facing) * gloss * gloss


@helper
def _illuminate(block: np.ndarray, count: int) -> None:
    """Replace the base colour with the colour that the camera sees, and alpha with the opacity."""
    for i in range(count):
        roughness, metallic = _saturate(_get(block, packing.ROUGHNESS, i)), _saturate(_get(block, packing.METALLIC, i))
        diffuse, reflected, edge = _light(_get3(block, _NORMAL, i), roughness)
        coat = 0.04 - 0.02 * roughness  # a non-metal's white reflection
        coat += (1 - coat) * edge
        gain = (1 - metallic) * (1 - coat) * diffuse + metallic * (1 - edge) * reflected
        sheen = ((1 - metallic) * coat + metallic * edge) * reflected
        unlit = _get(block, packing.UNLIT, i) != 0
        for k in range(3):
            base = _saturate(_get(block, k, i))
            lit = _saturate(base * gain + sheen + _get(block, packing.EMISSIVE + k, i))
            _put(block, k, i, base if unlit else lit)
        alpha, mode = _saturate(_get(block, 3, i)), _get(block, packing.ALPHA_MODE, i)
        kept = (mode == packing.OPAQUE) | (alpha >= _get(block, packing.CUTOFF, i) - 1e-6)
        _put(block, 3, i, alpha if mode == packing.BLEND else 1.0 if kept else 0.0)


@helper
def _row(table: np.ndarray, i: int | np.uint32) -> Vector:
    return np.float64(table[i, 0]), np.float64(table[i, 1]), np.float64(table[i, 2])


@helper
def _column(table: np.ndarray, corners: np.ndarray, i: int, column: int) -> Vector:
    a, b, c, at = corners[i, 0], corners[i, 1], corners[i, 2], np.uint32(column)
    return np.float64(table[a, at]), np.float64(table[b, at]), np.float64(table[c, at])


@kernel
def shade(
    fragments: np.ndarray,
    picked: np.ndarray,
    view: np.ndarray,
    frame: np.ndarray,
    focal: float,
    half: float,
    faces: np.ndarray,
    attributes: np.ndarray,
    colored: bool,
    materials: np.ndarray,
    factors: np.ndarray,
    samplers: np.ndarray,
    texels: np.ndarray,
    levels: np.ndarray,
    normals_only: bool,
    colors: np.ndarray,
) -> None:
    """Write the linear RGBA, or the normal, of the `picked` fragments, whose materials all have these maps."""
    pixel = 1 / focal
    block = np.empty(_ROWS * _STRIDE)
    taps = np.empty(4 * _STRIDE, np.uint32)
    corners = np.empty((_BLOCK, 3), np.uint32)
    for start in range(0, len(picked), _BLOCK):
        count = min(_BLOCK, len(picked) - start)
        for i in range(count):
            f = np.uint32(picked[np.uint64(start + i)])
            face, coverage = np.uint32(fragments[f, TRIANGLE]), fragments[f, COVERAGE] & 15
            _put(block, _RAY, i, (fragments[f, X] + _CENTROID[coverage, 0] - half) * pixel)
            _put(block, _RAY + 1, i, (fragments[f, Y] + _CENTROID[coverage, 1] - half) * pixel)
            for k in range(3):
                corners[i, k] = vertex = np.uint32(faces[face, k])
                _put3(block, _A + 3 * k, i, _row(view, vertex))
                _put3(block, _GIVEN + 3 * k, i, _row(attributes, vertex))
            material = np.uint32(materials[face])
            for k in range(16):
                _put(block, k, i, factors[material, k])
        _locate(block, count, (_row(frame, 0), _row(frame, 1), _row(frame, 2)), pixel)
        if colored:
            for i in range(count):
                for k in range(4):
                    color = _dot(_column(attributes, corners, i, packing.COLOR + k), _get3(block, _WEIGHTS, i))
                    _put(block, k, i, _get(block, k, i) * color)
        for slot in range(4):
            m = samplers[slot]
            column = int(m[packing.UV_COLUMN])
            if column == 0:
                continue
            to_u, to_v = (m[0], m[1], m[2]), (m[3], m[4], m[5])
            for i in range(count):
                s, t = _column(attributes, corners, i, column), _column(attributes, corners, i, column + 1)
                _put3(block, _GIVEN, i, _mix(s, t, (1.0, 1.0, 1.0), to_u))
                _put3(block, _GIVEN + 3, i, _mix(s, t, (1.0, 1.0, 1.0), to_v))
            width, height = float(levels[slot, 0, 1]), float(levels[slot, 0, 2])
            colour, wrap = slot in (BASE, GLOW), (m[packing.WRAP], m[packing.WRAP + 1])
            for step in range(2 if _choose_levels(block, count, width, height, m[packing.NEAREST] != 0, colour) else 1):
                _sample(block, taps, count, texels, levels[slot], wrap, colour, step)
            if slot == BUMP:
                _bump(block, count)
            else:
                for k in range(4):
                    for i in range(count):
                        _put(block, 4 * slot + k, i, _get(block, 4 * slot + k, i) * _get(block, _TEXEL + k, i))
        if not normals_only:
            _illuminate(block, count)
        for i in range(count):
            f = np.uint32(picked[np.uint64(start + i)])
            for k in range(4):
                colors[f, k] = _get(block, k + _NORMAL * normals_only, i)
