"""Scores a submission: selects the chains, spreads them over workers, and records how the scores were made."""

import logging
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import map_jobs
from edithero_data.core.version import __version__
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.storage.schema import STARTER_NOTICE
from edithero_data.scoring.chain_scores import ScoringJob, score_chain
from edithero_data.scoring.keys import BASELINES
from edithero_data.scoring.results.result import Result
from edithero_data.scoring.results.rows import Rows, to_table
from edithero_data.scoring.results.summary import RESULT_FORMAT, Header, SettingsRecord, Shard, Tools
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.findings import layout_warnings
from edithero_data.scoring.submission.frame_advice import FrameWarning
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

    Args:
        submission: The method's outputs. A chain that is absent counts as undelivered, unless it is deselected.
        data: The dataset: a folder, a Hub id or an open Dataset.
        metrics: "geometry"; "image", which adds the scores that need pictures; or "all", which adds LPIPS and DINOv2.
        chains: Score only these chain ids.
        family: Score only these families, such as "G".
        split: Which chains. By default run.json's, else "test".
        out: A folder for turns.parquet and summary.json.
        name: The method's name in tables. By default run.json's, else the folder's.
        frame: The frame that the outputs are in, such as "z-up". By default run.json's, else the chain's own.
        align: Fit each output to the true state first. Such a result is not ranked with those that were not fitted.
        renderer: "raster", "pyrender" or "cycles".
        hdri: The environment light, for Cycles.
        lpips: The LPIPS backbone, "alex" or "vgg".
        dino: The DINOv2 model: a Hub id or a folder.
        workers: Chains at a time. By default one for each core. It has no effect on the scores.
        shard: "i/n" scores one of n parts of the chains, which `merge` joins.
        ray: The address of a Ray cluster to spread the chains over.
        gpus: The GPUs that each chain reserves on Ray.
        cache: Reuse the scores of turns whose inputs have not changed.

    Returns:
        A row for every turn, and a summary with the means and how they were made.

    Example:
        >>> result = edithero_data.score("runs/mine", out="results/mine")
        >>> result.summary["strict"]["IF"], result.summary["coverage"]
    """
    dataset = load(data)
    found, ids = select_submission(submission, dataset, chains, family, split)
    light = None if hdri is None else str(Path(hdri).resolve())
    settings = run_settings(
        found, frame, metrics=metrics, renderer=renderer, hdri=light, lpips=lpips, dino=dino, align=align
    )
    run = found.run or {}
    jobs = [ScoringJob(id, found.chains.get(id), recorded_failure(run, id)) for id in ids]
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
    """Score a baseline straight from the true states, with no files.

    Args:
        name: "noop", which changes nothing, or "oracle", which returns the true states.
        data: The dataset: a folder, a Hub id or an open Dataset.
        chains: Score only these chain ids.
        family: Score only these families, such as "G".
        split: Which chains.
        out: A folder for turns.parquet and summary.json.
        workers: Chains at a time. By default one for each core.
        cache: Reuse scores from an earlier call.
        **settings: `metrics`, `renderer`, `hdri`, `lpips` and `dino` as in `score`; and `reset=True` to start each
            turn from the true previous state.

    Returns:
        The same kind of result as `score` gives.

    Example:
        >>> edithero_data.score_baseline("noop", metrics="geometry").summary["means"]["iou"]
    """
    check_choice("baseline", name, BASELINES)
    dataset = load(data)
    jobs = [ScoringJob(id, baseline=name) for id in dataset.select(chains, family, split)]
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
    jobs: list[ScoringJob],
    settings: Settings,
    submission: Submission,
    method: str,
    out: PathLike | None,
    shard: str | None,
    use_cache: bool,
    **spread: Any,
) -> Result:
    lengths = {job.id: len(dataset.listing(job.id)) for job in jobs}
    hashes = {job.id: dataset.listing(job.id).hash for job in jobs}
    jobs = sorted(jobs, key=lambda job: -lengths[job.id])  # long chains first, so that workers finish together
    part = None
    if shard is not None:
        index, count = _parse_shard(shard)
        jobs, part = jobs[index::count], Shard(index=index, count=count, selection=fingerprint(hashes))
    tools = _describe_tools(settings)
    if out is not None:
        claim_folder(out, "result")
    cache = Cache() if use_cache else Cache(None)
    function = partial(score_chain, dataset, settings, tools, cache)

    def crashed(job: ScoringJob) -> Rows:
        log.warning("Scoring %s crashed its process, perhaps out of memory. It counts as undelivered.", job.id)
        return function(replace(job, files=None, failure=(1, "scoring this chain crashed its process")))

    # Perceptual models are large and release the GIL, so threads share one copy.
    many = sum(lengths[job.id] for job in jobs) >= _TURNS_FOR_PROCESSES.get(settings.metrics, float("inf"))
    done = map_jobs(function, jobs, processes=many, label="Scoring", on_crash=crashed, **spread)
    rows = {jobs[index].id: chain_rows for index, chain_rows in done}
    cache.trim()
    header: Header = {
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
        "settings": cast(SettingsRecord, {key: value for key, value in vars(settings).items() if key != "protocol"}),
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
    file_warnings = result.turns["warning"].drop_null().to_pylist()
    log_findings(submission.unmatched, header["warnings"], file_warnings, result.summary["frame_warning"])
    return result


def log_findings(unmatched: list[str], layout: list[str], files: list[str], frame: FrameWarning | None) -> None:
    """Tell the user, in Python as on the command line, what may make the scores meaningless."""
    if unmatched:
        log.warning("These folders match no chain and were ignored: %s", _few(unmatched, ", "))
    for warnings in (layout, files):
        if warnings:
            log.warning("%s", _few(warnings, "\n  "))
    if frame:
        log.warning("WRONG FRAME? %s", frame["message"])


def _few(items: list[str], separator: str) -> str:
    return separator.join(items if len(items) <= 8 else [*items[:8], f"and {len(items) - 8:,} more"])


def _describe_tools(settings: Settings) -> Tools:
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
