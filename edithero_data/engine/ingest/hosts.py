"""Turns a model into a host: an anchor that is never edited, named slots around it, and the way that it faces."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.words import words
from edithero_data.engine.assembly.solids import Solid, box_gap, gap, joined, union_box
from edithero_data.engine.ingest.cutting import component_labels, groups, pick_faces, side_words, split_by_joints
from edithero_data.engine.language.colors import distinct_colors, main_color, visible_colors
from edithero_data.engine.vision import Vision
from edithero_data.engine.vocabulary import (
    ANIMALS,
    Label,
    is_plural,
    joint_part,
    kind_of,
    read_caption,
    read_name,
    singular,
)
from edithero_data.geometry.contacts import TOUCH
from edithero_data.mesh import Mesh, Node
from edithero_data.render import thumbnail

MOST_PIECES = 250
SMALLEST_SLOT = 0.04  # of the host's diagonal
EXPORT_WORDS = ("clone", "copy", "mesh", "geo", "low", "high", "lod", "angles")


class Unsplittable(EditHeroError):
    """A model that cannot be a host."""


@dataclass(frozen=True)
class Piece:
    solid: Solid
    label: Label | None
    sides: tuple[str, ...] = ()  # the side words in its name


@dataclass(frozen=True)
class Host:
    label: Label
    pieces: tuple[Piece, ...]  # the anchor comes first; all have labels
    spares: tuple[Piece, ...]  # alternatives that the file stacks in one place; they only join the library
    front: tuple[float, ...] | None


def split_host(mesh: Mesh, name: str, label: Label, vision: Vision | None = None) -> Host:
    """Split by nodes, else by skin joints, else by connected components. Raises Unsplittable if that names nothing."""
    if len(mesh.nodes) > MOST_PIECES:
        raise Unsplittable(f"it has {len(mesh.nodes)} nodes, and the limit for a host is {MOST_PIECES}")
    diagonal = float(np.linalg.norm(mesh.bounds[1] - mesh.bounds[0]))
    pieces = _anchor_first([_named(node, name) for node in mesh.nodes if node.triangle_count], name)
    taken = {piece.label.noun for piece in pieces[1:] if piece.label}
    trunk, *limbs = split_by_joints(pieces[0].solid.node, taken)
    pieces = [replace(pieces[0], solid=Solid(trunk)), *pieces[1:], *(_named(limb, "") for limb in limbs)]
    if len(pieces) == 1:
        pieces = _components(pieces[0], label)
    pieces = [p if p.solid.diagonal > SMALLEST_SLOT * diagonal else replace(p, label=None) for p in pieces]
    pieces = _name_by_shape(pieces, label, diagonal)
    if vision is not None:
        pieces = _name_by_sight(pieces, label, diagonal, vision)
    links = [(a, b) for a, b in combinations(range(len(pieces)), 2) if _touch(pieces[a], pieces[b], diagonal)]
    pieces, spares = _set_spares_aside(_grouped(pieces, links), diagonal)
    if len(pieces) < 2:
        raise Unsplittable("it does not split into parts that can be named")
    if _is_scene(pieces, label):
        label = label if label.kind == "ground" else Label("scene", "ground")
    core = pieces[0].label
    if core is None or core.noun not in {
        "torso",
        "hull",
        "frame",
        "base",
        *(p.label.noun for p in pieces[1:] if p.label),
    }:
        core = Label("ground" if label.kind == "ground" else "body")
    pieces = [replace(pieces[0], label=Label(core.noun, "body")), *(_in_context(p, label) for p in pieces[1:])]
    return Host(label, tuple(pieces), tuple(spares), _front(pieces, label))


def _touch(a: Piece, b: Piece, diagonal: float) -> bool:
    return gap(a.solid, b.solid, TOUCH * diagonal) < np.inf


def _named(node: Node, name: str) -> Piece:
    """Labelled from its own name, else its parent's. The host's name is often a prefix that says nothing."""
    names = [own for own in (node.name, *node.parents[-1:]) if not _names_whole(own, name)]
    readings = [label for own in names for label in (read_name(own, ignore=words(name)), read_name(own)) if label]
    label = min(readings, key=lambda label: (label.kind == "unknown", label.noun in ("top", "base")), default=None)
    if label is None or _names_whole(node.name, name):
        label = None
    elif singular(label.noun) in ("hand", "foot", "shoulder"):
        label = Label(joint_part(label.noun) or "arm", "limb")
    return Piece(Solid(node), label, tuple(side_words(node.name)))


def _names_whole(name: str, host: str) -> bool:
    """Whether a node is named after the whole model, like `bedDouble(Clone)` in bedDouble.glb."""
    own, whole = "".join(words(name)), "".join(words(host))
    rest = words(name)[len(words(host)) :]
    return bool(whole) and (own == whole or (own.startswith(whole) and all(word in EXPORT_WORDS for word in rest)))


def _anchor_first(pieces: list[Piece], host: str) -> list[Piece]:
    floor = min(piece.solid.box[0, 1] for piece in pieces)

    def claim(piece: Piece) -> float:
        named = _names_whole(piece.solid.node.name, host) or (piece.label and piece.label.kind == "body")
        grounded = piece.solid.box[0, 1] - floor < 0.05 * piece.solid.size[1]
        return piece.solid.diagonal * (4 if named else 1.5 if grounded else 1)

    anchor = max(pieces, key=claim)
    others = [piece for piece in pieces if piece is not anchor]
    return [anchor, *(replace(p, label=None) if p.label and p.label.kind == "body" else p for p in others)]


def _in_context(piece: Piece, host: Label) -> Piece:
    """A cannon's barrel is no cask, and a blender's cup no teacup: such a part keeps its name but not its kind."""
    label = piece.label
    # The "cannon" of a cannon is what its mount carries.
    if label and label.noun.split()[-1] == host.noun.split()[-1] and label.kind != "houseplant":
        return replace(piece, label=Label("upper part", "detail"))
    if label and label.kind not in host.traits.takes and (label.traits.takes or label.kind == "tableware"):
        return replace(piece, label=replace(label, kind="detail"))
    return piece


def _components(whole: Piece, host: Label) -> list[Piece]:
    labels = component_labels(whole.solid.node)
    if labels.max() >= MOST_PIECES:
        raise Unsplittable(f"it is one node of {labels.max() + 1} loose pieces, and the limit is {MOST_PIECES}")
    nodes = [pick_faces(whole.solid.node, labels == number) for number in range(labels.max() + 1)]
    pieces = [Piece(Solid(node), _named_by_material(node)) for node in nodes]
    # A roof or a pavement can be the widest piece of a building, but its walls are its core.
    weights = (1, 2, 1) if host.kind == "building" else (1, 0.5, 1)
    anchor = max(pieces, key=lambda piece: float(np.prod(piece.solid.size**weights)))
    return [anchor, *(piece for piece in pieces if piece is not anchor)]


def _named_by_material(node: Node) -> Label | None:
    """Materials are often named after what they cover, such as `RoofBlack`."""
    labels = {read_name(primitive.material.name) for primitive in node.primitives}
    label = labels.pop()
    return label if not labels and label is not None and label.traits.part else None


def _name_by_shape(pieces: list[Piece], host: Label, diagonal: float) -> list[Piece]:
    """Name the nameless pieces whose place and proportions leave no doubt, or whose colour nothing else has."""
    box = union_box([piece.solid for piece in pieces])
    named = list(pieces)
    nameless = [i for i, p in enumerate(pieces) if i and p.label is None and p.solid.diagonal > 0.1 * diagonal]
    nouns = {i: _noun_by_place(pieces[i], pieces[0].solid, box, host) for i in nameless}
    counts = Counter(nouns.values())
    taken = {piece.label.noun for piece in pieces if piece.label}
    for index, noun in nouns.items():
        if noun and noun not in taken and counts[noun] >= {"leg": 3, "post": 3, "wheel": 2}.get(noun, 1):
            named[index] = replace(pieces[index], label=Label(noun, kind_of(noun).name))
    rest = [i for i in nameless if named[i].label is None and pieces[i].solid.diagonal > 0.2 * diagonal]
    if rest and not taken:
        large = [i for i, piece in enumerate(pieces) if piece.solid.diagonal > 0.08 * diagonal]
        shares = {i: visible_colors(pieces[i].solid)[1] for i in large}
        for index in rest:
            color = main_color(shares[index])
            others = {name for i in large if i != index for name, share in shares[i].items() if share > 0.1}
            if all(distinct_colors(color, other) for other in others):
                named[index] = replace(pieces[index], label=Label("piece", "detail"))
    return named


def _name_by_sight(pieces: list[Piece], host: Label, diagonal: float, vision: Vision) -> list[Piece]:
    """Ask a vision model about the largest pieces that still have no name."""
    named = list(pieces)
    nameless = [i for i, p in enumerate(pieces) if i and p.label is None and p.solid.diagonal > 0.1 * diagonal]
    for index in sorted(nameless, key=lambda i: -pieces[i].solid.diagonal)[:12]:
        picture = thumbnail(Mesh((pieces[index].solid.node,)), 256)
        label = read_caption(vision.caption(picture, f"one part of a {host.noun}"))
        named[index] = replace(pieces[index], label=label and replace(label, modifier=""))
    return named


def _noun_by_place(piece: Piece, anchor: Solid, box: np.ndarray, host: Label) -> str | None:
    solid, whole = piece.solid, (box[1] - box[0]).clip(min=1e-6 * piece.solid.diagonal)
    low, high = (solid.box[:, 1] - box[0, 1]) / whole[1]
    narrow, wide = sorted(solid.size[[0, 2]])
    height, footprint = solid.size[1], narrow * wide / (whole[0] * whole[2])
    if host.kind == "person" and piece.sides and low > 0.15:
        return "arm"
    if host.kind == "person" and solid.centre[1] > anchor.box[1, 1]:
        return "head"
    if host.kind in ("car", "wagon") and low < 0.03 and abs(height - wide) < 0.1 * wide and narrow < 0.7 * wide:
        return "wheel"
    if host.kind in ("table", "seat", "cabinet") and low < 0.03 and height > 2 * wide:
        return "post" if host.noun.endswith("bed") else "leg"
    soft = host.noun.split()[-1] in ("bed", "sofa", "couch", "armchair")
    if soft and low > 0.25 and 0.03 < footprint < 0.2 and wide < 0.5 * whole.max() and _plump(solid):
        return "pillow"
    if host.noun.endswith("bed") and low > 0.15 and footprint > 0.35 and high < 0.95:
        return "blanket" if solid.size.max() < 0.85 * whole.max() else "mattress"
    if host.kind == "building" and low < 0.03 and high < 0.15 and footprint > 0.8:
        return "base"
    if host.kind == "building" and low > 0.4 and high > 0.9 and narrow * wide > 0.7 * anchor.size[0] * anchor.size[2]:
        return "roof" if solid.box[1, 1] > anchor.box[1, 1] and height > 0.25 * narrow else None
    return None


def _plump(solid: Solid) -> bool:
    """Whether it is about as long as it is wide, and thinner than both, however it is tilted."""
    thin, middle, long = np.sqrt(np.linalg.eigvalsh(np.cov(solid.samples.T)).clip(min=0))
    return bool(0.15 * long < thin < 0.8 * middle and middle > 0.5 * long)


def _belong_together(a: Piece, b: Piece) -> bool:
    if a.label is None or b.label is None or a.label.noun != b.label.noun:
        return False
    if a.sides != b.sides:
        return a.label.noun == "arm"  # arms never touch each other, so one of the names is wrong
    segments = a.label.kind == "limb" and bool(a.sides)
    return segments or a.label.noun in ("head", "roof", "base") or (is_plural(a.label.noun) and a.label.kind != "wheel")


def _grouped(pieces: list[Piece], links: list[tuple[int, int]]) -> list[Piece]:
    """Join the segments of one part, and give each nameless piece to the anchor or else to the part that holds it."""
    same = [(a, b) for a, b in links if a and _belong_together(pieces[a], pieces[b])]
    group = groups(len(pieces), np.array(same))
    owner = {0: 0}
    neighbours = [*links, *((b, a) for a, b in links)]

    def spread() -> None:
        while reached := {b: owner[a] for a, b in neighbours if a in owner and b not in owner and not pieces[b].label}:
            owner.update(reached)

    # A small piece on a named part, such as a knob on a door, often grazes the anchor too.
    for a, b in neighbours:
        if a and b and pieces[a].label and not pieces[b].label and _within(pieces[b].solid, pieces[a].solid):
            owner[b] = int(group[a])
    held, owner = owner, {0: 0}
    neighbours = [(a, b) for a, b in neighbours if not (b and b in held)]
    spread()
    owner |= held | {i: int(group[i]) for i, piece in enumerate(pieces) if i and piece.label}
    spread()
    for index in sorted(set(range(len(pieces))) - set(owner)):
        owner[index] = owner[min(owner, key=lambda other: box_gap(pieces[index].solid, pieces[other].solid))]
    merged = []
    for number in sorted(set(owner.values())):
        members = [pieces[i] for i in sorted(owner) if owner[i] == number]
        first = members[0] if number == 0 else next(piece for piece in members if piece.label)
        merged.append(replace(first, solid=joined([piece.solid for piece in members])))
    return merged


def _within(small: Solid, large: Solid) -> bool:
    return bool((small.box[0] >= large.box[0]).all() and (small.box[1] <= large.box[1]).all())


def _set_spares_aside(pieces: list[Piece], diagonal: float) -> tuple[list[Piece], list[Piece]]:
    """Game characters hold every weapon at once, to be shown one at a time. Each hand keeps its first."""
    kept: list[Piece] = []
    spares = []
    for piece in pieces:
        joint = piece.solid.node.parents[-1:]
        held = bool(joint) and joint_part(joint[0].replace("slot", " ")) == "arm" and piece is not pieces[0]
        rivals = [other for other in kept[1:] if held and other.solid.node.parents[-1:] == joint]
        if piece.label and piece.label.kind != "limb" and any(_touch(piece, other, diagonal) for other in rivals):
            spares.append(piece)
        else:
            kept.append(piece)
    return kept, spares


def _is_scene(pieces: list[Piece], host: Label) -> bool:
    """Whether the anchor is a slab of land with things standing about on it."""
    size = pieces[0].solid.size
    outdoors = [p for p in pieces[1:] if p.label and p.label.kind in ("tree", "rock", "yard", "building", "animal")]
    return host.kind == "ground" or (len(outdoors) >= 2 and size[1] < 0.45 * min(size[0], size[2]))


def _front(pieces: list[Piece], host: Label) -> tuple[float, ...] | None:
    """The level axis that the host faces along, from the most reliable clue that its parts give."""
    anchor = pieces[0].solid

    def towards(*signs: str) -> np.ndarray:
        found = [p.solid.centre for p in pieces[1:] if p.label and {singular(p.label.noun), *p.sides} & set(signs)]
        return (np.mean(found, 0) - anchor.centre) / (anchor.size + 1e-30) * (1, 0, 1) if found else np.zeros(3)

    if host.kind == "ground":
        return None
    clues = [towards("front") - towards("back")]
    if host.kind in ANIMALS:
        clues.append(towards("head", "eyes") - towards("tail"))
    if host.traits.sides == "own":
        clues += [towards("gun") - towards("rudder", "cape"), np.cross(towards("left") - towards("right"), (0, 1, 0))]
    else:
        rear = towards("backrest", "pillow") if host.noun.endswith("bed") else towards("backrest")
        clues += [_panel_side(pieces), -rear]
    for clue in clues:
        less, most = np.sort(np.abs(clue[[0, 2]]))
        if most > 0.15 and most > 1.5 * less:
            return tuple((np.sign(clue) * (np.abs(clue) == most) + 0.0).tolist())
    return None


def _panel_side(pieces: list[Piece]) -> np.ndarray:
    """The side of the anchor that its doors and drawers come closest to standing out from."""
    panels = [p.solid for p in pieces[1:] if p.label and singular(p.label.noun) in ("door", "drawer")]
    side, anchor = np.zeros(3), pieces[0].solid
    if panels:
        proud = ((union_box(panels) - anchor.box) * [[-1], [1]] / anchor.diagonal)[:, [0, 2]]
        if np.diff(np.sort(proud, None)[-2:])[0] > 0.01:
            high, axis = np.unravel_index(proud.argmax(), proud.shape)
            side[2 * axis] = 2 * high - 1
    return side
