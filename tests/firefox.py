"""Opens pages in the system's Firefox, which playwright cannot drive, through its own Marionette protocol."""

import json
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

# It listens on a free loopback port, and looks up no host, so that its own services stay quiet.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "devtools.console.stdout.content": True,
}


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()  # its greeting
        self.call("NewSession")

    def call(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, reply = self._receive()
        assert error is None, error
        return reply.get("value")

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def open(self, url, until):
        """Load a page, and wait for a JavaScript expression to be true."""
        self.call("Navigate", url=url)
        _wait(lambda: self.evaluate(f"Boolean({until})"), until)

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


def _wait(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"Firefox never got to {what}"
        time.sleep(0.1)


@contextmanager
def open_firefox():
    """Fails the test if a page's script raised an error."""
    program = shutil.which("firefox-esr") or pytest.skip("needs firefox-esr on PATH")
    with tempfile.TemporaryDirectory() as profile, tempfile.TemporaryFile("w+") as log:
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
        Path(profile, "user.js").write_text("".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                port = Path(profile, "MarionetteActivePort")
                _wait(lambda: port.exists() and port.read_text(), "listening")
                with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=120) as connection:
                    yield Firefox(connection)
            finally:
                process.terminate()
        log.seek(0)
        assert not [line for line in log if line.startswith(("JavaScript error: file:", "JavaScript error: http"))]
