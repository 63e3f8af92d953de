"""The parts that `match` may use: a dataset's train split, found by the words of their captions."""

import math
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

import pyarrow.compute as pc

from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.splits import KnownShapes
from edithero_data.rollout.match.candidates import Candidate
from edithero_data.rollout.match.words import Phrase, words_of

MAX_TRIANGLES = 100_000


def train_parts(library: Dataset) -> list[dict]:
    index = library.parts.index
    usable = (pc.field("split") == "train") & (pc.field("kind") == "library") & (pc.field("triangles") <= MAX_TRIANGLES)
    return list(index.filter(usable).select(["id", "name", "caption", "shape"]).sort_by("id").to_pylist())


def test_twins(library: Dataset, tested: Dataset) -> frozenset[str]:
    """The library's train parts that equal a test part of another dataset. Using one would be seeing the answer."""
    shapes = KnownShapes(tested.parts.index.filter(pc.field("split") == "test")["shape"].to_pylist())
    return frozenset(part["id"] for part in train_parts(library) if part["shape"] in shapes)


class PartSearch:
    def __init__(self, library: Dataset, barred: Collection[str]) -> None:
        self._parts = [part for part in train_parts(library) if part["id"] not in barred]
        self._node = lru_cache(512)(lambda id: Candidate.of(library.parts.node(id)))
        self._by_word: dict[str, dict[int, float]] = defaultdict(dict)
        for number, part in enumerate(self._parts):
            # In "wheel of a truck", the truck says little about the shape.
            own, _, owner = (part["caption"] or "").partition(" of a")
            for weight, text in ((0.2, owner), (1.0, own), (1.5, part["name"] or "")):
                for word in words_of(text):
                    self._by_word[word][number] = weight

    def find(self, phrase: Phrase, count: int) -> list[Candidate]:
        """The best matches first, one of each shape. Rare words count for more, and the head for most."""
        scores: dict[int, float] = defaultdict(float)
        for word in dict.fromkeys(phrase.words):
            holders = self._by_word.get(word, {})
            rarity = math.log(1 + len(self._parts) / (1 + len(holders))) * (3 if word == phrase.words[-1] else 1)
            for number, weight in holders.items():
                scores[number] += weight * rarity
        distinct: dict[tuple[float, ...], str] = {}
        for number in sorted(scores, key=lambda number: (-scores[number], number)):
            if len(distinct) == count:
                break
            part = self._parts[number]
            distinct.setdefault(tuple(round(value, 2) for value in part["shape"]), part["id"])
        return [self._node(id) for id in distinct.values()]
