"""The image and appearance scores of a chain's turns. docs/protocol.md defines them."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.once import once, remember
from edithero_data.dataset.chain import Chain
from edithero_data.mesh import Mesh
from edithero_data.render.masks import edit_masks
from edithero_data.render.raster.renderer import RasterRenderer
from edithero_data.render.renderers import get_renderer
from edithero_data.render.series import Series
from edithero_data.scoring.keys import REGIONS, VIEWS, Scores
from edithero_data.scoring.metrics import pixels
from edithero_data.scoring.metrics.ssim import ssim_loss
from edithero_data.scoring.settings import Settings

Value = TypeVar("Value")
_TURNS_HELD = 4


def describe(settings: Settings) -> dict[str, Any]:
    """The ids of the renderer and models that these settings use. Raises EditHeroError if one cannot be had."""
    if settings.metrics == "geometry":
        return {}
    ids = {"renderer": get_renderer(settings.renderer, settings.hdri).id}
    return ids | {name: model.id for name, model in _models(settings).items()}


def _models(settings: Settings) -> dict[str, Any]:
    if settings.metrics not in ("lpips", "all"):
        return {}
    from edithero_data.scoring.metrics.perceptual import load_models

    return load_models(settings.lpips, settings.dino if settings.metrics == "all" else None)


class ImageScorer:
    """Scores the turns of one chain. Each mesh is drawn once, and true states only if they are not in the cache."""

    def __init__(self, chain: Chain, settings: Settings, cache: Cache) -> None:
        self._chain, self._protocol, self._cache = chain, settings.protocol, cache
        self._renderer = get_renderer(settings.renderer, settings.hdri)
        self._settings = settings
        self._cameras = chain.camera.cameras(self._protocol.image_size)
        self._shape = (len(self._cameras), self._protocol.image_size, self._protocol.image_size)
        self._rig = [asdict(camera) for camera in self._cameras]
        self._meshes: _Recent[Mesh] = _Recent()
        self._truths: _Recent[np.ndarray] = _Recent()
        self._masks: dict[int, np.ndarray] = {}
        self._series = Series(self._renderer, self._cameras)
        self._drawn: WeakKeyDictionary[Mesh, dict[str, np.ndarray]] = WeakKeyDictionary()

    def score(self, turn: int, output: Mesh, previous: Mesh, kept_cells: float | None, models: bool = True) -> Scores:
        """The IMAGE_KEYS of a turn, and with `models` whichever PERCEPTUAL_KEYS the settings ask for.

        `kept_cells` is the share of the named slots' cells in `previous` that `output` keeps; None if there were none.
        Raises MeshError if `output` is past the renderer's limits.
        """
        before, views = self._views(previous, turn - 1), self._views(output, turn)
        truth, masks = self._truth(turn), self._mask(turn)

        scores = _means("psnr", [self._psnr(*view) for view in zip(views, truth, masks)])
        scores |= _means("ssim", [self._ssim(*view) for view in zip(views, truth, masks)])
        scores["change_ratio"] = self._change_ratio(turn, views, before)
        scores |= self._appearance(turn, views, before, kept_cells)
        if models and self._models:
            rgb = pixels.as_rgb(views), pixels.as_rgb(truth)
            for name, model in self._models.items():
                scores |= _means(name, model.compare(*rgb, masks, self._cache, self._truth_key(turn)))
        return scores

    def oracle(self, turn: int) -> Scores:
        """`AF`, `AC_prev` and `AC_0` of a method that returns the true states."""
        return self._appearance(turn, self._truth(turn), self._truth(turn - 1), 1.0)

    @once
    def _models(self) -> dict[str, Any]:
        return _models(self._settings)

    def _views(self, mesh: Mesh, turn: int) -> np.ndarray:
        """Drawn once, and kept while the mesh lives."""
        if mesh.nodes == self._mesh(turn).nodes:
            return self._truth(turn)
        return remember(self._drawn.setdefault(mesh, {}), "views", lambda: self._draw(mesh))

    def _psnr(self, a: np.ndarray, b: np.ndarray, mask: np.ndarray) -> list[float | None]:
        def decibels(squared: float) -> float:
            return min(10 * math.log10(3 * 255**2 / squared) if squared else math.inf, self._protocol.psnr_cap)

        return _by_region(*pixels.errors(a, b, mask)[:2], mask, decibels)

    def _ssim(self, a: np.ndarray, b: np.ndarray, mask: np.ndarray) -> list[float | None]:
        losses = ssim_loss(a, b, mask, self._protocol.ssim_window, self._protocol.ssim_sigma)
        return _by_region(*losses, mask, lambda loss: 1 - loss)

    def _change_ratio(self, turn: int, views: np.ndarray, before: np.ndarray) -> float | None:
        if self._chain.turns[turn - 1].op != "retexture":
            return None
        masks = self._mask(turn)
        true = _pooled(pixels.errors, self._truth(turn), self._truth(turn - 1), masks)[2]
        if not true or true / (3 * 255 * np.count_nonzero(masks)) < self._protocol.min_true_change:
            return None
        return _pooled(pixels.errors, views, before, masks)[2] / true

    def _appearance(self, turn: int, views: np.ndarray, before: np.ndarray, kept_cells: float | None) -> Scores:
        masks, protocol = self._mask(turn), self._protocol
        scores: Scores = {"AF": None}
        if self._chain.turns[turn - 1].op == "retexture":
            left, needed = _pooled(pixels.color_gaps, views, before, self._truth(turn), masks)
            area = np.count_nonzero(masks)
            if area >= protocol.min_af_pixels and needed / area >= protocol.min_af_distance:
                scores["AF"] = max(1 - left / needed, 0.0) * (1.0 if kept_cells is None else kept_cells)
        edited = masks.copy()
        for earlier in range(1, turn):
            edited |= self._mask(earlier)
        limits = [float(protocol.ac_distance)] * len(masks)
        for key, reference, excluded in (("AC_prev", before, masks), ("AC_0", self._truth(0), edited)):
            steady, covered = _pooled(pixels.steady_pixels, views, reference, excluded, limits)
            scores[key] = steady / covered if covered else None
        return scores

    def _draw(self, mesh: Mesh) -> np.ndarray:
        return pixels.as_views(self._series.render(mesh))

    def _mesh(self, turn: int) -> Mesh:
        return self._meshes.get(turn, lambda: self._chain.state(turn).mesh)

    def _truth_key(self, turn: int) -> str:
        return fingerprint("true views", self._chain.state_hashes[turn], self._rig, self._renderer.id)

    def _truth(self, turn: int) -> np.ndarray:
        def draw() -> np.ndarray:
            return self._draw(self._mesh(turn))

        return self._truths.get(turn, lambda: self._cached(self._truth_key(turn), np.uint32, draw))

    def _mask(self, turn: int) -> np.ndarray:
        def find() -> np.ndarray:
            slots, states = self._chain.turns[turn - 1].slots, self._chain.state_hashes[turn - 1 : turn + 1]
            key = fingerprint("masks", states, slots, self._rig, RasterRenderer().id)
            return self._cached(
                key, np.bool_, lambda: edit_masks(self._mesh(turn - 1), self._mesh(turn), slots, self._cameras)
            )

        return remember(self._masks, turn, find)

    def _cached(self, key: str, dtype: type, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Images are mostly background, so compressing them saves both time and room."""
        stored = self._cache.get(key)
        if stored is not None:
            size = math.prod(self._shape) * np.dtype(dtype).itemsize
            return np.frombuffer(pyarrow.decompress(stored, size, "lz4"), dtype).reshape(self._shape)
        try:
            array = compute()
        except MeshError as error:  # the dataset's fault, which must not count against the output
            raise EditHeroError(f"A true state of {self._chain.id} cannot be drawn: {error}.") from error
        if self._cache.folder is not None:
            self._cache.put(key, pyarrow.compress(array.data, "lz4", asbytes=True))
        return array


class _Recent(Generic[Value]):
    """Holds the start and the turns used last, so that memory does not grow with a chain's length."""

    def __init__(self) -> None:
        self._held: dict[int, dict[str, Value]] = {}
        self._lock = threading.Lock()

    def get(self, turn: int, compute: Callable[[], Value]) -> Value:
        with self._lock:
            entry = self._held[turn] = self._held.pop(turn, {})
            for old in [other for other in self._held if other][:-_TURNS_HELD]:
                del self._held[old]
        return remember(entry, "value", compute)


def _pooled(function: Callable[..., tuple], *by_view: Any) -> list[float]:
    return [sum(column) for column in zip(*map(function, *by_view))]


def _by_region(inside: float, outside: float, mask: np.ndarray, score: Callable[[float], float]) -> list[float | None]:
    """The score of the mean per pixel: over the whole view, the mask and the rest. None for an empty region."""
    area = int(np.count_nonzero(mask))
    sums = ((inside + outside, mask.size), (inside, area), (outside, mask.size - area))
    return [score(total / count) if count else None for total, count in sums]


def _means(name: str, by_view: Sequence[Sequence[float | None]]) -> Scores:
    scores: Scores = {}
    for suffix, views in VIEWS.items():
        for region, column in zip(REGIONS, zip(*by_view[views])):
            values = [value for value in column if value is not None]
            scores[name + region + suffix] = math.fsum(values) / len(values) if values else None
    return scores
