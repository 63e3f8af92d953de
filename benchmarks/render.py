"""Rendering, a whole default turn and LPIPS against the stock tools, by CPU time on one core.

python benchmarks/render.py DATASET DENSE_MODEL WORK [--only views turns lpips] [--chains 4] [--lpips alex]

DATASET has low-poly chains; DENSE_MODEL is a textured GLB with 70,000 triangles or more. Cycles runs if bpy is found.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["LP_NUM_THREADS"] = "0"  # Mesa draws in the calling thread
os.environ.setdefault("PYOPENGL_PLATFORM", "osmesa")

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import trimesh
from simulated import METHODS, write_submission
from stock_scorers import Open3dStack, score_chain, slot_of

import edithero_data
from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain, turn_file
from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import Mesh, read_mesh
from edithero_data.render import Rig, edit_masks, get_renderer, over_white
from edithero_data.render.raster import textures


def cost(work: Callable[[], Any]) -> float:
    """Milliseconds of CPU, child processes included."""

    def children() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

    others, start = children(), time.process_time()
    work()
    return 1e3 * (time.process_time() - start + children() - others)


def views(label: str, meshes: list[Mesh], with_cycles: bool) -> None:
    """From meshes whose textures are decoded to four views. No renderer keeps anything from an earlier call."""
    jobs = [(mesh, Rig.around([mesh]).cameras()) for mesh in meshes]

    def draw(renderer: Any) -> None:
        for mesh, cameras in jobs:
            textures._recent.clear()
            renderer.render(replace(mesh), cameras)

    ours, theirs = (min(cost(partial(draw, get_renderer(name))) for _ in range(4)) for name in ("raster", "pyrender"))
    line = (
        f"{label:46} edithero {ours / len(jobs):6.1f} ms | pyrender {theirs / len(jobs):5.0f} ms, {theirs / ours:4.1f}x"
    )
    if with_cycles:
        try:
            traced = cost(partial(draw, get_renderer("cycles")))
            line += f" | Cycles {traced / len(jobs):6.0f} ms, {traced / ours:4.0f}x"
        except EditHeroError as error:
            line += f" | no Cycles: {error}"
    print(line, flush=True)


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
    textures._recent.clear()
    count = sum(len(dataset[id]) for id in ids)
    ours, theirs = cost(partial(score, chains=ids)) / count, sum(stock(dataset[id]) for id in ids) / count
    print(
        f"{label:46} edithero {ours:6.1f} ms | stock {theirs:5.0f} ms, {theirs / ours:4.1f}x  ({count} turns)",
        flush=True,
    )


def perceptual(label: str, chains: list[Chain], method: str, backbone: str, work: Path) -> None:
    import lpips
    import torch

    from edithero_data.scoring.metrics.perceptual import Lpips

    warnings.filterwarnings("ignore", module="torchvision")
    ours, renderer = Lpips(backbone), get_renderer()
    stock = lpips.LPIPS(net=backbone, spatial=True, pnet_rand=True, verbose=False)
    stock.load_state_dict(ours._network.state_dict())

    def theirs(*images: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return stock(*(torch.from_numpy(x).permute(0, 3, 1, 2) / 127.5 - 1 for x in images)).mean((1, 2, 3)).numpy()

    times, gaps = [], []
    for chain in chains:
        cameras = chain.camera.cameras()
        for turn in range(1, len(chain) + 1):
            meshes = METHODS[method](chain, turn), chain.state(turn).mesh
            pair = [over_white(renderer.render(mesh, cameras)) for mesh in meshes]
            masks = edit_masks(chain.state(turn - 1).mesh, meshes[1], chain.turns[turn - 1].slots, cameras)
            if turn == len(chain) or not times:  # warms both up, and checks that they agree
                gaps.append([row[0] for row in ours.compare(*pair, masks, Cache(None), "")] - theirs(*pair))
            with tempfile.TemporaryDirectory(dir=work) as folder:
                compare = partial(ours.compare, *pair, masks, Cache(Path(folder)), "truth")
                times.append([cost(partial(theirs, *pair)), cost(compare), cost(compare)])
    slow, cold, warm = np.mean(times, 0)
    print(
        f"{label:46} edithero {warm:6.1f} ms | lpips {slow:5.0f} ms, {slow / warm:4.1f}x | before the truth is cached "
        f"{cold:.0f} ms, {slow / cold:.1f}x  ({len(times)} turns, values within {np.abs(gaps).max():.0e})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("dataset", "dense_model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", default=["views", "turns", "lpips"], choices=["views", "turns", "lpips"])
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--lpips", default="alex")
    arguments = parser.parse_args()
    dataset, work = edithero_data.load(arguments.dataset), arguments.work
    work.mkdir(parents=True, exist_ok=True)
    ids = np.random.default_rng(0).choice(dataset.ids(), min(arguments.chains, len(dataset)), replace=False).tolist()
    chains = [dataset[id] for id in ids]
    if "views" in arguments.only:
        print("Four views of a loaded mesh")
        dense, low = read_mesh(arguments.dense_model), [chain.state(len(chain)).mesh for chain in chains]
        views(f"  {len(low)} low-poly states", low, False)
        views(f"  the first of them, {low[0].triangle_count:,} triangles", low[:1], True)
        views(f"  the dense model, {dense.triangle_count:,} triangles", [dense], True)
        views("  a 100,000-triangle output", [METHODS["trellis"](chains[0], 1)], False)
    if "turns" in arguments.only:
        print("A whole default turn, against Open3D, pykdtree, pyrender and OpenCV")
        turns("  agent-like outputs", dataset, ids, "agent", work)
        turns("  100,000-triangle outputs", dataset, ids[:1], "trellis", work)
    if "lpips" in arguments.only:
        print(f"LPIPS ({arguments.lpips}) of a turn's four views")
        perceptual("  agent-like outputs", chains[:2], "agent", arguments.lpips, work)
        perceptual("  outputs that differ everywhere", chains[:1], "trellis", arguments.lpips, work)


if __name__ == "__main__":
    main()
