"""Between sRGB, which pictures hold, and the linear light that materials and shading use."""

import numpy as np


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    """Decode sRGB values in [0, 1]."""
    return np.where(values <= 0.04045, values / 12.92, ((np.maximum(values, 0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(values: np.ndarray) -> np.ndarray:
    """Encode linear values in [0, 1]."""
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * np.maximum(values, 0) ** (1 / 2.4) - 0.055)


STEPS = 16383  # of linear light in ENCODE: a fifth of an 8-bit level at the dark end
DECODE = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
ENCODE = np.rint(255 * linear_to_srgb(np.arange(STEPS + 1) / STEPS)).astype(np.uint8)
# The sRGB curve above its linear foot, to a hundredth of an 8-bit level. Unlike a table, it can be vectorized.
CURVE = np.array([-0.0852747, 0.3164398, -0.5335103, 0.7679535, 0.4990884, 0.0343995, 0.0008751], np.float32)
