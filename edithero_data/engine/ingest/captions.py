"""Caption files for objects that come as a folder of parts, as in PartVerse-XL."""

from collections.abc import Mapping
from typing import Any

CAPTION_FILES = ("captions_qwen3.json", "hy3d_captions.json", "captions.json")


def caption_of(entry: Mapping[str, Any], part: str | None) -> str | None:
    """From one object's entry: a part's brief and detailed captions, one a line, or for None the object's brief one."""
    parts = entry.get("parts")
    text = entry.get("object") if part is None else (parts if isinstance(parts, dict) else entry).get(part)
    text = text.get("cap") if isinstance(text, dict) else text
    lines = [line for line in (text if isinstance(text, list) else [text]) if line and isinstance(line, str)]
    return "\n".join(lines[:1] if part is None else lines) or None
