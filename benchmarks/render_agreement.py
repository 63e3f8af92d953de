"""How closely the default renderer agrees with Cycles and pyrender. Cycles makes it take about ten CPU minutes.

python benchmarks/render_agreement.py silhouettes ASSETS [--models 30] [--sheet side_by_side.png]
python benchmarks/render_agreement.py ranks DATASET [--chains 4] [--size 224] [--metrics all] [--unfinished]

ASSETS has an index.csv with `file` and `role` columns. DATASET needs chains with a retexture.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import edithero_data
from edithero_data.core.cache import Cache
from edithero_data.mesh import Mesh, Node, Primitive, read_mesh
from edithero_data.render import Rig, get_renderer, over_white, to_png
from edithero_data.scoring.metrics.images import ImageScorer
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.settings import Settings

LEVELS = (0.1, 0.25, 0.5, 1.0)


def silhouettes(arguments: argparse.Namespace) -> None:
    with (arguments.folder / "index.csv").open() as index:
        files = [row["file"] for row in csv.DictReader(index) if row["role"] == "host"]
    renderers = [get_renderer("raster"), get_renderer("cycles", arguments.hdri), get_renderer("pyrender")]
    overlaps, pictures = [], []
    for number, place in enumerate(np.linspace(0, len(files) - 1, arguments.models).astype(int)):
        mesh = read_mesh(arguments.folder / files[place])
        camera = Rig.around([mesh]).cameras()[number % 4]
        images = [renderer.render(mesh, [camera])[0] for renderer in renderers]
        ours, *others = (image[..., 3] > 128 for image in images)
        overlaps.append([(ours & other).sum() / (ours | other).sum() for other in others])
        pictures.append(np.hstack(over_white(np.array(images))))
        print(f"{files[place]:60} Cycles {overlaps[-1][0]:.4f}  pyrender {overlaps[-1][1]:.4f}", flush=True)
    for renderer, column in zip(renderers[1:], np.transpose(overlaps)):
        print(f"{renderer.id}: mean IoU {column.mean():.4f}, lowest {column.min():.4f}")
    if arguments.sheet:
        arguments.sheet.write_bytes(to_png(np.vstack(pictures)))


def ladder(mesh: Mesh, side: float, seed: int) -> Iterator[Mesh]:
    """The mesh warped, discoloured and holed, each at four strengths."""

    def warped(p: Primitive, level: float, random: np.random.Generator) -> Primitive:
        return replace(p, positions=p.positions + 0.04 * level * side * np.sin(7 * p.positions[:, ::-1] / side + seed))

    def discoloured(p: Primitive, level: float, random: np.random.Generator) -> Primitive:
        color = p.material.base_color * np.append(1 - level * random.random(3), 1)
        return replace(p, material=replace(p.material, base_color=tuple(color.tolist())))

    def holed(p: Primitive, level: float, random: np.random.Generator) -> Primitive:
        kept = random.random(len(p.faces)) >= 0.5 * level
        kept[0] = True
        return p.subset(kept)

    for damage in (warped, discoloured, holed):
        for level in LEVELS:
            random = np.random.default_rng(seed)
            nodes = (replace(n, primitives=tuple(damage(p, level, random) for p in n.primitives)) for n in mesh.nodes)
            yield Mesh(tuple(nodes))


def unfinished(before: Mesh, after: Mesh, slots: tuple[str, ...]) -> Iterator[Mesh]:
    """A retexture that leaves more and more of the old finish, from one end of the named slots."""

    def side(mesh: Mesh, cut: float, old: bool) -> Node:
        named = [p for node in mesh.nodes if node.name in slots for p in node.primitives]
        picks = [(p, (p.positions[p.faces].sum((1, 2)) <= cut) == old) for p in named]
        return Node(f"old={old}", tuple(p.subset(picked) for p, picked in picks if picked.any()))

    positions, faces = Mesh(tuple(node for node in after.nodes if node.name in slots)).geometry
    for cut in np.quantile(positions[faces].sum((1, 2)), 0.9 * np.array(LEVELS)):
        yield Mesh((*(n for n in after.nodes if n.name not in slots), side(before, cut, True), side(after, cut, False)))


def ranks(arguments: argparse.Namespace) -> None:
    chains = [c for c in edithero_data.load(arguments.folder) if any(turn.op == "retexture" for turn in c.turns)]
    protocol = replace(PROTOCOL, image_size=arguments.size)
    ours = Settings(arguments.metrics, lpips=arguments.lpips, dino=arguments.dino, protocol=protocol)
    rows = []  # by chain, renderer and output
    for seed, chain in enumerate(chains[: arguments.chains]):
        turn = 1 + [edit.op for edit in chain.turns].index("retexture")
        outputs = list(ladder(chain.state(turn).mesh, np.ptp(np.reshape(chain.box, (2, 3)), axis=0).max(), seed))
        if arguments.unfinished:
            outputs = list(unfinished(chain.state(turn - 1).mesh, chain.state(turn).mesh, chain.turns[turn - 1].slots))
        rows.append([])
        for settings in (ours, replace(ours, renderer="cycles", hdri=arguments.hdri)):
            scorer = ImageScorer(chain, settings, Cache(None))
            rows[-1].append([scorer.score(turn, output, chain.state(turn - 1).mesh, 1.0) for output in outputs])
    print(f"Spearman between the default renderer and Cycles: {len(rows)} chains, {len(rows[0][0])} outputs each")
    print(f"{'score':18} {'one kind':>9} {'one chain':>10} {'all':>6} {'mean gap':>9}")
    for key in (key for key in rows[0][0][0] if not key.endswith(("_cond", "_heldout"))):
        values = np.array([[[row[key] for row in side] for side in chain] for chain in rows], float).swapaxes(0, 1)
        groupings = [values.reshape(2, -1, size) for size in (len(LEVELS), values.shape[2], values[0].size)]
        one_kind, one_chain, pooled = (np.nanmean(list(map(_spearman, *groups))) for groups in groupings)
        print(f"{key:18} {one_kind:9.3f} {one_chain:10.3f} {pooled:6.3f} {np.nanmean(abs(values[0] - values[1])):9.3f}")


def _spearman(a: np.ndarray, b: np.ndarray) -> float:
    """NaN where either side is undefined or constant, and so has no order."""
    known = ~np.isnan(a + b)
    return spearmanr(a[known], b[known]).statistic if min(len(set(a[known])), len(set(b[known]))) > 1 else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["silhouettes", "ranks"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hdri")
    parser.add_argument("--models", type=int, default=30)
    parser.add_argument("--sheet", type=Path)
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--metrics", choices=["image", "all"], default="image")
    parser.add_argument("--unfinished", action="store_true", help="another ladder: retextures left partly undone")
    parser.add_argument("--lpips", default="alex")
    parser.add_argument("--dino", default="facebook/dinov2-small")
    arguments = parser.parse_args()
    (silhouettes if arguments.what == "silhouettes" else ranks)(arguments)


if __name__ == "__main__":
    main()
