"""A loopback endpoint that speaks the three APIs from a script, and refuses conversations that the real ones would.

Its model thinks before each reply. The rules about that are from the SDKs' own descriptions of their parameters.
"""

import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REASONER = "reasoner"  # a model that takes tools only through Responses


@dataclass
class Stopped:
    """A step that ends early: "cut" at the token limit, or "refused"."""

    how: str
    step: object = ""


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def calls_of(step, number):
    return [] if isinstance(step, str) else [(f"c{number}_{i}", *call) for i, call in enumerate(step)]


class Chat:
    def check(self, body):
        assert body["model"] != REASONER, "Function tools are not supported for this model. Use /v1/responses."
        waiting = set()
        for message in body["messages"]:
            assert message["content"] or message["tool_calls"], "an empty message"
            assert (message.get("tool_call_id") in waiting) if waiting else message["role"] != "tool", (
                "unanswered calls"
            )
            waiting.discard(message.get("tool_call_id"))
            for call in message.get("tool_calls", ()):
                assert isinstance(json.loads(call["function"]["arguments"]), dict)
                waiting.add(call["id"])
        assert not waiting, "unanswered calls"

    def reply(self, body, step, stop, number):
        calls = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": as_text(arguments)}}
            for id, name, arguments in calls_of(step, number)
        ]
        message = {"role": "assistant", "content": None if calls else step, "tool_calls": calls or None}
        reason = {"cut": "length", "refused": "content_filter"}.get(stop, "tool_calls" if calls else "stop")
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        return {"id": "r", "choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}


class Responses:
    def check(self, body):
        assert body["max_output_tokens"] >= 16 and all("name" in tool and "strict" in tool for tool in body["tools"])
        items, waiting = body["input"], set()
        for before, item, after in zip([{}, *items], items, [*items[1:], {}]):
            kind, (_, _, origin) = item.get("type", "message"), item.get("id", "").partition("_")
            if kind == "reasoning":
                assert body["store"] or item["encrypted_content"] == f"sealed {origin}", "item not found"
                assert after.get("id", "").endswith(f"_{origin}"), "reasoning without its following item"
            elif origin:
                assert before.get("id", "").endswith(f"_{origin}"), f"{kind} without its reasoning item"
            if kind == "function_call":
                waiting.add(item["call_id"])
            elif kind == "function_call_output":
                waiting.remove(item["call_id"])
            elif item.get("role") == "user":
                assert not waiting and all(part["type"].startswith("input_") for part in item["content"])
        assert not waiting, "no tool output found"

    def reply(self, body, step, stop, number):
        output = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": f"sealed {number}"}]
        for id, name, arguments in calls_of(step, number):
            call = {"call_id": id, "name": name, "arguments": as_text(arguments)}
            output.append({"type": "function_call", "id": f"fc{len(output)}_{number}", **call})
        if step and isinstance(step, str):
            content = [{"type": "output_text", "text": step, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
        details = stop and {"reason": {"cut": "max_output_tokens", "refused": "content_filter"}[stop]}
        ending = {"status": "incomplete" if stop else "completed", "incomplete_details": details, "error": None}
        return {"id": "r", "output": output, "usage": {"input_tokens": 100, "output_tokens": 10}, **ending}


class Messages:
    def signature(self, body, count):
        """Binds a thinking block to all that comes before it."""
        before = [body["system"], body["tools"], body["messages"][:count]]
        return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()

    def check(self, body):
        waiting, last = set(), None
        for count, message in enumerate(body["messages"]):
            blocks = message["content"]
            assert blocks and all(block["type"] != "text" or block["text"].strip() for block in blocks), "empty content"
            assert {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"} == waiting
            waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
            for block in blocks:
                assert block["type"] != "tool_use" or isinstance(block["input"], dict)
                if block["type"] == "thinking":
                    assert block["signature"] == self.signature(body, count), (
                        "the messages before a thinking block changed"
                    )
            if message["role"] == "assistant":
                assert blocks[-1]["type"] != "thinking", "a message cannot end with thinking"
                last = blocks
        assert not waiting, "unanswered calls"
        if last and last[-1]["type"] == "tool_use":
            assert last[0]["type"] == "thinking", "the thinking of an unfinished turn must be sent back"

    def reply(self, body, step, stop, number):
        blocks = [{"type": "thinking", "thinking": "", "signature": self.signature(body, len(body["messages"]))}]
        blocks += [{"type": "tool_use", "id": id, "name": n, "input": a} for id, n, a in calls_of(step, number)]
        if step and isinstance(step, str):
            blocks.append({"type": "text", "text": step})
        reason = {"cut": "max_tokens", "refused": "refusal"}.get(
            stop, "end_turn" if isinstance(step, str) else "tool_use"
        )
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}
        return {"id": "r", "role": "assistant", "content": blocks, "stop_reason": reason, "usage": usage}


APIS = {"/chat/completions": Chat(), "/responses": Responses(), "/v1/messages": Messages()}


@contextmanager
def scripted(script):
    """A step is a text, a list of (tool, arguments), a Stopped, a (status, message) error, or None to hang up.

    It may also be a function, which is called for the step.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            api, body = APIS[self.path], json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(body)
            keys = (self.headers[name] for name in ("x-api-key", "Authorization"))
            server.keys.update(key.removeprefix("Bearer ") for key in keys if key)
            try:
                api.check(body)
                step = server.script.pop(0)
            except (AssertionError, ValueError, LookupError) as error:
                step = (400, f"bad conversation: {error!r}")
            if (step := step() if callable(step) else step) is None:
                return
            if isinstance(step, tuple):
                status, reply = step[0], {"type": "error", "error": {"type": "error", "message": step[1]}}
            else:
                step, stop = (step.step, step.how) if isinstance(step, Stopped) else (step, None)
                status, reply = 200, api.reply(body, step, stop, len(server.requests))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.keys = list(script), [], set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
