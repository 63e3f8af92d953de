"""Keeps keys and passwords on a command line out of run.json, which is copied into results that others read."""

import hashlib
import re

from edithero_data.scoring.submission.run_record import RunRecord

_NAME = r"[\w.-]*(?:key|token|secret|password)"
_OPTION = re.compile(rf"--?{_NAME}", re.IGNORECASE)
_LEADS = (
    rf"\b{_NAME}=",
    rf"(?<!\S)--?{_NAME}\s+",  # within a line for a shell
    r"\bbearer\s+",
    r"(?P<url>://[^/\s:@]+:(?=[^/\s@]+@))",
    r"\b(?=(?:sk-|hf_)[\w-]{30})",  # the keys of OpenAI, Anthropic and Hugging Face
)
_WITHIN = re.compile(rf"(?P<lead>{'|'.join(_LEADS)})(?P<secret>(?(url)[^@]+|\S+))", re.IGNORECASE)
_HIDDEN = "[hidden:"


def hide_secrets(record: RunRecord) -> None:
    """Replace each secret in the recorded command by a short hash, so that a changed value is still noticed."""
    settings = record.get("settings") or {}
    if isinstance(words := settings.get("command"), list):
        settings["command"] = [
            _hidden(word)
            if _OPTION.fullmatch(before)
            else _WITHIN.sub(lambda m: m["lead"] + _hidden(m["secret"]), word)
            for before, word in zip(["", *words], words)
        ]


def _hidden(secret: str) -> str:
    if secret.startswith(_HIDDEN):
        return secret
    return f"{_HIDDEN}{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:6]}]"
