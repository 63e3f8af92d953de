"""Chains as heavy as the official ones: hosts of 20,000 to 150,000 triangles, with textures of 1024² to 2048²."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans2
from simulated import baked, baked_texture

import edithero_data
from edithero_data.dataset.chain import Chain, Change, Turn, as_pose, make_chain
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.materials import Finish, retexture
from edithero_data.mesh import Mesh, Node, read_mesh
from edithero_data.mesh.model import similarity
from edithero_data.render import Rig

SLOTS = 8
OPERATIONS = ("replace", "add", "retexture", "remove", "add", "replace")  # about the official mix


def realistic_dataset(models: Sequence[Path], out: Path) -> Dataset:
    """A six-turn chain on each model, whose new parts come from the next one. A dataset that exists is kept."""
    if not (out / "edithero.json").exists():
        hosts, writer = [_slots(_host(read_mesh(path))) for path in models], DatasetWriter(out, "built")
        for number, path in enumerate(models):
            chain, parts = _chain(path.stem, hosts[number], hosts[(number + 1) % len(hosts)], number)
            writer.stage(path.stem, chain, map(Part.of, parts))
        writer.commit()
    return edithero_data.load(out)


def _host(mesh: Mesh) -> Mesh:
    """The model itself if it is heavy enough; otherwise with finer triangles, or a baked texture."""
    textured = any(p.material.textures for p in mesh.primitives)
    if textured and 20_000 <= mesh.triangle_count <= 150_000:
        return mesh
    return baked(mesh, min(max(mesh.triangle_count, 32_000), 140_000), 2048)


def _slots(mesh: Mesh) -> list[Node]:
    """Cut by where the triangles lie, so that any model gives as many slots."""
    centres = [p.positions[p.faces].mean(1, dtype=np.float64) for p in mesh.primitives]
    labels = kmeans2(np.concatenate(centres), SLOTS, minit="++", seed=0)[1]
    owners = np.split(labels, np.cumsum([len(part) for part in centres])[:-1])
    pieces = ([p.subset(own == k) for p, own in zip(mesh.primitives, owners) if k in own] for k in range(SLOTS))
    return [Node(f"slot{k}", tuple(primitives)) for k, primitives in enumerate(pieces)]


def _chain(name: str, host: list[Node], donor: list[Node], seed: int) -> tuple[Chain, list[Node]]:
    parts, turns = list(host), []
    log = [Change(0, "add", node.name, node.digest) for node in host]
    middle = Mesh(tuple(host)).bounds.mean(0)
    for turn, (op, old, new) in enumerate(zip(OPERATIONS, host, donor), 1):
        change = Change(turn, op, f"added{turn}" if op == "add" else old.name)
        if op == "retexture":
            parts.append(retexture(old, Finish("blotches", baked_texture(10 + seed, 1024))))
            change = replace(change, part=parts[-1].digest)
        elif op != "remove":
            scale = np.ptp(old.bounds, axis=0).max() / np.ptp(new.bounds, axis=0).max() * (0.6 if op == "add" else 1)
            place = old.bounds.mean(0) + (0.5 * (old.bounds.mean(0) - middle) if op == "add" else 0)
            parts.append(new)
            change = replace(
                change, part=new.digest, pose=as_pose(similarity(scale, place - scale * new.bounds.mean(0)))
            )
        log.append(change)
        turns.append(Turn(op, op, (change.slot,)))
    by_id = {part.digest: part for part in parts}
    labels = {"id": f"X/{name}_s0", "host": name, "family": "X", "camera": Rig.around([Mesh(tuple(host))])}
    draft = make_chain(turns=turns, log=log, load_part=by_id.__getitem__, **labels)
    return replace(draft, camera=Rig.around([state.mesh for state in draft.states()])), parts
