"""Poses a replacement where the old part was: by its foot, its axle, its opening or its contact frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edithero_data.engine.assembly.checks import INTERPENETRATION, interpenetration
from edithero_data.engine.assembly.solids import Solid, gap, joined
from edithero_data.engine.assembly.state import Assembly
from edithero_data.engine.ingest.library import Item
from edithero_data.engine.vocabulary import ANIMALS, PIECE, is_plural
from edithero_data.geometry.contacts import SINK, ContactFrame, travel
from edithero_data.mesh.model import similarity

SNAP = 0.05  # the furthest that a part is drawn in to close a gap
STRETCH = 1.45  # the most that a door or a wheel is distorted to suit its opening
_QUARTER = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])
YAWS = [np.linalg.matrix_power(_QUARTER, turns) for turns in range(4)]
_MIRROR = np.diag([-1.0, 1, 1])
_UP = np.array([0.0, 1, 0])


def fit_replacement(state: Assembly, slot: str, item: Item, solid: Solid) -> np.ndarray | None:
    """The (4, 4) pose of `item`, whose surface is `solid`. None if it cannot be turned to suit the slot."""
    old, frame = state.slots[slot], state.frame(slot)
    mount = old.label.traits.mount
    if frame is None:
        return None
    if mount == "stand" or (old.label.kind == PIECE and item.label.kind != PIECE):
        return _standing(state, slot, item, solid)
    if mount == "joint":
        fit = _jointed(state, old.solid, frame, item, solid)
    else:
        fit = (_wheel if mount == "wheel" else _panel)(state, slot, item, solid)
    return None if fit is None else _settled(state, slot, solid, *fit)


def pose_of(linear: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The pose with this (3, 3) part that takes one point to another."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = linear, target - linear @ source
    return pose


def foot(solid: Solid) -> np.ndarray:
    """The (2, 3) box around what a solid stands on."""
    corners = np.concatenate([solid.triangles.reshape(-1, 3), solid.samples])
    low = corners[corners[:, 1] <= solid.box[0, 1] + 0.08 * solid.size[1]]
    return np.array([low.min(0), [low[:, 0].max(), solid.box[0, 1], low[:, 2].max()]])


def drop(solid: Solid, supports: Sequence[Solid], diagonal: float) -> np.ndarray | None:
    """The move that lowers a solid until it rests on the supports. None if it would miss them."""
    below = joined(list(supports))
    fall = travel(solid.probes, solid.triangles, np.concatenate([s.probes for s in supports]), below.triangles, -_UP)
    return None if np.isinf(fall) else similarity(1, (0, -fall - SINK * diagonal, 0))


def wear(head: Solid, hat: Solid, noun: str, turn: np.ndarray, diagonal: float) -> np.ndarray | None:
    """The pose of a hat on a head. A helmet, or a hat as deep as it is wide, must come down over the head."""
    width = hat.size[[0, 2]].max()
    for ease in (1.15, 1.35):
        scale = ease * head.size[[0, 2]].max() / width
        pose = pose_of(turn * scale, hat.centre, head.centre + _UP * (head.size[1] + scale * hat.size[1]))
        fall = drop(hat.posed(pose), [head], diagonal)
        if fall is not None:
            worn = hat.posed(fall @ pose)
            shallow = noun != "helmet" and hat.size[1] < 0.85 * width
            if shallow or worn.box[0, 1] < head.box[1, 1] - 0.75 * worn.size[1]:
                return fall @ pose
    return None


def _standing(state: Assembly, slot: str, item: Item, solid: Solid) -> np.ndarray | None:
    old, supports = state.slots[slot].solid, state.solids(state.beneath(slot))
    covers = item.label.kind in ("layer", "cushion")  # these are as wide as what they lie on
    spread, wanted = (float(np.hypot(*part.size[[0, 2]])) for part in (solid, old))
    slender = np.log((solid.size[1] / spread + 0.1) / (old.size[1] / wanted + 0.1))
    if not supports or abs(slender) > 0.7:
        return None
    scale = wanted / spread if covers else min(old.diagonal / solid.diagonal, 1.2 * wanted / spread)
    turn = min(YAWS, key=lambda yaw: _misfit(yaw, solid, old) + 0.3 * _misfacing(yaw, item.front or (0, 0, 1), state))
    source, target = foot(solid).mean(0), foot(old).mean(0)
    if covers:
        source[[0, 2]], target[[0, 2]] = solid.centre[[0, 2]], old.centre[[0, 2]]
    pose = pose_of(turn * scale, source, target + _UP * old.size[1] * 0.6)
    if item.label.kind == "hat":
        return wear(joined(supports), solid, item.label.noun, turn, state.diagonal)
    fall = drop(solid.posed(pose), supports, state.diagonal)
    return None if fall is None or -fall[1, 3] > 1.2 * old.size[1] + state.tolerance else fall @ pose


def _jointed(
    state: Assembly, old: Solid, frame: ContactFrame, item: Item, solid: Solid
) -> tuple[np.ndarray, np.ndarray] | None:
    direction = np.array(frame.direction)
    front = item.front if item.owner else item.front or (0, 0, 1)

    if item.label.noun == "head" and (front is None or state.front is None):
        return None  # it might look backwards

    def cost(turn: np.ndarray) -> float:
        bend = 0 if item.frame is None else 1 - turn @ item.frame.direction @ direction
        return float(_misfit(turn, solid, old) + 1.5 * bend + 2 * _misfacing(turn, front, state))

    turn = min([*YAWS, *(yaw @ _MIRROR for yaw in YAWS)], key=lambda turn: round(cost(turn), 2))
    if cost(turn) > 0.75:
        return None
    axis = int(np.abs(direction).argmax())
    size = np.abs(turn) @ solid.size
    # A leg must reach the ground, and a lid must cover its pot.
    scale = old.size[1] / size[1] if item.label.noun == "leg" else old.diagonal / solid.diagonal
    if item.frame is not None and item.label.kind in ("limb", "carried"):
        # A limb that is too thick hangs by a corner. On an animal, cut from one skin, it also leaves a stump showing.
        slack = 1.5 if state.host.kind in ANIMALS else 2.2
        if not frame.radius / slack < item.frame.radius * scale < frame.radius * slack:
            return None
        return pose_of(turn * scale, np.array(item.frame.centre), np.array(frame.centre)), direction
    if item.label.noun in ("lid", "roof", "shade", "blanket", "mattress", "bun"):
        scale = float(np.sqrt(old.size[0] * old.size[2] / (size[0] * size[2])))
    target = old.centre
    target[axis] += np.sign(direction[axis]) * (size[axis] * scale - old.size[axis]) / 2
    return pose_of(turn * scale, solid.centre, target), np.eye(3)[axis] * np.sign(direction[axis])


def _wheel(state: Assembly, slot: str, item: Item, solid: Solid) -> tuple[np.ndarray, np.ndarray] | None:
    old = state.slots[slot].solid
    (axis, error), (own, own_error) = _axle(old), _axle(solid)
    if max(error, own_error) > 0.2:
        return None
    outward = np.eye(3)[axis] * (np.sign(old.centre - state.slots[state.anchor].solid.centre)[axis] or 1)
    # A loose wheel shows its hub on the side that has more detail.
    lean = item.outward[own] if item.outward else solid.triangles[:, :, own].mean() - solid.centre[own]
    turn = max(YAWS, key=lambda yaw: float(yaw[:, own] @ outward) * (np.sign(lean) or 1))
    scales = np.full(3, old.size[1] / solid.size[1])
    pair, width = is_plural(item.label.noun), old.size[axis] / max(solid.size[own], 1e-30)
    scales[axis] = width if pair else min(scales[axis], max(1.25 * width, scales[axis] / STRETCH))
    target = old.centre + outward * (solid.size[own] * scales[axis] - old.size[axis]) / 2
    return pose_of(scales[:, None] * turn, solid.centre, target), outward * (not pair)


def _panel(state: Assembly, slot: str, item: Item, solid: Solid) -> tuple[np.ndarray, np.ndarray] | None:
    old = state.slots[slot].solid
    outward = _panel_normal(old, old.centre - state.slots[state.anchor].solid.centre, state.front, item.label.noun)
    own = _panel_normal(solid, np.array(item.outward or item.front or (1e-9, 0, 1)), item.front, item.label.noun)
    turn = max(YAWS, key=lambda yaw: float(yaw @ own @ outward))
    size, axis = np.abs(turn) @ solid.size, int(np.abs(outward).argmax())
    scales = old.size / size.clip(min=1e-30)
    if not scales[2 - axis] / STRETCH < scales[1] < scales[2 - axis] * STRETCH:
        return None
    if item.label.noun != "drawer":
        scales[axis] = np.sqrt(scales[1] * scales[2 - axis])
        scales[axis] = min(scales[axis], STRETCH * max(old.size[axis], state.tolerance) / max(size[axis], 1e-30))
    target = old.centre + outward * (size[axis] * scales[axis] - old.size[axis]) / 2
    return pose_of(scales[:, None] * turn, solid.centre, target), outward


def _panel_normal(solid: Solid, offset: np.ndarray, front: Sequence[float] | None, noun: str) -> np.ndarray:
    if noun == "drawer" and front is not None:
        return np.array(front, float)
    axis = 0 if solid.size[0] < solid.size[2] else 2
    return np.eye(3)[axis] * (np.sign(offset[axis]) or 1)


def _axle(wheel: Solid) -> tuple[int, float]:
    """The level axis that a wheel turns about, and how far from round it is across that axis."""
    errors = np.abs(wheel.size[[2, 0]] / max(wheel.size[1], 1e-30) - 1)
    return 2 * int(errors.argmin()), float(errors.min())


def _settled(state: Assembly, slot: str, solid: Solid, pose: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """Slide a part along a line until it touches its holders without sinking into them, or give up near the start."""
    holders, joints, step = state.solids(state.holders(slot)), state.neighbours(slot), 0.006 * state.diagonal
    offset = 0.0
    for _ in range(8 if outward.any() else 0):
        posed = solid.posed(similarity(1, outward * offset) @ pose)
        near = offset > 0 or any(gap(posed, holder, 0.6 * state.tolerance) < np.inf for holder in holders)
        if not near:
            space = min(gap(posed, holder, SNAP * state.diagonal) for holder in holders)
            if np.isinf(space) or offset <= -SNAP * state.diagonal:
                break
            offset = max(offset - space, -SNAP * state.diagonal)
        elif (
            interpenetration(state, slot, replace(state.slots[slot], pose=pose, solid=posed), joints) > INTERPENETRATION
        ):
            offset = min(offset + step, 0.15 * posed.diagonal)
        else:
            break
    return similarity(1, outward * offset) @ pose


def _misfit(turn: np.ndarray, solid: Solid, old: Solid) -> float:
    return float(np.abs(np.abs(turn) @ solid.size / solid.diagonal - old.size / old.diagonal).sum())


def _misfacing(turn: np.ndarray, front: Sequence[float] | None, state: Assembly) -> float:
    """From 0, if the part would face as the host does or either facing is unknown, to 2."""
    return 0.0 if front is None or state.front is None else float(1 - turn @ np.array(front, float) @ state.front)
