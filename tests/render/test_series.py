"""Drawing only what has changed gives the pixels of drawing everything."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from toys import block, textured

from edithero_data import MeshError
from edithero_data.mesh import Material, Mesh, Node
from edithero_data.render import Rig, Series, edit_masks, get_renderer, slot_ids
from edithero_data.render.raster import renderer, visibility

CAMERAS = Rig((0, 0, 0), 5).cameras(61)[:2]
BLENDED = Material(alpha_mode="BLEND")
MATERIALS = [Material(), textured(0), textured(1), BLENDED, replace(BLENDED, base_color=(1, 0, 0, 0.5))]


def part(random):
    """Sizes and places repeat, so that faces often coincide."""
    size, at = random.choice([0.5, 1], 3), random.choice([-1, 0, 0.5, 1, 9], 3, p=[0.3, 0.3, 0.2, 0.17, 0.03])
    (box,) = block(size=tuple(size), at=tuple(at), material=MATERIALS[random.integers(len(MATERIALS))]).primitives
    if random.random() < 0.15:
        box = replace(box, colors=random.random((len(box.positions), 4)))
    if random.random() < 0.15:
        box = replace(box, faces=np.vstack([box.faces, np.roll(box.faces, 1, 1)]))
    return Node(str(random.integers(4)), (box,))


@given(st.integers(0, 10**6))
def test_a_series_and_edit_masks_equal_whole_drawings(seed):
    random = np.random.default_rng(seed)
    series, nodes = Series(get_renderer(), CAMERAS), [part(random) for _ in range(4)]
    for _ in range(4):
        nodes = [nodes[i] for i in random.permutation(len(nodes))[random.integers(2) :]] + [part(random)]
        mesh = Mesh(tuple(nodes[: len(nodes) - random.integers(2)]))
        images = series.render(mesh)
        np.testing.assert_array_equal(images, get_renderer().render(mesh, CAMERAS))
        images[:] = 7  # the caller's to change
        named = [number for number, node in enumerate(mesh.nodes) if node.name == "0"]
        masks = [np.isin(slot_ids(mesh, camera), named) for camera in CAMERAS]
        np.testing.assert_array_equal(edit_masks(mesh, mesh, ["0"], CAMERAS, dilation=0), masks)


def test_only_the_change_is_shaded(monkeypatch):
    shade, counts = renderer.shade, []
    monkeypatch.setattr(renderer, "shade", lambda *given: counts.append(given[1][-1, 1]) or shade(*given))
    series, host = Series(get_renderer(), CAMERAS[:1]), block(size=(3, 2, 3))
    series.render(Mesh((host,)))
    series.render(Mesh((host, block("knob", (0.2, 0.2, 0.2), (0, 1.1, 0)))))
    assert 0 < counts[1] < counts[0] / 5


def test_a_mesh_that_grows_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(visibility, "OVERDRAW", 1)
    series, nodes = Series(get_renderer(), CAMERAS), []
    with pytest.raises(MeshError, match="overlapping"):
        for step in range(60):
            nodes += [block(at=(2 * (step % 2) - 1 + (20 * step + k) / 1e4, 0, 0)) for k in range(20)]
            series.render(Mesh(tuple(nodes)))
    get_renderer().render(Mesh(tuple(nodes[:-20])), CAMERAS)  # so it was refused at the first step past the limit
    with pytest.raises(MeshError):
        get_renderer().render(Mesh(tuple(nodes)), CAMERAS)
