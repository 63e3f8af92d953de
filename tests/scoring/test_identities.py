"""A result says what it is a result of, and is never mixed with another or lost to one."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from toys import cli, noop, oracle, sloppy, submit, toy_chain

import edithero_data
from edithero_data import EditHeroError
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.scoring import selection

FIRST = "G/toy1_s0"


@pytest.fixture
def run(toys, tmp_path):
    return submit(toys, tmp_path / "run", sloppy)


def score(source, data=None, **options):
    return edithero_data.score(source, data=data, metrics="geometry", **options)


def test_a_result_is_replaced_only_by_a_whole_one_of_the_same_submission(toys, run, tmp_path):
    out, other = tmp_path / "out", submit(toys, tmp_path / "other/run", noop)
    score(run, toys, out=out, chains=FIRST)
    score(run, toys, out=out, name="renamed")
    kept = (out / "summary.json").read_bytes()
    for source, options, message in (
        (other, {}, "another submission"),
        ({FIRST: [oracle(toys[FIRST], 1)]}, {"name": "renamed"}, "another submission"),
        (run, {"chains": FIRST}, "on 3 chains"),
        (run, {"shard": "1/2"}, "on 3 chains"),
    ):
        with pytest.raises(EditHeroError, match=f"{message}.*--overwrite"):
            score(source, toys, out=out, **options)
    with pytest.raises(EditHeroError, match="another submission"):
        edithero_data.merge([score(other, toys, shard="1/1")], out=out)
    assert (out / "summary.json").read_bytes() == kept
    assert not cli(
        "score", other, "--data", toys.folder, "--metrics", "geometry", "--out", out, "--overwrite"
    ).exit_code
    assert edithero_data.load_result(out).summary["submission"] == str(other)


def test_merge_knows_a_submission_by_its_files_and_the_scorer_by_its_code(toys, run, tmp_path):
    first, second = (score(run, toys, shard=f"{i}/2") for i in (1, 2))
    copy = shutil.copytree(run, tmp_path / "node2/run")
    assert edithero_data.merge([first, score(copy, toys, shard="2/2")]).turns == score(run, toys).turns
    with pytest.raises(EditHeroError, match="differ in the commit"):
        edithero_data.merge([first, replace(second, summary=second.summary | {"code": "other"})])
    with pytest.raises(EditHeroError, match="differ in the submission's files"):
        edithero_data.merge([first, score(submit(toys, run, oracle), toys, shard="2/2")])


def test_stored_shards_of_the_first_protocol_merge_only_with_each_other(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/version1.zip", tmp_path)
    whole, path = edithero_data.load_result(tmp_path / "result"), tmp_path / "result/summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"shard": {"index": 0, "count": 1, "selection": "a"}}))
    edithero_data.merge([path.parent], out=tmp_path / "merged")
    merged = edithero_data.load_result(tmp_path / "merged").summary
    assert merged["protocol"]["id"] == "edithero-1" and "overall" not in merged["means"]
    assert (merged["strict"], merged["baselines"]) == (whole.summary["strict"], whole.summary["baselines"])
    with pytest.raises(EditHeroError, match="differ in .*protocol"):
        edithero_data.merge([path.parent, score(tmp_path / "run", tmp_path / "dataset", shard="1/1")])


def test_a_run_is_scored_on_its_own_dataset_and_chains(toys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # there is no ./edithero
    made = edithero_data.run("oracle", data=toys, chains=toys.ids()[:2], out="run", seed=3)
    summary = score(made).summary
    assert (summary["strict"]["iou"], summary["coverage"]["chains"], summary["seed"]) == (1, 2, 3)
    # A folder cannot choose the chains that it is judged on, but the user is told.
    assert score("run").summary["strict"]["iou"] == pytest.approx(2 / 3)
    assert "1 of 3 chains, such as X/toy2_s0, are not in" in cli("score", "run", "--metrics", "geometry").output


def test_a_subset_is_named_in_the_result(toys, run, tmp_path):
    (tmp_path / "few.txt").write_text(f"{FIRST}\n")
    summary = score(run, toys, subset=tmp_path / "few.txt").summary
    assert (summary["subset"], list(summary["chains"])) == ("few.txt", [FIRST])
    (run / "run.json").write_text(json.dumps({"subset": "few.txt", "chains": summary["chains"]}))
    assert score(run, toys).summary["chains"] == summary["chains"]
    assert score(run, toys, chains=FIRST).summary["subset"] is None
    (run / "run.json").write_text(json.dumps({"subset": "mini", "chains": summary["chains"]}))
    assert score(run, toys).summary["chains"] == score(run, toys, subset="mini").summary["chains"] != summary["chains"]


@pytest.mark.slow
def test_the_remesh_baseline_looks_right_but_loses_cells(toys):
    summary = edithero_data.score_baseline("remesh", data=toys, chains=FIRST).summary
    assert summary["strict"]["overall"] > 0.75 and 0.3 < summary["strict"]["CC_0"] < 1
    assert summary["track"] == "privileged"


def test_the_split_is_the_submissions_own(tmp_path, monkeypatch):
    writer = DatasetWriter(tmp_path / "data", "built")
    for seed, split in enumerate(("test", "validation")):
        writer.stage(split, *toy_chain(split, seed, ("add",), split))
    data, id = writer.commit(), "X/validation_s0"
    outputs = {id: [oracle(data[id], 1)]}
    assert list(score(outputs, data).summary["chains"]) == [id]
    with pytest.raises(EditHeroError, match="no chain of the test split"):
        score(outputs, data, split="test")
    said = []
    monkeypatch.setattr(selection.log, "warning", lambda *message: said.append(message))
    both = {chain: [oracle(chain, 1)] for chain in map(data.__getitem__, data.ids(None))}  # a Chain serves as its id
    assert list(score(both, data).summary["chains"]) == ["X/test_s0"] and "several splits" in said[0][0]
