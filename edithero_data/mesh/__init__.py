"""Meshes and materials, and the files that hold them."""

from edithero_data.mesh.convert import MeshLike, as_mesh
from edithero_data.mesh.files import MESH_SUFFIXES, parse_mesh, read_mesh
from edithero_data.mesh.gltf.write import to_glb
from edithero_data.mesh.image import Image
from edithero_data.mesh.material import Material, Texture
from edithero_data.mesh.model import Mesh, Node, Primitive

__all__ = ["MESH_SUFFIXES", "Image", "Material", "Mesh", "MeshLike", "Node", "Primitive", "Texture"]
__all__ += ["as_mesh", "parse_mesh", "read_mesh", "to_glb"]
