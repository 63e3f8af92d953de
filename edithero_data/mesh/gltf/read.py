"""Reads the default scene of a glTF or GLB file, at rest, into world coordinates."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.mesh import limits
from edithero_data.mesh.gltf import draco
from edithero_data.mesh.gltf.buffers import Data, Document, Json, Resolve, natural, normalized
from edithero_data.mesh.gltf.materials import MaterialReader, numbers
from edithero_data.mesh.model import IDENTITY, Mesh, Node, Primitive, unit

TRIANGLES, STRIP, FAN = 4, 5, 6
# A file that requires anything else might hold geometry that we would silently misread.
_UNDERSTOOD = (
    "KHR_draco_mesh_compression", "KHR_mesh_quantization", "EXT_meshopt_compression", "KHR_meshopt_compression",
    "EXT_mesh_gpu_instancing", "KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_", "EXT_lights_",
)  # fmt: skip
Attributes = dict[str, np.ndarray]


def read_gltf(data: Data, resolve: Resolve, all_vertices: bool = False) -> Mesh:
    """One node per mesh instance. Points and lines are left out."""
    try:
        return _Reader(Document(data, resolve), all_vertices).mesh()
    except KeyError as error:
        raise MeshError(f"not valid glTF: a missing or unknown {str(error)[:60]}") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise MeshError(f"not valid glTF: {str(error)[:120]}") from error


class _Reader:
    def __init__(self, document: Document, all_vertices: bool) -> None:
        self.document, self.all_vertices = document, all_vertices
        self.materials = MaterialReader(document)
        self.worlds: dict[int, np.ndarray] = {}
        self.decoded: dict[Any, list[tuple[Primitive, Attributes]]] = {}
        self.position_uses = Counter(
            spec["attributes"].get("POSITION")
            for mesh in document.json.get("meshes", ())
            for spec in mesh["primitives"]
        )
        for name in document.json.get("extensionsRequired", ()):
            if not name.startswith(_UNDERSTOOD):
                raise MeshError(f"it requires the glTF extension {name[:60]}, which is not supported")

    def mesh(self) -> Mesh:
        placed = list(self._walk())
        self._check_size([node for node, _, _ in placed])
        nodes = []
        triangles = vertices = 0
        for spec, world, parents in placed:
            name = str(spec.get("name") or self.document.item("meshes", spec["mesh"]).get("name") or "")
            local = self._primitives(spec)
            for instance in self._instances(spec) if local else ():
                # Declared counts were checked already; compressed data can hold more than it declares.
                triangles += sum(len(p.faces) for p, _ in local)
                vertices += sum(len(p.positions) for p, _ in local)
                limits.check("triangles", triangles, limits.TRIANGLES)
                limits.check("vertices", vertices, limits.VERTICES)
                if "skin" in spec and all("JOINTS_0" in attributes for _, attributes in local):
                    nodes.append(self._skinned(name, parents, local, spec["skin"]))  # glTF ignores its own transform
                else:
                    node = Node(name, tuple(p for p, _ in local), parents)
                    matrix = world if instance is IDENTITY else world @ instance
                    nodes.append(node if matrix is IDENTITY else node.transformed(matrix))
        return Mesh(tuple(nodes), tuple(dict.fromkeys(self.materials.warnings)))

    def _walk(self) -> Iterator[tuple[Json, np.ndarray, tuple[str, ...]]]:
        """The scene's nodes that hold a mesh, in file order, with world matrices and ancestors' names."""
        json = self.document.json
        if json.get("scenes"):
            roots = self.document.item("scenes", json.get("scene", 0)).get("nodes", [])
        else:
            children = {child for node in json.get("nodes", ()) for child in node.get("children", ())}
            roots = [index for index in range(len(json.get("nodes", ()))) if index not in children]
        stack: list[tuple[int, np.ndarray, tuple[str, ...]]] = [(root, IDENTITY, ()) for root in reversed(roots)]
        visits = len(stack)
        while stack:
            index, above, parents = stack.pop()
            spec = self.document.item("nodes", index)
            local = _local_matrix(spec)
            world = self.worlds[index] = above if local is IDENTITY else above @ local
            if "mesh" in spec:
                yield spec, world, parents
            if below := spec.get("children"):
                visits += len(below)
                limits.check("levels of nodes (or a cycle)", len(parents) + 2, limits.NODE_DEPTH)
                limits.check("nodes", visits, limits.PRIMITIVES)
                path = (*parents, str(spec.get("name", "")))
                stack += [(child, world, path) for child in reversed(below)]

    def _check_size(self, nodes: list[Json]) -> None:
        triangles = primitives = 0
        for node in nodes:
            counts = [self._count(index) for index in _instancing(node).values()]
            copies = max(counts, default=1)
            specs = self.document.item("meshes", node["mesh"])["primitives"]
            primitives += max(copies, 1) * len(specs)
            limits.check("primitives", primitives, limits.PRIMITIVES)
            for spec in specs:
                index, mode = spec.get("indices", spec["attributes"].get("POSITION")), spec.get("mode", TRIANGLES)
                if index is not None and mode in (TRIANGLES, STRIP, FAN):
                    triangles += copies * (self._count(index) // (3 if mode == TRIANGLES else 1))
        limits.check("triangles", triangles, limits.TRIANGLES)

    def _count(self, accessor: int) -> int:
        return natural(self.document.item("accessors", accessor)["count"])

    def _instances(self, node: Json) -> Iterator[np.ndarray]:
        columns = {
            name.lower(): self.document.accessor(index).tolist()
            for name, index in _instancing(node).items()
            if name in ("TRANSLATION", "ROTATION", "SCALE")
        }
        if not columns:
            yield IDENTITY
        for values in zip(*columns.values(), strict=True):
            yield _local_matrix(dict(zip(columns, values)))

    def _primitives(self, node: Json) -> list[tuple[Primitive, Attributes]]:
        mesh = self.document.item("meshes", node["mesh"])
        weights = tuple(node.get("weights") or mesh.get("weights") or ())
        key = node["mesh"], weights
        if key not in self.decoded:
            self.decoded[key] = [
                primitive
                for spec in mesh["primitives"]
                if spec.get("mode", TRIANGLES) in (TRIANGLES, STRIP, FAN) and "POSITION" in spec["attributes"]
                if (primitive := self._primitive(spec, weights)) is not None
            ]
        return self.decoded[key]

    def _primitive(self, spec: Json, weights: tuple[float, ...]) -> tuple[Primitive, Attributes] | None:
        faces, attributes = self._arrays(spec)
        count = len(attributes["POSITION"])
        if not len(faces):
            return None
        if faces.dtype.kind not in "iu" or faces.max() >= count or (faces.dtype.kind == "i" and faces.min() < 0):
            raise MeshError("not valid glTF: a triangle refers to a vertex that does not exist")
        if faces.dtype == np.uint32:
            faces = faces.view(np.int32)  # they are in range, so no copy is needed
        for weight, target in zip(weights, spec.get("targets", ())):
            for name in ("POSITION", "NORMAL"):
                if weight and name in target and name in attributes:
                    self.document.spend(12 * count)
                    attributes[name] = attributes[name] + float(weight) * self.document.accessor(target[name], count)
        for name, values in attributes.items():
            widths = _WIDTHS.get(name.partition("_")[0])
            if widths and (len(values) != count or values.shape[1] not in widths):
                raise MeshError(f"not valid glTF: the attribute {name[:30]} has the wrong size")
        if self.position_uses[spec["attributes"]["POSITION"]] > 1 and count > faces.size and not self.all_vertices:
            # Primitives that share one large vertex array keep only their own vertices.
            used, inverse = np.unique(faces, return_inverse=True)
            faces, attributes = inverse.reshape(-1, 3), {name: values[used] for name, values in attributes.items()}
        uvs: list[np.ndarray] = []
        while f"TEXCOORD_{len(uvs)}" in attributes:
            uvs.append(attributes[f"TEXCOORD_{len(uvs)}"])
        colors = attributes.get("COLOR_0")
        if colors is not None:
            colors = normalized(colors)
            colors = colors if colors.shape[1] == 4 else np.column_stack([colors, np.ones(len(colors), np.float32)])
        self.document.spend(4 * sum(values.size for values in attributes.values()))
        material = self.materials.material(spec.get("material"))
        primitive = Primitive(attributes["POSITION"], faces, material, attributes.get("NORMAL"), tuple(uvs), colors)
        return primitive, attributes

    def _arrays(self, spec: Json) -> tuple[np.ndarray, Attributes]:
        """(F, 3) faces and the attributes that we use."""
        wanted = {name: index for name, index in spec["attributes"].items() if name.partition("_")[0] in _WIDTHS}
        attributes, faces = {}, None
        if packed := spec.get("extensions", {}).get("KHR_draco_mesh_compression"):
            faces, decoded = draco.decode(bytes(self.document.view(packed["bufferView"])))
            for name in wanted.keys() & packed["attributes"].keys():
                values = decoded[packed["attributes"][name]]
                scaled = self.document.item("accessors", wanted.pop(name)).get("normalized")
                attributes[name] = normalized(values) if scaled else values
        attributes.update({name: self.document.accessor(index) for name, index in wanted.items()})
        if faces is None:
            indexed = "indices" in spec
            order = self.document.accessor(spec["indices"])[:, 0] if indexed else np.arange(len(attributes["POSITION"]))
            faces = _triangles(order, spec.get("mode", TRIANGLES))
        return faces, attributes

    def _skinned(self, name: str, parents: tuple[str, ...], local: list, index: int) -> Node:
        skin = self.document.item("skins", index)
        self.document.spend(1000 * len(skin["joints"]))
        matrices = np.array([self._joint_world(joint) for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            binds = self.document.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
            matrices = matrices @ binds[: len(matrices)].transpose(0, 2, 1)
        names = tuple(str(self.document.item("nodes", joint).get("name", "")) for joint in skin["joints"])
        for primitive, attributes in local:
            self.document.spend(96 * len(primitive.positions) * len(attributes))
        return Node(name, tuple(_skin(p, attributes, matrices) for p, attributes in local), parents, names)

    def _joint_world(self, index: int) -> np.ndarray:
        if index not in self.worlds:  # a skeleton kept outside the scene
            nodes = self.document.json["nodes"]
            self.document.spend(100 * len(nodes))
            parent = {child: i for i, node in enumerate(nodes) for child in node.get("children", ())}
            line = [index]
            while line[-1] in parent and line[-1] not in self.worlds:
                line.append(parent[line[-1]])
                limits.check("levels of nodes (or a cycle)", len(line), limits.NODE_DEPTH)
            world = IDENTITY
            for joint in reversed(line):
                world = self.worlds.setdefault(joint, world @ _local_matrix(self.document.item("nodes", joint)))
        return self.worlds[index]


_WIDTHS = {"POSITION": (3,), "NORMAL": (3,), "TEXCOORD": (2,), "COLOR": (3, 4), "JOINTS": (4,), "WEIGHTS": (4,)}


def _instancing(node: Json) -> Json:
    attributes: Json = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    return attributes


def _triangles(order: np.ndarray, mode: int) -> np.ndarray:
    if mode == TRIANGLES:
        return order[: len(order) // 3 * 3].reshape(-1, 3)
    i = np.arange(max(len(order) - 2, 0))
    corners = (i, i + 1 + i % 2, i + 2 - i % 2) if mode == STRIP else (i + 1, i + 2, 0 * i)
    return order[np.column_stack(corners)]


def _local_matrix(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(numbers(node["matrix"], 16)).reshape(4, 4).T
    if not ("translation" in node or "rotation" in node or "scale" in node):
        return IDENTITY
    x, y, z, w = numbers(node.get("rotation", (0, 0, 0, 1)), 4)
    sx, sy, sz = numbers(node.get("scale", (1, 1, 1)), 3)
    tx, ty, tz = numbers(node.get("translation", (0, 0, 0)), 3)
    k = 2 / (x * x + y * y + z * z + w * w or 1)
    return np.array(
        [
            [(1 - k * (y * y + z * z)) * sx, k * (x * y - z * w) * sy, k * (x * z + y * w) * sz, tx],
            [k * (x * y + z * w) * sx, (1 - k * (x * x + z * z)) * sy, k * (y * z - x * w) * sz, ty],
            [k * (x * z - y * w) * sx, k * (y * z + x * w) * sy, (1 - k * (x * x + y * y)) * sz, tz],
            [0, 0, 0, 1],
        ]
    )


def _skin(primitive: Primitive, attributes: Attributes, matrices: np.ndarray) -> Primitive:
    """Linear blend skinning by the (J, 4, 4) joint matrices."""
    sets = [name[7:] for name in sorted(attributes) if name.startswith("JOINTS_")]
    weights = np.hstack([attributes[f"WEIGHTS_{n}"] for n in sets]).astype(np.float64)
    # Exporters leave any number in a joint that has no weight.
    joints = np.where(weights != 0, np.hstack([attributes[f"JOINTS_{n}"] for n in sets]), 0).astype(np.intp)
    weights[weights.sum(1) == 0, 0] = 1
    weights /= weights.sum(1, keepdims=True)
    blend = np.zeros((len(weights), 3, 4))
    for column in range(weights.shape[1]):
        blend += weights[:, column, None, None] * matrices[joints[:, column], :3]
    linear = blend[:, :, :3]
    normals = primitive.normals
    return replace(
        primitive,
        positions=np.einsum("vij,vj->vi", linear, primitive.positions) + blend[:, :, 3],
        normals=None if normals is None else unit(np.einsum("vij,vj->vi", linear, normals)),
        faces=primitive.faces[:, ::-1] if np.linalg.det(linear[0]) < 0 else primitive.faces,
        joints=joints[np.arange(len(joints)), weights.argmax(1)].astype(np.int32),
    )
