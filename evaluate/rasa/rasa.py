"""The RASA metric for the evaluate library. All the work is in the edithero package."""

from typing import Any

import evaluate

from edithero_data.rasa import columns


class Rasa(evaluate.Metric):
    """Scores edited shapes against the shapes whose attributes they were asked to take."""

    def _info(self) -> Any:
        return evaluate.MetricInfo(**columns.info())

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one pair: the edited shape and its target."""
        self.add_batch(predictions=[prediction], references=[reference], **kwargs)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add several pairs, as latent codes or as mesh files."""
        super().add_batch(**columns.checked(predictions, references), **kwargs)

    def _compute(self, predictions: list[Any], references: list[Any], **options: Any) -> dict[str, Any]:
        return columns.compute(predictions, references, **options)
