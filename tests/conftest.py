"""Fixtures for every test: private caches, seeded Hypothesis, and the optional folder of real data."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from edithero_data.core.cache import cache_folder

# Tests get empty caches, but share compiled kernels.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder() / "kernels"))
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ.setdefault("HF_MODULES_CACHE", tempfile.mkdtemp(prefix="edithero-modules-"))
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["EDITHERO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and reference scores, which is not part of the repository."""
    folder = Path(os.environ.get("EDITHERO_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "sample").is_dir():
        pytest.skip("needs the external test data; set EDITHERO_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    """Three four-turn chains: add, retexture, replace, remove."""
    from toys import toy_dataset

    return toy_dataset(tmp_path_factory.mktemp("toys"))
