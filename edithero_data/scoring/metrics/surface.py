"""F-score, Chamfer distance and HD95, from each sample's distance to the other surface."""

import numpy as np

from edithero_data.geometry.neighbours import Cloud
from edithero_data.scoring.keys import Scores
from edithero_data.scoring.metrics.voxels import harmonic_mean
from edithero_data.scoring.protocol import PROTOCOL, Protocol


def both_ways(output: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distances from each of the (N, 3) `output` points to `reference`, and back."""
    a, b = Cloud(output), Cloud(reference)
    return a.distances_to(b), b.distances_to(a)


def distance_scores(forward: np.ndarray, backward: np.ndarray, protocol: Protocol = PROTOCOL) -> Scores:
    """`fscore`, `chamfer` and `hd95` from the two directions' distances, in chain sides. Either may be empty."""
    directions = [np.sort(distances) for distances in (forward, backward) if len(distances)]
    if not directions:
        return {"fscore": None, "chamfer": None, "hd95": None}
    limit = np.float32(protocol.fscore_distance)
    near = [int(distances.searchsorted(limit, "right")) / len(distances) for distances in directions]
    return {
        "fscore": harmonic_mean(*near) if len(near) == 2 else 0.0,
        "chamfer": sum(float(d.sum(dtype=np.float64)) / len(d) for d in directions) / len(directions),
        "hd95": max(_percentile(distances, protocol.hd_percentile) for distances in directions),
    }


def surface_scores(
    output: np.ndarray,
    reference: np.ndarray,
    output_edited: np.ndarray,
    reference_edited: np.ndarray,
    protocol: Protocol,
) -> Scores:
    """All nine keys, from (N, 3) samples and (N,) flags for those in the edit region."""
    forward, backward = both_ways(output, reference)
    regions = {
        "": (forward, backward),
        "_edit": (forward[output_edited], backward[reference_edited]),
        "_unchanged": (forward[~output_edited], backward[~reference_edited]),
    }
    return {
        key + region: value
        for region, distances in regions.items()
        for key, value in distance_scores(*distances, protocol).items()
    }


def _percentile(ordered: np.ndarray, percent: float) -> float:
    """NumPy's default, linear, percentile of sorted values."""
    index, fraction = divmod((len(ordered) - 1) * percent / 100, 1)
    low, high = float(ordered[int(index)]), float(ordered[min(int(index) + 1, len(ordered) - 1)])
    return low + (high - low) * fraction
