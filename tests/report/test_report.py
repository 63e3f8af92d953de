import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given, strategies as st
from toys import cli, oracle, sloppy, submit, toy_dataset

from edithero_data import EditHeroError, Result, report, score
from edithero_data.geometry.voxels import count
from edithero_data.mesh.model import similarity
from edithero_data.report import explorer, pictures
from edithero_data.report.contents import load_contents
from edithero_data.report.entries import load_entries
from edithero_data.report.overlay import changed_cells
from edithero_data.report.summaries import all_tables
from edithero_data.scoring.metrics.truth import Truth


def tables_of(results):
    return all_tables(load_contents(results, None, False), False)


def explore(result, data=None, submissions=()):
    """Each turn's output and overlay as names of pictures, and the notices."""
    contents = load_contents(result, data, False)
    found = explorer.build_explorer(contents, folder=None, chains=[], submissions=submissions, view=0, workers=1)
    return [turn.get("pictures") for turn in found.data["methods"][0]["turns"]], " ".join(found.notices)


def embedded(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text("utf-8"))[1])


def test_leaderboard_ranks_by_strict_score_with_reset_apart(scene):
    tables = tables_of(scene.results.values())
    board = tables["leaderboard"]
    rows = [dict(zip(board.columns, row)) for row in board.rows]
    assert [(row["Rank"], row["Method"]) for row in rows] == [
        (1, scene.name), (2, "sloppy"), (3, "quitter"), (None, "no-op"), (None, "oracle"),
    ]  # fmt: skip
    assert [row["Strict edit score"].value for row in rows[2:]] == pytest.approx([1 / 3, 0, 1])
    assert (rows[2]["Turns of 32"], rows[2]["Chains of 8"], rows[2]["IF"].count) == (16, 0, 8)
    assert (rows[0]["Seconds per edit"], rows[0]["Tokens per edit"], rows[1]["Seconds per edit"]) == (2.5, 200, None)
    assert [row[1] for row in tables["leaderboard-reset"].rows] == ["sloppy (reset)", "no-op", "oracle"]
    assert {row[0] for row in tables["reset"].rows} == {"sloppy"}
    assert all("not the EditHero paper's data" in table.note for name, table in tables.items() if name != "provenance")


def test_scored_baselines_give_the_sampling_floor(movable):
    table = all_tables(load_contents(movable.result, None, None, 1), False)["scores"]
    assert table.columns[-1] == "oracle" and 0 < next(row for row in table.rows if row[0] == "hd95")[-1].value < 0.02


def test_a_subset_is_never_ranked_against_the_whole(scene, movable):
    results = [movable.result, scene.results["quitter"]]
    tables = tables_of(results)
    assert [tables[name].rows[0][1] for name in ("leaderboard", "leaderboard-set-2")] == ["quitter", "sloppy"]
    assert "only quitter was scored on 7 chains" in load_contents(results, None, False).notices[-1]


def test_names_are_distinct_and_do_not_make_a_baseline(scene):
    sloppy = scene.results["sloppy"]
    entries = load_entries([Result(sloppy.turns, sloppy.summary | {"method": "oracle"}) for _ in range(2)])
    assert [entry.name for entry in entries if not entry.reference] == [f"oracle (submitted) ({n})" for n in (1, 2)]


def test_a_changed_file_is_never_drawn(movable):
    before, _ = explore(movable.result)
    assert all(all(pair) for pair in before)
    shutil.copy(movable.chain / "turn04.glb", movable.chain / "turn02.glb")
    after, notices = explore(movable.result)
    assert after == [before[0], [None, None], [before[2][0], None], before[3]]
    assert "changed since they were scored" in notices


def test_moved_files_are_reported_and_can_be_named(scene, movable, tmp_path):
    before, _ = explore(movable.result)
    files = movable.files.rename(tmp_path / "elsewhere")
    drawn, notices = explore(movable.result)
    assert drawn == [[None, None]] * 4 and "--submission" in notices
    assert explore(movable.result, submissions=[scene.root / "noop", files]) == (before, "")

    data = movable.data.rename(tmp_path / "moved")
    page = report.write_report(movable.result, tmp_path / "r.html")
    assert "dataset is no longer at" in page.read_text("utf-8") and not embedded(page)["pictures"]
    assert explore(movable.result, data, [files]) == (before, "")


def test_another_or_a_damaged_dataset_gives_no_pictures(movable, tmp_path):
    drawn, notices = explore(movable.result, toy_dataset(tmp_path / "other", 1, seed=5))
    assert drawn == [None] * 4 and "lacks 1 of the chains" in notices
    shutil.rmtree(movable.data / "parts")
    drawn, notices = explore(movable.result)
    assert drawn == [None] * 4 and "No pictures" in notices


def test_outputs_are_drawn_in_the_frame_that_they_were_scored_in(scene, tmp_path):
    files = submit([scene.data["X/toy0_s0"]], tmp_path, lambda *turn: oracle(*turn).transformed(similarity(3)))
    result = score(files, data=scene.data, chains="X/toy0_s0", metrics="geometry", frame="fit-box", workers=1)
    deliveries = pictures.FileLocator(load_entries(result), scene.data).deliveries("X/toy0_s0")
    _, target, (shot,) = pictures.ChainPictures(scene.data, "X/toy0_s0", deliveries, 0, 64).turn(2)
    assert target.any() and np.abs(shot.output.astype(int) - target).mean() < 0.1
    (files / "X/toy0_s0/turn03.glb").write_bytes((files / "X/toy0_s0/turn01.glb").read_bytes())
    assert [pair[0] is not None for pair in explore(result)[0]] == [True, True, False, False]


def test_the_overlay_shows_the_cells_that_were_scored(scene):
    chain = scene.data["X/toy0_s0"]
    truth = Truth(chain)
    row = next(row for row in scene.results["sloppy"].turns.to_pylist() if (row["chain"], row["turn"]) == (chain.id, 1))
    done, missed, unasked = map(count, changed_cells(truth, 1, truth.voxelize(sloppy(chain, 1)), truth["cells"][0]))
    assert 0 < done / (done + missed) == row["IF"] < 1 and unasked
    assert [count(c) > 0 for c in changed_cells(truth, 1, truth["cells"][1], truth["cells"][0])] == [True, False, False]


def test_a_retexture_is_marked_done_or_missed(scene):
    entries = load_entries([scene.results["good"], scene.results["noop"]])
    deliveries = pictures.FileLocator(entries, scene.data).deliveries("X/toy0_s0")
    shots = pictures.ChainPictures(scene.data, "X/toy0_s0", deliveries, 0, 96).turn(2)[2]
    blueness = [shot.overlay[..., 2].astype(int) - shot.overlay[..., 0] for shot in shots]
    assert [((b > 100).any(), (b < -100).any()) for b in blueness] == [(True, False), (False, True)]


@given(st.integers(0, 10_000), st.integers(12, 80))
def test_the_chosen_turns_fit_and_hold_each_worst_and_best(seed, room):
    rng = np.random.default_rng(seed)
    ends = np.cumsum(rng.integers(3, 31, 30))
    orders = [rng.permutation(ends[-1]).tolist() for _ in range(2)]
    rankings = [explorer.Ranking(None, order, order[::-1], np.ones(ends[-1], bool)) for order in orders]
    chosen = explorer.choose_rows(rankings, [slice(a, b) for a, b in zip([0, *ends], ends)], room)
    assert len(chosen) == room and {order[end] for order in orders for end in (0, -1)} <= chosen


def test_a_large_report_says_that_it_embeds_only_some_turns(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "PICTURES", 48)
    page = report.write_report(scene.results["sloppy"], tmp_path / "r.html", chains="G/toy7_s0", baselines=False)
    turns = embedded(page)["turns"]
    pictured = [turn["chain"] for turn in turns if "truth" in turn]
    assert len(turns) == 32 and 12 <= len(pictured) <= 16 and pictured.count("G/toy7_s0") == 4
    assert f"{len(pictured)} of 32 have" in page.read_text("utf-8")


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


def test_a_zero_that_the_overlay_cannot_show_is_explained(scene):
    contents = load_contents(scene.results["noop"], None, False)  # it never added the tower that the last turn removes
    found = explorer.build_explorer(contents, folder=None, chains=[], submissions=[], view=0, workers=1)
    first, *_, last = found.data["methods"][0]["turns"][:4]
    assert "problem" not in first and "too little of the change" in last["problem"]
