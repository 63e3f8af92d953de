"""Reruns, workers and shards never change a value."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from gltf_files import triangle_gltf
from toys import cli, noop, sloppy, submit, textured

import edithero_data
from edithero_data import EditHeroError
from edithero_data.core.cache import Cache
from edithero_data.mesh import to_glb
from edithero_data.scoring import turn_scores, workers
from edithero_data.scoring.metrics import truth
from edithero_data.scoring.submission import trees


@pytest.fixture
def run(toys, tmp_path, monkeypatch):
    monkeypatch.setenv("EDITHERO_CACHE", str(tmp_path / "cache"))
    return submit(toys, tmp_path / "run", lambda c, t: None if (c.host, t) == ("toy2", 3) else sloppy(c, t))


@pytest.fixture
def computed(monkeypatch):
    calls, real = [], turn_scores.geometry_scores
    monkeypatch.setattr(
        turn_scores,
        "geometry_scores",
        lambda true, turn, *a: calls.append((true.chain.host, turn)) or real(true, turn, *a),
    )
    return calls


def same(a, b):
    return a.turns == b.turns and a.summary == b.summary


def test_a_rerun_scores_only_what_changed(toys, run, computed):
    first = edithero_data.score(run, data=toys)
    assert len(computed) == 10
    computed.clear()
    assert same(edithero_data.score(run, data=toys), first) and not computed
    path = run / "X/toy0_s0/turn02.glb"
    before = path.stat()
    path.write_bytes(to_glb(noop(toys["X/toy0_s0"], 2)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = edithero_data.score(run, data=toys)
    assert sorted(computed) == [("toy0", 2), ("toy0", 3)]
    assert same(changed, edithero_data.score(run, data=toys, cache=False)) and not same(changed, first)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_rerun_reads_no_untouched_file(toys, run, monkeypatch, zipped):
    monkeypatch.setattr(trees, "_SETTLED", 0)
    folder = run / "X/toy0_s0"
    (folder / "turn04.glb").unlink()
    (folder / "turn04.gltf").write_text(json.dumps(triangle_gltf(image="skin.png")))

    def submission():
        return shutil.make_archive(str(run), "zip", run) if zipped else run

    first = edithero_data.score(source := submission(), data=toys, metrics="geometry")
    with monkeypatch.context() as patch:
        patch.setattr(trees.Zip if zipped else trees.Folder, "read", None)
        assert same(edithero_data.score(source, data=toys, metrics="geometry"), first)
    (folder / "skin.png").write_bytes(textured(1).base_color_texture.image.data)
    path, before = folder / "turn01.glb", (folder / "turn01.glb").stat()
    path.write_bytes(path.read_bytes()[:-4] + b"\0\0\1\0")  # the same size, with its old time put back
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = edithero_data.score(submission(), data=toys, metrics="geometry")
    assert sum(old != new for old, new in zip(first.turns["digest"], changed.turns["digest"])) == 2


def test_a_changed_side_file_is_noticed(toys, run):
    folder = run / "X/toy0_s0"
    (folder / "turn01.glb").unlink()
    (folder / "turn01.gltf").write_text(json.dumps(triangle_gltf(image="skin.png")))
    digests = set()
    for seed in (None, 1, 2):
        if seed:
            (folder / "skin.png").write_bytes(textured(seed).base_color_texture.image.data)
        row = edithero_data.score(run, data=toys, metrics="geometry", chains="X/toy0_s0").turns.to_pylist()[0]
        digests.add(row["digest"])
        assert (row["warning"] is None) == bool(seed)
    assert len(digests) == 3


def test_damaged_shared_and_trimmed_caches(toys, run, monkeypatch):
    monkeypatch.setattr(truth, "_WORTH_CACHING", 0)
    expected = edithero_data.score(run, data=toys, cache=False)
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda _: same(edithero_data.score(run, data=toys.folder), expected), range(3)))
    entries = sorted(Cache().folder.iterdir())
    for number, entry in enumerate(entries):
        data = entry.read_bytes()
        entry.write_bytes([b"", data[:-1], data[:-9] + b"123456789", entries[0].read_bytes()][number % 4])
    assert len(entries) > 6 and same(edithero_data.score(run, data=toys), expected)
    monkeypatch.setenv("EDITHERO_CACHE_GB", "0.001")
    assert same(edithero_data.score(run, data=toys), expected)
    assert 0 < sum(entry.stat().st_size for entry in Cache().folder.iterdir()) <= 1e6


def test_stored_truth_gives_the_same_scores(toys, run, tmp_path, monkeypatch):
    monkeypatch.setattr(truth, "_WORTH_CACHING", 0)
    expected = edithero_data.score(run, data=toys, metrics="geometry", cache=False)
    edithero_data.score(submit(toys, tmp_path / "noop", noop), data=toys, metrics="geometry")
    monkeypatch.setattr(truth.Truth, "_compute", None)
    assert same(edithero_data.score(run, data=toys, metrics="geometry"), expected)


def test_an_interrupted_run_keeps_finished_chains(toys, run, computed, monkeypatch):
    real = workers.score_chain

    def interrupted(*arguments):
        if arguments[-1].id == "X/toy2_s0":
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "score_chain", interrupted)
        assert cli("score", run, "--data", toys.folder, "--workers", 1).exit_code == 130
    computed.clear()
    edithero_data.score(run, data=toys)
    assert sorted(computed) == [("toy2", 1), ("toy2", 2)]


def test_workers_and_shards_agree(toys, run):
    expected = edithero_data.score(run, data=toys, workers=1, cache=False)
    assert same(edithero_data.score(run, data=toys, workers=3, cache=False), expected)
    assert same(edithero_data.score(run, data=toys, workers=9, cache=False), expected)  # three turns at a time
    for numbers in ((0, 1), (1, 2), (1, 2, 3, 4, 5)):
        shards = [edithero_data.score(run, data=toys, shard=f"{i}/{len(numbers)}") for i in numbers]
        assert same(edithero_data.merge(shards[::-1]), expected)


@pytest.mark.slow
def test_processes_agree(toys, run, monkeypatch):
    expected = edithero_data.score(run, data=toys, workers=1, cache=False)
    monkeypatch.setitem(workers._TURNS_FOR_PROCESSES, "image", 0)
    assert same(edithero_data.score(run, data=toys, workers=2, cache=False), expected)


def test_merge_refuses_gaps_overlaps_and_mixtures(toys, run, tmp_path):
    def shard(which, **options):
        return edithero_data.score(run, data=toys, shard=which, **{"metrics": "geometry", **options})

    first = shard("1/2", out=tmp_path / "a")
    for others, message in (
        ([], "Missing shards: 2/2"),
        ([first, shard("2/2")], "overlap"),
        ([shard("2/3")], "number of shards"),
        ([shard("2/2", metrics="image")], "settings, renderer"),
        ([shard("2/2", family="X")], "differ in chains"),
        ([shard(None)], "not a shard"),
    ):
        with pytest.raises(EditHeroError, match=message):
            edithero_data.merge([first, *others])
    shard("2/2", out=tmp_path / "b")
    assert "Delivered 10 of 12" in cli("merge", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "all").output
    shutil.copy(tmp_path / "a/turns.parquet", tmp_path / "b")
    with pytest.raises(EditHeroError, match="not the one that summary.json describes"):
        edithero_data.load_result(tmp_path / "b")
