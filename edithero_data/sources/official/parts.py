"""Libraries of parts laid out as `<object>/<part>.glb`: the release's own, or a separate one."""

import posixpath
import threading
from collections.abc import Callable
from functools import cached_property

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.hub import HubError
from edithero_data.dataset.records import Part
from edithero_data.engine.ingest.captions import CAPTION_FILES, caption_of
from edithero_data.mesh import Mesh, parse_mesh
from edithero_data.sources.official.archives import Archive
from edithero_data.sources.official.release import Json, Release, json_of
from edithero_data.sources.official.tree import FileTree, is_visible


def parse_glb(data: bytes, beside: Callable[[str], bytes | None]) -> Mesh:
    """Read a GLB whole or not at all: true data must not turn grey. `beside` gives the files that it names."""

    missing = []

    def resolve(path: str) -> bytes:
        if (found := beside(path)) is None:
            missing.append(path)
            raise FileNotFoundError(path)
        return found

    # trimesh writes equal arrays once. A node must not depend on which others its state holds, and checks.json
    # counts unused vertices too.
    mesh = parse_mesh(data, ".glb", resolve, verbatim=True)
    if missing:
        raise MeshError(f"the file {missing[0]} is missing")
    return mesh


class PartLibrary:
    """The parts below one folder of a tree, with the release's captions and credits."""

    def __init__(self, release: Release, tree: FileTree | None = None, license: str | None = None) -> None:
        self.release, self.license = release, license
        self.tree, self.root = (release.tree, "data/parts/") if tree is None else (tree, "")
        self._captions: dict[str, Json] | None = None
        self._lock = threading.Lock()

    @cached_property
    def archives(self) -> list[Archive]:
        tars = self.tree.tars(self.root, deep=self.tree is not self.release.tree)
        return [self.tree.archive(path, stat) for path, stat in tars.items()]

    def folders(self) -> list[str]:
        """Each object's folder, from the tree's root."""
        paths = [*self.tree.store.listing(self.root), *(name for tar in self.archives for name in tar.names())]
        wanted = (path for path in paths if path.startswith(self.root) and "/" in path and _is_part(path))
        return sorted({posixpath.dirname(path) + "/" for path in wanted})

    def read(self, folder: str) -> tuple[dict[str, Part], dict[str, str]]:
        """An object's parts by name, and by path why any had to be left out."""
        source = object_of(folder)
        labels = self.release.credit(source)
        labels["license"] = labels["license"] or self.license
        files = self.tree.take(folder, lambda name: "/" not in name and _is_part(name), self.archives)
        parts, problems = {}, {}
        for file in sorted(files):
            name = file[:-4]
            try:
                mesh = parse_glb(files.pop(file), lambda path: self.tree.read(posixpath.normpath(folder + path)))
                category, caption = self.caption(source, None), self.caption(source, name)
                parts[name] = Part.of(
                    mesh.merged(name), name=name, source=source, caption=caption, category=category, **labels
                )
            except MeshError as error:
                problems[folder + file] = f"{error}."
        return parts, problems

    def caption(self, source: str, part: str | None) -> str | None:
        """A part's brief and detailed captions, one a line; for `part=None`, the object's brief one."""
        return caption_of(self.read_captions().get(source, {}), part)

    def read_captions(self) -> dict[str, Json]:
        """By object. A bad file of the release is a warning, and one of a separate library an error."""
        with self._lock:
            if self._captions is None:
                captions: dict[str, Json] = {}
                for name in CAPTION_FILES:
                    try:
                        captions |= _captions_in(self.release.tree, f"data/captions/{name}")
                    except HubError:
                        raise
                    except EditHeroError as error:
                        self.release.warnings.append(f"{error} Its captions were left out.")
                if self.tree is not self.release.tree:
                    for name in CAPTION_FILES:
                        captions |= _captions_in(self.tree, name)
                self._captions = captions
            return self._captions


def _captions_in(tree: FileTree, path: str) -> dict[str, Json]:
    entries: dict[str, Json] = json_of(tree.read(path), f"{path} in {tree.store.name}", dict) or {}
    if not all(isinstance(entry, dict) for entry in entries.values()):
        raise EditHeroError(f'{path} in {tree.store.name} must map each object to {{"parts": {{name: caption}}}}.')
    return entries


def object_of(folder: str) -> str:
    return posixpath.basename(folder.rstrip("/"))


def _is_part(path: str) -> bool:
    return path.lower().endswith(".glb") and is_visible(path)
