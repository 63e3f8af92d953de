"""LPIPS and DINOv2 scores, with published weights only. They need the `perceptual` extra."""

import itertools
import os
import socket
import threading
import warnings
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, first_line, require
from edithero_data.core.fingerprints import fingerprint
from edithero_data.scoring.metrics.float32 import quick_products, repeatable
from edithero_data.scoring.metrics.windows import WindowNetwork

VGG_WEIGHTS = "timm/vgg16.tv_in1k"  # torchvision's VGG16, which the lpips package would fetch from torchvision
_IMAGENET = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]  # mean and spread
_CONNECT_SECONDS = 15
_TRIM_EVERY = 16  # features are large, so the cache's cap is enforced during a run too

_loading = threading.Lock()
_gpu = threading.Lock()


def load_models(lpips: str, dino: str | None) -> dict[str, "PerceptualModel"]:
    """The models by score name, loaded once per process."""
    with _loading:
        return {"lpips": _load_lpips(lpips)} | ({"dino": _load_dino(dino)} if dino else {})


class PerceptualModel:
    """A network that compares views with true ones. Subclasses give `_maps`."""

    identical: float  # the score of a view that equals the truth

    def __init__(self, name: str, network: Any) -> None:
        self._torch = torch = require("torch", "perceptual")
        digest = xxhash.xxh3_64()
        for tensor in network.state_dict().values():
            digest.update(tensor.contiguous().numpy())
        self.id = f"{name} weights={digest.hexdigest()}"
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._network = network.eval().requires_grad_(False).to(self._device)
        self._turn = _gpu if self._device == "cuda" else nullcontext()

    def compare(
        self, views: np.ndarray, truth: np.ndarray, masks: np.ndarray, cache: Cache, truth_key: str
    ) -> list[list[float | None]]:
        """Per view, the mean score over the frame, the mask and the rest; None for an empty region.

        Images are (N, H, W, 3) uint8 over white, and `masks` (N, H, W) bool. `truth_key` names `truth` in the cache.
        """
        regions = self._regions(masks)
        maps = np.full(regions.shape, self.identical, np.float32)
        changed = [view for view in range(len(views)) if not np.array_equal(views[view], truth[view])]
        # A GPU is fastest with all views at once, and a CPU with one at a time.
        batches = [changed] if changed and self._device == "cuda" else [[view] for view in changed]
        with self._turn, repeatable(self._device):
            for part in batches:
                key = fingerprint(truth_key, part, self.id)
                maps[part] = self._maps(views[part], truth[part], cache, key).cpu().numpy()
        return [
            [float(part.mean(dtype=np.float64)) if part.size else None for part in (view, view[mask], view[~mask])]
            for view, mask in zip(maps, regions)
        ]

    def _regions(self, masks: np.ndarray) -> np.ndarray:
        return masks

    def _maps(self, views: np.ndarray, truth: np.ndarray, cache: Cache, truth_key: str) -> Any:
        """A tensor of scores in the shape of `_regions`."""
        raise NotImplementedError

    def _tensor(self, images: np.ndarray) -> Any:
        """(N, 3, H, W) float32 from 0 to 1."""
        return self._torch.from_numpy(images).to(self._device).permute(0, 3, 1, 2).float() / 255


class Lpips(PerceptualModel):
    """The lpips package's spatial map. On a CPU, windows that repeat, as the background's do, are computed once."""

    identical = 0.0

    def __init__(self, backbone: str) -> None:
        torch, lpips = require("torch", "perceptual"), require("lpips", "perceptual")
        weights = _alexnet_weights() if backbone == "alex" else _vgg_weights()
        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            warnings.simplefilter("ignore")  # the package calls torchvision in a deprecated way
            network = lpips.LPIPS(net=backbone, pnet_rand=True, pretrained=False, spatial=True, verbose=False)
        # The heads come inside the package, in a format that recent torch no longer reads in its restricted mode.
        heads = Path(lpips.__file__).with_name("weights") / f"v0.1/{backbone}.pth"
        if network.load_state_dict(torch.load(heads, "cpu", weights_only=False), strict=False).unexpected_keys:
            raise EditHeroError(f"{heads} does not hold LPIPS's weights. Install lpips 0.1.4 again.")
        # Every random weight is replaced: "slice2.3.bias" there is "features.3.bias" in torchvision.
        names = {name: "features." + name.partition(".")[2] for name in network.net.state_dict()}
        network.net.load_state_dict({name: weights[theirs] for name, theirs in names.items()})
        super().__init__(backbone, network)
        if self._device == "cpu":
            self._windows = WindowNetwork(list(network.net.children()))
            layer = network.scaling_layer  # it expects images in [-1, 1]
            self._scaling = (layer.shift.flatten().numpy() + 1) / 2, layer.scale.flatten().numpy() / 2

    def _maps(self, views: np.ndarray, truth: np.ndarray, cache: Cache, truth_key: str) -> Any:
        torch = self._torch
        if self._device == "cuda":
            return self._network(self._tensor(views), self._tensor(truth), normalize=True)[:, 0]
        by_size: dict[tuple[int, ...], Any] = {}  # stages of one size are enlarged together
        stages = self._windows.run(np.concatenate([views, truth]), *self._scaling)
        for features, head in zip(stages, self._network.lins):
            ours, true = torch.from_numpy(features.rows.copy()).chunk(2)
            differ, weights = ours != true, head.model[-1].weight.flatten()
            distances = [
                (self._unit(features.table, a).sub_(self._unit(features.table, b))).square_() @ weights
                for a, b in zip(ours[differ].split(512), true[differ].split(512))  # pieces that fit in a core's cache
            ]
            by_size.setdefault(differ.shape, torch.zeros(differ.shape))[differ] += torch.cat(distances)
        enlarge = torch.nn.functional.interpolate
        return sum(enlarge(small[:, None], views.shape[1:3], mode="bilinear")[:, 0] for small in by_size.values())

    def _unit(self, table: Any, rows: Any) -> Any:
        vectors = table.index_select(0, rows)
        return vectors.mul_(1 / (self._torch.linalg.vector_norm(vectors, dim=1, keepdim=True) + 1e-10))


class Dino(PerceptualModel):
    """The cosine between matching patch tokens of DINOv2's last layer."""

    identical = 1.0

    def __init__(self, name: str) -> None:
        require("torch", "perceptual")
        transformers = require("transformers", "perceptual")
        remedy = "Give --dino the Hub id or folder of a DINOv2 model, or use --metrics image."
        transformers.logging.disable_progress_bar()
        try:
            local = os.path.isdir(name) or not _hub_answers(name)
            network, report = transformers.AutoModel.from_pretrained(
                name, output_loading_info=True, local_files_only=local
            )
        except Exception as error:  # the Hub client, safetensors and transformers each have their own kinds
            raise EditHeroError(f"Cannot load {name}: {first_line(error)}\n{remedy}") from error
        if not network.config.model_type.startswith("dinov2") or report["missing_keys"]:
            raise EditHeroError(f"{name} does not hold all the weights of a DINOv2 model. {remedy}")
        super().__init__(name, network.float())
        self._patch, self._uses = network.config.patch_size, itertools.count(1)
        self._products = quick_products() if self._device == "cpu" else nullcontext()

    def _regions(self, masks: np.ndarray) -> np.ndarray:
        """The mask at each patch's centre."""
        rows, columns = (side // self._patch for side in masks.shape[1:])
        return masks[:, self._patch // 2 :: self._patch, self._patch // 2 :: self._patch][:, :rows, :columns]

    def _maps(self, views: np.ndarray, truth: np.ndarray, cache: Cache, truth_key: str) -> Any:
        pair = self._tokens(views), self._true_tokens(truth, cache, truth_key)
        return self._torch.nn.functional.cosine_similarity(*pair, dim=3).clamp(-1, 1)

    def _tokens(self, images: np.ndarray) -> Any:
        """(N, rows, columns, C)."""
        mean, spread = self._torch.tensor(_IMAGENET, device=self._device)[:, :, None, None]
        with self._products:
            tokens = self._network(pixel_values=(self._tensor(images) - mean) / spread).last_hidden_state
        rows, columns = (side // self._patch for side in images.shape[1:3])
        return tokens[:, -rows * columns :].reshape(len(images), rows, columns, -1)

    def _true_tokens(self, images: np.ndarray, cache: Cache, key: str) -> Any:
        if self._device == "cuda":  # a GPU computes them faster than a disk reads them
            return self._tokens(images)
        if next(self._uses) % _TRIM_EVERY == 0:
            cache.trim()
        # Rounding differs between builds and processors, and a shared cache must not mix them.
        key = fingerprint(key, self._torch.__version__, self._torch.backends.cpu.get_cpu_capability())
        return self._torch.from_numpy(cache.arrays(key, lambda: {"tokens": self._tokens(images).numpy()})["tokens"])


_load_lpips, _load_dino = cache(Lpips), cache(Dino)


def _alexnet_weights() -> dict[str, Any]:
    published = require("torchvision", "perceptual").models.AlexNet_Weights.IMAGENET1K_V1
    patience = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_CONNECT_SECONDS)  # torch's download has no timeout, and firewalls often say nothing
    try:
        return dict(published.get_state_dict(check_hash=True, weights_only=True))
    except Exception as error:  # a damaged file fails in many ways
        folder = require("torch", "perceptual").hub.get_dir()
        raise EditHeroError(
            f"Cannot get AlexNet's weights for LPIPS ({first_line(error)}).\n"
            f"Copy {published.url} into {folder}/checkpoints, or use --lpips vgg or --metrics image."
        ) from error
    finally:
        socket.setdefaulttimeout(patience)


def _vgg_weights() -> dict[str, Any]:
    from huggingface_hub import hf_hub_download

    safetensors = require("safetensors", "perceptual")
    online = _hub_answers(VGG_WEIGHTS)
    try:
        path = hf_hub_download(VGG_WEIGHTS, "model.safetensors", local_files_only=not online)
        with safetensors.safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith("features.")}  # noqa: SIM118
    except Exception as error:
        raise EditHeroError(
            f"Cannot get {VGG_WEIGHTS} for LPIPS ({first_line(error) if online else 'the Hub does not answer'}).\n"
            "Download it into HF_HOME on a connected machine, or use --lpips alex or --metrics image."
        ) from error


def _hub_answers(model: str) -> bool:
    """Asks once. Left to itself, the Hub's client retries every file for half a minute when there is no network."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(model, "config.json"), timeout=_CONNECT_SECONDS)
    except Exception as error:
        return isinstance(error, errors.HfHubHTTPError)
    return True
