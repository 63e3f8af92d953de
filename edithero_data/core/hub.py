"""Calls to the Hugging Face Hub: short errors, and patience with a busy server."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from edithero_data.core.errors import EditHeroError, first_line

Outcome = TypeVar("Outcome")
BUSY = (429, 500, 502, 503, 504)


class HubError(EditHeroError):
    """The Hub refused or could not be reached. It says nothing about the data, so work stops and can resume."""


def http_status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


@contextmanager
def hub_errors(action: str, advice: str = "") -> Iterator[None]:
    """Turn whatever the client raises (its own errors, its HTTP library's, OSError) into a HubError."""
    try:
        yield
    except EditHeroError:
        raise
    except Exception as error:
        status = http_status(error)
        cause = f"HTTP {status}" if status else first_line(error)
        if status in (401, 403, 404):
            remedy = "Check the name and revision, and that your token (`hf auth login` or HF_TOKEN) gives access."
        else:
            remedy = "Check the connection and HF_ENDPOINT, and run the same command again to continue."
        raise HubError(f"Cannot {action}: {cause}\n{remedy} {advice}".strip()) from error


def patiently(call: Callable[[], Outcome]) -> Outcome:
    """Repeat an API call while the Hub is busy. The client does this itself only for downloads and listings."""
    for wait in (1, 2, 4, 8, 16):
        try:
            return call()
        except OSError as error:
            if http_status(error) not in BUSY:
                raise
            asked = error.response.headers.get("Retry-After", "")  # type: ignore[attr-defined]
            time.sleep(int(asked) if asked.isdigit() else wait)
    return call()
