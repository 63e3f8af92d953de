"""Colours fragments: glTF's metallic-roughness materials in a soft, white studio that turns with the camera.

Vectors are in the camera's frame (x right, y down, z ahead). Only +, -, *, / and square roots are used, so the
pixels are the same on every machine.
"""

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh.material import CLAMP, MIRROR
from edithero_data.render import scene
from edithero_data.render.fragments import COVERAGE, TRIANGLE, X, Y
from edithero_data.render.textures import BASE, BUMP, DECODE, METAL
from edithero_data.render.visibility import SAMPLE_X

Vector = tuple[float, float, float]

# A white surface stays below full white, so it shows against a white page; nothing is dark, so metals never go black.
AMBIENT = 0.2
KEY, KEY_POWER = (-0.48, -0.8, -0.36), 0.68  # towards a large light above the camera's left shoulder
FILL, FILL_POWER = (0.6, 0.0, -0.8), 0.14

# The mean position of the covered samples lies inside the triangle, so attributes are never extrapolated.
_COVERED = np.arange(16)[:, None] >> np.arange(4) & 1
_CENTROID = _COVERED @ np.column_stack([SAMPLE_X, np.arange(0.125, 1, 0.25)]) / _COVERED.sum(1).clip(1)[:, None]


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
def _unit(a: Vector, otherwise: Vector) -> Vector:
    squared = _dot(a, a)
    return _scaled(a, 1 / np.sqrt(squared)) if 1e-200 < squared < 1e200 else otherwise


@helper
def _saturate(value: float) -> float:
    value = value if value > 0.0 else 0.0  # NaN too
    return value if value < 1.0 else 1.0


@helper
def _row(table: np.ndarray, i: int) -> Vector:
    return np.float64(table[i, 0]), np.float64(table[i, 1]), np.float64(table[i, 2])


@helper
def _column(table: np.ndarray, corners: tuple, column: int) -> Vector:
    i, j, k = corners
    return np.float64(table[i, column]), np.float64(table[j, column]), np.float64(table[k, column])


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
    sharp = 1.4 * AMBIENT + KEY_POWER * key * (0.8 + 1.2 * key * key) + 3 * FILL_POWER * fill
    # A fully rough metal is lit as a matte surface is, so glTF's default material looks as its exporter meant.
    gloss = 1 - roughness * roughness
    edge = (1 - facing) * (1 - facing)
    return diffuse, diffuse + gloss * (sharp - diffuse), edge * edge * (1 - facing) * gloss * gloss


@helper
def _wrap(position: float, size: int, mode: float, nearest: bool) -> tuple:
    """The two texels either side of a texture coordinate, and the weight of the second."""
    if mode == MIRROR:
        position = 1 - abs(position - 2 * np.floor(position / 2) - 1)
    elif mode != CLAMP:
        position -= np.floor(position)
    position = _saturate(position) * size + 0.5
    second = int(position)
    first, weight = second - 1, position - second
    if nearest:
        weight = np.floor(weight + 0.5)
    if first < 0:
        first = 0 if mode in (CLAMP, MIRROR) else size - 1
    if second >= size:
        second = size - 1 if mode in (CLAMP, MIRROR) else 0
    return first, second, weight


@helper
def _texel(texel: int, decode: int, weight: float, total: tuple) -> tuple:
    bits = np.int64(texel)
    return (
        total[0] + weight * DECODE[decode, bits & 255],
        total[1] + weight * DECODE[decode, bits >> 8 & 255],
        total[2] + weight * DECODE[decode, bits >> 16 & 255],
        total[3] + weight * DECODE[1, bits >> 24],
    )


@helper
def _sample(
    texels: np.ndarray, levels: np.ndarray, slot: int, wrap: Vector, u: float, v: float, footprint: float
) -> tuple:
    """Trilinear linear RGBA. `footprint` is the squared width of a pixel, in texels."""
    level = 0
    nearest = wrap[2] != 0 and not footprint > 1
    while footprint >= 4 and level < 30:
        footprint, level = footprint * 0.25, level + 1
    coarse = _saturate((footprint - 1) * (1 / 3))
    decode = np.uint64(slot in (METAL, BUMP))
    total = 0.0, 0.0, 0.0, 0.0
    for step in range(2 if coarse > 0 else 1):
        share, at = coarse if step else 1 - coarse, np.uint64(level + step)
        start, width, height = levels[slot, at, 0], levels[slot, at, 1], levels[slot, at, 2]
        left, right, across = _wrap(u, width, wrap[0], nearest)
        top, bottom, down = _wrap(v, height, wrap[1], nearest)
        top, bottom = start + top * width, start + bottom * width
        a, b = texels[np.uint64(top + left)], texels[np.uint64(top + right)]
        c, d = texels[np.uint64(bottom + left)], texels[np.uint64(bottom + right)]
        upper, lower = share * (1 - down), share * down
        total = _texel(a, decode, upper * (1 - across), total)
        total = _texel(b, decode, upper * across, total)
        total = _texel(c, decode, lower * (1 - across), total)
        total = _texel(d, decode, lower * across, total)
    return total


@helper
def _bumped(normal: Vector, a: Vector, b: Vector, c: Vector, us: Vector, vs: Vector, tilt: Vector) -> Vector:
    """Tilt a normal in the frame that the triangle's texture coordinates give. Green points up the image."""
    sign = 1.0 if (us[1] - us[0]) * (vs[2] - vs[0]) > (us[2] - us[0]) * (vs[1] - vs[0]) else -1.0
    along_u = _mix(a, b, c, _scaled((vs[1] - vs[2], vs[2] - vs[0], vs[0] - vs[1]), sign))
    against_v = _mix(a, b, c, _scaled((us[1] - us[2], us[2] - us[0], us[0] - us[1]), sign))
    up = _unit(_cross(normal, along_u), (0.0, 0.0, 0.0))
    right = _cross(up, normal)
    return _unit(_mix(right, up if _dot(up, against_v) > 0 else _scaled(up, -1.0), normal, tilt), normal)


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
    materials: np.ndarray,
    factors: np.ndarray,
    samplers: np.ndarray,
    texels: np.ndarray,
    levels: np.ndarray,
    normals_only: bool,
    colors: np.ndarray,
) -> None:
    """Write the linear RGBA, or the normal, of the `picked` fragments, whose materials all use these texels."""
    pixel = 1 / focal
    values = np.empty(16)
    for index in range(len(picked)):
        f = np.uint32(picked[index])
        face, coverage = np.uint32(fragments[f, TRIANGLE]), fragments[f, COVERAGE] & 15
        material = np.uint32(materials[face])
        corners = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        a, b, c = _row(view, corners[0]), _row(view, corners[1]), _row(view, corners[2])
        # Where the ray meets the triangle's plane. These weights are perspective-correct, and ignore clipping.
        e0, e1, e2 = _cross(b, c), _cross(c, a), _cross(a, b)
        plane = _mix(e0, e1, e2, (1.0, 1.0, 1.0))
        ray_x = (fragments[f, X] + _CENTROID[coverage, 0] - half) * pixel
        ray = ray_x, (fragments[f, Y] + _CENTROID[coverage, 1] - half) * pixel, 1.0
        scale = 1 / _dot(plane, ray)
        weights = _dot(e0, ray) * scale, _dot(e1, ray) * scale, _dot(e2, ray) * scale

        given = _mix(_row(attributes, corners[0]), _row(attributes, corners[1]), _row(attributes, corners[2]), weights)
        normal = _dot(given, _row(frame, 0)), _dot(given, _row(frame, 1)), _dot(given, _row(frame, 2))
        if not _dot(normal, normal) > 1e-12:
            normal = plane
        # Surfaces are two-sided: whatever the winding, the normal leaves the side that the camera sees.
        normal = _unit(_scaled(normal, -1.0) if _dot(normal, plane) * scale > 0 else normal, (0.0, 0.0, -1.0))
        if normals_only:
            colors[f, 0], colors[f, 1], colors[f, 2] = normal
            continue

        for k in range(12):
            values[k] = factors[material, k]
        for slot in range(4):
            column = np.uint32(samplers[material, slot, scene.UV_COLUMN])
            if column == 0:
                continue
            s, t = _column(attributes, corners, column), _column(attributes, corners, column + np.uint32(1))
            m = samplers[material, slot]
            us, vs = _mix(s, t, (1.0, 1.0, 1.0), (m[0], m[1], m[2])), _mix(s, t, (1.0, 1.0, 1.0), (m[3], m[4], m[5]))
            u, v = _dot(us, weights), _dot(vs, weights)
            wide, tall = levels[slot, 0, 1] * scale * pixel, levels[slot, 0, 2] * scale * pixel
            du, dv = _mix(e0, e1, e2, us), _mix(e0, e1, e2, vs)
            ux, uy = (du[0] - u * plane[0]) * wide, (du[1] - u * plane[1]) * wide
            vx, vy = (dv[0] - v * plane[0]) * tall, (dv[1] - v * plane[1]) * tall
            # The pixel's area in texels, but at least half its long side: sharp on slopes, with little shimmer.
            footprint = max(abs(ux * vy - uy * vx), 0.25 * max(ux * ux + vx * vx, uy * uy + vy * vy))
            wrap = m[scene.WRAP], m[scene.WRAP + 1], m[scene.NEAREST]
            texel = _sample(texels, levels, slot, wrap, u, v, footprint)
            if slot == BUMP:
                strength = factors[material, scene.NORMAL_SCALE]
                tilt = (2 * texel[0] - 1) * strength, (2 * texel[1] - 1) * strength, 2 * texel[2] - 1
                normal = _bumped(normal, a, b, c, us, vs, tilt)
            else:
                for k in range(4):
                    values[4 * slot + k] *= texel[k]

        roughness, metallic = _saturate(values[scene.ROUGHNESS]), _saturate(values[scene.METALLIC])
        diffuse, reflected, edge = _light(normal, roughness)
        coat = 0.04 - 0.02 * roughness  # a non-metal's white reflection
        coat += (1 - coat) * edge
        gain = (1 - metallic) * (1 - coat) * diffuse + metallic * (1 - edge) * reflected
        sheen = ((1 - metallic) * coat + metallic * edge) * reflected
        unlit = factors[material, scene.UNLIT] != 0
        for k in range(3):
            base = _saturate(values[4 * BASE + k] * _dot(_column(attributes, corners, scene.COLOR + k), weights))
            colors[f, k] = base if unlit else _saturate(base * gain + sheen + values[scene.EMISSIVE + k])
        alpha, mode = 1.0, factors[material, scene.ALPHA_MODE]
        if mode != scene.OPAQUE:
            alpha = _saturate(values[3] * _dot(_column(attributes, corners, scene.COLOR + 3), weights))
            if mode == scene.MASK:
                alpha = 1.0 if alpha >= factors[material, scene.CUTOFF] - 1e-6 else 0.0
        colors[f, 3] = alpha
