"""Library parts that are fixed to a host: wheels, heads, hats, aerials, and the pieces of buildings."""

from edithero_data.mesh import Primitive
from edithero_data.mesh.shapes import lathe, place
from edithero_data.sources.starter import palette
from edithero_data.sources.starter.catalogue import Part, prop
from edithero_data.sources.starter.kit import arc, around, ball, block, both, coat, hoop, plate, post, put, rod, spun

WHEEL_RADIUS, WHEEL_WIDTH = 0.5, 0.2  # wheels are centred on the origin, with their axle along X


def _tyre(inner: float, outer: float = WHEEL_RADIUS, width: float = WHEEL_WIDTH, bevel: float = 0.0) -> Primitive:
    half = width / 2
    profile = [
        (inner, -half),
        (outer - bevel, -half),
        (outer, bevel - half),
        (outer, half - bevel),
        (outer - bevel, half),
        (inner, half),
    ]
    return place(lathe(profile, 16, loop=True), turn=(0, 0, 90))


def _hub(radius: float, width: float = WHEEL_WIDTH, sides: int = 12) -> Primitive:
    return rod(radius, (-width / 2, 0, 0), (width / 2, 0, 0), sides=sides)


def _spokes(count: int, length: float, thickness: float) -> Part:
    return around(count, block(thickness, length, thickness), axis=0)


def _eyes(colour: str, radius: float, x: float, y: float, z: float) -> Part:
    return coat(colour, *both(rod(radius, (x, y, z - 0.03), (x, y, z + 0.02), sides=10)))


@prop("spoked wooden wheel")
def spoked_wheel() -> Part:
    return coat("light oak", _tyre(0.39, 0.47, 0.12), *_spokes(10, 0.4, 0.05)) + coat(
        palette.IRON, _tyre(0.47, width=0.13), _hub(0.1)
    )


@prop("black off-road wheel")
def off_road_wheel() -> Part:
    lugs = around(12, block(0.22, 0.07, 0.13, (0, 0.43, 0)), axis=0)
    return (
        coat(palette.BLACK, _tyre(0.26, 0.46, bevel=0.03), *lugs)
        + coat(palette.STEEL, _hub(0.27, 0.12, 16))
        + coat(palette.ORANGE, _hub(0.11))
    )


@prop("red iron wheel")
def iron_wheel() -> Part:
    return (
        coat("glossy red paint", _tyre(0.38, 0.46, 0.14), *_spokes(6, 0.4, 0.09))
        + coat(palette.STEEL, _tyre(0.46, width=0.16))
        + coat(palette.BRASS, _hub(0.12))
    )


@prop("solid plank wheel")
def plank_wheel() -> Part:
    battens = [block(0.18, 0.09, 0.7, (0, y, 0)) for y in (-0.27, 0.18)]
    return coat("weathered grey wood", _hub(WHEEL_RADIUS, 0.12, 16)) + coat(palette.BARK, *battens, _hub(0.09))


@prop("golden cog wheel")
def cog_wheel() -> Part:
    teeth = around(10, block(0.14, 0.12, 0.13, (0, 0.38, 0)), axis=0)
    return coat("polished gold", _tyre(0.28, 0.41, 0.16), *teeth, *_spokes(4, 0.3, 0.1), _hub(0.12))


@prop("whitewall wheel", "train")
def whitewall_wheel() -> Part:
    return (
        coat(palette.BLACK, _tyre(0.36, bevel=0.05))
        + coat(palette.WHITE, _tyre(0.22, 0.36))
        + coat(palette.STEEL, _hub(0.22, 0.18, 16))
    )


@prop("yellow tractor wheel", "train")
def tractor_wheel() -> Part:
    return coat(palette.BLACK, _tyre(0.3, 0.44), *around(9, block(0.2, 0.1, 0.1, (0, 0.4, 0)), axis=0)) + coat(
        palette.YELLOW, _hub(0.31, 0.1, 16), _hub(0.1)
    )


@prop("blue five-spoke wheel", "train")
def racing_wheel() -> Part:
    return coat(palette.BLACK, _tyre(0.37, bevel=0.025)) + coat(
        palette.BLUE, _tyre(0.32, 0.37, 0.18), *_spokes(5, 0.34, 0.11), _hub(0.1)
    )


@prop("square robot head")
def square_head() -> Part:
    teeth = [block(0.04, 0.06, 0.02, (x, 0.12, 0.2)) for x in (-0.09, -0.03, 0.03, 0.09)]
    ears = rod(0.07, (-0.29, 0.25, 0), (0.29, 0.25, 0), sides=10)
    shell = coat("brushed steel", block(0.48, 0.38, 0.4, (0, 0.06, 0), 0.04))
    return (
        shell
        + coat(palette.IRON, post(0.1, 0.06), ears, *teeth)
        + _eyes(palette.YELLOW, 0.065, 0.11, 0.3, 0.2)
        + _eyes(palette.BLACK, 0.028, 0.11, 0.3, 0.21)
    )


@prop("domed copper head")
def domed_head() -> Part:
    dome = spun((0.24, 0.06), *[(x, y + 0.24) for x, y in arc(0.24, 0, 75, 5)])
    lens = coat(palette.BLACK, rod(0.1, (0, 0.26, 0.18), (0, 0.26, 0.27), sides=12)) + coat(
        palette.GLASS, ball((0.07, 0.07, 0.03), (0, 0.26, 0.27))
    )
    return coat("hammered copper", dome) + coat(palette.IRON, post(0.1, 0.06), hoop(0.24, 0.02, (0, 0.09, 0))) + lens


@prop("television head")
def television_head() -> Part:
    smile = rod(0.014, *[(x, y + 0.27, 0.19) for x, y in arc(0.11, 210, 330, 5)], sides=4)
    case = coat("red mahogany", block(0.56, 0.4, 0.36, (0, 0.06, 0), 0.03))
    return (
        case
        + coat(palette.BLACK, post(0.1, 0.06), block(0.46, 0.3, 0.02, (0, 0.11, 0.175)))
        + coat("#6cf08a", smile)
        + _eyes("#6cf08a", 0.035, 0.1, 0.32, 0.175)
    )


@prop("pumpkin head")
def pumpkin_head() -> Part:
    lobes = around(7, ball((0.15, 0.21, 0.15), (0, 0.23, -0.125)))
    face = (
        *both(plate([(-0.05, 0), (0.05, 0), (0, 0.08)], 0.08, (0.1, 0.26, 0.22))),
        plate([(-0.14, 0.05), (-0.07, -0.02), (0.07, -0.02), (0.14, 0.05), (0, 0.025)], 0.08, (0, 0.15, 0.225)),
    )
    return (
        coat("bright orange paint", *lobes) + coat(palette.BLACK, *face) + coat(palette.PINE, post(0.1, 0.45, top=0.06))
    )


@prop("black top hat")
def top_hat() -> Part:
    felt = spun((0.27, 0), (0.27, 0.025), (0.16, 0.025), (0.18, 0.33))
    return coat(palette.BLACK, felt) + coat(palette.RED, post(0.168, 0.07, (0, 0.025, 0), 0.173, 14))


@prop("leather cowboy hat")
def cowboy_hat() -> Part:
    felt = spun((0.2, 0), (0.3, 0.02), (0.35, 0.08), (0.29, 0.04), (0.17, 0.03), (0.14, 0.23), (0.07, 0.2))
    return coat("brown leather", felt) + coat(palette.WHITE, hoop(0.165, 0.018, (0, 0.055, 0)))


@prop("purple wizard hat")
def wizard_hat() -> Part:
    cone = rod((0.18, 0.14, 0.07, 0.005), (0, 0.02, 0), (0, 0.12, 0), (0.01, 0.33, 0), (0.11, 0.5, 0), sides=12)
    return coat("quilted purple velvet", post(0.3, 0.02, sides=14), cone) + coat(
        palette.BRASS, hoop(0.17, 0.022, (0, 0.05, 0))
    )


@prop("tartan bobble hat")
def bobble_hat() -> Part:
    wool = place(spun(*arc(0.2, 0, 90, 5)), (0, 0.07, 0))
    return coat("red tartan", wool) + coat(palette.WHITE, post(0.215, 0.08, sides=14), ball(0.07, (0, 0.32, 0), 8))


@prop("straw hat")
def straw_hat() -> Part:
    straw = spun((0.33, 0), (0.18, 0.04), (0.16, 0.14), (0.09, 0.19))
    return coat("woven wicker", straw) + coat(palette.BLUE, post(0.185, 0.045, (0, 0.035, 0), 0.175, 14))


@prop("white dish antenna")
def dish_antenna() -> Part:
    dish = coat(palette.WHITE, spun((0.03, 0), (0.2, 0.05), (0.32, 0.15), (0.19, 0.07), (0.03, 0.03))) + coat(
        palette.RED, post(0.015, 0.26), ball(0.04, (0, 0.27, 0), 6)
    )
    return coat(palette.IRON, spun((0.12, 0), (0.04, 0.08), (0.035, 0.5), sides=8)) + put(
        dish, (0, 0.48, 0), (50, 0, 0)
    )


@prop("red ball-tipped antenna")
def ball_antenna() -> Part:
    rings = [post(radius, 0.03, (0, y, 0)) for radius, y in ((0.2, 0.3), (0.15, 0.42), (0.1, 0.54))]
    return coat(palette.STEEL, spun((0.12, 0), (0.03, 0.1), (0.025, 0.7), sides=8), *rings) + coat(
        palette.RED, ball(0.1, (0, 0.76, 0))
    )


@prop("brass crossbar antenna")
def crossbar_antenna() -> Part:
    bars = [rod(0.02, (-x, y, 0), (x, y, 0)) for x, y in ((0.3, 0.42), (0.24, 0.57), (0.17, 0.72))]
    return coat(palette.BRASS, post(0.028, 0.8), *bars) + coat(palette.IRON, block(0.2, 0.1, 0.2, bevel=0.02))


@prop("brick chimney")
def brick_chimney() -> Part:
    stack = coat("red brick", block(0.55, 0.9, 0.55), repeat=0.9)
    return (
        stack
        + coat("#8d9096", block(0.68, 0.12, 0.68, (0, 0.9, 0)))
        + coat(palette.BLACK, post(0.16, 0.2, (0, 1.02, 0)))
    )


@prop("flared black chimney")
def flared_chimney() -> Part:
    pipe = spun((0.27, 0), (0.18, 0.12), (0.18, 0.55), (0.38, 0.95), (0.28, 1.15), (0.2, 1.15), (0.18, 0.9))
    return coat(palette.BLACK, pipe) + coat(palette.BRASS, hoop(0.375, 0.03, (0, 0.95, 0)))


@prop("capped copper chimney")
def capped_chimney() -> Part:
    stays = around(3, block(0.03, 0.15, 0.03, (0.16, 0.85, 0)))
    return coat("hammered copper", spun((0.28, 0), (0.2, 0.1), (0.2, 0.85)), *stays, post(0.36, 0.25, (0, 0.98, 0), 0))


@prop("red pennant flag")
def pennant() -> Part:
    cloth = plate([(0, 0.6), (0.85, 0.85), (0, 1.1)], 0.025, turn=(0, 90, 0))
    return coat(palette.BRASS, post(0.03, 1.15), post(0.09, 0.06), ball(0.06, (0, 1.18, 0), 6)) + coat(
        palette.RED, cloth
    )


@prop("chequered flag")
def chequered_flag() -> Part:
    cloth = plate([(0, 0.6), (0.4, 0.55), (0.75, 0.62), (0.75, 1.14), (0.4, 1.07), (0, 1.12)], 0.025, turn=(0, 90, 0))
    return coat(palette.STEEL, post(0.03, 1.2), post(0.09, 0.06)) + coat("black-and-white checks", cloth)


@prop("blue swallowtail flag")
def swallowtail() -> Part:
    cloth = plate([(0, 0.62), (0.85, 0.62), (0.55, 0.87), (0.85, 1.12), (0, 1.12)], 0.025, turn=(0, 90, 0))
    return (
        coat(palette.BARK, post(0.03, 1.2), post(0.09, 0.06))
        + coat(palette.BLUE, cloth)
        + coat(palette.YELLOW, rod(0.13, (-0.02, 0.87, -0.27), (0.02, 0.87, -0.27), sides=10))
    )


@prop("arched wooden door")
def arched_door() -> Part:
    leaf = plate([(-0.5, 0), (0.5, 0), *[(x, y + 1.35) for x, y in arc(0.5, 0, 180)]], 0.1)
    hinges = [block(0.6, 0.08, 0.12, (-0.2, y, 0)) for y in (0.35, 1.2)]
    return coat("dark walnut", leaf) + coat(palette.STEEL, *hinges, ball((0.07, 0.07, 0.09), (0.33, 0.85, 0), 6))


@prop("blue panelled door")
def panelled_door() -> Part:
    panels = [s for y, h in ((0.15, 0.6), (0.95, 0.7)) for s in both(block(0.28, h, 0.13, (0.2, y, 0), 0.02))]
    return (
        coat(palette.WHITE, block(1.06, 1.88, 0.07))
        + coat("cobalt blue paint", block(0.9, 1.8, 0.1), *panels)
        + coat(palette.BRASS, ball((0.06, 0.06, 0.09), (0.36, 0.85, 0), 6))
    )


@prop("red porthole door")
def porthole_door() -> Part:
    glass = rod(0.25, (0, 1.3, -0.06), (0, 1.3, 0.06), sides=14)
    return (
        coat("glossy red paint", block(0.95, 1.85, 0.1, bevel=0.03))
        + coat(palette.GLASS, glass)
        + coat(palette.BRASS, hoop(0.27, 0.065, (0, 1.3, 0), (90, 0, 0)))
    )


@prop("square white window")
def square_window() -> Part:
    bars = block(0.06, 0.8, 0.1, (0, 0.05, 0)), block(0.8, 0.06, 0.1, (0, 0.42, 0))
    return coat(palette.WHITE, block(0.9, 0.9, 0.06), *bars) + coat(
        palette.GLASS, block(0.74, 0.74, 0.08, (0, 0.08, 0))
    )


@prop("round brass window")
def round_window() -> Part:
    return coat(palette.BRASS, hoop(0.4, 0.055, (0, 0.45, 0), (90, 0, 0))) + coat(
        palette.GLASS, rod(0.4, (0, 0.45, -0.05), (0, 0.45, 0.03), sides=14)
    )


@prop("green shuttered window")
def shuttered_window() -> Part:
    shutters = both(block(0.26, 0.86, 0.08, (0.43, 0.02, 0), 0.015))
    return (
        coat(palette.PINE, *shutters)
        + coat(palette.BARK, block(0.6, 0.9, 0.06), block(0.05, 0.8, 0.1, (0, 0.05, 0)))
        + coat(palette.GLOW, block(0.48, 0.76, 0.08, (0, 0.07, 0)))
    )
