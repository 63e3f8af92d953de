"""Times the reward of `score_turn` on one core, against writing the same output to a file and scoring that.

    python benchmarks/in_memory.py DATASET [--calls 10000]

Each call gets an output that it has not seen: 15,000 triangles with a 1024² texture. Its input is the turn before's.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import PIL.Image
import psutil
import trimesh
from simulated import trellis
from timing import timed

import edithero_data
from edithero_data.core.files import write_bytes
from edithero_data.dataset.chain import Chain, turn_file
from edithero_data.mesh import Image, Mesh, Texture, to_glb

TRIANGLES = 15_000
_RANDOM = np.random.default_rng(0)


def png(picture: PIL.Image.Image) -> Image:
    return Image.from_pixels(np.asarray(picture))


def fresh(mesh: Mesh, form: str) -> edithero_data.MeshLike:
    """A copy with slightly other vertices and texels, so that nothing computed for an earlier one applies."""
    (primitive,) = mesh.primitives
    positions = primitive.positions * np.float32(1 + 1e-4 * _RANDOM.random())
    pixels = primitive.material.base_color_texture.image.pixels[..., :3].copy()
    pixels[0] = _RANDOM.integers(0, 256, pixels[0].shape)
    picture = PIL.Image.fromarray(pixels)
    if form == "trimesh":
        material = trimesh.visual.material.PBRMaterial(baseColorTexture=picture)
        visual = trimesh.visual.TextureVisuals(uv=primitive.uvs[0] * (1, -1) + (0, 1), material=material)
        return trimesh.Trimesh(positions, primitive.faces, visual=visual, process=False)
    material = replace(primitive.material, base_color_texture=Texture(Image.deferred(picture, png)))
    made = Mesh((replace(mesh.nodes[0], primitives=(replace(primitive, positions=positions, material=material),)),))
    return to_glb(made) if form == "GLB bytes" else made


def reward(chain: Chain, turn: int, given: edithero_data.MeshLike, previous: Mesh | None) -> Mesh:
    """As a training loop would ask for it. Returns the next turn's input."""
    mesh = edithero_data.as_mesh(given)
    edithero_data.score_turn(chain, turn, mesh, previous=previous)["overall"]
    return mesh


def rollout(chain: Chain, outputs: list[Mesh], form: str) -> Iterator[float]:
    """Each turn's milliseconds."""
    previous = None
    for turn, output in enumerate(outputs, 1):
        seconds, previous = timed(partial(reward, chain, turn, fresh(output, form), previous), 1)
        yield 1000 * seconds


def through_a_file(dataset: edithero_data.Dataset, chain: Chain, mesh: Mesh, folder: Path) -> None:
    write_bytes(folder / turn_file(chain.id, 1), to_glb(mesh))
    edithero_data.score(folder, data=dataset, chains=chain.id, workers=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--calls", type=int, default=0, help="also watch memory over this many calls")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the file holds one turn of its chain
    dataset = edithero_data.load(options.dataset)
    ids = dataset.ids()
    times: dict[str, list[float]] = {}
    for chain in (dataset[id] for id in ids[:: max(len(ids) // options.chains, 1)]):
        outputs = [trellis(chain, turn, TRIANGLES) for turn in range(1, min(len(chain), 4) + 1)]
        list(rollout(chain, outputs, "trimesh"))  # warms the chain
        for form in ("Mesh", "trimesh", "GLB bytes"):
            times.setdefault(form, []).extend(rollout(chain, outputs, form))
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(2):  # the first fills the cache with the truth
                seconds, _ = timed(partial(through_a_file, dataset, chain, fresh(outputs[0], "Mesh"), Path(folder)), 1)
        times.setdefault("written and scored", []).append(1000 * seconds)
    for form, values in times.items():
        print(f"{form}: median {median(values):.1f} ms, at most {max(values):.1f} ms, over {len(values)} calls")

    for call in range(1, options.calls + 1):
        reward(chain, 1 + call % len(outputs), fresh(outputs[call % len(outputs)], "Mesh"), None)
        if call % max(options.calls // 10, 1) == 0:
            print(f"after {call:,} calls: {psutil.Process().memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
