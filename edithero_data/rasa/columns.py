"""What the evaluate module does: RASA from columns of edited shapes, their targets and their sources."""

import os
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.mesh import read_mesh
from edithero_data.rasa.shapes import number_rows, vector_lengths
from edithero_data.rasa.similarity import SIMILARITIES, compare_meshes, cosines
from edithero_data.rasa.statistics import Bootstrap, headline

_INPUTS = """
Args:
    predictions: the edited shapes, one per pair: latent codes, or paths of mesh files.
    references: each pair's target, in the same form.
    sources (optional, to `compute`): each pair's source, in the same form. It gives the floor and the intervals.
    similarity (optional): "cosine" for codes; "fscore" (the default) or "chamfer" for meshes.
Returns:
    MS, STD, pairs and similarity. With `sources`, also interval, floor, gain and gain_interval.
"""


def info() -> dict[str, Any]:
    """The arguments of evaluate.MetricInfo."""
    import datasets

    kinds = (datasets.Value("string"), datasets.Sequence(datasets.Value("float64")))
    return {
        "description": "RASA grades an attribute editor by how like a target shape it makes a source shape.",
        "citation": "Reference-Free Evaluation Metric for Fine-Grained 3D Shape Editing",
        "inputs_description": _INPUTS,
        "features": [datasets.Features({"predictions": kind, "references": kind}) for kind in kinds],
    }


def checked(predictions: Any, references: Any, name: str = "predictions") -> dict[str, Any]:
    """Two lists of paths, or two (P, D) arrays. evaluate rejects a Path, and would split a string into letters."""
    columns: dict[str, Any] = {}
    for key, values in ((name, predictions), ("references", references)):
        if values is None or isinstance(values, str | os.PathLike) or not len(values):
            raise EditHeroError(f"`{key}` must be a list with one shape per pair, not {values!r}.")
        paths = all(isinstance(value, str | os.PathLike) for value in values)
        columns[key] = [os.fspath(value) for value in values] if paths else number_rows(values, f"`{key}`")
    ours, theirs = map(np.shape, columns.values())
    if ours != theirs:
        raise EditHeroError(f"`{name}` has shape {ours} but `references` has shape {theirs}. They must match.")
    return columns


def compute(
    predictions: Any, references: Any, sources: Any = None, similarity: str | None = None, seed: int = 0
) -> dict[str, Any]:
    allowed = SIMILARITIES[1:] if isinstance(references[0], str) else SIMILARITIES[:1]
    similarity = similarity or allowed[0]
    check_choice("similarity for these shapes", similarity, allowed)
    references = np.asarray(references)

    def score(values: Any, name: str) -> np.ndarray:
        shapes, targets = checked(values, references, name).values()
        if similarity == "cosine":
            vector_lengths(targets, lambda row: f"Row {row} of `references`")
            return cosines(shapes, targets, lambda row: f"Row {row} of `{name}`")
        both = [compare_meshes(read_mesh(shape), read_mesh(target)) for shape, target in zip(shapes, targets)]
        return np.array(both)[:, allowed.index(similarity)]

    scores = score(predictions, "predictions")
    found = {"MS": float(scores.mean()), "STD": float(scores.std()), "pairs": len(scores), "similarity": similarity}
    if sources is None:
        return found
    floors = score(sources, "sources")
    _, groups = np.unique(checked(sources, references, "sources")["sources"], axis=0, return_inverse=True)
    return found | headline(scores, floors, similarity, Bootstrap(groups.ravel(), seed))
