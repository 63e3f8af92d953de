import itertools
import json
import re
import shutil
from dataclasses import replace

import pytest
import yaml
from sources.synthetic import CHAINS, chain_hashes

from edithero_data import EditHeroError, export
from edithero_data.dataset.card import dataset_card
from edithero_data.dataset.push import push
from edithero_data.dataset.writing.writer import DatasetWriter, dataset_files
from edithero_data.sources.official import import_release

NAME = "me/chains"
READ_BACK = """
import json, sys
import datasets, evaluate, edithero_data
datasets.config.USE_PARQUET_EXPORT = False  # the viewer's server is another host
bench = edithero_data.load("me/chains")
part = next(iter(datasets.load_dataset("me/chains", "parts", split="test", streaming=True)))
render = datasets.load_dataset("me/chains", "renders", split="test")[0]
metric = evaluate.load("me/my-metric", download_config=datasets.DownloadConfig(token=True))
id = sys.argv[1]
scores = metric.compute(predictions=[f"states/{id}"], references=[id], data="me/chains", metrics="geometry")
print(json.dumps({
    "hashes": {c.id: [c.hash, *(s.hash for s in c.states())] for c in bench},
    "ids": list(datasets.load_dataset("me/chains", split="test")["id"]),
    "decoded": [type(part["mesh"]).__name__, part["thumbnail"].size, render["image"].size],
    "iou": scores["iou"],
}))
"""


def test_stock_clients_load_back_what_was_pushed(hub, local):
    faults = itertools.cycle([429, None, None, 503, None])
    hub.fault = lambda method, path: next(faults)
    assert "(private)" in hub.edithero("push", local.folder, NAME, "--metric", "me/my-metric")
    hub.fault = lambda method, path: None
    files = hub.repositories[f"datasets/{NAME}"].files
    assert [repository.private for repository in hub.repositories.values()] == [True, True]
    pictures = re.findall(r"\]\((pictures/.*)\)", files["README.md"].decode())
    assert len(pictures) == 2 and {*pictures, "ATTRIBUTION.csv", "loaders/edithero_states.py"} <= files.keys()
    assert not any(str(local.folder.parent).encode() in data for data in files.values())

    export(hub.home / "states", data=local)
    found = json.loads(hub.python(READ_BACK, CHAINS[0]).splitlines()[-1])
    assert found == {
        "hashes": chain_hashes(local),
        "ids": list(CHAINS),
        "decoded": ["dict", [128, 128], [12, 12]],
        "iou": 1,
    }


@pytest.mark.slow
def test_a_second_push_sends_only_changes_and_readers_fetch_only_their_shards(hub, packed, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    first = import_release(packed, tmp_path / "data", family="A").dataset
    (tmp_path / "data" / "private-notes.txt").write_text("mine")
    hub.edithero("push", "data", NAME, "--public")
    repository = hub.repositories[f"datasets/{NAME}"]
    second = import_release(packed, tmp_path / "data").dataset
    assert "public already" in hub.edithero("push", "data", NAME, status=1) and len(repository.commits) == 3
    hub.requests.clear()
    hub.edithero("push", "data", NAME, "--public")
    uploads = [path for method, path in hub.requests if method == "PUT"]
    assert len(uploads) == len(set(dataset_files(second)) - set(dataset_files(first))) + 1  # and one new picture
    assert {file for file in repository.files if file.endswith(".parquet")} == set(dataset_files(second))
    assert "private-notes.txt" not in repository.files and not repository.private

    hub.sent.clear()
    hub.edithero("export", "--data", NAME, "--chain", CHAINS[0], "--out", "states", token=None)
    assert [file for file in hub.sent if file.startswith(("parts", "renders"))] == first.manifest["files"]["parts"][
        "test"
    ]
    hub.sent.clear()
    hub.edithero("library", "--data", NAME, "--split", "test", "--caption", "flag", "--out", "library", token=None)
    assert len(list((tmp_path / "library").glob("*/*.glb"))) == 1 and not hub.sent


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"README.md": b"other work"}, "which edithero did not push"),
        ({"edithero.json": b'{"origin": "built"}'}, "built data"),
    ],
)
def test_other_work_is_never_overwritten(hub, local, files, message):
    hub.add(NAME, files, private=True)
    assert message in hub.edithero("push", local.folder, NAME, status=1)
    assert hub.repositories[f"datasets/{NAME}"].files == files


def test_a_damaged_dataset_is_not_pushed(hub, local):
    folder = shutil.copytree(local.folder, hub.home / "data")
    next(folder.glob("renders/*")).write_bytes(b"cut")
    assert "is damaged" in hub.edithero("push", "data", NAME, status=1) and not hub.requests
    with pytest.raises(EditHeroError, match="USER/NAME"):
        push(folder, "no-user")


@pytest.mark.parametrize("origin", ["starter", "built"])
def test_the_card_names_its_origin_and_keeps_text_as_text(local, tmp_path, origin):
    text = "<script>x</script> | [a](b) *c* _d_ `e` https://f www.g $h$\n# i {{ 7 * 7 }}"
    chain = local[CHAINS[0]]
    chain = replace(chain, license=text, turns=tuple(replace(turn, instruction=text) for turn in chain.turns))
    writer = DatasetWriter(tmp_path, origin)
    writer.stage("one", chain, [replace(local.parts[c.part], author=text) for c in chain.log if c.part])
    _, header, body = dataset_card(writer.commit(), NAME, [("pictures/chain0.png", chain.id)]).split("---\n", 2)
    assert re.search("not the EditHero paper's data", body) and "| Edits | 4 | 0 |" in body
    assert [config["config_name"] for config in yaml.safe_load(header)["configs"]] == [
        "chains",
        "operations",
        "parts",
        "edits",
    ]
    html = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable("table").render(body)
    shown = " ".join(text.split()).replace("<", "&lt;").replace(">", "&gt;")
    assert html.count(f">{shown}</td>") >= 2 and html.count(f": {shown}</li>") == 4 and "<script" not in html
