"""A temporary folder that lasts as long as its object."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path


class Scratch:
    """Unlike `tempfile.TemporaryDirectory`, it is never deleted by a forked process, such as a DataLoader's worker."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="edithero-")).resolve()
        weakref.finalize(self, _delete, self.path, os.getpid())


def _delete(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
