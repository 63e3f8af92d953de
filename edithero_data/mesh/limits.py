"""The largest inputs we read. Each is well above what real methods produce, and is checked before the work."""

from edithero_data.core.errors import MeshError

FILE_BYTES = 1 << 30
TRIANGLES = 20_000_000  # after instancing
VERTICES = 3 * TRIANGLES
PRIMITIVES = 100_000  # after instancing
TEXTURE_PIXELS = 8192 * 8192
NODE_DEPTH = 1_000
ZIP_EXPANSION = 1_000  # a member's size over its compressed size


def check(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise MeshError(f"too many {what}: {amount:,}, and the limit is {limit:,}")
