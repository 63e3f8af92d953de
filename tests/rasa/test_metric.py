from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies as st
from scipy import stats
from scipy.spatial.distance import cosine

from edithero_data import EditHeroError, rasa
from edithero_data.core.statistics import rank_correlation
from edithero_data.mesh import Mesh, Node
from edithero_data.mesh.shapes import sphere
from edithero_data.rasa.statistics import Bootstrap


def test_real_cars_give_the_known_figures(shared):
    shapes = rasa.load_shapes(shared / "rasa/attributes.csv", latents=shared / "rasa/latents.npy")
    results = rasa.compare({"identity": rasa.identity, "oracle": rasa.oracle}, shapes, targets="all")
    assert pytest.approx((0.066358, 0.504994), abs=5e-7) == (results["identity"].MS, results["identity"].STD)
    assert pytest.approx(1, abs=1e-12) == results["oracle"].MS
    assert rasa.check_assumption(shapes).verdict == "fails"


@given(st.integers(2, 60), st.data())
def test_targets_are_distinct_and_never_the_source(count, data):
    k, seed = data.draw(st.integers(1, count - 1)), data.draw(st.integers(0, 99))
    pairs = rasa.draw_pairs(count, k, seed=seed)
    assert len(set(zip(pairs.sources, pairs.targets))) == len(pairs) == count * k
    assert (np.bincount(pairs.sources) == k).all() and (pairs.sources != pairs.targets).all()
    assert 0 <= pairs.targets.min() <= pairs.targets.max() < count
    assert pairs.digest == rasa.draw_pairs(count, k, seed=seed).digest


@pytest.mark.parametrize("k", [4, 12])
def test_every_target_is_equally_likely(k):
    drawn = [rasa.draw_pairs(20, k, seed=seed) for seed in range(200)]
    counts = sum(np.bincount(pairs.sources * 20 + pairs.targets, minlength=400) for pairs in drawn)
    assert stats.chisquare(counts[~np.eye(20, dtype=bool).ravel()]).pvalue > 0.01


@pytest.mark.parametrize(
    ("count", "targets", "message"), [(5, 5, "there are 5"), (5, 0, "from 1"), (5, "x", "'x'"), (10**5, "all", "limit")]
)
def test_impossible_targets_are_refused(count, targets, message):
    with pytest.raises(EditHeroError, match=message):
        rasa.draw_pairs(count, targets)


@given(st.integers(0, 99), st.integers(1, 40), st.sampled_from([1e-20, 1.0, 1e20]))
def test_scores_match_the_definition_at_any_scale_and_batch_size(seed, batch, scale):
    rng = np.random.default_rng(seed)
    values, latents, weights = rng.normal(size=(7, 3)) * 50, rng.normal(size=(7, 5)), rng.normal(size=(3, 5))
    shapes = rasa.ShapeSet.from_arrays(values, latents=latents * scale)

    def in_place(codes, changes):
        codes += scale * changes @ weights
        return codes

    result = rasa.evaluate(in_place, shapes, targets=3, seed=seed, batch_size=batch)
    scaled = (values - values.min(0)) / np.ptp(values, axis=0)
    pairs = zip(result.pairs.sources, result.pairs.targets)
    expected = [1 - cosine(latents[x] + (scaled[r] - scaled[x]) @ weights, latents[r]) for x, r in pairs]
    assert result.scores == pytest.approx(expected)
    assert pytest.approx((np.mean(expected), np.std(expected))) == (result.MS, result.STD)


@pytest.mark.parametrize(
    ("editor", "message"),
    [
        (lambda z, e: z[:, :3], r"shape \(300, 3\), but must have shape \(300, 12\)"),
        (lambda z, e: z[:1], r"shape \(1, 12\)"),
        (lambda z, e: None, "2D array of numbers"),
        (lambda z, e: z * (np.arange(300) != 7)[:, None], r"pair 7 \('1' to .* zero vector"),
        (lambda z, e: z + np.where(np.arange(12) == 4, np.nan, 0), "pair 0 .* not finite: column 4"),
        (rasa.Outputs(np.ones((299, 12))), "300 pairs but 299"),
    ],
)
def test_bad_outputs_are_named(linear, editor, message):
    with pytest.raises(EditHeroError, match=message):
        rasa.evaluate(editor, linear[0])


def test_held_out_editors_meet_neither_source_nor_target(linear):
    shapes, _ = linear

    def trainer(latents, attributes):
        def editor(sources, changes):
            rows = [np.flatnonzero((shapes.latents == source).all(1))[0] for source in sources]
            for wanted in (shapes.attributes[rows], shapes.attributes[rows] + changes):
                assert np.abs(wanted[:, None] - attributes).sum(2).min() > 1e-6
            return sources

        assert len(latents) == 40
        return editor

    held = rasa.hold_out(trainer, shapes, rasa.draw_folds(60, 3))
    assert len(rasa.evaluate(held, shapes).scores) == 300
    with pytest.raises(EditHeroError, match="within the folds"):
        rasa.evaluate(held, shapes, targets=rasa.draw_pairs(60))


def test_ridge_learns_a_linear_world_and_gains_nothing_from_noise(linear):
    shapes, folds = linear[0], rasa.draw_folds(60, 5)
    assert rasa.evaluate(rasa.hold_out(rasa.fit_ridge, shapes, folds), shapes).MS > 0.999
    noise = replace(shapes, latents=np.random.default_rng(1).normal(size=(60, 12)))
    assert abs(rasa.evaluate(rasa.hold_out(rasa.fit_ridge, noise, folds), noise).gain.value) < 0.02


def test_a_subset_keeps_the_whole_tables_scale(linear):
    shapes, exact = linear
    assert pytest.approx(1) == rasa.evaluate(exact, shapes.only(map(str, range(8)))).MS
    with pytest.raises(EditHeroError, match="'nope'"):
        shapes.only(["1", "nope"])


@pytest.mark.parametrize("count", [200, 6000])
def test_intervals_resample_sources_not_pairs(count):
    means = np.random.default_rng(0).normal(size=count)
    low, high = Bootstrap(np.arange(count).repeat(9)).mean(means.repeat(9)).interval
    assert high - low == pytest.approx(2 * 1.96 * means.std() / count**0.5, rel=0.1)
    assert Bootstrap(np.arange(5)).mean(means[:5]).interval is None


def test_difficulty_finds_the_ignored_attribute_and_calibration_the_decline(linear):
    shapes, exact = linear
    result = rasa.evaluate(lambda z, e: exact(z, e * [1, 1, 0, 1]), shapes, targets=20)
    assert max(result.difficulty, key=result.difficulty.get) == "attribute 2"
    bins = result.calibration["bins"]
    assert result.calibration["spearman"] < -0.2 and bins[0]["MS"] > bins[-1]["MS"] > bins[-1]["floor"]


def test_constant_and_yes_or_no_attributes(linear):
    rare = np.arange(60) < 5
    latents = np.column_stack([linear[0].latents, 10 * rare])
    shapes = rasa.ShapeSet.from_arrays(np.column_stack([np.full(60, 3), rare]), latents=latents)
    with np.errstate(all="raise"):
        difficulty = rasa.evaluate(rasa.identity, shapes, targets="all").difficulty
    assert not shapes.attributes[:, 0].any()
    assert difficulty["attribute 0"] is None and difficulty["attribute 1"] is not None


def test_mesh_scores_of_spheres_match_their_radii():
    radii = np.array([1.0, 1.2, 1.5])
    meshes = [Mesh((Node("ball", (sphere(radius, 64),)),)) for radius in radii]
    shapes = rasa.ShapeSet.from_arrays(radii[:, None], meshes=meshes)

    def grow(balls, changes):
        return [
            trimesh.Trimesh(ball.geometry[0] * (1 + 0.5 * change[0] / ball.bounds[1, 1]), ball.geometry[1])
            for ball, change in zip(balls, changes)
        ]

    result = rasa.evaluate(grow, shapes, targets="all", similarity="chamfer")
    source, target = radii[result.pairs.sources], radii[result.pairs.targets]
    assert result.floors == pytest.approx(abs(source - target) / (2 * target), rel=0.02)
    assert result.MS < 0.007 and result.gain.value > 0.1
    assert result.all_scores["fscore"].min() > 0.8 and not result.all_floors["fscore"].any()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ((np.eye(3), [[0, 1, 3]]), "vertex it lacks"),
        ((np.eye(3) * np.nan, [[0, 1, 2]]), "not finite"),
        ((np.eye(4), [[0, 1, 2]]), r"\(V, 3\)"),
        (Mesh(()), "no triangles"),
        (3, "is a int"),
    ],
)
def test_bad_meshes_never_reach_a_kernel(cars, output, message):
    with pytest.raises(EditHeroError, match=f"pair 0 .*{message}"):
        rasa.evaluate(lambda meshes, _: [output] * len(meshes), replace(cars, latents=None))


def test_a_mesh_editor_that_works_in_place_cannot_move_the_targets(cars):
    def shove(meshes, _):
        for mesh in meshes:
            mesh.geometry[0][:] += 10
        return meshes

    assert rasa.evaluate(shove, replace(cars, latents=None), targets=1).MS == 0
    assert max(mesh.geometry[0].max() for mesh in cars.meshes) < 3


@given(st.integers(0, 999))
def test_rank_correlation_is_spearmans_with_ties(seed):
    a, b = np.random.default_rng(seed).integers(5, size=(2, 40))
    assert rank_correlation(a, b) == pytest.approx(stats.spearmanr(a, b).statistic)
