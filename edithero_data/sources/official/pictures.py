"""The release's renders and mask pictures. They are optional, so a damaged one costs only its state's pictures."""

import io

import numpy as np
import PIL.Image

from edithero_data.dataset.records import Render
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER

VIEW_FILES = ("view0_cond.png", "view1_heldout.png", "view2_heldout.png", "view3_heldout.png")


def read_renders(images: dict[str, bytes], masks: dict[str, bytes], turns: int, warnings: list[str]) -> list[Render]:
    """From a chain's files, by their names in its folders. A state keeps all four views or none."""
    if not images:
        if any(name.endswith(".png") for name in masks):
            warnings.append("it has mask pictures but no renders to store them with")
        return []
    renders = []
    for turn in range(turns + 1):
        names = [f"turn{turn:02d}/{view}" for view in VIEW_FILES]
        if bad := [name for name in names if not _is_whole(images.get(name, b""))]:
            fault = "is not a whole PNG" if bad[0] in images else "is missing"
            warnings.append(f"the render {bad[0]} {fault}, so that state has none")
            continue
        for view, name in enumerate(names):
            mask = masks.get(mask_name := name.replace("/", "/edit_"))
            if mask is not None and not _is_whole(mask):
                warnings.append(f"the mask picture {mask_name} is not a whole PNG, and was left out")
                mask = None
            renders.append(Render(turn, view, images[name], mask, OFFICIAL_RENDERER))
    return renders


def channel(png: bytes, mode: str) -> np.ndarray:
    """(H, W) uint8: the last channel in a Pillow mode, so alpha for "RGBA" and grey for "L"."""
    image = PIL.Image.open(io.BytesIO(png)).convert(mode)
    return np.asarray(image.getchannel(mode[-1]))


def _is_whole(data: bytes) -> bool:
    try:
        PIL.Image.open(io.BytesIO(data), formats=["PNG"]).verify()  # the checksums
        PIL.Image.open(io.BytesIO(data)).load()
    except (OSError, SyntaxError, ValueError, IndexError, PIL.Image.DecompressionBombError):
        return False
    return True
