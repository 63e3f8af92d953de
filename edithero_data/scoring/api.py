"""Scores a submission: selects the chains, spreads them over workers, and records how the scores were made."""

import logging
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import map_jobs
from edithero_data.core.version import __version__
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.storage.schema import STARTER_NOTICE
from edithero_data.scoring.chain_scores import ChainJob, score_chain
from edithero_data.scoring.keys import BASELINES
from edithero_data.scoring.results.result import RESULT_FORMAT, Result
from edithero_data.scoring.results.rows import Rows, to_table
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.findings import layout_warnings
from edithero_data.scoring.submission.layout import Submission, open_submission
from edithero_data.scoring.submission.run_record import check_run_matches, recorded_failure, track

log = logging.getLogger(__name__)
Source = PathLike | Mapping[str, PathLike]
# From about this many turns, processes repay the second that they take to start.
_TURNS_FOR_PROCESSES = {"geometry": 800, "image": 300}


def score(
    submission: Source,
    *,
    data: PathLike | Dataset = "edithero",
    metrics: str = "image",
    chains: Names = None,
    family: Names = None,
    split: str | None = None,
    out: PathLike | None = None,
    name: str | None = None,
    frame: str | None = None,
    align: bool = False,
    renderer: str = Settings.renderer,
    hdri: PathLike | None = None,
    lpips: str = Settings.lpips,
    dino: str = Settings.dino,
    workers: int | None = None,
    shard: str | None = None,
    ray: str | None = None,
    gpus: float = 0,
    cache: bool = True,
) -> Result:
    """Score a folder or zip of `<chain id>/turnNN.glb`, or a mapping from chain id to its folder.

    Absent chains count against coverage unless `chains` or `family` deselect them. `frame` and `split` default to what
    run.json says, else to the chain's own frame and the test split. `shard` is "i/n"; `ray` is a cluster's address,
    where each chain reserves `gpus`. docs/scoring.md describes every option.
    """
    dataset = load(data)
    found, ids = select_submission(submission, dataset, chains, family, split)
    light = None if hdri is None else str(Path(hdri).resolve())
    settings = run_settings(
        found, frame, metrics=metrics, renderer=renderer, hdri=light, lpips=lpips, dino=dino, align=align
    )
    run = found.run or {}
    jobs = [ChainJob(id, found.chains.get(id), recorded_failure(run, id)) for id in ids]
    method = name or run.get("method") or Path(found.path or "method").name.removesuffix(".zip")
    return _score_jobs(dataset, jobs, settings, found, method, out, shard, cache, workers=workers, ray=ray, gpus=gpus)


def score_baseline(
    name: str,
    *,
    data: PathLike | Dataset = "edithero",
    chains: Names = None,
    family: Names = None,
    split: str = "test",
    out: PathLike | None = None,
    workers: int | None = None,
    cache: bool = True,
    **settings: Any,
) -> Result:
    """Score "noop" or "oracle" straight from the true states, with no files. `settings` are fields of Settings."""
    check_choice("baseline", name, BASELINES)
    dataset = load(data)
    jobs = [ChainJob(id, baseline=name) for id in dataset.select(chains, family, split)]
    made = Submission(None, {}, {"method": name, "privileged": ["truth"] if name == "oracle" else []})
    return _score_jobs(dataset, jobs, Settings(**settings), made, name, out, None, cache, workers=workers)


def select_submission(
    source: Source, dataset: Dataset, chains: Names, family: Names, split: str | None
) -> tuple[Submission, list[str]]:
    """The submission's files, and the ids of the chains to judge it on."""
    if isinstance(source, Mapping):
        dataset.select(list(source), split=None)  # names any unknown id
    named = dataset.select(chains, family, None) if chains or family else None
    found = open_submission(source, dataset.ids(None), None if named is None else set(named))
    split = split or (found.run or {}).get("split") or "test"
    ids = named if chains and named else dataset.select(None, family, split)
    if named is None and found.chains and found.chains.keys().isdisjoint(ids):
        raise EditHeroError(f"The submission has no chain of the {split} split. Choose the other with --split.")
    check_run_matches(found.run or {}, {id: dataset.listing(id).hash for id in ids})
    return found, ids


def run_settings(submission: Submission, frame: str | None, **options: Any) -> Settings:
    """The user's options, and what run.json says for the rest."""
    run = submission.run or {}
    return Settings(frame=frame or run.get("frame") or "chain", reset=run.get("mode") == "reset", **options)


def _score_jobs(
    dataset: Dataset,
    jobs: list[ChainJob],
    settings: Settings,
    submission: Submission,
    method: str,
    out: PathLike | None,
    shard: str | None,
    use_cache: bool,
    **spread: Any,
) -> Result:
    lengths = {job.id: len(dataset.listing(job.id).turns) for job in jobs}
    hashes = {job.id: dataset.listing(job.id).hash for job in jobs}
    jobs = sorted(jobs, key=lambda job: -lengths[job.id])  # long chains first, so that workers finish together
    part = None
    if shard is not None:
        index, count = _parse_shard(shard)
        jobs, part = jobs[index::count], {"index": index, "count": count, "selection": fingerprint(hashes)}
    tools = _describe_tools(settings)
    if out is not None:
        claim_folder(out, "result")
    cache = Cache() if use_cache else Cache(None)
    function = partial(score_chain, dataset, settings, tools, cache)

    def crashed(job: ChainJob) -> Rows:
        log.warning("Scoring %s crashed its process, perhaps out of memory. It counts as undelivered.", job.id)
        return function(replace(job, files=None, failure=(1, "scoring this chain crashed its process")))

    # Perceptual models are large and release the GIL, so threads share one copy.
    many = sum(lengths[job.id] for job in jobs) >= _TURNS_FOR_PROCESSES.get(settings.metrics, float("inf"))
    done = map_jobs(function, jobs, processes=many, label="Scoring", on_crash=crashed, **spread)
    rows = {jobs[index].id: chain_rows for index, chain_rows in done}
    cache.trim()
    header = {
        "format": RESULT_FORMAT,
        "method": method,
        "track": track(submission.run or {}, settings),
        "package_version": __version__,
        "protocol": asdict(settings.protocol),
        "dataset": {
            "location": dataset.location.name,
            "revision": dataset.location.revision,
            "origin": dataset.origin,
            "notice": STARTER_NOTICE if dataset.origin == "starter" else None,
        },
        "submission": submission.path,
        "settings": {key: value for key, value in asdict(settings).items() if key != "protocol"},
        **tools,
        "run": submission.run,
        "shard": part,
        "chains": {id: hashes[id] for id in sorted(rows)},
        "unmatched_folders": submission.unmatched,
        "warnings": layout_warnings(submission, lengths),
    }
    result = Result.of(to_table([rows.pop(id) for id in sorted(rows)], settings.metrics), header)
    if out is not None:
        result.save(out)
    log_findings(result.summary, result.turns["warning"].drop_null().to_pylist())
    return result


def log_findings(summary: Mapping[str, Any], file_warnings: list[str]) -> None:
    """Tell the user, in Python as on the command line, what may make the scores meaningless."""
    if unmatched := summary["unmatched_folders"]:
        log.warning("These folders match no chain and were ignored: %s", _few(unmatched, ", "))
    for warnings in (summary["warnings"], file_warnings):
        if warnings:
            log.warning("%s", _few(warnings, "\n  "))
    if summary["frame_warning"]:
        log.warning("WRONG FRAME? %s", summary["frame_warning"]["message"])


def _few(items: list[str], separator: str) -> str:
    return separator.join(items[:8] + [f"and {len(items) - 8:,} more"] * (len(items) > 8))


def _describe_tools(settings: Settings) -> dict[str, Any]:
    if settings.metrics == "geometry":
        return {"renderer": None, "models": {}}
    from edithero_data.scoring.metrics.images import describe

    models = describe(settings)
    return {"renderer": models.pop("renderer"), "models": models}


def _parse_shard(shard: str) -> tuple[int, int]:
    """Job arrays count from 0 or from 1, so both 0/n and n/n mean the same shard."""
    match = re.fullmatch(r"([0-9]+)/([1-9][0-9]*)", shard)
    if not match or int(match[1]) > int(match[2]):
        raise EditHeroError(f"A shard is i/n, with i from 1 to n (or from 0 to n - 1), not {shard!r}.")
    return int(match[1]) % int(match[2]), int(match[2])
