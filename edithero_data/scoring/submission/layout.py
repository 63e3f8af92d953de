"""Finds each chain's files in a submission, however users lay it out."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.fingerprints import fingerprint
from edithero_data.mesh import MESH_SUFFIXES
from edithero_data.mesh.convert import MeshTypeError
from edithero_data.scoring.submission.files import OutputFile, OutputObject
from edithero_data.scoring.submission.objects import Meshes, by_turn
from edithero_data.scoring.submission.run_record import RunRecord, parse_run
from edithero_data.scoring.submission.trees import Folder, Tree, open_tree

Source = PathLike | Mapping[str, PathLike | Meshes]

_TURN = re.compile(rf"turn[_\- ]?([0-9]{{1,6}})({'|'.join(map(re.escape, MESH_SUFFIXES))})", re.IGNORECASE)


@dataclass(frozen=True)
class ChainFiles:
    tree: Tree
    names: dict[int, str]  # turn -> path in the tree
    meshes: dict[int, OutputObject] = field(default_factory=dict)  # the turns that were handed over in Python
    listed: bool = False  # its turns were given one by one, and need not share a folder

    def open(self, turn: int) -> OutputFile | OutputObject:
        return self.meshes.get(turn) or OutputFile(self.tree, self.names[turn])

    def largest(self) -> int:
        """The size of its largest file, in bytes."""
        return max((self.tree.size(name) for turn, name in self.names.items() if turn not in self.meshes), default=0)

    def outline(self) -> object:
        """Tells its content from another submission's, wherever it is kept, without reading all of it."""
        if self.listed:
            return [self.open(turn).digest for turn in sorted(self.names)]
        return [self.tree.outline(folder) for folder in sorted(set(map(posixpath.dirname, self.names.values())))]


@dataclass(frozen=True)
class Submission:
    path: str | None  # its root; None if its chains were named one by one and share none
    chains: dict[str, ChainFiles]
    run: RunRecord | None = None
    unmatched: list[str] = field(default_factory=list)  # folders with turn files that are no chain's
    warnings: list[str] = field(default_factory=list)

    def outline(self, ids: Iterable[str]) -> str:
        return fingerprint({id: self.chains[id].outline() for id in sorted(ids) if id in self.chains})


def open_submission(source: Source, ids: Collection[str], selected: Collection[str] | None = None) -> Submission:
    """`source` is a folder, a zip, or each chain's folder or meshes by id. `ids` are all the dataset's chains."""
    if isinstance(source, Mapping):
        return _open_mapping(source)
    if not isinstance(source, str | os.PathLike):
        raise MeshTypeError(
            "A submission is a folder, a zip, a run, or a mapping from chain id to a folder or a list of meshes, and "
            f"not {type(source).__name__}."
        )
    given = Path(os.path.abspath(Path(source).expanduser()))
    tree = open_tree(given)
    names, escapes = tree.names()
    folders = _turn_folders(names)
    known = _Ids(ids)
    # The path's own last pieces count too, so that one chain's or one family's folder can be named.
    base = given.parts if isinstance(tree, Folder) else ()
    matches = {folder: match for folder in folders if (match := known.match((*base, *filter(None, folder.split("/")))))}
    if not matches:
        run = _find_run(tree, names, "")
        if run and not folders and not set(run.get("chains") or ()).isdisjoint(ids):
            return Submission(str(given), {}, run)  # a real run, in which every chain failed at once
        found = f"Found {names[0]}" if names else "It has no files"
        found = f"{escapes[0]} is a link that leads outside it" if escapes else found
        raise EditHeroError(
            f"{source} matches no chain of the dataset. {found}.\n"
            f"Expected <submission>/<chain id>/turnNN.glb, such as {min(ids, default='G/wagon_s0')}/turn01.glb."
        )
    roots = sorted({root for _, root in matches.values()}, key=lambda root: (len(root), root))
    if len(roots) > 1 and len(roots[0]) == len(roots[1]):
        raise EditHeroError(f"{source} holds several submissions, such as {roots[0][-1]} and {roots[1][-1]}. Name one.")
    root, above = roots[0], len(base) - len(roots[0])
    files: dict[str, list[str]] = defaultdict(list)
    for folder, (id, its_root) in matches.items():
        if its_root == root and (selected is None or id in selected):
            files[id] += folders[folder]
    if above > 0:
        tree, prefix, run = _widen(given, above)
    else:
        prefix, run = "", _find_run(tree, names, "/".join(root[len(base) :]))
    return Submission(
        str(Path(*root) if above > 0 else given),
        {id: _chain_files(tree, [posixpath.join(prefix, name) for name in files[id]]) for id in files},
        run,
        [folder or "." for folder in folders if folder not in matches or matches[folder][1] != root],
        [f"{name} is a link that leads outside the submission, and was not followed" for name in escapes],
    )


class _Ids:
    """Matches the end of a path to a chain id, in any letter case and with `_` for a slash."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.spellings = defaultdict(list)
        for id in ids:
            self.spellings[id.replace("/", "_").casefold()].append(id)

    def match(self, pieces: tuple[str, ...]) -> tuple[str, tuple[str, ...]] | None:
        """The id, and the pieces before it."""
        for start in range(len(pieces)):
            tail = "_".join(pieces[start:])
            ids = self.spellings.get(tail.casefold(), [])
            ids = ids if len(ids) < 2 else [id for id in ids if id.replace("/", "_") == tail]
            if len(ids) == 1:
                return ids[0], pieces[:start]
        return None


def _open_mapping(folders: Mapping[str, PathLike | Meshes]) -> Submission:
    chains, runs = {}, []
    roots: set[str | None] = set()
    for id, folder in folders.items():
        if not isinstance(folder, str | os.PathLike):
            chains[id] = ChainFiles(Folder(Path(Path.cwd().anchor)), *by_turn(id, folder), listed=True)
            roots.add(None)
            continue
        given = Path(os.path.abspath(Path(folder).expanduser()))
        if not given.is_dir():
            if given.exists():
                raise EditHeroError(f"{folder} is not a folder. Give the folder that holds turn01.glb of {id}.")
            continue  # the method wrote nothing for this chain
        match = _Ids([id]).match(given.parts)
        above = len(given.parts) - len(match[1]) if match else 0
        tree, prefix, run = _widen(given, above)
        chains[id] = _chain_files(tree, _turn_folders(tree.names(prefix)[0]).get(prefix, []))
        roots.add(str(given.parents[above - 1]) if match else None)
        if run not in runs:
            runs.append(run)
    if not any(runs) and not any(files.listed or files.names for files in chains.values()):
        first = next(iter(folders.values()), "<folder>")
        raise EditHeroError(f"None of the folders holds a turn. Expected files such as {first}/turn01.glb.")
    if len(runs) > 1:
        raise EditHeroError("These folders come from runs whose run.json files differ. Score each run by itself.")
    return Submission(roots.pop() if len(roots) == 1 else None, chains, runs[0] if runs else None)


def _widen(folder: Path, levels: int) -> tuple[Tree, str, RunRecord | None]:
    """The tree, the folder's path in it, and the run. A run.json `levels` up marks the submission's real root."""
    root = folder.parents[levels - 1] if levels else folder
    run = parse_run((root / "run.json").read_bytes(), str(root / "run.json")) if (root / "run.json").is_file() else None
    if run is None or not levels or not folder.resolve().is_relative_to(root.resolve()):
        return Folder(folder.resolve()), "", run
    return Folder(root.resolve()), folder.relative_to(root).as_posix(), run


def _find_run(tree: Tree, names: list[str], root: str) -> RunRecord | None:
    by_case = {name.lower(): name for name in names if name.lower().endswith("run.json")}
    name = by_case.get(posixpath.join(root, "run.json").lower()) or by_case.get("run.json")
    return None if name is None else parse_run(bytes(tree.read(name)), str(tree.path / name))


def _turn_folders(names: list[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for name in names:
        folder, _, file = name.rpartition("/")
        if _TURN.fullmatch(file):
            folders[folder].append(name)
    return folders


def _chain_files(tree: Tree, names: list[str]) -> ChainFiles:
    by_turn: dict[int, str] = {}
    for name in names:
        match = _TURN.fullmatch(posixpath.basename(name))
        assert match
        turn = int(match[1])
        if turn and turn in by_turn:
            raise EditHeroError(f"Two files for one turn in {tree.path}: {by_turn[turn]} and {name}. Remove one.")
        by_turn[turn] = name
    return ChainFiles(tree, by_turn)
