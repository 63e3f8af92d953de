import io
import json

import numpy as np
import PIL.Image
import pytest
from toys import block, cli, toy_dataset

from edithero_data.dataset.rendering import render_chain
from edithero_data.mesh import Image, Mesh, to_glb
from edithero_data.render import Camera, edit_masks, get_renderer, to_png

ID = "X/toy0_s0"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return toy_dataset(tmp_path_factory.mktemp("render") / "data", 1, ops=("add", "remove"))


def test_rows_hold_every_view_and_mask(dataset):
    chain = dataset[ID]
    rows, cameras, meshes = render_chain(chain), chain.camera.cameras(), [state.mesh for state in chain.states()]
    assert [(row.turn, row.view, row.mask is None) for row in rows] == [
        (t, v, t == 0) for t in range(3) for v in range(4)
    ]
    assert {row.renderer for row in rows} == {get_renderer().id}
    np.testing.assert_array_equal(
        [Image(row.image).pixels for row in rows[8:]], get_renderer().render(meshes[2], cameras)
    )
    masks = edit_masks(meshes[1], meshes[2], chain.turns[1].slots, cameras)
    np.testing.assert_array_equal([Image(row.mask).pixels[..., 0] > 0 for row in rows[8:]], masks)


def test_a_state_and_its_file_give_the_same_pictures(dataset, tmp_path):
    (tmp_path / "state.glb").write_bytes(dataset[ID].state(1).to_glb())
    common = "render", ID, "--data", dataset.folder, "--size", 64, "--out", tmp_path / "out"
    assert "Wrote 8 images" in cli(*common, "--turn", 1).output
    assert "Wrote 4 images" in cli(*common, "--mesh", tmp_path / "state.glb").output
    for name in ("view0_cond.png", "view3_heldout.png", "views.json"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "out/turn01" / name).read_bytes()
    cameras = json.loads((tmp_path / "out/views.json").read_text())["cameras"]
    assert tuple(map(Camera.from_json, cameras)) == dataset[ID].camera.cameras(64)
    assert "Wrote 20 images" in cli(*common).output


def test_a_mesh_alone_is_framed_and_one_out_of_view_is_reported(dataset, tmp_path):
    (tmp_path / "far.glb").write_bytes(to_glb(Mesh((block(at=(0, 900, 0)),))))
    common = "--mesh", tmp_path / "far.glb", "--size", 32, "--white", "--out", tmp_path / "out"
    assert "Nothing shows" in cli("render", ID, "--data", dataset.folder, *common).output
    assert "Nothing shows" not in cli("render", *common).output
    image = Image((tmp_path / "out/view0_cond.png").read_bytes()).pixels
    assert (image[0, 0] == 255).all() and image[16, 16, 0] < 255


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "Name a chain"), ((ID, "--turn", 9), "turns 0 to 2"), ((ID, "--turn", 1, "--mesh", "a.glb"), "not both")],
)
def test_wrong_requests_write_nothing(dataset, tmp_path, arguments, message):
    result = cli("render", *arguments, "--data", dataset.folder, "--out", tmp_path / "out")
    assert result.exit_code == 1 and message in result.output and not (tmp_path / "out").exists()


@pytest.mark.parametrize("shape", [(1, 1), (5, 13), (1, 1, 3), (7, 9, 3), (9, 7, 4)])
def test_pillow_reads_back_every_kind_of_png(shape):
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for picture in (values, values.swapaxes(0, 1), *([values > 127, values.T > 127] if len(shape) == 2 else [])):
        PIL.Image.open(io.BytesIO(to_png(picture))).verify()
        np.testing.assert_array_equal(PIL.Image.open(io.BytesIO(to_png(picture))), picture, strict=True)
