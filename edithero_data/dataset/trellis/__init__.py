"""Exports chains in the layout that TRELLIS's toolkit makes, with the edit pairs that editors built on it need."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.export_record import Exported, outdated, read_exported, write_exported
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.training import check_run_frame
from edithero_data.dataset.trellis.files import Writer
from edithero_data.dataset.trellis.tables import write_tables
from edithero_data.dataset.trellis.views import VIEWS
from edithero_data.geometry.frames import parse_frame

log = logging.getLogger(__name__)
_MOST_VIEWS = 1000  # their names have three digits


def export_trellis(
    dataset: Dataset,
    ids: list[str],
    out: PathLike,
    *,
    views: int | None,
    frame: str | None,
    workers: int | None,
    ray: str | None,
) -> list[Path]:
    """Write what is missing for these chains, and return each asset's folder of pictures. See `export`."""
    views = VIEWS if views is None else views
    if not 1 <= views <= _MOST_VIEWS:
        raise EditHeroError(f"views must be from 1 to {_MOST_VIEWS}, not {views}.")
    frame = None if frame is None else _checked_frame(frame)
    writer = Writer(dataset, claim_folder(out, "trellis").resolve(), views, frame)
    edits = [(id, turn + 1) for id in ids for turn in range(len(dataset.listing(id)))]
    record = _replace_record(writer, ids, edits)

    left = [edit for edit in edits if not writer.edit_file(*edit).exists()]
    done = map_jobs(writer.write_edit, left, workers=workers, processes=len(left) > 200, ray=ray, label="Writing edits")
    outside = {left[number] for number, fits in done if not fits}
    if len(outside) == len(edits):
        raise EditHeroError(f"Every edit leaves the cube in the frame {frame}. Give it a wider margin.")
    if outside:
        log.warning("Left out %d edits that leave the cube. A wider margin keeps more.", len(outside))
    edits = [edit for edit in edits if edit not in outside]
    assets = _assets(writer, edits)
    jobs = [job for id, job in assets.items() if not writer.has_asset(id)]
    list(map_jobs(writer.write_asset, jobs, workers=workers, processes=True, ray=ray, label="Rendering states"))
    if not all(map(writer.has_asset, assets)):
        raise EditHeroError(f"The workers' files are not in {writer.folder}. Choose an --out that every node shares.")

    write_tables(writer, record)
    return [Path(out, "renders", id) for id in assets]


def _checked_frame(text: str) -> str:
    check_run_frame(text, on_grid=True)
    frame, box = parse_frame(text), np.array([[0.0] * 3, [1.0] * 3])
    axes, z_up = (np.sign(f.to_chain(box)[:3, :3]) for f in (frame, parse_frame("z-up")))
    if not np.array_equal(axes, z_up):
        raise EditHeroError(
            f"TRELLIS's world is Z-up, so write the frame as in z-up+unit-cube+margin=0.15, not {text}."
        )
    return str(frame)


def _assets(writer: Writer, edits: list[tuple[str, int]]) -> dict[str, tuple[str, int, int]]:
    """By id: a chain, a turn that gives the frame, and the state. Edits that have one in common share its files."""
    return {writer.asset_id(id, turn, state): (id, turn, state) for id, turn in edits for state in (turn - 1, turn)}


def _replace_record(writer: Writer, ids: list[str], edits: list[tuple[str, int]]) -> dict[str, Exported]:
    """Remove what is out of date, and record what the folder is about to hold."""
    dataset, earlier = writer.dataset, read_exported(writer.folder)
    _refuse_mixing(writer, earlier.values(), dataset.listing(ids[0]).split)
    wanted = {f"edits/{writer.edit_id(*edit)}": Exported.of(dataset, *edit, states=2) for edit in edits}
    for id, (chain, _, state) in _assets(writer, edits).items():
        wanted[f"renders/{id}"] = Exported.of(dataset, chain, state)
    for name in outdated(earlier, wanted, dataset, ids):
        writer.remove(name)
        del earlier[name]
    write_exported(writer.folder, earlier | wanted)
    return earlier | wanted


def _refuse_mixing(writer: Writer, earlier: Iterable[Exported], split: str) -> None:
    """TRELLIS trains on every row of a folder, so one folder holds one split of one dataset, which may have moved."""
    dataset = writer.dataset
    for entry in earlier:
        if entry.dataset != dataset.location.name and not entry.is_in(dataset):
            held = f"chains of the dataset {entry.dataset}"
        elif entry.chain in dataset and dataset.listing(entry.chain).split != split:
            held = f"{dataset.listing(entry.chain).split} chains"
        else:
            continue
        raise EditHeroError(f"{writer.folder} holds {held}, and TRELLIS reads a folder whole. Choose another --out.")
