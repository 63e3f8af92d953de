"""Coloured points on a mesh."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh
from edithero_data.mesh.colour import surface_colours


def colored_points(
    mesh: Mesh, count: int, seed: int, named: Collection[str], center: tuple[float, float, float], side: float
) -> tuple[np.ndarray, np.ndarray]:
    """Area-weighted samples in random order, and (count,) bool for those on a `named` node.

    The samples are (count, 6) float32: (xyz - center) / side, then the unlit base colour as sRGB from 0 to 1.
    """
    samples = sample_surface(*mesh.geometry, count, seed, center, side)
    colours = surface_colours(mesh.primitives, samples.faces, samples.weights)
    ends = np.searchsorted(samples.faces, np.cumsum([sum(len(p.faces) for p in n.primitives) for n in mesh.nodes]))
    edited = np.repeat([node.name in named for node in mesh.nodes], np.diff(ends, prepend=0))
    order = _order(count, seed)
    return np.hstack([samples.points, colours / np.float32(255)]).take(order, 0), edited[order]


@lru_cache(1)  # both states of a pair have one seed
def _order(count: int, seed: int) -> np.ndarray:
    return np.argsort(np.random.default_rng(seed).permutation(count))
