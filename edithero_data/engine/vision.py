"""An optional vision model, behind any OpenAI-compatible endpoint, that names parts and screens candidates."""

import base64
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError, require
from edithero_data.core.fingerprints import fingerprint


class VisionError(EditHeroError):
    """The endpoint failed. That stops a build, which would otherwise depend on when it happened."""


@dataclass(frozen=True)
class Vision:
    """`url` defaults to `$OPENAI_BASE_URL`, and the key is `$OPENAI_API_KEY`. Answers are cached, so rebuilds agree."""

    model: str
    url: str | None = None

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
        try:
            reply = _client(self.url).chat.completions.create(
                model=self.model, messages=[{"role": "user", "content": content}]
            )
        except openai.OpenAIError as error:
            raise VisionError(
                f"The vision model {self.model} at {_client(self.url).base_url} failed: {str(error)[:200]} "
                "Check --vision-url and OPENAI_API_KEY, then rerun to resume."
            ) from error
        if not getattr(reply, "choices", None):
            raise VisionError(f"{_client(self.url).base_url} did not answer as a chat endpoint. Check --vision-url.")
        answer = str(reply.choices[0].message.content or "")
        store.put(key, answer.encode())
        return answer


@cache
def _client(url: str | None) -> Any:
    # Local servers need no key, but the client insists on one.
    return require("openai", "engine").OpenAI(
        base_url=url, api_key=os.environ.get("OPENAI_API_KEY") or "none", timeout=120
    )
