"""Methods that are commands in their own environment."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import is_plain_path
from edithero_data.dataset.reader import Dataset
from edithero_data.rollout.faults import MethodError, classify_exit
from edithero_data.rollout.identity.callables import short_sha
from edithero_data.rollout.identity.command_lines import command_identity
from edithero_data.rollout.identity.hashes import Identity
from edithero_data.rollout.method import Edit, Limits, Method
from edithero_data.rollout.process.exchange import Server, run_once, write_request
from edithero_data.rollout.request import LOG, PATHS, Request
from edithero_data.rollout.turn import PLAIN_INPUTS

_FIELD = re.compile(r"(?<!\$)\{([a-z_]+)\}")
_SHELL_WORDS = re.compile(r"&&?|\|\|?|;|<|\d?>>?(&\d)?")
_SCRIPTS = (".py", ".sh", ".yaml", ".yml", ".toml")


class Command(Method):
    """A command line in which {mesh}, {image}, {instruction}, {output} and other fields stand for a turn's inputs.

    It is split into arguments once, and no shell ever sees it. With `keep_alive` it starts once per worker, and reads
    each turn's request from standard input. `output` is the file that it writes, within the turn's folder.
    """

    fields: tuple[str, ...] = (*PATHS, "instruction", "operation", "turn", "seed", "request")
    inputs, sandboxed = PLAIN_INPUTS, False

    def __init__(self, command: str | Sequence[str], *, keep_alive: bool = False, output: str = "output.glb") -> None:
        try:
            self.arguments = shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command))
        except ValueError as error:
            raise EditHeroError(f"Cannot split the command into arguments: {error}.") from error
        if not self.arguments:
            raise EditHeroError("The command is empty.")
        if not is_plain_path(output):
            raise EditHeroError(f"The output must be a name in the turn's folder, like edit.glb, not {output!r}.")
        self.keep_alive, self.output = keep_alive, output
        self.keeps_state = None if keep_alive else False
        self.used = {name for argument in self.arguments for name in _FIELD.findall(argument)}
        scripts = [argument for argument in self.arguments if argument.endswith((".py", ".sh"))]
        self.name = Path([*scripts, self.arguments[0]][0]).stem
        self._check()

    def settings(self) -> dict[str, object]:
        scripts = {
            a: short_sha(Path(a).read_bytes()) for a in self.arguments if a.endswith(_SCRIPTS) and os.path.isfile(a)
        }
        return {"command": self.arguments, "keep_alive": self.keep_alive, "output": self.output, "scripts": scripts}

    def identity(self) -> Identity:
        return command_identity(self.arguments)

    def prepared(self, dataset: Dataset) -> Method:
        program, *rest = self.arguments
        if shutil.which(program) is None:
            remedy = "Set variables with `env NAME=value ...`." if "=" in program else "Give its full path."
            raise EditHeroError(f"Cannot find the program {program}, or it is not executable. {remedy}")
        # A mistyped script would otherwise fail every chain.
        script = rest[0] if rest and re.fullmatch(r"python[\d.]*|(ba)?sh", Path(program).name) else ""
        if script.endswith((".py", ".sh")) and not os.path.isfile(script):
            raise EditHeroError(f"Cannot find the script {script}. Commands run in the current folder.")
        return self

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        def edit(request: Request) -> Path:
            given = self.given(request) | {"output": str(request.folder / self.output)}
            given["request"] = write_request(request, given)
            if self.keep_alive:
                server.ask(request)
            else:
                run_once([_FIELD.sub(lambda found: str(given[found[1]]), a) for a in self.arguments], request, limits)
            _check_delivery(request.folder / self.output, request.folder / LOG)
            return request.folder / self.output

        with closing(Server(self.arguments, limits)) as server:
            yield edit

    def given(self, request: Request) -> dict[str, object]:
        """The part of the request that the command may see."""
        return request.to_json()

    def _check(self) -> None:
        if unknown := sorted(self.used - set(self.fields)):
            choices = ", ".join(f"{{{name}}}" for name in self.fields)
            raise EditHeroError(f"The command cannot use {{{unknown[0]}}}. Choose from: {choices}.")
        if self.keep_alive and self.used:
            raise EditHeroError(
                f"A command that is kept alive starts before any turn, so it cannot use {{{min(self.used)}}}. "
                "It reads the path of each request from standard input."
            )
        for before, argument in zip(["", *self.arguments], self.arguments):
            if _SHELL_WORDS.fullmatch(argument):
                raise EditHeroError(f"The command is not run by a shell, so it cannot use {argument}. Use a script.")
            alone = re.fullmatch(r"([\w.-]+=)?\{instruction\}", argument)
            as_code = re.fullmatch(r"-[a-z]*c", before) or Path(self.arguments[0]).name == "ssh"
            if "{instruction}" in argument and (as_code or not alone):
                raise EditHeroError(
                    "{instruction} must be an argument of its own, or follow `--name=`, and never reach a shell, which "
                    "would run it as code. A script can also read it from {request}."
                )


class Regenerate(Command):
    """An image-to-3D command. It sees the target image alone, and each output is fitted to the true state."""

    fields = ("image", "output", "folder", "seed", "request")
    inputs, aligned = frozenset({"image"}), True

    def __init__(self, command: str | Sequence[str], *, keep_alive: bool = False, output: str = "output.glb") -> None:
        super().__init__(command, keep_alive=keep_alive, output=output)
        self.name = "regenerate"

    def given(self, request: Request) -> dict[str, object]:
        return {"folder": str(request.folder), "image": str(request.image), "seed": request.seed}


def _check_delivery(output: Path, log: Path) -> None:
    """Some programs catch every error, print it and exit normally. A full disk is still not the method's fault."""
    if log.is_file() and not (output.is_file() and output.stat().st_size):
        fault = classify_exit(0, log.read_bytes())
        if not isinstance(fault, MethodError):
            raise fault
