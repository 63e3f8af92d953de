"""Fits a mesh to another by a search over yaw and then similarity ICP, for outputs in a frame of their own."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import similarity, unit

SAMPLES = 6000
YAWS = 36
STARTS = 4  # yaws that ICP tries, since many objects look much the same from two or four sides
REACH = 0.25  # in RMS radii: a point that is farther from the other surface costs no more


class _Surface:
    """Samples with normals, centred on their mean and scaled to an RMS radius of 1."""

    def __init__(self, mesh: Mesh, seed: int) -> None:
        positions, faces = mesh.geometry
        low, high = mesh.bounds
        side = float((high - low).max()) or 1.0
        samples = sample_surface(positions, faces, SAMPLES, seed)
        corners = (positions[faces[samples.faces]] - low) / side
        points = np.einsum("nk,nkd->nd", samples.weights, corners)
        centre = points.mean(0)
        radius = float(np.sqrt(((points - centre) ** 2).sum(1).mean()))
        radius = radius if radius > 1e-9 else 1.0
        self.to_mesh = similarity(side * radius, low + side * centre)
        self.points = (points - centre) / radius
        self.normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        self.tree = cKDTree(self.points, compact_nodes=False, balanced_tree=False)


def align(mesh: Mesh, target: Mesh) -> np.ndarray:
    """The (4, 4) rotation, uniform scale and shift that best lays `mesh` on `target`. Both must be +Y up.

    The same meshes always give the same matrix. Only shape is compared, so a symmetric object may end up turned.
    """
    source, goal = _Surface(mesh, 1), _Surface(target, 2)
    yaws = [_step(np.array([0, 2 * np.pi * i / YAWS, 0, 0, 0, 0, 0])) for i in range(YAWS)]
    costs = np.array([_pairs(source, goal, yaw, 30)[4].mean() for yaw in yaws])
    dips = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
    starts = sorted(dips[np.argsort(costs[dips], kind="stable")[:STARTS]], key=lambda i: min(i, YAWS - i))
    fits = [_refine(source, goal, yaws[i], 12, np.geomspace(0.1, 0.01, 8)) for i in starts]
    misfits = np.array([_misfit(source, goal, fit) for fit in fits])
    best = fits[int(np.argmax(misfits <= 1.02 * misfits.min()))]  # among equals, the one that turns least
    best = _refine(source, goal, best, 4, np.geomspace(0.01, 1e-6, 10))
    matrix: np.ndarray = goal.to_mesh @ best @ np.linalg.inv(source.to_mesh)
    return matrix


def _pairs(source: _Surface, goal: _Surface, matrix: np.ndarray, stride: int) -> tuple[np.ndarray, ...]:
    """Nearest samples in both directions, so that shrinking never pays.

    Returns, in the goal's frame: the source's points, the goal's, the normal of the plane that each is measured to,
    how well the two normals agree, and the distances, capped at REACH.
    """
    linear, shift = matrix[:3, :3], matrix[:3, 3]
    scale = np.linalg.norm(linear[0])
    picked = np.arange(0, SAMPLES, stride)
    ahead = goal.tree.query(source.points[picked] @ linear.T + shift, distance_upper_bound=REACH)
    back = source.tree.query((goal.points[picked] - shift) @ linear / scale**2, distance_upper_bound=REACH / scale)
    # A point with no neighbour gets the index SAMPLES. It is paired with any, and its distance marks it.
    mine, theirs = np.concatenate([picked, back[1]]) % SAMPLES, np.concatenate([ahead[1], picked]) % SAMPLES
    turned, fixed = source.normals[mine] @ linear.T / scale, goal.normals[theirs]
    planes = np.concatenate([fixed[: len(picked)], turned[len(picked) :]])
    distances = np.minimum(np.concatenate([ahead[0], back[0] * scale]), REACH)
    moved = source.points[mine] @ linear.T + shift
    return moved, goal.points[theirs], planes, np.abs((turned * fixed).sum(1)), distances


def _refine(source: _Surface, goal: _Surface, matrix: np.ndarray, stride: int, widths: np.ndarray) -> np.ndarray:
    """Point-to-plane ICP, one step for each width. Pairs whose gap is well over the width count for little."""
    for width in widths:
        points, others, normals, agreement, distances = _pairs(source, goal, matrix, stride)
        gaps = ((others - points) * normals).sum(1)
        # The width stops at the shapes' real difference, but goes to zero if they are equal: voxels need that.
        width = max(width, 2 * float(np.median(np.abs(gaps))))
        weights = (distances < REACH) * agreement**4 / (1 + (gaps / width) ** 2) ** 2
        rows = np.column_stack([np.cross(points, normals), normals, (points * normals).sum(1)])
        system = np.einsum("n,ni,nj->ij", weights, rows, rows)
        damping = (1e-4 * np.trace(system) + 1e-12) * np.eye(7)  # a plane or a cylinder leaves directions free
        change = np.linalg.solve(system + damping, np.einsum("n,ni->i", weights * gaps, rows))
        matrix = _step(change.clip(-0.2, 0.2)) @ matrix
    return matrix


def _misfit(source: _Surface, goal: _Surface, matrix: np.ndarray) -> float:
    """Mostly the distance to the other surface's plane, which, unlike that to a sample, has no floor."""
    points, others, normals, _, distances = _pairs(source, goal, matrix, 3)
    return float((np.minimum(np.abs(((others - points) * normals).sum(1)), distances) + 0.25 * distances).mean())


def _step(change: np.ndarray) -> np.ndarray:
    """The matrix of a rotation vector, a shift and the logarithm of a scale."""
    matrix = similarity(1.0, change[3:6])
    matrix[:3, :3] = np.exp(change[6]) * Rotation.from_rotvec(change[:3]).as_matrix()
    return matrix
