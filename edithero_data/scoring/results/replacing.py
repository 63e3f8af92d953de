"""Decides whether a new result may replace the one in a folder."""

from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.scoring.results.summary import UNNAMED, Header, read_summary


def claim_result_folder(out: PathLike, new: Header, overwrite: bool) -> Path:
    """The folder for a result. An earlier result there must be of the same submission, on no other chains."""
    folder = claim_folder(Path(out).expanduser(), "result")
    if overwrite or not (folder / "summary.json").exists():
        return folder
    try:
        loss = _loss(read_summary(folder / "summary.json")[0], new)
    except EditHeroError:
        loss = "a result that this version of edithero cannot read"
    if loss:
        raise EditHeroError(f"{folder} holds {loss}. Choose a new --out, or pass --overwrite to replace it.")
    return folder


def _loss(old: Header, new: Header) -> str | None:
    """What replacing `old` would lose."""
    runs = [(header["run"] or {}).get("method") for header in (old, new)]
    if new["submission"] is None:  # meshes in memory, or a baseline: only the name tells them apart
        same = old["submission"] is None and old["method"] == new["method"] != UNNAMED
    else:
        same = old["submission"] == new["submission"] and (None in runs or runs[0] == runs[1])
    if not same or old["seed"] not in (None, new["seed"]):
        return f"the result of another submission ({old['method']}, from {old['submission'] or 'memory'})"
    if lost := old["chains"].keys() - new["chains"].keys():
        return f"a result on {len(old['chains']):,} chains, and this one lacks {len(lost):,} of them"
    return None
