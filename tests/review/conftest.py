import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from edithero_data.dataset.chain import as_pose
from edithero_data.dataset.records import Part
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.materials import FINISHES
from edithero_data.engine.plan import Choice, Credit, Plan, Slot, Step
from edithero_data.engine.planning.replay import replay
from edithero_data.engine.vocabulary import Label, kind_of
from edithero_data.mesh import Material, Node
from edithero_data.mesh.model import similarity
from edithero_data.mesh.shapes import box, cylinder

CREDIT = Credit("cart.glb", license="CC0-1.0")
AXLE = np.eye(4)
AXLE[:3, :3] = Rotation.from_euler("z", 90, degrees=True).as_matrix()
WHEELS = {
    f"wheel_{end}_{side}": (x, 0.1, z)
    for end, z in (("front", 1.0), ("rear", -1.0))
    for side, x in (("left", 1.1), ("right", -1.1))
}


def write_carts(folder):
    """Three chains on a cart, planned by hand so that they do not change with the planner."""
    nodes = {}

    def part(noun, shape, colour, matrix=None):
        shape = shape.transformed(similarity(1, -Node("", (shape,)).bounds.mean(0)))
        shape = shape if matrix is None else shape.transformed(matrix)
        node = Node(noun, (type(shape)(shape.positions, shape.faces, Material(base_color=(*colour, 1), metallic=0)),))
        nodes[node.digest] = node
        return node.digest

    def label(noun, modifier=""):
        return Label(noun, kind_of(noun).name, modifier)

    def choice(noun, id, *places, modifier=""):
        poses = tuple(as_pose(similarity(1, place)) for place in places)
        return Choice(label(noun, modifier), (id,) * len(places), poses, CREDIT)

    start = (
        Slot("anchor", (part("body", box(2, 0.5, 3.6), (0.4, 0.2, 0.1)),), label("body"), anchor=True),
        Slot(
            "seat", (part("seat", box(1.4, 0.6, 0.5), (0.1, 0.1, 0.6), similarity(1, (0, 0.55, 1.4))),), label("seat")
        ),
        *(
            Slot(name, (part("wheel", cylinder(0.5, 0.2), (0.1,) * 3, similarity(1, at) @ AXLE),), label("wheel"))
            for name, at in WHEELS.items()
        ),
    )
    crate, barrel = part("crate", box(0.7, 0.7, 0.7), (0.8, 0.6, 0.1)), part("barrel", cylinder(0.3, 0.9), (0.7, 0, 0))
    wheels = [part("wheel", cylinder(0.65, 0.2), colour, AXLE) for colour in ((0.9, 0.9, 0.9), (0, 0.6, 0))]
    rear = ("wheel_rear_left", "wheel_rear_right")
    white, green = (choice("wheel", id, *map(WHEELS.get, rear), modifier="large") for id in wheels)

    def load(key, x, z):
        other = choice("barrel", barrel, (x, 0.7, z))
        return Step(key, "add", (f"add{key}",), choice("crate", crate, (x, 0.6, z)), (other,))

    def coat(key, slots, finish, other):
        one, two = (Choice(label("part"), finish=list(FINISHES)[number]) for number in (finish, other))
        return Step(key, "retexture", slots, one, (two,))

    chains = {
        "A": (load(1, 0.4, -1.2), load(2, -0.4, -0.2), load(3, 0.5, 0.5)),
        "M": (coat(1, ("seat",), 0, 1), coat(2, rear, 2, 3), coat(3, ("seat",), 4, 5)),
        "G": (
            load(1, 0.2, -0.4),
            Step(2, "replace", rear, white, (green,)),
            Step(3, "replace", ("add1",), choice("barrel", barrel, (0.2, 0.7, -0.4))),
            Step(4, "remove", ("add1",)),
        ),
    }
    writer = DatasetWriter(folder, "built")
    writer.stage("parts", parts=[Part.of(node, name=node.name, source=CREDIT.source) for node in nodes.values()])
    for family, steps in chains.items():
        plan = Plan(f"{family}/wagon_s0", "wagon", family, "test", label("wagon"), CREDIT, (0, 0, 1), start, 35, steps)
        made = replay(plan, nodes.__getitem__)
        assert not any(made.problems), made.problems
        writer.stage(plan.id, made.chain, made.parts, render_chain(made.chain) if family == "A" else ())
    writer.commit()
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return write_carts(tmp_path_factory.mktemp("review") / "mine")


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "mine")
