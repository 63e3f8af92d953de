"""Poses a part so that its outline matches a region of the target image.

One picture does not give depth. That comes from the surface that the part stands on, the part that it replaces, or
what it touches.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh, Node
from edithero_data.mesh.model import similarity
from edithero_data.rollout.match.view import View, unproject

POINTS = 1500
CELLS = 20  # across the region: outlines are compared on this coarse grid
REFINED = 3  # starting poses that are worth a search
DISTORTION = 0.25  # the cost of stretching a part, against an IoU
UP = np.array([0.0, 1.0, 0.0])
_QUARTER = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])
# A pose is two shifts along the plane, and the logarithms of the three sides. These are the moves that a search tries.
_MOVES = np.array([*np.eye(5), (0, 0, 1, 1, 1), (0, 0, 1, 0, 1), (0, 0, 1, 0, -1), (0, 0.5, 0, -1, 0)])
_MOVES = np.concatenate([_MOVES, -_MOVES])


@dataclass(frozen=True)
class BasePlane:
    """The plane in which the middle of a part's base may move."""

    origin: np.ndarray  # (3,)
    axes: np.ndarray  # (2, 3) unit vectors
    standing: bool = False


@dataclass(frozen=True)
class Option:
    node: Node
    merit: float  # how much it is preferred, against an IoU


class Outline:
    """A region of the image, and the scene that may hide some of the part that fills it."""

    def __init__(self, scene: View, region: np.ndarray) -> None:
        self.scene, self.camera = scene, scene.camera
        self.rows, self.columns = np.nonzero(region)
        pixels = np.column_stack([self.columns, self.rows])
        self.box = np.array([pixels.min(0), pixels.max(0) + 1], float)  # (2, 2): u and v
        self.cell = max(float(np.sqrt(np.ptp(self.box, axis=0).prod())) / CELLS, 1.5)
        self.corner = self.box[0] - 8 * self.cell
        self.shape = np.ceil(np.ptp(self.box, axis=0) / self.cell).astype(int) + 16
        self.wanted = self._cells(pixels.T[:, None] + 0.5, np.ones((1, len(pixels)), bool))[0]

    def overlaps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (B, 3, N) points: the (B,) IoU of each set's visible outline, and the share of it inside the region."""
        camera = self.camera
        x, y, z = (camera.pose[:3, :3].T @ (points - np.reshape(camera.eye, (3, 1)))).transpose(1, 0, 2)
        depth = np.maximum(-z, camera.near)
        pixels = np.stack([x, -y]) * (camera.focal / depth) + camera.size / 2
        u, v = pixels.clip(0, camera.size - 1).astype(np.int32)
        drawn = self._cells(pixels, depth < self.scene.buffers.depth.take(v * camera.size + u) * 1.002)
        both = (drawn & self.wanted).sum(1)
        return both / (drawn | self.wanted).sum(1), (both + 1) / (drawn.sum(1) + 1)

    def fit_of(self, node: Node) -> tuple[float, float]:
        iou, inside = self.overlaps(_samples(node)[None])
        return float(iou[0]), float(inside[0])

    def _cells(self, pixels: np.ndarray, visible: np.ndarray) -> np.ndarray:
        """(B, cells) bool, from (2, B, N) pixel coordinates."""
        u, v = (((pixels[k] - self.corner[k]) / self.cell).clip(0, self.shape[k] - 1).astype(np.int32) for k in (0, 1))
        cells = np.zeros((len(u), self.shape.prod()), bool)
        cells.ravel()[(v * self.shape[0] + u + np.arange(len(u))[:, None] * cells.shape[1])[visible]] = True
        return cells


def plane_of_addition(outline: Outline) -> BasePlane:
    """A level surface under the region, the host's plane of symmetry, or the depth of what the region borders on."""
    scene, rows, columns = outline.scene, outline.rows, outline.columns
    foot = rows >= outline.box[1, 1] - max(0.2 * np.ptp(outline.box[:, 1]), 2)
    level = foot & (scene.buffers.normal[rows, columns, 1] > 0.85)
    ground = None
    if level.sum() > 0.3 * foot.sum():
        axes = np.array([outline.camera.right, np.cross(UP, outline.camera.right)])
        ground = BasePlane(np.median(scene.points(rows[level], columns[level]), 0), axes, True)
    if ground is not None and level.sum() > 0.75 * foot.sum():
        return ground
    region = np.zeros(scene.buffers.slot.shape, bool)
    region[rows, columns] = True
    touched = np.nonzero(ndimage.maximum_filter(region, 5) & (scene.buffers.slot >= 0))
    centre = np.median(scene.points(*touched), 0) if len(touched[0]) else scene.mesh.bounds.mean(0)
    # A part that hides the scene is in front of it.
    hiding = (scene.buffers.slot[rows, columns] >= 0).mean()
    width = np.ptp(outline.box, axis=0).min() * outline.camera.project(centre)[0, 2] / outline.camera.focal
    centre = centre + 0.3 * hiding * width * np.array(outline.camera.back)
    eye, (u, v) = np.array(outline.camera.eye), outline.box.mean(0)[:, None]
    ray = unproject(outline.camera, u, v, np.ones(1))[0] - eye
    for axis, plane in mirror_planes(scene.mesh):
        if abs(ray[axis]) > 0.25:  # otherwise the plane is seen edge on, and gives no depth
            middle = eye + ray * (plane - eye[axis]) / ray[axis]
            if abs(outline.camera.project(np.array([middle, centre]))[:, 2] @ (1, -1)) < 0.6 * width:
                return BasePlane(middle, np.array([np.eye(3)[2 - axis], UP]))
    return ground or BasePlane(centre, np.array([outline.camera.right, UP]))


def mirror_planes(mesh: Mesh) -> list[tuple[int, float]]:
    """The upright planes, as an axis and a coordinate, across which the largest node is about symmetric."""
    host = max(mesh.nodes, key=lambda node: np.ptp(node.bounds, axis=0).sum())
    points, centre = _samples(host).T, host.bounds.mean(0)
    tree, reach = cKDTree(points), 0.03 * np.linalg.norm(np.ptp(host.bounds, axis=0))
    shares = {}
    for axis in (0, 2):
        mirrored = points[::5].copy()
        mirrored[:, axis] = 2 * centre[axis] - mirrored[:, axis]
        shares[axis] = np.isfinite(tree.query(mirrored, distance_upper_bound=reach)[0]).mean()
    return [(axis, float(centre[axis])) for axis in sorted(shares, key=lambda a: -shares[a]) if shares[axis] > 0.85]


def plane_of_replacement(outline: Outline, old: Node) -> BasePlane:
    return BasePlane(_base(old.bounds), np.array([outline.camera.right, UP]))


def fit_part(outline: Outline, plane: BasePlane, options: Sequence[Option], old: Node | None) -> tuple[Node, float]:
    """The best option in its best pose, and the IoU of its outline."""
    previous = None if old is None else _Predecessor(old)
    trials = [_Trial(outline, plane, option, turns, previous) for option in options for turns in range(4)]
    trials = sorted(trials, key=lambda trial: -trial.value)[:REFINED]
    best = max((trial.refined() for trial in trials), key=lambda trial: trial.value)
    node = best.option.node.transformed(best.matrix())
    return node, outline.fit_of(node)[0]


class _Predecessor:
    """The part that is replaced. Its successor is usually much like it, which settles what the outline cannot."""

    def __init__(self, node: Node) -> None:
        sides = np.ptp(node.bounds, axis=0).clip(1e-30)
        self.sides = np.log(sides)
        self._tree = cKDTree((_samples(node).T[::3] - _base(node.bounds)) / sides)

    def unlikeness(self, points: np.ndarray) -> float:
        """The mean distance from (3, N) points to this part, with both stretched to a unit box."""
        return float(self._tree.query(points.T[::20])[0].mean())


class _Trial:
    """One option at one quarter turn."""

    def __init__(
        self, outline: Outline, plane: BasePlane, option: Option, turns: int, old: _Predecessor | None
    ) -> None:
        self.outline, self.plane, self.option = outline, plane, option
        turn = np.eye(4)
        turn[:3, :3] = np.linalg.matrix_power(_QUARTER, turns)
        box = np.sort(option.node.bounds @ turn[:3, :3].T, 0)
        sides = np.ptp(box, axis=0).clip(1e-3 * np.ptp(box, axis=0).max() + 1e-30)
        self.to_unit = np.diag([*(1 / sides), 1]) @ similarity(1, -_base(box)) @ turn
        self.points = self.to_unit[:3, :3] @ _samples(option.node) + self.to_unit[:3, 3:]
        self.proportions = np.log(sides)
        self.old = None if old is None else old.sides
        self.merit = option.merit - (old.unlikeness(self.points) if old else 0)
        self.unit = float(np.ptp(outline.box, axis=0).mean() * outline.camera.project(plane.origin)[0, 2])
        self.unit /= outline.camera.focal  # the region's size in the scene
        poses = [self._boxed(np.array([0, 0, *(self.proportions + np.log(self.unit / sides.max()))]))]
        poses += [] if self.old is None else [np.array([0, 0, *self.old])]
        self.value = -np.inf
        self._try(np.array(poses))

    def refined(self) -> "_Trial":
        step = 0.16
        for _ in range(14):
            if not self._try(self.pose + step * _MOVES) and (step := step / 2) < 0.02:
                break
        return self

    def matrix(self) -> np.ndarray:
        placed = np.diag([*np.exp(self.pose[2:]), 1])
        placed[:3, 3] = self._bases(self.pose)
        matrix: np.ndarray = placed @ self.to_unit
        return matrix

    def _bases(self, poses: np.ndarray) -> np.ndarray:
        bases: np.ndarray = self.plane.origin + self.unit * poses[..., :2] @ self.plane.axes
        return bases

    def _try(self, poses: np.ndarray) -> bool:
        """Keep the best of (B, 5) poses, if it is an improvement."""
        points = self.points * np.exp(poses[:, 2:, None]) + self._bases(poses)[:, :, None]
        values = self.outline.overlaps(points)[0] + self.merit
        values -= DISTORTION * (poses[:, 2:] - self.proportions).std(1)
        if self.old is not None:
            values -= 0.1 * np.abs(poses[:, 2:] - self.old).mean(1)
        best = int(values.argmax())
        if better := bool(values[best] > self.value + 1e-4):
            self.pose, self.value = poses[best], float(values[best])
        return better

    def _boxed(self, pose: np.ndarray) -> np.ndarray:
        """Scale and shift the part until its box in the image is about the region's."""
        camera, wanted = self.outline.camera, self.outline.box
        ends = camera.project(self.plane.origin + self.unit * 0.1 * np.array([(0, 0, 0), *self.plane.axes]))[:, :2]
        per_pixel = np.linalg.pinv((ends[1:] - ends[0]) / 0.1)
        for rescale in (True, True, False):
            pixels = camera.project(self.points.T[::6] * np.exp(pose[2:]) + self._bases(pose))[:, :2]
            box = np.array([pixels.min(0), pixels.max(0)])
            pose[:2] += (wanted - box).mean(0) @ per_pixel
            if rescale:
                pose[2:] += np.log(np.ptp(wanted, axis=0) / np.ptp(box, axis=0).clip(0.5)).mean()
        return pose


def _samples(node: Node) -> np.ndarray:
    """(3, POINTS)."""
    return sample_surface(*node.geometry, POINTS).points.T


def _base(box: np.ndarray) -> np.ndarray:
    return np.array([box[:, 0].mean(), box[0, 1], box[:, 2].mean()])
