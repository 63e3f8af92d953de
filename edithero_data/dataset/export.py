"""Writes true states as GLB files, or as the folder that TRELLIS trains on."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

from edithero_data.core.errors import EditHeroError, MeshError, check_choice
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.chain import mesh_hash, turn_file
from edithero_data.dataset.export_record import RECORD, Exported, outdated, read_exported, write_exported
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.mesh import parse_mesh

log = logging.getLogger(__name__)


def export(
    out: PathLike,
    *,
    data: PathLike | Dataset = "edithero",
    format: str = "glb",
    chains: Names = None,
    family: Names = None,
    split: str | None = None,
    views: int | None = None,
    frame: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
) -> list[Path]:
    """Write the true states of some chains to a folder. Files of an earlier export that are out of date are removed.

    Args:
        out: A new or empty folder, or one that this function wrote before in the same format.
        data: A dataset folder, a Hub id or a Dataset.
        format: "glb" writes `<chain>/turnNN.glb`, from turn00. "trellis" writes the pictures, cameras, voxels and
            edit pairs that TRELLIS and the editors built on it train on, and resumes if it was interrupted.
        chains: Only these chain ids.
        family: Only these families, by letter or name.
        split: Whose chains to write. The default is "test" for GLBs and "train" for TRELLIS.
        views: For TRELLIS, how many pictures each state gets; 150 by default.
        frame: For TRELLIS, a run-time frame such as "z-up+unit-cube+margin=0.15". The default fits each chain.
        workers: How many jobs to run at a time. The default is one per core.
        ray: The address of a Ray cluster to run on. Every node must see `out` and the dataset.

    Returns:
        One path for each state: its GLB, or its folder of pictures.

    Example:
        >>> export("states", family="removal")
        >>> export("trellis", format="trellis")
    """
    check_choice("format", format, ("glb", "trellis"))
    dataset = load(data)
    if format == "trellis":
        from edithero_data.dataset.trellis import export_trellis

        ids = dataset.select_within(split or "train", chains, family)
        return export_trellis(dataset, ids, out, views=views, frame=frame, workers=workers, ray=ray)
    if views is not None or frame is not None:
        raise EditHeroError("--views and --frame belong to --format trellis. GLBs are always in their chain's frame.")
    ids = dataset.select(chains, family, split or "test")
    folder = claim_folder(out, "states").resolve()
    wanted = {
        turn_file(id, turn): Exported.of(dataset, id, turn)
        for id in ids
        for turn in range(len(dataset.listing(id)) + 1)
    }
    earlier = read_exported(folder) if (folder / RECORD).exists() else _unrecorded(folder)
    for file in outdated(earlier, wanted, dataset, ids):
        _remove(folder / file, earlier.pop(file))
    write_exported(folder, earlier | wanted)
    job = partial(_export_chain, dataset, folder)
    list(map_jobs(job, ids, workers=workers, processes=len(ids) > 1000, ray=ray, label="Exporting"))
    return [Path(out, file) for file in wanted]


def _export_chain(dataset: Dataset, out: Path, id: str) -> None:
    for state in dataset[id].states():
        write_bytes(out / turn_file(id, state.turn), state.to_glb())


def _unrecorded(folder: Path) -> dict[str, Exported]:
    """Release 0.1 kept no record. Its files are known by their names and by the generator that they name."""
    found = {}
    for path in folder.rglob("turn[0-9][0-9]*.glb"):
        if path.stem[4:].isdigit() and b'"generator":"edithero"' in path.read_bytes() and (state := _hash(path)):
            chain = path.parent.relative_to(folder).as_posix()
            found[f"{chain}/{path.name}"] = Exported("", chain, int(path.stem[4:]), (state,))
    return found


def _remove(path: Path, exported: Exported) -> None:
    if not path.exists():
        return
    if (_hash(path),) != exported.states:
        log.warning("%s is no longer a state of its chain. It has been edited, so it is left in place.", path)
        return
    path.unlink()
    with suppress(OSError):
        path.parent.rmdir()


def _hash(path: Path) -> str | None:
    try:
        return mesh_hash(parse_mesh(path.read_bytes()))
    except MeshError:
        return None
