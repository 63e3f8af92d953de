"""Colours that are read as the format says, but are probably not what the method meant."""

import posixpath
from dataclasses import replace
from typing import TypedDict

import numpy as np

from edithero_data.geometry.sampling import sample_surface
from edithero_data.geometry.voxels import Grid
from edithero_data.mesh import Mesh, Primitive
from edithero_data.mesh.colour import surface_colours
from edithero_data.mesh.srgb import srgb_to_linear

LOOKS_SRGB = "its vertex colours fit the host far better as sRGB than as the linear values that glTF says they are"
OVERWRITTEN = "if each export overwrote that file, as trimesh's do, every turn but the last is wrong, so export GLB"
_SAMPLES, _BINS = 4096, 16
_PLAINLY_OFF = 12  # mean difference in 8-bit levels


def from_srgb(mesh: Mesh) -> Mesh:
    """The mesh with its vertex colours taken as sRGB, as pictures hold them, rather than as linear light."""

    def decoded(primitive: Primitive) -> Primitive:
        if primitive.colors is None:
            return primitive
        rgb, alpha = primitive.colors[:, :3], primitive.colors[:, 3:]
        return replace(primitive, colors=np.hstack([srgb_to_linear(rgb.astype(np.float64)), alpha]))

    return replace(mesh, nodes=tuple(replace(n, primitives=tuple(map(decoded, n.primitives))) for n in mesh.nodes))


def looks_srgb(mesh: Mesh, host: Mesh, grid: Grid) -> bool:
    """Whether an output's vertex colours fit those of a true state far better as sRGB."""
    if not has_vertex_colours(mesh):
        return False
    linear = _colour_gap(mesh, host, grid)
    return linear >= _PLAINLY_OFF and linear >= 2 * _colour_gap(from_srgb(mesh), host, grid)


def looks_recoloured(mesh: Mesh, state: Mesh, grid: Grid) -> bool:
    """Whether most of an output has plainly other colours than a true state has in the same places."""
    return _colour_gap(mesh, state, grid) >= _PLAINLY_OFF


def has_vertex_colours(mesh: Mesh) -> bool:
    return any(primitive.colors is not None for primitive in mesh.primitives)


def _colour_gap(mesh: Mesh, state: Mesh, grid: Grid) -> float:
    """In 8-bit levels, where both have a surface; 0 if they hardly meet. The median ignores the edited part."""
    if not state.triangle_count:
        return 0.0
    gaps = np.abs(_local_colours(mesh, grid) - _local_colours(state, grid)).mean(1)
    gaps = gaps[~np.isnan(gaps)]
    return float(np.median(gaps)) if len(gaps) >= 16 else 0.0


def _local_colours(mesh: Mesh, grid: Grid) -> np.ndarray:
    """(bins³, 3): the mean 8-bit colour in each bin of a coarse grid, NaN where there is no surface."""
    samples = sample_surface(*mesh.geometry, _SAMPLES, 0, grid.origin, grid.side)
    colours = surface_colours(mesh.primitives, samples.faces, samples.weights)
    bins = (np.clip(samples.points, 0, 0.999) * _BINS).astype(int) @ [_BINS**2, _BINS, 1]
    sums = np.stack([np.bincount(bins, channel, _BINS**3) for channel in colours.T], 1)
    with np.errstate(invalid="ignore"):
        return sums / np.bincount(bins, minlength=_BINS**3)[:, None]


class SideFileUse(TypedDict):
    """What one turn's file takes from the files beside it."""

    names: list[str]
    looks: str  # identifies its materials
    by_trimesh: bool


class SideFiles:
    """Notices when a chain's turns share a side file that each export may have written anew. Give turns in order."""

    def __init__(self) -> None:
        self._first_user: dict[str, tuple[str, bool]] = {}
        self._looks: str | None = None

    def warning(self, file: str, op: str, use: SideFileUse | None, recoloured: bool) -> str | None:
        """`recoloured` says whether this file has plainly other colours than the true state that it started from."""
        looks_before, self._looks = self._looks, use["looks"] if use else None
        if use is None:
            return None
        paths = [posixpath.normpath(posixpath.join(posixpath.dirname(file), name)) for name in use["names"]]
        shared = [path for path in paths if self._first_user.setdefault(path, (file, recoloured))[0] != file]
        if not shared:
            return None
        other, other_recoloured = self._first_user[shared[0]]
        # trimesh gives every export's side files the same names. Other tools also share files on purpose, so there it
        # takes a sign: a retexture whose materials did not change, or an earlier turn in the wrong colours.
        if not (use["by_trimesh"] or (op == "retexture" and use["looks"] == looks_before) or other_recoloured):
            return None
        return f"it shares {posixpath.basename(shared[0])} with {posixpath.basename(other)}; {OVERWRITTEN}"
