from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from toys import oracle, sloppy, toy_chain

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError
from edithero_data.render import edit_masks, get_renderer, over_white
from edithero_data.scoring.keys import IMAGE_KEYS, PERCEPTUAL_KEYS
from edithero_data.scoring.metrics import perceptual
from edithero_data.scoring.metrics.images import ImageScorer, describe
from edithero_data.scoring.metrics.windows import WindowNetwork
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.settings import Settings

torch, lpips, torchvision = (pytest.importorskip(name) for name in ("torch", "lpips", "torchvision"))
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torchvision")

SETTINGS = Settings("all", lpips="vgg", dino="facebook/dinov2-small", protocol=replace(PROTOCOL, image_size=70))


@pytest.fixture(scope="module")
def models():
    try:
        return perceptual.load_models(SETTINGS.lpips, SETTINGS.dino)
    except EditHeroError as error:
        pytest.skip(f"needs weights from the Hub: {error}")


def pictures(size):
    """Outputs and truths that differ in an edit, in one corner pixel, everywhere and nowhere; and masks."""
    chain = toy_chain("toy", 0)[0]
    cameras, states = chain.camera.cameras(size), (oracle(chain, 0), oracle(chain, 1))
    views, truth = (over_white(get_renderer().render(mesh, cameras)) for mesh in (sloppy(chain, 1), states[1]))
    views[1:] = truth[1:]
    views[1, -1, 0], views[2] = 0, np.random.default_rng(0).integers(0, 256, views[2].shape)
    return views, truth, edit_masks(*states, chain.turns[0].slots, cameras)


def assert_matches(model, maps, regions, views, truth, masks, tmp_path):
    expected = [[view.mean(), view[mask].mean(), view[~mask].mean()] for view, mask in zip(maps, regions)]
    cold, warm = (model.compare(views, truth, masks, Cache(tmp_path / "cache"), "truth") for _ in range(2))
    np.testing.assert_allclose(cold, expected, atol=1e-5)
    assert cold == warm and cold[3] == [model.identical] * 3 and abs(cold[2][0] - model.identical) > 0.1


def assert_matches_stock(model, stock, size, tmp_path):
    views, truth, masks = pictures(size)
    with torch.no_grad():
        maps = stock(*(torch.from_numpy(images).permute(0, 3, 1, 2) / 127.5 - 1 for images in (views, truth)))
    assert_matches(model, maps[:, 0].numpy(), masks, views, truth, masks, tmp_path)


def stock_lpips(backbone, state, monkeypatch):
    """The package as its users build it, but given torchvision's weights rather than downloading them."""
    from torchvision.models._api import WeightsEnum

    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: state)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "load", partial(torch.load, weights_only=False))  # its own files predate that mode
        return lpips.LPIPS(net=backbone, spatial=True, verbose=False)


@pytest.mark.slow
def test_vgg_lpips_equals_the_stock_package(models, tmp_path, monkeypatch):
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    state = load_file(hf_hub_download(perceptual.VGG_WEIGHTS, "model.safetensors"))
    monkeypatch.setattr(
        torchvision.models.VGG, "load_state_dict", lambda net, state: torch.nn.Module.load_state_dict(net, state, False)
    )
    assert_matches_stock(models["lpips"], stock_lpips("vgg", state, monkeypatch), 90, tmp_path)


@pytest.mark.parametrize("weights", ["published", "seeded"])
def test_alexnet_lpips_equals_the_stock_package(weights, tmp_path, monkeypatch):
    if weights == "published":
        path = Path(torch.hub.get_dir(), "checkpoints", Path(torchvision.models.AlexNet_Weights.DEFAULT.url).name)
        if not path.exists():
            pytest.skip(f"needs {path}")
        state = torch.load(path)
    else:  # the arithmetic is the same with any weights
        torch.manual_seed(0)
        state = {name: tensor * 3 for name, tensor in torchvision.models.alexnet().state_dict().items()}
    stock = stock_lpips("alex", state, monkeypatch)
    assert_matches_stock(perceptual.Lpips("alex"), stock, 420, tmp_path)


@pytest.mark.slow
def test_dino_equals_a_plain_call(models, tmp_path):
    views, truth, masks = pictures(112)
    network = transformers.AutoModel.from_pretrained(SETTINGS.dino)
    prepare = transformers.AutoImageProcessor.from_pretrained(SETTINGS.dino, do_resize=False, do_center_crop=False)
    with torch.no_grad():
        a, b = (
            network(**prepare(list(images), return_tensors="pt")).last_hidden_state[:, 1:] for images in (views, truth)
        )
    maps = torch.cosine_similarity(a, b, dim=2).reshape(4, 8, 8).numpy()
    masks[:, :20, :20] = True  # every view needs a patch in its region
    assert_matches(models["dino"], maps, masks[:, 7::14, 7::14], views, truth, masks, tmp_path)


@pytest.mark.slow
def test_the_scorer_adds_the_perceptual_keys(models):
    chain = toy_chain("toy", 0)[0]
    scorer = ImageScorer(chain, SETTINGS, Cache(None))
    best, worse = (scorer.score(1, method(chain, 1), oracle(chain, 0), None) for method in (oracle, sloppy))
    assert set(best) == {*IMAGE_KEYS, *PERCEPTUAL_KEYS}
    assert best["lpips"] == 0 < worse["lpips"] < worse["lpips_edit"] and worse["dino"] < best["dino"] == 1
    assert describe(SETTINGS)["dino"].startswith("facebook/dinov2-small weights=")


def test_absent_weights_name_the_alternatives(monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("torchvision.models._api.WeightsEnum.get_state_dict", unreachable)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", unreachable)
    for backbone, other in (("alex", "vgg"), ("vgg", "alex")):
        with pytest.raises(EditHeroError, match=f"(?s)(no route|does not answer).*--lpips {other} or --metrics image"):
            perceptual.Lpips(backbone)


def test_a_dino_with_missing_weights_is_refused(tmp_path):
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "model")
    config.num_hidden_layers = 2
    config.save_pretrained(tmp_path / "model")
    with pytest.raises(EditHeroError, match="does not hold all the weights"):
        perceptual.Dino(str(tmp_path / "model"))
    with pytest.raises(EditHeroError, match="Cannot load"):
        perceptual.Dino(str(tmp_path))


@given(st.integers(0, 99), st.integers(20, 45), st.integers(20, 45), st.sampled_from([1, 2, 256]))
def test_distinct_windows_give_what_the_whole_network_does(seed, height, width, colours):
    torch.manual_seed(seed)
    nn, rng = torch.nn, np.random.default_rng(seed)
    stages = [
        nn.Sequential(nn.Conv2d(3, 8, 5, 2, 2), nn.ReLU()),
        nn.Sequential(nn.MaxPool2d(3, 2), nn.Conv2d(8, 4, 3, padding=1), nn.ReLU()),
    ]
    images = np.zeros((2, height, width, 3), np.uint8)  # black, which must not pass for padding
    images[:, 5:, 9:] = 255 - rng.integers(0, colours, images[:, 5:, 9:].shape)
    with torch.inference_mode():
        expected = (torch.from_numpy(images).permute(0, 3, 1, 2) / 255 - 0.4) / 0.2
        for stage, found in zip(stages, WindowNetwork(stages).run(images, np.full(3, 0.4), np.full(3, 0.2))):
            expected = stage(expected)
            np.testing.assert_allclose(found.table.numpy()[found.rows], expected.permute(0, 2, 3, 1), atol=1e-5)


def test_the_callers_precision_settings_neither_reach_the_scores_nor_change(tmp_path, monkeypatch):
    config = transformers.Dinov2Config(hidden_size=64, num_hidden_layers=2, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    monkeypatch.setattr(perceptual, "_alexnet_weights", torchvision.models.alexnet().state_dict)
    models, images = [perceptual.Dino(str(tmp_path)), perceptual.Lpips("alex")], pictures(112)

    def scores():
        return [model.compare(*images, Cache(None), "") for model in models]

    plain, threads = scores(), torch.get_num_threads()
    newer = torch.backends.mkldnn.conv if hasattr(torch.backends.cudnn, "conv") else SimpleNamespace()
    torch.set_float32_matmul_precision("medium")
    newer.fp32_precision = "bf16"
    try:
        with torch.autocast("cuda" if torch.cuda.is_available() else "cpu"):
            assert scores() == plain
        assert (torch.get_float32_matmul_precision(), torch.get_num_threads()) == ("medium", threads)
    finally:
        torch.set_float32_matmul_precision("highest")
        newer.fp32_precision = "none"
