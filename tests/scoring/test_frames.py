import numpy as np
import pytest
from toys import cli, noop, oracle, sloppy, submit

import edithero_data
from edithero_data.mesh.model import from_unit_cube, similarity
from edithero_data.scoring.submission.findings import Evidence, frame_warning

Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])  # glTF's (x, y, z) becomes (x, -z, y)
QUARTER_Y = np.array([[0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])


def normalising(mesh):
    return np.linalg.inv(from_unit_cube(mesh.bounds))


WRONG = {
    "z-up": lambda chain, turn: Z_UP,
    "y90": lambda chain, turn: QUARTER_Y,
    "start-cube": lambda chain, turn: normalising(oracle(chain, 0)),
    "unit-cube": lambda chain, turn: normalising(oracle(chain, turn - 1)),
    "z-up+unit-cube": lambda chain, turn: Z_UP @ normalising(oracle(chain, turn - 1)),
    "fit-box": lambda chain, turn: similarity(100),
}


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    """The box changes along these chains, so the ways of normalising differ."""
    from toys import toy_dataset

    return toy_dataset(tmp_path_factory.mktemp("growing"), 3, ("remove", "remove", "add", "add"))


@pytest.mark.parametrize("frame", WRONG)
def test_a_wrong_frame_is_named_but_not_applied(growing, tmp_path, frame):
    submit(growing, tmp_path, lambda chain, turn: oracle(chain, turn).transformed(WRONG[frame](chain, turn)))
    summary = edithero_data.score(tmp_path, data=growing, metrics="geometry").summary
    assert summary["means"]["iou"] < 0.2 and summary["frame_warning"]["flag"] == f"--frame {frame}"
    outcome = cli("check", tmp_path, "--data", growing.folder)
    assert outcome.exit_code == 1 and "WRONG FRAME" in outcome.output and f"--frame {frame}" in outcome.output
    fixed = edithero_data.score(tmp_path, data=growing, metrics="geometry", frame=frame).summary
    assert fixed["means"]["iou"] > 0.99 and fixed["frame_warning"] is None
    assert (fixed["settings"]["frame"], fixed["track"]) == (frame, "aligned" if frame == "fit-box" else "self-rollout")


@pytest.mark.parametrize("method", [noop, oracle, sloppy])
def test_the_right_frame_raises_no_alarm(growing, tmp_path, method):
    found = edithero_data.check(submit(growing, tmp_path, method), data=growing)
    assert found.ok and found.frame_warning is None


@pytest.mark.parametrize(("ious", "warned"), [([0.6], False), ([0.95], True), ([0.6, 0.5, 0.6], True)])
def test_one_modest_gain_in_a_chain_is_taken_for_chance(ious, warned):
    rows = [Evidence("a", 0.2, {"y180": iou}) for iou in ious] + [Evidence("a", 0.2, {})] * (6 - len(ious))
    assert (frame_warning(rows) is not None) == warned
