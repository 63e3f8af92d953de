"""Imports the release chain by chain, so that an interrupted import resumes and a bad chain costs only itself."""

from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, read_json, read_record, write_bytes, write_json
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import worker_count
from edithero_data.dataset.bare_names import install_metric
from edithero_data.dataset.reader import Names, as_names, load
from edithero_data.dataset.storage.location import is_hub_id
from edithero_data.dataset.storage.schema import MANIFEST
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.review.history import History
from edithero_data.sources.official.hub_store import HubStore
from edithero_data.sources.official.parts import PartLibrary
from edithero_data.sources.official.release import Release, is_official_name
from edithero_data.sources.official.staging import FEW, Staging
from edithero_data.sources.official.stores import FolderStore, Store
from edithero_data.sources.official.summary import ImportSummary, summarize
from edithero_data.sources.official.tree import FileTree

_SEEN = ".imported.json"  # fingerprints of each stored chain and of the library, so that a rerun reads only changes
_LIBRARY = "data/parts"  # its key in that file
_MOST_WORKERS = 4  # by default: each holds a chain's states, which can be hundreds of megabytes


def import_release(
    source: PathLike,
    out: PathLike = "edithero",
    *,
    revision: str | None = None,
    chains: Names = None,
    family: Names = None,
    license: Names = None,
    parts: bool | None = None,
    library: PathLike | None = None,
    library_license: str | None = None,
    workers: int | None = None,
) -> ImportSummary:
    """Import the authors' release from a Hub id or a folder, packed or extracted, adding to what `out` holds.

    Args:
        source: A Hub id, or the folder above the release's `data/`.
        out: The dataset to write, or to add chains to.
        revision: A branch, tag or commit of a Hub dataset.
        chains: Only these chain ids.
        family: Only these families, by letter or name.
        license: Only these licence classes, or "commercial".
        parts: Whether to import the release's library parts and recipes, which scoring and running do not need. By
            default they come too, except with up to 16 selected chains from the Hub.
        library: A further folder or Hub id of `<object>/<part>.glb` files to add.
        library_license: The licence of that library's parts.
        workers: Chains converted at a time. By default, one per core and at most four.

    Returns:
        A summary. A chain that cannot be imported is in its `failures`; it is an error only if none can.

    Example:
        >>> summary = import_release("AlayaLab/EditHero", chains="A/1a3267df_s0")
        >>> summary.dataset["A/1a3267df_s0"].turns[0].instruction
    """
    folder = Path(out).expanduser()
    _keep_reviews(folder)
    release = Release(_open_store(source, revision))
    ids = release.select(as_names(chains), as_names(family), as_names(license))
    extra = _open_library(release, library, library_license, parts)
    whole = len(ids) == len(release.entries)
    if extra is not None and not whole and not release.store.listing("data/parts/"):
        raise EditHeroError(
            f"{source} has no data/parts, so copies of the other chains' parts could not be kept out of train. "
            "Download that folder too, or import every chain along with the --library."
        )
    few = release.store.revision is not None and len(ids) <= FEW and not whole
    if parts is None:
        parts = not few or extra is not None
    workers = min(worker_count(None), _MOST_WORKERS) if workers is None else worker_count(workers)

    # A chain that came with its parts also serves an import that wants none.
    full = {id: release.fingerprint(id) for id in ids}
    prints = full if parts else {id: fingerprint(full[id], "without parts") for id in ids}
    job = [prints, None if extra is None else [extra.tree.store.name, extra.tree.store.revision, extra.license]]
    _correct_origin(folder, release)
    with DatasetWriter(folder, release.origin, job=job, replace=True) as writer:
        begun = writer.staging.with_name(fingerprint("official", full))  # where release 0.1 staged the same chains
        if begun.is_dir() and not writer.staging.exists():
            begun.rename(writer.staging)
        base, seen_file = writer.existing(), writer.folder / _SEEN
        seen = read_record(dict[str, str], seen_file) if base is not None and seen_file.exists() else {}
        unchanged = [id for id in ids if base is not None and id in base and seen.get(id) in (prints[id], full[id])]
        new = [id for id in ids if id not in unchanged]
        # A separate library is compared with every released part, whichever chains are selected.
        all_parts = parts and (whole or extra is not None) and seen.get(_LIBRARY) != release.library_fingerprint()
        own = PartLibrary(release) if parts and (new or all_parts or extra) else None

        staging = Staging(release, own, writer, workers)
        staging.add_release(new, whole_tars=not few, all_parts=all_parts)
        done = [id for id in ids if id not in staging.failures]
        if not done:
            listed = "\n".join(f"{id}: {cause}" for id, cause in sorted(staging.failures.items())[:10])
            writer.discard()
            raise EditHeroError(f"None of the {len(ids):,} selected chains could be imported.\n{listed}")
        if extra is not None:
            staging.add_library(extra)

        _keep_reviews(folder)  # one may have begun meanwhile
        for name, data in release.credit_files.items():
            write_bytes(writer.folder / name, data)
        store = release.store
        # The card is published, so it does not get a local path.
        notes: dict[str, object] = {"release": store.name if store.revision else None, "revision": store.revision}
        dataset = writer.commit(notes | ({"test_sources": staging.parts.test_sources} if staging.parts else {}))
        seen |= {id: prints[id] for id in done if id not in unchanged}
        if all_parts and staging.parts and not staging.parts.problems:
            seen[_LIBRARY] = release.library_fingerprint()
        write_json(seen_file, seen)
    install_metric(dataset)

    warnings = list(dict.fromkeys(release.warnings))
    if staging.parts is not None:
        warnings += [f"left out {path} of the library: {cause}" for path, cause in staging.parts.problems.items()]
    return summarize(dataset, done, unchanged, dict(sorted(staging.failures.items())), warnings, parts)


def _open_store(source: PathLike, revision: str | None = None) -> Store:
    if is_hub_id(source):
        return HubStore(str(source), revision)
    folder = Path(source).expanduser()
    if not folder.is_dir():
        cause = "is a file" if folder.exists() else "does not exist"
        raise EditHeroError(f"{folder} {cause}. Name a folder (its tars may stay packed) or a Hub id.")
    if revision is not None:
        raise EditHeroError(f"{folder} is a folder, so it has no revisions. Drop --revision, or name a Hub id.")
    return FolderStore(folder)


def _open_library(
    release: Release, source: PathLike | None, license: str | None, parts: bool | None
) -> PartLibrary | None:
    if source is None:
        if license is not None:
            raise EditHeroError("--library-license describes a --library. Name one, or drop it.")
        return None
    if parts is False:
        raise EditHeroError(
            "A --library needs the release's parts, to keep their look-alikes out of train. Drop --no-parts."
        )
    library = PartLibrary(release, FileTree(_open_store(source)), license)
    if not library.folders():
        raise EditHeroError(f"The library {source} holds no <object>/<part>.glb files.")
    library.read_captions()  # so that a bad file is refused before any work
    return library


def _keep_reviews(folder: Path) -> None:
    """An import replaces a starter set, which code can make again. A person's work on it could not be."""
    if not (folder / MANIFEST).exists() or (dataset := load(folder)).origin != "starter":
        return
    if History(folder).read() or any(dataset.listing(id).reviewed for id in dataset.ids(None)):
        raise EditHeroError(
            f"{folder} holds a starter set that you have reviewed, and an import would replace it. "
            "Choose another --out, or move that folder away."
        )


def _correct_origin(folder: Path, release: Release) -> None:
    """Release 0.1 labelled every import official. One that holds only chains of this other release is relabelled."""
    if release.origin == "official" or not (folder / MANIFEST).exists():
        return
    manifest = read_json(folder / MANIFEST)
    if (manifest.get("origin"), manifest.get("written_by")) != ("official", "edithero 0.1.0"):
        return
    if not is_official_name(manifest["notes"].get("release")) and release.entries.keys() >= set(load(folder).ids()):
        write_json(folder / MANIFEST, manifest | {"origin": release.origin})
