"""The rows of the `renders` config, and pictures of any state or mesh under a chain's cameras."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from edithero_data import render as graphics
from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder, write_bytes, write_json
from edithero_data.core.parallel import map_jobs, track
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset, Names, as_names, load
from edithero_data.dataset.records import Render
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.mesh import Mesh, read_mesh
from edithero_data.render.cameras import SIZE, VIEWS, Camera, Rig
from edithero_data.render.renderers import Renderer, get_renderer

_log = logging.getLogger(__name__)


def render_chain(chain: Chain, renderer: Renderer | None = None) -> list[Render]:
    """Four views of every state, with the edit masks of every turn."""
    renderer = renderer or get_renderer()
    cameras = chain.camera.cameras()
    meshes = [state.mesh for state in chain.states()]
    series, rows = graphics.Series(renderer, cameras), []
    for turn, mesh in enumerate(meshes):
        masks = graphics.edit_masks(meshes[turn - 1], mesh, chain.turns[turn - 1].slots, cameras) if turn else None
        for view, image in enumerate(series.render(mesh)):
            mask = None if masks is None else graphics.to_png(masks[view])
            rows.append(Render(turn, view, graphics.to_png(image), mask, renderer.id))
    return rows


def add_renders(
    data: PathLike | Dataset = "edithero",
    *,
    chains: Names = None,
    renderer: str = "raster",
    hdri: PathLike | None = None,
    workers: int | None = None,
) -> list[str]:
    """Store pictures in a dataset for the chains that lack them, filling its `renders` and `edits` configs. It resumes.

    No stored picture is replaced, and no chain's hash changes.

    Args:
        data: A dataset folder.
        chains: Draw these chains, even if they have another renderer's pictures.
        renderer: "raster", "pyrender" or "cycles".
        hdri: The environment map that lights Cycles.
        workers: How many chains to draw at a time. The default is one per core.

    Returns:
        The ids of the chains that were drawn.

    Example:
        >>> add_renders("edithero")
    """
    dataset = load(data)
    if dataset.folder is None:
        raise EditHeroError(f"{dataset.location.name} is on the Hub. Download it, and add renders to that folder.")
    painter, named = get_renderer(renderer, hdri), as_names(chains)
    job = ["renders", painter.id, dataset.manifest["files"].get("chains")]
    with DatasetWriter(dataset.folder, dataset.origin, job=job, replace=True) as writer:
        dataset = load(dataset.folder)  # another command may have had its turn first
        ids = []
        for id in dataset.select(named, split=None):
            stored = dataset.render_places.get(id, {})
            complete = [name for name, turns in stored.items() if len(turns) > len(dataset.listing(id))]
            if not complete or (named and painter.id not in complete):
                ids.append(id)
        left = [id for id in ids if not writer.has(id)]
        list(map_jobs(partial(_stage_renders, dataset, writer, painter), left, workers=workers, label="Rendering"))
        writer.commit()
    return ids


def _stage_renders(dataset: Dataset, writer: DatasetWriter, renderer: Renderer, id: str) -> None:
    chain = dataset[id]
    writer.stage(id, chain, renders=render_chain(chain, renderer))


def render(
    chain: str | None = None,
    *,
    out: PathLike,
    turns: Sequence[int] = (),
    mesh: PathLike | Mesh | None = None,
    data: PathLike | Dataset = "edithero",
    renderer: str = "raster",
    hdri: PathLike | None = None,
    size: int = SIZE,
    white: bool = False,
) -> list[Path]:
    """Write four views as PNG files under `out`, and return their paths.

    Without `mesh`, the chain's states (all, or `turns`) and edit masks go to `turnNN/`. With `mesh`, that mesh is drawn
    under the chain's cameras, or under cameras fitted to it if there is no chain. `white` fills the background.
    """
    if mesh is not None and turns:
        raise EditHeroError("Give --turn or --mesh, not both: every turn of a chain has the same cameras.")
    found = None if chain is None else load(data)[chain]
    if mesh is not None:
        subject = mesh if isinstance(mesh, Mesh) else read_mesh(mesh)
        for warning in subject.warnings:
            _log.warning("%s", warning)
        rig, states = Rig.around([subject]) if found is None else found.camera, []
    elif found is not None:
        rig, states = found.camera, [found.state(turn) for turn in turns or range(len(found) + 1)]
    else:
        raise EditHeroError("Name a chain to render, or give --mesh FILE.")
    painter, cameras = get_renderer(renderer, hdri), rig.cameras(size)
    folder = claim_folder(out, "renders")

    def pictures(subject: Mesh, into: Path) -> list[Path]:
        images = painter.render(subject, cameras)
        if not images[..., 3].any():
            _log.warning("Nothing shows in %s. Is the mesh in the chain's frame, with +Y up?", into)
        _describe(into, painter, cameras)
        return _write(graphics.over_white(images) if white else images, into, "")

    if found is not None and mesh is None:
        _remove_later_turns(folder, len(found))
    paths = [] if mesh is None else pictures(subject, folder)
    for state in track(states, "Rendering"):
        into, history = folder / f"turn{state.turn:02d}", state.chain
        paths += pictures(state.mesh, into)
        if state.turn:
            before, slots = history.state(state.turn - 1).mesh, history.turns[state.turn - 1].slots
            paths += _write(graphics.edit_masks(before, state.mesh, slots, cameras), into, "edit_")
    return paths


def _remove_later_turns(folder: Path, last: int) -> None:
    """An earlier call may have drawn a longer chain here."""
    for described in folder.glob("turn*/views.json"):
        turn = described.parent
        if turn.name[4:].isdigit() and int(turn.name[4:]) > last:
            for path in [*_paths(turn, "", VIEWS), *_paths(turn, "edit_", VIEWS), described]:
                path.unlink(missing_ok=True)
            with suppress(OSError):
                turn.rmdir()


def _paths(folder: Path, prefix: str, count: int) -> list[Path]:
    """The files are named as in the official release."""
    return [folder / f"{prefix}view{view}_{'heldout' if view else 'cond'}.png" for view in range(count)]


def _describe(folder: Path, renderer: Renderer, cameras: Sequence[Camera]) -> None:
    write_json(folder / "views.json", {"renderer": renderer.id, "cameras": [camera.to_json() for camera in cameras]})


def _write(images: np.ndarray, folder: Path, prefix: str) -> list[Path]:
    paths = _paths(folder, prefix, len(images))
    for path, image in zip(paths, images):
        write_bytes(path, graphics.to_png(image))
    return paths
