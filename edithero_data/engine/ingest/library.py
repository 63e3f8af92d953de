"""Reads a folder of models into a part library and a list of hosts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePosixPath

import numpy as np

from edithero_data.core.errors import MeshError
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.records import Part
from edithero_data.dataset.splits import Shape, shape_signature
from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.assembly.state import Assembly, Occupant
from edithero_data.engine.ingest.cutting import component_boxes, component_labels, groups, wiring
from edithero_data.engine.ingest.hosts import Host, Piece, Unsplittable, split_host
from edithero_data.engine.ingest.index import IndexRow
from edithero_data.engine.ingest.sources import Models, ModelSource, SideFiles
from edithero_data.engine.language.colors import main_color, visible_colors
from edithero_data.engine.language.references import positions, twin_groups
from edithero_data.engine.plan import Credit, Plan, Slot, Vector
from edithero_data.engine.sight import Sight
from edithero_data.engine.vocabulary import PIECE, Label, guess_names, indefinite, read_caption, read_name, slug
from edithero_data.geometry.contacts import ContactFrame
from edithero_data.mesh import MESH_SUFFIXES, Mesh, Node
from edithero_data.render import thumbnail

MOST_TRIANGLES = 400_000
LOOSE = 0.02  # a prop whose pieces are further apart, in its own diagonals, is not one thing
NAMELESS = Label("object")


@dataclass(frozen=True)
class Item:
    """A library part, as retrieval and placement need it."""

    id: str
    label: Label
    caption: str
    credit: Credit
    size: Vector
    shape: Shape
    usable: bool = True  # anchors, and scattered or nameless props, are stored, but never placed
    front: Vector | None = None
    owner: Label | None = None  # the host that it was cut from, with the three fields below
    frame: ContactFrame | None = None
    outward: Vector | None = None  # from the middle of the host's anchor to its own
    stands: bool = True
    spare: bool = False  # its host's file had it as an alternative, so that host may take it too


@dataclass(frozen=True)
class SourceModel:
    """What came of one file."""

    entry: IndexRow
    label: Label
    items: tuple[Item, ...] = ()
    slots: tuple[Slot, ...] = ()  # none unless it is a host
    front: Vector | None = None
    skipped: str | None = None  # why it is unreadable, or no host
    shape: Shape = ()  # of the whole file
    wiring: str = ""  # of the whole file
    skinned: bool = False
    size: Vector = ()  # of the box around the host or the prop
    side_files: SideFiles = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)  # what looking at it gave
    looking_seconds: float = 0.0

    @property
    def name(self) -> str:
        """The path without its suffix, as it stands in chain ids."""
        return re.sub(r"[^\w-]+", "_", _without_suffix(self.entry.file)).strip("_") or "model"


def empty_plans(models: Sequence[SourceModel]) -> list[Plan]:
    """Each host's plan, without steps. Files whose names differ only in case, punctuation or suffix get a mark each."""
    hosts = [model for model in models if model.slots]
    counts = Counter(model.name.lower() for model in hosts)
    plans = []
    for model in hosts:
        file = model.entry.file
        name = model.name if counts[model.name.lower()] == 1 else f"{model.name}_{fingerprint(file)[:6]}"
        plans.append(Plan(name, file, "", "", model.label, _credit(model.entry), model.front, model.slots))
    return plans


def ingest(models: Models, source: ModelSource, sight: Sight) -> tuple[SourceModel, list[Part]]:
    """Never raises for a bad model: the reason is in `SourceModel.skipped`."""
    side_files: SideFiles = {}
    try:
        model, parts = _ingest(_read(models, source, side_files), source, sight)
    except MeshError as error:
        model, parts = SourceModel(source.row, NAMELESS, skipped=str(error)), []
    return replace(model, side_files=side_files, answers=sight.given, looking_seconds=sight.seconds), parts


def _read(models: Models, source: ModelSource, side_files: SideFiles) -> Mesh:
    try:
        mesh = models.read(source, side_files)
    except OSError as error:
        raise MeshError(error.strerror) from error
    if mesh.triangle_count > MOST_TRIANGLES:
        raise MeshError(f"it has {mesh.triangle_count:,} triangles, and the limit is {MOST_TRIANGLES:,}")
    if not Solid(mesh.merged("")).sampled.area > 0:
        raise MeshError("its triangles have no area")
    return mesh


def _ingest(mesh: Mesh, source: ModelSource, sight: Sight) -> tuple[SourceModel, list[Part]]:
    entry, stem = source.row, PurePosixPath(_without_suffix(source.row.file)).name
    solid = Solid(mesh.merged(stem))
    role = entry.role or ("host" if len(source.parts) > 1 else None)
    label = _name(solid.node, source, stem, sight, whole=role == "host")
    model = SourceModel(entry, label or NAMELESS, size=tuple(solid.size.tolist()))
    parts: list[Part] = []
    if role != "prop":
        try:
            called = label if role else _name(solid.node, source, stem, sight, whole=True)
            captions = {name: caption for name, caption in source.parts.items() if caption}
            if source.parts:  # a part's name is its file's, which seldom says anything
                mesh = Mesh(tuple(replace(node, name=PurePosixPath(node.name).stem) for node in mesh.nodes))
                captions = {PurePosixPath(name).stem: caption for name, caption in captions.items()}
            model, parts = _host_model(entry, split_host(mesh, stem, called or NAMELESS, sight, captions))
        except Unsplittable as error:
            model = replace(model, skipped=f"not a host: {error}")
            if role == "host" and label and label.traits.takes:  # things can still be put on it
                model, parts = _host_model(entry, Host(label, (Piece(solid, Label("body", "body")),), (), None))
    if role != "host" or not model.slots:
        item, part = _item(solid, label or NAMELESS, entry, captioned=bool(entry.caption))
        item = replace(item, usable=label is not None and _in_one_piece(solid), front=entry.front)
        model, parts = replace(model, items=(*model.items, item)), [*parts, part]
    skinned = any(node.joint_names for node in mesh.nodes)
    return replace(model, shape=shape_signature(solid.node), wiring=wiring(solid.node), skinned=skinned), parts


def _name(node: Node, source: ModelSource, stem: str, sight: Sight, whole: bool) -> Label | None:
    """From the index, else from a caption file, else from the file's name as far as looking bears it out."""
    if source.row.caption:
        return read_caption(source.row.caption, whole, trusted=True)
    captions = [*source.parts.values(), source.caption] if len(source.parts) == 1 else [source.caption]
    for caption in filter(None, captions):
        if label := read_caption(caption, whole):
            return replace(label, modifier="")
    return sight.name_model(node, stem, guess_names(stem, whole=whole), read_name(stem, whole=whole))


def _without_suffix(file: str) -> str:
    return file.rpartition(".")[0] if file.lower().endswith(MESH_SUFFIXES) else file


def _credit(entry: IndexRow) -> Credit:
    return Credit(entry.file, entry.author, entry.license, entry.category)


def _host_model(entry: IndexRow, host: Host) -> tuple[SourceModel, list[Part]]:
    front = entry.front or host.front
    made = [_item(p.solid, p.label or host.label, entry, owner=host.label) for p in (*host.pieces, *host.spares)]
    occupants = {
        str(number): Occupant(item.id, None, piece.solid, item.label, item.credit)
        for number, (piece, (item, _)) in enumerate(zip(host.pieces, made))
    }
    state = Assembly.of(host.label, front, occupants)
    names = _slot_names(state)
    items = [replace(item, spare=True, stands=False, front=front) for item, _ in made]
    items[0] = replace(made[0][0], usable=False)
    for key, occupant in list(occupants.items())[1:]:
        outward = tuple((occupant.solid.centre - host.pieces[0].solid.centre).tolist())
        fit = {"frame": state.frame(key), "stands": bool(state.beneath(key))}
        items[int(key)] = replace(made[int(key)][0], front=front, outward=outward, **fit)  # type: ignore[arg-type]
    slots = tuple(Slot(names[key], (o.part,), o.label, anchor=key == state.anchor) for key, o in occupants.items())
    size = tuple(np.ptp(state.box, axis=0).tolist())
    return SourceModel(entry, host.label, tuple(items), slots, front, size=size), [part for _, part in made]


def _item(
    solid: Solid, label: Label, entry: IndexRow, owner: Label | None = None, captioned: bool = False
) -> tuple[Item, Part]:
    # A person's own adjectives are enough, and a plant would be named for the colour of its pot.
    if not (captioned and label.modifier) and label.kind not in ("houseplant", PIECE):
        label = replace(label, color=main_color(visible_colors(solid)[1]))
    caption = entry.caption if captioned else label.phrase
    if owner is not None:
        caption = f"{caption} of {indefinite(replace(owner, color=''))}"
    credit = _credit(entry)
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
    low, high = component_boxes(solid, labels)
    near = (low[:, None] <= high + LOOSE * solid.diagonal).all(2)
    return not groups(count, np.argwhere(near & near.T)).any()
