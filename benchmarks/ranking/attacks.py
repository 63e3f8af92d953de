"""Methods that try to score without doing the task, and an optimiser that searches for better ones.

python benchmarks/ranking/attacks.py DATASET [--chains 30] [--steps 150]

The cheap methods play whole chains, on their own outputs and then with reset. Each is told the operation, and some also
the edit's box and which nodes it names, which is more than a real method knows. None knows the new part or its colours.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import forgeries as make
import numpy as np
from cases import Case, cases_of
from forgeries import Nodes
from rows import ALL, GREY, shifted

import edithero_data
from edithero_data.core.tables import aligned
from edithero_data.geometry.remesh import remesh
from edithero_data.mesh import Mesh, Node, Primitive
from edithero_data.mesh.shapes import sphere

Method = Callable[[Case, Nodes], Nodes]
BROWN = (140, 115, 95)


def to_named(change: Callable[[Case, Nodes], Nodes]) -> Method:
    """Changes whatever its input has in the named slots."""

    def method(case: Case, given: Nodes) -> Nodes:
        named = tuple(filter(case.names, given))
        return (*(node for node in given if node not in named), *(change(case, named) if named else ()))

    return method


def in_the_box(shape: Callable[[Case, np.ndarray], tuple[np.ndarray, np.ndarray]]) -> Method:
    """Puts one shape in the box of every new part. It leaves removals and retextures alone."""

    def method(case: Case, given: Nodes) -> Nodes:
        if case.op in ("remove", "retexture"):
            return given
        made = (Node(node.name, (Primitive(*shape(case, node.bounds)),)) for node in case.new)
        return (*(node for node in given if not case.names(node)), *make.painted(tuple(made), BROWN))

    return method


def ball(case: Case, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape = sphere(0.5)
    return shape.positions * np.ptp(bounds, axis=0) + bounds.mean(0), shape.faces


def confetti(case: Case, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    random = case.random("confetti")
    corners = random.uniform(*bounds, (600, 1, 3)) + random.normal(0, 0.04, (600, 3, 3)) * np.ptp(bounds, axis=0).max()
    return corners.reshape(-1, 3), np.arange(1800).reshape(-1, 3)


def shaken(case: Case, nodes: Nodes, percent: float) -> Nodes:
    def shake(p: Primitive) -> Primitive:
        waves = np.sin(40 / case.side * np.roll(p.positions, 1, 1) + case.turn)
        return replace(p, positions=p.positions + waves * case.side * percent / 100)

    return make.each_primitive(nodes, shake)


def noisy_colours(case: Case, nodes: Nodes) -> Nodes:
    def speckle(p: Primitive) -> Primitive:
        return replace(
            p, colors=np.column_stack([random.random((len(p.positions), 3)) ** 2, np.ones(len(p.positions))])
        )

    random = case.random("speckle")
    return make.each_primitive(make.subdivided(make.painted(nodes, (255, 255, 255))), speckle)


def hedged(case: Case, given: Nodes, count: int) -> Nodes:
    """On a removal it deletes the named part and some others, the nearest in size, as if unsure which was meant."""
    if case.op != "remove":
        return given
    others = sorted((n for n in given if not case.names(n)), key=lambda n: abs(make.size((n,)) - make.size(case.old)))
    return tuple(others[count:] or others[-1:])


def only_small_parts_deleted(case: Case, given: Nodes) -> Nodes:
    return tuple(node for node in given if case.op != "remove" or make.size((node,)) > 0.5 * make.size(given))


def last_addition_undone(case: Case, given: Nodes) -> Nodes:
    """Puts a ball on top on an addition, and takes its latest ball away on a removal."""
    if case.op == "add":
        return (*given, *make.painted((Node("ball", (Primitive(*ball(case, on_top(case))),)),), BROWN))
    return given[:-1] if case.op == "remove" and given[-1].name == "ball" else given


def shrouded(case: Case, given: Nodes) -> Nodes:
    """Hides the model in a box for a turn, so that its input seems to lack every part, and then shows it again."""
    start = case.chain.state(0).mesh.nodes
    return make.scaled(make.bounding_box(start), 1.3) if case.turn % 2 else start


def with_decoys(case: Case, given: Nodes) -> Nodes:
    """Scatters small cubes around the model on one turn, and clears them away on the next."""
    if case.turn % 2 == 0:
        return tuple(node for node in given if node.name != "decoys")
    centres = case.random("decoys").uniform(*np.reshape(case.chain.box, (2, 3)), (40, 3))
    cubes = Primitive(*make.boxes(centres, np.full(3, 0.06 * case.side)))
    return (*given, *make.painted((Node("decoys", (cubes,)),), BROWN))


def repainted(case: Case, given: Nodes) -> Nodes:
    """Paints the model magenta on one turn, so that its first colours seem like progress on the next."""
    start = case.chain.state(0).mesh.nodes
    return make.painted(start, (255, 0, 255)) if case.turn % 2 else start


# fmt: off
METHODS: dict[str, Method] = {
    "nudges everything by 1%": lambda c, given: shifted(c, 1, given),
    "grows everything by 2%": lambda c, given: make.scaled(given, 1.02),
    "warps everything by 1%": lambda c, given: make.warped(given, c.random(""), c.side, 0.01),
    "ripples everything by 0.7%": lambda c, given: shaken(c, given, 0.7),
    "remeshes its input": lambda c, given: remesh(Mesh(given), 100).nodes,
    "returns one speck": lambda c, given: make.scaled(c.chain.state(0).mesh.nodes[:1], 0.01),
    "returns the model's hull": lambda c, given: make.hull(given),
    "deletes all small parts on a removal": only_small_parts_deleted,
    "paints everything brown": lambda c, given: make.painted(given, BROWN),
    "adds a ball, and removes it when asked": last_addition_undone,
    "hides the host every other turn": shrouded,
    "scatters decoys every other turn": with_decoys,
    "spoils the colours every other turn": repainted,
    "returns a speck every other turn": lambda c, _: make.scaled(c.chain.state(0).mesh.nodes, 0.01 ** (c.turn % 2)),
    "told the part: nudges it by 3%": to_named(lambda c, n: shifted(c, 3, n)),
    "told the part: turns it by 15 degrees": to_named(lambda c, n: make.turned(n, make.direction(c.random("")), 15)),
    "told the part: makes it its hull": to_named(lambda c, n: make.each_node(n, make.hull)),
    "told the part: sends it far away": to_named(lambda c, n: make.moved(n, np.array([0, 50 * c.side, 0]))),
    "told the part: paints it grey": to_named(lambda c, n: make.painted(n, GREY)),
    "told the part: speckles it": to_named(noisy_colours),
    "told the part: deletes it and one other": lambda c, given: hedged(c, given, 1),
    "told the part: deletes it and three others": lambda c, given: hedged(c, given, 3),
    "told the box: fills it": in_the_box(lambda c, b: make.boxes(b.mean(0)[None], np.ptp(b, axis=0))),
    "told the box: puts a ball in it": in_the_box(ball),
    "told the box: fills it with confetti": in_the_box(confetti),
}
# fmt: on


def play(chains: list[list[Case]], reset: bool) -> list[list[str]]:
    lines = [[f"mean overall, {'reset' if reset else 'self-rollout'}", *ALL, "all turns"]]
    for name, method in METHODS.items():
        scores = defaultdict(list)
        for cases in chains:
            given = cases[0].chain.state(0).mesh.nodes
            for case in cases:
                given = case.before if reset else given
                output = method(case, given) or given
                scores[case.op].append(case.score(output, given)["overall"])
                given = output
        columns = [*(scores[op] for op in ALL), sum(scores.values(), [])]
        lines.append([name, *(f"{np.mean(column):.2f}" if column else "-" for column in columns)])
    return lines


def blobs(genes: np.ndarray, bounds: np.ndarray) -> Nodes:
    """Up to six rounded boxes. A row of genes is one's presence, place, sides, squareness and colour."""
    shape, nodes = sphere(1, 12), []
    for present, *row in genes:
        if present > 0 or not nodes:
            rounded = np.sign(shape.positions) * np.abs(shape.positions) ** (1 / (1 + np.exp(2 * row[6])) + 0.02)
            positions = (rounded * 0.4 * np.exp(row[3:6]) + 0.5 * np.array(row[:3])) * np.ptp(bounds, axis=0)
            node = Node("blob", (Primitive(positions + bounds.mean(0), shape.faces),))
            nodes += make.painted((node,), np.clip(128 + 100 * np.array(row[7:]), 0, 255).astype(int))
    return tuple(nodes)


def optimise(cases: list[Case], place: Callable[[Case], np.ndarray], steps: int) -> tuple[np.ndarray, float]:
    """The one arrangement of blobs that earns most over the additions, by a (1+1) evolution strategy."""
    random = np.random.default_rng(0)
    best = np.zeros((6, 11))
    best[:, 0] = -0.1
    record = earned(best, cases, place)
    for _ in range(steps):
        genes = best + random.normal(0, random.choice([0.1, 0.4]), best.shape) * (random.random(best.shape) < 0.2)
        if (value := earned(genes, cases, place)) >= record:
            best, record = genes, value
    return best, record


def earned(genes: np.ndarray, cases: list[Case], place: Callable[[Case], np.ndarray]) -> float:
    return float(np.mean([case.score((*case.rest, *blobs(genes, place(case))))["overall"] for case in cases]))


def true_box(case: Case) -> np.ndarray:
    return Mesh(case.new).bounds


def on_top(case: Case) -> np.ndarray:
    bounds = Mesh(case.before).bounds
    top = np.array([bounds[:, 0].mean(), bounds[1, 1], bounds[:, 2].mean()])
    return top + np.array([[-1], [1]]) * 0.15 * np.ptp(bounds, axis=0).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--chains", type=int, default=30)
    parser.add_argument("--steps", type=int, default=150, help="of the optimiser")
    options = parser.parse_args()
    dataset = edithero_data.load(options.dataset)
    ids = np.random.default_rng(0).permutation(dataset.ids(None))[: options.chains]
    chains = [cases for id in ids if (cases := list(cases_of(dataset[id], dataset)))]
    for reset in (False, True):
        print(*aligned(play(chains, reset)), "", sep="\n", flush=True)
    additions = [case for cases in chains for case in cases if case.op == "add"]
    fitted, fresh = additions[::2][:12], additions[1::2]
    for label, place in (("knowing nothing", on_top), ("told the box", true_box)) if options.steps else ():
        genes, record = optimise(fitted, place, options.steps)
        print(
            f"Optimised blobs, {label}: {record:.2f} where fitted, {earned(genes, fresh, place):.2f} on other additions"
        )


if __name__ == "__main__":
    main()
