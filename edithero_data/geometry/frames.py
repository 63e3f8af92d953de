"""The frames that a mesh may be in, and the transforms that bring it into a chain's."""

from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh.model import from_unit_cube, transform_points


def _rotation(axis: str, degrees: int) -> np.ndarray:
    i, j = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
    cos, sin = {90: (0, 1), 180: (-1, 0), 270: (0, -1)}[degrees]
    matrix = np.eye(4)
    matrix[[i, i, j, j], [i, j, i, j]] = cos, -sin, sin, cos
    return matrix


# The rotation that is applied to the output, counter-clockwise about that axis. z-up is x270.
ROTATIONS = {"": np.eye(4), "z-up": _rotation("x", 270)} | {
    f"{axis}{degrees}": _rotation(axis, degrees)
    for degrees in (90, 270, 180)
    for axis in "xyz"
    if (axis, degrees) != ("x", 270)
}
RESCALINGS = {
    "": "",
    "start-cube": "undoing one normalisation of the host to the unit cube",
    "unit-cube": "undoing a normalisation of every turn's input to the unit cube",
    "fit-box": "fitting each output's bounding box to the true state's",
}
# Simplest first, which is how ties are settled.
FRAMES = {
    "+".join(filter(None, (rotation, rescaling))) or "chain": (rotation, rescaling)
    for rescaling in RESCALINGS
    for rotation in ROTATIONS
}


def check_frame(frame: str) -> None:
    if not isinstance(frame, str) or frame not in FRAMES:
        raise EditHeroError(
            f"Unknown frame {frame!r}. Use chain, a rotation ({', '.join(filter(None, ROTATIONS))}), a rescaling "
            f"({', '.join(filter(None, RESCALINGS))}), or both, as in z-up+unit-cube."
        )


def describe_frame(frame: str) -> str:
    rotation, rescaling = FRAMES[frame]
    turning = "turning Z-up to Y-up" if rotation == "z-up" else f"turning {rotation[1:]}° about {rotation[:1].upper()}"
    return " and ".join(filter(None, (rotation and turning, RESCALINGS[rescaling]))) or "applying no transform"


@dataclass(frozen=True, eq=False)
class Boxes:
    """The (2, 3) boxes that rescalings refer to at one turn."""

    start: np.ndarray  # the host's
    target: np.ndarray  # the true state's
    output: np.ndarray  # the file's, as it is
    first_input: np.ndarray  # the true state's that the method last started from
    earlier: tuple[np.ndarray, ...]  # the files' since then, as they are

    def matrix(self, frame: str) -> np.ndarray:
        """(4, 4), from the file's coordinates to the chain's."""
        rotation, rescaling = FRAMES[frame]
        turn = ROTATIONS[rotation]
        if rescaling == "fit-box":
            own = from_unit_cube(_moved(turn, self.output))
            return from_unit_cube(self.target) @ np.linalg.inv(own) @ turn
        if rescaling == "unit-cube":
            matrix = from_unit_cube(self.first_input) @ turn
            for box in self.earlier:  # each output, mapped back, was the next turn's input
                matrix = from_unit_cube(_moved(matrix, box)) @ turn
            return matrix
        return from_unit_cube(self.start) @ turn if rescaling else turn


def _moved(matrix: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A box under a matrix that keeps the axes aligned."""
    return np.sort(transform_points(matrix, box), axis=0)
