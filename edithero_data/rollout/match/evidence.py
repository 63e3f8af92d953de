"""How well a posed part fills a region of the target picture, and how well it is held by the rest of the model."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from edithero_data.core.jit import kernel
from edithero_data.geometry.contacts import SINK, TOUCH, travel
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh, Node
from edithero_data.mesh.model import IDENTITY, similarity, unit
from edithero_data.rollout.match.view import View

SIDE = 34  # cells across the region: pictures are compared on this coarse grid
MARGIN = 7  # cells around it
LEVEL = 0.7  # the least upward share of a normal, on a surface that a part can stand on
GRID = 48  # cells along the model, each of which knows its nearest surface point
_SHOWS, _OWN = 1, 2  # a cell shows some copy; it is covered by the first copy, hidden or not


class Outline:
    """A region of the target, and the scene that may hide some of the part that fills it.

    `copies` are (4, 4) moves to the part's twins, which fill the region with it. The first is the identity.
    """

    def __init__(self, scene: View, region: np.ndarray, copies: Sequence[np.ndarray] = (IDENTITY,)) -> None:
        self.scene, self.camera = scene, scene.camera
        pixels = np.argwhere(region)[:, ::-1]
        box = np.array([pixels.min(0), pixels.max(0) + 1], float)
        self._cell = max(float(np.sqrt(np.ptp(box, axis=0).prod())) / SIDE, 1.0)
        self._corner = box[0] - MARGIN * self._cell
        counts = np.ceil(np.ptp(box, axis=0) / self._cell).astype(int) + 2 * MARGIN
        u, v = ((self._corner[k] + (np.arange(counts[k]) + 0.5) * self._cell).astype(int) for k in (0, 1))
        cells = np.ix_(v.clip(0, len(region) - 1), u.clip(0, len(region) - 1))
        self._wanted = region[cells] & np.outer(v == cells[0][:, 0], u == cells[1][0])
        self._depth = scene.buffers.depth[cells].astype(np.float64) * 1.002
        self._to_camera = np.linalg.inv(self.camera.pose) @ np.array(copies)

    def fits(self, vertices: np.ndarray, faces: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(B, 3) for (B, 4, 4) poses: the IoU of the visible outline, the share of it that is inside the region, and
        the share of the part's own outline that the scene hides."""
        found = np.empty((len(poses), 3))
        lens = np.array([self.camera.focal, *(self.camera.size / 2 - self._corner)]) / self._cell
        matrices = np.ascontiguousarray(self._to_camera @ poses[:, None])
        _compare(vertices, faces, matrices, lens, self._depth, self._wanted, found)
        return found

    def fit_of(self, node: Node) -> tuple[float, float]:
        positions, faces = node.geometry
        iou, inside, _ = self.fits(positions.astype(np.float64), faces, IDENTITY[None])[0].tolist()
        return iou, inside


class Support:
    """Signed distances to a mesh, for the engine's rules of contact: a part touches, and does not sink in.

    For a `standing` part, only surfaces that face up count as touching.
    """

    def __init__(self, mesh: Mesh, standing: bool) -> None:
        positions, faces = mesh.geometry
        samples, sides = sample_surface(positions, faces, 30_000), np.ptp(mesh.bounds, axis=0)
        self.touch = TOUCH * float(np.linalg.norm(sides))
        self._triangles = positions[faces].astype(np.float64)
        self._cell = float(sides.max()) / GRID
        self._low = mesh.bounds[0] - 2 * self._cell
        a, b, c = positions[faces[samples.faces].T].astype(np.float64)
        self._points, self._normals = samples.points.astype(np.float64), unit(np.cross(b - a, c - a)).astype(np.float64)
        self.standing = standing
        self._holding = self._normals[:, 1] > (LEVEL if standing else -2)
        own = np.full(np.ceil(sides / self._cell).astype(int) + 5, -1, np.int32)
        own[tuple(((self._points - self._low) / self._cell).astype(int).T)] = np.arange(len(self._points))
        self._nearest = own[tuple(ndimage.distance_transform_edt(own < 0, None, False, True))]

    def holds(self, points: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(B, 5) for (N, 3) points on a part and (B, 4, 4) poses: the gap, the mean and the greatest depth by which
        the points are sunk, the share of them that touch, and how far sideways of the part's middle those lie."""
        found = np.empty((len(poses), 5))
        surface = self._points, self._normals, self._holding
        _hold(points, poses, self._nearest, self._low, self._cell, *surface, self.touch, found)
        return found

    def settled(self, part: Node, eye: np.ndarray) -> Node:
        """The part slid along the line of sight until it just touches, if that is near. Its picture stays the same."""
        positions, faces = part.geometry
        away = part.bounds.mean(0) - eye
        distance, margin = float(np.linalg.norm(away)), 7 * self.touch
        back = -margin * away / distance
        points = sample_surface(positions, faces, 1000).points + back
        low, high = part.bounds + [[-margin], [margin]]
        near = self._points[((self._points > low) & (self._points < high)).all(1)]
        way = travel(points, positions[faces] + back, near, self._triangles, away / distance)
        if not 0.1 * margin < way < 1.5 * margin:  # it sits in a socket, or on something that it only grazes
            return part
        scale = 1 + (way - margin + self.touch * SINK / TOUCH) / distance
        return part.transformed(similarity(scale, eye * (1 - scale)))


@kernel
def _compare(
    vertices: np.ndarray,
    faces: np.ndarray,
    matrices: np.ndarray,
    lens: np.ndarray,
    scene: np.ndarray,
    wanted: np.ndarray,
    found: np.ndarray,
) -> None:
    """Draws each pose's copies. `lens` is the focal length and the picture's middle, in cells."""
    height, width = scene.shape
    marks, seen = np.empty((height, width), np.uint8), np.empty((len(vertices), 3))
    for pose in range(len(matrices)):
        marks[:] = 0
        for copy in range(matrices.shape[1]):
            m = matrices[pose, copy]
            for i in range(len(vertices)):
                for k in range(3):
                    seen[i, k] = (
                        m[k, 0] * vertices[i, 0] + m[k, 1] * vertices[i, 1] + m[k, 2] * vertices[i, 2] + m[k, 3]
                    )
                zoom = lens[0] / max(-seen[i, 2], 1e-30)
                seen[i, 0], seen[i, 1] = lens[1] + seen[i, 0] * zoom - 0.5, lens[2] - seen[i, 1] * zoom - 0.5
            for face in range(len(faces)):
                a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                u, v, z = seen[a, 0], seen[a, 1], seen[a, 2]
                bu, bv, cu, cv = seen[b, 0] - u, seen[b, 1] - v, seen[c, 0] - u, seen[c, 1] - v
                left, right = max(u + min(0.0, min(bu, cu)), 0.0), min(u + max(0.0, max(bu, cu)), width - 1.0)
                top, bottom = max(v + min(0.0, min(bv, cv)), 0.0), min(v + max(0.0, max(bv, cv)), height - 1.0)
                area = bu * cv - bv * cu
                if area == 0 or np.ceil(left) > right or np.ceil(top) > bottom:
                    continue
                bu, bv, cu, cv, bz, cz = bu / area, bv / area, cu / area, cv / area, seen[b, 2] - z, seen[c, 2] - z
                for row in range(int(np.ceil(top)), int(bottom) + 1):
                    for column in range(int(np.ceil(left)), int(right) + 1):
                        s, t = (column - u) * cv - (row - v) * cu, (row - v) * bu - (column - u) * bv
                        if s >= 0 and t >= 0 and s + t <= 1:
                            marks[row, column] |= _SHOWS * (-(z + s * bz + t * cz) < scene[row, column]) + _OWN * (
                                copy == 0
                            )
        drawn = both = either = own = hidden = 0
        for row in range(height):
            for column in range(width):
                mark, want = marks[row, column], wanted[row, column]
                shows = mark & _SHOWS > 0
                drawn, both, either = drawn + shows, both + (shows & want), either + (shows | want)
                own, hidden = own + (mark >= _OWN), hidden + (mark == _OWN)
        found[pose, 0], found[pose, 1], found[pose, 2] = (
            both / max(either, 1),
            (both + 1) / (drawn + 1),
            hidden / (own + 1),
        )


@kernel
def _hold(
    points: np.ndarray,
    poses: np.ndarray,
    nearest: np.ndarray,
    low: np.ndarray,
    cell: float,
    surface: np.ndarray,
    normals: np.ndarray,
    holding: np.ndarray,
    touch: float,
    found: np.ndarray,
) -> None:
    place, index = np.empty(3), np.empty(3, np.int64)
    for pose in range(len(poses)):
        m, gap, sunk, deepest, touching, x, z = poses[pose], np.inf, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(points)):
            for k in range(3):
                place[k] = m[k, 0] * points[i, 0] + m[k, 1] * points[i, 1] + m[k, 2] * points[i, 2] + m[k, 3]
                index[k] = int(min(max((place[k] - low[k]) / cell, 0.0), nearest.shape[k] - 1.0))
            near, height, squared = nearest[index[0], index[1], index[2]], 0.0, 0.0
            for k in range(3):
                height += (place[k] - surface[near, k]) * normals[near, k]
                squared += (place[k] - surface[near, k]) ** 2
            aside = max(np.sqrt(max(squared - height * height, 0.0)) - cell, 0.0)  # the surface reaches about a cell
            distance = np.sqrt(height * height + aside * aside)
            if holding[near]:
                contact = max(1 - distance / touch, 0.0)
                gap, touching = min(gap, distance), touching + contact
                x, z = x + contact * (place[0] - m[0, 3]), z + contact * (place[2] - m[2, 3])
            depth = max(-height - aside - touch * SINK / TOUCH, 0.0)
            sunk, deepest = sunk + depth, max(deepest, depth)
        found[pose, 0], found[pose, 1] = gap, sunk / len(points)
        found[pose, 2], found[pose, 3] = deepest, touching / len(points)
        found[pose, 4] = np.sqrt(x * x + z * z) / touching if touching else np.inf
