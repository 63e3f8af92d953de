import json
import os
import subprocess
import sys

import pytest
from rollout.scripted_server import REASONER, Stopped, scripted

import edithero_data
from edithero_data import EditHeroError
from edithero_data.rollout import Agent, run
from edithero_data.rollout.agent import conversation
from edithero_data.rollout.agent.endpoints import ChatCompletions, Responses, endpoint_kind

KEY = "dummy-key-0123456789"
REMOVE = """
import trimesh
scene = trimesh.load_scene("input.glb", process=False)
scene.delete_geometry("slot_crate")
scene.export("output.glb")
"""
COPY = ("run_python", {"code": "import shutil; shutil.copy('input.glb', 'output.glb')"})
PASS = [("submit", {"file": "input.glb"})]
NO_ROOM = [
    "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens.",
    "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is 16384 tokens.",
]


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """The SDKs must find nothing of the developer's own."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setattr(conversation, "PAUSES", (0.01, 0.01, 0.01))


@pytest.fixture(params=["chat", "responses", "anthropic"])
def api(request, bubblewrap):
    pytest.importorskip("anthropic" if request.param == "anthropic" else "openai")
    return request.param


@pytest.fixture
def play(toy, tmp_path, bubblewrap):
    pytest.importorskip("openai")

    def play(server, chain="R/short", model="scripted", **options):
        agent = Agent(model, base_url=server.url, **{"key_variable": "TEST_KEY", **options})
        return run(agent, data=toy, out=tmp_path / "run", chains=chain, retries=0)

    return play


def test_completes_a_chain_through_rate_limits_and_malformed_calls(api, play, toy):
    wrong = [("sculpt", {}), ("run_python", '{"code": "pri'), ("run_python", {}), ("render", {"azimuth": "left"})]
    wrong += [("inspect", {"file": "../input.glb"}), ("submit", {})]
    script = [(429, f"slow down, {KEY}"), [("inspect", {})], "Let me think.", wrong, None, (529, "overloaded")]
    script += [[("run_python", {"code": REMOVE}), ("render", {}), ("render", {"azimuth": 90})], [("submit", {})], PASS]
    with scripted(script) as server:
        result = play(server, api=api)
    assert not server.script and not result.failures and not result.pending and server.keys == {KEY}
    costs = [(turn["calls"], turn["input_tokens"], turn["output_tokens"]) for turn in result.turns]
    assert costs == [(5, 500, 50), (1, 100, 10)]
    first = edithero_data.score(result, data=toy, chains="R/short", metrics="geometry").turns.to_pylist()[0]
    assert first["IF"] == 1 and first["CC_prev"] == 1
    transcript = json.loads((result.folder / "R/short/turn01.transcript.json").read_text())
    answers = [entry["text"] for entry in transcript if entry["role"] == "tool"]
    assert "'slot_crate': 12 triangles" in answers[0]
    assert [answer.startswith("Error") for answer in answers] == [False] + [True] * 6 + [False] * 4
    assert json.dumps(server.requests[-1]).count("image/png") == 4  # two targets and two renders
    assert not any(KEY.encode() in path.read_bytes() for path in result.folder.rglob("*") if path.is_file())


def test_thirty_turns_complete_with_reasoning_sent_back(api, play):
    with scripted([[("inspect", {})], "", PASS] * 30) as server:  # the empty reply holds only thinking
        result = play(server, chain="G/long", api=api, effort="medium")
    assert len(result.turns) == 30 and not result.failures and not result.pending and not server.script
    effort = {
        "chat": {"reasoning_effort": "medium"},
        "responses": {"reasoning": {"effort": "medium"}, "store": False},
        "anthropic": {"output_config": {"effort": "medium"}, "thinking": {"type": "adaptive"}},
    }[api]
    assert {key: server.requests[-1][key] for key in effort} == effort and result.record["settings"][
        "effort"
    ] == "medium"


def test_cut_off_and_refused_replies_are_reported_as_that(api, play, tmp_path):
    script = [Stopped("cut"), Stopped("cut", PASS), Stopped("cut", "I will"), PASS, Stopped("refused")]
    with scripted(script) as server:
        first = play(server, api=api, max_calls=3)
        second = play(server, api=api, max_calls=3, chain="X/mixed")
    word = {"chat": "length", "responses": "max_output_tokens", "anthropic": "max_tokens"}[api]
    assert f"3 of 3 replies were cut off ({word};" in first.failures["R/short"]["reason"]
    assert "was cut off at" in json.dumps(server.requests[1]) and "Use a tool" not in json.dumps(server.requests[2])
    assert second.failures["X/mixed"]["turn"] == 2 and "the model refused" in second.failures["X/mixed"]["reason"]


def test_openais_own_host_gets_responses_and_others_are_told_of_it(play):
    assert endpoint_kind("openai", None) is endpoint_kind("openai", "https://api.openai.com/v1/") is Responses
    assert endpoint_kind("openai", "https://api.openai.com.example/v1") is ChatCompletions
    with scripted([PASS, PASS]) as server:
        with pytest.raises(EditHeroError, match="Pass --api responses"):
            play(server, model=REASONER)
        assert not play(server, model=REASONER, api="responses").failures


def test_a_reply_limit_that_the_model_lacks_is_not_charged_to_it(play):
    with (
        scripted([(400, "max_tokens is too large: 32000.")]) as server,
        pytest.raises(EditHeroError, match="Lower --reply"),
    ):
        play(server)


def test_a_run_of_the_first_release_resumes_only_through_the_api_that_it_began_with(play, tmp_path):
    assert Agent("m").settings()["api"] == "responses"
    with scripted([PASS, *[(503, "down")] * 4, PASS]) as server:
        record = play(server).record
        record["settings"] |= {"api": "openai", "prompt": "75856c1895c129af", "reply_tokens": 8192}
        del record["settings"]["effort"]
        (tmp_path / "run/run.json").write_text(json.dumps(record))
        with pytest.raises(EditHeroError, match="api: 'chat' then, 'responses' now"):
            play(server, api="responses", reply_tokens=8192)
        assert not play(server).pending


def test_an_outage_is_left_pending_and_the_conversation_resumes(api, play):
    with scripted([[("inspect", {})], PASS, [("inspect", {})], *[(429, f"no quota for {KEY}")] * 4, PASS]) as server:
        first = play(server, api=api)
        assert "no quota for [key]" in first.pending["R/short"] and not first.failures
        second = play(server, api=api)
    assert not second.pending and [turn["calls"] for turn in second.turns] == [2, 1]
    assert (second.record["cost"]["calls"], second.record["cost"]["input_tokens"]) == (4, 400)  # one was abandoned
    assert server.requests[-1] == server.requests[2] and "slot_crate" in json.dumps(server.requests[-1])


@pytest.mark.slow
def test_the_tokens_of_a_killed_attempt_count(play, toy, tmp_path):
    with scripted([[("inspect", {})], lambda: process.kill(), PASS, PASS]) as server:
        options = ["--model", "scripted", "--base-url", server.url, "--chain", "R/short", "--data", toy.folder]
        process = subprocess.Popen(
            [sys.executable, "-m", "edithero_data", "run", "agent", *options, "--out", tmp_path / "run"]
        )
        process.wait()
        assert play(server).record["cost"]["input_tokens"] == 300


def test_each_chain_has_its_own_conversation_and_old_turns_shrink(play):
    with scripted([PASS] * 6) as server:
        play(server, chain=["X/mixed", "R/short"], context_turns=1, images=False)
    fourth, other = (json.dumps(server.requests[index]["messages"][1:]) for index in (3, 4))
    assert "1. Remove the crate." in fourth and "Turn 2." not in fourth and "Turn 3." in fourth
    assert "vase" not in other and "image/png" not in fourth + other


@pytest.mark.parametrize(("budget", "calls"), [({"max_calls": 2}, 2), ({"max_tokens": 250}, 3)])
def test_a_spent_budget_takes_the_output_or_blocks(play, budget, calls):
    with scripted([[COPY], *["Hmm."] * 9]) as server:
        result = play(server, **budget)
    assert [turn["calls"] for turn in result.turns] == [calls, calls]
    assert result.failures["R/short"]["turn"] == 2 and "ran out" in result.failures["R/short"]["reason"]


def test_the_time_budget_stops_running_code(play):
    with scripted([[("run_python", {"code": "import time; time.sleep(600)"})]]) as server:
        assert "seconds ran out" in play(server, max_seconds=1).failures["R/short"]["reason"]


@pytest.mark.parametrize("message", NO_ROOM)
def test_a_context_too_small_for_any_turn_is_not_charged_to_the_model(play, tmp_path, message):
    script = [PASS, (400, message), PASS, (400, message), (400, message)]
    with scripted(script) as server, pytest.raises(EditHeroError, match="Lower --reply-tokens"):
        play(server, chain="X/mixed")
    assert not server.script and not json.loads((tmp_path / "run/run.json").read_text())["failures"]


def test_a_full_context_drops_old_turns_before_it_fails(api, play):
    full = (400, NO_ROOM[0])
    with scripted([PASS, [("inspect", {})], full, PASS, [("inspect", {})], full, full]) as server:
        result = play(server, chain="X/mixed", api=api)
    assert result.failures["X/mixed"]["turn"] == 3 and "Turn 1." not in json.dumps(server.requests[3])


@pytest.mark.parametrize("status", [401, 404, 400])
def test_a_wrong_key_or_model_stops_the_run_and_blames_no_chain(play, tmp_path, status):
    with (
        scripted([(status, f"no such thing: {KEY}")]) as server,
        pytest.raises(EditHeroError, match="refused") as error,
    ):
        play(server)
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert KEY not in str(error.value) and record["pending"] == ["R/short"] and not record["failures"]


def test_the_providers_key_is_not_sent_to_another_address(api, play, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY" if api == "anthropic" else "OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN" if api == "anthropic" else "OPENAI_ADMIN_KEY", KEY)
    with scripted([PASS, PASS]) as server:
        play(server, api=api, key_variable=None)
    assert server.keys == {"none"}


def test_a_link_to_a_true_state_cannot_be_submitted(play, toy, tmp_path):
    (tmp_path / "truth.glb").write_bytes(toy["R/short"].state(1).to_glb())
    link = ("run_python", {"code": f"import os; os.symlink({str(tmp_path / 'truth.glb')!r}, 'output.glb')"})
    with scripted([[link, ("submit", {}), ("submit", {"file": str(tmp_path / "truth.glb")})]]) as server:
        assert play(server, max_calls=1).failures["R/short"]["turn"] == 1


def test_without_bubblewrap_it_refuses_unless_told(play, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with scripted([[COPY, ("submit", {})], PASS]) as server:
        with pytest.raises(EditHeroError, match="needs a sandbox"):
            play(server)
        assert not server.requests and not (tmp_path / "run").exists()
        result = play(server, sandbox=False)
    assert not result.failures and result.record["settings"]["sandbox"] is False
