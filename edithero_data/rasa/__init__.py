"""Reference-free evaluation of attribute edits.

shapes = rasa.load_shapes("attributes.csv", latents="latents.npy")
result = rasa.evaluate(lambda latents, changes: latents + changes @ weights, shapes)
"""

from edithero_data.rasa.assumption import check_assumption
from edithero_data.rasa.cars import generated_cars
from edithero_data.rasa.editors import Outputs, fit_ridge, hold_out, identity, oracle
from edithero_data.rasa.exchange import export_pairs, read_outputs, read_pairs
from edithero_data.rasa.loading import load_shapes, read_ids
from edithero_data.rasa.metric import Result, compare, evaluate
from edithero_data.rasa.outcome import Outcome
from edithero_data.rasa.pairs import Pairs, draw_folds, draw_pairs
from edithero_data.rasa.runs import reproduce, run
from edithero_data.rasa.shapes import ShapeSet

__all__ = ["Outcome", "Outputs", "Pairs", "Result", "ShapeSet", "check_assumption", "compare", "draw_folds"]
__all__ += ["draw_pairs", "evaluate", "export_pairs", "fit_ridge", "generated_cars", "hold_out", "identity"]
__all__ += ["load_shapes", "oracle", "read_ids", "read_outputs", "read_pairs", "reproduce", "run"]
