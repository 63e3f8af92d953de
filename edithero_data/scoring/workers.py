"""Spreads chains over the machine's cores or a cluster. A fault of the machine is retried, and never scored."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from edithero_data.core.cache import Cache, cache_limit
from edithero_data.core.errors import MachineError, first_line
from edithero_data.core.parallel import WORKER_MEMORY, map_jobs, worker_count
from edithero_data.dataset.reader import Dataset
from edithero_data.scoring.chain_scores import ScoringJob, score_chain
from edithero_data.scoring.results.rows import Rows
from edithero_data.scoring.results.summary import Tools
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.warm_up import compiling_ahead

log = logging.getLogger(__name__)
# From about this many turns, processes repay the second that they take to start. Perceptual models are large and
# release the GIL, so threads always share one copy of them.
_TURNS_FOR_PROCESSES = {"geometry": 800, "image": 300}
_MEMORY_PER_FILE_BYTE = 12  # to read a mesh, place it and draw it, beside the turn before it


@dataclass(frozen=True)
class _Fault:
    reason: str
    fatal: bool = False  # it killed a process that ran nothing else, and would kill this one


def score_chains(
    dataset: Dataset,
    jobs: Sequence[ScoringJob],
    settings: Settings,
    tools: Tools,
    *,
    cache: bool = True,
    workers: int | None = None,
    ray: str | None = None,
    gpus: float = 0,
    label: str = "Scoring",
) -> dict[str, Rows]:
    """Each chain's rows, by sorted id. Raises MachineError, once the rest are done, if a chain fails twice."""
    store = Cache() if cache else Cache(None)
    if cache:
        cache_limit()  # a bad value is refused before the work
    largest = max((job.files.largest() for job in jobs if job.files), default=0)
    count = worker_count(workers, max(WORKER_MEMORY, _MEMORY_PER_FILE_BYTE * largest))
    present = [job for job in jobs if job.files or job.baseline]
    turns = sum(len(dataset.listing(job.id)) for job in present)
    in_memory = any(job.files and job.files.meshes for job in jobs)
    processes = turns >= _TURNS_FOR_PROCESSES.get(settings.metrics, float("inf")) and not in_memory
    threads = 1 if ray else max(count // max(len(present), 1), 1)  # cores beyond one a chain go to its turns

    function = partial(score_chain, dataset, settings, tools, store)
    ordered = sorted(jobs, key=lambda job: -len(dataset.listing(job.id)))  # so that the workers finish together
    spread = partial(map_jobs, ray=ray, gpus=gpus, on_crash=_killed)
    done = spread(partial(_attempt, function, threads), ordered, workers=count, processes=processes, label=label)
    with compiling_ahead(count):
        outcomes = {ordered[index].id: outcome for index, outcome in done}
    for job in ordered:
        if isinstance(fault := outcomes[job.id], _Fault) and not fault.fatal:
            log.info("The machine failed on %s, which is tried again alone.", job.id)
            outcomes[job.id] = dict(spread(partial(_attempt, function, 1), [job], workers=1))[0]
    store.trim()
    return _all_rows(outcomes, cache)


def _attempt(function: Callable[[int, ScoringJob], Rows], threads: int, job: ScoringJob) -> Rows | _Fault:
    try:
        return function(threads, job)
    except MemoryError:
        return _Fault("there is not enough memory to score it")
    except MachineError as error:
        return _Fault(first_line(error).rstrip("."))


def _killed(job: ScoringJob) -> Rows | _Fault:
    return _Fault("its worker process was killed twice, perhaps for lack of memory", fatal=True)


def _all_rows(outcomes: Mapping[str, Rows | _Fault], cached: bool) -> dict[str, Rows]:
    if faults := [(id, outcome) for id, outcome in sorted(outcomes.items()) if isinstance(outcome, _Fault)]:
        id, fault = faults[0]
        kept = " Finished turns are cached, and will not be scored again." if cached else ""
        raise MachineError(
            f"{len(faults)} of {len(outcomes)} chains could not be scored, through no fault of the method. "
            f"{id}: {fault.reason}.\nRun the same command again with more memory, or on a less busy machine.{kept}"
        )
    return {id: rows for id, rows in sorted(outcomes.items()) if isinstance(rows, Rows)}
