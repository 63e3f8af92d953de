"""Whose fault a failed turn is: the method's, the infrastructure's or the set-up's."""

import errno
import os
import re
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

from edithero_data.core.errors import EditHeroError, MachineError


class MethodError(Exception):
    """The method failed this turn, which blocks the rest of its chain."""


class TemporaryError(Exception):
    """A fault of the infrastructure. The turn is tried again, and then left pending."""


class SetupError(EditHeroError):
    """The method cannot run at all. The run stops, and nothing is counted against the method."""


Fault = MethodError | TemporaryError | SetupError

TRY_AGAIN = 75  # the exit status EX_TEMPFAIL
_CANNOT_RUN = (126, 127)  # a shell's or the loader's statuses for a program or library that it cannot find or execute
_PROBE_BYTES = 1 << 20
_MOST_CAUSES = 8  # a chain of causes can be a circle
_OUTSIDE_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGXFSZ", "SIGXCPU", "SIGBUS")  # schedulers and limits

# Matched by name, so that no client library has to be imported: the SDKs', requests', httpx's and urllib's.
_LOST_CONNECTION = {"ConnectionError", "APIConnectionError", "TransportError", "Timeout", "gaierror"}
_OUT_OF_SERVICE = (
    "ENOSPC", "EDQUOT", "EFBIG", "EROFS", "ESTALE", "EIO", "ENOMEM", "EMFILE", "ENFILE", "ENETUNREACH", "EHOSTUNREACH",
)  # fmt: skip
_SYSTEM_MESSAGES = [os.strerror(getattr(errno, name)) for name in _OUT_OF_SERVICE if hasattr(errno, name)]
# These are searched for in an exception's "Type: message", and in the last words of a process.
_OUTAGE = re.compile(
    r"^(\w+\.)*(\w*Connect\w*Error|\w*MemoryError|\w+Timeout(Error)?|RateLimitError|InternalServerError|gaierror)\b"
    r"|HTTP ?Error:? (408|429|5\d\d)\b|(?i:out of memory|quota exceeded|exceeded your current quota|insufficient_quota)"
    r"|can't allocate memory|std::bad_alloc|CUBLAS_STATUS_ALLOC_FAILED|busy or unavailable|uncorrectable ECC|"
    + "|".join(map(re.escape, _SYSTEM_MESSAGES))
)
_NOT_INSTALLED = re.compile(
    r"^(ModuleNotFoundError|ImportError)\b|No module named|Cannot find module|cannot open shared object file"
    r"|can't open file|No CUDA GPUs are available|no NVIDIA driver|not compiled with CUDA|no kernel image is available"
)
_REFUSED = re.compile(r"^(\w+\.)*(AuthenticationError|PermissionDeniedError|GatedRepoError)\b|HTTP ?Error:? 40[123]\b")
_EXCEPTION = re.compile(r"([\w.]*(Error|Exception|Timeout)|socket\.gaierror)(: |$)")
# What a launcher prints after the process that it started has failed.
_LAUNCHER = re.compile(r"CalledProcessError|ChildFailedError|conda\.cli|^srun: error|^make: \*\*\*")


def classify(error: BaseException) -> Fault:
    """What an exception raised by a method means for the run."""
    if isinstance(error, Fault):
        return error
    text = one_line(f"{type(error).__name__}: {error}")
    status = _http_status(error)
    if status in (401, 402, 403):
        return SetupError(f"The endpoint refused the request ({text}). Check the key and the account.")
    if status in (408, 409, 429) or status >= 500:
        return TemporaryError(text)
    for cause in _causes(error):
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        if isinstance(cause, MachineError | MemoryError) or kinds & _LOST_CONNECTION:
            return TemporaryError(text)
        if fault := _outside_fault(f"{type(cause).__name__}: {cause}", text):
            return fault
    return MethodError(f"crashed: {text}")


def classify_exit(code: int, output: bytes) -> Fault:
    """What the end of a method's process means, from its status (minus the signal, if one ended it) and its output."""
    last, *related = _last_words(output, code)

    def worded(line: str) -> str:
        return one_line(f"{describe_exit(code)}: {line}" if line else describe_exit(code))

    text = worded(last)
    signals = [getattr(signal, name) for name in _OUTSIDE_SIGNALS]
    if code == TRY_AGAIN or -code in signals or code - 128 in signals:  # a shell adds 128 to its child's signal
        return TemporaryError(text)
    if code in _CANNOT_RUN:
        return _not_set_up(text)
    faults = (_outside_fault(line, worded(line)) for line in (last, *related))
    return next(filter(None, faults), MethodError(f"crashed with {text}"))


def check_room(folder: Path) -> None:
    """Raise TemporaryError if a turn's folder can take no more. Many programs fail on a full disk without saying so."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(_PROBE_BYTES))  # zeros would be compressed away
            probe.flush()
            os.fsync(probe.fileno())  # network disks report a quota only now
    except OSError as error:
        if error.strerror in _SYSTEM_MESSAGES:
            raise TemporaryError(f"the method failed, and its folder cannot be written: {error.strerror}") from error


def describe_exit(code: int) -> str:
    return f"exit status {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"


def one_line(text: str, limit: int = 300) -> str:
    """Text fit for a table cell."""
    line = " ".join(text.encode(errors="replace").decode().split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def _outside_fault(message: str, text: str) -> TemporaryError | SetupError | None:
    if _OUTAGE.search(message):
        return TemporaryError(text)
    return _not_set_up(text) if _NOT_INSTALLED.search(message) or _REFUSED.search(message) else None


def _not_set_up(text: str) -> SetupError:
    return SetupError(
        f"The method cannot run here ({text}).\nNothing is counted against it. Put that right, and run it again."
    )


def _causes(error: object) -> Iterator[BaseException]:
    """The error, and those that it wraps. Libraries wrap the system's errors, often more than once."""
    for _ in range(_MOST_CAUSES):
        if not isinstance(error, BaseException):
            return
        yield error
        error = error.__cause__ or getattr(error, "reason", None)


def _last_words(output: bytes, code: int) -> list[str]:
    """The line that says why a process ended, and then others that may name the cause.

    The first is its last line, unless a traceback's message or a launcher's report goes on after that.
    """
    lines = [line for line in output[-50_000:].decode(errors="replace").splitlines() if line.strip()]
    launched = any(_LAUNCHER.search(line) for line in lines[-40:])
    if launched:
        lines = lines[:1] + [line for line in lines[1:] if not _LAUNCHER.search(line)]
    if launched or code == 1:  # Python's status after a traceback
        lines = [re.sub(r"^\[rank\d+\]: ", "", line) for line in lines]
        for at in reversed(range(len(lines))[-200 if launched else -8 :]):
            if _EXCEPTION.match(lines[at]):
                return [*lines[at : at + 2], *_direct_causes(lines[:at])]  # its message may take a second line
    # A script may tidy up after a failed step. Words about memory are not taken from there: methods often recover.
    earlier = [line for line in lines[-8:-1] if any(message in line for message in _SYSTEM_MESSAGES)]
    return [lines[-1].strip() if lines else "", *earlier]


def _direct_causes(lines: list[str]) -> Iterator[str]:
    """The exceptions that the traceback which ends these lines was raised `from`."""
    for at in reversed(range(2, len(lines))):
        if lines[at].startswith("Traceback (most recent call last)"):
            if not lines[at - 1].startswith("The above exception was the direct cause"):
                return
            yield lines[at - 2]


def _http_status(error: BaseException) -> int:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            if isinstance(status := getattr(holder, name, None), int):
                return status
    return 0
