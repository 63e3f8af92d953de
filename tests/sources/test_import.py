import io
import json
import shutil
import sys

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from hypothesis import given, strategies as st
from sources.synthetic import (
    CHAINS,
    TURNS,
    VIEWS,
    blob,
    chain_hashes,
    contents,
    edit_json,
    glb,
    pack,
    placed,
    pose,
    signatures,
)

from edithero_data import EditHeroError
from edithero_data.cli import main
from edithero_data.core.files import write_bytes, write_json
from edithero_data.dataset.chain import Chain, Turn
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Node, Primitive, parse_mesh, read_mesh
from edithero_data.scoring.api import score_baseline
from edithero_data.sources.official import import_release
from edithero_data.sources.official.paper import compare_with_paper
from edithero_data.sources.official.states import derive_changes


def assert_states_equal_sources(dataset, release):
    for state in (state for chain in dataset for state in chain.states()):
        path = release / "data" / "states" / state.chain.id / f"turn{state.turn:02d}.glb"
        ours, theirs = (
            trimesh.load_scene(io.BytesIO(data), file_type="glb", process=False)
            for data in (state.to_glb(), path.read_bytes())
        )
        assert list(ours.geometry) == list(theirs.geometry)
        for a, b in zip(ours.geometry.values(), theirs.geometry.values()):
            assert np.array_equal(a.triangles, b.triangles)
            assert np.array_equal(getattr(a.visual, "uv", None), getattr(b.visual, "uv", None))
        for a, b in zip(parse_mesh(state.to_glb()).primitives, read_mesh(path).primitives, strict=True):
            assert a.material.textures == b.material.textures  # compares the images' bytes


def test_states_equal_their_sources(imported, original):
    assert imported.ok and imported.chains == list(CHAINS) and not imported.warnings
    assert_states_equal_sources(imported.dataset, original)


def test_the_sample_is_exact_and_a_third_of_the_size(shared, tmp_path):
    release = shared / "sample" / "release"
    summary = import_release(release, tmp_path)
    assert (len(summary.chains), summary.states_checked, summary.states_not_checked) == (8, 0, 56)
    assert_states_equal_sources(summary.dataset, release)
    assert 3 * sum(map(len, contents(tmp_path).values())) < sum(p.stat().st_size for p in release.rglob("*.glb"))


def test_labels_cameras_pictures_and_credits_are_kept(imported, original):
    dataset = imported.dataset
    chain = dataset[CHAINS[1]]
    assert [(t.op, t.instruction, t.instruction_zh, list(t.slots)) for t in chain.turns] == TURNS
    assert (chain.host, chain.family, chain.license) == ("host1", "X", "CC BY-NC")
    assert (chain.camera.frame_center, chain.camera.start_az) == ((0.1, -0.2, 0.3), 125)
    details = json.loads(chain.details)
    assert [row["uid"] for row in details["attribution"]] == ["donor", "host1"]
    assert (details["provenance"]["note"], details["entry"]["a_new_key"]) == ("invented", 1)
    for view, name in zip(dataset.renders(chain.id, 2, OFFICIAL_RENDERER), VIEWS, strict=True):
        assert view.image == (original / "data/renders" / chain.id / "turn02" / name).read_bytes()
        assert view.mask == (original / "data/part_masks" / chain.id / "turn02" / f"edit_{name}").read_bytes()
    assert (dataset.folder / "ATTRIBUTION.csv").read_bytes() == (original / "ATTRIBUTION.csv").read_bytes()
    assert "Non-commercial use only: 1 of" in str(imported) and "(nearly) empty" in str(imported)
    assert "Non-commercial use only applies to 1 of the chains" in (dataset.folder / "README.md").read_text("utf-8")


def test_a_centre_with_a_negative_exponent_stays_a_number(release, tmp_path):
    edit_json(
        release / "data/cameras.json", lambda rigs: rigs[CHAINS[0]]["frame"].update(frame_center=[-1.2e-08, 0, 0])
    )
    dataset = import_release(release, tmp_path / "out", chains=CHAINS[0]).dataset
    assert dataset[CHAINS[0]].camera.frame_center == (-1.2e-08, 0, 0)


def test_operations_link_to_their_library_part_and_pose(imported):
    dataset = imported.dataset
    chain = dataset[CHAINS[0]]
    linked = [change for change in chain.log if change.source_part]
    assert [change.turn for change in linked] == [0, 0, 1, 3]
    for change in linked:
        source = dataset.parts.node(change.source_part).transformed(np.reshape(change.source_pose, (4, 4)))
        assert np.allclose(source.geometry[0], chain.node(change).geometry[0], atol=1e-6)
    flag, wheel = (dataset.parts[change.source_part] for change in linked[2:])
    assert (flag.caption, flag.author, flag.license) == ("red flag\nA small flag.", "Donor's author", "CC BY 4.0")
    assert (wheel.caption, wheel.source, json.loads(linked[3].record)["ds"]) == ("spoked wheel", "maker", "hy3d")
    assert [dataset.parts[change.source_part].kind for change in linked] == ["library"] * 4
    assert set(dataset.parts.index["split"].to_pylist()) == {"test"}


@pytest.mark.parametrize("absent", [["part_masks"], ["part_masks", "recipes"]])
def test_a_carried_node_is_logged_but_not_named(release, tmp_path, imported, absent):
    for kind in absent:
        shutil.rmtree(release / "data" / kind)
    summary = import_release(release, tmp_path / "out", chains=CHAINS[0])
    chain = summary.dataset[CHAINS[0]]
    assert [(c.op, c.slot) for c in chain.log if c.turn == 3] == [
        ("replace", "slot_wheel"),
        ("move", "slot_add01_flag"),
    ]
    assert chain.hash == imported.dataset[CHAINS[0]].hash and "no usable masks.json" in summary.warnings[0]


def test_nodes_that_share_a_vertex_array_keep_all_of_it(release, tmp_path):
    halves = {"slot_left": blob(5), "slot_right": blob(5)}  # trimesh stores their equal positions once
    for start, half in enumerate(halves.values()):
        half.faces = half.faces[start : start + 3]
    for turn in range(len(TURNS) + 1):
        state = glb(halves if turn == 0 else {"slot_left": halves["slot_left"]})
        write_bytes(release / "data/states" / CHAINS[0] / f"turn{turn:02d}.glb", state)
    shutil.rmtree(release / "data/part_masks")
    write_json(release / "data/recipes" / CHAINS[0] / "checks.json", {"turn00": signatures(glb(halves))})
    summary = import_release(release, tmp_path / "out", chains=CHAINS[0])
    assert summary.ok and summary.states_checked == 1
    assert [(c.op, c.slot) for c in summary.dataset[CHAINS[0]].log if c.turn] == [("remove", "slot_right")]


_NODES = [Node("", (Primitive(np.eye(3) * size, [[0, 1, 2]]),)) for size in (1, 2, 3)]


@given(st.lists(st.dictionaries(st.sampled_from("abcde"), st.sampled_from(_NODES)), min_size=1, max_size=6))
def test_replaying_the_derived_log_gives_every_state_in_order(states):
    log = [c for t, pair in enumerate(zip([{}, *states], states)) for c in derive_changes(t, "add", "a", *pair)]
    turns = (Turn("add", "", ()),) * (len(states) - 1)
    chain = Chain(id="A/a", host="a", family="A", turns=turns, log=tuple(log), camera=None, load_part=None)
    for state, slots in zip(chain.states(), states):
        assert [(s, c.part) for s, c in state.slots.items()] == [(s, node.digest) for s, node in slots.items()]


def test_packed_and_extracted_releases_give_the_same_files(release, tmp_path, imported):
    before = contents(pack(release))
    assert import_release(release, tmp_path / "out").ok
    assert contents(tmp_path / "out") == contents(imported.dataset.folder) and contents(release) == before


def test_selections_add_up_to_the_whole(release, tmp_path, imported):
    out = tmp_path / "out"
    assert import_release(release, out, license="cc by-nc").dataset.ids() == [CHAINS[1]]
    assert import_release(release, out, license="commercial", family="addition").dataset.ids() == list(CHAINS[:2])
    summary = import_release(release, out)
    assert summary.unchanged == list(CHAINS[:2]) and chain_hashes(summary.dataset) == chain_hashes(imported.dataset)
    assert set(summary.dataset.parts) == set(imported.dataset.parts)


def test_a_rerun_picks_up_new_renders_but_refuses_a_changed_chain(release, original, tmp_path):
    shutil.rmtree(release / "data/renders")
    assert not import_release(release, tmp_path / "out").dataset.renderers(CHAINS[0])
    shutil.copytree(original / "data/renders", release / "data/renders")
    edit_json(release / "data/chains.json", lambda index: index[2]["instructions"].reverse())
    summary = import_release(release, tmp_path / "out")
    assert summary.dataset.renderers(CHAINS[0]) == [OFFICIAL_RENDERER] and list(summary.failures) == [CHAINS[2]]
    assert summary.dataset[CHAINS[2]].turns[0].instruction == TURNS[0][1]


@pytest.mark.parametrize("step", ["stage", "_commit", "discard"])
def test_an_interrupted_import_resumes_to_the_same_files(release, tmp_path, imported, monkeypatch, step):
    real = getattr(DatasetWriter, step)

    def interrupted(writer, *arguments, **options):
        if step != "stage" or arguments[0] == CHAINS[2]:
            raise KeyboardInterrupt
        real(writer, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DatasetWriter, step, interrupted)
        import_release(release, tmp_path / "out")
    assert import_release(release, tmp_path / "out").states_checked == 15
    assert contents(tmp_path / "out") == contents(imported.dataset.folder)


def test_checks_report_geometry_texture_and_absence_apart(release, tmp_path):
    def spoil(checks):
        checks["turn01"]["slot_body"]["vs"] += 0.02
        checks["turn02"]["slot_wheel"]["nv"] += 1
        checks["turn02"]["slot_body"]["mr"] = "c012c421217f"
        checks["turn03"]["slot_ghost"] = checks["turn03"]["slot_body"]
        del checks["turn04"]

    edit_json(release / "data/recipes" / CHAINS[0] / "checks.json", spoil)
    (release / "data/recipes" / CHAINS[1] / "checks.json").unlink()
    summary = import_release(release, tmp_path / "out")
    assert (summary.states_checked, summary.states_not_checked, summary.ok) == (9, 6, False)
    assert [text.split(": ")[0] for text in summary.geometry_mismatches] == [
        f"{CHAINS[0]}, turn {turn}, slot_{name}" for turn, name in ((1, "body"), (2, "wheel"), (3, "ghost"))
    ]
    assert summary.texture_mismatches == [f"{CHAINS[0]}, turn 2, slot_body: the metallic-roughness texture differs"]


@pytest.mark.parametrize("chains", [None, CHAINS[0]])
def test_a_separate_library_is_split_by_object_and_by_shape(release, tmp_path, chains):
    mirror = trimesh.transformations.rotation_matrix(1, (1, 2, 3)) @ pose((-3, 3, 3), (5, 0, 1))
    parts = {
        "fresh/0": blob(7),
        "fresh/twin": placed(blob(1, paint=99), mirror),  # the flag in another pose and colour
        "fresh/body": placed(blob(120), mirror),  # a copy of the last chain's body, imported or not
        "donor/9": blob(8),  # a further part of an object that the chains draw on
        "host2/9": blob(9),  # of a host of the benchmark, imported or not
    }
    for name, mesh in parts.items():
        write_bytes(tmp_path / "library" / f"{name}.glb", glb({"part": mesh}))
    write_bytes(tmp_path / "library/fresh/bad.glb", b"glTF")
    write_bytes(tmp_path / "library/fresh/._0.glb", b"resource fork")
    write_json(tmp_path / "library/captions.json", {"fresh": {"parts": {"0": "oak door"}}})
    summary = import_release(
        release, tmp_path / "out", chains=chains, library=tmp_path / "library", library_license="CC0"
    )
    rows = {f"{row['source']}/{row['name']}": row for row in summary.dataset.parts.index.to_pylist()}
    assert parts.keys() <= rows.keys() and [name for name in rows if rows[name]["split"] == "train"] == ["fresh/0"]
    assert (rows["fresh/0"]["caption"], rows["fresh/0"]["license"]) == ("oak door", "CC0")
    assert list(summary.failures) == ["fresh/bad.glb"]


def test_a_library_is_refused_if_the_answers_to_compare_it_with_are_missing(release, tmp_path):
    library = (release / "data/parts").rename(tmp_path / "library")
    with pytest.raises(EditHeroError, match="has no data/parts"):
        import_release(release, tmp_path / "out", chains=CHAINS[0], library=library)


def test_paper_figures_stand_beside_ours(imported):
    found = compare_with_paper(imported.dataset, metrics="geometry")
    assert 0.2 < found.ours["iou"] < 0.9 and found.counts["iou"] == 12 and found.ours["lpips_edit"] is None
    ours = found.readings.pop("our reading")
    assert ours == pytest.approx({key: found.ours[key] for key in ours})  # the table's first row is the scorer's
    reset = score_baseline("noop", data=imported.dataset, metrics="geometry", reset=True).summary["means"]
    assert found.readings["the no-op returns the true previous state"] == pytest.approx({k: reset[k] for k in ours})
    del found.readings["means over chains, not over turns"]  # these chains are equally long
    assert all(figures != pytest.approx(ours) for figures in found.readings.values())
    text = CliRunner().invoke(main, ["verify", str(imported.dataset.folder), "--paper", "--metrics", "geometry"]).output
    for expected in (
        "0.71",
        "0.77",
        "18.7",
        "pitch L/64",
        "0.009",
        "0.569",
        f"{found.ours['iou']:.4f}",
        "not computed",
        "NOT COMPARABLE",
    ):
        assert expected in text


def test_a_missing_extra_leaves_the_other_paper_figures(imported, monkeypatch):
    for module in ("torch", "lpips", "transformers"):
        monkeypatch.setitem(sys.modules, module, None)
    found = compare_with_paper(imported.dataset)
    assert found.ours["iou"] and found.ours["psnr"] and "LPIPS was not computed" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": "A/none"}, "has no chain 'A/none'"),
        ({"family": "M"}, "matches that selection"),
        ({"license": "CC BY"}, "The licences here: 'CC BY / CC0', 'CC BY-NC'"),
        ({"revision": "main"}, "has no revisions"),
        ({"library_license": "CC0"}, "describes a --library"),
    ],
)
def test_wrong_options_write_nothing(original, tmp_path, options, message):
    with pytest.raises(EditHeroError, match=message):
        import_release(original, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
