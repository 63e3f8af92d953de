"""Reads a mesh file of any supported format, and the side files that it names."""

import errno
import os
import posixpath
import re
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from edithero_data.core.errors import MachineError, MeshError
from edithero_data.core.files import PathLike
from edithero_data.mesh import limits
from edithero_data.mesh.checks import check_triangles, with_checked_colours
from edithero_data.mesh.formats.side_files import SideFiles
from edithero_data.mesh.gltf.buffers import Data, Resolve
from edithero_data.mesh.gltf.read import read_gltf
from edithero_data.mesh.model import Mesh

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl")
# To explain a file that was saved under the wrong suffix.
_CONTENTS = {
    ".glb": ("a GLB", rb"\AglTF"),
    ".ply": ("a PLY", rb"\Aply\s"),
    ".stl": ("STL text", rb"\Asolid\b.*\s+facet\s"),
    ".obj": ("OBJ text", rb"(?m)^v( +[-+.\deE]+){3}"),
}


def read_mesh(path: PathLike) -> Mesh:
    """Read a mesh file, with the buffers, materials and textures that it names.

    Args:
        path: A glTF, GLB, OBJ, PLY or STL file.

    Returns:
        Its triangles, with every transform applied. `warnings` names whatever had to be left out.

    Raises:
        MeshError: The file is damaged, is past a limit, or holds no finite triangles. The message names it.
        MachineError: Memory ran out, or the Draco decoder was stopped. That says nothing of the file.

    Example:
        >>> mesh = read_mesh("turn01.glb")
        >>> positions, faces = mesh.geometry
    """
    path = Path(path)
    try:
        return parse_mesh(read_limited(path), path.name, partial(_beside, path))
    except MeshError as error:
        raise MeshError(f"{path}: {error}") from error
    except MemoryError as error:
        raise _out_of_memory(path) from error


def parse_mesh(data: Data, name: str = ".glb", resolve: Resolve | None = None, verbatim: bool = False) -> Mesh:
    """Like `read_mesh`, from bytes.

    `name` is the file's name, or only its suffix. `resolve` gives side files by relative path; without it they are all
    missing. With `verbatim`, colours are not checked, and glTF primitives keep the vertices that they do not use.
    """
    stem, dot, suffix = posixpath.basename(name).rpartition(".")
    suffix = dot + suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise MeshError(f"not a supported mesh format; use one of {', '.join(MESH_SUFFIXES)}")
    if not data:
        raise MeshError("the file is empty")
    if data[:23] == b"version https://git-lfs":
        raise MeshError("this is a Git LFS pointer, not the mesh; run `git lfs pull`")
    try:
        with np.errstate(all="ignore"):  # what overflows is reported as not finite
            mesh = _parse(data, stem, suffix, partial(_local_only, resolve), verbatim)
            check_triangles(mesh)
            return mesh if verbatim else with_checked_colours(mesh)
    except MemoryError as error:
        raise _out_of_memory(name if stem else "a mesh") from error
    except MeshError as error:
        for right, (content, pattern) in _CONTENTS.items():
            if right != suffix.replace(".gltf", ".glb") and re.search(pattern, bytes(data[:4096])):
                raise MeshError(f"it holds {content}, whatever its name says; rename it to end in {right}") from error
        raise


def _parse(data: Data, stem: str, suffix: str, resolve: Resolve, verbatim: bool) -> Mesh:
    # The other readers are imported on use, since Numba and trimesh are slow to load.
    if suffix in (".glb", ".gltf"):
        return read_gltf(data, resolve, verbatim)
    if suffix == ".obj":
        from edithero_data.mesh.formats.obj import read_obj

        return read_obj(data, SideFiles(resolve), stem)
    if suffix == ".ply":
        from edithero_data.mesh.formats.ply import read_ply

        return read_ply(data, SideFiles(resolve))
    from edithero_data.mesh.formats.stl import read_stl

    return read_stl(data)


def _out_of_memory(name: object) -> MachineError:
    return MachineError(f"Memory ran out while {name} was read. {limits.MORE_MEMORY}")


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
