"""Training pairs: the states before and after one edit, rebuilt on demand."""

import io
import secrets
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

import numpy as np
import PIL.Image

from edithero_data.core.errors import EditHeroError, check_choice, require
from edithero_data.core.files import PathLike
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.licenses import matching_licenses
from edithero_data.dataset.reader import Dataset, Names, as_names, load
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.dataset.training.cache import PosedParts
from edithero_data.dataset.training.points import colored_points
from edithero_data.geometry import voxels
from edithero_data.geometry.regions import chain_grid, edit_region
from edithero_data.mesh import Mesh, Node, to_glb
from edithero_data.render import edit_masks, get_renderer
from edithero_data.render.cameras import SIZE

FORMS = ("points", "voxels", "glb")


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
    edit_region: np.ndarray
    center: np.ndarray
    side: float
    target_image: np.ndarray
    edit_mask: np.ndarray


class Pairs:
    """One pair per edit: a map-style dataset for torch, and a transform for `datasets`.

    Args:
        data: A dataset folder, a Hub id or a Dataset.
        split: Whose chains to use. Naming a chain of another split under `chains` is an error.
        form: "points", "voxels" or "glb".
        chains: Only these chain ids.
        family: Only these families, by letter or name.
        license: Only chains under these licences; "commercial" stands for all that allow it.
        points: How many points each state gets, in the form "points".
        image_size: The side of the pictures in pixels. None leaves them out.
        seed: A pair's points depend only on this, its chain and its turn. With None they are new each time.
        cache_gb: How much each process keeps of parsed parts.

    Example:
        >>> for batch in Pairs("edithero", points=2048).loader(batch_size=8):
        ...     batch["source"], batch["instruction"], batch["target"]
    """

    def __init__(
        self,
        data: PathLike | Dataset = "edithero",
        *,
        split: str = "train",
        form: str = "points",
        chains: Names = None,
        family: Names = None,
        license: Names = None,
        points: int = 4096,
        image_size: int | None = SIZE,
        seed: int | None = 0,
        cache_gb: float = 1.0,
    ) -> None:
        check_choice("form", form, FORMS)
        if points < 1 or (image_size is not None and image_size < 1):
            raise EditHeroError(f"points and image_size must be at least 1, not {points} and {image_size}.")
        self.dataset, self.split, self.form = load(data), split, form
        self.points, self.image_size, self.seed, self.cache_gb = points, image_size, seed, cache_gb
        ids = _select(self.dataset, split, chains, family, license)
        self.edits = [(id, turn + 1) for id in ids for turn in range(len(self.dataset.listing(id).turns))]
        self._chains: dict[str, Chain] = {}
        self._parts: PosedParts | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_chains": {}, "_parts": None}

    def __len__(self) -> int:
        return len(self.edits)

    def __getitem__(self, index: int) -> Pair:
        return self.pair(*self.edits[index])

    def pair(self, id: str, turn: int) -> Pair:
        """The pair for one turn of a chain, from 1."""
        if id not in self._chains:
            self._chains[id] = self.dataset[id]
        chain = self._chains[id]
        _check_split(id, chain.split, self.split)
        if not 1 <= turn <= len(chain):
            raise EditHeroError(f"Chain {id} has edits 1 to {len(chain)}, not {turn}.")
        edit, states = chain.turns[turn - 1], {"source": self._mesh(chain, turn - 1), "target": self._mesh(chain, turn)}
        pair: dict[str, object] = {
            "chain": id,
            "turn": turn,
            "op": edit.op,
            "instruction": edit.instruction,
            "slots": list(edit.slots),
        }
        box = np.reshape(chain.box, (2, 3))
        center, side = box.mean(0), float((box[1] - box[0]).max())
        if self.form == "glb":
            pair |= {name: to_glb(mesh) for name, mesh in states.items()}
        elif self.form == "points":
            seed = secrets.randbits(32) if self.seed is None else zlib.crc32(f"{self.seed} {id} {turn}".encode())
            for name, mesh in states.items():
                drawn = colored_points(mesh, self.points, seed, edit.slots, tuple(center.tolist()), side)
                pair[name], pair[f"{name}_edited"] = drawn
        else:
            pair |= _voxels(states, edit.slots, chain_grid(box))
        pair |= {"center": center, "side": side}
        if self.image_size is not None:
            pair["target_image"], pair["edit_mask"] = self._pictures(chain, turn, states, self.image_size)
        return cast(Pair, pair)

    def transform(self, batch: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        """For `with_transform` or a batched `map`, on rows that have `chain` and `turn`."""
        pairs = [self.pair(id, int(turn)) for id, turn in zip(batch["chain"], batch["turn"])]
        return {**{key: list(values) for key, values in batch.items()}, **_columns(pairs)}

    def to_datasets(self) -> Any:
        """A `datasets.Dataset` that stores only `chain` and `turn`, and rebuilds the rest when a row is read."""
        import datasets

        ids, turns = map(list, zip(*self.edits))
        return datasets.Dataset.from_dict({"chain": ids, "turn": turns}).with_transform(self.transform)

    def loader(self, batch_size: int = 16, **options: Any) -> Any:
        """A shuffling torch DataLoader whose workers keep their caches between epochs. `options` go to DataLoader."""
        defaults = {
            "collate_fn": collate,
            "shuffle": "sampler" not in options,
            "persistent_workers": options.get("num_workers", 0) > 0,
        }
        return require("torch.utils.data", "training").DataLoader(self, batch_size, **defaults | options)

    def _mesh(self, chain: Chain, turn: int) -> Mesh:
        if self._parts is None:
            self._parts = PosedParts(self.dataset.parts, self.cache_gb * 1e9)
        slots = chain.state(turn).slots
        return Mesh(tuple(Node(slot, self._parts.get(str(c.part), c.pose).primitives) for slot, c in slots.items()))

    def _pictures(self, chain: Chain, turn: int, states: dict[str, Mesh], size: int) -> tuple[np.ndarray, np.ndarray]:
        """View 0 as stored, the authors' first; drawn now if there is none."""
        renderers = sorted(self.dataset.renderers(chain.id), key=lambda name: name != OFFICIAL_RENDERER)
        stored = next((view for name in renderers for view in self.dataset.renders(chain.id, turn, name)), None)
        cameras = chain.camera.cameras(size)[:1]
        if stored is None:
            image = get_renderer().render(states["target"], cameras)[0]
        else:
            image = _decoded(stored.image, "RGBA", size)
        if stored is None or stored.mask is None:
            return image, edit_masks(states["source"], states["target"], chain.turns[turn - 1].slots, cameras)[0]
        return image, _decoded(stored.mask, "L", size) > 0


def collate(pairs: Sequence[Pair]) -> dict[str, Any]:
    """A batch for torch: arrays and numbers become stacked tensors; texts, GLBs and slot names stay in lists."""
    torch = require("torch", "training")
    return {
        key: torch.from_numpy(np.stack(values)) if isinstance(values[0], np.ndarray | int | float) else values
        for key, values in _columns(pairs).items()
    }


def _columns(pairs: Sequence[Pair]) -> dict[str, list[Any]]:
    return {key: [pair.get(key) for pair in pairs] for key in (pairs[0] if pairs else ())}


def _select(dataset: Dataset, split: str, chains: Names, family: Names, license: Names) -> list[str]:
    available = set(dataset.ids(str(split)))
    if split == "train" and not available:
        raise EditHeroError(
            f"The dataset {dataset.location.name} has no train chains. Make some from your own models with "
            '`edithero build MODELS --split train`, or ask for the benchmark\'s own with split="test".'
        )
    ids = dataset.select(chains, family, split)
    for id in set(ids) - available:
        _check_split(id, dataset[id].split, split)
    if names := as_names(license):
        allowed = matching_licenses(names, (dataset.listing(id).license for id in ids))
        ids = [id for id in ids if dataset.listing(id).license in allowed]
    return ids


def _check_split(id: str, actual: str, wanted: str) -> None:
    if actual != wanted:
        raise EditHeroError(f'{id} is a {actual} chain. Ask for that split by name: split="{actual}".')


def _voxels(states: dict[str, Mesh], slots: Sequence[str], grid: voxels.Grid) -> dict[str, np.ndarray]:
    named = [Mesh(tuple(node for node in mesh.nodes if node.name in slots)) for mesh in states.values()]
    cells = {name: voxels.voxelize(*mesh.geometry, grid) for name, mesh in states.items()}
    cells["edit_region"] = edit_region(*(voxels.voxelize(*mesh.geometry, grid) for mesh in named))
    return {name: voxels.to_dense(packed) for name, packed in cells.items()}


def _decoded(png: bytes, mode: str, size: int) -> np.ndarray:
    picture = PIL.Image.open(io.BytesIO(png), formats=["PNG"]).convert(mode)
    return np.array(picture.resize((size, size), PIL.Image.Resampling.BOX))
