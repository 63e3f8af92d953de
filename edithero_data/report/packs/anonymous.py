"""Copies of results and meshes without their authors' paths and names. Only what is known to be safe is kept."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import PIL.Image
import pyarrow as pa

from edithero_data.dataset.subsets import MINI
from edithero_data.mesh import Image, Material, Mesh, Node
from edithero_data.report.packs.archive import MethodRecord
from edithero_data.scoring.results.result import Result
from edithero_data.scoring.results.summary import Header, Summary
from edithero_data.scoring.submission.run_record import Cost, RunRecord

_RUN_KEYS = ("mode", "privileged", "aligned", "split", "sandboxed")
_WITHHELD = "the reason is left out of packs"
# What Pillow reports of a picture that holds nothing but pixels.
_PLAIN = re.compile(
    r"jfif.*|dpi|aspect|gamma|srgb|chromaticity|interlace|transparency|progressi.*|adobe.*|loop|background"
)


def without_folders(text: str) -> str:
    """/home/me/edit.py:run becomes edit.py:run. A relative path, such as org/model, stays."""
    return re.sub(r"(?<![^\s'\"(=])(?:[A-Za-z]:|~|\.*)[/\\][^\s'\"]*[/\\]", "", text)


def anonymous_result(result: Result, record: MethodRecord, digests: list[str | None]) -> Result:
    """With the `digests` of the packed files. Messages go, since a traceback or a missing texture names folders."""
    summary, turns = result.summary, result.turns
    reasons = [None if digest else _WITHHELD for digest in digests]
    for column, values in (("digest", digests), ("reason", reasons), ("warning", [None] * len(turns))):
        turns = turns.set_column(turns.column_names.index(column), column, pa.array(values, pa.string()))
    settings = summary["settings"].copy()
    settings["vertex_colors"] = "linear"  # as those of the packed files are
    if settings["hdri"]:
        settings["hdri"] = "light" + Path(settings["hdri"]).suffix
    if not settings["dino"].startswith("facebook/"):
        settings["dino"] = "custom"
    subset = summary["subset"] if summary["subset"] in (None, MINI) else "custom"
    run = _anonymous_run(summary, {"method": record["name"], "subset": subset, "keeps_state": record["keeps_state"]})
    header = {key: value for key, value in summary.items() if key in Header.__annotations__} | {
        "method": record["name"],
        "dataset": {**summary["dataset"], "location": "edithero", "revision": None},
        "submission": None,
        "settings": settings,
        "subset": subset,
        "run": run,
        "unmatched_folders": [],
        "warnings": [],
    }
    return Result.of(turns, cast(Header, header))


def _anonymous_run(summary: Summary, stated: dict[str, Any]) -> RunRecord:
    given: dict[str, Any] = dict(summary["run"] or {})
    run = {key: given[key] for key in _RUN_KEYS if key in given} | stated
    run |= {"seed": summary["seed"], "chains": summary["chains"], "frame": summary["settings"]["frame"]}
    run["cost"] = {key: value for key, value in (given.get("cost") or {}).items() if key in Cost.__annotations__}
    run["retried"] = {
        id: [{"turn": failure.get("turn"), "reason": _WITHHELD} for failure in failures]
        for id, failures in (given.get("retried") or {}).items()
    }
    return cast(RunRecord, run)


def anonymous_mesh(mesh: Mesh) -> Mesh:
    """The same triangles and pixels, without the names of nodes and materials or the textures' metadata."""
    materials = {material: _bare_material(material) for material in {p.material for p in mesh.primitives}}
    nodes = (
        Node(f"part{number}", tuple(replace(p, material=materials[p.material]) for p in node.primitives))
        for number, node in enumerate(mesh.nodes)
    )
    return Mesh(tuple(nodes))


def _bare_material(material: Material) -> Material:
    textures: dict[str, Any] = {
        field: replace(texture, image=_bare_image(texture.image)) for field, texture in material.textures.items()
    }
    return replace(material, name="", **textures)


def _bare_image(image: Image) -> Image:
    """Blender, for one, writes the path of its project into a PNG."""
    with PIL.Image.open(io.BytesIO(image.data)) as opened:
        opened.load()  # text may follow the pixels
        plain = all(_PLAIN.fullmatch(str(key)) for key in opened.info)
    return image if plain else Image.from_pixels(image.pixels, compress_level=3)
