"""Library parts that stand on furniture."""

from edithero_data.mesh.shapes import place
from edithero_data.sources.starter import palette
from edithero_data.sources.starter.catalogue import Part, prop
from edithero_data.sources.starter.kit import arc, around, ball, block, both, coat, hoop, plate, post, put, rod, spun


def _cup(radius: float, height: float, foot: float) -> Part:
    """An open cup with a handle."""
    wall = spun(
        (foot, 0), (radius, 0.45 * height), (radius, height), (0.87 * radius, height), (0.85 * radius, 0.7 * height)
    )
    return [
        wall,
        rod(0.15 * radius, *[(0.9 * radius + x, 0.55 * height + y, 0) for x, y in arc(0.3 * height, -90, 90, 6)]),
    ]


def _pot(look: str, radius: float, height: float, sides: int = 12) -> Part:
    pot = spun(
        (0.7 * radius, 0), (0.92 * radius, 0.75 * height), (radius, 0.75 * height), (radius, height), sides=sides
    )
    return coat(look, pot) + coat("#43301f", post(0.85 * radius, 0.004, (0, height, 0), sides=sides))


def _flowers(colour: str, foot: float, *heads: tuple[float, float, float]) -> Part:
    stems = [rod(0.005, (0, foot, 0), (x / 3, (foot + y) / 2, z / 3), (x, y, z), sides=4) for x, y, z in heads]
    return coat(palette.LEAF, *stems) + coat(colour, *[ball((0.03, 0.036, 0.03), head, 8) for head in heads])


def _book(colour: str, width: float, thickness: float, at: tuple[float, float, float], turn: float) -> Part:
    depth, board = 1.35 * width, 0.004
    boards = [block(width, board, depth, (0, y, 0)) for y in (0, thickness - board)]
    cover = coat(colour, *boards, block(board, thickness, depth, (-width / 2, 0, 0)))
    pages = coat(palette.WHITE, block(width - 0.006, thickness - 2 * board, depth - 0.01, (0, board, 0)))
    return put(cover + pages, at, (0, turn, 0))


def _dial(radius: float, height: float, front: float) -> Part:
    centre, z = (0, height, front + 0.004), front + 0.004
    hands = [
        rod(0.06 * radius, centre, (x * radius, height + y * radius, z), sides=4) for x, y in ((0, 0.8), (0.5, -0.2))
    ]
    return coat(palette.WHITE, rod(radius, (0, height, front), centre, sides=14)) + coat(palette.BLACK, *hands)


def _candle(at: tuple[float, float, float], radius: float, height: float) -> Part:
    flame = place(spun((0, 0), (0.01, 0.012), (0, 0.04), sides=6), (0, height - 0.002, 0))
    return put(coat(palette.WHITE, post(radius, height, sides=10)) + coat(palette.ORANGE, flame), at)


@prop("red desk lamp")
def desk_lamp() -> Part:
    shade = rod((0.025, 0.04, 0.085), (0, 0.43, 0.01), (0, 0.39, 0.05), (0, 0.32, 0.11), sides=12)
    arm = rod(0.011, (0, 0.02, 0), (0, 0.24, -0.09), (0, 0.41, 0.03))
    return (
        coat("glossy red paint", spun((0.09, 0), (0.09, 0.015), (0.02, 0.04)), shade)
        + coat(palette.STEEL, arm, ball(0.022, (0, 0.24, -0.09), 6))
        + coat(palette.GLOW, ball(0.035, (0, 0.32, 0.11), 8))
    )


@prop("blue table lamp")
def table_lamp() -> Part:
    body = spun((0.05, 0), (0.085, 0.06), (0.08, 0.13), (0.03, 0.2), (0.015, 0.26))
    return coat("cobalt blue paint", body) + coat("beige canvas", post(0.14, 0.18, (0, 0.25, 0), 0.08, 14))


@prop("green banker's lamp")
def bankers_lamp() -> Part:
    stem = spun((0.085, 0), (0.08, 0.02), (0.015, 0.04), (0.012, 0.14), (0.024, 0.16), (0.012, 0.18), (0.012, 0.31))
    return coat(palette.BRASS, stem) + coat("green jade", plate(arc(0.075, 0, 180), 0.26, (0, 0.3, 0), (0, 90, 0)))


@prop("orange mushroom lamp")
def mushroom_lamp() -> Part:
    cap = place(spun(*arc(0.14, 0, 90, 5)), (0, 0.22, 0))
    return coat("bright orange paint", cap) + coat(palette.WHITE, spun((0.08, 0), (0.04, 0.05), (0.03, 0.22)))


@prop("white globe lamp", "train")
def globe_lamp() -> Part:
    return coat("dark walnut", post(0.08, 0.18, top=0.035)) + coat(palette.GLOW, ball(0.11, (0, 0.28, 0), 12))


@prop("pink tripod lamp", "train")
def tripod_lamp() -> Part:
    legs = around(3, rod(0.011, (0.1, 0, 0), (0.01, 0.27, 0)))
    return coat("light oak", *legs) + coat("pink polka dots", post(0.12, 0.15, (0, 0.26, 0)))


@prop("black lantern")
def lantern() -> Part:
    bars = around(4, block(0.012, 0.15, 0.012, (0.055, 0.02, 0.055)))
    top = post(0.105, 0.06, (0, 0.17, 0), 0.02, 4), hoop(0.028, 0.006, (0, 0.252, 0), (90, 0, 0))
    return coat(palette.BLACK, block(0.14, 0.02, 0.14), *bars, *top) + coat(
        palette.GLOW, block(0.105, 0.15, 0.105, (0, 0.02, 0))
    )


@prop("blue mosaic vase")
def mosaic_vase() -> Part:
    profile = (0.05, 0), (0.095, 0.08), (0.1, 0.15), (0.04, 0.24), (0.04, 0.27), (0.065, 0.31), (0.03, 0.28)
    return coat("blue mosaic tiles", spun(*profile))


@prop("white tulip vase")
def tulip_vase() -> Part:
    vase = coat("white marble", spun((0.04, 0), (0.065, 0.06), (0.03, 0.16), (0.042, 0.2)))
    return vase + _flowers(palette.RED, 0.19, (0.06, 0.31, 0), (-0.05, 0.33, 0.04), (-0.02, 0.3, -0.06))


@prop("copper two-handled vase")
def amphora() -> Part:
    body = spun((0.055, 0), (0.025, 0.03), (0.08, 0.12), (0.085, 0.19), (0.035, 0.24), (0.05, 0.3), (0.025, 0.28))
    handle = rod(0.009, (0.075, 0.19, 0), (0.115, 0.23, 0), (0.1, 0.28, 0), (0.04, 0.275, 0))
    return coat("hammered copper", body, *both(handle))


@prop("green square vase", "train")
def square_vase() -> Part:
    return coat("green jade", spun((0.06, 0), (0.11, 0.2), (0.05, 0.25), (0.07, 0.3), (0.04, 0.28), sides=4))


@prop("striped flower vase", "train")
def flower_vase() -> Part:
    vase = coat("blue-and-white stripes", spun((0.055, 0), (0.075, 0.07), (0.05, 0.14), (0.05, 0.17)))
    return vase + _flowers(
        palette.YELLOW, 0.16, (0.07, 0.27, 0.02), (-0.06, 0.28, 0.03), (0, 0.32, 0), (0, 0.26, -0.07)
    )


@prop("yellow mug")
def yellow_mug() -> Part:
    return coat(palette.YELLOW, *_cup(0.055, 0.12, 0.055)) + coat(palette.BARK, post(0.046, 0.01, (0, 0.085, 0)))


@prop("pink teacup")
def teacup() -> Part:
    saucer = spun((0.04, 0), (0.085, 0.016), (0.04, 0.01))
    return coat(palette.WHITE, saucer) + put(coat("pink polka dots", *_cup(0.06, 0.075, 0.028)), (0, 0.01, 0))


@prop("golden cup")
def goblet() -> Part:
    profile = (0.048, 0), (0.01, 0.02), (0.01, 0.07), (0.048, 0.1), (0.055, 0.16), (0.048, 0.16), (0.04, 0.12)
    return coat("polished gold", spun(*profile))


@prop("wooden mug", "train")
def wooden_mug() -> Part:
    return coat("knotty pine", *_cup(0.055, 0.15, 0.064)) + coat(palette.WHITE, ball((0.05, 0.03, 0.05), (0, 0.145, 0)))


@prop("red mug", "train")
def red_mug() -> Part:
    return coat("glossy red paint", *_cup(0.06, 0.1, 0.04))


def _spout_and_handle(radius: float, height: float) -> Part:
    spout = rod(
        (0.026, 0.017, 0.011),
        (0.8 * radius, 0.35 * height, 0),
        (radius + 0.04, 0.55 * height, 0),
        (radius + 0.065, 0.95 * height, 0),
    )
    return [spout, rod(0.01, *[(x - 0.75 * radius, 0.55 * height + 0.05 * y / 0.07, 0) for x, y in arc(0.07, 90, 270)])]


@prop("teal teapot")
def round_teapot() -> Part:
    body = spun((0.055, 0), (0.095, 0.04), (0.1, 0.09), (0.06, 0.14))
    lid = spun((0.06, 0.14), (0.012, 0.16), (0.02, 0.178), (0, 0.19))
    return coat("#239c9c", body, *_spout_and_handle(0.1, 0.14)) + coat(palette.WHITE, lid)


@prop("tall copper teapot")
def tall_teapot() -> Part:
    body = spun((0.085, 0), (0.08, 0.03), (0.05, 0.19), (0.056, 0.2), (0.01, 0.235))
    return coat("hammered copper", body, *_spout_and_handle(0.07, 0.19)) + coat(
        palette.BLACK, ball(0.016, (0, 0.245, 0), 6)
    )


@prop("green wine bottle")
def wine_bottle() -> Part:
    glass = spun((0.045, 0), (0.045, 0.18), (0.017, 0.23), (0.017, 0.29), sides=12)
    return (
        coat(palette.PINE, glass)
        + coat(palette.WHITE, post(0.047, 0.08, (0, 0.06, 0)))
        + coat(palette.RED, post(0.019, 0.04, (0, 0.27, 0)))
    )


@prop("round purple bottle")
def round_bottle() -> Part:
    glass = spun((0.035, 0), (0.068, 0.04), (0.068, 0.09), (0.02, 0.14), (0.02, 0.2), (0.028, 0.21))
    return coat("#8340ad", glass) + coat("light oak", post(0.016, 0.035, (0, 0.21, 0), 0.02))


@prop("fruit bowl")
def fruit_bowl() -> Part:
    bowl = coat("light oak", spun((0.06, 0), (0.12, 0.04), (0.145, 0.09), (0.132, 0.09), (0.1, 0.05)))
    apples = coat(palette.RED, *around(3, ball(0.045, (0.072, 0.095, 0))))
    pears = coat("#9cc33c", *around(3, ball(0.04, (-0.08, 0.092, 0))))
    return bowl + apples + pears + coat(palette.ORANGE, ball(0.048, (0, 0.145, 0)))


@prop("blue noodle bowl")
def noodle_bowl() -> Part:
    bowl = spun((0.055, 0), (0.055, 0.02), (0.11, 0.06), (0.125, 0.12), (0.115, 0.12), (0.11, 0.09))
    sticks = [rod(0.005, (-0.03, 0.1, z), (0.16, 0.165, 2 * z), sides=4) for z in (-0.015, 0.015)]
    return (
        coat(palette.BLUE, bowl)
        + coat(palette.GLOW, ball((0.105, 0.03, 0.105), (0, 0.095, 0)))
        + coat(palette.RED, *sticks)
    )


@prop("pink tiered cake")
def tiered_cake() -> Part:
    tiers = post(0.125, 0.07, (0, 0.01, 0), sides=16), post(0.08, 0.06, (0, 0.08, 0), sides=16)
    cream = post(0.15, 0.01, sides=16), hoop(0.118, 0.011, (0, 0.08, 0)), hoop(0.074, 0.011, (0, 0.14, 0))
    return coat(palette.PINK, *tiers) + coat(palette.WHITE, *cream) + coat(palette.RED, ball(0.022, (0, 0.158, 0), 8))


@prop("chocolate cake")
def chocolate_cake() -> Part:
    stand = spun((0.07, 0), (0.02, 0.02), (0.02, 0.05), (0.15, 0.06), (0.15, 0.068), sides=16)
    cherries = around(6, ball(0.017, (0.085, 0.16, 0), 6))
    return (
        coat(palette.STEEL, stand)
        + coat("#57301b", post(0.125, 0.08, (0, 0.068, 0), sides=16))
        + coat(palette.RED, *cherries)
    )


@prop("tall white candle")
def candlestick() -> Part:
    stem = spun((0.06, 0), (0.015, 0.025), (0.012, 0.07), (0.026, 0.09), (0.012, 0.11), (0.035, 0.15), sides=10)
    return coat("polished gold", stem) + _candle((0, 0.15, 0), 0.018, 0.12)


@prop("set of three candles")
def candelabra() -> Part:
    arms = rod(0.009, *[(x, 0.18 + y, 0) for x, y in arc(0.08, 180, 360)])
    iron = coat(palette.IRON, spun((0.06, 0), (0.012, 0.03), (0.012, 0.18), sides=10), arms)
    return iron + [piece for x in (-0.08, 0, 0.08) for piece in _candle((x, 0.18, 0), 0.016, 0.09)]


@prop("potted cactus plant")
def cactus() -> Part:
    trunk = place(spun((0.035, 0), (0.04, 0.15), (0.028, 0.19), (0, 0.2), sides=8), (0, 0.1, 0))
    arms = [rod(0.02, (0, y, 0), (x, y + 0.01, 0), (1.15 * x, y + 0.08, 0)) for x, y in ((0.07, 0.18), (-0.07, 0.15))]
    return _pot("#c8683c", 0.08, 0.1) + coat(palette.LEAF, trunk, *arms)


@prop("leafy potted plant")
def leafy_plant() -> Part:
    leaf = place(ball((0.035, 0.11, 0.008), (0, 0.1, 0), 8), (0, 0.11, 0), (32, 0, 0))
    inner = place(ball((0.03, 0.125, 0.008), (0, 0.12, 0), 8), (0, 0.11, 0), (-12, 0, 0))
    return (
        _pot("white marble", 0.085, 0.12) + coat(palette.PINE, *around(6, leaf)) + coat(palette.LEAF, *around(3, inner))
    )


@prop("bonsai plant")
def bonsai() -> Part:
    trunk = (
        rod((0.022, 0.016, 0.01), (0, 0.06, 0), (0.035, 0.15, 0), (-0.02, 0.25, 0)),
        rod(0.008, (0.03, 0.14, 0), (0.08, 0.19, 0)),
    )
    pads = ball((0.085, 0.045, 0.075), (-0.025, 0.26, 0)), ball((0.055, 0.03, 0.055), (0.08, 0.195, 0))
    return _pot(palette.BLUE, 0.12, 0.06, 4) + coat(palette.BARK, *trunk) + coat(palette.PINE, *pads)


@prop("round topiary plant", "train")
def topiary() -> Part:
    return (
        _pot("pink granite", 0.07, 0.11, 6)
        + coat(palette.BARK, post(0.01, 0.1, (0, 0.11, 0)))
        + coat(palette.LEAF, ball(0.09, (0, 0.27, 0)))
    )


@prop("pink flowering plant", "train")
def flowering_plant() -> Part:
    blooms = _flowers("#e0559a", 0.1, (0.07, 0.24, 0), (-0.05, 0.26, 0.05), (-0.03, 0.23, -0.07), (0, 0.3, 0))
    return _pot("woven wicker", 0.09, 0.095, 10) + coat(palette.PINE, ball((0.085, 0.05, 0.085), (0, 0.12, 0))) + blooms


@prop("stack of books")
def book_stack() -> Part:
    return (
        _book(palette.BLUE, 0.19, 0.045, (0, 0, 0), 0)
        + _book(palette.RED, 0.17, 0.04, (0, 0.045, 0), 14)
        + _book(palette.YELLOW, 0.15, 0.035, (0, 0.085, 0), -9)
    )


@prop("thick green book")
def thick_book() -> Part:
    return _book(palette.PINE, 0.2, 0.08, (0, 0, 0), 0) + coat(
        palette.BRASS, block(0.11, 0.002, 0.07, (0, 0.08, -0.04))
    )


@prop("purple book", "train")
def purple_book() -> Part:
    return _book("#70389a", 0.18, 0.055, (0, 0, 0), 0) + coat(palette.WHITE, post(0.05, 0.002, (0, 0.055, 0)))


@prop("red alarm clock")
def alarm_clock() -> Part:
    bells = both(ball((0.035, 0.025, 0.035), (0.05, 0.175, 0), 8), rod(0.009, (0.04, 0.04, 0), (0.06, 0, 0)))
    case = rod(0.08, (0, 0.095, -0.03), (0, 0.095, 0.03), sides=14)
    return (
        coat(palette.RED, case)
        + coat(palette.BRASS, *bells, rod(0.009, (0, 0.04, 0), (0, 0, -0.045)))
        + _dial(0.066, 0.095, 0.03)
    )


@prop("wooden mantel clock")
def mantel_clock() -> Part:
    outline = [
        (-0.12, 0),
        (0.12, 0),
        (0.12, 0.03),
        (0.085, 0.05),
        *[(x, y + 0.12) for x, y in arc(0.075, 0, 180)],
        (-0.085, 0.05),
        (-0.12, 0.03),
    ]
    return coat("red mahogany", plate(outline, 0.08)) + _dial(0.056, 0.12, 0.04)


@prop("square blue clock", "train")
def square_clock() -> Part:
    return coat("cobalt blue paint", block(0.17, 0.17, 0.08, bevel=0.015)) + _dial(0.062, 0.085, 0.04)


@prop("pyramid marble clock", "train")
def pyramid_clock() -> Part:
    return coat("black marble", plate([(-0.12, 0), (0.12, 0), (0, 0.23)], 0.08)) + _dial(0.055, 0.075, 0.04)


@prop("silver laptop")
def laptop() -> Part:
    lid = coat("brushed steel", block(0.36, 0.24, 0.012)) + coat("#2a6fc0", block(0.33, 0.2, 0.002, (0, 0.025, 0.007)))
    keys = block(0.31, 0.003, 0.11, (0, 0.016, -0.04)), block(0.09, 0.002, 0.06, (0, 0.016, 0.075))
    return (
        coat("brushed steel", block(0.36, 0.016, 0.25))
        + coat(palette.BLACK, *keys)
        + put(lid, (0, 0.012, -0.12), (-14, 0, 0))
    )


@prop("wooden radio")
def radio() -> Part:
    knobs = [rod(0.016, (x, 0.05, 0.06), (x, 0.05, 0.078), sides=8) for x in (0.05, 0.1)]
    return (
        coat("dark walnut", block(0.3, 0.19, 0.12, bevel=0.018))
        + coat("woven wicker", block(0.13, 0.13, 0.004, (-0.06, 0.03, 0.061)))
        + coat(palette.WHITE, block(0.09, 0.06, 0.004, (0.075, 0.1, 0.061)), *knobs)
        + coat(palette.STEEL, rod(0.005, (0.11, 0.185, -0.02), (0.02, 0.3, -0.02)))
    )
