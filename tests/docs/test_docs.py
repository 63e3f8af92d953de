"""Runs the manual's commands as a newcomer would. Blocks marked `bash` or `python` must work as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

import edithero_data

ROOT = Path(__file__).parents[2]
PAGES = sorted(["README.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))])


def examples(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run(demo, folder, *command):
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "EDITHERO_CACHE": str(demo.parent / "cache"),
        "HF_HOME": str(demo.parent / "hf"),
        "HF_MODULES_CACHE": str(demo.parent / "hf/modules"),
        "HF_HUB_OFFLINE": "1",
        "HF_EVALUATE_OFFLINE": "1",
    }
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr[-3000:]}"
    return done.stdout


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """A folder in which the demo has run. Parallel test workers share one."""
    root = tmp_path_factory.getbasetemp()
    folder = (root if worker_id == "master" else root.parent) / "manual/demo"
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.parent / "lock"):
        if not (folder / "output.txt").exists():
            (folder / "output.txt").write_text(run(folder, folder, "edithero", "demo"))
    return folder


@pytest.mark.slow
def test_the_demo(demo):
    output = (demo / "output.txt").read_text()
    assert "not the EditHero paper's data" in output and "evaluate-metric--edithero" in output
    results = [edithero_data.load_result(demo / "demo/results" / method) for method in ("noop", "match", "oracle")]
    noop, match, oracle = (result.summary["strict"]["overall"] for result in results)
    assert 0 == noop < match < oracle == pytest.approx(1, abs=1e-3)
    assert (demo / "demo/report.html").stat().st_size > 100_000


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run(page, demo, tmp_path):
    folder = shutil.copytree(demo, tmp_path / "reader")
    for language, code in examples(page):
        run(demo, folder, *(("bash", "-ec") if language == "bash" else (sys.executable, "-c")), code)


def test_a_second_demo_deletes_nothing(tmp_path, monkeypatch):
    from toys import toy_chain

    from edithero_data.dataset.writing.writer import DatasetWriter

    def starter_set(seed):
        writer = DatasetWriter(tmp_path / "edithero", "starter")
        writer.stage("toy", *toy_chain("toy", seed))
        writer.commit()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("edithero_data.demo.METHODS", ("noop",))
    monkeypatch.setattr("edithero_data.demo.write_report", lambda *_, **__: None)
    starter_set(0)
    edithero_data.run_demo()
    Path("demo/runs/noop/notes.txt").write_text("mine")
    edithero_data.run_demo()
    assert Path("demo/runs/noop/notes.txt").read_text() == "mine"
    starter_set(1)
    assert edithero_data.run_demo().results[0].turns["status"].to_pylist() == ["delivered"] * 4
    assert [path.read_text() for path in Path("demo/runs").rglob("notes.txt")] == ["mine"]


def test_the_demo_never_touches_other_data(toys, tmp_path):
    with pytest.raises(edithero_data.EditHeroError, match="holds built data"):
        edithero_data.run_demo(data=toys.folder, out=tmp_path / "demo")
    assert not (tmp_path / "demo").exists()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", (ROOT / page).read_text("utf-8")):
        file, _, anchor = target.partition("#")
        path = (ROOT / page).parent / file if file else ROOT / page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles], target
