"""What a chain's earlier turns asked for, and so which of a method's surplus surface they may excuse."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from edithero_data.dataset.chain import Chain
from edithero_data.mesh import Node


@dataclass(frozen=True, eq=False)
class History:
    """The true parts of the slots whose shape has been edited, up to and including one turn."""

    unnamed: frozenset[str]  # the slots that no turn has named
    parts: dict[Node, float]  # every version of them, and the turn's own parts, with areas in square chain sides
    present: dict[str, float]  # by slot, the area of those that the rest still has
    gone: tuple[Node, ...]  # those that other slots have lost, which a method that missed a turn still has
    made_and_gone: float  # the area of those among them that the method had to make, and so may have put anywhere

    @classmethod
    def up_to(cls, chain: Chain, turn: int, own: tuple[Node, ...], area: Callable[[Node], float]) -> "History":
        """`own` are the turn's old and new parts."""
        slots, named = chain.state(turn).slots, chain.turns[turn - 1].slots
        log = [change for change in chain.log if change.turn <= turn and change.op != "retexture"]
        reshaped = {change.slot for change in log if change.turn}
        versions = [change for change in log if change.part and change.slot in reshaped]
        latest = {change.slot: change for change in versions if change.slot in slots}
        gone = [change for change in versions if change.slot not in named and latest.get(change.slot) is not change]
        return cls(
            frozenset(slot for slot, change in slots.items() if not change.turn),
            {node: area(node) for node in (*map(chain.node, versions), *own) if node.triangle_count},
            {slot: area(chain.node(change)) for slot, change in latest.items() if slot not in named},
            tuple(map(chain.node, gone)),
            math.fsum(area(chain.node(change)) for change in gone if change.turn),
        )
