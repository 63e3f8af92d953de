"""Meshes in Python score exactly as their files do."""

import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from toys import sloppy, submit

import edithero_data
from edithero_data import EditHeroError, MeshError, score_turn, to_glb
from edithero_data.render.series import Series
from edithero_data.scoring.submission.delivery import Output

FIRST = "G/toy1_s0"


@pytest.fixture(scope="module")
def chain(toys):
    return toys[FIRST]


@pytest.fixture(scope="module")
def meshes(chain):
    return [sloppy(chain, turn) for turn in range(1, 5)]


@pytest.fixture(scope="module")
def folder(chain, tmp_path_factory):
    return submit([chain], tmp_path_factory.mktemp("run"), sloppy)


@pytest.fixture(scope="module")
def expected(toys, folder):
    return edithero_data.score(folder, data=toys, chains=FIRST).turns


def test_turns_equal_the_commands_in_any_order_and_on_threads(chain, meshes, expected):
    def scores(turn):
        return dict(score_turn(chain, turn, meshes[turn - 1], previous=meshes[turn - 2] if turn > 1 else None))

    turns = [4, 1, 3, 2, 2, 4, 1, 3]
    with ThreadPoolExecutor(4) as pool:
        for turn, found in zip(turns, pool.map(scores, turns)):
            assert found == expected.select(list(found)).to_pylist()[turn - 1] and len(found) > 40


def test_no_previous_means_the_true_state(chain, meshes):
    found = score_turn(chain, np.int64(3), to_glb(meshes[2]))
    assert found == score_turn(chain, 3, meshes[2], previous=chain.state(2).mesh)
    assert found != score_turn(chain, 3, meshes[2], previous=meshes[1])


def test_a_mapping_of_meshes_equals_the_folder(toys, meshes, folder, expected):
    outputs = [meshes[0], to_glb(meshes[1]), folder / FIRST / "turn03.glb", meshes[3]]
    for given in (outputs, dict(enumerate(outputs, 1))):
        found = edithero_data.score({FIRST: given}, data=toys, chains=FIRST).turns
        assert found.drop_columns("digest") == expected.drop_columns("digest")


def test_other_meshes_are_not_taken_for_cached_ones(toys, meshes):
    def iou(shift):
        points, faces = meshes[0].geometry
        result = edithero_data.score({FIRST: [(points + shift, faces)]}, data=toys, metrics="geometry", chains=FIRST)
        return result.turns["iou"][0].as_py()

    assert iou(0) > iou(0.05)


@pytest.mark.parametrize(("second", "status"), [(None, "missing"), ((np.zeros((3, 3)), [[0, 1, 5]]), "invalid")])
def test_an_absent_or_invalid_mesh_blocks_its_chain(toys, meshes, second, status):
    result = edithero_data.score({FIRST: [meshes[0], second, *meshes[2:]]}, data=toys, chains=FIRST)
    assert result.turns["status"].to_pylist() == ["delivered", status, "blocked", "blocked"]


def test_wrong_arguments_get_clear_errors(toys, chain, meshes):
    for call, message in (
        (lambda: score_turn(FIRST, 1, meshes[0]), "needs a Chain"),
        (lambda: score_turn(chain, 0, meshes[0]), "turns 1 to 4"),
        (lambda: score_turn(chain, 1, chain.state(1)), "Pass its `.mesh`"),
        (lambda: edithero_data.score(meshes, data=toys), "mapping from chain id"),
        (lambda: edithero_data.score({FIRST: meshes[0]}, data=toys), "a mesh for each turn"),
        (lambda: edithero_data.score({FIRST: meshes[0].geometry}, data=toys), "one mesh for each turn"),
    ):
        with pytest.raises(EditHeroError, match=message):
            call()
    with pytest.raises(MeshError, match="non-finite"):
        score_turn(chain, 1, (np.full((3, 3), np.nan), [[0, 1, 2]]))


def test_only_what_is_read_is_computed(chain, meshes, expected, monkeypatch):
    monkeypatch.setattr(Series, "render", None)
    points, faces = (array.copy() for array in meshes[0].geometry)
    scores = score_turn(chain, 1, (points, faces))
    points += 1  # a training loop reuses its buffers
    assert "psnr" in scores and "lpips" not in scores and scores["IF"] == expected["IF"][0].as_py()
    assert scores["edit_score"] == pytest.approx(expected["edit_score"][0].as_py()) and scores["overall"] > 0


def test_nothing_piles_up(chain, meshes):
    def live_outputs(calls):
        for _ in range(calls):
            score_turn(chain, 1, edithero_data.Mesh(meshes[0].nodes))["IF"]
        return sum(type(item) is Output for item in gc.get_objects())

    assert live_outputs(20) >= live_outputs(20)


FORK_AFTER_SCORING = """
import multiprocessing, pickle, sys
from edithero_data import score_turn

chain, first, second = pickle.load(sys.stdin.buffer)
score_turn(chain, 1, first)["overall"]
with multiprocessing.get_context("fork").Pool(1) as workers:
    sys.stdout.buffer.write(pickle.dumps(workers.apply_async(score_turn, (chain, 2, second)).get(timeout=300)))
"""


def test_a_forked_worker_sends_back_plain_numbers(chain, meshes):
    """The parent is a new process: in this one Ray may have run, and its library then crashes forked children."""
    given = pickle.dumps((chain, *meshes[:2]))
    found = pickle.loads(subprocess.check_output([sys.executable, "-c", FORK_AFTER_SCORING], input=given))
    assert type(found) is dict and found == dict(score_turn(chain, 2, meshes[1]))
