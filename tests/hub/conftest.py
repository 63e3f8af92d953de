import pytest
from hub.server import Hub
from sources.synthetic import pack, write_release

from edithero_data.sources.official import import_release


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path)
    yield hub
    hub.close()


@pytest.fixture(scope="session")
def packed(tmp_path_factory):
    return pack(write_release(tmp_path_factory.mktemp("release")))


@pytest.fixture(scope="session")
def local(packed, tmp_path_factory):
    """The same release, imported from its folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_MODULES_CACHE", str(tmp_path_factory.mktemp("modules")))
        return import_release(packed, tmp_path_factory.mktemp("dataset")).dataset
