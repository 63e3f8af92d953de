"""A chain's outputs as a list of meshes in Python."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.mesh import MeshLike, as_mesh
from edithero_data.mesh.convert import MeshTypeError
from edithero_data.scoring.submission.files import OutputObject

Meshes = Iterable[MeshLike | None] | Mapping[int, MeshLike | None]  # in order from turn 1, or by turn


def by_turn(id: str, meshes: Meshes) -> tuple[dict[int, str], dict[int, OutputObject]]:
    """A name for each turn that has an output, and the objects. A path keeps its name, and is read as any file is."""
    if not isinstance(meshes, Iterable) or isinstance(meshes, bytes | bytearray) or hasattr(meshes, "export"):
        raise MeshTypeError(f"{id} needs a folder, or a list with a mesh for each turn, not {type(meshes).__name__}.")
    names, objects = {}, {}
    for turn, value in meshes.items() if isinstance(meshes, Mapping) else enumerate(meshes, 1):
        if not isinstance(turn, int) or turn < 0:
            raise EditHeroError(f"The meshes of {id} must be listed by turn, from 1, and not under {turn!r}.")
        if isinstance(value, str | os.PathLike):
            names[turn] = Path(value).expanduser().absolute().as_posix()
        elif value is not None:
            names[turn] = f"{id}, turn {turn}"
            objects[turn] = _as_object(names[turn], value)
    return names, objects


def has_linear_colours(value: MeshLike) -> bool:
    """Whether `as_mesh` takes its vertex colours as they stand. Those of arrays, OBJ and PLY are decoded from sRGB."""
    if isinstance(value, str | os.PathLike):
        return Path(value).suffix.lower() in (".glb", ".gltf")
    return not isinstance(value, tuple | list)


def _as_object(name: str, value: MeshLike) -> OutputObject:
    linear = has_linear_colours(value)
    try:
        return OutputObject(name, as_mesh(value), linear)
    except MeshError as error:
        return OutputObject(name, MeshError(str(error)), linear)
    except MeshTypeError as error:
        raise MeshTypeError(f"{name}: {error} Each chain needs a list with one mesh for each turn.") from error
