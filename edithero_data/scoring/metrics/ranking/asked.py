"""What one turn asks for, worked out from the truth alone."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from edithero_data.core.once import once
from edithero_data.geometry.rays import FARTHEST, Window
from edithero_data.geometry.surfels import Surfels
from edithero_data.mesh import Mesh, Node
from edithero_data.scoring.metrics.ranking.likeness import TruePart
from edithero_data.scoring.metrics.ranking.visible import Visible
from edithero_data.scoring.protocol import PROTOCOL, Protocol

TOUCHING = 0.001  # surfaces that are closer than this are one
SAME_SHAPE = 0.9  # an old part this like the new one already looks right, so its replacement changes only the colour
_LEAST_SHOWN = 0.25
_FINEST_PITCH, _CLOSE_UP_RAYS = 1 / 400, 48  # the second from a close-up's centre to its rim


def whole_window(box: ArrayLike, protocol: Protocol) -> Window:
    """The rays that cover a chain's box and well beyond. Their unit is the chain side L."""
    low, high = np.reshape(box, (2, 3)).astype(np.float64)
    x, y, z = ((low + high) / 2).tolist()
    return Window((x, y, z), float((high - low).max()), (0.0, 0.0, 0.0), FARTHEST, protocol.ray_pitch)


@dataclass(frozen=True, eq=False)
class Asked:
    """A turn's old part, new part and rest. Either part may be empty."""

    op: str
    old_nodes: tuple[Node, ...]
    new_nodes: tuple[Node, ...]
    old: Visible
    new: Visible
    rest: Visible  # the target without the named slots
    whole: Window
    protocol: Protocol

    @classmethod
    def between(
        cls,
        before: Mesh,
        after: Mesh,
        op: str,
        slots: Collection[str],
        whole: Window,
        protocol: Protocol,
        visible: Callable[[tuple[Node, ...]], Visible],
    ) -> "Asked":
        old, new = (tuple(n for n in mesh.nodes if n.name in slots and n.triangle_count) for mesh in (before, after))
        rest = tuple(node for node in after.nodes if node.name not in slots)
        return cls(op, old, new, visible(old), visible(new), visible(rest), whole, protocol)

    @once
    def _boxes(self) -> np.ndarray:
        """(N, 2, 3) around each named slot, before and after."""
        return boxes_of((*self.old_nodes, *self.new_nodes), self.whole)

    @once
    def _reaches(self) -> np.ndarray:
        return 1.25 * np.maximum((self._boxes[:, 1] - self._boxes[:, 0]).max(1), self.protocol.least_reach)

    def in_reach(self, surfels: Surfels) -> np.ndarray:
        """(N,) bool: near enough to a named slot to be an attempt at it, misplaced by up to its size."""
        return near_boxes(surfels, self._boxes, self._reaches)

    @once
    def sizes(self) -> tuple[int, int]:
        """The rays of the whole window that show the old part, and the new."""
        rest = self.rest.within(self.whole)
        old, new = (np.count_nonzero(part.within(self.whole).clearance(rest) > 0) for part in (self.old, self.new))
        return int(old), int(new)

    @once
    def window(self) -> Window:
        """The rays by which the part is judged: a close-up, if it is small."""
        # A removal only counts rays, which takes far fewer than judging a shape does.
        hits, wanted = max(self.sizes), self.protocol.close_up_rays // (1 if self.new_nodes else 5)
        if hits >= wanted or not len(self._boxes):
            return self.whole
        low, high = self._boxes[:, 0].min(0), self._boxes[:, 1].max(0)
        (x, y, z), (a, b, c) = ((low + high) / 2).tolist(), (high - low).tolist()
        radius = math.sqrt(a * a + b * b + c * c) / 2 + float(self._reaches.max()) + self.protocol.stray_distance[1]
        pitch = max(self.whole.pitch * math.sqrt(hits / wanted), radius / _CLOSE_UP_RAYS, _FINEST_PITCH)
        if pitch > 0.6 * self.whole.pitch:  # too few more rays to be worth casting at every mesh again
            return self.whole
        return Window(self.whole.origin, self.whole.unit, (x, y, z), radius, pitch)

    @once
    def _exposed(self) -> tuple[Surfels, Surfels, float]:
        rest, parts, heights = self.rest.within(self.window), [], []
        for part in (self.old.within(self.window), self.new.within(self.window)):
            height = part.distances(rest, TOUCHING / 2, self.protocol.stray_distance[0], part.clearance(rest) > 0)
            parts.append(part.where(height > TOUCHING))
            heights += [quantile(height[height > TOUCHING], 0.5)] if len(parts[-1]) else []
        return parts[0], parts[1], min(heights, default=0.0)

    @property
    def old_exposed(self) -> Surfels:
        """What shows of the old part, in front of the rest."""
        return self._exposed[0]

    @property
    def new_exposed(self) -> Surfels:
        return self._exposed[1]

    @property
    def relief(self) -> float:
        """How far the flatter part typically stands out from the rest, up to the stray distance."""
        return self._exposed[2]

    @once
    def target(self) -> TruePart | None:
        """The new part, unless there is none or it cannot be seen."""
        if len(self.new_exposed) < self.protocol.least_part_rays:
            return None
        return TruePart(self.new, self.new_exposed, self.window, self.protocol)

    def target_without(self, hidden: np.ndarray) -> TruePart | None:
        """The new part, less the `hidden` ones of `new_exposed`, unless that leaves too little to judge by."""
        shown = self.new_exposed.where(~hidden) if hidden.any() else None
        if shown is None or len(shown) < max(_LEAST_SHOWN * len(hidden), self.protocol.least_part_rays):
            return self.target
        return TruePart(self.new, shown, self.window, self.protocol)

    @once
    def changes_shape(self) -> bool:
        """Whether a change of shape can be seen, which is where `edit_score` is defined."""
        if self.op == "retexture":
            return False
        if len(self.old_exposed) < self.protocol.least_part_rays:
            return self.target is not None
        return self.target is None or self.target.likeness(self.old_exposed).score < SAME_SHAPE

    @once
    def changes_anything(self) -> bool:
        """Whether a change of shape or colour can be seen, which is where `overall` is defined."""
        if self.changes_shape or self.target is None or not len(self.old_exposed):
            return self.changes_shape
        gap = self.target.colour_gap(self.old, self.target.likeness(self.old_exposed))
        return gap >= self.protocol.min_af_distance


def can_be_scored(before: Mesh, after: Mesh, op: str, slots: Collection[str], box: ArrayLike) -> bool:
    """Whether a turn would have `overall`, and unless it is a retexture, `edit_score` too.

    The meshes have a node per slot. `box` is around the whole chain: its lowest and then its highest corner.
    """
    window = whole_window(box, PROTOCOL)
    asked = Asked.between(before, after, op, slots, window, PROTOCOL, partial(visible_nodes, protocol=PROTOCOL))
    return asked.changes_anything if op == "retexture" else asked.changes_shape


def visible_nodes(nodes: Iterable[Node], protocol: Protocol) -> Visible:
    return Visible(partial(Mesh, tuple(nodes)), protocol)


def boxes_of(nodes: Iterable[Node], window: Window) -> np.ndarray:
    """(N, 2, 3) corners, in the window's units."""
    return (np.array([node.bounds for node in nodes]).reshape(-1, 2, 3) - window.origin) / window.unit


def near_boxes(surfels: Surfels, boxes: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """(N,) bool: within its reach of any of the boxes."""
    near, axes = np.zeros(len(surfels), bool), np.ascontiguousarray(surfels.points.T)
    for (low, high), reach in zip(boxes.astype(np.float32)[..., None], reaches.astype(np.float32)):
        x, y, z = axes - np.minimum(np.maximum(axes, low), high)
        near |= x * x + y * y + z * z <= reach * reach
    return near


def quantile(values: np.ndarray | Sequence[float], share: float) -> float:
    """One of the values, with no interpolation."""
    return float(np.sort(values)[int(share * (len(values) - 1))])
