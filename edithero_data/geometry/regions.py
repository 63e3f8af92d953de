"""A chain's voxel grid and a turn's edit region, which scoring, training and the engine must agree on."""

import numpy as np
from numpy.typing import ArrayLike

from edithero_data.geometry import voxels

GRID_SHIFT = -0.001  # in cells, so that a face on a cell wall always falls on the same side


def chain_grid(box: ArrayLike) -> voxels.Grid:
    """The grid around a box, given as its lowest and then its highest corner."""
    return voxels.Grid.around(np.reshape(box, (2, 3)), GRID_SHIFT)


def edit_region(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """From the cells of the named slots before and after a turn."""
    return voxels.dilate(before | after)
