"""Which shape is edited towards which. Every editor is asked for the same pairs."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.rasa.shapes import ShapeSet

MAX_PAIRS = 20_000_000
BATCH = 1024  # pairs at a time, small enough for their codes to stay in the processor's cache

Targets = int | str  # per source, or "all"


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of a ShapeSet. With `folds`, each pair lies within one fold, so an editor can be trained on the others."""

    sources: np.ndarray  # (P,) int64
    targets: np.ndarray  # (P,) int64
    folds: np.ndarray | None = None  # (N,) each shape's fold

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: slice | np.ndarray) -> "Pairs":
        return Pairs(self.sources[rows], self.targets[rows], self.folds)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(np.array([self.sources, self.targets], "<i8").data).hexdigest()[:32]

    def changes(self, shapes: ShapeSet) -> np.ndarray:
        """(P, A) ε: the target's scaled attributes less the source's."""
        return shapes.attributes[self.targets] - shapes.attributes[self.sources]

    def distances(self, shapes: ShapeSet) -> np.ndarray:
        """(P,) L1 lengths of the changes."""
        starts = range(0, len(self), BATCH)
        return np.concatenate([np.abs(self[start : start + BATCH].changes(shapes)).sum(axis=1) for start in starts])


def draw_folds(count: int, folds: int, seed: int = 0) -> np.ndarray:
    """(count,) a fold for each shape, at random and as equal in size as can be."""
    if not 2 <= folds <= count // 2:
        raise EditHeroError(f"{count} shapes cannot make {folds} folds: it takes at least 2 folds of 2 shapes.")
    return np.random.default_rng([seed, 0]).permutation(count) % folds


def draw_pairs(count: int, targets: Targets = 5, *, seed: int = 0, folds: np.ndarray | None = None) -> Pairs:
    """For each of `count` shapes, `targets` others without replacement, or "all" of them; in its own fold, if given."""
    if targets != "all" and (not isinstance(targets, int | np.integer) or targets < 1):
        raise EditHeroError(f"The number of targets must be a whole number from 1, or 'all', not {targets!r}.")
    groups = [np.arange(count)] if folds is None else [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    each = [len(group) - 1 if targets == "all" else int(targets) for group in groups]
    smallest = min(map(len, groups))
    if max(min(each), 1) >= smallest:
        where = f"there are {count}" if folds is None else f"the smallest held-out fold has {smallest}"
        remedy = "Ask for fewer targets" + ("." if folds is None else " or fewer folds.")
        raise EditHeroError(f"{max(min(each), 1)} targets per source need more shapes than that, but {where}. {remedy}")
    total = sum(len(group) * k for group, k in zip(groups, each))
    if total > MAX_PAIRS:
        raise EditHeroError(f"That makes {total:,} pairs, and the limit is {MAX_PAIRS:,}. Ask for fewer targets.")
    # Each K has its own stream: nested draws would make scores look steadier across K than they are.
    rng = np.random.default_rng([seed, each[0]])
    sources, chosen = [], []
    for group, k in zip(groups, each):
        others = _subsets(len(group), len(group) - 1, k, rng)
        others += others >= np.arange(len(group))[:, None]  # step over the source itself
        sources.append(group.repeat(k))
        chosen.append(group[others].ravel())
    return Pairs(np.concatenate(sources), np.concatenate(chosen), folds)


def _subsets(rows: int, size: int, k: int, rng: np.random.Generator) -> np.ndarray:
    """(rows, k) sorted, uniformly random subsets of range(size), in memory proportional to the result."""
    if 4 * k >= size:
        return np.sort(np.argsort(rng.random((rows, size)), axis=1)[:, :k], axis=1)
    picks = np.sort(rng.integers(size, size=(rows, k)), axis=1)
    while (repeated := picks[:, 1:] == picks[:, :-1]).any():
        picks[:, 1:][repeated] = rng.integers(size, size=repeated.sum())
        picks.sort(axis=1)
    return picks
