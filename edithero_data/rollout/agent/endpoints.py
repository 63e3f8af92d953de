"""The three model APIs, through their official SDKs. Messages are kept in each one's own form."""

import base64
import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from edithero_data.core.errors import require
from edithero_data.core.providers import ANTHROPIC, OPENAI, Provider
from edithero_data.rollout.agent.workspace import ToolResult
from edithero_data.rollout.faults import TemporaryError

Message = dict[str, Any]
Stop = Literal["done", "cut off", "refused", "context full"]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Any  # as the model wrote them


@dataclass(frozen=True)
class Reply:
    messages: list[Message]  # to send back as they are, with any signed reasoning
    text: str
    calls: list[ToolCall]
    input_tokens: int
    output_tokens: int  # thinking included
    stop: Stop
    stop_reason: str | None  # in the endpoint's own word


class Endpoint:
    """One model behind one API."""

    provider: Provider
    name: str  # as --api gives it
    title: str
    memory_file = "conversation.json"  # where a chain's earlier turns are kept

    def __init__(self, model: str, url: str, key: str, timeout: float, effort: str | None) -> None:
        self.model, self.url, self.effort = model, url, effort
        sdk = require(self.provider.sdk, "agent")
        client = sdk.OpenAI if self.provider is OPENAI else sdk.Anthropic
        self.client = client(base_url=url, api_key=key, timeout=timeout, max_retries=0)

    def user(self, text: str, image: bytes | None = None) -> Message:
        raise NotImplementedError

    def assistant(self, text: str) -> Message:
        """Stands for a reply that cannot be sent back."""
        return {"role": "assistant", "content": text}

    def results(self, results: list[tuple[ToolCall, ToolResult]]) -> list[Message]:
        raise NotImplementedError

    def as_history(self, turn: list[Message]) -> list[Message]:
        """A finished turn's messages, in a form that stays valid whatever comes before them."""
        return turn

    def ask(self, system: str, messages: list[Message], tools: dict[str, Any], tokens: int) -> Reply:
        raise NotImplementedError


class ChatCompletions(Endpoint):
    """What most servers for open models offer. OpenAI's own reasoning models take no tools through it."""

    provider, name, title = OPENAI, "chat", "Chat Completions"
    _STOPS: dict[str | None, Stop] = {"length": "cut off", "content_filter": "refused"}

    def user(self, text: str, image: bytes | None = None) -> Message:
        if image is None:
            return {"role": "user", "content": text}
        picture = {"type": "image_url", "image_url": {"url": _data_url(image)}}
        return {"role": "user", "content": [{"type": "text", "text": text}, picture]}

    def results(self, results: list[tuple[ToolCall, ToolResult]]) -> list[Message]:
        """A tool's message cannot hold a picture, so pictures follow as the user's."""
        texts = [{"role": "tool", "tool_call_id": call.id, "content": result.text} for call, result in results]
        return texts + [
            self.user(f"The picture from {call.id}:", result.image) for call, result in results if result.image
        ]

    def ask(self, system: str, messages: list[Message], tools: dict[str, Any], tokens: int) -> Reply:
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer one.
        limit = "max_completion_tokens" if re.search(r"\.(openai|azure)\.com\b", self.url) else "max_tokens"
        response = self.client.chat.completions.create(
            model=self.model,
            messages=[{"role": "system", "content": system}, *messages],
            tools=[{"type": "function", "function": function} for function in _functions(tools)],
            **{limit: tokens},
            **({"reasoning_effort": self.effort} if self.effort else {}),
        )
        if not getattr(response, "choices", None):  # gateways report an outage with status 200
            raise TemporaryError("the endpoint's answer holds no reply")
        choice = response.choices[0]
        message = {key: value for key, value in _plain(choice.message).items() if value and key != "annotations"}
        calls = []
        for number, call in enumerate(message.get("tool_calls", ())):
            function = call["function"] = call.get("function") or {}
            call["id"] = call.get("id") or f"call_{len(messages)}_{number}"
            calls.append(_call_in(function, call["id"]))
        text = str(message.get("content") or message.get("refusal") or "")
        message |= {"role": "assistant", "content": text or (None if calls else "...")}
        read, written = _counts(response, "prompt_tokens", "completion_tokens")
        stop = "refused" if "refusal" in message else self._STOPS.get(choice.finish_reason, "done")
        return Reply([message], text, calls, read, written, stop, choice.finish_reason)


class Responses(Endpoint):
    """OpenAI's API for its reasoning models. It is asked to store nothing, so their reasoning travels encrypted."""

    provider, name, title = OPENAI, "responses", "Responses"
    memory_file = "responses.json"
    _FEWEST_TOKENS = 16  # a lower limit is refused

    def user(self, text: str, image: bytes | None = None) -> Message:
        content = [{"type": "input_text", "text": text}]
        if image is not None:
            content.append({"type": "input_image", "image_url": _data_url(image), "detail": "auto"})
        return {"role": "user", "content": content}

    def results(self, results: list[tuple[ToolCall, ToolResult]]) -> list[Message]:
        return [
            {
                "type": "function_call_output",
                "call_id": call.id,
                "output": self.user(result.text, result.image)["content"] if result.image else result.text,
            }
            for call, result in results
        ]

    def ask(self, system: str, messages: list[Message], tools: dict[str, Any], tokens: int) -> Reply:
        response = self.client.responses.create(
            model=self.model,
            instructions=system,
            input=messages,
            # Strict mode would make every argument required.
            tools=[{"type": "function", "strict": False, **function} for function in _functions(tools)],
            max_output_tokens=max(tokens, self._FEWEST_TOKENS),
            store=False,
            include=["reasoning.encrypted_content"],
            **({"reasoning": {"effort": self.effort}} if self.effort else {}),
        )
        code = getattr(getattr(response, "error", None), "code", None)
        refused = re.search("policy|invalid_prompt", code or "")
        if not refused and (getattr(response, "output", None) is None or response.status in ("failed", "cancelled")):
            raise TemporaryError(f"the endpoint's answer holds no reply ({code or 'no reason given'})")
        items = [_plain(item) for item in response.output or ()]
        while items and items[-1]["type"] == "reasoning":  # it may be sent back only with the item that it led to
            items.pop()
        calls = [_call_in(item, item["call_id"]) for item in items if item["type"] == "function_call"]
        parts = [part for item in items if item["type"] == "message" for part in item.get("content", ())]
        text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
        reason = code or getattr(response.incomplete_details, "reason", None) or response.status
        stop: Stop = "cut off" if response.status == "incomplete" else "done"
        if refused or reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
            stop = "refused"
        read, written = _counts(response, "input_tokens", "output_tokens")
        return Reply(items or [self.assistant("...")], text, calls, read, written, stop, reason)


class Messages(Endpoint):
    """Anthropic's API. A thinking block is signed together with all the messages before it."""

    provider, name, title = ANTHROPIC, "anthropic", "Messages"
    _THINKING = ("thinking", "redacted_thinking")
    _STOPS: dict[str | None, Stop] = {
        "max_tokens": "cut off",
        "refusal": "refused",
        "model_context_window_exceeded": "context full",
    }

    def user(self, text: str, image: bytes | None = None) -> Message:
        blocks: list[Message] = [{"type": "text", "text": text}]
        if image is not None:
            source = {"type": "base64", "media_type": "image/png", "data": _encoded(image)}
            blocks.append({"type": "image", "source": source})
        return {"role": "user", "content": blocks}

    def assistant(self, text: str) -> Message:
        return {"role": "assistant", "content": [{"type": "text", "text": text}]}

    def results(self, results: list[tuple[ToolCall, ToolResult]]) -> list[Message]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": self.user(result.text, result.image)["content"],
                "is_error": result.failed,
            }
            for call, result in results
        ]
        return [{"role": "user", "content": blocks}]

    def as_history(self, turn: list[Message]) -> list[Message]:
        """Without its thinking. That may be left out only once the model's run of tool calls has ended in words."""
        history = []
        for message in turn:
            blocks = [block for block in message["content"] if block["type"] not in self._THINKING]
            history.append(message | {"content": blocks} if blocks else self.assistant("..."))
        return history if history[-1]["role"] == "assistant" else [*history, self.assistant("...")]

    def ask(self, system: str, messages: list[Message], tools: dict[str, Any], tokens: int) -> Reply:
        # Each call repeats the one before. Marking the request, and not its last message, leaves every message as it
        # was signed. Other hosts may refuse that field, so they get a mark on the system prompt, which never moves.
        cached = {"cache_control": {"type": "ephemeral"}}
        extra: dict[str, object] = dict(cached) if self.provider.hosts(self.url) else {}
        if self.effort:
            extra |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": self.effort}}
        response = self.client.messages.create(
            model=self.model,
            system=[{"type": "text", "text": system, **cached}],
            messages=messages,
            tools=[{"name": n, "description": t["description"], "input_schema": t["schema"]} for n, t in tools.items()],
            max_tokens=tokens,
            extra_body=extra,
        )
        if getattr(response, "content", None) is None:
            raise TemporaryError("the endpoint's answer holds no reply")
        blocks = [block for block in map(_plain, response.content) if block["type"] != "text" or block["text"].strip()]
        while blocks and blocks[-1]["type"] in self._THINKING:  # a message may not end with one
            blocks.pop()
        calls = [ToolCall(b["id"], str(b.get("name")), b.get("input")) for b in blocks if b["type"] == "tool_use"]
        for block in blocks:
            if block["type"] == "tool_use" and not isinstance(block.get("input"), dict):
                block["input"] = {}
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        message = {"role": "assistant", "content": blocks} if blocks else self.assistant("...")
        names = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"
        *read, written = _counts(response, *names)
        stop = self._STOPS.get(response.stop_reason, "done")
        return Reply([message], text, calls, sum(read), written, stop, response.stop_reason)


_KINDS: dict[str, type[Endpoint]] = {kind.name: kind for kind in (Responses, ChatCompletions, Messages)}
APIS = ("openai", *_KINDS)


def endpoint_kind(api: str, url: str | None) -> type[Endpoint]:
    """For "openai", Responses at OpenAI's own host and Chat Completions at any other."""
    if api == "openai":
        return Responses if url is None or OPENAI.hosts(url) else ChatCompletions
    return _KINDS[api]


def _functions(tools: dict[str, Any]) -> list[Message]:
    return [{"name": name, "description": t["description"], "parameters": t["schema"]} for name, t in tools.items()]


def _call_in(function: Message, id: str) -> ToolCall:
    """Also mends broken arguments in the message, since many servers would refuse their own reply as history."""
    call = ToolCall(id, str(function.get("name")), function.get("arguments", ""))
    if not _is_json_object(call.arguments):
        function["arguments"] = "{}"
    return call


def _plain(model: Any) -> Message:
    """An SDK's object, as the endpoint sent it."""
    return dict(model.model_dump(exclude_none=True, by_alias=True, warnings=False))


def _counts(response: Any, *names: str) -> list[int]:
    return [getattr(response.usage, name, 0) or 0 for name in names]


def _data_url(image: bytes) -> str:
    return f"data:image/png;base64,{_encoded(image)}"


def _encoded(image: bytes) -> str:
    return base64.b64encode(image).decode()


def _is_json_object(text: Any) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, TypeError, RecursionError):
        return False
