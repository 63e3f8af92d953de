"""A fault of the machine is retried, stops the scoring if it lasts, and is never scored or cached."""

import os
import signal
import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest
from toys import cli, sloppy, submit

import edithero_data
from edithero_data import EditHeroError, MachineError
from edithero_data.core import memory
from edithero_data.core.parallel import worker_count
from edithero_data.scoring import workers
from edithero_data.scoring.submission import files
from edithero_data.scoring.turn_scores import TurnScorer


@pytest.fixture
def run(toys, tmp_path, monkeypatch):
    monkeypatch.setenv("EDITHERO_CACHE", str(tmp_path / "cache"))
    return submit(toys, tmp_path / "run", sloppy)


def failing_reader(patch, path, error, times):
    """Reading `path` fails that many times. Returns the list of everything that is parsed."""
    doomed, real, parsed = path.read_bytes(), files.parse_mesh, []

    def parse(data, *arguments):
        parsed.append(bytes(data))
        if parsed[-1] == doomed and parsed.count(doomed) <= times:
            raise error
        return real(data, *arguments)

    patch.setattr(files, "parse_mesh", parse)
    return parsed


@pytest.mark.parametrize("error", [MemoryError(), MachineError("The decoder took too long.")])
def test_a_lasting_fault_stops_the_scoring_and_keeps_the_rest(toys, run, tmp_path, monkeypatch, error):
    parsed = failing_reader(monkeypatch, run / "G/toy1_s0/turn04.glb", error, times=2)
    command = "score", run, "--data", toys.folder, "--metrics", "geometry", "--out", tmp_path / "out"
    outcome = cli(*command)
    assert outcome.exit_code == 1 and "no fault of the method" in outcome.output and "G/toy1_s0" in outcome.output
    assert not (tmp_path / "out/summary.json").exists()
    before = len(parsed)
    assert "Delivered 12 of 12" in cli(*command).output
    assert len(parsed) - before == 2  # that turn and its input


def test_a_passing_fault_is_retried(toys, run, monkeypatch):
    expected = edithero_data.score(run, data=toys, metrics="geometry", cache=False)
    failing_reader(monkeypatch, run / "G/toy1_s0/turn02.glb", MemoryError(), times=1)
    assert edithero_data.score(run, data=toys, metrics="geometry").turns == expected.turns


@pytest.mark.slow
def test_a_killed_worker_is_not_a_zero(toys, run, monkeypatch):
    def fragile(real, *arguments):
        return os.kill(os.getpid(), signal.SIGKILL) if arguments[-1].id == "G/toy1_s0" else real(*arguments)

    monkeypatch.setitem(workers._TURNS_FOR_PROCESSES, "geometry", 0)
    monkeypatch.setattr(workers, "score_chain", partial(fragile, workers.score_chain))
    with pytest.raises(MachineError, match="1 of 3 chains.*G/toy1_s0.*killed"):
        edithero_data.score(run, data=toys, metrics="geometry", workers=2)


def test_outputs_with_huge_textures_take_turns_when_memory_is_short(toys, run, monkeypatch):
    inside, most, real = [], [], TurnScorer.scores

    def counted(*arguments):
        inside.append(None)
        time.sleep(0.01)
        most.append(len(inside))
        inside.pop()
        return real(*arguments)

    monkeypatch.setattr(files, "limits", SimpleNamespace(TEXTURE_PIXELS=1))
    monkeypatch.setattr(files, "_large_meshes", lambda one=threading.Semaphore(): one)  # noqa: B008
    monkeypatch.setattr(TurnScorer, "scores", counted)
    edithero_data.score(run, data=toys, metrics="geometry", workers=3)
    assert most == [1] * 12


@pytest.mark.parametrize("size", ["5GB", "-1", "nan"])
def test_a_bad_cache_size_is_refused_before_the_work(toys, run, monkeypatch, size):
    monkeypatch.setenv("EDITHERO_CACHE_GB", size)
    monkeypatch.setattr(workers, "score_chain", None)
    with pytest.raises(EditHeroError, match="EDITHERO_CACHE_GB must be a number"):
        edithero_data.score(run, data=toys)


@pytest.mark.parametrize(
    ("own", "file"), [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/a", "memory/memory.limit_in_bytes")]
)
def test_the_default_workers_fit_in_a_control_groups_memory(tmp_path, monkeypatch, own, file):
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(f"1:cpu:/\n{own}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{memory.psutil.Process().memory_info().rss + 350_000_000}\n")
    assert (worker_count(None, 100_000_000), worker_count(None), worker_count(5)) == (3, 1, 5)
