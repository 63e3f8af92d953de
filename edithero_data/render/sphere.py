"""The smallest sphere around points. It uses no BLAS, because cameras are hashed and must not vary by machine."""

from itertools import combinations

import numpy as np

_SLACK = 1 + 1e-9  # on squared radii, so that points on the sphere count as inside


def enclosing_sphere(points: np.ndarray) -> tuple[tuple[float, float, float], float]:
    """The centre and radius for (N, 3) points. Non-finite points are left out, and none give a zero sphere."""
    points = np.asarray(points, np.float64)
    points = points[np.isfinite(points).all(1)]
    if not len(points):
        return (0.0, 0.0, 0.0), 0.0
    axes = np.ascontiguousarray(points.T)
    support, centre, squared = [points[0]], points[0], 0.0
    while True:
        distances = ((axes - centre[:, None]) ** 2).sum(0)
        if distances.max() <= squared * _SLACK:
            break
        # The farthest point lies on the next sphere, along with at most three of those that define this one.
        farthest, held = points[distances.argmax()], np.array(support)
        subsets = [[farthest, *rest] for count in (1, 2, 3) for rest in combinations(support, count)]
        centres = [_circumcentre(subset) for subset in subsets]
        reach = [max(((held - c) ** 2).sum(1).max(), ((farthest - c) ** 2).sum()) for c in centres]
        best = int(np.argmin(reach))
        if reach[best] <= squared:  # rounding has stopped the growth
            break
        support, centre, squared = subsets[best], centres[best], reach[best]
    x, y, z = centre.tolist()
    return (x, y, z), float(np.sqrt(distances.max()))


def _circumcentre(points: list[np.ndarray]) -> np.ndarray:
    """The centre of the smallest sphere through the points, skipping any that adds no dimension."""
    centre = np.zeros(3)
    basis: list[np.ndarray] = []
    for point in points[1:]:
        offset = normal = point - points[0]
        for axis in basis:
            normal = normal - axis * (normal * axis).sum() / (axis * axis).sum()
        if (height := (normal * normal).sum()) > 1e-20 * (offset * offset).sum():
            centre = centre + normal * (offset * (offset - 2 * centre)).sum() / (2 * height)
            basis.append(normal)
    return points[0] + centre
