import json
import os
import shutil
import urllib.error
from functools import cache, partial

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings, strategies as st
from rollout.toy_chains import NASTY, files, write_dataset

import edithero_data
from edithero_data import EditHeroError, read_mesh
from edithero_data.cli import main
from edithero_data.dataset.records import Render
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Image, Mesh, to_glb
from edithero_data.mesh.model import similarity
from edithero_data.render import get_renderer, to_png
from edithero_data.rollout import Command, TemporaryError, run
from edithero_data.rollout.gpus import share_gpus
from edithero_data.rollout.worker import locked


def drift(request, step=0.01):
    """Depends on its input and on its memory, so any slip in a resumed run shows."""
    trail = request.memory / "trail"
    with open(trail, "a") as file:
        file.write("x")
    return read_mesh(request.mesh).transformed(similarity(1.0, (step * trail.stat().st_size, 0, 0)))


def means(result, toy, chains=None):
    return edithero_data.score(result, data=toy, chains=chains, metrics="geometry").summary["means"]


def test_noop_and_oracle_score_as_the_protocol_says(toy, tmp_path):
    noop, oracle = (run(name, data=toy, out=tmp_path / name, workers=2) for name in ("noop", "oracle"))
    assert [means(noop, toy)[key] for key in ("IF", "CC_0")] == [0, 1]
    assert [means(oracle, toy)[key] for key in ("IF", "iou")] == [1, 1]
    assert (noop.record["privileged"], oracle.record["privileged"]) == ([], ["truth"])
    assert noop.record["cost"]["edits"] == 36 and not (noop.folder / ".work").exists()


def test_a_method_gets_its_own_output_and_nothing_that_gives_the_answer_away(toy, tmp_path):
    chain, seen = toy["X/mixed"], []

    def method(request):
        held = sorted(path.name for path in request.folder.iterdir())
        seen.append((request, held, request.mesh.read_bytes(), Image(request.image.read_bytes()).pixels))
        request.usage.calls += 2
        return drift(request)

    result = run(method, data=toy, out=tmp_path, chains=chain.id)
    inputs = [chain.state(0).to_glb(), *files(tmp_path).values()]
    for turn, (request, held, mesh, image) in enumerate(seen, 1):
        assert held == ["input.glb", "memory", "source.png", "target.png"] and mesh == inputs[turn - 1]
        assert np.array_equal(image, get_renderer().render(chain.state(turn).mesh, [request.camera])[0])
        assert (*request.history, request.instruction) == tuple(edit.instruction for edit in chain.turns[:turn])
        assert (request.mask, request.operation, request.camera) == (None, None, chain.camera.cameras()[0])
        assert chain.id not in repr(request) and not request.folder.exists()
    assert len({request.folder for request, *_ in seen}) == 4 and result.record["cost"]["calls"] == 8
    assert result.record["target_images"] == [f"drawn: {get_renderer().id}"]


def test_the_authors_stored_images_are_preferred(toy, tmp_path):
    shutil.copytree(toy.folder, tmp_path / "data")
    writer, seen = DatasetWriter(tmp_path / "data", "built"), []
    pictures = {
        (turn, view): to_png(np.full((4, 4, 4), 10 * turn + view, np.uint8)) for turn in range(3) for view in (0, 1)
    }
    renders = [Render(*key, image, None, OFFICIAL_RENDERER) for key, image in pictures.items()]
    renders += [Render(turn, 0, pictures[0, 1], None, "raster-1") for turn in range(3)]
    writer.stage("renders", toy["R/short"], renders=renders)

    def method(request):
        seen.append(request.image.read_bytes())
        return request.mesh

    result = run(method, data=writer.commit(), out=tmp_path / "run", chains="R/short")
    assert seen == [pictures[1, 0], pictures[2, 0]] and result.record["target_images"] == [
        f"stored: {OFFICIAL_RENDERER}"
    ]


def test_mask_and_camera_follow_the_method_frame(toy, tmp_path):
    chain, seen = toy["R/short"], []

    def method(request):
        seen.append((request, read_mesh(request.mesh), read_mesh(request.mask)))
        return request.mesh

    result = run(method, data=toy, out=tmp_path, chains=chain.id, give=["operation", "mask"], method_frame="unit-cube")
    request, mesh, mask = seen[0]
    assert request.operation == "remove" and result.record["privileged"] == ["mask", "operation"]
    assert np.allclose(mesh.bounds[:, 0], [-0.5, 0.5]) and np.allclose(mask.bounds, mesh.nodes[1].bounds)
    true_pixels = chain.camera.cameras()[0].project(chain.state(0).mesh.geometry[0])[:, :2]
    assert np.allclose(request.camera.project(mesh.geometry[0])[:, :2], true_pixels, atol=1e-3)


def test_reset_starts_each_turn_from_the_truth(toy, tmp_path):
    result = run(drift, data=toy, out=tmp_path, chains="X/mixed", reset=True)
    shift = similarity(1.0, (0.01, 0, 0))
    assert list(files(tmp_path).values()) == [to_glb(toy["X/mixed"].state(t).mesh.transformed(shift)) for t in range(4)]
    assert edithero_data.score(result, data=toy, chains="X/mixed", metrics="geometry").summary["track"] == "reset"


def test_a_callable_may_return_a_path_bytes_a_scene_or_nothing(toy, tmp_path):
    import trimesh

    def method(request):
        scene = trimesh.load_scene(request.mesh, process=False)
        scene.export(request.folder / "edit.ply")
        if request.turn == 1:
            shutil.copy(request.mesh, request.output)
        return [None, scene, request.mesh.read_bytes(), str(request.folder / "edit.ply")][request.turn - 1]

    assert means(run(method, data=toy, out=tmp_path, chains="X/mixed"), toy, "X/mixed")["CC_0"] == 1


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (lambda request: 1 / 0, "crashed: ZeroDivisionError"),
        (lambda request: exit(3), "crashed: SystemExit"),
        (lambda request: None, "missing output"),
        (lambda request: b"not a mesh", "invalid output"),
        (lambda request: Mesh(()), "invalid output: it holds no triangles"),
        (lambda request: ([[0, 0, 0]], [[0, 1, 2]]), "invalid output: a face refers"),
    ],
)
def test_a_failure_blocks_its_chain_and_is_never_tried_again(toy, tmp_path, action, reason):
    calls = []

    def method(request):
        calls.append(request.turn)
        return action(request) if request.instruction == NASTY else request.mesh

    for _ in range(2):
        result = run(method, data=toy, out=tmp_path, chains=["X/mixed", "R/short"])
    assert calls == [1, 2, 1, 2] and list(result.failures) == ["X/mixed"] and not result.pending
    rows = edithero_data.score(result, data=toy, chains="X/mixed", metrics="geometry").turns.to_pylist()
    assert [row["status"] for row in rows][2:] == ["blocked"] * 2 and reason in rows[1]["reason"]


@pytest.mark.parametrize(
    "fault",
    [
        TemporaryError("busy"),
        ConnectionResetError(),
        OSError(28, "No space left on device"),
        urllib.error.HTTPError("http://127.0.0.1", 429, "Too Many Requests", {}, None),
        urllib.error.URLError(ConnectionRefusedError()),
    ],
)
def test_an_infrastructure_fault_is_retried_and_then_left_pending(toy, tmp_path, fault):
    faults = [fault] * 3

    def method(request):
        if request.turn == 2 and faults:
            raise faults.pop()
        return request.mesh

    go = partial(run, method, data=toy, out=tmp_path, chains="R/short", retries=1)
    assert list(go().pending) == ["R/short"] and len(faults) == 1
    with pytest.raises(EditHeroError, match="pending"):
        means(tmp_path, toy, "R/short")
    assert not go().pending and not go().failures and len(files(tmp_path)) == 2


@pytest.fixture(scope="module")
def unbroken(toy):
    return cache(lambda frame: run(drift, data=toy, chains=["X/mixed", "R/short"], method_frame=frame))


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(stops=st.sets(st.integers(0, 30), min_size=1, max_size=6), frame=st.sampled_from(["chain", "unit-cube"]))
def test_an_interrupt_at_any_write_changes_nothing(toy, unbroken, tmp_path_factory, stops, frame):
    go = partial(run, drift, data=toy, chains=["X/mixed", "R/short"], method_frame=frame)
    whole, out = unbroken(frame), tmp_path_factory.mktemp("resumed")
    writes, real = iter(range(1000)), os.replace

    def replace(*arguments):
        if next(writes) in stops:
            raise KeyboardInterrupt
        real(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", replace)
        patch.setattr("pathlib.Path.replace", replace)
        for _ in range(len(stops) + 1):
            try:
                resumed = go(out=out)
            except KeyboardInterrupt:
                continue
            break
    assert files(out) == files(whole.folder) and len(resumed.turns) == 6


def test_resuming_is_refused_under_other_settings_data_or_files(toy, tmp_path):
    go = partial(run, data=toy, out=tmp_path / "run", chains="R/short")
    go(partial(drift, step=0.5))
    before = files(tmp_path / "run")
    others = [{"method": "noop"}, {"method": partial(drift, step=0.6)}, {"reset": True}, {"give": "mask"}]
    for other in [*others, {"method_frame": "unit-cube"}, {"data": write_dataset(tmp_path / "new", "Drop the box.")}]:
        with pytest.raises(EditHeroError, match="Choose a new --out"):
            go(**{"method": partial(drift, step=0.5), **other})
    with locked(tmp_path / "run/.edithero-run.lock", 0, ""), pytest.raises(EditHeroError, match="Another run"):
        go(partial(drift, step=0.5))
    assert list(go(partial(drift, step=0.5), chains="X/mixed").record["chains"]) == ["R/short", "X/mixed"]
    assert before.items() <= files(tmp_path / "run").items()
    (tmp_path / "run/R/short/turn01.glb").write_bytes(toy["R/short"].state(1).to_glb())
    with pytest.raises(EditHeroError, match="turn01.glb was changed"):
        go(partial(drift, step=0.5))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["nop"], "Unknown method"),
        ([], "Give a METHOD"),
        (["regenerate"], "Give a METHOD"),
        (["agent"], "needs --model"),
        (["noop", "--no-sandbox"], "--no-sandbox applies only to agent"),
        (["noop", "--give", "mask"], "takes no mask"),
        (["missing.py:edit"], "Cannot find missing.py"),
        (["--command", "no-such-program {mesh}"], "Cannot find the program"),
        (["--command", "sh typo.sh"], "Cannot find the script"),
        (["--command", "cp {mask} {output}"], "--give mask"),
        (["--command", "cp {input} {output}"], "cannot use {input}"),
        (["--command", "cat {mesh} > {output}"], "not run by a shell"),
        (["--command", "sh -c 'echo {instruction}'"], "never reach a shell"),
        (["--command", "bash -lc {instruction}"], "never reach a shell"),
        (["--command", "cp {mesh} {output}", "--keep-alive"], "kept alive"),
        (["regenerate", "--command", "cp {mesh} {output}"], "cannot use {mesh}"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(toy, tmp_path, arguments, complaint):
    outcome = CliRunner().invoke(main, ["run", *arguments, "--data", str(toy.folder), "--out", str(tmp_path / "run")])
    assert outcome.exit_code and complaint in outcome.output and not (tmp_path / "run").exists()


def test_the_command_line_exits_with_an_error_while_chains_are_pending_or_all_are_blocked(toy, tmp_path):
    def status(script):
        options = ["--data", toy.folder, "--chain", "R/short", "--retries", 0, "--out", tmp_path / script[-2:]]
        return CliRunner().invoke(main, ["run", "--command", f"sh -c '{script}'", *map(str, options)]).exit_code

    assert (status("exit 75"), status("exit 11")) == (1, 1)
    assert json.loads((tmp_path / "11/run.json").read_text())["failures"]["R/short"]["turn"] == 1


def test_a_folder_of_the_users_is_left_alone(toy, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(EditHeroError, match="not a run folder"):
        run(Command("true"), data=toy, out=tmp_path)


def test_gpus_are_shared_in_rotation(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    assert share_gpus(1, None) == [{}]
    assert [seat["CUDA_VISIBLE_DEVICES"] for seat in share_gpus(3, 2)] == ["4,5", "6,7", "4,5"]
    with pytest.raises(EditHeroError, match="needs 5 GPU"):
        share_gpus(1, 5)
