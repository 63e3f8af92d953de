"""Results as text for a terminal."""

from collections.abc import Sequence
from typing import Any

from edithero_data.core.tables import aligned
from edithero_data.scoring.results.summary import Summary

_SHOWN = (
    "edit_score", "IF", "IF_add", "IF_remove", "edit_precision", "CC_prev", "CC_0", "iou", "AF", "AC_prev", "AC_0",
    "change_ratio", "fscore", "chamfer", "hd95", "holes", "loose_pieces", "displacement", "outside", "psnr", "ssim",
    "lpips", "dino",
)  # fmt: skip


def result_text(summary: Summary) -> str:
    """One method's scores, with the no-op's and the oracle's voxel scores beside them."""
    rows = [["score", "mean", "95% interval", "turns", "strict", "no-op", "oracle"]]
    for key in (key for key in _SHOWN if key in summary["means"]):
        interval = summary["intervals"]["means"][key]
        extras = summary["strict"], summary["baselines"]["noop"], summary["baselines"]["oracle"]
        rows.append(
            [
                key,
                _number(key, summary["means"][key]),
                " to ".join(_number(key, bound) for bound in interval) if interval else "-",
                f"{summary['counts'][key]:,}",
                *(_number(key, values[key]) if key in values else "" for values in extras),
            ]
        )
    coverage, shard = summary["coverage"], summary["shard"]
    origin, frame = summary["dataset"]["origin"], summary["settings"]["frame"]
    lines = [
        f"{summary['method']} ({summary['track']}), protocol {summary['protocol']['id']}, {origin} data",
        f"Delivered {coverage['turns_delivered']:,} of {coverage['turns']:,} turns; "
        f"completed {coverage['chains_completed']:,} of {coverage['chains']:,} chains.",
        "",
        *aligned(rows),
        "",
        "Methods rank by strict edit_score, in which an undelivered turn counts as 0. Intervals need 8 hosts.",
        frame != "chain" and f"Outputs were mapped from the frame {frame}.",
        shard and f"This is one of {shard['count']} shards; join them with `edithero merge`.",
        summary["dataset"]["notice"],
        summary["frame_warning"] and "These scores may be meaningless: see "
        f"{summary['frame_warning']['flag'] or 'the warning about frames'}.",
    ]  # fmt: skip
    return "\n".join(line for line in lines if isinstance(line, str))


def comparison_text(summaries: Sequence[Summary]) -> str:
    """Several methods' strict headline scores, one row each."""
    keys = [
        key for key in ("edit_score", "IF", "CC_prev", "CC_0", "iou", "AF", "AC_0") if key in summaries[0]["strict"]
    ]
    rows = [["method", *keys, "turns"]]
    for summary in summaries:
        coverage = "{turns_delivered}/{turns}".format(**summary["coverage"])
        rows.append([summary["method"], *(_number(key, summary["strict"].get(key)) for key in keys), coverage])
    return "\n".join(aligned(rows))


def _number(key: str, value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.{4 if key in ('chamfer', 'hd95', 'displacement') else 1 if key == 'psnr' else 3}f}"
