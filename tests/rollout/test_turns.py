"""What a method is given, stepping a run from outside, and runs without a folder."""

import gc
import json
import re
from functools import partial

import numpy as np
import pytest

import edithero_data
from edithero_data import EditHeroError, MethodError, read_mesh
from edithero_data.geometry.frames import AXES
from edithero_data.mesh import Image
from edithero_data.render import get_renderer
from edithero_data.rollout import Command, run
from edithero_data.rollout.method import Method
from edithero_data.rollout.session import open_run


def pixels(path):
    return Image(path.read_bytes()).pixels


def test_the_source_picture_shows_the_methods_own_input_and_the_mask_covers_the_change(toy):
    chain, seen = toy["R/short"], []

    def method(request):
        seen.append([pixels(path) for path in (request.source_image, request.image, request.image_mask)])
        return chain.state(2).mesh

    run(method, data=toy, chains=chain.id, give="mask")
    for (source, _, _), turn in zip(seen, (0, 2)):
        assert np.array_equal(source, get_renderer().render(chain.state(turn).mesh, chain.camera.cameras()[:1])[0])
    source, target, mask = seen[0]
    changed, inside = (source != target).any(2), mask[..., 0] == 255
    assert changed.sum() > 500 and not (changed & ~inside).any() and inside.sum() < 1.3 * changed.sum()


def test_seeds_are_fixed_by_the_run_the_chain_and_the_turn(toy):
    def seeds(**options):
        seen = []
        result = run(lambda request: seen.append(request.seed) or request.mesh, data=toy, **options)
        assert result.record["seed"] == options.get("seed", 0)
        return seen

    both, one, other = seeds(chains=["X/mixed", "R/short"]), seeds(chains="R/short"), seeds(chains="R/short", seed=1)
    assert both[4:] == one and len({*both, *other}) == 8 and all(0 <= seed < 2**31 for seed in both)


@pytest.mark.parametrize(
    ("frame", "side"), [("z-up+unit-cube+margin=0.1", 0.8), ("-x,z,y+start-cube", 1), ("y,x,z+scale=0.01", 260)]
)
def test_any_method_frame_is_undone_and_takes_the_camera_along(toy, frame, side):
    chain, seen = toy["R/short"], []
    result = run(
        lambda request: seen.append((request.camera, read_mesh(request.mesh))) or request.mesh,
        data=toy, chains=chain.id, method_frame=frame,
    )  # fmt: skip
    host, (camera, given) = chain.state(0).mesh, seen[0]
    assert np.ptp(given.bounds, axis=0).max() == pytest.approx(side, rel=1e-5)
    assert np.allclose(result.outputs(chain.id)[-1].geometry[0], host.geometry[0], atol=1e-5)
    true_pixels = chain.camera.cameras()[0].project(host.geometry[0])[:, :2]
    assert np.allclose(camera.project(given.geometry[0])[:, :2], true_pixels, atol=1e-2)
    assert result.record["settings"]["method_frame"] == frame


def turn_to_z_up(request):
    return read_mesh(request.mesh).transformed(np.linalg.inv(AXES["x,z,-y"]))


@pytest.mark.parametrize("frame", ["chain", "unit-cube+margin=0.1", "y90+start-cube"])
def test_a_run_names_the_frame_that_cures_an_error_which_compounds(toy, tmp_path, caplog, frame):
    run(turn_to_z_up, data=toy, out=tmp_path, chains="X/mixed", method_frame=frame)
    advice = re.search(r"compounds.* new run with --method-frame (\S+)\.", caplog.text)[1]
    result = run(turn_to_z_up, data=toy, chains="X/mixed", method_frame=advice)
    host = toy["X/mixed"].state(0).mesh
    assert np.allclose(result.outputs("X/mixed")[-1].geometry[0], host.geometry[0], atol=1e-4)


def test_a_run_without_a_folder_takes_arrays_and_lasts_as_long_as_its_object(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chain = toy["R/short"]
    result = run(lambda request: chain.state(request.turn).mesh.geometry, data=toy, chains=chain.id)
    assert edithero_data.score(result, data=toy, chains=chain.id, metrics="geometry").summary["means"]["iou"] == 1
    folder = result.folder
    del result
    gc.collect()
    assert not folder.exists() and not list(tmp_path.iterdir())


def test_a_wrong_type_stops_the_run_and_counts_nothing(toy, tmp_path):
    with pytest.raises(EditHeroError, match="must be a Mesh.*not dict"):
        run(lambda request: {"mesh": request.mesh}, data=toy, out=tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["failures"] == {}


def test_a_missing_texture_is_reported_though_the_output_is_converted(toy, caplog):
    def method(request):
        (request.folder / "a.mtl").write_text("newmtl skin\nmap_Kd lost.png\n")
        faces = "vt 0 0\nvt 1 0\nvt 0 1\nusemtl skin\nf 1/1 2/2 3/3\n"
        (request.folder / "a.obj").write_text("mtllib a.mtl\nv 3 1 -2\nv 4 1 -2\nv 3 2 -2\n" + faces)
        return request.folder / "a.obj" if request.turn == 2 else request.mesh

    result = run(method, data=toy, chains="R/short")
    assert list(result.record["output_warnings"]["R/short"]) == ["2"] and "lost.png" in caplog.text


def test_the_record_says_what_is_known_of_state_and_sandbox(toy):
    def facts(method):
        record = run(method, data=toy, chains="R/short").record
        return record["keeps_state"], record["sandboxed"]

    assert facts("noop") == (False, None)
    assert facts(Command("cp {mesh} {output}")) == (False, False)
    assert facts(Command(["sh", "-c", 'cp "$0" "$1"; cp "$0" "$2"', "{mesh}", "{output}", "{memory}"])) == (True, False)
    assert facts(lambda request: request.mesh) == (None, False)


def test_a_subset_is_named_only_while_the_run_is_exactly_that(toy, tmp_path):
    (tmp_path / "few.txt").write_text("R/short\n")
    go = partial(run, "noop", data=toy, out=tmp_path / "run")
    assert go(subset=tmp_path / "few.txt").record["subset"] == "few.txt"
    assert go(chains="R/short").record["subset"] == "few.txt"
    assert go(chains="X/mixed").record["subset"] is None
    assert go(subset=tmp_path / "few.txt").record["subset"] is None


class Outsider(Method):
    name = "outsider"


def test_a_run_can_be_stepped_from_outside_and_resumed(toy, tmp_path):
    session_of = partial(open_run, Outsider(), data=toy, out=tmp_path, chains=["X/mixed", "R/short"])
    with session_of() as session:
        rollout = session.rollout("R/short")
        request = rollout.begin()
        with pytest.raises(MethodError, match="missing output"):
            rollout.deliver()
        assert rollout.begin() is request
        rollout.deliver(request.mesh)
        assert rollout.begin().turn == 2
    with session_of() as session:
        rollout = session.rollout("R/short")
        assert session.left == ["R/short", "X/mixed"] and rollout.turn == 2
        rollout.deliver(rollout.begin().mesh.read_bytes())
        with pytest.raises(EditHeroError, match="finished"):
            rollout.begin()
        session.rollout("X/mixed").fail("gave up")
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["pending"], record["failures"]) == ([], {"X/mixed": {"turn": 1, "reason": "gave up"}})
