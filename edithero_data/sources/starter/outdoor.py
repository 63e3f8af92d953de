"""Library parts that stand on the ground or travel as cargo."""

from edithero_data.mesh import Primitive
from edithero_data.mesh.shapes import place
from edithero_data.sources.starter import palette
from edithero_data.sources.starter.catalogue import Part, prop
from edithero_data.sources.starter.kit import arc, around, ball, block, both, coat, hoop, plate, post, put, rod, spun


def _trunk(radius: float, height: float, look: str = palette.BARK) -> Part:
    return coat(look, spun((1.5 * radius, 0), (radius, 0.2 * height), (0.8 * radius, height), sides=8))


def _boulder(size: tuple[float, float, float], x: float = 0, z: float = 0, turn: float = 0) -> Primitive:
    return place(spun((0.85, 0), (1, 0.35), (0.75, 0.8), (0.3, 1), sides=5), (x, 0, z), (0, turn, 0), size)


@prop("pine tree")
def pine_tree() -> Part:
    tiers = [post(radius, 1.5, (0, y, 0), 0, 8) for radius, y in ((1.15, 0.7), (0.92, 1.5), (0.66, 2.3))]
    return _trunk(0.18, 0.8) + coat(palette.PINE, *tiers)


@prop("apple tree")
def apple_tree() -> Part:
    crown = ball(0.85, (0, 2.5, 0)), *around(3, ball(0.7, (0.5, 1.95, 0)))
    apples = around(
        3, ball(0.12, (1.15, 2.1, 0.2), 6), ball(0.12, (-0.62, 2.85, 0.4), 6), ball(0.12, (0.75, 1.75, -0.6), 6)
    )
    return _trunk(0.2, 1.6) + coat(palette.LEAF, *crown) + coat(palette.RED, *apples)


@prop("palm tree")
def palm_tree() -> Part:
    trunk = rod((0.24, 0.17, 0.14, 0.12), (0, 0, 0), (0, 0.3, 0), (0.2, 1.8, 0), (0.1, 3.1, 0), sides=8)
    frond = place(
        rod((0.03, 0.13, 0.11, 0.01), (0, 0, 0), (0.5, 0.3, 0), (0.95, 0.2, 0), (1.3, -0.25, 0), sides=4),
        scale=(1, 1, 2.4),
    )
    top = coat(palette.LEAF, *around(7, frond)) + coat(palette.BARK, *around(3, ball(0.14, (0.16, -0.1, 0), 6)))
    return coat("banded sandstone", trunk) + put(top, (0.1, 3.1, 0))


@prop("orange autumn tree")
def autumn_tree() -> Part:
    crown = ball((1.0, 1.1, 1.0), (0, 2.5, 0), 6), ball(0.6, (0.6, 1.8, 0.3), 6), ball(0.55, (-0.6, 1.9, -0.2), 6)
    return _trunk(0.15, 1.7, "white marble") + coat(palette.ORANGE, *crown)


@prop("pink blossom tree", "train")
def blossom_tree() -> Part:
    boughs = around(3, rod(0.09, (0, 1.2, 0), (0.6, 2.1, 0)))
    crown = ball((0.7, 0.55, 0.7), (0, 2.8, 0)), *around(3, ball((0.65, 0.5, 0.65), (0.6, 2.3, 0)))
    return _trunk(0.17, 1.3) + coat(palette.BARK, *boughs) + coat(palette.PINK, *crown)


@prop("tall cypress tree", "train")
def cypress_tree() -> Part:
    return _trunk(0.16, 0.6) + coat(
        palette.PINE, spun((0.3, 0.5), (0.75, 1.1), (0.7, 2), (0.35, 3.1), (0, 3.7), sides=8)
    )


@prop("round yellow tree", "train")
def yellow_tree() -> Part:
    return _trunk(0.16, 1.5) + coat(palette.YELLOW, ball(1.0, (0, 2.3, 0), 8))


@prop("berry bush")
def berry_bush() -> Part:
    leaves = spun((0.4, 0), (0.55, 0.3), (0.45, 0.65), (0, 0.85), sides=8), *around(3, ball(0.3, (0.35, 0.3, 0), 8))
    return coat(palette.PINE, *leaves) + coat(palette.RED, *around(5, ball(0.06, (0.42, 0.64, 0), 6)))


@prop("clipped flowering bush")
def clipped_bush() -> Part:
    blooms = [ball(0.09, (x, 0.7, z), 6) for x, z in ((-0.3, 0.1), (0, -0.15), (0.3, 0.12))]
    return coat(palette.LEAF, block(1.1, 0.7, 0.75, bevel=0.14)) + coat(palette.PINK, *blooms)


@prop("grey rock")
def grey_rock() -> Part:
    return coat("#8d9096", _boulder((0.6, 0.75, 0.5)), _boulder((0.32, 0.35, 0.3), 0.5, 0.3, 30))


@prop("sandstone rock")
def sandstone_rock() -> Part:
    return coat("banded sandstone", _boulder((0.45, 1.05, 0.42)), _boulder((0.4, 0.6, 0.36), -0.36, 0.1, 50))


@prop("pink granite rock", "train")
def granite_rock() -> Part:
    return coat("pink granite", _boulder((0.65, 0.6, 0.45), turn=15), _boulder((0.3, 0.85, 0.3), 0.2, -0.1))


@prop("mossy rock", "train")
def mossy_rock() -> Part:
    return coat("#6d7078", _boulder((0.6, 0.62, 0.6))) + coat(palette.LEAF, ball((0.42, 0.16, 0.42), (0, 0.53, 0), 6))


@prop("orange ridge tent")
def ridge_tent() -> Part:
    poles = [rod(0.03, (0, 0, z), (0, 1.65, z)) for z in (-1.12, 1.12)]
    door = plate([(-0.45, 0), (0.45, 0), (0, 1.15)], 0.02, (0, 0, 1.1))
    return coat("bright orange paint", plate([(-1, 0), (1, 0), (0, 1.5)], 2.2)) + coat("#3d2a1c", door, *poles)


@prop("striped circus tent")
def circus_tent() -> Part:
    canvas = spun((1.05, 0), (1.05, 1), (1.18, 1), (0.35, 1.6), (0, 2), sides=8)
    door = plate([(-0.35, 0), (0.35, 0), (0, 0.95)], 0.02, (0, 0, 0.975))
    return (
        coat("red-and-white stripes", canvas) + coat(palette.BLACK, door) + coat(palette.BRASS, ball(0.1, (0, 2, 0), 6))
    )


@prop("blue dome tent")
def dome_tent() -> Part:
    ribs = around(2, rod(0.03, *[(x, y + 0.01, 0) for x, y in arc(1.16, 0, 180, 9)]))
    porch = coat(palette.YELLOW, plate(arc(0.68, 0, 180), 0.6, (0, 0, 0.95))) + coat(
        palette.BLACK, plate(arc(0.55, 0, 180), 0.02, (0, 0, 1.25))
    )
    return (
        coat("blue denim", spun(*arc(1.15, 0, 90, 5), sides=12))
        + coat(palette.WHITE, *put(ribs, turn=(0, 45, 0)), *put(ribs, turn=(0, -45, 0)))
        + porch
    )


@prop("stone well")
def well() -> Part:
    wall = spun((0.65, 0), (0.65, 0.65), (0.48, 0.65), (0.48, 0.4), sides=12)
    frame = *both(block(0.1, 1.0, 0.1, (0.55, 0.65, 0))), rod(0.06, (-0.7, 1.25, 0), (0.7, 1.25, 0))
    roof = plate([(-0.6, 0), (0.6, 0), (0, 0.45)], 1.5, (0, 1.6, 0), (0, 90, 0))
    return (
        coat("grey cobblestone", wall)
        + coat(palette.BLUE, post(0.48, 0.1, (0, 0.4, 0)))
        + coat(palette.BARK, *frame)
        + coat("terracotta tiles", roof)
    )


@prop("marble fountain")
def fountain() -> Part:
    basin = spun((0.85, 0), (0.9, 0.35), (0.76, 0.35), (0.76, 0.2), sides=12)
    column = spun((0.2, 0.2), (0.1, 0.8), (0.45, 1), (0.08, 1), (0.08, 1.2), sides=10)
    water = post(0.76, 0.08, (0, 0.2, 0)), post(0.38, 0.02, (0, 1, 0)), ball((0.14, 0.24, 0.14), (0, 1.35, 0), 8)
    return coat("white marble", basin, column) + coat("#4aa3d8", *water)


@prop("campfire")
def campfire() -> Part:
    stones = around(8, _boulder((0.15, 0.18, 0.17), 0.48))
    logs = around(5, rod(0.06, (0.34, 0.04, 0), (0.05, 0.3, 0)))
    flame = spun((0.1, 0.1), (0.24, 0.32), (0.1, 0.6), (0, 0.85), sides=6)
    sparks = around(3, post(0.09, 0.32, (0.18, 0.25, 0), 0, 5))
    return (
        coat("#8d9096", *stones)
        + coat(palette.BLACK, post(0.45, 0.03))
        + coat(palette.BARK, *logs)
        + coat(palette.ORANGE, flame)
        + coat(palette.YELLOW, *sparks)
    )


@prop("park bench")
def park_bench() -> Part:
    side = plate(
        [
            (-0.25, 0),
            (-0.17, 0),
            (-0.17, 0.33),
            (0.17, 0.33),
            (0.17, 0),
            (0.25, 0),
            (0.28, 0.9),
            (0.2, 0.9),
            (0.18, 0.42),
            (-0.25, 0.42),
        ],
        0.07,
        (0.6, 0, 0),
        (0, 90, 0),
    )
    slats = [block(1.5, 0.05, 0.19, (0, 0.42, z)) for z in (-0.05, 0.17)] + [
        block(1.5, 0.15, 0.05, (0, y, -0.18)) for y in (0.55, 0.75)
    ]
    return coat(palette.BLACK, *both(side)) + coat("red mahogany", *slats)


@prop("log bench")
def log_bench() -> Part:
    seat = plate(arc(0.26, 180, 360), 1.5, (0, 0.52, 0), (0, 90, 0))
    return coat("light oak", seat) + coat(palette.BARK, *both(rod(0.16, (0.5, 0.15, -0.3), (0.5, 0.15, 0.3), sides=8)))


@prop("red mailbox")
def mailbox() -> Part:
    shell = plate([(-0.2, 0), (0.2, 0), *[(x, y + 0.2) for x, y in arc(0.2, 0, 180)]], 0.6, (0, 0.95, 0))
    flag = block(0.02, 0.35, 0.04, (0.21, 1.15, 0.1)), block(0.02, 0.12, 0.16, (0.21, 1.38, 0.02))
    return (
        coat("light oak", block(0.12, 0.9, 0.12, (0, 0.05, 0)), block(0.35, 0.05, 0.35))
        + coat(palette.RED, shell)
        + coat(palette.YELLOW, *flag)
    )


@prop("wooden sign")
def signpost() -> Part:
    arrow = [(-0.35, 0), (0.4, 0), (0.58, 0.14), (0.4, 0.28), (-0.35, 0.28)]
    boards = plate(arrow, 0.05, (0, 1.35, 0.08)), plate(arrow, 0.05, (0, 0.98, -0.08), (0, 180, 0))
    return coat("dark walnut", block(0.12, 1.75, 0.12), post(0.25, 0.12, top=0.15, sides=6)) + coat(
        "knotty pine", *boards
    )


@prop("red spotted mushroom")
def mushroom() -> Part:
    cap = place(spun(*arc(0.42, 0, 90, 5)), (0, 0.4, 0))
    spots = around(5, ball(0.07, (0.29, 0.65, 0), 6)) + [ball(0.08, (0, 0.77, 0), 6)]
    return coat(palette.RED, cap) + coat(palette.WHITE, spun((0.17, 0), (0.19, 0.12), (0.12, 0.42), sides=10), *spots)


@prop("black street light", "train")
def street_lamp() -> Part:
    pole = spun((0.25, 0), (0.2, 0.3), (0.07, 0.45), (0.05, 2.1), (0.16, 2.15), sides=8)
    return coat(palette.BLACK, pole, post(0.36, 0.25, (0, 2.55, 0), 0, 4)) + coat(
        palette.GLOW, post(0.18, 0.4, (0, 2.15, 0), 0.28, 4)
    )


@prop("wooden barrel")
def barrel() -> Part:
    staves = spun((0.26, 0), (0.32, 0.2), (0.34, 0.4), (0.32, 0.6), (0.26, 0.8), (0.23, 0.8), (0.23, 0.77))
    hoops = [post(0.328, 0.05, (0, y, 0), sides=14) for y in (0.16, 0.59)]
    return coat("light oak", staves) + coat(palette.IRON, *hoops)


@prop("blue steel barrel")
def steel_barrel() -> Part:
    ribs = [hoop(0.28, 0.018, (0, y, 0)) for y in (0.018, 0.28, 0.56, 0.83)]
    return coat("cobalt blue paint", post(0.28, 0.84, sides=14), *ribs) + coat(
        palette.STEEL, post(0.05, 0.025, (0.15, 0.84, 0))
    )


@prop("rusty barrel", "train")
def rusty_barrel() -> Part:
    profile = (0.3, 0), (0.3, 0.3), (0.32, 0.35), (0.3, 0.4), (0.3, 0.72), (0.27, 0.72), (0.27, 0.68)
    return coat("rusty iron", spun(*profile, sides=12))


@prop("yellow striped barrel", "train")
def striped_barrel() -> Part:
    return coat("yellow-and-black stripes", spun((0.24, 0), (0.31, 0.15), (0.31, 0.6), (0.22, 0.76))) + coat(
        palette.BLACK, post(0.24, 0.06, (0, 0.76, 0))
    )


@prop("wooden crate")
def crate() -> Part:
    rails = [block(0.54, 0.08, 0.08, (0, y, 0.31)) for y in (0, 0.62)]
    frame = around(
        4,
        block(0.08, 0.7, 0.08, (0.31, 0, 0.31)),
        *rails,
        plate([(-0.27, 0.08), (-0.17, 0.08), (0.27, 0.62), (0.17, 0.62)], 0.04, (0, 0, 0.32)),
    )
    return coat("knotty pine", block(0.64, 0.66, 0.64, (0, 0.01, 0))) + coat("dark walnut", *frame)


@prop("green army crate")
def army_crate() -> Part:
    clasps = both(block(0.07, 0.14, 0.6, (0.24, 0.3, 0)))
    return coat("green camouflage", block(0.8, 0.38, 0.54), block(0.84, 0.12, 0.58, (0, 0.38, 0), 0.025)) + coat(
        palette.STEEL, *clasps
    )


@prop("apple crate")
def apple_crate() -> Part:
    slats = [s for y in (0, 0.16, 0.32) for s in around(4, block(0.62, 0.12, 0.03, (0.015, y, 0.31)))]
    apples = [ball(0.1, (x, 0.42, z), 8) for x in (-0.19, 0, 0.19) for z in (-0.19, 0, 0.19)]
    return coat("light oak", *slats) + coat(palette.BARK, block(0.59, 0.38, 0.59)) + coat(palette.RED, *apples)


@prop("cardboard box", "train")
def cardboard_box() -> Part:
    return coat("#c69a5e", block(0.7, 0.5, 0.55, bevel=0.01)) + coat(
        palette.WHITE, block(0.1, 0.2, 0.556, (0, 0.303, 0))
    )


@prop("red toolbox", "train")
def tool_box() -> Part:
    handle = rod(0.02, (-0.15, 0.38, 0), (-0.13, 0.48, 0), (0.13, 0.48, 0), (0.15, 0.38, 0))
    case = plate([(-0.2, 0), (0.2, 0), (0.2, 0.28), (0.11, 0.39), (-0.11, 0.39), (-0.2, 0.28)], 0.7, turn=(0, 90, 0))
    return coat("glossy red paint", case) + coat(palette.STEEL, handle, block(0.71, 0.025, 0.41, (0, 0.24, 0)))


@prop("treasure chest")
def treasure_chest() -> Part:
    outline = [(-0.26, 0), (0.26, 0), *[(x, y + 0.34) for x, y in arc(0.26, 0, 180)]]
    straps = both(place(plate(outline, 0.07), (0.27, 0, 0), (0, 90, 0), (1.06, 1.03, 1)))
    return coat("red mahogany", plate(outline, 0.8, turn=(0, 90, 0))) + coat(
        palette.BRASS, *straps, block(0.11, 0.14, 0.03, (0, 0.26, 0.27))
    )


@prop("steel chest")
def steel_chest() -> Part:
    trim = block(0.79, 0.04, 0.53, (0, 0.36, 0)), block(0.12, 0.16, 0.03, (0, 0.27, 0.27))
    return coat("riveted black iron", block(0.76, 0.55, 0.5, bevel=0.04)) + coat(palette.STEEL, *trim)


@prop("canvas sack")
def sack() -> Part:
    cloth = spun((0.22, 0), (0.31, 0.12), (0.3, 0.38), (0.09, 0.6), (0.17, 0.72), (0.05, 0.66), sides=10)
    return coat("beige canvas", cloth) + coat(palette.BARK, hoop(0.1, 0.022, (0, 0.6, 0)))


@prop("wicker basket")
def basket() -> Part:
    handle = rod(0.022, *[(x, y + 0.33, 0) for x, y in arc(0.29, 0, 180)])
    body = spun((0.22, 0), (0.32, 0.35), (0.28, 0.35), (0.26, 0.25))
    return coat("woven wicker", body, handle) + coat("green gingham", ball((0.27, 0.12, 0.27), (0, 0.3, 0)))


@prop("iron cannon")
def cannon() -> Part:
    tube = spun(
        (0, -0.45),
        (0.16, -0.36),
        (0.15, 0),
        (0.11, 0.55),
        (0.14, 0.58),
        (0.14, 0.64),
        (0.08, 0.64),
        (0.08, 0.4),
        sides=10,
    )
    wheels = [s for z in (-0.24, 0.24) for s in both(rod(0.13, (0.19, 0.125, z), (0.26, 0.125, z), sides=10))]
    return coat(palette.IRON, place(tube, (0, 0.45, 0), (80, 0, 0))) + coat(
        "red mahogany", block(0.38, 0.26, 0.7, (0, 0.08, 0)), *wheels
    )
