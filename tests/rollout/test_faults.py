"""Whose fault a failure is, stopping early, and trying again."""

import errno
import json
import os
import shutil
from functools import partial

import pytest
from rollout.toy_chains import files

import edithero_data
from edithero_data import MethodError, SetupError, TemporaryError
from edithero_data.rollout import Command, early_stop, run
from edithero_data.rollout.faults import classify, classify_exit

TRACEBACK = 'Traceback (most recent call last):\n  File "edit.py", line 1, in <module>\n    main()\n'
QUOTA = f"OSError: [Errno {errno.EDQUOT}] {os.strerror(errno.EDQUOT)}: 'output.glb'"
CAUSED = f"\n\nThe above exception was the direct cause of the following exception:\n\n{TRACEBACK}"
MISSING = "ModuleNotFoundError: No module named 'kaolin'"


@pytest.mark.parametrize(
    ("status", "output", "kind"),
    [
        (1, TRACEBACK + QUOTA, TemporaryError),
        (1, "cp: error writing 'output.glb': No space left on device", TemporaryError),
        (1, TRACEBACK + "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", TemporaryError),
        (1, TRACEBACK + "RuntimeError: CUDA error: out of memory\nFor debugging consider passing X=1", TemporaryError),
        (1, TRACEBACK + "MemoryError", TemporaryError),
        (1, TRACEBACK + "openai.RateLimitError: Error code: 429 - insufficient_quota", TemporaryError),
        (1, TRACEBACK + "urllib.error.HTTPError: HTTP Error 503: Service Unavailable", TemporaryError),
        (1, "cp: error writing 'output.glb': Disk quota exceeded\nCleaning up", TemporaryError),
        (1, TRACEBACK + QUOTA + CAUSED + "OSError: no file" + CAUSED + "RuntimeError: cannot save", TemporaryError),
        (-9, "", TemporaryError),
        (137, "Killed", TemporaryError),
        (-25, "", TemporaryError),
        (1, TRACEBACK + MISSING, SetupError),
        (1, "/envs/a/bin/python: No module named mine", SetupError),
        (1, TRACEBACK + "ImportError: libGL.so.1: cannot open shared object file", SetupError),
        (1, TRACEBACK + MISSING + "\n\nERROR conda.cli.main_run:execute(125): `conda run` failed.", SetupError),
        (1, TRACEBACK + MISSING + "\n" + TRACEBACK * 4 + "subprocess.CalledProcessError: Command", SetupError),
        (1, TRACEBACK + "RuntimeError: Failed to import a.b because of:\nNo module named 'flash_attn'", SetupError),
        (127, "run.sh: 3: blender: not found", SetupError),
        (1, TRACEBACK + "openai.AuthenticationError: Error code: 401", SetupError),
        (1, TRACEBACK + "KeyError: 'ConnectionError'", MethodError),
        (1, TRACEBACK + MISSING + "\n" + TRACEBACK + "IndexError: list index out of range", MethodError),
        (-11, TRACEBACK + MISSING + "\nSampling", MethodError),
        (1, TRACEBACK + QUOTA + "\nRetrying\n" + TRACEBACK + "KeyError: 1" + CAUSED + "ValueError: 2", MethodError),
        (2, "Out of memory, so the batch is halved\nThe mesh has no surface", MethodError),
        (1, "", MethodError),
    ],
)
def test_the_end_of_a_process_is_charged_to_whoever_caused_it(status, output, kind):
    assert type(classify_exit(status, output.encode())) is kind


def test_an_exception_is_charged_to_whoever_caused_it():
    wrapped = RuntimeError("could not save")
    wrapped.__cause__ = ValueError("no file")
    wrapped.__cause__.__cause__ = OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
    errors = [wrapped, MemoryError(), ModuleNotFoundError("No module named 'kaolin'"), FileNotFoundError(2, "No")]
    assert [type(classify(error)) for error in errors] == [TemporaryError, TemporaryError, SetupError, MethodError]


@pytest.mark.parametrize(("message", "status"), [(QUOTA, 1), (QUOTA, 0), (MISSING, 1)])
def test_a_command_goes_on_once_the_machine_is_put_right(toy, tmp_path, monkeypatch, message, status):
    line = f'if [ "$2" = 2 ] && [ -n "$TROUBLE" ]; then echo "$TROUBLE"; exit {status}; fi; cp "$0" "$1"'
    command = Command(["sh", "-c", line, "{mesh}", "{output}", "{turn}"])
    go = partial(run, command, data=toy, out=tmp_path, chains="R/short", retries=0)
    monkeypatch.setenv("TROUBLE", message)
    if message == MISSING:
        with pytest.raises(SetupError, match="kaolin"):
            go()
    else:
        assert "quota" in go().pending["R/short"]
    assert json.loads((tmp_path / "run.json").read_text())["failures"] == {}
    monkeypatch.delenv("TROUBLE")
    record = go().record
    assert (record["pending"], record["failures"], record["retried"], record["cost"]["retries"]) == ([], {}, {}, 1)


@pytest.mark.parametrize("written", [None, b"glTF"])
def test_a_failure_on_a_full_disk_is_the_machines_whatever_the_method_says(toy, monkeypatch, written):
    def method(request):
        if written is None:
            raise RuntimeError("unexpected pos 64 vs 0")  # as torch.save words it
        request.output.write_bytes(written)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert run(method, data=toy, chains="R/short", retries=0).failures
    monkeypatch.setattr(os, "fsync", full)
    result = run(method, data=toy, chains="R/short", retries=0)
    assert not result.failures and os.strerror(errno.ENOSPC) in result.pending["R/short"]


@pytest.mark.parametrize("cured", [False, True])
def test_chains_that_fail_alike_stop_the_run_once(toy, tmp_path, monkeypatch, cured):
    monkeypatch.setattr(early_stop, "ALIKE", 2)

    def method(request):
        return request.mesh if os.environ.get("CURED") else open(request.folder / "preset.ply")  # noqa: SIM115

    with pytest.raises(SetupError, match="failed alike at turn 1.*preset.ply"):
        run(method, data=toy, out=tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    assert (len(record["pending"]), record["failures"], len(record["retried"])) == (3, {}, 2)
    monkeypatch.setenv("CURED", "1" if cured else "")
    result = run(method, data=toy, out=tmp_path, chains=["X/mixed", "R/short"] if cured else None)
    assert not result.pending and len(result.failures) == (0 if cured else 3)


def test_different_failures_go_on_but_a_lasting_outage_stops_the_run(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(early_stop, "ALIKE", 2)
    errors = [KeyError(), ValueError(), ValueError(), ConnectionError(), ConnectionError(), ConnectionError()]

    def method(request):
        raise errors.pop(0)

    assert len(run(method, data=toy).failures) == 3
    with pytest.raises(SetupError, match="2 chains in a row"):
        run(method, data=toy, retries=0)
    assert len(errors) == 1


def test_a_method_that_delivered_nothing_may_be_mended_in_place(toy, tmp_path):
    go = partial(run, data=toy, out=tmp_path, chains="R/short")
    assert go(lambda request: 1 / 0).failures
    result = go(lambda request: request.mesh)
    assert not result.failures and not result.record["retried"] and len(files(tmp_path)) == 2


@pytest.mark.parametrize("memory_lost", [False, True])
def test_retry_failed_goes_on_from_the_failed_turn_and_is_recorded(toy, tmp_path, monkeypatch, memory_lost):
    turns = []

    def method(request):
        turns.append(request.turn)
        request.usage.input_tokens += 10
        assert len(list(request.memory.iterdir())) == request.turn - 1
        (request.memory / str(request.turn)).touch()
        return 1 / 0 if request.turn == 3 and not os.environ.get("CURED") else request.mesh

    go = partial(run, method, data=toy, out=tmp_path, chains="X/mixed")
    failure = go().failures["X/mixed"]
    monkeypatch.setenv("CURED", "1")
    assert go().failures and turns == [1, 2, 3]
    if memory_lost:  # as in a run of the first release
        shutil.rmtree(tmp_path / ".work")
    result = go(retry_failed=True)
    assert turns[3:] == ([1, 2, 3, 4] if memory_lost else [3, 4]) and not (tmp_path / ".work").exists()
    assert not result.failures and result.record["retried"] == {"X/mixed": [failure]}
    assert result.record["cost"]["input_tokens"] == 10 * len(turns) and result.record["cost"]["edits"] == 4
    assert edithero_data.score(result, data=toy, chains="X/mixed", metrics="geometry").summary["means"]["CC_0"] == 1


def test_the_tokens_of_abandoned_attempts_count(toy, tmp_path):
    faults = [TemporaryError("busy"), KeyboardInterrupt(), SetupError("no key")]

    def method(request):
        request.usage.output_tokens += 7
        if faults:
            raise faults.pop()
        return request.mesh

    go = partial(run, method, data=toy, out=tmp_path, chains="R/short")
    for kind in (SetupError, KeyboardInterrupt):
        with pytest.raises(kind):
            go()
    assert go().record["cost"]["output_tokens"] == 7 * 5
