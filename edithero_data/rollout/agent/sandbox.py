"""Runs the model's code in bubblewrap, where it sees only an interpreter and its own folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edithero_data.core.cache import cache_folder
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.storage.schema import MANIFEST
from edithero_data.rollout.agent.quotas import THREADS, Quotas
from edithero_data.rollout.faults import SetupError, one_line
from edithero_data.rollout.process.child import Child

FILE_BYTES = 256 << 20
_SYSTEM = ("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/etc/alternatives")
_OPT_OUT = "or pass --no-sandbox to run the model's code with all your access."
# Ubuntu, from 24.04 on, lets an ordinary user make user namespaces only under an AppArmor profile that allows it.
_APPARMOR_SIGNS = ("RTM_NEWADDR", "setting up uid map: Permission denied")
_APPARMOR_REMEDY = (
    "AppArmor stops bubblewrap here. Load its profile with `sudo apt install apparmor-profiles && "
    "sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`"
)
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


class Execution(NamedTuple):
    status: int | None  # None if it was stopped
    output: str
    stopped: str | None = None  # the limit that it went past


def answer_folders(dataset: Dataset) -> tuple[Path, Path]:
    """Where the true states can be read: the dataset and the cache."""
    # A Hub dataset's files are links into the `blobs` folder two levels up.
    return dataset.folder or dataset.location.fetch(MANIFEST).parents[2], cache_folder()


class Sandbox:
    """`hidden` folders stay out of sight even if they lie among the interpreter's. Unless `sealed`, none does."""

    def __init__(self, python: str | None, memory_gb: float, hidden: Iterable[Path], sealed: bool) -> None:
        self.memory = int(memory_gb * 2**30)
        try:
            found = subprocess.run([python or sys.executable, "-E", "-c", _DESCRIBE], capture_output=True, check=True)
            self.python, prefixes, self.packages, libraries = json.loads(found.stdout)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise SetupError(f"{python} is not a Python interpreter that runs here. Check --python.") from error
        self.libraries = ", ".join(libraries) or "the standard library"
        self.interrupted = threading.Event()  # set it from another thread to stop the running script
        self.wrapper = self._bubblewrap(prefixes, hidden) if sealed else None
        with tempfile.TemporaryDirectory() as folder:
            status, output, _ = self.run("print('ready')", Path(folder), 120)
        if status != 0:
            remedy = _APPARMOR_REMEDY if any(sign in output for sign in _APPARMOR_SIGNS) else "Allow user namespaces"
            raise SetupError(f"The agent's sandbox cannot start ({one_line(output, 200)}).\n{remedy}, {_OPT_OUT}")

    def run(self, code: str, folder: Path, seconds: float) -> Execution:
        """Run a script in a folder. Nothing of it is left running, and the folder ends within its quota."""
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
                # The kernel's limit on processes counts threads, of which Blender starts one for each core.
                inner = [*launch, "/workspace", *map(str, [*limits, THREADS])]
                arguments, home = [self.wrapper[0], *mounts, "--remount-ro", "/", "--chdir", "/", *inner], "/tmp"
            child = Child(arguments, environment | {"HOME": home, "TMPDIR": home})
            quotas = Quotas(child.process.pid, folder, Path(scratch))
            try:
                in_time = child.wait(seconds, until=lambda: self.interrupted.is_set() or quotas.exceeded())
                status = child.process.poll()
                if status is None:  # at once, since it may be filling the disk or the process table
                    os.killpg(child.process.pid, signal.SIGSTOP if self.wrapper is None else signal.SIGKILL)
                output = child.output().decode(errors="replace")
            finally:
                child.stop()
            stopped = quotas.settle()
            if status is None and not stopped:
                stopped = "it was interrupted" if in_time else f"it ran for {seconds:.0f} s"
            return Execution(None if stopped else status, output, stopped)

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
