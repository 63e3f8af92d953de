"""How much more memory this process may use, which in a container or a batch job is far less than the machine's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_memory() -> int:
    """Bytes: the least that the machine, the control groups (Docker, Kubernetes, Slurm) and `ulimit -v` leave."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *(limit - used.rss for limit in _group_limits())]
    if psutil.LINUX and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(cap - used.vms)
    return max(min(room), 0)


def _group_limits() -> Iterator[int]:
    """The limit of this process's control group and of each one above it, in either version of the interface."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                file = _GROUPS / controllers / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
                with suppress(OSError, ValueError):  # a container sees only its own folder, and no limit reads "max"
                    yield int(file.read_text())
