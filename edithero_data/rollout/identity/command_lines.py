"""The identity of a command: its scripts, what they import, and the files that it names."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from edithero_data.rollout.identity import imports
from edithero_data.rollout.identity.hashes import Identity
from edithero_data.rollout.identity.named_files import absolute, add_mentioned, add_named, path_words, read_text

_PYTHON = re.compile(r"python[\d.]*")
_SHELL = re.compile(r"(ba|da|z)?sh")
_SYSTEM = ("/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/")  # programs that differ between nodes and updates
_IMPORTED = re.compile(r"\b(?:import|from)\s+([\w.]+)")


def command_identity(arguments: Sequence[str]) -> Identity:
    scan = _CommandScan()
    program = next((word for word in arguments if Path(word).name != "env" and "=" not in word), "")
    scan.read([shutil.which(word) or word if word == program else word for word in arguments], None)
    return scan.identity


class _CommandScan:
    def __init__(self) -> None:
        self.identity = Identity()
        self.python = sys.executable  # the interpreter last named
        self.search = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        self.seen: set[Path] = set()

    def read(self, words: Sequence[str], script: Path | None) -> None:
        """The arguments of the command, or the words of one of its shell scripts."""
        runner = ""  # the interpreter that is waiting for its script
        for before, word in zip(["", *words], words):
            name = os.path.basename(word)
            if _PYTHON.fullmatch(name):
                self.python, runner = shutil.which(word) or self.python, "python"
            elif _SHELL.fullmatch(name):
                runner = "shell"
            elif word.startswith("PYTHONPATH="):
                self.search += word.partition("=")[2].split(os.pathsep)
            elif before == "-m" and all(piece.isidentifier() for piece in word.split(".")):
                self._follow("module", word)
                runner = ""
            elif before == "-c" and runner == "python":
                for module in _IMPORTED.findall(word):
                    self._follow("module", module)
                runner = ""
            elif re.fullmatch(r"-[a-z]*c", before) and runner == "shell":
                self.read(_shell_words(word), None)
                runner = ""
            else:
                for path in _existing(word, script):
                    self._add(path, runner, named=script is None)
                    runner = ""

    def _add(self, path: Path, runner: str, named: bool) -> None:
        if path in self.seen or str(path).startswith(_SYSTEM):
            return
        self.seen.add(path)
        text = read_text(path) if os.path.isfile(path) else ""
        first_line = text.partition("\n")[0] if text.startswith("#!") else ""
        if text and (path.suffix == ".py" or "python" in first_line or runner == "python"):
            self.read(path_words(first_line), path)
            self._follow("script", str(path))
        elif text and (path.suffix == ".sh" or first_line or runner == "shell"):
            self.identity.add_files([path], code=True)
            self.read(_shell_words(text), path)
        elif named:
            add_named(self.identity, path)
        else:
            add_mentioned(self.identity, [str(path)])

    def _follow(self, kind: str, target: str) -> None:
        search = [os.path.abspath(folder) for folder in self.search if folder]
        found = self._ask_python(kind, target, search) if self.python != sys.executable else None
        if found is None:
            walk = imports.follow(kind, target, [*search, *filter(None, sys.path)])
            found = list(walk.files), list(walk.strings)
        files, strings = found
        self.identity.add_files(files, code=True)
        add_mentioned(self.identity, strings, [Path(target).absolute().parent])

    def _ask_python(self, kind: str, target: str, search: list[str]) -> tuple[list[Path], list[str]] | None:
        """None if that interpreter cannot say, as when it runs only inside a container."""
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(search)}
        command = [self.python, imports.__file__, kind, target]
        try:
            done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            reply = json.loads(done.stdout.splitlines()[-1])
        except (OSError, subprocess.CalledProcessError, ValueError, IndexError):
            return None
        return list(map(Path, reply["files"])), reply["strings"]


def _shell_words(text: str) -> list[str]:
    """Roughly: comments are dropped, and quotes and substitutions only separate words."""
    return re.findall(r"[\w./~+@=:-]+", re.sub(r"(^|\s)#.*", "", text))


def _existing(word: str, script: Path | None) -> list[Path]:
    """The paths in a word such as `--config=a.yaml`, or in a script's `$(dirname "$0")/edit.py`."""
    pieces = [piece for piece in dict.fromkeys([word, word.partition("=")[2], *re.split("[=,:]", word)]) if piece]
    paths = [absolute(piece, Path.cwd()) for piece in pieces]
    if script is not None:
        paths += [
            absolute(tail, script.parent) for piece in pieces for tail in (piece, piece.partition("/")[2]) if tail
        ]
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]
