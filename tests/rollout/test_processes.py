"""Methods in processes of their own."""

import json
import os
import random
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from rollout.toy_chains import NASTY, files

import edithero_data
from edithero_data import EditHeroError
from edithero_data.rollout import Command, Regenerate, run

RENORMALISE = """
import json, sys, trimesh
for line in sys.stdin:
    turn = json.load(open(line.strip()))
    scene = trimesh.load_scene(turn["mesh"], process=False)
    scene.apply_translation(-scene.bounds.mean(0))
    scene.apply_scale(1 / scene.extents.max())
    scene.export(turn["output"])
    json.dump({"calls": 1}, open(turn["reply"], "w"))
"""
DRIFT = """
import os, time
from edithero_data import read_mesh
from edithero_data.mesh.model import similarity

def edit(request):
    with open(request.memory / "trail", "a") as file:
        file.write("x")
    print(os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    time.sleep(0.02)
    step = 0.001 * (request.memory / "trail").stat().st_size
    return read_mesh(request.mesh).transformed(similarity(1.0, (step, 0, 0)))
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "method.py").write_text(text)
        return [sys.executable, "method.py"]

    return write


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.005)
    raise AssertionError("waited in vain")


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_the_unit_cube_frame_undoes_thirty_renormalisations(toy, script):
    command = Command(script(RENORMALISE), keep_alive=True)
    mapped = run(command, data=toy, out="mapped", chains="G/long", method_frame="unit-cube")
    result = edithero_data.score(mapped, data=toy, chains="G/long", metrics="geometry")
    assert result.turns["CC_0"][29].as_py() >= 0.99 and result.summary["frame_warning"] is None
    assert mapped.record["cost"]["calls"] == 30
    raw = run(command, data=toy, out="raw", chains="G/long")
    warning = edithero_data.score(raw, data=toy, chains="G/long", metrics="geometry").summary["frame_warning"]
    assert "cube" in warning["frame"]


def test_an_instruction_arrives_as_it_is(toy, script, tmp_path):
    program = script("import shutil, sys; shutil.copy(*sys.argv[1:3]); print(ascii(sys.argv[3:]))")
    arguments = [*program, "{mesh}", "{folder}/edit.glb", "{instruction}", "--text={instruction}"]
    result = run(Command(arguments, output="edit.glb"), data=toy, out="a run ü", chains="X/mixed")
    assert (result.folder / "X/mixed/turn02.log").read_text().strip() == ascii([NASTY, f"--text={NASTY}"])
    assert not result.failures and not (tmp_path / "pwned").exists()
    script("pass")
    with pytest.raises(EditHeroError, match="method.py differs"):
        run(Command(arguments, output="edit.glb"), data=toy, out="a run ü", chains="X/mixed")


@pytest.mark.parametrize("keep_alive", [False, True])
def test_a_timeout_ends_every_process_of_the_method(toy, tmp_path, keep_alive):
    family = "read x; sleep 600 & echo $!; (sleep 600 & echo $!); setsid sleep 600 & echo $!; echo $$; wait"
    result = run(
        Command(["sh", "-c", family], keep_alive=keep_alive), data=toy, out=tmp_path, chains="R/short", timeout=0.5
    )
    pids = [int(pid) for pid in (tmp_path / "R/short/turn01.log").read_text().split()]
    assert result.failures == {"R/short": {"turn": 1, "reason": "timed out after 0.5 s"}} and len(pids) == 4
    wait_for(lambda: all(map(gone, pids)))


def test_loading_is_not_timed_and_a_crash_costs_one_chain(toy, script):
    slow = "import os, time\ntime.sleep(1.2)\ndef edit(request):\n"
    script(slow + "    return os.abort() if 'vase' in request.instruction else request.mesh")
    result = run("method:edit", data=toy, out="run", chains=["X/mixed", "R/short"], timeout=1)
    assert list(result.failures) == ["X/mixed"] and "signal 6" in result.failures["X/mixed"]["reason"]
    assert len(files(result.folder)) == 3


def test_a_method_that_cannot_load_stops_the_run(toy, script, tmp_path):
    script("import no_such_library")
    with pytest.raises(EditHeroError, match="No module named 'no_such_library'"):
        run("method.py:edit", data=toy, out="run")
    script("edit = lambda request: request.mesh")
    assert not run("method.py:edit", data=toy, out="run", chains="R/short").pending  # nothing had been done


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [('{"retry": "rate limit"}', "pending"), ('{"error": "no idea"}', "failures"), (None, "pending")],
)
def test_a_command_says_whose_fault_it_was(toy, tmp_path, reply, outcome):
    line = 'echo "$0" > "$1/reply.json"' if reply else "kill -TERM $$"
    result = run(
        Command(["sh", "-c", line, str(reply), "{folder}"]), data=toy, out=tmp_path, chains="R/short", retries=0
    )
    assert list(getattr(result, outcome)) == ["R/short"] and len(result.pending) + len(result.failures) == 1


@pytest.mark.parametrize(("error", "outcome"), [("ConnectionResetError", "pending"), ("KeyError", "failures")])
def test_a_scripts_lost_connection_is_not_its_fault(toy, script, error, outcome):
    result = run(Command(script(f"raise {error}('ConnectionError')")), data=toy, out="run", chains="R/short", retries=0)
    assert list(getattr(result, outcome)) == ["R/short"]


def test_a_reply_that_is_not_json_stops_the_run(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("edithero_data.rollout.process.exchange.WRITING_SECONDS", 0.05)
    command = Command(["sh", "-c", 'while read path; do touch "$(dirname "$path")/reply.json"; done'], keep_alive=True)
    with pytest.raises(EditHeroError, match="one JSON object"):
        run(command, data=toy, out=tmp_path)


def test_regenerate_sees_only_the_image_and_is_aligned(toy, script):
    from rollout.test_align import turned

    from edithero_data.mesh import to_glb

    with open("made.glb", "wb") as file:
        file.write(to_glb(turned(toy["R/short"].state(1).mesh, 2.0, 0.1, (5, 5, 5))))
    program = script(
        "import json, os, shutil\nturn = json.load(open(os.environ['EDITHERO_REQUEST']))\n"
        "print(json.dumps([sorted(turn), sorted(os.listdir(turn['folder']))]))\nshutil.copy('made.glb', turn['output'])"
    )
    result = run(Regenerate(program), data=toy, out="run", chains="R/short")
    fields, held = json.loads((result.folder / "R/short/turn02.log").read_text())
    assert (fields, held) == (["folder", "image", "output", "reply", "seed"], ["memory", "request.json", "target.png"])
    summary = edithero_data.score(result, data=toy, chains="R/short", metrics="geometry").summary
    assert summary["means"]["iou"] > 0.95 and summary["track"] == "aligned"


@pytest.mark.slow
def test_workers_each_load_once_on_their_own_gpu(toy, script, monkeypatch):
    script(DRIFT)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    one, two = (run("method:edit", data=toy, out=f"run{count}", workers=count) for count in (1, 2))
    printed = {tuple(log.read_text().split()) for log in two.folder.glob("*/*/*.log")}
    assert files(one.folder) == files(two.folder) and len(files(two.folder)) == 36
    assert sorted(gpu for _, gpu in printed) in (["4"], ["4", "5"])  # a slow second worker may find nothing left
    wait_for(lambda: all(gone(int(pid)) for pid, _ in printed))


@pytest.mark.slow
def test_a_run_killed_at_random_points_gives_the_same_submission(toy, script, tmp_path):
    script(DRIFT)
    whole, out, rng = run("method:edit", data=toy, out="whole"), tmp_path / "killed", random.Random(0)
    command = [sys.executable, "-m", "edithero_data", "run", "method:edit", "--data", toy.folder, "--out", out]
    for count in sorted(rng.sample(range(1, 25), 3)):
        with subprocess.Popen(command) as runner:
            wait_for(lambda count=count: len(list(out.glob("*/*/*.glb"))) >= count)
            time.sleep(rng.uniform(0, 0.04))
            runner.kill()
        assert json.loads((out / "run.json").read_text())["pending"]
    assert not run("method:edit", data=toy, out=out).pending and files(out) == files(whole.folder)
    pids = {int(log.read_text().split()[0]) for log in out.glob("*/*/*.log")}
    wait_for(lambda: all(map(gone, pids - {os.getpid()})))


@pytest.mark.slow
def test_ray_resumes_a_chain_whose_worker_is_lost(toy, script, tmp_path, cluster):
    # The method's parent process is Ray's worker, which it ends once.
    lose = "    if request.turn == 3 and not os.path.exists('lost'):\n"
    lose += "        open('lost', 'w').close()\n        os.kill(os.getppid(), 9)\n        time.sleep(600)\n"
    script(DRIFT.replace("def edit(request):\n", "def edit(request):\n" + lose))
    go = partial(run, "method:edit", data=toy, chains=["X/mixed", "R/short"])
    spread = go(out="spread", ray=cluster.address)
    assert (tmp_path / "lost").exists() and not spread.pending and not spread.failures
    assert files(spread.folder) == files(go(out="local").folder)


@pytest.mark.slow
def test_a_ray_worker_keeps_its_method_between_chains_and_then_lets_it_go(toy, tmp_path, cluster):
    import ray

    options = {"node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20, "include_dashboard": False}
    cluster.add_node(num_cpus=1, num_gpus=1, **options)  # Ray only counts the GPU
    line = 'while read path; do cd "$(dirname "$path")"; echo $$; cp input.glb output.glb; echo {} > reply.json; done'
    command = Command(["sh", "-c", line], keep_alive=True)
    with ray.init(address=cluster.address, log_to_driver=False):  # its workers outlive the run
        run(command, data=toy, out=tmp_path, chains=["X/mixed", "R/short"], ray=cluster.address, gpus=1)
        (pid,) = {int(log.read_text()) for log in tmp_path.glob("*/*/*.log")}
        wait_for(lambda: gone(pid))
