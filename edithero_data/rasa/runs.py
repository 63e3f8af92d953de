"""Whole runs, as the command makes them: score named editors, or train the paper's subjects and study them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from edithero_data.core.callables import load_callable
from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.rasa.assumption import Assumption, check_assumption
from edithero_data.rasa.cars import generated_cars
from edithero_data.rasa.editors import HeldOut, Outputs, Subject, Trainer, fit_ridge, hold_out, identity, oracle
from edithero_data.rasa.exchange import save_shapes
from edithero_data.rasa.metric import compare, default_similarity
from edithero_data.rasa.outcome import FOLDER_KIND, Outcome
from edithero_data.rasa.pairs import Pairs, Targets, draw_folds, draw_pairs
from edithero_data.rasa.scores import meshes_of
from edithero_data.rasa.shapes import ShapeSet
from edithero_data.rasa.studies import TARGET_COUNTS, agreement, run_studies

FOLDS = 5
LADDER = ("mlp", "mlp-2", "linear-2", "linear-1")  # then the identity
STUDIED = ("mlp", "kan", "transformer", "ridge")
TRAINED = tuple(dict.fromkeys(STUDIED + LADDER))
FIXED: dict[str, Subject] = {"identity": identity, "oracle": oracle}

# The paper's figures, for its own 180 cars. The weaker editors of its ablation are matched to ours by position.
PAPER: dict[str, dict[str, Any]] = {
    "ablation": dict(zip((*LADDER, "identity"), (0.682, 0.650, 0.639, 0.604, 0.509))),
    "perturbation": dict(zip(STUDIED, ("0.682 to 0.629", "0.695 to 0.639", "0.680 to 0.621"))),
    "distance_bins": dict(
        zip(STUDIED, ("0.702/0.688/0.678, t 3.54", "0.702/0.701/0.694, t 1.40", "0.709/0.683/0.650, t 9.03"))
    ),
    "k_sensitivity": dict.fromkeys(STUDIED[:3], "at most 1%"),
}


def run(
    shapes: ShapeSet | None = None,
    editors: Sequence[str] | Mapping[str, Subject | str] = (),
    *,
    trainers: Sequence[str] | Mapping[str, Trainer | str] = (),
    targets: Targets | Pairs = 5,
    similarity: str | None = None,
    folds: int | None = None,
    studies: bool = False,
    seed: int = 0,
    batch_size: int | None = None,
    out: PathLike | None = None,
) -> Outcome:
    """Score editors beside the identity, check the assumption, and with `studies` run the four studies.

    Args:
        shapes: By default the generated cars.
        editors: Names, or a mapping from labels to names or editors; by default "ridge". A name is "identity",
            "oracle", one of `TRAINED` or "module:function". The ablation expects the strongest first.
        trainers: Your own training functions, given as `editors` are. Each takes (N, D) latents and (N, A) scaled
            attributes, and returns an editor. It is called once for each fold, on the shapes of the other folds.
        targets, similarity, seed, batch_size: As for `evaluate`.
        folds: Pairs are drawn within this many folds; 5 if an editor has to be trained.
        studies: Also run the paper's four studies.
        out: A folder for the summary, tables and plots.

    Example:
        print(rasa.run(editors=["mine.py:edit", "ridge"], out="results/mine"))
    """
    if out is not None:
        claim_folder(out, FOLDER_KIND)
    shapes = generated_cars() if shapes is None else shapes
    fitted, named = _by_name(trainers), _by_name(editors)
    if both := fitted.keys() & {*named, "identity"}:
        raise EditHeroError(f"The name {min(both)!r} is an editor's. Give your trainer another.")
    if fitted and not isinstance(targets, Pairs) and folds is None:
        folds = FOLDS
    if not named and not fitted and shapes.latents is not None:
        named = {"ridge": "ridge"}
    if named.setdefault("identity", identity) not in (identity, "identity"):
        raise EditHeroError("The name 'identity' is kept for the floor. Give your editor another.")
    stored = [editor for editor in named.values() if isinstance(editor, Outputs)]
    if stored and studies:
        raise EditHeroError("The studies ask for new edits, which stored outputs cannot give. Use module:function.")
    if any(not isinstance(outputs.items, np.ndarray) for outputs in stored):
        similarity = similarity or "fscore"
        if not fitted and not any(editor in TRAINED for editor in named.values()):
            shapes = replace(shapes, decoder=None)  # the floor is then the source mesh itself
    similarity = similarity or default_similarity(shapes)
    pairs = _pairs(shapes, list(named.values()), targets, folds, seed, studies)
    subjects: dict[str, Subject] = {name: _trained(name, trainer, shapes, pairs) for name, trainer in fitted.items()}
    subjects |= {name: _resolve(editor, shapes, pairs, seed) for name, editor in named.items()}
    results = compare(subjects, shapes, targets=pairs, similarity=similarity, seed=seed, batch_size=batch_size)
    outcome = Outcome(results, _assumptions(shapes, seed), seed)
    if studies:
        studied = {name: editor for name, editor in subjects.items() if editor not in FIXED.values()}
        if not studied:
            raise EditHeroError("The studies need an editor other than the identity and the oracle.")
        outcome.studies.update(run_studies(studied, results, [*studied, "identity"], seed, batch_size))
    if out is not None:
        outcome.save(out)
    return outcome


def reproduce(
    shapes: ShapeSet | None = None,
    *,
    targets: Targets = 5,
    folds: int | None = None,
    seed: int = 0,
    deepsdf: Any = None,
    training: Any = None,
    out: PathLike | None = None,
) -> Outcome:
    """Train the paper's editors fold by fold, and run its four studies. Needs the `rasa` extra.

    Shapes without latents, and the generated cars, first get DeepSDF codes. Where codes can be decoded, the editors
    are also scored as meshes.

    Args:
        shapes, targets, folds, seed, out: As for `run`.
        deepsdf: A `subjects.DeepSdfSettings`.
        training: A `subjects.EditorSettings`.

    Example:
        print(rasa.reproduce(out="results/paper"))
    """
    from edithero_data.rasa import subjects

    if out is not None:
        out = claim_folder(out, FOLDER_KIND)
    shapes = replace(generated_cars(), latents=None) if shapes is None else shapes
    pairs = _pairs(shapes, TRAINED, targets, folds, seed, studies=True)
    training = training or subjects.EditorSettings()
    record = {"editors": asdict(training)}
    if shapes.latents is None:
        deepsdf = deepsdf or subjects.DeepSdfSettings()
        decoder = subjects.fit_deepsdf(meshes_of(shapes, range(len(shapes))), deepsdf, seed=seed)
        shapes, record["deepsdf"] = replace(shapes, latents=decoder.latents, decoder=decoder), asdict(deepsdf)
    editors = {name: _resolve(name, shapes, pairs, seed, training) for name in (*TRAINED, *FIXED)}
    results = compare(editors, shapes, targets=pairs, seed=seed)
    found = run_studies({name: editors[name] for name in STUDIED}, results, [*LADDER, "identity"], seed)
    studies = {name: study.beside("Paper", PAPER[name]) for name, study in found.items()}
    if shapes.meshes is not None and shapes.decoder is not None:
        few = draw_pairs(len(shapes), 1, seed=seed, folds=pairs.folds)  # decoding costs far more than editing
        latent, mesh = (compare(editors, shapes, targets=few, similarity=s, seed=seed) for s in ("cosine", "fscore"))
        studies["agreement"] = agreement(latent, mesh)
    outcome = Outcome(results, _assumptions(shapes, seed), seed, studies, record)
    if out is not None:
        outcome.save(out)
        if "deepsdf" in record:
            save_shapes(shapes, out / "deepsdf")
    return outcome


def _pairs(
    shapes: ShapeSet, editors: Sequence[object], targets: Targets | Pairs, folds: int | None, seed: int, studies: bool
) -> Pairs:
    """The run's pairs, drawn before any training so that an impossible request fails at once."""
    if not isinstance(targets, Pairs):
        groups = next((editor.folds for editor in editors if isinstance(editor, HeldOut)), None)
        if groups is None and (folds is not None or any(editor in TRAINED for editor in editors)):
            groups = draw_folds(len(shapes), FOLDS if folds is None else folds, seed)
        targets = draw_pairs(len(shapes), targets, seed=seed, folds=groups)
    if studies:
        draw_pairs(len(shapes), max(TARGET_COUNTS), folds=targets.folds)
    return targets


def _resolve(editor: Subject | str, shapes: ShapeSet, pairs: Pairs, seed: int, training: Any = None) -> Subject:
    if not isinstance(editor, str):
        return editor
    if ":" in editor:
        return load_callable(editor)
    check_choice("editor", editor, (*FIXED, *TRAINED, "module:function"))
    if editor in FIXED:
        return FIXED[editor]
    if editor == "ridge":
        return _trained(editor, fit_ridge, shapes, pairs)
    from edithero_data.rasa import subjects

    trainer = partial(subjects.fit_editor, editor, settings=training or subjects.EditorSettings(), seed=seed)
    return _trained(editor, trainer, shapes, pairs)


def _trained(name: str, trainer: Trainer | str, shapes: ShapeSet, pairs: Pairs) -> HeldOut:
    if pairs.folds is None:
        raise EditHeroError(f"{name} is scored on held-out folds, and these pairs have none. Export with --folds 5.")
    trainer = load_callable(trainer) if isinstance(trainer, str) else trainer
    return hold_out(trainer, shapes, pairs.folds, f"Training {name}")


def _by_name(given: Sequence[str] | Mapping[str, Any]) -> dict[str, Any]:
    return dict(given) if isinstance(given, Mapping) else {name: name for name in given}


def _assumptions(shapes: ShapeSet, seed: int) -> list[Assumption]:
    spaces = [meshes for meshes, held in ((False, shapes.latents), (True, shapes.meshes)) if held is not None]
    return [check_assumption(shapes, on_meshes=meshes, seed=seed) for meshes in spaces]
