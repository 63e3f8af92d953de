"""The agent: one conversation per chain, in which a model inspects, codes, renders and submits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from edithero_data.core.errors import EditHeroError, check_choice, require
from edithero_data.dataset.reader import Dataset
from edithero_data.rollout.agent import prompt
from edithero_data.rollout.agent.conversation import Budget, Conversation
from edithero_data.rollout.agent.endpoints import APIS, Endpoint, Responses, endpoint_kind
from edithero_data.rollout.agent.sandbox import Sandbox, answer_folders
from edithero_data.rollout.agent.workspace import Workspace
from edithero_data.rollout.method import Edit, Limits, Method

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_PLAIN_REPLY, _THINKING_REPLY = 8192, 32_000  # tokens


@dataclass
class Agent(Method):
    """A language model that edits by writing code. Pass it to `run`.

    Args:
        model: The model's name at the endpoint.
        api: "responses" or "chat" for OpenAI's two APIs, or "anthropic". "openai" is Responses at OpenAI's own host,
            and Chat Completions at any other.
        base_url: The endpoint. By default, the provider's own.
        key_variable: The environment variable that holds the key. By default that is the provider's own, which is
            never sent to another `base_url`.
        max_calls: Model calls per turn.
        max_tokens: Tokens per turn, in and out.
        max_seconds: Time per turn.
        reply_tokens: Tokens in one reply, thinking included. By default 32,000 at a provider's own host, through
            Responses or with an `effort`, and otherwise 8,192.
        context_turns: Earlier turns that stay in the conversation in full. The rest stay as their instructions.
        memory_gb: Address space of each process that the model starts.
        python: The interpreter for the model's code.
        images: False for a model that takes only text.
        sandbox: False runs the model's code with all your access.
        effort: How hard a reasoning model thinks, such as "low", "medium" or "high". By default, as the model does.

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
    reply_tokens: int | None = None
    context_turns: int = 2
    memory_gb: float = 4.0
    python: str | None = None
    images: bool = True
    sandbox: bool = True
    effort: str | None = None
    hidden: tuple[Path, ...] = field(default=(), repr=False)  # folders that the sandbox must not show

    def __post_init__(self) -> None:
        check_choice("API", self.api, APIS)
        if self.effort is not None:
            check_choice("effort", self.effort, EFFORTS)
        if self.reply_tokens is None:
            thinks = self.effort or self._kind is Responses or self._kind.provider.hosts(self.url)
            self.reply_tokens = _THINKING_REPLY if thinks else _PLAIN_REPLY
        self.name = f"agent ({self.model})"
        self.sandboxed, self.keeps_state = self.sandbox, self.context_turns > 0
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
        return self.base_url or self._kind.provider.url

    def settings(self) -> dict[str, object]:
        """The address is left out: a server may come back on another port, and results are published."""
        names = "model", "max_calls", "max_tokens", "max_seconds", "reply_tokens", "context_turns", "memory_gb"
        chosen = {name: getattr(self, name) for name in (*names, "python", "images", "sandbox", "effort")}
        return {**chosen, "api": self._kind.name, "prompt": prompt.version()}

    def prepared(self, dataset: Dataset) -> "Agent":
        require(self._kind.provider.sdk, "agent")
        self._key()
        agent = replace(self, hidden=(*self.hidden, *answer_folders(dataset)))
        agent._sandbox()
        return agent

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        assert self.reply_tokens is not None
        sandbox, key = self._sandbox(), self._key()
        budget = Budget(self.max_calls, self.max_tokens, self.max_seconds, self.reply_tokens, self.context_turns)
        endpoint = self._kind(self.model, self.url, key or "none", max(self.max_seconds, 600), self.effort)
        with endpoint.client:
            yield lambda request: Conversation(endpoint, Workspace(request, sandbox, self.images), budget, key).play()

    @property
    def _kind(self) -> type[Endpoint]:
        return endpoint_kind(self.api, self.base_url)

    def _sandbox(self) -> Sandbox:
        return Sandbox(self.python, self.memory_gb, self.hidden, self.sandbox)

    def _key(self) -> str | None:
        return self._kind.provider.key_for(self.url, self.key_variable, "--key-variable")
