"""The page's pictures, drawn by the renderer that scoring uses."""

from collections.abc import Callable

import numpy as np

from edithero_data import render
from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain
from edithero_data.engine.materials import FINISHES
from edithero_data.engine.plan import Plan
from edithero_data.mesh import Image, Mesh, Node
from edithero_data.render.cameras import Camera

OUTLINE = (255, 0, 170, 255)  # a colour that models seldom have


def draw_turn(
    chain: Chain, turn: int, after: bool, azimuth: float, elevation: float, zoom: float, outline: bool, size: int
) -> bytes:
    """A PNG of the state before or after a turn. Zooming in moves towards the edit; `outline` rings the edited part."""
    if not (abs(azimuth) < 1e6 and abs(elevation) <= 90 and 0.5 <= zoom <= 8 and 16 <= size <= 1024):
        raise EditHeroError("The view is out of range.")
    slots = chain.turns[turn - 1].slots
    states = chain.state(turn - 1).mesh, chain.state(turn).mesh
    edited = Mesh(tuple(node for state in states for node in state.nodes if node.name in slots))
    rig, focus = chain.camera, edited.bounds.mean(0)
    target = focus + (np.array(rig.target) - focus) / max(zoom, 1) ** 2
    camera = Camera.orbit(target, rig.frame_diag * rig.distance / zoom, azimuth, elevation, size)
    image = render.get_renderer().render(states[after], [camera])[0]
    if outline:
        inner, outer = (render.edit_masks(states[after], Mesh(()), slots, [camera], grown)[0] for grown in (1, 3))
        image[outer & ~inner] = OUTLINE
    return render.to_png(image)


def draw_candidate(chain: Chain, turn: int, index: int, load_part: Callable[[str], Node]) -> Image:
    """One of a turn's other candidates: a part, or a swatch of a finish."""
    choices = Plan.of(chain).steps[turn - 1].alternatives
    if not 0 <= index < len(choices):
        raise EditHeroError(f"Turn {turn} has no candidate {index}.")
    if not choices[index].parts:
        return FINISHES[choices[index].finish].image(0)
    return Image(render.thumbnail(Mesh((load_part(choices[index].parts[0]),))))
