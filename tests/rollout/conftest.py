import shutil
import subprocess

import pytest
from rollout.toy_chains import write_dataset

from edithero_data.rollout import runner


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("toy") / "data")


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(runner, "FIRST_PAUSE", 0.001)


@pytest.fixture(scope="session")
def bubblewrap():
    probe = ["bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    if not shutil.which("bwrap") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs bubblewrap and user namespaces")
