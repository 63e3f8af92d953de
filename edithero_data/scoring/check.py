"""Whether a submission is well formed, without scoring it."""

from dataclasses import dataclass
from functools import partial
from typing import TypedDict

from edithero_data.core.cache import Cache
from edithero_data.core.files import PathLike
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.scoring.api import Source, log_findings, run_settings, select_submission
from edithero_data.scoring.chain_scores import ScoringJob
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import iou
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import Output, submitted_outputs
from edithero_data.scoring.submission.findings import layout_warnings
from edithero_data.scoring.submission.frame_advice import Evidence, FrameWarning, frame_warning


class CheckedTurn(TypedDict):
    chain: str
    turn: int
    status: str  # delivered, missing, invalid or blocked
    reason: str | None  # why it is not delivered
    warning: str | None  # what is doubtful about a delivered file


@dataclass(frozen=True)
class Check:
    """What `check` found."""

    turns: list[CheckedTurn]
    frame_warning: FrameWarning | None
    unmatched_folders: list[str]
    warnings: list[str]

    @property
    def problems(self) -> list[str]:
        """Each chain's first undelivered turn."""
        failed = (row for row in self.turns if row["status"] in ("missing", "invalid"))
        return [f"{row['chain']}, turn {row['turn']}, is {row['status']}: {row['reason']}" for row in failed]

    @property
    def ok(self) -> bool:
        """Every turn is delivered with all its textures, and no frame looks wrong."""
        return not (self.problems or self.frame_warning or any(row["warning"] for row in self.turns))


def check(
    submission: Source,
    *,
    data: PathLike | Dataset = "edithero",
    chains: Names = None,
    family: Names = None,
    split: str | None = None,
    frame: str | None = None,
    workers: int | None = None,
) -> Check:
    """Read every file and texture as `score` would, and look for a wrong frame.

    Args:
        submission: A folder or zip of `<chain id>/turnNN.glb`, or a mapping from chain id to that chain's folder.
        data: The dataset: a folder, a Hub id or an open Dataset.
        chains: Check only these chain ids.
        family: Check only these families, such as "G".
        split: Which chains. By default run.json's, else "test".
        frame: The frame that the files are in, such as "z-up". By default run.json's, else the chain's own.
        workers: Chains at a time. By default one for each core.

    Returns:
        Each turn's status and every warning. Its `ok` is true if there is nothing to put right.

    Example:
        >>> found = edithero_data.check("runs/mine")
        >>> found.ok, found.problems
    """
    dataset = load(data)
    found, ids = select_submission(submission, dataset, chains, family, split)
    function = partial(_check_chain, dataset, run_settings(found, frame))
    jobs = [ScoringJob(id, found.chains.get(id)) for id in ids]
    done = sorted(map_jobs(function, jobs, workers=workers, processes=len(found.chains) > 150, label="Checking"))
    turns = [row for _, (rows, _) in done for row in rows]
    warning = frame_warning((row for _, (_, evidence) in done for row in evidence), found.run or {})
    warnings = layout_warnings(found, {id: len(dataset.listing(id)) for id in ids})
    log_findings(found.unmatched, warnings, [row["warning"] for row in turns if row["warning"]], warning)
    return Check(turns, warning, found.unmatched, warnings)


def _check_chain(dataset: Dataset, settings: Settings, job: ScoringJob) -> tuple[list[CheckedTurn], list[Evidence]]:
    truth = Truth(dataset[job.id], settings.protocol, Cache())
    rows, evidence = [], []
    for turn, output in enumerate(submitted_outputs(truth, job.files, settings), 1):
        if isinstance(output, Output):
            rows.append(CheckedTurn(chain=job.id, turn=turn, status="delivered", reason=None, warning=output.warning))
            kept = iou(output.cells, truth["cells"][0], ~truth["edited"][turn]) or 0
            evidence.append(Evidence(job.id, turn, iou(output.cells, truth["cells"][turn]) or 0, kept, output.frames))
        else:
            rows.append(CheckedTurn(chain=job.id, turn=turn, status=output.status, reason=output.reason, warning=None))
    return rows, evidence
