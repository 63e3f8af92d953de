"""Draco's decoder is native code fed with untrusted bytes, so it runs in a process that may crash."""

import signal
import threading
from pathlib import Path

import numpy as np

from edithero_data.core.errors import EditHeroError, MachineError, MeshError
from edithero_data.core.helper_process import HelperProcess, HelperRaised, HelperStopped
from edithero_data.mesh import limits

_SCRIPT = Path(__file__).with_name("draco_process.py")
_CRASHES = (
    signal.SIGSEGV,
    signal.SIGABRT,
    signal.SIGFPE,
    signal.SIGILL,
)  # bad data causes these; others come from outside
_local = threading.local()


def decode(data: bytes) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """(F, 3) faces, and each attribute's values by its id. The file is blamed only for what its bytes cause."""
    try:
        try:
            return _decode(data)
        except (HelperStopped, OSError):
            return _decode(data)  # in a new process
    except (HelperStopped, OSError) as error:
        if isinstance(error, HelperStopped) and -error.status in _CRASHES and not _short_of_memory(str(error)):
            raise MeshError("its compressed data crashes the Draco decoder") from error
        raise MachineError(
            f"The Draco decoder twice failed to start, was killed or took over {limits.DECODER_SECONDS} s. "
            "Try again when the machine has more time and memory to spare, or save the mesh without Draco."
        ) from error
    except HelperRaised as error:
        if "ImportError" in error.kinds:
            raise EditHeroError(f"The Draco decoder cannot be loaded ({error}). Reinstall edithero.") from error
        if _short_of_memory(error.kinds[0]):
            raise MemoryError from error
        raise MeshError(f"its Draco data cannot be decoded: {error}") from error


def _decode(data: bytes) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    if not (hasattr(_local, "helper") and _local.helper.usable):
        _local.helper, _local.limited = HelperProcess(_SCRIPT, variables={"OPENBLAS_NUM_THREADS": "1"}), False
        _local.limited = _local.helper.call("limit_memory", 2 * limits.UNPACKED_BYTES)
    faces, attributes = _local.helper.call("decode", data, seconds=limits.DECODER_SECONDS)
    return faces, attributes


def _short_of_memory(message: str) -> bool:
    """A file that needs more than our own limit is past it. Any other shortage is the machine's."""
    return ("MemoryError" in message or "bad_alloc" in message) and not _local.limited
