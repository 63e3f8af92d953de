"""Every config through the unpatched `datasets` library, and the pictures that `edits` shows."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from toys import cli, toy_chain, toy_dataset

import edithero_data
from edithero_data.dataset.storage import shards
from edithero_data.dataset.storage.schema import CONFIGS
from edithero_data.dataset.writing.writer import DatasetWriter


def edits(data):
    files = edithero_data.load(data.folder).manifest["files"]["edits"]["test"]
    return [row for file in files for row in data.shards.table(file).to_pylist()]


def test_renders_can_be_added_and_edits_follow_the_chains(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "GROUP_BYTES", 1)
    monkeypatch.setattr(shards, "SHARD_BYTES", 1)
    data = toy_dataset(tmp_path, 2, ["add", "remove"])
    assert [(row["turn"], row["target_image"]) for row in edits(data)] == [(1, None), (2, None)] * 2
    for count in (2, 0):
        assert f"pictures of {count} chains" in cli("render", "--store", "--data", tmp_path).output
    drawn = edithero_data.load(tmp_path)
    assert [chain.hash for chain in drawn] == [chain.hash for chain in map(data.listing, data.ids())]
    for row in edits(data):
        before, after = (drawn.renders(row["chain"], t, row["renderer"])[0] for t in (row["turn"] - 1, row["turn"]))
        files = [row[name]["bytes"] for name in ("source_image", "target_image", "edit_mask")]
        assert files == [before.image, after.image, after.mask] and np.any(PIL.Image.open(io.BytesIO(files[2])))

    chain, parts = toy_chain("toy0", 0, ["add"])
    writer = DatasetWriter(tmp_path, "built", replace=True)
    writer.stage("", replace(chain, turns=(replace(chain.turns[0], instruction="Reworded."),)), parts)
    after = writer.commit()
    assert [(row["instruction"], bool(row["target_image"])) for row in edits(data)] == [
        ("add tower2", True),
        ("remove tower2", True),
        ("Reworded.", False),
    ]
    assert after.manifest["files"]["edits"]["test"][0] == drawn.manifest["files"]["edits"]["test"][0]


@pytest.fixture(scope="module", params=["new", "first release"])
def folder(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("stock")
    if request.param == "new":
        toy_dataset(root / "toys", 2, ["add", "remove"])
    else:
        with zipfile.ZipFile(Path(__file__).parents[1] / "formats/version1.zip") as archive:
            archive.extractall(root)
    found = next(root.rglob("edithero.json")).parent
    edithero_data.add_renders(found, workers=1)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS)
def test_every_config_maps_and_streams(folder, config, tmp_path):
    from datasets import load_dataset

    rows = load_dataset(str(folder), config, split="test", cache_dir=str(tmp_path))
    mapped = rows.map(lambda row: {"count": len(row)})
    streamed = next(iter(load_dataset(str(folder), config, split="test", streaming=True)))
    assert set(mapped["count"]) == {len(streamed)} == {len(CONFIGS[config])}
    if config == "parts":
        assert mapped[0]["mesh"]["bytes"] == edithero_data.load(folder).parts.glb(mapped[0]["id"])


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS)
def test_every_config_batches_as_the_manual_says(folder, config, tmp_path):
    loading = pytest.importorskip("torch.utils.data")
    from datasets import load_dataset

    rows = load_dataset(str(folder), config, split="test", cache_dir=str(tmp_path)).with_format("torch")
    if config == "edits":
        batch = next(iter(loading.DataLoader(rows, batch_size=2)))
        assert batch["source_image"].shape == batch["target_image"].shape == (2, 4, 420, 420)
        assert batch["edit_mask"].shape == (2, 1, 420, 420) and len(batch["instruction"]) == 2
    else:
        assert sum(map(len, loading.DataLoader(rows, batch_size=3, collate_fn=list))) == len(rows)
