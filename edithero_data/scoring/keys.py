"""The names of the scores, and which of them get strict means and intervals."""

REGIONS = ("", "_edit", "_unchanged")
VIEWS = {"": slice(None), "_cond": slice(1), "_heldout": slice(1, None)}


def _by_view_and_region(*names: str) -> tuple[str, ...]:
    return tuple(name + region + views for name in names for views in VIEWS for region in REGIONS)


VOXEL_KEYS = (
    "edit_score", "IF", "IF_add", "IF_remove", "edit_precision", "CC_prev", "CC_0", "iou", "iou_edit", "iou_unchanged",
)  # fmt: skip
FSCORE_KEYS = tuple(f"fscore{region}" for region in REGIONS)
SURFACE_KEYS = (*FSCORE_KEYS, *(key + region for key in ("chamfer", "hd95") for region in REGIONS))
COUNT_KEYS = ("holes", "loose_pieces")
ARTIFACT_KEYS = (*COUNT_KEYS, "displacement", "outside")
GEOMETRY_KEYS = (*VOXEL_KEYS, *SURFACE_KEYS, *ARTIFACT_KEYS)
APPEARANCE_KEYS = ("AF", "AC_prev", "AC_0")
IMAGE_KEYS = (*_by_view_and_region("psnr", "ssim"), "change_ratio", *APPEARANCE_KEYS)
PERCEPTUAL_KEYS = _by_view_and_region("lpips", "dino")
# From 0 to 1, higher is better, so an undelivered turn can count as 0.
STRICT_KEYS = (*VOXEL_KEYS, *FSCORE_KEYS, *APPEARANCE_KEYS)
BASELINES = ("noop", "oracle")

Scores = dict[str, float | None]


def score_keys(metrics: str) -> tuple[str, ...]:
    """Every key that this set of metrics gives."""
    if metrics == "geometry":
        return GEOMETRY_KEYS
    return (*GEOMETRY_KEYS, *IMAGE_KEYS, *(PERCEPTUAL_KEYS if metrics == "all" else ()))
