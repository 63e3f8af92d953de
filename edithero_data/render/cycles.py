"""The `cycles` renderer: Blender's path tracer with the official settings, in a process of its own."""

import hashlib
import importlib.util
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edithero_data.core.errors import EditHeroError, first_line
from edithero_data.core.files import PathLike
from edithero_data.core.helper_process import HelperProcess, HelperRaised, HelperStopped
from edithero_data.mesh import Image, Mesh, to_glb
from edithero_data.render.cameras import Camera
from edithero_data.render.raster.renderer import blank_images

PYTHON_VARIABLE = "EDITHERO_BPY_PYTHON"

_log = logging.getLogger(__name__)
_lock = threading.Lock()  # Cycles uses every core, so one job at a time is enough
# Starting Blender takes a second or two, so one process serves every render with the same Python and light.
_blenders: dict[tuple[str, str | None, str], tuple[HelperProcess, tuple[str, str]]] = {}


class CyclesRenderer:
    """Lit by `hdri`, or without one by an environment map that comes with Blender."""

    def __init__(self, hdri: PathLike | None = None) -> None:
        self._hdri = None if hdri is None else os.path.abspath(hdri)
        if hdri is not None and not os.path.isfile(hdri):
            raise EditHeroError(f"{hdri} is not a file. Give --hdri the environment map, such as studio.exr.")
        self._light = "bundled" if hdri is None else hashlib.sha256(Path(hdri).read_bytes()).hexdigest()[:12]
        version, device = self._call()
        self.id = f"cycles-1 blender={version} device={device} light={self._light}"

    def render(self, mesh: Mesh, cameras: Sequence[Camera]) -> np.ndarray:
        images = blank_images(cameras)
        if not mesh.triangle_count:
            return images
        with tempfile.TemporaryDirectory(prefix="edithero-") as folder:
            Path(folder, "mesh.glb").write_bytes(to_glb(mesh))
            views = [{"pose": c.pose.tolist(), "fov": c.fov, "size": c.size, "near": c.near} for c in cameras]
            self._call("render", folder, views)
            for view, image in enumerate(images):
                image[:] = Image(Path(folder, f"{view}.png").read_bytes()).pixels
        return images

    def _call(self, function: str | None = None, *arguments: object) -> tuple[str, str]:
        """Run a function of cycles_worker.py, if one is named. Returns Blender's version and device."""
        python = os.environ.get(PYTHON_VARIABLE)
        if not python and importlib.util.find_spec("bpy") is None:
            raise EditHeroError(
                "The cycles renderer needs bpy 4.2, which runs on Python 3.11. Install the 'cycles' extra "
                f"(pip install '.[cycles]'), or set {PYTHON_VARIABLE} to a Python that has bpy."
            )
        key = python or sys.executable, self._hdri, self._light
        try:
            with _lock:
                if key not in _blenders or not _blenders[key][0].usable:
                    _blenders[key] = _start(*key[:2])
                blender, setup = _blenders[key]
                if function:
                    blender.call(function, *arguments)
                return setup
        except (HelperRaised, HelperStopped) as error:
            raise EditHeroError(f"Blender stopped: {first_line(error)}") from error


def _start(python: str, hdri: str | None) -> tuple[HelperProcess, tuple[str, str]]:
    try:
        blender = HelperProcess(Path(__file__).with_name("cycles_worker.py"), python)
    except OSError as error:
        raise EditHeroError(f"Cannot run {python} ({error.strerror}). Correct {PYTHON_VARIABLE}.") from error
    setup = blender.call("set_up", hdri)
    if hdri is None:
        _log.info("Cycles is lit by Blender's own studio light. For the official look, give --hdri.")
    return blender, setup
