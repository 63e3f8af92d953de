"""Where a part's twins go: across the host's planes of symmetry, or where the old part's were."""

import numpy as np
from scipy.spatial import cKDTree

from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh, Node


def mirror_planes(mesh: Mesh) -> list[tuple[int, float]]:
    """The upright planes, as an axis and a coordinate, across which the largest node is about symmetric."""
    host = max(mesh.nodes, key=lambda node: np.ptp(node.bounds, axis=0).sum())
    points, centre = sample_surface(*host.geometry, 1500).points, host.bounds.mean(0)
    tree, reach = cKDTree(points), 0.03 * np.linalg.norm(np.ptp(host.bounds, axis=0))
    shares = {}
    for axis in (0, 2):
        mirrored = points[::5].copy()
        mirrored[:, axis] = 2 * centre[axis] - mirrored[:, axis]
        shares[axis] = np.isfinite(tree.query(mirrored, distance_upper_bound=reach)[0]).mean()
    return [(axis, float(centre[axis])) for axis in sorted(shares, key=lambda a: -shares[a]) if shares[axis] > 0.85]


def reflection(axis: int, plane: float) -> np.ndarray:
    matrix = np.eye(4)
    matrix[axis, axis], matrix[axis, 3] = -1, 2 * plane
    return matrix


def carried(source: Node, target: Node, centre: np.ndarray) -> np.ndarray:
    """The (4, 4) move from one part's foot and size to its sibling's, mirrored if `centre` lies midway between them."""
    a, b = source.bounds.mean(0), target.bounds.mean(0)
    size, other = (float(np.linalg.norm(np.ptp(node.bounds, axis=0))) for node in (source, target))
    across = ((a - centre) * (b - centre) < 0) & (np.abs(a + b - 2 * centre) < 0.5 * np.abs(a - b))
    scales = np.where(across & (True, False, True), -1.0, 1.0) * other / (size or 1)
    a[1], b[1] = source.bounds[0, 1], target.bounds[0, 1]
    matrix = np.diag([*scales, 1.0])
    matrix[:3, 3] = b - scales * a
    return matrix
