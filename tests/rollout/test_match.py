from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from rollout.toy_chains import vase

import edithero_data
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.rollout import Match, run
from edithero_data.rollout.match.library import PartSearch
from edithero_data.rollout.match.view import Light, View
from edithero_data.rollout.match.words import read_instruction
from edithero_data.rollout.turn import OpenTurn


def scores(method, toy, out, chain="X/mixed", **options):
    result = run(method, data=toy, out=out, chains=chain, **options)
    assert not result.failures
    return edithero_data.score(result, data=toy, chains=chain).turns.to_pylist()


@pytest.mark.parametrize("options", [{}, {"reset": True}, {"method_frame": "unit-cube"}])
def test_it_removes_adds_repaints_and_replaces(toy, tmp_path, options):
    remove, add, repaint, swap = rows = scores("match", toy, tmp_path, **options)
    assert remove["IF"] == 1 and add["IF"] > 0.6 and repaint["AF"] > 0.8 and swap["IF"] > 0.5
    assert min(row["CC_prev"] for row in rows) > 0.98


def test_new_parts_rest_on_the_model(toy, tmp_path):
    run("match", data=toy, out=tmp_path, chains="X/mixed")
    for turn in (2, 4):
        made, true = edithero_data.read_mesh(tmp_path / f"X/mixed/turn{turn:02d}.glb"), toy["X/mixed"].state(turn).mesh
        (wanted,) = (node for node in true.nodes if node.name in toy["X/mixed"].turns[turn - 1].slots)
        assert made.nodes[-1].bounds[0, 1] == pytest.approx(wanted.bounds[0, 1], abs=0.015)
        np.testing.assert_allclose(made.nodes[-1].bounds, wanted.bounds, atol=0.08)


def test_with_no_library_it_removes_repaints_and_puts_parts_back(toy, tmp_path):
    remove, repaint = scores(Match(False), toy, tmp_path, "R/short")
    assert remove["IF"] == 1 and repaint["AF"] > 0.8
    result = run(Match(False), data=toy, out=tmp_path, chains="G/long")
    assert edithero_data.score(result, data=toy, chains="G/long", metrics="geometry").summary["means"]["iou"] == 1


def test_it_copes_with_another_renderers_light_and_noise(toy, tmp_path, monkeypatch):
    from edithero_data.render import to_png

    def image(self):
        turn = self.number
        view = View(self.chain.state(turn).mesh, self.chain.camera.cameras()[0])
        picture = Light(np.outer([-0.2, 0.3, 0.1, -0.2, 0, 0, 0, 0, 0], [1, 1, 0.8])).relit(view).astype(int)
        picture[..., :3] += np.random.default_rng(turn).integers(-4, 5, picture[..., :3].shape)
        return to_png(picture.clip(0, 255).astype(np.uint8))

    monkeypatch.setattr(OpenTurn, "_image", image)
    remove, repaint = scores("match", toy, tmp_path, "R/short")
    assert remove["IF"] == 1 and remove["CC_prev"] == 1 and repaint["AF"] > 0.7


def test_no_library_can_hand_it_a_test_part(toy, tmp_path):
    writer = DatasetWriter(tmp_path / "other", "built")
    writer.stage("parts", parts=[replace(vase(12, "a"), caption="the answer vase"), vase(8, "b")])
    wanted = read_instruction("Add a vase.").new
    for library, sides in ((writer.commit(), 8), (None, 10)):
        method = Match(library).prepared(toy)
        found = PartSearch(method.library, method.barred).find(wanted, 9)
        assert [each.node.triangle_count for each in found] == [vase(sides, "").triangles]


@pytest.mark.parametrize(
    ("text", "operation", "old", "new"),
    [
        ("Get rid of the car's back wheels.", "remove", "rear wheel", None),
        ("Please take the hat off.", "remove", "hat", None),
        ("Swap the oak door next to the shed for a gate.", "replace", "oak door", "gate"),
        ("Put two boxes in place of the barrels", "replace", "barrel", "box"),
        ("Remove the lamp and put a red vase in its place.", "replace", "lamp", "red vase"),
        ("Put the hat back on the head.", "add", None, "hat"),
        ("Change the colour of the roof to red.", "retexture", "roof", None),
        ("Make the mast look like marble.", "retexture", "mast", None),
        ("把帽子拿掉", None, None, None),
    ],
)
def test_instructions_are_read(text, operation, old, new):
    asked = read_instruction(text)
    assert asked.operation == operation
    assert old in (None, " ".join(asked.old.words)) and new in (None, " ".join(asked.new.words))


def test_plurals_and_places_are_read():
    assert read_instruction("Take out all four trees and put crystals in their place.").old.plural
    assert read_instruction("Set a jar on the desk.").standing
    assert not read_instruction("Mount a lamp on the side of the tower.").standing


@given(st.text(), st.lists(st.text(max_size=5)))
def test_any_text_is_read(text, label):
    assert 0 <= read_instruction(text).old.likeness(label) <= 1
