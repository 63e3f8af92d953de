import pytest
from engine.toys import write_models

from edithero_data.engine.build import build


@pytest.fixture(scope="session")
def toy_models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def built(toy_models, tmp_path_factory):
    """The summary of a build that tries every recipe once on both test hosts. Do not write to its dataset."""
    return build(
        toy_models,
        tmp_path_factory.mktemp("built"),
        chains=12,
        turns=(3, 8),
        retrieval="words",
        renders=False,
        workers=1,
    )
