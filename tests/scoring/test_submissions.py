"""Layouts that users really produce, bad files, and attempts to read outside the submission."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest
from gltf_files import triangle_gltf
from toys import cli, oracle, sloppy, soup, submit

import edithero_data
from edithero_data import EditHeroError
from edithero_data.mesh import Image, Material, Mesh, Texture, limits, to_glb

FIRST = "G/toy1_s0"


@pytest.fixture
def run(toys, tmp_path):
    return submit(toys, tmp_path / "run", sloppy)


def score(folder, data, **options):
    return edithero_data.score(folder, data=data, **{"metrics": "geometry", **options})


def statuses(result):
    return [(row["status"], row["reason"]) for row in result.turns.to_pylist() if row["chain"] == FIRST]


LAYOUTS = {
    "upper case": lambda id, turn: f"{id.upper()}/TURN{turn:02}.GLB",
    "short": lambda id, turn: f"{id}/turn{turn}.glb",
    "underscores": lambda id, turn: f"{id.replace('/', '_')}/turn_{turn:02}.glb",
    "wrapped": lambda id, turn: f"my run 模型/{id}/turn{turn:02}.glb",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("zipped", [False, True])
def test_layouts_give_the_same_rows(toys, run, tmp_path, layout, zipped):
    other = tmp_path / "other"
    for id in toys.ids():
        for turn in range(1, 5):
            target = other / LAYOUTS[layout](id, turn)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(run / id / f"turn{turn:02}.glb", target)
            for stray in ("notes.txt", f"._{target.name}", "turn01.png"):
                target.with_name(stray).write_text("stray")
    (other / "G" / "nothing_s9").mkdir(parents=True)
    (other / "G" / "nothing_s9" / "turn01.glb").touch()
    source = shutil.make_archive(str(other), "zip", other) if zipped else other
    result = score(source, toys, cache=False)
    assert result.turns == score(run, toys).turns
    assert result.summary["unmatched_folders"] == ["G/nothing_s9"]


def test_one_chains_folder_finds_the_run_record(toys, run):
    (run / "run.json").write_text('{"method": "mine", "privileged": ["mask"], "note": 1}')
    summary = score(run / FIRST, toys).summary
    assert (summary["method"], summary["track"], summary["run"]["note"]) == ("mine", "privileged", 1)
    assert (summary["coverage"]["turns_delivered"], summary["coverage"]["turns"]) == (4, 12)
    assert score(run / FIRST, toys, chains=FIRST).summary["coverage"]["turns"] == 4


def test_ambiguous_and_unmatched_submissions_are_errors(toys, run, tmp_path):
    shutil.copytree(run, tmp_path / "second")
    with pytest.raises(EditHeroError, match="several submissions, such as run and second"):
        score(tmp_path, toys)
    (run / FIRST / "turn_1.obj").touch()
    with pytest.raises(EditHeroError, match="turn01.glb and .*turn_1.obj"):
        score(run, toys)
    (tmp_path / "empty").mkdir()
    outcome = cli("score", tmp_path / "empty", "--data", toys.folder)
    assert outcome.exit_code == 1 and f"{FIRST}/turn01.glb" in outcome.output and outcome.output.count("\n") == 2
    with pytest.raises(EditHeroError, match="neither a folder nor a whole zip"):
        score(run / FIRST / "turn01.glb", toys)


@pytest.mark.parametrize(
    ("spoil", "status", "reason"),
    [
        (lambda data: None, "missing", "no file"),
        (lambda data: b"", "invalid", "empty"),
        (lambda data: data[: len(data) // 2], "invalid", "truncated"),
        (lambda data: b"<html>404</html>", "invalid", "not a glTF"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "invalid", "LFS"),
        (lambda data: to_glb(Mesh(())), "invalid", "no triangles"),
        (lambda data: to_glb(soup([[(0, 0, 0), (1, 0, 0), (0, np.nan, 0)]])), "invalid", "non-finite"),
    ],
)
def test_a_bad_mesh_blocks_only_its_chain(toys, run, spoil, status, reason):
    path = run / FIRST / "turn02.glb"
    data = spoil(path.read_bytes())
    path.unlink() if data is None else path.write_bytes(data)
    result = score(run, toys)
    assert [row[0] for row in statuses(result)] == ["delivered", status, "blocked", "blocked"]
    assert reason in statuses(result)[1][1] and result.summary["coverage"]["turns_delivered"] == 9
    outcome = cli("check", run, "--data", toys.folder)
    assert outcome.exit_code == 1 and f"{FIRST}, turn 2, is {status}" in outcome.output


@pytest.mark.parametrize("size", [0, 1e6, 3e38])
def test_extreme_triangles_are_scored(toys, run, size):
    (run / FIRST / "turn01.glb").write_bytes(to_glb(soup([[(-size, 1, -size), (size, 1, -size), (0, 1, size)]])))
    result = score(run, toys, metrics="image", chains=FIRST)
    assert result.summary["coverage"]["turns_delivered"] == 4 and result.turns["iou"][0].as_py() < 0.3
    json.dumps(result.summary, allow_nan=False)


def test_missing_and_damaged_textures_are_named(toys, run):
    (run / FIRST / "turn01.glb").unlink()
    (run / FIRST / "turn01.gltf").write_text(json.dumps(triangle_gltf(image="wood%20grain.png")))
    for command in ("score", "check"):
        assert "wood grain.png is missing" in cli(command, run, "--data", toys.folder, "--chain", FIRST).output
    from toys import block

    broken = block(material=Material(base_color_texture=Texture(Image(b"not an image"))))
    (run / FIRST / "turn02.glb").write_bytes(to_glb(broken))
    row = score(run, toys, metrics="image", chains=FIRST).turns.to_pylist()[1]
    assert row["status"] == "delivered" and "turn02.glb: a texture is not" in row["warning"]


@pytest.mark.parametrize("route", ["relative", "absolute", "file url", "link", "folder link", "zip", "mtl", "pipe"])
def test_nothing_outside_the_submission_is_read(toys, run, tmp_path, route):
    truth = submit(toys, tmp_path / "truth", oracle)
    gltf, data = triangle_gltf(), b"\0" * 12 + np.float32([1, 0, 0, 0, 1, 0]).tobytes()
    (tmp_path / "secret.bin").write_bytes(data)
    (tmp_path / "secret.mtl").write_text("newmtl a\nKd 1 0 0\n")
    first = run / FIRST / "turn01.glb"
    first.unlink()
    uris = {"absolute": str(tmp_path / "secret.bin"), "file url": (tmp_path / "secret.bin").as_uri()}
    gltf["buffers"][0]["uri"] = uris.get(route, "../../../secret.bin")
    if route == "link":
        first.symlink_to(truth / FIRST / "turn01.glb")
    elif route == "folder link":
        shutil.rmtree(run / FIRST)
        (run / FIRST).symlink_to(truth / FIRST)
    elif route == "mtl":
        first.with_suffix(".obj").write_text(
            "mtllib ../../../secret.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl a\nf 1 2 3\n"
        )
    elif route == "pipe":
        os.mkfifo(first)
    else:
        first.with_suffix(".gltf").write_text(json.dumps(gltf))
    result = score(shutil.make_archive(str(run), "zip", run) if route == "zip" else run, toys)
    status, reason = statuses(result)[0]
    assert status != "delivered" and result.summary["coverage"]["turns_delivered"] == 8
    explanation = " ".join([reason, *result.summary["warnings"]])
    assert {"absolute": "missing", "file url": "missing", "pipe": "regular"}.get(route, "outside") in explanation


def test_zip_and_file_limits(toys, run, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{FIRST}/turn01.glb", bytes(30_000_000))
    assert "for its compressed size" in statuses(score(tmp_path / "bomb.zip", toys))[0][1]
    os.truncate(run / FIRST / "turn01.glb", limits.FILE_BYTES + 1)
    assert "too many bytes in one file" in statuses(score(run, toys))[0][1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "one object"),
        ('{"Mode": "reset"}', 'Scoring reads "mode"'),
        ('{"reset": true}', 'Scoring reads "mode"'),
        ('{"align": true}', 'Scoring reads "aligned"'),
        ('{"give": ["mask"]}', 'Scoring reads "privileged"'),
        ('{"method-frame": "unit-cube"}', 'Scoring reads "frame"'),
        ('{"mode": "rest"}', "self-rollout or reset"),
        ('{"aligned": "false"}', "Expected `bool`.*aligned"),
        ('{"cost": {"seconds": "12"}}', "Expected `float`.*cost.seconds"),
        ('{"frame": "zup"}', "Unknown frame"),
        ('{"cost": {"seconds": NaN}}', "NaN"),
        (json.dumps({"chains": {FIRST: "other"}}), "different version"),
        (json.dumps({"pending": [FIRST]}), "still pending"),
    ],
)
def test_a_doubtful_run_record_is_refused(toys, run, text, message):
    (run / "run.json").write_text(text)
    with pytest.raises(EditHeroError, match=message):
        score(run, toys)


def test_results_never_overwrite_other_folders(toys, run, tmp_path):
    with pytest.raises(EditHeroError, match="not a result folder"):
        score(run, toys, out=run)
    for _ in range(2):
        result = score(run, toys, out=tmp_path / "result")
    loaded = edithero_data.load_result(tmp_path / "result")
    assert (loaded.turns, loaded.summary) == (result.turns, result.summary)


def test_a_damaged_summary_is_refused_by_name(toys, run, tmp_path):
    path = score(run, toys).save(tmp_path / "result") / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"strict": {"IF": "high"}}))
    with pytest.raises(EditHeroError, match="summary.json.*strict"):
        edithero_data.load_result(tmp_path / "result")


def test_a_run_that_delivered_nothing_scores_zero(toys, tmp_path):
    def broken(request):
        raise RuntimeError("out of ideas")

    result = score(edithero_data.rollout.run(broken, data=toys, out=tmp_path / "run"), toys)
    assert (result.summary["coverage"]["turns_delivered"], result.summary["strict"]["edit_score"]) == (0, 0)
    assert result.summary["means"]["IF"] is None and "out of ideas" in statuses(result)[0][1]
    assert score({FIRST: tmp_path / "run" / FIRST}, toys).turns == result.turns
    assert edithero_data.report.write_report([result], tmp_path / "report.html").exists()
