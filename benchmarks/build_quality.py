"""Measure the engine on packs of models: python benchmarks/build_quality.py MODELS OUT --packs A B [--numbered]

MODELS has a folder for each pack of GLBs, and an index.csv with `file` and `role`. The packs are copied to OUT and
built on. OUT/sheets gets pictures of random turns, ten to a sheet, for labelling.
"""

import argparse
import csv
import json
import random
import struct
import textwrap
import time
from collections import Counter
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import edithero_data
from edithero_data.engine.plan import Plan
from edithero_data.render import get_renderer, over_white

SIDE, CAPTION = 330, 48  # pixels


def numbered(glb: bytes) -> bytes:
    """The same model, with a number for the name of every node, joint, mesh and material."""
    (length,) = struct.unpack_from("<I", glb, 12)
    document = json.loads(glb[20 : 20 + length])
    for kind in ("nodes", "meshes", "materials", "skins", "scenes"):
        for number, item in enumerate(document.get(kind, [])):
            item["name"] = str(number)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text + glb[20 + length :]
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def copy_models(options: argparse.Namespace) -> int:
    """Returns the number of hosts."""
    with open(options.models / "index.csv", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row["file"].split("/")[0] in options.packs]
    random.Random(0).shuffle(rows)
    hosts, props = ([row for row in rows if row["role"] == role][:most] for role, most in options.most.items())
    lines = ["file,role"]
    for number, row in enumerate(hosts + props):
        data, file = (options.models / row["file"]).read_bytes(), row["file"]
        if options.numbered:
            data, file = numbered(data), f"{number:04d}.glb"
        (options.out / "models" / file).parent.mkdir(parents=True, exist_ok=True)
        (options.out / "models" / file).write_bytes(data)
        lines.append(f"{file},{row['role']}")
    (options.out / "models" / "index.csv").write_text("\n".join(lines))
    return len(hosts)


def write_sheets(data: edithero_data.Dataset, count: int, folder: Path) -> None:
    turns = [(id, turn) for id in data.ids(None) for turn in range(1, len(data.listing(id)) + 1)]
    drawn = random.Random(0).sample(turns, min(count, len(turns)))
    folder.mkdir(exist_ok=True)
    (folder.parent / "drawn.json").write_text(json.dumps(dict(enumerate(drawn, 1))))
    for start in range(0, len(drawn), 10):
        sheet = Image.new("RGB", (4 * SIDE + 30, 5 * (SIDE + CAPTION)), "white")
        pen = ImageDraw.Draw(sheet)
        for place, (id, turn) in enumerate(drawn[start : start + 10]):
            chain, x, y = data[id], place % 2 * (2 * SIDE + 30), place // 2 * (SIDE + CAPTION)
            for side in (0, 1):
                image = get_renderer().render(chain.state(turn - 1 + side).mesh, chain.camera.cameras(SIDE)[:1])[0]
                image[..., :3] = over_white(image) - (255 - image[..., 3:]) // 10  # so that white parts show
                sheet.paste(Image.fromarray(image[..., :3]), (x + side * SIDE, y + CAPTION))
            text = f"{start + place + 1}. {chain.turns[turn - 1].instruction}"
            pen.text((x + 4, y + 4), textwrap.fill(text, 74), "black", ImageFont.load_default(17))
        sheet.save(folder / f"{start // 10 + 1:02d}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--packs", nargs="+", required=True)
    parser.add_argument("--numbered", action="store_true", help="replace every name by a number")
    parser.add_argument("--hosts", type=int, help="use only so many")
    parser.add_argument("--props", type=int, help="use only so many")
    parser.add_argument("--chains", type=int)
    parser.add_argument("--naming", default="auto")
    parser.add_argument("--retrieval", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--turns", type=int, default=100, help="how many to draw")
    options = parser.parse_args()
    options.most = {"host": options.hosts, "prop": options.props}
    hosts, start = copy_models(options), time.process_time()
    settings = {name: getattr(options, name) for name in ("chains", "naming", "retrieval", "seed")}
    summary = edithero_data.build(
        options.out / "models", options.out / "data", split="train", renders=False, workers=1, **settings
    )
    print(summary, f"\n{time.process_time() - start:.0f} CPU s")
    counts: Counter[str] = Counter()
    for id in summary.dataset.ids(None):
        removed: set[str] = set()
        for step in Plan.of(summary.dataset[id]).steps:
            counts["restoring"] += step.op == "add" and step.slots[0] in removed
            counts["on a side"] += step.op == "add" and step.choice is not None and step.choice.label.kind == "hung"
            removed.update(step.slots if step.op == "remove" else ())
    additions = summary.operations["add"]
    print(f"Hosts with a chain: {summary.hosts} of {hosts} ({summary.hosts / hosts:.0%})")
    print(f"Replacements: {summary.operations['replace'] / summary.edits:.1%} of {summary.edits} turns")
    print(f"Of {additions} additions:", ", ".join(f"{count} {what}" for what, count in counts.items()))
    write_sheets(summary.dataset, options.turns, options.out / "sheets")


if __name__ == "__main__":
    main()
