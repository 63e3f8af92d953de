"""Training pairs: the states before and after one edit, rebuilt on demand."""

import operator
import secrets
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, cast

import numpy as np

from edithero_data.core.errors import EditHeroError, check_choice, require
from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.licenses import matching_licenses
from edithero_data.dataset.reader import Dataset, Names, as_names, load
from edithero_data.dataset.training.batches import collate, collate_chains, columns
from edithero_data.dataset.training.cache import PosedParts
from edithero_data.dataset.training.pictures import edit_pictures, view_cameras
from edithero_data.dataset.training.points import colored_points
from edithero_data.dataset.training.voxels import check_resolution, cube_cells, keep_masks, leaves_cube, surface_cells
from edithero_data.geometry import voxels as packed
from edithero_data.geometry.frames import parse_frame
from edithero_data.geometry.regions import chain_grid, edit_region
from edithero_data.mesh import Mesh, Node, to_glb
from edithero_data.mesh.model import from_unit_cube, similarity
from edithero_data.render.cameras import SIZE

SCORING = "scoring"  # the frame that fits all of a chain's states, which no method can know at run time
DEFAULT_FRAMES = {"points": SCORING, "voxels": SCORING, "sparse": "unit-cube+margin=0.15", "glb": "chain"}
FORMS = tuple(DEFAULT_FRAMES)
_STATES = ("source", "target")


class Pair(TypedDict, total=False):
    """One edit. Which keys it has depends on the form; docs/training.md gives their shapes."""

    chain: str
    turn: int
    op: str
    instruction: str
    slots: list[str]
    source: np.ndarray | bytes
    target: np.ndarray | bytes
    source_edited: np.ndarray
    target_edited: np.ndarray
    source_coords: np.ndarray
    target_coords: np.ndarray
    source_colors: np.ndarray
    target_colors: np.ndarray
    source_keep: np.ndarray
    target_keep: np.ndarray
    edit_region: np.ndarray
    clipped: bool
    to_chain: np.ndarray
    center: np.ndarray
    side: float
    source_image: np.ndarray
    target_image: np.ndarray
    edit_mask: np.ndarray
    camera_pose: np.ndarray
    camera_fov: float


class Pairs:
    """One pair per edit: a map-style dataset for torch, and a transform for `datasets`.

    Args:
        data: A dataset folder, a Hub id or a Dataset.
        split: Whose chains to use. Naming a chain of another split under `chains` is an error.
        form: "points", "sparse" for coloured cells, "voxels" for a dense 64³ grid, or "glb".
        frame: The frame of every coordinate, as `--method-frame` names it, or "scoring" for the one that fits the
            whole chain. The default is "unit-cube+margin=0.15" for sparse cells, "chain" for GLBs, else "scoring".
        chains: Only these chain ids.
        family: Only these families, by letter or name.
        license: Only chains under these licences; "commercial" stands for all that allow it.
        points: How many points each state gets, in the form "points".
        resolution: The cells along each side of the grid, up to 512, in the form "sparse".
        image_size: The side of the pictures in pixels. None leaves them out.
        views: How many views the pictures and cameras have, on a first axis. By default there is one, and no axis.
        seed: A pair's points depend only on this, its chain and its turn. With None they are new each time.
        cache_gb: How much each process keeps of parsed parts.

    Example:
        >>> for batch in Pairs("edithero", form="sparse", resolution=128).loader(batch_size=8):
        ...     batch["source_coords"], batch["instruction"], batch["target_image"], batch["target_coords"]
    """

    def __init__(
        self,
        data: PathLike | Dataset = "edithero",
        *,
        split: str = "train",
        form: str = "points",
        frame: str | None = None,
        chains: Names = None,
        family: Names = None,
        license: Names = None,
        points: int = 4096,
        resolution: int = packed.CELLS,
        image_size: int | None = SIZE,
        views: int | None = None,
        seed: int | None = 0,
        cache_gb: float = 1.0,
    ) -> None:
        check_choice("form", form, FORMS)
        check_resolution(resolution)
        for name, count in {"points": points, "image_size": image_size, "views": views}.items():
            if count is not None and count < 1:
                raise EditHeroError(f"{name} must be at least 1, not {count}.")
        if resolution != packed.CELLS and form != "sparse":
            raise EditHeroError(f'The form "{form}" has no resolution to choose. Use form="sparse".')
        self.frame = frame or DEFAULT_FRAMES[form]
        if self.frame != SCORING:
            check_run_frame(self.frame, on_grid=form in ("sparse", "voxels"))
        self.dataset, self.split, self.form = load(data), split, form
        self.points, self.resolution, self.image_size, self.views = points, resolution, image_size, views
        self.seed, self.cache_gb = seed, cache_gb
        ids = self.dataset.select_within(split, chains, family)
        if names := as_names(license):
            allowed = matching_licenses(names, (self.dataset.listing(id).license for id in ids))
            ids = [id for id in ids if self.dataset.listing(id).license in allowed]
        self.edits = [(id, turn + 1) for id in ids for turn in range(len(self.dataset.listing(id)))]
        self._chains: dict[str, Chain] = {}
        self._parts: PosedParts | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_chains": {}, "_parts": None}

    def __len__(self) -> int:
        return len(self.edits)

    def __getitem__(self, index: int) -> Pair:
        return self.pair(*self.edits[operator.index(index)])

    def pair(self, id: str, turn: int) -> Pair:
        """The pair for one turn of a chain, from 1."""
        self.dataset.check_split(id, self.split)
        if id not in self._chains:
            self._chains[id] = self.dataset[id]
        chain = self._chains[id]
        if not 1 <= turn <= len(chain):
            raise EditHeroError(f"Chain {id} has edits 1 to {len(chain)}, not {turn}.")
        edit, states = chain.turns[turn - 1], [self._mesh(chain, turn - 1), self._mesh(chain, turn)]
        to_chain, from_chain = self._frame(chain, states[0])
        boxed = self.frame == SCORING or (self.form, self.frame) == ("glb", "chain")
        cube = from_unit_cube(np.reshape(chain.box, (2, 3))) if boxed else to_chain
        pair: dict[str, object] = {
            "chain": id,
            "turn": turn,
            "op": edit.op,
            "instruction": edit.instruction,
            "slots": list(edit.slots),
            "to_chain": to_chain,
            "center": cube[:3, 3].copy(),
            "side": float(np.abs(cube[0, :3]).max()),
        }
        if self.form == "glb":
            pair |= {name: to_glb(mesh.transformed(from_chain)) for name, mesh in zip(_STATES, states)}
        elif self.form == "points":
            pair |= self._points(chain, turn, states, to_chain, from_chain)
        else:
            pair |= self._voxels(chain, turn, states, from_chain)
        if self.image_size is not None:
            cameras = view_cameras(chain.camera, self.views or 1, self.image_size)
            poses = np.stack([camera.transformed(from_chain).pose for camera in cameras])
            arrays = (*edit_pictures(self.dataset, chain, turn, states, cameras), poses)
            for key, array in zip(("source_image", "target_image", "edit_mask", "camera_pose"), arrays):
                pair[key] = array if self.views else array[0]
            pair["camera_fov"] = cameras[0].fov
        return cast(Pair, pair)

    def by_chain(self) -> "WholeChains":
        """The same pairs as a dataset with one item per chain: the list of its pairs, in order."""
        return WholeChains(self, list(dict.fromkeys(id for id, _ in self.edits)))

    def transform(self, batch: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        """For `with_transform` or a batched `map`, on rows that have `chain` and `turn`."""
        pairs = [self.pair(id, int(turn)) for id, turn in zip(batch["chain"], batch["turn"])]
        return {**{key: list(values) for key, values in batch.items()}, **columns(pairs)}

    def to_datasets(self) -> Any:
        """A `datasets.Dataset` that stores only `chain` and `turn`, and rebuilds the rest when a row is read."""
        import datasets

        ids, turns = map(list, zip(*self.edits))
        return datasets.Dataset.from_dict({"chain": ids, "turn": turns}).with_transform(self.transform)

    def loader(self, batch_size: int = 16, **options: Any) -> Any:
        """A shuffling torch DataLoader whose workers keep their caches between epochs. `options` go to DataLoader."""
        return _loader(self, batch_size, collate, options)

    def _mesh(self, chain: Chain, turn: int) -> Mesh:
        if self._parts is None:
            self._parts = PosedParts(self.dataset.parts, self.cache_gb * 1e9)
        slots = chain.state(turn).slots
        return Mesh(tuple(Node(slot, self._parts.get(str(c.part), c.pose).primitives) for slot, c in slots.items()))

    def _frame(self, chain: Chain, source: Mesh) -> tuple[np.ndarray, np.ndarray]:
        """The (4, 4) matrices from the pair's coordinates to the chain's, and back."""
        if self.frame != SCORING:
            frame = parse_frame(self.frame)
            box = (self._mesh(chain, 0) if frame.rescaling == "start-cube" else source).bounds
            return frame.to_chain(box), frame.from_chain(box)
        matrix = from_unit_cube(np.reshape(chain.box, (2, 3)))
        if self.form in ("sparse", "voxels"):
            grid = chain_grid(chain.box)
            matrix = similarity(grid.pitch * packed.CELLS, np.add(grid.origin, grid.pitch * packed.CELLS / 2))
        return matrix, np.linalg.inv(matrix)

    def _points(
        self, chain: Chain, turn: int, states: list[Mesh], to_chain: np.ndarray, from_chain: np.ndarray
    ) -> dict[str, np.ndarray]:
        seed = secrets.randbits(32) if self.seed is None else zlib.crc32(f"{self.seed} {chain.id} {turn}".encode())
        side, found = float(np.abs(to_chain[0, :3]).max()), {}
        axes = np.rint(from_chain[:3, :3] * side).astype(np.float32)
        for name, mesh in zip(_STATES, states):
            named, center = chain.turns[turn - 1].slots, tuple(to_chain[:3, 3].tolist())
            found[name], found[f"{name}_edited"] = colored_points(mesh, self.points, seed, named, center, side)
            if self.frame != SCORING:
                found[name][:, :3] = found[name][:, :3] @ axes.T
        return found

    def _voxels(self, chain: Chain, turn: int, states: list[Mesh], from_chain: np.ndarray) -> dict[str, object]:
        changed, size = chain.changed_slots(turn), self.resolution
        if self.frame == SCORING:  # from the unrounded vertices, as the scorer does
            grid, found = chain_grid(chain.box), {"clipped": False}
            pitch = grid.pitch * packed.CELLS / size
            cells = [surface_cells(m, (m.geometry[0] - np.array(grid.origin)) / pitch, size, changed) for m in states]
        else:  # from the float32 vertices that a method would be handed
            states = [mesh.transformed(from_chain) for mesh in states]
            grid, found = packed.Grid((-0.5, -0.5, -0.5), 1 / size), {"clipped": any(map(leaves_cube, states))}
            cells = [cube_cells(mesh, size, changed) for mesh in states]
        arrays: dict[str, np.ndarray] = {}
        for name, state, keep in zip(_STATES, cells, keep_masks(*cells)):
            if self.form == "sparse":
                arrays |= {f"{name}_coords": state.coords, f"{name}_colors": state.colors, f"{name}_keep": keep}
            else:
                arrays[name] = state.dense(np.ones_like(keep))
                arrays |= {f"{name}_colors": state.dense(state.colors), f"{name}_keep": state.dense(keep)}
        if self.form == "voxels":
            named = [Mesh(tuple(n for n in mesh.nodes if n.name in chain.turns[turn - 1].slots)) for mesh in states]
            arrays["edit_region"] = packed.to_dense(edit_region(*(packed.voxelize(*m.geometry, grid) for m in named)))
        return {**found, **arrays}


@dataclass(frozen=True)
class WholeChains:
    """A map-style dataset whose items are lists of pairs, one list per chain. `Pairs.by_chain` makes it."""

    pairs: Pairs
    ids: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> list[Pair]:
        id = self.ids[operator.index(index)]
        return [self.pairs.pair(id, turn + 1) for turn in range(len(self.pairs.dataset.listing(id)))]

    def loader(self, batch_size: int = 1, **options: Any) -> Any:
        """As `Pairs.loader`. A batch is a list of chains, each with its turns along the first axis."""
        return _loader(self, batch_size, collate_chains, options)


def check_run_frame(frame: str, on_grid: bool) -> None:
    if ":" in frame:
        raise EditHeroError(
            f"Both states of a pair are in one frame. Of {frame}, name the one that your model works in."
        )
    rescaling = parse_frame(frame).rescaling
    if rescaling == "fit-box":
        raise EditHeroError("fit-box needs the answer, so no method gets it at run time. Use unit-cube or start-cube.")
    if on_grid and not rescaling:
        raise EditHeroError(f"Voxels fill the unit cube, so the frame {frame!r} needs unit-cube or start-cube.")


def _loader(items: object, batch_size: int, join: Callable[..., object], options: dict[str, Any]) -> Any:
    defaults = {
        "collate_fn": join,
        "shuffle": "sampler" not in options,
        "persistent_workers": options.get("num_workers", 0) > 0,
    }
    return require("torch.utils.data", "training").DataLoader(items, batch_size, **defaults | options)
