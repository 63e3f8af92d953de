"""The vision model is a local mock of the chat completions endpoint."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from edithero_data.core.fingerprints import fingerprint
from edithero_data.engine.build import build
from edithero_data.engine.planning.planner import SCREENED
from edithero_data.engine.vision import Vision, VisionError

pytest.importorskip("openai")
OPTIONS = {"chains": 1, "families": "A", "turns": (3, 3), "retrieval": "words", "renders": False, "workers": 1}


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.append(self.headers["Authorization"])
        question, *pictures = request["messages"][0]["content"]
        assert all(picture["image_url"]["url"].startswith("data:image/png;base64,iVBOR") for picture in pictures)
        if len(pictures) == 2:
            answer = "No." if "barrel" in question["text"] else "Yes."
        else:
            answer = "Apple crate." if "Hint: crate" in question["text"] else ""
        body = json.dumps({"choices": [{"message": {"role": "assistant", "content": answer}}]}).encode()
        self.send_response(200 if request["model"] == "seer" else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.keys = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def url(server):
    return f"http://127.0.0.1:{server.server_port}/v1"


def test_openais_key_goes_to_another_host_only_when_it_is_named(server, url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    models = Vision("seer", url), Vision("seer"), Vision("seer", url, "OPENAI_API_KEY")
    for number, model in enumerate(models):
        model.caption(b"\x89PNG\r\n", f"thing {number}")
    assert server.keys[-3:] == ["Bearer none", "Bearer none", "Bearer dummy-key"]
    assert fingerprint(models[2]) == fingerprint({"model": "seer", "url": url})  # as stored builds have it


def test_it_names_parts_and_screens_candidates(toy_models, tmp_path, url):
    summary = build(toy_models, tmp_path, vision=Vision("seer", url), **OPTIONS | {"chains": 3})
    texts = [turn.instruction for chain in summary.dataset for turn in chain.turns]
    assert summary.rejections[SCREENED] and not any("barrel" in text for text in texts)
    assert any("apple crate" in caption for caption in summary.dataset.parts.index["caption"].to_pylist())


def test_a_failing_endpoint_stops_the_build(toy_models, tmp_path, url):
    with pytest.raises(VisionError, match="--vision-url"):
        build(toy_models, tmp_path, vision=Vision("absent", url), **OPTIONS)
