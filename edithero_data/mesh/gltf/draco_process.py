"""The functions that `draco` calls in its helper process."""

import sys
from typing import Any


def limit_memory(size: int) -> bool:
    """Whether `size` bytes are now the limit. If not, the machine sets a lower one, or there is none."""
    if sys.platform != "linux":
        return False
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if 0 <= soft < size:
        return False
    resource.setrlimit(resource.RLIMIT_AS, (size, hard))
    return True


def decode(data: bytes) -> tuple[Any, dict[int, Any]]:
    import DracoPy

    mesh = DracoPy.decode(data)
    return mesh.faces, {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
