"""The paper's subjects, in torch: a DeepSDF auto-decoder, the attribute regressor and the editors."""

from edithero_data.core.errors import require

require("torch", "rasa")

from edithero_data.rasa.subjects.deepsdf import DeepSdfSettings, fit_deepsdf  # noqa: E402
from edithero_data.rasa.subjects.editors import EditorSettings, fit_editor, fit_regressor  # noqa: E402

__all__ = ["DeepSdfSettings", "EditorSettings", "fit_deepsdf", "fit_editor", "fit_regressor"]
