"""An optional vision model, behind any OpenAI-compatible endpoint, that names parts and screens candidates."""

import base64
import os
from dataclasses import InitVar, dataclass
from functools import cache
from typing import Any

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, require
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.providers import OPENAI, without_key


class VisionError(EditHeroError):
    """The endpoint failed. That stops a build, which would otherwise depend on when it happened."""


@dataclass(frozen=True)
class Vision:
    """A vision model for `build`. Its answers are cached, so that rebuilds agree.

    Args:
        model: The model's name at the endpoint.
        url: An OpenAI-compatible endpoint. By default `$OPENAI_BASE_URL`, else OpenAI's own.
        key_variable: The environment variable that holds the key. Without one, OpenAI's own host is sent
            `$OPENAI_API_KEY`, and any other host no key.

    Example:
        >>> build("my_models", "mine", vision=Vision("my-model", "http://localhost:8000/v1"))
    """

    model: str
    url: str | None = None
    key_variable: InitVar[str | None] = None  # not a field, since the fields identify a build and its answers

    def __post_init__(self, key_variable: str | None) -> None:
        object.__setattr__(self, "_key_variable", key_variable)

    def caption(self, picture: bytes, hint: str) -> str:
        """A short noun phrase for the thing in a PNG."""
        question = f"This is a 3D model. Hint: {hint}. Name it in at most three plain words, without its colour."
        return self._ask(question, picture).strip().strip("\"'.")[:60]

    def accepts(self, before: bytes, after: bytes, instruction: str) -> bool:
        """Whether the model finds an edit plausible, given PNGs of the states around it."""
        question = (
            f"These pictures show a 3D model before and after this edit: {instruction}\n"
            "Is the new part what the words say, upright, sensibly sized, and neither floating nor buried? "
            "Answer yes or no."
        )
        return self._ask(question, before, after).strip().lstrip("*").lower().startswith("yes")

    def _ask(self, question: str, *pictures: bytes) -> str:
        urls = [f"data:image/png;base64,{base64.b64encode(picture).decode()}" for picture in pictures]
        store, key = Cache(), fingerprint("vision", self, question, urls)
        if (stored := store.get(key)) is not None:
            return bytes(stored).decode()
        openai = require("openai", "engine")
        content = [{"type": "text", "text": question}, *({"type": "image_url", "image_url": {"url": u}} for u in urls)]
        url = self.url or os.environ.get("OPENAI_BASE_URL") or OPENAI.url
        api_key = OPENAI.key_for(url, vars(self)["_key_variable"], "--vision-key-variable")
        try:
            reply = _client(url, api_key).chat.completions.create(
                model=self.model, messages=[{"role": "user", "content": content}]
            )
        except openai.OpenAIError as error:
            raise VisionError(
                f"The vision model {self.model} at {url} failed: {without_key(str(error), api_key)[:200]} "
                "Check --vision-url, and name its key with --vision-key-variable. Then rerun to resume."
            ) from None
        if not getattr(reply, "choices", None):
            raise VisionError(f"{url} did not answer as a chat endpoint. Check --vision-url.")
        answer = str(reply.choices[0].message.content or "")
        store.put(key, answer.encode())
        return answer


@cache
def _client(url: str, api_key: str | None) -> Any:
    # Local servers need no key, but the client insists on one.
    return require("openai", "engine").OpenAI(base_url=url, api_key=api_key or "none", timeout=120)
