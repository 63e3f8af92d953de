"""The TRELLIS export beside Open3D's voxels, its own silhouettes, and Cycles at 128 samples.

    EDITHERO_BPY_PYTHON=... python benchmarks/trellis.py DATASET

Times are CPU seconds on one thread. Cycles draws a few of the very same views, and its start-up is not counted.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import open3d as o3d
import PIL.Image
from scipy.ndimage import distance_transform_edt

import edithero_data
from edithero_data.geometry.frames import parse_frame
from edithero_data.mesh.model import similarity, transform_points

# One bounce and no denoising: both make Cycles faster than its defaults.
CYCLES = """
import json, os, sys, time
exec(open(sys.argv[1]).read())
SAMPLES, BOUNCES = 128, 1
set_up(None)
scene = bpy.context.scene
scene.cycles.device, scene.cycles.use_denoising = "CPU", False
scene.render.threads_mode, scene.render.threads = "FIXED", 1
times = []
bpy.app.handlers.render_pre.append(lambda *_: times.append(time.process_time()))
render(sys.argv[2], json.loads(sys.argv[3]))
print(json.dumps([*times, time.process_time()]), flush=True)
os._exit(0)
"""


def alpha(path):
    return np.asarray(PIL.Image.open(path))[..., 3]


def frames(folder):
    return json.loads((folder / "transforms.json").read_text())["frames"]


def agreement(dataset, out):
    folders = edithero_data.export(out, data=dataset, format="trellis", split="test", views=1, workers=1)
    equal = cells = differing = inside = projected = farthest = 0
    for folder in folders:
        points = np.asarray(o3d.io.read_point_cloud(str(out / "voxels" / f"{folder.name}.ply")).points)
        mesh = o3d.io.read_triangle_mesh(str(folder / "mesh.ply"))
        mesh.vertices = o3d.utility.Vector3dVector(np.clip(np.asarray(mesh.vertices), -0.5 + 1e-6, 0.5 - 1e-6))
        grid = o3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds(mesh, 1 / 64, (-0.5,) * 3, (0.5,) * 3)
        theirs = {tuple(voxel.grid_index.tolist()) for voxel in grid.get_voxels()}
        wrong = theirs ^ set(map(tuple, ((points + 0.5) * 64).astype(int).tolist()))
        equal, cells, differing = equal + (not wrong), cells + len(theirs), differing + len(wrong)
        frame = frames(folder)[0]
        x, y, z = transform_points(np.linalg.inv(frame["transform_matrix"]), points).T
        focal = 256 / np.tan(frame["camera_angle_x"] / 2)
        u, v = (256 + np.array([-x, y]) / z * focal).astype(int).clip(0, 511)
        away = distance_transform_edt(alpha(folder / frame["file_path"]) == 0)[v, u] / (focal / -z / 64)
        inside, projected, farthest = inside + (away == 0).sum(), projected + len(away), max(farthest, away.max())
    print(f"Open3D: {equal} of {len(folders)} states are identical; {differing} of {cells:,} cells differ")
    print(
        f"Silhouettes: {inside / projected:.1%} of cells' middles are inside; the farthest is {farthest:.2f} cells out"
    )


def speed(dataset, out):
    chain = min(dataset, key=len)
    start = time.process_time()
    folders = edithero_data.export(out, data=dataset, format="trellis", split="test", chains=chain.id, workers=1)
    ours, folder = (time.process_time() - start) / len(folders), folders[0]
    placing = json.loads((folder / "transforms.json").read_text())
    matrix = similarity(placing["scale"], placing["offset"]) @ parse_frame("z-up").from_chain(np.zeros((2, 3)))
    (out / "mesh.glb").write_bytes(edithero_data.to_glb(chain.state(0).mesh.transformed(matrix)))
    shots = [(folder, 40, 512), (folder, 110, 512), (out / "renders_cond" / folder.name, 12, 1024)]
    chosen = [(frames(home)[number], size) for home, number, size in shots]
    views = [
        {"pose": f["transform_matrix"], "fov": f["camera_angle_x"], "size": size, "near": 0.01} for f, size in chosen
    ]
    views.insert(0, views[0] | {"size": 8})  # the first view also loads the scene, so it is not counted
    worker = Path(edithero_data.__file__).parent / "render" / "cycles_worker.py"
    command = [os.environ["EDITHERO_BPY_PYTHON"], "-I", "-c", CYCLES, worker, out, json.dumps(views)]
    seconds = np.diff(json.loads(subprocess.check_output(command, text=True).splitlines()[-1]))
    theirs = 150 * seconds[1:3].mean() + 24 * seconds[3]
    print(f"{chain.id}: {ours:.2f} s a state, all files; Cycles {theirs:.0f} s, 174 views: {theirs / ours:.0f}x")
    print(f"Cycles' seconds for each view: {seconds[1:].round(1)}")
    files = [(home / f"{number:03}.png", out / f"{index}.png") for index, (home, number, _) in enumerate(shots, 1)]
    masks = [(alpha(ours) > 127, alpha(theirs) > 127) for ours, theirs in files]
    print(f"Silhouettes against Cycles': IoU at least {min((a & b).sum() / (a | b).sum() for a, b in masks):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--only", choices=["agreement", "speed"])
    options = parser.parse_args()
    data = edithero_data.load(options.dataset)
    for measure in (agreement, speed):
        if options.only in (None, measure.__name__):
            with tempfile.TemporaryDirectory() as scratch:
                measure(data, Path(scratch))
