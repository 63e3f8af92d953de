"""The CLI, Python and evaluate give one answer, and both bare names work on unpatched libraries."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from toys import cli, sloppy, submit, toy_dataset

import edithero_data
from edithero_data import EditHeroError
from edithero_data.core.files import bundled
from edithero_data.dataset.bare_names import install_metric


def incomplete(chain, turn):
    return None if chain.host == "toy2" or (chain.host, turn) == ("toy0", 3) else sloppy(chain, turn)


@pytest.fixture
def metric(tmp_path):
    import evaluate

    return evaluate.load(str(bundled("evaluate/edithero")), cache_dir=str(tmp_path / "evaluate"))


def test_three_interfaces_agree_on_an_incomplete_submission(toys, tmp_path, metric):
    run = submit(toys, tmp_path / "run", incomplete)
    (run / "run.json").write_text('{"method": "mine", "mode": "reset"}')
    expected = edithero_data.score(run, data=toys, cache=False).summary
    assert expected["coverage"]["turns_delivered"] == 6
    table = cli("score", run, "--data", toys.folder, "--out", tmp_path / "out").output
    assert "no-op" in table and "oracle" in table and f"{expected['means']['IF']:.3f}" in table
    assert edithero_data.load_result(tmp_path / "out").summary == expected
    expected |= expected["means"]
    for ids in (toys.ids(), toys.ids()[:2]):
        assert metric.compute(predictions=[run / id for id in ids], references=ids, data=toys.folder) == expected
    metric.add(prediction=run / ids[0], reference=ids[0])
    metric.add_batch(predictions=[str(run / ids[1])], references=ids[1:])
    assert metric.compute(data=toys) == expected
    subset = metric.compute(predictions=[run / ids[0]], references=ids[:1], data=toys, family="G", metrics="geometry")
    assert subset["coverage"]["turns"] == 4 and "psnr" not in subset


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ("runs/a", "G/toy1", "must be a list"),
        (["a", "b"], ["G/toy1_s0"], "2 predictions for 1"),
        (["a", "b"], ["G/toy1_s0"] * 2, "more than once"),
        (["a"], ["G/toy1"], "closest ids: G/toy1_s0"),
        (["a"], ["G/toy1_s0"], "None of the folders"),
    ],
)
def test_evaluate_refuses_bad_input(toys, metric, predictions, references, message):
    with pytest.raises(EditHeroError, match=message):
        metric.compute(predictions=predictions, references=references, data=toys)


class NotFound(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


SCRIPT = """
import json, sys
from datasets import load_dataset
import evaluate
assert "edithero_data" not in sys.modules
chains = load_dataset("edithero", split="test")
part = load_dataset("edithero", "parts", split="test")[0]
streamed = next(iter(load_dataset("edithero", "operations", split="test", streaming=True)))
ids = list(chains["id"])
scores = evaluate.load("edithero").compute(predictions=[f"run/{id}" for id in ids], references=ids, metrics="geometry")
evaluate.load("edithero/metric")
print(json.dumps([ids, part["mesh"]["bytes"][:4].decode(), part["thumbnail"].format, streamed["turn"], scores["IF"]]))
"""


@pytest.mark.parametrize("offline", ["0", "1"])
def test_bare_names(tmp_path, monkeypatch, offline):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.delenv("HF_MODULES_CACHE")
    data = toy_dataset(tmp_path / "edithero", 2)
    install_metric(data)
    expected = edithero_data.score(submit(data, tmp_path / "run", sloppy), data=data, metrics="geometry")
    with HTTPServer(("127.0.0.1", 0), NotFound) as hub:  # a Hub that has no such metric
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        switches = dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_EVALUATE_OFFLINE"), offline)
        environment = os.environ | switches | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        done = subprocess.run(
            [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        hub.shutdown()
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [data.ids(), "glTF", "PNG", 0, expected.summary["means"]["IF"]]


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from edithero_data.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "score" in output and not {"numpy", "numba", "pyarrow", "datasets", "trimesh"} & set(output.split())
