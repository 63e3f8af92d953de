"""Publishes a report as a static Space on the Hugging Face Hub."""

import re
from pathlib import Path

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.pages import report_files
from edithero_data.core.parallel import track
from edithero_data.dataset.push import FILES_PER_COMMIT, Files, HubRepository, Published, check_hub_id

_MARK = ".edithero-report"
_CARD = b"""---
title: EditHero results
sdk: static
app_file: index.html
tags: [leaderboard, 3d]
---

Made by `edithero report`, and published by `edithero push`.
"""
_BY_CONTENT = re.compile(r"(pictures/.|models)/[0-9a-f]{16}\.(webp|js)").fullmatch
_DATA = re.compile(rb'<script id="(pictures|assets)">(.*?)</script>', re.DOTALL)


def is_report(path: PathLike) -> bool:
    """Whether a path is meant as a report: a page, or a folder that `report --all` wrote."""
    return Path(path).suffix.lower() in (".html", ".htm") or Path(path, _MARK).exists()


def push_report(report: PathLike, space: str, *, public: bool = False) -> Published:
    """Publish a report as a static Space. Pushing again updates it.

    Args:
        report: The page that `write_report` wrote, or its folder if it holds every turn.
        space: The Space, as USER/NAME.
        public: Let anyone see it. Without this it is private.

    Returns:
        Its address and the commit.

    Example:
        >>> push_report("report.html", "USER/leaderboard", public=True).url
    """
    from huggingface_hub import HfApi

    check_hub_id(space)
    path = Path(report).expanduser()
    page = (path / "index.html" if path.is_dir() else path).read_bytes()
    if b'<meta name="generator" content="edithero report">' not in page:
        raise EditHeroError(f"{report} was not written by this version of `edithero report`. Make the report again.")
    # The Hub serves a file of over 10 MB from another host, as a download. So the page itself must stay small, and be
    # allowed to load its data from there.
    files: Files = {f"{match[1].decode()}.js": match[2] for match in _DATA.finditer(page)}
    page = _DATA.sub(rb'<script src="\1.js"></script>', page).replace(b"file: 'self'", b"https: 'self'", 2)
    files |= {"index.html": page, "README.md": _CARD, _MARK: b""}
    inside = report_files(path) if path.is_dir() else []
    parts: Files = {name: file for file in inside if _BY_CONTENT(name := file.relative_to(path).as_posix())}

    target = HubRepository(HfApi(), space, "space", public, _MARK)
    new = sorted(parts.keys() - target.files)
    for start in track(range(0, len(new), FILES_PER_COMMIT), "Uploading"):
        batch: Files = {name: parts[name] for name in new[start : start + FILES_PER_COMMIT]}
        target.commit("Add pictures and models", {_MARK: b"", **batch})
    stale = sorted(filter(_BY_CONTENT, target.files - parts.keys()))
    return Published(target.url, target.finish("Publish the report", files, stale), public, None)
