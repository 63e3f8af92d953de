"""How often each score prefers the output that a judge finds nearer the target.

python benchmarks/ranking/pairs.py draw DATASET WORK [--pairs 150] [--library DATASET]
python benchmarks/ranking/pairs.py score DATASET WORK LABELS [--lpips]

`draw` makes contact sheets that show no score and no source. LABELS is a CSV with the columns `pair` and `nearer`,
which is A, B or `unclear`. Write it before running `score`, which is the first step to score these outputs.
"""

import argparse
import csv
import json
from collections.abc import Callable
from pathlib import Path

import forgeries as make
import numpy as np
from cases import Case, cases_of
from evidence import OURS, RIVALS
from forgeries import Nodes
from PIL import Image, ImageDraw
from rows import ROWS

import edithero_data
from edithero_data.core.tables import aligned
from edithero_data.dataset.chain import turn_file
from edithero_data.dataset.reader import Dataset
from edithero_data.geometry.remesh import remesh
from edithero_data.mesh import Mesh, read_mesh, to_glb
from edithero_data.render import get_renderer
from edithero_data.rollout import Match, run

LADDERS = ("right", "rough", "wrong", "shift", "turn", "shrink", "grow", "colour", "retexture")
VIEW, CAPTION, PER_SHEET = 220, 22, 4  # pixels, pixels, pairs
BACKGROUND = "#dfe6ee"  # against which white parts show
Source = Callable[[Case], Nodes | None]


def sources(case: Case, matched: Path) -> list[dict[str, Source]]:
    """Outputs by family. A draw takes a family, then one of its outputs."""
    by_match = {"match": lambda c: read_mesh(path).nodes if path.exists() else None}
    path = matched / turn_file(case.chain.id, case.turn)
    remeshes = {f"remesh {cells}": lambda c, n=cells: remesh(Mesh(c.target), n).nodes for cells in (200, 100, 50, 25)}
    ladders: dict[str, dict[str, Source]] = {}
    for row in ROWS:
        if row.group in LADDERS and case.op in row.ops and "remesh" not in row.label:
            ladders.setdefault(row.group, {})[row.label] = lambda c, r=row: (played := r.play(c)) and played.output
    if case.op == "remove":
        ladders["removal"] = {f"shrunk to {s}": lambda c, s=s: c.rest + make.scaled(c.old, s) for s in (0.4, 0.7, 1)}
    if case.op == "retexture":
        return [by_match, remeshes, *[ladders["retexture"] | ladders["right"]] * 3]
    return [by_match, remeshes] * (1 if case.op == "remove" else 2) + list(ladders.values())


def draw(dataset: Dataset, work: Path, count: int, seed: int, library: Path | None) -> None:
    for split in ("test", "validation", "train"):
        if dataset.ids(split):
            run(Match(library), data=dataset, split=split, reset=True, out=work / "match" / split, workers=1)
    random, key, pictures = np.random.default_rng(seed), [], []
    turns = [(id, turn) for id in dataset.ids(None) for turn in range(1, len(dataset.listing(id)) + 1)]
    while len(key) < count:
        id, turn = turns[random.integers(len(turns))]
        case = case_at(dataset, id, turn, "image")
        if case is None:
            continue
        families, chosen = sources(case, work / "match" / case.chain.split), {}
        while len(chosen) < 2:  # both sides are drawn alike, so their order is random
            family = families[random.integers(len(families))]
            name = random.choice(sorted(family))
            if nodes := family[name](case):
                chosen[str(name)] = nodes
        key.append({"chain": id, "turn": turn, "sources": list(chosen)})
        for side, nodes in zip("AB", chosen.values()):
            (work / f"{len(key)}{side}.glb").write_bytes(to_glb(Mesh(nodes)))
        pictures.append(picture(case, len(key), [case.target, *chosen.values()]))
    (work / "key.json").write_text(json.dumps(key))
    for first in range(0, count, PER_SHEET):
        width, height = pictures[0].size
        sheet = Image.new("RGB", (2 * width + 12, 2 * height + 12))
        for place, image in enumerate(pictures[first : first + PER_SHEET]):
            sheet.paste(image, (place % 2 * (width + 12), place // 2 * (height + 12)))
        sheet.save(work / f"sheet{first // PER_SHEET + 1:02}.png")


def picture(case: Case, number: int, models: list[Nodes]) -> Image.Image:
    image = Image.new("RGB", (4 * VIEW, 3 * VIEW + CAPTION), BACKGROUND)
    pen = ImageDraw.Draw(image)
    drawn = np.array([get_renderer().render(Mesh(nodes), case.chain.camera.cameras()) for nodes in models])
    for column, views in enumerate(drawn.swapaxes(0, 1)):
        left, top, right, bottom = Image.fromarray(views[..., 3].max(0)).getbbox()
        x, y, half = (left + right) // 2, (top + bottom) // 2, max(right - left, bottom - top) // 2 + 4
        for row, view in enumerate(views):  # one crop serves all three, so that a shift still shows
            cropped = Image.fromarray(view).crop((x - half, y - half, x + half, y + half)).resize((VIEW, VIEW))
            image.paste(cropped, (column * VIEW, CAPTION + row * VIEW), cropped)
    for row, label in enumerate(("target", "A", "B")):
        pen.text((4, CAPTION + row * VIEW), label, "red", font_size=16)
    pen.text((4, 2), f"{number}. {case.chain.turns[case.turn - 1].instruction}", "black", font_size=16)
    return image


def case_at(dataset: Dataset, id: str, turn: int, metrics: str) -> Case | None:
    return next(cases_of(dataset[id], dataset, metrics, [turn]), None)


def score(dataset: Dataset, work: Path, labels: Path, lpips: bool) -> None:
    with labels.open(newline="") as file:
        nearer = {int(row["pair"]): row["nearer"] for row in csv.DictReader(file)}
    keys, agreed, details = (*OURS, *RIVALS), [], []
    for number, pair in enumerate(json.loads((work / "key.json").read_text()), 1):
        if nearer[number] not in ("A", "B"):
            continue
        case = case_at(dataset, pair["chain"], pair["turn"], "lpips" if lpips else "image")
        wanted = ("overall", "IF", *["lpips_edit"] * lpips)
        a, b = (case.score(read_mesh(work / f"{number}{side}.glb").nodes, keys=wanted) for side in "AB")
        better, worse = (a, b) if nearer[number] == "A" else (b, a)
        gaps = np.array([better.get(key) for key in keys], float) - np.array([worse.get(key) for key in keys], float)
        agreed.append(np.sign(gaps) * [-1 if key.startswith("lpips") else 1 for key in keys])
        details.append(pair | {"pair": number, "nearer": nearer[number], "op": case.op, "A": a, "B": b})
    (work / "scores.json").write_text(json.dumps(details))
    print(f"{len(agreed)} of {len(nearer)} pairs are clear. A tie does not count as agreement.")
    lines = [["score", "defined on", "agrees", "ties", "share"]]
    for key, signs in zip(keys, np.array(agreed).T):
        if defined := int(np.isfinite(signs).sum()):
            agrees = int((signs > 0).sum())
            lines.append([key, str(defined), str(agrees), str((signs == 0).sum()), f"{agrees / defined:.1%}"])
    print(*aligned(lines), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["draw", "score"])
    parser.add_argument("dataset", type=edithero_data.load)
    parser.add_argument("work", type=Path)
    parser.add_argument("labels", type=Path, nargs="?")
    parser.add_argument("--pairs", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--library", type=Path, help="the dataset whose train parts match may use")
    parser.add_argument("--lpips", action="store_true")
    options = parser.parse_args()
    if options.step == "draw":
        draw(options.dataset, options.work, options.pairs, options.seed, options.library)
    else:
        score(options.dataset, options.work, options.labels, options.lpips)


if __name__ == "__main__":
    main()
