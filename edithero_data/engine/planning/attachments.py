"""Sets new things against sides and curved surfaces, by the contact frame of a place that rays find."""

import random

import numpy as np

from edithero_data.engine.assembly.solids import Solid
from edithero_data.engine.assembly.state import Assembly
from edithero_data.engine.ingest.library import Item
from edithero_data.engine.planning.placement import YAWS, foot, pose_of
from edithero_data.geometry.contacts import SINK, ContactFrame, facing, surface_frame, travel
from edithero_data.mesh.model import similarity

TRIES = 14  # places, for each size
WALL = 0.45  # the most that a side's normal may point up or down
SLOPE = 0.85  # the least cosine between a curved top's normal and the vertical
THIN = 0.45  # what hangs flat is at most this deep, for its width
_DOWN = np.array([0.0, -1, 0])


def hang(
    state: Assembly, support: str, item: Item, solid: Solid, diagonal: float, view: np.ndarray, rng: random.Random
) -> np.ndarray | None:
    """The (4, 4) pose that fixes a flat thing by its back to a side of a slot that faces `view`, at this diagonal."""
    axis = 0 if solid.size[0] < solid.size[2] else 2
    if solid.size[axis] > THIN * min(solid.size[1], solid.size[2 - axis]):
        return None
    # Unless an index or its own host says otherwise, its face is the side that has more detail.
    lean = (item.outward or item.front or solid.triangles.mean((0, 1)) - solid.centre)[axis]
    upright = max(YAWS, key=lambda yaw: float(yaw[2, axis] * (np.sign(lean) or 1))) * diagonal / solid.diagonal
    radius = 0.45 * min(solid.size[1], solid.size[2 - axis]) * diagonal / solid.diagonal
    sides = [np.eye(3)[level] * np.sign(view[level]) for level in (0, 2) if abs(view[level]) > 0.3]
    wall = state.slots[support].solid
    if state.host.kind in ("wagon", "boat"):  # its flanks, and not its ends
        sides = [side for side in sides if wall.size @ np.abs(side) < wall.size[[0, 2]].max()]
    for _ in range(TRIES if sides else 0):
        side = rng.choice(sides)
        frame = _place(state, support, -side, radius, rng)
        if frame is not None and abs(frame.direction[1]) < WALL:
            pose = pose_of(facing(np.array(frame.direction)) @ upright, solid.centre, np.array(frame.centre))
            seated = _seated(state, support, solid, pose, frame)
            if seated is not None and (state.host.kind == "person" or _on_outside(solid.posed(seated), wall, side)):
                return seated
    return None


def _on_outside(hung: Solid, wall: Solid, side: np.ndarray) -> bool:
    """Whether it is within the wall's outline as seen from that side, and not deep in an opening."""
    within = ((hung.box[0] >= wall.box[0]) & (hung.box[1] <= wall.box[1]))[side == 0].all()
    return bool(within and (hung.centre - wall.centre) @ side > 0.2 * wall.size @ np.abs(side))


def perch(state: Assembly, support: str, solid: Solid, linear: np.ndarray, rng: random.Random) -> np.ndarray | None:
    """The pose that stands a thing, turned and scaled by `linear`, on a sloping or rounded top. It leans with it."""
    base = foot(solid.posed(pose_of(linear, solid.centre, np.zeros(3))))
    radius = max(0.35 * float(np.ptp(base, axis=0)[[0, 2]].min()), state.tolerance)
    frames = [frame for _ in range(TRIES) if (frame := _place(state, support, _DOWN, radius, rng))]
    for frame in sorted(frames, key=lambda frame: -frame.direction[1])[:3]:
        if frame.direction[1] > SLOPE:
            x, _, z = np.cross((0, 1, 0), frame.direction)
            twist = np.array([[0, -z, 0], [z, 0, -x], [0, x, 0]])
            lean = np.eye(3) + twist + twist @ twist / (1 + frame.direction[1])  # Rodrigues' formula
            pose = pose_of(lean @ linear, foot(solid).mean(0), np.array(frame.centre))
            if (seated := _seated(state, support, solid, pose, frame)) is not None:
                return seated
    return None


def _place(state: Assembly, support: str, way: np.ndarray, radius: float, rng: random.Random) -> ContactFrame | None:
    """A smooth patch of a slot that a ray along `way` reaches before anything else. Rays favour the slot's middle."""
    own = state.slots[support].solid
    spread = np.array([rng.triangular(-0.45, 0.45) for _ in range(3)]) * own.size * (way == 0)
    if state.front is not None and state.host.traits.sides == "own":
        spread *= np.abs(state.front) + np.array([0, 1, 0])  # a load belongs on the spine of a creature or vehicle
    origin = own.centre + spread - 2 * state.diagonal * way
    frame = surface_frame(own.triangles, origin, way, radius, 0.35)
    if frame is None:
        return None
    if "triangles" not in state.memo:
        state.memo["triangles"] = np.concatenate([solid.triangles for solid in state.solids(state.slots)])
    return frame if surface_frame(state.memo["triangles"], origin, way, radius, 0.35) == frame else None


def _seated(state: Assembly, support: str, solid: Solid, pose: np.ndarray, frame: ContactFrame) -> np.ndarray | None:
    """Back a posed part away along the frame's direction, and bring it in until it touches, unless it misses."""
    own, outward = state.slots[support].solid, np.array(frame.direction)
    depth = float(((np.array(frame.centre) - solid.posed(pose).probes) @ outward).max())
    clearance = 0.5 * frame.radius + state.tolerance
    away = similarity(1, outward * (depth + clearance)) @ pose
    part = solid.posed(away)
    distance = travel(part.probes, part.triangles, own.probes, own.triangles, -outward)
    if not 0.3 * clearance < distance < 2 * clearance:
        return None
    return similarity(1, -outward * (distance + SINK * state.diagonal)) @ away
