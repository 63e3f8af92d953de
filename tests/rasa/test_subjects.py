import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import BSpline

from edithero_data import rasa
from edithero_data.mesh import Mesh, Node
from edithero_data.mesh.shapes import box, place
from edithero_data.rasa.similarity import compare_meshes

torch = pytest.importorskip("torch")

from edithero_data.rasa import subjects  # noqa: E402
from edithero_data.rasa.subjects.editors import editing_loss  # noqa: E402
from edithero_data.rasa.subjects.networks import ARCHITECTURES, KanLayer  # noqa: E402


@pytest.fixture(autouse=True)
def _one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)  # networks this small only wait for each other's threads
    yield
    torch.set_num_threads(before)


def boxes(sides):
    return [Mesh((Node("box", (place(box(*row), at=(5, 0, -2)),)),)) for row in sides]


def test_the_kan_basis_is_a_cubic_b_spline():
    x = np.linspace(-3, 3, 41)
    expected = BSpline.design_matrix(x, np.arange(-9.0, 10, 2), 3).toarray()
    assert np.allclose(KanLayer(1, 1).basis(torch.tensor(x)), expected)


def test_the_loss_averages_each_term_and_keeps_attributes_in_range():
    latents, asked = torch.rand(50, 6), []

    def editor(codes, changes):
        asked.append(changes)
        return codes + 0.5

    loss = editing_loss(editor, lambda codes: codes[:, :2], latents)
    wanted = latents[:, :2] + asked[0]
    assert wanted.min() >= -1e-6 and wanted.max() <= 1 + 1e-6
    assert float(loss) == pytest.approx(float((0.5 - asked[0]).square().mean()) + 8 * 0.25)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_editor_beats_the_identity_on_unseen_shapes(linear, name):
    shapes = rasa.ShapeSet.from_arrays(linear[0].values, latents=linear[0].latents / 20)
    settings = subjects.EditorSettings(steps=80, batch=32, rate=1e-2 if name == "linear-1" else 3e-3)
    editor = subjects.fit_editor(name, shapes.latents[:40], shapes.attributes[:40], settings)
    assert rasa.evaluate(editor, shapes.only(shapes.ids[40:])).gain.interval[0] > 0.2


def test_training_is_seeded_cached_and_leaves_the_random_state_alone(linear, tmp_path, monkeypatch):
    shapes, state = linear[0], torch.get_rng_state()

    def edited(cache, seed):
        monkeypatch.setenv("EDITHERO_CACHE", str(tmp_path / cache))
        editor = subjects.fit_editor("kan", shapes.latents, shapes.attributes, subjects.EditorSettings(3), seed=seed)
        return editor(shapes.latents, shapes.attributes)

    first = edited("a", 0)
    assert np.array_equal(first, edited("a", 0)) and np.array_equal(first, edited("b", 0))
    assert not np.array_equal(first, edited("a", 1))
    assert torch.equal(state, torch.get_rng_state())


def test_deepsdf_gives_back_each_shape_where_it_was():
    meshes = boxes([(3, 1, 1), (1, 2, 1), (1, 1, 2)])
    settings = subjects.DeepSdfSettings(code_size=8, width=48, samples=3000, steps=400, points_per_shape=256, rate=1e-2)
    model = subjects.fit_deepsdf(meshes, settings)
    chamfer = np.array([[compare_meshes(found, mesh)[1] for mesh in meshes] for found in model(model.latents)])
    assert chamfer.diagonal().max() < 0.02 and chamfer[~np.eye(3, dtype=bool)].min() > 0.05


@pytest.mark.slow
def test_meshes_to_deepsdf_to_editors_to_studies(tmp_path):
    sides = np.random.default_rng(0).uniform(1, 2, (18, 3)) * [4, 1, 1]
    deepsdf = subjects.DeepSdfSettings(code_size=8, width=16, samples=500, steps=150, rate=1e-2, resolution=24)
    shapes = rasa.ShapeSet.from_arrays(sides, meshes=boxes(sides))
    rasa.reproduce(shapes, folds=2, deepsdf=deepsdf, training=subjects.EditorSettings(3), out=tmp_path)
    found = json.loads((tmp_path / "summary.json").read_text())
    assert list(found["studies"]) == ["ablation", "perturbation", "distance_bins", "k_sensitivity", "agreement"]
    assert found["studies"]["ablation"]["rows"][0]["Paper"] == 0.682
    assert found["editors"]["ridge"]["gain_interval"][0] > 0
    assert np.load(tmp_path / "deepsdf/latents.npy").shape == (18, 8)


@pytest.mark.slow
def test_cached_weights_are_not_used_after_the_training_code_changes(tmp_path):
    package = shutil.copytree(Path(rasa.__file__).parents[1], tmp_path / "edithero_data")
    script = """
import numpy as np
from edithero_data.rasa import subjects
from edithero_data.core.cache import code_digest
import importlib, pathlib

def trained():
    codes = np.random.default_rng(0).normal(size=(8, 3))
    editor = subjects.editors.fit_editor("linear-1", codes, codes[:, :2] / 9, subjects.EditorSettings(steps=5))
    return editor(codes, codes[:, :2]).tolist()

first, source = trained(), pathlib.Path(subjects.editors.__file__)
assert trained() == first
source.write_text(source.read_text().replace("CONTENT_WEIGHT = 8.0", "CONTENT_WEIGHT = 0.001"))
importlib.reload(subjects.editors)
code_digest.cache_clear()
assert trained() != first
"""
    subprocess.run([sys.executable, "-c", script], cwd=package.parent, check=True)
