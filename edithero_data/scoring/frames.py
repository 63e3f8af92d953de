"""Outputs in another frame: the transforms that a user may ask for, and spotting when one is needed."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.geometry import voxels
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import from_unit_cube, transform_points
from edithero_data.scoring.truth import Truth
from edithero_data.scoring.voxel_scores import iou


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
_MIN_GAIN, _MIN_RATIO, _MIN_IOU = 0.2, 1.5, 0.3
_FAR_OFF = 0.1  # in chain sides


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


def better_frames(
    truth: Truth, turn: int, mesh: Mesh, boxes: Boxes, current: float, suspects: Collection[str]
) -> dict[str, float]:
    """The frames that would raise this output's IoU a lot above `current`, each with the IoU that it gives.

    `suspects` are the frames found at the turn before.
    """
    needed = max(current + _MIN_GAIN, current * _MIN_RATIO, _MIN_IOU)
    if needed > 1 or not truth["areas"][turn]:
        return {}
    # A box that is slightly off, or drifts off along a chain, is the method's error, unless it is plainly normalised.
    far_off = np.abs(boxes.output - boxes.target).max() > _FAR_OFF * truth.grid.side
    normalised = _looks_normalised(boxes.output, far_off)
    tried = {"": True, "fit-box": normalised or (turn == 1 and far_off)}
    frames = [
        frame
        for frame, (_, rescaling) in FRAMES.items()
        if tried.get(rescaling, normalised or turn == 1) or frame in suspects
    ]
    matrices = np.array([boxes.matrix(frame) for frame in frames])
    estimates = _estimate_ious(truth, turn, mesh, matrices)
    found = {}
    for index in np.flatnonzero(estimates >= max(needed, estimates.max()) - 0.15)[:8]:
        positions = np.ascontiguousarray(transform_points(matrices[index], mesh.geometry[0]), np.float32)
        value = iou(voxels.voxelize(positions, mesh.geometry[1], truth.grid), truth["cells"][turn]) or 0
        if value >= needed:
            found[frames[index]] = value
    return found


def _estimate_ious(truth: Truth, turn: int, mesh: Mesh, matrices: np.ndarray) -> np.ndarray:
    """From a few samples: the share that lands on the target is a precision, and the areas turn it into a recall."""
    positions, faces = mesh.geometry
    stride = 1 + len(faces) // 20_000 | 1  # an odd share of a dense mesh's faces stands for them all
    samples = sample_surface(positions, np.ascontiguousarray(faces[::stride]), 256)
    moved = samples.points @ matrices[:, :3, :3].transpose(0, 2, 1) + matrices[:, None, :3, 3] - truth.grid.origin
    points = (moved / truth.grid.pitch).reshape(-1, 3).astype(np.float32)
    precision = voxels.contains(truth["cells"][turn], points, 1).reshape(len(matrices), -1).mean(1)
    areas = stride * samples.area * (matrices[:, 0, :3] ** 2).sum(1) / truth["areas"][turn]
    # Hidden and doubled surfaces add area but few cells, so a shortfall of up to a half is forgiven.
    recall = precision * np.minimum(2 * areas, 1)
    return np.nan_to_num(precision * recall / np.maximum(precision + recall - precision * recall, 1e-9))


def _looks_normalised(box: np.ndarray, far_off: bool) -> bool:
    """Whether its longest side is 1 or 2, as after scaling to a cube, and it is centred or far from the true box."""
    side = (box[1] - box[0]).max()
    return bool(min(abs(side - 1), abs(side / 2 - 1)) < 0.02 and (far_off or np.abs(box.mean(0)).max() < 0.02 * side))


def _moved(matrix: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A box under a matrix that keeps the axes aligned."""
    return np.sort(transform_points(matrix, box), axis=0)
