"""Writes true states as GLB files."""

from functools import partial
from pathlib import Path

from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.chain import turn_file
from edithero_data.dataset.reader import Dataset, Names, load


def export(
    out: PathLike,
    *,
    data: PathLike | Dataset = "edithero",
    chains: Names = None,
    family: Names = None,
    split: str = "test",
    workers: int | None = None,
) -> list[Path]:
    """Write `<out>/<chain>/turnNN.glb` for every state of the selected chains, from turn00.

    Args:
        out: A new or empty folder, or one that this function wrote before.
        data: A dataset folder, a Hub id or a Dataset.
        chains: Only these chain ids.
        family: Only these families, by letter or name.
        split: Whose chains to write when none is named.
        workers: How many chains to write at a time. The default is one per core.

    Returns:
        The files written.

    Example:
        >>> export("states", family="removal")
    """
    dataset = load(data)
    ids = dataset.select(chains, family, split)
    job = partial(_export_chain, dataset, claim_folder(out, "states").resolve())
    done = map_jobs(job, ids, workers=workers, processes=len(ids) > 1000, label="Exporting")
    return [Path(out, file) for _, files in sorted(done) for file in files]


def _export_chain(dataset: Dataset, out: Path, id: str) -> list[str]:
    files = []
    for state in dataset[id].states():
        files.append(turn_file(id, state.turn))
        write_bytes(out / files[-1], state.to_glb())
    return files
