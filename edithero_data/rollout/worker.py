"""The job that threads, processes and Ray all run: one chain, with the method opened once per worker."""

import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import filelock

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.reader import Dataset
from edithero_data.rollout.method import Edit, Limits, Method
from edithero_data.rollout.runner import WORK, Rollout, work_folder
from edithero_data.rollout.turn import Rules

_opened: dict[str, tuple[Edit, ExitStack]] = {}  # this process's open methods, by the key of their job
_opening = threading.Lock()


@dataclass(frozen=True)
class Job:
    """Call it with a chain's id. `environments` has one entry for each local worker, and none on a cluster."""

    dataset: Dataset
    method: Method
    out: Path
    rules: Rules
    limits: Limits
    retries: int
    environments: list[dict[str, str]]
    cwd: str = field(default_factory=os.getcwd)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, id: str) -> None:
        # The worker of a run that was just killed, or one that Ray gave up on, may take a moment to go.
        lock = work_folder(self.out, id).with_suffix(".lock")
        if not lock.parent.is_dir():
            raise EditHeroError(f"A worker cannot see {self.out}. Every node needs it at that path.")
        with locked(lock, 60, f"Chain {id} of {self.out} is being run by another process."), self._editor() as edit:
            Rollout(self.dataset, id, self.out, self.rules).finish(edit, self.retries)

    def close(self) -> None:
        """Release the method, if this process opened it. Other workers' processes end with them."""
        if opened := _opened.pop(self.key, None):
            opened[1].close()

    @contextmanager
    def _editor(self) -> Iterator[Edit]:
        if not self.environments:  # Ray lends its GPUs for one chain only, so the model cannot stay on them
            with suppress(OSError):
                os.chdir(self.cwd)
            with self.method.open(self.limits) as edit:
                yield edit
            return
        with _opening:
            if self.key not in _opened:
                stack = ExitStack()
                limits = replace(self.limits, environment=self._free_environment(stack))
                _opened[self.key] = stack.enter_context(self.method.open(limits)), stack
        yield _opened[self.key][0]

    def _free_environment(self, stack: ExitStack) -> dict[str, str]:
        """An environment that no other worker holds. It comes free when its process ends."""
        for index, environment in enumerate(self.environments):
            with suppress(filelock.Timeout):
                path = self.out / WORK / f"worker-{self.key}-{index}.lock"
                stack.enter_context(filelock.FileLock(path, timeout=0, thread_local=False))
                return environment
        raise EditHeroError("A worker from before a crash is still running. Run the same command again.")


@contextmanager
def locked(path: Path, patience: float, complaint: str) -> Iterator[None]:
    lock = filelock.FileLock(path, timeout=patience)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise EditHeroError(f"{complaint} Let it finish, or stop it.") from error
    try:
        yield
    finally:
        lock.release()
