"""Converts library parts and then chains into a writer's staging folder, while their tars arrive."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from edithero_data.core.errors import EditHeroError, MachineError, MeshError
from edithero_data.core.files import read_record, write_json
from edithero_data.core.hub import HubError
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.chain import is_plain_path
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.sources.official.archives import DamagedArchive
from edithero_data.sources.official.convert import PartIds, convert_chain
from edithero_data.sources.official.details import details_of
from edithero_data.sources.official.downloads import Downloads
from edithero_data.sources.official.hub_store import HubStore
from edithero_data.sources.official.parts import PartLibrary, object_of
from edithero_data.sources.official.recipes import read_recipe
from edithero_data.sources.official.release import CHAIN_KINDS, LIBRARIES, Release

log = logging.getLogger(__name__)

FEW = 16  # up to this many chains are quicker to fetch by byte range than with the tars that hold them
_DOWNLOADS = ".downloads"


@dataclass
class StagedParts:
    """What staging the release's own library found. A resumed import reads it, and so needs those tars no more."""

    ids: PartIds = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # file or tar: why it was left out
    test_sources: list[str] = field(default_factory=list)  # the objects that must stay out of train


class Staging:
    """`library` is the release's own, or None to leave out its parts and recipes."""

    def __init__(self, release: Release, library: PartLibrary | None, writer: DatasetWriter, workers: int | None):
        self.release, self.library, self.writer, self.workers = release, library, writer, workers
        self.base = writer.existing()
        self.failures: dict[str, str] = {}
        self._parts_file = writer.staging / "parts.json"
        self.parts = read_record(StagedParts, self._parts_file) if self._parts_file.exists() else None

    def add_release(self, ids: list[str], whole_tars: bool, all_parts: bool) -> None:
        """Stage these chains with the library objects that they draw on, or with every object for `all_parts`."""
        release, folder = self.release, self.writer.folder / _DOWNLOADS
        left = [id for id in ids if not self.writer.has(id)]
        steps: list[tuple[Callable[[], None], list[str]]] = []  # the work, and the tars to download for it
        if self.library is not None and self.parts is None:
            many = all_parts or (whole_tars and len(ids) > FEW)
            tars = [*release.tars("parts"), *release.tars("recipes")] if many else []
            steps.append((partial(self._add_own_parts, self.library, ids, all_parts), tars))
        for family in self._by_family(left):
            kinds = (*CHAIN_KINDS, "recipes") if self.library is not None else CHAIN_KINDS
            siblings = sum(id.partition("/")[0] == family[0].partition("/")[0] for id in release.entries)
            tars = [path for kind in kinds for path in release.tars(kind, family[0])]
            left_by_earlier_try = any((folder / path).exists() for path in release.tars("states", family[0]))
            many = left_by_earlier_try or (whole_tars and (len(family) > FEW or 3 * len(family) >= siblings))
            steps.append((partial(self._add_chains, family), tars if many else []))
        if not isinstance(release.store, HubStore):
            for work, _ in steps:
                work()
            return
        with Downloads(release.store, [tars for _, tars in steps], folder) as downloads:
            if not all(tars for _, tars in steps):
                log.info(
                    "Searching the tars on the Hub for what is needed. That takes a minute or a few for each chain."
                )
            for number, (work, _) in enumerate(steps):
                downloads.wait(number)
                work()

    def add_library(self, library: PartLibrary) -> None:
        """Stage a separate library. Its bad files are failures, since the user asked for them by name."""
        self.failures |= self._add_objects(library, library.folders(), "separate")[1]

    def _by_family(self, ids: list[str]) -> list[list[str]]:
        """The smallest families come last and first: those are converted, or downloaded, with nothing beside them."""
        families: dict[str, list[str]] = {}
        for id in ids:
            families.setdefault(id.partition("/")[0], []).append(id)
        ordered = sorted(
            families.values(), key=lambda ids: sum(s.size for s in self.release.tars("states", ids[0]).values())
        )
        return ordered[1::2] + ordered[::2][::-1]

    def _add_chains(self, ids: list[str]) -> None:
        label = f"Importing family {ids[0].partition('/')[0]}"
        for index, failure in map_jobs(self._add_chain, ids, workers=self.workers, label=label):
            if failure is not None:
                self.failures[ids[index]] = failure

    def _add_chain(self, id: str) -> str | None:
        """Why it could not be staged, if so."""
        try:
            found = convert_chain(self.release, id, self.library, self.parts.ids if self.parts else {})
            if self.base is not None and id in self.base and self.base.listing(id).hash != found.chain.hash:
                return "it differs from the one imported earlier. Import into another folder."
            self.writer.stage(id, found.chain, found.parts, found.renders)
        except (HubError, MachineError):
            raise
        except EditHeroError as error:
            return str(error)
        return None

    def _add_own_parts(self, library: PartLibrary, ids: list[str], all_parts: bool) -> None:
        release, base = self.release, self.base
        recipes = {id: read_recipe(release, id, None, []) for id in ids if is_plain_path(id)}
        drawn_on = {found for recipe in recipes.values() for found in recipe.objects()}
        released = library.folders()
        wanted = {f"{LIBRARIES[name]}{source}/" for name, source in drawn_on}
        part_ids, problems = self._add_objects(library, [f for f in released if all_parts or f in wanted], "released")

        def has_said(id: str) -> bool:
            if id in recipes:
                return recipes[id].complete
            return base is not None and id in base and details_of(base, id).sources_known

        held = {*map(release.host, release.entries), *(source for _, source in drawn_on)}
        if not all(map(has_said, release.entries)):  # then any released object may be an answer
            held.update(map(object_of, released))
        self.parts = StagedParts(part_ids, problems, sorted(held))
        write_json(self._parts_file, asdict(self.parts))

    def _add_objects(self, library: PartLibrary, folders: list[str], kind: str) -> tuple[PartIds, dict[str, str]]:
        """The ids of the objects' parts, and by path why any were left out."""

        def add(folder: str) -> tuple[dict[str, str], dict[str, str]]:
            key = f"parts/{kind}/{folder}"
            if kind == "separate" and self.writer.has(key):  # no chain links to these, so their ids are not needed
                return {}, {}
            try:
                parts, problems = library.read(folder)
                # An object with a bad part is read again on resuming, so that the problem is not forgotten.
                self.writer.stage(
                    f"{key}some" if problems else key, parts=map(self._with_stored_thumbnail, parts.values())
                )
            except (DamagedArchive, MeshError) as error:
                return {}, {folder: str(error)}
            return {name: part.id for name, part in parts.items()}, problems

        part_ids: PartIds = {}
        problems: dict[str, str] = {}
        for index, (ids, found) in map_jobs(add, folders, workers=self.workers, label="Importing parts"):
            part_ids[folders[index]] = ids
            problems |= found
        for archive in library.archives:
            try:
                archive.check()
            except DamagedArchive as error:
                problems[archive.path] = str(error)
        return part_ids, dict(sorted(problems.items()))

    def _with_stored_thumbnail(self, part: Part) -> Part:
        """So that none is drawn twice."""
        if self.base is None or part.id not in self.base.parts:
            return part
        return replace(part, thumbnail=self.base.parts[part.id].thumbnail)
