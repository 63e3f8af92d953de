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
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"  # huggingface_hub 2 overflows on the huge values that some mirrors set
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


@pytest.fixture
def cluster(monkeypatch):
    """Two Ray nodes on loopback."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every node on 127.0.0.1
    pytest.importorskip("ray")
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Ray's dashboard process asks cloud metadata addresses where it is, even with statistics off. Tests stay local.
    monkeypatch.setattr(Node, "start_api_server", lambda *arguments, **options: None)
    nodes = Cluster()
    options = {
        "num_cpus": 1,
        "node_ip_address": "127.0.0.1",
        "object_store_memory": 80 << 20,
        "include_dashboard": False,
    }
    nodes.add_node(**options)
    nodes.add_node(**options)
    yield nodes
    nodes.shutdown()
