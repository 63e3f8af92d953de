"""The `cycles` renderer: Blender's path tracer with the official settings, in a process of its own."""

import atexit
import hashlib
import importlib.util
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.mesh import Image, Mesh, to_glb
from edithero_data.render.cameras import Camera
from edithero_data.render.raster.renderer import blank_images

PYTHON_VARIABLE = "EDITHERO_BPY_PYTHON"

_log = logging.getLogger(__name__)
_lock = threading.Lock()  # Cycles uses every core, so one job at a time is enough
_workers: dict[tuple[str, str | None, str], "_Worker"] = {}


class CyclesRenderer:
    """Lit by `hdri`, or without one by an environment map that comes with Blender."""

    def __init__(self, hdri: PathLike | None = None) -> None:
        self._hdri = None if hdri is None else os.path.abspath(hdri)
        if hdri is not None and not os.path.isfile(hdri):
            raise EditHeroError(f"{hdri} is not a file. Give --hdri the environment map, such as studio.exr.")
        self._light = "bundled" if hdri is None else hashlib.sha256(Path(hdri).read_bytes()).hexdigest()[:12]
        with _lock:
            found = self._worker().setup
        self.id = f"cycles-1 blender={found['version']} device={found['device']} light={self._light}"

    def render(self, mesh: Mesh, cameras: Sequence[Camera]) -> np.ndarray:
        images = blank_images(cameras)
        if not mesh.triangle_count:
            return images
        with tempfile.TemporaryDirectory(prefix="edithero-") as folder:
            Path(folder, "mesh.glb").write_bytes(to_glb(mesh))
            views = [{"pose": c.pose.tolist(), "fov": c.fov, "size": c.size, "near": c.near} for c in cameras]
            with _lock:
                self._worker().ask({"folder": folder, "views": views})
            for view, image in enumerate(images):
                image[:] = Image(Path(folder, f"{view}.png").read_bytes()).pixels
        return images

    def _worker(self) -> "_Worker":
        python = os.environ.get(PYTHON_VARIABLE)
        if not python and importlib.util.find_spec("bpy") is None:
            raise EditHeroError(
                "The cycles renderer needs bpy 4.2, which runs on Python 3.11. Install the 'cycles' extra "
                f"(pip install '.[cycles]'), or set {PYTHON_VARIABLE} to a Python that has bpy."
            )
        key = python or sys.executable, self._hdri, self._light
        if key not in _workers or _workers[key].process.poll() is not None:
            _workers[key] = _Worker(*key[:2])
            if self._hdri is None:
                _log.info("Cycles is lit by Blender's own studio light. For the official look, give --hdri.")
        return _workers[key]


class _Worker:
    """Starting Blender takes a second or two, so one process serves every render."""

    def __init__(self, python: str, hdri: str | None) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        command = [python, str(Path(__file__).with_name("cycles_worker.py"))]
        try:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._output)
        except OSError as error:
            raise EditHeroError(f"Cannot run {python} ({error.strerror}). Correct {PYTHON_VARIABLE}.") from error
        atexit.register(self._stop)
        self.setup = self.ask({"hdri": hdri})

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        reply = b""
        try:
            with suppress(BrokenPipeError):
                self.process.stdin.write(json.dumps(request).encode() + b"\n")
                self.process.stdin.flush()
            reply = self.process.stdout.readline()
        finally:
            if not reply:  # after an interruption too, or the next request would get this one's reply
                self._stop()
        if not reply:
            self._output.seek(0)
            said = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise EditHeroError(f"Blender stopped: {said or 'it gave no reason'}")
        return dict(json.loads(reply))

    def _stop(self) -> None:
        self.process.kill()
        self.process.wait()
