"""A picture of what an output did: what was required and done, required and missed, and changed unasked."""

import numpy as np

from edithero_data.geometry.voxels import CELLS, Grid, to_dense
from edithero_data.render.cameras import Camera
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import required_changes

# Blue, vermilion and yellow differ in lightness as well as hue.
KINDS = {"required and done": "#0072b2", "required and missed": "#d55e00", "changed without being asked": "#f0d030"}
_COLORS = np.array([list(bytes.fromhex(color[1:])) for color in KINDS.values()], np.float32)
DONE, MISSED, UNASKED = range(3)
NOTHING = -1


def changed_cells(truth: Truth, turn: int, output: np.ndarray, previous: np.ndarray) -> list[np.ndarray]:
    """The cells of each of KINDS. They are the ones that IF, edit precision and CC_prev count."""
    added, removed = required_changes(truth, turn)
    required = (added & ~previous) | (removed & previous)
    changed = output ^ previous
    wrong = (output ^ truth["cells"][turn]) | ~truth["edit"][turn]
    return [required & changed, required & ~changed, changed & wrong & ~required]


def recolored_pixels(output: np.ndarray, previous: np.ndarray, target: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(H, W) kinds for a retexture, which requires no cell. A named pixel is done if half its error is gone."""
    left, needed = (np.abs(image.astype(np.int16) - target).sum(-1) for image in (output, previous))
    kinds = np.where(mask & (needed > 12), np.where(2 * left <= needed, DONE, MISSED), NOTHING)
    kinds[~mask & (np.abs(output.astype(np.int16) - previous).sum(-1) > 48)] = UNASKED
    return kinds


def draw_overlay(
    picture: np.ndarray, cells: list[np.ndarray], grid: Grid, camera: Camera, pixels: np.ndarray | None = None
) -> np.ndarray:
    """RGBA: cells drawn through a grey copy of the output's `picture`, so that hidden ones show too.

    What was required is drawn over what was not, which would otherwise bury it when a method remakes everything.
    """
    overlay = np.empty_like(picture)
    overlay[..., :3] = 165 + picture[..., 1:2] // 3
    overlay[..., 3] = picture[..., 3] // 4 * 3
    flat = overlay.reshape(-1, 4)
    _splat(flat, {UNASKED: cells[UNASKED]}, grid, camera)
    if pixels is not None:
        marked = pixels != NOTHING
        overlay[marked, :3] = _COLORS[pixels[marked]] * (0.8 + picture[marked, 1:2] / 1275)
        overlay[marked, 3] = 255
    _splat(flat, {DONE: cells[DONE], MISSED: cells[MISSED]}, grid, camera)
    return overlay


def _splat(flat: np.ndarray, cells: dict[int, np.ndarray], grid: Grid, camera: Camera) -> None:
    """Paint each cell as a square on (pixels, 4) `flat`. The nearest wins, and farther ones are darker."""
    found = {kind: np.flatnonzero(to_dense(some)) for kind, some in cells.items() if some.any()}
    if not found:
        return
    kinds = np.repeat(list(found), [len(indices) for indices in found.values()])
    centres = np.column_stack(np.unravel_index(np.concatenate(list(found.values())), (CELLS,) * 3)) + 0.5
    u, v, depth = camera.project(grid.origin + centres * grid.pitch).T
    order = np.argsort(depth, kind="stable")
    order = order[depth[order] > grid.pitch]
    if not len(order):
        return
    side = int(np.ceil(1.15 * camera.focal * grid.pitch / np.median(depth[order])))
    x, y = (np.rint(axis[order] - side / 2).astype(np.int64) for axis in (u, v))
    inside = np.flatnonzero((np.minimum(x, y) >= 0) & (np.maximum(x, y) <= camera.size - side))
    corners = np.full(camera.size**2, len(order))
    np.minimum.at(corners, y[inside] * camera.size + x[inside], inside)
    nearest = corners.reshape(camera.size, camera.size)
    for lines in (nearest, nearest.T):  # grow each corner into its square
        for _ in range(side - 1):
            np.minimum(lines[1:], lines[:-1], out=lines[1:])
    shade = 1 - 0.3 * (depth[order] - depth[order[0]]) / max(np.ptp(depth[order]), 16 * grid.pitch)
    colors = np.column_stack([_COLORS[kinds[order]] * shade[:, None], np.full(len(order), 255)]).astype(np.uint8)
    painted = np.flatnonzero(corners < len(order))
    flat[painted] = colors[corners[painted]]
