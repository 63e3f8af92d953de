from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from edithero_data import EditHeroError, rasa
from edithero_data.rasa import studies


@pytest.fixture(scope="module")
def ladder(linear):
    shapes, exact = linear
    editors = {"exact": exact, "half": lambda z, e: exact(z, e / 2), "identity": rasa.identity}
    return editors, rasa.compare(editors, shapes)


def test_ablation_tells_a_monotone_ladder_from_a_shuffled_one(ladder):
    _, results = ladder
    assert studies.ablation(results).holds == {"half": True, "identity": True}
    shuffled = {name: results[name] for name in ("half", "exact", "identity")}
    assert studies.ablation(shuffled).holds == {"exact": False, "identity": True}


@given(st.integers(0, 999))
def test_perturbation_keeps_lengths_and_constant_attributes(seed):
    changes = np.random.default_rng(seed).normal(size=(6, 4)) * [1, 1, 1, 0] * np.arange(6)[:, None]
    noisy = studies.perturb(changes, np.array([True, True, True, False]), seed + 1)
    assert np.linalg.norm(noisy, axis=1) == pytest.approx(np.linalg.norm(changes, axis=1))
    assert not noisy[:, 3].any() and not np.allclose(noisy, changes)


def test_only_editors_that_listen_drop_under_perturbation(ladder):
    assert studies.perturbation(*ladder).holds == {"exact": True, "half": True, "identity": False}


def test_only_imperfect_editors_score_near_above_far(ladder):
    assert studies.distance_bins(ladder[1]).holds == {"exact": False, "half": True, "identity": True}


def test_k_sensitivity_reports_the_variation_of_real_redraws(ladder, linear):
    study = studies.k_sensitivity(*ladder)
    means = [rasa.evaluate(rasa.identity, linear[0], targets=k).MS for k in (3, 5, 8)]
    assert study.table.rows[2][1:5] == pytest.approx([*means, 100 * np.std(means) / abs(np.mean(means))])
    assert study.holds["exact"] and not study.holds["identity"]


def test_results_on_different_pairs_are_refused(linear):
    with pytest.raises(EditHeroError, match="same pairs"):
        studies.ablation({str(seed): rasa.evaluate(rasa.identity, linear[0], seed=seed) for seed in (0, 1)})


def test_the_assumption_holds_weakens_and_fails_as_latents_get_noisier(linear):
    shapes, noise = linear[0], np.random.default_rng(1).normal(size=(60, 12))
    mixes = (shapes.latents, shapes.latents + 0.5 * noise, noise)
    checks = [rasa.check_assumption(replace(shapes, latents=latents)) for latents in mixes]
    assert [check.verdict for check in checks] == ["holds", "weak", "fails"]
    assert "no closer latents" in str(checks[2])
    assert rasa.check_assumption(shapes.only("012")).verdict == "untested"


def test_latent_and_mesh_scores_rank_graded_editors_alike(cars):
    ridge = rasa.fit_ridge(cars.latents, cars.attributes)
    editors = {str(share): lambda z, e, share=share: ridge(z, share * e) for share in (0.3, 0.7, 1)}
    latent, mesh = (rasa.compare(editors, cars, targets=1, similarity=name) for name in ("cosine", "chamfer"))
    agreed = pytest.approx({"spearman": 1, "kendall": 1})
    assert studies.rank_agreement(latent, mesh) == {"fscore": agreed, "chamfer": agreed}
    backwards = dict(zip(latent, reversed(latent.values())))
    assert studies.rank_agreement(backwards, mesh)["chamfer"]["kendall"] == pytest.approx(-1)
