"""How surfaces meet: exact distances, rays, which points lie inside a surface, and the frames of contacts.

Points are (N, 3) float64 and triangles (F, 3, 3) float64, both C-contiguous and writable.
"""

from dataclasses import dataclass

import numpy as np

from edithero_data.core.jit import helper, kernel

TOUCH = 0.01  # surfaces this close, in host diagonals, are in contact
SINK = 0.002  # how far a placed part is set into what holds it, in host diagonals


@dataclass(frozen=True)
class ContactFrame:
    """Where a part meets what holds it, or a place where one could."""

    centre: tuple[float, ...]
    direction: tuple[float, ...]  # from the contact into the part, at length 1
    radius: float  # of the contact, about that direction


def distances(points: np.ndarray, triangles: np.ndarray, limit: float) -> np.ndarray:
    """(N,) distance from each point to the nearest triangle, or infinity where that exceeds `limit`."""
    order = np.argsort(points[:, 0], kind="stable")
    squared = np.full(len(points), np.inf)
    _nearest(points[order], triangles, float(limit), squared)
    found = np.empty(len(points))
    found[order] = np.sqrt(squared)
    found[found > limit] = np.inf
    return found


def cast(points: np.ndarray, triangles: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Cast a ray from each point both ways along an axis; column 0 looks down the axis and column 1 up it.

    Returns (N, 2) distances to the first hits, infinite for a miss, and (N, 2) cosines between the triangle's normal
    and the way back to the point: 1 for a face that squarely fronts the point, negative for one seen from behind.
    """
    order = np.argsort(points[:, (axis + 1) % 3], kind="stable")
    hits = np.zeros((len(points), 4))
    hits[:, :2] = np.inf
    _cast(points[order], triangles, axis, hits)
    found = np.empty_like(hits)
    found[order] = hits
    return found[:, :2], found[:, 2:]


def inside(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(N,) whether most of six rays first meet the back of a face. Open seams and missing undersides do not matter."""
    return np.sum([(cast(points, triangles, axis)[1] < 0).sum(1) for axis in range(3)], axis=0) >= 4


def cast_along(points: np.ndarray, triangles: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """(N,) how far each point travels along a unit direction before it meets a triangle; infinite for a miss."""
    basis = facing(direction)
    return cast(points @ basis, triangles @ basis, 2)[0][:, 1]


def facing(direction: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation that turns +Z to a unit direction, and keeps +Y as upright as it can."""
    across = np.cross((0.0, 1, 0), direction)
    length = np.linalg.norm(across)
    across = across / length if length > 1e-6 else np.array([1.0, 0, 0])
    return np.column_stack([across, np.cross(direction, across), direction])


def travel(
    points: np.ndarray, triangles: np.ndarray, fixed_points: np.ndarray, fixed: np.ndarray, direction: np.ndarray
) -> float:
    """How far a part can move along a unit direction before it touches a fixed surface; infinite if it never does.

    Each surface is given as points on it and as triangles, since a tip of either may meet a face of the other.
    """
    ahead = cast_along(points, fixed, direction).min(initial=np.inf)
    return float(min(ahead, cast_along(fixed_points, triangles, -direction).min(initial=np.inf)))


def contact_frame(contact: np.ndarray, middle: np.ndarray) -> ContactFrame:
    """The frame of a joint, from (N, 3) points where a part touches its holder, and the (3,) middle of the part."""
    centre = (contact.min(0) + contact.max(0) + 2 * contact.mean(0)) / 4
    direction = (middle - centre) / (np.linalg.norm(middle - centre) or 1)
    radius = np.percentile(np.linalg.norm(np.cross(contact - centre, direction), axis=1), 90)
    return ContactFrame(tuple(centre.tolist()), tuple(direction.tolist()), float(radius))


def surface_frame(
    triangles: np.ndarray, origin: np.ndarray, direction: np.ndarray, radius: float, roughness: float = 0.25
) -> ContactFrame | None:
    """Where a part of this radius would sit if it came from `origin` along a unit direction, on any slope or curve.

    A disc of rays finds the surface. The frame is the middle ray's hit, and the normal of the plane that best fits
    all hits. None if a ray misses, or a hit is further from that plane than `roughness` times the radius.
    """
    angles = np.arange(8) * np.pi / 4
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    disc = radius * np.concatenate([np.zeros((1, 2)), ring / 2, ring])
    basis = facing(direction)
    depths = cast_along(origin + disc @ basis[:, :2].T, triangles, direction)
    if np.isinf(depths).any():
        return None
    slopes = depths @ disc / (disc**2).sum(0)  # least squares, since the disc is symmetric
    if np.abs(depths - depths.mean() - disc @ slopes).max() > roughness * radius:
        return None
    normal = basis @ (*slopes, -1) / np.sqrt(1 + slopes @ slopes)
    return ContactFrame(tuple((origin + depths[0] * direction).tolist()), tuple(normal.tolist()), float(radius))


@helper
def _first_at_least(points: np.ndarray, axis: int, value: float) -> int:
    low, high = 0, len(points)
    while low < high:
        middle = (low + high) // 2
        if points[middle, axis] < value:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _span(triangles: np.ndarray, face: int, axis: int) -> tuple[float, float]:
    a, b, c = triangles[face, 0, axis], triangles[face, 1, axis], triangles[face, 2, axis]
    low, high = (a, b) if a < b else (b, a)
    return (c if c < low else low), (c if c > high else high)


@helper
def _step(triangles: np.ndarray, face: int, corner: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    return x - triangles[face, corner, 0], y - triangles[face, corner, 1], z - triangles[face, corner, 2]


@helper
def _edge(triangles: np.ndarray, face: int, start: int, end: int) -> tuple[float, float, float]:
    return _step(triangles, face, start, triangles[face, end, 0], triangles[face, end, 1], triangles[face, end, 2])


@helper
def _normal(triangles: np.ndarray, face: int) -> tuple[float, float, float]:
    ax, ay, az = _edge(triangles, face, 0, 1)
    bx, by, bz = _edge(triangles, face, 0, 2)
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


@kernel
def _nearest(points: np.ndarray, triangles: np.ndarray, limit: float, squared: np.ndarray) -> None:
    for face in range(len(triangles)):
        x_low, x_high = _span(triangles, face, 0)
        y_low, y_high = _span(triangles, face, 1)
        z_low, z_high = _span(triangles, face, 2)
        nx, ny, nz = _normal(triangles, face)
        area = nx * nx + ny * ny + nz * nz
        for i in range(_first_at_least(points, 0, x_low - limit), len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            if x > x_high + limit:
                break
            if y < y_low - limit or y > y_high + limit or z < z_low - limit or z > z_high + limit:
                continue
            over_face, height = area > 0, 0.0
            for corner in range(3):
                ex, ey, ez = _edge(triangles, face, corner, (corner + 1) % 3)
                px, py, pz = _step(triangles, face, corner, x, y, z)
                height = px * nx + py * ny + pz * nz
                if (ey * pz - ez * py) * nx + (ez * px - ex * pz) * ny + (ex * py - ey * px) * nz < 0:
                    over_face = False
                along = (px * ex + py * ey + pz * ez) / (ex * ex + ey * ey + ez * ez + 1e-300)
                along = 0.0 if along < 0 else 1.0 if along > 1 else along
                px, py, pz = px - along * ex, py - along * ey, pz - along * ez
                if px * px + py * py + pz * pz < squared[i]:
                    squared[i] = px * px + py * py + pz * pz
            if over_face and height * height / area < squared[i]:
                squared[i] = height * height / area


@kernel
def _cast(points: np.ndarray, triangles: np.ndarray, axis: int, hits: np.ndarray) -> None:
    u, v = (axis + 1) % 3, (axis + 2) % 3
    for face in range(len(triangles)):
        normal = _normal(triangles, face)
        if normal[axis] == 0:
            continue
        cosine = normal[axis] / np.sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2])
        u_low, u_high = _span(triangles, face, u)
        v_low, v_high = _span(triangles, face, v)
        first, second = _edge(triangles, face, 0, 1), _edge(triangles, face, 0, 2)
        for i in range(_first_at_least(points, u, u_low), len(points)):
            if points[i, u] > u_high:
                break
            if points[i, v] < v_low or points[i, v] > v_high:
                continue
            du, dv = points[i, u] - triangles[face, 0, u], points[i, v] - triangles[face, 0, v]
            s = (du * second[v] - dv * second[u]) / normal[axis]
            t = (dv * first[u] - du * first[v]) / normal[axis]
            if s < -1e-9 or t < -1e-9 or s + t > 1 + 1e-9:  # a ray along a shared edge must not slip through
                continue
            reach = triangles[face, 0, axis] + s * first[axis] + t * second[axis] - points[i, axis]
            way, facing = (1, -cosine) if reach > 0 else (0, cosine)
            reach = -reach if reach < 0 else reach
            # Of the two faces of a double-sided sheet, the one that fronts the point counts.
            if reach < hits[i, way] * (1 - 1e-9) or (reach <= hits[i, way] * (1 + 1e-9) and facing > hits[i, 2 + way]):
                hits[i, way], hits[i, 2 + way] = reach, facing
