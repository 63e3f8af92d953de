"""RASA: edit each source towards its targets' attributes, and measure how like the targets the results are."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edithero_data.core.statistics import rank_correlation
from edithero_data.core.tables import Estimate
from edithero_data.rasa.editors import HeldOut, Subject, held_out, identity
from edithero_data.rasa.pairs import Pairs, Targets, draw_pairs
from edithero_data.rasa.scores import Scores, score_pairs
from edithero_data.rasa.shapes import ShapeSet
from edithero_data.rasa.similarity import direction
from edithero_data.rasa.statistics import Bootstrap, equal_bins, headline

CALIBRATION_BINS = 5
MAX_RANKED = 100_000  # correlations and difficulties use an even sample of this many pairs


@dataclass(frozen=True, eq=False)
class Result:
    """One editor's scores on a list of pairs, beside the identity editor's on the same pairs."""

    shapes: ShapeSet
    pairs: Pairs
    similarity: str
    all_scores: Scores  # a mesh comparison gives both F-score and Chamfer distance
    all_floors: Scores
    distances: np.ndarray  # (P,) L1 attribute distance
    bootstrap: Bootstrap
    held_out: str  # as `editors.held_out` says it

    @property
    def scores(self) -> np.ndarray:
        return self.all_scores[self.similarity]

    @property
    def floors(self) -> np.ndarray:
        return self.all_floors[self.similarity]

    @property
    def MS(self) -> float:
        return float(self.scores.mean())

    @property
    def STD(self) -> float:
        return float(self.scores.std())

    @property
    def estimate(self) -> Estimate:
        """MS with its 95% interval."""
        return self.bootstrap.mean(self.scores)

    @property
    def gain(self) -> Estimate:
        """How much better than the identity editor; positive is better for every similarity."""
        return Estimate(self.summary["gain"], self.summary["gain_interval"])

    @cached_property
    def summary(self) -> dict[str, Any]:
        return {
            **headline(self.scores, self.floors, self.similarity, self.bootstrap),
            "held_out": self.held_out,
            "means": {name: float(scores.mean()) for name, scores in self.all_scores.items()},
            "calibration": self.calibration,
        }

    @cached_property
    def calibration(self) -> dict[str, Any]:
        """How the score changes with the size of the request: Spearman's ρ, and means in bins of attribute distance."""
        bins = [
            {
                "distance": float(self.distances[rows].mean()),
                "pairs": len(rows),
                "MS": float(self.scores[rows].mean()),
                "interval": self.bootstrap.mean(self.scores, rows).interval,
                "floor": float(self.floors[rows].mean()),
            }
            for rows in equal_bins(self.distances, CALIBRATION_BINS)
        ]
        return {"spearman": rank_correlation(self.distances[self._sample], self.scores[self._sample]), "bins": bins}

    @cached_property
    def difficulty(self) -> dict[str, float | None]:
        """For each attribute, how much worse the third of pairs that change it most score than the third that change
        it least. Attributes that vary together share their difficulty; one that never changes has none."""
        scores = direction(self.similarity) * self.scores[self._sample]
        found: dict[str, float | None] = {}
        for name, sizes in zip(self.shapes.names, np.abs(self.pairs[self._sample].changes(self.shapes)).T):
            # Ties stay together, so that a yes-or-no attribute compares its changes with its non-changes.
            low, high = np.quantile(sizes, [1 / 3, 2 / 3])
            small, large = sizes <= low, sizes >= high
            if low == high:
                small, large = (small, ~small) if not small.all() else (~large, large)
            found[name] = float(scores[small].mean() - scores[large].mean()) if small.any() and large.any() else None
        return found

    @property
    def _sample(self) -> slice:
        return slice(None, None, -(-len(self.pairs) // MAX_RANKED))


def compare(
    editors: Mapping[str, Subject],
    shapes: ShapeSet,
    *,
    targets: Targets | Pairs = 5,
    similarity: str | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> dict[str, Result]:
    """Score several editors on the same pairs.

    Args:
        editors: Editors by name, each as `evaluate` takes it.
        shapes, targets, similarity, seed, batch_size: As for `evaluate`.

    Example:
        results = rasa.compare({"mine": edit, "oracle": rasa.oracle}, rasa.generated_cars())
    """
    similarity = similarity or default_similarity(shapes)
    folds = next((editor.folds for editor in editors.values() if isinstance(editor, HeldOut)), None)
    pairs = targets if isinstance(targets, Pairs) else draw_pairs(len(shapes), targets, seed=seed, folds=folds)
    scores = {
        name: score_pairs(editor, shapes, pairs, similarity, batch_size=batch_size, name=name)
        for name, editor in editors.items()
        if editor is not identity
    }
    floors = score_pairs(identity, shapes, pairs, similarity, name="identity")
    shared = pairs.distances(shapes), Bootstrap(pairs.sources, seed)
    return {
        name: Result(shapes, pairs, similarity, scores.get(name, floors), floors, *shared, held_out(editor))
        for name, editor in editors.items()
    }


def evaluate(
    editor: Subject,
    shapes: ShapeSet,
    *,
    targets: Targets | Pairs = 5,
    similarity: str | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> Result:
    """Score one editor. The pairs depend only on the number of shapes, `targets`, `seed` and any folds.

    Args:
        editor: `editor(shapes, changes)`, called on batches; or the result of `hold_out` or `read_outputs`.
        shapes: From `load_shapes`, `ShapeSet.from_arrays` or `generated_cars`.
        targets: How many targets each source gets, "all", or a list of `Pairs`.
        similarity: "cosine" (the default where there are latents), "fscore" or "chamfer".
        seed: Seeds the pairs and the intervals.
        batch_size: Pairs per call of an editor; 1,024 by default, and 16 on meshes.

    Returns:
        Each pair's score, with their mean `MS` and the `gain` on an editor that does nothing.

    Example:
        result = rasa.evaluate(lambda latents, changes: latents + changes @ weights, rasa.generated_cars())
    """
    name = "the editor"
    return compare({name: editor}, shapes, targets=targets, similarity=similarity, seed=seed, batch_size=batch_size)[
        name
    ]


def default_similarity(shapes: ShapeSet) -> str:
    return "fscore" if shapes.latents is None else "cosine"
