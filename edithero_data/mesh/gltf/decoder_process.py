"""The program that `decoders` starts: pickled requests in, decoded arrays out."""

import os
import pickle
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


def serve(memory: int) -> None:
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (memory if hard < 0 else min(memory, hard), hard))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a decoder prints must not land among the replies
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        codec, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = None, (draco if codec == "draco" else meshopt)(*arguments)
        except Exception as error:
            reply = "ImportError" if isinstance(error, ImportError) else "invalid", str(error)  # type: ignore
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
