"""Triangle meshes in one frame (glTF axes, +Y up), with every transform already applied. Nothing here is mutated."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edithero_data.core.once import once
from edithero_data.mesh.material import Material

IDENTITY = np.eye(4)


@dataclass(frozen=True, eq=False)
class Primitive:
    """Triangles that share a material. Arrays are converted to the types below, and may be read-only."""

    positions: np.ndarray  # (V, 3) float32
    faces: np.ndarray  # (F, 3) int32, counter-clockwise seen from outside
    material: Material = Material()
    normals: np.ndarray | None = None  # (V, 3) float32; None means flat shading
    uvs: tuple[np.ndarray, ...] = ()  # each (V, 2) float32, origin at the image's top left
    colors: np.ndarray | None = None  # (V, 4) float32 linear RGBA, multiplied with the base colour
    joints: np.ndarray | None = None  # (V,) int32, each vertex's strongest joint in Node.joint_names; never written

    def __post_init__(self) -> None:
        values = self.__dict__
        for name, dtype in _ARRAY_TYPES:
            if values[name] is not None:
                values[name] = np.ascontiguousarray(values[name], dtype)
        values["uvs"] = tuple(np.ascontiguousarray(uv, np.float32) for uv in self.uvs)

    @once
    def vertex_bounds(self) -> tuple[list[float], list[float]]:
        """The lowest and highest coordinates of all vertices, used or not."""
        low, high = _box(self.positions).tolist()
        return low, high

    def transformed(self, matrix: np.ndarray) -> "Primitive":
        """Apply a (4, 4) affine matrix. Normals follow, and a mirror keeps the outside outside."""
        cofactors, determinant = _cofactors(matrix)
        normals = self.normals
        if normals is not None:
            normals = unit(_apply(cofactors * (-1.0 if determinant < 0 else 1.0), normals))
        faces = self.faces[:, ::-1] if determinant < 0 else self.faces
        return replace(self, positions=transform_points(matrix, self.positions), faces=faces, normals=normals)

    def subset(self, faces: np.ndarray) -> "Primitive":
        """Only the faces picked by a mask or by indices, and the vertices that they use."""
        used, inverse = np.unique(self.faces[faces], return_inverse=True)
        return self.reindexed(used, inverse.reshape(-1, 3))

    def reindexed(self, vertices: np.ndarray, faces: np.ndarray) -> "Primitive":
        """New (F, 3) faces over the old vertices listed in `vertices`, which may repeat."""
        normals, colors, joints = (a if a is None else a[vertices] for a in (self.normals, self.colors, self.joints))
        uvs = tuple(uv[vertices] for uv in self.uvs)
        return Primitive(self.positions[vertices], faces, self.material, normals, uvs, colors, joints)


_ARRAY_TYPES = (("positions", np.float32), ("faces", np.int32), ("normals", np.float32), ("colors", np.float32))


class _Surface:
    """What nodes and whole meshes have in common."""

    primitives: tuple[Primitive, ...]

    @once
    def geometry(self) -> tuple[np.ndarray, np.ndarray]:
        """All primitives joined: (V, 3) float32 positions and (F, 3) int32 faces, writable as the kernels expect."""
        positions = np.empty((sum(len(p.positions) for p in self.primitives), 3), np.float32)
        faces = np.empty((self.triangle_count, 3), np.int32)
        vertex = face = 0
        for p in self.primitives:
            positions[vertex : vertex + len(p.positions)] = p.positions
            np.add(p.faces, vertex, out=faces[face : face + len(p.faces)])
            vertex, face = vertex + len(p.positions), face + len(p.faces)
        return positions, faces

    @property
    def triangle_count(self) -> int:
        return sum(len(p.faces) for p in self.primitives)

    @once
    def bounds(self) -> np.ndarray:
        """(2, 3) float64 corners of the box around the triangles. Vertices that no triangle uses do not count."""
        positions, faces = self.geometry
        used = np.zeros(len(positions), bool)
        for start in range(0, len(faces), 16384):  # NumPy indexes far faster with its own integers, while in cache
            used[faces[start : start + 16384].astype(np.intp).ravel()] = True
        return _box(positions if used.all() else positions[used])


@dataclass(frozen=True, eq=False)
class Node(_Surface):
    """A named piece: a slot of a state, a part, or one mesh instance of a file."""

    name: str
    primitives: tuple[Primitive, ...]
    parents: tuple[str, ...] = ()  # names of its ancestors in the file, outermost first; never written
    joint_names: tuple[str, ...] = ()

    def transformed(self, matrix: np.ndarray) -> "Node":
        if np.array_equal(matrix, IDENTITY):
            return self
        return replace(self, primitives=tuple(p.transformed(matrix) for p in self.primitives))

    @once
    def digest(self) -> str:
        """A hash of the arrays and materials, without the name. Stored hashes depend on it: never change it."""
        digest = hashlib.sha256()
        for p in (p for p in self.primitives if len(p.faces)):
            digest.update(f"{p.material.digest} {len(p.uvs)}".encode())
            for array in (p.positions, p.faces, p.normals, p.colors, *p.uvs):
                digest.update(b"-;" if array is None else b"%d;" % len(array))
                if array is not None:
                    digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).data)
        return digest.hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Mesh(_Surface):
    """A whole model: named nodes, each made of primitives. It cannot be changed.

    `read_mesh` and `as_mesh` make one. `to_glb` and `to_trimesh`, also in `edithero_data`, convert it.

    Attributes:
        nodes: Its named pieces. In a chain's state, these are the slots.
        warnings: What reading had to leave out or mend, such as a missing texture file.

    Example:
        >>> mesh = read_mesh("turn01.glb")
        >>> positions, faces = mesh.geometry  # (V, 3) float32 and (F, 3) int32
        >>> [node.name for node in mesh.nodes]
    """

    nodes: tuple[Node, ...]
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.__dict__["primitives"] = tuple(p for node in self.nodes for p in node.primitives)

    def transformed(self, matrix: np.ndarray) -> "Mesh":
        """A copy under a (4, 4) affine matrix."""
        if np.array_equal(matrix, IDENTITY):
            return self
        return replace(self, nodes=tuple(node.transformed(matrix) for node in self.nodes))

    def with_materials(self, new: Mapping[Material, Material]) -> "Mesh":
        """A copy in which each material is replaced by the one that `new` gives for it."""
        nodes = (
            replace(node, primitives=tuple(replace(p, material=new[p.material]) for p in node.primitives))
            for node in self.nodes
        )
        return replace(self, nodes=tuple(nodes))

    def merged(self, name: str) -> Node:
        """One node that holds every primitive."""
        return Node(name, self.primitives)


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) points under a (4, 4) matrix, in float64."""
    moved = _apply(matrix, points)
    moved += matrix[:3, 3]
    return moved


def similarity(scale: float = 1.0, shift: Sequence[float] | np.ndarray = (0, 0, 0)) -> np.ndarray:
    """The (4, 4) matrix that scales about the origin and then shifts."""
    matrix = np.diag([scale, scale, scale, 1.0])
    matrix[:3, 3] = shift
    return matrix


def from_unit_cube(bounds: np.ndarray) -> np.ndarray:
    """The (4, 4) matrix that undoes centring the (2, 3) box `bounds` and scaling its longest side to 1."""
    return similarity(float((bounds[1] - bounds[0]).max()) or 1.0, (bounds[0] + bounds[1]) / 2)


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) vectors at length 1; zero vectors stay zero."""
    x, y, z = vectors.T
    length = np.sqrt(x * x + y * y + z * z)
    length[length == 0] = 1
    return vectors / length[:, None]


def _box(points: np.ndarray) -> np.ndarray:
    """(2, 3) float64 corners. NumPy is slow along short rows, so the points are folded into long ones."""
    if whole := len(points) // 4096 * 4096:
        folded = points[:whole].reshape(-1, 3 * 256)
        points = np.concatenate([folded.min(0).reshape(-1, 3), folded.max(0).reshape(-1, 3), points[whole:]])
    axes = np.ascontiguousarray(points.T)
    return np.array([axes.min(1, initial=np.inf), axes.max(1, initial=-np.inf)], np.float64)


def _apply(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    # Not a matrix product: BLAS orders and fuses operations differently on each machine, and hashes must not vary.
    x, y, z = np.asarray(vectors.T, np.float64, order="C")
    moved = matrix[:3, 0:1] * x
    moved += matrix[:3, 1:2] * y
    moved += matrix[:3, 2:3] * z
    return moved.T


def _cofactors(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse transpose times the determinant, which exists for flattening matrices too, and the determinant."""
    (a, b, c), (d, e, f), (g, h, i) = matrix[:3, :3].tolist()
    rows = [
        [e * i - f * h, f * g - d * i, d * h - e * g],
        [c * h - b * i, a * i - c * g, b * g - a * h],
        [b * f - c * e, c * d - a * f, a * e - b * d],
    ]
    return np.array(rows), a * rows[0][0] + b * rows[0][1] + c * rows[0][2]
