"""The interface that every renderer has, and the way to get one by name."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.mesh import Mesh
from edithero_data.render.cameras import Camera

RENDERERS = ("raster", "pyrender", "cycles")


class Renderer(Protocol):
    """Renderers can be pickled, and called from several threads."""

    @property
    def id(self) -> str:
        """Changes whenever the pixels could, and names the light."""

    def render(self, mesh: Mesh, cameras: Sequence[Camera]) -> np.ndarray:
        """(N, H, W, 4) uint8 sRGB with straight alpha, on a transparent background."""


def get_renderer(name: str = "raster", hdri: PathLike | None = None) -> Renderer:
    """Get a renderer by name, or a quick error if it cannot run here.

    Args:
        name: "raster", which needs nothing more, "pyrender" or "cycles".
        hdri: The environment map that lights Cycles. The other renderers have their own light.

    Returns:
        An object whose `render(mesh, cameras)` gives (N, H, W, 4) uint8 RGBA pictures.

    Example:
        >>> pictures = get_renderer().render(mesh, Rig.around([mesh]).cameras())
    """
    check_choice("renderer", name, RENDERERS)
    if name == "cycles":
        from edithero_data.render.cycles import CyclesRenderer

        return CyclesRenderer(hdri)
    if hdri is not None:
        raise EditHeroError(f"The {name} renderer has its own light. Use --hdri only with --renderer cycles.")
    if name == "pyrender":
        from edithero_data.render.opengl import PyrenderRenderer

        return PyrenderRenderer()
    from edithero_data.render.raster.renderer import RasterRenderer

    return RasterRenderer()
