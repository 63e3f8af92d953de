"""Every constant that a score depends on. A changed constant needs a new id: a published one never changes meaning."""

from dataclasses import dataclass

from edithero_data.core.statistics import CONFIDENCE, MIN_CLUSTERS, RESAMPLES
from edithero_data.geometry.regions import GRID_SHIFT
from edithero_data.geometry.voxels import CELLS


@dataclass(frozen=True)
class Protocol:
    """Lengths are in units of the chain side L. docs/protocol.md defines each score."""

    id: str = "edithero-1"

    grid_cells: int = CELLS  # fixed by the kernels, which keep a row of cells in one 64-bit word
    grid_shift: float = GRID_SHIFT
    min_required_cells: int = 8
    min_required_share: float = 0.25

    samples: int = 20_000
    output_seed: int = 1
    reference_seed: int = 2
    fscore_distance: float = 0.01
    hd_percentile: float = 95.0

    image_size: int = 420
    psnr_cap: float = 60.0  # dB
    ssim_window: int = 11
    ssim_sigma: float = 1.5
    min_true_change: float = 1 / 255  # mean absolute RGB, for change_ratio
    min_af_distance: float = 2.3  # CIELAB
    min_af_pixels: int = 32
    ac_distance: float = 5.0  # CIELAB

    confidence: float = CONFIDENCE
    min_hosts: int = MIN_CLUSTERS
    resamples: int = RESAMPLES


PROTOCOL = Protocol()
