"""LPIPS and DINOv2 scores, with published weights only. They need the `perceptual` extra."""

import itertools
import os
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import xxhash

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, first_line, require
from edithero_data.core.fingerprints import fingerprint
from edithero_data.scoring.metrics.crops import Box, changed_box, recompute

VGG_WEIGHTS = "timm/vgg16.tv_in1k"  # torchvision's VGG16, which the lpips package would fetch from torchvision
_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # mean and spread
_CONNECT_SECONDS = 15
_TRIM_EVERY = 16  # features are large, so the cache's cap is enforced during a run too

_loading = threading.Lock()
_gpu = threading.Lock()


def load_models(lpips: str, dino: str | None) -> dict[str, "PerceptualModel"]:
    """The models by score name, loaded once per process."""
    with _loading:
        return {"lpips": _load_lpips(lpips)} | ({"dino": _load_dino(dino)} if dino else {})


class PerceptualModel:
    """A network that compares views with true ones. Subclasses give `_features` and `_map`."""

    identical: float  # the score of a view that equals the truth
    stored = True  # whether the truth's features are worth their room in the cache

    def __init__(self, name: str, network: Any) -> None:
        self._torch = torch = require("torch", "perceptual")
        digest = xxhash.xxh3_64()
        for tensor in network.state_dict().values():
            digest.update(tensor.contiguous().numpy())
        self.id = f"{name} weights={digest.hexdigest()}"
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._network = network.eval().requires_grad_(False).to(self._device)
        self._uses = itertools.count(1)

    def compare(
        self, views: np.ndarray, truth: np.ndarray, masks: np.ndarray, cache: Cache, truth_key: str
    ) -> list[list[float | None]]:
        """Per view, the mean score over the frame, the mask and the rest; None for an empty region.

        Images are (N, H, W, 3) uint8 over white, and `masks` (N, H, W) bool. `truth_key` names `truth` in the cache.
        """
        regions = self._regions(masks)
        maps = np.full(regions.shape, self.identical, np.float32)
        # A GPU is fastest with all views at once, and a CPU with a tight crop of each.
        batch = len(views) if self._device == "cuda" else 1
        with self._running():
            for first in range(0, len(views), batch):
                part = slice(first, first + batch)
                if box := changed_box(views[part], truth[part]):
                    features = self._true_features(truth[part], cache, fingerprint(truth_key, first, self.id))
                    maps[part] = self._map(views[part], features, box).cpu().numpy()
        return [
            [float(part.mean(dtype=np.float64)) if part.size else None for part in (view, view[mask], view[~mask])]
            for view, mask in zip(maps, regions)
        ]

    def _regions(self, masks: np.ndarray) -> np.ndarray:
        return masks

    def _features(self, images: np.ndarray) -> list[Any]:
        """Tensors with their channels last."""
        raise NotImplementedError

    def _map(self, images: np.ndarray, truth: list[Any], box: Box) -> Any:
        """Scores in the shape of `_regions`, for images that differ from the truth only inside `box`."""
        raise NotImplementedError

    def _true_features(self, images: np.ndarray, cache: Cache, key: str) -> list[Any]:
        if self._device == "cuda" or not self.stored:  # a GPU computes them faster than a disk reads them
            return self._features(images)
        if next(self._uses) % _TRIM_EVERY == 0:
            cache.trim()
        # Rounding differs between builds and processors, and a shared cache must not mix them.
        key = fingerprint(key, self._torch.__version__, self._torch.backends.cpu.get_cpu_capability())
        arrays = cache.arrays(key, lambda: {str(i): held.numpy() for i, held in enumerate(self._features(images))})
        return [self._torch.from_numpy(array) for array in arrays.values()]

    def _tensor(self, images: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> Any:
        """(N, 3, H, W): the images in [0, 1], less each channel's mean and over its spread."""
        # Whole rows at a time: broadcasting over three channels is several times slower.
        mean, scale = (np.tile(v, images.shape[2]).astype(np.float32) for v in (255 * mean, 1 / (255 * spread)))
        rows = images.reshape(-1, len(mean)) - mean
        rows *= scale
        return self._torch.from_numpy(rows.reshape(images.shape)).to(self._device).permute(0, 3, 1, 2)

    @contextmanager
    def _running(self) -> Iterator[None]:
        torch = self._torch
        with torch.inference_mode():
            if self._device == "cuda":
                with _gpu, torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
                    yield
                return
            # Rounding depends on the number of threads, and scores must not. Workers use the other cores.
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                yield
            finally:
                torch.set_num_threads(threads)


class Lpips(PerceptualModel):
    """The lpips package's spatial map. Only the features that a changed pixel can reach are computed."""

    identical = 0.0

    def __init__(self, backbone: str) -> None:
        torch, lpips = require("torch", "perceptual"), require("lpips", "perceptual")
        weights = _alexnet_weights() if backbone == "alex" else _vgg_weights()
        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            warnings.simplefilter("ignore")  # the package calls torchvision in a deprecated way
            network = lpips.LPIPS(net=backbone, pnet_rand=True, spatial=True, verbose=False)
        # Every random weight is replaced: "slice2.3.bias" there is "features.3.bias" in torchvision.
        names = {name: "features." + name.partition(".")[2] for name in network.net.state_dict()}
        network.net.load_state_dict({name: weights[theirs] for name, theirs in names.items()})
        super().__init__(backbone, network)
        self.stored = backbone == "alex"  # VGG's take 86 MB a view
        self._stages = list(network.net.to(memory_format=torch.channels_last).children())
        self._heads = [head.model[-1].weight.flatten() for head in network.lins]
        self._blank = cache(self._blank_features)

    def _blank_features(self, height: int, width: int) -> list[Any]:
        features = [self._input(np.full((1, height, width, 3), 255, np.uint8))]
        for stage in self._stages:
            features.append(stage(features[-1]))
        return [held.permute(0, 2, 3, 1) for held in features[1:]]

    def _input(self, images: np.ndarray) -> Any:
        layer = self._network.scaling_layer  # it expects images in [-1, 1]
        shift, scale = (values.flatten().cpu().numpy() for values in (layer.shift, layer.scale))
        return self._tensor(images, (shift + 1) / 2, scale / 2)

    def _update(self, images: np.ndarray, known: list[Any], box: Box) -> Iterator[tuple[Any, Box]]:
        """Each stage's features, and where they may differ from those `known` for images that differ inside `box`."""
        features = self._input(images)
        for stage, held in zip(self._stages, known):
            patch, box = recompute(list(stage), features, box)
            updated = held.expand(len(images), -1, -1, -1).clone(memory_format=self._torch.contiguous_format)
            features = updated.permute(0, 3, 1, 2)
            features[:, :, box[0], box[1]] = patch
            yield updated, box

    def _features(self, images: np.ndarray) -> list[Any]:
        box = changed_box(images, np.uint8(255)) or (slice(0, 1), slice(0, 1))
        return [features for features, _ in self._update(images, self._blank(*images.shape[1:3]), box)]

    def _map(self, images: np.ndarray, truth: list[Any], box: Box) -> Any:
        torch = self._torch
        by_size: dict[tuple[int, ...], Any] = {}  # stages of one size are enlarged together
        for (features, (rows, columns)), held, head in zip(self._update(images, truth, box), truth, self._heads):
            a, b = features[:, rows, columns], held[:, rows, columns]
            over_a, over_b = (1 / (torch.linalg.vector_norm(x, dim=3, keepdim=True) + 1e-10) for x in (a, b))
            distances = by_size.setdefault(features.shape[:3], features.new_zeros(features.shape[:3]))
            distances[:, rows, columns] += (a * over_a).addcmul_(b, over_b, value=-1).square_() @ head
        enlarge = torch.nn.functional.interpolate
        return sum(enlarge(small[:, None], images.shape[1:3], mode="bilinear")[:, 0] for small in by_size.values())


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
        self._patch = network.config.patch_size

    def _regions(self, masks: np.ndarray) -> np.ndarray:
        """The mask at each patch's centre."""
        rows, columns = (side // self._patch for side in masks.shape[1:])
        return masks[:, self._patch // 2 :: self._patch, self._patch // 2 :: self._patch][:, :rows, :columns]

    def _features(self, images: np.ndarray) -> list[Any]:
        tokens = self._network(pixel_values=self._tensor(images, *_IMAGENET)).last_hidden_state
        rows, columns = (side // self._patch for side in images.shape[1:3])
        return [tokens[:, -rows * columns :].reshape(len(images), rows, columns, -1)]

    def _map(self, images: np.ndarray, truth: list[Any], box: Box) -> Any:
        return self._torch.nn.functional.cosine_similarity(self._features(images)[0], truth[0], dim=3).clamp(-1, 1)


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
