"""Reads a folder of models into a part library and a list of hosts."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.spatial import KDTree

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.records import Part
from edithero_data.dataset.splits import SHAPE_TOLERANCE, Shape
from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.assembly.state import Assembly, Occupant
from edithero_data.engine.ingest.cutting import component_labels, groups
from edithero_data.engine.ingest.hosts import Host, Unsplittable, split_host
from edithero_data.engine.ingest.index import IndexRow
from edithero_data.engine.language.colors import main_color, visible_colors
from edithero_data.engine.language.references import positions, twin_groups
from edithero_data.engine.plan import Credit, Slot, Vector
from edithero_data.engine.vision import Vision, VisionError
from edithero_data.engine.vocabulary import Label, indefinite, read_caption, read_name, slug
from edithero_data.geometry.contacts import ContactFrame
from edithero_data.mesh import Mesh, parse_mesh
from edithero_data.mesh.files import read_limited
from edithero_data.render import thumbnail

MOST_TRIANGLES = 400_000
LOOSE = 0.02  # a prop whose pieces are further apart, in its own diagonals, is not one thing
TRAIN_SHARE = 0.25


@dataclass(frozen=True)
class Item:
    """A library part, as retrieval and placement need it."""

    id: str
    label: Label
    caption: str
    credit: Credit
    size: Vector
    shape: Shape
    usable: bool = True  # anchors and scattered props are stored, but never placed
    front: Vector | None = None
    owner: Label | None = None  # the host that it was cut from, with the three fields below
    frame: ContactFrame | None = None
    outward: Vector | None = None  # from the middle of the host's anchor to its own
    stands: bool = True


@dataclass(frozen=True)
class SourceModel:
    """What came of one file."""

    entry: IndexRow
    label: Label
    items: tuple[Item, ...] = ()
    slots: tuple[Slot, ...] = ()  # none unless it is a host
    front: Vector | None = None
    skipped: str | None = None  # why it is unreadable, or no host

    @property
    def name(self) -> str:
        """The path without its suffix, as it stands in chain ids."""
        return re.sub(r"[^\w-]+", "_", str(PurePosixPath(self.entry.file).with_suffix(""))).strip("_") or "model"


def ingest(folder: Path, entry: IndexRow, vision: Vision | None = None) -> tuple[SourceModel, list[Part]]:
    """Never raises for a bad model: the reason is in `SourceModel.skipped`."""
    stem, whole = PurePosixPath(entry.file).stem, entry.role == "host"
    label = (read_caption(entry.caption, whole) if entry.caption else read_name(stem, whole=whole)) or Label("object")
    try:
        path = folder / entry.file
        mesh = parse_mesh(read_limited(path), path.name, lambda side: read_limited(path.parent / side))
        if mesh.triangle_count > MOST_TRIANGLES:
            raise EditHeroError(f"it has {mesh.triangle_count:,} triangles, and the limit is {MOST_TRIANGLES:,}")
        if not Solid(mesh.merged("")).sampled.area > 0:
            raise EditHeroError("its triangles have no area")
        return _ingest(mesh, entry, stem, label, vision)
    except VisionError:
        raise
    except (EditHeroError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else str(error)
        return SourceModel(entry, label, skipped=reason), []


def _ingest(
    mesh: Mesh, entry: IndexRow, stem: str, label: Label, vision: Vision | None
) -> tuple[SourceModel, list[Part]]:
    model = SourceModel(entry, label)
    parts: list[Part] = []
    if entry.role != "prop":
        try:
            called = label if entry.caption or entry.role else read_name(stem, whole=True) or label
            host = split_host(mesh, stem, called, vision)
        except Unsplittable as error:
            model = replace(model, skipped=f"not a host: {error}")
        else:
            model, parts = _host_model(entry, host)
    if entry.role != "host" or not model.slots:
        solid = Solid(mesh.merged(stem))
        if vision is not None and not entry.caption:
            label = read_caption(vision.caption(thumbnail(mesh, 256), stem)) or label
        item, part = _item(solid, label, entry, captioned=bool(entry.caption))
        item = replace(item, usable=_in_one_piece(solid), front=entry.front)
        model, parts = replace(model, items=(*model.items, item)), [*parts, part]
    return model, parts


def _host_model(entry: IndexRow, host: Host) -> tuple[SourceModel, list[Part]]:
    front = entry.front or host.front
    made = [_item(p.solid, p.label or host.label, entry, owner=host.label) for p in (*host.pieces, *host.spares)]
    occupants = {
        str(number): Occupant(item.id, None, piece.solid, item.label, item.credit)
        for number, (piece, (item, _)) in enumerate(zip(host.pieces, made))
    }
    state = Assembly.of(host.label, front, occupants)
    names = _slot_names(state)
    items = [replace(item, usable=False) for item, _ in made]
    for key, occupant in list(occupants.items())[1:]:
        outward = tuple((occupant.solid.centre - host.pieces[0].solid.centre).tolist())
        fit = {"frame": state.frame(key), "stands": bool(state.beneath(key))}
        items[int(key)] = replace(made[int(key)][0], front=front, outward=outward, **fit)  # type: ignore[arg-type]
    slots = tuple(Slot(names[key], (o.part,), o.label, anchor=key == state.anchor) for key, o in occupants.items())
    return SourceModel(entry, host.label, tuple(items), slots, front), [part for _, part in made]


def _item(
    solid: Solid, label: Label, entry: IndexRow, owner: Label | None = None, captioned: bool = False
) -> tuple[Item, Part]:
    # A person's own adjectives are enough, and a plant would be named for the colour of its pot.
    if not (captioned and label.modifier) and label.kind != "houseplant":
        label = replace(label, color=main_color(visible_colors(solid)[1]))
    caption = entry.caption if captioned else label.phrase
    if owner is not None:
        caption = f"{caption} of {indefinite(replace(owner, color=''))}"
    credit = Credit(entry.file, entry.author, entry.license, entry.category)
    picture = thumbnail(Mesh((solid.node,)))
    part = Part.of(solid.node, name=label.noun, caption=caption, thumbnail=picture, **asdict(credit))
    return Item(part.id, label, caption or "", credit, part.size, part.shape, owner=owner), part


def _slot_names(state: Assembly) -> dict[str, str]:
    """`anchor`, `lid`, `wheel_front_left`, `tree_2`."""
    names = {}
    for twins in twin_groups(state):
        places = {slots[0]: words for slots, words in positions(state, twins).items() if len(slots) == 1}
        for number, key in enumerate(twins, 1):
            suffix = "" if len(twins) == 1 else places[key] if set(places) == set(twins) else str(number)
            names[key] = "anchor" if key == state.anchor else slug(f"{state.slots[key].label.noun} {suffix}")
    counts: Counter[str] = Counter()
    for key, name in sorted(names.items(), key=lambda item: int(item[0])):
        counts[name] += 1
        names[key] = name if counts[name] == 1 else f"{name}_copy{counts[name]}"
    return names


def _in_one_piece(solid: Solid) -> bool:
    """Whether the boxes of its connected components all join up."""
    labels = component_labels(solid.node)
    count = int(labels.max()) + 1
    if count == 1 or count > 2000:
        return count == 1
    low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    np.minimum.at(low, labels, solid.triangles.min(1))
    np.maximum.at(high, labels, solid.triangles.max(1))
    near = (low[:, None] <= high + LOOSE * solid.diagonal).all(2)
    return not groups(count, np.argwhere(near & near.T)).any()


def assign_splits(models: list[SourceModel]) -> list[str]:
    """Each model's split. Models that share a part, up to pose and material, go together. The seed plays no part."""
    family = groups(len(models), np.array(_twins(models)))
    strata = [(bool(model.slots), model.label.kind) for model in models]
    room = {stratum: TRAIN_SHARE * count for stratum, count in Counter(strata).items()}
    members = defaultdict(list)
    for number in range(len(models)):
        members[family[number]].append(number)
    splits = ["test"] * len(models)
    for group in sorted(members.values(), key=lambda g: hashlib.sha256(models[g[0]].entry.file.encode()).digest()):
        pins = {models[number].entry.split: models[number].entry.file for number in group}
        if "test" in pins and "train" in pins:
            raise EditHeroError(
                f"The index puts {pins['test']} in test and {pins['train']} in train, but they share a part, directly "
                "or through other models. Put them in the same split."
            )
        needs = Counter(strata[number] for number in group)
        if "train" in pins or ("test" not in pins and all(room[stratum] >= n for stratum, n in needs.items())):
            for number in group:
                splits[number] = "train"
                room[strata[number]] -= 1
    return splits


def _twins(models: list[SourceModel]) -> list[tuple[int, int]]:
    by_count = defaultdict(set)
    for number, model in enumerate(models):
        for item in model.items:
            by_count[item.shape[0]].add((*item.shape[1:], number))
    pairs = []
    for rows in by_count.values():
        table = np.array(sorted(rows))
        close = KDTree(table[:, :-1]).query_pairs(1.01 * SHAPE_TOLERANCE, p=np.inf, output_type="ndarray")
        pairs += table[close, -1].astype(int).tolist()
    return pairs
