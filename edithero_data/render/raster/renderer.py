"""The default renderer, and the depth, normal and slot buffers. It needs no GL, and is the same on every machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh import Mesh, Primitive
from edithero_data.render.cameras import Camera
from edithero_data.render.raster import fragments
from edithero_data.render.raster.packing import PackedMesh, pack
from edithero_data.render.raster.shading import shade
from edithero_data.render.raster.surface import find_normals
from edithero_data.render.raster.visibility import (
    COLUMN,
    LAYERS,
    MAX_SIZE,
    STRIP_SHIFT,
    Visibility,
    Window,
    camera_frame,
    project,
    rasterize,
)

_BATCH = 2048  # columns of samples that are shaded at a time, so that their fragments stay in the processor's cache


@dataclass(frozen=True)
class RasterRenderer:
    """Four samples per pixel, under a soft studio light that turns with the camera."""

    id: str = "raster-1"  # a test pins the pixels to this number: raise it whenever they change

    def render(self, mesh: Mesh, cameras: Sequence[Camera]) -> np.ndarray:
        images = blank_images(cameras)
        draw(mesh, cameras, images)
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
    seen = _centres(packed, camera)
    return _slots(packed, seen.image(seen.triangles[0]))


def shown(mesh: Mesh, nodes: Sequence[int], cameras: Sequence[Camera]) -> np.ndarray:
    """`np.isin(slot_ids(mesh, camera), nodes)` for each camera, but cheaper: only their surroundings are drawn."""
    masks = np.zeros((len(cameras), cameras[0].size, cameras[0].size), bool)
    windows = windows_around([p for node in nodes for p in mesh.nodes[node].primitives], cameras)
    if all(left >= right or top >= bottom for left, top, right, bottom in windows):
        return masks
    packed, named = pack(mesh), np.zeros(len(mesh.nodes), bool)
    named[list(nodes)] = True
    named = np.append(named.take(packed.slot), False)  # by face, and then for the background
    for mask, camera, window in zip(masks, cameras, windows):
        left, top, right, bottom = window
        seen = _centres(packed, camera, window)
        strips = seen.triangles[0, top // COLUMN : math.ceil(bottom / COLUMN), left * COLUMN : right * COLUMN]
        rows = named.take(strips).reshape(len(strips), right - left, COLUMN).swapaxes(1, 2)
        mask[top:bottom, left:right] = rows.reshape(len(strips) * COLUMN, right - left)[top % COLUMN :][: bottom - top]
    return masks


def windows_around(primitives: Sequence[Primitive], cameras: Sequence[Camera]) -> list[Window]:
    """For each camera, a part of the picture that holds every pixel in which the primitives can show."""
    points = [primitive.positions for primitive in primitives if len(primitive.faces)]
    if not points:
        return [(0, 0, 0, 0)] * len(cameras)
    positions = np.concatenate(points)
    return [_window_around(positions, camera) for camera in cameras]


def _window_around(positions: np.ndarray, camera: Camera) -> Window:
    screen, behind = project(positions, camera)
    x, y = np.ascontiguousarray(screen[:, :2].T)
    reach = np.array([x.min() - 1, y.min() - 1, x.max() + 2, y.max() + 2])
    if behind or not np.isfinite(reach).all():
        return 0, 0, camera.size, camera.size
    left, top, right, bottom = reach.clip(0, camera.size).astype(int).tolist()
    return left, top, right, bottom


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
    seen = _centres(packed, camera)
    triangles, nearness = seen.image(seen.triangles[0]), seen.image(seen.nearness[0])
    y, x = np.nonzero(triangles >= 0)
    spots = (y << fragments.Y_SHIFT | x << fragments.X_SHIFT | 15).astype(np.int32)
    normals = np.empty((len(spots), 4), np.float32)
    find_normals(triangles[y, x], spots, packed.faces, packed.vertices, _lens(camera), normals)
    depth = np.full((camera.size, camera.size), np.inf, np.float32)
    normal = np.zeros((*depth.shape, 3), np.float32)
    depth[y, x], normal[y, x] = 1 / nearness[y, x], normals[:, :3] @ camera_frame(camera)[:3]
    return Buffers(depth, normal, _slots(packed, triangles))


def _centres(packed: PackedMesh, camera: Camera, window: Window | None = None) -> Visibility:
    every_face = np.arange(len(packed.faces), dtype=np.int32)
    return rasterize(packed.positions, packed.faces, every_face, every_face[:0], camera, 1, window)


def _slots(packed: PackedMesh, triangles: np.ndarray) -> np.ndarray:
    return np.append(packed.slot, np.int32(-1)).take(triangles)


def _lens(camera: Camera) -> np.ndarray:
    """The camera, as the shading kernels take it."""
    return np.append(camera_frame(camera), [1 / float(camera.focal), camera.size / 2])


def draw(mesh: Mesh, cameras: Sequence[Camera], images: np.ndarray, windows: Sequence[Window] = ()) -> int:
    """Draw on blank images, or anew in a window of each. Returns the most samples that a view had to test."""
    packed, most = pack(mesh), 0
    looks = packed.looks
    pyramids, addresses = looks.pyramids()
    for camera, image, window in zip_longest(cameras, images, windows):
        if window:
            left, top, right, bottom = window
            if left >= right or top >= bottom:
                continue
            top, bottom = top // 4 * 4, -(-bottom // 4) * 4  # whole strips
            image[top:bottom, left:right], window = 0, (left, top, right, bottom)
        seen = rasterize(packed.positions, packed.faces, looks.opaque, looks.translucent, camera, 4, window)
        names = seen.columns()
        if window:
            x, y = names % MAX_SIZE, 4 * (names >> STRIP_SHIFT)
            names = names[(left <= x) & (x < right) & (top <= y) & (y < bottom)]
        _paint(packed, addresses, seen, names, _lens(camera), image)
        most = max(most, seen.samples)
    del pyramids  # they had to live as long as their addresses were in use
    return most


def _paint(
    packed: PackedMesh, addresses: np.ndarray, seen: Visibility, names: np.ndarray, lens: np.ndarray, image: np.ndarray
) -> None:
    """Colour the pixels of the named columns."""
    looks = packed.looks
    if len(looks.translucent):
        split, composite, step = fragments.split_layers, fragments.composite_layers, _BATCH // (1 + LAYERS)
    else:
        split, composite, step = fragments.split_opaque, fragments.composite_opaque, _BATCH
    room = (_BATCH + 1) * COLUMN
    triangles, spots, order = np.empty((3, room), np.int32)
    colors, groups = np.empty((room, 4), np.float32), np.zeros((len(looks.factors) + 1, 2), np.int32)
    order[:], counters = np.arange(room, dtype=np.int32), np.zeros(len(looks.factors), np.int32)
    for start in range(0, len(names), step):
        count = split(names[start : start + step], seen.triangles, seen.counts, triangles, spots)
        if len(counters) > 1:
            used = groups[: fragments.group(triangles[:count], packed.material, counters, order, groups)]
        else:
            used, groups[0, 1] = groups[:1], count
        surface = triangles, spots, packed.faces, packed.vertices, lens
        shade(order, used, *surface, packed.colored, packed.smooth, looks.factors, looks.samplers, addresses, colors)
        composite(spots[:count], colors, image.view("<i4")[..., 0])
