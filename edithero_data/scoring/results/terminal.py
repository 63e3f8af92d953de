"""Results as text for a terminal."""

from collections.abc import Sequence

from edithero_data.core.tables import aligned
from edithero_data.scoring.keys import FACTOR_KEYS, RANKING_KEYS
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.results.summary import Summary

_SHOWN = (
    *RANKING_KEYS, *FACTOR_KEYS, "IF", "IF_add", "IF_remove", "edit_precision", "CC_prev", "CC_0", "iou", "AF",
    "AC_prev", "AC_0", "change_ratio", "fscore", "chamfer", "hd95", "holes", "loose_pieces", "displacement", "outside",
    "psnr", "ssim", "lpips", "dino",
)  # fmt: skip
_COMPARED = (*RANKING_KEYS, "IF", "CC_prev", "CC_0", "iou", "AF", "AC_0")


def result_text(summary: Summary) -> str:
    """One method's scores, with the no-op's and the oracle's beside them."""
    rows = [["score", "mean", "95% interval", "turns", "strict", "no-op", "oracle"]]
    for key in (key for key in _SHOWN if key in summary["means"]):
        extras = summary["strict"], summary["baselines"]["noop"], summary["baselines"]["oracle"]
        rows.append(
            [
                f"  {key}" if key in FACTOR_KEYS else key,
                _number(key, summary["means"][key]),
                _interval(key, summary["intervals"]["means"][key]),
                f"{summary['counts'][key]:,}",
                *(_number(key, values[key]) if key in values else "" for values in extras),
            ]
        )
    coverage, protocol, origin = summary["coverage"], summary["protocol"]["id"], summary["dataset"]["origin"]
    lines = [
        f"{summary['method']} ({summary['track']}), protocol {protocol}, {origin} data",
        f"Delivered {coverage['turns_delivered']:,} of {coverage['turns']:,} turns; "
        f"completed {coverage['chains_completed']:,} of {coverage['chains']:,} chains.",
        "",
        *aligned(rows),
        "",
    ]
    return "\n".join([*lines, *_ranking_notes(summary), *_other_notes(summary)])


def comparison_text(summaries: Sequence[Summary]) -> str:
    """Several methods' strict headline scores, one row each."""
    keys = [key for key in _COMPARED if key in summaries[0]["strict"]]
    rows = [["method", *keys, "turns"]]
    for summary in summaries:
        coverage = "{turns_delivered}/{turns}".format(**summary["coverage"])
        rows.append([summary["method"], *(_number(key, summary["strict"].get(key)) for key in keys), coverage])
    return "\n".join(aligned(rows))


def _ranking_notes(summary: Summary) -> list[str]:
    if summary["protocol"]["id"] != PROTOCOL.id:
        return [f"This result cannot be ranked with those of {PROTOCOL.id}. To compare them, score its outputs again."]
    key = next(key for key in RANKING_KEYS if key in summary["strict"])
    interval = summary["intervals"]["strict"][key]
    spread = f"95% interval {_interval(key, interval)}" if interval else f"an interval needs {PROTOCOL.min_hosts} hosts"
    notes = [
        f"Methods rank by strict {key}: {_number(key, summary['strict'][key])} ({spread}).",
        f"A strict mean counts undelivered turns as 0. The indented rows are the factors of a turn's {key}.",
    ]
    if idle := round((summary["means"]["nothing_to_do"] or 0) * summary["counts"]["nothing_to_do"]):
        notes.append(
            f"On {idle:,} of the turns the input already showed the target. They score 0; see the note column."
        )
    return notes


def _other_notes(summary: Summary) -> list[str]:
    notes = []
    if (frame := summary["settings"]["frame"]) != "chain":
        notes.append(f"Outputs were mapped from the frame {frame}.")
    if shard := summary["shard"]:
        notes.append(f"This is one of {shard['count']} shards; join them with `edithero merge`.")
    if notice := summary["dataset"]["notice"]:
        notes.append(notice)
    if warning := summary["frame_warning"]:
        notes.append(f"These scores may be meaningless: see {warning['flag'] or 'the warning about frames'}.")
    return notes


def _interval(key: str, bounds: Sequence[float] | None) -> str:
    return " to ".join(_number(key, bound) for bound in bounds) if bounds else "-"


def _number(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.{4 if key in ('chamfer', 'hd95', 'displacement') else 1 if key == 'psnr' else 3}f}"
