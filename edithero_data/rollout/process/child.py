"""A method's process, which never outlives the runner."""

import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from edithero_data.rollout.faults import SetupError

LOG_BYTES = 1 << 20  # of each turn's output, the last are kept


class Child:
    """Starts a command without a shell, and collects what it prints. Always `stop` it."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], fed: bool = False) -> None:
        """With `fed`, its standard input gives the lines passed to `send`; otherwise it is empty."""
        if os.name != "posix":
            raise SetupError("A method in its own process needs Linux or macOS. On Windows, use WSL.")
        self._log, self._read = tempfile.TemporaryFile("a+b"), 0  # noqa: SIM115 (closed by `stop`)
        self._inbox, self._outbox = os.pipe()
        try:
            self.process = subprocess.Popen(
                arguments,
                stdin=self._inbox if fed else subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            self._close()
            raise SetupError(f"Cannot start {arguments[0]}: {error.strerror}.") from error
        reaper = [sys.executable, str(Path(__file__).with_name("reaper.py")), str(self.process.pid)]
        self._reaper = subprocess.Popen(reaper, stdin=subprocess.PIPE, start_new_session=True)

    def send(self, line: Path) -> None:
        os.write(self._outbox, os.fsencode(line) + b"\n")

    def has_read(self) -> bool:
        """Whether it has taken all that was sent."""
        return not select.select([self._inbox], [], [], 0)[0]

    def wait(self, timeout: float | None, until: Callable[[], bool] = bool) -> bool:
        """Wait until it exits or `until` holds. False if the time ran out first."""
        start = time.monotonic()
        while not until() and self.process.poll() is None:
            waited = time.monotonic() - start
            if timeout is not None and waited > timeout:
                return False
            time.sleep(min(0.001 + waited / 100, 0.05))
        return True

    def output(self) -> bytes:
        """What it has printed since the last call."""
        end = os.fstat(self._log.fileno()).st_size
        start, self._read = max(self._read, end - LOG_BYTES), end
        return os.pread(self._log.fileno(), end - start, start)

    def stop(self) -> None:
        """End it, and every process that it started."""
        self._reaper.communicate()
        self.process.kill()
        self.process.wait()
        self._close()

    def _close(self) -> None:
        self._log.close()
        os.close(self._inbox)
        os.close(self._outbox)
