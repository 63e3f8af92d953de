"""The two tables of a TRELLIS export: metadata.csv, with a row per asset, and edits.jsonl, with a line per edit."""

import csv
import io
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import read_json, write_bytes
from edithero_data.core.spreadsheet import read_sheet
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.export_record import Exported
from edithero_data.dataset.licenses import UNKNOWN
from edithero_data.dataset.trellis.files import Writer

log = logging.getLogger(__name__)
_MOST_CELLS = 32_768  # TRELLIS's stock configs drop larger assets
_FACTS = ("local_path", "rendered", "voxelized", "num_voxels", "cond_rendered")  # always written afresh


def write_tables(writer: Writer, record: Mapping[str, Exported]) -> None:
    """List every edit that is whole in the folder, whichever export wrote it, and the assets that those edits use."""
    names = sorted(record, key=lambda name: (record[name].chain, record[name].turn))
    files = [writer.folder / name / "edit.json" for name in names if name.startswith("edits/")]
    described = (read_json(file) for file in files if file.exists())
    edits = [edit for edit in described if writer.has_asset(edit["source"]) and writer.has_asset(edit["target"])]
    assets = {}
    for edit in edits:
        assets[edit["source"]] = edit["chain"], edit["turn"] - 1
        assets[edit["target"]] = edit["chain"], edit["turn"]
    _write_metadata(writer, assets)
    write_bytes(writer.folder / "edits.jsonl", "".join(json.dumps(edit) + "\n" for edit in edits).encode())


def _write_metadata(writer: Writer, assets: Mapping[str, tuple[str, int]]) -> None:
    """TRELLIS's later steps add their own columns to this file, and users their own values. Both are kept."""
    path, rows = writer.folder / "metadata.csv", []
    earlier = _earlier_rows(path) if path.exists() else {}
    for id, (chain_id, state) in assets.items():
        chain = writer.dataset[chain_id]
        row = {
            "sha256": id,
            "local_path": f"raw/{id}.glb",
            "rendered": True,
            "voxelized": True,
            "num_voxels": writer.voxel_count(id),
            "cond_rendered": True,
            "captions": json.dumps([_caption(chain, state)]),
            "aesthetic_score": "",
            "licenses": json.dumps([chain.license or UNKNOWN]),
        }
        kept = {key: value for key, value in earlier.get(id, {}).items() if key and value and key not in _FACTS}
        rows.append(row | kept)
    out = io.StringIO()
    table = csv.DictWriter(out, list(dict.fromkeys(key for row in rows for key in row)))
    table.writeheader()
    table.writerows(rows)
    write_bytes(path, out.getvalue().encode())
    log.info("TRELLIS drops rows with no aesthetic_score, and these have none. Take that filter out before training.")
    if large := sum(writer.voxel_count(id) > _MOST_CELLS for id in assets):
        log.warning("%d states have over %d cells, which TRELLIS's stock configs drop.", large, _MOST_CELLS)


def _caption(chain: Chain, state: int) -> str:
    """The host's kind and its slots' names, less the words that only mark a slot's role."""
    names = (re.sub(r"^(slot_)?(add\d+_)?", "", slot) for slot in chain.state(state).slots)
    parts = ", ".join(name for name in names if not name.startswith("anchor"))
    return f"{chain.category or PurePosixPath(chain.host).stem}: {parts}".removesuffix(": ").replace("_", " ")


def _earlier_rows(path: Path) -> dict[str, dict[str, str]]:
    sheet = read_sheet(path)
    if "sha256" not in sheet.header:
        raise EditHeroError(f"{path} has lost its sha256 column. Restore it, or delete the file, and export again.")
    rows = [dict(zip(sheet.header, cells)) for _, cells in sheet.rows]
    return {row["sha256"]: row for row in rows}
