"""What release 0.2.0 stores: a dataset with `validation` and `edits`, a seeded run, a result of format 2, and a pack.

Never regenerate this sample.
"""

import shutil
from pathlib import Path

import pytest

import edithero_data


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version2.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return edithero_data.load("dataset")


def test_the_dataset_rebuilds_to_its_hashes(stored):
    assert edithero_data.verify(stored).ok
    assert (stored.ids("test"), stored.ids("validation")) == (["X/toy_s0"], ["X/other_s0"])


def test_the_run_resumes_and_scores_as_it_did(stored):
    assert not edithero_data.run("match", data=stored, out="run", seed=1).pending
    old, new = edithero_data.load_result("result"), edithero_data.score("run", data=stored)
    assert (old.summary["protocol"]["id"], old.summary["seed"]) == ("edithero-2", 1)
    for key in ("overall", "edit_score", "IF", "CC_0", "psnr"):
        assert new.turns[key].to_pylist() == pytest.approx(old.turns[key].to_pylist(), abs=1e-9), key


def test_the_pack_verifies_and_can_be_reported(stored):
    assert edithero_data.verify_pack("pack.zip", data=stored).ok
    assert "toy_s0" in edithero_data.write_report(["pack.zip"], "report.html", stored).read_text("utf-8")
