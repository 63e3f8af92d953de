import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given, strategies as st
from toys import cli, oracle, submit, toy_dataset

from edithero_data import EditHeroError, report, score
from edithero_data.mesh.model import similarity
from edithero_data.report.contents import load_contents
from edithero_data.report.explorer import data as explorer
from edithero_data.report.explorer.choice import Ranking, choose_rows


def explored(result, data=None, submissions=(), chains=()):
    contents = load_contents(result, data, False)
    return explorer.build_explorer(contents, folder=None, chains=chains, submissions=submissions, view=0, workers=1)


def explore(result, data=None, submissions=()):
    """Each turn's output and changes as names of pictures, and the notices."""
    found = explored(result, data, submissions)
    pictures = [turn.get("pictures", [None] * 4)[1:3] for turn in found.data["methods"][0]["turns"]]
    return pictures, " ".join(found.notices)


def embedded(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text("utf-8"))[1])


def test_a_changed_file_is_never_drawn(movable):
    before, _ = explore(movable.result)
    assert all(all(pair) for pair in before)
    shutil.copy(movable.chain / "turn04.glb", movable.chain / "turn02.glb")
    after, notices = explore(movable.result)
    assert after == [before[0], [None, None], [before[2][0], None], before[3]]
    assert "changed since they were scored" in notices


def test_moved_files_are_reported_and_can_be_named(scene, movable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # away from the ./edithero of a demo
    before, _ = explore(movable.result)
    files = movable.files.rename(tmp_path / "elsewhere")
    drawn, notices = explore(movable.result)
    assert drawn == [[None, None]] * 4 and "--submission" in notices
    assert explore(movable.result, submissions=[scene.root / "noop", files]) == (before, "")

    data = movable.data.rename(tmp_path / "moved")
    page = report.write_report(movable.result, tmp_path / "r.html")
    assert "dataset is no longer" in page.read_text("utf-8") and str(tmp_path) not in page.read_text("utf-8")
    assert explore(movable.result, data, [files]) == (before, "")


def test_another_or_a_damaged_dataset_gives_no_pictures(movable, tmp_path):
    drawn, notices = explore(movable.result, toy_dataset(tmp_path / "other", 1, seed=5))
    assert drawn == [[None, None]] * 4 and "lacks 1 of the chains" in notices
    shutil.rmtree(movable.data / "parts")
    drawn, notices = explore(movable.result)
    assert drawn == [[None, None]] * 4 and "could not be read" in notices


def test_outputs_are_drawn_in_the_frame_that_they_were_scored_in(scene, tmp_path):
    files = submit([scene.data["X/toy0_s0"]], tmp_path, lambda *turn: oracle(*turn).transformed(similarity(3)))
    result = score(files, data=scene.data, chains="X/toy0_s0", metrics="geometry", frame="fit-box", workers=1)
    found = explored(result).data
    assert found["turns"][1]["model"] and found["methods"][0]["turns"][1]["verdict"] == ""  # a retexture
    made, missed = found["methods"][0]["turns"][0]["models"][2:4]
    assert made and not missed
    (files / "X/toy0_s0/turn03.glb").write_bytes((files / "X/toy0_s0/turn01.glb").read_bytes())
    assert [pair[0] is not None for pair in explore(result)[0]] == [True, True, False, False]


@given(st.integers(0, 10_000), st.integers(12, 80))
def test_the_chosen_turns_fit_and_hold_each_worst_and_best(seed, room):
    rng = np.random.default_rng(seed)
    ends = np.cumsum(rng.integers(3, 31, 30))
    orders = [rng.permutation(ends[-1]).tolist() for _ in range(2)]
    rankings = [Ranking(None, order, order[::-1], np.ones(ends[-1], bool)) for order in orders]
    chosen = choose_rows(rankings, [slice(a, b) for a, b in zip([0, *ends], ends)], room)
    assert len(chosen) == room and {order[end] for order in orders for end in (0, -1)} <= set(chosen)


def test_a_large_report_says_that_it_embeds_only_some_turns(page):
    turns = embedded(page)["turns"]
    pictured = [turn["chain"] for turn in turns if "pictures" in turn]
    assert len(turns) == 32 and 12 <= len(pictured) <= 16 and pictured.count("X/toy0_s0") == 4
    assert f"{len(pictured)} of 32 have" in page.read_text("utf-8")


def test_models_keep_to_their_budget_unless_their_chain_is_named(movable, monkeypatch):
    monkeypatch.setattr(explorer, "MODEL_BYTES", 0)
    bare, whole = explored(movable.result), explored(movable.result, chains=["X/toy0_s0"])
    assert (bare.pictured, bare.modelled, bare.assets, whole.modelled) == (4, 0, {}, 4)


def test_the_input_shown_is_the_methods_own(movable):
    found = explored(movable.result).data
    first, second = (turn["pictures"] for turn in found["methods"][0]["turns"][:2])
    assert first[0] == found["turns"][0]["pictures"][0] and second[0] == first[1] != found["turns"][1]["pictures"][0]


def test_outputs_spare_what_is_not_theirs(scene, movable, tmp_path):
    for options in ({"out": movable.files, "all_turns": True}, {"out": tmp_path / "r.html", "paper": movable.files}):
        with pytest.raises(EditHeroError, match="Choose a new folder"):
            report.write_report(movable.result, **options)
    assert "must be an .html file" in cli("report", scene.root / "results/good", "--out", tmp_path / "r.tex").output
    assert "is not a result" in cli("report", movable.files).output


def test_a_paper_folder_drops_only_its_own_stale_files(scene, page, movable, tmp_path):
    folder = shutil.copytree(scene.root / "paper", tmp_path / "paper")
    (folder / "mine.tex").touch()
    written = report.write_paper(movable.result, folder, baselines=False)
    assert {path for path in folder.iterdir() if path.name[0] != "."} == {*written, folder / "mine.tex"}
    assert not (folder / "leaderboard-reset.tex").exists()


def test_a_method_that_delivered_nothing_is_reported(movable, tmp_path):
    (movable.chain / "turn01.glb").write_bytes(b"not a mesh")
    result = score(movable.files, data=movable.data, chains="X/toy0_s0", workers=1)
    turns = embedded(report.write_report(result, tmp_path / "r.html"))["methods"][0]["turns"]
    assert [turn["problem"].split(":")[0] for turn in turns] == ["Invalid", "Blocked", "Blocked", "Blocked"]
