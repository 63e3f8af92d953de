"""What can be seen of a mesh from outside, and its colours."""

import math
from collections.abc import Callable

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.jit import kernel
from edithero_data.core.once import remember
from edithero_data.geometry import rays, voxels
from edithero_data.geometry.rays import Cutout, Window
from edithero_data.geometry.surfels import Surfels
from edithero_data.mesh import Mesh, Primitive
from edithero_data.mesh.colour import frozen, surface_colours
from edithero_data.mesh.srgb import DECODE
from edithero_data.scoring.metrics.pixels import lab_root
from edithero_data.scoring.protocol import Protocol


class Visible:
    """Casts each window's rays at a mesh once. It is given a function, so that it need not keep the mesh's arrays."""

    def __init__(self, mesh: Callable[[], Mesh], protocol: Protocol) -> None:
        self.mesh, self._protocol = mesh, protocol
        self._found: dict[object, object] = {}

    def within(self, window: Window) -> Surfels:
        def cast() -> Surfels:
            mesh = self.mesh()
            return rays.cast(*mesh.geometry, window, _cutouts(mesh, self._protocol.least_alpha))

        return remember(self._found, window, cast)

    def sparse(self, window: Window, share: float) -> Surfels:
        """An even share of `within(window)`."""
        return remember(self._found, (window, share), lambda: self.within(window).thinned(share))

    def sparse_colours(self, window: Window, share: float) -> np.ndarray:
        return remember(self._found, (window, share, "colours"), lambda: self.colours(self.sparse(window, share)))

    def colours(self, surfels: Surfels) -> np.ndarray:
        """(N, 3) float32 unlit colours of some of its surfels, in a space where distance is visible difference."""
        order, faces, weights = _by_face(surfels.table, surfels.labels)
        return _perceived(surface_colours(self.mesh().primitives, faces, weights), order)

    def area_beyond(self, window: Window) -> float:
        """The area, in square units, outside the largest cube in the window. No ray would find all of it."""

        def measure() -> float:
            mesh, half = self.mesh(), window.radius * window.unit / math.sqrt(3)
            x, y, z = (value - half for value in window.origin)
            if (np.abs(mesh.bounds - window.origin) < half).all():
                return 0.0
            grid = voxels.Grid((x, y, z), 2 * half / voxels.CELLS)
            return voxels.area_outside(*mesh.geometry, grid) / (window.unit * window.unit)

        return remember(self._found, ("beyond", window), measure)


def _cutouts(mesh: Mesh, least_alpha: float) -> list[Cutout]:
    cutouts, vertex, face = [], 0, 0
    for p in mesh.primitives:
        if p.material.alpha_mode in ("MASK", "BLEND"):
            cutoff = p.material.alpha_cutoff if p.material.alpha_mode == "MASK" else least_alpha
            cutouts.append(_cutout(p, range(face, face + len(p.faces)), vertex, float(cutoff)))
        vertex, face = vertex + len(p.positions), face + len(p.faces)
    return cutouts


def _cutout(p: Primitive, faces: range, first_vertex: int, cutoff: float) -> Cutout:
    values = np.zeros((len(p.positions), 3))
    values[:, 0] = 1 if p.colors is None else p.colors[:, 3]
    values[:, 0] *= p.material.base_color[3]
    plain, texture = Cutout(faces, first_vertex, values, cutoff), p.material.base_color_texture
    if texture is None or texture.uv_set >= len(p.uvs):
        return plain
    try:
        pixels = frozen(texture.image.pixels)
    except MeshError:  # as in pictures, where such a texture is left out with a warning
        return plain
    u, v = p.uvs[texture.uv_set].astype(np.float64).T
    with np.errstate(invalid="ignore"):
        values[:, 1], values[:, 2] = (a * u + b * v + c for a, b, c in texture.uv_matrix)
    return plain._replace(pixels=pixels, wrap=texture.wrap)


def _by_face(table: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.sort(labels[:, 1].astype(np.int64) << 32 | np.arange(len(labels))) & 0xFFFFFFFF  # a quick argsort
    weights = np.empty((len(order), 3))
    weights[:, 1], weights[:, 2] = table[:, 6].take(order), table[:, 7].take(order)
    weights[:, 0] = 1 - weights[:, 1] - weights[:, 2]
    return order, labels[:, 1].take(order), weights


@kernel
def _perceived(srgb: np.ndarray, order: np.ndarray) -> np.ndarray:
    """CIELAB, with less weight on lightness, which baked shading changes, and on differences among vivid colours."""
    colours = np.empty((len(srgb), 3), np.float32)
    for i in range(len(srgb)):
        r, g, b = DECODE[srgb[i, 0]], DECODE[srgb[i, 1]], DECODE[srgb[i, 2]]
        x, y, z = lab_root(0, r, g, b), lab_root(1, r, g, b), lab_root(2, r, g, b)
        red, yellow = np.float32(500) * (x - y), np.float32(200) * (y - z)
        shrink = np.float32(1) / np.sqrt(np.float32(1) + np.sqrt(red * red + yellow * yellow) / np.float32(40))
        at = order[i]
        colours[at, 0], colours[at, 1], colours[at, 2] = np.float32(0.75 * 116) * y, red * shrink, yellow * shrink
    return colours
