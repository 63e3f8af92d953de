"""Draco and meshopt. Both are native code fed with untrusted bytes, so they run in a process that may crash."""

import threading
from pathlib import Path
from typing import Any

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.helper_process import HelperProcess, HelperRaised, HelperStopped
from edithero_data.mesh import limits

_SCRIPT = Path(__file__).with_name("decoder_process.py")
_local = threading.local()


def decode(codec: str, *arguments: object) -> Any:
    """Run the decoder of this name in this thread's helper process."""
    try:
        if not (hasattr(_local, "helper") and _local.helper.usable):
            _local.helper = HelperProcess(_SCRIPT, variables={"OPENBLAS_NUM_THREADS": "1"})
            _local.helper.call("limit_memory", 2 * limits.UNPACKED_BYTES)
        return _local.helper.call(codec, *arguments, seconds=limits.DECODER_SECONDS)
    except HelperStopped as error:
        raise MeshError(f"its compressed data crashed or stalled the {codec} decoder") from error
    except HelperRaised as error:
        if "ImportError" in error.kinds:  # not the file's fault
            raise EditHeroError(f"The {codec} decoder is not installed ({error}). Reinstall edithero.") from error
        raise MeshError(f"its {codec} data cannot be decoded: {error}") from error
