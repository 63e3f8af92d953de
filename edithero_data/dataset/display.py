"""Pictures of states and chains, for contact sheets."""

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain
from edithero_data.render.cameras import VIEWS, Camera
from edithero_data.render.raster.renderer import RasterRenderer


def view_camera(chain: Chain, view: int, size: int) -> Camera:
    """One of the chain's cameras, `size` pixels square."""
    if not 0 <= view < VIEWS:
        raise EditHeroError(f"There are views 0 to {VIEWS - 1}, not {view}.")
    return chain.camera.cameras(size)[view]


def chain_pictures(chain: Chain, view: int = 0, size: int = 256) -> list[np.ndarray]:
    """Every state from the host on, as (size, size, 4) uint8 RGBA."""
    camera = view_camera(chain, view, size)
    return [RasterRenderer().render(state.mesh, [camera])[0] for state in chain.states()]
