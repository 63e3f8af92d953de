import io
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner
from hypothesis import given, strategies as st

from edithero_data import EditHeroError
from edithero_data.cli import main
from edithero_data.dataset.chain import Change, Turn, as_pose, make_chain
from edithero_data.dataset.licenses import matching_licenses
from edithero_data.dataset.part_files import select_parts, stream_parts
from edithero_data.dataset.records import Part, Render
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.dataset.training import Pairs
from edithero_data.dataset.training.cache import PosedParts
from edithero_data.dataset.training.points import colored_points
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.geometry import voxels
from edithero_data.geometry.regions import GRID_SHIFT
from edithero_data.mesh import Image, Material, Mesh, Node, Primitive, Texture, read_mesh
from edithero_data.mesh.material import CLAMP, MIRROR, REPEAT
from edithero_data.mesh.model import similarity
from edithero_data.mesh.srgb import linear_to_srgb, srgb_to_linear
from edithero_data.render import Rig, to_png
from edithero_data.scoring.protocol import PROTOCOL

TRAIN, OTHER, TEST = "G/cart_s0", "A/ship_s0", "G/house_s0"
STORED = np.full((420, 420, 4), 200, np.uint8)


def sheet(width, **fields):
    """A rectangle from the origin to (width, 1, 0)."""
    return Primitive([[0, 0, 0], [width, 0, 0], [width, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]], **fields)


def stage_chain(writer, id, split, width, license, renders=()):
    """A red body gains a blue lid above it and loses it again."""
    body = Node("body", (sheet(width, material=Material((1, 0, 0, 1))),))
    lid = Node("lid", (sheet(width / 3, material=Material((0, 0, 1, 1))),))
    log = [
        Change(0, "add", "body", body.digest),
        Change(1, "add", "lid", lid.digest, as_pose(similarity(1, (0, 2, 0)))),
        Change(2, "remove", "lid"),
    ]
    chain = make_chain(
        id=id,
        host=id,
        family=id[0],
        turns=[Turn("add", "Add a lid.", ("lid",)), Turn("remove", "Remove the lid.", ("lid",))],
        log=log,
        camera=Rig((width / 2, 0, 1.5), 9, start_az=270),
        load_part={body.digest: body, lid.digest: lid}.__getitem__,
        split=split,
        license=license,
    )
    labels = {"source": id, "license": license, "category": id[2:-3]}
    writer.stage(id, chain, [Part.of(n, caption=f"A {n.name}.", **labels) for n in (body, lid)], renders)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    writer = DatasetWriter(tmp_path_factory.mktemp("dataset"), "built")
    theirs = Render(1, 0, to_png(STORED), to_png(np.eye(420, dtype=bool)), OFFICIAL_RENDERER)
    stage_chain(writer, TRAIN, "train", 6, "CC0", [Render(1, 0, to_png(STORED // 2), None, "another"), theirs])
    stage_chain(writer, OTHER, "train", 4.5, "CC BY-NC 4.0")
    stage_chain(writer, TEST, "test", 3.7, "CC0")
    return writer.commit()


def test_points_follow_area_colour_and_slots(dataset):
    pair = Pairs(dataset, points=8000, image_size=None).pair(TRAIN, 1)
    points, edited = pair["target"], pair["target_edited"]
    assert (pair["op"], pair["instruction"], points.shape, points.dtype) == ("add", "Add a lid.", (8000, 6), np.float32)
    assert not pair["source_edited"].any() and np.abs(points[:, :3]).max() <= 0.5
    assert np.array_equal(edited, (points[:, :3] * pair["side"] + pair["center"])[:, 1] > 1.5)
    assert edited.mean() == pytest.approx(0.25, abs=0.02) and edited[:800].mean() == pytest.approx(0.25, abs=0.06)
    assert (points[edited, 3:] == (0, 0, 1)).all() and (points[~edited, 3:] == (1, 0, 0)).all()


@given(st.sampled_from([REPEAT, CLAMP, MIRROR]), st.floats(-2, 2), st.floats(0.5, 3), st.booleans())
def test_colours_multiply_factor_texel_and_vertex_colour(wrap, offset, scale, tinted):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
    texture = Texture(Image.from_pixels(pixels), 1, (wrap, wrap), offset=(offset, 0.0), scale=(scale, scale))
    corners = sheet(1).positions
    colors = np.column_stack([corners[:, :2], np.ones((4, 2))]) if tinted else None
    material = Material((1, 0.5, 0.25, 1), base_color_texture=texture)
    node = Node("", (sheet(1, material=material, uvs=(np.zeros((4, 2)), corners[:, :2]), colors=colors),))
    points, _ = colored_points(Mesh((node,)), 500, 1, (), (0.0, 0.0, 0.0), 1.0)
    tiles = np.pad(pixels, ((18, 18), (30, 30), (0, 0)), {REPEAT: "wrap", CLAMP: "edge", MIRROR: "symmetric"}[wrap])
    column, row = ((points[:, :2] * scale + (offset + 6, 6)) * (5, 3)).astype(int).T
    light = srgb_to_linear(tiles[row, column] / 255) * (1, 0.5, 0.25) * (points[:, :3] + (0, 0, 1) if tinted else 1)
    assert (np.abs(points[:, 3:] - linear_to_srgb(light)).max(1) < 1 / 255).mean() > 0.99  # a few lie on texel edges


def test_glbs_and_voxels_are_the_true_states_on_the_scoring_grid(dataset):
    chain = dataset[TRAIN]
    pair = Pairs(dataset, form="glb", image_size=None).pair(TRAIN, 2)
    assert (pair["source"], pair["target"]) == (chain.state(1).to_glb(), chain.state(2).to_glb())
    pair = Pairs(dataset, form="voxels", image_size=None).pair(TRAIN, 2)
    grid = voxels.Grid.around(np.reshape(chain.box, (2, 3)), PROTOCOL.grid_shift)
    assert np.array_equal(pair["source"], voxels.to_dense(voxels.voxelize(*chain.state(1).mesh.geometry, grid)))
    assert np.array_equal(pair["source"] & ~pair["edit_region"], pair["target"]) and PROTOCOL.grid_shift == GRID_SHIFT


def test_images_are_the_authors_or_else_drawn(dataset):
    pairs = Pairs(dataset)
    stored, drawn = pairs.pair(TRAIN, 1), pairs.pair(OTHER, 1)
    assert np.array_equal(stored["target_image"], STORED) and np.array_equal(stored["edit_mask"], np.eye(420))
    red, _, blue, alpha = drawn["target_image"][drawn["edit_mask"]].T
    assert (blue > red)[alpha == 255].all() and (alpha == 255).mean() > 0.8
    assert {pair["target_image"].shape for pair in Pairs(dataset, image_size=64)} == {(64, 64, 4)}


def test_points_depend_on_the_seed_and_not_on_caches_or_selection(dataset):
    def points(**options):
        return pickle.loads(pickle.dumps(Pairs(dataset, image_size=None, **options))).pair(TRAIN, 1)["source"]

    assert np.array_equal(points(), points(cache_gb=0, chains=TRAIN))
    assert not np.array_equal(points(), points(seed=1)) and not np.array_equal(points(seed=None), points(seed=None))


def test_the_cache_keeps_to_its_budget(dataset):
    cache, (first, *others) = PosedParts(dataset.parts, 150), dataset.parts  # a part's arrays take 72 bytes
    node = cache.get(first, None)
    assert cache.get(first, None) is node
    for id in others:
        cache.get(id, None)
    assert cache.used == 144 and cache.get(first, None) is not node


def test_test_chains_must_be_asked_for_by_name(dataset, tmp_path):
    assert [id for id, _ in Pairs(dataset).edits] == [OTHER, OTHER, TRAIN, TRAIN]
    assert Pairs(dataset, license="commercial").edits == Pairs(dataset, family="G").edits == [(TRAIN, 1), (TRAIN, 2)]
    assert Pairs(dataset, split="test").edits == [(TEST, 1), (TEST, 2)]
    for attempt in (
        lambda: Pairs(dataset, chains=TEST),
        lambda: Pairs(dataset).transform({"chain": [TEST], "turn": [1]}),
    ):
        with pytest.raises(EditHeroError, match='split="test"'):
            attempt()
    writer = DatasetWriter(tmp_path, "built")
    stage_chain(writer, TEST, "test", 3, None)
    with pytest.raises(EditHeroError, match="no train chains.*edithero build"):
        Pairs(writer.commit())
    with pytest.raises(EditHeroError, match="no library parts in train.*--library"):
        stream_parts(tmp_path)


@pytest.mark.slow
def test_datasets_and_torch_workers_give_the_same_pairs(dataset):
    pytest.importorskip("torch")
    pairs = Pairs(dataset, points=64, image_size=32)
    rows, expected = pairs.to_datasets(), list(pairs)
    (batch,) = pairs.loader(4, shuffle=False, num_workers=1)
    assert batch["source"].shape == (4, 64, 6) and batch.keys() == rows[0].keys() == expected[0].keys()
    for index, pair in enumerate(expected):
        for key, value in pair.items():
            assert np.array_equal(rows[index][key], value) and np.array_equal(batch[key][index], value)


@pytest.mark.slow
def test_the_example_learns(dataset):
    pytest.importorskip("torch")
    script = Path(__file__).parents[2] / "examples" / "train_edit_region.py"
    output = subprocess.check_output([sys.executable, script, "--data", dataset.folder, "--epochs", "30"], text=True)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[-1] < losses[0] / 5 and "After: AUC 1.00 on train" in output


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["cart body", "cart lid", "ship body", "ship lid"]),
        ({"license": "cc-by-nc-4.0"}, ["ship body", "ship lid"]),
        ({"license": "commercial", "caption": "LID"}, ["cart lid"]),
        ({"category": ["ship", "car"], "caption": "a body"}, ["ship body"]),
        ({"split": "test"}, ["house body", "house lid"]),
    ],
)
def test_library_filters(dataset, filters, expected):
    parts = list(stream_parts(dataset, **filters))
    assert sorted(f"{part.category} {part.caption[2:-1]}" for part in parts) == expected
    assert PIL.Image.open(io.BytesIO(parts[0].thumbnail)).size == (128, 128)


def test_the_library_is_saved_with_its_labels(dataset, tmp_path):
    assert CliRunner().invoke(main, ["library", "--data", str(dataset.folder), "--out", str(tmp_path)]).exit_code == 0
    rows = [json.loads(line) for line in (tmp_path / "index.jsonl").read_bytes().splitlines()]
    assert len(rows) == 4 and all(read_mesh(tmp_path / row["file"]).nodes[0].digest == row["id"] for row in rows)
    with pytest.raises(EditHeroError, match="'bod' in its caption"):
        select_parts(dataset, caption="bod")


def test_only_known_open_licences_count_as_commercial():
    allowed = {"CC BY / CC0", "CC0-1.0", "cc-by-sa-4.0", "by"}
    others = {"CC BY-NC-SA", "by-nc", "CC Attribution-NonCommercial", "CC BY / CC_BY_NC", "All rights reserved", None}
    assert matching_licenses(["commercial"], allowed | others) == allowed
