"""Every score of one turn, from the method's output and its input."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from edithero_data.core.cache import Cache
from edithero_data.core.once import once
from edithero_data.scoring.keys import FACTOR_KEYS, GEOMETRY_KEYS, IMAGE_KEYS, PERCEPTUAL_KEYS, RANKING_KEYS, Scores
from edithero_data.scoring.metrics.geometry import baseline_scores, geometry_scores
from edithero_data.scoring.metrics.ranking.scorer import RankingScorer
from edithero_data.scoring.metrics.ranking.visible import Visible
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import kept_cells
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import Output, TrueOutput

if TYPE_CHECKING:
    from edithero_data.scoring.metrics.images import ImageScorer


class TurnScorer:
    """Scores the turns of one chain, in any order and from any thread. It keeps what it learns about the truth."""

    def __init__(self, truth: Truth, settings: Settings, cache: Cache) -> None:
        self.truth, self.settings, self.cache = truth, settings, cache
        self._with_images = settings.metrics != "geometry"
        self._ranking = RankingScorer(truth.chain, settings.protocol, colour=self._with_images)

    def scores(self, turn: int, output: Output, previous: Output, keys: Collection[str] | None = None) -> Scores:
        """Every key of the settings' metrics; or, given `keys`, only the groups of keys that hold those."""

        def wanted(*group: str) -> bool:
            return keys is None or not set(keys).isdisjoint(group)

        scores: Scores = {}
        if wanted(*GEOMETRY_KEYS):
            scores |= geometry_scores(self.truth, turn, output.mesh, output.cells, previous.cells)
        if self._with_images and wanted(*IMAGE_KEYS, *PERCEPTUAL_KEYS):
            kept = kept_cells(self.truth, turn, output.cells, previous.cells)
            scores |= self._images.score(turn, output.mesh, previous.mesh, kept, wanted(*PERCEPTUAL_KEYS))
        if wanted(*RANKING_KEYS, *FACTOR_KEYS, "nothing_to_do"):
            scores |= self._ranking.scores(turn, self._visible(output), self._visible(previous))
        return scores

    def baselines(self, turn: int) -> dict[str, Scores]:
        """The no-op's and the oracle's scores. The oracle's say on which turns a strict mean is taken."""
        baselines = baseline_scores(self.truth, turn, self.settings.reset)
        for key, defined in self._ranking.defined(turn).items():
            # These follow from the definitions, and tests hold the real baselines to them.
            baselines["noop"][key], baselines["oracle"][key] = (0.0, 1.0) if defined else (None, None)
        if self._with_images:
            baselines["oracle"] |= self._images.oracle(turn)
        return baselines

    @once
    def _images(self) -> "ImageScorer":
        from edithero_data.scoring.metrics.images import ImageScorer

        return ImageScorer(self.truth.chain, self.settings, self.cache)

    def _visible(self, output: Output) -> Visible:
        mesh = output.mesh
        if isinstance(output, TrueOutput):
            return self._ranking.visible(mesh.nodes)
        return output.derived("visible", lambda: Visible(lambda: mesh, self.settings.protocol))
