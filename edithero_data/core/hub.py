"""Calls to the Hugging Face Hub: short errors, and patience with a busy server."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from edithero_data.core.errors import EditHeroError, first_line

log = logging.getLogger(__name__)

T = TypeVar("T")
BUSY = (429, 500, 502, 503, 504)
_PAUSES = (1, 2, 4, 8, 16)  # seconds before each retry, unless the server names its own
_LIMIT_WINDOWS = 12  # the Hub counts requests in windows of five minutes, so this is an hour
_LIMIT_SPENT = re.compile(r";\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)")  # as in `"resolvers";r=0;t=55`
# By name, since huggingface_hub has changed its HTTP library twice: the system's, requests' and httpx's.
_LOST_CONNECTION = {"ConnectionError", "Timeout", "ChunkedEncodingError", "TransportError"}


class HubError(EditHeroError):
    """The Hub refused or could not be reached. It says nothing about the data, so work stops and can resume."""


def http_status(error: BaseException) -> int | None:
    return getattr(_response(error), "status_code", None)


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


def patiently(call: Callable[[], T], reconnect: bool = False) -> T:
    """Repeat a call while the Hub is busy, and wait out its rate limit.

    With `reconnect`, repeat it after a lost connection too. That is safe only for a call that changes nothing.
    """
    pauses, windows = iter(_PAUSES), 0
    while True:
        try:
            return call()
        except Exception as error:
            status, headers = http_status(error), getattr(_response(error), "headers", {})
            spent = _LIMIT_SPENT.search(headers.get("RateLimit", ""))
            if status == 429 and spent and windows < _LIMIT_WINDOWS:
                windows, pause = windows + 1, int(spent[1]) + 1
                log.warning("The Hub's rate limit is reached. Waiting %d s; `hf auth login` raises the limit.", pause)
            elif (status in BUSY or (reconnect and _is_lost_connection(error))) and (pause := next(pauses, 0)):
                if (asked := headers.get("Retry-After", "")).isdigit():
                    pause = int(asked)
                if pause > _PAUSES[-1]:
                    log.warning("The Hub is busy. Waiting %d s, as it asks.", pause)
            else:
                raise
        time.sleep(pause)


def _is_lost_connection(error: BaseException) -> bool:
    return any(kind.__name__ in _LOST_CONNECTION for cause in (error, error.__cause__) for kind in type(cause).__mro__)


def _response(error: BaseException) -> Any:
    """The server's answer. A failed download raises an error about the local cache, with the real one as its cause."""
    response = getattr(error, "response", None)
    return getattr(error.__cause__, "response", None) if response is None else response
