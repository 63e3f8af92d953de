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
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from stock_images import Filament

from edithero_data.mesh import image, parse_mesh, read_mesh, to_glb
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
    cameras, glb = Rig.around([mesh]).cameras(), to_glb(mesh)
    scenes = [filament.load(glb, output_path) for output_path in ("direct", "exact")]

    def ours_from_bytes() -> None:
        image._decoded._arrays.clear()  # the textures of `mesh` would serve its copy
        raster.render(parse_mesh(glb), cameras)

    jobs = [ours_from_bytes, partial(filament.views, glb, cameras), partial(raster.render, mesh, cameras)]
    jobs += [partial(filament.draw, scene, cameras) for scene in scenes]
    first, their_first, loaded, *theirs = np.min([[cost(job) for job in jobs] for _ in range(4)], 0)
    line = f"{path.name:24} {mesh.triangle_count:8,} triangles"
    for label, ours, other in (("loaded", loaded, min(theirs)), ("from bytes", first, their_first)):
        line += f" | {label} {ours:5.1f} against {other:4.0f}, {other / ours:4.1f}x"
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
        print("Milliseconds for four views, against Filament at its fastest settings.")
        for path in arguments.meshes:
            views(path, filament, arguments.cycles)
    else:
        for path in arguments.meshes:
            read_obj(path)


if __name__ == "__main__":
    main()
