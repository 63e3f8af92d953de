"""Train chains share nothing with the benchmark, and a build notices what changed under it."""

import json
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import PIL.Image
import pytest
import trimesh
from engine.toys import QUICK, RED, box, cart, garden, piece

import edithero_data
from edithero_data.core.errors import EditHeroError
from edithero_data.engine import jobs
from edithero_data.engine.build import build
from edithero_data.engine.ingest.sources import ModelFolder
from edithero_data.engine.planning.placement import YAWS, pose_of
from edithero_data.mesh import Mesh, Node, Primitive, to_glb

SHORT = QUICK | {"turns": (3, 3), "families": "M"}


def save(folder, **models):
    folder.mkdir(exist_ok=True)
    for name, nodes in models.items():
        (folder / f"{name}.glb").write_bytes(to_glb(Mesh(tuple(nodes))))
    return folder


def hosts(data, split):
    return {data.listing(id).host for id in data.ids(split)}


def other_cart(number):
    """No part of it has the shape of another cart's."""
    return cart(sides=40 + 4 * number, length=3 + 0.4 * number)


def retriangulated(nodes):
    """One node with every triangle cut in four, so that neither its parts nor the whole keep their signatures."""
    positions, faces = trimesh.remesh.subdivide(*Mesh(tuple(nodes)).geometry)
    return [Node("1", (Primitive(positions, faces),))]


def test_the_benchmark_is_excluded_however_its_hosts_are_disguised(built, tmp_path, monkeypatch):
    shutil.copytree(built.dataset.folder, tmp_path / "edithero")
    monkeypatch.chdir(tmp_path)
    moved = pose_of(YAWS[1] * 37, np.zeros(3), np.array([5.0, 1, 2]))
    disguises = {
        "renamed": [replace(node.transformed(moved), name="1") for node in cart()],
        "merged": [Mesh(tuple(garden(7))).merged("1")],
        "remeshed": [node.transformed(moved) for node in retriangulated(garden(7))],
    }
    models = save(tmp_path / "models", **disguises, **{f"cart{n}": other_cart(n) for n in range(4)})
    summary = build(models, "train", split="train", chains=3, **SHORT)
    data = summary.dataset
    assert set(summary.excluded) == set(data.manifest["notes"]["excluded"]) == {f"{name}.glb" for name in disguises}
    assert "shape of a host" in summary.excluded["remeshed.glb"] and "Excluded 3 models" in str(summary)
    assert set(data.parts.index["source"].to_pylist()) == {f"cart{n}.glb" for n in range(4)}
    # Every other model is used, and one of them for validation alone.
    assert (len(hosts(data, "train")), len(hosts(data, "validation"))) == (3, 1)
    assert hosts(data, "train").isdisjoint(hosts(data, "validation"))
    shutil.rmtree("edithero")
    assert set(build(models, "train", split="train", chains=1, seed=1, **SHORT).excluded) == set(summary.excluded)


def test_a_named_dataset_is_excluded_by_source_too(built, tmp_path):
    models = save(tmp_path / "models", wagon=other_cart(0))
    save(models / "test", cart=other_cart(1))  # a new version of the file
    summary = build(models, tmp_path / "out", split="train", chains=1, exclude=built.dataset.folder, **SHORT)
    assert list(summary.excluded) == ["test/cart.glb"] and "same source" in summary.excluded["test/cart.glb"]


def test_a_skinned_host_is_excluded_in_any_pose(tmp_path):
    (skin,) = piece("a", trimesh.creation.icosphere(2), 0, RED).primitives
    bent = replace(skin, positions=skin.positions + skin.positions[:, 2:] ** 2 * np.float32([0, 0.7, 0]))
    joints = np.digitize(skin.positions[:, 2], (-0.6, 0.6)).astype(np.int32)
    pig = Mesh((Node("Cube", (replace(skin, joints=joints),), joint_names=("Tail1", "Hips", "Head")),))
    with mock.patch.object(ModelFolder, "read", return_value=pig):  # our glTF writer saves no skins
        build(save(tmp_path / "theirs", pig=pig.nodes), tmp_path / "test", chains=1, **SHORT)
    models = save(tmp_path / "mine", cart=cart(), other=[Node("1", (bent,))])
    summary = build(models, tmp_path / "train", split="train", chains=1, exclude=tmp_path / "test", **SHORT)
    assert list(summary.excluded) == ["other.glb"] and "skinned" in summary.excluded["other.glb"]


def test_test_chains_that_come_later_avoid_the_train_hosts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # away from the ./edithero of a demo
    models = save(tmp_path / "models", **{f"cart{n}": other_cart(n) for n in range(3)})
    first = build(models, tmp_path / "out", split="train", chains=1, **SHORT)
    assert "no ./edithero" in str(first)
    data = build(models, tmp_path / "out", chains=3, **SHORT).dataset
    assert len(hosts(data, "test")) == 2 and hosts(data, "test").isdisjoint(hosts(data, "train"))


@pytest.fixture
def textured(tmp_path):
    """A glTF cart whose picture is a side file."""
    glb = to_glb(Mesh(tuple(cart())))
    length = int.from_bytes(glb[12:16], "little")
    document = json.loads(glb[20 : 20 + length])
    document["buffers"][0]["uri"] = "cart.bin"
    document |= {"images": [{"uri": "../paint.png"}], "textures": [{"source": 0}]}
    document["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = {"index": 0}
    (tmp_path / "models").mkdir()
    (tmp_path / "models/cart.gltf").write_text(json.dumps(document))
    (tmp_path / "models/cart.bin").write_bytes(glb[28 + length :])
    PIL.Image.new("RGB", (2, 2), "red").save(tmp_path / "paint.png")
    return tmp_path / "models"


def test_a_changed_side_file_stops_an_extension(textured, tmp_path):
    build(textured, tmp_path / "out", chains=1, **SHORT)
    PIL.Image.new("RGB", (2, 2), "blue").save(tmp_path / "paint.png")
    with pytest.raises(EditHeroError, match="built before ../paint.png changed"):
        build(textured, tmp_path / "out", chains=1, seed=1, **SHORT)


def test_a_stopped_build_reads_a_changed_side_file_again(textured, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(jobs, "Planner", None)
        build(textured, tmp_path / "out", chains=1, **SHORT)
    longer = to_glb(Mesh(tuple(cart(length=3))))
    (textured / "cart.bin").write_bytes(longer[28 + int.from_bytes(longer[12:16], "little") :])
    (chain,) = build(textured, tmp_path / "out", chains=1, **SHORT).dataset
    assert np.ptp(chain.state(0).mesh.bounds[:, 2]) == pytest.approx(3)


def test_two_identical_builds_at_once_both_succeed(tmp_path):
    models, made = save(tmp_path / "models", cart=cart()), []
    threads = [
        threading.Thread(target=lambda: made.append(build(models, tmp_path / "out", chains=2, **SHORT)))
        for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [summary.chains for summary in made] == [2, 2]
    assert edithero_data.verify(tmp_path / "out", workers=1).ok


def test_objects_that_come_as_folders_of_captioned_parts(tmp_path):
    said = ["The frame of a cart.", *["A sleek, black wheel with a flat rim."] * 4]
    for name in ("a", "b"):
        (tmp_path / "models/parts").mkdir(parents=True, exist_ok=True)
        nodes = other_cart(ord(name) % 2)
        save(tmp_path / "models/parts" / (name * 32), **{str(number): [node] for number, node in enumerate(nodes)})
    entry = {"object": ["A small wagon.", "More."], "parts": {str(n): [text, "More."] for n, text in enumerate(said)}}
    (tmp_path / "models/captions.json").write_text(json.dumps({"a" * 32: entry}), "utf-8-sig")
    (tmp_path / "models/parts" / ("b" * 32) / "captions.json").write_text(json.dumps(entry))
    data = build(tmp_path / "models", tmp_path / "out", split="train", chains=2, **SHORT).dataset
    assert hosts(data, "train") == {f"parts/{name * 32}" for name in "ab"}
    assert all("wheel" in turn.instruction for id in data.ids("train") for turn in data[id].turns)


def test_a_datasets_train_parts_are_built_on(built, tmp_path):
    with pytest.raises(EditHeroError, match="Add --split train"):
        build(built.dataset.folder, tmp_path, **SHORT)
    data = build(built.dataset.folder, tmp_path, split="train", chains=2, **SHORT).dataset
    assert hosts(data, "train") == {"train/cart.glb"}  # its garden has nearly the shape of the test garden
    held = {row["id"] for row in built.dataset.parts.index.to_pylist() if row["split"] == "test"}
    assert held.isdisjoint(data.parts)


def test_an_empty_family_is_explained(tmp_path):
    models = save(tmp_path / "models", cart=cart(), crate=[box("a", (1, 0.7, 0.9))])
    summary = build(models, tmp_path / "out", chains=3, **SHORT | {"families": ["M", "P"]})
    assert "no library part suits" in summary.empty_families["P"] and "No chain of family P" in str(summary)


@pytest.mark.slow
def test_a_build_of_the_first_release_extends_under_another_version(tmp_path):
    """The version is raised before anything is imported, since that once changed every fingerprint."""
    shutil.unpack_archive(Path(__file__).with_name("built-by-0.1.0.zip"), tmp_path)
    old = {chain.id: chain.hash for chain in edithero_data.load(tmp_path / "built")}
    package = Path(edithero_data.__file__).parent
    script = f"""
import sys, types
sys.modules["edithero_data.core.version"] = types.SimpleNamespace(__version__="9.9.9")
import edithero_data
for options in ({{"chains": 2}}, {{"chains": 1, "seed": 1}}, {{"chains": 1, "split": "train"}}):
    edithero_data.build("models", "built", **options, **{SHORT!r})
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, check=True, env=os.environ | {"PYTHONPATH": str(package.parent)}
    )
    data = edithero_data.load(tmp_path / "built")
    assert data.manifest["written_by"] == "edithero 9.9.9"
    assert data.ids(None) == ["M/cart_s0", "M/cart_s0-2", "M/cart_s1", "M/wagon_s0"]
    assert {id: data[id].hash for id in old} == old and edithero_data.verify(data, workers=1).ok
