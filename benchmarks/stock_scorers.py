"""The geometry scorers that a careful user would assemble, as baselines.

They read the exported true states, voxelize each mesh once, skip textures, and leave out the artifact scores and the
frame check, all of which favours them.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from edithero_data.dataset.chain import Chain, turn_file

SAMPLES = 20_000
Pieces = list[tuple[str, np.ndarray, np.ndarray]]  # slot, vertices, faces


class Open3dStack:
    name = "Open3D + pykdtree"

    def __init__(self) -> None:
        import open3d
        from pykdtree.kdtree import KDTree

        self.o3d, self.tree = open3d, KDTree

    def mesh(self, vertices: np.ndarray, faces: np.ndarray) -> Any:
        vectors = self.o3d.utility
        return self.o3d.geometry.TriangleMesh(
            vectors.Vector3dVector(vertices), vectors.Vector3iVector(faces.astype(np.int32))
        )

    def cells(self, mesh: Any, pitch: float) -> np.ndarray:
        grid = self.o3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds(
            mesh, pitch, np.zeros(3), np.full(3, 64 * pitch)
        )
        return np.array([voxel.grid_index for voxel in grid.get_voxels()]).reshape(-1, 3)

    def sample(self, mesh: Any) -> np.ndarray:
        return np.asarray(mesh.sample_points_uniformly(SAMPLES).points, np.float32)


class TrimeshStack:
    name = "trimesh + SciPy"

    def __init__(self) -> None:
        from scipy.spatial import cKDTree

        self.tree = lambda points: cKDTree(points, balanced_tree=False, compact_nodes=False)  # the quickest settings

    def mesh(self, vertices: np.ndarray, faces: np.ndarray) -> Any:
        return trimesh.Trimesh(vertices, faces, process=False)

    def cells(self, mesh: Any, pitch: float) -> np.ndarray:
        # trimesh centres its cells on multiples of the pitch.
        centred = trimesh.Trimesh(mesh.vertices - pitch / 2, mesh.faces, process=False)
        return np.rint(centred.voxelized(pitch).points / pitch).astype(int)

    def sample(self, mesh: Any) -> np.ndarray:
        return np.asarray(trimesh.sample.sample_surface(mesh, SAMPLES)[0])


def slot_of(scene: trimesh.Scene, node: str) -> str:
    """trimesh makes each primitive of a node with several a child of it, under a new name."""
    parent = scene.graph.transforms.parents[node]
    return node if parent == scene.graph.base_frame else parent


def score_chain(stack: Any, chain: Chain, states: Path, submission: Path) -> Iterator[dict[str, float]]:
    """A row per delivered turn. Only the chain's labels and box are taken from edithero."""
    box = np.reshape(chain.box, (2, 3))
    side = (box[1] - box[0]).max()
    pitch = side / 63
    origin = box.mean(0) - 32.001 * pitch

    def load(path: Path) -> Pieces:
        scene, pieces = trimesh.load_scene(path, process=False, skip_materials=True), []
        for node in scene.graph.nodes_geometry:
            matrix, name = scene.graph[node]
            mesh = scene.geometry[name]
            pieces.append((slot_of(scene, node), trimesh.transform_points(mesh.vertices, matrix) - origin, mesh.faces))
        return pieces

    def joined(pieces: Pieces) -> Any:
        _, vertices, faces = zip(*pieces)
        return stack.mesh(*trimesh.util.append_faces(vertices, faces))

    def dense(mesh: Any) -> np.ndarray:
        index, grid = stack.cells(mesh, pitch), np.zeros((64, 64, 64), bool)
        grid[tuple(index[((index >= 0) & (index < 64)).all(1)].T)] = True
        return grid

    before = load(states / turn_file(chain.id, 0))
    start = previous = true_before = dense(joined(before))
    edited = np.zeros_like(start)
    for turn, edit in enumerate(chain.turns, 1):
        if not (submission / turn_file(chain.id, turn)).exists():
            return
        after = load(states / turn_file(chain.id, turn))
        meshes = joined(load(submission / turn_file(chain.id, turn))), joined(after)
        output, target = map(dense, meshes)
        region = _dilate(dense(joined([piece for piece in before + after if piece[0] in edit.slots])))
        edited |= region
        to_add, to_remove = target & ~true_before & ~previous, true_before & ~target & previous
        changed = (output ^ previous) & region
        row = {
            "IF_add": _share(output, to_add),
            "IF_remove": _share(~output, to_remove),
            "edit_precision": _share(output == target, changed),
            "CC_prev": _share(output & previous, (output | previous) & ~region),
            "CC_0": _share(output & start, (output | start) & ~edited),
        }
        points = [stack.sample(mesh) for mesh in meshes]
        distances = [stack.tree(other).query(own)[0] / side for own, other in (points, points[::-1])]
        cells = [(p // pitch).astype(int) for p in points]
        inside = [region[tuple(c.clip(0, 63).T)] & ((c >= 0) & (c < 64)).all(1) for c in cells]
        for suffix, where, masks in (
            ("", True, [..., ...]),
            ("_edit", region, inside),
            ("_unchanged", ~region, [~m for m in inside]),
        ):
            row["iou" + suffix] = _share(output & target, (output | target) & where)
            if sides := [d[mask] for d, mask in zip(distances, masks) if d[mask].size]:
                near = [(d <= 0.01).mean() for d in sides]
                row["fscore" + suffix] = 2 * np.prod(near) / max(sum(near), 1e-9) if len(near) == 2 else 0
                row["chamfer" + suffix] = np.mean([d.mean() for d in sides])
                row["hd95" + suffix] = max(np.percentile(d, 95) for d in sides)
        yield row
        before, true_before, previous = after, target, output


def _share(part: np.ndarray, whole: np.ndarray) -> float:
    return np.count_nonzero(part & whole) / (np.count_nonzero(whole) or np.nan)


def _dilate(grid: np.ndarray) -> np.ndarray:
    for _ in range(3):
        source, grid = np.moveaxis(grid, 0, 2), np.moveaxis(grid, 0, 2).copy()
        grid[1:] |= source[:-1]
        grid[:-1] |= source[1:]
    return grid
