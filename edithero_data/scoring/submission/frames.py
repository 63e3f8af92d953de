"""Spots outputs that are in another frame than the chain's."""

from collections.abc import Collection

import numpy as np

from edithero_data.geometry import voxels
from edithero_data.geometry.frames import FRAMES, Boxes
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import transform_points
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import iou

_MIN_GAIN, _MIN_RATIO, _MIN_IOU = 0.2, 1.5, 0.3
_FAR_OFF = 0.1  # in chain sides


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
