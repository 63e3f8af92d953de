"""Reads an English instruction: which operation, on what, and what takes its place."""

import re
from dataclasses import dataclass

from edithero_data.core.words import words

POSITIONS = frozenset(["left", "right", "front", "rear", "middle", "top", "bottom"])
_SAME = {"back": "rear", "hind": "rear", "upper": "top", "lower": "bottom", "centre": "middle", "center": "middle"}
_FILLER = frozenset(
    [
        "a",
        "an",
        "the",
        "some",
        "its",
        "of",
        "and",
        "with",
        "both",
        "all",
        "two",
        "three",
        "four",
        "pair",
        "slot",
        "add",
        "new",
    ]
)
_INSTEAD = r"\b(?:in (?:the )?place of|instead of)\b"
_VERBS = {  # tried in order, at the start of the instruction
    "replace": rf"replace|swap|exchange|substitute|switch|trade|.*({_INSTEAD}|\bin (its|their) place|\binstead)",
    "remove": r"remove|delete|detach|erase|discard|eliminate|clear|get rid|(take|pull|lift|cut)\b.*\b(off|away|out)",
    "add": r"add|put|place|set|attach|fit|mount|install|stand|hang|insert|fix|lay|bring|restore|return|re(attach|fit)",
    "retexture": r"(re)?(paint|texture|colou?r|finish|cover|coat|style|surface|do)|stain|dye|tint|clad|wrap|upholster",
}
_SURFACE = re.compile(r"\b(material|texture|colou?r|finish|pattern|surface|look)s?\b")
_FASTENED = re.compile(r"^(attach|fit|mount|hang|fix|stick)\b|\bon the (\w+ )?(side|wall|front|back|underside) of\b")
_OPENING = re.compile(r"\S+\s+((off|away|out|down|back|rid|of|the|an?|some|both|all)\s+)*")
_END = re.compile(
    r"[.;:(]|\b(on|onto|to|into|in|at|from|by|for|with|near|next|beside|behind|above|below|under|between|that|which|you"
    r"|where|so|and (put|leave|keep)|off|away|look|closest|nearest|farthest|furthest|the|an?)\b(?!-)"
)


@dataclass(frozen=True)
class Phrase:
    """A noun phrase as singular words, the last of which is its head."""

    words: tuple[str, ...] = ()
    plural: bool = False
    positions: frozenset[str] = frozenset()

    def likeness(self, label: list[str]) -> float:
        """From 0 to 1: how well a part with these words fits. The head counts for most."""
        if not self.words:
            return 0.0
        shared = sum(word in label for word in self.words) / len(self.words)
        clash = bool(self.positions) and bool(POSITIONS.intersection(label)) and not self.positions <= set(label)
        return (0.6 * (self.words[-1] in label) + 0.4 * shared) * (0.6 if clash else 1.0)


@dataclass(frozen=True)
class Instruction:
    operation: str | None  # None if the wording leaves it open
    old: Phrase  # the part that is there
    new: Phrase  # the part that should be
    standing: bool = False  # the new part is said to go on top of something


def read_instruction(instruction: str) -> Instruction:
    text = re.sub(r"^((please|now|next|then|finally)\W+)+", "", instruction.lower().strip())
    operation = next((name for name, verbs in _VERBS.items() if re.match(rf"({verbs})\b", text)), None)
    if operation in (None, "replace") and _SURFACE.search(text):
        operation = "retexture"
    text = re.sub(rf"{_SURFACE.pattern} of\b", "", text, count=1) if operation == "retexture" else text
    first, *rest = re.split(_INSTEAD, text, maxsplit=1)
    if rest:
        return Instruction(operation, _phrase(rest[0]), _phrase(first))
    for link in (r"and (?=put|add|place|set|fit|mount|attach)", "with|for|by", "into|to"):
        if operation in (None, "replace") and (found := re.search(rf"\b({link})\b", text)):
            old, new = text[: found.start()], text[found.start() :].removeprefix("and ")
            return Instruction(operation, _phrase(old), _phrase(new))
    standing = bool(re.search(r"\b(on|onto|atop)\b", text)) and not _FASTENED.search(text)
    return Instruction(operation, _phrase(text), _phrase(text), standing)


def words_of(text: str) -> list[str]:
    """The singular, meaningful words of a caption or a node's name."""
    return [_singular(_SAME.get(word, word)) for word in words(text) if word not in _FILLER]


def _phrase(text: str) -> Phrase:
    """The first noun phrase after the verb or preposition that opens `text`."""
    text = _OPENING.sub("", text.strip(), count=1)
    end = _END.search(text)
    noun, after = (text[: end.start()], text[end.start() :]) if end else (text, "")
    noun = re.sub(r"^.*['’]s |\bback\W*$", "", noun)  # an owner, and "put it back"
    words = words_of(noun)
    last = re.findall(r"\w+", noun)[-1:]
    side = re.match(r"(on|at) (the|its) (\w+)", after)
    positions = POSITIONS.intersection([*words, *words_of(side[3] if side else "")])
    return Phrase(tuple(words), bool(last) and _singular(last[0]) != last[0], positions)


def _singular(word: str) -> str:
    irregular = {"feet": "foot", "teeth": "tooth", "leaves": "leaf", "shelves": "shelf", "knives": "knife"}
    plain = re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|(?<=\w[^siu])s$", "", re.sub(r"(?<=\w\w)ies$", "y", word))
    return irregular.get(word, plain)
