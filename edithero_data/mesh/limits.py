"""The largest inputs we read. Each is well above what real methods produce, and is checked before the work."""

from edithero_data.core.errors import MeshError

FILE_BYTES = 1 << 30
UNPACKED_BYTES = 2 << 30  # all arrays and side files of one model
DECODER_SECONDS = 60
TRIANGLES = 20_000_000  # after instancing
VERTICES = 3 * TRIANGLES
PRIMITIVES = 100_000  # after instancing
STORED_PIXELS = 16384 * 16384  # of one texture in its file
TEXTURE_PIXELS = 8192 * 8192  # of one texture as it is drawn; a larger one is reduced to fit
MODEL_PIXELS = 4 * TEXTURE_PIXELS
DECODED_BYTES = 512 << 20  # of decoded textures kept between uses, in one process
EAR_TESTS = 200_000_000  # to triangulate concave polygons: about a second, or one polygon of 20,000 corners
NODE_DEPTH = 1_000
SUBMISSION_FILES = 2_000_000
EXPANSION = 1_000  # size over compressed size, of a zip member or a meshopt buffer

MORE_MEMORY = "Use fewer workers, or give the job more memory."


def check(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise MeshError(f"too many {what}: {amount:,}, and the limit is {limit:,}")
