"""Naming and screening by looking. Except in the slow test, each picture is given the vector of a chosen noun."""

import numpy as np
import pytest
from engine.toys import QUICK, box

from edithero_data.engine import siglip
from edithero_data.engine.build import build
from edithero_data.engine.planning.planner import SCREENED
from edithero_data.engine.recognition import NOUN_VECTORS, noun_vectors, prompt
from edithero_data.engine.sight import Sight
from edithero_data.engine.vocabulary import COMMON_NOUNS, Label, guess_names, read_name
from edithero_data.sources.starter.catalogue import MODELS


def vector(noun):
    return noun_vectors()[COMMON_NOUNS.index(noun)]


def named(node, name):
    label = Sight(local=True).name_model(node, name, guess_names(name), read_name(name))
    return label and label.noun


def test_the_stored_vectors_are_those_of_the_common_nouns():
    with np.load(NOUN_VECTORS) as stored:
        assert stored["nouns"].tolist() == COMMON_NOUNS, "run tools/make_noun_vectors.py"


@pytest.mark.parametrize(
    ("name", "seen", "noun"),
    [("barrel_large", "barrel", "barrel"), ("0017", "banana", "banana"), ("sword", "banana", "banana")],
)
def test_looking_confirms_supplies_or_overrules_a_name(monkeypatch, name, seen, noun):
    monkeypatch.setattr(siglip, "picture_vector", lambda picture: vector(seen))
    assert named(box("a", (1, 1, 1)), name) == noun


def test_what_looks_like_nothing_gets_no_name(monkeypatch):
    monkeypatch.setattr(siglip, "picture_vector", lambda picture: np.zeros(768, np.float32))
    assert named(box("a", (1, 1, 1)), "0017") is None


def test_a_part_is_only_named_as_something_that_its_host_would_have(monkeypatch):
    part, rest = box("a", (1, 1, 1), (0, 1, 0)), [box("b", (2, 1, 2))]
    monkeypatch.setattr(siglip, "picture_vector", lambda picture: vector("toaster"))
    assert Sight(local=True).name_part(part, rest, Label("stove", "kitchen"), [], None).noun == "toaster"
    assert Sight(local=True).name_part(part, rest, Label("horse", "animal"), [], None) is None


def test_stored_answers_rebuild_the_same_chains_without_looking(toy_models, tmp_path, monkeypatch):
    likeness = sum(map(vector, ("cart", "garden", "barrel", "crate", "tree", "house", "tent", "bucket"))) / 80
    pictures = []

    def see(picture):
        """Two pictures in three might show any of the toys, and the third none."""
        pictures.append(picture)
        return -likeness if len(pictures) % 3 == 0 else likeness

    options = QUICK | {"naming": "siglip", "chains": 2, "families": "A", "turns": (3, 3)}
    monkeypatch.setattr(siglip, "picture_vector", see)
    first = build(toy_models, tmp_path / "first", **options)
    assert first.rejections[SCREENED]
    monkeypatch.setattr(siglip, "picture_vector", None)
    again = build(toy_models, tmp_path / "again", answers=tmp_path / "first", **options)
    assert [chain.hash for chain in again.dataset] == [chain.hash for chain in first.dataset]


@pytest.mark.slow
def test_siglip_names_a_model_that_has_only_a_number():
    pytest.importorskip("transformers")
    assert siglip.phrase_vectors([prompt("barrel")])[0] @ vector("barrel") > 0.99
    barrel = next(model for model in MODELS if "barrel" in model.name).make().merged("0017")
    assert named(barrel, "0017") in ("barrel", "keg")
