import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from edithero_data import EditHeroError, rasa
from edithero_data.core.files import bundled

DATA = "--attributes data/attributes.csv --latents data/latents.npy"


@pytest.fixture
def data(linear, tmp_path):
    shapes = linear[0]
    return rasa.export_pairs(shapes, rasa.draw_pairs(len(shapes)), tmp_path / "data")


def summary(folder="out"):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.slow
def test_the_default_runs_without_torch(tmp_path):
    for name in ("torch", "skimage"):  # the working folder comes first on the path
        (tmp_path / f"{name}.py").write_text("raise ImportError('not installed')")
    command = [sys.executable, "-m", "edithero_data", "rasa"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert "900 pairs of 180 shapes" in done.stdout and "have close meshes, as RASA assumes" in done.stdout
    refused = subprocess.run([*command, "--train"], capture_output=True, text=True, cwd=tmp_path)
    assert refused.returncode == 1 and "'rasa' extra" in refused.stderr and "Traceback" not in refused.stderr


def test_studies_are_written_and_never_outlive_their_run(cli, data, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("shy_editor.py").write_text("def edit(latents, changes):\n    return latents + changes[:, :1] / 9\n")
    cli(f"{DATA} --editor ridge --editor shy_editor.py:edit --studies --out out")
    found = summary()
    assert found["MS"] > 0.99 and found["folds"] == 5 and found["assumption"]["latents"]["verdict"] == "holds"
    assert found["floor"] == found["editors"]["identity"]["MS"]
    assert pq.read_table("out/pairs.parquet")["ridge cosine"].to_numpy().std() == pytest.approx(found["STD"])
    assert len(found["studies"]) == 4
    assert all(Path(f"out/{name}.{kind}").stat().st_size for name in found["studies"] for kind in ("tex", "pdf"))
    cli(f"{DATA} --editor identity --targets all --out out")
    assert summary()["pairs"] == 60 * 59 and not list(Path("out").glob("ablation.*"))


def test_latent_outputs_for_an_exported_list(cli, data, linear):
    cli(f"{DATA} --export list --folds 3 --seed 4")
    rows = list(csv.DictReader(Path("list/pairs.csv").read_text().splitlines()))
    changes = np.array([[float(row[f"change {name}"]) for name in linear[0].names] for row in rows])
    edited = linear[1](np.load("list/latents.npy")[[int(row["source_row"]) for row in rows]], changes)
    np.save("edited.npy", edited)
    text = cli(f"{DATA} --pairs list/pairs.csv --outputs edited.npy --editor ridge")
    assert re.search(r"outputs +1.000 \[1.000, 1.000\]", text) and "unknown" in text and "within folds" in text

    Path("each").mkdir()
    for pair, code in enumerate(edited):
        np.save(f"each/{pair:04d}.npy", code)
    assert np.array_equal(rasa.read_outputs("each", 300).items, edited)
    with pytest.raises(EditHeroError, match="0299.npy matches none"):
        rasa.read_outputs("each", 299)
    with pytest.raises(EditHeroError, match="no file for '300'"):
        rasa.read_outputs("each", 301)


def test_a_sorted_list_reads_the_same_and_another_tables_is_refused(data, linear):
    shapes = linear[0]
    header, *lines = data.read_text().splitlines()
    data.write_text("\n".join([header, *lines[::-1]]))
    assert rasa.read_pairs(data, shapes).digest == rasa.draw_pairs(60).digest
    for other in (rasa.ShapeSet.from_arrays(shapes.values[::-1], latents=shapes.latents), shapes.only("0123")):
        with pytest.raises(EditHeroError, match="does not match the attribute table"):
            rasa.read_pairs(data, other)


def test_mesh_outputs_that_copy_the_source_score_the_floor(cli, cars):
    pairs = rasa.draw_pairs(len(cars), 1)
    rasa.export_pairs(cars, pairs, "cars")
    Path("edited").mkdir()
    for pair, source in enumerate(pairs.sources):
        shutil.copy(f"cars/meshes/{cars.ids[source]}.glb", f"edited/{pair}.glb")
    cli("--attributes cars/attributes.csv --meshes cars/meshes --pairs cars/pairs.csv --outputs edited --out out")
    found = summary()
    assert found["similarity"] == "fscore" and 0 < found["MS"] == found["floor"] < 0.8


def test_exported_ids_stay_text(tmp_path):
    shapes = rasa.ShapeSet.from_arrays([[0], [1]], latents=np.eye(2), ids=["=1+1", "b"])
    path = rasa.export_pairs(shapes, rasa.draw_pairs(2, 1), tmp_path / "list")
    assert "'=1+1" in path.read_text() and len(rasa.read_pairs(path, shapes)) == 2


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("--latents z.npy", 2, "needs --attributes"),
        ("--outputs z.npy", 2, "needs --pairs"),
        ("--train --editor ridge", 2, "--editor cannot be used with --train"),
        ("--targets many", 2, "neither a whole number"),
        ("--attributes data/attributes.csv", 1, "give latents, meshes or both"),
        (f"{DATA} --editor rigde", 1, "Choose from: identity"),
        (f"{DATA} --editor absent:edit", 1, "Cannot load absent:edit"),
        (f"{DATA} --targets 12", 1, "smallest held-out fold has 12"),
        (f"{DATA} --similarity chamfer", 1, "needs the shapes' meshes"),
        (f"{DATA} --pairs data/pairs.csv --editor ridge", 1, "--folds 5"),
        (f"{DATA} --editor oracle --studies", 1, "need an editor"),
        (f"{DATA} --export data --seed 1", 1, "holds another list"),
        (f"{DATA} --out data", 1, "not a rasa folder"),
    ],
)
def test_mistakes_get_a_message(cli, data, line, code, message):
    assert message in cli(line, code)


def test_the_evaluate_module_agrees_with_the_package(linear, cars, tmp_path):
    import evaluate

    shapes, exact = linear
    result = rasa.evaluate(lambda z, e: exact(z, e / 2), shapes)
    sources, targets = shapes.latents[result.pairs.sources], shapes.latents[result.pairs.targets]
    metric = evaluate.load(str(bundled("evaluate/rasa")), cache_dir=str(tmp_path))
    edited = (sources + targets) / 2
    metric.add(prediction=edited[0], reference=targets[0])
    found = metric.compute(predictions=edited[1:], references=targets[1:], sources=sources)
    for key in ("MS", "STD", "floor", "gain"):
        assert found[key] == pytest.approx(result.summary[key])
    assert found["interval"] == pytest.approx(result.summary["interval"], abs=0.01)

    pairs = rasa.draw_pairs(len(cars), 1)[:2]
    folder = rasa.export_pairs(cars, pairs, tmp_path / "cars").parent / "meshes"
    before, after = ([folder / f"{cars.ids[row]}.glb" for row in rows] for rows in (pairs.sources, pairs.targets))
    expected = rasa.evaluate(rasa.identity, cars, targets=pairs, similarity="chamfer").MS
    found = metric.compute(predictions=before, references=after, similarity="chamfer")
    assert found["MS"] == pytest.approx(expected, rel=1e-3)
    with pytest.raises(EditHeroError, match="must be a list"):
        metric.compute(predictions="a.glb", references="b.glb")


def test_a_trainer_is_cross_validated_and_each_row_says_whether_it_was(cli, data, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("by_rote.py").write_text(
        """
import numpy as np
from edithero_data import rasa

def train(codes, attributes):
    def nearest(rows, table):
        return np.square(rows[:, None] - table).sum(2).argmin(1)
    return lambda latents, changes: codes[nearest(attributes[nearest(latents, codes)] + changes, attributes)]

def reuse(codes, attributes):
    return edit

shapes = rasa.load_shapes("data/attributes.csv", latents="data/latents.npy")
edit = train(shapes.latents, shapes.attributes)
"""
    )
    cli(f"{DATA} --trainer by_rote.py:train --editor by_rote.py:edit --editor ridge --out out")
    editors = summary()["editors"]
    assert [editor["held_out"] for editor in editors.values()] == ["yes", "unknown", "yes", "untrained"]
    assert editors["by_rote.py:edit"]["MS"] == pytest.approx(1) and editors["by_rote.py:train"]["MS"] < 0.99
    assert "held-out folds" not in Path("out/report.md").read_text()
    shapes = rasa.load_shapes("data/attributes.csv", latents="data/latents.npy")
    with pytest.raises(EditHeroError, match="one editor for two folds"):
        rasa.run(shapes, trainers=["by_rote.py:reuse"])
