"""Turns artists' names into plain nouns, and says what kind of thing each noun is.

vocabulary.yaml has the everyday nouns whose size and use the engine knows. nouns.tsv has many more, which are only
known to name a thing. A word in neither is never taken from a file or node name.
"""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from edithero_data.core.words import words

_WORDS = yaml.safe_load(Path(__file__).with_name("vocabulary.yaml").read_bytes())
_NOISE = frozenset([*_WORDS["noise"].split(), *_WORDS["modifiers"]])
SURFACES = frozenset(_WORDS["surfaces"])
VAGUE = frozenset(_WORDS["vague"])
SYNONYMS = {word: group[0] for group in _WORDS["synonyms"] for word in group}
ANIMALS = ("animal", "dinosaur", "fish", "bird", "critter")  # kinds
_IRREGULAR = {
    "foot": "feet",
    "knife": "knives",
    "shelf": "shelves",
    "sheep": "sheep",
    "fish": "fish",
    "cactus": "cacti",
}
_IRREGULAR |= {"tomato": "tomatoes", "loaf": "loaves", "leaf": "leaves", "person": "people", "man": "men"}
_UNCOUNTED = {"cheese", "lettuce", "bacon", "meat", "butter", "sauce", "hay", "grain", "bread", "whipped cream", "corn"}
_PREAMBLE = re.compile(
    r"^((this|it) is |(the|this) (image|picture|part|object) (is|shows) )?"
    r"((an?|the) )?((3d |close-up |low-poly )*(model|render|rendering|view|image|close-up) of ((an?|the) )?)?"
)
_CLAUSE = re.compile(
    r"[.;:(]| (?:with|on|in|at|that|which|for|from|is|are|has|featuring|resembling|made|attached|located|used|to|into"
    r"|onto|by|near|under|above|below|behind|between|around|over|inside|like|as) "
    r"| (?!of )\w+ (?:the|an?|its|their) "  # a verb and its object: "a plank supporting the roof"
)
_PARTICIPLE = re.compile(r"(?<=\w)( \w+ly)? (\w{3,}[^e]ed|set|held|worn|seen|built|shown|hung)$")
# What modelling tools call a new object, where the word is also a noun.
_TOOL_NAME = re.compile(r"(Box|Tube|Capsule|Loft|Layer)\d+|(Plane|Camera|Mirror|Nurbs\w+)\.\d{3}|Nurbs\w+")
_QUANTITY = re.compile(r"(\w+ )?(set|stack|pair|pile|row|bunch) of ")
_LOOSE_START = re.compile(r"^(and|or|an?|the)\b ?")


@dataclass(frozen=True)
class Kind:
    """A group of nouns that behave alike. The fields are explained in vocabulary.yaml."""

    name: str
    size: float = 0.0
    mount: str = "stand"
    swaps: Sequence[str] | None = None
    takes: Sequence[str] = ()
    hangs: Sequence[str] = ()
    generic: str = ""
    top: str = ""
    part: bool = False
    sides: str = "viewer"


UNKNOWN = Kind("unknown", mount="joint")
KINDS = {UNKNOWN.name: UNKNOWN}
NOUNS: dict[str, tuple[Kind, float]] = {}  # the kind, and the usual longest side in metres (0 if there is none)
for _name, _fields in _WORDS["kinds"].items():
    KINDS[_name] = Kind(_name, **{key: value for key, value in _fields.items() if key != "nouns"})
    for _noun, _size in re.findall(r"([A-Za-z][A-Za-z -]*[A-Za-z]) ?([\d.]*)", _fields["nouns"]):
        NOUNS[_noun] = KINDS[_name], float(_size or KINDS[_name].size)
_SPELLINGS: dict[str, str] = {noun.lower(): noun for noun in NOUNS} | _WORDS["aliases"]
_JOINED = {spelling.replace(" ", ""): noun for spelling, noun in _SPELLINGS.items()}
_COMPOUNDS = [(spelling.split(), noun) for spelling, noun in _SPELLINGS.items() if " " in spelling]
_ROWS = (line.split("\t") for line in Path(__file__).with_name("nouns.tsv").read_text().splitlines() if line[0] != "#")
_OTHER_NOUNS = {noun: (KINDS[kind], bool(listed)) for noun, kind, *listed in _ROWS}
COMMON_NOUNS = sorted({*NOUNS, *(noun for noun, (_, listed) in _OTHER_NOUNS.items() if listed)})
PIECE = "piece"  # the kind of a part that has no name, only a description


@dataclass(frozen=True)
class Label:
    """What a part is called."""

    noun: str
    kind: str = UNKNOWN.name
    modifier: str = ""  # "round", "zombie"
    color: str = ""  # as seen: "red", "black and white"; empty if there is no main colour
    place: str = ""  # "at the top"; only a part without a name needs one

    @property
    def phrase(self) -> str:
        """The fullest name: "round red table", "stack of brown crates"."""
        if self.modifier.endswith(" of"):
            return " ".join(filter(None, [self.modifier, self.color, plural(self.noun)]))
        order = (
            (self.modifier, self.color)
            if self.modifier in _WORDS["shapes"] or self.kind == PIECE
            else (self.color, self.modifier)
        )
        return " ".join(filter(None, [*order, self.noun]))

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def metres(self) -> float:
        return NOUNS[self.noun][1] if self.noun in NOUNS else self.traits.size


def read_name(name: str, ignore: Collection[str] = (), whole: bool = False) -> Label | None:
    """The thing that a name surely describes, without the words in `ignore`. None for `Group 122` or `road_straight`.

    "cabinetDrawer" is a drawer, unless the name is known to be that of a `whole` object.
    """
    tokens = [word for word in words(name) if word not in ignore]
    telling = [word for word in tokens if len(word) > 2 and word not in _NOISE]
    if not (guesses := guess_names(name, ignore, whole)):
        return None
    best, last = guesses[0], telling[-1] if telling else ""
    if singular(best.noun) in NOUNS:  # but a "coat hook" is no coat
        return None if _other_noun(last) and not _known_nouns([last]) and last not in _spelled(best.noun) else best
    return best if last.startswith(best.noun.split()[-1]) else None


def guess_names(name: str, ignore: Collection[str] = (), whole: bool = False) -> list[Label]:
    """Everything that a name might describe, likeliest first."""
    if _TOOL_NAME.fullmatch(name):
        return []
    tokens = [word for word in words(name) if word not in ignore]
    telling = [word for word in tokens if len(word) > 2 and word not in _NOISE]
    known = _known_nouns(tokens) or _known_nouns([_respell(word) for word in telling[-1:]])
    known = sorted(known, key=lambda noun: _rank(noun, known, whole))
    pairs = [noun for pair in zip(telling, telling[1:]) if (noun := _other_noun(" ".join(pair)))]
    others = [noun for word in telling[::-1] if (noun := _other_noun(word)) and not _known_nouns([word])]
    others = [noun for noun in others if not noun.endswith("ing") or noun in COMMON_NOUNS]  # "sign_hanging"
    compounds = [noun for noun in known[:1] if " " in noun]
    labels = []
    for noun in dict.fromkeys([*compounds, *pairs, *known, *others]):
        modifiers = [_WORDS["modifiers"][word] for word in tokens if word in _WORDS["modifiers"] and word not in noun]
        labels.append(Label(noun, kind_of(noun).name, modifiers[0] if modifiers else ""))
    return labels


def read_caption(caption: str, whole: bool = False, trusted: bool = False) -> Label | None:
    """Like `read_name`, for a phrase or a sentence. Its own words before the noun are kept.

    In a `trusted` caption, such as a user wrote in an index, the last word names the thing even if it is unknown.
    """
    text = _PREAMBLE.sub("", " ".join(caption.partition("\n")[0].lower().split()))
    lead = _PARTICIPLE.sub("", _CLAUSE.split(text + " ")[0].strip())
    whole_lead = lead if _QUANTITY.match(lead) else lead.split(" of ")[0]
    tokens: list[str] = []
    for listed in whole_lead.split(","):  # commas part adjectives too: "a sleek, black wheel, worn thin"
        tokens += listed.split()
        for start in range(max(len(tokens) - 2, 0), len(tokens)):
            noun = " ".join(tokens[start:])
            spelled = _SPELLINGS.get(noun) or _SPELLINGS.get(noun.removesuffix("s"), noun)  # "tires" are tyres
            known = singular(spelled) in NOUNS
            if known or (" " not in noun and noun not in _NOISE and _other_noun(noun)):
                before = tokens[:start] if _QUANTITY.match(lead) else tokens[:start][-3:]
                return Label(noun, kind_of(spelled).name, _LOOSE_START.sub("", " ".join(before)))
    if trusted and tokens and tokens[-1].isalpha():
        return read_name(lead, whole=whole) or Label(tokens[-1], modifier=" ".join(tokens[:-1][-3:]))
    return None


def kind_of(noun: str) -> Kind:
    if singular(noun) in NOUNS:
        return NOUNS[singular(noun)][0]
    kind = _OTHER_NOUNS[noun][0] if noun in _OTHER_NOUNS else UNKNOWN
    return kind_of(noun.split()[-1]) if kind is UNKNOWN and noun in _OTHER_NOUNS and " " in noun else kind


def usual_word(noun: str) -> str:
    """The one word for nouns of a kind that mean the same: "burger" for "hamburger", and "barrel" for "keg"."""
    usual = SYNONYMS.get(noun) or _SPELLINGS.get(noun, noun)
    return usual if kind_of(usual) is kind_of(noun) else noun


def joint_part(name: str) -> str | None:
    """The part that a skin joint of this name moves; None for the trunk."""
    tokens = words(name)
    return next((part for part, signs in _WORDS["joints"].items() if set(signs) & set(tokens)), None)


def singular(noun: str) -> str:
    """The vocabulary's own form of a noun, so that "wheels" and "wheel" are known to be the same thing."""
    return noun[:-1] if noun not in NOUNS and noun.endswith("s") and noun[:-1] in NOUNS else noun


def is_plural(noun: str) -> bool:
    return noun.endswith("s") and not noun.endswith(("ss", "us", "is"))


def plural(noun: str) -> str:
    if is_plural(noun):
        return noun
    if noun in _UNCOUNTED:
        return f"pieces of {noun}"
    head, _, last = noun.rpartition(" ")
    ending = re.sub(r"(?<=[^aeiou])y$", "ie", last) + ("es" if re.search(r"(s|x|ch|sh)$", last) else "s")
    return f"{head} {_IRREGULAR.get(last, ending)}".strip()


def indefinite(label: Label) -> str:
    """The label's phrase with the article that it needs: "an oak tree", "some grapes"."""
    if not label.modifier.endswith(" of") and (is_plural(label.noun) or label.noun in _UNCOUNTED):
        return f"some {label.phrase}"
    return f"{'an' if re.match(r'[aeio]|u(?!fo|ni)|hour', label.phrase) else 'a'} {label.phrase}"


def _known_nouns(tokens: list[str]) -> list[str]:
    """In the name's order. Packs write compounds both ways round and with words between, as in `lampRoundTable`."""
    found: dict[int, str] = {}
    free = dict(enumerate(tokens))
    for parts, noun in _COMPOUNDS:
        if set(parts) <= set(free.values()):
            places = [index for index, word in free.items() if word in parts]
            found[places[0]] = noun
            free = {index: word for index, word in free.items() if index not in places}
    for index, word in list(free.items()):
        if index in free and index + 1 in free and word + free[index + 1] in _JOINED:
            found[index] = _JOINED[word + free.pop(index + 1)]
        elif index in free and word in _JOINED:
            found[index] = _JOINED[word]
        elif index in free and singular(word) in NOUNS:
            found[index] = word
    return [found[index] for index in sorted(found)]


def _other_noun(word: str) -> str:
    """The word if nouns.tsv lists it or its singular, else nothing."""
    return word if word in _OTHER_NOUNS or (is_plural(word) and word[:-1] in _OTHER_NOUNS) else ""


def _spelled(noun: str) -> set[str]:
    """The words that a known noun may be written with."""
    return {word for spelling, own in _SPELLINGS.items() if own == noun for word in spelling.split()}


def _rank(noun: str, found: list[str], whole: bool) -> tuple[bool, bool, bool, int]:
    return noun in _WORDS["prefixes"], kind_of(noun).part == whole, " " not in noun, found.index(noun)


@cache
def _respell(word: str) -> str:
    """Mend a slip such as "tomaties". Short words have too many near neighbours to guess at."""
    close = (
        difflib.get_close_matches(word, [*NOUNS, *_IRREGULAR.values()], 1, 0.87)
        if len(word) > 6 and not _other_noun(word)
        else []
    )
    return {many: one for one, many in _IRREGULAR.items()}.get(close[0], close[0]) if close else word


def slug(phrase: str) -> str:
    return re.sub(r"[\W_]+", "_", phrase.lower()).strip("_")
