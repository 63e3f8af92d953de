"""Reads a mesh file of any supported format, and the side files that it names."""

import errno
import os
import re
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.files import PathLike
from edithero_data.mesh import limits
from edithero_data.mesh.gltf.buffers import Data, Resolve
from edithero_data.mesh.gltf.read import read_gltf
from edithero_data.mesh.model import Mesh

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl")


def read_mesh(path: PathLike) -> Mesh:
    """Read a mesh file, with the buffers, materials and textures that it names.

    Args:
        path: A glTF, GLB, OBJ, PLY or STL file.

    Returns:
        Its triangles, with every transform applied. `warnings` names whatever had to be left out.

    Raises:
        MeshError: The file is damaged, is past a limit, or holds no finite triangles. The message names it.

    Example:
        >>> mesh = read_mesh("turn01.glb")
        >>> positions, faces = mesh.geometry
    """
    path = Path(path)
    try:
        return parse_mesh(read_limited(path), path.suffix, partial(_beside, path))
    except MeshError as error:
        raise MeshError(f"{path}: {error}") from error


def parse_mesh(data: Data, suffix: str = ".glb", resolve: Resolve | None = None, all_vertices: bool = False) -> Mesh:
    """Like `read_mesh`, from bytes. `resolve` gives side files by relative path; without it they are all missing.

    glTF primitives that share a vertex array keep only the vertices that they use, unless `all_vertices` is set.
    """
    suffix = suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise MeshError(f"not a supported mesh format; use one of {', '.join(MESH_SUFFIXES)}")
    if not data:
        raise MeshError("the file is empty")
    if data[:23] == b"version https://git-lfs":
        raise MeshError("this is a Git LFS pointer, not the mesh; run `git lfs pull`")
    local = partial(_local_only, resolve)
    with np.errstate(all="ignore"):  # overflows are reported below
        if suffix in (".glb", ".gltf"):
            mesh = read_gltf(data, local, all_vertices)
        else:
            from edithero_data.mesh.trimesh_io import read_with_trimesh

            mesh = read_with_trimesh(bytes(data), suffix, local)
    if not mesh.primitives:
        raise MeshError("it holds no triangles")
    if not all(np.isfinite(primitive.positions).all() for primitive in mesh.primitives):
        raise MeshError("it has non-finite coordinates")
    return mesh


def read_limited(path: Path) -> memoryview:
    """The bytes of a regular file within the size limit. A pipe or a device could block or never end."""
    if not os.path.isfile(path):
        raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        limits.check("bytes in one file", size, limits.FILE_BYTES)
        buffer = np.empty(size, np.uint8).data  # NumPy asks for huge pages, which fill several times faster
        return buffer[: file.readinto(buffer)].toreadonly()


def _beside(mesh: Path, name: str) -> Data:
    return read_limited(mesh.parent / name)


def _local_only(resolve: Resolve | None, name: str) -> Data:
    """URLs are never fetched. An absolute path, as exporters often leave, means the file of that name nearby."""
    name = name.replace("\\", "/")
    if re.match(r"/|[A-Za-z][A-Za-z0-9+.-]*:", name):
        name = PurePosixPath(name).name
    if resolve is None or not name or "\0" in name:
        raise FileNotFoundError(name)
    return resolve(name)
