"""Rendering and reading OBJ against the stock tools, by CPU time on one core.

python benchmarks/render.py views MESH... [--cycles]
python benchmarks/render.py obj FILE.obj...
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["LP_NUM_THREADS"] = "0"  # Mesa draws in the calling thread

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from stock_images import Filament

from edithero_data.mesh import image, read_mesh, to_glb
from edithero_data.render import Rig, get_renderer


def cost(work: Callable[[], Any]) -> float:
    """Milliseconds of CPU, child processes included."""

    def children() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

    others, start = children(), time.process_time()
    work()
    return 1e3 * (time.process_time() - start + children() - others)


def views(path: Path, filament: Filament, with_cycles: bool) -> None:
    """Each renderer in turn, several times over, so that a busy machine slows all alike."""
    mesh, raster = read_mesh(path), get_renderer()
    cameras = Rig.around([mesh]).cameras()
    scenes = [filament.load(to_glb(mesh), *settings) for settings in ((1, "direct"), (1, "exact"), (4, "exact"))]

    def first_time() -> float:
        """With its textures decoded, but neither its mip levels nor its packed arrays made."""
        for arrays in image._decoded._arrays.values():
            for name in arrays.keys() - {"pixels"}:
                del arrays[name]
        return cost(lambda: raster.render(replace(mesh), cameras))

    rounds = [
        (
            first_time(),
            cost(partial(raster.render, mesh, cameras)),
            *(cost(partial(filament.draw, s, cameras)) for s in scenes),
        )
        for _ in range(3)
    ]
    first, loaded, direct, exact, smooth = np.min(rounds, 0)
    plain = min(direct, exact)
    line = f"{path.name:24} {mesh.triangle_count:8,} triangles | edithero {loaded:5.1f}, {plain / loaded:4.1f}x"
    line += f"; with set-up {first:5.1f}, {plain / first:4.1f}x"
    line += f" | Filament direct {direct:4.0f}; default {exact:4.0f}; anti-aliased {smooth:4.0f}"
    if with_cycles:
        line += f" | Cycles {cost(partial(get_renderer('cycles').render, mesh, cameras)):6.0f}"
    print(line, flush=True)
    for scene in scenes:
        scene.close()


def read_obj(path: Path) -> None:
    import open3d

    readers = read_mesh, open3d.io.read_triangle_mesh, open3d.t.io.read_triangle_mesh
    ours, *theirs = np.min([[cost(partial(read, str(path))) for read in readers] for _ in range(4)], 0)
    print(f"{path.name:24} edithero {ours:5.1f} ms | Open3D {min(theirs):5.0f} ms, {min(theirs) / ours:4.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("views", "obj"):
        commands.add_parser(name).add_argument("meshes", type=Path, nargs="+")
    commands.choices["views"].add_argument("--cycles", action="store_true")
    arguments = parser.parse_args()
    if arguments.command == "views":
        filament = Filament()
        print("Milliseconds for four views. Ratios are to Filament at its fastest settings, with its mesh loaded.")
        for path in arguments.meshes:
            views(path, filament, arguments.cycles)
    else:
        for path in arguments.meshes:
            read_obj(path)


if __name__ == "__main__":
    main()
