import io
import itertools
import json
import random
import tarfile
import threading

import pytest
from hub.server import CLI, UNHURRIED_CLI
from sources.synthetic import CHAINS, chain_hashes, contents, write_release

from edithero_data import load

NAME = "lab/release"


def shards(folder):
    return {name: data for name, data in contents(folder).items() if name.endswith(".parquet")}


@pytest.mark.slow
def test_a_private_revision_comes_through_a_busy_and_flaky_server(hub, packed, local):
    revision = hub.add(NAME, contents(packed), private=True)
    hub.add(NAME, {"README.md": b"a later commit"})
    faults = itertools.cycle([429, None, 503, None, None, None, None, 500, *[None] * 23])
    downloads = itertools.count(1)

    def fault(method, path):
        if not path.startswith("/blobs"):
            return next(faults)
        return "drop" if next(downloads) % 4 == 0 else None

    hub.fault = fault
    output = hub.edithero("import", NAME, "--revision", revision)
    assert "MB in 10 tars" in output and "15 states checked, 0 geometry and 0 texture" in output
    assert shards(hub.home / "edithero") == shards(local.folder)
    assert not (hub.home / "edithero/.downloads").exists() and not list(hub.home.glob("hf/**/*.tar"))
    assert load(hub.home / "edithero").manifest["notes"]["revision"] == revision
    assert "HTTP 401" in (output := hub.edithero("import", NAME, token=None, status=1)) and "hf auth login" in output


@pytest.mark.slow
def test_tars_come_through_xet_and_none_stays_in_its_cache(hub, packed, local):
    pytest.importorskip("hf_xet")
    hub.add(NAME, contents(packed))
    hub.xet = True
    hub.edithero("import", NAME)
    assert sum("/v1/reconstructions/" in path for _, path in hub.requests) >= 10
    assert shards(hub.home / "edithero") == shards(local.folder)
    assert not [path for path in contents(hub.home / "hf/xet") if not path.startswith("logs/")]


@pytest.mark.slow
@pytest.mark.parametrize("selection", [(), ("--chain", CHAINS[0])])
def test_lost_connections_and_expired_links_are_tried_again(hub, packed, local, selection):
    hub.add(NAME, contents(packed))
    faults = {"/tree/": ["hang up"], "states/A.tar": ["hang up"] * (2 if selection else 8), "/blobs/": [403]}
    if selection:  # the first use of a link does not fail
        faults["/blobs/"] += ["hang up", *[None] * 6]
    hub.fault = lambda method, path: next((left.pop() for part, left in faults.items() if part in path and left), None)
    hub.edithero("import", NAME, *selection)
    assert not any(faults.values()) and load(hub.home / "edithero")[CHAINS[0]].hash == local[CHAINS[0]].hash


@pytest.mark.parametrize("order", ["sorted", pytest.param("shuffled", marks=pytest.mark.slow)])
def test_one_chain_of_fifty_costs_few_requests_and_little_more_than_its_bytes(hub, tmp_path, order):
    files = contents(write_release(tmp_path / "one", ["X/c_s0"], detail=3, states_only=True))
    states = {name.rpartition("/")[2]: data for name, data in sorted(files.items()) if name.endswith(".glb")}
    ids, out = [f"X/c{number:02d}_s0" for number in range(50)], io.BytesIO()
    if order == "shuffled":
        random.Random(0).shuffle(ids)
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

    reads = itertools.count(1)

    def fault(method, path):
        number = next(reads) if path.startswith("/blobs") else 1
        hub.signature += number == 12  # the link expires
        return "drop" if number == 17 else None

    hub.fault, hub.xet = fault, True
    hub.edithero("import", NAME, "--chain", ids[-2])
    assert load(hub.home / "edithero").ids() == [ids[-2]] and hub.signature
    assert sum(hub.sent.values()) < 2 * chain + out.tell() / 8
    assert hub.resolves < 10 and (order == "shuffled" or next(reads) < 60)  # of 250 members


@pytest.mark.slow
def test_a_few_chains_come_without_parts_until_asked_and_keep_their_hashes(hub, packed, local):
    hub.add(NAME, contents(packed))
    assert "--parts adds them" in hub.edithero("import", NAME, "--chain", CHAINS[2])
    assert {path.split("/")[1] for path in hub.sent if path.endswith(".tar")} == {"states", "renders", "part_masks"}
    lean = load(hub.home / "edithero")
    assert lean[CHAINS[2]].hash == local[CHAINS[2]].hash and lean.renderers(CHAINS[2]) == ["official-cycles"]
    hub.edithero("import", NAME, "--chain", CHAINS[2], "--parts")
    assert load(hub.home / "edithero")[CHAINS[2]].log == local[CHAINS[2]].log


@pytest.mark.slow
@pytest.mark.parametrize("selection", [(), ("--chain", CHAINS[0])])
def test_a_rate_limit_is_waited_out_in_sight(hub, packed, local, selection):
    hub.add(NAME, contents(packed))
    hub.limit, hub.window = 3, 2.5
    output = hub.python(UNHURRIED_CLI, "import", NAME, *selection)
    assert "rate limit" in output.lower() and "Waiting" in output
    assert load(hub.home / "edithero")[CHAINS[0]].hash == local[CHAINS[0]].hash


@pytest.mark.slow
def test_too_little_room_is_found_before_any_tar_is_fetched(hub, packed):
    hub.add(NAME, contents(packed))
    full = "import shutil, types; shutil.disk_usage = lambda path: types.SimpleNamespace(free=100_000)\n"
    assert "which has 0.1 MB. Make room" in hub.python(full + CLI, "import", NAME, status=1)
    assert not any(path.endswith(".tar") for path in hub.sent)


@pytest.mark.slow
def test_a_killed_import_resumes_without_fetching_finished_chains(hub, packed, local):
    hub.add(NAME, contents(packed))
    killed = threading.Event()

    def stall(method, path):
        if path.endswith("states/A.tar"):  # the smaller family comes last
            killed.wait(120)

    def staged():
        return len(list(hub.home.glob("edithero/.staging/*/*.batch")))

    hub.fault = stall
    process = hub.start(CLI, "import", NAME)
    while process.poll() is None and staged() < 7:  # five library objects, and the two chains of family X
        killed.wait(0.05)
    process.kill()
    process.communicate()
    killed.set()
    assert staged() == 7 and not (hub.home / "edithero/edithero.json").exists()
    hub.sent.clear()
    hub.edithero("import", NAME)
    assert "data/states/X.tar" not in hub.sent and "data/parts/hy3d.tar" not in hub.sent
    hub.edithero("import", NAME, "--out", "uninterrupted")
    assert contents(hub.home / "edithero") == contents(hub.home / "uninterrupted")
    assert chain_hashes(load(hub.home / "edithero")) == chain_hashes(local)


@pytest.mark.slow
def test_an_outage_stops_the_import_and_blames_no_chain(hub, packed):
    hub.add(NAME, contents(packed))
    hub.fault = lambda method, path: 503 if path.endswith("states/X.tar") else None
    output = hub.edithero("import", NAME, status=1)
    assert "run the same command again" in output and "Not imported" not in output and "Traceback" not in output
    hub.fault = lambda method, path: None
    assert "of downloads stay in" in output or not list(hub.home.glob("edithero/**/*.tar"))
    hub.edithero("import", NAME)
    assert load(hub.home / "edithero").ids() == list(CHAINS)


def test_a_mirror_without_ranges_is_named(hub, packed):
    hub.add(NAME, contents(packed))
    hub.fault = lambda method, path: "no ranges"
    assert "does not serve byte ranges" in hub.edithero("import", NAME, "--chain", CHAINS[0], status=1)
