"""How like its target an edited shape is: the cosine of latent codes, or F-score and Chamfer distance of meshes."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh, Node, Primitive, read_mesh
from edithero_data.rasa.shapes import vector_lengths
from edithero_data.scoring.metrics.surface import both_ways, distance_scores
from edithero_data.scoring.protocol import PROTOCOL

SIMILARITIES = ("cosine", "fscore", "chamfer")
LABELS = {"cosine": "latent cosine", "fscore": "mesh F-score", "chamfer": "Chamfer distance"}


def direction(similarity: str) -> int:
    """1 where higher is better, -1 where lower is."""
    return -1 if similarity == "chamfer" else 1


def cosines(outputs: np.ndarray, targets: np.ndarray, describe: Callable[[int], str]) -> np.ndarray:
    """(B,) float64 cosines of (B, D) outputs and targets."""
    outputs, targets = outputs.astype(np.float64, copy=False), targets.astype(np.float64, copy=False)
    lengths = vector_lengths(outputs, describe) * vector_lengths(targets, describe)
    return np.clip(np.einsum("ij,ij->i", outputs, targets) / lengths, -1, 1)


def as_mesh(shape: Any, what: str) -> Mesh:
    """A Mesh from a Mesh, a file, a trimesh.Trimesh or (vertices, faces), checked so that kernels may trust it."""
    if isinstance(shape, str | os.PathLike):
        return read_mesh(shape)
    if not isinstance(shape, Mesh):
        try:
            vertices, faces = (shape.vertices, shape.faces) if hasattr(shape, "faces") else shape
            shape = Mesh((Node("shape", (Primitive(vertices, faces),)),))
        except (TypeError, ValueError, RuntimeError) as error:
            kinds = "a Mesh, a mesh file, a trimesh.Trimesh or (vertices, faces)"
            raise EditHeroError(f"{what} is a {type(shape).__name__}, not {kinds}.") from error
    if not any(piece.faces.size for piece in shape.primitives):
        raise EditHeroError(f"{what} has no triangles.")
    for piece in shape.primitives:
        if piece.positions.shape[1:] != (3,) or piece.faces.shape[1:] != (3,):
            found = f"{piece.positions.shape} and {piece.faces.shape}"
            raise EditHeroError(f"{what} must have (V, 3) vertices and (F, 3) faces, not {found}.")
        if not np.isfinite(piece.positions).all():
            raise EditHeroError(f"{what} has a vertex that is not finite.")
        if ((piece.faces < 0) | (piece.faces >= len(piece.positions))).any():
            raise EditHeroError(f"{what} has a face that names a vertex it lacks.")
    return shape


def compare_meshes(output: Mesh, target: Mesh) -> tuple[float, float]:
    """F-score and Chamfer distance as chains are scored, in units of the target's longest side. Nothing is aligned."""
    centre, side = tuple(target.bounds.mean(axis=0).tolist()), float(np.ptp(target.bounds, axis=0).max())
    if not side:
        raise EditHeroError("A target mesh has no size: all its vertices are one point.")
    points = [
        sample_surface(*mesh.geometry, PROTOCOL.samples, seed, centre, side).points
        for mesh, seed in ((output, PROTOCOL.output_seed), (target, PROTOCOL.reference_seed))
    ]
    scores = distance_scores(*both_ways(*points))
    return scores["fscore"] or 0.0, scores["chamfer"] or 0.0  # only an empty surface leaves them undefined
