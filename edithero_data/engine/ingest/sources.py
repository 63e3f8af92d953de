"""Where models come from: files, folders that each hold one object's parts, or the train parts of a dataset."""

import logging
import posixpath
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import xxhash

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.files import read_json
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.storage.schema import MANIFEST
from edithero_data.engine.ingest.captions import CAPTION_FILES, caption_of
from edithero_data.engine.ingest.index import IndexRow, with_index
from edithero_data.mesh import MESH_SUFFIXES, Mesh, parse_mesh
from edithero_data.mesh.files import read_limited

log = logging.getLogger(__name__)

SideFiles = dict[str, str | None]  # digests by path from the models' folder; None for a file that is missing


@dataclass(frozen=True)
class ModelSource:
    """One model, before it is read."""

    row: IndexRow
    parts: dict[str, str | None] = field(default_factory=dict)  # if it comes in parts: their files or ids, and captions
    caption: str | None = None  # of an object that comes in parts


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    index: Path | None = None

    def sources(self) -> list[ModelSource]:
        """Every model under the folder, and any that the index lists but the folder lacks, sorted by path."""
        if not self.path.is_dir():
            raise EditHeroError(f"{self.path} is not a folder. Give the folder that holds your models.")
        paths = [path.relative_to(self.path) for path in self.path.rglob("*")]
        names = sorted(p.as_posix() for p in paths if not any(part.startswith((".", "__MACOSX")) for part in p.parts))
        files = [name for name in names if name.lower().endswith(MESH_SUFFIXES)]
        if not files:
            raise EditHeroError(f"{self.path} holds no models. Add files ending in {', '.join(MESH_SUFFIXES)}.")
        objects = self._objects(files, [name for name in names if posixpath.basename(name) in CAPTION_FILES])
        loose = [file for file in files if posixpath.dirname(file) not in objects]
        index = self.index or (self.path / "index.csv" if (self.path / "index.csv").is_file() else None)
        return [ModelSource(row, *objects.get(row.file, ())) for row in with_index([*loose, *objects], index)]

    def digest(self, source: ModelSource) -> str | None:
        """Identifies a model's own files and captions. Its side files are known only once it is read."""
        if source.parts:
            return fingerprint(source.parts, source.caption, [self.file_digest(file) for file in source.parts])
        return self.file_digest(source.row.file)

    def file_digest(self, file: str) -> str | None:
        try:
            return xxhash.xxh3_128_hexdigest(read_limited(self.path / file))
        except (OSError, MeshError):
            return None  # reading it as a model gives the reason

    def read(self, source: ModelSource, side_files: SideFiles) -> Mesh:
        """An object has one node for each part, named as in `source.parts`. `side_files` gets those it asks for."""
        if not source.parts:
            return self._read(source.row.file, side_files)
        return Mesh(tuple(self._read(file, side_files).merged(file) for file in source.parts))

    def _read(self, file: str, side_files: SideFiles) -> Mesh:
        def beside(name: str) -> memoryview:
            side = posixpath.join(posixpath.dirname(file), name)
            side_files[side] = self.file_digest(side)
            return read_limited(self.path / side)

        mesh = parse_mesh(read_limited(self.path / file), posixpath.basename(file), beside)
        if mesh.warnings:
            log.warning("%s: %s", file, mesh.warnings[0])
        return mesh

    def _objects(
        self, files: list[str], caption_files: list[str]
    ) -> dict[str, tuple[dict[str, str | None], str | None]]:
        """The folders that hold one object each, with their parts' captions and the object's.

        A caption file lies in its object's folder, or anywhere above a set of such folders, which it lists by name.
        """
        folders = defaultdict(list)
        for file in files:
            folders[posixpath.dirname(file)].append(file)
        entries: dict[str, dict] = {}
        for name in caption_files:
            place, content = posixpath.dirname(name), read_json(self.path / name)
            if not isinstance(content, dict):
                raise EditHeroError(f'{self.path / name} must map each object to {{"parts": {{name: caption}}}}.')
            below = [folder for folder in folders if folder and f"{folder}/".startswith(place and f"{place}/")]
            listed = {f: entry for f in below if isinstance(entry := content.get(posixpath.basename(f)), dict)}
            if place in below and not listed:
                listed = {place: content}
            elif place not in folders:  # the folders beside them are objects too, although they have no captions
                parents = set(map(posixpath.dirname, listed))
                entries |= {f: {} for f in below if posixpath.dirname(f) in parents and f not in entries}
            if not listed:
                log.warning("%s names none of the folders of parts below it, and is ignored.", self.path / name)
            entries |= listed
        return {
            folder: ({f: caption_of(entry, PurePosixPath(f).stem) for f in folders[folder]}, caption_of(entry, None))
            for folder, entry in entries.items()
        }


@dataclass(frozen=True)
class TrainLibrary:
    """The objects that a dataset's train parts were cut from."""

    dataset: Dataset

    def sources(self) -> list[ModelSource]:
        objects = defaultdict(list)
        for row in self.dataset.parts.index.to_pylist():
            if row["kind"] == "library" and row["source"]:
                objects[row["source"]].append(row)
        sources = []
        for name, rows in sorted(objects.items()):
            if all(row["split"] == "train" for row in rows):  # a host with a part missing would have a hole
                total = sum(row["triangles"] for row in rows)
                # A built dataset may hold an object both in pieces and whole.
                pieces = [row for row in rows if 2 * row["triangles"] != total or len(rows) < 3]
                first = rows[0]
                row = IndexRow(name, None, None, first["category"], first["author"], first["license"])
                sources.append(
                    ModelSource(
                        row, {p["id"]: p["caption"] for p in sorted(pieces, key=lambda p: p["id"])}, first["category"]
                    )
                )
        if not sources:
            raise EditHeroError(
                f"{self.dataset.location.name} has no library parts in train. "
                "Add some with `edithero import SOURCE --library FOLDER`, or give a folder of models."
            )
        return sources

    def digest(self, source: ModelSource) -> str | None:
        return fingerprint(source.parts, source.caption)

    def file_digest(self, file: str) -> str | None:
        return None  # a stored part has no side files

    def read(self, source: ModelSource, side_files: SideFiles) -> Mesh:
        return Mesh(tuple(Mesh((self.dataset.parts.node(id),)).merged(id) for id in source.parts))


Models = ModelFolder | TrainLibrary


def open_models(path: Path, index: Path | None) -> Models:
    if not (path / MANIFEST).is_file():
        return ModelFolder(path, index)
    if index is not None:
        raise EditHeroError(f"{path} is a dataset, whose parts have their own labels. Leave out --index.")
    return TrainLibrary(load(path))
