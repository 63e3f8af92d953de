"""Where an edit shows: its masks, and the cameras that show every edit of a chain best."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from edithero_data.mesh import Mesh
from edithero_data.render.cameras import Camera, Rig
from edithero_data.render.raster.renderer import shown

SEARCH_STEP = 15  # degrees between the azimuths tried
SEARCH_SIZE = 140  # pixels
SEARCH_PREFERENCE = 1.1  # how much more another azimuth must show to displace the default


def edit_masks(
    before: Mesh, after: Mesh, slots: Collection[str], cameras: Sequence[Camera], dilation: int = 1
) -> np.ndarray:
    """Find the pixels in which an edit shows.

    Args:
        before, after: The states on either side of the edit.
        slots: The names of the nodes that it changes.
        cameras: N cameras of one size.
        dilation: How many pixels to grow the masks by.

    Returns:
        (N, H, W) bool: true where the nearest surface is in one of those slots, in either state.

    Example:
        >>> masks = edit_masks(before, after, ["lid"], Rig.around([before, after]).cameras())
    """
    return grow(_shown(before, slots, cameras) | _shown(after, slots, cameras), dilation)


def grow(masks: np.ndarray, pixels: int = 1) -> np.ndarray:
    """(..., H, W) bool masks, grown in the 8-neighbourhood."""
    masks = masks.copy()
    for _ in range(pixels):
        for lines in (masks, masks.swapaxes(-1, -2)):
            held = lines.copy(order="K")
            lines[..., 1:] |= held[..., :-1]
            lines[..., :-1] |= held[..., 1:]
    return masks


def search_camera(states: Sequence[Mesh], named: Sequence[Sequence[str]]) -> Rig:
    """Choose a chain's cameras, so that view 0 shows the most of the least visible edit.

    Args:
        states: The host, and then the state after each turn.
        named: For each turn, the slots that it names. An edit that no azimuth shows does not take part.

    Returns:
        A rig around all the states.

    Example:
        >>> cameras = search_camera([before, after], [["lid"]]).cameras()
    """
    rig = Rig.around(states)
    azimuths = [(rig.start_az + turn) % 360 for turn in sorted(range(-180, 180, SEARCH_STEP), key=abs)]
    cameras = [rig.camera(azimuth, size=SEARCH_SIZE) for azimuth in azimuths]
    areas = [edit_masks(*edit, cameras, dilation=0).sum((1, 2)) for edit in zip(states, states[1:], named)]
    visible = [area for area in areas if area.any()]
    if not visible:
        return rig
    least = np.min(visible, 0).astype(float)
    least[0] *= SEARCH_PREFERENCE
    return replace(rig, start_az=azimuths[least.argmax()])


def _shown(mesh: Mesh, slots: Collection[str], cameras: Sequence[Camera]) -> np.ndarray:
    return shown(mesh, [number for number, node in enumerate(mesh.nodes) if node.name in slots], cameras)
