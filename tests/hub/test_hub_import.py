import io
import itertools
import json
import tarfile
import threading

from hub.server import CLI
from sources.synthetic import CHAINS, chain_hashes, contents, write_release

from edithero_data import load

NAME = "lab/release"


def shards(folder):
    return {name: data for name, data in contents(folder).items() if name.endswith(".parquet")}


def test_a_private_revision_comes_through_a_busy_and_flaky_server(hub, packed, local):
    revision = hub.add(NAME, contents(packed), private=True)
    hub.add(NAME, {"README.md": b"a later commit"})
    faults = itertools.cycle([429, None, 503, None, None, None, None, 500, *[None] * 23])
    downloads = itertools.count(1)

    def fault(method, path):
        if not path.startswith("/blobs"):
            return next(faults)
        number = next(downloads)
        hub.signature += number % 40 == 0
        return "drop" if number % 17 == 0 else None

    hub.fault = fault
    assert "15 states checked, 0 geometry and 0 texture" in hub.edithero("import", NAME, "--revision", revision)
    assert shards(hub.home / "edithero") == shards(local.folder) and hub.signature
    assert load(hub.home / "edithero").manifest["notes"]["revision"] == revision
    assert "HTTP 401" in (output := hub.edithero("import", NAME, token=None, status=1)) and "hf auth login" in output


def test_one_chain_of_fifty_costs_little_more_than_its_bytes(hub, tmp_path):
    files = contents(write_release(tmp_path / "one", ["X/c_s0"], detail=3, states_only=True))
    states = {name.rpartition("/")[2]: data for name, data in sorted(files.items()) if name.endswith(".glb")}
    ids, out = [f"X/c{number:02d}_s0" for number in range(50)], io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for id, (name, data) in itertools.product(ids, states.items()):
            info = tarfile.TarInfo(f"data/states/{id}/{name}")
            info.size, info.mtime = len(data), 0.5  # the fraction forces an extended header, the costlier kind
            tar.addfile(info, io.BytesIO(data))
    (entry,), (camera,) = json.loads(files["data/chains.json"]), json.loads(files["data/cameras.json"]).values()
    index = {"chains": [entry | {"chain": id} for id in ids], "cameras": dict.fromkeys(ids, camera)}
    hub.add(
        NAME,
        {"data/states/X.tar": out.getvalue()} | {f"data/{k}.json": json.dumps(v).encode() for k, v in index.items()},
    )
    chain = sum(map(len, states.values()))

    hub.edithero("import", NAME, "--chain", ids[-1])  # the worst case: every header lies before it
    print(f"chain {chain}, tar {out.tell()}, transferred {sum(hub.sent.values())}")
    assert sum(hub.sent.values()) < 2 * chain + out.tell() / 10
    assert sum("/resolve/" in path for _, path in hub.requests) < 10  # the requests that the Hub limits
    hub.sent.clear()
    hub.edithero("import", NAME, "--chain", ids[-1], "--chain", ids[20])
    assert hub.sent["data/states/X.tar"] < 1.2 * chain and load(hub.home / "edithero").ids() == [ids[20], ids[-1]]


def test_a_killed_import_resumes_without_fetching_finished_chains(hub, packed, local):
    hub.add(NAME, contents(packed))
    reached, killed = threading.Event(), threading.Event()

    def stall(method, path):
        if path.endswith("states/X.tar"):
            reached.set()
            killed.wait(120)

    hub.fault = stall
    process = hub.start(CLI, "import", NAME)
    reached.wait(120)
    process.kill()
    process.communicate()
    killed.set()
    assert "data/states/A.tar" in hub.sent and not (hub.home / "edithero/edithero.json").exists()
    hub.sent.clear()
    hub.edithero("import", NAME)
    assert "data/states/A.tar" not in hub.sent
    hub.edithero("import", NAME, "--out", "uninterrupted")
    assert contents(hub.home / "edithero") == contents(hub.home / "uninterrupted")
    assert chain_hashes(load(hub.home / "edithero")) == chain_hashes(local)


def test_an_outage_stops_the_import_and_blames_no_chain(hub, packed):
    hub.add(NAME, contents(packed))
    hub.fault = lambda method, path: 503 if path.endswith("states/X.tar") else None
    output = hub.edithero("import", NAME, status=1)
    assert "run the same command again" in output and "Not imported" not in output and "Traceback" not in output
    hub.fault = lambda method, path: None
    hub.edithero("import", NAME)
    assert load(hub.home / "edithero").ids() == list(CHAINS)


def test_a_mirror_without_ranges_is_named(hub, packed):
    hub.add(NAME, contents(packed))
    hub.fault = lambda method, path: "no ranges"
    assert "does not serve byte ranges" in hub.edithero("import", NAME, status=1)
