import csv
import re

import pytest

from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import FAMILIES
from edithero_data.dataset.verify import verify
from edithero_data.engine.plan import Plan
from edithero_data.mesh import read_mesh
from edithero_data.sources.starter import write_models, write_starter


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    return write_starter(tmp_path_factory.mktemp("starter") / "edithero", workers=1)


def test_models_are_textured_named_and_reproducible(tmp_path):
    write_models(tmp_path / "a")
    write_models(tmp_path / "b")
    rows = list(csv.DictReader((tmp_path / "a/index.csv").read_text().splitlines()))
    assert len({row["file"] for row in rows}) == len(rows)
    assert sum(row["role"] == "prop" for row in rows) >= 60
    for row in rows:
        assert (tmp_path / "a" / row["file"]).read_bytes() == (tmp_path / "b" / row["file"]).read_bytes()
        if row["role"] == "host":
            mesh = read_mesh(tmp_path / "a" / row["file"])
            assert len(mesh.nodes) >= 5
            assert any(primitive.material.base_color_texture for primitive in mesh.primitives)


def test_the_test_split_covers_every_family_and_length(starter):
    chains = list(starter)
    assert starter.origin == "starter"
    assert len(chains) >= 24
    # Users' runs and scores, and the manual's examples, name the chains of the first release.
    assert fingerprint({chain.id: chain.hash for chain in chains}) == "0915b46b8ea139032bc3793e58a6550b"
    assert len({chain.host for chain in chains}) >= 8
    assert {chain.family for chain in chains} == set(FAMILIES)
    assert (min(map(len, chains)), max(map(len, chains))) == (3, 30)
    assert sum(map(len, chains)) <= 240  # the demo scores every turn three times
    assert {chain.license for chain in chains} == {"CC0-1.0"}
    assert not any(chain.reviewed for chain in chains)
    assert verify(starter, workers=1).ok


def test_train_chains_share_no_host_or_part_with_test_chains(starter):
    test, train = ([starter[id] for id in starter.ids(split)] for split in ("test", "train"))
    assert len({chain.host for chain in train}) >= 3
    assert not {chain.host for chain in train} & {chain.host for chain in test}
    assert not {change.part for c in train for change in c.log if change.part} & {x.part for c in test for x in c.log}


def test_validation_chains_have_hosts_of_their_own(starter):
    hosts = {
        split: {starter.listing(id).host for id in starter.ids(split)} for split in ("test", "train", "validation")
    }
    assert len(hosts["validation"]) >= 3 and hosts["validation"].isdisjoint(hosts["test"] | hosts["train"])
    assert len({turn.op for id in starter.ids("validation") for turn in starter.listing(id).turns}) == 4


def test_the_engine_planned_and_worded_every_turn(starter):
    for chain in starter:
        assert [step.op for step in Plan.of(chain).steps] == [turn.op for turn in chain.turns]
        for turn in chain.turns:
            assert re.fullmatch(r"[A-Z][A-Za-z ,.'-]+\.", turn.instruction.replace(" (seen from the front)", ""))
