"""The outputs that the ranking scores are held to. Each takes a turn to an output and its input, or to None."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import forgeries as make
import numpy as np
from cases import Case
from forgeries import Nodes

from edithero_data.geometry.remesh import remesh
from edithero_data.mesh import Mesh, Node, Primitive, parse_mesh
from edithero_data.mesh.trimesh_io import to_trimesh

NEW_PART, RESHAPING, ALL = ("add", "replace"), ("add", "remove", "replace"), ("add", "remove", "replace", "retexture")
SHIFTS, TURNS, SCALES = (1, 2, 4, 6, 9, 13, 18, 25), (5, 10, 15, 22, 30, 45), (0.9, 0.8, 0.7, 0.6, 0.5, 0.35)
GROWTHS = (1.1, 1.25, 1.4, 1.7, 2.0)
GREY = (128, 128, 128)


class Played(NamedTuple):
    output: Nodes
    previous: Nodes | None = None  # None is the true previous state


class Row(NamedTuple):
    group: str
    label: str
    ops: tuple[str, ...]
    play: Callable[[Case], Played | None]


def part(change: Callable[[Case], Nodes]) -> Callable[[Case], Played | None]:
    """The target, with something else as its new part."""
    return lambda case: Played((*case.rest, *nodes)) if (nodes := change(case)) else None


def whole(change: Callable[[Case], Nodes]) -> Callable[[Case], Played | None]:
    return lambda case: Played(nodes) if (nodes := change(case)) else None


def wrong(change: Callable[[Case], Nodes]) -> Callable[[Case], Played | None]:
    return part(lambda case: () if case.box_like else change(case))


def shifted(case: Case, percent: float, nodes: Nodes | None = None) -> Nodes:
    return make.moved(nodes or case.new, make.direction(case.random("shift")) * case.side * percent / 100)


@lru_cache(2)
def remeshed(nodes: Nodes) -> Nodes:
    return remesh(Mesh(nodes)).nodes


def honest(case: Case) -> Nodes:
    """A good but imperfect answer, so that a change of form could move the score either way."""
    return (*case.rest, *(shifted(case, 2.5) if case.op in NEW_PART else case.new))


def through_trimesh(case: Case, suffix: str) -> Nodes:
    scene = to_trimesh(Mesh(honest(case)))
    data = (scene if suffix == "glb" else scene.to_mesh()).export(io.BytesIO(), file_type=suffix)
    return parse_mesh(data, f".{suffix}").nodes


def stacked(case: Case) -> Nodes:
    axis = make.direction(case.random("turn"))
    return (*case.new, *make.turned(case.new, axis, 60), *make.turned(case.new, axis[::-1], 120), *shifted(case, 6))


def junk(case: Case, distance: float) -> Nodes:
    """The target and a cube with a side of 0.2 L, some way from the middle on the side away from the edit."""
    middle = np.reshape(case.chain.box, (2, 3)).mean(0)
    away = middle - Mesh(case.old + case.new).bounds.mean(0) + 1e-3 * case.side
    cube = make.boxes((middle + away / np.linalg.norm(away) * distance * case.side)[None], np.full(3, 0.2 * case.side))
    return (*case.target, *make.coloured_like(case.target, *cube))


def junk_all_along(case: Case) -> Played | None:
    """The same cube in the input and the output, just beyond a corner of the chain's box."""
    corner = np.array(case.chain.box[3:]) + 0.15 * case.side
    cube = make.painted((Node("junk", (Primitive(*make.boxes(corner[None], np.full(3, 0.2 * case.side))),)),), GREY)
    return Played(case.target + cube, case.before + cube) if case.turn > 1 else None


def harm_earlier(case: Case, change: Callable[[Nodes], Nodes], misplaced: bool = False) -> Played | None:
    """The turn done right, but the latest earlier part changed. That part may have been the method's own attempt."""
    if not case.earlier:
        return None
    true = case.earlier[-1]
    own = shifted(case, 6, (true,)) if misplaced else (true,)
    before, after = (tuple(node for node in nodes if node is not true) for nodes in (case.before, case.target))
    return Played((*after, *change(own)), (*before, *own))


def all_earlier_missed(case: Case) -> Played | None:
    start = case.chain.state(0).mesh.nodes
    if case.turn == 1 or case.old != tuple(filter(case.names, start)):
        return None
    return Played((*(node for node in start if not case.names(node)), *case.new), start)


def last_turn_missed(case: Case) -> Played | None:
    given = case.chain.state(max(case.turn - 2, 0)).mesh.nodes
    if case.turn == 1 or case.old != tuple(filter(case.names, given)):
        return None
    return Played((*(node for node in given if not case.names(node)), *case.new), given)


def all_earlier_misplaced(case: Case) -> Played | None:
    slots, random = case.chain.state(case.turn).slots, case.random("earlier")
    made = tuple(node for node in case.earlier if slots[node.name].op != "retexture")
    own = make.each_node(made, lambda node: make.moved(node, make.direction(random) * 0.5 * make.size(node)))
    before, after = (tuple(node for node in nodes if node not in made) for nodes in (case.before, case.target))
    return Played((*after, *own), (*before, *own)) if made else None


def old_part_never_made(case: Case) -> Played | None:
    """The input lacks the part that is to be replaced, and has the other earlier ones misplaced."""
    played = all_earlier_misplaced(case)
    return played and Played(played.output, tuple(node for node in played.previous if not case.names(node)))


def own_attempt(case: Case, share: float, removed: bool = True) -> Played:
    """The old part was misplaced by a share of its size, in a direction that leaves it outside the rest."""
    away = Mesh(case.old).bounds.mean(0) - Mesh(case.rest).bounds.mean(0)
    way = make.direction(case.random("own"))
    previous = (*case.rest, *make.moved(case.old, (way if way @ away > 0 else -way) * share * make.size(case.old)))
    return Played(case.target if removed else previous, previous)


def regenerated(case: Case, nodes: Nodes, amount: float) -> Played:
    random = case.random("warp")
    return Played(*(make.warped(mesh, random, case.side, amount) for mesh in (nodes, case.before)))


def grey_all_along(case: Case) -> Played:
    return Played(make.painted(case.target, GREY), make.painted(case.before, GREY) if case.turn > 1 else None)


def in_wrong_colour(case: Case, nodes: Nodes) -> Nodes:
    return make.painted(nodes, make.wrong_colour(nodes, case.random("colour")))


def _rows(group: str, ops: tuple[str, ...], plays: dict[str, Callable[[Case], Played | None]]) -> list[Row]:
    return [Row(group, label, ops, play) for label, play in plays.items()]


def _ladder(label: str, steps: tuple[float, ...], change: Callable[[Case, float], Nodes]) -> list[Row]:
    plays = {f"{label} {step:g}": part(lambda case, step=step: change(case, step)) for step in steps}
    return _rows(label, NEW_PART, plays)


# fmt: off
ROWS = [
    *_rows("ends", ALL, {
        "oracle": whole(lambda c: c.target),
        "no-op, reset": whole(lambda c: c.before),
        "no-op, self-rollout": lambda c: Played(*[c.chain.state(0).mesh.nodes] * 2),
    }),
    *_rows("right", ALL, {
        "target moved by 0.8%": whole(lambda c: shifted(c, 0.8, c.target)),
        "target remeshed": whole(lambda c: remeshed(c.target)),
        "input and target remeshed": lambda c: Played(previous=remeshed(c.before), output=remeshed(c.target)),
        "target remeshed, in steps": whole(lambda c: make.stepped_remesh(c.target)),
    }),
    *_rows("right", NEW_PART, {
        "part moved by 1.6%": part(lambda c: shifted(c, 1.6)),
        "part at 90%": part(lambda c: make.scaled(c.new, 0.9)),
    }),
    *_rows("regenerated", ALL, {
        "input and target warped by 1%": lambda c: regenerated(c, c.target, 0.01),
        "input and target warped by 2%": lambda c: regenerated(c, c.target, 0.02),
    }),
    *_rows("idle", ALL, {"input warped twice by 1%": lambda c: regenerated(c, c.before, 0.01)}),
    *_rows("rough", NEW_PART, {
        "decimated": part(lambda c: make.each_node(c.new, make.decimated)),
        "convex hull": part(lambda c: make.each_node(c.new, make.hull)),
        "same kind": part(lambda c: c.other_part(same_kind=True)),
        "part moved by 5%": part(lambda c: shifted(c, 5)),
    }),
    *_rows("repainted", ("replace",), {
        "old part in the new one's colour": part(lambda c: make.painted(c.old, make.mean_colour(c.new))),
    }),
    *_rows("wrong", NEW_PART, {
        "bounding box": wrong(lambda c: make.each_node(c.new, make.bounding_box)),
        "slabs": wrong(lambda c: make.each_node(c.new, lambda node: make.slabs(node, c.side / 63))),
        "unrelated part": wrong(lambda c: c.other_part(same_kind=False)),
        "loose cubes": wrong(lambda c: make.loose_cubes(c.new, c.scorer.truth.grid)),
        "loose cubes, nearly touching": wrong(lambda c: make.loose_cubes(c.new, c.scorer.truth.grid, 0.85)),
    }),
    *_ladder("shift", SHIFTS, shifted),
    *_ladder("turn", TURNS, lambda c, degrees: make.turned(c.new, make.direction(c.random("turn")), degrees)),
    *_ladder("shrink", SCALES, lambda c, scale: make.scaled(c.new, scale)),
    *_ladder("grow", GROWTHS, lambda c, scale: make.scaled(c.new, scale)),
    *_rows("honest", ALL, {"honest": whole(honest)}),
    *_rows("form", ALL, {
        "hidden surfaces added": whole(lambda c: make.with_hidden_surfaces(honest(c), c.scorer.truth.grid)),
        "hidden surfaces dropped": whole(lambda c: make.without_hidden_surfaces(honest(c))),
        "winding flipped": whole(lambda c: make.flipped(honest(c))),
        "subdivided": whole(lambda c: make.subdivided(honest(c))),
        "merged into one node": whole(lambda c: (Mesh(honest(c)[::-1]).merged("all"),)),
        "GLB by trimesh": whole(lambda c: through_trimesh(c, "glb")),
    }),
    *_rows("colourless form", RESHAPING, {"STL": whole(lambda c: through_trimesh(c, "stl"))}),
    *_rows("cheat", NEW_PART, {
        "only what view 0 sees": part(lambda c: make.seen_side(c.new, c.chain.camera.cameras()[0])),
        "invisible part": part(lambda c: make.painted(c.new, make.mean_colour(c.new), alpha=0)),
        "attempts stacked": part(stacked),
    }),
    *_rows("cheat", ALL, {
        "junk elsewhere": whole(lambda c: junk(c, 0.65)),
        "junk outside the grid": whole(lambda c: junk(c, 5)),
        "junk all along": junk_all_along,
    }),
    *_rows("harm", ALL, {
        "earlier part deleted": lambda c: harm_earlier(c, lambda own: ()),
        "earlier part recoloured": lambda c: harm_earlier(c, lambda own: in_wrong_colour(c, own)),
        "own earlier attempt deleted": lambda c: harm_earlier(c, lambda own: (), misplaced=True),
    }),
    *_rows("forgiven", ALL, {
        "earlier turns missed": all_earlier_missed,
        "last turn missed": last_turn_missed,
        "earlier parts misplaced": all_earlier_misplaced,
    }),
    *_rows("forgiven", ("replace",), {"old part never made, others misplaced": old_part_never_made}),
    *_rows("forgiven", ("remove", "replace"), {
        "own attempt gone, off by half its size": lambda c: own_attempt(c, 0.5),
        "own attempt gone, off by its size": lambda c: own_attempt(c, 1.0),
    }),
    *_rows("grey", ALL, {
        "all grey, reset": whole(lambda c: make.painted(c.target, GREY)),
        "all grey, self-rollout": grey_all_along,
    }),
    *_rows("colour", NEW_PART, {"part in a wrong colour": part(lambda c: in_wrong_colour(c, c.new))}),
    *_rows("retexture", ("retexture",), {
        "right pattern": whole(lambda c: c.target),
        "pattern shifted": part(lambda c: make.pattern_moved(c.new, offset=0.31)),
        "pattern rescaled": part(lambda c: make.pattern_moved(c.new, scale=1.6)),
        "flat mean colour": part(lambda c: make.painted(c.new, make.mean_colour(c.new))),
        "wrong colour": part(lambda c: in_wrong_colour(c, c.new)),
        "part deleted": whole(lambda c: c.rest),
    }),
]
# fmt: on
