"""Pictures that tile. Each pattern takes a random generator and sRGB colours, and returns (SIZE, SIZE, 3) floats."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

SIZE = 128  # a repeat rarely covers more pixels than this in a 420-pixel view
Colour = np.ndarray  # (3,) sRGB from 0 to 255
Field = np.ndarray  # (SIZE, SIZE)
V, U = (np.mgrid[:SIZE, :SIZE] + 0.5) / SIZE  # down and across, from 0 to 1


def draw(pattern: Callable[..., np.ndarray], colours: Sequence[str], seed: int) -> np.ndarray:
    """Run a pattern with colours such as "#c04030", giving (SIZE, SIZE, 3) uint8 pixels."""
    values = [np.array(list(bytes.fromhex(colour[1:])), np.float64) for colour in colours]
    return np.rint(pattern(np.random.default_rng(seed), *values)).clip(0, 255).astype(np.uint8)


def noise(rng: Generator, across: int, down: int | None = None, octaves: int = 1) -> Field:
    """Smooth noise with this many bumps each way, mean 0 and standard deviation 1."""
    total = np.zeros((SIZE, SIZE))
    for octave in range(octaves):
        layer = rng.random((min((down or across) << octave, SIZE), min(across << octave, SIZE)))
        for _ in range(2):  # stretch the rows, then the columns
            position = np.arange(SIZE) * len(layer) / SIZE
            cell, blend = position.astype(int), _step(position % 1, 0, 1)[:, None]
            layer = (layer[cell] * (1 - blend) + layer[(cell + 1) % len(layer)] * blend).T
        total += layer * 0.55**octave
    return (total - total.mean()) / total.std()


def _cells(rng: Generator, count: int) -> tuple[Field, Field, Field]:
    """Voronoi cells, `count` each way: distance to the centre and to the wall in cell widths, and a random tone."""
    x, y, tone = rng.random((3, count, count))
    steps = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)])[:, :, None, None]
    rows, columns = (V[:, :1] * count).astype(int) + steps[:, 0], (U[:1] * count).astype(int) + steps[:, 1]
    cell = rows % count * count + columns % count
    dx, dy = columns + 0.15 + 0.7 * x.take(cell) - U * count, rows + 0.15 + 0.7 * y.take(cell) - V * count
    distance = np.sqrt(dx * dx + dy * dy)
    nearest, second = np.sort(distance, 0)[:2]
    return nearest, second - nearest, tone.take(np.take_along_axis(cell, distance.argmin(0)[None], 0)[0])


def _courses(rng: Generator, across: int, down: int, stagger: float) -> tuple[Field, Field, Field]:
    """Rows of blocks: position across and down each block from -0.5 to 0.5, and each block's random tone."""
    row, y = np.divmod(V * down, 1)
    column, x = np.divmod(U * across + row * stagger, 1)
    return x - 0.5, y - 0.5, rng.random((down, across))[row.astype(int), column.astype(int) % across]


def _step(value: np.ndarray, low: float, high: float) -> np.ndarray:
    t = ((value - low) / (high - low)).clip(0, 1)
    return t * t * (3 - 2 * t)


def _zigzag(value: Field) -> Field:
    """0 at whole numbers and 1 halfway between them."""
    return 1 - np.abs(value % 1 * 2 - 1)


def _mix(a: np.ndarray, b: np.ndarray, amount: Field) -> np.ndarray:
    return a + (b - a) * amount.clip(0, 1)[..., None]


def _shade(picture: np.ndarray, change: Field) -> np.ndarray:
    return picture * (1 + change)[..., None]


def grain(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    rings = (V * 9 + 0.55 * noise(rng, 2, 4, octaves=2)) % 1
    return _mix(light, dark, 0.15 + 0.6 * rings**3 + 0.13 * noise(rng, 4, 64) + 0.1 * noise(rng, 2, 6))


def planks(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    x, y, tone = _courses(rng, 1, 6, 1 / 3)
    joint = np.maximum(_step(np.abs(y), 0.42, 0.5), _step(np.abs(x), 0.485, 0.5))
    return _shade(grain(rng, light, dark), 0.22 * (tone - 0.5) - 0.5 * joint)


def knotty_planks(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    knots = 1 - _step(_cells(rng, 3)[0], 0.03, 0.1)
    return _mix(planks(rng, light, dark), dark * 0.6, knots)


def basket(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    x, y, tone = _courses(rng, 4, 16, 0.5)
    return _mix(light, dark, 3.2 * x * x + 9 * y**4 + 0.25 * (tone - 0.5) + 0.05 * noise(rng, 8, 64))


def brushed(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    sheen = _step(_zigzag(U + V + 0.04 * noise(rng, 2)), 0, 1)
    return _mix(light, dark, 0.15 + 0.55 * sheen + 0.13 * noise(rng, 3, 128))


def hammered(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    centre, _, tone = _cells(rng, 9)
    return _mix(light, dark, 1.1 * centre**2 + 0.25 * tone + 0.08 * noise(rng, 3))


def riveted(rng: Generator, plate: Colour, rivet: Colour) -> np.ndarray:
    x, y, tone = _courses(rng, 2, 2, 0)
    edge = np.maximum(np.abs(x), np.abs(y))
    heads = (1 - _step(np.hypot(U * 10 % 1 - 0.5, V * 10 % 1 - 0.5), 0.14, 0.26)) * (edge > 0.3)
    sheet = _shade(plate, 0.25 * (tone - 0.5) + 0.06 * noise(rng, 6, octaves=3) - 0.6 * _step(edge, 0.47, 0.5))
    return _mix(sheet, rivet, heads)


def corroded(rng: Generator, metal: Colour, bloom: Colour, crust: Colour) -> np.ndarray:
    stain = _mix(bloom, crust, 0.45 + 0.28 * noise(rng, 7, octaves=4))
    return _shade(_mix(metal, stain, _step(noise(rng, 4, octaves=5), -1.1, -0.2)), 0.04 * noise(rng, 64))


def marble(rng: Generator, body: Colour, vein: Colour) -> np.ndarray:
    bold = (1 - _zigzag(2 * U + V + 0.2 * noise(rng, 3, octaves=4))) ** 9
    fine = (1 - _zigzag(U - 3 * V + 0.3 * noise(rng, 3, octaves=4))) ** 18
    return _mix(body, vein, 0.7 * bold + 0.35 * fine + 0.06 + 0.05 * noise(rng, 4, octaves=3))


def granite(rng: Generator, body: Colour, dark: Colour, light: Colour) -> np.ndarray:
    stone = _mix(_shade(body, 0.05 * noise(rng, 12)), light, _step(noise(rng, 32, octaves=2), 0.6, 1.3))
    return _mix(stone, dark, _step(noise(rng, 32, octaves=2), 0.9, 1.5))


def strata(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    rows = (V + 0.025 * noise(rng, 3, 2, octaves=2)) * SIZE
    bands = noise(rng, 1, 9, octaves=3)[rows.astype(int) % SIZE, 0]
    return _mix(light, dark, 0.42 + 0.27 * bands + 0.06 * noise(rng, 64))


def bricks(rng: Generator, light: Colour, dark: Colour, mortar: Colour) -> np.ndarray:
    x, y, tone = _courses(rng, 3, 8, 0.5)
    joint = np.maximum(_step(np.abs(x), 0.46, 0.485), _step(np.abs(y), 0.39, 0.46))
    return _shade(_mix(_mix(light, dark, tone), mortar, joint), 0.05 * noise(rng, 24, octaves=2))


def cobbles(rng: Generator, light: Colour, dark: Colour, mortar: Colour) -> np.ndarray:
    _, wall, tone = _cells(rng, 5)
    stone = _shade(_mix(light, dark, tone), 0.04 * noise(rng, 24, octaves=2) + 0.15 * (_step(wall, 0, 0.4) - 1))
    return _mix(mortar, stone, _step(wall, 0.03, 0.13))


def mosaic(rng: Generator, light: Colour, dark: Colour, grout: Colour) -> np.ndarray:
    x, y, tone = _courses(rng, 8, 8, 0)
    return _mix(_mix(light, dark, tone + 0.2 * y), grout, _step(np.maximum(np.abs(x), np.abs(y)), 0.4, 0.49))


def shingles(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    x, y, tone = _courses(rng, 6, 6, 0.5)
    gap = np.maximum(_step(y + 6 * x**4, 0.36, 0.5), _step(np.abs(x), 0.44, 0.5))
    return _shade(_mix(light, dark, tone), 0.25 * y - 0.45 * gap + 0.025 * noise(rng, 32))


def twill(rng: Generator, warp: Colour, weft: Colour) -> np.ndarray:
    return _mix(warp, weft, 0.35 * _zigzag((U + V) * 24) + 0.09 * noise(rng, 128, 12) + 0.07 * noise(rng, 3, octaves=2))


def weave(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    return _mix(light, dark, 0.35 + 0.17 * noise(rng, 64, 6) + 0.17 * noise(rng, 6, 64))


def _threads(rng: Generator, picture: np.ndarray) -> np.ndarray:
    return _shade(picture, 0.015 * (noise(rng, 64, 6) + noise(rng, 6, 64)))


def tartan(rng: Generator, ground: Colour, band: Colour, line: Colour) -> np.ndarray:
    sett = _zigzag(2 * U)
    warp = _mix(_mix(ground, band, 1.0 * ((sett < 0.38) | (abs(sett - 0.53) < 0.04))), line, 1.0 * (sett > 0.96))
    return _threads(rng, (warp + warp.transpose(1, 0, 2)) / 2)


def gingham(rng: Generator, ground: Colour, band: Colour) -> np.ndarray:
    return _threads(rng, _mix(ground, band, 0.5 * (_zigzag(4 * U) < 0.5) + 0.5 * (_zigzag(4 * V) < 0.5)))


def quilted(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    puff = np.sqrt(_zigzag(3 * (U + V)) * _zigzag(3 * (U - V)))
    return _mix(dark, light, 0.1 + 0.9 * np.sqrt(puff) + 0.05 * noise(rng, 8, octaves=3))


def leather(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    creases = 1 - _step(_cells(rng, 20)[1], 0, 0.25)
    return _mix(light, dark, 0.28 + 0.3 * creases + 0.14 * noise(rng, 3, octaves=3))


def stripes(rng: Generator, first: Colour, second: Colour) -> np.ndarray:
    return _threads(rng, _mix(first, second, _step(_zigzag(4 * U), 0.45, 0.55)))


def hazard(rng: Generator, first: Colour, second: Colour) -> np.ndarray:
    return _shade(_mix(first, second, _step(_zigzag(3 * (U + V)), 0.45, 0.55)), 0.025 * noise(rng, 8, octaves=3))


def chequers(rng: Generator, first: Colour, second: Colour) -> np.ndarray:
    odd = (_zigzag(2 * U) < 0.5) != (_zigzag(2 * V) < 0.5)
    return _shade(_mix(first, second, 1.0 * odd), 0.015 * noise(rng, 8, octaves=3))


def dots(rng: Generator, ground: Colour, dot: Colour) -> np.ndarray:
    x, y, _ = _courses(rng, 4, 4, 0.5)
    return _threads(rng, _mix(dot, ground, _step(np.hypot(x, y), 0.2, 0.25)))


def camouflage(rng: Generator, ground: Colour, *patches: Colour) -> np.ndarray:
    picture = ground
    for layer, colour in enumerate(patches):
        picture = _mix(picture, colour, _step(noise(rng, 4, 6, octaves=3) - 0.25 * layer, 0.4, 0.52))
    return picture


def leopard(rng: Generator, coat: Colour, heart: Colour, rim: Colour) -> np.ndarray:
    centre = _cells(rng, 5)[0] + 0.035 * noise(rng, 16)
    fur = _mix(heart, _shade(coat, 0.04 * noise(rng, 6, octaves=4)), _step(centre, 0.2, 0.3))
    return _mix(fur, rim, (1 - _step(np.abs(centre - 0.27), 0.06, 0.1)) * _step(noise(rng, 16), -0.9, -0.5))


def enamel(rng: Generator, light: Colour, dark: Colour) -> np.ndarray:
    return _mix(light, dark, 0.4 + 0.18 * noise(rng, 3, octaves=3))


def chipped(rng: Generator, coat: Colour, primer: Colour, base: Colour) -> np.ndarray:
    wear = noise(rng, 6, octaves=4)
    painted = _shade(coat, 0.04 * noise(rng, 4, octaves=3))
    return _mix(_mix(painted, primer, _step(wear, 1.3, 1.4)), base, _step(wear, 1.6, 1.7))
