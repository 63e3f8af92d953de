"""RASA assumes that shapes with close attributes are close in shape. This measures whether a dataset agrees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from edithero_data.core.statistics import rank_correlation
from edithero_data.core.tables import Estimate
from edithero_data.rasa.editors import identity
from edithero_data.rasa.pairs import Pairs, draw_pairs
from edithero_data.rasa.scores import score_pairs
from edithero_data.rasa.shapes import ShapeSet
from edithero_data.rasa.statistics import Bootstrap

MAX_PROBES = 200  # shapes whose nearest neighbour is looked up
MAX_RATIO, MIN_CORRELATION = 0.5, 0.5  # for the assumption to hold

_VERDICTS = {
    "holds": "Shapes with close attributes have close {}, as RASA assumes.",
    "weak": "Shapes with close attributes do not have close {}, only closer than chance. "
    "Even a perfect editor may score poorly, so read MS against the floor and not against the oracle.",
    "fails": "Shapes with close attributes have no closer {} than any others. Scores here say little about an editor.",
    "untested": "There are too few shapes to tell whether close attributes mean close {}.",
}


@dataclass(frozen=True, eq=False)
class Assumption:
    space: str  # "latents" or "meshes"
    ratio: Estimate  # shape distance to the nearest neighbour in attributes, over that to a random shape
    spearman: float | None  # of attribute distance and shape distance, over random pairs
    attribute_distances: np.ndarray  # (P,)
    shape_distances: np.ndarray  # (P,)
    nearest: np.ndarray  # (P,) which pairs are nearest neighbours; the others are random

    @property
    def verdict(self) -> str:
        if self.ratio.interval is None or self.ratio.value is None:
            return "untested"
        if self.ratio.interval[1] >= 1:
            return "fails"
        return "holds" if self.ratio.value <= MAX_RATIO and (self.spearman or 0) >= MIN_CORRELATION else "weak"

    def __str__(self) -> str:
        text = _VERDICTS[self.verdict].format(self.space)
        if self.ratio.value is None or self.spearman is None:
            return text
        return (
            f"{text} A shape's nearest neighbour in attributes is {self.ratio.value:.2f} times as far away as a random "
            f"shape, and attribute distance and shape distance have rank correlation {self.spearman:.2f}."
        )

    @property
    def summary(self) -> dict[str, Any]:
        ratio = {"neighbour_ratio": self.ratio.value, "interval": self.ratio.interval}
        return {"verdict": self.verdict, **ratio, "spearman": self.spearman, "text": str(self)}


def check_assumption(shapes: ShapeSet, *, on_meshes: bool = False, seed: int = 0) -> Assumption:
    """Shape distance is the Chamfer distance of the meshes, or the distance between latents scaled to length 1."""
    count, attributes = len(shapes), shapes.attributes
    probes = np.random.default_rng(seed).permutation(count)[:MAX_PROBES]
    neighbours = []
    for probe in probes:
        gaps = scipy.spatial.distance.cdist(attributes[probe, None], attributes, "cityblock")[0]
        gaps[probe] = np.inf
        neighbours.append(gaps.argmin())
    chance = draw_pairs(count, min(3 if on_meshes else 10, count - 1), seed=seed)
    chance = chance[np.isin(chance.sources, probes)]
    pairs = Pairs(np.concatenate([probes, chance.sources]), np.concatenate([neighbours, chance.targets]))
    nearest = np.arange(len(pairs)) < len(probes)
    if on_meshes:
        plain = replace(shapes, decoder=None)  # the meshes themselves, not a decoder's copies
        apart = score_pairs(identity, plain, pairs, "chamfer", name="neighbours")["chamfer"]
    else:
        apart = np.sqrt(2 - 2 * score_pairs(identity, shapes, pairs)["cosine"].round(12))
    distances, bootstrap = pairs.distances(shapes), Bootstrap(pairs.sources, seed)
    near, far = (bootstrap.means(apart, rows) + 1e-12 for rows in (nearest, ~nearest))  # identical shapes give 1
    spearman = rank_correlation(distances[~nearest], apart[~nearest])
    return Assumption(
        "meshes" if on_meshes else "latents", bootstrap.estimate(near / far), spearman, distances, apart, nearest
    )
