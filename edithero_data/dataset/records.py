"""Rows of the `parts` and `renders` configs."""

from dataclasses import dataclass
from typing import Any

from edithero_data.core.errors import MeshError
from edithero_data.dataset.splits import Shape, shape_signature
from edithero_data.mesh import Node, parse_mesh, to_glb
from edithero_data.mesh.gltf.own import read_own_glb


@dataclass(frozen=True, repr=False)
class Part:
    """A self-contained piece of geometry with its textures. Make one with `Part.of`."""

    id: str  # Node.digest
    glb: bytes
    size: tuple[float, ...]  # sides of its box, in its own units
    triangles: int
    shape: Shape
    kind: str = "library"  # as its source object has it; "derived" for a retextured or already posed copy
    name: str | None = None
    caption: str | None = None
    category: str | None = None
    source: str | None = None  # the source object; None if unknown
    author: str | None = None
    license: str | None = None
    thumbnail: bytes | None = None  # PNG; the writer draws one if there is none

    def __repr__(self) -> str:
        return f"Part({self.id!r}, name={self.name!r}, source={self.source!r})"

    @classmethod
    def of(cls, node: Node, **labels: Any) -> "Part":
        """`labels` are the optional fields above."""
        if not node.triangle_count:
            raise MeshError(f"The part {node.name!r} has no triangles.")
        glb = to_glb(Node("part", node.primitives))
        if parse_mesh(glb, verbatim=True).nodes[0].digest != node.digest:  # the general reader checks more
            raise MeshError(f"The part {node.name!r} does not survive being stored as a GLB.")
        size = tuple((node.bounds[1] - node.bounds[0]).tolist())
        return cls(node.digest, glb, size, node.triangle_count, shape_signature(node), **labels)


def parse_part(glb: bytes) -> Node:
    return read_own_glb(glb)


@dataclass(frozen=True, repr=False)
class Render:
    """One view of one state."""

    turn: int
    view: int
    image: bytes  # RGBA PNG
    mask: bytes | None  # PNG, above 0 where the turn edits; None for turn 0
    renderer: str

    def __repr__(self) -> str:
        return f"Render(turn={self.turn}, view={self.view}, renderer={self.renderer!r})"
