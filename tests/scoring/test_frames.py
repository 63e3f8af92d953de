import json
import re

import numpy as np
import pytest
from toys import block, cli, noop, oracle, sloppy, submit

import edithero_data
from edithero_data import EditHeroError
from edithero_data.core.files import write_bytes
from edithero_data.dataset.chain import Change, Turn, make_chain, turn_file
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.geometry.frames import AXES, Frame, parse_frame, parse_method_frame
from edithero_data.mesh import Mesh, to_glb
from edithero_data.mesh.model import from_unit_cube, similarity
from edithero_data.render import Rig
from edithero_data.scoring.submission.frame_advice import Evidence, frame_warning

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
    "fit-box": lambda chain, turn: normalising(oracle(chain, turn)) @ similarity(1, (turn, 0, 0)),
    "offset=-0.5,-0.5,-0.5+start-cube": lambda chain, turn: similarity(1, (0.5,) * 3) @ normalising(oracle(chain, 0)),
    "scale=2.7027": lambda chain, turn: similarity(0.37),
    "offset=-0.5,0,0.25": lambda chain, turn: similarity(1, (0.5, 0, -0.25)),
    "-x,y,z+start-cube+margin=0.05": lambda chain, turn: np.diag([-0.9, 0.9, 0.9, 1]) @ normalising(oracle(chain, 0)),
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
    assert summary["means"]["iou"] < 0.4 and summary["frame_warning"]["flag"] == f"--frame {frame}"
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
    hints = [{"y180": iou} for iou in ious] + [{}] * (6 - len(ious))
    rows = [Evidence("a", turn, 0.2, 0.2, hint) for turn, hint in enumerate(hints, 1)]
    assert (frame_warning(rows, {}) is not None) == warned


def advice(data, folder, method, **options):
    submit(data, folder, method)
    return edithero_data.score(folder, data=data, metrics="geometry", **options).summary["frame_warning"]


def test_the_notation_means_what_it_says():
    point, box = np.array([1.0, 2, 3, 1]), np.array([[0.0, 0, 0], [4, 2, 2]])
    for text, expected in {
        "chain": (1, 2, 3), "z-up": (1, 3, -2), "x,z,-y": (1, 3, -2), "x90": (1, -3, 2), "y90": (3, 2, -1),
        "z90": (-2, 1, 3), "y270": (-3, 2, 1), "z270": (2, -1, 3), "y180": (-1, 2, -3), "+Z, -x, +y": (3, -1, 2),
        "y,x,z+scale=2+offset=1e+1,0,-.5": (14, 2, 5.5), "unit-cube": (6, 9, 13), "unit-cube+margin=0.25": (10, 17, 25),
    }.items():  # fmt: skip
        frame = parse_frame(text)
        assert (frame.to_chain(box) @ point)[:3].tolist() == list(expected), text
        assert parse_frame(str(frame)) == frame and np.allclose(frame.from_chain(box) @ frame.to_chain(box), np.eye(4))
    assert len({matrix.tobytes() for matrix in AXES.values()}) == 48 and sum(Frame(a).mirrored for a in AXES) == 24
    assert parse_method_frame("chain:z-up") == (Frame(), Frame("x,z,-y"))


@pytest.mark.parametrize(
    "text", ["", "zup", "x,x,y", "unit-cube+z-up", "margin=0.1", "unit-cube+margin=0.5", "scale=0", "scale=1e999", None]
)
def test_a_wrong_name_is_refused(text):
    with pytest.raises(EditHeroError, match="frame"):
        parse_frame(text)


@pytest.mark.parametrize("rescaling", ["", pytest.param("unit-cube", marks=pytest.mark.slow)])
def test_all_47_wrong_axes_are_named(growing, tmp_path, rescaling):
    chain = growing["G/toy1_s0"]
    for frame in (Frame(axes, rescaling=rescaling) for axes in list(AXES)[1:]):
        for turn in (1, 2):
            mesh = oracle(chain, turn).transformed(frame.from_chain(oracle(chain, turn - 1).bounds))
            write_bytes(tmp_path / turn_file(chain.id, turn), to_glb(mesh))
        summary = edithero_data.score(tmp_path, data=growing, chains=chain.id, metrics="geometry").summary
        assert parse_frame(summary["frame_warning"]["frame"]).axes == frame.axes


def additions(folder, *parts):
    """A dataset of one chain, which adds these to a symmetric host."""
    nodes = {node.digest: node for node in (block(size=(4, 1, 2)), *parts)}
    log = [Change(turn, "add", f"slot{turn}", digest) for turn, digest in enumerate(nodes)]
    fields = {"host": "h", "family": "A", "camera": Rig((0, 0, 0), 1), "load_part": nodes.__getitem__}
    writer = DatasetWriter(folder, "built")
    chain = make_chain(id="A/h_s0", turns=[Turn("add", "add", (c.slot,)) for c in log[1:]], log=log, **fields)
    writer.stage("0", chain, [Part.of(node) for node in nodes.values()])
    return writer.commit()


def test_a_mirror_that_only_moves_the_edits_is_named(tmp_path):
    """The host is symmetric, so IoU is high either way."""
    data, mirror = additions(tmp_path / "data", block(size=(0.5, 1, 0.5), at=(1.5, 1, 0))), np.diag([-1.0, 1, 1, 1])
    found = advice(data, tmp_path / "run", lambda chain, turn: oracle(chain, turn).transformed(mirror))
    assert found["iou"] > 0.8 and found["iou_if_applied"] == 1 and parse_frame(found["frame"]).axes.startswith("-x,y")


@pytest.mark.parametrize("name", ["z-up", "-x,y,z", "y90+unit-cube"])
def test_an_error_that_compounds_needs_a_new_run(growing, tmp_path, name):
    def method(chain, turn):
        matrix = np.eye(4)
        for given in range(turn):
            matrix = parse_frame(name).from_chain(oracle(chain, given).transformed(matrix).bounds) @ matrix
        return oracle(chain, turn).transformed(matrix)

    found = advice(growing, tmp_path, method)
    assert found["flag"] == f"--method-frame chain:{name}" and "new run" in found["message"]


@pytest.mark.parametrize("move", [lambda mesh: Z_UP, normalising, lambda mesh: QUARTER_Y @ normalising(mesh)])
def test_the_advised_method_frame_cures_the_run(growing, move):
    def method(request):
        mesh = edithero_data.read_mesh(request.mesh)
        return mesh.transformed(move(mesh))

    def summary(**options):
        run = edithero_data.run(method, data=growing, chains="G/toy1_s0", **options)
        return edithero_data.score(run, metrics="geometry").summary

    (advised,) = re.findall(r"--method-frame (\S+?)\.?(?: |$)", summary()["frame_warning"]["message"])
    cured = summary(method_frame=advised)
    assert cured["frame_warning"] is None and cured["means"]["CC_0"] > 0.99


def test_a_host_saved_as_turn01_is_named(growing, tmp_path):
    def late(chain, turn):
        return oracle(chain, turn - 1)

    assert "turn01 is the unedited host" in advice(growing, tmp_path, late)["message"]
    # Under reset that is simply the no-op, and `run` does not misnumber its files.
    for run in ({"mode": "reset"}, {"settings": {"method_frame": "chain"}}):
        (tmp_path / "run.json").write_text(json.dumps(run))
        assert advice(growing, tmp_path, late) is None


def test_so_is_one_whose_edits_are_small(tmp_path):
    data = additions(tmp_path / "data", *(block(size=(0.1, 0.2, 0.1), at=(x, 0.6, 0)) for x in (-1, 0, 1)))
    assert "unedited host" in advice(data, tmp_path / "run", lambda chain, turn: oracle(chain, turn - 1))["message"]
    assert advice(data, tmp_path / "run", noop) is None


def test_a_first_turn_that_misses_the_host_is_reported_without_a_cause(growing, tmp_path):
    def method(chain, turn):
        return Mesh((block(at=(3, 2, 0.7)),)) if chain.host == "toy1" else oracle(chain, turn)

    found = advice(growing, tmp_path, method)
    assert (found["flag"], found["chains"]) == (None, ["G/toy1_s0"])
    assert edithero_data.check(tmp_path, data=growing, metrics="geometry").problems == [found["message"]]
    outcome = cli("check", tmp_path, "--data", growing.folder)
    assert outcome.exit_code == 1 and "turn 1 barely overlaps the host" in outcome.output


def test_offsets_that_differ_between_chains_get_no_single_offset(growing, tmp_path):
    found = advice(growing, tmp_path, lambda c, t: oracle(c, t).transformed(similarity(1, (1 + int(c.host[3]), 0, 0))))
    assert "constant offset" in found["message"] and found["flag"] == "--frame fit-box"
