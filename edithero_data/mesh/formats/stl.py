"""STL, through trimesh. It holds geometry only."""

import io

from trimesh.exchange.stl import load_stl

from edithero_data.core.errors import MeshError
from edithero_data.mesh.gltf.buffers import Data
from edithero_data.mesh.material import MATTE
from edithero_data.mesh.model import Mesh, Node, Primitive


def read_stl(data: Data) -> Mesh:
    """One node for each solid."""
    try:
        loaded = load_stl(io.BytesIO(data))
        solids = loaded.get("geometry", {"": loaded})
        nodes = [Node(str(name), (Primitive(s["vertices"], s["faces"], MATTE),)) for name, s in solids.items()]
    except MemoryError:
        raise
    except Exception as error:  # trimesh raises whatever its parsing trips over
        raise MeshError(f"not a valid STL file, or a truncated one ({str(error)[:100]})") from error
    if not nodes:
        raise MeshError("it holds no triangles, or is truncated")
    return Mesh(tuple(node for node in nodes if node.triangle_count))
