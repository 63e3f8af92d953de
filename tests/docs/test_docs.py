"""Runs the manual's commands as a newcomer would. Blocks marked `bash` or `python` must work as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import edithero_data

ROOT = Path(__file__).parents[2]
PAGES = (
    "README.md",
    "docs/scoring.md",
    "docs/format.md",
    "docs/training.md",
    "docs/clusters.md",
    "docs/meshes.md",
    "docs/rendering.md",
)


@pytest.mark.slow
def test_the_demo_and_the_manuals_commands(tmp_path):
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_OFFLINE": "1",
        "HF_EVALUATE_OFFLINE": "1",
    }

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr[-3000:]}"
        return done.stdout

    output = run("edithero", "demo")
    assert "not the EditHero paper's data" in output and "evaluate-metric--edithero" in output
    scores = [
        edithero_data.load_result(tmp_path / "demo/results" / m).summary["strict"] for m in ("noop", "match", "oracle")
    ]
    assert 0 == scores[0]["edit_score"] < scores[1]["edit_score"] < scores[2]["edit_score"] == 1
    assert (tmp_path / "demo/report.html").stat().st_size > 100_000
    for page in PAGES:
        blocks = re.findall(r"^```(bash|python)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
        assert blocks, page
        for language, code in blocks:
            run(*(("bash", "-ec") if language == "bash" else (sys.executable, "-c")), code)


def test_the_demo_never_touches_other_data(toys, tmp_path):
    with pytest.raises(edithero_data.EditHeroError, match="holds built data"):
        edithero_data.run_demo(data=toys.folder, out=tmp_path / "demo")
    assert not (tmp_path / "demo").exists()


@pytest.mark.parametrize("page", sorted(["README.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]))
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", (ROOT / page).read_text("utf-8")):
        file, _, anchor = target.partition("#")
        path = (ROOT / page).parent / file if file else ROOT / page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles], target
