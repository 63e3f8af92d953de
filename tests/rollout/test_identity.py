"""A run never mixes two versions of a method, and never refuses the same one."""

import json
import math
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from argparse import Namespace
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from rollout.toy_chains import files

import edithero_data
from edithero_data import EditHeroError, SetupError
from edithero_data.core.callables import load_callable
from edithero_data.rollout import Command, ledger, run
from edithero_data.rollout.functions import Function
from edithero_data.rollout.method import NoopMethod
from edithero_data.rollout.session import open_run

PYTHON = sys.executable
PROJECT = {
    "pack/__init__.py": "from .core import edit",
    "pack/__main__.py": "from . import core",
    "pack/core.py": "import json, numpy, helper\nfrom .deep.layers import WIDTH\ndef edit(request): ...",
    "pack/deep/layers.py": "from ..tables import WIDTH",
    "pack/tables.py": "WIDTH = 1",
    "pack/plots.py": "# never imported",
    "helper.py": "def later():\n    import late\n    open('settings.json')",
    "late.py": "STEP = 1",
    "settings.json": "{}",
    "edit.py": "import helper",
    "tool": "#!/usr/bin/env python3\nimport late",
    "jobs/turn.py": "import subprocess, sys\nsubprocess.run([sys.executable, 'inner.py'], cwd='jobs')",
    "bare": "import late",
    "wrap": '#!/bin/sh\n# unrelated.py\ncd "$(dirname "$0")"; exec python3 edit.py --config a.yaml "$@" >> out.txt',
    "jobs/start.sh": 'python3 "$(dirname "$0")/inner.py"',
    "jobs/inner.py": "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/' + '../lib')\nimport shared",
    "lib/shared.py": "X = 1",
    "lazy/__init__.py": "import importlib\ndef __getattr__(name): return importlib.import_module('.' + name, __name__)",
    "lazy/model.py": "X = 1",
    "a.yaml": "weights: inner.ckpt",
    "inner.ckpt": "1",
    "best.pt": "1",
    "prompt.txt": "1",
    "model/config.json": "{}",
    "model/unet/weights.safetensors": "1",
    "unrelated.py": "",
    "out.txt": "1",
    "train.log": "1",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
        Path(name).chmod(0o755)
    return tmp_path


def change(name):
    with open(name, "a") as file:
        file.write("\n# changed\n")


def start(toy, method, out="run", **options):
    """Deliver one turn under this method's name, without running it. Resuming is checked on the way in."""
    method = method if isinstance(method, Command) else Function(method, hosted=False)
    with open_run(method, data=toy, out=out, chains="G/long", **options) as session:
        rollout = session.rollout("G/long")
        rollout.deliver(toy["G/long"].state(0).mesh)


@pytest.mark.parametrize(
    ("method", "changed"),
    [
        ("pack:edit", "pack/core.py"),
        ("pack:edit", "pack/tables.py"),
        ("pack.core:edit", "helper.py"),
        ("edit.py:edit", "late.py"),
        ("edit:edit", "settings.json"),
        ("lazy:edit", "lazy/model.py"),
        ([PYTHON, "edit.py"], "late.py"),
        ([PYTHON, "-u", "-m", "pack"], "pack/__main__.py"),
        ([PYTHON, "-m", "pack.core"], "pack/tables.py"),
        ([PYTHON, "-c", "from pack import edit"], "pack/core.py"),
        ([PYTHON, "bare"], "late.py"),
        ([PYTHON, "jobs/turn.py"], "lib/shared.py"),
        (["./tool"], "tool"),
        (["env", "A=1", "./tool"], "late.py"),
        (["./wrap"], "helper.py"),
        (["sh", "wrap"], "a.yaml"),
        (["sh", "-c", "exec python3 edit.py"], "helper.py"),
        (["sh", "jobs/start.sh"], "lib/shared.py"),
        (["true", "--config=a.yaml"], "a.yaml"),
        (["true", "a.yaml"], "inner.ckpt"),
        (["true", "--weights", "best.pt"], "best.pt"),
        (["true", "model.ckpt=best.pt"], "best.pt"),
        (["true", "prompt.txt", "train.log"], "prompt.txt"),
        (["true", "--model", "model"], "model/unet/weights.safetensors"),
    ],
)
def test_a_changed_file_of_the_method_is_refused_and_no_other(toy, project, method, changed):
    method = Command(method) if isinstance(method, list) else method
    start(toy, method)
    for name in ("unrelated.py", "pack/plots.py", "train.log", "out.txt"):
        change(name)
    os.utime(changed)
    start(toy, method)
    change(changed)
    with pytest.raises(EditHeroError, match=f"{changed} differs"):
        start(toy, method)
    assert len(files(project / "run")) == 2


def edit(request, **options):
    return request.mesh


class Editor:
    def __init__(self, options):
        self.options = options

    def __call__(self, request):
        return request.mesh


class Slotted:
    __slots__ = ("steps",)

    def __init__(self, steps):
        self.steps = steps

    def __call__(self, request):
        return request.mesh


def closure(options):
    return lambda request: edit(request, **options)


def in_a_notebook(source):
    scope = {"__name__": "__main__"}
    exec(f"{source}\ndef edit(request): return helper(request)", scope)
    return scope["edit"]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: partial(edit, config={"sampler": {"steps": [n]}, "name": "a"}),
        lambda n: partial(edit, **{f"option{n}": {}}),
        lambda n: partial(edit, arguments=Namespace(steps=n)),
        lambda n: partial(edit, weights=np.full(3, n)),
        lambda n: partial(edit, inner=partial(edit, steps={n})),
        lambda n: partial(edit, config={"dtype": np.dtype(f"float{16 * n}"), "lock": threading.Lock()}),
        lambda n: partial(edit, config={"schedule": [math.sin, math.cos][n - 1]}),
        lambda n: partial(edit, config={"rate": Fraction(1, n)}),
        lambda n: partial(edit, config=Slotted(n)),
        lambda n: Slotted(n),
        lambda n: Editor({"steps": n}),
        lambda n: Editor({"steps": n}).__call__,
        lambda n: closure({"steps": n}),
        lambda n: in_a_notebook(f"CONFIG = {{'steps': {n}}}\ndef helper(request): return CONFIG"),
        lambda n: in_a_notebook(f"class Net:\n    def forward(self): return {n}\nhelper = Net()"),
    ],
)
def test_a_changed_value_of_a_callable_is_refused(toy, project, make):
    start(toy, make(1))
    start(toy, make(1))
    with pytest.raises(EditHeroError, match="has changed"):
        start(toy, make(2))


@pytest.mark.parametrize(
    "words", [["--api-key", "{}"], ["--hf_token={}"], ["MY_PASSWORD=a@{}"], ["-H", "Bearer {}"], ["a://me:{}@b"]]
)
def test_a_secret_on_the_command_line_is_not_recorded_but_still_counts(toy, project, words):
    def command(secret):
        return Command(["true", *(word.format(secret) for word in words), "--max-tokens", "500"])

    start(toy, command("swordfish-1"))
    start(toy, command("swordfish-1"))
    text = Path("run/run.json").read_text()
    assert "swordfish" not in text and '"500"' in text
    with pytest.raises(EditHeroError, match="another method or settings") as refusal:
        start(toy, command("swordfish-2"))
    assert "swordfish" not in str(refusal.value)
    record = json.loads(text)
    record["settings"]["command"] = command("swordfish-1").arguments  # as the first release stored it
    Path("run/run.json").write_text(json.dumps(record))
    start(toy, command("swordfish-1"))
    assert "swordfish" not in Path("run/run.json").read_text()


def test_a_checkpoint_bound_to_a_callable_counts_by_content(toy, project):
    start(toy, partial(edit, config={"weights": Path("best.pt")}))
    change("best.pt")
    with pytest.raises(EditHeroError, match="best.pt differs"):
        start(toy, partial(edit, config={"weights": Path("best.pt")}))
    record = json.loads(Path("run/run.json").read_text())
    record["method_hashes"]["best.pt"] = None  # as the message advises
    Path("run/run.json").write_text(json.dumps(record))
    start(toy, partial(edit, config={"weights": Path("best.pt")}))


def test_a_config_that_was_missing_at_first_is_watched_once_it_exists(toy, project):
    command = Command(["sh", "-c", 'cat "$2" && cp "$0" "$1"', "{mesh}", "{output}", "late.json"])
    go = partial(run, command, data=toy, out="run", chains="R/short", retry_failed=True)
    assert go().failures
    Path("late.json").write_text("{}")
    assert not go().failures
    change("late.json")
    with pytest.raises(EditHeroError, match="late.json differs"):
        go()


def test_what_a_method_writes_itself_does_not_stop_it_resuming(toy, project, caplog):
    command = Command(
        ["sh", "-c", 'echo x | tee -a "$2" >> "$3"; cp "$0" "$1"', "{mesh}", "{output}", "out.txt", "new"]
    )
    for chain in ("R/short", "X/mixed"):
        assert not run(command, data=toy, out="run", chains=chain).pending
    assert caplog.text.count("out.txt changed during the run") == 1


def test_a_script_that_changes_during_the_run_stops_it(toy, project):
    Path("edit.sh").write_text('cp "$1" "$2"; echo "# saved in an editor" >> edit.sh\n')
    with pytest.raises(SetupError, match="edit.sh changed during the run"):
        run(Command("sh edit.sh {mesh} {output}"), data=toy, out="run", chains="R/short")
    assert len(files(project / "run")) == 1


@pytest.fixture
def first_release(tmp_path, monkeypatch):
    """Runs that release 0.1.0 left pending at turn 3 of X/mixed, with memory, and the methods that made them."""
    zipfile.ZipFile(Path(__file__).with_name("first_release_runs.zip")).extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "stored_method", raising=False)
    return {
        "command": Command("sh stored.sh {mesh} {output} {memory} {turn}"),
        "callable": partial(load_callable("stored_method.py:edit"), step=2),
    }


@pytest.mark.parametrize("kind", ["command", "callable"])
def test_a_run_of_the_first_release_resumes(toy, first_release, kind):
    go = partial(run, first_release[kind], data=toy, out=kind, chains="X/mixed", method_frame="unit-cube")
    before = files(Path(kind))
    with pytest.raises(EditHeroError, match="seed"):
        go(seed=1)
    result = go()
    assert not result.pending and not result.failures and before.items() < files(Path(kind)).items()
    assert len(before) == 2 and len(result.turns) == 4 and result.record["keeps_state"]
    assert go().record == result.record


def test_a_run_of_the_first_release_still_notices_its_own_script(toy, first_release):
    change("stored.sh")
    with pytest.raises(EditHeroError, match="scripts, stored.sh"):
        run(first_release["command"], data=toy, out="command", chains="X/mixed", method_frame="unit-cube")


def test_a_built_in_method_resumes_after_an_upgrade_and_says_so(toy, tmp_path, monkeypatch, caplog):
    with open_run(NoopMethod(), data=toy, out=tmp_path, chains="R/short") as session:
        session.rollout("R/short").deliver(toy["R/short"].state(0).mesh)
    monkeypatch.setattr(ledger, "__version__", "9.9.9")
    assert not run("noop", data=toy, out=tmp_path, chains="R/short").pending
    assert f"started by edithero {edithero_data.__version__}" in caplog.text


@pytest.mark.slow
def test_runs_resume_under_a_copy_of_the_package_with_another_version(toy, first_release, tmp_path):
    copy = shutil.copytree(Path(edithero_data.__file__).parent, tmp_path / "newer/edithero_data")
    (copy / "core/version.py").write_text('__version__ = "9.9.9"\n')
    options = ["--data", toy.folder, "--chain", "X/mixed", "--method-frame", "unit-cube", "--out", "named"]
    command = [PYTHON, "-m", "edithero_data", "run", "stored_method:edit", *options]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(copy.parent)}, check=True)
    record = json.loads(Path("named/run.json").read_text())
    assert (record["package_version"], record["pending"], record["failures"]) == ("9.9.9", [], {})
    assert len(files(Path("named"))) == 4
