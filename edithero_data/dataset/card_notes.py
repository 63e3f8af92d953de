"""Carries a user's edits of a card over to the next one.

A card ends with a comment that lists checksums of what edithero wrote, so that whatever differs is the user's.
"""

import re
import zlib
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import yaml

from edithero_data.core.errors import EditHeroError, first_line

_FOOTER = "<!-- edithero keeps your edits when it updates this card. It tells them from its own text by these: {} -->"
_FIND_FOOTER = re.compile(r"\n?\n?" + _FOOTER.format(r"([0-9a-f]*)/([0-9a-f]*)"))
_DIGITS = 6


@dataclass(frozen=True)
class Checksums:
    """Of each header entry and each line that edithero wrote."""

    header: list[str]
    lines: list[str]


@dataclass(frozen=True)
class Card:
    header: dict[str, Any]
    lines: list[str]
    generated: Checksums | None = None  # None if the card has no footer

    @classmethod
    def read(cls, path: Path) -> "Card":
        text = path.read_text("utf-8-sig", "surrogateescape")
        front = re.match(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n*", text, re.S | re.M)
        try:
            header = dict(yaml.safe_load(front[1]) or {}) if front else {}
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise EditHeroError(
                f"The header of {path} is not valid YAML ({first_line(error)}). Correct it and run the command again."
            ) from error
        body = text[front.end() :] if front else text
        footer = _FIND_FOOTER.search(body)
        generated = Checksums(*(re.findall("." * _DIGITS, sums) for sums in footer.groups())) if footer else None
        return cls(header, _FIND_FOOTER.sub("", body).rstrip().splitlines(), generated)

    def to_bytes(self) -> bytes:
        generated = self.generated or self.checksums()
        footer = _FOOTER.format(f"{''.join(generated.header)}/{''.join(generated.lines)}")
        header = yaml.safe_dump(self.header, sort_keys=False, allow_unicode=True)
        return "\n".join([f"---\n{header}---", "", *self.lines, "", footer, ""]).encode("utf-8", "surrogateescape")

    def checksums(self) -> Checksums:
        return Checksums([_checksum(repr(entry)) for entry in self.header.items()], list(map(_checksum, self.lines)))


def with_edits(new: Card, edited: Card, original: Checksums) -> Card:
    """The newly generated card, changed as the user changed the one with the checksums `original`."""
    found, wanted = edited.checksums(), new.checksums()
    theirs = {key: edited.header[key] for key, sum_ in zip(edited.header, found.header) if sum_ not in original.header}
    deleted: set[int] = set()
    added: dict[int, list[str]] = defaultdict(list)  # by the original line that they stand before
    for kind, start, end, first, last in _differences(original.lines, found.lines):
        if kind != "equal":
            deleted.update(range(start, end))
            added[end] += edited.lines[first:last]
    lines: list[str] = []
    for kind, start, end, first, last in _differences(original.lines, wanted.lines):
        if kind == "equal":
            for old, line in zip(range(start, end), new.lines[first:last]):
                lines += added.pop(old, [])
                if old not in deleted:
                    lines.append(line)
            continue
        if kind != "insert":
            lines += added.pop(start, [])
        place = range(start - 1, start + 1) if kind == "insert" else range(start, end)
        if not deleted.issuperset(place):  # a passage that the user took out stays out
            lines += new.lines[first:last]
        lines += [line for old in range(start, end) for line in added.pop(old, [])]
    return Card(new.header | theirs, lines + added[len(original.lines)], wanted)


def _differences(old: list[str], new: list[str]) -> list[Any]:
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.rstrip().encode('utf-8', 'surrogateescape')):08x}"[:_DIGITS]
