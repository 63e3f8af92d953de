"""The one way in for a mesh that a method hands over in Python."""

import os
from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import numpy as np

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.mesh.checks import check_triangles, linear_colours, with_checked_colours
from edithero_data.mesh.files import parse_mesh, read_mesh
from edithero_data.mesh.material import MATTE
from edithero_data.mesh.model import Mesh, Node, Primitive


class Exportable(Protocol):
    """A trimesh mesh or scene."""

    @property
    def export(self) -> Callable[..., object]: ...


class Shaped(Protocol):
    """An array or a tensor."""

    @property
    def shape(self) -> Sequence[int]: ...


Rows: TypeAlias = Shaped | Sequence[Sequence[float]]
MeshLike: TypeAlias = (
    Mesh | Exportable | tuple[Rows, Rows] | tuple[Rows, Rows, Rows | None] | bytes | str | os.PathLike[str]
)


class MeshTypeError(EditHeroError, TypeError):
    """The value is not a mesh at all. Unlike a MeshError, that is a fault of the calling code, and is never scored."""


def as_mesh(value: MeshLike) -> Mesh:
    """Turn any usual mesh object into a `Mesh`. It scores exactly as the same mesh saved in a file does.

    Args:
        value: A `Mesh`; a path; the bytes of a GLB file; a trimesh mesh or scene, which is read as its GLB export; or
            `(vertices, faces)` or `(vertices, faces, colours)`, as arrays or tensors on any device, which are read as
            a PLY file. Vertices are (V, 3), faces are (F, 3) or (F, 4), and colours are (V, 3) or (V, 4) sRGB, either
            floats from 0 to 1 or integers from 0 to 255. Their alpha is ignored.

    Returns:
        The mesh, with any fault of its colours named in `warnings`. Later changes to the arrays do not reach it.

    Raises:
        MeshError: It is a mesh, but an invalid one: empty, not finite, or with faces that name absent vertices.
        TypeError: It is none of the above.

    Example:
        >>> as_mesh(([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])).triangle_count
        1
    """
    if isinstance(value, str | os.PathLike):
        return read_mesh(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return parse_mesh(bytes(value))
    if isinstance(value, Mesh):
        for primitive in value.primitives:
            _check_indices(primitive.positions, primitive.faces)
            _check_attributes(primitive)
        mesh = value
    elif isinstance(value, tuple | list) and len(value) in (2, 3):
        mesh = _from_arrays(*value)
    elif hasattr(value, "export"):
        from edithero_data.mesh.trimesh_io import from_trimesh

        return from_trimesh(value)
    else:
        hint = " Pass its `.mesh`." if hasattr(value, "mesh") else ""
        raise MeshTypeError(
            "A mesh must be a Mesh, a trimesh mesh or scene, (vertices, faces) with optional vertex colours, the bytes "
            f"of a GLB, or a path, and not {type(value).__name__}.{hint}"
        )
    check_triangles(mesh)
    return with_checked_colours(mesh)


def _from_arrays(vertices: object, faces: object, colours: object = None) -> Mesh:
    points, corners = _array("vertices", vertices, (3,)), _array("faces", faces, (3, 4))
    if corners.dtype.kind == "f" and (corners != np.floor(corners)).any():
        raise MeshTypeError("A mesh's faces must be whole numbers. The order is (vertices, faces).")
    _check_indices(points, corners)
    with np.errstate(over="ignore"):  # what overflows is refused as not finite
        points, corners = points.astype(np.float32), corners.astype(np.int32)
    if corners.shape[1] == 4:
        from edithero_data.mesh.formats.polygons import triangulate

        corners = corners.ravel()[triangulate(points, corners.ravel(), np.full(len(corners), 4, np.int32))[0]]
    warnings: list[str] = []
    tints = None
    if colours is not None:
        given = _array("colours", colours, (3, 4))
        if len(given) != len(points):
            raise MeshTypeError(
                f"A mesh's colours need a row for each of its {len(points)} vertices, not {len(given)}."
            )
        tints = linear_colours(given[:, :3], warnings)
    return Mesh((Node("", (Primitive(points, corners, MATTE, colors=tints),)),), tuple(warnings))


def as_array(value: object) -> np.ndarray:
    """As `np.asarray`, but it also takes a torch tensor on any device, of any precision, with or without gradients."""
    if hasattr(value, "detach"):  # NumPy has no bfloat16
        tensor = value.detach().cpu()
        value = (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    return np.asarray(value)


def _array(name: str, value: object, widths: tuple[int, ...]) -> np.ndarray:
    wanted = f"A mesh's {name} must be numbers in the shape " + " or ".join(f"(N, {width})" for width in widths)
    try:
        array = as_array(value)
    except (TypeError, ValueError) as error:
        raise MeshTypeError(f"{wanted}, in rows of one length.") from error
    if not array.size:
        return np.empty((0, widths[0]))
    if array.dtype.kind not in "fiu" or array.ndim != 2 or array.shape[1] not in widths:
        hint = " Pass one mesh of a batch at a time." if array.ndim == 3 else ""
        raise MeshTypeError(f"{wanted}, and not {array.dtype} in the shape {array.shape}.{hint}")
    return array


def _check_indices(positions: np.ndarray, faces: np.ndarray) -> None:
    if faces.size and not 0 <= faces.min() <= faces.max() < len(positions):
        raise MeshError("a face refers to a vertex that does not exist; vertices are counted from 0")


def _check_attributes(primitive: Primitive) -> None:
    """The kernels trust these shapes."""
    count = len(primitive.positions)
    shapes = [(primitive.positions, count, 3), (primitive.faces, len(primitive.faces), 3)]
    shapes += [(uvs, count, 2) for uvs in primitive.uvs]
    for array, *shape in [*shapes, (primitive.normals, count, 3), (primitive.colors, count, 4)]:
        if array is not None and array.size and array.shape != tuple(shape):
            raise MeshError(f"a primitive has an array in the shape {array.shape}, where {tuple(shape)} is needed")
