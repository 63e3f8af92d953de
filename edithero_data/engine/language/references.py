"""Finds the words that pick out one part, or one set of twins, and nothing else in the same state."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from edithero_data.engine.assembly.solids import box_gap
from edithero_data.engine.assembly.state import Assembly
from edithero_data.engine.language.colors import distinct_colors
from edithero_data.engine.materials import FINISHES
from edithero_data.engine.vocabulary import PIECE, SYNONYMS, is_plural, plural, singular

Slots = tuple[str, ...]
NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
STACKED = ("panel", "fitting", "layer", "cushion", "detail", "body", "unknown")  # kinds that are told apart by height
APART = 0.05  # twins this far apart along an axis, in host diagonals, are in different rows


def references(state: Assembly) -> dict[Slots, str]:
    """Every set of slots that words can pick out, with its plainest phrase. The anchor is never among them."""
    if "references" not in state.memo:
        found: dict[Slots, str] = {}
        for twins in twin_groups(state):
            for slots, phrase in _phrases(state, twins):
                if state.anchor not in slots:
                    found.setdefault(slots, phrase)
        state.memo["references"] = found
    return state.memo["references"]


def twin_groups(state: Assembly) -> list[Slots]:
    """Slots that one noun could mean: a pine tree and an oak tree are both trees. Or those of one description."""
    groups: dict[object, list[str]] = defaultdict(list)
    for name, occupant in state.slots.items():
        label = occupant.label
        groups[(label, occupant.arrival) if label.kind == PIECE else head_noun(label.noun)].append(name)
    return [tuple(names) for names in groups.values()]


def head_noun(noun: str) -> str:
    last = noun.split()[-1]
    return last[:-1] if last in ("rocks", "books", "flowers") else singular(last)


def thing(noun: str) -> str:
    """One word for all the nouns that a reader would not tell apart, such as "box" and "crate"."""
    return SYNONYMS.get(head_noun(noun), head_noun(noun))


def is_many(state: Assembly, slots: Slots) -> bool:
    return len(slots) > 1 or is_plural(state.slots[slots[0]].label.noun)


def count_word(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else str(count)


def noun_phrase(state: Assembly, slots: Slots, colored: bool = False, position: str = "") -> str:
    """The slots' current name and material, as far as they share them: "white marble rear wheels"."""
    occupants = [state.slots[name] for name in slots]
    nouns, finishes = {o.label.noun for o in occupants}, {o.finish for o in occupants}
    noun = occupants[0].label.noun if len(nouns) == 1 else head_noun(occupants[0].label.noun)
    colors = {o.label.color for o in occupants}
    look, described = "", occupants[0].label.kind == PIECE
    if len(finishes) == 1 and (finish := occupants[0].finish):
        look = FINISHES[finish].adjective if finish in FINISHES else finish
    elif finishes == {""} and len(colors) == 1 and (colored or described or noun == "piece"):
        look = occupants[0].label.color
    # A reviewer's name for a part may hold these words already, as "rear wheels" does.
    before = [word for word in f"{look} {position}".split() if word not in noun.split()]
    words = [*before, plural(noun) if len(slots) > 1 else noun]
    if described:
        label = occupants[0].label
        words = [label.modifier, *words, re.sub("(side|end)$", r"\1s", label.place) if len(slots) > 1 else label.place]
    return " ".join(filter(None, words))


def landmarks(state: Assembly, ignore: Slots) -> dict[str, str]:
    """The slots that need no further words to be told apart, with their names."""
    alone = [twins[0] for twins in twin_groups(state) if len(twins) == 1 and state.slots[twins[0]].label.kind != PIECE]
    return {name: f"the {noun_phrase(state, (name,))}" for name in alone if name != state.anchor and name not in ignore}


def positions(state: Assembly, twins: Slots) -> dict[Slots, str]:
    """Words such as "front left" for the rows and columns that twins stand in."""
    found: dict[Slots, str] = {}
    if state.slots[twins[0]].label.kind == PIECE:
        return found  # a description has its place already
    centres = {name: state.slots[name].solid.centre / state.diagonal for name in twins}
    sizes = np.array([solid.size for solid in state.solids(twins)]) / state.diagonal
    axes = [(np.array([0.0, 1, 0]), "bottom", "top")]
    if state.slots[twins[0]].label.kind not in STACKED or state.host.kind == "ground":
        axes = []
    if state.front is not None:
        left = np.cross((0, 1, 0), state.front) * (1 if state.host.traits.sides == "own" else -1)
        axes += [(np.array(state.front), "rear", "front"), (left, "right", "left")]

    def divide(names: Slots, said: list[str], remaining: list[tuple[np.ndarray, str, str]]) -> None:
        for number, (axis, low, high) in enumerate(remaining):
            order = sorted(names, key=lambda name: float(centres[name] @ axis))
            steps = np.diff([centres[name] @ axis for name in order])
            breadth = float(np.median(sizes @ np.abs(axis)))
            cuts = np.flatnonzero(steps > max(0.5 * breadth, APART * (axis[1] == 0), 0.35 * steps.max(initial=0))) + 1
            rows = [tuple(name for name in twins if name in row) for row in np.split(np.array(order), cuts)]
            words = {2: [low, high], 3: [low, "middle", high]}.get(len(rows), [])
            if len(rows) > 3 or (len(rows) == 3 and len(set(map(len, rows))) > 1):
                ending = "" if high == "left" and len(rows) == 3 else "most"  # what is between the sides is on neither
                words = [low + ending, *[""] * (len(rows) - 2), high + ending]
            for row, word in zip(rows, words):
                if word and not (word == "middle" and word in said):
                    found.setdefault(row, " ".join([*said, word]))
                    if len(row) > 1 and not said and "most" not in word:
                        divide(row, [word], remaining[number + 1 :])

    divide(twins, [], axes)
    return dict(sorted(found.items(), key=lambda item: item[1].count(" ")))


def sided(state: Assembly, slots: Slots, position: str, colored: bool = False) -> str:
    """A position and a name, saying whose left and right are meant."""
    phrase = noun_phrase(state, slots, colored, position)
    if "left" not in position and "right" not in position:
        return f"the {phrase}"
    if state.host.traits.sides == "own":
        return f"the {state.host.noun}'s {phrase}"
    return f"the {phrase} (seen from the front)"


def _phrases(state: Assembly, twins: Slots) -> Iterator[tuple[Slots, str]]:
    """Best first."""
    occupants = {name: state.slots[name] for name in twins}
    if occupants[twins[0]].label.kind == PIECE:
        count = {1: "the", 2: "both"}.get(len(twins), f"all {count_word(len(twins))}")
        yield (
            twins,
            f"{count} {noun_phrase(state, twins)}{' that you swapped in' if occupants[twins[0]].arrival else ''}",
        )
        return
    if len(twins) == 1:
        occupant = occupants[twins[0]]
        if occupant.arrival == "add":  # the host may have one like it, as part of its anchor
            yield (
                twins,
                f"the {noun_phrase(state, twins)} you added{' earlier' if occupant.edited < state.turn else ''}",
            )
        colored = not occupant.label.traits.part and " " not in occupant.label.color
        yield twins, f"the {noun_phrase(state, twins, colored)}"
        return
    if any(is_plural(occupant.label.noun) for occupant in occupants.values()):
        yield twins, f"all the {noun_phrase(state, twins)}"
    else:
        yield twins, f"{'both' if len(twins) == 2 else 'all ' + count_word(len(twins))} {noun_phrase(state, twins)}"
    for slots, position in positions(state, twins).items():
        yield slots, sided(state, slots, position)
    for name, occupant in occupants.items():
        label = occupant.label
        if occupant.finish:
            same = tuple(other for other in twins if occupants[other].finish == occupant.finish)
            yield same, f"the {noun_phrase(state, same)}"
        else:
            same = tuple(o for o in twins if (occupants[o].label.color, occupants[o].finish) == (label.color, ""))
            others = [occupants[other] for other in twins if other not in same]
            if others and all(not o.finish and distinct_colors(label.color, o.label.color) for o in others):
                yield same, f"the {noun_phrase(state, same, colored=True)}"
        if occupant.arrival and sum(other.arrival == occupant.arrival for other in occupants.values()) == 1:
            verb = "added" if occupant.arrival == "add" else "swapped in"
            yield (name,), f"the {noun_phrase(state, (name,))} you {verb} earlier"
    yield from _by_neighbour(state, twins)
    heights = sorted((float(occupant.solid.size[1]), name) for name, occupant in occupants.items())
    if heights[-1][0] > 1.3 * heights[-2][0] and state.host.kind == "ground":
        tallest = (heights[-1][1],)
        yield tallest, f"the {'taller' if len(twins) == 2 else 'tallest'} {noun_phrase(state, tallest)}"


def _by_neighbour(state: Assembly, twins: Slots) -> Iterator[tuple[Slots, str]]:
    for landmark, called in landmarks(state, twins).items():
        solid = state.slots[landmark].solid
        spans = sorted((float(np.linalg.norm(state.slots[name].solid.centre - solid.centre)), name) for name in twins)
        (near, name), (far, _) = spans[:2]
        gaps = {other: box_gap(state.slots[other].solid, solid) for other in twins}
        closest = gaps.pop(name)
        if far > 1.5 * near and min(gaps.values()) > 1.5 * closest + 0.03 * state.diagonal:
            yield (name,), f"the {noun_phrase(state, (name,))} nearest {called}"
