"""Verdicts, lost points and marks, on outputs whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest
from toys import block, oracle, submit, toy_chain

from edithero_data import score
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Material, Mesh
from edithero_data.mesh.model import similarity
from edithero_data.report.drawing import changes
from edithero_data.report.drawing.pictures import Attempt, Drawing, DrawnTurn
from edithero_data.report.entries import load_entries
from edithero_data.report.verdicts import lost_points, turn_verdicts, verdict

RED = Material(metallic=0, base_color=(1, 0, 0, 1))


def changed(mesh, name, change):
    return Mesh(tuple(change(node) if node.name == name else node for node in mesh.nodes))


def painted(material):
    return lambda node: replace(node, primitives=tuple(replace(p, material=material) for p in node.primitives))


def moved(*shift):
    return lambda node: node.transformed(similarity(1, shift))


FAULTS = {
    "right": lambda chain: oracle(chain, 1),
    "no part made": lambda chain: oracle(chain, 0),
    "right part, misplaced": lambda chain: changed(oracle(chain, 1), "tower2", moved(0.6, 0, 0)),
    "right part, wrong colour": lambda chain: changed(oracle(chain, 1), "tower2", painted(RED)),
    "edit made; recoloured the rest": lambda chain: changed(oracle(chain, 1), "slab", painted(RED)),
    "edit made; changed the rest": lambda chain: Mesh(tuple(n for n in oracle(chain, 1).nodes if n.name != "tower0")),
    "not delivered": lambda chain: None,
}


def test_each_fault_gets_its_verdict_and_its_points(tmp_path):
    with DatasetWriter(tmp_path / "data", "built") as writer:
        for number in range(len(FAULTS)):
            writer.stage(str(number), *toy_chain(f"toy{number}", 3, ["add"]))
        data = writer.commit()
    files = submit(data, tmp_path / "run", lambda chain, turn: list(FAULTS.values())[int(chain.host[3:])](chain))
    (entry,) = load_entries(score(files, data=data, workers=1))
    assert turn_verdicts(entry) == list(FAULTS)
    lost = lost_points(entry)
    assert sum(lost.values()) == pytest.approx(1 - entry.standing)
    assert lost["Not delivered"] == pytest.approx(1 / 7) and lost["No progress"] >= 1 / 7 - 1e-6
    assert min(lost[cause] for cause in ("Part's place", "Part's colour", "Rest's shape", "Rest's colour")) > 0.02


def test_the_points_add_up_and_a_turn_with_nothing_to_do_is_named(scene):
    for entry in load_entries(scene.results.values()):
        assert sum(lost_points(entry).values()) == pytest.approx(1 - entry.standing)
    verdicts = turn_verdicts(*load_entries(scene.results["noop"]))  # it never added the tower that turn 4 removes
    assert (verdicts[0], verdicts[3]) == ("no part made", "nothing was left to do")


def test_several_slight_faults_are_not_called_nearly_right():
    factors = {"progress": 1, "part_shape": 0.75, "part_placement": 1, "part_colour": 1, "kept_shape": 1}
    assert verdict("add", factors) == "nearly right: shape slightly off"
    assert verdict("add", factors | {"part_colour": 0.72}) == "roughly right: colour slightly off"


def verdicts_of(scene, folder, method):
    files = submit([scene.data["X/toy0_s0"]], folder, method)
    return turn_verdicts(*load_entries(score(files, data=scene.data, chains="X/toy0_s0", workers=1)))


def test_harm_is_blamed_on_the_turn_that_did_it(scene, tmp_path):
    def method(chain, turn):
        mesh = Mesh(tuple(node for node in oracle(chain, turn).nodes if node.name != "tower0"))
        return mesh if turn < 3 else changed(mesh, "slab", painted(RED))

    assert [words.removeprefix("edit made; ") for words in verdicts_of(scene, tmp_path, method)] == [
        "changed the rest",
        "earlier damage remains",
        "recoloured the rest",
        "earlier damage remains",
    ]


def test_an_edit_that_was_not_tried_is_named_as_such(scene, tmp_path):
    verdicts = verdicts_of(scene, tmp_path, lambda chain, turn: oracle(chain, 1))
    assert verdicts == ["right", "not given the new colours", "not replaced", "not removed"]


def marks_of(chain, turn, output, view=0):
    """The share of the marked pixels that each kind has, without the stripes' pale lines."""
    edit = chain.turns[turn - 1]
    before, target = (Drawing(oracle(chain, state), chain) for state in (turn - 1, turn))
    attempt = Attempt(DrawnTurn(edit.op, edit.slots, before, target), before, Drawing(output, chain))
    camera = chain.camera.cameras(128)[view]
    own = attempt.output.marked(camera, attempt.changes.output)
    picture = attempt.changes_picture(camera)
    assert (picture[own[1] > 0][:, :3] == own[2][own[1] > 0].astype(np.uint8)).all()  # nothing covers a mark
    counts = np.bincount(own[1].ravel(), minlength=6)
    return counts / max(counts[1:].sum(), 1), attempt.changes


def test_a_part_at_the_wrong_depth_is_marked_wrong_even_from_view_0(scene):
    chain = scene.data["X/toy0_s0"]
    assert marks_of(chain, 1, oracle(chain, 1))[0][changes.DONE] > 0.97
    nearer = moved(*0.9 * np.array(chain.camera.cameras()[0].back))
    shares, found = marks_of(chain, 1, changed(oracle(chain, 1), "tower2", nearer))
    assert shares[changes.WRONG] > 0.8 and shares[changes.MISSED] == 0 and changes.MISSED in found.target.kinds


def test_a_half_failed_retexture_is_not_marked_done(scene):
    chain = scene.data["X/toy0_s0"]
    (old,), (new,) = ([node for node in oracle(chain, turn).nodes if node.name == "tower2"] for turn in (1, 2))
    assert marks_of(chain, 2, oracle(chain, 2))[0][changes.DONE] > 0.9
    assert marks_of(chain, 2, oracle(chain, 1))[0][changes.MISSED] > 0.9

    low, high = new.bounds
    textures = [node.primitives[0].material.base_color_texture.image.pixels[..., :3] for node in (old, new)]
    between = Material(metallic=0, base_color=(*((np.mean(textures, (0, 1, 2)) / 255) ** 2.2), 1))
    assert marks_of(chain, 2, changed(oracle(chain, 2), "tower2", painted(between)))[0][changes.WRONG] > 0.7
    cap = block("cap", (high - low) * (1.01, 0.5, 1.01), (low + high) / 2 + (high - low) * (0, 0.255, 0), RED)
    shares = marks_of(chain, 2, Mesh((*oracle(chain, 2).nodes, cap)))[0]
    assert shares[changes.DONE] > 0.2 and shares[changes.WRONG] > 0.4
