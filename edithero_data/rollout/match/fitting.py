"""Poses a part so that it fills a region of the target picture and is held by the model.

One picture does not give depth. That comes from contact: along the line of sight, there are few places at which a part
touches the model without sinking into it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edithero_data.mesh import Node
from edithero_data.rollout.match.candidates import Candidate
from edithero_data.rollout.match.evidence import Outline, Support
from edithero_data.rollout.match.view import unproject

# What a pose is worth is the IoU of its outline, with these added or taken away. Lengths are shares of the part's size.
TOUCHING = 0.1  # for a tenth of its surface in contact
CENTRED = 0.15  # for lying on a plane of symmetry, if it is as large as the host; less for a smaller part
GAP, SUNK = 1.0, 4.0
PIERCING = 1.0  # of an addition; a replacement may fill a socket
UNSTEADY = 0.7  # of a standing part, whose middle belongs over its contacts
HIDDEN = 0.1  # nothing speaks for what cannot be seen
DISTORTED = 0.25
MOVED, RESIZED = 0.4, 0.1  # from the part that it replaces

DEPTHS = 24  # tried along the line of sight
_QUARTER = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])
_TURNS = np.array([np.linalg.matrix_power(_QUARTER, turns) for turns in range(4)])
# A pose is the middle of the part's box and the logarithms of its sides. A move shifts it by shares of those sides,
# and adds to the logarithms. Most move one face of the box, so that the part keeps its contact.
_AXES = np.eye(3)
_MOVES = np.block([[_AXES / 2, 0 * _AXES], [_AXES / 2, _AXES], [-_AXES / 2, _AXES]])
_MOVES = np.array([*_MOVES, (0, 0.5, 0, 1, 1, 1), (0, 0, 0, 1, 0, 1), (0, 0, 0, 1, 0, -1), (0, 0, 0, 1, 1, 1)])
_SLIDES = np.array([1, -1, 3, -3])  # along the line of sight, in steps


@dataclass(frozen=True)
class _Trial:
    candidate: Candidate
    turns: int  # quarter turns about the upright axis
    pose: np.ndarray  # (6,)
    value: float
    step: float = 0.16


class PartFit:
    """`region` is the (H, W) mask of one part's pixels, `old` the part that it replaces, and `planes` the host's
    planes of symmetry."""

    def __init__(
        self,
        outline: Outline,
        support: Support,
        region: np.ndarray,
        old: Node | None,
        planes: Sequence[tuple[int, float]],
    ) -> None:
        self._outline, self._support, self._camera, self._planes = outline, support, outline.camera, planes
        self._old = None if old is None else old.bounds
        pixels = np.argwhere(region)[:, ::-1]
        self._box = np.array([pixels.min(0), pixels.max(0) + 1], float)
        self._largeness = min(region.sum() / max((outline.scene.buffers.slot >= 0).sum(), 1), 1) ** 0.5
        self._eye = np.array(self._camera.eye)
        u, v = self._box.mean(0)[:, None]
        self._ray = unproject(self._camera, u, v, np.ones(1))[0] - self._eye

    def best(self, solids: Sequence[Candidate], parts: Sequence[Candidate]) -> tuple[Node, float]:
        """The best candidate in its best pose, and its worth. The plain `solids` go first, to find likely depths."""
        box = self._outline.scene.mesh.bounds
        depths = self._depth(box.mean(0)) + np.linalg.norm(box[1] - box[0]) * np.linspace(-0.6, 0.5, DEPTHS)
        depths = np.append(depths, self._depths_on_planes()).clip(1e-9)
        plain = self._improved([trial for solid in solids for trial in self._started(solid, depths)], 4, 5)
        likely = [plain[0].pose[:3], plain[1].pose[:3] if self._old is None else self._old.mean(0)]
        depths = np.array([*map(self._depth, likely), *self._depth_at_foot(), *self._depths_on_planes()[:1]])
        trials = self._improved([trial for part in parts for trial in self._started(part, depths)], 7, 4)
        best = self._improved(plain[:2] + trials, 3, 14)[0]
        part = best.candidate.node.transformed(_matrices(best.turns, best.pose[None])[0])
        return self._support.settled(part, self._eye), best.value

    def _depth(self, point: np.ndarray) -> float:
        return max(float(self._camera.project(point)[0, 2]), 1e-9)

    def _depths_on_planes(self) -> list[float]:
        crossing = [(axis, plane) for axis, plane in self._planes if abs(self._ray[axis]) > 0.25]  # not seen edge on
        return [max((plane - self._eye[axis]) / self._ray[axis], 1e-9) for axis, plane in crossing]

    def _depth_at_foot(self) -> list[float]:
        """Where a standing part's middle would be, if its lowest pixels cover what it stands on."""
        (left, _), (right, bottom) = self._box.astype(int)
        behind = self._outline.scene.buffers.depth[bottom - 1, (left + right) // 2]
        if not self._support.standing or not np.isfinite(behind):
            return []
        return [float(behind * (1 + 0.25 * (right - left) / self._camera.focal))]

    def _started(self, candidate: Candidate, depths: np.ndarray) -> list[_Trial]:
        """For each quarter turn, the best of the poses whose box in the picture is the region's."""
        camera, trials = self._camera, []
        wanted = np.ptp(self._box, axis=0) / camera.focal  # at a depth of 1
        axes = np.array([camera.right, camera.up]).T
        for turns in range(candidate.turns):
            sides = np.abs(_TURNS[turns]) @ candidate.sides
            points = candidate.points @ _TURNS[turns].T * sides
            ratios = wanted / np.ptp(points @ axes, axis=0).clip(1e-30)
            # Seen from above, some of a part's height in the picture is its depth.
            flat = np.ptp(points * (1, 0, 1) @ axes[:, 1]) * ratios[0]
            height = max(wanted[1] - 0.8 * flat, 0.1 * wanted[1]) / (sides[1] * max(abs(axes[1, 1]), 0.1))
            stretched = np.array([ratios[0], height, ratios[0]])
            poses = []
            for scales in (np.full(3, np.sqrt(ratios.prod())), stretched):
                seen = points * scales @ axes
                middle = self._ray - axes @ (seen.min(0) + seen.max(0)) / 2
                poses += [np.hstack([self._eye + depths[:, None] * middle, np.log(depths[:, None] * sides * scales)])]
            if self._old is not None:
                poses += [np.hstack([self._old.mean(0), np.log(np.ptp(self._old, axis=0).clip(1e-30))])[None]]
            trials.append(self._tried(_Trial(candidate, turns, poses[0][0], -np.inf), np.concatenate(poses)))
        return trials

    def _improved(self, trials: list[_Trial], count: int, rounds: int) -> list[_Trial]:
        """The best few after some rounds of a pattern search, best first."""
        done = []
        for trial in sorted(trials, key=lambda trial: -trial.value)[:count]:
            for _ in range(rounds):
                if trial.step < 0.015:
                    break
                better = self._tried(trial, self._around(trial.pose, trial.step))
                trial = replace(trial, step=trial.step / 2) if better is trial else better
            done.append(trial)
        return sorted(done, key=lambda trial: -trial.value)

    def _around(self, pose: np.ndarray, step: float) -> np.ndarray:
        """(B, 6) nearby poses. The last few look the same in the picture, at other depths."""
        away, sides = pose[:3] - self._eye, np.exp(pose[3:])
        moves = step * _MOVES * np.append(sides, (1, 1, 1))
        moves[:3, :3] = np.diag(step * sides.clip(0.4 * sides.max()) / 2)  # a thin part must get through its thickness
        slides = np.exp(_SLIDES[:, None] * step * sides.mean() / np.linalg.norm(away))
        return np.vstack(
            [pose + moves, pose - moves, np.hstack([self._eye + slides * away, pose[3:] + np.log(slides)])]
        )

    def _tried(self, trial: _Trial, poses: np.ndarray) -> _Trial:
        """The trial at the best of (B, 6) poses, if that is an improvement."""
        values = self._worth(trial.candidate, trial.turns, poses)
        best = int(values.argmax())
        return (
            replace(trial, pose=poses[best], value=float(values[best])) if values[best] > trial.value + 1e-3 else trial
        )

    def _worth(self, candidate: Candidate, turns: int, poses: np.ndarray) -> np.ndarray:
        matrices, sides = _matrices(turns, poses), np.exp(poses[:, 3:])
        iou, _, hidden = self._outline.fits(candidate.vertices, candidate.faces, matrices).T
        gap, sunk, deepest, touching, aside = self._support.holds(candidate.points, matrices).T
        size = np.linalg.norm(sides, axis=1)
        merit = candidate.merit * (1 - 0.8 * self._largeness)  # a large part's outline says more than its name
        values: np.ndarray = merit + iou - HIDDEN * hidden + TOUCHING * np.minimum(touching / 0.1, 1)
        values -= GAP * np.minimum(gap / size, 1) + SUNK * sunk / size
        if self._support.standing:
            values -= UNSTEADY * np.minimum(aside / size, 0.3)
        stretches = poses[:, 3:] - np.log(np.abs(_TURNS[turns]) @ candidate.sides)
        values -= DISTORTED * candidate.stiffness * stretches.std(1)
        if self._old is None:
            values -= PIERCING * deepest / size
        else:
            old, shift = np.ptp(self._old, axis=0), poses[:, :3] - self._old.mean(0)
            shift[:, 1] = np.minimum(
                np.abs(shift[:, 1]), np.abs(shift[:, 1] - (sides[:, 1] - old[1]) / 2)
            )  # or its foot
            values -= MOVED * np.linalg.norm(shift, axis=1) / size
            values -= RESIZED * np.abs(np.log((sides + 0.1 * old.max()) / (old + 0.1 * old.max()))).mean(1)
        for axis, plane in self._planes:
            off = (poses[:, axis] - plane) / size
            values += CENTRED * self._largeness / (1 + np.square(off / 0.03))
        return values


def _matrices(turns: int, poses: np.ndarray) -> np.ndarray:
    """(B, 4, 4) from a candidate's unit box to (B, 6) poses."""
    matrices = np.zeros((len(poses), 4, 4))
    matrices[:, :3, :3] = np.exp(poses[:, 3:, None]) * _TURNS[turns]
    matrices[:, :3, 3], matrices[:, 3, 3] = poses[:, :3], 1
    return matrices
