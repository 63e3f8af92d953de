"""A user's text, written so that a terminal, a spreadsheet, Markdown or LaTeX shows it and does not obey it."""

import re
import unicodedata


def one_line(text: str) -> str:
    """Text without line breaks or control characters, which would end a row, steer a terminal or break an SVG."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text).split())


def spreadsheet(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown(text: str) -> str:
    # Brackets link only before "(", and underscores emphasise only at the edge of a word.
    special = r"[\\`*<>|&~$#@]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(special, r"\\\g<0>", one_line(text))


_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_LATEX = {
    **{c: rf"\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*"},  # at the start of a row, these would be options of the line break before it
    **{c: rf"\text{name}{{}}" for c, name in zip("\\~^`", ("backslash", "asciitilde", "asciicircum", "asciigrave"))},
    **{c: rf"\text{name}{{}}" for c, name in zip("<>|", ("less", "greater", "bar"))},
    **{c: f"$\\{name}$" for c, name in zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)},
    **{c: f"$\\{name}$" for c, name in zip("Δ±×↑↓≤≥", ["Delta", "pm", "times", "uparrow", "downarrow", "leq", "geq"])},
    **{c: c for c in "ßæÆœŒøØłŁ°·—‘’“”…"},
    '"': r"\texttt{\char34}",
    "–": "--",
    "−": "$-$",
    "†": r"$^\dagger$",
}


def latex(text: str) -> str:
    pieces = re.split(r"(?<=-)(?=-)", unicodedata.normalize("NFC", one_line(text)))  # two hyphens would be a dash
    escaped = "{}".join("".join(map(_latex_character, piece)) for piece in pieces)
    return re.sub(r"(^|\s|\{\[\})-(?=\d)", r"\1$-$", escaped)


def latex_heading(text: str) -> str:
    """With the subscripts that the paper gives its scores."""
    return re.sub(r"\b(CC|AC|IF)\\_(0|prev|add|remove)\b", r"\1\\textsubscript{\2}", latex(text))


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    accents = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc"))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in accents:
        return f"\\{accents[marks[0]]}{{{letter}}}"
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it gets the code point.
    return rf"\ifdefined\Umathcode {character}\else(U+{ord(character):04X})\fi{{}}"
