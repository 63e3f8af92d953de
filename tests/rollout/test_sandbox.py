"""Each test also runs its code unsealed, to show that it is the sandbox that stops it."""

import socket
import venv

import psutil
import pytest

from edithero_data import EditHeroError
from edithero_data.rollout.agent import quotas
from edithero_data.rollout.agent.sandbox import Sandbox


@pytest.fixture(scope="module")
def boxes(bubblewrap):
    return Sandbox(None, 1, [], sealed=True), Sandbox(None, 1, [], sealed=False)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


def statuses(boxes, code, folder):
    return [box.run(code, folder, 60)[0] for box in boxes]


def test_code_cannot_read_the_dataset_or_write_outside(boxes, folder, toy):
    assert statuses(boxes, f"open({str(toy.folder / 'edithero.json')!r}).read()", folder) == [1, 0]
    assert statuses(boxes, "open('../escaped', 'w')", folder) == [1, 0]
    assert statuses(boxes, "import numpy, trimesh; open('mine', 'w')", folder) == [0, 0]


def test_code_cannot_connect(boxes, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()}, 5)"
        assert statuses(boxes, code, folder) == [1, 0]


def test_code_sees_none_of_the_runners_variables(boxes, folder, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "dummy-key")
    status, output, _ = boxes[0].run("import os; print(os.environ)", folder, 60)
    assert status == 0 and "OMP_NUM_THREADS" in output and "TEST_KEY" not in output


def test_a_dataset_among_the_interpreters_files_is_hidden(bubblewrap, folder, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (tmp_path / "env/lib/data").mkdir()
    for name in ("lib/data/answer", "notes"):
        (tmp_path / "env" / name).write_text("secret")
    boxes = [Sandbox(str(tmp_path / "env/bin/python"), 1, [tmp_path / "env/lib/data"], sealed) for sealed in (1, 0)]
    for name in ("lib/data/answer", "notes"):
        assert statuses(boxes, f"open({str(tmp_path / 'env' / name)!r})", folder) == [1, 0]


def test_memory_and_time_are_limited(boxes, folder):
    assert "MemoryError" in boxes[0].run("bytes(2 << 30)", folder, 60)[1]
    before = set(psutil.Process().children(recursive=True))
    assert boxes[0].run("import time; time.sleep(600)", folder, 0.3)[0] is None
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize(
    "opening",
    ["open(f'{n}.bin', 'wb')", "open(f'/tmp/{n}.bin', 'wb')", "tempfile.TemporaryFile()"],
    ids=["folder", "tmp", "unlinked"],
)
def test_all_files_together_are_limited(boxes, folder, monkeypatch, opening):
    monkeypatch.setattr(quotas, "DISK_BYTES", 8 << 20)
    (folder / "input.glb").write_bytes(b"kept")
    code = (
        f"import tempfile, time\nfiles = [{opening} for n in range(6)]\nfor file in files: file.write(bytes(2 << 20))\n"
    )
    ran = boxes[0].run(code + "time.sleep(600)", folder, 60)
    assert ran.status is None and "more than 8 MB" in ran.stopped
    assert sum(path.stat().st_size for path in folder.parent.rglob("*")) <= 8 << 20
    assert boxes[0].run("open('input.glb').read()", folder, 60).status == 0


def test_files_count_across_calls(boxes, folder, monkeypatch):
    monkeypatch.setattr(quotas, "DISK_BYTES", 8 << 20)
    assert [boxes[0].run(f"open('{n}', 'wb').write(bytes(5 << 20))", folder, 60).status for n in "ab"] == [0, None]


def test_processes_are_limited_even_for_root(boxes, folder, monkeypatch):
    monkeypatch.setattr(quotas, "PROCESSES", 8)
    code = "import subprocess\nfor child in [subprocess.Popen(['sleep', '600']) for _ in range(12)]: child.wait()"
    before = set(psutil.Process().children(recursive=True))
    assert all("more than 8 processes" in box.run(code, folder, 60).stopped for box in boxes)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_apparmor_is_named_with_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted'; exit 1"
    )
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EditHeroError, match="AppArmor.*bwrap-userns-restrict"):
        Sandbox(None, 1, [], sealed=True)
