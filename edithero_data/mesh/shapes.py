"""Closed solids to build models from. Each is a flat-shaded Primitive with shared vertices, facing outwards.

wheel = smoothed(place(cylinder(0.3, 0.1), at=(1, 0.3, 0.5), turn=(90, 0, 0)))
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from edithero_data.mesh.material import Material
from edithero_data.mesh.model import Primitive, unit
from edithero_data.mesh.srgb import srgb_to_linear


def paint(colour: str, *, metallic: float = 0.0, roughness: float = 0.7) -> Material:
    """A plain material from an sRGB colour such as "#c04030"."""
    red, green, blue = srgb_to_linear(np.array(list(bytes.fromhex(colour[1:]))) / 255).round(5).tolist()
    return Material((red, green, blue, 1.0), metallic, roughness)


CLAY = paint("#cccccc")


def loft(rings: ArrayLike, *, loop: bool = False) -> Primitive:
    """Skin (R, N, 3) cross-sections, each an outline in either direction, and cap both ends.

    A ring may shrink to one point. With `loop`, the last ring joins the first and there are no caps.
    """
    points = np.asarray(rings, np.float64).round(6) + 0.0  # rounded, so that equal corners weld on any machine
    index = np.arange(points.size // 3).reshape(points.shape[:2])
    below = index if loop else index[:-1]
    above = np.roll(index, -1, 0)[: len(below)]
    a, b, c, d = below, np.roll(below, -1, 1), np.roll(above, -1, 1), above
    faces = [np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)]
    if not loop:
        faces += [index[0][_cap(points[0])][:, ::-1], index[-1][_cap(points[-1])]]
    positions, inverse = _distinct_rows(points.reshape(-1, 3))
    joined = inverse[np.concatenate(faces)]
    joined = joined[(joined != np.roll(joined, 1, 1)).all(1)]
    volume = np.linalg.det(positions[joined]).sum()
    return Primitive(positions, joined if volume > 0 else joined[:, ::-1], CLAY)


def lathe(profile: ArrayLike, sides: int = 16, *, loop: bool = False) -> Primitive:
    """Spin (N, 2) points of (radius, height) about the Y axis. With `loop`, the profile is a closed outline."""
    radius, height = np.asarray(profile, np.float64).T[:, :, None]
    x, z = circle(1, sides).T
    return loft(np.stack(np.broadcast_arrays(radius * x, height, radius * z), -1), loop=loop)


def extrude(outline: ArrayLike, depth: float) -> Primitive:
    """Thicken (N, 2) points of (x, y) from z = -depth / 2 to depth / 2. The outline may be concave."""
    flat = np.asarray(outline, np.float64)
    return loft([np.column_stack([flat, np.full(len(flat), z)]) for z in (-depth / 2, depth / 2)])


def box(x: float, y: float, z: float, bevel: float = 0.0) -> Primitive:
    """A box of these sides around the origin, with `bevel` cut off every edge."""
    signs = np.array([(1, 1), (1, 1), (-1, 1), (-1, 1), (-1, -1), (-1, -1), (1, -1), (1, -1)])
    half = np.array([x, z]) / 2
    flat = signs * (half - bevel)
    wide = signs * (half - bevel * np.array([(0, 1), (1, 0), (1, 0), (0, 1)] * 2))
    levels = (flat, -y / 2), (wide, bevel - y / 2), (wide, y / 2 - bevel), (flat, y / 2)
    return loft([np.insert(ring, 1, height, axis=1) for ring, height in levels])


def cylinder(radius: float, height: float, top: float | None = None, sides: int = 16) -> Primitive:
    """An upright cylinder around the origin. `top` is the radius of its upper end: 0 makes a cone."""
    return lathe([(radius, -height / 2), (radius if top is None else top, height / 2)], sides)


def sphere(radius: float, sides: int = 16) -> Primitive:
    """A sphere around the origin."""
    angles = np.linspace(0, np.pi, sides // 2 + 1)
    return lathe(radius * np.column_stack([np.sin(angles), np.cos(angles)]), sides)


def torus(radius: float, thickness: float, sides: int = 20, around: int = 8) -> Primitive:
    """A ring around the Y axis. `radius` reaches the middle of its tube, whose own radius is `thickness`."""
    return lathe(circle(thickness, around) + (radius, 0), sides, loop=True)


def tube(path: ArrayLike, radius: ArrayLike, sides: int = 8) -> Primitive:
    """A pipe along (N, 3) points, with one radius or one for each point."""
    points = np.asarray(path, np.float64)
    steps = unit(np.diff(points, axis=0))
    tangents = unit(np.concatenate([steps[:1], steps[:-1] + steps[1:], steps[-1:]]))
    across = np.eye(3)[np.abs(tangents[0]).argmin()]
    outline, rings = circle(1, sides), []
    for point, tangent, size in zip(points, tangents, np.broadcast_to(radius, len(points))):
        across = across - tangent * (across @ tangent)  # carried from ring to ring, so the pipe does not twist
        across /= np.linalg.norm(across)
        rings.append(point + size * outline @ [across, np.cross(tangent, across)])
    return loft(rings)


def circle(radius: float, sides: int) -> np.ndarray:
    """(sides, 2) corners of a regular polygon, turned so that an edge, not a corner, faces each axis it can."""
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def place(
    shape: Primitive, at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0), scale: ArrayLike = 1.0
) -> Primitive:
    """Scale (by one factor or three; a negative one mirrors), turn in degrees about X, Y and then Z, and move."""
    angles = np.radians(turn)
    (cx, cy, cz), (sx, sy, sz) = np.cos(angles).round(12), np.sin(angles).round(12)
    rotation = [
        [cy * cz, sx * sy * cz - cx * sz, cx * sy * cz + sx * sz],
        [cy * sz, sx * sy * sz + cx * cz, cx * sy * sz - sx * cz],
        [-sy, sx * cy, cx * cy],
    ]
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.multiply(rotation, scale), at
    return shape.transformed(matrix)


def join(shapes: Sequence[Primitive], material: Material = CLAY) -> Primitive:
    """The triangles of several shapes as one flat-shaded Primitive of this material."""
    starts = np.cumsum([0, *(len(shape.positions) for shape in shapes)])
    faces = np.concatenate([shape.faces + start for shape, start in zip(shapes, starts)])
    return Primitive(np.concatenate([shape.positions for shape in shapes]), faces, material)


def smoothed(shape: Primitive, crease: float = 40.0) -> Primitive:
    """Add normals that blend across shared vertices, except where faces meet at more than `crease` degrees."""
    a, b, c = shape.positions[shape.faces].astype(np.float64).transpose(1, 0, 2)
    weighted = np.cross(b - a, c - a)
    facing = unit(weighted)
    vertex = shape.faces.ravel()
    # List every pair of corners that share a vertex.
    order, counts = np.argsort(vertex, kind="stable"), np.bincount(vertex)
    fan = counts[vertex]
    corner = np.repeat(np.arange(len(vertex)), fan)
    step = np.arange(len(corner)) - (np.cumsum(fan) - fan)[corner]
    other = order[(np.cumsum(counts) - counts)[vertex[corner]] + step] // 3
    near = (facing[corner // 3] * facing[other]).sum(1) > np.cos(np.radians(crease))
    sums = [np.bincount(corner[near], axis, len(vertex)) for axis in weighted[other[near]].T]
    rows, inverse = _distinct_rows(np.column_stack([vertex, unit(np.column_stack(sums)).round(4) + 0.0]))
    return replace(shape.reindexed(rows[:, 0].astype(int), inverse.reshape(-1, 3)), normals=unit(rows[:, 1:]))


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """np.unique(rows, axis=0, return_inverse=True), several times quicker."""
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    first = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(1)])
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(first) - 1
    return ordered[first], inverse


def _cap(ring: np.ndarray) -> np.ndarray:
    """(F, 3) triangles that fill a flat (N, 3) outline and run the same way round, by clipping ears."""
    left = np.flatnonzero((ring != np.roll(ring, 1, 0)).any(1)).tolist()
    if len(left) < 3:
        return np.empty((0, 3), np.int64)
    moments = ring.T @ np.roll(ring, -1, 0)
    normal = (moments - moments.T)[[1, 2, 0], [2, 0, 1]]
    axis = int(np.abs(normal).argmax())
    flat = (ring[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * ring[:, (axis + 2) % 3]).tolist()

    def turn(a: int, b: int, c: int) -> float:
        return float(((flat[b] - flat[a]).conjugate() * (flat[c] - flat[b])).imag)

    triangles = []
    while len(left) > 3:
        corners = list(zip(left[-1:] + left, left, left[1:] + left[:1]))
        dents = [b for a, b, c in corners if turn(a, b, c) < 1e-12]
        if not dents:
            break
        for a, b, c in corners:
            inside = (min(turn(a, b, p), turn(b, c, p), turn(c, a, p)) > -1e-12 for p in dents if p not in (a, c))
            if b not in dents and not any(inside):
                triangles.append((a, b, c))
                left.remove(b)
                break
        else:
            raise ValueError("the outline crosses itself")
    return np.array(triangles + [(left[0], b, c) for b, c in zip(left[1:], left[2:])])
