"""Small models made of boxes and cylinders, and states of them."""

import numpy as np
import trimesh

from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.assembly.state import Assembly, Occupant
from edithero_data.engine.plan import Credit
from edithero_data.engine.vocabulary import read_name
from edithero_data.mesh import Material, Mesh, Node, Primitive, to_glb

QUICK = {"turns": (3, 8), "retrieval": "words", "renders": False, "workers": 1}
RED, GREEN, BLUE, YELLOW = (0.7, 0.02, 0.02), (0.03, 0.4, 0.03), (0.02, 0.1, 0.7), (0.9, 0.75, 0.02)
BROWN, BLACK, WHITE = (0.2, 0.08, 0.02), (0.01, 0.01, 0.01), (0.9, 0.9, 0.9)


def piece(name, shape, at, color):
    material = Material(base_color=(*color, 1.0), metallic=0.0)
    return Node(name, (Primitive(shape.vertices + at, shape.faces, material),))


def box(name, size, at=(0, 0, 0), color=BROWN):
    """`at` is the middle of its underside."""
    return piece(name, trimesh.creation.box(size), np.add(at, (0, size[1] / 2, 0)), color)


def upright(name, radius, height, at=(0, 0, 0), color=GREEN, sides=8, cone=False):
    shape = (trimesh.creation.cone if cone else trimesh.creation.cylinder)(radius, height, sections=sides)
    shape.apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    return piece(name, shape, np.subtract(at, (0, shape.bounds[0, 1], 0)), color)


def wheel(name, at=(0, 0, 0), color=BLACK, sides=12, width=0.2):
    shape = trimesh.creation.cylinder(0.4, width, sections=sides)
    shape.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, (0, 1, 0)))
    return piece(name, shape, np.array(at), color)


def cart(sides=12, length=2.4):
    """It faces +z, so its own left is +x."""
    corners = [
        (x, z, f"wheel{end}{side} 11")
        for z, end in ((0.8, "Front"), (-0.8, "Back"))
        for x, side in ((0.8, "Left"), (-0.8, "Right"))
    ]
    return [box("body", (1.4, 0.3, length), (0, 0.3, 0)), *(wheel(n, (x, 0.4, z), sides=sides) for x, z, n in corners)]


def garden(sides=8, depth=0.4):
    return [
        box("garden", (8, depth, 8), (0, -depth, 0), GREEN),
        box("house", (2.5, 2, 2.1 + depth), (-2, 0, -2), WHITE),
        upright("chimney", 0.35, 0.8 + depth, (-2, 2, -2), RED, sides),
        upright("tree", 0.8, 2.2 + depth, (2.5, 0, -2.5), GREEN, sides, cone=True),
        upright("well", 0.7, 0.6 + depth, (2.5, 0, 2.5), BLUE, sides + 1),
    ]


def write_models(folder):
    """Two test hosts, two train hosts and props for each split."""
    rows = ["file,role,author,licence,split"]
    for number, split in enumerate(("test", "train")):
        n, k = 7 + 10 * number, 1 + 0.2 * number
        hosts = {"cart": cart(12 + 8 * number, 2.4 * k), "garden": garden(n, 0.4 * k)}
        props = {
            "wheelRacing": wheel("a", color=YELLOW, sides=8 + 16 * number, width=0.32),
            "wheelTractor": wheel("a", color=RED, sides=4 + 24 * number, width=0.1),
            "wheelVintage": wheel("a", color=BLUE, sides=16 + 16 * number, width=0.35),
            "wheelWood": wheel("a", color=WHITE, sides=36 + 4 * number, width=0.12),
            "barrel": upright("a", 0.4, 1.0, color=BLUE, sides=n + 2),
            "crate": box("a", (1, 0.8 * k, 0.93), color=YELLOW),
            "bucket": upright("a", 0.3, 0.5, color=WHITE, sides=n + 3),
            "tent": upright("a", 1, 1.3, color=RED, sides=n + 4, cone=True),
            "treeTall": upright("a", 0.6, 2.4, color=YELLOW, sides=n + 5),
            "houseSmall": box("a", (2, 2.1 * k, 2.3), color=BLUE),
            "houseTall": box("a", (2.1, 2.3 * k, 2.2), color=YELLOW),
            "fountain": upright("a", 1, 1.1, color=WHITE, sides=n + 6, cone=True),
        }
        (folder / split).mkdir(parents=True)
        for name, nodes in [*hosts.items(), *((name, [node]) for name, node in props.items())]:
            (folder / split / f"{name}.glb").write_bytes(to_glb(Mesh(tuple(nodes))))
            rows.append(f"{split}/{name}.glb,{'host' if name in hosts else 'prop'},Tests,CC0-1.0,{split}")
    (folder / "index.csv").write_text("\n".join(rows) + "\n")
    return folder


def occupant(node, placed=False):
    pose, arrival = (np.eye(4), "add") if placed else (None, "")
    return Occupant(node.digest, pose, Solid(node), read_name(node.name), Credit("toy.glb"), arrival=arrival)


def assembly_of(host, nodes, front=None):
    """Slots are named after the nodes, and the first is the anchor."""
    return Assembly.of(read_name(host), front, {node.name: occupant(node) for node in nodes})
