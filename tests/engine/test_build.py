import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from engine.toys import QUICK, box, cart, garden
from hypothesis import given, settings, strategies as st

import edithero_data
from edithero_data.cli import main
from edithero_data.core.errors import EditHeroError
from edithero_data.engine import jobs
from edithero_data.engine.build import build
from edithero_data.engine.ingest.sources import ModelFolder
from edithero_data.engine.language.embedding import embed
from edithero_data.engine.materials import Finish
from edithero_data.engine.plan import Plan
from edithero_data.engine.planning.replay import replay
from edithero_data.geometry import voxels
from edithero_data.mesh import Mesh, to_glb


def hashes(summary):
    return {id: summary.dataset[id].hash for id in summary.dataset.ids(None)}


def test_every_family_is_built_and_keeps_to_its_operations(built):
    allowed = {"A": {"add"}, "M": {"retexture"}, "R": {"remove"}, "P": {"replace"}, "G": {"add", "remove", "replace"}}
    assert set(built.families) == set("AMRPGX") and built.chains == len(built.dataset) == 12
    for chain in built.dataset:
        ops = {turn.op for turn in chain.turns}
        assert ops <= allowed[chain.family] if chain.family in allowed else ops > {"retexture"}
        assert 3 <= len(chain) <= 8
        assert [state.hash for state in chain.states()] == chain.state_hashes


def test_a_turn_changes_its_named_slots_and_nothing_else(built):
    for chain in built.dataset:
        grid = voxels.Grid.around(np.reshape(chain.box, (2, 3)), -0.001)
        states = list(chain.states())
        for turn, before, after in zip(chain.turns, states, states[1:]):
            old, new = ({node.name: node for node in state.mesh.nodes} for state in (before, after))
            assert {name for name in old | new if old.get(name) is not new.get(name)} == set(turn.slots)
            assert "anchor" not in turn.slots
            was, now = (voxels.voxelize(*state.mesh.geometry, grid) for state in (before, after))
            assert (voxels.count(now & ~was) >= 8) == (turn.op in ("add", "replace"))
            assert (voxels.count(was & ~now) >= 8) == (turn.op in ("remove", "replace"))
            for name in turn.slots * (turn.op == "retexture"):
                (a, faces_a), (b, faces_b) = old[name].geometry, new[name].geometry
                assert np.array_equal(a[faces_a], b[faces_b])


def test_instructions_hold_no_node_names_or_axes(built):
    texts = [turn.instruction for chain in built.dataset for turn in chain.turns]
    assert not [text for text in texts if re.search(r"[\d_]|[a-z][A-Z]|\b[xyzXYZ]\b|axis|anchor", text)]
    assert len({text.split()[0] for text in texts}) >= 12


def test_an_assembly_ends_with_the_whole_host(built, toy_models):
    chain = built.dataset["A/test_garden_assembly_s0"]
    whole = edithero_data.mesh.read_mesh(toy_models / chain.host)
    assert list(chain.state(0).slots) == ["anchor"]
    assert {node.digest for node in chain.state(len(chain)).mesh.nodes} == {node.digest for node in whole.nodes}
    order = [turn.slots[0] for turn in chain.turns]
    assert order.index("house") < order.index("chimney")


def test_what_rests_on_a_replaced_part_comes_off_and_goes_back(toy_models, tmp_path):
    (tmp_path / "garden.glb").write_bytes(to_glb(Mesh(tuple(garden()[:3]))))
    shutil.copy(toy_models / "test" / "houseSmall.glb", tmp_path)
    summary = build(tmp_path, tmp_path / "out", chains=4, families="G", **QUICK | {"turns": (3, 3)})
    edits = [[(turn.op, *turn.slots) for turn in chain.turns] for chain in summary.dataset]
    sequence = [("remove", "chimney"), ("replace", "house"), ("add", "chimney")]
    assert sequence in edits
    chain = list(summary.dataset)[edits.index(sequence)]
    house, chimney = chain.state(3).mesh.nodes[1:]
    assert chimney.bounds[0, 1] == pytest.approx(house.bounds[1, 1], abs=0.05)
    assert "back on the" in chain.turns[2].instruction


@pytest.mark.slow
def test_hashes_depend_on_the_seed_and_not_on_workers(built, toy_models, tmp_path):
    assert hashes(build(toy_models, tmp_path / "a", chains=12, **QUICK | {"workers": 2})) == hashes(built)
    other = hashes(build(toy_models, tmp_path / "b", chains=2, seed=1, **QUICK))
    assert set(other.values()).isdisjoint(hashes(built).values())


def test_a_stopped_build_resumes_without_redoing_work(built, toy_models, tmp_path, monkeypatch):
    started, plan = [], jobs.Planner

    def planner(*arguments):
        started.append(arguments[0].id)
        if len(started) == 5:
            raise KeyboardInterrupt
        return plan(*arguments)

    monkeypatch.setattr(jobs, "Planner", planner)
    with pytest.raises(KeyboardInterrupt):
        build(toy_models, tmp_path, chains=12, **QUICK)
    monkeypatch.setattr(jobs, "ingest", None)
    resumed = build(toy_models, tmp_path, chains=12, **QUICK)
    assert hashes(resumed) == hashes(built) and resumed.rejections == built.rejections
    assert len(started) == len(set(started)) + 1


def test_train_chains_join_the_same_folder_and_share_nothing(built, toy_models, tmp_path):
    shutil.copytree(built.dataset.folder, tmp_path / "set")
    data = build(toy_models, tmp_path / "set", chains=3, split="train", **QUICK).dataset
    assert (len(data.ids("test")), len(data.ids("train"))) == (12, 3)
    for id in data.ids(None):
        sources = {data.parts[change.part].source for change in data[id].log if change.part}
        assert {source.split("/")[0] for source in sources} == {data[id].split}
    with pytest.raises(EditHeroError, match="seed 0 with other options"):
        build(toy_models, tmp_path / "set", **QUICK | {"turns": (4, 5)})


def test_twins_cannot_be_pinned_to_different_splits(tmp_path):
    for name, scale in (("a", 1), ("b", 3)):
        (tmp_path / f"{name}.glb").write_bytes(to_glb(Mesh((box("Cube", (scale, 2 * scale, scale)),))))
    (tmp_path / "index.csv").write_text("file,split\na.glb,test\nb.glb,train\n")
    with pytest.raises(EditHeroError, match="share a part"):
        build(tmp_path, tmp_path / "out", **QUICK)


def test_bad_models_are_skipped_and_a_shortfall_is_explained(tmp_path):
    models = tmp_path / "models"
    models.mkdir()
    (models / "cart.glb").write_bytes(to_glb(Mesh(tuple(cart()))))
    (models / "lump.glb").write_bytes(to_glb(Mesh((box("Cube", (1, 1, 1)),))))
    (models / "broken.glb").write_bytes(b"glTF nonsense")
    (models / "index.csv").write_text("file,role\nlump.glb,host\ngone.glb,prop\n")
    options = ["--chains", "50", "--family", "M", "--turns", "3", "3", "--retrieval", "words", "--workers", "1"]
    result = CliRunner().invoke(main, ["build", str(models), "--out", str(tmp_path / "out"), *options])
    assert result.exit_code == 0, result.output
    for text in (
        "4 of the 50 test chains are possible",
        "broken.glb: ",
        "gone.glb: No such file",
        "lump.glb: not a host: it does not split",
    ):
        assert text in result.output
    data = edithero_data.load(tmp_path / "out")
    assert len(data.renders("M/cart_s0", 3, "raster-1")) == 4


def test_a_folder_without_hosts_is_an_error(tmp_path):
    (tmp_path / "lump.glb").write_bytes(to_glb(Mesh((box("Cube", (1, 1, 1)),))))
    with pytest.raises(EditHeroError, match="none splits into parts"):
        build(tmp_path, tmp_path / "out", **QUICK)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,role\ncart.glb,host", "no `file` column"),
        ("file,role\ncart.glb,hero", "row 2: 'hero' is not a role"),
        ("file,role\n../cart.glb,host", "within the folder"),
        ("file,role\ncart,host", "row 2: `file` must be a model's path"),
        ("```\nfile,role,caption\ncart.glb,host,cart\n```", "row 4: `file` must be a model's path"),
        ("file,role\ncart.glb,host\ncart.glb,prop", "listed twice"),
    ],
)
def test_a_faulty_index_is_refused(tmp_path, text, message):
    (tmp_path / "cart.glb").touch()
    (tmp_path / "index.csv").write_text(text)
    with pytest.raises(EditHeroError, match=message):
        ModelFolder(tmp_path).sources()


def test_an_index_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "toys").mkdir()
    (tmp_path / "toys" / "cart.glb").touch()
    (tmp_path / "index.csv").write_text("File;Role;Licence;Facing\r\ntoys\\Cart.glb;Host;CC0;-Z\r\n", "utf-8-sig")
    (entry,) = (source.row for source in ModelFolder(tmp_path).sources())
    assert (entry.file, entry.role, entry.license, entry.front) == ("toys/cart.glb", "host", "CC0", (0, 0, -1))


def test_a_users_generator_is_used_and_its_picture_stored(toy_models, tmp_path):
    finishes = [
        Finish(f"{name} felt", lambda seed, v=v: np.full((8, 8, 3), v, np.uint8))
        for name, v in (("pale", 230), ("ash", 120))
    ]
    (chain,) = build(toy_models, tmp_path, chains=1, families="M", finishes=finishes, **QUICK).dataset
    assert all(" felt" in turn.instruction for turn in chain.turns)
    step = Plan.of(chain).steps[0]
    assert chain.load_part(step.choice.parts[0]).primitives[0].material.base_color_texture.image.pixels.shape[0] == 8


def test_minilm_knows_what_words_alone_do_not():
    pytest.importorskip("onnxruntime")
    try:
        couch, sofa, wheel = embed(["a couch", "a sofa", "a tractor's rear wheel"], "minilm")
    except EditHeroError as error:
        pytest.skip(str(error))
    assert couch @ sofa > 0.75 > 0.3 > couch @ wheel


NAMES = ["body", "wheel", "wheels", "door", "drawer", "head", "hat", "leg_left", "tree", "lid", "pillow", "Cube", "é"]
LENGTHS = st.tuples(*[st.sampled_from([0, 1e-4, 0.5, 1, 2])] * 3)


@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.sampled_from(NAMES), LENGTHS, LENGTHS), min_size=1, max_size=5),
    st.sampled_from(["truck", "knight", "bed", "garden", "pig", "thing"]),
    st.sampled_from([1e-12, 1, 1e12]),
)
def test_odd_models_give_sound_chains_or_a_clear_error(tmp_path_factory, pieces, host, scale):
    folder = tmp_path_factory.mktemp("odd")
    for number, stretch in enumerate([(1, 1, 1), (1.1, 0.9, 1)]):
        nodes = [
            box(name, np.multiply(size, stretch) * scale, np.multiply(at, stretch) * scale) for name, size, at in pieces
        ]
        (folder / f"{host}{number}.glb").write_bytes(to_glb(Mesh(tuple(nodes))))
    try:
        data = build(folder, folder / "out", chains=3, **QUICK | {"turns": (3, 4)}).dataset
    except EditHeroError as error:
        assert "No chain can be built" in str(error)
    else:
        assert not any(any(replay(Plan.of(chain), chain.load_part).problems) for chain in data)


@pytest.mark.parametrize(
    ("old", "new"), [('"op":"', '"op":"re'), ('"steps":[{"key":1', '"steps":[{"key":"one"'), ('"start"', '"begin"')]
)
def test_a_damaged_plan_is_refused(built, old, new):
    chain = next(iter(built.dataset))
    with pytest.raises(EditHeroError, match="has no plan to repair"):
        Plan.of(replace(chain, details=chain.details.replace(old, new)))
