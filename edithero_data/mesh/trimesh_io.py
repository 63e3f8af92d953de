"""OBJ, PLY and STL through trimesh, and states as trimesh scenes."""

import io
import re
from typing import Any

import numpy as np
import PIL.Image
import trimesh

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits
from edithero_data.mesh.gltf.buffers import Resolve
from edithero_data.mesh.gltf.materials import missing_texture
from edithero_data.mesh.gltf.write import to_glb
from edithero_data.mesh.material import Image, Material, Texture
from edithero_data.mesh.model import Mesh, Node, Primitive
from edithero_data.mesh.srgb import srgb_to_linear

_MATTE = Material(metallic=0.0)  # these formats have no notion of metal


def to_trimesh(mesh: Mesh) -> Any:
    """A `trimesh.Scene`, with vertices and faces in our order."""
    return trimesh.load_scene(io.BytesIO(to_glb(mesh)), file_type="glb", process=False)


class _SideFiles(dict[str, bytes]):
    """A trimesh resolver that remembers what went wrong, because trimesh swallows it."""

    def __init__(self, resolve: Resolve) -> None:
        self.resolve = resolve
        self.warnings: list[str] = []
        self.refusal: MeshError | None = None

    def __missing__(self, name: str) -> bytes:
        try:
            self[name] = bytes(self.resolve(name))
        except FileNotFoundError:
            self.warnings.append(missing_texture(name))
            raise
        except MeshError as error:
            self.refusal = error
            raise
        return self[name]

    get = dict.__getitem__  # type: ignore[assignment]


def read_with_trimesh(data: bytes, suffix: str, resolve: Resolve) -> Mesh:
    """Vertex and face colours are taken as sRGB and `Kd` as linear, as Blender does."""
    files = _SideFiles(resolve)
    try:
        if suffix == ".obj":
            data = _plain_obj(data)
        # Splitting a PLY's vertices at UV seams scrambles its vertex colours, so it is done only where it is needed.
        per_corner = b" texcoord" in data[:4096]
        load = trimesh.exchange.load.mesh_loaders[suffix[1:]]
        loaded = load(io.BytesIO(data), resolver=files, split_objects=True, fix_texture=per_corner)
        if files.refusal:
            raise files.refusal
        _check_complete(data, suffix, loaded)
        pieces = loaded.get("geometry", {"": loaded})
        nodes = [
            Node(str(name), (_primitive(piece, files),))
            for name, piece in pieces.items()
            if piece.get("faces") is not None and len(piece["faces"])
        ]
    except MeshError:
        raise
    except Exception as error:  # trimesh raises whatever its parsing trips over
        raise MeshError(f"not a valid {suffix[1:].upper()} file, or a truncated one ({str(error)[:100]})") from error
    mesh = Mesh(tuple(nodes), tuple(dict.fromkeys(files.warnings)))
    limits.check("triangles", mesh.triangle_count, limits.TRIANGLES)
    return mesh


def _plain_obj(data: bytes) -> bytes:
    """Rewrite what trimesh silently misreads: indented or tabbed lines, comments, and relative indices."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\\\n", " ").replace("\t", " ")
    text = re.sub(r"\n +| +#.*|\n#.*", lambda match: "\n" if match[0][0] == "\n" else "", "\n" + text)
    if re.search(r"\nf [^\n-]*-", text):
        seen = {"v": 0, "vt": 0, "vn": 0}
        lines = text.split("\n")
        for number, line in enumerate(lines):
            kind, _, rest = line.partition(" ")
            if kind in seen:
                seen[kind] += 1
            elif kind == "f":
                corners = [zip(corner.split("/"), seen.values()) for corner in rest.split()]
                absolute = [[str(n + 1 + int(i)) if i.startswith("-") else i for i, n in c] for c in corners]
                lines[number] = "f " + " ".join("/".join(corner) for corner in absolute)
        text = "\n".join(lines)
    if broken := re.search(r"\n(f(?: +\S+){0,2} *$|f .*(?<= )0\b|v(?: +\S+){0,2} *$)", text, re.MULTILINE):
        raise MeshError(f"the line {broken[1][:40]!r} is not a whole face or vertex; the file may be truncated")
    return text.encode()


def _check_complete(data: bytes, suffix: str, loaded: dict[str, Any]) -> None:
    """trimesh returns whatever it got from a text file that stops early."""
    if suffix == ".ply" and re.search(rb"format\s+ascii", data[:100]):
        header, _, body = data.partition(b"end_header")
        declared = sum(map(int, re.findall(rb"element\s+\S+\s+(\d+)", header)))
        if body.strip().count(b"\n") + 1 < declared:
            raise MeshError("truncated: it has fewer rows than its header says")
    if suffix == ".stl" and "geometry" in loaded and not loaded["geometry"]:
        raise MeshError("it holds no triangles, or is truncated")


def _primitive(piece: dict[str, Any], files: _SideFiles) -> Primitive:
    positions, faces = np.asarray(piece["vertices"]), piece["faces"]
    face_colors = piece.get("face_colors")
    if not (isinstance(faces, np.ndarray) and faces.ndim == 2 and faces.shape[1] == 3):
        faces = trimesh.geometry.triangulate_quads(faces)  # in the order that trimesh has put the face colours in
    if positions.shape[1:] != (3,) or faces.min() < 0 or faces.max() >= len(positions):
        raise MeshError("a face refers to a vertex that does not exist; the file may be truncated")

    def per_vertex(values: Any, *widths: int) -> np.ndarray | None:
        return np.asarray(values) if np.shape(values) in [(len(positions), width) for width in widths] else None

    visual = piece.get("visual")
    uv = per_vertex(getattr(visual, "uv", None), 2, 3)
    primitive = Primitive(
        positions,
        faces,
        _material(getattr(visual, "material", None), files),
        per_vertex(piece.get("vertex_normals"), 3),
        () if uv is None else (np.column_stack([uv[:, 0], 1 - uv[:, 1]]),),
        _linear(per_vertex(piece.get("vertex_colors"), 3, 4)),
    )
    if primitive.colors is None and face_colors is not None and np.shape(face_colors)[:1] == (len(faces),):
        split = primitive.reindexed(faces.ravel(), np.arange(faces.size).reshape(-1, 3))
        colors = _linear(np.repeat(face_colors, 3, axis=0))
        return Primitive(split.positions, split.faces, split.material, split.normals, split.uvs, colors)
    return primitive


def _linear(colors: np.ndarray | None) -> np.ndarray | None:
    if colors is None:
        return None
    scaled = colors / (255 if colors.dtype.kind in "iu" or colors.max() > 1.5 else 1)
    return np.column_stack([srgb_to_linear(scaled[:, :3]), np.ones(len(colors))])


def _material(material: Any, files: _SideFiles) -> Material:
    picture = getattr(material, "image", None)
    stream = getattr(picture, "fp", None)  # trimesh's stand-in for "no texture" was never a file
    if isinstance(picture, PIL.Image.Image) and isinstance(stream, io.BytesIO):
        image = Image(stream.getvalue())
        if picture.format not in ("PNG", "JPEG", "WEBP"):  # the only ones that glTF can hold
            image = Image.from_pixels(image.pixels)
        return Material(metallic=0.0, base_color_texture=Texture(image))
    for name, data in files.items():
        if not name.lower().endswith(".mtl") and not _is_image(data):
            files.warnings.append(f"the file {name} is not an image; the material's plain colour is used")
    diffuse = getattr(material, "kwargs", {}).get("kd")
    if diffuse is None or not np.isfinite(diffuse).all():
        return _MATTE
    red, green, blue = np.resize(diffuse, 3).tolist()
    return Material(base_color=(red, green, blue, 1.0), metallic=0.0)


def _is_image(data: bytes) -> bool:
    try:
        PIL.Image.open(io.BytesIO(data)).close()
    except (OSError, ValueError):
        return False
    return True
