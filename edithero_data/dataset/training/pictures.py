"""The pictures of an edit."""

import io
from collections.abc import Sequence

import numpy as np
import PIL.Image

from edithero_data.dataset.chain import Listing
from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import Mesh
from edithero_data.render import Camera, Rig, edit_masks, get_renderer
from edithero_data.render.cameras import VIEWS


def view_cameras(rig: Rig, count: int, size: int) -> list[Camera]:
    """The chain's four views, then further ones that spread evenly from 20° below to 70° above the model."""
    further = [
        rig.camera(rig.start_az + 137.508 * n, 90 * (0.7549 * n % 1) - 20, size) for n in range(1, count - VIEWS + 1)
    ]
    return [*rig.cameras(size)[:count], *further]


def edit_pictures(
    dataset: Dataset, chain: Listing, turn: int, states: Sequence[Mesh], cameras: Sequence[Camera]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(V, S, S, 4) uint8 pictures of the two `states`, and (V, S, S) bool masks. What is not stored is drawn."""
    stored, size = dataset.edit_renders(chain.id, turn), cameras[0].size
    images = np.empty((2, len(cameras), size, size, 4), np.uint8)
    masks = np.empty((len(cameras), size, size), bool)
    for view, camera in enumerate(cameras):
        for pictures, mesh, renders in zip(images, states, stored):
            if view in renders:
                pictures[view] = _decoded(renders[view].image, "RGBA", size)
            else:
                pictures[view] = get_renderer().render(mesh, [camera])[0]
        if view in stored[1] and (mask := stored[1][view].mask):
            masks[view] = _decoded(mask, "L", size) > 0
        else:
            masks[view] = edit_masks(states[0], states[1], chain.turns[turn - 1].slots, [camera])[0]
    return images[0], images[1], masks


def _decoded(png: bytes, mode: str, size: int) -> np.ndarray:
    picture = PIL.Image.open(io.BytesIO(png), formats=["PNG"]).convert(mode)
    smooth = mode == "RGBA" and size > picture.width  # averaging would enlarge a picture into uneven blocks
    return np.array(picture.resize((size, size), PIL.Image.Resampling.BICUBIC if smooth else PIL.Image.Resampling.BOX))
