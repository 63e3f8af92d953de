"""Between meshes and sparse, coloured voxels. The grid fills the cube from -0.5 to 0.5."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.training.fragments import fragments
from edithero_data.dataset.training.grazing import without_misses
from edithero_data.mesh import Material, Mesh, MeshLike, Node, Primitive, as_mesh
from edithero_data.mesh.colour import surface_colours
from edithero_data.mesh.convert import as_array
from edithero_data.mesh.srgb import srgb_to_linear

log = logging.getLogger(__name__)
MAX_RESOLUTION = 512
HALF = 0.5 + 1e-5  # a vertex up to here is on the cube's wall, but for rounding
_INSIDE = 0.5 - 1e-6  # where such a vertex is put, as TRELLIS does
_CUBE = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)])
_SIDES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]  # -x, +x, -y, ...
_PULL = 0.8  # how far a corner moves to the middle of its cells; at 1, a row of cells would have no surface


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells that a surface touches, in ascending order of x, then y, then z."""

    resolution: int
    flat: np.ndarray  # (N,) int64 indices into the whole grid
    colors: np.ndarray  # (N, 3) uint8 sRGB
    marked: np.ndarray  # the flat indices of those that a marked node touches

    @property
    def coords(self) -> np.ndarray:
        """(N, 3) int32."""
        return np.stack(np.unravel_index(self.flat, (self.resolution,) * 3), 1).astype(np.int32)

    def dense(self, values: np.ndarray) -> np.ndarray:
        """One value for each cell, spread over a grid of zeros."""
        grid = np.zeros((self.resolution**3, *values.shape[1:]), values.dtype)
        grid[self.flat] = values
        return grid.reshape(*(self.resolution,) * 3, *values.shape[1:])


def mesh_to_voxels(mesh: MeshLike, resolution: int = 64) -> tuple[np.ndarray, np.ndarray]:
    """Find the cells that a surface touches, and their colours, as `Pairs(form="sparse")` does.

    Args:
        mesh: A mesh in the cube from -0.5 to 0.5, such as a method gets under `--method-frame unit-cube`.
            Whatever lies outside is left out, with a warning the first time.
        resolution: The number of cells along each side, up to 512.

    Returns:
        (N, 3) int32 cell indices, and (N, 3) uint8 sRGB: the mean unlit colour of the surface in each cell.

    Example:
        >>> coords, colors = mesh_to_voxels(request.mesh, 128)
    """
    check_resolution(resolution)
    mesh = as_mesh(mesh)
    cells = cube_cells(mesh, resolution)
    if not len(cells.flat):
        raise EditHeroError("The mesh lies outside the cube from -0.5 to 0.5. Run with --method-frame unit-cube.")
    if leaves_cube(mesh):
        _warn_of_clipping()
    return cells.coords, cells.colors


@cache
def _warn_of_clipping() -> None:
    log.warning(
        "A mesh given to mesh_to_voxels reaches outside the cube from -0.5 to 0.5, and that part is left out. "
        "Run with the frame that you trained in, such as --method-frame unit-cube+margin=0.15."
    )


def voxels_to_mesh(cells: ArrayLike, colors: ArrayLike | None = None, *, resolution: int | None = None) -> Mesh:
    """Turn a grid, such as a network predicts, into a mesh whose surface runs through the middles of the cells.

    Args:
        cells: (N, 3) integer cell indices, or an (R, R, R) grid of booleans; an array, or a tensor on any device.
        colors: sRGB for each cell, (N, 3) or (R, R, R, 3): integers from 0 to 255, or floats from 0 to 1.
        resolution: The number of cells along each side. It is needed with indices.

    Returns:
        A mesh with vertex colours, in the cube from -0.5 to 0.5. A pair's `to_chain` takes it to the chain's frame.

    Example:
        >>> mesh = voxels_to_mesh(pair["target_coords"], pair["target_colors"], resolution=64)
        >>> score_turn(chain, pair["turn"], mesh.transformed(pair["to_chain"]))
    """
    coords, tints, resolution = _checked(as_array(cells), None if colors is None else as_array(colors), resolution)
    steps = np.array([(resolution + 2) ** 2, resolution + 2, 1])  # with a border, so that no neighbour wraps round
    flat, first = np.unique((coords + 1) @ steps, return_index=True)
    coords, tints = coords[first], tints[first]
    corners, numbers = np.unique((flat[:, None] + _CUBE @ steps).ravel(), return_inverse=True)
    neighbours = [sign * step for step in steps for sign in (-1, 1)]
    numbered = numbers.reshape(-1, 8)
    quads = np.concatenate([numbered[~np.isin(flat + to, flat)][:, side] for to, side in zip(neighbours, _SIDES)])
    sums = [np.bincount(numbers, np.repeat(column, 8)) for column in (*(coords + 0.5).T, *tints.T)]
    means = np.stack(sums, 1) / np.bincount(numbers)[:, None]
    lattice = np.stack(np.unravel_index(corners, (resolution + 2,) * 3), 1) - 1
    positions = (lattice + _PULL * (means[:, :3] - lattice)) / resolution - 0.5
    rgba = np.column_stack([srgb_to_linear(means[:, 3:]), np.ones(len(means))])
    faces = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    surface = Primitive(positions, faces, Material(metallic=0), colors=rgba).subset(np.arange(len(faces)))
    return Mesh((Node("voxels", (surface,)),))


def check_resolution(resolution: int) -> None:
    if not isinstance(resolution, int | np.integer) or not 1 <= resolution <= MAX_RESOLUTION:
        raise EditHeroError(f"The resolution must be a whole number from 1 to {MAX_RESOLUTION}, not {resolution!r}.")


def leaves_cube(mesh: Mesh) -> bool:
    return bool(np.abs(mesh.bounds).max() > HALF)


def cube_cells(mesh: Mesh, resolution: int, marked: Collection[str] = ()) -> Cells:
    """The cells of a mesh in the cube from -0.5 to 0.5. `marked` names nodes."""
    positions, faces = mesh.geometry[0].astype(np.float64), mesh.geometry[1]
    positions = np.where(np.abs(positions) <= HALF, np.clip(positions, -_INSIDE, _INSIDE), positions)
    batches = fragments((positions + 0.5) * resolution, faces, int(resolution))
    return _gathered(mesh, without_misses(batches, positions, faces, resolution), resolution, marked)


def surface_cells(mesh: Mesh, positions: np.ndarray, resolution: int, marked: Collection[str] = ()) -> Cells:
    """`positions` are the mesh's (V, 3) vertices, in cells."""
    return _gathered(mesh, fragments(positions, mesh.geometry[1], int(resolution)), resolution, marked)


def _gathered(mesh: Mesh, batches: Iterable[tuple[np.ndarray, ...]], resolution: int, marked: Collection[str]) -> Cells:
    is_marked = np.repeat([node.name in marked for node in mesh.nodes], [node.triangle_count for node in mesh.nodes])
    flat, sums = np.empty(0, np.int64), np.empty((5, 0))  # red, green and blue times area; area; marked fragments
    for cells, faces, areas, weights in batches:
        areas = areas + 1e-12  # a cell that is only touched still gets a colour
        new = np.vstack([surface_colours(mesh.primitives, faces, weights).T * areas, areas, is_marked[faces]])
        flat, places = np.unique(np.concatenate([flat, cells]), return_inverse=True)
        sums = np.stack([np.bincount(places, row) for row in np.hstack([sums, new])])
    colors = np.floor(sums[:3] / sums[3] + 0.5001).astype(np.uint8).T.copy()  # an even mix always rounds up
    return Cells(resolution, flat, colors, flat[sums[4] > 0])


def keep_masks(source: Cells, target: Cells) -> tuple[np.ndarray, np.ndarray]:
    """For each state's cells, whether no marked node touches that cell in either state."""
    changed = np.concatenate([source.marked, target.marked])
    return ~np.isin(source.flat, changed), ~np.isin(target.flat, changed)


def _checked(
    cells: np.ndarray, colors: np.ndarray | None, resolution: int | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """(N, 3) indices, (N, 3) sRGB from 0 to 1, and the resolution."""
    if cells.dtype == bool and cells.shape == cells.shape[:1] * 3:
        resolution, expected = len(cells), (*cells.shape, 3)
    elif cells.dtype.kind in "iu" and cells.shape[1:] == (4,):
        raise EditHeroError("These are a batch's cells. Give those of one pair: coords[coords[:, 0] == index, 1:].")
    elif cells.dtype.kind in "iu" and cells.shape[1:] == (3,) and resolution is not None:
        expected = cells.shape
    else:
        raise EditHeroError(
            "Give (N, 3) integer indices with resolution=R, or an (R, R, R) grid of booleans such as `logits > 0`, "
            f"not {cells.dtype} of shape {cells.shape}."
        )
    check_resolution(resolution)
    if colors is not None and colors.shape != expected:
        raise EditHeroError(f"The colours must have the shape {expected}, not {colors.shape}.")
    if cells.dtype == bool:
        cells, colors = np.argwhere(cells), None if colors is None else colors[cells]
    if not len(cells):
        raise EditHeroError("No cell is occupied, so there is no mesh to make.")
    if cells.min() < 0 or cells.max() >= resolution:
        raise EditHeroError(f"Cell indices run from 0 to {resolution - 1}, not from {cells.min()} to {cells.max()}.")
    if colors is None:
        colors = np.ones(cells.shape)
    if colors.dtype.kind in "iu":
        colors = colors / 255
    if not np.abs(colors).max() <= 2:  # a network may overshoot a little
        raise EditHeroError("Colours must be integers from 0 to 255, or finite floats from 0 to 1.")
    return cells.astype(np.int64), np.clip(colors, 0, 1), resolution
