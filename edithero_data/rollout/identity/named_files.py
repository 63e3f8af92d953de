"""The configs and checkpoints that a command line, a script or a bound value names."""

import os
import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

from edithero_data.rollout.identity.hashes import Identity

WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".onnx", ".gguf")
CONFIGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")
KNOWN = (*WEIGHTS, *CONFIGS, ".json", ".npz", ".npy", ".pkl")
_MODEL_FILES = ("config.json", "pipeline.json", "model_index.json")  # one of these marks a model's folder
_MOST_WEIGHTS = 64  # a folder with more is a dataset or a cache
_MOST_ENTRIES = 5000
_MOST_TEXT = 1 << 20  # bytes


def add_named(identity: Identity, path: Path) -> None:
    """A path that the user handed to the method."""
    if os.path.isdir(path):
        identity.add_files(_checkpoint_files(path), code=False)
    elif os.path.isfile(path) and path.suffix != ".log" and os.path.getsize(path):
        identity.add_files([path], code=path.suffix in (*WEIGHTS, *CONFIGS))
        if path.suffix in (*CONFIGS, ".json"):
            add_mentioned(identity, path_words(read_text(path)), [path.parent])


def add_mentioned(identity: Identity, words: Iterable[str], folders: Iterable[Path] = ()) -> None:
    """Words that may be paths, from the current folder or from one of `folders`. Only the likely ones count."""
    bases = {os.getcwd(), *map(str, folders)}
    for word in words:
        for path in {os.path.join(base, os.path.expanduser(word)) for base in bases}:
            if word.endswith(KNOWN):
                identity.add_files([Path(os.path.normpath(path))] if os.path.isfile(path) else [], code=False)
            elif os.path.isdir(path) and any(os.path.isfile(os.path.join(path, name)) for name in _MODEL_FILES):
                identity.add_files(_checkpoint_files(Path(os.path.normpath(path))), code=False)


def absolute(word: str, base: Path) -> Path:
    return Path(os.path.normpath(base / os.path.expanduser(word)))


def path_words(text: str) -> list[str]:
    return re.findall(r"[\w./~+@-]+", text)


def read_text(path: Path) -> str:
    """The start of a file, or nothing if it is binary or unreadable."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_TEXT)
    except OSError:
        return ""
    return "" if b"\0" in data else data.decode(errors="replace")


def _checkpoint_files(folder: Path) -> list[Path]:
    """The weights in a folder and its subfolders, with their configs. The current folder is no checkpoint."""
    if Path.cwd().is_relative_to(folder):
        return []
    files = list(islice(chain(folder.glob("*"), folder.glob("*/*")), _MOST_ENTRIES))
    weights = [file for file in files if file.suffix in WEIGHTS]
    configs = [file for file in files if file.suffix in CONFIGS or file.name in _MODEL_FILES]
    return [file for file in weights + configs if os.path.isfile(file)] if 0 < len(weights) <= _MOST_WEIGHTS else []
