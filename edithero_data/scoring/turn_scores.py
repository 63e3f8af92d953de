"""Every score of one turn, from the method's output and its input."""

from functools import cached_property
from typing import Any

from edithero_data.core.cache import Cache
from edithero_data.scoring.keys import Scores
from edithero_data.scoring.metrics.geometry import baseline_scores, geometry_scores
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import kept_shape
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import (
    Output,
)


class TurnScorer:
    def __init__(self, truth: Truth, settings: Settings, cache: Cache) -> None:
        self.truth, self.settings, self.cache = truth, settings, cache

    @cached_property
    def images(self) -> Any:
        if self.settings.metrics == "geometry":
            return None
        from edithero_data.scoring.metrics.images import ImageScorer

        return ImageScorer(self.truth.chain, self.settings, self.cache)

    def scores(self, turn: int, output: Output, previous: Output) -> Scores:
        scores = geometry_scores(self.truth, turn, output.mesh, output.cells, previous.cells)
        if self.images is not None:
            kept = kept_shape(self.truth, turn, output.cells, previous.cells)
            scores |= self.images.score(turn, output.mesh, previous.mesh, kept)
        return scores

    def baselines(self, turn: int) -> dict[str, Scores]:
        baselines = baseline_scores(self.truth, turn, self.settings.reset)
        if self.images is not None:
            baselines["oracle"] |= self.images.oracle(turn)
        return baselines
