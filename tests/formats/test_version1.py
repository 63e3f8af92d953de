"""What a release stored must open, whole, in every later one. Never regenerate these samples."""

import shutil
from pathlib import Path

import pytest

import edithero_data
from edithero_data.scoring.keys import GEOMETRY_KEYS

CHAIN, HASH = "X/toy_s0", "a5e400386bc3488dd2179acb1cdc7e69"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return edithero_data.load("dataset")


def test_the_dataset_rebuilds_to_its_hashes(stored):
    found = edithero_data.verify(stored)
    assert (found.problems, found.states, stored[CHAIN].hash) == ([], 10, HASH)
    assert [render.view for render in stored.renders(CHAIN, 1, *stored.renderers(CHAIN))] == [0, 1, 2, 3]
    assert all(stored.parts[id].thumbnail for id in stored.parts)


def test_the_run_resumes_and_scores_as_it_did(stored):
    assert not edithero_data.rollout.run("noop", data=stored, out="run").pending
    old, new = edithero_data.load_result("result"), edithero_data.score("run", data=stored, metrics="geometry")
    assert (old.summary["protocol"]["id"], new.summary["protocol"]["id"]) == ("edithero-1", "edithero-2")
    for key in GEOMETRY_KEYS:
        assert new.turns[key].to_pylist() == pytest.approx(old.turns[key].to_pylist(), abs=1e-9), key


def test_the_result_can_be_reported(stored):
    assert "toy_s0" in edithero_data.report.write_report(["result"], "report.html").read_text("utf-8")
