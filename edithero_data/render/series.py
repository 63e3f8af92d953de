"""Draws meshes that are mostly alike, such as the states of a chain, by drawing again only what has changed."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xxhash

from edithero_data.mesh import Material, Mesh, Primitive
from edithero_data.render.cameras import Camera
from edithero_data.render.raster.packing import ALPHA_MODE, pack
from edithero_data.render.raster.renderer import RasterRenderer, blank_images, draw, windows_around
from edithero_data.render.raster.visibility import sample_budget
from edithero_data.render.renderers import Renderer

_Content = tuple[Material, int]  # a primitive's material, and a hash of its arrays


@dataclass(frozen=True)
class _Drawing:
    mesh: Mesh
    contents: list[_Content]  # by primitive
    images: np.ndarray
    samples: int  # no view of the whole mesh tests more than this


class Series:
    """Gives the very pixels that `renderer.render(mesh, cameras)` does, faster if a mesh is like one of the last two.

    Only the default renderer gains, because it draws no shadows: a change shows in its own pixels alone.

    Args:
        renderer: What draws the meshes.
        cameras: The views, all of one size.

    Example:
        >>> series = Series(get_renderer(), chain.camera.cameras())
        >>> pictures = [series.render(state.mesh) for state in chain.states()]
    """

    def __init__(self, renderer: Renderer, cameras: Sequence[Camera]) -> None:
        self._renderer, self._cameras = renderer, cameras
        self._last: deque[_Drawing] = deque(maxlen=2)  # scoring draws outputs and true states in turn

    def render(self, mesh: Mesh) -> np.ndarray:
        """(N, H, W, 4) uint8 RGBA. Several threads may call it."""
        if not isinstance(self._renderer, RasterRenderer):
            return self._renderer.render(mesh, self._cameras)
        contents = [_content(primitive) for primitive in mesh.primitives]
        options = [
            (old, changed) for old in self._last.copy() if (changed := _changes(old, mesh, contents)) is not None
        ]
        images, samples = None, 0
        if options:
            old, changed = min(options, key=lambda option: sum(len(primitive.faces) for primitive in option[1]))
            images, windows = old.images.copy(), windows_around(changed, self._cameras)
            samples = old.samples + draw(mesh, self._cameras, images, windows)
        # Near the limit, only a whole drawing can tell whether the mesh is past it.
        if images is None or samples > sample_budget(self._cameras[0].size) // 2:
            images = blank_images(self._cameras)
            samples = draw(mesh, self._cameras, images)
        self._last.append(_Drawing(mesh, contents, images, samples))
        return images.copy()


def _content(primitive: Primitive) -> _Content:
    digest = xxhash.xxh3_128()
    for array in (primitive.positions, primitive.faces, primitive.normals, primitive.colors, *primitive.uvs):
        digest.update(b"-;" if array is None else b"%d;" % array.size)
        digest.update(b"" if array is None else array.reshape(-1).data)
    return primitive.material, digest.intdigest()


def _changes(old: _Drawing, mesh: Mesh, contents: list[_Content]) -> list[Primitive] | None:
    """The primitives that only one of the meshes has. None unless there are others, and those look the same in both."""
    had, has = Counter(old.contents), Counter(contents)
    kept = {content for content in has if has[content] == had[content]}
    if not kept:
        return None
    before, after = pack(old.mesh), pack(mesh)
    modes = [dict(zip(packed.materials, packed.looks.factors[:, ALPHA_MODE])) for packed in (before, after)]
    if before.colored != after.colored or any(modes[0][material] != modes[1][material] for material, _ in kept):
        return None
    both = zip([*old.mesh.primitives, *mesh.primitives], [*old.contents, *contents])
    return [primitive for primitive, content in both if content not in kept] + before.unranked + after.unranked
