from dataclasses import replace

import numpy as np
import pytest
import trimesh
from engine.toys import BLUE, RED, WHITE, box, cart, garden, piece
from hypothesis import given, strategies as st

from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.ingest.hosts import Unsplittable, split_host
from edithero_data.engine.language.colors import main_color, visible_colors
from edithero_data.engine.planning.placement import YAWS, pose_of
from edithero_data.engine.vocabulary import Label, indefinite, read_caption, read_name
from edithero_data.geometry.topology import open_loops
from edithero_data.mesh import Mesh, Node


def split(name, nodes):
    return split_host(Mesh(tuple(nodes)), name, read_name(name, whole=True))


def nouns(host):
    return [piece.label.noun for piece in host.pieces]


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("wheelFrontLeft 11", "wheel"),
        ("bedDouble(Clone)", "bed"),
        ("lampRoundTable", "round table lamp"),
        ("building_well_blue", "well"),
        ("dryerDoor", "door"),
        ("TrackMesh.L", "track"),
        ("tomaties", "tomato"),
        ("Flywheel_low.001", "flywheel"),
        ("Group 122", None),
        ("Cylinder.001", None),
        ("Box001", None),
        ("NurbsPath.002", None),
        ("road_straight", None),
        ("world_worn", None),
        ("hanging", None),
    ],
)
def test_untidy_names_become_nouns(name, phrase):
    label = read_name(name)
    assert (label and label.phrase) == phrase


@given(st.text(max_size=30))
def test_any_name_gives_words_or_nothing(name):
    label = read_name(name)
    assert label is None or not any(c.isdigit() or c in "_.()" for c in label.phrase)


def test_captions_keep_their_own_words():
    assert indefinite(read_caption("An old oak barrel, with iron hoops")) == "an old oak barrel"
    assert read_caption("An old oak barrel").kind == "cargo"
    assert read_caption("Two black tires").kind == "wheel"
    assert indefinite(Label("grapes", color="purple")) == "some purple grapes"


@pytest.mark.parametrize(
    ("caption", "noun"),
    [
        ("A wooden post supporting the roof", "post"),
        ("The character's left hand holding a sword.", "hand"),
        ("A glass window set into the door", "window"),
        ("A blue and white vase richly decorated with flowers", "vase"),
        ("The left front leg of a wooden chair.", "leg"),
        ("A small wooden bed", "bed"),
        ("A spherical element near a wheel", None),
    ],
)
def test_a_caption_names_its_subject_and_not_a_neighbour(caption, noun):
    label = read_caption(caption)
    assert (label and label.noun) == noun


def test_hidden_surfaces_do_not_colour_a_part():
    shell, filling = box("a", (1, 1, 1), color=RED), box("a", (0.98, 0.98, 0.98), (0, 0.01, 0), BLUE)
    assert main_color(visible_colors(Solid(Node("a", shell.primitives + filling.primitives)))[1]) == "red"


@given(st.integers(0, 3), st.sampled_from([0.01, 1, 50]))
def test_splitting_holds_at_any_facing_and_scale(turns, scale):
    pose = pose_of(YAWS[turns] * scale, np.zeros(3), np.array([3.0, 1, -2]))
    host = split("cart", [node.transformed(pose) for node in cart()])
    assert nouns(host) == ["body", *["wheel"] * 4]
    assert host.front == tuple(YAWS[turns] @ (0, 0, 1))


def test_one_node_splits_by_components():
    assert nouns(split("cart", [Mesh(tuple(cart())).merged("Cube")])) == ["body", *["wheel"] * 4]


def test_a_nameless_piece_goes_with_the_part_that_holds_it():
    nodes = [*garden(), box("Group 7", (0.2, 0.5, 0.2), (-1.2, 2, -1.4), WHITE)]
    host = split("garden", nodes)
    assert nouns(host) == ["ground", "house", "chimney", "tree", "well"]
    assert host.pieces[1].solid.node.triangle_count == 24
    assert sum(piece.solid.node.triangle_count for piece in host.pieces) == Mesh(tuple(nodes)).triangle_count


def test_a_skin_splits_by_joints_into_closed_pieces():
    sphere = trimesh.creation.icosphere(3)
    (skin,) = piece("a", sphere, 0, RED).primitives
    joints = np.digitize(skin.positions[:, 2], (-0.6, 0.6)).astype(np.int32)
    host = split("pig", [Node("Cube", (replace(skin, joints=joints),), joint_names=("Tail1", "Hips", "Head"))])
    assert (nouns(host), host.front) == (["body", "head", "tail"], (0, 0, 1))
    assert [open_loops(*piece.solid.node.geometry) for piece in host.pieces] == [0, 0, 0]


def test_a_hand_keeps_one_of_the_weapons_stacked_in_it():
    weapons = [replace(box(n, (0.1, 1, 0.1), (0.55, 0, 0)), parents=("handslot.r",)) for n in ("1H_Axe", "2H_Sword")]
    host = split("knight", [box("Knight_Body", (1, 2, 1)), *weapons])
    assert (nouns(host), [spare.label.noun for spare in host.spares]) == (["body", "axe"], ["sword"])


def test_a_single_piece_is_no_host():
    with pytest.raises(Unsplittable, match="does not split"):
        split("crate", [box("Cube", (1, 1, 1))])
