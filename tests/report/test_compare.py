import numpy as np
import pytest
from hypothesis import given, strategies as st
from simulation import METHODS, coverage, false_alarms
from toys import cli

from edithero_data import EditHeroError, Result, report, score
from edithero_data.core.statistics import cluster_interval
from edithero_data.report.comparison import paired_difference


def altered(result, **changes):
    return Result(result.turns, result.summary | changes)


def test_giving_up_loses_though_the_delivered_mean_is_perfect(scene):
    quitter, good = scene.results["quitter"], scene.results["good"]
    assert quitter.summary["means"]["edit_score"] == good.summary["means"]["edit_score"] == 1
    found = report.compare(quitter, good)
    assert found.winner == scene.name and found.verdict.startswith(f"{scene.name} is better than quitter")
    assert found.differences["edit_score"].estimate.value == pytest.approx(-2 / 3)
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
        ({"protocol": protocol | {"id": "edithero-2"}}, r"protocols differ \(id edithero-1 and edithero-2"),
        ({"protocol": protocol | {"samples": 5}}, r"protocols differ \(samples"),
        ({"chains": chains | {"G/toy1_s0": "0"}}, "chain hashes differ for the chain G/toy1_s0"),
        ({"chains": dict(list(chains.items())[2:])}, "only sloppy was scored on 2 chains"),
        ({"renderer": "cycles"}, r"renderers differ \(raster-\d+ and cycles"),
    ]:
        with pytest.raises(EditHeroError, match=words):
            report.compare(a, altered(b, **changes))
    with pytest.raises(EditHeroError, match="lpips models differ"):
        report.compare(altered(a, models={"lpips": "alex"}), altered(b, models={"lpips": "vgg"}))


def test_geometry_scores_compare_with_any_renderer(scene):
    geometry = score(scene.root / "quitter", data=scene.data, metrics="geometry", workers=1)
    found = report.compare(scene.results["sloppy"], geometry)
    assert "edit_score" in found.differences and "AF" not in found.differences


@given(st.integers(0, 10_000), st.integers(8, 30))
def test_swapping_mirrors_a_difference_and_failing_never_helps(seed, count):
    rng = np.random.default_rng(seed)
    a, b, hosts = rng.random(5 * count), rng.random(5 * count), np.arange(5 * count) % count
    forward, backward = paired_difference(a, b, hosts), paired_difference(b, a, hosts)
    assert forward.interval == pytest.approx((-backward.interval[1], -backward.interval[0]))
    assert paired_difference(np.where(hosts == 0, 0, a), b, hosts).estimate.value < forward.estimate.value


@pytest.mark.parametrize(("hosts", "trials"), [(8, 1500), (252, 500)])
def test_intervals_cover_and_equal_methods_rarely_differ(hosts, trials):
    assert 0.92 <= coverage(cluster_interval, METHODS["weak"], hosts, trials) <= 0.98
    assert false_alarms(lambda *turns: paired_difference(*turns).sign != 0, METHODS["weak"], hosts, trials) <= 0.07


def test_the_simulation_catches_an_interval_that_ignores_hosts():
    assert (
        coverage(lambda values, _: cluster_interval(values, np.arange(len(values)) % 8), METHODS["host-bound"], 8, 200)
        < 0.85
    )
