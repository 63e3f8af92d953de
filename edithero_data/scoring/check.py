"""Whether a submission is well formed, without showing its scores."""

from dataclasses import dataclass
from typing import TypedDict

from edithero_data.core.files import PathLike
from edithero_data.dataset.reader import Dataset, Names
from edithero_data.scoring.api import describe_tools, run_settings
from edithero_data.scoring.results.rows import frame_evidence, to_table
from edithero_data.scoring.selection import select
from edithero_data.scoring.submission.findings import layout_warnings, log_findings
from edithero_data.scoring.submission.frame_advice import FrameWarning, frame_warning
from edithero_data.scoring.submission.layout import Source
from edithero_data.scoring.workers import score_chains


class CheckedTurn(TypedDict):
    chain: str
    turn: int
    status: str  # delivered, missing, invalid or blocked
    reason: str | None  # why it is not delivered
    warning: str | None  # what is doubtful about a delivered file


@dataclass(frozen=True)
class Check:
    """What `check` found. `ok` and `problems` sum it up.

    Attributes:
        turns: Each turn's chain, number and status, with the reason if it is not delivered, and any warning.
        frame_warning: The frame that would fit the outputs better, if there is one.
        unmatched_folders: Folders of turn files that belong to no chain.
        warnings: What is doubtful about the files' names.
    """

    turns: list[CheckedTurn]
    frame_warning: FrameWarning | None
    unmatched_folders: list[str]
    warnings: list[str]

    @property
    def problems(self) -> list[str]:
        """A sentence for each thing to put right: first the chains that stop early, and then every warning."""
        frame = [self.frame_warning["message"]] if self.frame_warning else []
        return [*self.undelivered, *frame, *self.warnings, *filter(None, (row["warning"] for row in self.turns))]

    @property
    def undelivered(self) -> list[str]:
        """Each chain's first undelivered turn, and why."""
        failed = (row for row in self.turns if row["status"] in ("missing", "invalid"))
        return [f"{row['chain']}, turn {row['turn']}, is {row['status']}: {row['reason']}" for row in failed]

    @property
    def ok(self) -> bool:
        """Every turn is delivered with all its colours, no turn file is left over, and no frame looks wrong."""
        return not self.problems


def check(
    submission: Source,
    *,
    data: PathLike | Dataset | None = None,
    metrics: str = "image",
    chains: Names = None,
    family: Names = None,
    split: str | None = None,
    subset: PathLike | None = None,
    frame: str | None = None,
    vertex_colors: str | None = None,
    workers: int | None = None,
) -> Check:
    """Find what is undelivered or doubtful in a submission, without showing any score.

    It takes every output through the same steps as `score`, so the two always agree, and a `score` that follows finds
    its work in the cache.

    Args:
        submission: Anything that `score` takes.
        data: The dataset: a folder, a Hub id or an open Dataset. By default ./edithero, or the one that a run used.
        metrics: "geometry" is quicker, and agrees with a `score` of geometry: it decodes and draws no colours.
        chains: Check only these chain ids.
        family: Check only these families, such as "G".
        split: Which chains. By default the submission's own.
        subset: "mini", or a file of chain ids.
        frame: The frame that the files are in, such as "z-up". By default run.json's, else the chain's own.
        vertex_colors: "srgb" for GLB files that hold a picture's colours. By default run.json's, else "linear".
        workers: Chains at a time. By default as many as the cores and the memory allow.

    Returns:
        Each turn's status and every warning. Its `ok` is true if there is nothing to put right.

    Example:
        >>> found = edithero_data.check("runs/mine")
        >>> found.ok, found.problems
    """
    task = select(submission, data, chains, family, split, subset)
    settings = run_settings(task.run, frame, vertex_colors, metrics=metrics)
    rows = score_chains(task.dataset, task.jobs, settings, describe_tools(settings), workers=workers, label="Checking")
    turns = to_table(list(rows.values()), settings.metrics)
    warnings = layout_warnings(task.submission, task.lengths)
    wrong_frame = frame_warning(frame_evidence(turns), task.run)
    log_findings(task.submission, warnings, turns, wrong_frame)
    checked = turns.select(list(CheckedTurn.__annotations__)).to_pylist()
    return Check(checked, wrong_frame, task.submission.unmatched, warnings)
