"""Imports the release one chain at a time, so that an interrupted import resumes and a bad chain costs only itself."""

import json
from collections import Counter
from dataclasses import dataclass, replace

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, read_json, write_bytes, write_json
from edithero_data.core.hub import HubError
from edithero_data.core.parallel import track
from edithero_data.dataset.bare_names import install_metric
from edithero_data.dataset.licenses import is_non_commercial
from edithero_data.dataset.reader import Dataset, Names, as_names
from edithero_data.dataset.records import Part
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.sources.official.archives import DamagedArchive
from edithero_data.sources.official.convert import PartIds, convert_chain
from edithero_data.sources.official.parts import PartLibrary, object_of
from edithero_data.sources.official.release import Json, Release
from edithero_data.sources.official.stores import open_store
from edithero_data.sources.official.tree import FileTree

_SEEN = ".imported.json"  # each stored chain's fingerprint, so that a rerun reads only what changed


@dataclass(frozen=True)
class ImportSummary:
    dataset: Dataset
    chains: list[str]  # the selected chains that the dataset now holds
    unchanged: list[str]  # those of them that it held already
    failures: dict[str, str]  # chain id, or library file: why it was not imported
    states_checked: int  # against checks.json
    states_not_checked: int
    geometry_mismatches: list[str]
    texture_mismatches: list[str]
    warnings: list[str]

    @property
    def ok(self) -> bool:
        """Texture mismatches do not count: those hashes vary with the image libraries that made them."""
        return not self.failures and not self.geometry_mismatches

    def __str__(self) -> str:
        dataset = self.dataset
        edits = sum(len(dataset.listing(id).turns) for id in self.chains)
        already = f" ({len(self.unchanged):,} were there already)" if self.unchanged else ""
        licenses = Counter(dataset.listing(id).license or "unknown" for id in self.chains)
        splits = Counter(dataset.parts.index["split"].to_pylist())
        rendered = sum(bool(dataset.renderers(id)) for id in self.chains)
        checks = []
        if self.states_checked:
            found = f"{len(self.geometry_mismatches):,} geometry and {len(self.texture_mismatches):,} texture"
            checks.append(f"{self.states_checked:,} states checked, {found} mismatches")
        if self.states_not_checked:
            checks.append(f"{self.states_not_checked:,} states not checked, for lack of it")
        lines = [
            f"Imported {len(self.chains):,} chains with {edits:,} edits into {dataset.location.name}{already}.",
            f"Renders: {rendered:,} of these chains have the authors' pictures.",
            f"checks.json: {'; '.join(checks)}.",
            f"Licences: {'; '.join(f'{name} ({count:,})' for name, count in licenses.most_common())}.",
        ]
        if restricted := sum(count for name, count in licenses.items() if is_non_commercial(name)):
            lines.append(
                f"Non-commercial use only: {restricted:,} of these chains. --license commercial leaves them out."
            )
        lines.append(f"Parts: {splits['test']:,} in test, {splits['train']:,} in train.")
        if splits["train"] * 10 < splits["test"]:
            lines.append(
                "The release's parts belong to test chains, so train is (nearly) empty. Add some with --library."
            )
        return "\n".join(lines)


def import_release(
    source: PathLike,
    out: PathLike = "edithero",
    *,
    revision: str | None = None,
    chains: Names = None,
    family: Names = None,
    license: Names = None,
    library: PathLike | None = None,
    library_license: str | None = None,
) -> ImportSummary:
    """Import the authors' release from a Hub id or a folder, packed or extracted, adding to what `out` holds.

    Args:
        source: A Hub id, or the folder above the release's `data/`.
        out: The dataset to write, or to add chains to.
        revision: A branch, tag or commit of a Hub dataset.
        chains: Only these chain ids.
        family: Only these families, by letter or name.
        license: Only these licence classes, or "commercial".
        library: A further folder or Hub id of `<object>/<part>.glb` files to add.
        library_license: The licence of that library's parts.

    Returns:
        A summary. A chain that cannot be imported is in its `failures`; it is an error only if none can.

    Example:
        >>> summary = import_release("AlayaLab/EditHero", chains="A/1a3267df_s0")
        >>> summary.dataset["A/1a3267df_s0"].turns[0].instruction
    """
    release = Release(open_store(source, revision))
    selection = [as_names(names) for names in (chains, family, license)]
    ids = release.select(*selection)
    own = PartLibrary(release)
    extra = None if library is None else PartLibrary(release, FileTree(open_store(library)), library_license)
    if extra is None and library_license is not None:
        raise EditHeroError("--library-license describes a --library. Name one, or drop it.")
    if extra is not None and not extra.folders():
        raise EditHeroError(f"The library {library} holds no <object>/<part>.glb files.")

    prints = {id: release.fingerprint(id) for id in ids}
    writer = DatasetWriter(out, "official", job=prints, replace=True)
    base, seen_file = writer.existing(), writer.folder / _SEEN
    seen = read_json(seen_file) if base is not None and seen_file.exists() else {}
    unchanged = [id for id in ids if base is not None and id in base and seen.get(id) == prints[id]]
    failures = _stage_chains(own, writer, sorted(set(ids) - set(unchanged)))
    done = [id for id in ids if id not in failures]
    if not done:
        listed = "\n".join(f"{id}: {cause}" for id, cause in list(failures.items())[:10])
        raise EditHeroError(f"None of the {len(ids):,} selected chains could be imported.\n{listed}")
    for name, data in release.credit_files.items():
        write_bytes(writer.folder / name, data)
    store = release.store
    # The card is published, so it does not get a local path.
    dataset = writer.commit({"release": store.name if store.revision else None, "revision": store.revision})
    write_json(seen_file, seen | {id: prints[id] for id in done})

    whole = len(ids) == len(release.entries)
    if whole or extra is not None:
        dataset = _add_libraries(dataset, own, whole, extra, failures)
    install_metric(dataset)
    return _summary(dataset, release, done, unchanged, failures, extra is not None)


def _stage_chains(library: PartLibrary, writer: DatasetWriter, ids: list[str]) -> dict[str, str]:
    failures, base = {}, writer.existing()
    known: PartIds = {}
    for id in track([id for id in ids if not writer.has(id)], "Importing chains"):
        try:
            found = convert_chain(library, id, known)
            if base is not None and id in base and base.listing(id).hash != found.chain.hash:
                raise EditHeroError("it differs from the one imported earlier. Import into another folder.")
            writer.stage(id, found.chain, found.parts, found.renders)
        except HubError:
            raise
        except EditHeroError as error:
            failures[id] = str(error)
        else:
            known |= found.part_ids
            del found  # or two chains would be in memory while the next is read
    return failures


def _add_libraries(
    dataset: Dataset, own: PartLibrary, whole: bool, extra: PartLibrary | None, failures: dict[str, str]
) -> Dataset:
    """Add a further library and, if the `whole` release was asked for, its objects that no chain brought in."""
    release = own.release
    stored = dataset.parts.index.select(["kind", "sources"]).to_pylist()
    present = {source for part in stored if part["kind"] == "library" for source in part["sources"]}
    released = own.folders()
    jobs = [(own, folder) for folder in released if whole and object_of(folder) not in present]
    if extra is not None:
        jobs += [(extra, folder) for folder in extra.folders()]
    if not jobs:
        return dataset
    # Unless every chain of the benchmark has said what it draws on, any released object may be an answer.
    held = set(map(release.host, release.entries))
    if not _sources_known(dataset, release):
        held |= set(map(object_of, released))
    job = None if extra is None else [extra.tree.store.name, extra.tree.store.revision, extra.license]
    writer = DatasetWriter(dataset.location.name, "official", job=["parts", release.store.revision, whole, job])
    for library, folder in track(jobs, "Importing parts"):
        key = f"{int(library is extra)}/{folder}"
        try:
            if not writer.has(key):
                parts, problems = library.read(folder)
                failures.update(problems)
                # An object with a bad part is read again on resuming, so that the failure is not forgotten.
                writer.stage(f"{key}/some" if problems else key, parts=_new(dataset, list(parts.values())))
        except DamagedArchive as error:
            failures[folder] = str(error)
    for archive in (archive for library in (own, extra) if library is not None for archive in library.archives):
        try:
            archive.check()
        except DamagedArchive as error:
            failures[archive.path] = str(error)
    return writer.commit({"test_sources": sorted(held)})


def _new(dataset: Dataset, parts: list[Part]) -> list[Part]:
    """Stored parts keep their thumbnails, so that none is drawn twice."""
    return [replace(p, thumbnail=dataset.parts[p.id].thumbnail) if p.id in dataset.parts else p for p in parts]


def _details(dataset: Dataset, id: str) -> Json:
    details: Json = json.loads(dataset.listing(id).details or "{}")
    return details


def _sources_known(dataset: Dataset, release: Release) -> bool:
    return all(id in dataset and _details(dataset, id)["sources_known"] for id in release.entries)


def _summary(
    dataset: Dataset, release: Release, ids: list[str], unchanged: list[str], failures: dict[str, str], library: bool
) -> ImportSummary:
    details = {id: _details(dataset, id) for id in ids}
    warnings = [f"{id}: {warning}" for id, found in details.items() for warning in found["warnings"]]
    if derived := sum(found["regions"] != "masks.json" for found in details.values()):
        warnings.append(f"{derived:,} chains have no masks.json, so their edit regions are the nodes that changed.")
    if library and not _sources_known(dataset, release):
        warnings.append(
            "Some of the benchmark's chains, or their recipes, are not in this dataset. All released objects are kept "
            "out of train, but a look-alike of their parts in another object is found only in a full import."
        )
    checks = {id: found["checks"] for id, found in details.items()}
    checked, unchecked = (sum(found[key] for found in checks.values()) for key in ("checked", "unchecked"))
    geometry, texture = ([f"{id}, {text}" for id in ids for text in checks[id][key]] for key in ("geometry", "texture"))
    return ImportSummary(dataset, ids, unchanged, failures, checked, unchecked, geometry, texture, warnings)
