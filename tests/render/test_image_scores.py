import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from skimage.color import rgb2lab
from skimage.metrics import structural_similarity
from toys import block, oracle, sloppy, submit, toy_chain, toy_dataset

import edithero_data
from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.mesh import Image, Material, Mesh, Texture
from edithero_data.render import edit_masks, get_renderer, over_white
from edithero_data.render.series import Series
from edithero_data.scoring.keys import IMAGE_KEYS
from edithero_data.scoring.metrics import pixels
from edithero_data.scoring.metrics.images import ImageScorer
from edithero_data.scoring.metrics.ssim import ssim_loss
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.settings import Settings

SMALL = Settings(protocol=replace(PROTOCOL, image_size=140))
RETEXTURE = 2


@pytest.fixture(scope="module")
def chain():
    return toy_chain("toy", 0)[0]


def score(chain, output, previous=None, kept=1.0, turn=RETEXTURE):
    return ImageScorer(chain, SMALL, Cache(None)).score(turn, output, previous or oracle(chain, turn - 1), kept)


def painted(mesh, slot, change):
    def paint(node):
        return replace(node, primitives=tuple(replace(p, material=change(p.material)) for p in node.primitives))

    return Mesh(tuple(paint(node) if node.name == slot else node for node in mesh.nodes))


def tint(*color):
    return lambda material: replace(material, base_color=(*color, 1))


def stock_ssim(a, b):
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 2}
    return structural_similarity(a / 255, b / 255, full=True, **options)[1].mean(2)


@given(
    st.integers(0, 10**6), st.integers(11, 60), st.integers(11, 60), st.sampled_from([0, 0.002, 0.05, 1]), st.booleans()
)
def test_ssim_equals_scikit_image(seed, height, width, share, near_white):
    random = np.random.default_rng(seed)
    a, other = random.integers(250 * near_white, 256, (2, height, width, 4), np.uint8)
    b = np.where(random.random((height, width, 1)) < share, other, a)
    mask = random.random((height, width)) < 0.3
    loss = 1 - stock_ssim(over_white(a), over_white(b))
    inside, outside = ssim_loss(pixels.as_views(a), pixels.as_views(b), mask, 11, 1.5)
    np.testing.assert_allclose(
        [inside / mask.sum(), outside / (~mask).sum()], [loss[mask].mean(), loss[~mask].mean()], atol=1e-5
    )


def test_colour_distances_equal_scikit_image():
    pairs = np.random.default_rng(0).integers(0, 256, (500, 2, 1, 1, 4), np.uint8) | np.uint8([0, 0, 0, 255])
    pairs[:100, ..., :3] //= 8  # where the cube root bends most
    for pair in pairs:
        (a, b), lab = pixels.as_views(pair), rgb2lab(pair[..., :3])
        assert pixels.color_gaps(a, a, b, np.ones((1, 1), bool))[0] == pytest.approx(
            np.linalg.norm(lab[0] - lab[1]), abs=0.005
        )


def test_every_key_equals_a_plain_reading_of_the_protocol(chain):
    cameras, slot = chain.camera.cameras(140), chain.turns[RETEXTURE - 1].slots[0]
    states = [oracle(chain, turn) for turn in range(3)]
    previous = painted(sloppy(chain, 1), "tower0", tint(1, 0.6, 1))
    output = painted(painted(sloppy(chain, 2), slot, tint(0.9, 1, 1)), "slab", tint(0.8, 0.85, 0.8))
    renders = [get_renderer().render(mesh, cameras) for mesh in (*states, previous, output)]
    (start, old, truth, before, ours), covered = map(over_white, renders), [image[..., 3] > 0 for image in renders]
    first, masks = (edit_masks(states[t], states[t + 1], chain.turns[t].slots, cameras) for t in (0, 1))

    def gap(a, b):
        return np.linalg.norm(rgb2lab(a) - rgb2lab(b), axis=-1)

    def change(a, b):
        return np.abs(a / 255 - b / 255)[masks].mean()

    left = np.where(covered[2] & ~covered[4], np.maximum(gap(ours, truth), gap(before, truth)), gap(ours, truth))
    expected = {
        "change_ratio": change(ours, before) / change(truth, old),
        "AF": 0.8 * (1 - left[masks].mean() / gap(before, truth)[masks].mean()),
        "AC_prev": (gap(ours, before) <= 5)[(covered[3] | covered[4]) & ~masks].mean(),
        "AC_0": (gap(ours, start) <= 5)[(covered[0] | covered[4]) & ~(first | masks)].mean(),
    }
    assert all(0.05 < value < 0.99 for key, value in expected.items() if key != "change_ratio")
    squared, similar = ((ours / 255 - truth / 255) ** 2).mean(-1), list(map(stock_ssim, ours, truth))
    for region, where in (("", masks | True), ("_edit", masks), ("_unchanged", ~masks)):
        for suffix, views in (("", range(4)), ("_cond", [0]), ("_heldout", [1, 2, 3])):
            expected["psnr" + region + suffix] = np.mean([-10 * np.log10(squared[v][where[v]].mean()) for v in views])
            expected["ssim" + region + suffix] = np.mean([similar[v][where[v]].mean() for v in views])
    found = score(chain, output, previous, 0.8)
    assert set(found) == set(IMAGE_KEYS)
    for key, value in expected.items():
        assert found[key] == pytest.approx(value, abs=1e-3 if key.startswith("AC") else 1e-4), key


def test_the_oracle_and_the_no_op(chain):
    perfect, idle = (ImageScorer(chain, SMALL, Cache(None)) for _ in range(2))
    for turn, edit in enumerate(chain.turns, 1):
        best = perfect.score(turn, oracle(chain, turn), oracle(chain, turn - 1), 1.0)
        assert {best[key] for key in best if "psnr" in key} == {60} and {
            best[key] for key in best if "ssim" in key
        } == {1}
        assert perfect.oracle(turn) == {key: best[key] for key in ("AF", "AC_prev", "AC_0")}
        assert best["AC_prev"] > 0.9
        nothing = idle.score(turn, oracle(chain, 0), oracle(chain, 0), 1.0)
        assert nothing["AC_prev"] == nothing["AC_0"] == 1
        found = [row[key] for row in (best, nothing) for key in ("AF", "change_ratio")]
        assert found == ([1, 1, 0, 0] if edit.op == "retexture" else [None] * 4)


def test_af_ranks_colours_and_punishes_deletion(chain):
    truth, slot = oracle(chain, RETEXTURE), chain.turns[RETEXTURE - 1].slots[0]
    nearly, wrong = (score(chain, painted(truth, slot, tint(*color)))["AF"] for color in ((0.9, 1, 0.9), (0.2, 1, 0.1)))
    assert nearly > 0.8 and wrong < nearly - 0.3
    deleted = Mesh(tuple(node for node in truth.nodes if node.name != slot))
    assert score(chain, deleted, kept=0.0)["AF"] == score(chain, deleted, deleted, kept=None)["AF"] == 0
    assert score(chain, truth, deleted, kept=None)["AF"] == 1  # it restored a part that it had lost
    assert score(chain, truth, previous=truth)["AF"] is None  # nothing was left to do


def test_background_does_not_pass_for_a_white_finish():
    absent, grey, white = pixels.as_views(np.uint8([[[[0, 0, 0, 0]]], [[[99, 99, 99, 255]]], [[[255] * 4]]]))
    left, needed = pixels.color_gaps(absent, grey, white, np.ones((1, 1), bool))
    assert left == needed > 50


def test_an_edit_that_no_view_shows_has_no_edit_scores(chain):
    hidden = replace(chain, camera=replace(chain.camera, frame_center=(50, 0, 0)))
    scores = score(hidden, oracle(chain, RETEXTURE))
    assert scores["psnr"] == 60 and scores["psnr_edit"] is scores["ssim_edit_cond"] is scores["AF"] is None


def test_recolouring_an_untouched_part_lowers_ac_but_not_cc(tmp_path):
    dataset = toy_dataset(tmp_path / "data", 1, ops=("add",))
    run = submit(dataset, tmp_path / "run", lambda chain, turn: painted(oracle(chain, turn), "slab", tint(1, 0.1, 0.1)))
    turns = edithero_data.score(run, data=dataset).turns
    assert turns["CC_prev"].to_numpy()[0] == 1 and turns["AC_prev"].to_numpy()[0] < 0.6


def test_true_renders_are_cached_by_content_in_any_order(chain, tmp_path, monkeypatch):
    cache, outputs = Cache(tmp_path), [oracle(chain, 0), *(sloppy(chain, turn) for turn in range(1, 5))]

    def rows(order, chain=chain, cache=cache):
        scorer = ImageScorer(chain, SMALL, cache)
        return {
            turn: (scorer.score(turn, outputs[turn], outputs[turn - 1], 1.0), scorer.oracle(turn)) for turn in order
        }

    cold = rows([4, 1, 3, 2])
    turned = replace(chain, camera=replace(chain.camera, start_az=80))
    assert rows([2], turned) == rows([2], turned, Cache(None)) != {2: cold[2]}
    drawn, render = [], Series.render
    monkeypatch.setattr(Series, "render", lambda self, mesh: drawn.append(mesh) or render(self, mesh))
    assert rows([1, 2, 3, 4]) == cold and drawn == outputs[1:4]  # the last is the true state itself


def test_a_broken_true_state_is_not_blamed_on_the_output(chain):
    broken = block(material=Material(base_color_texture=Texture(Image(b"not an image"))))
    with pytest.raises(EditHeroError, match="true state") as caught:
        score(replace(chain, load_part=lambda _: broken), oracle(chain, RETEXTURE))
    assert not isinstance(caught.value, MeshError)


def test_default_scores_need_neither_torch_nor_gl(tmp_path):
    dataset = toy_dataset(tmp_path / "data", 1, ops=("retexture",))
    submit(dataset, tmp_path / "run", oracle)
    code = """
import json, pathlib, sys
sys.modules.update(dict.fromkeys(["torch", "lpips", "transformers", "OpenGL", "pyrender", "pyglet", "bpy", "cv2"]))
import edithero_data
from edithero_data.core.errors import EditHeroError
turns = edithero_data.score("run", data="data", cache=False).turns
maps = pathlib.Path("/proc/self/maps")
try:
    edithero_data.score("run", data="data", metrics="all")
except EditHeroError as error:
    print(json.dumps([float(turns["AF"].to_numpy()[0]), maps.read_text() if maps.exists() else "", str(error)]))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, stdout=subprocess.PIPE)
    following, libraries, refusal = json.loads(done.stdout)
    assert following == 1 and "'perceptual' extra" in refusal
    assert not any(name in libraries for name in ("libGL", "libEGL", "libOSMesa"))


def test_steady_pixels_are_those_within_the_exact_distance():
    random = np.random.default_rng(0)
    a = random.integers(0, 256, (301, 301, 4), np.uint8) // random.choice(np.uint8([1, 1, 8]), (301, 301, 1))
    b = (a + random.integers(-9, 10, a.shape)).clip(0, 255).astype(np.uint8)
    a, b = ((image | np.uint8([0, 0, 0, 255])).view("<u4")[..., 0] for image in (a, b))
    mask = random.random(a.shape) < 0.2
    for limit in (2.0, 5.0):
        counted, moved = np.count_nonzero(~mask), pixels._count_beyond(a[~mask], b[~mask], limit)
        assert 0 < moved < counted and pixels.steady_pixels(a, b, mask, limit) == (counted - moved, counted)
