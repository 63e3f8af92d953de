"""Samples a material's maps at a batch of fragments, from their mip levels."""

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
    when,
    where,
)
from edithero_data.mesh.material import CLAMP, MIRROR
from edithero_data.mesh.srgb import CURVE
from edithero_data.render.raster import packing, surface
from edithero_data.render.raster.surface import (
    LANES,
    Batch,
    cross,
    dot,
    mix,
    names,
    saturate,
    scaled,
    unit,
)
from edithero_data.render.raster.textures import LEVELS


def sample(batch: Batch, sampler: list[Value], addresses: Memory, colour: Value, alpha: Value) -> None:
    """Fill the rows `texel` with linear RGBA: a bilinear sample of one mip level, blended with one of the next.

    Unless `alpha` is wanted, it is 0. The rows `us` and `vs` get the corners' texture coordinates.
    """
    modes, blends = (sampler[packing.WRAP], sampler[packing.WRAP + 1]), Variable(constant([False] * LANES, bool))
    for i in batch.steps():
        uvs = batch.attributes(i, sampler[packing.UV_COLUMN].to(np.int64), 2)
        for name, matrix, mode in zip("uv", (sampler[:3], sampler[3:6]), modes):
            corners = [dot((*uv, 1.0), matrix) for uv in uvs]
            batch.put(i, names(name + "s"), corners)
            batch.put(i, name, [_wrap(dot(corners, batch.get(i, names("weight"))), mode)])
    for i in batch.steps():
        level, shrink, coarse, sharp = _choose_level(batch, i, sampler, colour)
        batch.put(i, "level shrink coarse sharp", (level, shrink, coarse, sharp.to(np.int64)))
        batch.put(i, names("texel", 4), [constant([0] * LANES, np.float64)] * 4)
        blends.value |= coarse > 0
    for step in loop(0, 1 + blends.value.any().to(np.int64)):
        for i in batch.steps():
            u, v, shrink, sharp = batch.get(i, "u v shrink sharp")
            sides = (sampler[side] * where(step == 0, 1.0, 0.5) * shrink for side in (packing.WIDTH, packing.HEIGHT))
            width, height = (maximum(side.apply("floor"), 1.0) for side in sides)
            left, right, across = _taps(u, width, modes[0], sharp != 0)
            top, bottom, down = _taps(v, height, modes[1], sharp != 0)
            places = [y * width.to(np.int32) + x for y in (top, bottom) for x in (left, right)]
            batch.put(i, f"{names('place', 4)} across down", (*places, across, down))
        for i in batch.steps(1):
            start = addresses[sampler[packing.PYRAMID].to(np.int64) * LEVELS + batch.get(i, "level", 0)[0] + step]
            taps = [
                at_addresses(start + 4 * place.to(np.int64), np.int32) for place in batch.get(i, names("place", 4), 0)
            ]
            batch.put(i, names("tap", 4), taps)
        for i in batch.steps(surface.FLOAT32_LANES):
            *taps, across, down, coarse = batch.get(i, f"{names('tap', 4)} across down coarse", surface.FLOAT32_LANES)
            share = where(step == 0, 1 - coarse, coarse)
            for k in range(4):
                with when(alpha if k == 3 else constant(True, bool)):
                    values = [Variable((tap >> 8 * k & 255).to(np.float32) * (1 / 255)) for tap in taps]
                    with when(colour & (k < 3)):
                        for value in values:
                            value.value = _decoded(value.value)
                    a, b, c, d = (value.value for value in values)
                    upper, lower = a + across * (b - a), c + across * (d - c)
                    (texel,) = batch.get(i, f"texel{k}", surface.FLOAT32_LANES)
                    batch.put(i, f"texel{k}", [texel + share * (upper + down * (lower - upper)).to(np.float64)])


def _choose_level(batch: Batch, i: Value, sampler: list[Value], colour: Value) -> tuple[Value, ...]:
    """The mip level, its size over the image's, the share of the next level, and whether to skip interpolation."""
    us, vs, *changes = (batch.get(i, names(name)) for name in ("us", "vs", "right", "below"))
    ux, uy = (dot(us, change) * sampler[packing.WIDTH] for change in changes)
    vx, vy = (dot(vs, change) * sampler[packing.HEIGHT] for change in changes)
    # The pixel's area in texels, but at least half its long side squared: sharp on slopes, with little shimmer.
    area = maximum(abs(ux * vy - uy * vx), 0.25 * maximum(ux * ux + vx * vx, uy * uy + vy * vy))
    sharp = (area <= 1) & (sampler[packing.NEAREST] != 0)
    # Colours blend two levels. Roughness and normals take the nearest, where a seam does not show.
    area = area * where(colour, 1.0, 2.0)
    exponent = (where(area >= 1, area, 1).view(np.int64) >> 52) - 1023
    level = minimum(exponent >> 1, LEVELS - 2)
    shrink = (1023 - level << 52).view(np.float64)
    return level, shrink, where(colour, saturate((area * shrink * shrink - 1) * (1 / 3)), 0), sharp


def _wrap(position: Value, mode: Value) -> Value:
    """A texture coordinate, brought within 0 to 1."""
    mirrored = 1 - abs(position - 2 * (position * 0.5).apply("floor") - 1)
    return saturate(where(mode == CLAMP, position, where(mode == MIRROR, mirrored, position - position.apply("floor"))))


def _taps(position: Value, size: Value, mode: Value, sharp: Value) -> tuple[Value, Value, Value]:
    """The two texels either side of a wrapped coordinate, and the weight of the second."""
    position = position * size + 0.5
    whole = position.apply("floor")
    weight = where(sharp, (position - whole + 0.5).apply("floor"), position - whole).to(np.float32)
    second, last, repeats = whole.to(np.int32), size.to(np.int32) - 1, (mode != CLAMP) & (mode != MIRROR)
    before, after = where(repeats, last, 0), where(repeats, 0, last)
    return where(second >= 1, second - 1, before), where(second <= last, second, after), weight


def _decoded(value: Value) -> Value:
    light = CURVE[0]
    for coefficient in CURVE[1:]:
        light = light * value + coefficient
    return where(value > 0.04045, light, value * (1 / 12.92))


def bump(batch: Batch, strength: Value) -> None:
    """Tilt normals by the sampled texels, in the frame that the texture coordinates give. Green points up the image."""
    for i in batch.steps():
        a, b, c, us, vs, normal, texel = (batch.get(i, names(name)) for name in (*"abc", "us", "vs", "normal", "texel"))
        sign = where((us[1] - us[0]) * (vs[2] - vs[0]) > (us[2] - us[0]) * (vs[1] - vs[0]), 1.0, -1.0)
        along_u = mix(a, b, c, scaled((vs[1] - vs[2], vs[2] - vs[0], vs[0] - vs[1]), sign))
        against_v = mix(a, b, c, scaled((us[1] - us[2], us[2] - us[0], us[0] - us[1]), sign))
        up = unit(cross(normal, along_u))
        right = cross(up, normal)
        up = scaled(up, where(dot(up, against_v) > 0, 1.0, -1.0))
        tilt = (2 * texel[0] - 1) * strength, (2 * texel[1] - 1) * strength, 2 * texel[2] - 1
        batch.put(i, names("normal"), unit(mix(right, up, normal, tilt)))
