"""Whether a submission is well formed, without scoring it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from edithero_data.core.cache import Cache
from edithero_data.core.files import PathLike
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.scoring.api import Source, log_findings, run_settings, select_submission
from edithero_data.scoring.chain_scores import ChainJob, delivery_columns
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import iou
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import Output, submitted_outputs
from edithero_data.scoring.submission.findings import frame_warning, layout_warnings


@dataclass(frozen=True)
class Check:
    turns: list[dict[str, Any]]  # chain, turn, status, and a reason or a warning
    frame_warning: dict[str, Any] | None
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
    """Read every file and texture as `score` would, and look for a wrong frame."""
    dataset = load(data)
    found, ids = select_submission(submission, dataset, chains, family, split)
    function = partial(_check_chain, dataset, run_settings(found, frame))
    jobs = [ChainJob(id, found.chains.get(id)) for id in ids]
    done = map_jobs(function, jobs, workers=workers, processes=len(found.chains) > 150, label="Checking")
    turns = [row for _, rows in sorted(done) for row in rows]
    lengths = {id: len(dataset.listing(id).turns) for id in ids}
    outcome = Check(turns, frame_warning(turns), found.unmatched, layout_warnings(found, lengths))
    log_findings(vars(outcome), [row["warning"] for row in turns if row["warning"]])
    return outcome


def _check_chain(dataset: Dataset, settings: Settings, job: ChainJob) -> list[dict[str, Any]]:
    truth = Truth(dataset[job.id], settings.protocol, Cache())
    rows = []
    for turn, output in enumerate(submitted_outputs(truth, job.files, settings), 1):
        overlap = iou(output.cells, truth["cells"][turn]) if isinstance(output, Output) else None
        blank = dict.fromkeys(("reason", "warning", "better_frames"))
        rows.append({"chain": job.id, "turn": turn, "iou": overlap, **blank, **delivery_columns(output)})
    return rows
