"""`run`: a self-rollout of one method over the selected chains."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.core.parallel import map_jobs, worker_count
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.rollout.commands import Command
from edithero_data.rollout.functions import Function
from edithero_data.rollout.gpus import share_gpus
from edithero_data.rollout.ledger import Ledger, Progress, Run
from edithero_data.rollout.method import Method, NoopMethod, OracleMethod
from edithero_data.rollout.request import Editor
from edithero_data.rollout.runner import WORK, Rules, check_outputs
from edithero_data.rollout.worker import Job, locked
from edithero_data.scoring.submission.run_record import RunRecord

log = logging.getLogger(__name__)

EXTRAS = ("mask", "operation")
FRAMES = ("chain", "unit-cube")


def run(
    method: str | Method | Editor,
    *,
    out: PathLike,
    data: PathLike | Dataset = "edithero",
    chains: Names = None,
    family: Names = None,
    split: str = "test",
    name: str | None = None,
    give: str | Iterable[str] = (),
    method_frame: str = "chain",
    reset: bool = False,
    timeout: float | None = None,
    retries: int = 3,
    workers: int | None = None,
    gpus: int | None = None,
    ray: str | None = None,
) -> Run:
    """Write a submission to `out`, or carry on with the one that is there.

    Args:
        method: "noop", "oracle", "match", "module:function", a callable that takes a Request, or a Command,
            Regenerate, Match or Agent.
        out: The folder of the submission.
        data: The dataset: a folder, a Hub id or a Dataset.
        chains: Only these chain ids.
        family: Only these families.
        split: Which chains, unless `chains` names them.
        name: The method's name in results.
        give: Privileged inputs to add: "mask", "operation" or both.
        method_frame: "unit-cube" normalises each input, and maps the output back.
        reset: Start each turn from the true previous state.
        timeout: Seconds per turn.
        retries: Further attempts after a fault of the infrastructure.
        workers: Chains at a time.
        gpus: GPUs for each worker.
        ray: The address of a Ray cluster to spread the chains over.

    Returns:
        The run, which `score` accepts.

    Example:
        >>> run(lambda request: request.mesh, out="runs/copy").failures
        {}
    """
    extras = sorted({give} if isinstance(give, str) else set(give))
    for extra in extras:
        check_choice("extra input", extra, EXTRAS)
    check_choice("method frame", method_frame, FRAMES)
    if not (timeout is None or 0 < timeout < float("inf")) or retries < 0 or (gpus or 0) < 0:
        raise EditHeroError("The timeout must be a positive number, and retries and gpus cannot be negative.")
    dataset = load(data)
    ids = dataset.select(chains, family, split)
    alone = timeout is None and workers in (None, 1) and gpus is None and ray is None
    editor = _resolve(method, hosted=not alone).prepared(dataset)
    _check_fit(editor, extras, method_frame, timeout)
    inputs = editor.inputs.union(extras)
    header: RunRecord = {
        "format": 1,
        "method": name or editor.name,
        "settings": {**editor.settings(), "timeout": timeout, "method_frame": method_frame},
        "mode": "reset" if reset else "self-rollout",
        "privileged": sorted(inputs - {"mesh", "image"}),
        "frame": "chain",
        "aligned": editor.aligned,
        "split": dataset[ids[0]].split,
    }
    count = worker_count(workers if workers is not None or editor.built_in else 1)
    environments: list[dict[str, str]] = []
    if not ray:
        environments = [{}] * count if editor.built_in else share_gpus(count, gpus)
    folder = claim_folder(Path(out).expanduser(), "run")
    with locked(folder / ".edithero-run.lock", 0, f"Another run is writing {folder}."):
        ledger = Ledger(folder, header, {id: dataset.listing(id).hash for id in ids})
        left = _unfinished(dataset, folder, ids)
        ledger.update()
        rules = Rules(inputs, reset, method_frame == "unit-cube", editor.aligned, retries)
        job = Job(dataset, editor, folder.resolve(), rules, timeout, environments)
        (folder / WORK).mkdir(exist_ok=True)
        try:
            # Copying meshes is over sooner than a process starts.
            processes, label = "image" in inputs, f"Running {header['method']}"
            for index, _ in map_jobs(
                job,
                left,
                workers=count,
                processes=processes,
                ray=ray,
                gpus=gpus or 0,
                label=label,
                on_crash=_stay_pending,
            ):
                _announce(folder, left[index])
        finally:
            job.close()
            result = ledger.update()
        if not result.record["pending"]:
            shutil.rmtree(folder / WORK, ignore_errors=True)
    return result


def _resolve(method: str | Method | Editor, hosted: bool) -> Method:
    if isinstance(method, Method):
        return method
    if callable(method) or (isinstance(method, str) and ":" in method):
        return Function(method, hosted)
    if method == "match":
        from edithero_data.rollout.match.editor import Match

        return Match()
    if method in ("noop", "oracle"):
        return NoopMethod() if method == "noop" else OracleMethod()
    if method in ("agent", "regenerate"):
        raise EditHeroError(f"{method} needs settings. Pass edithero_data.rollout.{method.title()}(...) as the method.")
    raise EditHeroError(
        f"Unknown method {method!r}. Choose from: noop, oracle, match, agent, regenerate, module:function, "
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
    if isinstance(method, Command) and (missing := sorted(method.used.intersection(EXTRAS).difference(extras))):
        raise EditHeroError(f"{{{missing[0]}}} is a privileged input. Ask for it with --give {missing[0]}.")


def _unfinished(dataset: Dataset, folder: Path, ids: list[str]) -> list[str]:
    """The chains still to run, longest first so that the workers finish together."""
    chains = {id: Progress.read(folder, id) for id in ids}
    for id, progress in chains.items():
        check_outputs(folder, id, progress)
    left = [id for id in ids if not chains[id].finished]
    if done := sum(len(progress.turns) for progress in chains.values()):
        log.info("Resuming %s: %d turns are done, and %d chains are left.", folder, done, len(left))
    return sorted(left, key=lambda id: -len(dataset.listing(id).turns))


def _announce(folder: Path, id: str) -> None:
    progress = Progress.read(folder, id)
    if progress.failure:
        log.warning("%s is blocked at turn %d: %s", id, progress.failure["turn"], progress.failure["reason"])
    elif not progress.finished:
        log.warning("%s is pending: %s", id, progress.waiting_for or "its worker died")


def _stay_pending(id: str) -> None:
    """A user's code never runs in a worker process, so the death of one is not the method's fault."""
