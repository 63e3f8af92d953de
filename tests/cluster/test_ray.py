"""A real two-node Ray cluster on loopback."""

import os
import signal
from functools import partial

import pytest
from toys import sloppy, submit, toy_dataset

import edithero_data
from edithero_data.core.parallel import map_jobs
from edithero_data.scoring import workers
from edithero_data.sources.starter import write_models


@pytest.mark.slow
def test_a_cluster_that_loses_a_node_gives_the_same_rows(cluster, tmp_path, monkeypatch):
    data = toy_dataset(tmp_path / "data", 8)
    run = submit(data, tmp_path / "run", sloppy)
    expected = edithero_data.score(run, data=data, workers=1, cache=False)
    (second,) = cluster.worker_nodes
    raylet, doomed = second.all_processes["raylet"][0].process.pid, second.node_id

    def sabotaged(real, *arguments):
        import time

        import ray

        if ray.get_runtime_context().get_node_id() == doomed:
            (tmp_path / "lost").touch()
            os.kill(raylet, signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        for _ in range(600):  # the first node must not finish everything before the second gets a chain
            if (tmp_path / "lost").exists():
                break
            time.sleep(0.1)
        return real(*arguments)

    monkeypatch.setattr(workers, "score_chain", partial(sabotaged, workers.score_chain))
    result = edithero_data.score(run, data=data, ray=cluster.address, cache=False)
    assert (tmp_path / "lost").exists()
    assert result.turns == expected.turns and result.summary == expected.summary
    with pytest.raises(edithero_data.EditHeroError, match="too few"):
        edithero_data.score(run, data=data, ray=cluster.address, gpus=64)


@pytest.mark.slow
def test_a_worker_that_holds_a_gpu_serves_many_jobs(cluster):
    """Or each chain would load the perceptual models anew. Ray only counts the GPU, so none is needed."""
    options = {"node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20, "include_dashboard": False}
    cluster.add_node(num_cpus=1, num_gpus=1, **options)
    processes = dict(map_jobs(lambda _: os.getpid(), range(4), ray=cluster.address, gpus=1))
    assert len(processes) == 4 and len(set(processes.values())) == 1


@pytest.mark.slow
def test_building_and_running_on_the_cluster_equal_local_ones(cluster, tmp_path):
    write_models(tmp_path / "models")
    files = []
    for name, ray in (("local", None), ("remote", cluster.address)):
        options = {"chains": 2, "turns": (3, 4), "retrieval": "words", "renders": False, "ray": ray}
        data = edithero_data.build(tmp_path / "models", tmp_path / name, **options).dataset
        edithero_data.rollout.run("oracle", data=data, out=tmp_path / name / "run", ray=ray)
        meshes = [path.read_bytes() for path in sorted((tmp_path / name / "run").rglob("*.glb"))]
        files.append(([chain.hash for chain in data], meshes))
    assert files[0] == files[1] and len(files[0][1]) >= 6
