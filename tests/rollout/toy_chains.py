"""Small chains with known edits, and a library to go with them."""

import numpy as np

from edithero_data.dataset.chain import Change, Turn, as_pose, make_chain
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Mesh, Node
from edithero_data.mesh.model import similarity
from edithero_data.mesh.shapes import box, cylinder, join, paint, place, sphere
from edithero_data.render.cameras import Rig

NASTY = """Add a "red" vase; $(touch pwned) `touch pwned` {output} 'über' 花瓶"""


def part(name, colour, *shapes, source="table"):
    return Part.of(Node(name, (join(shapes, paint(colour)),)), name=name, caption=name, source=source)


def vase(sides, source):
    body, neck = place(sphere(0.25, sides), (0, 0.25, 0)), place(cylinder(0.1, 0.3, sides=sides), (0, 0.6, 0))
    return part("vase", "#c03030", body, neck, source=source)


def chain(id, steps, parts):
    """`steps` are (operation, instruction, slot, part, position); those with no instruction build the host."""
    from edithero_data.dataset.records import parse_part

    nodes = {p.id: parse_part(p.glb) for p in parts}
    turns, log = [], []
    for op, instruction, slot, piece, at in steps:
        turns += [Turn(op, instruction, (slot,))] if instruction else []
        log.append(Change(len(turns), op, slot, piece and piece.id, piece and as_pose(similarity(1.0, at))))
    fields = {"id": id, "host": "table", "family": id[0], "turns": turns, "log": log, "load_part": nodes.__getitem__}
    draft = make_chain(camera=Rig((0, 0, 0), 1), **fields)
    return make_chain(camera=Rig.around([state.mesh for state in draft.states()]), **fields)


def write_dataset(folder, wording="Remove the crate."):
    """Three chains on one table, which stands away from the origin: X/mixed, R/short and G/long, of 30 turns."""
    at = np.array([3.0, 1.0, -2.0])
    legs = [place(box(0.15, 1, 0.15), (x, -0.55, z)) for x in (-1.1, 1.1) for z in (-0.7, 0.7)]
    table, crate = part("table", "#a07040", box(2.6, 0.1, 1.8), *legs), part("crate", "#4060c0", box(0.5, 0.5, 0.5))
    drum, green = (part("drum", colour, cylinder(0.3, 0.5)) for colour in ("#d0c040", "#309040"))
    flowers = vase(12, "vase")
    parts = [table, crate, drum, green, flowers]
    host = [
        ("add", None, "slot_anchor", table, at),
        ("add", None, "slot_crate", crate, at + (0.7, 0.3, 0.45)),
        ("add", None, "slot_drum", drum, at + (-0.7, 0.3, -0.45)),
    ]
    remove = ("remove", wording, "slot_crate", None, None)
    add = ("add", NASTY, "slot_vase", flowers, at + (0.6, 0.05, -0.5))
    repaint = ("retexture", "Paint the drum green.", "slot_drum", green, host[2][4])
    swap = ("replace", "Replace the drum with a vase.", "slot_drum", flowers, at + (-0.7, 0.05, -0.45))
    shuffle = [remove, ("add", "Add a crate.", *host[1][2:])] * 15
    writer = DatasetWriter(folder, "built")
    for id, steps in {"X/mixed": [remove, add, repaint, swap], "R/short": [remove, repaint], "G/long": shuffle}.items():
        writer.stage(id, chain(id, host + steps, parts), parts)
    spares = [vase(10, "other vase"), part("tall lamp", "#e0e0e0", cylinder(0.2, 1.5, 0.05), source="lamp")]
    writer.stage("library", parts=spares)
    return writer.commit()


def files(folder):
    """A submission's meshes, by path."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.glob("*/*/turn*.glb"))}


def solid(*shapes):
    return Mesh((Node("solid", (join(shapes),)),))
