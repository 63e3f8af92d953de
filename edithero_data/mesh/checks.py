"""What every mesh from outside must pass: finite triangles, and a warning for any colour that cannot be right."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits
from edithero_data.mesh.model import Mesh, Primitive
from edithero_data.mesh.srgb import srgb_to_linear

BYTE_COLOURS = "its vertex colours are floats from 0 to 255, and were divided by 255; save them from 0 to 1"
_CLIPPED_COLOURS = "many of its vertex colours lie outside 0 to 1, and were clipped"


def check_triangles(mesh: Mesh) -> None:
    """Raise MeshError unless the mesh holds triangles, within the limit, whose corners are finite."""
    if not mesh.triangle_count:
        raise MeshError("it holds no triangles")
    limits.check("triangles", mesh.triangle_count, limits.TRIANGLES)
    if not all(np.isfinite(primitive.positions).all() for primitive in mesh.primitives):
        raise MeshError("it has non-finite coordinates")


def with_checked_colours(mesh: Mesh) -> Mesh:
    """The mesh with a warning for each fault of its colours. One that has nothing new to say is returned itself."""
    warnings = list(mesh.warnings)
    if scaled := {p for p in mesh.primitives if p.colors is not None and _run_to_255(p.colors[:, :3])}:
        warnings.append(BYTE_COLOURS)
        nodes = [
            replace(n, primitives=tuple(_over_255(p) if p in scaled else p for p in n.primitives)) for n in mesh.nodes
        ]
        mesh = replace(mesh, nodes=tuple(nodes))
    warnings += [fault for primitive in mesh.primitives for fault in _faults(primitive)]
    distinct = tuple(dict.fromkeys(warnings))
    return mesh if distinct == mesh.warnings else replace(mesh, warnings=distinct)


def linear_colours(values: np.ndarray, warnings: list[str]) -> np.ndarray:
    """(N, 4) opaque linear colours from (N, 3) sRGB: floats from 0 to 1, or integers. Faults go in `warnings`."""
    if values.dtype.kind != "f":
        values = values / (65535 if values.dtype.itemsize == 2 and values.max(initial=0) > 255 else 255)
    elif _run_to_255(values):
        warnings.append(BYTE_COLOURS)
        values = values / 255
    if np.count_nonzero(abs(values - 0.5) > 0.6) > 0.05 * values.size:  # networks often overshoot here and there
        warnings.append(_CLIPPED_COLOURS)
    colours = np.ones((len(values), 4), np.float32)
    colours[:, :3] = srgb_to_linear(values.clip(0, 1))
    return colours


def _run_to_255(colours: np.ndarray) -> bool:
    """Most values that are not zero decide, so that a few stray ones do not darken a whole model."""
    return bool(2 * np.count_nonzero(colours > 2) > np.count_nonzero(colours > 0))


def _over_255(primitive: Primitive) -> Primitive:
    assert primitive.colors is not None
    alpha = 255 if (primitive.colors[:, 3] > 2).any() else 1
    return replace(primitive, colors=primitive.colors / np.array([255, 255, 255, alpha], np.float32))


def _faults(primitive: Primitive) -> Iterator[str]:
    if primitive.colors is not None and not np.isfinite(primitive.colors).all():
        yield "some of its vertex colours are NaN or infinite, and are drawn black"
    if primitive.normals is not None and not np.isfinite(primitive.normals).all():
        yield "some of its normals are NaN or infinite, and are ignored"
    for uv_set in {texture.uv_set for texture in primitive.material.textures.values()}:
        if uv_set < len(primitive.uvs) and not np.isfinite(primitive.uvs[uv_set]).all():
            yield "some of its UVs are NaN or infinite, so the texture is misplaced there"
    for texture in (primitive.material.base_color_texture, primitive.material.emissive_texture):
        if texture and texture.uv_set >= len(primitive.uvs):
            yield "it has a texture on faces without UVs, which are drawn in one colour; export the UVs too"
