"""Runs the model's code in bubblewrap, where it sees only an interpreter and its own folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from edithero_data.rollout.faults import SetupError, one_line
from edithero_data.rollout.process.child import Child

FILE_BYTES = 256 << 20
PROCESSES = 64
_SYSTEM = ("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/etc/alternatives")
_OPT_OUT = "or pass --no-sandbox to run the model's code with all your access."
_DESCRIBE = """
import importlib.util, json, site, sys
libraries = [name for name in ("numpy", "scipy", "trimesh", "PIL", "shapely", "bpy") if importlib.util.find_spec(name)]
packages = [*site.getsitepackages(), site.getusersitepackages()]
print(json.dumps([sys.executable, [sys.prefix, sys.base_prefix], [p for p in sys.path if p in packages], libraries]))
"""
# Without privileges, code cannot raise a hard limit again.
_LAUNCH = """
import contextlib, os, resource, runpy, sys
folder, *limits = sys.argv[1:]
for name, limit in zip(("RLIMIT_CORE", "RLIMIT_AS", "RLIMIT_FSIZE", "RLIMIT_NPROC"), map(int, limits)):
    with contextlib.suppress(ValueError):  # it is lower already
        resource.setrlimit(getattr(resource, name), (limit, limit))
os.chdir(folder)
sys.argv = ["script.py"]
runpy.run_path("script.py", run_name="__main__")
"""


class Sandbox:
    """`hidden` folders stay out of sight even if they lie among the interpreter's. Unless `sealed`, none does."""

    def __init__(self, python: str | None, memory_gb: float, hidden: Iterable[Path], sealed: bool) -> None:
        self.memory = int(memory_gb * 2**30)
        try:
            found = subprocess.run([python or sys.executable, "-E", "-c", _DESCRIBE], capture_output=True, check=True)
            self.python, prefixes, self.packages, self.libraries = json.loads(found.stdout)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise SetupError(f"{python} is not a Python interpreter that runs here. Check --python.") from error
        self.wrapper = self._bubblewrap(prefixes, hidden) if sealed else None
        with tempfile.TemporaryDirectory() as folder:
            status, output = self.run("print('ready')", Path(folder), 120)
        if status != 0:
            cause = one_line(output, 200)
            raise SetupError(f"The agent's sandbox cannot start ({cause}).\nAllow user namespaces, {_OPT_OUT}")

    def run(self, code: str, folder: Path, seconds: float) -> tuple[int | None, str]:
        """The exit status, or None if the time ran out, and what the code printed. Nothing of it is left running."""
        replace_file(folder / "script.py", code.encode(errors="replace"))
        # Bubblewrap gets this too, since its own environment can be read from inside.
        environment = {"PATH": "/usr/bin:/bin", "PYTHONPATH": os.pathsep.join(self.packages), "PYTHONUTF8": "1"}
        environment |= dict.fromkeys(("PYTHONUNBUFFERED", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        launch, limits = [self.python, "-c", _LAUNCH], [0, self.memory, FILE_BYTES]
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
            if self.wrapper is None:
                arguments, home = [*launch, str(folder), *map(str, limits)], scratch
            else:
                mounts = ["--bind", scratch, "/tmp", *self.wrapper[1:], "--bind", str(folder), "/workspace"]
                inner = [*launch, "/workspace", *map(str, [*limits, PROCESSES])]
                arguments, home = [self.wrapper[0], *mounts, "--remount-ro", "/", "--chdir", "/", *inner], "/tmp"
            child = Child(arguments, environment | {"HOME": home, "TMPDIR": home})
            try:
                in_time = child.wait(seconds)
                return child.process.returncode if in_time else None, child.output().decode(errors="replace")
            finally:
                child.stop()

    def _bubblewrap(self, prefixes: list[str], hidden: Iterable[Path]) -> list[str]:
        program = shutil.which("bwrap")
        if program is None:
            raise SetupError(f"The agent needs a sandbox. Install bubblewrap (apt install bubblewrap), {_OPT_OUT}")
        # Not whole prefixes: /usr, or a project that is its own virtual environment, may hold data and keys.
        own = [os.path.join(prefix, name) for prefix in prefixes for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
        paths = [*_SYSTEM, *own, *_link_folders(self.python), *self.packages]
        shown = [path for path in dict.fromkeys(paths) if os.path.exists(path)]
        shown = [path for path in shown if not any(Path(other) in Path(path).parents for other in shown)]
        arguments = [program, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]
        arguments += ["--cap-drop", "ALL", "--proc", "/proc", "--remount-ro", "/proc"]
        arguments += ["--dev", "/dev", "--remount-ro", "/dev"]
        # This package can generate the starter set's parts, which are not the model's to use.
        secrets = [Path(path).resolve() for path in (*hidden, *(Path(p, "edithero_data") for p in self.packages))]
        secrets = [path for path in set(secrets) if path.is_dir() and not set(path.parents).intersection(secrets)]
        for path in shown:
            arguments += ["--ro-bind", path, path]
            real = Path(path).resolve()
            for secret in (secret for secret in secrets if secret.is_relative_to(real)):
                inside = str(path / secret.relative_to(real))
                arguments += ["--tmpfs", inside, "--remount-ro", inside]
        return arguments


def replace_file(path: Path, data: bytes) -> None:
    """Write in the model's folder, never through a link or a pipe that its code left there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    with open(path, "xb") as file:
        file.write(data)


def _link_folders(path: str) -> list[str]:
    """The folder of each link on the way from a virtual environment's interpreter to the real one."""
    folders = []
    while os.path.islink(path):
        path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
        folders.append(os.path.dirname(path))
    return folders
