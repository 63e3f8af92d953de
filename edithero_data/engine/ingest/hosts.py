"""Turns a model into a host: an anchor that is never edited, named slots around it, and the way that it faces."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.words import words
from edithero_data.engine.assembly.solids import Solid, box_gap, gap, joined, union_box
from edithero_data.engine.ingest.cutting import (
    component_boxes,
    component_labels,
    groups,
    pick_faces,
    side_words,
)
from edithero_data.engine.ingest.limbs import mirror_axis, split_limbs
from edithero_data.engine.ingest.places import nouns_by_place
from edithero_data.engine.language.descriptions import describe
from edithero_data.engine.sight import Sight
from edithero_data.engine.vocabulary import (
    ANIMALS,
    PIECE,
    Label,
    guess_names,
    is_plural,
    joint_part,
    kind_of,
    read_caption,
    read_name,
    singular,
)
from edithero_data.geometry.contacts import TOUCH
from edithero_data.mesh import Mesh, Node

MOST_PIECES = 250
MOST_COMPONENTS = 60  # smaller ones go with these
MOST_LOOKS = 5  # nameless pieces of one host that are looked at, twins aside
SMALLEST_SLOT, SMALLEST_NAMELESS = 0.04, 0.1  # of the host's diagonal
EXPORT_WORDS = ("clone", "copy", "mesh", "geo", "low", "high", "lod", "angles")


class Unsplittable(EditHeroError):
    """A model that cannot be a host."""


@dataclass(frozen=True)
class Piece:
    solid: Solid
    label: Label | None
    sides: tuple[str, ...] = ()  # the side words in its name
    guesses: tuple[Label, ...] = ()  # what its name might mean, for looking to decide


@dataclass(frozen=True)
class Host:
    label: Label
    pieces: tuple[Piece, ...]  # the anchor comes first; all have labels
    spares: tuple[Piece, ...]  # alternatives that the file stacks in one place; they only join the library
    front: tuple[float, ...] | None


def split_host(
    mesh: Mesh, name: str, label: Label, sight: Sight | None = None, captions: Mapping[str, str] | None = None
) -> Host:
    """Split by nodes, skin joints and connected components. `captions` describe nodes, by their names.

    Raises Unsplittable if words can pick out none of the pieces.
    """
    if len(mesh.nodes) > MOST_PIECES:
        raise Unsplittable(f"it has {len(mesh.nodes)} nodes, and the limit for a host is {MOST_PIECES}")
    sight, diagonal = sight or Sight(), float(np.linalg.norm(mesh.bounds[1] - mesh.bounds[0]))
    pieces = [_named(node, name, (captions or {}).get(node.name)) for node in mesh.nodes if node.triangle_count]
    anchor, *others = _anchor_first(pieces, name, diagonal)
    trunk, *limbs = split_limbs(anchor.solid.node, {piece.label.noun for piece in others if piece.label})
    anchor = replace(anchor, solid=Solid(trunk))
    others += [replace(_named(limb, ""), guesses=()) for limb in limbs]
    others, spares = _set_spares_aside(others, mesh)
    if sum(piece.solid.diagonal > SMALLEST_NAMELESS * diagonal for piece in others) < 2:
        anchor, *components = _components(anchor, label, diagonal)
        others += components
    others = [p if p.solid.diagonal > SMALLEST_SLOT * diagonal else Piece(p.solid, None) for p in others]
    pieces = _name_by_sight(_name_by_place([anchor, *others], label, diagonal), label, diagonal, sight)
    spares = [named for spare in spares if (named := _name_by_sight([anchor, spare], label, diagonal, sight)[1]).label]
    front = _front(pieces, label) or _facing(pieces, label, sight)
    wanted = _nameless(pieces, diagonal)
    described = (
        describe([piece.solid for piece in pieces], wanted, front, label.kind in ("person", *ANIMALS)) if wanted else {}
    )
    pieces = [replace(piece, label=described.get(index, piece.label)) for index, piece in enumerate(pieces)]
    pieces = _grouped(pieces, _links(pieces, diagonal))
    if len(pieces) < 2:
        raise Unsplittable("it does not split into parts that can be named or described")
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
    return Host(label, tuple(pieces), tuple(spares), None if label.kind == "ground" else _front(pieces, label) or front)


def _touch(a: Piece, b: Piece, diagonal: float) -> bool:
    return gap(a.solid, b.solid, TOUCH * diagonal) < np.inf


def _links(pieces: list[Piece], diagonal: float) -> list[tuple[int, int]]:
    return [(a, b) for a, b in combinations(range(len(pieces)), 2) if _touch(pieces[a], pieces[b], diagonal)]


def _named(node: Node, name: str, caption: str | None = None) -> Piece:
    """Labelled from its caption, else its own name, else its parent's. The host's name is often an empty prefix."""
    if caption and (captioned := read_caption(caption)):
        return Piece(Solid(node), replace(captioned, modifier=""))
    names = [own for own in (node.name, *node.parents[-1:]) if not _names_whole(own, name) and words(own) != ["plane"]]
    if _names_whole(node.name, name):
        names = []
    readings = [label for own in names for label in (read_name(own, ignore=words(name)), read_name(own)) if label]
    readings = [
        label
        for label in readings
        if label.traits.part or label.noun not in words(name) or label.noun in words(node.name)[-1:]
    ]
    label = min(readings, key=lambda label: (label.kind == "unknown", label.noun in ("top", "base")), default=None)
    guesses = [guess for own in names for guess in guess_names(own, ignore=words(name))]
    if label and singular(label.noun) in ("hand", "foot", "shoulder"):
        label = Label(joint_part(label.noun) or "arm", "limb")
    return Piece(
        Solid(node), label, tuple(side_words(node.name)), tuple(dict.fromkeys([label, *guesses] if label else guesses))
    )


def _names_whole(name: str, host: str) -> bool:
    """Whether a node is named after the whole model, like `bedDouble(Clone)` in bedDouble.glb."""
    own, whole = "".join(words(name)), "".join(words(host))
    rest = words(name)[len(words(host)) :]
    return bool(whole) and (own == whole or (own.startswith(whole) and all(word in EXPORT_WORDS for word in rest)))


def _anchor_first(pieces: list[Piece], host: str, diagonal: float) -> list[Piece]:
    floor = min(piece.solid.box[0, 1] for piece in pieces)
    nameless = not any(piece.label for piece in pieces)
    middle = np.median([piece.solid.centre for piece in pieces], axis=0)

    def claim(piece: Piece) -> float:
        named = _names_whole(piece.solid.node.name, host) or (piece.label and piece.label.kind == "body")
        grounded = piece.solid.box[0, 1] - floor < 0.05 * piece.solid.size[1]
        weight = 4 if named else 1.5 if grounded else 1
        if nameless:  # a figure's head may be its largest piece, but its trunk is lower, central, and holds the most
            weight *= min(sum(box_gap(piece.solid, other.solid) < TOUCH * diagonal for other in pieces), 6)
            weight /= 1 + 8 * np.linalg.norm((piece.solid.centre - middle)[[0, 2]]) / diagonal
            weight /= 1 + 4 * (piece.solid.box[0, 1] - floor) / diagonal
        return piece.solid.diagonal * weight

    anchor = max(pieces, key=claim)
    others = [piece for piece in pieces if piece is not anchor]
    return [anchor, *(Piece(p.solid, None) if p.label and p.label.kind == "body" else p for p in others)]


def _in_context(piece: Piece, host: Label) -> Piece:
    """A cannon's barrel is no cask, and a blender's cup no teacup: such a part keeps its name but not its kind."""
    label = piece.label
    # The "cannon" of a cannon is what its mount carries.
    if label and label.noun.split()[-1] == host.noun.split()[-1] and label.kind != "houseplant":
        return replace(piece, label=Label("upper part", "detail"))
    if label and label.kind not in host.traits.takes and (label.traits.takes or label.kind == "tableware"):
        return replace(piece, label=replace(label, kind="detail"))
    return piece


def _components(whole: Piece, host: Label, diagonal: float) -> list[Piece]:
    """The core first. Small components go with the large one around them, and those of one fitting stay together."""
    node, labels = whole.solid.node, component_labels(whole.solid.node)
    low, high = component_boxes(whole.solid, labels)
    sizes = np.linalg.norm(high - low, axis=1)
    # A roof or a pavement can be the widest piece of a building, but its walls are its core.
    bulk = np.prod((high - low) ** ((1, 2, 1) if host.kind == "building" else (1, 0.5, 1)), axis=1)
    core = int(bulk.argmax())
    order = [int(number) for number in np.argsort(-sizes, kind="stable")[:MOST_COMPONENTS] if number != core]
    large = [core]
    for number in order:
        margin = 0.15 * sizes[number]
        inside = (low[large[1:]] <= low[number] + margin) & (high[large[1:]] >= high[number] - margin)
        held = inside.all(1) & (sizes[large[1:]] < 0.5 * diagonal)  # a hub in its tyre, or a pane in its frame
        if sizes[number] > SMALLEST_SLOT * diagonal and not held.any():
            large.append(number)
    middles = (low + high)[:, None] / 2
    apart = np.linalg.norm(np.maximum(low[large] - middles, middles - high[large]).clip(min=0), axis=2)
    owner = (apart + 0.02 * sizes[large] + diagonal * (sizes[large] < sizes[:, None])).argmin(1)
    owner[large] = np.arange(len(large))
    pieces = [Piece(Solid(pick_faces(node, owner[labels] == number)), None) for number in range(len(large))]
    if len(pieces) == 1:
        return [whole]
    fitting = groups(len(pieces), np.array([(a, b) for a, b in _links(pieces, diagonal) if a]))
    solids = []
    for number in np.unique(fitting)[1:]:
        members = [piece.solid for piece, own in zip(pieces, fitting) if own == number]
        solids += [joined(members)] if joined(members).diagonal < 0.45 * diagonal else members
    return [replace(whole, solid=pieces[0].solid), *(_named_by_material(solid) for solid in solids)]


def _named_by_material(solid: Solid) -> Piece:
    """Materials are often named after what they cover, such as `RoofBlack`."""
    labels = {read_name(primitive.material.name) for primitive in solid.node.primitives}
    label = labels.pop()
    if labels or label is None or not label.traits.part or label.kind == "body" or label.noun in ("top", "base"):
        return Piece(solid, None)
    return Piece(solid, label, guesses=(label,))


def _nameless(pieces: list[Piece], diagonal: float) -> list[int]:
    """The pieces without a name that are large enough to be a slot, largest first."""
    found = [
        i for i, p in enumerate(pieces) if i and p.label is None and p.solid.diagonal > SMALLEST_NAMELESS * diagonal
    ]
    return sorted(found, key=lambda index: -pieces[index].solid.diagonal)


def _name_by_place(pieces: list[Piece], host: Label, diagonal: float) -> list[Piece]:
    taken, nameless = {piece.label.noun for piece in pieces if piece.label}, _nameless(pieces, diagonal)
    nouns = nouns_by_place([piece.solid for piece in pieces], nameless, host)
    if host.kind == "person":
        nouns |= {i: "arm" for i in nameless if pieces[i].sides and i not in nouns}
    labels = {index: Label(noun, kind_of(noun).name) for index, noun in nouns.items() if noun not in taken}
    return [replace(p, label=labels[i], guesses=()) if i in labels else p for i, p in enumerate(pieces)]


def _name_by_sight(pieces: list[Piece], host: Label, diagonal: float, sight: Sight) -> list[Piece]:
    """Check the names that came from words, and look at the largest pieces that have none. Twins share one look."""
    named, looks = list(pieces), 0
    seen: dict[tuple[object, ...], Label | None] = {}
    for index in dict.fromkeys([*(i for i, p in enumerate(pieces) if i and p.guesses), *_nameless(pieces, diagonal)]):
        piece = pieces[index]
        key = piece.guesses, piece.label, piece.solid.node.triangle_count
        if key not in seen and (piece.guesses or looks < MOST_LOOKS):
            looks += not piece.guesses
            rest = [other.solid.node for other in pieces if other is not piece]
            seen[key] = sight.name_part(piece.solid.node, rest, host, piece.guesses, piece.label)
        label = seen.get(key)
        whole = (
            label is not None
            and not piece.guesses
            and (label.kind == "body" or label.noun.split()[-1] == host.noun.split()[-1])
        )
        named[index] = replace(piece, label=None if whole else label)
    return named


def _facing(pieces: list[Piece], host: Label, sight: Sight) -> tuple[float, ...] | None:
    """A figure whose parts do not give its front away is looked at from both ends."""
    if host.kind != "person":
        return None
    whole = joined([piece.solid for piece in pieces])
    front = sight.faces(whole.node, np.eye(3)[2 - mirror_axis(whole)])
    return None if front is None else tuple(front.tolist())


def _belong_together(a: Piece, b: Piece) -> bool:
    if a.label is None or b.label is None or a.label.noun != b.label.noun or a.label.kind == PIECE:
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


def _set_spares_aside(pieces: list[Piece], mesh: Mesh) -> tuple[list[Piece], list[Piece]]:
    """Game characters hold every weapon at once, to be shown one at a time. Each hand keeps its first."""
    joints = {name for node in mesh.nodes for name in node.joint_names}
    kept: list[Piece] = []
    spares = []
    for piece in pieces:
        node = piece.solid.node
        joint = node.parents[-1] if node.parents else ""
        held = joint_part(joint.replace("slot", " ")) == "arm" or (joint in joints and not words(joint))
        rivals = [other for other in kept if held and other.solid.node.parents[-1:] == (joint,)]
        limb = node.joint_names or (piece.label and piece.label.kind == "limb")
        if not limb and any(box_gap(piece.solid, other.solid) == 0 for other in rivals):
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
