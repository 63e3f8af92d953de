"""Names the colour that a part shows to someone looking at it."""

import colorsys
from collections import Counter

import numpy as np

from edithero_data.engine.assembly.solids import Solid
from edithero_data.geometry.contacts import cast
from edithero_data.mesh.colour import surface_colours

# Colours that one person might call by the other's name.
_NEAR = [
    {"red", "orange", "brown", "pink"},
    {"orange", "brown", "tan", "yellow"},
    {"tan", "white", "light grey"},
    {"green", "teal"},
    {"teal", "blue"},
    {"blue", "purple", "grey"},
    {"purple", "pink"},
    {"grey", "light grey", "white"},
    {"light grey", "blue", "teal"},
    {"grey", "black"},
]


def visible_colors(solid: Solid) -> tuple[np.ndarray, Counter[str]]:
    """The mean sRGB colour of the surface that can be seen from above or from a side, and each named colour's share."""
    faces, weights = solid.sampled.faces, solid.sampled.weights
    colors = surface_colours(solid.node.primitives, faces, weights) / 255
    a, b, c = solid.triangles[faces].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    points, seen = solid.samples + normals * solid.diagonal * 1e-4, np.full(len(faces), 1e-3)
    for axis in range(3):
        clear = np.isinf(cast(points, solid.triangles, axis)[0])
        seen += clear[:, 1] * normals[:, axis].clip(min=0) + (axis != 1) * clear[:, 0] * (-normals[:, axis]).clip(min=0)
    seen /= seen.sum()
    distinct, which = np.unique((colors * 63).round() @ (4096, 64, 1), return_index=True, return_inverse=True)[1:]
    shares: Counter[str] = Counter()
    for color, share in zip(colors[distinct].tolist(), np.bincount(which, seen).tolist()):
        shares[color_name(*color)] += share  # type: ignore[assignment]
    return (colors * seen[:, None]).sum(0), shares


def main_color(shares: Counter[str]) -> str:
    """ "red", "black and white", or nothing if no one or two colours cover most of the surface."""
    (first, most), (second, less) = [*shares.most_common(2), ("", 0)][:2]
    if less >= 0.27 and most + less >= 0.8:
        return "grey" if first.endswith("grey") and second.endswith("grey") else f"{first} and {second}"
    return first if most >= 0.6 else ""


def distinct_colors(one: str, other: str) -> bool:
    """Whether nobody would mistake one colour for the other. An unnamed colour might be any."""
    pairs = [{a, b} for a in one.split(" and ") for b in other.split(" and ")]
    return bool(one and other) and not any(len(pair) == 1 or any(pair <= near for near in _NEAR) for pair in pairs)


def color_name(red: float, green: float, blue: float) -> str:
    """The everyday word for an sRGB colour with channels from 0 to 1."""
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    hue *= 360
    if value < 0.16 or (value < 0.3 and saturation < 0.35):
        return "black"
    if saturation < (
        0.26 if 190 < hue < 260 and value < 0.85 else 0.09 if 60 < hue < 160 else 0.14
    ):  # artists tint their greys blue
        return "grey" if value < 0.75 else "white" if value > 0.85 and saturation < 0.07 else "light grey"
    if hue < 12 or hue >= 342:
        return "pink" if saturation < 0.42 and value > 0.7 else "brown" if saturation < 0.5 else "red"
    if hue < 43:
        return "brown" if value < 0.74 else "tan" if saturation < 0.47 else "brown" if value < 0.82 else "orange"
    if hue < 66:
        return (
            "green"
            if value < 0.6 and hue > 55
            else "brown"
            if value < 0.55
            else "tan"
            if saturation < 0.3
            else "yellow"
        )
    limits = {"green": 162, "teal": 188, "blue": 252, "purple": 305}
    return next((name for name, limit in limits.items() if hue < limit), "pink" if value > 0.6 else "purple")
