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
_idle: dict[str, tuple[Edit, ExitStack, threading.Timer]] = {}  # on a cluster: those that wait for another chain
IDLE_SECONDS = 2.0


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
        if not self.environments:
            with self._cluster_editor() as edit:
                yield edit
            return
        with _opening:
            if self.key not in _opened:
                stack = ExitStack()
                limits = replace(self.limits, environment=self._free_environment(stack))
                _opened[self.key] = stack.enter_context(self.method.open(limits)), stack
        yield _opened[self.key][0]

    @contextmanager
    def _cluster_editor(self) -> Iterator[Edit]:
        """Ray lends its GPUs for one chain, so the model stays on them only if the next chain follows at once."""
        with suppress(OSError):
            os.chdir(self.cwd)
        key = f"{self.key} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
        if idle := _idle.pop(key, None):
            edit, stack, timer = idle
            timer.cancel()
        else:
            stack = ExitStack()
            edit = stack.enter_context(self.method.open(self.limits))
        try:
            yield edit
        finally:
            timer = threading.Timer(IDLE_SECONDS, _release, [key])
            timer.daemon = True
            _idle[key] = edit, stack, timer
            timer.start()

    def _free_environment(self, stack: ExitStack) -> dict[str, str]:
        """An environment that no other worker holds. It comes free when its process ends."""
        for index, environment in enumerate(self.environments):
            with suppress(filelock.Timeout):
                path = self.out / WORK / f"worker-{self.key}-{index}.lock"
                stack.enter_context(filelock.FileLock(path, timeout=0, thread_local=False))
                return environment
        raise EditHeroError("A worker from before a crash is still running. Run the same command again.")


def _release(key: str) -> None:
    if idle := _idle.pop(key, None):
        idle[1].close()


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
