import shutil

import pytest
from sources.synthetic import write_release

from edithero_data.sources.official import import_release


@pytest.fixture(scope="module", autouse=True)
def _private_module_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_MODULES_CACHE", str(tmp_path_factory.mktemp("modules")))
        yield


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def imported(original, tmp_path_factory):
    return import_release(original, tmp_path_factory.mktemp("dataset"))


@pytest.fixture
def release(original, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(original, tmp_path / "release")
