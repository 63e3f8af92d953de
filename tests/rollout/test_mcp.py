import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import edithero_data
from edithero_data.rollout.agent.outside_client import Caller, ClientTools, OutsideClient
from edithero_data.rollout.agent.sandbox import Sandbox
from edithero_data.rollout.session import open_run


@pytest.mark.slow
def test_the_sdks_client_completes_a_chain_is_killed_resumes_and_is_scored(toy, tmp_path, bubblewrap):
    pytest.importorskip("mcp")
    out, ids = tmp_path / "run", ["R/short", "X/mixed"]
    script = [sys.executable, str(Path(__file__).with_name("mcp_client.py"))]
    command = [*script, "--out", str(out), "--data", str(toy.folder), "--chain", ids[0], "--chain", ids[1]]
    first = subprocess.run([*command, "--max-chains", "1"], capture_output=True, text=True, check=True)
    assert "1 of 2 chains completed" in first.stderr

    client = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"STALL_AT": "2"})
    while not list(out.glob(".work/*/turn02-*/workspace/started")):
        assert client.poll() is None
        time.sleep(0.05)
    left_behind = psutil.Process(client.pid).children(recursive=True)
    client.kill()
    client.wait()
    deadline = time.monotonic() + 60  # the script would run for twice that
    while any(_running(process) for process in left_behind):
        assert time.monotonic() < deadline
        time.sleep(0.05)

    last = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | {"MODE": "legacy"})
    results = [json.loads(line) for line in (first.stdout + last.stdout).splitlines()]
    assert results[0][3] == "get_turn inspect run_python render submit give_up"
    assert not any(failed for _, failed, _, _ in results) and "Turn 1." not in last.stdout and "Turn 2." in last.stdout
    assert {name for name, _, kinds, _ in results if "image" in kinds} == {"get_turn", "render"}
    assert not any(secret in first.stdout + last.stdout for secret in (*ids, str(tmp_path), str(toy.folder)))
    record = json.loads((out / "run.json").read_text())
    assert (record["sandboxed"], record["keeps_state"], record["pending"]) == (False, True, [])
    assert [client["name"] for client in record["clients"]] == ["mcp"]
    rows = edithero_data.score(out, data=toy, chains=ids, metrics="geometry").turns.to_pylist()
    assert [row["status"] for row in rows] == ["delivered"] * 6
    assert [row["IF"] for row in rows if row["turn"] == 1] == [1, 1]


def _running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_client_that_errs_loses_nothing_until_it_gives_up(toy, tmp_path):
    with open_run(OutsideClient(None, 1, False), out=tmp_path / "run", data=toy, chains="R/short") as session:
        tools = ClientTools(session, Sandbox(None, 1, [], sealed=False), None)
        agent = Caller("agent", "1.0")
        assert "Call get_turn first" in tools.call("submit", {"file": "input.glb"}).text
        opening = tools.call("get_turn", {}, agent)
        wrong = [("score", {}), ("submit", {}), ("submit", {"file": "target.png"}), ("give_up", {})]
        assert all(tools.call(*call).failed for call in wrong)
        assert opening.text.endswith(tools.call("get_turn", {}, agent).text)  # the same turn, less the rules
        assert not tools.call("submit", {"file": "input.glb"}).failed
        assert tools.call("submit", {"file": "input.glb"}).failed  # a repeated call does not play the next turn
        assert "1. Remove the crate." in tools.call("get_turn", {}, agent).text
        assert "begun by the client 'agent'" in tools.call("get_turn", {}, Caller("other", "1.0")).text
        tools.call("give_up", {"reason": "no paint"})
        assert "no turn left" in tools.call("get_turn", {}, agent).text
    assert session.result.failures == {
        "R/short": {"turn": 2, "reason": "missing output: the client gave up (no paint)"}
    }
    assert json.loads((tmp_path / "run/R/short/turn01.transcript.json").read_text())[0]["text"].startswith("Turn 1.")
    assert session.result.record["clients"] == [{"name": "agent", "version": "1.0"}]
