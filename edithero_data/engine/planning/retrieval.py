"""Finds a few varied library parts for a slot or a free face: by meaning, then filtered by shape and symmetry."""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from edithero_data.dataset.splits import KnownShapes
from edithero_data.engine.assembly.state import Assembly, Occupant
from edithero_data.engine.ingest.library import Item
from edithero_data.engine.language.references import head_noun, thing
from edithero_data.engine.vocabulary import ANIMALS, COMMON_NOUNS, PIECE, Label, is_plural, singular, usual_word

CANDIDATES = 8
SHAPE_DIFFERENCE = 0.6
SYMMETRY_DIFFERENCE = 0.45
SIZE_RATIO = 1.7
SAME_THING = 0.75  # the cosine above which two nouns outside the vocabulary are taken to be interchangeable
TEMPERATURE = 0.6
_EVERYDAY = frozenset(COMMON_NOUNS)


class Catalogue:
    """The parts of one split. `vectors` has a row for each item's caption, and `queries` one for each host's."""

    def __init__(self, items: Sequence[Item], vectors: np.ndarray, queries: dict[str, np.ndarray]) -> None:
        self.items, self.vectors, self.queries = items, vectors, queries
        self.rows = {item.id: row for row, item in enumerate(items)}
        self.by_kind, self.by_noun = defaultdict(list), defaultdict(list)
        for row in self.rows.values():
            if items[row].usable:
                self.by_kind[items[row].label.kind].append(row)
                self.by_noun[items[row].label.noun].append(row)

    def replacements(
        self, state: Assembly, slot: str, part: str, tried: Collection[str], rng: random.Random
    ) -> list[Item]:
        """`part` is the library part that the slot holds, before any retexture."""
        old, source = state.slots[slot], state.slots[state.anchor].credit.source
        traits, query = old.label.traits, self.vectors[self.rows[part]]
        if traits.mount == "fixed" or old.label.noun == "fin":  # a fin cut from a skin is a shard anywhere else
            return []
        if traits.name == PIECE and state.host.kind in ("person", *ANIMALS):
            return []  # it may be a head or a limb, for which no other shape will do
        own = self.items[self.rows[part]]
        kinds = list(traits.swaps if traits.swaps is not None else [traits.name])
        if traits.name == PIECE and state.beneath(slot):  # whatever it is, something that belongs there may stand there
            kinds += [kind for kind in state.host.traits.takes if kind != "hat"]
        others = {thing(occupant.label.noun) for name, occupant in state.slots.items() if name != slot}
        same, scores = KnownShapes([own.shape]), {}
        for row in (row for kind in kinds for row in self.by_kind[kind]):
            item = self.items[row]
            foreign = item.credit.source != source or item.spare
            if item.id in tried or not foreign or not _suits(item, old.label, state.host):
                continue
            if item.shape in same or not _true_to_size(item, old, state):
                continue
            similarity = round(float(self.vectors[row] @ query), 3)
            named = singular(item.label.noun) == singular(old.label.noun) or traits.name == PIECE
            if head_noun(item.label.noun) != head_noun(old.label.noun) and (
                thing(item.label.noun) in others or not (traits.name == "unknown" or _is_everyday(item))
            ):
                continue
            if traits.swaps is None and not named and (traits.name != "unknown" or similarity < SAME_THING):
                continue
            shape, symmetry = _differences(item.size, old.solid.size)
            if shape <= SHAPE_DIFFERENCE and (symmetry <= SYMMETRY_DIFFERENCE or traits.name == "carried"):
                # Beyond a point, a closer caption only means a duller edit.
                scores[row] = 4 * min(similarity, 0.5) - symmetry - 2 * shape + 2 * (item.label.kind != PIECE)
        return self._varied(scores, rng)

    def additions(
        self, state: Assembly, kinds: Sequence[str], nouns: Sequence[str], tried: Collection[str], rng: random.Random
    ) -> list[Item]:
        """Whole things of these kinds or nouns, of which the host has had none, favouring those that go with it."""
        source = state.slots[state.anchor].credit.source
        present = {thing(occupant.label.noun) for occupant in (state.slots | state.absent).values()}
        present.add(thing(state.host.noun))
        scores = {}
        for rows in [*(self.by_kind[kind] for kind in kinds), *(self.by_noun[noun] for noun in nouns)]:
            for row in rows:
                item = self.items[row]
                fresh = item.id not in tried and thing(item.label.noun) not in present
                whole = item.owner is None or item.stands or item.label.kind in ("hat", "carried")
                if fresh and whole and _is_everyday(item) and item.credit.source != source:
                    similarity = round(float(self.vectors[row] @ self.queries[source]), 3)
                    crowd = 0.3 * np.log(len(rows))  # or a pack with fifty barrels would give little else
                    scores[row] = 3 * min(similarity, 0.4) - crowd
        return self._varied(scores, rng)

    def _varied(self, scores: dict[int, float], rng: random.Random) -> list[Item]:
        """Softmax sampling by Gumbel noise, penalising likeness to earlier picks, and one pick from each source."""
        rows = np.array(list(scores), int)
        noisy = np.array([score - TEMPERATURE * np.log(rng.expovariate(1) + 1e-12) for score in scores.values()])
        sources = np.array([self.items[row].credit.source for row in rows])
        likeness = np.zeros(len(rows))
        picked: list[Item] = []
        while len(picked) < CANDIDATES and np.isfinite(noisy).any():
            best = int((noisy - 3 * likeness).argmax())
            picked.append(self.items[rows[best]])
            noisy[sources == sources[best]] = -np.inf
            likeness = np.maximum(likeness, (self.vectors[rows] @ self.vectors[rows[best]]).round(3))
        return picked


def _is_everyday(item: Item) -> bool:
    """A rare noun's kind says little about where the thing belongs: to WordNet, a coffin is a box like any other."""
    noun = item.label.noun
    return item.label.traits.part or not _EVERYDAY.isdisjoint((singular(noun), usual_word(noun), noun.split()[-1]))


def _suits(item: Item, old: Label, host: Label) -> bool:
    mount, owner = old.traits.mount, item.owner
    if mount == "stand" or (old.kind == PIECE and item.label.kind != PIECE):
        return item.stands
    if old.kind == PIECE and item.label.place != old.place:
        return False
    if old.kind == "carried":
        return True
    if mount == "wheel" and is_plural(item.label.noun) != is_plural(old.noun):
        return False
    if owner is None:  # a loose door or head may be meant for anything, unless an index says how it faces
        return mount == "wheel" or item.front is not None or host.kind in ("building", "person")
    return _realm(owner) == _realm(host)


def _true_to_size(item: Item, old: Occupant, state: Assembly) -> bool:
    """Whether another sort of thing would be about this big. A tent cannot take the place of a pebble."""
    room = state.metres(float(old.solid.size.max()))
    if head_noun(item.label.noun) == head_noun(old.label.noun) or not room or not item.label.metres:
        return True
    return 1 / SIZE_RATIO < item.label.metres / room < SIZE_RATIO or old.label.kind in (
        "layer",
        "garnish",
        "carried",
        "hat",
    )


def _realm(host: Label) -> str:
    """Parts are shared within one: a table's leg does not fit a horse, nor a car's wheel a watermill."""
    furniture = dict.fromkeys(("table", "cabinet", "kitchen", "seat"), "furniture")
    return {**furniture, "car": "wagon", "artillery": "wagon"}.get(host.kind, host.kind)


def _differences(one: Sequence[float], other: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """How two boxes differ in shape and in symmetry. With sides a >= b >= c, those are (b/a, c/a) and c/b."""
    (c, b, a), (z, y, x) = (sorted(max(side, 1e-30) for side in box) for box in (one, other))
    return abs(b / a - y / x) + abs(c / a - z / x), abs(c / b - z / y)
