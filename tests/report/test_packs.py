import hashlib
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from toys import cli, oracle, sloppy, submit, toy_dataset

from edithero_data import EditHeroError, pack, score, to_glb, verify_pack
from edithero_data.mesh import Image, Material, Mesh, Texture
from edithero_data.report.boards import boards, tagged
from edithero_data.report.contents import load_contents

CHAIN = "X/toy0_s0"
MESH = f"outputs/{CHAIN}/turn01.glb"


def telling(chain, turn):
    """Its third turn is missing, and its author's name is in the nodes, the materials and a texture."""
    notes, data = PIL.PngImagePlugin.PngInfo(), io.BytesIO()
    notes.add_text("File", "/home/alice/scene.blend")
    PIL.Image.fromarray(np.full((2, 2, 3), 90, np.uint8)).save(data, "PNG", pnginfo=notes)
    material = Material(metallic=0, name="alice", base_color_texture=Texture(Image(data.getvalue())))
    first, *rest = sloppy(chain, turn).nodes
    first = replace(first, name="/home/alice/slab.obj", primitives=(replace(first.primitives[0], material=material),))
    return Mesh((first, *rest)) if turn != 3 else None


@pytest.fixture(scope="module")
def packed(scene, tmp_path_factory):
    root = tmp_path_factory.mktemp("alice")
    run = {
        "method": "/home/alice/edit.py:run",
        "seed": 4,
        "privileged": ["operation"],
        "settings": {"command": "python /home/alice/edit.py"},
        "failures": {CHAIN: {"turn": 3, "reason": 'File "/home/alice/edit.py", line 1'}},
        "owner": "alice",
    }
    (submit([scene.data[CHAIN]], root / "run", telling) / "run.json").write_text(json.dumps(run))
    (root / "alice.txt").write_text(CHAIN)
    score(root / "run", data=scene.data, subset=root / "alice.txt", out=root / "result", workers=1)
    options = "--training-data", "None", "--keeps-state", "--link", "https://example.org/x"
    assert cli("pack", root / "result", "--out", root / "mine.zip", *options).exit_code == 0
    return root / "mine.zip"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(files, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def test_an_honest_pack_verifies_and_names_nobody(scene, packed):
    assert "is verified" in cli("verify", packed, "--data", scene.root / "data").output
    files = members(packed)
    rows = json.dumps(pq.read_table(pa.BufferReader(files["result/turns.parquet"])).to_pylist()).encode()
    assert not any(word in data for data in (*files.values(), rows) for word in (b"alice", bytes(scene.root.parent)))
    assert json.loads(files["pack.json"]) == {
        "format": 1, "name": "edit.py:run", "link": "https://example.org/x", "training_data": "None",
        "privileges": ["operation"], "keeps_state": True,
    }  # fmt: skip


def test_the_hub_reads_the_results_file(packed):
    parse = getattr(pytest.importorskip("huggingface_hub"), "parse_eval_result_entries", None) or pytest.skip(
        "old client"
    )
    files = members(packed)
    first = parse(yaml.safe_load(files[".eval_results/edithero.yaml"]))[0]
    assert first.task_id == "edithero-2_self-rollout_custom_strict_overall"
    assert first.value == pytest.approx(json.loads(files["result/summary.json"])["strict"]["overall"], abs=1e-6)


def change_json(files, name, change):
    value = json.loads(files[name])
    change(value)
    files[name] = json.dumps(value).encode()


def raise_a_row(files):
    turns, sink = pq.read_table(pa.BufferReader(files["result/turns.parquet"])), io.BytesIO()
    pq.write_table(
        turns.set_column(turns.column_names.index("strict_overall"), "strict_overall", pa.array([1.0] * 4)), sink
    )
    files["result/turns.parquet"] = sink.getvalue()
    change_json(
        files, "result/summary.json", lambda s: s.update(turns_sha256=hashlib.sha256(sink.getvalue()).hexdigest())
    )


CHANGES = {
    "turn01.glb is not the mesh that was scored": lambda files: files.update({MESH: files[MESH.replace("01", "02")]}),
    "turn01.glb is missing": lambda files: files.pop(MESH),
    "strict, overall: the pack says 0.990000": lambda files: change_json(
        files, "result/summary.json", lambda summary: summary["strict"].update(overall=0.99)
    ),
    "X/toy0_s0 turn 3, strict_overall: the pack says 1.000000, but scoring gives 0.000000": raise_a_row,
    "not the subset mini": lambda files: change_json(files, "result/summary.json", lambda s: s.update(subset="mini")),
    "other privileges": lambda files: change_json(files, "pack.json", lambda record: record.update(privileges=[])),
    "edithero.yaml does not give": lambda files: files.update({".eval_results/edithero.yaml": b"- value: 1"}),
}


@pytest.mark.parametrize("words", CHANGES)
def test_a_change_is_caught_and_named(scene, packed, tmp_path, words):
    CHANGES[words](files := members(packed))
    found = verify_pack(repacked(files, tmp_path / "changed.zip"), data=scene.data, workers=1)
    assert not found.ok and any(words in line for line in found.differences)


def test_a_report_marks_packs_by_what_this_machine_found(scene, packed, tmp_path):
    def tags(results, verify):
        found = boards(load_contents(results, scene.data, False, verify, 1))
        return [[(board.ranked, tagged(entry).tags.split(";")[0]) for entry in board.methods] for board in found]

    honest, files = repacked(members(packed), tmp_path / "honest.zip"), members(packed)
    raise_a_row(files)
    forged = repacked(files | {"verified": b"true"}, tmp_path / "forged.zip")
    assert tags(honest, False) == [[(True, "not verified")]]
    assert tags(honest, None) == tags(honest, False) == [[(True, "verified")]]
    assert tags(forged, None) == [[(False, "failed verification")]]
    assert tags([forged, honest], None) == [[(True, "verified")], [(False, "failed verification")]]
    assert cli("verify", forged, "--data", scene.root / "data").exit_code == 1


def test_a_result_and_its_own_pack_make_one_row(movable, tmp_path):
    pack(movable.result, tmp_path / "p.zip")
    (entry,) = load_contents([movable.result, tmp_path / "p.zip"], None, False).entries
    assert entry.packs


def test_mistakes_are_named_and_nothing_is_lost(scene, packed, movable, tmp_path):
    with pytest.raises(EditHeroError, match="Name the right dataset"):
        verify_pack(packed, data=toy_dataset(tmp_path / "other", 1, seed=5))
    own = repacked({"notes.txt": b"mine"}, tmp_path / "own.zip")
    with pytest.raises(EditHeroError, match="was not replaced"):
        pack(movable.result, own)
    assert "is not a pack" in cli("verify", own).output
    (movable.chain / "turn02.glb").write_bytes(to_glb(oracle(scene.data[CHAIN], 2)))
    with pytest.raises(EditHeroError, match="changed since it was scored"):
        pack(movable.result, tmp_path / "new.zip")
    assert not (tmp_path / "new.zip").exists()
