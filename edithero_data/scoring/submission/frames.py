"""Looks, turn by turn, for a frame in which a chain's outputs would fit the truth better."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from edithero_data.geometry import voxels
from edithero_data.geometry.frames import AXES, UNTURNED, Boxes, Frame, moved_box, parse_frame
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import transform_points
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import iou

# A hint is a frame's name, or one of these two.
COMPOUNDING = "chain:"  # before a frame's name: the method moves its input into that frame again at every turn
ONE_TURN_LATE = "one-turn-late"  # turn01 holds the host, and each later file the state before its own

SMALL_GAIN = 0.01  # of IoU: all that a mirror may gain, on a host that is symmetric but for its edits
_MIN_IOU = 0.3
_FAR_OFF = 0.1  # in chain sides
_MOST_TRIED = 24  # new frames that are voxelized at one turn
_LEFT_BEHIND = 0.15  # a hint is dropped once its summed gain is this far below the best one's
_CUBES = ("start-cube", "unit-cube")
_TURNED = {str(Frame(axes)): matrix for axes, matrix in AXES.items()}


def large_gain(before: float, after: float) -> bool:
    """Whether IoU rises by more than chance would explain."""
    return after >= _needed(before)


def _needed(before: float) -> float:
    return max(before + 0.2, 1.5 * before, _MIN_IOU)


def find_hints(
    truth: Truth, turn: int, mesh: Mesh, boxes: Boxes, cells: np.ndarray, followed: Mapping[str, float], reset: bool
) -> tuple[dict[str, float], dict[str, float]]:
    """The IoU that each hint gives this output, and the hints to follow into the next turn.

    `mesh` is as its file has it, and `cells` are its voxels as it is scored. A hint that once helped is followed, with
    its summed gain, and is measured at later turns too: the harm that it does there is evidence against it.
    """
    current = iou(cells, truth["cells"][turn]) or 0
    measured: dict[bytes, float] = {}

    def exact(matrix: np.ndarray) -> float:
        if (key := (matrix + 0.0).astype(np.float32).tobytes()) not in measured:
            positions = np.ascontiguousarray(transform_points(matrix, mesh.geometry[0]), np.float32)
            measured[key] = iou(voxels.voxelize(positions, mesh.geometry[1], truth.grid), truth["cells"][turn]) or 0
        return measured[key]

    hints = {name: exact(_matrix(name, boxes)) for name in followed if name != ONE_TURN_LATE}
    if current + SMALL_GAIN <= 1 and truth["areas"][turn]:
        candidates = _TURNED | {str(f): boxes.matrix(f) for f in _resized(truth, turn, boxes, current, bool(hints))}
        for name in _promising(truth, turn, mesh, candidates, current):
            needed = max(current + SMALL_GAIN, _MIN_IOU) if name in _TURNED else _needed(current)
            if name not in hints and exact(candidates[name]) >= needed:
                hints[name] = exact(candidates[name])
                if turn == 1 and not reset and _can_compound(parse_frame(name)):
                    hints[COMPOUNDING + name] = hints[name]
    gains = {name: followed.get(name, 0) + value - current for name, value in hints.items()}
    best = max(gains.values(), default=0)
    gains = {name: gain for name, gain in gains.items() if gain > max(0, best - _LEFT_BEHIND)}

    if not reset and (turn == 1 or ONE_TURN_LATE in followed):
        as_before, as_host = (iou(cells, truth["cells"][state]) or 0 for state in (turn - 1, 0))
        if turn > 1 or as_host >= max(current, 0.95):
            gains[ONE_TURN_LATE] = 0.0
        rival = max(current, as_host)  # a no-op stays nearest to the host
        if turn > 1 and as_before > rival + min(SMALL_GAIN, (1 - rival) / 2):  # a small edit has little to gain
            hints[ONE_TURN_LATE] = as_before
    return hints, gains


def _matrix(hint: str, boxes: Boxes) -> np.ndarray:
    frame = parse_frame(hint.removeprefix(COMPOUNDING))
    return boxes.compounded(frame) if hint.startswith(COMPOUNDING) else boxes.matrix(frame)


def _can_compound(frame: Frame) -> bool:
    """Without a turn, unit-cube already follows each input."""
    return frame.axes != UNTURNED if frame.rescaling == "unit-cube" else not frame.rescaling and frame != Frame()


def _resized(truth: Truth, turn: int, boxes: Boxes, current: float, has_hints: bool) -> Iterator[Frame]:
    """The frames worth trying that change the size or the place. Their numbers are read off the boxes."""
    side, own_side = truth.grid.side, _side(boxes.output)
    far_off = np.abs(boxes.output - boxes.target).max() > _FAR_OFF * side
    normalised = min(abs(own_side - 1), abs(own_side / 2 - 1)) < 0.02 and (
        far_off or np.abs(boxes.output.mean(0)).max() < 0.02 * own_side
    )
    # A box that drifts off along a chain is the method's error, unless it is plainly normalised.
    lost = current < _MIN_IOU
    if _needed(current) > 1 or not own_side or (turn > 1 and (has_hints or not (normalised and lost))):
        return
    decimals = 5 - math.floor(math.log10(side))
    for axes in AXES if lost or far_off else (UNTURNED,):
        yield from (Frame(axes, rescaling=rescaling) for rescaling in _CUBES)
        if normalised or far_off:
            yield Frame(axes, rescaling="fit-box")
        if turn > 1:
            continue
        if np.abs(boxes.output.mean(0) - 0.5).max() < 0.25:  # the cube from 0 to 1, as voxel grids have it
            to_middle = tuple((AXES[axes][:3, :3] @ np.full(3, -0.5)).tolist())
            yield from (Frame(axes, offset=to_middle, rescaling=rescaling) for rescaling in _CUBES)
        turned = moved_box(AXES[axes], boxes.output)
        for true in (boxes.target, boxes.start):  # the second, in case the method missed the edit
            offset = true.mean(0) - turned.mean(0)
            if abs(_side(true) / own_side - 1) >= 0.05:
                yield Frame(axes, scale=float(f"{_side(true) / own_side:.5g}"))
            elif np.abs(offset).max() >= truth.grid.pitch:
                yield Frame(axes, offset=tuple(offset.round(decimals).tolist()))
            filled = round(own_side / _side(true) * _side(boxes.start), 5)  # the host's side in the method's frame
            if 0.3 <= filled <= 2.1 and abs(filled - 1) >= 0.02:
                margin, scale = (round((1 - filled) / 2, 5), 1.0) if filled < 1 else (0.0, round(1 / filled, 5))
                cube = Frame(axes, scale, margin=margin)
                yield from (replace(cube, rescaling=rescaling) for rescaling in _CUBES)


def _promising(truth: Truth, turn: int, mesh: Mesh, matrices: dict[str, np.ndarray], current: float) -> list[str]:
    """The few frames worth voxelizing, best first: a coarse estimate of them all, then a fine one of the leaders."""
    positions, faces = mesh.geometry
    stride = 1 + len(faces) // 20_000 | 1  # an odd share of a dense mesh's faces stands for them all
    samples = sample_surface(positions, np.ascontiguousarray(faces[::stride]), 8192)

    def estimates(names: list[str], points: np.ndarray) -> dict[str, float]:
        values = _estimate_ious(truth, turn, points, stride * samples.area, np.array([matrices[n] for n in names]))
        return dict(zip(names, values.tolist()))

    coarse = estimates(list(matrices), samples.points[::64])
    floor = max(*coarse.values(), current, _MIN_IOU) - 0.2
    leaders = sorted((name for name in coarse if coarse[name] >= floor), key=lambda name: -coarse[name])
    if leaders in ([], ["chain"]):
        return leaders if coarse["chain"] > current + 0.2 else []
    fine = estimates(["chain", *leaders[: 4 * _MOST_TRIED]], samples.points)
    # The estimates err alike, so a frame must beat the estimate of no change, unless another frame is in force.
    floor = max(max(fine.values()) - 0.15, fine["chain"] + SMALL_GAIN / 2)
    names = [name for name in fine if fine[name] >= floor or fine[name] > current + 0.2 and name == "chain"]
    return sorted(names, key=lambda name: -fine[name])[:_MOST_TRIED]


def _estimate_ious(truth: Truth, turn: int, points: np.ndarray, area: float, matrices: np.ndarray) -> np.ndarray:
    """From samples: the share that lands on the target is a precision, and the areas turn it into a recall."""
    shifts, turns = matrices[:, :3, 3] - truth.grid.origin, matrices[:, :3, :3].transpose(2, 0, 1).reshape(3, -1)
    # Each row of a matrix has one entry that is not 0, so the product is the same on every machine.
    moved = points @ turns.astype(np.float32)
    moved += shifts.astype(np.float32).ravel()
    hits = voxels.contains(truth["cells"][turn], moved.reshape(-1, 3), 1 / truth.grid.pitch)
    precision = np.count_nonzero(np.ascontiguousarray(hits.reshape(len(points), -1).T), axis=1) / len(points)
    areas = area * (matrices[:, 0, :3] ** 2).sum(1) / truth["areas"][turn]
    # Hidden and doubled surfaces add area but few cells, so a shortfall of up to a half is forgiven.
    recall = precision * np.minimum(2 * areas, 1)
    return np.nan_to_num(precision * recall / np.maximum(precision + recall - precision * recall, 1e-9))


def _side(box: np.ndarray) -> float:
    return float((box[1] - box[0]).max())
