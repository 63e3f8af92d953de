"""`run`: a self-rollout of one method over the selected chains."""

import logging
import operator
from contextlib import closing, suppress
from dataclasses import replace

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.parallel import map_jobs, worker_count
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.rollout.commands import Command
from edithero_data.rollout.early_stop import EarlyStop
from edithero_data.rollout.functions import Function
from edithero_data.rollout.gpus import share_gpus
from edithero_data.rollout.ledger import Progress, Run
from edithero_data.rollout.method import Limits, Method, NoopMethod, OracleMethod, RemeshMethod
from edithero_data.rollout.request import Editor
from edithero_data.rollout.scratch import Scratch
from edithero_data.rollout.session import RunSession, open_run
from edithero_data.rollout.turn import extra_inputs
from edithero_data.rollout.worker import Job
from edithero_data.scoring.check import check

log = logging.getLogger(__name__)

_BASELINES = {"noop": NoopMethod, "oracle": OracleMethod, "remesh": RemeshMethod}
_PRIVILEGED_FIELDS = {"mask": "mask", "image_mask": "mask", "operation": "operation"}  # and the --give of each


def run(
    method: str | Method | Editor,
    *,
    out: PathLike | None = None,
    data: PathLike | Dataset = "edithero",
    chains: Names = None,
    family: Names = None,
    split: str = "test",
    subset: PathLike | None = None,
    name: str | None = None,
    give: Names = None,
    method_frame: str = "chain",
    reset: bool = False,
    seed: int = 0,
    timeout: float | None = None,
    retries: int = 3,
    retry_failed: bool = False,
    workers: int | None = None,
    gpus: int | None = None,
    ray: str | None = None,
) -> Run:
    """Take a method through each chain, feeding it its own previous output.

    Args:
        method: A callable that takes a Request and returns a mesh in any usual form; its name, as "module:function";
            "noop", "oracle", "remesh" or "match"; or a Command, Regenerate, Match or Agent.
        out: The folder to write. A run that is there is resumed. Without it, the outputs last as long as the Run.
        data: The dataset: a folder, a Hub id or a Dataset.
        chains: Only these chain ids.
        family: Only these families.
        split: Which chains, unless `chains` names them.
        subset: "mini", or a file of chain ids.
        name: The method's name in results.
        give: Privileged inputs to add: "mask", "operation" or both.
        method_frame: The frame in which the method works, such as "z-up+unit-cube+margin=0.1". "A:B" gives inputs
            in frame A and reads outputs in frame B.
        reset: Start each turn from the true previous state.
        seed: Decides each request's `seed`. Reports treat runs that differ only in it as replicates.
        timeout: Seconds per turn.
        retries: Further attempts at a turn after a fault of the infrastructure.
        retry_failed: Try blocked chains again from the turn that failed. run.json records it.
        workers: Chains at a time. The default is 1, or one per core for the built-in methods.
        gpus: GPUs for each worker.
        ray: The address of a Ray cluster to spread the chains over.

    Returns:
        The run, which `score` accepts.

    Raises:
        SetupError: The method cannot run here, or its first chains all failed alike.

    Example:
        >>> made = edithero_data.run(lambda request: request.read_mesh(), family="R")
        >>> edithero_data.score(made).summary["strict"]["overall"]
        0.0
    """
    if not (timeout is None or 0 < timeout < float("inf")) or retries < 0 or (gpus or 0) < 0:
        raise EditHeroError("The timeout must be a positive number, and retries and gpus cannot be negative.")
    if not hasattr(seed, "__index__") or not 0 <= seed < 2**63:
        raise EditHeroError(f"The seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    if out is None and ray is not None:
        raise EditHeroError("A run on Ray needs `out`, as a folder that every node can reach.")
    dataset, extras = load(data), sorted(extra_inputs(give))
    alone = timeout is None and workers in (None, 1) and gpus is None and ray is None
    editor = _resolve(method, hosted=not alone).prepared(dataset)
    _check_fit(editor, extras, method_frame, timeout)
    count = worker_count(workers if workers is not None or editor.built_in else 1)
    environments: list[dict[str, str]] = []
    if not ray:
        environments = [{}] * count if editor.built_in else share_gpus(count, gpus)
    scratch = None
    if out is None:
        scratch = Scratch()
        out = scratch.path
    with open_run(
        editor, out=out, data=dataset, chains=chains, family=family, split=split, subset=subset, name=name,
        give=extras, method_frame=method_frame, reset=reset, seed=operator.index(seed), timeout=timeout,
        retry_failed=retry_failed, resumable=scratch is None,
    ) as session:  # fmt: skip
        limits = Limits(timeout, files=session.fixed_files)
        job = Job(dataset, editor, session.folder.resolve(), session.rules, limits, retries, environments)
        check_frame = scratch is None and isinstance(editor, Command | Function) and not editor.aligned
        _play(session, job, count, ray, gpus or 0, check_frame)
    return replace(session.result, _scratch=scratch)


def _play(session: RunSession, job: Job, workers: int, ray: str | None, gpus: int, check_frame: bool) -> None:
    # Longest first, so that the workers finish together.
    left = sorted(session.left, key=lambda id: -len(session.dataset.listing(id)))
    early, stop = EarlyStop(session.folder, session.ledger.selected), False
    label = f"Running {session.ledger.record['method']}"
    processes = "image" in job.rules.inputs  # copying meshes is over sooner than a process starts
    ends = map_jobs(
        job, left, workers=workers, processes=processes, ray=ray, gpus=gpus, label=label, on_crash=_stay_pending
    )
    with closing(job), closing(ends):  # type: ignore[type-var]  # it is a generator
        for count, (index, _) in enumerate(ends, 1):
            progress = Progress.read(session.folder, left[index])
            _announce(left[index], progress)
            if check_frame and progress.finished and progress.delivered:
                check_frame = False
                _warn_of_wrong_frame(session, left[index])
            if stop := early.due(progress) and count < len(left):
                break
    if stop:
        raise early.error(job.rules.reset)


def _resolve(method: str | Method | Editor, hosted: bool) -> Method:
    if isinstance(method, Method):
        return method
    if callable(method) or (isinstance(method, str) and ":" in method):
        return Function(method, hosted)
    if method == "match":
        from edithero_data.rollout.match.editor import Match

        return Match()
    if method in _BASELINES:
        return _BASELINES[method]()
    if method in ("agent", "regenerate"):
        raise EditHeroError(f"{method} needs settings. Pass edithero_data.rollout.{method.title()}(...) as the method.")
    raise EditHeroError(
        f"Unknown method {method!r}. Choose from: noop, oracle, remesh, match, agent, regenerate, module:function, "
        "file.py:function, or give --command."
    )


def _check_fit(method: Method, extras: list[str], frame: str, timeout: float | None) -> None:
    """Refuse an option that the method would ignore, since the run would record it."""
    open_ended = isinstance(method, Command | Function)
    if extras and (not open_ended or method.aligned):
        raise EditHeroError(f"{method.name} takes no {extras[0]}. Leave out --give.")
    if frame != "chain" and method.aligned:
        raise EditHeroError(f"{method.name} aligns its outputs, whatever their frame. Leave out --method-frame.")
    if timeout is not None and not open_ended:
        raise EditHeroError(f"--timeout limits a command or a function, and does not apply to {method.name}.")
    for field, extra in _PRIVILEGED_FIELDS.items():
        if isinstance(method, Command) and field in method.used and extra not in extras:
            raise EditHeroError(f"{{{field}}} is a privileged input. Ask for it with --give {extra}.")


def _announce(id: str, progress: Progress) -> None:
    if warned := [turn for turn in progress.turns if turn.warning]:
        others = f" ({len(warned) - 1} more turns have warnings, listed in run.json)" if len(warned) > 1 else ""
        log.warning("%s, turn %d: %s%s", id, warned[0].turn, warned[0].warning, others)
    if progress.failure:
        log.warning("%s is blocked at turn %d: %s", id, progress.failure["turn"], progress.failure["reason"])
    elif not progress.finished:
        log.warning("%s is pending: %s", id, progress.waiting_for or "its worker died")


def _warn_of_wrong_frame(session: RunSession, id: str) -> None:
    """A frame error that compounds can only be cured by a new run, so it is looked for after the first chain."""
    with suppress(EditHeroError):  # advice must not stop a run
        check(session.update(), data=session.dataset, chains=id, metrics="geometry", workers=1)


def _stay_pending(id: str) -> None:
    """A user's code never runs in a worker process, so the death of one is not the method's fault."""
