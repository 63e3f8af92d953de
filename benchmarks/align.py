"""How often alignment recovers a random yaw, scale and shift: python benchmarks/align.py MODELS

MODELS is a folder of GLBs. If it has an index.csv with `file` and `role` columns, only its hosts are used.
"""

import argparse
import csv
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from edithero_data.geometry.voxels import Grid, voxelize
from edithero_data.mesh import Mesh, Node, read_mesh
from edithero_data.mesh.model import similarity
from edithero_data.scoring.metrics.voxels import iou
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.submission.alignment import align


def hosts(folder: Path) -> list[Path]:
    if not (folder / "index.csv").exists():
        return sorted(folder.rglob("*.glb"))
    with open(folder / "index.csv", encoding="utf-8", newline="") as file:
        return [folder / row["file"] for row in csv.DictReader(file) if row["role"] == "host"]


def scrambled(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """The mesh at a random yaw, scale and place, with its triangles in another order."""
    scale = 10 ** rng.uniform(-1, 1)
    matrix = similarity(1.0, rng.uniform(-2, 2, 3) * scale * np.ptp(mesh.bounds, axis=0).max())
    matrix[:3, :3] = scale * Rotation.from_rotvec([0, rng.uniform(0, 2 * np.pi), 0]).as_matrix()
    pieces = tuple(replace(p, faces=rng.permutation(p.faces)) for p in mesh.primitives[::-1])
    return Mesh((Node("moved", pieces),)).transformed(matrix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    files, scores, seconds = hosts(options.models), [], []
    for index in rng.permutation(len(files))[: options.hosts]:
        target = read_mesh(files[index])
        moved = scrambled(target, rng)
        start = time.process_time()
        matrix = align(moved, target)
        seconds.append(time.process_time() - start)
        grid = Grid.around(target.bounds, PROTOCOL.grid_shift)
        scores.append(iou(voxelize(*moved.transformed(matrix).geometry, grid), voxelize(*target.geometry, grid)))
        if scores[-1] < 0.9:
            print(f"missed {files[index].relative_to(options.models)}: IoU {scores[-1]:.3f}")
    print(f"IoU of 0.9 or better on {sum(score >= 0.9 for score in scores)} of {len(scores)} hosts")
    print(f"median IoU {np.median(scores):.3f}; median CPU time {np.median(seconds):.3f} s")


if __name__ == "__main__":
    main()
