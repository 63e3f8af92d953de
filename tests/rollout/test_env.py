import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rollout.test_runner import drift
from toys import toy_chain

import edithero_data
from edithero_data import EditHeroError, Env, Mesh, read_mesh, run
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh.model import similarity
from edithero_data.scoring import in_memory


def rough(chain):
    """Does each edit, with everything a little more out of place each turn. It reads its input and its memory."""

    def edit(request):
        shift = drift(request).bounds[0] - read_mesh(request.mesh).bounds[0]
        return chain.state(request.turn).mesh.transformed(similarity(1.0, shift))

    return edit


def test_rewards_equal_the_scores_of_a_run(toy):
    edit, env, rewards = rough(toy["X/mixed"]), Env(toy, "test", chains="X/mixed"), []
    request, info = env.reset(seed=0)
    assert info == {"chain": "X/mixed", "turn": 0, "turns": 4}
    while request is not None:
        folder = request.folder
        request, reward, terminated, truncated, info = env.step(edit(request))
        assert (terminated, truncated, folder.exists()) == (request is None, False, False)
        rewards.append((reward, info["scores"]["IF"]))
    rows = edithero_data.score(run(edit, data=toy, chains="X/mixed"), data=toy, chains="X/mixed").turns.to_pylist()
    assert rewards == [(row["overall"], row["IF"]) for row in rows] and all(0 < reward < 1 for reward, _ in rewards[1:])


def test_it_gives_the_inputs_that_a_run_gives(toy):
    options, given = {"chains": "R/short", "give": ["mask", "operation"], "method_frame": "z-up+unit-cube"}, []

    def edit(request):
        paths = request.mesh, request.image, request.source_image, request.mask, request.image_mask
        assert np.array_equal(request.read_mesh().geometry[0], read_mesh(request.mesh).geometry[0])
        given.append((request.camera, request.operation, request.history, [path.read_bytes() for path in paths]))
        return request.mesh

    run(edit, data=toy, **options)
    with Env(toy, "test", **options) as env:
        request, _ = env.reset()
        edit(pickle.loads(pickle.dumps(env.step(edit(request))[0])))  # as a vector environment sends it
    assert given[:2] == given[2:]


def test_scoring_candidates_does_not_advance(toy):
    chain, env = toy["R/short"], Env(toy, "test", chains="R/short")
    request, _ = env.reset()
    candidates = [chain.state(1).mesh, request.mesh, b"junk", chain.state(1).to_glb()] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(env.score, candidates)) == pytest.approx([1, 0, 0, 1] * 2, abs=1e-3)
    request, reward, *_ = env.step(candidates[0])
    assert request.turn == 2 and reward == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("mesh", [None, b"junk", Mesh(()), (np.full((3, 3), np.nan), [[0, 1, 2]])])
def test_an_invalid_mesh_ends_the_episode(toy, mesh):
    env = Env(toy, "test")
    env.reset(seed=0)
    *outcome, info = env.step(mesh)
    assert outcome == [None, 0, True, False] and "output" in info["error"]
    with pytest.raises(EditHeroError, match="reset"):
        env.step(mesh)


def test_a_wrong_type_is_an_error_and_costs_no_episode(toy):
    env = Env(toy, "test")
    request, _ = env.reset(seed=0)
    with pytest.raises(TypeError, match="Pass its `.mesh`"):
        env.step(request)
    assert env.step(request.mesh)[0].turn == 2


def test_a_seed_fixes_the_episodes_and_test_chains_must_be_asked_for(toy):
    def episodes(seed):
        env = Env(toy, "test")
        return [
            (info["chain"], request.seed) for request, info in (env.reset(seed=seed), *(env.reset() for _ in range(9)))
        ]

    assert episodes(1) == episodes(1) != episodes(2) and len(dict(episodes(1))) == 3
    assert Env(toy, "test").reset(options={"chain": "R/short"})[1]["chain"] == "R/short"
    with pytest.raises(EditHeroError, match="no train chains"):
        Env(toy)


def test_naming_a_test_chain_is_not_enough(tmp_path):
    writer = DatasetWriter(tmp_path / "data", "built")
    writer.stage("a", *toy_chain("a", 0, ["add"], split="train"))
    writer.stage("b", *toy_chain("b", 1, ["add"]))
    data = writer.commit()
    (tmp_path / "ids.txt").write_text("X/a_s0\nX/b_s0\n")
    assert Env(data).chains == Env(data, subset="mini").chains == ["X/a_s0"]
    for options in ({"chains": "X/b_s0"}, {"subset": tmp_path / "ids.txt"}):
        with pytest.raises(EditHeroError, match='split="test"'):
            Env(data, **options)


def test_a_policy_that_changes_its_input_in_place_changes_no_reward(toy):
    chain, env = toy["R/short"], Env(toy, "test", chains="R/short")
    answers = [chain.state(turn).to_glb() for turn in (1, 2)]
    for _ in range(2):
        request, _ = env.reset()
        for answer in answers:
            mesh = request.read_mesh()
            for positions in (mesh.geometry[0], *(primitive.positions for primitive in mesh.primitives)):
                positions += 0.3
            assert np.array_equal(request.read_mesh().geometry[0], read_mesh(request.mesh).geometry[0])
            request, reward, _, _, info = env.step(answer)
            assert reward == pytest.approx(1, abs=1e-3) and info["scores"]["CC_prev"] == 1


def test_an_episode_stays_warm_while_many_others_are_played(toy, monkeypatch):
    chain, env = toy["R/short"], Env(toy, "test", chains="R/short")
    env.reset()
    env.step(chain.state(1).mesh)
    in_memory._warm_scorer.cache_clear()
    monkeypatch.setattr(in_memory, "TurnScorer", None)
    assert env.step(chain.state(2).mesh)[1] == pytest.approx(1, abs=1e-3)


def test_it_has_gymnasiums_signatures_and_works_in_its_wrappers(toy):
    gymnasium = pytest.importorskip("gymnasium")
    for name in ("reset", "step", "close"):
        ours, theirs = (inspect.signature(getattr(kind, name)).parameters.values() for kind in (Env, gymnasium.Env))
        assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]

    class GymEnv(Env, gymnasium.Env): ...

    env = gymnasium.wrappers.TimeLimit(GymEnv(toy, "test", chains="X/mixed"), max_episode_steps=2)
    env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    env.reset(seed=0)
    *_, truncated, info = [env.step(toy["X/mixed"].state(turn).mesh) for turn in (1, 2)][-1]
    assert truncated and info["episode"]["r"] == pytest.approx(2, abs=0.01)
