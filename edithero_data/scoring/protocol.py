"""Every constant that a score depends on. A changed constant needs a new id: a published one never changes meaning."""

from dataclasses import dataclass

from edithero_data.core.statistics import CONFIDENCE, MIN_CLUSTERS
from edithero_data.geometry.regions import GRID_SHIFT
from edithero_data.geometry.voxels import CELLS


@dataclass(frozen=True)
class Protocol:
    """Lengths are in units of the chain side L. docs/protocol.md defines each score."""

    id: str = "edithero-2"

    # edit_score and overall. A pair without a comment is the two ends of a ramp.
    ray_pitch: float = 1 / 48
    rest_rays: int = 3000  # about this many of them judge the rest
    least_alpha: float = 0.1  # a blended surface that is fainter is not seen
    least_part_rays: int = 8
    close_up_rays: int = 300  # a part that fewer rays hit is looked at more closely
    least_reach: float = 0.08
    stray_distance: tuple[float, float] = (0.012, 0.035)
    shape_slack: tuple[float, float] = (0.006, 0.04)  # the larger of a length and a share of the part's radius
    shape_width: tuple[float, float] = (0.008, 0.2)  # likewise
    normal_cosine: tuple[float, float] = (0.3, 0.8)
    smoothness_ratio: tuple[float, float] = (0.46, 0.94)
    slide_width: tuple[float, float] = (0.09, 0.4)  # a length plus a share of the part's radius
    scale_width: float = 0.7
    colour_width: float = 12.0
    pattern_share: float = 0.25
    wrong_colour_credit: float = 0.36
    kept_colour_gap: tuple[float, float] = (6.0, 24.0)
    damage_scale: tuple[float, float] = (0.05, 0.25)  # the least and the most, as shares of the visible surface
    drift_width: float = 0.07
    roughness_width: float = 0.025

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


PROTOCOL = Protocol()
