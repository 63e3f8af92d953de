"""Runs convolution, pooling and ReLU layers on only the part of an image that a change can reach."""

from typing import Any

import numpy as np

from edithero_data.core.errors import require

Box = tuple[slice, slice]  # rows and columns


def changed_box(a: np.ndarray, b: np.ndarray | np.uint8) -> Box | None:
    """The box around every pixel where (N, H, W, 3) images differ, or None if they are equal."""
    differs = a != b
    rows, columns = np.flatnonzero(differs.any((0, 2, 3))), np.flatnonzero(differs.any((0, 1)).any(1))
    return (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)) if len(rows) else None


def recompute(layers: list[Any], features: Any, box: Box) -> tuple[Any, Box]:
    """The part of the layers' output that `box` of their (N, C, H, W) input can affect, and where that part lies."""
    functional = require("torch", "perceptual").nn.functional
    rows, columns = (_plan(layers, span, size) for span, size in zip(box, features.shape[2:]))
    patch = features[:, :, rows[0][0], columns[0][0]]
    for layer, (_, vertical), (_, horizontal) in zip(layers, rows, columns):
        if hasattr(layer, "weight"):
            # Zeros are added only at the image's own border; elsewhere the crop holds the real neighbours.
            patch = functional.conv2d(
                functional.pad(patch, (*horizontal, *vertical)), layer.weight, layer.bias, layer.stride
            )
        else:
            patch = layer(patch)
    return patch, (rows[-1][0], columns[-1][0])


def _plan(layers: list[Any], span: slice, size: int) -> list[tuple[slice, tuple[int, int]]]:
    """Along one axis, what each layer reads and the zeros it needs either side; and last, the span of the output."""
    first, last = int(span.start), int(span.stop) - 1
    windows = []
    for layer in layers:
        # ReLU has none of these. Pooling holds numbers, and convolution pairs.
        kernel, stride, padding = (int(np.max(getattr(layer, name, plain))) for name, plain in _WINDOW)
        windows.append((kernel, stride, padding, size))
        size = (size + 2 * padding - kernel) // stride + 1
        first = min(max(-((kernel - 1 - padding - first) // stride), 0), size - 1)
        last = min((last + padding) // stride, size - 1)
    plan = [(slice(first, last + 1), (0, 0))]
    for kernel, stride, padding, size in reversed(windows):
        low, high = first * stride - padding, last * stride - padding + kernel - 1
        first, last = max(low, 0), min(high, size - 1)
        plan.insert(0, (slice(first, last + 1), (first - low, high - last)))
    return plan


_WINDOW = (("kernel_size", 1), ("stride", 1), ("padding", 0))
