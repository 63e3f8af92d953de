"""What a user must be told about the files that a submission has, and those that it lacks."""

import logging
from collections.abc import Mapping

import pyarrow as pa

from edithero_data.scoring.submission.delivery import ABSENT
from edithero_data.scoring.submission.frame_advice import FrameWarning
from edithero_data.scoring.submission.layout import Submission

log = logging.getLogger(__name__)


def layout_warnings(submission: Submission, lengths: Mapping[str, int]) -> list[str]:
    """Files that were ignored in a way that may surprise. `lengths` are the selected chains' numbers of turns."""
    warnings = list(submission.warnings)
    for id, files in sorted(submission.chains.items()):
        if id in lengths and (extra := [name for turn, name in sorted(files.names.items()) if turn > lengths[id]]):
            hint = "; if turn01 is the host, name that turn00 and renumber the rest" if len(extra) == 1 else ""
            warnings.append(f"{extra[0]} was ignored: {id} has {lengths[id]} turns{hint}")
        if id in lengths and set(files.names) == set(range(lengths[id])):
            warnings.append(f"{id} has turns 0 to {lengths[id] - 1}, but the first edit's output must be turn01")
    return warnings


def log_findings(submission: Submission, layout: list[str], turns: pa.Table, frame: FrameWarning | None) -> None:
    """Tell the user, in Python as on the command line, what may make the scores meaningless."""
    if submission.unmatched:
        log.warning("These folders match no chain and were ignored: %s", _few(submission.unmatched, ", "))
    for warnings in (layout, turns["warning"].drop_null().to_pylist()):
        if warnings:
            log.warning("%s", _few(warnings, "\n  "))
    if frame:
        log.warning("WRONG FRAME? %s", frame["message"])
    rows = turns.select(["chain", "turn", "status", "reason"]).to_pylist()
    failed = [row for row in rows if row["status"] in ("missing", "invalid")]
    if absent := [row["chain"] for row in failed if row["reason"] == ABSENT]:
        given = (submission.run or {}).get("chains")
        remedy = "To leave them out, select the others with --chain, --family or --subset."
        if given and given.keys().isdisjoint(absent):
            remedy = "The run was never given them. To leave them out, repeat its --chain or --family here."
        log.warning(
            f"{len(absent):,} of {len({row['chain'] for row in rows}):,} chains, such as {absent[0]}, are not in the "
            f"submission, and count as 0 in strict means. {remedy}"
        )
    if broken := [row for row in failed if row["reason"] != ABSENT]:
        first = "{chain}, turn {turn}, is {status}: {reason}".format(**broken[0])
        log.warning(f"Chains that stop early count as 0 from there in strict means: {len(broken):,}. {first}")


def _few(items: list[str], separator: str) -> str:
    return separator.join(items if len(items) <= 8 else [*items[:8], f"and {len(items) - 8:,} more"])
