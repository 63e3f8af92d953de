"""Simulated methods, whose files cost as much to read and score as real ones."""

import zlib
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage

from edithero_data.core.files import write_bytes
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.chain import Chain, turn_file
from edithero_data.dataset.reader import Dataset
from edithero_data.geometry.remesh import remesh
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, to_glb
from edithero_data.mesh.model import similarity


def agent(chain: Chain, turn: int) -> Mesh:
    """Like a code agent: the host's own nodes and textures, and each new part a little off in size and place."""
    state, nodes = chain.state(turn), []
    for node in state.mesh.nodes:
        change = state.slots[node.name]
        if change.turn and change.op != "retexture":
            random = np.random.default_rng(zlib.crc32(f"{chain.id} {node.name}".encode()))
            scale, size = random.uniform(0.85, 1.15), np.ptp(node.bounds, axis=0)
            node = node.transformed(
                similarity(scale, node.bounds.mean(0) * (1 - scale) + size * random.normal(0, 0.06, 3))
            )
        nodes.append(node)
    return Mesh(tuple(nodes))


def trellis(chain: Chain, turn: int, triangles: int = 100_000, texture: int = 1024) -> Mesh:
    """Like TRELLIS: one dense, slightly warped mesh with one large texture, all of it new at every turn."""
    positions, faces = _refined(chain.state(turn).mesh, triangles)
    positions, unit = _warped(positions, chain, turn)
    uv = 0.6 * unit[:, :2] + 0.4 * unit[:, [2, 2]] * (1, 0.7)
    material = Material(base_color_texture=Texture(baked_texture(turn % 4, texture)))
    return Mesh((Node("geometry_0", (Primitive(positions, faces, material, uvs=(uv,)),)),))


def huge(chain: Chain, turn: int) -> Mesh:
    return trellis(chain, turn, 1_000_000, 4096)


def textured(chain: Chain, turn: int) -> Mesh:
    """Like the outputs of TRELLIS and DreamGaussian: a new surface with a baked PNG, which is 2048² on every third."""
    return _drifted(baked(chain.state(turn).mesh, 30_000, 1024 if turn % 3 else 2048), chain, turn)


def dense(chain: Chain, turn: int) -> Mesh:
    """Like the outputs of TripoSR and TRELLIS.2: a new, fine surface with vertex colours."""
    return _drifted(_regenerated(chain.state(turn).mesh, 130_000), chain, turn)


METHODS = {"agent": agent, "trellis": trellis, "huge": huge, "textured": textured, "dense": dense}


def baked(mesh: Mesh, triangles: int, size: int) -> Mesh:
    """A new surface whose colours lie in one texture, with a chart for each of six sides, and a fine grain."""
    (surface,) = _regenerated(mesh, triangles).primitives
    a, b, c = surface.positions[surface.faces].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    sides = np.concatenate([normals, -normals], 1).argmax(1)
    keys, inverse = np.unique(surface.faces.astype(np.int64) * 6 + sides[:, None], return_inverse=True)
    split, chart = surface.reindexed(keys // 6, inverse.reshape(-1, 3)), keys % 6
    unit = (split.positions - split.positions.min(0)) / np.ptp(split.positions, axis=0)
    within = np.take_along_axis(unit, np.column_stack([(chart + 1) % 3, (chart + 2) % 3]), 1)
    uv = (0.02 + 0.96 * within + np.column_stack([chart % 3, chart // 3])) / (3, 2)
    coarse, empty = np.zeros((256, 256, 3), np.uint8), np.ones((256, 256), bool)
    column, row = (uv * 256).astype(int).T
    coarse[row, column], empty[row, column] = 247 * split.colors[:, :3] ** (1 / 2.2), False
    coarse = coarse[tuple(ndimage.distance_transform_edt(empty, return_distances=False, return_indices=True))]
    pixels = np.asarray(PIL.Image.fromarray(coarse).resize((size, size), PIL.Image.Resampling.BILINEAR))
    # With this grain, the PNG is as large as real ones are: about 1.5 MB at 1024², and 3 MB at 2048².
    random, step = np.random.default_rng(len(keys)), size // 1024
    grain = random.integers(0, 8, (1024, 1024, 3), np.uint8).repeat(step, 0).repeat(step, 1)
    material = Material(metallic=0.0, base_color_texture=Texture(Image.from_pixels(pixels + grain, compress_level=3)))
    return Mesh((Node("geometry_0", (Primitive(split.positions, split.faces, material, uvs=(uv,)),)),))


def _regenerated(mesh: Mesh, triangles: int) -> Mesh:
    """The outer surface, on a grid that gives about this many triangles."""
    return remesh(mesh, min(round(48 * (triangles / remesh(mesh, 48).triangle_count) ** 0.5), 320))


def _drifted(mesh: Mesh, chain: Chain, turn: int) -> Mesh:
    (surface,) = mesh.primitives
    return Mesh((Node("geometry_0", (replace(surface, positions=_warped(surface.positions, chain, turn)[0]),)),))


def _warped(positions: np.ndarray, chain: Chain, turn: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions, bent a little and differently at each turn; and where they lay in the chain's box, from 0 to 1."""
    side = np.ptp(np.reshape(chain.box, (2, 3)), axis=0).max()
    unit = (positions - chain.box[:3]) / side
    return positions + side * 0.002 * min(turn, 5) ** 0.5 * np.sin(9 * np.roll(unit, 1, 1) + turn), unit


def write_submission(method: str, dataset: Dataset, ids: list[str], out: Path) -> Path:
    """Files that exist are kept."""
    missing = [id for id in ids if not (out / turn_file(id, len(dataset.listing(id).turns))).exists()]
    list(map_jobs(partial(_write_chain, method, dataset, out), missing, processes=len(missing) > 20, label=method))
    return out


def _write_chain(method: str, dataset: Dataset, out: Path, id: str) -> None:
    chain = dataset[id]
    for turn in range(1, len(chain) + 1):
        write_bytes(out / turn_file(id, turn), to_glb(METHODS[method](chain, turn)))


def _refined(mesh: Mesh, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Split each triangle into n² by its area, so that there are about `target` in all."""
    corners = mesh.geometry[0][mesh.geometry[1]]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    steps = np.sqrt(areas / areas.sum() * target)
    for _ in range(6):
        splits = np.maximum(np.rint(steps), 1).astype(int)
        steps *= np.sqrt(target / (splits**2).sum())
    positions, faces, used = [], [], 0
    for n in np.unique(splits):
        weights, pattern = _lattice(int(n))
        chosen = corners[splits == n]
        positions.append((weights @ chosen).reshape(-1, 3))
        faces.append((pattern + used + len(weights) * np.arange(len(chosen))[:, None, None]).reshape(-1, 3))
        used += len(positions[-1])
    return np.concatenate(positions), np.concatenate(faces)


@cache
def _lattice(n: int) -> tuple[np.ndarray, np.ndarray]:
    i, j = np.nonzero(np.add.outer(np.arange(n + 1), np.arange(n + 1)) <= n)
    index = np.zeros((n + 2, n + 2), int)
    index[i, j] = np.arange(len(i))
    up = np.column_stack([index[i, j], index[i + 1, j], index[i, j + 1]])[i + j < n]
    down = np.column_stack([index[i + 1, j], index[i + 1, j + 1], index[i, j + 1]])[i + j < n - 1]
    return np.column_stack([n - i - j, i, j]).astype(np.float32) / n, np.concatenate([up, down])


@cache
def baked_texture(seed: int, size: int) -> Image:
    """Blotches with fine grain, which compress about as badly as a baked texture does."""
    random = np.random.default_rng(seed)
    blotches = PIL.Image.fromarray(random.integers(30, 220, (24, 24, 3), np.uint8)).resize((size, size))
    return Image.from_pixels(np.asarray(blotches) + random.integers(0, 4, (size, size, 1), np.uint8))
