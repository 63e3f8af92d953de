"""The agent: one conversation per chain, in which a model inspects, codes, renders and submits."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from edithero_data.core.cache import cache_folder
from edithero_data.core.errors import EditHeroError, check_choice, require
from edithero_data.core.files import write_bytes
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.storage.schema import MANIFEST
from edithero_data.rollout.agent import prompt
from edithero_data.rollout.agent.endpoints import APIS, Anthropic, Message, OpenAI, Reply
from edithero_data.rollout.agent.sandbox import Sandbox
from edithero_data.rollout.agent.workspace import Workspace
from edithero_data.rollout.faults import MethodError, SetupError, TemporaryError, classify, one_line
from edithero_data.rollout.method import Edit, Limits, Method
from edithero_data.rollout.request import TRANSCRIPT, Request

PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0)  # seconds before each retry of a call, unless the endpoint names its own
LONGEST_PAUSE = 120.0
_TOO_LONG = re.compile(r"context.{0,20}(length|window|size|limit)|too (long|large)|too many tokens", re.IGNORECASE)
_REFUSED = re.compile(r"content.(filter|policy|management)|invalid_prompt|tool_use_failed", re.IGNORECASE)


@dataclass
class Agent(Method):
    """A language model that edits by writing code. Pass it to `run`.

    Args:
        model: The model's name at the endpoint.
        api: "openai" or "anthropic".
        base_url: The endpoint. By default, the provider's own.
        key_variable: The environment variable that holds the key. By default that is the provider's own, which is
            never sent to another `base_url`.
        max_calls: Model calls per turn.
        max_tokens: Tokens per turn, in and out.
        max_seconds: Time per turn.
        reply_tokens: Tokens in one reply.
        context_turns: Earlier turns that stay in the conversation in full. The rest stay as their instructions.
        memory_gb: Address space of each process that the model starts.
        python: The interpreter for the model's code.
        images: False for a model that takes only text.
        sandbox: False runs the model's code with all your access.

    Example:
        >>> run(Agent("my-model", base_url="http://127.0.0.1:8000/v1"), out="runs/agent")
    """

    model: str
    api: str = "openai"
    base_url: str | None = None
    key_variable: str | None = None
    max_calls: int = 20
    max_tokens: int = 1_000_000
    max_seconds: float = 900.0
    reply_tokens: int = 8192
    context_turns: int = 2
    memory_gb: float = 4.0
    python: str | None = None
    images: bool = True
    sandbox: bool = True
    hidden: tuple[Path, ...] = field(default=(), repr=False)  # folders that the sandbox must not show

    def __post_init__(self) -> None:
        check_choice("API", self.api, APIS)
        self.name = f"agent ({self.model})"
        amounts = self.max_calls, self.max_tokens, self.max_seconds, self.reply_tokens, self.memory_gb
        if not all(0 < amount < float("inf") for amount in amounts) or self.context_turns < 0:
            raise EditHeroError("The agent's budgets and limits must be positive numbers.")
        address = urlsplit(self.url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username or address.query:
            raise EditHeroError(
                "The base URL must be a plain http or https address, such as http://127.0.0.1:8000/v1. "
                "Give a key through --key-variable."
            )

    @property
    def url(self) -> str:
        return self.base_url or APIS[self.api].url

    def settings(self) -> dict[str, Any]:
        """The address is left out: a server may come back on another port, and results are published."""
        names = "model", "api", "max_calls", "max_tokens", "max_seconds", "reply_tokens", "context_turns", "memory_gb"
        wording = [value for name, value in vars(prompt).items() if name.isupper()]
        chosen = {name: getattr(self, name) for name in (*names, "python", "images", "sandbox")}
        return {**chosen, "prompt": fingerprint(wording)[:16]}

    def prepared(self, dataset: Dataset) -> "Agent":
        require(APIS[self.api].sdk, "agent")
        self._key()
        # A Hub dataset's files are links into the `blobs` folder two levels up.
        folder = dataset.folder or dataset.location.fetch(MANIFEST).parents[2]
        agent = replace(self, hidden=(*self.hidden, folder, cache_folder()))
        agent._sandbox()
        return agent

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        sandbox, key = self._sandbox(), self._key()
        endpoint = APIS[self.api](self.model, self.url, key or "none", max(self.max_seconds, 600))
        with endpoint.client:
            yield lambda request: _Conversation(self, endpoint, sandbox, key, request).play()

    def _sandbox(self) -> Sandbox:
        return Sandbox(self.python, self.memory_gb, self.hidden, self.sandbox)

    def _key(self) -> str | None:
        provider = APIS[self.api]
        own = urlsplit(self.url)[:2] == urlsplit(provider.url)[:2]
        variable = self.key_variable or (provider.key_variable if own else None)
        if variable is None:
            return None
        if not (key := os.environ.get(variable, "").strip()):
            # A key given in place of its variable's name must not be echoed.
            name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else "that --key-variable names"
            raise SetupError(f"The environment variable {name} is not set. It must hold the endpoint's key.")
        return key


class _Conversation:
    def __init__(
        self, agent: Agent, endpoint: OpenAI | Anthropic, sandbox: Sandbox, key: str | None, request: Request
    ) -> None:
        self.agent, self.endpoint, self.key, self.request = agent, endpoint, key, request
        self.workspace = Workspace(request, sandbox, agent.images)
        budgets = {"calls": agent.max_calls, "tokens": agent.max_tokens, "seconds": agent.max_seconds}
        self.system = prompt.SYSTEM.format(libraries=", ".join(sandbox.libraries) or "the standard library", **budgets)
        self.file = request.memory / "conversation.json"
        self.earlier: list[list[Message]] = json.loads(self.file.read_bytes()) if self.file.exists() else []
        self.messages: list[Message] = []
        self.transcript: list[dict[str, Any]] = [{"role": "system", "text": self.system}]
        self.start = time.perf_counter()  # moved on by any time lost to the infrastructure

    def play(self) -> Path:
        try:
            ending = self._converse()
        finally:
            self.request.usage.seconds = self._elapsed()
            self._save(self.request.folder / TRANSCRIPT, self.transcript)
        if not self.workspace.submitted and self.workspace.call("submit", {}).failed:
            raise MethodError(f"missing output: {ending}, with no valid output.glb")
        turns = [*self.earlier, self.messages]
        self._save(self.file, turns[max(len(turns) - self.agent.context_turns, 0) :])
        return self.request.output

    def _converse(self) -> str:
        """Talk until the model submits or must stop, and say which."""
        agent, request, usage = self.agent, self.request, self.request.usage
        opening = prompt.TURN.format(turn=request.turn, instruction=request.instruction)
        self._say(opening, self.workspace.target() if agent.images else None)
        while not self.workspace.submitted:
            tokens = agent.max_tokens - usage.input_tokens - usage.output_tokens
            left = {"calls": agent.max_calls - usage.calls, "seconds": agent.max_seconds - self._elapsed()}
            if spent := [name for name, amount in {**left, "tokens": tokens}.items() if amount <= 0]:
                return f"the budget of {spent[0]} ran out"
            try:
                reply = self._ask(min(agent.reply_tokens, tokens))
            except MethodError as error:
                return str(error)
            usage.calls += 1
            usage.input_tokens += reply.input_tokens
            usage.output_tokens += reply.output_tokens
            self.messages.append(reply.message)
            calls = [{"tool": call.name, "arguments": call.arguments} for call in reply.calls]
            self.transcript.append({"role": "assistant", "text": reply.text, "calls": calls})
            self._answer(reply)
        return "submitted"

    def _answer(self, reply: Reply) -> None:
        answers = []
        for call in reply.calls:
            self.workspace.seconds_left = self.agent.max_seconds - self._elapsed()
            answers.append((call, self.workspace.call(call.name, call.arguments)))
        seconds = max(self.agent.max_seconds - self._elapsed(), 0)
        left = prompt.LEFT.format(calls=self.agent.max_calls - self.request.usage.calls, seconds=seconds)
        if not answers:
            return self._say(f"{prompt.NUDGE} {left}")
        call, last = answers[-1]
        answers[-1] = call, replace(last, text=last.text if self.workspace.submitted else f"{last.text}\n{left}")
        self.messages += self.endpoint.answers(answers)
        for call, answer in answers:
            self.transcript.append(
                {"role": "tool", "tool": call.name, "text": answer.text, "image": bool(answer.image)}
            )

    def _say(self, text: str, image: bytes | None = None) -> None:
        self.messages.append(self.endpoint.user(text, image))
        self.transcript.append({"role": "user", "text": text, "image": image is not None})

    def _context(self) -> list[Message]:
        history = self.request.history
        older = "\n".join(f"{turn}. {text}" for turn, text in enumerate(history[: len(history) - len(self.earlier)], 1))
        recap = [self.endpoint.user(prompt.EARLIER.format(instructions=older))] if older else []
        return [*recap, *(message for turn in (*self.earlier, self.messages) for message in turn)]

    def _ask(self, tokens: int) -> Reply:
        pauses = iter(PAUSES)
        while True:
            began = time.perf_counter()
            try:
                return self.endpoint.ask(self.system, self._context(), self.workspace.tools, tokens)
            except Exception as error:
                text = one_line(self._redacted(f"{type(error).__name__}: {error}"))
                if isinstance(classify(error), TemporaryError):
                    if (pause := next(pauses, None)) is None:
                        raise TemporaryError(text) from None
                    with suppress(AttributeError, KeyError, ValueError):
                        pause = max(0.0, min(LONGEST_PAUSE, float(error.response.headers["retry-after"])))  # type: ignore
                    time.sleep(pause)
                elif _TOO_LONG.search(text) and self.earlier:
                    del self.earlier[0]
                elif _TOO_LONG.search(text) or _REFUSED.search(text):
                    raise MethodError(f"the endpoint refused the conversation ({one_line(text, 200)})") from None
                else:
                    remedy = "Check --model, --base-url and --key-variable; a text-only model needs --no-images."
                    raise SetupError(f"{self.agent.url} refused the request: {text}\n{remedy}") from None
            self.start += time.perf_counter() - began

    def _elapsed(self) -> float:
        return time.perf_counter() - self.start

    def _save(self, path: Path, value: Any) -> None:
        text = json.dumps(value, indent=1, ensure_ascii=False)
        write_bytes(path, self._redacted(text).encode(errors="replace"))

    def _redacted(self, text: str) -> str:
        """Endpoints echo keys in errors. A short placeholder key would match ordinary text, and is no secret."""
        return text.replace(self.key, "[key]") if self.key and len(self.key) >= 12 else text
