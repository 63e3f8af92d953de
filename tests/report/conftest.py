import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from toys import noop, oracle, sloppy, submit, toy_chain

from edithero_data import report, score
from edithero_data.dataset.writing.writer import DatasetWriter

NAME = '=1+1 <img src=x onerror="alert(1)"> $_{a}^ 50% & #\\|é中'
INSTRUCTION = "</script><script>alert(1)</script> <!-- $\\frac{ & \x07 100% $"


def quitter(chain, turn):
    return oracle(chain, turn) if turn < 3 else None


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """Eight hosts, and results on them. One method's name and one instruction are full of markup."""
    root = tmp_path_factory.mktemp("scene")
    writer = DatasetWriter(root / "data", "starter")
    for number in range(8):
        chain, parts = toy_chain(f"toy{number}", number, family="XG"[number % 2])
        if number == 0:
            chain = replace(chain, turns=(replace(chain.turns[0], instruction=INSTRUCTION), *chain.turns[1:]))
        writer.stage(str(number), chain, parts)
    data = writer.commit()
    runs = {
        "good": (oracle, {"method": NAME, "cost": {"edits": 32, "seconds": 80, "input_tokens": 6400}}),
        "sloppy": (sloppy, {"cost": {"edits": 32, "seconds": -1}}),
        "quitter": (quitter, {}),
        "reset": (sloppy, {"method": "sloppy", "mode": "reset"}),
        "noop": (noop, {}),
    }
    results = {}
    for name, (method, run) in runs.items():
        (submit(data, root / name, method) / "run.json").write_text(json.dumps(run))
        results[name] = score(root / name, data=data, out=root / "results" / name, workers=1)
    return SimpleNamespace(root=root, data=data, results=results, name=NAME, instruction=INSTRUCTION)


@pytest.fixture(scope="session")
def page(scene):
    out = scene.root / "report.html"
    return report.write_report(scene.results.values(), out, paper=scene.root / "paper", published=True, workers=1)


@pytest.fixture
def movable(scene, tmp_path):
    """A dataset and a submission that a test may move or change, with their result."""
    data, files = (shutil.copytree(scene.root / name, tmp_path / name) for name in ("data", "sloppy"))
    result = score(files, data=data, chains=["X/toy0_s0"], metrics="geometry", workers=1)
    return SimpleNamespace(data=data, files=files, chain=files / "X/toy0_s0", result=result)
