import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation
from toys import block, cli, soup, textured, toy_chain, toy_dataset

import edithero_data
from edithero_data import EditHeroError
from edithero_data.dataset.chain import make_chain
from edithero_data.dataset.records import Part, Render
from edithero_data.dataset.splits import KnownShapes, shape_signature
from edithero_data.dataset.storage import shards
from edithero_data.dataset.storage.schema import SPLITS
from edithero_data.dataset.writing import merge
from edithero_data.dataset.writing.writer import DatasetWriter, dataset_files
from edithero_data.mesh import read_mesh


def write(folder, *batches, origin="built", **options):
    writer = DatasetWriter(folder, origin, **options)
    for number, batch in enumerate(batches):
        writer.stage(str(number), *batch)
    return writer.commit()


def card(data):
    return (data.folder / "README.md").read_text("utf-8")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_stored_chain_comes_back_whole(tmp_path):
    chain, parts = toy_chain("a", 0)
    renders = [
        Render(turn, view, b"image%d" % view, b"mask" if turn else None, "r") for turn in (0, 1) for view in (0, 1)
    ]
    data = pickle.loads(pickle.dumps(write(tmp_path, (chain, parts, renders))))
    stored = pickle.loads(pickle.dumps(data[chain.id]))
    assert (stored.hash, stored.log, stored.turns, stored.camera) == (chain.hash, chain.log, chain.turns, chain.camera)
    assert [state.to_glb() for state in stored.states()] == [state.to_glb() for state in chain.states()]
    assert list(stored.state(1).slots) == ["slab", "tower0", "tower1", "tower2"]
    assert set(stored.state(4).to_trimesh().graph.nodes_geometry) == {"slab", "tower0", "tower1"}
    assert data.renders(chain.id, 0, "r") + data.renders(chain.id, 1, "r") == renders
    assert replace(data.parts[parts[0].id], thumbnail=None) == parts[0]


def test_the_chain_hash_covers_what_scores_depend_on():
    chain, _ = toy_chain("a", 0)
    first, *rest = chain.turns
    edits = [{"instruction": "x"}, {"slots": ("slab",)}, {"op": "replace"}, {"state_hash": "x"}]
    others = [replace(chain, turns=(replace(first, **edit), *rest)) for edit in edits]
    others += [replace(chain, camera=replace(chain.camera, start_az=1)), replace(chain, start_hash="x")]
    assert len({other.hash for other in [chain, *others]}) == 7
    assert replace(chain, reviewed=True, license="x").hash == chain.hash


def test_opening_reads_no_mesh_and_a_state_only_its_own_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "GROUP_BYTES", 1)
    monkeypatch.setattr(shards, "SHARD_BYTES", 1)
    data = toy_dataset(tmp_path)
    state = data["X/toy0_s0"].state(1)
    needed = {change.part for change in state.slots.values()}
    expected = state.to_glb()
    for row in data.parts.index.to_pylist():
        if row["id"] not in needed:
            (tmp_path / row["shard"]).unlink()
    chain = edithero_data.load(tmp_path)["X/toy0_s0"]
    assert chain.state(1).to_glb() == expected
    with pytest.raises(EditHeroError, match="parts/test-.* is missing"):
        chain.state(3).to_glb()


def test_export_and_verify(tmp_path):
    data = toy_dataset(tmp_path / "data")
    assert "15 states" in cli("export", "--data", data.folder, "--out", tmp_path / "states").output
    for state in data["G/toy1_s0"].states():
        exported = read_mesh(tmp_path / f"states/G/toy1_s0/turn{state.turn:02}.glb")
        assert [(n.name, n.digest) for n in exported.nodes] == [(n.name, n.digest) for n in state.mesh.nodes]
    assert cli("export", "--data", data.folder, "--out", tmp_path).exit_code == 1
    assert "All 15 states of 3 chains" in cli("verify", data.folder).output
    for file in dataset_files(data):
        whole = (data.folder / file).read_bytes()
        (data.folder / file).write_bytes(whole[:60] + bytes([whole[60] ^ 1]) + whole[61:])
        outcome = cli("verify", data.folder)
        assert outcome.exit_code == 1 and file in outcome.output
        (data.folder / file).write_bytes(whole)


def test_verify_notices_a_log_that_does_not_give_the_hashed_states(tmp_path):
    chain, parts = toy_chain("a", 0)
    wrong = replace(chain, log=(*chain.log[:3], replace(chain.log[3], pose=None), *chain.log[4:]))
    assert edithero_data.verify(write(tmp_path, (wrong, parts))).problems == [
        "X/a_s0, turn 1: the rebuilt state does not match its hash"
    ]


def test_a_failed_commit_changes_nothing_and_resumes_to_the_same_bytes(tmp_path, monkeypatch):
    first, second = toy_chain("a", 0), toy_chain("b", 1)
    for name in ("calm", "troubled"):
        write(tmp_path / name, first)
    write(tmp_path / "calm", second)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(merge, "_write_renders", lambda output, *_: output.finish() and tmp_path.write_text("a folder"))
        write(tmp_path / "troubled", second)
    assert edithero_data.load(tmp_path / "troubled").ids() == ["X/a_s0"]
    assert edithero_data.verify(tmp_path / "troubled").ok
    resumed = DatasetWriter(tmp_path / "troubled", "built")
    assert resumed.has("0")
    resumed.commit()
    assert contents(tmp_path / "troubled") == contents(tmp_path / "calm")


def test_stored_data_is_not_replaced_by_accident(tmp_path):
    write(tmp_path / "data", toy_chain("a", 0))
    (tmp_path / "data/notes.txt").write_text("mine")
    with pytest.raises(EditHeroError, match="already has a different chain X/a_s0"):
        write(tmp_path / "data", toy_chain("a", 1))
    for origin in ("starter", "official"):
        with pytest.raises(EditHeroError, match="holds built data"):
            DatasetWriter(tmp_path / "data", origin)
    with pytest.raises(EditHeroError, match="not a dataset folder"):
        DatasetWriter(tmp_path, "built")
    assert write(tmp_path / "data", toy_chain("a", 1), replace=True)["X/a_s0"].hash == toy_chain("a", 1)[0].hash
    assert (tmp_path / "data/notes.txt").read_text() == "mine"


def test_an_import_replaces_a_starter_set(tmp_path):
    write(tmp_path, toy_chain("a", 0), origin="starter")
    data = write(tmp_path, toy_chain("b", 1), origin="official")
    assert (data.origin, data.ids()) == ("official", ["X/b_s0"])
    assert {name for name in contents(tmp_path) if name.endswith(".parquet")} == set(dataset_files(data))


def test_splits_hold_out_sources_twins_and_unknowns(tmp_path):
    chain, parts = toy_chain("a", 0)
    slab = chain.state(0).mesh.nodes[0]  # posed
    library = {
        "sibling": Part.of(block(size=(1, 2, 9)), source="a"),
        "twin": Part.of(block(size=3 * (slab.bounds[1] - slab.bounds[0])[::-1], material=textured(9)), source="c"),
        "unknown": Part.of(block(size=(1, 3, 9))),
        "free": Part.of(block(size=(1, 4, 9)), source="b"),
    }

    def splits(data):
        by_id = dict(zip(data.parts.index["id"].to_pylist(), data.parts.index["split"].to_pylist()))
        assert all(data.parts[part.id].glb == part.glb for part in library.values())
        return {name for name, part in library.items() if by_id[part.id] == "train"}

    assert splits(write(tmp_path, (None, library.values()))) == {"sibling", "twin", "free"}
    assert splits(write(tmp_path, (chain, parts))) == {"free"}
    assert splits(write(tmp_path, toy_chain("b", 1))) == set()
    with pytest.raises(EditHeroError, match="would leak test data"):
        write(tmp_path, toy_chain("copy", 1, split="train"))


def test_validation_is_held_out_by_host(tmp_path):
    chains = [toy_chain(split, seed, split=split) for seed, split in enumerate(SPLITS)]
    data = write(tmp_path, *chains)
    stored = {row["id"]: row["split"] for row in data.parts.index.to_pylist()}
    for chain, parts in chains:
        assert data.ids(chain.split) == [chain.id] and {stored[part.id] for part in parts} == {chain.split}
    assert "| | test | validation | train |\n|---|--:|--:|--:|\n| Chains | 1 | 1 | 1 |\n" in card(data)
    assert "5 states" in cli("export", "--data", tmp_path, "--split", "validation", "--out", tmp_path / "out").output
    for job, (host, seed, split, leaked) in enumerate(
        [("validation", 7, "train", "validation"), ("test", 7, "validation", "test"), ("x", 0, "validation", "test")]
    ):
        with pytest.raises(EditHeroError, match=f"The {split} chain .* would leak {leaked} data"):
            write(tmp_path, toy_chain(host, seed, split=split, family="G"), job=job)


def test_two_writers_with_one_job_take_turns(tmp_path):
    def work(_):
        with DatasetWriter(tmp_path / "data", "built") as writer:
            if fresh := writer.existing() is None:
                pickle.loads(pickle.dumps(writer)).stage("a", *toy_chain("a", 0))
            return fresh, writer.commit().ids()

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(work, range(3))) == [(False, ["X/a_s0"])] * 2 + [(True, ["X/a_s0"])]


@given(st.integers(0, 10_000))
def test_shapes_match_up_to_pose_and_order(seed):
    random = np.random.default_rng(seed)
    triangles = random.normal(size=(20, 3, 3))
    turn = Rotation.from_quat(random.normal(size=4)).as_matrix() * random.choice([-5, 0.2])
    known = KnownShapes([shape_signature(soup(triangles).nodes[0])])
    assert shape_signature(soup(random.permutation(triangles) @ turn + 30).nodes[0]) in known
    assert shape_signature(soup(triangles * (1, 1, 3)).nodes[0]) not in known


@pytest.mark.parametrize("id", ["../x", "/x", "a//b", "a\\b", "C:x", "a/..", ""])
def test_an_id_cannot_leave_a_folder(id):
    with pytest.raises(EditHeroError, match="cannot be a chain id"):
        make_chain(id=id, turns=[], log=[])


def test_errors_say_what_to_do(toys, tmp_path):
    with pytest.raises(EditHeroError, match="edithero demo"):
        edithero_data.load(tmp_path)
    with pytest.raises(EditHeroError, match="turns 0 to 4, not 5"):
        toys["G/toy1_s0"].state(5)
    with pytest.raises(EditHeroError, match="Choose from: A, M"):
        toys.select(family="Q")
    assert toys.select(family="geometry") == toys.select(family="g") == ["G/toy1_s0"]
    (tmp_path / "edithero.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(EditHeroError, match="Upgrade edithero"):
        edithero_data.load(tmp_path)
