"""The EditHero metric for the evaluate library. All the work is in the edithero package."""

from typing import Any

import evaluate

from edithero_data.scoring import metric


@evaluate.utils.file_utils.add_end_docstrings(metric.INPUTS)
class EditHero(evaluate.Metric):
    """Scores folders of meshes against EditHero chains."""

    def _info(self) -> Any:
        return evaluate.MetricInfo(**metric.info())

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one chain: its folder and its id."""
        self.add_batch(predictions=[prediction], references=[reference], **kwargs)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add several chains: their folders and their ids."""
        super().add_batch(**metric.as_columns(predictions, references), **kwargs)

    def _compute(self, predictions: list[str], references: list[str], **options: Any) -> dict[str, Any]:
        return metric.compute(predictions, references, **options)
