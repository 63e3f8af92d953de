"""The default renderer, and the depth, normal and slot buffers. It needs no GL, and is the same on every machine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh import Material, Mesh
from edithero_data.render.cameras import Camera
from edithero_data.render.raster.fragments import TRIANGLE, composite, gather
from edithero_data.render.raster.packing import Maps, PackedMesh, pack
from edithero_data.render.raster.shading import shade
from edithero_data.render.raster.visibility import MAX_SIZE, Visibility, rasterize

_BATCH = 8192  # fragments shaded at a time, so that they stay in the processor's cache
_NO_FACES = np.empty(0, np.int32)


@dataclass(frozen=True)
class RasterRenderer:
    """Four samples per pixel, under a soft studio light that turns with the camera."""

    id: str = "raster-1"  # a test pins the pixels to this number: raise it whenever they change

    def render(self, mesh: Mesh, cameras: Sequence[Camera]) -> np.ndarray:
        packed = pack(mesh)
        images = blank_images(cameras)
        for camera, image in zip(cameras, images):
            _draw(packed, camera, image)
        return images


@dataclass(frozen=True)
class Buffers:
    """The nearest surface at each pixel's centre, however transparent it is."""

    depth: np.ndarray  # (H, W) float32 along the camera's axis; infinite on the background
    normal: np.ndarray  # (H, W, 3) float32 unit vectors in the mesh's frame, on the camera's side; 0 on the background
    slot: np.ndarray  # (H, W) int32 index into mesh.nodes; -1 on the background


def blank_images(cameras: Sequence[Camera]) -> np.ndarray:
    """(N, H, W, 4) transparent images for cameras of one size."""
    sizes = {camera.size for camera in cameras}
    if len(sizes) != 1 or not 1 <= min(sizes) <= MAX_SIZE:
        raise EditHeroError(f"Give cameras of one size, from 1 to {MAX_SIZE} pixels, not of sizes {sorted(sizes)}.")
    return np.zeros((len(cameras), min(sizes), min(sizes), 4), np.uint8)


def slot_ids(mesh: Mesh, camera: Camera) -> np.ndarray:
    """`buffers(mesh, camera).slot` alone, which is several times cheaper."""
    packed = pack(mesh)
    return _slots(packed, _centres(packed, camera))


def buffers(mesh: Mesh, camera: Camera) -> Buffers:
    """Find the depth, normal and slot of the nearest surface at each pixel.

    Args:
        mesh: What to draw. Its textures are not decoded.
        camera: The view.

    Returns:
        Three arrays of the camera's size.

    Example:
        >>> depth = buffers(mesh, Rig.around([mesh]).cameras()[0]).depth
    """
    packed = pack(mesh)
    samples = _centres(packed, camera)
    triangles, nearness = samples.image(samples.triangles[0]), samples.image(samples.nearness[0])
    y, x = np.nonzero(triangles >= 0)
    fragments = np.column_stack([x, y, triangles[y, x], np.full_like(x, 15)]).astype(np.int32)
    colors = np.empty((len(fragments), 4), np.float32)
    _shade(packed, camera, samples, fragments, np.arange(len(fragments)), None, colors)
    depth = np.full((camera.size, camera.size), np.inf, np.float32)
    normal = np.zeros((*depth.shape, 3), np.float32)
    depth[y, x], normal[y, x] = 1 / nearness[y, x], colors[:, :3] @ samples.frame[:3]
    return Buffers(depth, normal, _slots(packed, samples))


def _centres(packed: PackedMesh, camera: Camera) -> Visibility:
    return rasterize(packed.positions, packed.faces, np.arange(len(packed.faces), dtype=np.int32), _NO_FACES, camera, 1)


def _slots(packed: PackedMesh, samples: Visibility) -> np.ndarray:
    return np.append(packed.slot, np.int32(-1)).take(samples.image(samples.triangles[0]))


def _draw(packed: PackedMesh, camera: Camera, image: np.ndarray) -> None:
    looks = packed.looks
    samples = rasterize(packed.positions, packed.faces, looks.opaque, looks.translucent, camera, 4)
    triangles = samples.triangles if len(looks.translucent) else samples.triangles[:1]
    room = np.empty((_BATCH + triangles[:, 0].size, 4), np.int32)
    colors = np.empty(room.shape, np.float32)
    strip = 0
    while strip < len(samples.extents):
        count, strip = gather(triangles, samples.counts, samples.extents, strip, room)
        fragments = room[:count]
        if len(looks.maps) == 1:
            _shade(packed, camera, samples, fragments, np.arange(count), looks.maps[0], colors)
        else:
            groups = looks.maps_of.take(fragments[:, TRIANGLE])
            for group in np.flatnonzero(np.bincount(groups)):
                _shade(packed, camera, samples, fragments, np.flatnonzero(groups == group), looks.maps[group], colors)
        composite(fragments, colors, image)


def _shade(
    packed: PackedMesh,
    camera: Camera,
    samples: Visibility,
    fragments: np.ndarray,
    picked: np.ndarray,
    maps: Maps | None,
    colors: np.ndarray,
) -> None:
    """Without `maps` it writes normals, and decodes no image."""
    factors = packed.looks.factors if maps else np.zeros((len(packed.materials), 16))
    used = maps or Maps.of(Material())
    shade(
        fragments,
        picked,
        samples.view,
        samples.frame,
        float(camera.focal),
        camera.size / 2,
        packed.faces,
        packed.attributes,
        packed.colored,
        packed.material,
        factors,
        used.samplers,
        used.pyramids.texels,
        used.pyramids.levels,
        maps is None,
        colors,
    )
