"""Draco and meshopt. Both are native code fed with untrusted bytes, so they run in a process that may crash."""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.mesh import limits

_local = threading.local()


def decode(codec: str, *arguments: Any) -> Any:
    """Run the decoder of this name in this thread's helper process."""
    worker = getattr(_local, "worker", None)
    if worker is None or worker.owner != os.getpid() or worker.process.poll() is not None:
        worker = _Worker()
    _local.worker = None  # an interrupted exchange leaves the pipe out of step, so the worker is not reused
    deadline = threading.Timer(limits.DECODER_SECONDS, worker.process.kill)
    deadline.start()
    try:
        problem, value = worker.ask((codec, arguments))
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        raise MeshError(f"its compressed data crashed or stalled the {codec} decoder") from error
    finally:
        deadline.cancel()
    _local.worker = worker
    if problem == "ImportError":  # not the file's fault
        raise EditHeroError(f"The {codec} decoder is not installed ({value}). Reinstall edithero.")
    if problem:
        raise MeshError(f"its {codec} data cannot be decoded: {value}")
    return value


class _Worker:
    def __init__(self) -> None:
        self.owner = os.getpid()
        script = os.path.join(os.path.dirname(__file__), "decoder_process.py")
        self.process = subprocess.Popen(
            [sys.executable, script, str(2 * limits.UNPACKED_BYTES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        weakref.finalize(self, _stop, self.process, self.owner)

    def ask(self, request: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


def _stop(process: subprocess.Popen, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError), process:
            process.kill()
