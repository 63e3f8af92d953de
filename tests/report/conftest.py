import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pyarrow as pa
import pytest
from toys import noop, oracle, sloppy, submit, toy_chain

from edithero_data import Result, report, score
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.report.explorer import data as explorer

NAME = '=1+1 <img src=x onerror="alert(1)"> $_{a}^ 50% & #\\|é中'
INSTRUCTION = "</script><script>alert(1)</script> <!-- $\\frac{ & \x07 100% $"


def quitter(chain, turn):
    return oracle(chain, turn) if turn < 3 else None


def altered(result, columns=None, **header):
    """A result with other columns or another header, and the summary that follows from them."""
    turns = {name: result.turns[name] for name in result.turns.column_names} | (columns or {})
    return Result.of(
        pa.table({name: values for name, values in turns.items() if values is not None}), result.summary | header
    )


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
    return SimpleNamespace(root=root, data=data, results=results, name=NAME, instruction=INSTRUCTION, altered=altered)


@pytest.fixture(scope="session")
def page(scene):
    """It has pictures of 12 turns, and of all of X/toy0_s0."""
    options = {"chains": "X/toy0_s0", "paper": scene.root / "paper", "published": True, "baselines": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explorer, "PICTURES", 0)
        return report.write_report(scene.results.values(), scene.root / "report.html", workers=1, **options)


@pytest.fixture
def movable(scene, tmp_path):
    """A dataset and a submission that a test may move or change, with their result."""
    data, files = (shutil.copytree(scene.root / name, tmp_path / name) for name in ("data", "sloppy"))
    result = score(files, data=data, chains=["X/toy0_s0"], metrics="geometry", workers=1)
    return SimpleNamespace(data=data, files=files, chain=files / "X/toy0_s0", result=result)
