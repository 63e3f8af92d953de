"""Colours fragments: glTF's metallic-roughness materials in a soft, white studio that turns with the camera.

Vectors are in the camera's frame (x right, y down, z ahead). Only +, -, *, / and square roots are used, so the
pixels are the same on every machine. Each value here holds 16 fragments of one material.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from edithero_data.core.vectors import (
    Memory,
    Value,
    Variable,
    at_addresses,
    constant,
    loop,
    maximum,
    minimum,
    repeat,
    vector_kernel,
    when,
    where,
)
from edithero_data.mesh.material import CLAMP, MIRROR
from edithero_data.render.raster import packing
from edithero_data.render.raster.fragments import COVERED, X_SHIFT, Y_SHIFT
from edithero_data.render.raster.textures import BASE, BUMP, GLOW, LEVELS, MAPS
from edithero_data.render.raster.visibility import MAX_SIZE, SAMPLE_X

Vector = Sequence[Any]  # three values or numbers

# A white surface stays below full white, so it shows against a white page; nothing is dark, so metals never go black.
AMBIENT = 0.13
KEY, KEY_POWER = (-0.6, -0.64, -0.48), 0.76  # towards a large light above the camera's left shoulder
FILL, FILL_POWER = (0.6, 0.0, -0.8), 0.16

# The mean position of the covered samples lies inside the triangle, so attributes are never extrapolated.
_CENTROID = COVERED @ np.column_stack([SAMPLE_X, np.arange(0.125, 1, 0.25)]) / COVERED.sum(1).clip(1)[:, None]

# The sRGB curve above its linear foot, to a hundredth of an 8-bit level. Unlike a table, it can be vectorized.
_SRGB = np.array([-0.0852747, 0.3164398, -0.5335103, 0.7679535, 0.4990884, 0.0343995, 0.0008751], np.float32)

_LANES, _AHEAD = 16, 128  # fragments in a block, and whose vertices are fetched together


def _dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _scaled(a: Vector, factor: Value) -> Vector:
    return [value * factor for value in a]


def _mix(a: Vector, b: Vector, c: Vector, weights: Vector) -> Vector:
    return [_dot(values, weights) for values in zip(a, b, c)]


def _unit(a: Vector) -> Vector:
    return _scaled(a, 1 / (_dot(a, a) + 1e-300).apply("sqrt"))


def _saturate(value: Value) -> Value:
    value = where(value > 0, value, 0)  # NaN too
    return where(value < 1, value, 1)


def _blocks(
    start: Value, stop: Value, order: Memory | None, triangles: Memory, faces: Memory, vertices: Memory
) -> Iterator[tuple[list[Value], Callable[[int, int], Value]]]:
    """Loop over `order[start:stop]`. Gives a block's fragments, and where the vertex at a lane's corner starts.

    Vertices lie scattered in memory. Asking for those of many blocks first lets the processor fetch them side by side.
    """
    width, starts = vertices.shape[1], Memory.scratch(4 * _AHEAD, np.int64)

    def read(block: Value, lane: int, column: int) -> Value:
        return starts[4 * block + (4 * lane + column)]

    for first in loop(start, stop, _AHEAD):
        count = minimum(stop - first, _AHEAD)
        for i in loop(0, count + _LANES - 1 & -_LANES):
            row = first + minimum(i, count - 1)
            starts[4 * i + 3] = row = row if order is None else order[row].to(np.int64)
            for k in range(3):
                starts[4 * i + k] = at = faces[3 * triangles[row].to(np.int64) + k].to(np.int64) * width
                vertices.prefetch(at)
                vertices.prefetch(at + width - 1)
        for i in loop(0, count, _LANES):
            yield [read(i, lane, 3) for lane in range(_LANES)], partial(read, i)


class _Surface:
    """Where each fragment's ray meets its triangle. The weights are perspective-correct, even if it was clipped."""

    def __init__(
        self, rows: list[Value], start: Callable[[int, int], Value], spots: Memory, vertices: Memory, camera: Memory
    ) -> None:
        """`camera` holds its (4, 3) frame, the size of a pixel at depth 1, and half the image's size."""
        self._vertices, self._start = vertices, start
        *frame, eye = ([camera[3 * row + k] for k in range(3)] for row in range(4))
        pixel, half = camera[12], camera[13]
        given = self.attributes(0, 8)
        self.corners = a, b, c = [[_dot([p - e for p, e in zip(v, eye)], axis) for axis in frame] for v in given]

        spot = spots[rows]
        within = Memory.table(_CENTROID).columns([2 * (spots[row] & 15) for row in rows], 2)
        place = (spot >> X_SHIFT & MAX_SIZE - 1, spot >> Y_SHIFT)
        ray = *((whole.to(np.float64) + part - half) * pixel for whole, part in zip(place, within)), 1.0
        edges = _cross(b, c), _cross(c, a), _cross(a, b)
        plane = [x + y + z for x, y, z in zip(*edges)]
        scale = 1 / _dot(plane, ray)
        self.weights = [_dot(edge, ray) * scale for edge in edges]
        self._edges, self._plane, self._step = edges, plane, scale * pixel

        mean = [_dot(values, self.weights) for values in list(zip(*given))[packing.NORMAL : packing.COLOR]]
        normal = [_dot(mean, axis) for axis in frame]
        smooth = _dot(normal, normal) > 1e-12
        normal = [where(smooth, n, flat) for n, flat in zip(normal, plane)]
        # Surfaces are two-sided: whatever the winding, the normal leaves the side that the camera sees.
        self.normal = _scaled(_unit(normal), where(_dot(normal, plane) * scale > 0, -1.0, 1.0))

    def attributes(self, column: Any, count: int) -> list[list[Value]]:
        """For each corner, `count` columns of its vertex."""
        starts = [[self._start(lane, k) + column for lane in range(_LANES)] for k in range(3)]
        return [[value.to(np.float64) for value in self._vertices.columns(rows, count)] for rows in starts]

    def change(self, axis: int) -> Vector:
        """Of the weights, from one pixel to the next."""
        return [(e[axis] - w * self._plane[axis]) * self._step for e, w in zip(self._edges, self.weights)]


def _choose_level(surface: _Surface, us: Vector, vs: Vector, sampler: list[Value], colour: Value) -> tuple[Value, ...]:
    """The mip level, its size over the image's, the share of the next level, and whether to skip interpolation."""
    ux, uy = (_dot(us, surface.change(axis)) * sampler[packing.WIDTH] for axis in range(2))
    vx, vy = (_dot(vs, surface.change(axis)) * sampler[packing.HEIGHT] for axis in range(2))
    # The pixel's area in texels, but at least half its long side squared: sharp on slopes, with little shimmer.
    area = maximum(abs(ux * vy - uy * vx), 0.25 * maximum(ux * ux + vx * vx, uy * uy + vy * vy))
    sharp = (area <= 1) & (sampler[packing.NEAREST] != 0)
    # Colours blend two levels. Roughness and normals take the nearest, where a seam does not show.
    area = area * where(colour, 1.0, 2.0)
    exponent = (where(area >= 1, area, 1).view(np.int64) >> 52) - 1023
    level = minimum(exponent >> 1, LEVELS - 2)
    shrink = (1023 - level << 52).view(np.float64)
    return level, shrink, where(colour, _saturate((area * shrink * shrink - 1) * (1 / 3)), 0), sharp


def _wrap(position: Value, mode: Value) -> Value:
    """A texture coordinate, brought within 0 to 1."""
    mirrored = 1 - abs(position - 2 * (position * 0.5).apply("floor") - 1)
    return _saturate(
        where(mode == CLAMP, position, where(mode == MIRROR, mirrored, position - position.apply("floor")))
    )


def _taps(position: Value, size: Value, mode: Value, sharp: Value) -> tuple[Value, Value, Value]:
    """The two texels either side of a wrapped coordinate, and the weight of the second."""
    position = position * size + 0.5
    whole = position.apply("floor")
    weight = where(sharp, (position - whole + 0.5).apply("floor"), position - whole).to(np.float32)
    second, last, repeats = whole.to(np.int32), size.to(np.int32) - 1, (mode != CLAMP) & (mode != MIRROR)
    before, after = where(repeats, last, 0), where(repeats, 0, last)
    return where(second >= 1, second - 1, before), where(second <= last, second, after), weight


def _decoded(value: Value) -> Value:
    light = _SRGB[0]
    for coefficient in _SRGB[1:]:
        light = light * value + coefficient
    return where(value > 0.04045, light, value * (1 / 12.92))


def _sample(
    surface: _Surface, us: Vector, vs: Vector, sampler: list[Value], addresses: Memory, colour: Value
) -> list[Value]:
    """The linear RGBA of a map: a bilinear sample of each fragment's mip level, blended with one of the next."""
    level, shrink, coarse, sharp = _choose_level(surface, us, vs, sampler, colour)
    modes = sampler[packing.WRAP], sampler[packing.WRAP + 1]
    u, v = (_wrap(_dot(values, surface.weights), mode) for values, mode in zip((us, vs), modes))
    rows = sampler[packing.PYRAMID].to(np.int64) * LEVELS + level
    texel = [Variable(constant([0] * _LANES, np.float64)) for _ in range(4)]
    for step in loop(0, 1 + (coarse > 0).any().to(np.int64)):
        sides = (sampler[side] * where(step == 0, 1.0, 0.5) * shrink for side in (packing.WIDTH, packing.HEIGHT))
        width, height = (maximum(side.apply("floor"), 1.0) for side in sides)
        (left, right, across), (top, bottom, down) = _taps(u, width, modes[0], sharp), _taps(v, height, modes[1], sharp)
        starts = addresses[rows + step]
        places = [y * width.to(np.int32) + x for y in (top, bottom) for x in (left, right)]
        taps = [at_addresses(starts + 4 * place.to(np.int64), np.int32) for place in places]
        share = where(step == 0, 1 - coarse, coarse)
        for k in range(4):
            values = [Variable((tap >> 8 * k & 255).to(np.float32) * (1 / 255)) for tap in taps]
            if k < 3:
                with when(colour):
                    for value in values:
                        value.value = _decoded(value.value)
            a, b, c, d = (value.value for value in values)
            upper, lower = a + across * (b - a), c + across * (d - c)
            texel[k].value += share * (upper + down * (lower - upper)).to(np.float64)
    return [channel.value for channel in texel]


def _bumped(surface: _Surface, us: Vector, vs: Vector, texel: Vector, strength: Value) -> Vector:
    """Tilt normals in the frame that the triangle's texture coordinates give. Green points up the image."""
    (a, b, c), normal = surface.corners, surface.normal
    sign = where((us[1] - us[0]) * (vs[2] - vs[0]) > (us[2] - us[0]) * (vs[1] - vs[0]), 1.0, -1.0)
    along_u = _mix(a, b, c, _scaled((vs[1] - vs[2], vs[2] - vs[0], vs[0] - vs[1]), sign))
    against_v = _mix(a, b, c, _scaled((us[1] - us[2], us[2] - us[0], us[0] - us[1]), sign))
    up = _unit(_cross(normal, along_u))
    right = _cross(up, normal)
    up = _scaled(up, where(_dot(up, against_v) > 0, 1.0, -1.0))
    tilt = (2 * texel[0] - 1) * strength, (2 * texel[1] - 1) * strength, 2 * texel[2] - 1
    return _unit(_mix(right, up, normal, tilt))


def _light(normal: Vector, roughness: Value) -> Vector:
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


def _illuminate(normal: Vector, look: list[Value]) -> list[Value]:
    """The colour that the camera sees, and the opacity. `look` holds a material's factors, times its maps."""
    roughness, metallic = _saturate(look[packing.ROUGHNESS]), _saturate(look[packing.METALLIC])
    diffuse, reflected, edge = _light(normal, roughness)
    coat = 0.04 - 0.02 * roughness  # a non-metal's white reflection
    coat += (1 - coat) * edge
    gain = (1 - metallic) * (1 - coat) * diffuse + metallic * (1 - edge) * reflected
    sheen = ((1 - metallic) * coat + metallic * edge) * reflected
    *base, alpha = map(_saturate, look[:4])
    lit = [_saturate(base[k] * gain + sheen + look[packing.EMISSIVE + k]) for k in range(3)]
    mode = look[packing.ALPHA_MODE]
    kept = (alpha >= look[packing.CUTOFF] - 1e-6) | (mode == packing.OPAQUE)
    opacity = where(mode == packing.BLEND, alpha, where(kept, 1.0, 0.0))
    return [*(where(look[packing.UNLIT] != 0, base[k], lit[k]) for k in range(3)), opacity]


@vector_kernel
def shade(
    order: Memory,
    groups: Memory,
    triangles: Memory,
    spots: Memory,
    faces: Memory,
    vertices: Memory,
    camera: Memory,
    colored: Value,
    factors: Memory,
    samplers: Memory,
    addresses: Memory,
    colors: Memory,
) -> None:
    """Write the fragments' linear RGBA. `order` and `groups` are as `fragments.group` leaves them."""
    look, start = Memory.scratch(packing.NORMAL_SCALE * _LANES, np.float64), Variable(constant(0, np.int64))
    for group in loop(0, groups.shape[0]):
        material, end = groups[2 * group].to(np.int64), groups[2 * group + 1].to(np.int64)
        plain = [factors[material * packing.FACTORS + k] for k in range(packing.FACTORS)]
        for rows, starts in _blocks(start.value, end, order, triangles, faces, vertices):
            surface = _Surface(rows, starts, spots, vertices, camera)
            normal = [Variable(value) for value in surface.normal]
            for k in range(packing.NORMAL_SCALE):
                look[k * _LANES] = repeat(plain[k], _LANES)
            with when(colored):
                for k, tints in enumerate(zip(*surface.attributes(packing.COLOR, 4))):
                    look[k * _LANES] = plain[k] * _dot(tints, surface.weights)
            for slot in loop(0, len(MAPS)):
                sampler = [
                    samplers[(material * len(MAPS) + slot) * packing.SAMPLER + k] for k in range(packing.SAMPLER)
                ]
                with when(sampler[packing.UV_COLUMN] != 0):
                    uvs = surface.attributes(sampler[packing.UV_COLUMN].to(np.int64), 2)
                    us, vs = ([_dot((*uv, 1.0), matrix) for uv in uvs] for matrix in (sampler[:3], sampler[3:6]))
                    texel = _sample(surface, us, vs, sampler, addresses, (slot == BASE) | (slot == GLOW))
                    with when(slot == BUMP):
                        for held, value in zip(normal, _bumped(surface, us, vs, texel, plain[packing.NORMAL_SCALE])):
                            held.value = value
                    with when(slot != BUMP):
                        for k in range(4):
                            look[(4 * slot + k) * _LANES] = look.load((4 * slot + k) * _LANES, _LANES) * texel[k]
            mapped = [look.load(k * _LANES, _LANES) for k in range(packing.NORMAL_SCALE)]
            color = _illuminate([held.value for held in normal], mapped + plain[packing.NORMAL_SCALE :])
            colors.set_columns([4 * row for row in rows], [value.to(np.float32) for value in color])
        start.value = end


@vector_kernel
def find_normals(
    triangles: Memory, spots: Memory, faces: Memory, vertices: Memory, camera: Memory, normals: Memory
) -> None:
    """Write the fragments' unit normals, before any normal map, into the first three of four columns."""
    for rows, starts in _blocks(constant(0, np.int64), triangles.shape[0], None, triangles, faces, vertices):
        x, y, z = (value.to(np.float32) for value in _Surface(rows, starts, spots, vertices, camera).normal)
        normals.set_columns([4 * row for row in rows], [x, y, z, z])
