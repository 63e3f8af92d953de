"""Colours fragments: glTF's metallic-roughness materials in a soft, white studio that turns with the camera.

Only +, -, *, / and square roots are used, so the pixels are the same on every machine.
"""

import numpy as np

from edithero_data.core.vectors import Memory, Value, Variable, constant, loop, repeat, vector_kernel, when, where
from edithero_data.render.raster import maps, packing, surface
from edithero_data.render.raster.surface import BATCH, LANES, Batch, Vector, dot, mix, names, saturate
from edithero_data.render.raster.textures import BASE, BUMP, GLOW, MAPS

# A white surface stays below full white, so it shows against a white page; nothing is dark, so metals never go black.
AMBIENT = 0.13
KEY, KEY_POWER = (-0.6, -0.64, -0.48), 0.76  # towards a large light above the camera's left shoulder
FILL, FILL_POWER = (0.6, 0.0, -0.8), 0.16


def _diffuse(normal: Vector) -> Value:
    key, fill = 0.5 + 0.5 * dot(normal, KEY), 0.5 + 0.5 * dot(normal, FILL)
    return AMBIENT + KEY_POWER * key * key + FILL_POWER * fill * fill


def _reflection(normal: Vector, roughness: Value, diffuse: Value) -> tuple[Value, Value]:
    """Reflected light, and the Fresnel weight that turns a reflection white at grazing angles."""
    facing = saturate(-normal[2])
    mirror = 2 * facing * normal[0], 2 * facing * normal[1], 2 * facing * normal[2] + 1
    key, fill = saturate(0.5 + 0.5 * dot(mirror, KEY)), saturate(0.5 + 0.5 * dot(mirror, FILL))
    key, fill = key * key * key, fill * fill * fill
    key, fill = key * key, fill * fill
    sharp = 1.8 * AMBIENT + KEY_POWER * key * (0.8 + 1.2 * key * key) + 3 * FILL_POWER * fill
    # A fully rough metal is lit as a matte surface is, so glTF's default material looks as its exporter meant.
    gloss = 1 - roughness * roughness
    edge = (1 - facing) * (1 - facing)
    return diffuse + gloss * (sharp - diffuse), edge * edge * (1 - facing) * gloss * gloss


def _illuminate(look: list[Value], diffuse: Value, reflected: Value, edge: Value) -> list[Value]:
    """The colour that the camera sees, and the opacity. `look` holds a material's factors, times its maps."""
    roughness, metallic = saturate(look[packing.ROUGHNESS]), saturate(look[packing.METALLIC])
    coat = 0.04 - 0.02 * roughness  # a non-metal's white reflection
    coat += (1 - coat) * edge
    gain = (1 - metallic) * (1 - coat) * diffuse + metallic * (1 - edge) * reflected
    sheen = ((1 - metallic) * coat + metallic * edge) * reflected
    *base, alpha = map(saturate, look[:4])
    lit = [saturate(base[k] * gain + sheen + look[packing.EMISSIVE + k]) for k in range(3)]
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
    smooth: Value,
    factors: Memory,
    samplers: Memory,
    addresses: Memory,
    colors: Memory,
) -> None:
    """Write the fragments' linear RGBA. `order` and `groups` are as `fragments.group` leaves them."""
    look, start = Memory.scratch(packing.NORMAL_SCALE * BATCH, np.float64), Variable(constant(0, np.int64))
    for group in loop(0, groups.shape[0]):
        material, end = groups[2 * group].to(np.int64), groups[2 * group + 1].to(np.int64)
        plain = [factors[material * packing.FACTORS + k] for k in range(packing.FACTORS)]
        first_sampler = material * len(MAPS) * packing.SAMPLER
        columns = [first_sampler + slot * packing.SAMPLER + packing.UV_COLUMN for slot in range(len(MAPS))]
        mapped = (samplers[columns] != 0).any()
        for first in loop(start.value, end, BATCH):
            batch = Batch(first, end, order, triangles, spots, faces, vertices)
            surface.locate(batch, camera, mapped, smooth)
            for i in batch.steps():
                for k in range(packing.NORMAL_SCALE):
                    look[k * BATCH + i] = repeat(plain[k], LANES)
                with when(colored):
                    a, b, c = batch.attributes(i, packing.COLOR, 4)
                    for k, tint in enumerate(mix(a, b, c, batch.get(i, names("weight")))):
                        look[k * BATCH + i] = plain[k] * tint
            for slot in loop(0, len(MAPS)):
                sampler = [samplers[first_sampler + slot * packing.SAMPLER + k] for k in range(packing.SAMPLER)]
                with when(sampler[packing.UV_COLUMN] != 0):
                    translucent = (slot == BASE) & (plain[packing.ALPHA_MODE] != packing.OPAQUE)
                    maps.sample(batch, sampler, addresses, (slot == BASE) | (slot == GLOW), translucent)
                    with when(slot == BUMP):
                        maps.bump(batch, plain[packing.NORMAL_SCALE])
                    with when(slot != BUMP):
                        for i in batch.steps():
                            for k, texel in enumerate(batch.get(i, names("texel", 4))):
                                at = (4 * slot + k) * BATCH + i
                                look[at] = look.load(at, LANES) * texel
            for i in batch.steps():
                normal, roughness = batch.get(i, names("normal")), look.load(packing.ROUGHNESS * BATCH + i, LANES)
                diffuse = _diffuse(normal)
                batch.put(i, "diffuse reflected edge", (diffuse, diffuse, constant([0] * LANES, np.float64)))
                with when((~(roughness >= 1)).any()):
                    batch.put(i, "reflected edge", _reflection(normal, saturate(roughness), diffuse))
            for i in batch.steps():
                varying = [look.load(k * BATCH + i, LANES) for k in range(packing.NORMAL_SCALE)]
                light = batch.get(i, "diffuse reflected edge")
                batch.write(i, colors, _illuminate(varying + plain[packing.NORMAL_SCALE :], *light))
        start.value = end
