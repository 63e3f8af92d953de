"""Repaints nodes from the target image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture
from edithero_data.mesh.material import CLAMP
from edithero_data.mesh.srgb import DECODE, linear_to_srgb
from edithero_data.render import Camera
from edithero_data.rollout.match.view import Light, View

MATTE = Material(metallic=0.0, roughness=0.8, double_sided=True)
MAX_TEXELS = 256
REACH = 2.5  # texels over which a seen colour spreads
_TILE_AXES = np.array([(2, 1), (0, 2), (0, 1)])  # across and down the tile of faces that look along X, Y and Z


def repaint(
    mesh: Mesh, numbers: Sequence[int], camera: Camera, target: np.ndarray, where: np.ndarray, light: Light
) -> Mesh:
    """Give nodes the colours that `target` shows in the (H, W) mask `where`, with the shading divided out.

    Colours are projected along the three axes, so the far side of a part gets the pattern of its near side. What no
    projection reaches gets the median colour.
    """
    blank = {number: _plain(mesh.nodes[number], MATTE) for number in numbers}
    view = View(_with(mesh, blank), camera)
    usable = where & (target[..., 3] == 255)
    rows, columns = np.nonzero(usable & np.isin(view.buffers.slot, numbers))
    if not len(rows):
        return mesh
    slots, normals = view.buffers.slot[rows, columns], view.buffers.normal[rows, columns]
    shading = DECODE[view.picture[rows, columns, :3]] * light.gain(normals)
    colours = 255 * linear_to_srgb((DECODE[target[rows, columns, :3]] / shading.clip(0.02)).clip(0, 1))
    padded = np.pad(np.where(usable, view.buffers.slot, -1), 1)
    steps = (0, 1), (2, 1), (1, 0), (1, 2)
    inner = np.all([padded[rows + down, columns + across] == slots for down, across in steps], 0)
    inner |= inner.sum() < 10  # edge pixels are mixed with their neighbours, but a thin part has no others
    usual, points = _median(colours[inner]), view.points(rows, columns)
    texel = float(np.median(view.buffers.depth[rows, columns])) / camera.focal
    painted = {}
    for number, node in blank.items():
        own = inner & (slots == number)
        painted[number] = _textured(node, points[own], normals[own], colours[own], usual, texel)
    return _with(mesh, painted)


def _with(mesh: Mesh, nodes: dict[int, Node]) -> Mesh:
    return Mesh(tuple(nodes.get(number, node) for number, node in enumerate(mesh.nodes)))


def _plain(node: Node, material: Material) -> Node:
    return Node(node.name, tuple(replace(p, material=material, uvs=(), colors=None) for p in node.primitives))


def _median(colours: np.ndarray) -> np.ndarray:
    """The colour with the least mean distance to (N, 3) others, by Weiszfeld's iteration."""
    colours = colours[:: len(colours) // 1000 + 1]
    centre: np.ndarray = colours.mean(0)
    for _ in range(10):
        centre = np.average(colours, 0, 1 / (1 + np.linalg.norm(colours - centre, axis=1)))
    return centre


def _textured(
    node: Node, points: np.ndarray, normals: np.ndarray, colours: np.ndarray, usual: np.ndarray, texel: float
) -> Node:
    """Three square tiles side by side, one for each axis."""
    side = float(np.ptp(node.bounds, axis=0).max()) or texel
    size = int(np.clip(side / texel, 4, MAX_TEXELS))
    scale = (size - 2) / side  # a margin keeps the tiles from bleeding into each other

    def place(positions: np.ndarray, axes: np.ndarray) -> np.ndarray:
        flat = 1 + scale * np.take_along_axis(positions - node.bounds[0], _TILE_AXES[axes], 1)
        return flat.clip(0, size - 0.01) + np.outer(axes, (size, 0))

    x, y = place(points, np.abs(normals).argmax(1)).astype(int).T
    cells = y * 3 * size + x
    counts = np.bincount(cells, minlength=3 * size * size).reshape(size, -1)
    atlas = np.empty((*counts.shape, 3), np.uint8)
    atlas[:] = usual.round()
    if len(cells):
        sums = np.stack([np.bincount(cells, channel, counts.size) for channel in colours.T], 1)
        distance, (row, column) = ndimage.distance_transform_edt(counts == 0, return_indices=True)
        near = distance <= REACH
        source = row[near] * 3 * size + column[near]
        atlas[near] = (sums[source] / counts.ravel()[source, None]).round()
    material = replace(
        MATTE, base_color_texture=Texture(Image.from_pixels(atlas, compress_level=1), wrap=(CLAMP, CLAMP))
    )

    def mapped(piece: Primitive) -> Primitive:
        corners = piece.positions[piece.faces]
        axes = np.abs(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])).argmax(1)
        split = piece.reindexed(piece.faces.ravel(), np.arange(piece.faces.size).reshape(-1, 3))
        return replace(split, material=material, uvs=(place(split.positions, axes.repeat(3)) / (3 * size, size),))

    return Node(node.name, tuple(map(mapped, node.primitives)))
