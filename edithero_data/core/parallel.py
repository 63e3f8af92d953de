"""Calls one function on many jobs: in this thread, on threads, in processes or on a Ray cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from multiprocessing import current_process
from typing import Any, TypeVar

from tqdm import tqdm

from edithero_data.core.errors import EditHeroError, MachineError, require

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
WORKER_MEMORY = 1 << 30  # bytes that one worker may need, with its share of decoded textures


def worker_count(workers: int | None, memory_each: int = WORKER_MEMORY) -> int:
    """`workers`, or by default the cores that this process may use, less any that its memory cannot feed."""
    if workers is None:
        import loky

        from edithero_data.core.memory import free_memory

        return max(min(int(loky.cpu_count()), free_memory() // memory_each), 1)  # loky respects affinity and quotas
    if workers < 1:
        raise EditHeroError(f"The number of workers must be at least 1, not {workers}.")
    return workers


def track(items: Iterable[Outcome], label: str | None, total: int | None = None) -> Iterable[Outcome]:
    """Show a progress bar on standard error once the work has taken a moment. No label, no bar."""
    interval = 0.1 if sys.stderr.isatty() else 10  # logs get few lines
    bar: Iterable[Outcome] = tqdm(
        items, desc=label, total=total, disable=label is None, delay=5 * min(interval, 1), mininterval=interval
    )
    return bar


def map_jobs(
    function: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    *,
    workers: int | None = None,
    processes: bool = False,
    ray: str | None = None,
    gpus: float = 0,
    label: str | None = None,
    on_crash: Callable[[Job], Outcome] | None = None,
) -> Iterator[tuple[int, Outcome]]:
    """Yield (index of the job, outcome) as jobs finish. An exception in a job stops the rest.

    Threads start at once and suit small jobs; `processes` take about a second to start but share no GIL. `ray` is a
    cluster address, where each job reserves `gpus`. If a job kills its process even when run alone, its outcome is
    `on_crash(job)`.
    """
    count = min(worker_count(workers), len(jobs))
    if ray is not None:
        outcomes = _on_ray(function, jobs, ray, gpus)
    elif processes and count > 1 and not current_process().daemon:  # a DataLoader's worker may start none
        outcomes = _in_processes(function, jobs, count, on_crash)
    elif count > 1:
        outcomes = _on_threads(function, jobs, count)
    else:
        outcomes = ((index, function(job)) for index, job in enumerate(jobs))
    yield from track(outcomes, label, len(jobs))


def in_order(function: Callable[[Job], Outcome], jobs: Iterable[Job], threads: int) -> Iterator[Outcome]:
    """`map` on threads. Only that many jobs are drawn ahead, so memory does not grow with their number."""
    if threads == 1:
        yield from map(function, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Outcome]] = deque()
        for job in jobs:
            running.append(pool.submit(function, job))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _drain(
    pool: Any, function: Callable, jobs: Sequence, waiting: deque[int], running: dict[Future, int], window: int
) -> Iterator[tuple[int, Any]]:
    """Keep `window` jobs submitted, so that finished outcomes never pile up in memory."""
    while waiting or running:
        while waiting and len(running) < window:
            future = pool.submit(function, jobs[waiting[0]])
            running[future] = waiting.popleft()
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            outcome = future.result()
            yield running.pop(future), outcome


def _on_threads(function: Callable, jobs: Sequence, count: int) -> Iterator[tuple[int, Any]]:
    pool = ThreadPoolExecutor(count)
    try:
        yield from _drain(pool, function, jobs, deque(range(len(jobs))), {}, 2 * count)
    finally:
        pool.shutdown(cancel_futures=True)


def _in_processes(
    function: Callable, jobs: Sequence, count: int, on_crash: Callable | None
) -> Iterator[tuple[int, Any]]:
    # loky needs no `if __name__ == "__main__"` in the user's script, and never forks a process that holds a GPU.
    import loky

    def attempt(waiting: deque[int], running: dict[Future, int], size: int) -> Iterator[tuple[int, Any]]:
        environment = {name: os.environ.get(name, "1") for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")}
        environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e10"  # by default, a few decoded textures are taken for a leak
        pool = loky.ProcessPoolExecutor(size, env=environment, initializer=_leave_interrupts_to_parent)
        try:
            yield from _drain(pool, function, jobs, waiting, running, 2 * size)
        except BrokenExecutor:
            pass
        finally:
            pool.shutdown(kill_workers=True)

    waiting = deque(range(len(jobs)))
    while waiting:
        lost: dict[Future, int] = {}
        yield from attempt(waiting, lost, count)
        for index in sorted(lost.values()):  # any of these may have killed the pool, so each is tried alone
            again: dict[Future, int] = {}
            yield from attempt(deque([index]), again, 1)
            if again and on_crash is None:
                raise MachineError("A worker process died, perhaps out of memory. Try again with --workers 1.")
            if again and on_crash is not None:
                yield index, on_crash(jobs[index])


def _leave_interrupts_to_parent() -> None:
    import signal
    import threading
    import time

    def follow(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)  # the parent was killed; nobody is waiting for this work

    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, a handler is not inherited by child programs
    threading.Thread(target=follow, args=(os.getppid(),), daemon=True).start()


def _on_ray(function: Callable, jobs: Sequence, address: str, gpus: float) -> Iterator[tuple[int, Any]]:
    ray = require("ray", "ray")
    ours, running = not ray.is_initialized(), {}
    if ours:
        try:
            ray.init(address=address, logging_level="error", log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise EditHeroError(f"Cannot reach a Ray cluster at {address}: {error}") from error
    try:
        if gpus > ray.cluster_resources().get("GPU", 0):
            raise EditHeroError(f"Each job needs {gpus:g} GPU, but the Ray cluster at {address} has too few.")
        # Ray repeats a job whose worker or node was lost. Jobs are pure or resumable, so that is safe.
        # By default it also ends a worker after each job that held a GPU, and the next would load its models anew.
        remote = ray.remote(num_gpus=gpus, max_retries=5, max_calls=0)(_call)
        shared = ray.put(function)
        running = {remote.remote(shared, job): index for index, job in enumerate(jobs)}
        while running:
            (done,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            except ray.exceptions.RayError as error:
                raise MachineError(f"Ray lost a job repeatedly ({type(error).__name__}). Rerun to resume.") from error
            yield running.pop(done), outcome
    finally:
        for task in running:  # after an error, a caller's own session would go on with them
            ray.cancel(task, force=True)
        if ours:
            ray.shutdown()


def _call(function: Callable, job: object) -> Any:
    return function(job)
