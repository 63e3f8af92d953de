"""Which API key an address is sent. A provider's key goes to that provider, and to no other host unless it is named."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from edithero_data.core.errors import EditHeroError


@dataclass(frozen=True)
class Provider:
    """A company that serves models, and whose API other servers imitate."""

    sdk: str  # the module of its official client
    url: str
    key_variable: str

    def hosts(self, url: str) -> bool:
        return urlsplit(url.lower())[:2] == urlsplit(self.url)[:2]

    def key_for(self, url: str, variable: str | None, option: str) -> str | None:
        """The key in `variable` if one is named, the provider's own at its own host, and otherwise none.

        `option` is the command-line option that names the variable, for the error if it is not set.
        """
        if variable is None and not self.hosts(url):
            return None
        variable = variable or self.key_variable
        if key := os.environ.get(variable, "").strip():
            return key
        # A key given in place of its variable's name must not be echoed.
        name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else f"that {option} names"
        raise EditHeroError(f"The environment variable {name} is not set. It must hold the endpoint's key.")


OPENAI = Provider("openai", "https://api.openai.com/v1", "OPENAI_API_KEY")
ANTHROPIC = Provider("anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY")


def without_key(text: str, key: str | None) -> str:
    """Endpoints echo keys in errors. A short placeholder key would match ordinary text, and is no secret."""
    return text.replace(key, "[key]") if key and len(key) >= 12 else text
