"""A second process compiles kernels, but only when this one has to."""

import subprocess
import sys

import numba
import psutil
import pytest

from edithero_data.scoring import warm_up


@pytest.fixture
def started(monkeypatch):
    """The processes that were started since; each would wait for a minute."""
    monkeypatch.setattr(warm_up, "_PROGRAM", "import time; time.sleep(60)")
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


def compile_something():
    return numba.njit(lambda: 1)()


def test_one_process_starts_at_the_first_compilation_and_ends_with_the_block(started):
    with pytest.raises(KeyboardInterrupt), warm_up.compiling_ahead(2), warm_up.compiling_ahead(2):
        assert not started()
        compile_something(), compile_something()
        assert len(started()) == 1
        raise KeyboardInterrupt
    compile_something()
    assert not started()


def test_one_worker_means_one_process(started):
    with warm_up.compiling_ahead(1):
        compile_something()
        assert not started()


@pytest.mark.slow
def test_the_other_process_scores_its_toy(tmp_path):
    subprocess.run([sys.executable, "-c", warm_up._PROGRAM, *sys.path], cwd=tmp_path, check=True)
