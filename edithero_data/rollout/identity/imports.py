"""Finds the user's own Python files that a script or a module imports, without running any of them.

This also runs as a script in a method's own interpreter, which alone knows what is installed there. So it keeps to the
standard library of Python 3.7.
"""

from __future__ import annotations

import ast
import json
import os
import sys
import sysconfig
import warnings
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_OURS = "edithero_data"  # a run must resume after an upgrade
_IMPORTERS = ("import_module", "__import__", "attach", "attach_stub")
_STARTERS = (b"subprocess", b"os.system", b"os.exec", b"runpy", b"spec_from_file_location")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def is_library(path: Path) -> bool:
    return str(path).startswith(_STANDARD) or not _LIBRARY_FOLDERS.isdisjoint(path.parts)


class ImportWalk:
    """Follows imports from the entry points. Installed libraries are left out, unless an entry point lies in one."""

    def __init__(self, search: list[str]) -> None:
        self.search = list(search)
        self.files: dict[Path, None] = {}
        self.strings: set[str] = set()  # short string constants, some of which name configs and checkpoints
        self._entered: set[str] = set()
        self._waiting: list[tuple[Path, str]] = []  # a file, and the package that its relative imports start from

    def script(self, path: Path) -> None:
        self.search.insert(0, str(path.resolve().parent))
        self._waiting.append((path, ""))
        self._drain()

    def module(self, name: str) -> None:
        self.enter(name)
        self.imported(name)

    def enter(self, name: str) -> None:
        """Count this module's package as the user's, even if it is installed."""
        self._entered.add(name.partition(".")[0])

    def imported(self, name: str) -> None:
        self._import(name)
        self._drain()

    def loaded(self, name: str, path: Path, package: str) -> None:
        """A module that is already imported, perhaps from outside the search path."""
        if self._wanted(name, path):
            self._waiting.append((path, package))
            self._drain()

    def _wanted(self, name: str, path: Path) -> bool:
        top = name.partition(".")[0]
        return top != _OURS and (top in self._entered or not is_library(path))

    def _drain(self) -> None:
        while self._waiting:
            path, package = self._waiting.pop()
            if path not in self.files:
                self.files[path] = None
                self._read(path, package)

    def _import(self, name: str) -> None:
        """Queue a module, and the packages on the way to it."""
        pieces, folders = name.split("."), self.search
        if pieces[0] in ("", _OURS):
            return
        for depth in range(1, len(pieces) + 1):
            spec = PathFinder.find_spec(pieces[depth - 1], folders)
            if depth == 1 and (spec is None or spec.origin is None):
                spec = _hooked(pieces[0]) or spec
            if spec is None:
                return
            folders = list(spec.submodule_search_locations or ())
            if spec.origin and spec.has_location:
                if not self._wanted(name, Path(spec.origin)):
                    return
                package = pieces[:depth] if folders else pieces[: depth - 1]
                self._waiting.append((Path(os.path.abspath(spec.origin)), ".".join(package)))

    def _read(self, path: Path, package: str) -> None:
        try:
            source = b"" if path.suffix in (".so", ".pyd") else path.read_bytes()
        except OSError:
            return
        modules, strings, computed = _outline(source, package)
        self.strings |= strings
        if b"sys.path" in source:
            self._extend_search(path, strings)
        if any(word in source for word in _STARTERS):
            self._started_scripts(path, strings)
        for name in modules:
            self._import(name)
        if computed:
            self._import_unnamed(path, package, strings)

    def _extend_search(self, path: Path, strings: set[str]) -> None:
        """The file adds to `sys.path`, most likely a folder that it spells out or one above itself."""
        bases = [*list(path.resolve().parents)[:3], Path.cwd()]
        for base in bases:
            for folder in (os.path.normpath(os.path.join(base, text)) for text in ["", *sorted(strings)]):
                if folder not in self.search and os.path.isdir(folder):
                    self.search.append(folder)

    def _started_scripts(self, path: Path, strings: set[str]) -> None:
        """The file starts other programs, as a wrapper does: take every script that it mentions."""
        for word in sorted({word for text in strings for word in text.split() if word.endswith((".py", ".sh"))}):
            for script in (path.parent / word.lstrip("/"), Path(os.path.abspath(word))):
                if os.path.isfile(script):
                    self.search.append(str(script.parent))
                    self._waiting.append((Path(os.path.normpath(script)), ""))

    def _import_unnamed(self, path: Path, package: str, strings: set[str]) -> None:
        """The file imports by a computed name: take every module that it mentions, and its neighbours in a package."""
        for text in sorted(strings):
            name = package + text if text.startswith(".") else text
            if all(piece.isidentifier() for piece in name.split(".")):
                self._import(name)
        if package:
            for neighbour in sorted(
                [*path.parent.glob("*.py"), *(f.parent for f in path.parent.glob("*/__init__.py"))]
            ):
                if neighbour.stem != "__init__":
                    self._import(f"{package}.{neighbour.stem}")


@lru_cache(256)
def _outline(source: bytes, package: str) -> tuple[list[str], set[str], bool]:
    """The modules that a file imports, its short strings, and whether it also imports by a computed name."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of old escape sequences
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        nodes = []
    modules, computed = [], False
    for node in nodes:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            # Each name may be a submodule.
            modules += [".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names]
        elif isinstance(node, ast.Call):
            computed |= getattr(node.func, "attr", getattr(node.func, "id", "")) in _IMPORTERS
    return modules, {text for text in map(_text, nodes) if text}, computed


def _text(node: ast.AST) -> str | None:
    value = getattr(node, "value", getattr(node, "s", None)) if type(node).__name__ in ("Constant", "Str") else None
    return value if isinstance(value, str) and len(value) < 256 and value.isprintable() else None


def _hooked(name: str) -> ModuleSpec | None:
    """A package that is installed in editable mode may be known only to an import hook."""
    for finder in sys.meta_path:
        if "editable" in str(getattr(finder, "__module__", "")).lower():
            spec = finder.find_spec(name, None)
            if spec is not None:
                return spec
    return None


def follow(kind: str, target: str, search: list[str]) -> ImportWalk:
    """`kind` is "script" or "module"; a module is run as by `python -m`."""
    walk = ImportWalk(search)
    if kind == "script":
        walk.script(Path(os.path.abspath(target)))
    else:
        walk.search.insert(0, os.getcwd())
        walk.module(f"{target}.__main__")
    return walk


if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    found = follow(sys.argv[1], sys.argv[2], [os.path.abspath(folder) for folder in sys.path if folder != here])
    print(json.dumps({"files": list(map(str, found.files)), "strings": sorted(found.strings)}))
