"""Runs an editor over pairs, batch by batch, and scores each output against its target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.parallel import track
from edithero_data.mesh import Mesh, Node
from edithero_data.rasa.editors import HeldOut, Oracle, Outputs, Subject
from edithero_data.rasa.pairs import BATCH, Pairs
from edithero_data.rasa.shapes import ShapeSet, check_finite, number_rows
from edithero_data.rasa.similarity import SIMILARITIES, as_mesh, compare_meshes, cosines

MESH_BATCH = 16

Scores = dict[str, np.ndarray]  # by similarity, each (P,)


def score_pairs(
    editor: Subject,
    shapes: ShapeSet,
    pairs: Pairs,
    similarity: str = "cosine",
    *,
    changes: np.ndarray | None = None,
    batch_size: int | None = None,
    name: str = "the editor",
) -> Scores:
    """Each pair's cosine, or both its F-score and its Chamfer distance. (P, A) `changes` replace the true ones.

    Editors get latents, unless meshes are compared and there is no decoder; then they get meshes.
    """
    check_choice("similarity", similarity, SIMILARITIES)
    on_meshes = similarity != "cosine"
    if (shapes.meshes if on_meshes else shapes.latents) is None:
        raise EditHeroError(f"The {similarity} similarity needs the shapes' {'meshes' if on_meshes else 'latents'}.")
    if isinstance(editor, Outputs) and len(editor.items) != len(pairs):
        raise EditHeroError(f"There are {len(pairs)} pairs but {len(editor.items)} rows in {editor.name}.")
    if isinstance(editor, HeldOut) and (pairs.folds is None or not np.array_equal(editor.folds, pairs.folds)):
        raise EditHeroError(f"The pairs must be drawn within the folds that {name} was trained on.")
    latents = None if on_meshes and shapes.decoder is None else shapes.latents
    scores = {key: np.empty(len(pairs)) for key in (SIMILARITIES[1:] if on_meshes else SIMILARITIES[:1])}
    batches = list(_batches(pairs, batch_size or (MESH_BATCH if on_meshes else BATCH)))
    for rows in track(batches, f"Scoring {name}"):
        batch = pairs[rows]

        def describe(row: int, batch: Pairs = batch, rows: np.ndarray = rows) -> str:
            source, target = shapes.ids[batch.sources[row]], shapes.ids[batch.targets[row]]
            return f"The output of {name} for pair {rows[row]} ({source!r} to {target!r})"

        if isinstance(editor, Outputs):
            items = editor.items
            outputs = items[rows] if isinstance(items, np.ndarray) else [items[row] for row in rows]
        else:
            asked = batch.changes(shapes) if changes is None else changes[rows]
            outputs = _edit(editor, shapes, latents, batch, asked)
        if not on_meshes:
            codes = _codes(outputs, shapes, len(rows), describe)
            scores["cosine"][rows] = cosines(codes, _latents(shapes)[batch.targets], describe)
            continue
        if isinstance(outputs, np.ndarray) or (latents is not None and not isinstance(editor, Outputs)):
            outputs = _decode(_codes(outputs, shapes, len(rows), describe), shapes, describe)
        if not isinstance(outputs, Sequence) or len(outputs) != len(rows):
            raise EditHeroError(
                f"{describe(0)} must start a list of {len(rows)} meshes, one for each pair of the batch."
            )
        for row, target in enumerate(meshes_of(shapes, batch.targets)):
            found = compare_meshes(as_mesh(outputs[row], describe(row)), target)
            scores["fscore"][rows[row]], scores["chamfer"][rows[row]] = found
    return scores


def meshes_of(shapes: ShapeSet, rows: Sequence[int] | np.ndarray) -> list[Mesh]:
    if shapes.meshes is None:
        raise EditHeroError("This needs the shapes' meshes.")
    return [as_mesh(shapes.meshes[row], f"The mesh of {shapes.ids[row]!r}") for row in rows]


def _batches(pairs: Pairs, size: int) -> Iterator[np.ndarray]:
    """Indices of pairs. No batch spans two folds."""
    folds = np.zeros(len(pairs), int) if pairs.folds is None else pairs.folds[pairs.sources]
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        yield from np.split(rows, range(size, len(rows), size))


def _edit(editor: Any, shapes: ShapeSet, latents: np.ndarray | None, batch: Pairs, changes: np.ndarray) -> Any:
    # An editor gets copies, so it may work in place.
    rows = batch.targets if isinstance(editor, Oracle) else batch.sources
    given = [_copied(mesh) for mesh in meshes_of(shapes, rows)] if latents is None else latents[rows]
    if isinstance(editor, Oracle):
        return given
    if isinstance(editor, HeldOut):
        editor = editor.editors[editor.folds[rows[0]]]
    return editor(given, changes if latents is None else changes.astype(latents.dtype, copy=False))


def _copied(mesh: Mesh) -> Mesh:
    def fresh(node: Node) -> Node:
        pieces = (replace(p, positions=p.positions.copy(), faces=p.faces.copy()) for p in node.primitives)
        return replace(node, primitives=tuple(pieces))

    return replace(mesh, nodes=tuple(map(fresh, mesh.nodes)))


def _latents(shapes: ShapeSet) -> np.ndarray:
    if shapes.latents is None:
        raise EditHeroError("The outputs are latent codes, but the shapes have none. Give their latents.")
    return shapes.latents


def _codes(outputs: Any, shapes: ShapeSet, count: int, describe: Callable[[int], str]) -> np.ndarray:
    what = f"{describe(0)}, with the rest of its batch,"
    codes, wanted = number_rows(outputs, what), (count, _latents(shapes).shape[1])
    if codes.shape != wanted:
        raise EditHeroError(f"{what} has shape {codes.shape}, but must have shape {wanted}.")
    return codes


def _decode(codes: np.ndarray, shapes: ShapeSet, describe: Callable[[int], str]) -> Sequence[Any]:
    if shapes.decoder is None:
        raise EditHeroError("Comparing latent outputs as meshes needs a decoder.")
    check_finite(codes, describe)
    return shapes.decoder(codes)
