"""Times a command in a fresh process, as a user runs it."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from edithero_data.core.cache import cache_folder


@dataclass(frozen=True)
class Cost:
    wall: float  # seconds
    cpu: float
    memory: int  # the peak sum over its processes, in bytes. Each counts the shared libraries, so this errs high
    output: str

    def __str__(self) -> str:
        return f"{self.wall:6.1f} s, {self.cpu:6.1f} s of CPU, {self.memory / 1e6:5.0f} MB"


class Shell:
    """Works in one folder, with a cache of its own for scores and renders. Compiled kernels are the user's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        kernels = os.environ.get("NUMBA_CACHE_DIR", str(cache_folder() / "kernels"))
        self.environment = os.environ | {"NUMBA_CACHE_DIR": kernels, "EDITHERO_CACHE": str(folder / "cache")}
        self.environment |= {"HF_HOME": str(folder / "hf"), "HF_HUB_OFFLINE": "1", "HF_EVALUATE_OFFLINE": "1"}

    def remove(self, *names: str) -> None:
        for name in names:
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def edithero(self, line: str) -> Cost:
        return self.python("-m", "edithero_data", *line.split())

    def python(self, *arguments: str) -> Cost:
        with tempfile.TemporaryFile("w+") as output:
            start, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
            process = subprocess.Popen(
                [sys.executable, *arguments], cwd=self.folder, env=self.environment, stdout=output, stderr=output
            )
            watched = psutil.Process(process.pid)
            while process.returncode is None:
                with contextlib.suppress(psutil.Error):
                    peak = max(peak, sum(p.memory_info().rss for p in (watched, *watched.children(recursive=True))))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
            wall = time.perf_counter() - start
            output.seek(0)
            text = output.read()
        if process.returncode:
            raise subprocess.SubprocessError(f"{arguments}: {text[-2000:]}")
        return Cost(wall, sum(os.times()[2:4]) - before, peak, text)
