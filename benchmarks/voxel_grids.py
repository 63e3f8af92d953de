"""What a grid costs a perfect editor: the true target, turned into cells in the default frame and back, and scored.

    python benchmarks/voxel_grids.py DATASET [--split train] [--every 4]

It also counts the edits whose target leaves the cube.
"""

import argparse
from statistics import mean

import edithero_data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--split", default="train")
    parser.add_argument("--every", type=int, default=1, help="score one edit in this many")
    parser.add_argument("--resolutions", type=int, nargs="+", default=[64, 128, 256])
    options = parser.parse_args()
    data = edithero_data.load(options.dataset)
    for resolution in options.resolutions:
        pairs = edithero_data.Pairs(data, split=options.split, form="sparse", resolution=resolution, image_size=None)
        scores, clipped = [], 0
        for pair in (pairs[index] for index in range(0, len(pairs), options.every)):
            mesh = edithero_data.voxels_to_mesh(pair["target_coords"], pair["target_colors"], resolution=resolution)
            turn = edithero_data.score_turn(data[pair["chain"]], pair["turn"], mesh.transformed(pair["to_chain"]))
            if turn["overall"] is not None:
                scores.append(turn["overall"])
            clipped += pair["clipped"]
        print(f"{resolution}: mean overall {mean(scores):.2f} on {len(scores)} edits; {clipped} leave the cube")


if __name__ == "__main__":
    main()
