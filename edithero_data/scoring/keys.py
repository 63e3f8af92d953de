"""The names of the geometry scores, and which scores get strict means and intervals."""

REGIONS = ("", "_edit", "_unchanged")

VOXEL_KEYS = (
    "edit_score", "IF", "IF_add", "IF_remove", "edit_precision", "CC_prev", "CC_0", "iou", "iou_edit", "iou_unchanged",
)  # fmt: skip
FSCORE_KEYS = tuple(f"fscore{region}" for region in REGIONS)
SURFACE_KEYS = (*FSCORE_KEYS, *(key + region for key in ("chamfer", "hd95") for region in REGIONS))
COUNT_KEYS = ("holes", "loose_pieces")
ARTIFACT_KEYS = (*COUNT_KEYS, "displacement", "outside")
GEOMETRY_KEYS = (*VOXEL_KEYS, *SURFACE_KEYS, *ARTIFACT_KEYS)
APPEARANCE_KEYS = ("AF", "AC_prev", "AC_0")
# From 0 to 1, higher is better, so an undelivered turn can count as 0.
STRICT_KEYS = (*VOXEL_KEYS, *FSCORE_KEYS, *APPEARANCE_KEYS)
BASELINES = ("noop", "oracle")

Scores = dict[str, float | None]


def score_keys(metrics: str) -> tuple[str, ...]:
    """Every key that this set of metrics gives."""
    if metrics == "geometry":
        return GEOMETRY_KEYS
    from edithero_data.scoring.images import IMAGE_KEYS, PERCEPTUAL_KEYS

    return (*GEOMETRY_KEYS, *IMAGE_KEYS, *(PERCEPTUAL_KEYS if metrics == "all" else ()))
