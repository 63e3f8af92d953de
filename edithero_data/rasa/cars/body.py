"""Generates cars: one closed skin stretched over rails that run from tail to nose, four wheels and a trim strip.

Metres, +Y up, +Z forward, wheels on y = 0. Every car has the same triangles, so vertices correspond between cars.
"""

from dataclasses import dataclass, replace

import numpy as np

from edithero_data.mesh import Material, Mesh, Node, Primitive

# length, width, height, wheel radius, ground clearance, cabin height, rear deck, hood share, window angles (degrees)
STYLES = {
    "saloon": (4.70, 1.82, 1.46, 0.325, 0.18, 0.45, 0.62, 0.27, 30, 26),
    "hatchback": (4.10, 1.76, 1.49, 0.310, 0.17, 0.49, 0.12, 0.24, 31, 48),
    "estate": (4.75, 1.82, 1.50, 0.325, 0.18, 0.48, 0.11, 0.26, 30, 54),
    "suv": (4.60, 1.90, 1.73, 0.370, 0.28, 0.54, 0.11, 0.26, 36, 60),
    "coupe": (4.45, 1.86, 1.33, 0.325, 0.14, 0.38, 0.42, 0.31, 27, 19),
    "van": (4.80, 1.88, 1.86, 0.335, 0.20, 0.70, 0.09, 0.18, 39, 76),
}
_SPREAD = (0.04, 0.025, 0.02, 0.03, 0.1, 0.05, 0.15, 0.06, 0.07, 0.08)  # relative, within a style

# Stations from tail to nose. The lower rails follow the wheel arches and the upper ones the windows.
_LOWER_STEPS = (4, 8, 8, 8, 4)  # rear bumper, arch, sill, arch, front bumper
_UPPER_STEPS = (4, 4, 9, 4, 11)  # deck, rear window, roof, windscreen, hood
_STATIONS = sum(_LOWER_STEPS) + 1
_RAILS = 12  # on one side, from the middle of the floor to the middle of the roof


def _plain(red: float, green: float, blue: float) -> Material:
    return Material(base_color=(red, green, blue, 1.0), metallic=0.0, roughness=0.5)


_GLASS, _BLACK, _STEEL = _plain(0.02, 0.04, 0.07), _plain(0.02, 0.02, 0.02), _plain(0.6, 0.6, 0.62)
_FINISH = {"windscreen": _GLASS, "rear window": _GLASS, "side windows": _GLASS, "floor": _BLACK, "grille": _BLACK}
_FINISH |= {"headlights": _plain(1.0, 0.95, 0.75), "tail lights": _plain(0.6, 0.01, 0.01)}
_PAINTS = [(0.55, 0.04, 0.03), (0.04, 0.16, 0.5), (0.7, 0.7, 0.68), (0.05, 0.27, 0.14), (0.8, 0.42, 0.03)]


@dataclass(frozen=True)
class Design:
    """The dimensions that one car is built from. Positions along the car are z, from its middle."""

    length: float
    width: float
    height: float
    radius: float  # of a wheel
    axles: tuple[float, float]  # rear, front
    cabin: tuple[float, float, float, float]  # foot of the rear window, the roof's two ends, foot of the windscreen
    clearance: tuple[float, float, float]  # under the tail, the sill and the nose
    belt: float  # height of the side windows' lower edge, at the windscreen
    wedge: float  # how much the belt and key lines rise per metre towards the tail
    shoulder: float  # from the key line up to the belt line
    nose_drop: float
    nose_slant: float
    taper: float  # share of the width lost at each end
    tuck: float  # share of the width lost at the lower edge
    cabin_width: float  # as shares of the width
    roof_width: float
    crown: tuple[float, float]  # rise of the roof and the hood above their edges
    wheel_inset: float
    trim_start: float  # behind the front wheel arch


def draw_design(style: str, rng: np.random.Generator) -> Design:
    """A random car of one of the `STYLES`."""
    sizes = np.array(STYLES[style]) * (1 + np.array(_SPREAD) * rng.uniform(-1.7, 1.7, len(_SPREAD)))
    length, width, height, radius, clearance, cabin, deck, hood, front_angle, rear_angle = sizes.tolist()
    belt = max(height - cabin, 2 * radius + 0.27)
    height = belt + cabin
    tail, nose = -length / 2, length / 2
    back, cowl = tail + deck, nose - hood * length
    rear_run, front_run = (cabin - 0.1) / np.tan(np.radians([rear_angle, front_angle]))
    between = rng.uniform
    return Design(
        length=length,
        width=width,
        height=height,
        radius=radius,
        axles=(tail + length * between(0.175, 0.225), nose - length * between(0.17, 0.21)),
        cabin=(back, back + rear_run, cowl - front_run, cowl),
        clearance=(clearance + between(0.04, 0.14), clearance, clearance + between(0.0, 0.08)),
        belt=belt,
        wedge=between(0.004, 0.03),
        shoulder=between(0.08, 0.14),
        nose_drop=between(0.1, 0.22),
        nose_slant=between(0.04, 0.16),
        taper=between(0.1, 0.24),
        tuck=between(0.02, 0.08),
        cabin_width=between(0.88, 0.95),
        roof_width=between(0.64, 0.76),
        crown=(between(0.035, 0.08), between(0.03, 0.08)),
        wheel_inset=between(0.0, 0.05),
        trim_start=between(0.05, 0.45),
    )


def build_car(design: Design, paint: int = 0) -> Mesh:
    """A car with a node for each panel, pair of wheels and the trim. Together the panels are watertight."""
    half = _rails(design)
    rings = np.concatenate([half, half[:, -2:0:-1] * [-1, 1, 1]], axis=1)
    # Each end closes through two smaller rings, which leave room for lights and a grille.
    ends = []
    for ring, outward in ((rings[0], -1), (rings[-1], 1)):
        middle = np.array([0, ring[6, 1] - 0.07, ring[6, 2] + 0.02 * outward])
        ends.append([middle + (ring - middle) * scale for scale in ([0.85, 0.6, 0.5], [0.45, 0.4, 0.3])])
    skin, step, side = _loft(np.array([*ends[0][::-1], *rings, *ends[1]]))
    rail = np.minimum(side, 2 * _RAILS - 3 - side)
    panels = np.array([_panel(*place) for place in zip((step - 2).tolist(), rail.tolist())])
    colour = _plain(*_PAINTS[paint % len(_PAINTS)])
    nodes = [
        Node(name, (replace(skin.subset(panels == name), material=_FINISH.get(name, colour)),))
        for name in np.unique(panels).tolist()
    ]
    wheels = [Node(f"{end} wheels", _wheels(design, z)) for end, z in zip(("rear", "front"), design.axles)]
    return Mesh((*nodes, *wheels, Node("key line", _both_sides(_trim(design)))))


def _stations(marks: list[float], steps: tuple[int, ...], arches: tuple[int, ...] = ()) -> np.ndarray:
    runs = [np.arange(count) / count for count in steps]
    runs = [(1 - np.cos(np.pi * run)) / 2 if index in arches else run for index, run in enumerate(runs)]
    return np.concatenate([*(a + (b - a) * run for a, b, run in zip(marks, marks[1:], runs)), marks[-1:]])


def _belt_height(car: Design, z: np.ndarray) -> np.ndarray:
    cowl = car.cabin[3]
    along_hood = np.clip((z - cowl) / (car.length / 2 - cowl), 0, 1)
    return car.belt + car.wedge * (cowl - z) - car.nose_drop * along_hood**2.5


def _half_width(car: Design, z: np.ndarray) -> np.ndarray:
    return car.width / 2 * (1 - car.taper * np.clip((np.abs(z) - car.length / 2) / 0.6 + 1, 0, 1) ** 2.5)


def _rails(car: Design) -> np.ndarray:
    """(stations, rails, 3) points of the left half of the skin."""
    end, arch = car.length / 2, car.radius + 0.045
    rear, front = car.axles
    low = _stations([-end, rear - arch, rear + arch, front - arch, front + arch, end], _LOWER_STEPS, (1, 3))
    floor = np.interp(low, [-end, rear, front, end], np.array(car.clearance)[[0, 1, 1, 2]])
    inside = arch**2 - np.minimum(np.abs(low - rear), np.abs(low - front)) ** 2
    edge = np.where(inside > 1e-6, car.radius + np.sqrt(np.abs(inside)), floor + 0.01)
    key = np.maximum(_belt_height(car, low) - car.shoulder, edge + 0.03)
    wide = _half_width(car, low)
    well = np.minimum(car.width / 2 - 0.33, 0.7 * wide)
    bumper = np.maximum(floor + 0.55 * (key - floor), edge + 0.02)
    lower = [(0 * low, floor), (well, floor), (well, edge), (wide * (1 - car.tuck), edge)]
    lower += [(wide * (1 - car.tuck / 4), (edge + bumper) / 2), (wide, bumper), (wide, key)]

    high = _stations([-end, *car.cabin, end], _UPPER_STEPS)
    belt = _belt_height(car, high)
    cabin = np.interp(high, car.cabin, [0, 1, 1, 0])  # 0 on the hood and deck, 1 on the roof
    along_roof = np.clip((high - car.cabin[1]) / (car.cabin[2] - car.cabin[1]), 0, 1)
    crown = car.crown[0] * cabin + car.crown[1] * (1 - cabin) * np.clip((end - np.abs(high)) / 0.5, 0.3, 1)
    eaves = (belt + 0.012) * (1 - cabin) + cabin * (car.height - car.crown[0] - 0.04 * (2 * along_roof - 1) ** 2)
    waist = _half_width(car, high) * car.cabin_width
    top = 0.96 * waist * (1 - cabin) + cabin * car.roof_width * car.width / 2
    upper = [(waist, belt), (0.1 * waist + 0.9 * top, 0.1 * belt + 0.9 * eaves), (0.92 * top, eaves + 0.35 * crown)]
    upper += [(0.5 * top, eaves + 0.85 * crown), (0 * high, eaves + crown)]

    points = np.array([(x, y, low) for x, y in lower] + [(x, y, high) for x, y in upper]).transpose(2, 0, 1)
    # The nose leans back above the bumper.
    lean = np.clip((points[..., 1] - bumper[-1]) / (belt[-1] - bumper[-1]), 0, 1)
    points[..., 2] -= car.nose_slant * lean * np.clip((points[..., 2] - end) / 0.4 + 1, 0, 1)
    return points


def _panel(step: int, rail: int) -> str:
    """The panel just ahead of a station and just above a rail. Steps outside the stations close the two ends."""
    last = _STATIONS - 1
    if step >= last:
        return "grille" if step > last + 1 else "headlights" if step > last and 5 <= rail <= 7 else "nose"
    if step < 0:
        return "tail lights" if step == -2 and 5 <= rail <= 7 else "tail"
    if rail < 3:
        return "floor"
    if rail < 5:
        lower = ("rear bumper", "body", "sill", "body", "front bumper")
        return lower[np.searchsorted(np.cumsum(_LOWER_STEPS), step, "right")]
    if rail < 7:
        return "shoulder" if rail == 6 else "body"
    upper = ("deck", "rear window", "roof", "windscreen", "hood")
    top = upper[np.searchsorted(np.cumsum(_UPPER_STEPS), step, "right")]
    if top in ("deck", "hood") or rail > 8:
        return top
    return "side windows" if rail == 7 and step > 8 and step != 13 else "pillars"


def _loft(rings: np.ndarray) -> tuple[Primitive, np.ndarray, np.ndarray]:
    """A closed tube through (rings, points, 3), and each face's ring and point. Rings wind anticlockwise about it."""
    count, size = rings.shape[:2]
    ring, point = np.divmod(np.arange((count - 1) * size), size)
    a, b = ring * size + point, ring * size + (point + 1) % size
    # The two halves split their quads along mirrored diagonals, which keeps a car symmetric.
    split = np.where(
        point < size // 2, [a, b, b + size, a, b + size, a + size], [a, b, a + size, b, b + size, a + size]
    )
    around, centre = np.arange(size), np.full(size, count * size)
    caps = [(centre, b[:size], a[:size]), (centre + 1, a[-size:] + size, b[-size:] + size)]
    faces = np.concatenate([split.T.reshape(-1, 3), *(np.transpose(cap) for cap in caps)])
    positions = np.concatenate([rings.reshape(-1, 3), rings[[0, -1]].mean(axis=1)])
    steps = np.concatenate([ring.repeat(2), np.repeat([-1, count - 1], size)])
    return Primitive(positions, faces), steps, np.concatenate([point.repeat(2), around, around])


def _both_sides(*pieces: Primitive) -> tuple[Primitive, ...]:
    return (*pieces, *(piece.transformed(np.diag([-1.0, 1, 1, 1])) for piece in pieces))


def _wheels(car: Design, z: float) -> tuple[Primitive, ...]:
    outer = car.width / 2 - car.wheel_inset
    turn = np.arange(16) * np.pi / 8
    profile = [(0.23, 1.0), (0.03, 1.0), (0.0, 0.9), (0.0, 0.64), (0.025, 0.58)]  # depth, share of the radius
    rings = [
        np.column_stack(
            [0 * turn + outer - depth, car.radius * (1 + r * np.cos(turn)), z + car.radius * r * np.sin(turn)]
        )
        for depth, r in profile
    ]
    wheel, step, _ = _loft(np.array(rings))
    return _both_sides(
        replace(wheel.subset(step < 3), material=_BLACK), replace(wheel.subset(step >= 3), material=_STEEL)
    )


def _trim(car: Design) -> Primitive:
    z = np.array([car.axles[0], car.axles[1] - car.radius - car.trim_start])
    height = car.belt + car.wedge * (car.cabin[3] - z) - car.shoulder - 0.015
    path = np.column_stack([_half_width(car, z), height, z])
    section = np.array([[0.004, 0, 0], [0, 0.012, 0], [-0.004, 0, 0], [0, -0.012, 0]])
    return replace(_loft(path[:, None] + section)[0], material=_STEEL)
