"""Where fragments lie on their triangles, and which way the surface faces there.

Vectors are in the camera's frame (x right, y down, z ahead). Fragments are worked on in batches, by one short loop for
each step: a single long loop would run out of registers, and wait for every vertex and texel in turn.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edithero_data.core.vectors import (
    Memory,
    Rows,
    Value,
    Variable,
    constant,
    loop,
    minimum,
    vector_kernel,
    when,
    where,
)
from edithero_data.render.raster import packing
from edithero_data.render.raster.fragments import COVERED, X_SHIFT, Y_SHIFT
from edithero_data.render.raster.visibility import MAX_SIZE, SAMPLE_X

Vector = Sequence[Any]  # three values or numbers

BATCH = 64
LANES, FLOAT32_LANES = 4, 8

# The mean position of the covered samples lies inside the triangle, so attributes are never extrapolated.
_CENTROID = COVERED @ np.column_stack([SAMPLE_X, np.arange(0.125, 1, 0.25)]) / COVERED.sum(1).clip(1)[:, None]


def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def scaled(a: Vector, factor: Value) -> Vector:
    return [value * factor for value in a]


def mix(a: Vector, b: Vector, c: Vector, weights: Vector) -> Vector:
    return [dot(values, weights) for values in zip(a, b, c)]


def unit(a: Vector) -> Vector:
    return scaled(a, 1 / (dot(a, a) + 1e-300).apply("sqrt"))


def saturate(value: Value) -> Value:
    value = where(value > 0, value, 0)  # NaN too
    return where(value < 1, value, 1)


class Batch:
    """Up to BATCH fragments, from `order[first:stop]`, and named rows with a value for each."""

    def __init__(
        self,
        first: Value,
        stop: Value,
        order: Memory | None,
        triangles: Memory,
        spots: Memory,
        faces: Memory,
        vertices: Memory,
    ) -> None:
        count = minimum(stop - first, BATCH)
        self._rows, self._vertices, self._size = Rows(BATCH), vertices, count + FLOAT32_LANES - 1 & -FLOAT32_LANES
        for i in self.steps(1):
            row = first + minimum(i, count - 1)  # the last fragment fills the last vector
            row = row if order is None else order[row].to(np.int64)
            face = 3 * triangles[row].to(np.int64)
            faces.prefetch(face)
            self.put(i, "row spot face", (row, spots[row], face))
        for i in self.steps(1):
            starts = [faces[self.get(i, "face", 0)[0] + k].to(np.int64) * vertices.shape[1] for k in range(3)]
            self.put(i, "vertex0 vertex1 vertex2", starts)
            for start in starts:
                vertices.prefetch(start)
                vertices.prefetch(start + vertices.shape[1] - 1)

    def steps(self, lanes: int = LANES) -> Iterator[Value]:
        return loop(0, self._size, lanes)

    def put(self, i: Value, names: str, values: Sequence[Value]) -> None:
        self._rows.put(i, names, values)

    def get(self, i: Value, names: str, lanes: int = LANES) -> list[Value]:
        return self._rows.get(i, names, lanes)

    def each(self, i: Value, name: str) -> list[Value]:
        """LANES values of one row, singly, to serve as indices."""
        return [self.get(i + lane, name, 0)[0] for lane in range(LANES)]

    def attributes(self, i: Value, column: Any, count: int) -> list[list[Value]]:
        """For each corner, `count` columns of its vertex."""
        starts = [[start + column for start in self.each(i, f"vertex{k}")] for k in range(3)]
        return [[value.to(np.float64) for value in self._vertices.columns(rows, count)] for rows in starts]

    def write(self, i: Value, target: Memory, columns: Sequence[Value]) -> None:
        """Into the fragments' rows of an (N, 4) float32 array."""
        target.set_columns([4 * row for row in self.each(i, "row")], [value.to(np.float32) for value in columns])


def names(stem: str, count: int = 3) -> str:
    """Of the rows that hold a vector."""
    return " ".join(f"{stem}{k}" for k in range(count))


def locate(batch: Batch, camera: Memory, mapped: Value, smooth: Value) -> None:
    """Fill the rows of each corner's `weight`, and of the `normal`.

    The weights are perspective-correct, even if the triangle was clipped. Where the material is `mapped`, the rows of
    the corners `a`, `b` and `c` are filled too, and how the weights change to the next pixel `right` and `below`.
    `camera` holds its (4, 3) frame, the size of a pixel at depth 1, and half the image's size.
    """
    *frame, eye = ([camera[3 * row + k] for k in range(3)] for row in range(4))
    pixel, half = camera[12], camera[13]
    for i in batch.steps():
        for name, vertex in zip("abc", batch.attributes(i, 0, 4)):
            batch.put(i, names(name), [dot([p - e for p, e in zip(vertex, eye)], axis) for axis in frame])
    for i in batch.steps():
        a, b, c = (batch.get(i, names(name)) for name in "abc")
        (spot,) = batch.get(i, "spot")
        within = Memory.table(_CENTROID).columns([2 * (spot & 15) for spot in batch.each(i, "spot")], 2)
        place = (spot >> X_SHIFT & MAX_SIZE - 1, spot >> Y_SHIFT)
        ray = *((whole.to(np.float64) + part - half) * pixel for whole, part in zip(place, within)), 1.0
        edges = cross(b, c), cross(c, a), cross(a, b)
        plane = [x + y + z for x, y, z in zip(*edges)]
        scale = 1 / dot(plane, ray)
        weights = [dot(edge, ray) * scale for edge in edges]
        batch.put(i, f"{names('weight')} {names('plane')} scale", [*weights, *plane, scale])
        with when(mapped):
            for axis, name in enumerate(("right", "below")):
                changes = [
                    (edge[axis] - weight * plane[axis]) * (scale * pixel) for edge, weight in zip(edges, weights)
                ]
                batch.put(i, names(name), changes)
    for i in batch.steps():
        plane = batch.get(i, names("plane"))
        held = [Variable(value) for value in plane]
        with when(smooth):
            a, b, c = batch.attributes(i, packing.NORMAL, 4)
            mean = mix(a[:3], b[:3], c[:3], batch.get(i, names("weight")))
            turned = [dot(mean, axis) for axis in frame]
            for variable, value in zip(held, turned):
                variable.value = where(dot(turned, turned) > 1e-12, value, variable.value)
        normal = [variable.value for variable in held]
        # Surfaces are two-sided: whatever the winding, the normal leaves the side that the camera sees.
        away = dot(normal, plane) * batch.get(i, "scale")[0] > 0
        batch.put(i, names("normal"), scaled(unit(normal), where(away, -1.0, 1.0)))


@vector_kernel
def find_normals(
    triangles: Memory, spots: Memory, faces: Memory, vertices: Memory, camera: Memory, normals: Memory
) -> None:
    """Write the fragments' unit normals, before any normal map, into the first three of four columns."""
    for first in loop(0, triangles.shape[0], BATCH):
        batch = Batch(first, triangles.shape[0], None, triangles, spots, faces, vertices)
        locate(batch, camera, constant(False, bool), constant(True, bool))
        for i in batch.steps():
            batch.write(i, normals, batch.get(i, "normal0 normal1 normal2 normal2"))
