"""Cuts one node into pieces, along given lines or into its connected components."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.words import words
from edithero_data.engine.assembly.solids import Solid
from edithero_data.geometry.topology import weld
from edithero_data.mesh import Node, Primitive

_SIDE_WORDS = {"l": "left", "r": "right", "rear": "back", "hind": "back", "fore": "front", "middle": "mid"}


def side_words(name: str) -> list[str]:
    """The words of a name that say which of several twins it is."""
    found = (_SIDE_WORDS.get(word, word) for word in words(name))
    return sorted({word for word in found if word in ("left", "right", "front", "back", "mid")})


def groups(count: int, pairs: np.ndarray) -> np.ndarray:
    """(count,) group numbers, in order of first appearance, of things joined by (N, 2) pairs."""
    pairs = np.reshape(pairs, (-1, 2)).astype(np.int64)
    graph = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def component_labels(node: Node) -> np.ndarray:
    """(F,) the connected component of each face. Vertices in the same place are one, whatever their UVs."""
    faces = _welded(node)
    return np.unique(groups(faces.max() + 1, np.r_[faces[:, :2], faces[:, 1:]])[faces[:, 0]], return_inverse=True)[1]


def component_boxes(solid: Solid, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) lowest and highest corners of the boxes around the faces that have each of the (F,) labels."""
    low, high = np.full((labels.max() + 1, 3), np.inf), np.full((labels.max() + 1, 3), -np.inf)
    np.minimum.at(low, labels, solid.triangles.min(1))
    np.maximum.at(high, labels, solid.triangles.max(1))
    return low, high


def wiring(node: Node) -> str:
    """Identifies how triangles are joined, which no pose changes. Empty for a mesh too simple to tell by that."""
    faces = _welded(node)
    if len(faces) < 100:
        return ""
    degrees = np.sort(np.bincount(faces.ravel())[faces], axis=1)
    kinds, counts = np.unique(degrees @ (1 << 40, 1 << 20, 1), return_counts=True)
    return fingerprint(kinds.tolist(), counts.tolist())


def pick_faces(node: Node, mask: np.ndarray, name: str = "") -> Node:
    """The faces of a node that an (F,) mask picks."""
    picks = np.split(mask, np.cumsum([len(p.faces) for p in node.primitives])[:-1])
    return Node(name, tuple(p.subset(pick) for p, pick in zip(node.primitives, picks) if pick.any()))


def cut_apart(node: Node, owner: np.ndarray, names: list[str]) -> list[Node]:
    """A node for each of the (F,) numbers in `owner`, called by `names`. Number 0 is the trunk. Cuts are capped."""
    face, corner, across = neighbours(node)
    owner = _without_islands(_without_teeth(owner, face, across), face, across)
    if not (owner == 0).any():
        return [node]
    pieces = []
    for number in np.unique(owner):
        piece = pick_faces(node, owner == number, names[number] or node.name)
        cut = (owner[face] == number) & (owner[across] != number)
        rims = [cut & (owner[across] == other) for other in np.unique(owner[across[cut]])]
        pieces.append(Node(piece.name, piece.primitives + tuple(_cap(node, face[rim], corner[rim]) for rim in rims)))
    return pieces


def _welded(node: Node) -> np.ndarray:
    positions, faces = node.geometry
    return weld(positions)[faces]


def neighbours(node: Node) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each directed edge that has an opposite: its face, its first corner, and the face across it."""
    faces = _welded(node)
    start, end = faces.ravel().astype(np.int64), np.roll(faces, -1, 1).ravel().astype(np.int64)
    edges, opposites = (start << 32) + end, (end << 32) + start
    order = np.argsort(edges, kind="stable")
    other = order[np.searchsorted(edges[order], opposites).clip(max=len(order) - 1)]
    paired = np.flatnonzero(edges[other] == opposites)
    return paired // 3, paired % 3, other[paired] // 3


def _without_teeth(owner: np.ndarray, face: np.ndarray, across: np.ndarray) -> np.ndarray:
    """A cut along triangle edges is a saw blade. A face with two edges on one other part joins it, a part at a time."""
    owner = owner.copy()
    for number in [*np.unique(owner)[::-1]] * 2:
        owner[np.bincount(face[owner[across] == number], minlength=len(owner)) >= 2] = number
    return owner


def _without_islands(owner: np.ndarray, face: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Stray weights and misnamed joints leave patches of one part on another. They go to the part around them."""
    same = owner[face] == owner[across]
    patch = groups(len(owner), np.stack([face[same], across[same]], 1))
    sizes, mended = np.bincount(patch), owner.copy()
    for number in np.unique(patch[face[~same]]):
        own = patch == number
        if sizes[number] < sizes[patch[owner == owner[own][0]]].max() / 2:
            mended[own] = np.bincount(owner[across[own[face] & ~same]]).argmax()
    return mended


def _cap(node: Node, faces: np.ndarray, corners: np.ndarray) -> Primitive:
    """A fan from the middle of a rim to its edges, in the colour that the surface has at the first of them."""
    positions, indices = node.geometry
    start, end = positions[indices[faces, corners]], positions[indices[faces, (corners + 1) % 3]]
    points = np.stack([end, start, np.broadcast_to(start.mean(0), start.shape)], 1).reshape(-1, 3)
    firsts = np.cumsum([0, *(len(p.faces) for p in node.primitives)])
    which = int(np.searchsorted(firsts, faces[0], "right")) - 1
    source = node.primitives[which]
    fan = np.arange(len(points)).reshape(-1, 3)
    like = source.reindexed(np.full(len(points), source.faces[faces[0] - firsts[which], 0]), fan)
    return Primitive(points, fan, like.material, None, like.uvs, like.colors)
