"""What must hold of `overall` and `edit_score`: a seeded share of benchmarks/ranking, and cases that it lacks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from toys import block, oracle, sloppy, soup, submit, toy_chain

import edithero_data
from edithero_data.dataset.chain import Change, Turn, make_chain
from edithero_data.engine.materials import retexture
from edithero_data.mesh import Image, Material, Mesh, Node, Texture, shapes
from edithero_data.mesh.model import similarity
from edithero_data.render import Rig
from edithero_data.scoring.keys import NOTHING_TO_DO, OVERALL_FACTORS, SHAPE_FACTORS
from edithero_data.scoring.metrics.ranking.asked import can_be_scored
from edithero_data.scoring.metrics.ranking.scorer import RankingScorer
from edithero_data.scoring.metrics.ranking.visible import Visible
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.results.terminal import result_text

ADD, RETEXTURE, REPLACE, REMOVE = 1, 2, 3, 4


def chain_of(host, edits):
    """`edits` are (operation, slot, node or None)."""
    parts = {node.digest: node for node in (*host, *(node for *_, node in edits if node))}
    log = [Change(0, "add", node.name, node.digest) for node in host]
    log += [Change(turn, op, slot, node and node.digest) for turn, (op, slot, node) in enumerate(edits, 1)]
    turns = [Turn(op, op, (slot,)) for op, slot, _ in edits]
    camera = Rig.around([Mesh(tuple(parts.values()))])
    return make_chain(id="X/a", host="a", family="X", turns=turns, log=log, camera=camera, load_part=parts.__getitem__)


def made_of(name, colour, *pieces):
    return Node(name, (shapes.join(pieces, shapes.paint(colour)),))


@pytest.fixture(scope="module")
def cart():
    """A cart gets a mushroom, which is striped and then replaced by a hoop, and loses its handle."""
    place = shapes.place
    body = made_of("body", "#b04030", shapes.box(2, 0.5, 1, 0.05))
    handle = made_of("handle", "#3060b0", shapes.tube([(1, 0, 0), (1.4, 0.3, 0), (1.4, 0.7, 0)], 0.08))
    stalk, cap = place(shapes.cylinder(0.07, 0.5), (-0.4, 0.5, 0)), place(shapes.cylinder(0.4, 0.3, 0), (-0.4, 0.85, 0))
    mushroom = made_of("load", "#40a050", stalk, cap)
    hoop = made_of("load", "#e0c030", place(shapes.torus(0.33, 0.06), (-0.4, 0.62, 0), (90, 35, 0)))
    striped = retexture(mushroom, "blue-and-white stripes")
    edits = [("add", "load", mushroom), ("retexture", "load", striped), ("replace", "load", hoop)]
    return chain_of((body, handle), [*edits, ("remove", "handle", None)])


def scores(chain, turn, output, previous=None, scorer=None):
    meshes = output, previous or oracle(chain, turn - 1)
    scorer = scorer or RankingScorer(chain, PROTOCOL, colour=True)
    return scorer.scores(turn, *(Visible(lambda mesh=mesh: mesh, PROTOCOL) for mesh in meshes))


def with_load(chain, turn, material):
    nodes = oracle(chain, turn).nodes
    (load,) = nodes[-1].primitives
    uvs = (np.full((len(load.positions), 2), 0.5),)
    return Mesh((*nodes[:-1], Node("load", (replace(load, material=material, uvs=uvs),))))


@pytest.fixture
def failures(monkeypatch):
    """The requirements that fail on some chains, and how many were checked."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks" / "ranking")
    from cases import cases_of
    from evidence import Table, requirements
    from rows import ROWS

    def check(chains, dataset=None, skipped=()):
        table = Table([row for row in ROWS if row.label not in skipped])
        for case in (case for chain in chains for case in cases_of(chain, dataset)):
            table.add(case, ("overall",))
        found = list(requirements(table))
        return [(what, value) for what, value, holds in found if not holds], len(found)

    return check


def test_what_must_hold_on_a_cart(cart, failures):
    slow = ("target remeshed", "target remeshed, in steps", "hidden surfaces added", "hidden surfaces dropped")
    failed, checked = failures([cart], skipped=slow)
    assert failed == [] and checked > 55


@pytest.mark.slow
def test_what_must_hold_on_the_starter_set(failures, tmp_path):
    pytest.importorskip("skimage")
    from edithero_data.sources.starter import write_starter

    data = write_starter(tmp_path / "data")
    failed, checked = failures([data[id] for id in data.ids()[1::6]], data)
    # A known limit (docs/protocol.md): a misplaced earlier part can bury the new one, which then earns nothing.
    known = ("earlier parts misplaced", "old part never made, others misplaced")
    assert [(what, value) for what, value in failed if not (what.startswith(known) and value > 0.9)] == []
    assert checked > 65


def test_the_scores_are_the_same_bits_everywhere():
    """Any change to these is a new protocol."""
    chain = toy_chain("toy", 0)[0]
    found = [scores(chain, t, sloppy(chain, t), sloppy(chain, t - 1))["overall"].hex() for t in (1, 2, 3, 4)]
    shrunk = oracle(chain, 1).transformed(np.diag([0.99, 1.01, 0.99, 1]))
    expected = [
        "0x1.e6a0b3a907d40p-1",
        "0x1.fe1645b9ab1cbp-1",
        "0x1.d651179308e43p-1",
        "0x1.0000000000000p+0",
        "0x1.f9b0e27740323p-1",
    ]
    assert [*found, scores(chain, 1, shrunk)["overall"].hex()] == expected


def test_the_scores_are_the_products_of_their_factors_in_both_tiers(toys, tmp_path):
    run = submit(toys, tmp_path, sloppy)
    rows, plain = (edithero_data.score(run, data=toys, metrics=tier).turns for tier in ("image", "geometry"))
    assert rows["edit_score"] == plain["edit_score"] and "overall" not in plain.column_names
    assert (rows["overall"].null_count, rows["edit_score"].null_count) == (0, 3)
    for row in rows.to_pylist():
        for key, factors in (("overall", OVERALL_FACTORS), ("edit_score", SHAPE_FACTORS)):
            if row[key] is not None:
                assert 0.5 < row[key] == pytest.approx(np.prod([row[f] for f in factors if row[f] is not None]))


def test_the_factors_tell_a_misplaced_part_from_a_misshapen_one(cart):
    *rest, load = oracle(cart, ADD).nodes
    moved = scores(cart, ADD, Mesh((*rest, load.transformed(similarity(1, (0.5, 0, 0))))))
    boxed = scores(cart, ADD, Mesh((*rest, block(size=np.ptp(load.bounds, axis=0), at=load.bounds.mean(0)))))
    assert moved["part_shape"] > 0.9 and moved["part_placement"] < 0.3 and moved["kept_shape"] > 0.98
    assert boxed["part_shape"] < 0.35 and boxed["kept_shape"] > 0.98


def test_a_turn_with_nothing_left_to_do_scores_0_and_says_so(toys, tmp_path):
    result = edithero_data.score(submit(toys, tmp_path, lambda chain, turn: oracle(chain, turn + turn % 2)), data=toys)
    rows = [row for row in result.turns.to_pylist() if row["turn"] in (RETEXTURE, REMOVE)]
    assert {(row["overall"], row["strict_overall"], row["note"]) for row in rows} == {(0, 0, NOTHING_TO_DO)}
    assert result.turns["note"].null_count == 6 and "On 6 of the turns" in result_text(result.summary)


@pytest.mark.parametrize("where", ["factor", "texture", "mask"])
def test_a_part_that_cannot_be_seen_is_not_there(cart, where):
    def material(alpha):
        if where == "factor":
            return Material((1, 1, 1, alpha / 255), alpha_mode="BLEND")
        texture = Texture(Image.from_pixels(np.full((2, 2, 4), alpha, np.uint8)))
        return Material(base_color_texture=texture, alpha_mode="MASK" if where == "mask" else "BLEND")

    assert [scores(cart, ADD, with_load(cart, ADD, material(alpha)))["edit_score"] for alpha in (0, 255)] == [0, 1]


def test_colour_under_the_surface_does_not_count(cart):
    *rest, striped = oracle(cart, RETEXTURE).nodes
    centre = striped.bounds.mean(0)
    cover = oracle(cart, ADD).nodes[-1].transformed(similarity(1.02, -0.02 * centre))
    assert scores(cart, RETEXTURE, Mesh((*rest, striped, cover)))["overall"] < 0.1


def test_a_method_may_retexture_its_own_misplaced_part(cart):
    def misplaced(turn):
        *rest, load = oracle(cart, turn).nodes
        return Mesh((*rest, load.transformed(similarity(0.8, (0.4, 0.05, 0)))))

    assert scores(cart, RETEXTURE, misplaced(RETEXTURE), misplaced(ADD))["overall"] > 0.9


def test_moving_a_part_is_no_removal_and_guessing_does_not_pay(cart):
    body, handle, load = oracle(cart, REPLACE).nodes
    aside = handle.transformed(similarity(1, (0.1, 0, 0.3)))
    assert scores(cart, REMOVE, Mesh((body, aside, load)))["overall"] < 0.05
    assert scores(cart, REMOVE, Mesh((body,)))["overall"] < 0.5


@pytest.fixture(scope="module")
def table():
    """A ball is put on a table, and then the cone beside it is exchanged for a hoop and back."""
    place = shapes.place
    ball = made_of("ball", "#3060b0", place(shapes.sphere(0.2), (0.45, 0.3, 0)))
    cone = made_of("thing", "#40a050", place(shapes.cylinder(0.25, 0.6, 0), (-0.3, 0.4, 0)))
    hoop = made_of("thing", "#e0c030", place(shapes.torus(0.2, 0.06), (-0.3, 0.36, 0), (90, 0, 0)))
    edits = [("replace", "thing", hoop), ("add", "ball", ball), ("replace", "thing", cone)]
    return chain_of((block("table", (2, 0.2, 1)), cone), edits)


def test_a_misplaced_neighbour_does_not_stand_in_for_a_missing_old_part(table):
    parts = {node.name: node for node in oracle(table, 3).nodes}
    given = parts["table"], parts["ball"].transformed(similarity(1, (0, 0, 0.25)))
    output = Mesh((*given, parts["thing"]))
    assert scores(table, 3, output, Mesh(given))["overall"] > 0.97
    assert scores(table, 3, output, output)["nothing_to_do"] == 1


def test_junk_is_charged_while_it_stays_unless_it_could_be_an_earlier_attempt(table):
    junk = block("junk", (0.3, 0.3, 0.3), (0.9, 1.2, 0.9))

    def score(*left_out):
        output, given = ([n for n in oracle(table, turn).nodes if n.name not in left_out] for turn in (3, 2))
        return scores(table, 3, Mesh((*output, junk)), Mesh((*given, junk)))["overall"]

    assert score() < 0.8 and score("ball") > 0.97


def drum(colour, height=0.6, radius=0.25):
    return made_of("drum", colour, shapes.place(shapes.cylinder(radius, height), (0, 0.1 + height / 2, 0)))


def test_a_swap_for_a_like_part_earns_by_its_colour_but_not_by_a_shake():
    slab, old = block("slab", (1.5, 0.2, 1)), drum("#805020")
    chain = chain_of((slab, old), [("replace", "drum", drum("#3060c0", 0.75))])
    repainted = scores(chain, 1, Mesh((slab, drum("#3060c0"))))
    assert repainted["edit_score"] == 0 and repainted["overall"] > 0.6
    assert scores(chain, 1, Mesh((slab, drum("#805020", 0.71))))["edit_score"] > 0.8
    assert scores(chain, 1, Mesh((slab, old.transformed(similarity(1, (0.01, 0, 0))))))["overall"] < 0.05


def test_a_swap_for_a_part_of_nearly_the_same_shape_is_scored_as_a_retexture():
    slab, new = block("slab", (1.5, 0.2, 1)), drum("#3060c0", 0.65)
    chain = chain_of((slab, drum("#805020")), [("replace", "drum", new)])
    found = scores(chain, 1, Mesh((slab, new.transformed(similarity(1, (0.02, 0, 0))))))
    assert found["edit_score"] is None and found["overall"] > 0.9


def test_the_order_of_coinciding_faces_does_not_matter():
    twins = [made_of(name, colour, shapes.box(1.5, 0.2, 1)) for name, colour in (("a", "#c02020"), ("b", "#2020c0"))]
    chain = chain_of(twins, [("add", "drum", drum("#805020"))])
    assert scores(chain, 1, Mesh(oracle(chain, 1).nodes[::-1]))["overall"] > 0.99


def test_a_small_part_that_is_moved_far_away_is_not_removed():
    slab, small = block("slab", (1.5, 0.2, 1)), drum("#805020", 0.1, 0.05)
    chain = chain_of((slab, small), [("remove", "drum", None)])
    assert scores(chain, 1, Mesh((slab, small.transformed(similarity(1, (0, 0.6, 0))))))["overall"] < 0.5


def test_a_hidden_edit_has_no_score_whatever_the_output():
    shell, core = block("shell"), block("core", (0.3, 0.3, 0.3))
    chain = chain_of((shell,), [("add", "core", core), ("add", "top", block("top", (0.3, 0.3, 0.3), (0, 0.65, 0)))])
    assert {scores(chain, 1, oracle(chain, turn))["overall"] for turn in range(3)} == {None}
    states = [oracle(chain, turn) for turn in range(3)]
    found = [can_be_scored(*states[t : t + 2], "add", chain.turns[t].slots, chain.box) for t in (0, 1)]
    assert found == [False, True]


@pytest.mark.parametrize("size", [(0.03, 0.03, 0.03), (0.3, 0.004, 0.3), (0.006, 0.4, 0.006)])
def test_tiny_flat_and_thin_parts_are_scored(size):
    def with_part(shift):
        return block("part", size, (0.1 + shift, 0.1 + size[1] / 2, 0))

    slab = block("slab", (1, 0.2, 0.7))
    chain = chain_of((slab,), [("add", "part", with_part(0)), ("remove", "part", None)])
    right, near, far = (scores(chain, 1, Mesh((slab, with_part(shift))))["overall"] for shift in (0, 0.01, 0.2))
    assert 1 == right > near > 0.8 and far < 0.5
    assert [scores(chain, 2, oracle(chain, turn))["overall"] for turn in (2, 1)] == [1, 0]


@pytest.mark.parametrize("corners", [np.zeros((3, 3)), np.eye(3) * 3e38, np.eye(3) * 1e-30, np.eye(3) + 1e6])
def test_absurd_outputs_score_about_0(cart, corners):
    for turn in (ADD, RETEXTURE, REPLACE, REMOVE):
        assert 0 <= scores(cart, turn, soup(corners))["overall"] < 0.01
        assert scores(cart, turn, oracle(cart, turn), soup(corners))["overall"] == (turn != REMOVE)


def test_threads_and_order_change_nothing():
    chain = toy_chain("toy", 1)[0]
    turns, shared = [4, 2, 3, 1] * 2, RankingScorer(chain, PROTOCOL, colour=True)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda turn: scores(chain, turn, sloppy(chain, turn), scorer=shared), turns))
    assert found == [scores(chain, turn, sloppy(chain, turn)) for turn in turns]
