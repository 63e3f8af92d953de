"""Full disks, interrupts, read-only folders and odd paths, through the real command in its own process."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from toys import cli, sloppy, submit, toy_dataset

import edithero_data
from edithero_data.core import cache

COMMAND = [sys.executable, "-m", "edithero_data"]


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def test_paths_with_spaces_and_other_scripts(tmp_path):
    home = tmp_path / "мои данные [1] 数据 é%20"
    data = toy_dataset(home / "набор", 1)
    for arguments in (
        ("export", "--out", home / "真 states"),
        ("check", home / "真 states"),
        ("run", "noop", "--out", home / "运行"),
        ("score", home / "运行", "--out", home / "結果 a"),
        ("report", home / "結果 a", "--out", home / "отчёт.html"),
        ("verify",),
    ):
        assert cli(*arguments, "--data", data.folder).exit_code == 0, arguments
    assert edithero_data.load_result(home / "結果 a").name == "noop" and (home / "отчёт.html").stat().st_size


def test_a_full_disk_names_the_file_and_keeps_the_earlier_result(toys, tmp_path):
    run, out = submit(toys, tmp_path / "run", sloppy), tmp_path / "result"
    earlier = edithero_data.score(run, data=toys, metrics="geometry", family="G", out=out)

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = command("score", run, "--data", toys.folder, "--metrics", "geometry", "--out", out, preexec_fn=no_room)
    assert done.returncode == 1 and done.stderr.strip().endswith("turns.parquet: File too large.")
    assert edithero_data.load_result(out).turns == earlier.turns and not list(out.glob(".*.tmp"))


@pytest.mark.slow
def test_ctrl_c_stops_quickly_and_leaves_no_process(toys, tmp_path):
    import psutil

    run = submit(toys, tmp_path / "run", sloppy)
    script = (
        "import pathlib, time; from edithero_data.scoring import workers; from edithero_data.cli import main\n"
        "workers._TURNS_FOR_PROCESSES['geometry'] = 0\n"
        f"workers.score_chain = lambda *_: pathlib.Path({str(tmp_path / 'busy')!r}).touch() or time.sleep(600)\n"
        "main()"
    )
    arguments = ["score", run, "--data", toys.folder, "--metrics", "geometry", "--workers", "2"]
    process = subprocess.Popen(
        [sys.executable, "-c", script, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (tmp_path / "busy").exists() and process.poll() is None:
        time.sleep(0.05)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Interrupted" in errors and "Traceback" not in errors
    psutil.wait_procs(children, timeout=5)
    assert children and not [c for c in children if c.is_running() and c.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.skipif(shutil.which("bwrap") is None, reason="needs bubblewrap to make the file system read-only")
@pytest.mark.slow
def test_a_read_only_install_home_and_dataset_with_no_network(toys, tmp_path):
    run = submit(toys, tmp_path / "run", sloppy)
    (tmp_path / "tmp").mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), "TMPDIR": str(tmp_path / "tmp")}
    jail = [
        "bwrap",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--bind",
        tmp_path / "tmp",
        tmp_path / "tmp",
        "--unshare-net",
    ]
    if subprocess.run([*jail, "true"], capture_output=True).returncode:
        pytest.skip("bubblewrap cannot make namespaces here")
    arguments = ["score", run, "--data", toys.folder, "--metrics", "geometry", "--out", tmp_path / "tmp/out"]
    done = subprocess.run([*jail, *COMMAND, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (
        edithero_data.load_result(tmp_path / "tmp/out").turns
        == edithero_data.score(run, data=toys, metrics="geometry").turns
    )


def test_a_cache_that_cannot_be_written_costs_only_time(toys, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EDITHERO_CACHE", str(tmp_path / "file/cache"))
    monkeypatch.setattr(cache.tempfile, "tempdir", str(tmp_path))
    assert cache.cache_folder().parent == tmp_path
    blocked = cache.Cache(tmp_path / "file/entries")
    blocked.put("key", b"value")
    assert blocked.get("key") is None
