"""The largest inputs we read. Each is well above what real methods produce, and is checked before the work."""

from edithero_data.core.errors import MeshError

FILE_BYTES = 1 << 30
UNPACKED_BYTES = 2 << 30  # all arrays and side files of one model
DECODER_SECONDS = 60
TRIANGLES = 20_000_000  # after instancing
VERTICES = 3 * TRIANGLES
PRIMITIVES = 100_000  # after instancing
TEXTURE_PIXELS = 8192 * 8192
MODEL_PIXELS = 4 * TEXTURE_PIXELS
NODE_DEPTH = 1_000
SUBMISSION_FILES = 2_000_000
EXPANSION = 1_000  # size over compressed size, of a zip member or a meshopt buffer


def check(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise MeshError(f"too many {what}: {amount:,}, and the limit is {limit:,}")
