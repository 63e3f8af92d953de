import numpy as np
import pytest
from toys import cli

from edithero_data import EditHeroError, Result, report, score


def altered(result, **changes):
    return Result(result.turns, result.summary | changes)


def test_giving_up_loses_though_the_delivered_mean_is_perfect(scene):
    quitter, good = scene.results["quitter"], scene.results["good"]
    assert quitter.summary["means"]["overall"] == pytest.approx(1, abs=0.001)
    found = report.compare(quitter, good)
    assert found.winner == scene.name and found.verdict.startswith(f"{scene.name} is better than quitter")
    assert found.key == "overall" and found.differences["overall"].estimate.value == pytest.approx(-1 / 2, abs=0.001)
    assert "<img" not in found._repr_html_()


def test_a_result_does_not_differ_from_itself(scene, tmp_path):
    folder = scene.root / "results/sloppy"
    run = cli("compare", folder, folder, "--out", tmp_path / "a.md")
    assert "No clear difference" in run.output and "not the EditHero paper's data" in run.output
    assert "| Edit score" in (tmp_path / "a.md").read_text("utf-8")


def test_few_hosts_give_no_verdict(scene):
    a, b = (score(scene.root / name, data=scene.data, family="X", workers=1) for name in ("good", "noop"))
    found = report.compare(a, b)
    assert found.winner is None and "4 hosts, and an interval needs 8" in found.verdict


def test_refusals_name_what_differs(scene):
    a, b = scene.results["sloppy"], scene.results["quitter"]
    chains, protocol = b.summary["chains"], b.summary["protocol"]
    for changes, words in [
        ({"protocol": protocol | {"id": "edithero-1"}}, r"protocols differ \(edithero-2 and edithero-1"),
        ({"protocol": protocol | {"samples": 5}}, r"protocols differ \(samples"),
        ({"chains": chains | {"G/toy1_s0": "0"}}, "chain hashes differ for 1 chain, such as G/toy1_s0"),
        ({"chains": dict(list(chains.items())[2:])}, "sloppy was scored on 8 chains and quitter on 6 chains"),
        ({"renderer": "cycles"}, r"renderers differ \(raster-\d+ and cycles"),
    ]:
        with pytest.raises(EditHeroError, match=words):
            report.compare(a, altered(b, **changes))
    with pytest.raises(EditHeroError, match="lpips models differ"):
        report.compare(altered(a, models={"lpips": "alex"}), altered(b, models={"lpips": "vgg"}))


def test_geometry_scores_compare_with_any_renderer(scene):
    geometry = score(scene.root / "quitter", data=scene.data, metrics="geometry", workers=1)
    found = report.compare(scene.results["sloppy"], geometry)
    assert found.key == "edit_score" and "AF" not in found.differences


def test_seeds_make_one_test_that_counts_their_spread(scene, tmp_path):
    base = scene.results["sloppy"]
    noise = np.random.default_rng(0).normal(0, 0.01, (7, 32))

    def seeds(name, levels, noise):
        columns = [{"strict_overall": level + own} for level, own in zip(levels, noise)]
        return [scene.altered(base, own, method=name, seed=seed) for seed, own in enumerate(columns)]

    rival, steady = seeds("rival", [0.4], noise), seeds("mine", [0.5, 0.5, 0.5], noise[1:])
    erratic = seeds("mine", [0.3, 0.5, 0.7], noise[4:])
    assert report.compare(steady, rival).winner == "mine"
    found = report.compare(erratic, rival)
    assert found.winner is None and found.differences["overall"].estimate.value == pytest.approx(0.1, abs=0.01)
    folders = [result.save(tmp_path / str(number)) for number, result in enumerate(steady + rival)]
    assert "mine is better than rival" in (output := cli("compare", *folders).output) and "mean of 3 seeds" in output
    assert "these are of 1: mine" in cli("compare", *folders[:3]).output
    with pytest.raises(EditHeroError, match="not seeds of one method"):
        report.compare(steady + rival, rival)
