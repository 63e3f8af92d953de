"""Runs a convolutional network on each distinct window of some images only once.

Most windows of a render and its truth are background, or the same in both. Each layer's output is therefore kept as a
table of distinct feature vectors, and a map of which row stands at each place.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from edithero_data.core.errors import require
from edithero_data.scoring.metrics.float32 import linear_layer

_BLOCK = 128  # windows at a time; one size, because oneDNN compiles a kernel for each
_MULTIPLIERS = np.random.default_rng(0).integers(0, 2**64, (2, 16), np.uint64) | np.uint64(1)
Places = tuple[np.ndarray, ...]  # the image, row and column of each window


@dataclass(frozen=True)
class Features:
    table: Any  # (R, C) float32 tensor, whose last row is the zeros that pad a convolution
    rows: np.ndarray  # (N, H, W) int32 indices into it


class WindowNetwork:
    """`stages` are torch Sequentials of max pooling, and of square convolutions that each have a ReLU after them."""

    def __init__(self, stages: Sequence[Any]) -> None:
        self._torch = torch = require("torch", "perceptual")
        self._stages = [[layer for layer in stage if not isinstance(layer, torch.nn.ReLU)] for stage in stages]
        self._products = {
            layer: linear_layer(_BLOCK, layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias, relu=True)
            for stage in self._stages
            for layer in stage
            if isinstance(layer, torch.nn.Conv2d)
        }

    def run(self, images: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> Iterator[Features]:
        """Each stage's output for (N, H, W, 3) uint8 images, scaled to [0, 1], less `mean` and over `spread`."""
        features = self._first(self._stages[0][0], images, mean, spread)
        for number, stage in enumerate(self._stages):
            for layer in stage if number else stage[1:]:
                features = self._next(layer, features)
            yield features

    def _first(self, layer: Any, images: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> Features:
        # Whole rows at a time: broadcasting over three channels is several times slower.
        shift, scale = (np.tile(v, images.shape[2]).astype(np.float32) for v in (255 * mean, 1 / (255 * spread)))
        values = ((images.reshape(-1, len(shift)) - shift) * scale).reshape(images.shape)
        windows = _windows(layer, _padded(layer, values, 0)).transpose(0, 1, 2, 4, 5, 3)
        red, green, blue = (images[..., channel].astype(np.int32) for channel in range(3))
        keys = _padded(layer, red << 16 | green << 8 | blue, 1 << 24)
        return self._apply(layer, keys, lambda places: self._torch.from_numpy(windows[places]))

    def _next(self, layer: Any, features: Features) -> Features:
        keys = _padded(layer, features.rows, len(features.table) - 1)
        windows = _windows(layer, keys)

        def inputs(places: Places) -> Any:
            rows = self._torch.from_numpy(windows[places].ravel())
            return features.table.index_select(0, rows).view(_BLOCK, -1, features.table.shape[1])

        return self._apply(layer, keys, inputs)

    def _apply(self, layer: Any, keys: np.ndarray, inputs: Callable[[Places], Any]) -> Features:
        """Places with equal `keys` hold equal vectors. `inputs` gives a block of windows, each with channels last."""
        rows, examples = _distinct(_hashes(layer, keys))
        product, table = self._products.get(layer), None
        blocks = np.resize(examples, (-(-len(examples) // _BLOCK), _BLOCK))
        for number, block in enumerate(blocks):
            windows = inputs(np.unravel_index(block, rows.shape))
            found = product(windows.flatten(1)) if product else windows.amax(1)
            if table is None:
                table = found.new_empty(blocks.size + 1, found.shape[1])
                table[-1] = 0
            table[number * _BLOCK : (number + 1) * _BLOCK] = found
        return Features(table, rows)


def _number(value: int | tuple[int, ...]) -> int:
    """Pooling holds its sizes as numbers, and convolution as pairs."""
    return value if isinstance(value, int) else value[0]


def _padded(layer: Any, array: np.ndarray, value: int) -> np.ndarray:
    widths = [(_number(layer.padding),) * 2 if axis in (1, 2) else (0, 0) for axis in range(array.ndim)]
    return np.pad(array, widths, constant_values=value)


def _windows(layer: Any, padded: np.ndarray) -> np.ndarray:
    size, stride = _number(layer.kernel_size), _number(layer.stride)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]


def _hashes(layer: Any, keys: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each window. Two that differ collide in fewer than one picture in a million."""
    size, stride, hashes = _number(layer.kernel_size), _number(layer.stride), keys.astype(np.uint64)
    for axis, multipliers in zip((1, 2), _MULTIPLIERS):
        lines, reach = hashes.swapaxes(1, axis), hashes.shape[axis] - size + 1
        total = np.zeros_like(lines[:, :reach:stride])
        for tap in range(size):
            total += lines[:, tap : tap + reach : stride] * multipliers[tap]
        hashes = total.swapaxes(1, axis)
    return hashes


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each key, from 0, in the shape of `keys`; and for each number, a flat index of where it stands."""
    encoded = pa.array(keys.ravel()).dictionary_encode()
    numbers = encoded.indices.to_numpy()
    examples = np.empty(len(encoded.dictionary), np.intp)
    examples[numbers] = np.arange(len(numbers))
    return numbers.reshape(keys.shape), examples
