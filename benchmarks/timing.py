"""Best-of-several CPU timing."""

import time
from collections.abc import Callable
from typing import Any


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The least CPU time of the repeats, and what the work returns."""
    times = []
    for _ in range(repeats):
        outcome = None  # an earlier repeat's meshes would keep their decoded textures alive
        start = time.process_time()
        outcome = work()
        times.append(time.process_time() - start)
    return min(times), outcome
