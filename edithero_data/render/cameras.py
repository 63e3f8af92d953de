"""A chain's four fixed cameras, as the official release defines them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh import Mesh
from edithero_data.mesh.model import IDENTITY, transform_points
from edithero_data.render.sphere import enclosing_sphere

Vector = tuple[float, float, float]

SIZE = 420  # pixels
VIEWS = 4
LENS = 50 / 36  # focal length over sensor width


@dataclass(frozen=True)
class Camera:
    """A square pinhole camera in glTF coordinates. It looks along minus `back`.

    Attributes:
        eye: Where it stands.
        right, up, back: Its unit axes.
        focal: The focal length, in pixels.
        size: The picture's width and height, in pixels.
        near: Anything at a smaller depth is clipped.

    Example:
        >>> camera = Camera.orbit(target=(0, 0, 0), distance=3, azimuth=35, elevation=25)
        >>> camera.project([[0, 0, 0]]).round()
        array([[210., 210.,   3.]])
    """

    eye: Vector
    right: Vector
    up: Vector
    back: Vector
    focal: float
    size: int
    near: float = 1e-6

    @classmethod
    def orbit(
        cls, target: Sequence[float] | np.ndarray, distance: float, azimuth: float, elevation: float, size: int = SIZE
    ) -> "Camera":
        """Look at `target` with the official lens. Angles are degrees; azimuth 0 is on +X and 90 on -Z."""
        a, e = math.radians(azimuth), math.radians(elevation)
        # Rounding hides the last bit of sine and cosine, which differs between maths libraries.
        cos_a, sin_a, cos_e, sin_e = (round(f(angle), 12) for angle in (a, e) for f in (math.cos, math.sin))
        back = (cos_e * cos_a, sin_e, -cos_e * sin_a)
        eye = _vector(t + distance * b for t, b in zip(_vector(target), back))
        up = (-sin_e * cos_a, cos_e, sin_e * sin_a)
        return cls(eye, (-sin_a, 0.0, -cos_a), up, back, LENS * size, size, near=float(distance) / 1000)

    def project(self, points: ArrayLike) -> np.ndarray:
        """(N, 3) points to (N, 3) columns u, v, depth. u runs right and v down; pixel centres are half-integers."""
        x, y, z = ((np.asarray(points, np.float64).reshape(-1, 3) - self.eye) @ self.pose[:3, :3]).T
        return np.column_stack([self.size / 2 - self.focal * x / z, self.size / 2 + self.focal * y / z, -z])

    @property
    def pose(self) -> np.ndarray:
        """The (4, 4) camera-to-world matrix, as in OpenGL, glTF and Blender."""
        pose = np.eye(4)
        pose[:3] = np.transpose([self.right, self.up, self.back, self.eye])
        return pose

    @property
    def fov(self) -> float:
        """The field of view on either axis, in radians."""
        return 2 * math.atan(self.size / 2 / self.focal)

    def resized(self, size: int) -> "Camera":
        """The same view at another resolution."""
        return replace(self, focal=self.focal * size / self.size, size=size)

    def transformed(self, matrix: np.ndarray) -> "Camera":
        """The camera that sees a mesh under a (4, 4) matrix as this one saw the original.

        The matrix may turn, mirror, shift and scale uniformly. After a mirror, the camera's axes are left-handed.
        """
        if np.array_equal(matrix, IDENTITY):
            return self
        scale = float(np.linalg.norm(matrix[:3, 0]))
        eye = _vector(transform_points(matrix, np.array([self.eye]))[0])
        right, up, back = (_vector(matrix[:3, :3] @ axis / scale) for axis in (self.right, self.up, self.back))
        return replace(self, eye=eye, right=right, up=up, back=back, near=self.near * scale)

    def to_json(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Camera":
        eye, right, up, back = (_vector(fields[name]) for name in ("eye", "right", "up", "back"))
        return cls(eye, right, up, back, float(fields["focal"]), int(fields["size"]), float(fields["near"]))


@dataclass(frozen=True)
class Rig:
    """The `frame` object of the official cameras.json, field for field. Angles are degrees.

    Example:
        >>> front, *held_out = Rig.around([mesh]).cameras(size=256)
    """

    frame_center: tuple[float, float, float]  # Z-up: glTF's (x, y, z) is (x, -z, y) here
    frame_diag: float
    distance: float = 1.476148
    start_az: float = 35.0
    elevation: float = 25.0
    normalize: str = "none"

    @classmethod
    def around(cls, meshes: Iterable[Mesh], start_az: float = 35.0) -> "Rig":
        """The rig whose views are just filled by the smallest sphere around all the meshes."""
        primitives = dict.fromkeys(primitive for mesh in meshes for primitive in mesh.primitives)
        points = [p.positions[np.bincount(p.faces.ravel(), minlength=len(p.positions)) > 0] for p in primitives]
        (x, y, z), radius = enclosing_sphere(np.concatenate([np.empty((0, 3)), *points]))
        return cls((x, 0.0 - z, y), 2 * radius or 1.0, start_az=float(start_az))

    @property
    def target(self) -> Vector:
        """The point that the cameras look at, in glTF coordinates."""
        x, y, z = self.frame_center
        return (x, z, -y)

    def denormalized(self, bounds: np.ndarray) -> "Rig":
        """The rig with `normalize` "none" that gives the same views of a mesh whose (2, 3) box is `bounds`."""
        if self.normalize == "none":
            return self
        side = float((bounds[1] - bounds[0]).max())
        x, y, z = _vector((bounds[0] + bounds[1]) / 2 + side * np.array(self.target))
        return replace(self, frame_center=(x, 0.0 - z, y), frame_diag=self.frame_diag * side, normalize="none")

    def camera(self, azimuth: float, elevation: float | None = None, size: int = SIZE) -> Camera:
        """A view from any direction, at the rig's distance and by default its elevation."""
        if self.normalize != "none":
            raise EditHeroError(
                f"Cameras with normalize={self.normalize!r} rescale every mesh, but a chain's states share one frame. "
                "Convert them with Rig.denormalized."
            )
        elevation = self.elevation if elevation is None else elevation
        return Camera.orbit(self.target, self.frame_diag * self.distance, azimuth, elevation, size)

    def cameras(self, size: int = SIZE) -> tuple[Camera, ...]:
        """The four views. View 0 conditions a method, and the others are held out."""
        return tuple(self.camera(self.start_az + 90 * view, size=size) for view in range(VIEWS))


def _vector(values: Iterable[float]) -> Vector:
    x, y, z = map(float, values)
    return (x, y, z)
