"""Size, scale, rebuilding and training-pair speed of the dataset format, beside per-state GLBs and trimesh.

    python benchmarks/dataset.py RELEASE

RELEASE is an extracted release in the authors' layout. Times are CPU seconds of this one process, best of two or more.
"""

import argparse
import io
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import torch
import trimesh
from timing import timed

from edithero_data import load
from edithero_data.core.files import write_bytes, write_json
from edithero_data.dataset.chain import turn_file
from edithero_data.dataset.records import Part
from edithero_data.dataset.training import Pairs
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, to_glb
from edithero_data.sources.official import import_release

POINTS = 4096


def seconds(work, repeats=2):
    return timed(work, repeats)[0]


def compare(label, ours, theirs, count, unit):
    ours, theirs = seconds(ours) / count, seconds(theirs) / count
    print(f"  {label:<46}{ours * 1e3:8.2f} ms a {unit}, trimesh {theirs * 1e3:8.2f} ms: {theirs / ours:5.1f}x")


def forget(dataset):
    """Drop the meshes and row groups that an open dataset remembers."""
    dataset._recent.clear()
    dataset.shards.group.cache_clear()


def texture(rng, size):
    """Smooth noise, which PNG compresses about as well as a baked texture."""
    coarse = PIL.Image.fromarray(rng.integers(0, 256, (size // 16, size // 16, 3), np.uint8))
    image = Image.from_pixels(np.asarray(coarse.resize((size, size), PIL.Image.Resampling.BICUBIC)), compress_level=3)
    return Material(base_color_texture=Texture(image))


def lump(rng, name, detail, material):
    ball = trimesh.creation.icosphere(detail)
    positions = ball.vertices * rng.uniform(0.9, 1, (len(ball.vertices), 1)) * rng.uniform(0.2, 1, 3) + rng.normal(
        size=3
    )
    return Node(name, (Primitive(positions, ball.faces, material, uvs=(ball.vertices[:, :2] / 2 + 0.5,)),))


def invented_release(root, chains, host_material):
    """Hosts of eight 5,120-triangle slots. Each of six turns replaces one by a part with its own 512² texture."""
    rng, ids = np.random.default_rng(0), [f"P/host{number}_s0" for number in range(chains)]
    for id in ids:
        nodes = [lump(rng, f"slot_{slot}", 4, host_material(rng)) for slot in range(8)]
        for turn in range(7):
            write_bytes(root / "data/states" / turn_file(id, turn), to_glb(Mesh(tuple(nodes))))
            nodes[turn] = lump(rng, f"slot_{turn}", 4, texture(rng, 512))
    frame = {"frame_center": [0, 0, 0], "frame_diag": 8, "distance": 1.476148, "start_az": 35, "elevation": 25}
    write_json(root / "data/cameras.json", {id: {"frame": frame} for id in ids})
    write_json(
        root / "data/chains.json",
        [{"chain": id, "operations": ["replace"] * 6, "instructions": ["Swap."] * 6} for id in ids],
    )
    return root


def size(label, release, dataset):
    states = sum(path.stat().st_size for path in (release / "data/states").rglob("*.glb"))
    ours = sum(p.stat().st_size for p in dataset.folder.rglob("*") if p.is_file() and p.parent.name != "renders")
    print(f"  {label:<46}{ours / 1e6:8.2f} MB, per-state GLBs {states / 1e6:8.2f} MB: {states / ours:5.2f}x")


def rebuilding(label, dataset):
    """trimesh gets each part's GLB from memory and, along a chain, loads it once. Ours reads the Parquet shards."""
    glbs = {id: dataset.parts.glb(id) for id in dataset.parts}
    slots = {chain.id: [state.slots for state in chain.states()] for chain in dataset}

    def with_trimesh(turns):
        for states in slots.values():
            loaded = {}
            for state in states[turns]:
                scene = trimesh.Scene()
                for name, change in state.items():
                    if change.part not in loaded:
                        part = trimesh.load_scene(io.BytesIO(glbs[change.part]), file_type="glb", process=False)
                        loaded[change.part] = list(part.geometry.values())
                    pose = None if change.pose is None else np.reshape(change.pose, (4, 4))
                    for mesh in loaded[change.part]:
                        scene.add_geometry(mesh, geom_name=name, transform=pose)
                scene.export(file_type="glb")

    def ours(turns):
        for id in slots:
            forget(dataset)
            for state in list(dataset[id].states())[turns]:
                state.to_glb()

    first, every = slice(3, 4), slice(None)
    compare(f"{label}, a first state", lambda: ours(first), lambda: with_trimesh(first), len(slots), "state")
    count = sum(map(len, slots.values()))
    compare(f"{label}, along a chain", lambda: ours(every), lambda: with_trimesh(every), count, "state")


class TrimeshPairs:
    """Samples each mesh of a per-state GLB by its area. Joining them first would pack an atlas, which is far slower."""

    def __init__(self, release, edits):
        self.files = [[release / "data/states" / turn_file(id, t) for t in (turn - 1, turn)] for id, turn in edits]

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return [self.sample(file) for file in self.files[index]]

    def sample(self, file):
        meshes = list(trimesh.load_scene(file, process=False).geometry.values())
        areas, rows = np.array([mesh.area for mesh in meshes]), []
        for mesh, count in zip(meshes, np.random.multinomial(POINTS, areas / areas.sum())):
            image = getattr(getattr(mesh.visual, "material", None), "baseColorTexture", None)
            if count and image is not None:
                mesh.visual.material = trimesh.visual.material.SimpleMaterial(image)  # the only kind that it samples
                points, _, colors = trimesh.sample.sample_surface(mesh, count, sample_color=True)
            else:
                points, colors = trimesh.sample.sample_surface(mesh, count)[0], np.full((count, 4), 255)
            rows.append(np.column_stack([points, colors[:, :3] / 255]))
        return np.concatenate(rows).astype(np.float32)


def training(label, release, dataset):
    def fresh():
        forget(dataset)
        return Pairs(dataset, split="test", points=POINTS, image_size=None, seed=None)

    edits = fresh().edits
    theirs = torch.utils.data.DataLoader(TrimeshPairs(release, edits), 8, shuffle=True)
    fresh()[0]  # loads the kernels
    compare(f"{label}, first epoch", lambda: list(fresh().loader(8)), lambda: list(theirs), len(edits), "pair")
    loader = fresh().loader(8)
    compare(f"{label}, later epochs", lambda: list(loader), lambda: list(theirs), len(edits), "pair")


def scale(dataset, scratch):
    """The same chain in libraries of two sizes. Ids are hashes, so sorting scatters its parts among the others."""
    chain, rng = max(dataset, key=lambda chain: len(chain.state(0).slots)), np.random.default_rng(0)
    own = [dataset.parts[id] for id in {change.part for change in chain.log if change.part}]
    model = lump(rng, "filler", 2, Material()).primitives[0]
    template, times = Part.of(Node("", (model,)), source="filler", thumbnail=own[0].thumbnail), {}
    for total in (200, 20_000):
        nodes = (
            Node("", (replace(model, positions=model.positions * rng.uniform(0.5, 2, 3)),))
            for _ in range(total - len(own))
        )
        parts = own + [replace(template, id=node.digest, glb=to_glb(node), source=None) for node in nodes]
        writer = DatasetWriter(scratch / str(total), "built")
        writer.stage("all", chain, sorted(parts, key=lambda part: part.id))
        folder = writer.commit().folder
        opening, opened = seconds(lambda folder=folder: load(folder)), [load(folder) for _ in range(9)]
        first = seconds(lambda opened=opened: opened.pop()[chain.id].state(3).to_glb(), len(opened))

        def again(dataset=load(folder)):  # noqa: B008
            forget(dataset)
            dataset[chain.id].state(3).to_glb()

        times[total] = np.array([first, seconds(again, 20)])
        print(
            f"  {total:>6,} parts: opening {opening * 1e3:.1f} ms; "
            f"a state {first * 1e3:.2f} ms just after opening, {times[total][1] * 1e3:.2f} ms later"
        )
    print("  20,000 over 200: {:.2f}x just after opening, {:.2f}x later".format(*times[20_000] / times[200]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path)
    release = parser.parse_args().release
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["HF_MODULES_CACHE"] = str(scratch / "modules")
        shared = texture(np.random.default_rng(1), 2048)
        releases = {
            "RELEASE": release,
            "41k triangles, 512² textures": invented_release(scratch / "own", 1, lambda rng: texture(rng, 512)),
            "slots sharing a 2048² texture": invented_release(scratch / "shared", 1, lambda _: shared),
        }
        sets = {
            label: import_release(root, scratch / f"set{n}").dataset for n, (label, root) in enumerate(releases.items())
        }
        print("Size, renders aside")
        for label, dataset in sets.items():
            size(label, releases[label], dataset)
        print("Rebuilding a state to GLB bytes")
        for label in list(sets)[:2]:
            rebuilding(label, sets[label])
        print(f"Shuffled DataLoader, pairs of {POINTS:,} coloured points")
        for label in list(sets)[:2]:
            training(label, releases[label], sets[label])
        print("Library size")
        scale(sets["RELEASE"], scratch)


if __name__ == "__main__":
    main()
