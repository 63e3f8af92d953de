"""The checks that every edit must pass. Each failure is a short reason, the same for every edit that fails that way."""

from collections.abc import Collection, Iterator

import numpy as np

from edithero_data.engine.assembly.solids import contact, gap
from edithero_data.engine.assembly.state import Assembly, Occupant
from edithero_data.engine.plan import Step
from edithero_data.geometry import voxels
from edithero_data.geometry.regions import chain_grid
from edithero_data.mesh import Mesh
from edithero_data.render import Camera, edit_masks, get_renderer, over_white
from edithero_data.scoring.metrics.ranking.asked import can_be_scored
from edithero_data.scoring.protocol import PROTOCOL

INTERPENETRATION = 0.02
REPLACEMENT_SCALE = (0.55, 1.6)  # of the diagonal of what the slot last held
ADDITION_SCALE = (0.08, 0.8)  # of the host's diagonal
VISIBLE_SHARE = 0.012  # of the silhouette in view 0; twice that for a replacement, or a near copy would do
UNHIDDEN = {"add": 0.65, "replace": 0.4}  # of a new part, in view 0
PIXEL_STEP = 20  # of 255, in any channel
VIEW_SIZE = 160  # pixels

NO_CONTACT = "no contact with the host"
GAP = "the gap exceeds 1% of the diagonal"
SCALE = "scale out of range"
STRANDS = "strands a part that was attached"
PENETRATES = f"interpenetration above {INTERPENETRATION}"
UNSTEADY = "does not rest on its support"
INVISIBLE = "not visible in view 0"
TOO_SLIGHT = "changes too little to be scored"
AMBIGUOUS = "no wording picks out just this part"


def physical_faults(before: Assembly, after: Assembly, step: Step) -> Iterator[str]:
    """Why the edit would not hold together. Cheap checks come first, so stop at the first if one is enough."""
    if step.op == "retexture":
        return
    for name in step.slots if step.op != "remove" else ():
        new = after.slots[name]
        if not _sized_sensibly(new, (before.slots | before.absent).get(name), before.diagonal):
            yield SCALE
        if name not in after.depths:
            near = any(gap(new.solid, other, 5 * after.tolerance) < np.inf for other in after.solids(after.depths))
            yield GAP if near else NO_CONTACT
        elif step.op == "replace" and set(before.holders(name)).isdisjoint(after.neighbours(name)):
            yield NO_CONTACT  # it only brushes against something else
        elif new.pose is not None and new.label.traits.mount == "stand" and not _steady(after, name):
            yield UNSTEADY
        joined = before.neighbours(name) if step.op == "replace" else after.holders(name)
        if interpenetration(after, name, new, joined) > INTERPENETRATION:
            yield PENETRATES
    if before.stranded_in(after):
        yield STRANDS


def seen_faults(
    before: Assembly, after: Assembly, step: Step, camera: Camera, box: np.ndarray, margin: float = 1.0
) -> Iterator[str]:
    """Why the edit could not be seen or scored, with `box` around the whole chain. `margin` raises both bars."""
    if step.op != "retexture":
        grid = chain_grid(box)
        old, new = (voxels.voxelize(*state.mesh.geometry, grid) for state in (before, after))
        needed = {"add": [new & ~old], "remove": [old & ~new], "replace": [new & ~old, old & ~new]}[step.op]
        if min(map(voxels.count, needed)) < margin * PROTOCOL.min_required_cells:
            yield TOO_SLIGHT
    if changed_share(before, after, camera) < margin * VISIBLE_SHARE * (1 + (step.op == "replace")):
        yield INVISIBLE
    elif not can_be_scored(before.mesh, after.mesh, step.op, step.slots, box):
        yield TOO_SLIGHT


def is_plain_to_see(before: Assembly, after: Assembly, step: Step, camera: Camera) -> bool:
    """A higher bar for new edits. Glass, or a drawer in the colour of its desk, only just passes as visible."""
    if changed_share(before, after, camera, 2 * PIXEL_STEP) < (2.5 if step.op == "replace" else 1.5) * VISIBLE_SHARE:
        return False
    if step.op == "retexture" or step.choice is None or len(step.slots) > 1:  # of twins, the far ones are hidden
        return True
    alone = Mesh(tuple(node for node in after.mesh.nodes if node.name in step.slots))
    small = [camera.resized(VIEW_SIZE // 2)]
    shown, whole = (edit_masks(mesh, mesh, step.slots, small, dilation=0).sum() for mesh in (after.mesh, alone))
    return bool(shown >= UNHIDDEN[step.op] * whole)


def changed_share(before: Assembly, after: Assembly, camera: Camera, step: int = PIXEL_STEP) -> float:
    """The pixels that differ by more than `step`, as a share of those that either state covers."""
    (old, old_cover), (new, new_cover) = _picture(before, camera), _picture(after, camera)
    return float((np.abs(old - new).max(2) > step).sum() / max((old_cover | new_cover).sum(), 1))


def interpenetration(state: Assembly, slot: str, new: Occupant, joined: Collection[str]) -> float:
    """The share of a part's surface that is inside other parts, not counting the contact itself.

    The contact is what lies within the contact distance of the parts that it is `joined` to, and any overlap that the
    artist gave two of the host's own pieces. Against all other parts, merely crossing their surface counts too.
    """
    points = new.solid.samples
    sunk, swallowed = np.zeros(len(points), bool), 0.0
    for name, other in state.slots.items():
        if name == slot or (new.pose is None and other.pose is None):
            continue
        sunk |= other.solid.buries(points, state.tolerance)
        if name not in joined:
            sunk |= np.isfinite(other.solid.reach(points, state.tolerance / 3))
        # A small part can be lost in a large one while covering very little of it.
        if name != state.anchor and other.solid.diagonal < new.solid.diagonal:
            lost = new.solid.buries(other.solid.samples, state.tolerance)
            if name not in joined:
                lost |= np.isfinite(new.solid.reach(other.solid.samples, state.tolerance / 3))
            swallowed = max(swallowed, float(lost.mean()) - 0.25 * (name in joined))
    return max(float(sunk.mean()), swallowed)


def _sized_sensibly(new: Occupant, old: Occupant | None, diagonal: float) -> bool:
    low, high = ADDITION_SCALE if old is None else REPLACEMENT_SCALE
    return low <= new.solid.diagonal / (diagonal if old is None else old.solid.diagonal) <= high


def _steady(state: Assembly, slot: str) -> bool:
    """Whether its middle is over its contacts."""
    solid = state.slots[slot].solid
    found = [contact(solid, other, 2 * state.tolerance) for other in state.solids(state.neighbours(slot))]
    points, middle = np.concatenate(found)[:, [0, 2]], solid.samples.mean(0)[[0, 2]]
    slack = (0.5 if state.slots[slot].label.kind == "flag" else 0.15) * solid.size[[0, 2]].max()
    return bool(((middle > points.min(0) - slack) & (middle < points.max(0) + slack)).all())


def _picture(state: Assembly, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    if camera not in state.memo:
        image = get_renderer().render(state.mesh, [camera.resized(VIEW_SIZE)])[0]
        state.memo[camera] = over_white(image).astype(np.int16), image[..., 3] > 8
    return state.memo[camera]
