"""Small seeded chains and submissions made of blocks, for tests that need exact control."""

import numpy as np
from click.testing import CliRunner

from edithero_data.cli import main
from edithero_data.core.files import write_bytes
from edithero_data.dataset.chain import Change, Turn, as_pose, make_chain, turn_file
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, to_glb
from edithero_data.mesh.model import similarity
from edithero_data.render import Rig

CORNERS = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
FACES = np.array([triangle for a, b, c, d in QUADS for triangle in ((a, b, c), (a, c, d))])
OPS = ("add", "retexture", "replace", "remove")


def cli(*arguments):
    """Run the command in this process. An unexpected exception is raised, not swallowed."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def textured(seed):
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 200, 3) + random.integers(0, 56, (4, 4, 3))
    return Material(metallic=0, base_color_texture=Texture(Image.from_pixels(pixels.astype(np.uint8))))


def block(name="block", size=(1, 1, 1), at=(0, 0, 0), material=None):
    primitive = Primitive(CORNERS * size + at, FACES, material or Material(metallic=0), uvs=(CORNERS[:, :2] + 0.5,))
    return Node(name, (primitive,))


def toy_chain(name, seed, ops=OPS, split="test", family="X"):
    """A lopsided slab with two towers, away from the origin, and its parts. Edits act on the newest tower."""
    random = np.random.default_rng(seed)
    nodes, log, turns = {}, [], []

    def put(turn, op, slot, node, pose):
        nodes[node.digest] = node
        log.append(Change(turn, op, slot, node.digest, as_pose(pose)))

    def tower(column):
        size = random.uniform((0.3, 0.5, 0.3), (0.6, 1.5, 0.9))
        return size, similarity(1, (1.8 + 0.8 * (column % 4), 1.2 + size[1] / 2, 0.5 + column // 4 * 0.1))

    slab = block(size=random.uniform((3.5, 0.3, 1.5), (4, 0.4, 2)), material=textured(seed))
    put(0, "add", "slab", slab, similarity(1, (3, 1, 0.7)))
    towers = {f"tower{column}": tower(column) for column in range(2)}
    for slot, (size, pose) in towers.items():
        put(0, "add", slot, block(size=size, material=textured(seed + 1)), pose)
    for turn, op in enumerate(ops, 1):
        slot = f"tower{turn + 1}" if op == "add" else list(towers)[-1]
        if op == "remove":
            del towers[slot]
            log.append(Change(turn, op, slot))
        else:
            towers[slot] = towers[slot] if op == "retexture" else tower(int(slot[5:]))
            size, pose = towers[slot]
            put(turn, op, slot, block(size=size, material=textured(seed * 100 + turn + 2)), pose)
        turns.append(Turn(op, f"{op} {slot}", (slot,)))
    fields = {"id": f"{family}/{name}_s0", "host": name, "family": family, "split": split, "turns": turns, "log": log}
    draft = make_chain(**fields, load_part=nodes.__getitem__, camera=Rig((0, 0, 0), 1))
    camera = Rig.around(state.mesh for state in draft.states())
    chain = make_chain(**fields, load_part=nodes.__getitem__, camera=camera)
    return chain, [Part.of(node, name="block", source=name) for node in nodes.values()]


def toy_dataset(folder, count=3, ops=OPS, seed=0):
    writer = DatasetWriter(folder, "built")
    for number in range(count):
        writer.stage(f"{number:03}", *toy_chain(f"toy{number}", seed + number, ops, family="XG"[number % 2]))
    return writer.commit()


def submit(dataset, folder, method):
    """Write `method(chain, turn)`, a Mesh or None, for every turn."""
    for chain in dataset:
        for turn in range(1, len(chain) + 1):
            if (mesh := method(chain, turn)) is not None:
                write_bytes(folder / turn_file(chain.id, turn), to_glb(mesh))
    return folder


def oracle(chain, turn):
    return chain.state(turn).mesh


def noop(chain, turn):
    return chain.state(0).mesh


def sloppy(chain, turn):
    """Right, except that whatever it added sits a little to one side."""
    state = chain.state(turn)
    nudge = similarity(1, (0.07, 0, 0.04))
    return Mesh(tuple(n.transformed(nudge) if state.slots[n.name].turn else n for n in state.mesh.nodes))


def subdivided(mesh):
    """Each triangle as four, in one node."""
    positions, faces = mesh.geometry
    a, b, c = positions[faces.T].astype(np.float64)
    ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
    return soup(np.concatenate([np.stack(t, 1) for t in ((a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca))]))


def soup(triangles):
    points = np.reshape(triangles, (-1, 3))
    return Mesh((Node("soup", (Primitive(points, np.arange(len(points)).reshape(-1, 3)),)),))
