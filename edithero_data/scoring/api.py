"""Scores a submission or a baseline, and records how the scores were made."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

from edithero_data.core.cache import code_digest
from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.version import __version__
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.storage.schema import STARTER_NOTICE
from edithero_data.dataset.subsets import select_chains
from edithero_data.scoring.chain_scores import ScoringJob
from edithero_data.scoring.keys import BASELINES
from edithero_data.scoring.results.replacing import claim_result_folder
from edithero_data.scoring.results.result import Result
from edithero_data.scoring.results.rows import to_table
from edithero_data.scoring.results.summary import RESULT_FORMAT, UNNAMED, Header, SettingsRecord, Shard, Tools
from edithero_data.scoring.selection import Task, select
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.findings import layout_warnings, log_findings
from edithero_data.scoring.submission.layout import Source, Submission
from edithero_data.scoring.submission.run_record import RunRecord, track
from edithero_data.scoring.workers import score_chains


def score(
    submission: Source,
    *,
    data: PathLike | Dataset | None = None,
    metrics: str = "image",
    chains: Names = None,
    family: Names = None,
    split: str | None = None,
    subset: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    name: str | None = None,
    frame: str | None = None,
    vertex_colors: str | None = None,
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
    """Score a method's outputs.

    Args:
        submission: A folder or zip of `<chain id>/turnNN.glb`; what `run` returned; or a mapping from chain id to that
            chain's folder, or to a list of its meshes from turn 1, in any form that `as_mesh` takes. A chain that is
            absent counts as undelivered, unless it is deselected. What `run` returned selects its own chains.
        data: The dataset: a folder, a Hub id or an open Dataset. By default ./edithero, or the one that a run used.
        metrics: "geometry"; "image", which adds colour and pictures; "lpips", which adds LPIPS; or "all", which also
            adds DINOv2.
        chains: Score only these chain ids.
        family: Score only these families, such as "G".
        split: Which chains. By default the submission's own.
        subset: "mini", or a file of chain ids. The result is named after it, and compared only with its like.
        out: A folder for turns.parquet and summary.json.
        overwrite: Replace the result in `out` even if it is another submission's, or has more chains.
        name: The method's name in tables. By default run.json's, else the folder's.
        frame: The frame that the outputs are in, such as "z-up". By default run.json's, else the chain's own.
        vertex_colors: "srgb" for GLB files that hold a picture's colours. By default run.json's, else "linear".
        align: Fit each output to the true state first. Such a result is not ranked with those that were not fitted.
        renderer: "raster", "pyrender" or "cycles".
        hdri: The environment light, for Cycles.
        lpips: The LPIPS backbone, "alex" or "vgg".
        dino: The DINOv2 model: a Hub id or a folder.
        workers: The cores to use. By default all that the memory allows. It has no effect on the scores.
        shard: "i/n" scores one of n parts of the chains, which `merge` joins.
        ray: The address of a Ray cluster to spread the chains over.
        gpus: The GPUs that each chain reserves on Ray.
        cache: Reuse the scores of turns whose inputs have not changed.

    Returns:
        A row for every turn, and a summary with the means and how they were made.

    Raises:
        MachineError: Memory or a process gave out twice on some chain. Finished turns stay in the cache.

    Example:
        >>> result = edithero_data.score("runs/mine", out="results/mine")
        >>> result.summary["strict"]["overall"], result.summary["coverage"]
        >>> edithero_data.score({chain.id: [mesh1, mesh2, mesh3]}, chains=chain.id)
    """
    task = select(submission, data, chains, family, split, subset)
    light = None if hdri is None else str(Path(hdri).resolve())
    drawing = {"renderer": renderer, "hdri": light, "lpips": lpips, "dino": dino}
    settings = run_settings(task.run, frame, vertex_colors, metrics=metrics, align=align, **drawing)
    method = name or task.run.get("method") or Path(task.submission.path or UNNAMED).name.removesuffix(".zip")
    return _score_task(task, settings, method, shard, out, overwrite, cache=cache, workers=workers, ray=ray, gpus=gpus)


def score_baseline(
    name: str,
    *,
    data: PathLike | Dataset = "edithero",
    chains: Names = None,
    family: Names = None,
    split: str = "test",
    subset: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cache: bool = True,
    **settings: Any,
) -> Result:
    """Score a baseline straight from the true states, with no files.

    Args:
        name: "noop", which changes nothing; "oracle", which returns the true states; or "remesh", which rebuilds
            their outer surface from a grid, and so shows what remeshing alone costs.
        data: The dataset: a folder, a Hub id or an open Dataset.
        chains: Score only these chain ids.
        family: Score only these families, such as "G".
        split: Which chains.
        subset: "mini", or a file of chain ids. The result is named after it, and compared only with its like.
        out: A folder for turns.parquet and summary.json.
        overwrite: Replace the result in `out` even if it is another submission's, or has more chains.
        workers: The cores to use. By default all that the memory allows.
        cache: Reuse scores from an earlier call.
        **settings: `metrics`, `renderer`, `hdri`, `lpips` and `dino` as in `score`; and `reset=True` to start each
            turn from the true previous state.

    Returns:
        The same kind of result as `score` gives.

    Example:
        >>> edithero_data.score_baseline("noop", metrics="geometry").summary["means"]["iou"]
    """
    check_choice("baseline", name, (*BASELINES, "remesh"))
    dataset = load(data)
    ids, subset_name = select_chains(dataset, chains, family, split, subset)
    made = Submission(None, {}, {"method": name, "privileged": [] if name == "noop" else ["truth"]})
    task = Task(dataset, made, [ScoringJob(id, baseline=name) for id in ids], subset_name)
    return _score_task(task, Settings(**settings), name, None, out, overwrite, cache=cache, workers=workers)


def run_settings(run: RunRecord, frame: str | None, vertex_colors: str | None, **options: Any) -> Settings:
    """The user's options, and what run.json says for the rest."""
    return Settings(
        frame=frame or run.get("frame") or Settings.frame,
        vertex_colors=vertex_colors or run.get("vertex_colors") or Settings.vertex_colors,
        reset=run.get("mode") == "reset",
        **options,
    )


def _score_task(
    task: Task, settings: Settings, method: str, shard: str | None, out: PathLike | None, overwrite: bool, **spread: Any
) -> Result:
    tools, warnings, part = describe_tools(settings), layout_warnings(task.submission, task.lengths), None
    if shard is not None:
        task, part = _take_shard(task, shard)
    dataset, seed = task.dataset, task.run.get("seed")
    header: Header = {
        "format": RESULT_FORMAT,
        "method": method,
        "track": track(task.run, settings),
        "seed": seed if type(seed) is int else None,
        "subset": task.subset,
        "package_version": __version__,
        "code": code_digest(),
        "protocol": json.loads(json.dumps(asdict(settings.protocol))),  # as it will be read back, with no tuples
        "dataset": {
            "location": dataset.location.name,
            "revision": dataset.location.revision,
            "origin": dataset.origin,
            "notice": STARTER_NOTICE if dataset.origin == "starter" else None,
        },
        "submission": task.submission.path,
        "settings": cast(SettingsRecord, {key: value for key, value in vars(settings).items() if key != "protocol"}),
        **tools,
        "run": task.submission.run,
        "shard": part,
        "chains": task.hashes,
        "unmatched_folders": task.submission.unmatched,
        "warnings": warnings,
    }
    if out is not None:
        claim_result_folder(out, header, overwrite)  # before the slow work
    rows = score_chains(dataset, task.jobs, settings, tools, **spread)
    result = Result.of(to_table(list(rows.values()), settings.metrics), header)
    if out is not None:
        result.save(out, overwrite=overwrite)
    log_findings(task.submission, warnings, result.turns, result.summary["frame_warning"])
    return result


def describe_tools(settings: Settings) -> Tools:
    """Raises EditHeroError if the renderer or a model cannot be had."""
    if settings.metrics == "geometry":
        return {"renderer": None, "models": {}}
    from edithero_data.scoring.metrics.images import describe

    models = describe(settings)
    return {"renderer": models.pop("renderer"), "models": models}


def _take_shard(task: Task, shard: str) -> tuple[Task, Shard]:
    """Deals the chains out by length. Job arrays count from 0 or from 1, so both 0/n and n/n mean the same shard."""
    match = re.fullmatch(r"([0-9]+)/([1-9][0-9]*)", shard)
    if not match or int(match[1]) > int(match[2]):
        raise EditHeroError(f"A shard is i/n, with i from 1 to n (or from 0 to n - 1), not {shard!r}.")
    index, count, lengths = int(match[1]) % int(match[2]), int(match[2]), task.lengths
    mine = set(sorted(lengths, key=lambda id: -lengths[id])[index::count])
    part = Shard(index=index, count=count, selection=fingerprint(task.hashes), content=task.submission.outline(lengths))
    return replace(task, jobs=[job for job in task.jobs if job.id in mine]), part
