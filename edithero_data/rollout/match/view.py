"""A mesh as the target's camera sees it, and where two pictures differ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from edithero_data.mesh import Mesh
from edithero_data.mesh.srgb import DECODE, linear_to_srgb
from edithero_data.render import Buffers, Camera, buffers, get_renderer

SAME, SIMILAR = 3, 24  # the largest steps of a channel that are no change: from one exact renderer, and otherwise


@dataclass(frozen=True)
class View:
    mesh: Mesh
    camera: Camera

    @cached_property
    def buffers(self) -> Buffers:
        return buffers(self.mesh, self.camera)

    @cached_property
    def picture(self) -> np.ndarray:
        """(H, W, 4) uint8."""
        picture: np.ndarray = get_renderer().render(self.mesh, [self.camera])[0]
        return picture

    def points(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(N, 3): the surface at these pixels."""
        return unproject(self.camera, columns + 0.5, rows + 0.5, self.buffers.depth[rows, columns])


def unproject(camera: Camera, u: np.ndarray, v: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The inverse of `Camera.project`."""
    x, y = (u - camera.size / 2) / camera.focal, (camera.size / 2 - v) / camera.focal
    points: np.ndarray = np.column_stack([x * depth, y * depth, -depth]) @ camera.pose[:3, :3].T + camera.eye
    return points


@dataclass(frozen=True)
class Light:
    """How the target's renderer lights a surface, relative to ours: a gain that is quadratic in the normal."""

    weights: np.ndarray | None  # (9, 3); None if the renderer is ours

    @classmethod
    def fit(cls, view: View, target: np.ndarray) -> "Light":
        """From the pixels that both pictures cover, most of which show surfaces that were not edited."""
        shown = (view.picture[..., 3] == 255) & (target[..., 3] == 255) & (view.buffers.slot >= 0)
        ours, theirs = view.picture[shown][:, :3], target[shown][:, :3]
        if len(ours) < 50 or (ours == theirs).all(1).mean() > 0.1:
            return cls(None)
        step = len(ours) // 4000 + 1
        terms, lit, wanted = _terms(view.buffers.normal[shown][::step]), DECODE[ours[::step]], DECODE[theirs[::step]]
        weights = np.zeros((9, 3))
        for channel in range(3):
            scale = lit[:, channel] + 0.02
            rows, values = terms * (lit[:, channel] / scale)[:, None], (wanted - lit)[:, channel] / scale
            for width in (1.0, 0.5, 0.25, 0.15):  # shadows and the edit itself count for less each time
                trust = 1 / (1 + ((rows @ weights[:, channel] - values) / width) ** 2)
                system = (rows.T * trust) @ rows + 1e-3 * len(rows) * np.eye(9)
                weights[:, channel] = np.linalg.solve(system, rows.T @ (trust * values))
        return cls(weights)

    def gain(self, normals: np.ndarray) -> np.ndarray | float:
        return 1.0 if self.weights is None else (1 + _terms(normals) @ self.weights).clip(0.2, 5)

    def relit(self, view: View) -> np.ndarray:
        """The view's picture as the target's renderer would roughly draw it."""
        if self.weights is None:
            return view.picture
        picture, shown = view.picture.copy(), view.picture[..., 3] > 0
        lit = DECODE[picture[shown][:, :3]] * self.gain(view.buffers.normal[shown])
        picture[shown, :3] = np.rint(255 * linear_to_srgb(lit.clip(0, 1)))
        return picture

    def differences(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(H, W) bool: where two RGBA pictures differ by more than this light's noise and shadows could explain."""
        found = np.ascontiguousarray(a).view(np.uint32)[..., 0] != np.ascontiguousarray(b).view(np.uint32)[..., 0]
        x, y = a[found].astype(np.float32), b[found].astype(np.float32)
        cover, solid = np.abs(x[:, 3] - y[:, 3]), np.minimum(x[:, 3], y[:, 3]) > 127
        if self.weights is None:
            found[found] = (cover > 100) | (solid & (np.abs(x - y)[:, :3].max(1) > SAME))
            return found
        # A shadow changes brightness alone, so some of that is forgiven.
        shade = ((y[:, :3].sum(1) + 1) / (x[:, :3].sum(1) + 1)).clip(0.8, 1.25)
        found[found] = (cover > 160) | (solid & (np.abs(x[:, :3] * shade[:, None] - y[:, :3]).max(1) > SIMILAR))
        opened: np.ndarray = ndimage.binary_opening(found, np.ones((2, 2), bool))
        return opened


def _terms(normals: np.ndarray) -> np.ndarray:
    x, y, z = normals.T
    return np.column_stack([np.ones_like(x), x, y, z, x * y, y * z, x * z, x * x - z * z, 3 * y * y - 1])
