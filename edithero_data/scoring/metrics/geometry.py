"""Every geometry key of one turn, for a method's output and for the two baselines."""

import numpy as np

from edithero_data.geometry import voxels
from edithero_data.geometry.topology import open_loops
from edithero_data.mesh import Mesh
from edithero_data.scoring.keys import Scores
from edithero_data.scoring.metrics.surface import surface_scores
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import displacement, voxel_scores


def geometry_scores(truth: Truth, turn: int, mesh: Mesh, cells: np.ndarray, previous: np.ndarray) -> Scores:
    """`cells` are the voxels of `mesh`, which is P_t; `previous` are those of P_(t-1)."""
    samples = truth.sample(mesh, truth.protocol.output_seed)
    scores = voxel_scores(truth, turn, cells, previous)
    if truth["triangles"][turn]:  # nothing has a distance to an empty state
        ours, theirs = samples.points, truth["points"][turn]
        scores |= surface_scores(ours, theirs, truth.in_edit(turn, ours), truth.in_edit(turn, theirs), truth.protocol)
    return scores | {
        "holes": max(open_loops(*mesh.geometry) - int(truth["loops"][turn]), 0),
        "loose_pieces": max(voxels.components(cells) - int(truth["pieces"][turn]), 0),
        "displacement": displacement(truth, turn, cells, previous),
        "outside": _share_outside(truth.grid, mesh, samples.area),
    }


def baseline_scores(truth: Truth, turn: int, reset: bool) -> dict[str, Scores]:
    """The no-op's and the oracle's voxel keys. The oracle's also say where an F-score is defined."""
    cells = truth["cells"]
    start = cells[turn - 1 if reset else 0]
    oracle = voxel_scores(truth, turn, cells[turn], cells[turn - 1])
    if truth["triangles"][turn]:
        edited = truth.in_edit(turn, truth["points"][turn])
        sampled = {"fscore": True, "fscore_edit": edited.any(), "fscore_unchanged": not edited.all()}
        oracle |= {key: 1.0 if defined else None for key, defined in sampled.items()}
    return {"noop": voxel_scores(truth, turn, start, start), "oracle": oracle}


def _share_outside(grid: voxels.Grid, mesh: Mesh, area: float) -> float | None:
    if not area:
        return None
    corners = (mesh.bounds - grid.origin) / grid.pitch
    if corners.min() >= 0 and corners.max() < voxels.CELLS:
        return 0.0
    return min(voxels.area_outside(*mesh.geometry, grid) / area, 1.0)
