"""Wavefront OBJ."""

import re
from collections import Counter

import numpy as np

from edithero_data.mesh import limits
from edithero_data.mesh.checks import linear_colours
from edithero_data.mesh.formats.mtl import MaterialLibrary
from edithero_data.mesh.formats.obj_text import ObjText
from edithero_data.mesh.formats.polygons import NORMAL, UV, Polygons
from edithero_data.mesh.formats.side_files import SideFiles, as_utf8, decoded, statement
from edithero_data.mesh.gltf.buffers import Data
from edithero_data.mesh.material import MATTE, Material
from edithero_data.mesh.model import Mesh, Node

_Group = tuple[str | None, str | None]  # the names of an object and a material
_NO_MATERIAL = ("", "(null)", "None")  # what exporters write after `usemtl` to go back to none


def read_obj(data: Data, files: SideFiles, stem: str) -> Mesh:
    """One node for each object and material. `stem` is the file's name, less its suffix."""
    text = as_utf8(data)
    if b"\\" in text:  # at the end of a line, it joins the next one on
        text = re.sub(rb"\\[ \t]*\r?\n", b" ", text)
    numbers = ObjText(np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8))

    if b"#MRGB" in text:
        _add_polypaint(text, numbers.vertices)

    library = MaterialLibrary(files)
    groups: dict[_Group, int] = {}
    group_of = np.empty(len(numbers.sizes), np.int32)
    name = material = None
    done = 0
    for start, end, faces in [*numbers.statements.tolist(), (0, 0, len(group_of))]:
        if faces > done:
            group_of[done:faces], done = groups.setdefault((name, material), len(groups)), faces
        keyword, rest = statement(decoded(text[start:end]))
        if keyword == "o":
            name = rest
        elif keyword == "usemtl":
            material = rest
        elif keyword == "mtllib":
            library.add(rest)
    limits.check("primitives", len(groups), limits.PRIMITIVES)

    materials = _materials([material for _, material in groups], library, stem)
    primitives = _polygons(numbers, files.warnings).primitives(group_of, materials)
    nodes = [Node(name, tuple(found)) for name, found in zip(_names(list(groups), library), primitives) if found]
    bare = any(p.material is MATTE and p.uvs and p.colors is None for node in nodes for p in node.primitives)
    if bare and not library.names and not files.warnings:
        files.warnings.append(
            "it has UVs but no material, so it is white; name its texture in an MTL file, or save a GLB"
        )
    # Surface samples depend on the order of nodes, so it must never change: the last in the file comes first.
    return Mesh(tuple(reversed(nodes)), tuple(files.warnings))


def _add_polypaint(text: bytes, vertices: np.ndarray) -> None:
    """ZBrush lists its vertex colours in comments, as a mask byte and then red, green and blue."""
    digits = b"".join(re.findall(rb"(?m)^#MRGB +((?:[0-9a-fA-F]{8})+)", text))
    colours = np.frombuffer(bytes.fromhex(digits.decode()), np.uint8).reshape(-1, 4)[: len(vertices), 1:]
    vertices[: len(colours), 3:6], vertices[: len(colours), 6] = colours / 255, 6


def _materials(names: list[str | None], library: MaterialLibrary, stem: str) -> list[Material]:
    wanted = [name for name in names if name is not None and name not in _NO_MATERIAL]
    if stem and set(wanted) - set(library.names):  # an OBJ and its MTL are often renamed together
        library.add(f"{stem}.mtl", optional=True)
    if not wanted and len(library.names) == 1 and set(names) == {None}:
        return [library.material(*library.names)] * len(names)
    warnings = library.files.warnings
    if library.names and set(names) == {None}:
        warnings.append("no face names a material with `usemtl`, and its MTL file has several, so it is white")
    if unknown := [name for name in dict.fromkeys(wanted) if name not in library.names]:
        if library.missing:
            warnings += library.missing
        else:
            listed = ", ".join(repr(name[:40]) for name in unknown[:5])
            warnings.append(f"no MTL file that it names has the material {listed}, so those faces are white")
    elif not wanted:
        warnings += library.missing
    return [library.material(name) if name is not None and name in library.names else MATTE for name in names]


def _polygons(numbers: ObjText, warnings: list[str]) -> Polygons:
    coloured, colors = numbers.vertices[:, 6] >= 6, None
    if coloured.all():
        colors = linear_colours(numbers.vertices[:, 3:6], warnings)
    elif coloured.any():
        colors = np.ones((len(coloured), 4), np.float32)
        colors[coloured] = linear_colours(numbers.vertices[coloured, 3:6], warnings)
    for column, rows in ((UV, numbers.uvs), (NORMAL, numbers.normals)):
        numbers.corners[numbers.corners[:, column] >= len(rows), column] = -1
    positions = numbers.vertices[:, :3].astype(np.float32)
    return Polygons(positions, colors, coloured, numbers.uvs, numbers.normals, numbers.corners, numbers.sizes)


def _names(groups: list[_Group], library: MaterialLibrary) -> list[str]:
    """Distinct names. They say the material only if the file has several."""
    seen: Counter[str] = Counter()
    names = []
    for name, material in reversed(groups):
        joined = "_".join(filter(None, (name, material if len(library.names) > 1 else None))) or "geometry"
        names.append(f"{joined}_{seen[joined]}" if seen[joined] else joined)
        seen[joined] += 1
    return names[::-1]
