"""Runs the wrappers of docs/adapters.md around stand-ins that have each method's known habits."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from edithero_data.cli import main
from edithero_data.core.files import read_json, write_bytes

PAGE = (Path(__file__).parents[2] / "docs/adapters.md").read_text("utf-8")
OPTIONS = """
import pathlib, shutil, sys
options = dict(argument[2:].split("=", 1) for argument in sys.argv[1:])
out = pathlib.Path(options["output_dir"])
(out / "render").mkdir()  # the real ones would reuse one that is there
"""
VOXHAMMER = """
open("assets/preset/preset_grid64.ply")
for path in [options["mask_model"], *(f"{options['image_dir']}/2d_{name}.png" for name in ("render", "edit", "mask"))]:
    open(path)
shutil.copy(options["input_model"], out / "output.glb")
"""
NANO3D = """
assert options["editing_mode"] in ("add", "remove", "replace")
(out / "image").mkdir()
(out / "image/front.png").write_bytes(b"from straight ahead")
open(input())
assert (out / "image/front.png").read_bytes() == (out / "source.png").read_bytes()
shutil.copy(options["src_mesh_path"], out / "edit_mesh.glb")
"""


@pytest.fixture
def run(toy, tmp_path, monkeypatch):
    """Runs the page's command that writes to runs/<name>, with some of its words replaced, and returns run.json."""
    monkeypatch.chdir(tmp_path)

    def run(name, *replacements):
        line = re.search(rf"^edithero (run --out runs/{name} .*?')$", PAGE, re.M | re.S)[1].replace("\\\n", "")
        arguments = shlex.split(re.sub(r"(/envs/\w+/bin/)?python\b", sys.executable, line))
        for old, new in replacements:
            arguments = [argument.replace(old, new) for argument in arguments]
        CliRunner().invoke(main, [*arguments, "--data", str(toy.folder), "--chain", "R/short", "--retries", "0"])
        return read_json(tmp_path / "runs" / name / "run.json")

    return run


@pytest.mark.parametrize(("checkout", "inference"), [("VoxHammer", VOXHAMMER), ("Nano3D", NANO3D)], ids=["vox", "nano"])
def test_a_published_methods_wrapper_completes_a_chain(run, tmp_path, checkout, inference):
    name = checkout.lower()
    wrapper = re.search(rf"^# {name}_turn.py.*?(?=^```)", PAGE, re.M | re.S)[0].replace("sleep(", "sleep(0.05 * ")
    files = {f"{name}_turn.py": wrapper, "inference.py": OPTIONS + inference, "assets/preset/preset_grid64.ply": ""}
    for path, text in files.items():
        write_bytes(tmp_path / checkout / path, text.encode())
    record = run(name)  # a removal, and then a retexture
    assert not record["failures"] and not record["pending"] and not record["keeps_state"]


@pytest.mark.parametrize(
    ("agent", "blocked", "pending", "keeps_state"),
    [
        ("ls request.json source.png target.png && cp input.glb output.glb", False, False, False),
        ("cp input.glb memory/ && cp input.glb output.glb", False, False, True),
        ("echo I cannot do this", True, False, False),
        ("echo You have hit your usage limit; exit 1", False, True, False),
    ],
    ids=["plain", "remembers", "gives up", "quota"],
)
def test_a_coding_agents_wrapper_records_what_happened(run, tmp_path, agent, blocked, pending, keeps_state):
    (tmp_path / "agent_turn.py").write_text(re.search(r"agent_turn.py <<'END'\n(.*?)^END", PAGE, re.M | re.S)[1])
    record = run("coder", ("cp input.glb output.glb", agent))
    assert (bool(record["failures"]), bool(record["pending"]), record["keeps_state"]) == (blocked, pending, keeps_state)
    assert record["sandboxed"] is False
