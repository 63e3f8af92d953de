"""The names of the scores, and which of them get strict means and intervals."""

REGIONS = ("", "_edit", "_unchanged")
VIEWS = {"": slice(None), "_cond": slice(1), "_heldout": slice(1, None)}


def _by_view_and_region(*names: str) -> tuple[str, ...]:
    return tuple(name + region + views for name in names for views in VIEWS for region in REGIONS)


RANKING_KEYS = ("overall", "edit_score")
# `edit_score` is the product of the first, and `overall` of the second. A factor that does not apply is null.
SHAPE_FACTORS = ("part_shape", "part_placement", "progress", "kept_shape")
OVERALL_FACTORS = ("part_shape", "part_placement", "progress_with_colour", "kept_shape", "part_colour", "kept_colour")
FACTOR_KEYS = tuple(dict.fromkeys((*SHAPE_FACTORS, *OVERALL_FACTORS)))
NOTHING_TO_DO = "Nothing was left to do: the input already showed the target, so the turn scores 0."

VOXEL_KEYS = ("IF", "IF_add", "IF_remove", "edit_precision", "CC_prev", "CC_0", "iou", "iou_edit", "iou_unchanged")
FSCORE_KEYS = tuple(f"fscore{region}" for region in REGIONS)
SURFACE_KEYS = (*FSCORE_KEYS, *(key + region for key in ("chamfer", "hd95") for region in REGIONS))
COUNT_KEYS = ("holes", "loose_pieces")
ARTIFACT_KEYS = (*COUNT_KEYS, "displacement", "outside")
GEOMETRY_KEYS = (*VOXEL_KEYS, *SURFACE_KEYS, *ARTIFACT_KEYS)
APPEARANCE_KEYS = ("AF", "AC_prev", "AC_0")
IMAGE_KEYS = (*_by_view_and_region("psnr", "ssim"), "change_ratio", *APPEARANCE_KEYS)
LPIPS_KEYS = _by_view_and_region("lpips")
PERCEPTUAL_KEYS = (*LPIPS_KEYS, *_by_view_and_region("dino"))
# From 0 to 1, higher is better, so an undelivered turn can count as 0.
STRICT_KEYS = (*RANKING_KEYS, *VOXEL_KEYS, *FSCORE_KEYS, *APPEARANCE_KEYS)
BASELINES = ("noop", "oracle")
BASELINE_KEYS = (*RANKING_KEYS, *VOXEL_KEYS)  # each row also has these for both baselines, as in `noop_CC_0`

Scores = dict[str, float | None]


def score_keys(metrics: str) -> tuple[str, ...]:
    """Every key that this set of metrics gives."""
    if metrics == "geometry":
        return ("edit_score", *SHAPE_FACTORS, "nothing_to_do", *GEOMETRY_KEYS)
    perceptual = {"lpips": LPIPS_KEYS, "all": PERCEPTUAL_KEYS}.get(metrics, ())
    return (*RANKING_KEYS, *FACTOR_KEYS, "nothing_to_do", *GEOMETRY_KEYS, *IMAGE_KEYS, *perceptual)


def ranking_key(metrics: str) -> str:
    """The key by whose strict mean results with this set of metrics rank."""
    return "edit_score" if metrics == "geometry" else "overall"
