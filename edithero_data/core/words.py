"""Splits artists' names and captions into words."""

import re


def words(name: str) -> list[str]:
    """The lower-case words of a name such as `wheelFrontLeft 11` or `Barbarian_ArmLeft`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return "".join(letter if letter.isalpha() else " " for letter in spaced.lower()).split()
