"""The no-op's published geometry figures under our reading of each uncertain rule, and under its alternatives."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import ndimage

from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset
from edithero_data.geometry import voxels
from edithero_data.geometry.regions import chain_grid, edit_region
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh, Node
from edithero_data.scoring.metrics.surface import both_ways, distance_scores
from edithero_data.scoring.metrics.voxels import iou
from edithero_data.scoring.protocol import PROTOCOL

KEYS = ("iou", "fscore", "hd95_unchanged")
Figures = dict[str, float | None]  # by KEYS


@dataclass(frozen=True)
class Reading:
    """One way to read the paper. The defaults are the protocol's."""

    cells_along_side: int = voxels.CELLS - 1
    neighbours: int = 26  # by which the edit region grows
    all_edits: bool = False  # untouched means outside the regions of all turns so far
    directions: str = "larger"  # how HD95 joins its two directions: "larger", "mean" or "pooled"
    same_seed: bool = False  # output and truth are sampled with the same random numbers
    reset: bool = False  # the no-op returns the true previous state, and not the host
    by_chain: bool = False  # a mean of the chains' means


READINGS = {
    "our reading": Reading(),
    "pitch L/64, not L/63": Reading(cells_along_side=64),
    "pitch L/62, not L/63": Reading(cells_along_side=62),
    "edit region grown by 6 neighbours, not 26": Reading(neighbours=6),
    "untouched: outside all edits so far": Reading(all_edits=True),
    "HD95: mean of both directions, not the larger": Reading(directions="mean"),
    "HD95: both directions pooled": Reading(directions="pooled"),
    "one sampling seed for output and truth": Reading(same_seed=True),
    "the no-op returns the true previous state": Reading(reset=True),
    "means over chains, not over turns": Reading(by_chain=True),
}


def figures_by_reading(dataset: Dataset, ids: list[str], workers: int | None) -> dict[str, Figures]:
    """The no-op's means over these chains, for each of READINGS."""
    chains = dict(map_jobs(partial(_chain_figures, dataset), ids, workers=workers, label="Trying other readings"))
    means: dict[str, Figures] = {}
    for name, reading in READINGS.items():
        by_chain = [chains[index][name] for index in range(len(ids))]
        if reading.by_chain:
            by_chain = [[_means(turns)] for turns in by_chain]
        means[name] = _means([figures for turns in by_chain for figures in turns])
    return means


def _chain_figures(dataset: Dataset, id: str) -> dict[str, list[Figures]]:
    noop = _NoopScorer(dataset[id])
    turns = [{name: noop.figures(turn, reading) for name, reading in READINGS.items()} for turn in noop.turns]
    return {name: [figures[name] for figures in turns] for name in READINGS}


class _NoopScorer:
    """Shares between readings whatever they have in common."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.turns, self.grid = chain, range(1, len(chain) + 1), chain_grid(chain.box)
        self.meshes = [state.mesh for state in chain.states()]
        self._voxels: dict[tuple[Node, int], np.ndarray] = {}
        self._samples: dict[tuple[int, int], np.ndarray] = {}
        self._distances: dict[tuple[int, int, int], tuple[np.ndarray, np.ndarray]] = {}

    def figures(self, turn: int, reading: Reading) -> Figures:
        shown = turn - 1 if reading.reset else 0
        output, truth = self.meshes[shown], self.meshes[turn]
        figures: Figures = dict.fromkeys(KEYS)
        figures["iou"] = iou(self._cells(output, reading), self._cells(truth, reading))
        if not output.nodes or not truth.nodes:
            return figures
        seed = PROTOCOL.reference_seed if reading.same_seed else PROTOCOL.output_seed
        points = self._points(shown, seed), self._points(turn, PROTOCOL.reference_seed)
        if (shown, turn, seed) not in self._distances:
            self._distances[shown, turn, seed] = both_ways(*points)
        distances = self._distances[shown, turn, seed]
        figures["fscore"] = distance_scores(*distances)["fscore"]

        edits = range(1, turn + 1) if reading.all_edits else [turn]
        region = reduce(np.bitwise_or, (self._region(edit, reading) for edit in edits))
        # Points are in chain sides from our grid's origin, and this reading's grid has the same centre.
        shift = np.float32(
            (voxels.CELLS / 2 - PROTOCOL.grid_shift) * (1 / reading.cells_along_side - 1 / (voxels.CELLS - 1))
        )
        edited = [voxels.contains(region, side + shift, reading.cells_along_side) for side in points]
        untouched = [side[~inside] for side, inside in zip(distances, edited) if not inside.all()]
        if reading.directions == "pooled" and untouched:
            untouched = [np.concatenate(untouched)]
        if percentiles := [float(np.percentile(side, PROTOCOL.hd_percentile)) for side in untouched]:
            figures["hd95_unchanged"] = (
                max(percentiles) if reading.directions == "larger" else float(np.mean(percentiles))
            )
        return figures

    def _region(self, turn: int, reading: Reading) -> np.ndarray:
        slots = self.chain.turns[turn - 1].slots
        named = [Mesh(tuple(node for node in self.meshes[t].nodes if node.name in slots)) for t in (turn - 1, turn)]
        before, after = (self._cells(mesh, reading) for mesh in named)
        if reading.neighbours == 26:
            return edit_region(before, after)
        return voxels.from_dense(ndimage.binary_dilation(voxels.to_dense(before | after)))

    def _cells(self, mesh: Mesh, reading: Reading) -> np.ndarray:
        count = reading.cells_along_side
        box = np.reshape(self.chain.box, (2, 3))
        grid = self.grid
        if count != voxels.CELLS - 1:
            grid = chain_grid(box.mean(0) + (box - box.mean(0)) * (voxels.CELLS - 1) / count)
        for node in mesh.nodes:
            if (node, count) not in self._voxels:
                self._voxels[node, count] = voxels.voxelize(*node.geometry, grid)
        return reduce(np.bitwise_or, (self._voxels[node, count] for node in mesh.nodes), voxels.empty())

    def _points(self, turn: int, seed: int) -> np.ndarray:
        if (turn, seed) not in self._samples:
            geometry, grid = self.meshes[turn].geometry, self.grid
            self._samples[turn, seed] = sample_surface(*geometry, PROTOCOL.samples, seed, grid.origin, grid.side).points
        return self._samples[turn, seed]


def _means(rows: list[Figures]) -> Figures:
    columns = {key: [value for row in rows if (value := row[key]) is not None] for key in KEYS}
    return {key: sum(values) / len(values) if values else None for key, values in columns.items()}
