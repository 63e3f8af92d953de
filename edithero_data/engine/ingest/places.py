"""Names the pieces whose place and proportions leave no doubt, such as a wheel, or a figure's head and legs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edithero_data.engine.assembly.solids import Solid, joined, union_box
from edithero_data.engine.ingest.limbs import mirror_axis
from edithero_data.engine.vocabulary import ANIMALS, Label

# The least and the most of these that a host can have.
_COUNTS = {
    "leg": (2, 8),
    "post": (3, 4),
    "wheel": (2, 20),
    "arm": (2, 2),
    "wing": (2, 4),
    "head": (1, 1),
    "tail": (1, 1),
}


def nouns_by_place(solids: Sequence[Solid], nameless: Sequence[int], host: Label) -> dict[int, str]:
    """Nouns for some of the `nameless` solids. The solids are all the host's pieces, with its anchor first."""
    box, counts = union_box(list(solids)), dict(_COUNTS)
    if host.kind in ("person", *ANIMALS):
        nouns = _anatomy(solids, nameless, box, host) if nameless else {}
        counts |= {"leg": (4, 4)} if host.kind in ("animal", "dinosaur") else {}
    else:
        nouns = {index: _fitting(solids[index], solids[0], box, host) for index in nameless}
        counts |= {"leg": (3, 8), "wheel": (2 if host.kind in ("car", "wagon", "artillery") else 4, 20)}
    found = Counter(nouns.values())
    limits = {noun: counts.get(noun, (1, len(solids))) for noun in found if noun}
    return {index: noun for index, noun in nouns.items() if noun and limits[noun][0] <= found[noun] <= limits[noun][1]}


def _anatomy(solids: Sequence[Solid], nameless: Sequence[int], box: np.ndarray, host: Label) -> dict[int, str | None]:
    trunk, height = solids[0], max(box[1, 1] - box[0, 1], 1e-30)
    axis = mirror_axis(
        joined([solid for solid in solids if solid is trunk or _paired(solid, solids, 0) or _paired(solid, solids, 2)])
    )
    nouns: dict[int, str | None] = {}
    ends = []
    for index in nameless:
        solid = solids[index]
        low, offset = (solid.box[0, 1] - box[0, 1]) / height, solid.centre - trunk.centre
        if _paired(solid, solids, axis):
            shoulder = trunk.box[0, 1] < solid.box[1, 1] < trunk.box[1, 1] + 0.15 * height
            if host.kind == "fish":
                nouns[index] = "fin"
            elif low < 0.05 and offset[1] < 0 and solid.size[1] > 0.15 * height:
                nouns[index] = "leg"
            elif host.kind == "person" and shoulder and abs(offset[axis]) > 0.4 * trunk.size[axis]:
                nouns[index] = "arm" if abs(offset[2 - axis]) < trunk.size[2 - axis] else None
            elif host.kind == "bird" and shoulder:
                nouns[index] = "wing"
        elif abs(offset[axis]) < 0.25 * max(trunk.size[axis], solid.size[axis]):
            if host.kind == "person":
                on_neck = abs(solid.box[0, 1] - trunk.box[1, 1]) < 0.15 * height and solid.centre[1] > trunk.box[1, 1]
                nouns[index] = "head" if on_neck and solid.size.min() > 0.5 * solid.size.max() else None
            elif abs(offset[2 - axis]) > 0.35 * trunk.size[2 - axis]:
                ends.append(index)
    if host.kind == "fish":
        return nouns | {
            index: "tail" for index in ends if len(ends) == 1 and solids[index].size[1] > 0.4 * trunk.size[1]
        }
    if len(ends) == 1 and host.kind in ("animal", "dinosaur"):
        end = solids[ends[0]]
        thin, tapers = end.size.min() < 0.5 * end.size.max(), _bulk_at_tip(end, trunk) < 0.33 * end.size.min()
        nouns[ends[0]] = None if thin != tapers else "tail" if thin else "head"
    if len(ends) == 2 and host.kind != "critter":
        tail, head = sorted(ends, key=lambda index: _bulk_at_tip(solids[index], trunk))
        if _bulk_at_tip(solids[head], trunk) > 1.3 * _bulk_at_tip(solids[tail], trunk):
            nouns |= {head: "head", tail: "tail"}
    return nouns


def _paired(solid: Solid, solids: Sequence[Solid], axis: int) -> bool:
    """Whether it lies to one side of the first solid, and another of its size lies about opposite."""
    mirrored = solid.centre
    mirrored[axis] = 2 * solids[0].centre[axis] - mirrored[axis]
    return abs(mirrored[axis] - solid.centre[axis]) > 0.6 * solid.size[axis] and any(
        np.linalg.norm(other.centre - mirrored) < 0.35 * solid.diagonal
        and abs(other.sampled.area - solid.sampled.area) < 0.35 * solid.sampled.area
        for other in solids[1:]
        if other is not solid
    )


def _bulk_at_tip(end: Solid, trunk: Solid) -> float:
    """The share of a solid's surface in its further half. A tail tapers, and a head does not."""
    reach = np.linalg.norm(end.samples - trunk.centre, axis=1)
    return float((reach > (reach.min() + reach.max()) / 2).mean() * np.sort(end.size)[0])


def _fitting(solid: Solid, anchor: Solid, box: np.ndarray, host: Label) -> str | None:
    whole = (box[1] - box[0]).clip(min=1e-6 * solid.diagonal)
    low, high = (solid.box[:, 1] - box[0, 1]) / whole[1]
    narrow, wide = sorted(solid.size[[0, 2]])
    height, footprint = solid.size[1], narrow * wide / (whole[0] * whole[2])
    if host.kind in ("car", "wagon", "artillery", "aircraft", "unknown") and low < 0.05 and _is_wheel(solid):
        return "wheel"
    if host.kind in ("car", "wagon") and low < 0.05 and high < 0.7 and _is_wheel(solid, pair=True):
        return "wheels"
    if host.kind in ("table", "seat", "cabinet") and low < 0.03 and height > 2 * wide:
        return "post" if host.noun.endswith("bed") else "leg"
    soft = host.noun.split()[-1] in ("bed", "sofa", "couch", "armchair")
    if soft and low > 0.25 and 0.03 < footprint < 0.2 and wide < 0.5 * whole.max() and _plump(solid):
        return "pillow"
    if host.noun.endswith("bed") and low > 0.15 and footprint > 0.35 and high < 0.95:
        return "blanket" if solid.size.max() < 0.85 * whole.max() else "mattress"
    if host.kind in ("cabinet", "kitchen", "laundry") and _is_panel(solid, anchor):
        return "door" if height > 0.6 * wide else "drawer" if height < 0.45 * wide else None
    if host.kind == "boat" and low > 0.2 and min(height, wide) > 0.3 * whole[1] and _is_sheet(solid):
        return "sail"
    if host.kind in ("cookware", "cargo") and low > 0.4 and high > 0.97 and footprint > 0.45:
        return "lid"
    if host.kind == "building" and low < 0.03 and high < 0.15 and footprint > 0.8:
        return "base"
    if host.kind == "building" and low > 0.4 and high > 0.9 and narrow * wide > 0.7 * anchor.size[0] * anchor.size[2]:
        return "roof" if solid.box[1, 1] > anchor.box[1, 1] and height > 0.25 * narrow else None
    return None


def _is_wheel(solid: Solid, pair: bool = False) -> bool:
    """Whether it is round about a level axis, and no wider than it is high unless it is a `pair` on an axle."""
    for axis in (0, 2):
        across = [1, 2 - axis]
        radius = np.linalg.norm((solid.samples - solid.centre)[:, across], axis=1).max()
        if np.allclose(solid.size[across], 2 * radius, rtol=0.13, atol=0) and pair == (
            solid.size[axis] > 0.95 * solid.size[1]
        ):
            return True
    return False


def _is_panel(solid: Solid, anchor: Solid) -> bool:
    """Whether it is an upright slab that covers a fair share of one side of the anchor."""
    axis = 0 if solid.size[0] < solid.size[2] else 2
    outside = abs(solid.centre - anchor.centre)[axis] > 0.38 * anchor.size[axis]
    broad = solid.size[2 - axis] > 0.3 * anchor.size[2 - axis] and solid.size[1] > 0.08 * anchor.size[1]
    return bool(
        outside
        and broad
        and solid.size[axis] < 0.4 * solid.size[2 - axis]
        and solid.box[0, 1] < anchor.box[1, 1] - 0.5 * solid.size[1]
    )


def _is_sheet(solid: Solid) -> bool:
    """Whether it is thin, and fills its outline as cloth does and rigging does not."""
    narrow, wide = sorted(solid.size[[0, 2]])
    return bool(narrow < 0.45 * wide and solid.sampled.area > 0.8 * wide * solid.size[1])


def _plump(solid: Solid) -> bool:
    """Whether it is about as long as it is wide, and thinner than both, however it is tilted."""
    thin, middle, long = np.sqrt(np.linalg.eigvalsh(np.cov(solid.samples.T)).clip(min=0))
    return bool(0.15 * long < thin < 0.8 * middle and middle > 0.5 * long)
