"""Shorthand for modelling. Lengths are metres, +Y is up, fronts face +Z, and an object's own left is +X."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from edithero_data.engine.materials import retexture
from edithero_data.mesh import Node, Primitive, shapes
from edithero_data.mesh.shapes import place
from edithero_data.sources.starter.catalogue import Part

ORIGIN = (0, 0, 0)


def coat(look: str, *solids: Primitive, repeat: float | None = None) -> Part:
    """Join solids under one look: a colour such as "#c04030", or a finish whose picture is `repeat` wide."""
    joined = shapes.join(solids, shapes.paint(look) if look.startswith("#") else shapes.CLAY)
    surface = shapes.smoothed(joined)
    return [surface] if look.startswith("#") else list(retexture(Node("", (surface,)), look, 0, repeat).primitives)


def put(part: Part, at: ArrayLike = ORIGIN, turn: ArrayLike = ORIGIN, scale: ArrayLike = 1.0) -> Part:
    return [place(primitive, at, turn, scale) for primitive in part]


def pair(name: str, left: Part) -> dict[str, Part]:
    """A part on the left and its mirror image on the right."""
    return {f"{name}_left": left, f"{name}_right": put(left, scale=(-1, 1, 1))}


def both(*solids: Primitive) -> Part:
    """The solids, and their mirror images on the other side."""
    return [*solids, *put(list(solids), scale=(-1, 1, 1))]


def around(count: int, *solids: Primitive, axis: int = 1) -> Part:
    """Copies spread evenly around an axis through the origin."""
    return [place(s, turn=np.eye(3)[axis] * 360 * i / count) for i in range(count) for s in solids]


def block(x: float, y: float, z: float, at: ArrayLike = ORIGIN, bevel: float = 0.0) -> Primitive:
    """A box standing on the point `at`."""
    return place(shapes.box(x, y, z, bevel), np.add(at, (0, y / 2, 0)))


def post(radius: float, height: float, at: ArrayLike = ORIGIN, top: float | None = None, sides: int = 12) -> Primitive:
    """A cylinder or cone standing on the point `at`."""
    return place(shapes.cylinder(radius, height, top, sides), np.add(at, (0, height / 2, 0)))


def ball(radius: ArrayLike, at: ArrayLike = ORIGIN, sides: int = 10) -> Primitive:
    """A sphere, or with three radii an ellipsoid."""
    return place(_unit_sphere(sides), at, scale=radius)


_unit_sphere = cache(lambda sides: shapes.sphere(1, sides))


def rod(radius: ArrayLike, *path: ArrayLike, sides: int = 6) -> Primitive:
    """A pipe through the points. With two points and many sides, it is a disc or drum lying any way."""
    return shapes.tube(np.array(path), radius, sides)


def spun(*profile: tuple[float, float], sides: int = 14) -> Primitive:
    """A turned shape from points of (radius, height)."""
    return shapes.lathe(profile, sides)


def hoop(radius: float, thickness: float, at: ArrayLike = ORIGIN, turn: ArrayLike = ORIGIN) -> Primitive:
    return place(shapes.torus(radius, thickness, 14, 5), at, turn)


def plate(outline: ArrayLike, depth: float, at: ArrayLike = ORIGIN, turn: ArrayLike = ORIGIN) -> Primitive:
    """An outline of (x, y) points, thickened along Z."""
    return place(shapes.extrude(outline, depth), at, turn)


def arc(radius: float, start: float, stop: float, count: int = 7) -> list[tuple[float, float]]:
    """Points on a circle about the origin, between two angles in degrees."""
    return [(radius * np.cos(a), radius * np.sin(a)) for a in np.radians(np.linspace(start, stop, count))]
