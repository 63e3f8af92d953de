"""Makes the tutorial's stand-in for a folder of your own models: random tables with things on them."""

import csv

import numpy as np
import trimesh

THINGS = {
    "box": lambda: trimesh.creation.box((1, 1, 1)),
    "can": lambda: trimesh.creation.cylinder(0.5, 1, sections=12),
    "cone": lambda: trimesh.creation.cone(0.5, 1, sections=12),
    "ball": lambda: trimesh.creation.icosphere(1, 0.5),
    "bowl": lambda: trimesh.creation.annulus(0.35, 0.5, 1, sections=12),
}


def write_toy_models(folder, tables=12):
    """Write `tables` train hosts, as many validation hosts and some loose things, with an index.csv."""
    folder.mkdir(parents=True)
    random, rows = np.random.default_rng(0), [("file", "role", "caption", "split", "licence")]
    for number in range(2 * tables):
        _table(random).export(folder / f"table{number}.glb")
        rows.append((f"table{number}.glb", "host", "table", ("train", "validation")[number % 2], "CC0-1.0"))
    for name in THINGS:
        trimesh.Scene({name: _solid(random, name, random.uniform(0.2, 0.4, 3))}).export(folder / f"{name}.glb")
        rows.append((f"{name}.glb", "prop", name, "train", "CC0-1.0"))
    with open(folder / "index.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)


def _table(random):
    width, height, depth = random.uniform((1.4, 0.5, 0.9), (2, 0.8, 1.3))
    parts = {
        "base": _solid(random, "box", (width * random.uniform(0.5, 0.8), height, depth * random.uniform(0.5, 0.8))),
        "top": _solid(random, "box", (width, 0.1, depth), (0, height, 0)),
    }
    spots = random.permutation([(x * width, height + 0.1, z * depth) for x in (-0.33, 0, 0.33) for z in (-0.25, 0.25)])
    for name, spot in zip(random.permutation(list(THINGS))[:4].tolist(), spots):
        parts[name] = _solid(random, name, random.uniform(0.2, 0.4, 3), spot)
    return trimesh.Scene(parts)


def _solid(random, kind, size, foot=(0, 0, 0)):
    """A flat-shaded solid of one random colour, standing on `foot` with +Y up."""
    mesh = THINGS[kind]().apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    mesh.apply_scale(size)
    mesh.apply_translation(np.subtract(foot, (0, mesh.bounds[0, 1], 0)))
    material = trimesh.visual.material.PBRMaterial(baseColorFactor=[*random.uniform(0.05, 0.8, 3), 1], metallicFactor=0)
    mesh.visual = trimesh.visual.TextureVisuals(material=material)
    return mesh
