"""From polygons, whose corners each name a vertex, a UV and a normal, to primitives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.jit import helper, kernel
from edithero_data.mesh import limits
from edithero_data.mesh.material import Material
from edithero_data.mesh.model import Primitive

VERTEX, UV, NORMAL = range(3)


@dataclass(frozen=True)
class Polygons:
    """A file's surface, as OBJ and PLY list it."""

    positions: np.ndarray  # (V, 3) float32
    colors: np.ndarray | None  # (V, 4) linear
    coloured: np.ndarray  # (V,) bool: the vertices that were given a colour
    uvs: np.ndarray  # (T, 2), with v running up
    normals: np.ndarray  # (N, 3)
    corners: np.ndarray  # (C, 3) int32 indices of a vertex, a UV and a normal; -1 where there is none
    sizes: np.ndarray  # (P,) int32: how many corners each polygon takes, in turn

    def primitives(self, groups: np.ndarray, materials: Sequence[Material]) -> list[list[Primitive]]:
        """The primitives of each group. `groups` gives each polygon's, as an index into `materials`."""
        corners, vertices = self.corners, np.ascontiguousarray(self.corners[:, VERTEX])
        if len(vertices) and not 0 <= vertices.min() <= vertices.max() < len(self.positions):
            raise MeshError("a face refers to a vertex that does not exist; the file may be truncated")
        triangles, owners = triangulate(self.positions, vertices, self.sizes)
        # Faces without UVs go in a primitive of their own, so that a texture on them is noticed.
        keys = 2 * groups[owners] + (corners[triangles[:, 0], UV] < 0)
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            triangles, keys = triangles[order], keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        limits.check("primitives", len(starts), limits.PRIMITIVES)
        uvs = np.zeros((len(self.uvs) + 1, 2), np.float32)  # the last row serves the index -1
        uvs[:-1, 0], uvs[:-1, 1], uvs[-1, 1] = self.uvs[:, 0], 1 - self.uvs[:, 1], 1
        normals = np.concatenate([self.normals, np.zeros((1, 3))], dtype=np.float32)
        newest = np.full(len(self.positions), -1, np.int32)
        found: list[list[Primitive]] = [[] for _ in materials]
        for key, faces in zip(keys[starts].tolist(), np.split(triangles, starts[1:])):
            distinct = np.empty((faces.size, 4), np.int32)
            vertex, uv, normal, _ = distinct[: _join_corners(corners, faces.reshape(-1), newest, distinct)].T
            coloured = self.colors is not None and self.coloured[vertex].any()
            primitive = Primitive(
                self.positions.take(vertex, 0),
                faces,
                materials[key // 2],
                normals.take(normal, 0) if normal.max() >= 0 else None,
                () if key % 2 else (uvs.take(uv, 0),),
                self.colors.take(vertex, 0) if coloured and self.colors is not None else None,
            )
            found[key // 2].append(primitive)
        return found


def triangulate(positions: np.ndarray, vertices: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(F, 3) int32 indices into `vertices`, which lists every polygon's corners, and the polygon of each triangle.

    Surface samples depend on the order of triangles, so it must never change: the file's triangles, the first halves
    of its quads, their second halves, and then the larger polygons.
    """
    counts = np.maximum(sizes - 2, 0)
    limits.check("triangles", int(counts.sum()), limits.TRIANGLES)
    if (sizes == 3).all():
        return np.arange(len(vertices), dtype=np.int32).reshape(-1, 3), np.arange(len(sizes))
    owners = np.repeat(np.arange(len(sizes)), counts)
    triangles, largest = np.empty((len(owners), 3), np.int32), int(sizes.max())
    budget = limits.EAR_TESTS + 100 * len(vertices)
    if not _split(
        positions, vertices, sizes, np.empty((largest, 2)), np.empty((2, largest), np.int64), triangles, budget
    ):
        raise MeshError(f"its concave polygons, of up to {largest:,} corners, are too large; export it as triangles")
    size, later = sizes[owners], np.diff(owners, prepend=-1) == 0
    order = np.argsort(np.where(size > 4, 3, size - 3 + later).astype(np.uint8), kind="stable")
    return triangles[order], owners[order]


@kernel
def _join_corners(corners: np.ndarray, faces: np.ndarray, newest: np.ndarray, distinct: np.ndarray) -> int:
    """Fill `distinct` with the different corners that `faces` names, and make `faces` name those. Returns their count.

    `newest` holds each vertex's last row of `distinct`, whose fourth column holds the one before. It is left all -1.
    """
    count = 0
    for i in range(len(faces)):
        vertex, uv, normal = corners[faces[i], VERTEX], corners[faces[i], UV], corners[faces[i], NORMAL]
        row, tries = newest[vertex], 0
        while row >= 0 and (distinct[row, UV] != uv or distinct[row, NORMAL] != normal):
            tries += 1
            row = distinct[row, 3] if tries < 16 else np.int32(-1)  # a repeated vertex is better than a long search
        if row < 0:
            distinct[count, VERTEX], distinct[count, UV], distinct[count, NORMAL] = vertex, uv, normal
            distinct[count, 3] = newest[vertex]
            row = newest[vertex] = np.int32(count)
            count += 1
        faces[i] = row
    for i in range(count):
        newest[distinct[i, VERTEX]] = -1
    return count


@helper
def _turn(flat: np.ndarray, a: int, b: int, c: int) -> float:
    """Positive where the path from a through b to c turns the way that the whole polygon does."""
    return (flat[b, 0] - flat[a, 0]) * (flat[c, 1] - flat[a, 1]) - (flat[b, 1] - flat[a, 1]) * (flat[c, 0] - flat[a, 0])


@helper
def _flatten(positions: np.ndarray, vertices: np.ndarray, start: int, size: int, flat: np.ndarray) -> None:
    """Project a polygon along its mean normal, so that it runs counter-clockwise."""
    x = y = z = 0.0
    for k in range(size):
        p, q = vertices[start + k], vertices[start + (k + 1) % size]
        px, py, pz = np.float64(positions[p, 0]), np.float64(positions[p, 1]), np.float64(positions[p, 2])
        x += (py - positions[q, 1]) * (pz + positions[q, 2])
        y += (pz - positions[q, 2]) * (px + positions[q, 0])
        z += (px - positions[q, 0]) * (py + positions[q, 1])
    ux, uy, uz = (-y, x, 0.0) if abs(x) > abs(z) else (0.0, -z, y)
    for k in range(size):
        p = vertices[start + k]
        px, py, pz = np.float64(positions[p, 0]), np.float64(positions[p, 1]), np.float64(positions[p, 2])
        flat[k, 0] = px * ux + py * uy + pz * uz
        flat[k, 1] = px * (y * uz - z * uy) + py * (z * ux - x * uz) + pz * (x * uy - y * ux)


@helper
def _same(flat: np.ndarray, a: int, b: int) -> bool:
    return flat[a, 0] == flat[b, 0] and flat[a, 1] == flat[b, 1]


@kernel
def _split(
    positions: np.ndarray,
    vertices: np.ndarray,
    sizes: np.ndarray,
    flat: np.ndarray,
    links: np.ndarray,
    triangles: np.ndarray,
    budget: int,
) -> bool:
    """Cut ears off each polygon, which makes a fan of a convex one. False if that takes over `budget` tests."""
    start = count = 0
    for polygon in range(len(sizes)):
        size = sizes[polygon]
        _flatten(positions, vertices, start, size, flat)
        concave = False
        for k in range(size):
            links[0, k], links[1, k] = (k + size - 1) % size, (k + 1) % size
            concave |= _turn(flat, links[0, k], k, links[1, k]) < 0
        b, left, refused = links[1, 0], size, 0
        while left >= 3:
            a, c = links[0, b], links[1, b]
            # After a whole round without an ear, the outline crosses itself or has no area, and any corner will do.
            ear = not concave or left == 3 or refused > left
            if not ear and (_turn(flat, a, b, c) > 0 or _same(flat, a, b) or _same(flat, b, c)):
                p = links[1, c] if _turn(flat, a, b, c) > 0 else a
                while p != a and (
                    min(_turn(flat, a, b, p), _turn(flat, b, c, p), _turn(flat, c, a, p)) < 0
                    or _turn(flat, links[0, p], p, links[1, p]) > 0  # only a dent can reach into an ear first
                    or _same(flat, p, a)  # the bridge to a hole visits its ends twice
                    or _same(flat, p, c)
                    or _same(flat, p, b)
                ):
                    p = links[1, p]
                    budget -= 1
                ear = p == a
            budget -= 1
            if budget < 0:
                return False
            if ear:
                first, second, third = (b, c, a) if size == 4 and left == 3 else (a, b, c)
                triangles[count, 0], triangles[count, 1], triangles[count, 2] = (
                    start + first,
                    start + second,
                    start + third,
                )
                links[1, a], links[0, c] = c, a
                count, left = count + 1, left - 1
            b, refused = c, 0 if ear else refused + 1
        start += size
    return True
