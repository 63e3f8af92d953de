"""Each check refuses the fault that it is for, and passes the same edit without it."""

from dataclasses import replace

import pytest
from engine.toys import RED, assembly_of, box, cart, garden, occupant, upright

from edithero_data.engine.assembly import checks
from edithero_data.engine.language.instructions import instruction
from edithero_data.engine.language.references import references
from edithero_data.engine.plan import Choice, Step
from edithero_data.render import Rig


@pytest.fixture(scope="module")
def yard():
    return assembly_of("garden", garden())


def faults(before, after, step, azimuth=305):
    camera = Rig.around([before.mesh], azimuth).cameras()[0]
    return {*checks.physical_faults(before, after, step), *checks.seen_faults(before, after, step, camera, before.box)}


def adding(state, size, at, azimuth=305):
    after = state.with_({"crate": occupant(box("crate", size, at, RED), placed=True)})
    return faults(state, after, Step(1, "add", ("crate",)), azimuth)


@pytest.mark.parametrize(
    ("size", "at", "expected"),
    [
        ((1.5, 1.5, 1.5), (0, 0, 2), set()),
        ((1.5, 1.5, 1.5), (0, -0.08, 2), set()),  # set in by less than the contact distance
        ((1.5, 1.5, 1.5), (0, 0.2, 2), {checks.GAP}),
        ((1.5, 1.5, 1.5), (0, 1.5, 2), {checks.NO_CONTACT}),
        ((1.5, 1.5, 1.5), (0, -0.2, 2), {checks.PENETRATES}),
        ((1.5, 1.5, 1.5), (-0.4, 0, -1), {checks.PENETRATES}),
        ((1.5, 1.5, 1.5), (0, 0, 4.6), {checks.UNSTEADY}),
        ((0.1, 0.1, 0.1), (0, 0, 2), {checks.SCALE, checks.INVISIBLE, checks.TOO_SLIGHT}),
    ],
)
def test_additions(yard, size, at, expected):
    assert adding(yard, size, at) == expected


def test_a_change_behind_something_is_not_visible(yard):
    hidden = (1.2, 0.9, 0.6), (-2.4, 0, -3.65)
    assert checks.INVISIBLE in adding(yard, *hidden, azimuth=270)
    assert checks.INVISIBLE not in adding(yard, *hidden, azimuth=90)


def test_a_removal_may_not_strand_what_rests_on_the_part(yard):
    assert faults(yard, yard.without(["house"]), Step(1, "remove", ("house",))) == {checks.STRANDS}
    assert faults(yard, yard.without(["tree"]), Step(1, "remove", ("tree",))) == set()


def test_a_part_left_clinging_to_a_wall_is_stranded_too():
    nodes = [box("body", (1, 4, 4)), box("mattress", (2, 1, 2), (1.5, 0, 0)), box("pillow", (1, 1, 1), (1, 1, 0))]
    state = assembly_of("bed", nodes)
    assert state.stranded_in(state.without(["mattress"])) == ["pillow"]


def test_a_piece_that_always_floated_blocks_no_other_removal():
    state = assembly_of("garden", [*garden(), box("flag", (0.5, 0.5, 0.5), (0, 1, 2))])
    assert state.stranded_in(state.without(["tree"])) == []


def test_a_replacement_must_be_of_a_like_size(yard):
    giant = occupant(upright("tree", 1.4, 6, (2.5, 0, -2.5)), placed=True)
    assert faults(yard, yard.with_({"tree": giant}), Step(1, "replace", ("tree",), Choice(giant.label))) == {
        checks.SCALE
    }


def test_twins_are_told_apart_by_where_they_are_not_by_their_names():
    found = references(assembly_of("cart", cart(), front=(0, 0, -1)))  # the opposite of what the names claim
    assert found["wheelFrontLeft 11",] == "the cart's rear right wheel"
    assert found["wheelBackLeft 11", "wheelBackRight 11"] == "the front wheels"
    assert len(set(found.values())) == len(found) == 9


def test_twins_that_no_words_separate_are_only_edited_together():
    state = assembly_of("cart", cart())
    assert list(references(state).values()) == ["all four wheels"]
    assert instruction(state, state, Step(1, "remove", ("wheelBackLeft 11",)), "seed") is None


def test_a_part_goes_by_its_current_material_and_its_neighbours():
    state = assembly_of("garden", [*garden(), upright("tree 2", 0.8, 2.6, (0.6, 0, 2.8), cone=True)])
    assert references(state)["tree 2",] == "the tree nearest the well"
    marble = state.with_({"well": replace(state.slots["well"], finish="white marble")})
    assert references(marble)["well",] == "the white marble well"
    assert references(marble)["tree 2",] == "the tree nearest the white marble well"
