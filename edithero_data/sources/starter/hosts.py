"""The models that chains start from. Each is a set of named parts that touch without sinking into each other."""

import numpy as np

from edithero_data.mesh.shapes import loft, place
from edithero_data.sources.starter import fittings, indoor, outdoor, palette
from edithero_data.sources.starter.catalogue import Part, host
from edithero_data.sources.starter.kit import arc, around, ball, block, both, coat, pair, plate, post, put, rod, spun

Parts = dict[str, Part]


def _wheels(wheel: Part, side: float, radius: float, **axles: float) -> Parts:
    """A pair of wheels on the ground for each axle, whose ends are `side` from the middle."""
    scale = radius / fittings.WHEEL_RADIUS
    x = side + scale * fittings.WHEEL_WIDTH / 2
    pairs = [pair(f"wheel_{name}", put(wheel, (x, radius, z), scale=scale)) for name, z in axles.items()]
    return {name: part for wheels in pairs for name, part in wheels.items()}


def _axles(side: float, height: float, *positions: float) -> Part:
    return coat(palette.IRON, *[rod(0.06, (-side, height, z), (side, height, z), sides=8) for z in positions])


def _lawn(x: float, z: float, colour: str = "#7dba55") -> Part:
    """A slab of ground whose top is at height 0."""
    return coat(colour, block(x, 0.16, z, (0, -0.16, 0), 0.05)) + coat(
        "brown leather", block(x - 0.1, 0.25, z - 0.1, (0, -0.41, 0))
    )


@host("wooden wagon")
def wagon() -> Parts:
    walls = *both(block(0.06, 0.22, 3.2, (0.82, 0.8, 0))), block(1.58, 0.22, 0.06, (0, 0.8, 1.57))
    bolsters = [block(1.2, 0.2, 0.16, (0, 0.5, z)) for z in (-1, 1)]
    stakes = [s for z in (-1.55, 0, 1.55) for s in both(block(0.05, 0.38, 0.1, (0.875, 0.7, z)))]
    shaft = rod(0.05, (0, 0.72, 1.6), (0, 0.55, 2.6)), rod(0.045, (-0.4, 0.56, 2.55), (0.4, 0.56, 2.55))
    return {
        "body": coat("knotty pine", block(1.7, 0.1, 3.2, (0, 0.7, 0)), *walls)
        + coat(palette.BARK, *bolsters, *stakes)
        + _axles(0.92, 0.5, -1, 1),
        **_wheels(fittings.spoked_wheel(), 0.92, 0.5, front=1, back=-1),
        "seat": put(outdoor.park_bench(), (0, 0.8, 1.25), scale=(0.9, 0.6, 0.8)),
        "handle": coat("dark walnut", *shaft),
        "barrel": put(outdoor.barrel(), (0.38, 0.8, -1.15)),
        "crate": put(outdoor.crate(), (-0.4, 0.8, -1.15), scale=0.9),
    }


@host("toy robot")
def robot() -> Parts:
    chest = coat("chipped teal paint", block(0.74, 0.72, 0.48, (0, 0.78, 0), 0.06))
    buttons = [
        coat(c, ball(0.04, (x, 1.0, 0.245), 6))
        for c, x in ((palette.RED, -0.13), (palette.YELLOW, 0), (palette.WHITE, 0.13))
    ]
    panel = coat(palette.IRON, block(0.56, 0.1, 0.36, (0, 0.68, 0)), block(0.44, 0.44, 0.02, (0, 0.92, 0.24)))
    claw = rod(0.035, *[(0.56, 0.78 + y, 0.14 + x) for x, y in arc(0.1, -40, 220)])
    arm = coat("brushed steel", rod(0.065, (0.49, 1.33, 0), (0.56, 1.08, 0), (0.56, 0.87, 0.13), sides=10))
    leg = coat("brushed steel", post(0.085, 0.54, (0.18, 0.14, 0))) + coat(palette.IRON, ball(0.11, (0.18, 0.42, 0)))
    tanks = both(
        place(spun((0.1, 0), (0.06, 0.08), (0.12, 0.12), (0.12, 0.48), (0, 0.62), sides=10), (0.14, 0.85, -0.355))
    )
    return {
        "body": chest + panel + sum(buttons, []) + coat(palette.GLASS, block(0.34, 0.2, 0.02, (0, 1.11, 0.25))),
        "head": put(fittings.square_head(), (0, 1.5, 0)),
        "hat": put(fittings.top_hat(), (0, 1.94, 0), scale=0.85),
        **pair("arm", arm + coat(palette.RED, ball(0.12, (0.485, 1.34, 0)), claw)),
        **pair("leg", leg + coat(palette.RED, block(0.26, 0.14, 0.42, (0.18, 0, 0.06), 0.04))),
        "backpack": coat("bright orange paint", *tanks),
    }


@host("cottage garden")
def cottage() -> Parts:
    gable = plate([(-1.6, 0), (1.6, 0), (1.6, 2.3), (0, 3.5), (-1.6, 2.3)], 4.2, turn=(0, 90, 0))
    slopes = [(-1.9, 2.075), (0, 3.5), (1.9, 2.075), (1.9, 2.4), (0.3, 3.72), (-0.3, 3.72), (-1.9, 2.4)]
    house = {
        "house": coat("red brick", gable, repeat=1.8) + coat("#8d9096", block(1.3, 0.2, 0.5, (0, 0, 1.85))),
        "roof": coat("grey slate", plate(slopes, 4.6, turn=(0, 90, 0)), repeat=2),
        "chimney": put(fittings.brick_chimney(), (1.2, 3.72, 0)),
        "door": put(fittings.panelled_door(), (0, 0.2, 1.65), scale=0.95),
        **pair("window", put(fittings.square_window(), (1.3, 0.85, 1.64))),
    }
    return {
        "garden": _lawn(9, 8) + coat("grey cobblestone", block(1.1, 0.02, 4.1, (-1.2, 0, 1.8)), repeat=1.4),
        **{name: put(part, (-1.2, 0, -1.9)) for name, part in house.items()},
        "tree": put(outdoor.apple_tree(), (3, 0, -2.3)),
        "well": put(outdoor.well(), (2.9, 0, 2.4)),
        "mailbox": put(outdoor.mailbox(), (-2.4, 0, 3.2)),
        "bush": put(outdoor.berry_bush(), (-3.5, 0, 1)),
    }


@host("sailing ship")
def ship() -> Parts:
    section = np.array([(-1, 1.3), (-0.95, 0.6), (-0.5, 0.1), (0, 0), (0.5, 0.1), (0.95, 0.6), (1, 1.3)])
    stations = (
        (-3.2, 1.05, 0.35),
        (-2, 1.3, 0),
        (0.8, 1.35, 0),
        (2.4, 0.95, 0.1),
        (3.6, 0.06, 0.85),
    )  # z, half beam, keel
    hull = loft([[(x * beam, keel + y * (1 - keel / 1.3), z) for x, y in section] for z, beam, keel in stations])
    edge = [(beam, z) for z, beam, _ in stations]
    deck = plate([*edge, *[(-x, z) for x, z in edge[::-1]]], 0.04, (0, 1.32, 0), (90, 0, 0))
    rail = both(rod(0.07, *[(x, 1.38, z) for x, z in edge]))
    belly = [(0.1, 4.7, 1.25), (0.45, 4.1, 1.35), (0.5, 3.3, 1.45), (0.2, 2.6, 1.5)]  # z, height, half width
    sail = loft(
        [
            [(-w, y, z), (0, y, 1.3 * z), (w, y, z), (w, y, z + 0.03), (0, y, 1.3 * z + 0.03), (-w, y, z + 0.03)]
            for z, y, w in belly
        ]
    )
    return {
        "hull": coat("dark walnut", hull) + coat("knotty pine", deck) + coat(palette.BRASS, *rail),
        "mast": coat("light oak", post(0.12, 3.9, (0, 1.34, 0), 0.09), rod(0.06, (-1.4, 4.7, 0.06), (1.4, 4.7, 0.06))),
        "sail": coat("red-and-white stripes", place(sail, (0, 0, 0.02)), repeat=2.8),
        "flag": put(fittings.pennant(), (0, 5.24, 0), scale=0.9),
        "cabin": coat("red mahogany", block(1.7, 0.95, 1.1, (0, 1.34, -2.45)))
        + coat("light oak", block(1.95, 0.1, 1.35, (0, 2.29, -2.45)))
        + coat(
            palette.GLOW, block(1.74, 0.35, 0.5, (0, 1.75, -2.45)), *both(block(0.4, 0.35, 1.14, (0.45, 1.75, -2.45)))
        ),
        "cannon": put(outdoor.cannon(), (0, 1.34, 2.3), scale=1.1),
        "barrel": put(outdoor.barrel(), (0.75, 1.34, -1.2)),
        "chest": put(outdoor.treasure_chest(), (-0.65, 1.34, 1.1), (0, -90, 0)),
    }


@host("lunar rover")
def lunar_rover() -> Parts:
    cells = place(block(1.2, 0.04, 0.75), (0, 0.4, 0), (-20, 0, 0))
    camera = coat(palette.WHITE, post(0.05, 0.6), post(0.13, 0.06), block(0.46, 0.24, 0.26, (0, 0.6, 0), 0.04))
    lenses = coat(palette.BLACK, *both(rod(0.075, (0.11, 0.72, 0.1), (0.11, 0.72, 0.2), sides=10)))
    arm = rod(0.055, (0.3, 0.75, 1.3), (0.3, 0.75, 1.4), (0.3, 1.1, 1.7), (0.3, 0.8, 2.05), sides=8)
    drill = coat(
        palette.ORANGE, ball(0.1, (0.3, 1.1, 1.7), 8), place(post(0.12, 0.36, top=0), (0.3, 0.85, 2.05), (180, 0, 0))
    )
    return {
        "body": coat(palette.WHITE, block(1.5, 0.26, 2.6, (0, 0.64, 0), 0.05))
        + coat("polished gold", block(1.3, 0.3, 2.3, (0, 0.34, 0)))
        + _axles(0.8, 0.38, -0.95, 0, 0.95),
        **_wheels(fittings.off_road_wheel(), 0.8, 0.38, front=0.95, middle=0, back=-0.95),
        "solar_panel": put(
            coat("blue mosaic tiles", cells) + coat(palette.IRON, post(0.06, 0.41), post(0.16, 0.05)), (0, 0.9, -0.95)
        ),
        "mast": put(camera + lenses, (-0.45, 0.9, 1)),
        "antenna": put(fittings.dish_antenna(), (0.45, 0.9, 0.85)),
        "arm": coat("brushed steel", arm) + drill,
    }


@host("circus elephant")
def elephant() -> Parts:
    hide = "#9aa0ad"
    trunk = rod(
        (0.24, 0.17, 0.13, 0.1, 0.1),
        (0, 1.8, 1.75),
        (0, 1.5, 2.05),
        (0, 1.05, 2.15),
        (0, 0.8, 2.35),
        (0, 0.9, 2.6),
        sides=10,
    )
    tusks = both(rod((0.07, 0.06, 0.01), (0.28, 1.55, 1.8), (0.36, 1.35, 2.05), (0.38, 1.42, 2.35)))
    eyes = coat(palette.BLACK, *both(ball(0.06, (0.25, 2.05, 1.88), 6)))
    ear = coat(hide, ball((0.42, 0.52, 0.06), sides=12)) + coat(
        palette.PINK, ball((0.3, 0.38, 0.05), (0.02, 0, 0.03), 12)
    )
    leg = coat(hide, post(0.27, 0.8, top=0.25)) + coat(
        palette.WHITE, *[ball(0.075, (x, 0.075, z), 6) for x, z in ((-0.13, 0.2), (0, 0.24), (0.13, 0.2))]
    )
    drape = [
        (0.705, 1.25),
        (0.75, 1.25),
        (0.75, 1.88),
        (0.47, 2.16),
        (-0.47, 2.16),
        (-0.75, 1.88),
        (-0.75, 1.25),
        (-0.705, 1.25),
        (-0.705, 1.855),
        (-0.455, 2.105),
        (0.455, 2.105),
        (0.705, 1.855),
    ]
    return {
        "body": coat(hide, block(1.4, 1.3, 2.1, (0, 0.8, 0), 0.25), block(1, 1, 0.95, (0, 1.4, 1.425), 0.22)) + eyes,
        "trunk": coat(hide, trunk),
        "tusks": coat(palette.WHITE, *tusks),
        **pair("ear", put(ear, (0.88, 1.95, 1.38), (0, 15, 0))),
        **pair("leg_front", put(leg, (0.36, 0, 0.62))),
        **pair("leg_back", put(leg, (0.36, 0, -0.62))),
        "tail": coat(hide, rod(0.05, (0, 1.75, -1.05), (0, 1.7, -1.2), (0, 1.15, -1.3)))
        + coat(palette.IRON, ball((0.1, 0.18, 0.1), (0, 1.05, -1.3), 8)),
        "saddle": coat("red tartan", plate(drape, 1.2)),
        "hat": put(fittings.wizard_hat(), (0, 2.4, 1.48), scale=1.3),
    }


@host("writing desk")
def writing_desk() -> Parts:
    frame = (
        block(1.6, 0.05, 0.8, (0, 0.7, 0), 0.01),
        block(0.46, 0.7, 0.7, (0.52, 0, 0)),
        block(0.05, 0.7, 0.7, (-0.73, 0, 0)),
    )
    openings = [block(0.37, 0.26, 0.002, (0.52, y, 0.35)) for y in (0.065, 0.395)]
    drawer = coat("light oak", block(0.4, 0.29, 0.035, bevel=0.008)) + coat(
        palette.BRASS, ball(0.025, (0, 0.15, 0.035), 8)
    )
    return {
        "desk": coat("dark walnut", *frame, block(1, 0.3, 0.03, (-0.21, 0.4, -0.3))) + coat(palette.BLACK, *openings),
        "drawer_top": put(drawer, (0.52, 0.38, 0.3675)),
        "drawer_bottom": put(drawer, (0.52, 0.05, 0.3675)),
        "lamp": put(indoor.desk_lamp(), (-0.62, 0.75, -0.22), (0, 40, 0)),
        "laptop": put(indoor.laptop(), (-0.05, 0.75, 0.12)),
        "mug": put(indoor.yellow_mug(), (0.35, 0.75, 0.24)),
        "plant": put(indoor.cactus(), (0.64, 0.75, -0.24)),
        "books": put(indoor.book_stack(), (-0.58, 0.75, 0.2)),
    }


@host("low tea table")
def tea_table() -> Parts:
    leg = spun((0.025, 0), (0.045, 0.2), (0.03, 0.24), (0.045, 0.32), sides=8)
    legs = both(place(leg, (0.5, 0, -0.32)), place(leg, (0.5, 0, 0.32)))
    cloth = coat("green gingham", block(1.2, 0.08, 0.85, (0, 0.32, 0), 0.012), repeat=0.5)
    return {
        "table": cloth + coat("light oak", *legs),
        "teapot": put(indoor.round_teapot(), (-0.38, 0.4, -0.24)),
        "cake": put(indoor.tiered_cake(), (-0.03, 0.4, 0.2)),
        "teacup": put(indoor.teacup(), (-0.43, 0.4, 0.25)),
        "vase": put(indoor.tulip_vase(), (0.43, 0.4, -0.26)),
        "candle": put(indoor.candlestick(), (0.05, 0.4, -0.28)),
        "bowl": put(indoor.fruit_bowl(), (0.4, 0.4, 0.22)),
    }


@host("forest campsite")
def campsite() -> Parts:
    return {
        "ground": _lawn(8, 7, "#8fb85a"),
        "tent": put(outdoor.ridge_tent(), (-2, 0, -1.5), (0, 25, 0), 1.2),
        "pine_tree": put(outdoor.pine_tree(), (2.6, 0, -2.1)),
        "campfire": put(outdoor.campfire(), (0.2, 0, 1.2), scale=1.4),
        "bench": put(outdoor.log_bench(), (2.6, 0, 1.4), (0, 90, 0), 1.3),
        "rock": put(outdoor.grey_rock(), (-2.9, 0, 2.3), scale=1.3),
    }


@host("steam locomotive")
def locomotive() -> Parts:
    boiler = coat("green jade", rod(0.55, (0, 1.52, -0.2), (0, 1.52, 1.75), sides=16), repeat=4)
    bands = coat(palette.BRASS, *[rod(0.565, (0, 1.52, z), (0, 1.52, z + 0.07), sides=16) for z in (0.2, 0.9)])
    nose = coat(palette.BLACK, ball((0.52, 0.52, 0.18), (0, 1.52, 1.75), 16)) + coat(
        palette.GLOW, ball(0.14, (0, 1.52, 1.92))
    )
    windows = block(1.34, 0.45, 0.6, (0, 1.85, -0.8)), *both(block(0.3, 0.3, 1.24, (0.42, 2.05, -0.8)))
    roof = coat(palette.IRON, place(plate(arc(0.8, 0, 180), 1.5), (0, 2.48, -0.8), scale=(1, 0.3, 1)))
    wedge = plate([(0, 0), (0.55, 0), (0.1, 0.65), (0, 0.65)], 1.4, (0, 0.25, 2), (0, -90, 0))
    return {
        "chassis": coat(
            "riveted black iron",
            block(1.5, 0.14, 5, (0, 0.84, -0.5)),
            block(1.1, 0.5, 4.6, (0, 0.34, -0.5)),
            repeat=1.2,
        )
        + _axles(0.76, 0.48, -2.2, -0.5, 1.2),
        **_wheels(fittings.iron_wheel(), 0.76, 0.48, front=1.2, middle=-0.5, back=-2.2),
        "boiler": boiler + bands + nose,
        "cab": coat("glossy red paint", block(1.3, 1.5, 1.2, (0, 0.98, -0.8))) + coat(palette.GLASS, *windows) + roof,
        "chimney": put(fittings.flared_chimney(), (0, 2.055, 1.38), scale=0.8),
        "bumper": coat("yellow-and-black stripes", wedge),
        "crate": put(outdoor.army_crate(), (0, 0.98, -2.6)),
    }


@host("flatbed truck", "train")
def truck() -> Parts:
    cab = plate([(0, 0), (1.7, 0), (1.7, 0.55), (1.15, 0.65), (0.9, 1.25), (0, 1.25)], 1.6, (0, 0.85, 0.5), (0, -90, 0))
    glass = plate([(0.2, 0.7), (1.02, 0.7), (0.83, 1.13), (0.2, 1.13)], 1.63, (0, 0.85, 0.5), (0, -90, 0))
    screen = plate([(1, 0.7), (1.145, 0.7), (0.945, 1.18), (0.85, 1.18)], 1.4, (0, 0.85, 0.5), (0, -90, 0))
    return {
        "body": coat("weathered grey wood", block(1.7, 0.12, 4.4, (0, 0.73, 0)))
        + coat(palette.IRON, block(1.2, 0.38, 4.2, (0, 0.35, 0)))
        + _axles(0.86, 0.42, -1.3, 1.4),
        **_wheels(fittings.whitewall_wheel(), 0.86, 0.42, front=1.4, back=-1.3),
        "cab": coat("bright orange paint", cab)
        + coat(palette.GLASS, glass, screen)
        + coat(palette.GLOW, *both(ball(0.14, (0.55, 1.15, 2.2), 8))),
        "bumper": coat("brushed steel", block(1.8, 0.24, 0.2, (0, 0.58, 2.3), 0.05)),
        "barrel": put(outdoor.rusty_barrel(), (0.42, 0.85, 0)),
        "box": put(outdoor.cardboard_box(), (-0.35, 0.85, -1.7)),
    }


@host("bedroom dresser", "train")
def dresser() -> Parts:
    feet = [s for z in (-0.2, 0.2) for s in both(post(0.025, 0.12, (0.6, 0, z), 0.04))]
    case = block(1.35, 0.6, 0.55, (0, 0.12, 0)), block(1.42, 0.04, 0.62, (0, 0.72, 0), 0.01)
    openings = [block(1.18, 0.21, 0.002, (0, y, 0.275)) for y in (0.175, 0.455)]
    drawer = coat(palette.WHITE, block(1.22, 0.24, 0.035, bevel=0.01)) + coat(
        palette.BLACK, *both(ball(0.025, (0.35, 0.12, 0.035), 8))
    )
    return {
        "dresser": coat("light oak", *case, *feet) + coat(palette.BLACK, *openings),
        "drawer_top": put(drawer, (0, 0.44, 0.2925)),
        "drawer_bottom": put(drawer, (0, 0.16, 0.2925)),
        "lamp": put(indoor.tripod_lamp(), (-0.52, 0.76, -0.1)),
        "clock": put(indoor.square_clock(), (0, 0.76, -0.15)),
        "vase": put(indoor.flower_vase(), (0.55, 0.76, -0.12)),
    }


@host("lighthouse island", "train")
def island() -> Parts:
    bands = [post(1 - 0.08 * i, 0.8, (0, 0.8 * i, 0), 0.92 - 0.08 * i, 14) for i in range(4)]
    tower = (
        coat(palette.RED, *bands[::2])
        + coat("white marble", *bands[1::2])
        + coat(palette.IRON, post(0.95, 0.12, (0, 3.2, 0), sides=14))
    )
    bars = around(6, block(0.06, 0.7, 0.06, (0.52, 3.32, 0)))
    top = coat(palette.GLOW, post(0.5, 0.7, (0, 3.32, 0))) + coat(palette.IRON, *bars)
    return {
        "island": coat("#ead69c", post(4.6, 0.4, (0, -0.4, 0), 4.2, 14)),
        "tower": put(tower + top, (-1.6, 0, -1.4)),
        "roof": coat("green-patinated bronze", post(0.8, 0.7, (-1.6, 4.02, -1.4), 0)),
        "tree": put(outdoor.blossom_tree(), (2.1, 0, -1.6)),
        "rock": put(outdoor.mossy_rock(), (-2.2, 0, 2.2)),
    }


@host("market cart", "validation")
def market_cart() -> Parts:
    rails = *both(block(0.07, 0.3, 2.3, (0.665, 0.68, 0))), block(1.26, 0.3, 0.07, (0, 0.68, -1.115))
    shafts = both(rod(0.045, (0.45, 0.62, 1.15), (0.45, 0.8, 2.1)))
    sack = spun((0.24, 0), (0.33, 0.25), (0.26, 0.6), (0.09, 0.72), (0.16, 0.86), sides=9)
    tyre = coat(palette.BLACK, rod(0.36, (-0.08, 0, 0), (0.08, 0, 0), sides=18))
    wheel = tyre + coat(palette.WHITE, rod(0.17, (-0.08, 0, 0), (0.1, 0, 0), sides=7))
    return {
        "body": coat("red mahogany", block(1.4, 0.12, 2.3, (0, 0.56, 0)), *rails)
        + coat(palette.IRON, block(0.9, 0.24, 1.7, (0, 0.32, 0)))
        + _axles(0.74, 0.36, -0.7, 0.7),
        **pair("wheel_front", put(wheel, (0.82, 0.36, 0.7))),
        **pair("wheel_back", put(wheel, (0.82, 0.36, -0.7))),
        "handle": coat("light oak", *shafts, rod(0.05, (-0.55, 0.8, 2.1), (0.55, 0.8, 2.1))),
        "sack": put(coat("beige canvas", sack), (-0.22, 0.68, -0.65)),
    }


@host("kitchen sideboard", "validation")
def sideboard() -> Parts:
    case = block(1.2, 0.1, 0.42), block(1.3, 0.7, 0.5, (0, 0.1, 0)), block(1.4, 0.05, 0.58, (0, 0.8, 0), 0.012)
    door = coat("cobalt blue paint", block(0.56, 0.58, 0.03, bevel=0.006)) + coat(
        palette.BRASS, rod(0.018, (-0.2, 0.2, 0.03), (-0.2, 0.4, 0.03))
    )
    jug = spun((0.07, 0), (0.12, 0.1), (0.1, 0.22), (0.05, 0.3), (0.075, 0.36), sides=11)
    loaf = place(ball((0.19, 0.085, 0.11), sides=9), (0, 0.075, 0)), block(0.3, 0.03, 0.16)
    return {
        "sideboard": coat("knotty pine", *case),
        **pair("door", put(door, (0.3, 0.16, 0.265))),
        "jug": put(coat("chipped teal paint", jug), (-0.5, 0.85, -0.1)),
        "bread": put(coat("#c98a45", *loaf), (0.45, 0.85, 0.1)),
    }


@host("town park", "validation")
def park() -> Parts:
    crown = [post(1.2 - 0.3 * level, 1.1, (0, 0.7 + 0.75 * level, 0), 0.25 - 0.12 * level, 7) for level in range(3)]
    hut = coat("weathered grey wood", block(2.2, 1.7, 1.9)) + coat(palette.BLACK, block(0.7, 1.3, 0.02, (0, 0, 0.95)))
    needle = block(1.1, 0.35, 1.1), post(0.45, 2.1, (0, 0.35, 0), 0.28, 4), post(0.28, 0.4, (0, 2.45, 0), 0, 4)
    return {
        "park": coat("#6fae6a", post(5, 0.35, (0, -0.35, 0), sides=6)),
        "hut": put(hut, (-1.9, 0, -1.6)),
        "roof": coat("terracotta tiles", plate([(-1.35, 0), (1.35, 0), (0, 1)], 2.2, (-1.9, 1.7, -1.6))),
        "tree": put(coat(palette.BARK, post(0.2, 0.7, sides=7)) + coat(palette.PINE, *crown), (2.2, 0, -1.5)),
        "obelisk": put(coat("banded sandstone", *needle), (-1.8, 0, 2.2)),
    }
