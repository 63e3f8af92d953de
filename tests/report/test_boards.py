import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest
from toys import cli

from edithero_data import EditHeroError, Result, load_result, report, score
from edithero_data.report.contents import load_contents
from edithero_data.report.entries import load_entries
from edithero_data.report.figures.plots import pooled_runs, short_names
from edithero_data.report.summaries import all_tables
from edithero_data.scoring.keys import FACTOR_KEYS


def tables_of(results):
    return all_tables(load_contents(results, None, False), False)


def records(table):
    return [dict(zip(table.columns, row)) for row in table.rows]


def names(table):
    return [row["Method"].text for row in records(table)]


def test_the_board_ranks_by_strict_overall_with_reset_apart(scene):
    tables = tables_of(scene.results.values())
    rows = records(tables["leaderboard"])
    assert names(tables["leaderboard"]) == [scene.name, "sloppy", "quitter", "no-op", "oracle"]
    assert [row["Rank"] for row in rows] == [1, 2, 3, None, None]
    assert [row["Strict overall"].value for row in rows[2:]] == pytest.approx([1 / 2, 0, 1], abs=0.001)
    assert (rows[2]["Turns of 32"], rows[2]["Chains of 8"], rows[2]["IF"].count) == (16, 0, 8)
    assert rows[2]["Method"].warnings == ["incomplete: 50% of turns lost"]
    costs = rows[0]["Seconds per edit"], rows[0]["Tokens per edit"], rows[1]["Seconds per edit"]
    assert [tables["leaderboard"].shown(cost)[0] for cost in costs] == ["2.50", "200", "–"]
    assert names(tables["leaderboard-reset"]) == ["sloppy (reset)", "no-op", "oracle"]
    assert {row[0] for row in tables["reset"].rows} == {"sloppy"}
    for name, table in tables.items():
        assert name in ("provenance", "methods") or "not the EditHero paper's data" in table.note
        assert "Strict overall" not in table.columns or {"IF", "CC_0"} <= set(table.columns)


def test_the_report_repeats_the_summarys_figures(scene):
    (entry,) = load_entries(scene.results["sloppy"])
    for key, value in entry.summary["means"].items():
        found = entry.estimate(key)
        assert (found.value, found.count) == (pytest.approx(value), entry.summary["counts"][key])
        assert list(found.interval or ()) == (entry.summary["intervals"]["means"][key] or [])


def test_seeds_make_one_row(scene):
    scores = np.linspace(0.2, 0.6, 32)
    seeds = [
        scene.altered(
            scene.results["sloppy"], {"strict_overall": scores + 0.1 * seed}, method=f"mine-seed{seed}", seed=seed
        )
        for seed in (2, 0, 1)
    ]
    tables = tables_of([*seeds, scene.results["quitter"]])
    row = next(row for row in records(tables["leaderboard"]) if row["Method"].text == "mine")
    assert (row["Strict overall"].value, row["Strict overall"].spread, row["Seeds"]) == pytest.approx((0.5, 0.1, 3))
    assert len(tables["leaderboard"].rows) == 4 and [row[1] for row in tables["seeds"].rows] == ["0", "1", "2"]
    (alone,) = load_entries(seeds[2])
    assert np.ptp(row["Strict overall"].interval) > 1.5 * np.ptp(alone.estimate("strict_overall").interval)


def test_only_sure_replicates_are_pooled(scene, caplog):
    def count(*headers):
        return len(load_entries([scene.altered(scene.results["sloppy"], **header) for header in headers]))

    assert count({"seed": 1}, {"seed": 2}) == 1
    assert count({"seed": 1}, {"seed": None}) == count({"seed": 1}, {"seed": 2, "track": "privileged"}) == 2
    assert count({"seed": 1, "method": "gpt-1"}, {"seed": 2, "method": "gpt-2"}) == 2
    assert count({"seed": 1}, {"seed": 2}, {"seed": 2}) == 3


def test_the_full_result_leads_and_smaller_ones_get_their_own_board(scene):
    small = [score(scene.root / name, data=scene.data, family="X", workers=1) for name in ("sloppy", "good")]
    results = [*(scene.altered(result, subset="mini") for result in small), scene.results["quitter"]]
    tables = tables_of(results)
    assert names(tables["leaderboard"])[0] == "quitter" and names(tables["leaderboard-mini"])[:2] == [
        scene.name,
        "sloppy",
    ]
    assert "on the subset mini (4 chains)" in tables["leaderboard-mini"].title and "differences-mini" in tables
    assert "the subset mini (4 chains) and quitter on 8 chains" in load_contents(results, None, False).notices[-1]
    with pytest.raises(EditHeroError, match="cannot share a table"):
        report.results_table(results)


def test_geometry_only_results_rank_apart_by_edit_score(scene):
    geometry = score(scene.root / "good", data=scene.data, metrics="geometry", workers=1)
    tables = tables_of([geometry, scene.results["quitter"]])
    assert names(tables["leaderboard"])[0] == "quitter"
    assert tables["leaderboard-geometry"].columns[2] == "Strict edit score"


def test_stored_results_report_under_their_own_protocol(scene, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "formats/version1.zip") as archive:
        archive.extractall(tmp_path)
    old = load_result(next(tmp_path.rglob("summary.json")).parent)
    board = tables_of(old)["leaderboard"]
    assert "protocol edithero-1" in board.title
    assert records(board)[0]["Strict edit score"].value == pytest.approx(old.summary["strict"]["edit_score"])
    assert "Under edithero-1" in report.write_report(old, tmp_path / "old.html", workers=1).read_text("utf-8")

    gone = dict.fromkeys([*FACTOR_KEYS, "overall", "strict_overall"])
    earlier = scene.altered(scene.results["good"], gone, protocol=old.summary["protocol"], method="quitter")
    tables = tables_of([earlier, scene.results["quitter"]])
    assert [names(tables[name])[:-2] for name in ("leaderboard", "leaderboard-earlier")] == [
        ["quitter"],
        ["quitter (edithero-1)"],
    ]


def test_baselines_are_known_by_what_they_are_and_not_ranked(scene):
    sloppy = scene.results["sloppy"]
    entries = load_entries([Result(sloppy.turns, sloppy.summary | {"method": "oracle"}) for _ in range(2)])
    assert [entry.name for entry in entries if not entry.reference] == [f"oracle (submitted) ({n})" for n in (1, 2)]
    remesh = scene.altered(sloppy, method="remesh", track="privileged", run={"privileged": ["truth"]})
    board = tables_of([remesh, scene.results["quitter"]])["leaderboard"]
    assert [(row[0], row[1].text) for row in board.rows] == [
        (1, "quitter"),
        (None, "no-op"),
        (None, "remesh"),
        (None, "oracle"),
    ]


def test_scored_baselines_give_the_sampling_floor(movable):
    table = all_tables(load_contents(movable.result, None, None, workers=1), False)["scores"]
    assert table.columns[-1] == "oracle" and 0 < next(row for row in table.rows if row[0] == "hd95")[-1].value < 0.02


def test_a_single_method_is_judged_against_the_no_op(scene):
    (row,) = records(tables_of(scene.results["sloppy"])["differences"])
    assert (row["Method"], row["Next"], row["Real"]) == ("sloppy", "no-op", "yes")


def test_a_papers_table(scene, tmp_path):
    results = [scene.root / "results" / name for name in ("quitter", "sloppy", "reset")]
    options = shlex.split(
        "--columns 'hd95, overall,turns' --order given --digits 6 --caption '50% of it' --label tab:main"
    )
    assert cli("table", *results, *options, "--out", tmp_path / "t.tex").exit_code == 0
    text = (tmp_path / "t.tex").read_text("utf-8")
    head, *lines = [line.split(" & ") for line in text.splitlines() if line.endswith(r"\\")]
    assert [name.split()[0] for name in head] == ["Method", "HD95", "Strict", "Turns"] and "downarrow" in head[1]
    assert [line[0] for line in lines] == [r"quitter$^\dagger$", "sloppy", "sloppy (reset)", "no-op", "oracle"]
    # Each track has its own best, and a baseline is never it.
    assert [["textbf" in cell for cell in line[1:3]] for line in lines] == [[True, False], [False, True]] + [
        [False] * 2
    ] * 3
    assert re.search(r"\\caption\{50\\% of it\. .*\}\\label\{tab:main\}", text)
    for option, value, words in (
        ("--columns", "lpips", "None of these"),
        ("--columns", "x", "no column"),
        ("--label", "a}", "label"),
    ):
        assert words in cli("table", results[0], option, value).output


def test_long_names_stay_short_and_distinct():
    stem = "a-very-long-organisation/a-very-long-model-{}-with-a-long-and-shared-ending"
    short = short_names([stem.format("lr1e-4"), stem.format("lr3e-4"), "x" * 90 + "a" + "x" * 90, "match"], 40)
    assert max(map(len, short)) <= 40 and "lr1e-4" in short[0] and "lr3e-4" in short[1] and short[3] == "match"


def test_a_curve_pools_the_turns_that_few_chains_reach():
    assert pooled_runs([24, 12, 6, 0, 3, 1, 1, 8, 1, 1], 10) == [[0], [1], [2, 4, 5], [6, 7, 8, 9]]
    assert (pooled_runs([2, 1], 10), pooled_runs([0, 0], 0)) == ([[0, 1]], [])
