"""Saves what the loaders give, in a process that cannot import the package: LOADERS DATASET CHAIN OUT."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

loaders, dataset, chain, out = sys.argv[1:]
sys.path.insert(0, loaders)
sys.modules.update(dict.fromkeys(("edithero_data", "datasets", "huggingface_hub", "numba")))


def save(name, glb, scene):
    arrays = {"count": len(scene.geometry)}
    nodes = {scene.graph[node][1]: node for node in scene.graph.nodes_geometry}
    for number, (key, mesh) in enumerate(scene.geometry.items()):
        assert np.array_equal(scene.graph[nodes[key]][0], np.eye(4))
        arrays[f"triangles{number}"] = mesh.triangles
        if mesh.visual.kind == "vertex":
            arrays[f"colors{number}"] = mesh.visual.vertex_colors / 255
        elif mesh.visual.kind == "texture":
            if "color" in mesh.visual.vertex_attributes:
                arrays[f"colors{number}"] = mesh.visual.vertex_attributes["color"]
            if (image := mesh.visual.material.baseColorTexture) is not None:
                arrays[f"uv{number}"], arrays[f"pixels{number}"] = mesh.visual.uv, np.asarray(image.convert("RGBA"))
    np.savez(Path(out, f"{name}.npz"), **arrays)
    Path(out, f"{name}.glb").write_bytes(glb)


states = importlib.import_module("edithero_states").States(dataset)
for turn in range(len(states.chains[chain]["turns"]) + 1):
    save(turn, states.glb(chain, turn), states.scene(chain, turn))

parts = importlib.import_module("edithero_parts")
doors = list(parts.stream_parts(lambda file: Path(dataset, file), where=lambda part: "door" in part["caption"]))
for door in doors:
    save(door["id"], door["glb"], parts.to_scene(door))
Path(out, "doors.json").write_text(json.dumps({door["id"]: door["caption"] for door in doors}))
