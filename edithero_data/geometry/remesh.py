"""A mesh's outer surface, rebuilt from a grid: what a method that regenerates the whole model returns at its best."""

import math

import numpy as np

from edithero_data.core.jit import helper, kernel
from edithero_data.mesh import Material, Mesh, Node, Primitive
from edithero_data.mesh.colour import surface_colours
from edithero_data.mesh.srgb import DECODE

_SKIN = 0.65  # cells from the triangles to the new surface: the least at which an open sheet leaves no gaps
_MARGIN = 3
_UNREACHED = 9.0  # squared cells


def remesh(mesh: Mesh, cells: int = 200) -> Mesh:
    """One closed, vertex-coloured surface around the mesh, on a grid with `cells` along its longest side.

    Hidden surfaces, nodes, textures and transparency are lost, and sharp edges are rounded.
    """
    from scipy import ndimage

    positions, faces = mesh.geometry
    if not len(faces):
        return mesh
    low, high = mesh.bounds
    pitch = float((high - low).max()) / cells or 1.0
    origin = low - (_MARGIN + 0.25) * pitch
    corners = (positions - origin) / pitch
    shape = tuple(np.ceil((high - low) / pitch).astype(int) + 2 * _MARGIN + 2)
    squared, nearest = np.full(shape, _UNREACHED, np.float32), np.empty(shape, np.int32)
    _measure(corners, faces, squared, nearest)
    outside = ndimage.label(squared > _SKIN**2)[0] == 1  # the first point is a corner of the margin
    count = sum(int(np.count_nonzero(np.diff(outside, axis=axis))) for axis in range(3))
    points, sources, quads = _surface_net(outside, squared, nearest, count)

    order = np.argsort(sources, kind="stable")
    colours = np.ones((len(points), 4), np.float32)
    weights = _weights(corners, faces, sources[order], points[order])
    colours[order, :3] = DECODE[surface_colours(mesh.primitives, sources[order], weights)]
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    surface = Primitive(points * pitch + origin, triangles, Material(metallic=0.0), colors=colours)
    return Mesh((Node("remesh", (surface,)),))


@helper
def _between(a: tuple, b: tuple, share: float) -> tuple[float, float, float]:
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@helper
def _dot(a: tuple, b: tuple, c: tuple) -> float:
    """Of b - a and c - a."""
    return (b[0] - a[0]) * (c[0] - a[0]) + (b[1] - a[1]) * (c[1] - a[1]) + (b[2] - a[2]) * (c[2] - a[2])


@helper
def _point(points: np.ndarray, i: int) -> tuple[float, float, float]:
    return points[i, 0], points[i, 1], points[i, 2]


@kernel
def _measure(corners: np.ndarray, faces: np.ndarray, squared: np.ndarray, nearest: np.ndarray) -> None:
    """Give the grid points around each triangle their squared distance and nearest face, from dense points on it."""
    for face in range(len(faces)):
        a, b, c = _point(corners, faces[face, 0]), _point(corners, faces[face, 1]), _point(corners, faces[face, 2])
        for _ in range(2):  # rows run along the shortest edge, bc
            if _dot(b, c, c) > min(_dot(a, b, b), _dot(a, c, c)):
                a, b, c = b, c, a
        rows = int(2 * math.sqrt(max(_dot(a, b, b), _dot(a, c, c)))) + 1
        for row in range(rows + 1):
            left, right = _between(a, b, row / rows), _between(a, c, row / rows)
            columns = int(2 * math.sqrt(_dot(left, right, right))) + 1
            for column in range(columns + 1):
                point = _between(left, right, column / columns)
                for corner in range(8):
                    x, y = int(point[0]) + (corner >> 2), int(point[1]) + (corner >> 1 & 1)
                    z = int(point[2]) + (corner & 1)
                    gap = _dot(point, (x, y, z), (x, y, z))
                    if gap < squared[x, y, z]:
                        squared[x, y, z], nearest[x, y, z] = gap, face


@kernel
def _surface_net(outside: np.ndarray, squared: np.ndarray, nearest: np.ndarray, count: int) -> tuple:
    """A quad across each of the `count` grid edges that leave the solid, and a vertex in each cell around one.

    Returns the vertices, each at the mean of its edges' crossings, the face that each is coloured from, and the quads.
    """
    width, height, depth = outside.shape
    numbers = np.full((3, height, depth), -1, np.int32)  # of the vertices in three layers of cells
    sums, sources = np.zeros((2 * count, 4)), np.empty(2 * count, np.int32)
    quads, used, done = np.empty((count, 4), np.int32), 0, 0
    for x in range(1, width - 1):
        numbers[x % 3] = -1
        for y in range(1, height - 1):
            for z in range(1, depth - 1):
                here = outside[x, y, z]
                if (here == outside[x + 1, y, z]) & (here == outside[x, y + 1, z]) & (here == outside[x, y, z + 1]):
                    continue
                for axis in range(3):
                    dx, dy, dz = 1 >> axis, axis & 1, axis >> 1
                    if outside[x + dx, y + dy, z + dz] == here:
                        continue
                    inner = (x + dx, y + dy, z + dz) if here else (x, y, z)
                    outer = (x, y, z) if here else (x + dx, y + dy, z + dz)
                    near = math.sqrt(squared[inner])
                    share = (_SKIN - near) / max(min(math.sqrt(squared[outer]) - near, 1.0), 1e-6)
                    share = 1 - share if here else share
                    # The outer end is nearest to the outermost of several close layers.
                    source = nearest[outer] if squared[outer] < _UNREACHED else nearest[inner]
                    for turn in range(4):
                        u, v = 1 if turn % 3 == 0 else 0, 1 if turn < 2 else 0
                        cell = (x - u * dz - v * dy) % 3, y - u * dx - v * dz, z - u * dy - v * dx
                        if numbers[cell] < 0:
                            numbers[cell], sources[used] = used, source
                            used += 1
                        vertex = numbers[cell]
                        quads[done, 3 - turn if here else turn] = vertex
                        sums[vertex, 0] += x + dx * share
                        sums[vertex, 1] += y + dy * share
                        sums[vertex, 2] += z + dz * share
                        sums[vertex, 3] += 1
                    done += 1
    points = np.empty((used, 3))
    for i in range(used):
        for k in range(3):
            points[i, k] = sums[i, k] / sums[i, 3]
    return points, sources[:used], quads


@kernel
def _weights(corners: np.ndarray, faces: np.ndarray, sources: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) barycentric weights of each point's foot on its face, kept inside the face."""
    weights = np.empty((len(points), 3))
    for i in range(len(points)):
        face, point = sources[i], _point(points, i)
        a, b, c = _point(corners, faces[face, 0]), _point(corners, faces[face, 1]), _point(corners, faces[face, 2])
        bb, bc, cc, pb, pc = _dot(a, b, b), _dot(a, b, c), _dot(a, c, c), _dot(a, point, b), _dot(a, point, c)
        area = max(bb * cc - bc * bc, 1e-30)
        q, r = (cc * pb - bc * pc) / area, (bb * pc - bc * pb) / area
        p, q, r = max(1 - q - r, 0.0), max(q, 0.0), max(r, 0.0)
        weights[i, 0], weights[i, 1], weights[i, 2] = p / (p + q + r), q / (p + q + r), r / (p + q + r)
    return weights
