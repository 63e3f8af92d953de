"""A loopback endpoint that speaks both APIs from a script, and refuses conversations that a real one would."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def openai_reply(step, number):
    calls = [
        {"id": f"c{number}_{i}", "type": "function", "function": {"name": name, "arguments": as_text(arguments)}}
        for i, (name, arguments) in enumerate([] if isinstance(step, str) else step)
    ]
    message = {"role": "assistant", "content": None if calls else step, "tool_calls": calls or None}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {"id": "r", "object": "chat.completion", "choices": [{"index": 0, "message": message}], "usage": usage}


def anthropic_reply(step, number):
    blocks = [{"type": "text", "text": step}]
    if not isinstance(step, str):
        blocks = [{"type": "tool_use", "id": f"c{number}_{i}", "name": n, "input": a} for i, (n, a) in enumerate(step)]
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}
    return {"id": "r", "type": "message", "role": "assistant", "content": blocks, "usage": usage}


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def check_conversation(messages):
    """Every tool call has an object for arguments and is answered at once, and nothing is empty."""
    waiting = set()
    for message in messages:
        blocks = message["content"] if isinstance(message["content"], list) else []
        answered = {message.get("tool_call_id"), *(block.get("tool_use_id") for block in blocks)} - {None}
        assert answered <= waiting and (answered or not waiting)
        assert message["content"] or message["tool_calls"]
        calls = {call["id"]: json.loads(call["function"]["arguments"]) for call in message.get("tool_calls", ())}
        calls |= {block["id"]: block["input"] for block in blocks if block["type"] == "tool_use"}
        assert all(isinstance(arguments, dict) for arguments in calls.values())
        waiting = waiting - answered | calls.keys()
    assert not waiting


@contextmanager
def scripted(script):
    """Each step is a text, a list of (tool, arguments), a (status, message) error, or None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(body)
            server.keys.append(self.headers["x-api-key"] or self.headers["Authorization"].removeprefix("Bearer "))
            try:
                check_conversation(body["messages"])
                step = server.script.pop(0)
            except (AssertionError, ValueError, IndexError) as error:
                step = (400, f"bad conversation: {error!r}")
            if step is None:
                return
            if isinstance(step, tuple):
                status, reply = step[0], {"type": "error", "error": {"type": "error", "message": step[1]}}
            else:
                write = {"/v1/messages": anthropic_reply, "/chat/completions": openai_reply}[self.path]
                status, reply = 200, write(step, len(server.requests))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.keys = list(script), [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
