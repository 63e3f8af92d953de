"""What can be scored: any batched callable, editors trained fold by fold, stored outputs, and the baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.parallel import track
from edithero_data.rasa.shapes import ShapeSet

# From B shapes, as (B, D) latents or a list of meshes, and (B, A) changes of the scaled attributes, to B shapes.
Editor = Callable[[Any, np.ndarray], Any]
Trainer = Callable[[np.ndarray, np.ndarray], Editor]  # from (N, D) latents and (N, A) scaled attributes


def identity(shapes: Any, changes: np.ndarray) -> Any:
    """Ignores the request. Its score is the floor."""
    return shapes


class Oracle:
    """Answers with the target itself. Its score is the ceiling."""


oracle = Oracle()


@dataclass(frozen=True, eq=False)
class Outputs:
    """An editor's results, made elsewhere, in the order of the pairs: (P, D) latents, or P meshes or mesh files."""

    items: np.ndarray | Sequence[Any]
    name: str = "the outputs"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One editor per fold, trained on the other folds. It has seen neither the source nor the target of its pairs."""

    folds: np.ndarray  # (N,)
    editors: dict[int, Editor]


Subject = Editor | Oracle | Outputs | HeldOut


def held_out(editor: Subject) -> str:
    """Whether an editor is known not to have seen the shapes of its pairs: "yes", "untrained" or "unknown"."""
    if isinstance(editor, HeldOut):
        return "yes"
    return "untrained" if editor is identity or editor is oracle else "unknown"


def hold_out(trainer: Trainer, shapes: ShapeSet, folds: np.ndarray, label: str | None = None) -> HeldOut:
    """Train an editor for each fold of `draw_folds`."""
    if shapes.latents is None:
        raise EditHeroError(
            "This editor is trained on latent codes. Give latents, or --train to learn them from meshes."
        )
    latents, attributes = shapes.latents, shapes.attributes
    editors: dict[int, Editor] = {}
    for fold in track(np.unique(folds).tolist(), label):
        editor = trainer(latents[folds != fold], attributes[folds != fold])
        if not callable(editor):
            raise EditHeroError(f"A trainer must return an editor, `editor(latents, changes)`, not {type(editor)}.")
        if any(editor == earlier for earlier in editors.values()):
            raise EditHeroError("The trainer returned one editor for two folds, so it has seen both. Make a new one.")
        editors[fold] = editor
    return HeldOut(folds, editors)


def fit_ridge(latents: np.ndarray, attributes: np.ndarray) -> Editor:
    """z + εW, where W is a ridge regression of latent differences on attribute differences.

    Over all pairs, that is the regression of centred latents on centred attributes. The penalty is the one with the
    least generalised cross-validation error on these shapes.
    """
    wanted = latents - latents.mean(axis=0, dtype=np.float64)
    left, strengths, right = np.linalg.svd(attributes - attributes.mean(axis=0), full_matrices=False)
    projected = left.T @ wanted
    penalties = np.logspace(-4, 3, 29)
    kept = strengths**2 / (strengths**2 + penalties[:, None])
    residuals = np.square(wanted).sum() - (kept * (2 - kept)) @ np.square(projected).sum(axis=1)
    penalty = penalties[np.argmin(residuals / np.maximum(len(wanted) - 1 - kept.sum(axis=1), 1e-9) ** 2)]
    weights = (right.T * (strengths / (strengths**2 + penalty)) @ projected).astype(latents.dtype)
    return lambda sources, changes: sources + changes @ weights
