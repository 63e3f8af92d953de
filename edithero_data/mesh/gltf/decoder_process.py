"""The functions that `decoders` calls in its helper process."""

import sys
from typing import Any


def draco(data: bytes) -> tuple[Any, dict[int, Any]]:
    """(F, 3) faces, and each attribute's values by its id."""
    import DracoPy

    mesh = DracoPy.decode(data)
    return mesh.faces, {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}


def meshopt(data: bytes, count: int, stride: int, mode: str, filter: str) -> bytes:
    """The bytes of one buffer view."""
    if sys.version_info >= (3, 11):
        import meshopt as binding

        return bytes(binding.decode_gltf_buffer(data, count, stride, mode, filter).tobytes())
    else:
        import meshoptimizer as binding
        import numpy as np

        if mode != "ATTRIBUTES":
            decode = {"TRIANGLES": binding.decode_index_buffer, "INDICES": binding.decode_index_sequence}[mode]
            return bytes(decode(count, 4, data).astype(f"<u{stride}").tobytes())
        rows = binding.decode_vertex_buffer(count, stride, data, np.dtype(("u1", stride)))
        if filter != "NONE":
            name = {"OCTAHEDRAL": "oct", "QUATERNION": "quat", "EXPONENTIAL": "exp"}[filter]
            rows = getattr(binding, f"decode_filter_{name}")(rows, count, stride)
        return bytes(rows.tobytes())


def limit_memory(memory: int) -> None:
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (memory if hard < 0 else min(memory, hard), hard))
