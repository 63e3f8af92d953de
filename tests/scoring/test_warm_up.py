"""A second process compiles kernels, but only during the first run."""

import subprocess
import sys

import psutil
import pytest

from edithero_data.core import jit
from edithero_data.scoring import warm_up


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The processes that were started since; each would wait for a minute."""
    monkeypatch.setattr(warm_up, "_PROGRAM", "import time; time.sleep(60)")
    monkeypatch.setattr(jit, "_FOLDER", tmp_path / "kernels")
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


def test_one_process_starts_on_the_first_run_and_ends_with_the_block(started):
    with pytest.raises(KeyboardInterrupt), warm_up.compiling_ahead(2), warm_up.compiling_ahead(2):
        assert len(started()) == 1
        raise KeyboardInterrupt
    with warm_up.compiling_ahead(2):
        assert not started()


def test_none_starts_for_one_worker_or_where_kernels_cannot_be_stored(started, tmp_path):
    with warm_up.compiling_ahead(1):
        assert not started()
    (tmp_path / "kernels").touch()
    with warm_up.compiling_ahead(2):
        assert not started()


@pytest.mark.slow
def test_the_other_process_scores_its_toy(tmp_path):
    subprocess.run([sys.executable, "-c", warm_up._PROGRAM, *sys.path], cwd=tmp_path, check=True)
