"""The two kinds of endpoint, through their official SDKs. Messages are kept in each one's own form."""

import base64
import json
import re
from dataclasses import dataclass
from typing import Any

from edithero_data.core.errors import require
from edithero_data.rollout.agent.workspace import ToolResult
from edithero_data.rollout.faults import TemporaryError

Message = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Any  # as the model wrote them


@dataclass(frozen=True)
class Reply:
    message: Message  # to send back as it is, with any signed reasoning
    text: str
    calls: list[ToolCall]
    input_tokens: int
    output_tokens: int


class OpenAI:
    """Chat completions, which most servers for open models offer too."""

    sdk, url, key_variable = "openai", "https://api.openai.com/v1", "OPENAI_API_KEY"

    def __init__(self, model: str, url: str, key: str, timeout: float) -> None:
        self.model = model
        self.client = require(self.sdk, "agent").OpenAI(base_url=url, api_key=key, timeout=timeout, max_retries=0)
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer one.
        theirs = re.search(r"\.(openai|azure)\.com\b", url)
        self.limit = "max_completion_tokens" if theirs else "max_tokens"

    def user(self, text: str, image: bytes | None = None) -> Message:
        if image is None:
            return {"role": "user", "content": text}
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_encoded(image)}"}}
        return {"role": "user", "content": [{"type": "text", "text": text}, picture]}

    def answers(self, answers: list[tuple[ToolCall, ToolResult]]) -> list[Message]:
        """A tool's message cannot hold a picture, so pictures follow as the user's."""
        texts = [{"role": "tool", "tool_call_id": call.id, "content": answer.text} for call, answer in answers]
        return texts + [
            self.user(f"The picture from {call.id}:", answer.image) for call, answer in answers if answer.image
        ]

    def ask(self, system: str, messages: list[Message], tools: dict[str, Any], tokens: int) -> Reply:
        functions = [{"name": n, "description": t["description"], "parameters": t["schema"]} for n, t in tools.items()]
        response = self.client.chat.completions.create(
            model=self.model,
            messages=[{"role": "system", "content": system}, *messages],
            tools=[{"type": "function", "function": function} for function in functions],
            **{self.limit: tokens},
        )
        if not getattr(response, "choices", None):  # gateways report an outage with status 200
            raise TemporaryError("the endpoint's answer holds no reply")
        message = response.choices[0].message.model_dump(exclude_none=True, warnings=False)
        message = {key: value for key, value in message.items() if value and key != "annotations"}
        calls = []
        for number, call in enumerate(message.get("tool_calls", ())):
            function = call["function"] = call.get("function") or {}
            call["id"] = call.get("id") or f"call_{len(messages)}_{number}"
            calls.append(ToolCall(call["id"], str(function.get("name")), function.get("arguments", "")))
            if not _is_json_object(calls[-1].arguments):  # many servers would refuse their own reply as history
                function["arguments"] = "{}"
        text = str(message.get("content", ""))
        message |= {"role": "assistant", "content": text or (None if calls else "...")}
        usage = (getattr(response.usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens"))
        return Reply(message, text, calls, *usage)


class Anthropic:
    """The Messages API."""

    sdk, url, key_variable = "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"

    def __init__(self, model: str, url: str, key: str, timeout: float) -> None:
        self.model = model
        self.client = require(self.sdk, "agent").Anthropic(base_url=url, api_key=key, timeout=timeout, max_retries=0)

    def user(self, text: str, image: bytes | None = None) -> Message:
        blocks: list[Message] = [{"type": "text", "text": text}]
        if image is not None:
            source = {"type": "base64", "media_type": "image/png", "data": _encoded(image)}
            blocks.append({"type": "image", "source": source})
        return {"role": "user", "content": blocks}

    def answers(self, answers: list[tuple[ToolCall, ToolResult]]) -> list[Message]:
        results = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": self.user(answer.text, answer.image)["content"],
                "is_error": answer.failed,
            }
            for call, answer in answers
        ]
        return [{"role": "user", "content": results}]

    def ask(self, system: str, messages: list[Message], tools: dict[str, Any], tokens: int) -> Reply:
        *earlier, last = messages[-1]["content"]
        cached = [*earlier, {**last, "cache_control": {"type": "ephemeral"}}]  # each call repeats the one before
        response = self.client.messages.create(
            model=self.model,
            system=system,
            messages=[*messages[:-1], {"role": "user", "content": cached}],
            tools=[{"name": n, "description": t["description"], "input_schema": t["schema"]} for n, t in tools.items()],
            max_tokens=tokens,
        )
        if getattr(response, "content", None) is None:
            raise TemporaryError("the endpoint's answer holds no reply")
        blocks = [block.model_dump(exclude_none=True, warnings=False) for block in response.content]
        blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        calls = [ToolCall(b["id"], str(b.get("name")), b.get("input")) for b in blocks if b["type"] == "tool_use"]
        for block in blocks:
            if block["type"] == "tool_use" and not isinstance(block.get("input"), dict):
                block["input"] = {}
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        message = {"role": "assistant", "content": blocks or [{"type": "text", "text": "..."}]}
        names = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"
        *read, written = (getattr(response.usage, name, 0) or 0 for name in names)
        return Reply(message, text, calls, sum(read), written)


APIS: dict[str, type[OpenAI | Anthropic]] = {"openai": OpenAI, "anthropic": Anthropic}


def _encoded(image: bytes) -> str:
    return base64.b64encode(image).decode()


def _is_json_object(text: Any) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, TypeError, RecursionError):
        return False
