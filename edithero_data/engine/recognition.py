"""Chooses a noun for what SigLIP sees. A `view` is the vector of one picture."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from edithero_data.engine import siglip
from edithero_data.engine.vocabulary import ANIMALS, COMMON_NOUNS, NOUNS, VAGUE, Label, kind_of, usual_word

NOUN_VECTORS = Path(__file__).with_name("noun_vectors.npz")  # written by tools/make_noun_vectors.py
# Shares of the probability. Without a hint, a name needs CERTAIN alone, or LIKELY while its kind has CLEAR.
OVERRULES, CERTAIN, CLEAR, LIKELY = 0.88, 0.75, 0.6, 0.35
_UNSPECIFIC = ("unknown", "detail", "body", "fitting", "layer")  # kinds that any plain shape is taken for
_OF_FIGURES = ("head", "fin", "cape", "backpack", "saddle")  # other limbs pass for horns, claws or each other
_IS_VAGUE = np.array([noun in VAGUE for noun in COMMON_NOUNS])


@cache
def noun_vectors() -> np.ndarray:
    """A row for each of COMMON_NOUNS."""
    with np.load(NOUN_VECTORS) as stored:
        return np.asarray(stored["vectors"], np.float32)


def choose_noun(
    views: Sequence[np.ndarray], guesses: Sequence[Label], rank: int, least: float = LIKELY, generic: bool = True
) -> str:
    """The first guess that some view bears out, else what the views show by themselves, else nothing."""
    noun, share, kinds = likeliest(np.mean(views, 0))
    kind = kind_of(noun)
    for guess in guesses:
        if min(rank_of(view, guess.noun) for view in views) <= rank:
            return noun if share > OVERRULES and kind.name not in (guess.kind, *_UNSPECIFIC) else guess.noun
    if guesses and len(views) == 1:
        return ""  # another view may yet bear one out
    backed = noun in NOUNS and kinds[kind.name] >= CLEAR and kind.name not in (*_UNSPECIFIC, "person")
    if share >= max(least, LIKELY if backed else CERTAIN):
        return noun
    if generic and len(views) > 1:
        alike: Counter[str] = Counter()
        for name, mass in kinds.items():
            alike[_generic(name)] += mass
        for name, _ in kinds.most_common(3):
            if _generic(name) and alike[_generic(name)] >= LIKELY:
                return f"{_generic(name)}/{name}"
    return ""


def belongs(noun: str, host: Label) -> bool:
    """Whether a host would have such a part. Out of context, a plain block passes for soap, fudge or a mailbox."""
    kind = kind_of(noun).name
    if host.kind in ("person", *ANIMALS):
        return noun in NOUNS and (kind in ("hat", "carried") or noun in _OF_FIGURES)
    if host.kind in ("dish", "dessert", "drink", "cookware", "tableware"):
        return kind in ("layer", "garnish", "fruit") or noun in ("lid", "straw", "bun", "handle")
    return noun in NOUNS and (kind in ("wheel", "panel", "fitting", "flag", "houseplant") or kind in host.traits.takes)


def _generic(kind: str) -> str:
    return Label("", kind).traits.generic


def likeliest(view: np.ndarray) -> tuple[str, float, Counter[str]]:
    """The likeliest common noun, its share of the probability, and each kind's share.

    Nouns with one last word pool their shares. If no one of them leads, that word is the name: "tree", not "fir tree".
    """
    logits = np.where(_IS_VAGUE, -np.inf, siglip.SHARPNESS * (noun_vectors() @ view))
    shares = np.exp(logits - logits.max())
    shares /= shares.sum()
    merged: Counter[str] = Counter()
    for row in np.argsort(-shares, kind="stable")[:60]:
        merged[usual_word(COMMON_NOUNS[row])] += float(shares[row])  # type: ignore[assignment]
    likely = merged.most_common()
    kinds: Counter[str] = Counter()
    for noun, share in likely:
        kinds[kind_of(noun).name] += share  # type: ignore[assignment]
    (noun, share), last = likely[0], likely[0][0].split()[-1]
    if kind_of(last) is not kind_of(noun):
        return noun, share, kinds
    pooled = sum(share for other, share in likely if other.split()[-1] == last)
    return noun if share >= CLEAR or last not in COMMON_NOUNS else last, pooled, kinds


def rank_of(view: np.ndarray, noun: str) -> int:
    """How many of the common nouns suit a picture better than this one."""
    scores = noun_vectors() @ view
    own = scores[COMMON_NOUNS.index(noun)] if noun in COMMON_NOUNS else siglip.phrase_vectors([prompt(noun)])[0] @ view
    return int((scores > own).sum())


def prompt(noun: str) -> str:
    return f"a 3d model of a {noun}"
