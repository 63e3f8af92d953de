"""Run as a script with a process id: ends that process and all that it started, once standard input closes.

The runner holds the other end of that pipe, so this happens even if the runner itself is killed.
"""

import os
import signal
import sys
from contextlib import suppress

import psutil


def reap(pid: int) -> None:
    family = []
    with suppress(psutil.Error):
        family.append(psutil.Process(pid))
    sys.stdin.buffer.read()
    with suppress(psutil.Error, IndexError):
        family += family[0].children(recursive=True)  # finds those that left the group, as torchrun's workers do
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)  # finds those whose parent has gone
    for process in family:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    reap(int(sys.argv[1]))
