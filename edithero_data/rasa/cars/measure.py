"""The paper's 33 attribute names, each measured on a generated car's vertices, in metres or degrees."""

import numpy as np

from edithero_data.mesh import Mesh

X, Y, Z = range(3)


def measure_car(car: Mesh) -> dict[str, float]:
    """Measure a mesh that has the nodes of `build_car`. Its design is not consulted."""
    points = {node.name: node.geometry[0].astype(np.float64) for node in car.nodes}
    low = {name: part.min(axis=0) for name, part in points.items()}
    high = {name: part.max(axis=0) for name, part in points.items()}
    (_, ground, tail), (_, top, nose) = car.bounds
    front, rear = ((low[name][Z] + high[name][Z]) / 2 for name in ("front wheels", "rear wheels"))

    def width(part: np.ndarray) -> float:
        return float(np.ptp(part[:, X]))

    def middle_line(name: str) -> np.ndarray:
        line = points[name][np.abs(points[name][:, X]) < 1e-4]
        return line[np.argsort(line[:, Z])]

    def slope(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.degrees(np.arctan2(abs(a[Y] - b[Y]), abs(a[Z] - b[Z]))))

    trim = points["key line"]
    trim_front, trim_rear = (
        trim[half].mean(axis=0) for half in (trim[:, Z] > trim[:, Z].mean(), trim[:, Z] < trim[:, Z].mean())
    )
    hood, windscreen, rear_window = middle_line("hood"), middle_line("windscreen"), middle_line("rear window")
    bumper = points["front bumper"]
    bumper_end = bumper[bumper[:, Z] > high["front bumper"][Z] - 0.01]
    bumper_end = bumper_end[np.argsort(bumper_end[:, Y])]  # pairs of points, left and right, from the bottom up
    wheels = points["front wheels"]
    wheel = wheels[wheels[:, X] > 0, X]
    belt = low["side windows"][Y]
    values = {
        "Roof Length": high["roof"][Z] - low["roof"][Z],
        "Cabin Length": windscreen[-1, Z] - rear_window[0, Z],
        "Hood Length": nose - windscreen[-1, Z],
        "L2": nose - low["roof"][Z],
        "Wheelbase": front - rear,
        "Key Line Base Length": nose - trim_front[Z],
        "Front Wheel-L Length": front - low["roof"][Z],
        "Front Overhang": nose - front,
        "Rear Overhang": rear - tail,
        "RR-OH/FR-OH": (rear - tail) / (nose - front),
        "H1": rear_window[0, Y] - ground,
        "Total Height": top - ground,
        "Nose Height": hood[-1, Y] - ground,
        "Nose Slant Amount": nose - hood[-1, Z],
        "Key Line Base Height": trim_front[Y] - ground,
        "Belt Line Height": belt - ground,
        "Front Bumper Lower Edge Height": bumper_end[0, Y] - ground,
        "Rear Bumper Lower Edge Height": low["tail"][Y] - ground,
        "Side Sill Lower Edge Height": low["sill"][Y] - ground,
        "Key Line Angle": slope(trim_front, trim_rear),
        "Front Window Inclination Angle": slope(windscreen[0], windscreen[-1]),
        "Rear Window Inclination Angle": slope(rear_window[0], rear_window[-1]),
        "Overall Width": width(points["body"]),
        "Cabin Width": width(points["side windows"]),
        "Roof Width": width(points["roof"]),
        "Tread Width": wheel.min() + wheel.max(),
        "Bumper Lower Edge Width": width(bumper_end[:2]),
        "Bumper Upper Edge Width": width(bumper_end[-2:]),
        "Roof Thickness": top - high["side windows"][Y],
        "Cabin Thickness": high["side windows"][Y] - belt,
        "Shoulder Thickness": belt - trim_front[Y],
        "Hood Thickness": hood[0, Y] - hood[-1, Y],
        "Bumper Thickness": bumper_end[-1, Y] - bumper_end[0, Y],
    }
    return {name: float(value) for name, value in values.items()}
