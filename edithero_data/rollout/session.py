"""A run's folder while it is being written: locked, checked against what it holds, and recorded in run.json."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.subsets import select_chains
from edithero_data.rollout.identity.hashes import Identity
from edithero_data.rollout.ledger import Ledger, Progress, Run
from edithero_data.rollout.method import Method
from edithero_data.rollout.runner import WORK, Rollout, check_outputs, unblock, work_folder
from edithero_data.rollout.turn import PLAIN_INPUTS, Rules, extra_inputs
from edithero_data.rollout.worker import locked
from edithero_data.scoring.submission.run_record import RunRecord

log = logging.getLogger(__name__)


class RunSession:
    """An open run. Get one from `open_run`."""

    def __init__(self, ledger: Ledger, rules: Rules, identity: Identity) -> None:
        self.ledger, self.rules, self.identity = ledger, rules, identity
        self.dataset, self.folder = ledger.dataset, ledger.out
        self._current: Rollout | None = None

    @property
    def left(self) -> list[str]:
        """The selected chains that are not finished, by id."""
        return [id for id in self.ledger.selected if not Progress.read(self.folder, id).finished]

    @property
    def fixed_files(self) -> dict[str, str]:
        """The method's files that must not change while it runs: each one's hash, by its absolute path."""
        recorded = self.ledger.record["method_hashes"]
        code = self.identity.code.items()
        return {os.path.abspath(name): digest for name, digest in code if recorded[name] and os.path.isfile(name)}

    def rollout(self, id: str) -> Rollout:
        """A chain, to be stepped from where it stopped. The open turn of the one before is abandoned."""
        if id not in self.ledger.selected:
            raise EditHeroError(f"{id} is not one of this run's chains.")
        self._abandon()
        self._current = Rollout(self.dataset, id, self.folder.resolve(), self.rules)
        return self._current

    def update(self) -> Run:
        """Rewrite run.json. `result` keeps what this returns."""
        self.result = self.ledger.update()
        return self.result

    def _abandon(self) -> None:
        if self._current is not None:
            self._current.abandon()


@contextmanager
def open_run(
    method: Method,
    *,
    out: PathLike,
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
    retry_failed: bool = False,
    resumable: bool = True,
) -> Iterator[RunSession]:
    """Start or resume the run in `out`, without playing any turn. The options are those of `run`.

    A run that is not `resumable` skips hashing the method's code and weights.
    """
    dataset = load(data)
    ids, subset_name = select_chains(dataset, chains, family, split, subset)
    rules = Rules(method.inputs | extra_inputs(give), method_frame, reset, method.aligned, seed)
    identity = method.identity() if resumable else Identity()
    location = dataset.location.name if dataset.folder is None else str(dataset.folder.resolve())
    header: RunRecord = {
        "format": 1,
        "method": name or method.name,
        "settings": {**method.settings(), "timeout": timeout, "method_frame": rules.method_frame},
        "mode": "reset" if reset else "self-rollout",
        "privileged": sorted(rules.inputs - PLAIN_INPUTS),
        "frame": "chain",
        "aligned": method.aligned,
        "split": dataset.listing(ids[0]).split,
        "subset": subset_name,
        "seed": seed,
        "keeps_state": method.keeps_state,
        "sandboxed": method.sandboxed,
        "made_on": {"location": location, "revision": dataset.location.revision},
    }
    folder = claim_folder(Path(out).expanduser(), "run")
    with locked(folder / ".edithero-run.lock", 0, f"Another run is writing {folder}."):
        session = RunSession(Ledger(folder, header, identity, dataset, ids), rules, identity)
        _prepare(session, retry_failed)
        try:
            yield session
        finally:
            session._abandon()
            if resumable:
                _release_changed(session.ledger, identity, method.identity())
            _tidy(session.update())


def _prepare(session: RunSession, retry_failed: bool) -> None:
    folder, ids = session.folder, session.ledger.selected
    chains = {id: Progress.read(folder, id) for id in ids}
    for id, progress in chains.items():
        check_outputs(folder, id, progress)
    blocked = [id for id in ids if chains[id].failure]
    if retry_failed:
        for id in blocked:
            unblock(folder, id, session.rules.reset)
    elif blocked:
        log.warning("%d chains are blocked, such as %s. --retry-failed tries them again.", len(blocked), blocked[0])
    run = session.update()
    if done := sum(progress.delivered for progress in chains.values()):
        log.info("Resuming %s: %d turns are done, and %d chains are left.", folder, done, len(run.pending))
    (folder / WORK).mkdir(exist_ok=True)


def _release_changed(ledger: Ledger, before: Identity, after: Identity) -> None:
    """A file or a value that changed while the method ran is most likely its own log, cache or counter."""
    recorded = ledger.record["method_hashes"]
    for name, digest in before.data.items():
        if recorded.get(name) is not None and after.data.get(name) != digest:
            recorded[name] = None
            if Path(name).is_file():
                log.warning(
                    "%s changed during the run, and no longer identifies the method. "
                    "Unless the method itself writes it, the outputs mix two versions.",
                    name,
                )


def _tidy(run: Run) -> None:
    """Leave only the memory that pending and blocked chains would go on from."""
    if run.record["pending"]:
        return
    kept = {work_folder(run.folder, id) for id in run.failures}
    for path in (run.folder / WORK).iterdir():
        if path.is_dir() and (path not in kept or not any(path.iterdir())):
            shutil.rmtree(path, ignore_errors=True)
        if path.is_file():  # a lock
            path.unlink(missing_ok=True)
    with suppress(OSError):  # it is not empty
        (run.folder / WORK).rmdir()
