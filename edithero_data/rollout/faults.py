"""Whose fault a failed turn is: the method's, the infrastructure's or the set-up's."""

import errno

from edithero_data.core.errors import EditHeroError


class MethodError(Exception):
    """The method failed this turn, which blocks the rest of its chain."""


class TemporaryError(Exception):
    """A fault of the infrastructure. The turn is tried again, and then left pending."""


class SetupError(EditHeroError):
    """The method cannot run at all. The run stops, and nothing is counted against the method."""


# Matched by name, so that no client library has to be imported: the SDKs', requests', httpx's and urllib's.
_LOST_CONNECTION = {"ConnectionError", "APIConnectionError", "TransportError", "Timeout", "gaierror"}
_OUT_OF_SERVICE = {errno.ENOSPC, errno.EDQUOT, errno.ESTALE, errno.EIO, errno.ENETUNREACH, errno.EHOSTUNREACH}


def classify(error: BaseException) -> MethodError | TemporaryError | SetupError:
    """What an exception raised by a method means for the run."""
    if isinstance(error, MethodError | TemporaryError | SetupError):
        return error
    text = one_line(f"{type(error).__name__}: {error}")
    status = _http_status(error)
    if status in (401, 402, 403):
        return SetupError(f"The endpoint refused the request ({text}). Check the key and the account.")
    if status in (408, 409, 429) or status >= 500:
        return TemporaryError(text)
    for cause in (error, getattr(error, "reason", None)):
        if _LOST_CONNECTION.intersection(kind.__name__ for kind in type(cause).__mro__):
            return TemporaryError(text)
        if isinstance(cause, OSError) and cause.errno in _OUT_OF_SERVICE:
            return TemporaryError(text)
    return MethodError(f"crashed: {text}")


def one_line(text: str, limit: int = 300) -> str:
    """Text fit for a table cell."""
    line = " ".join(text.encode(errors="replace").decode().split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def _http_status(error: BaseException) -> int:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            if isinstance(status := getattr(holder, name, None), int):
                return status
    return 0
