"""A dataset for RASA: shapes, as latent codes or meshes, each with a row of attributes."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.mesh import Mesh

log = logging.getLogger(__name__)

MeshSource = Mesh | PathLike  # a file is read when it is needed
Decoder = Callable[[np.ndarray], Sequence[Any]]  # (B, D) codes to B meshes


@dataclass(frozen=True, eq=False)
class ShapeSet:
    """Make one with `from_arrays`, `load_shapes` or `generated_cars`, which check it."""

    ids: tuple[str, ...]
    names: tuple[str, ...]  # of the attributes
    values: np.ndarray  # (N, A) float64, in the table's units
    bounds: np.ndarray  # (2, A): the values that scale to 0 and 1
    latents: np.ndarray | None = None  # (N, D) float32 or float64
    meshes: Sequence[MeshSource] | None = None
    decoder: Decoder | None = None
    origin: str = "arrays"

    @classmethod
    def from_arrays(
        cls,
        attributes: Any,
        *,
        latents: Any = None,
        meshes: Sequence[MeshSource] | None = None,
        decoder: Decoder | None = None,
        ids: Sequence[str] | None = None,
        names: Sequence[str] | None = None,
    ) -> "ShapeSet":
        """`attributes` is (N, A), unscaled. `latents` (N, D), `meshes` and `ids` are in the same order."""
        values = number_rows(attributes, "The attributes").astype(np.float64, copy=False)
        count, columns = values.shape
        ids = tuple(map(str, range(count) if ids is None else ids))
        names = tuple(f"attribute {index}" for index in range(columns)) if names is None else tuple(names)
        if latents is None and meshes is None:
            raise EditHeroError("The attributes need shapes to go with them: give latents, meshes or both.")
        if latents is not None:
            latents = number_rows(latents, "The latents")
        for what, items in (("ids", ids), ("latents", latents), ("meshes", meshes)):
            if items is not None and len(items) != count:
                raise EditHeroError(
                    f"There are {count} rows of attributes but {len(items)} {what}. They must match, row for row."
                )
        if len(names) != columns:
            raise EditHeroError(f"There are {columns} columns of attributes but {len(names)} names.")
        check_distinct(ids, "id", lambda row: f"row {row}")
        check_distinct(names, "attribute name", lambda column: f"column {column}")
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise EditHeroError(f"Attribute {names[column]!r} of {ids[row]!r} (row {row}) is missing or not finite.")
        if latents is not None:
            vector_lengths(latents, lambda row: f"The latent of {ids[row]!r} (row {row}, counting from 0)")
        if count < 2 or not np.ptp(values, axis=0).any():
            raise EditHeroError("No attribute differs between the shapes, so there is no edit to ask for.")
        bounds = np.array([values.min(axis=0), values.max(axis=0)])
        shapes = cls(ids, names, values, bounds, latents, meshes, decoder)
        shapes._warn_of_idle_attributes()
        return shapes

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def attributes(self) -> np.ndarray:
        """(N, A) attributes, min-max scaled to [0, 1]. A constant attribute is 0."""
        span = self.bounds[1] - self.bounds[0]
        return (self.values - self.bounds[0]) / np.where(span > 0, span, 1)

    @cached_property
    def digest(self) -> str:
        """A hash of the scaled attributes and the latents."""
        digest = hashlib.sha256(np.ascontiguousarray(self.attributes, "<f4").data)
        if self.latents is not None:
            digest.update(np.ascontiguousarray(self.latents, "<f4").data)
        return digest.hexdigest()[:32]

    def only(self, ids: Iterable[str]) -> "ShapeSet":
        """These shapes, such as a test split. Attributes keep the whole table's scale, as an editor learned it."""
        wanted = set(ids)
        if unknown := wanted - set(self.ids):
            raise EditHeroError(f"The id {min(unknown)!r} is not in the attribute table.")
        rows = [row for row, name in enumerate(self.ids) if name in wanted]
        return replace(
            self,
            ids=tuple(self.ids[row] for row in rows),
            values=self.values[rows],
            latents=None if self.latents is None else self.latents[rows],
            meshes=None if self.meshes is None else [self.meshes[row] for row in rows],
        )

    def _warn_of_idle_attributes(self) -> None:
        first: dict[bytes, str] = {}
        for name, column in zip(self.names, self.attributes.T):
            twin = first.setdefault(hashlib.sha256(column.astype(np.float32).data).digest(), name)
            if not column.any():
                log.warning("Attribute %r is constant, so its change is always 0.", name)
            elif twin != name:
                log.warning("Attribute %r repeats %r, so it counts twice in attribute distances.", name, twin)


def number_rows(values: Any, what: str) -> np.ndarray:
    """`values` as a 2D float array. float32 stays float32, which is what most editors expect."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:  # ragged lists; tensors on a GPU or with gradients
        raise EditHeroError(f"{what} cannot be read as an array: {error}") from error
    if array.dtype.kind not in "fiub" or array.ndim != 2 or not array.size:
        raise EditHeroError(f"{what} must be a 2D array of numbers, not {array.dtype} of shape {array.shape}.")
    return array.astype(np.float32 if array.dtype in (np.float16, np.float32) else np.float64, copy=False)


def vector_lengths(vectors: np.ndarray, describe: Callable[[int], str]) -> np.ndarray:
    """(N,) float64 lengths of (N, D) vectors, refusing any vector that has no direction."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    if (unusable := ~np.isfinite(lengths) | (lengths == 0)).any():
        row = int(unusable.argmax())
        check_finite(vectors, describe)
        problem = "too long to measure" if lengths[row] else "a zero vector, which has no cosine"
        raise EditHeroError(f"{describe(row)} is {problem}.")
    return lengths


def check_finite(vectors: np.ndarray, describe: Callable[[int], str]) -> None:
    if not np.isfinite(vectors).all():
        row, column = np.argwhere(~np.isfinite(vectors))[0].tolist()
        raise EditHeroError(f"{describe(row)} is not finite: column {column} is {vectors[row, column]}.")


def check_distinct(values: Sequence[str], what: str, place: Callable[[int], str]) -> None:
    first: dict[str, int] = {}
    for index, value in enumerate(values):
        if first.setdefault(value, index) != index:
            raise EditHeroError(f"Duplicate {what} {value!r}, in {place(first[value])} and {place(index)}.")
