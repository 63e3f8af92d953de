"""Works out which dataset and which chains a submission is judged on."""

import logging
import typing
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.subsets import MINI, select_chains
from edithero_data.scoring.chain_scores import ScoringJob
from edithero_data.scoring.submission.layout import Source, Submission, open_submission
from edithero_data.scoring.submission.run_record import (
    RunRecord,
    check_run_matches,
    parse_run,
    recorded_failure,
    recorded_warnings,
)

log = logging.getLogger(__name__)
_DEFAULT_DATA = "edithero"


@typing.runtime_checkable
class _FinishedRun(typing.Protocol):
    """What `rollout.run` returns. That layer is above this one."""

    dataset: Dataset
    chains: list[str]


@dataclass(frozen=True)
class Task:
    """A submission, and the chains to judge it on."""

    dataset: Dataset
    submission: Submission
    jobs: list[ScoringJob]  # one for each chain, sorted by id
    subset: str | None  # the name of that choice of chains

    @property
    def run(self) -> RunRecord:
        return self.submission.run or {}

    @property
    def lengths(self) -> dict[str, int]:
        return {job.id: len(self.dataset.listing(job.id)) for job in self.jobs}

    @property
    def hashes(self) -> dict[str, str]:
        return {job.id: self.dataset.listing(job.id).hash for job in self.jobs}


def select(
    source: Source,
    data: PathLike | Dataset | None,
    chains: Names,
    family: Names,
    split: str | None,
    subset: PathLike | None,
) -> Task:
    """The user's choices come first. Then what the run recorded, and last the test split of ./edithero."""
    dataset = load(data) if data is not None else _own_dataset(source)
    if isinstance(source, Mapping) and source:
        source = {key.id if isinstance(key, Chain) else key: value for key, value in source.items()}
        dataset.select(list(source), split=None)  # names any unknown id
    named = dataset.select(chains, family, None) if chains or family else None
    found = open_submission(source, dataset.ids(None), None if named is None else set(named))
    run = found.run or {}
    splits = {dataset.listing(id).split for id in found.chains}
    own_split = run.get("split") or (min(splits) if len(splits) == 1 and not family else "test")

    recorded = run.get("subset") if isinstance(run.get("subset"), str) else None
    ids, name = select_chains(dataset, chains, family, split or own_split, subset)
    if not (chains or subset) and split in (None, own_split):
        if recorded == MINI and not family:
            ids, name = select_chains(dataset, split=own_split, subset=MINI)  # not run.json's list, which may be short
        elif isinstance(source, _FinishedRun):
            ids = dataset.select(source.chains, family)
            name = recorded if ids == sorted(run.get("chains") or ()) else None
        elif recorded and run.get("chains") and not family:
            ids, name = dataset.select(list(run["chains"])), recorded
    if named is None and found.chains and found.chains.keys().isdisjoint(ids):
        wanted = f"subset {name}" if name else f"{split or own_split} split. Choose another with --split"
        raise EditHeroError(f"The submission has no chain of the {wanted}.")
    if len(splits) > 1 and not (chains or family or split or subset or isinstance(source, _FinishedRun)):
        log.warning("The submission has chains of several splits. Only %s is scored; see --split.", own_split)
    check_run_matches(run, {id: dataset.listing(id).hash for id in ids})
    jobs = [ScoringJob(id, found.chains.get(id), recorded_failure(run, id), recorded_warnings(run, id)) for id in ids]
    return Task(dataset, found, jobs, name)


def _own_dataset(source: Source) -> Dataset:
    """./edithero, unless the submission is a run on chains that it lacks."""
    if isinstance(source, _FinishedRun):
        return source.dataset
    run: RunRecord = {}
    if isinstance(source, str | Path) and (path := Path(source).expanduser() / "run.json").is_file():
        run = parse_run(path.read_bytes(), str(path))
    made_on = run.get("made_on")
    if not made_on or not made_on.get("location"):
        return load(_DEFAULT_DATA)
    with suppress(EditHeroError):
        near = load(_DEFAULT_DATA)
        if all(id in near and near.listing(id).hash == hash for id, hash in (run.get("chains") or {}).items()):
            return near
    log.info("Using the dataset that the run was made on, %s.", made_on["location"])
    return load(made_on["location"], revision=made_on.get("revision"))
