"""The built-in dataset: generated cars with attributes measured from their geometry."""

from dataclasses import replace

import numpy as np

from edithero_data.mesh import Mesh, Node, Primitive
from edithero_data.rasa.cars.body import STYLES, build_car, draw_design
from edithero_data.rasa.cars.measure import measure_car
from edithero_data.rasa.shapes import ShapeSet

CODE_SIZE = 32


def generated_cars(count: int = 180, seed: int = 0) -> ShapeSet:
    """Cars with meshes, attributes, latent codes and a decoder.

    The codes are the principal components of the cars' vertices, so they need no training and never see an attribute.
    """
    rng = np.random.default_rng(seed)
    styles = [list(STYLES)[index % len(STYLES)] for index in range(count)]
    meshes = [build_car(draw_design(style, rng), paint=index) for index, style in enumerate(styles)]
    measured = [measure_car(mesh) for mesh in meshes]
    vertices = np.array([mesh.geometry[0].ravel() for mesh in meshes], np.float64)
    mean, faces = vertices.mean(axis=0), meshes[0].geometry[1]
    axes = np.linalg.svd(vertices - mean, full_matrices=False)[2][:CODE_SIZE]
    axes *= np.sign(axes @ (vertices[0] - mean))[:, None]  # LAPACK builds disagree on the signs

    def decode(codes: np.ndarray) -> list[Mesh]:
        return [Mesh((Node("car", (Primitive(row.reshape(-1, 3), faces),)),)) for row in mean + codes @ axes]

    cars = ShapeSet.from_arrays(
        [list(row.values()) for row in measured],
        latents=((vertices - mean) @ axes.T).astype(np.float32),
        meshes=meshes,
        decoder=decode,
        ids=[f"{index:03d}_{style}" for index, style in enumerate(styles)],
        names=list(measured[0]),
    )
    return replace(cars, origin="generated cars")
