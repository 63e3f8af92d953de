"""One turn of the agent: the model and its tools take turns until it submits, or a budget runs out."""

import json
import logging
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edithero_data.core.files import write_bytes, write_json
from edithero_data.core.providers import without_key
from edithero_data.rollout.agent import prompt
from edithero_data.rollout.agent.endpoints import ChatCompletions, Endpoint, Message, Messages, Reply
from edithero_data.rollout.agent.workspace import Workspace
from edithero_data.rollout.faults import MethodError, SetupError, TemporaryError, classify, one_line
from edithero_data.rollout.request import TRANSCRIPT, USAGE

log = logging.getLogger(__name__)

PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0)  # seconds before each retry of a call, unless the endpoint names its own
LONGEST_PAUSE = 120.0
_NO_ROOM = re.compile(r"context.{0,20}(length|window|size|limit)", re.IGNORECASE)
_TOO_LONG = re.compile(r"too (long|large)|too many tokens", re.IGNORECASE)
_LIMIT_TOO_HIGH = re.compile(r"max_\w*tokens\W+(is too large|\d+ > \d+)")
_REFUSED = re.compile(r"content.(filter|policy|management)|invalid_prompt|tool_use_failed", re.IGNORECASE)
_CUT_OFF = "Your reply was cut off at {tokens} tokens, thinking included, and none of it was used. Take a smaller step."
_TOO_SMALL = "A turn's opening and one reply do not fit its context. Lower --reply-tokens, or serve a longer context."
_SHORTENED = "An earlier turn was dropped to make room. The present one goes on: continue with its instruction."


@dataclass(frozen=True)
class Budget:
    """What one turn may use."""

    calls: int
    tokens: int
    seconds: float
    reply_tokens: int
    context_turns: int


class Conversation:
    """The chain's earlier turns come from the request's memory, and this one is added there."""

    def __init__(self, endpoint: Endpoint, workspace: Workspace, budget: Budget, key: str | None) -> None:
        self.endpoint, self.workspace, self.budget, self.key = endpoint, workspace, budget, key
        self.request = workspace.request
        amounts = {"calls": budget.calls, "tokens": budget.tokens, "seconds": budget.seconds}
        self.system = prompt.SYSTEM.format(libraries=workspace.sandbox.libraries, **amounts)
        self.file = self.request.memory / endpoint.memory_file
        stored = json.loads(self.file.read_bytes()) if self.file.exists() else []
        self.earlier: list[list[Message]] = [endpoint.as_history(turn) for turn in stored]
        self.messages: list[Message] = []
        self.transcript: list[dict[str, Any]] = [{"role": "system", "text": self.system, "api": endpoint.title}]
        self.cut_off: list[str] = []  # for each reply that was, the endpoint's reason
        self.start = time.perf_counter()  # moved on by any time lost to the infrastructure

    def play(self) -> Path:
        try:
            ending = self._converse()
        finally:
            self.request.usage.seconds = self._elapsed()
            self._save(self.request.folder / TRANSCRIPT, self.transcript)
        cuts = (
            f"{len(self.cut_off)} of {self.request.usage.calls} replies were cut off "
            f"({', '.join(sorted(set(self.cut_off)))}; thinking counts, so raise --reply-tokens or lower --effort)"
        )
        if not self.workspace.submitted and self.workspace.call("submit", {}).failed:
            cause = f"{cuts}, and {ending}" if self.cut_off else ending
            raise MethodError(f"missing output: {cause}, with no valid output.glb")
        if self.cut_off:
            log.warning("In turn %d, %s.", self.request.turn, cuts)
        turns = [*self.earlier, self.messages]
        self._save(self.file, turns[max(len(turns) - self.budget.context_turns, 0) :])
        return self.request.output

    def _converse(self) -> str:
        """Talk until the model submits or must stop, and say which."""
        budget, usage = self.budget, self.request.usage
        opening = prompt.TURN.format(turn=self.request.turn, instruction=self.request.instruction)
        self._say(opening, self.workspace.target() if self.workspace.images else None)
        while not self.workspace.submitted:
            tokens = budget.tokens - usage.input_tokens - usage.output_tokens
            left = {"calls": budget.calls - usage.calls, "seconds": self._seconds_left(), "tokens": tokens}
            if spent := [name for name, amount in left.items() if amount <= 0]:
                return f"the budget of {spent[0]} ran out"
            limit = min(budget.reply_tokens, tokens)
            try:
                reply = self._ask(limit)
            except MethodError as error:
                return str(error)
            usage.calls += 1
            usage.input_tokens += reply.input_tokens
            usage.output_tokens += reply.output_tokens
            write_json(self.request.folder / USAGE, vars(usage))
            calls = [{"tool": call.name, "arguments": call.arguments} for call in reply.calls]
            self.transcript.append({"role": "assistant", "text": reply.text, "calls": calls, "stop": reply.stop_reason})
            if reply.stop == "refused":
                return f"the model refused ({one_line(reply.text, 120) or reply.stop_reason})"
            if reply.stop == "context full":
                if not self._shorten():
                    return "the model's context was full"
            elif reply.stop == "cut off":  # half a script must not run, and half a thought cannot be sent back
                self.cut_off.append(str(reply.stop_reason))
                self.messages.append(self.endpoint.assistant("[cut off]"))
                self._say(f"{_CUT_OFF.format(tokens=limit)} {self._left()}")
            else:
                self.messages += reply.messages
                self._answer(reply)
        return "submitted"

    def _answer(self, reply: Reply) -> None:
        results = []
        for call in reply.calls:
            self.workspace.seconds_left = self._seconds_left()
            results.append((call, self.workspace.call(call.name, call.arguments)))
        if not results:
            return self._say(f"{prompt.NUDGE} {self._left()}")
        if not self.workspace.submitted:
            call, last = results[-1]
            results[-1] = call, replace(last, text=f"{last.text}\n{self._left()}")
        self.messages += self.endpoint.results(results)
        self.transcript += [result.for_transcript(call.name) for call, result in results]

    def _say(self, text: str, image: bytes | None = None) -> None:
        self.messages.append(self.endpoint.user(text, image))
        self.transcript.append({"role": "user", "text": text, "image": image is not None})

    def _context(self) -> list[Message]:
        history = self.request.history
        older = "\n".join(f"{turn}. {text}" for turn, text in enumerate(history[: len(history) - len(self.earlier)], 1))
        recap = [self.endpoint.user(prompt.EARLIER.format(instructions=older))] if older else []
        return [*recap, *(message for turn in (*self.earlier, self.messages) for message in turn)]

    def _shorten(self) -> bool:
        """Shrink the oldest turn that is kept in full to its instruction. False if there is none."""
        if not self.earlier:
            return False
        del self.earlier[0]
        if isinstance(self.endpoint, Messages) and len(self.messages) > 1:
            # This turn's thinking was signed with what has just gone, so it has to be closed and stripped too.
            self.messages = self.endpoint.as_history(self.messages)
            self._say(_SHORTENED)
        return True

    def _ask(self, tokens: int) -> Reply:
        pauses = iter(PAUSES)
        while True:
            began = time.perf_counter()
            try:
                return self.endpoint.ask(self.system, self._context(), self.workspace.tools, tokens)
            except Exception as error:
                text = one_line(without_key(f"{type(error).__name__}: {error}", self.key))
                # Some servers blame the reply's limit when it no longer fits beside the conversation.
                too_long = _NO_ROOM.search(text) or (_TOO_LONG.search(text) and not _LIMIT_TOO_HIGH.search(text))
                if isinstance(classify(error), TemporaryError):
                    if (pause := next(pauses, None)) is None:
                        raise TemporaryError(text) from None
                    with suppress(AttributeError, KeyError, ValueError):
                        pause = max(0.0, min(LONGEST_PAUSE, float(error.response.headers["retry-after"])))  # type: ignore
                    time.sleep(pause)
                elif too_long and self._shorten():
                    pass
                elif too_long and len(self.messages) == 1:  # the model has not had a word yet
                    raise SetupError(f"{self.endpoint.url} refused the request: {text}\n{_TOO_SMALL}") from None
                elif too_long or _REFUSED.search(text):
                    raise MethodError(f"the endpoint refused the conversation ({one_line(text, 200)})") from None
                else:
                    raise SetupError(f"{self.endpoint.url} refused the request: {text}\n{self._remedy(text)}") from None
            self.start += time.perf_counter() - began

    def _remedy(self, error: str) -> str:
        if _LIMIT_TOO_HIGH.search(error):
            return "Lower --reply-tokens."
        if isinstance(self.endpoint, ChatCompletions) and "responses" in error.lower():
            return "This model takes tools only through the Responses API. Pass --api responses."
        return "Check --model, --api, --effort, --base-url and --key-variable; a text-only model needs --no-images."

    def _left(self) -> str:
        calls = self.budget.calls - self.request.usage.calls
        return prompt.LEFT.format(calls=calls, seconds=max(self._seconds_left(), 0))

    def _seconds_left(self) -> float:
        return self.budget.seconds - self._elapsed()

    def _elapsed(self) -> float:
        return time.perf_counter() - self.start

    def _save(self, path: Path, value: Any) -> None:
        text = json.dumps(value, indent=1, ensure_ascii=False)
        write_bytes(path, without_key(text, self.key).encode(errors="replace"))
