"""Cameras and renderers. Names load on first use, so that opening a dataset does not import Numba."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edithero_data.render.cameras import Camera, Rig
    from edithero_data.render.images import over_white, thumbnail, to_png
    from edithero_data.render.masks import edit_masks, search_camera
    from edithero_data.render.raster import Buffers, buffers, slot_ids
    from edithero_data.render.renderers import RENDERERS, Renderer, get_renderer

__all__ = ["RENDERERS", "Buffers", "Camera", "Renderer", "Rig", "buffers", "edit_masks", "get_renderer"]
__all__ += ["over_white", "search_camera", "slot_ids", "thumbnail", "to_png"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in ("cameras", "renderers", "raster", "images", "masks"):
            if name in vars(module := importlib.import_module(f"{__name__}.{home}")):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
