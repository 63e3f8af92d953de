"""Pictures of states and chains, for notebooks and contact sheets."""

import base64

import numpy as np
from markupsafe import Markup

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import FAMILIES, Chain, State
from edithero_data.mesh import Image
from edithero_data.render.cameras import VIEWS, Camera
from edithero_data.render.images import over_white, to_png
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


def caption(chain: Chain, turn: int) -> str:
    return f"{turn}. {chain.turns[turn - 1].instruction}" if turn else "Start"


def state_png(state: State) -> bytes:
    """The four views side by side."""
    return to_png(over_white(np.hstack(list(RasterRenderer().render(state.mesh, state.chain.camera.cameras(256))))))


def chain_html(chain: Chain) -> str:
    """Each state over its instruction. Styles are inline, since notebooks drop style sheets."""
    tile = Markup(
        '<div style="display:inline-block;width:170px;margin:4px;vertical-align:top;font-size:12px">'
        '<img alt="" width="170" src="data:image/webp;base64,{}"><br>{}</div>'
    )
    tiles = [
        tile.format(base64.b64encode(Image.from_pixels(picture, "WEBP").data).decode(), caption(chain, turn))
        for turn, picture in enumerate(chain_pictures(chain))
    ]
    page = Markup("<div><p><b>{}</b>: {} turns, {}</p>{}</div>")
    return str(page.format(chain.id, len(chain), FAMILIES.get(chain.family, chain.family), Markup().join(tiles)))
