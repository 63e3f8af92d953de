"""Rendering, reading OBJ and a whole default turn against the stock tools, by CPU time on one core.

python benchmarks/render.py views MESH... [--cycles]
python benchmarks/render.py obj FILE.obj...
python benchmarks/render.py turns DATASET WORK [--chains 4]
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["LP_NUM_THREADS"] = "0"  # Mesa draws in the calling thread
os.environ.setdefault("PYOPENGL_PLATFORM", "osmesa")

import argparse
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import trimesh
from simulated import write_submission
from stock_scorers import Open3dStack, score_chain, slot_of

import edithero_data
from edithero_data.dataset.chain import Chain, turn_file
from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import Mesh, image, read_mesh, to_glb
from edithero_data.render import Rig, get_renderer
from edithero_data.render.cameras import SIZE, Camera


def cost(work: Callable[[], Any]) -> float:
    """Milliseconds of CPU, child processes included."""

    def children() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

    others, start = children(), time.process_time()
    work()
    return 1e3 * (time.process_time() - start + children() - others)


class Filament:
    """Google's Filament, through filly, on Mesa's software driver."""

    def __init__(self) -> None:
        import filly

        self.renderer = filly.Renderer()
        self.target = self.renderer.create_render_target(width=SIZE, height=SIZE)

    def load(self, mesh: Mesh, samples: int) -> Any:
        scene = self.renderer.create_scene()
        scene.load(to_glb(mesh))
        scene.camera, scene.msaa = self.renderer.create_camera(), samples
        scene.add_directional_light(direction=(-1, -1, -2), intensity=100_000)
        return scene

    def draw(self, scene: Any, cameras: Sequence[Camera]) -> None:
        for camera in cameras:
            scene.camera.set_perspective(fov_y_deg=math.degrees(camera.fov), near=camera.near, far=1e5 * camera.near)
            scene.camera.transform = camera.pose.astype(np.float32)
            self.renderer.render(scene, self.target)
            self.target.read()


def views(path: Path, filament: Filament, with_cycles: bool) -> None:
    """Each renderer in turn, several times over, so that a busy machine slows all alike."""
    mesh, raster = read_mesh(path), get_renderer()
    cameras, scenes = Rig.around([mesh]).cameras(), [filament.load(mesh, samples) for samples in (1, 4)]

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
        for _ in range(5)
    ]
    first, loaded, plain, smooth = np.min(rounds, 0)
    line = f"{path.name:24} {mesh.triangle_count:8,} triangles | edithero {loaded:5.1f}, {plain / loaded:4.1f}x"
    line += f"; with set-up {first:5.1f}, {plain / first:4.1f}x | Filament {plain:4.0f}; anti-aliased {smooth:4.0f}"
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


class StockImages:
    """pyrender and OpenCV. Each mesh is drawn once. Parsing the files is not timed, and AF is left out."""

    def __init__(self) -> None:
        import pyrender

        self.pyrender, self.target = pyrender, pyrender.OffscreenRenderer(420, 420)
        cv2.setNumThreads(1)

    def draw(self, loaded: trimesh.Scene, chain: Chain, with_slots: bool) -> tuple[list, list, list[str]]:
        pyrender, cameras = self.pyrender, chain.camera.cameras()
        scene = pyrender.Scene(bg_color=[1.0, 1.0, 1.0, 0.0], ambient_light=[0.35] * 3)
        names, colors = list(loaded.graph.nodes_geometry), {}
        for number, name in enumerate(names, 1):
            pose, geometry = loaded.graph[name]
            colors[scene.add(pyrender.Mesh.from_trimesh(loaded.geometry[geometry]), pose=pose)] = number
        eye = scene.add(pyrender.PerspectiveCamera(cameras[0].fov, cameras[0].near))
        scene.add(pyrender.DirectionalLight(intensity=2.0), parent_node=eye)
        images, slots = [], []
        for camera in cameras:
            scene.set_pose(eye, camera.pose)
            color, depth = self.target.render(scene, pyrender.RenderFlags.SKIP_CULL_FACES)
            color = color * np.float32(1 / 255)
            images.append((color, cv2.cvtColor(color, cv2.COLOR_RGB2Lab), depth > 0))
            if with_slots:
                slots.append(self.target.render(scene, pyrender.RenderFlags.SEG, colors)[0][..., 0])
        return images, slots, ["", *(slot_of(loaded, name) for name in names)]

    def score_chain(self, chain: Chain, states: list, outputs: list) -> Iterator[list[float]]:
        before = self.draw(states[0], chain, True)
        start = previous = before[0]
        edited = np.zeros((4, 420, 420), bool)
        for edit, state, output in zip(chain.turns, states[1:], outputs):
            after, images = self.draw(state, chain, True), self.draw(output, chain, False)[0]
            for view, (color, lab, covered) in enumerate(images):
                shown = (np.uint8([n in edit.slots for n in s[2]])[s[1][view]] for s in (before, after))
                mask = cv2.dilate(np.maximum(*shown), np.ones((3, 3), np.uint8))
                edited[view] |= mask > 0
                maps = cv2.pow(color - after[0][view][0], 2), _ssim(color, after[0][view][0])
                row = [sum(cv2.mean(values, region)) / 3 for values in maps for region in (None, mask, 1 - mask)]
                for (_, old, old_covered), excluded in ((previous[view], mask > 0), (start[view], edited[view])):
                    near = cv2.transform(cv2.pow(lab - old, 2), np.ones((1, 3))) <= 25
                    counted = (covered | old_covered) & ~excluded
                    row.append(np.count_nonzero(near & counted) / max(np.count_nonzero(counted), 1))
                yield row
            before, previous = after, images


def _ssim(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    blur = partial(cv2.GaussianBlur, ksize=(11, 11), sigmaX=1.5, borderType=cv2.BORDER_REFLECT)
    mean_a, mean_b = blur(a), blur(b)
    cross, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    structure = (2 * (blur(a * b) - cross) + 9e-4) / (blur(a * a + b * b) - squares + 9e-4)
    return (2 * cross + 1e-4) / (squares + 1e-4) * structure


def turns(label: str, dataset: Dataset, ids: list[str], method: str, work: Path) -> None:
    """From files to rows, with nothing cached."""
    submission, states = write_submission(method, dataset, ids, work / method), work / "states"
    edithero_data.export(states, data=dataset, chains=ids)
    score = partial(edithero_data.score, submission, data=dataset.folder, metrics="image", workers=1, cache=False)
    geometry, images = Open3dStack(), StockImages()

    def stock(chain: Chain) -> float:
        roots = (states, 0), (submission, 1)
        scenes = [
            [trimesh.load_scene(root / turn_file(chain.id, t), process=False) for t in range(first, len(chain) + 1)]
            for root, first in roots
        ]
        return cost(lambda: [*score_chain(geometry, chain, states, submission), *images.score_chain(chain, *scenes)])

    score(chains=ids[0]), stock(dataset[ids[0]])  # loads kernels and compiles shaders
    image._decoded._arrays.clear()
    count = sum(len(dataset[id]) for id in ids)
    ours, theirs = cost(partial(score, chains=ids)) / count, sum(stock(dataset[id]) for id in ids) / count
    print(
        f"{label:46} edithero {ours:6.1f} ms | stock {theirs:5.0f} ms, {theirs / ours:4.1f}x  ({count} turns)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("views", "obj"):
        commands.add_parser(name).add_argument("meshes", type=Path, nargs="+")
    commands.choices["views"].add_argument("--cycles", action="store_true")
    whole = commands.add_parser("turns")
    whole.add_argument("dataset", type=Path)
    whole.add_argument("work", type=Path)
    whole.add_argument("--chains", type=int, default=4)
    arguments = parser.parse_args()
    if arguments.command == "views":
        filament = Filament()
        print("Milliseconds for four views. Ratios are to Filament without anti-aliasing, its mesh loaded.")
        for path in arguments.meshes:
            views(path, filament, arguments.cycles)
    elif arguments.command == "obj":
        for path in arguments.meshes:
            read_obj(path)
    else:
        dataset, work = edithero_data.load(arguments.dataset), arguments.work
        work.mkdir(parents=True, exist_ok=True)
        count = min(arguments.chains, len(dataset))
        ids = np.random.default_rng(0).choice(dataset.ids(), count, replace=False).tolist()
        print("A whole default turn, against Open3D, pykdtree, pyrender and OpenCV")
        turns("  agent-like outputs", dataset, ids, "agent", work)
        turns("  100,000-triangle outputs", dataset, ids[:1], "trellis", work)


if __name__ == "__main__":
    main()
