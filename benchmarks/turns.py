"""The default score of a turn, from files to rows, against the stock tools and an earlier release.

python benchmarks/turns.py WORK MODEL... [--low-poly DATASET] [--release CHECKOUT] [--rounds 3]

Each MODEL becomes the host of a realistic chain. Times are of CPU, on one core, with no scores or renders cached. The
scorers take turns on each chain, so that a busy machine slows all alike, and each one's best round counts.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["LP_NUM_THREADS"] = "0"  # Mesa draws in the calling thread

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from realistic import realistic_dataset
from simulated import write_submission
from timing import timed

import edithero_data
from edithero_data.dataset.reader import Dataset

Scorer = Callable[[Dataset, Path, str], dict[str, float]]  # the seconds for one chain of a submission, by column

OUTPUTS = ["agent", "textured", "dense"]  # the simulated methods
_SERVER = """
import gc, sys, time, edithero_data
for line in sys.stdin:
    data, submission, id = line.rstrip().split("\\t")
    gc.collect()  # so that no decoded texture is left from the last call
    start = time.process_time()
    edithero_data.score(submission, data=data, chains=id, workers=1, cache=False)
    print(time.process_time() - start, flush=True)
"""


def checkout_scorer(name: str, checkout: Path) -> Scorer:
    """Scores with the package in that folder, in a process of its own."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    server = subprocess.Popen([sys.executable, "-c", _SERVER], cwd=checkout, env=environment, text=True, **pipes)

    def score(dataset: Dataset, submission: Path, id: str) -> dict[str, float]:
        print(dataset.folder, submission, id, sep="\t", file=server.stdin, flush=True)
        return {name: float(server.stdout.readline())}

    return score


def stock_scorer() -> Scorer:
    from stock_images import Filament, find_masks, score_images, slot_models
    from stock_scorers import Open3dStack, score_chain

    geometry, filament = Open3dStack(), Filament()

    def score(dataset: Dataset, submission: Path, id: str) -> dict[str, float]:
        chain, states = dataset[id], submission.parent / "states"
        if not (states / id).exists():
            edithero_data.export(states, data=dataset, chains=id)
        masking, masks = timed(partial(find_masks, filament, chain, *slot_models(chain)), 1)
        shapes = timed(lambda: list(score_chain(geometry, chain, states, submission)), 1)[0]
        images = timed(lambda: list(score_images(filament, chain, states, submission, masks)), 1)[0]
        return {"stock": masking + shapes + images, "stock, given the masks": shapes + images}

    return score


def compare(label: str, scorers: list[Scorer], dataset: Dataset, ids: list[str], out: Path, rounds: int) -> None:
    """The name of `out` is that of a simulated method."""

    def measure(id: str) -> dict[str, float]:
        return {name: seconds for score in scorers for name, seconds in score(dataset, out, id).items()}

    write_submission(out.name, dataset, ids, out)
    peers = list(measure(ids[-1]))[1:]  # this also loads kernels and compiles shaders
    best = np.min([[list(measure(id).values()) for id in ids] for _ in range(rounds)], 0)
    turns = np.array([len(dataset.listing(id)) for id in ids])
    lines = [(f"  {id}", seconds / count) for id, seconds, count in zip(ids, best, turns)]
    for name, (ours, *others) in [(f"{label}, {out.name} outputs", best.sum(0) / turns.sum()), *lines]:
        ratios = (f"{peer} {1e3 * seconds:6.1f} ms, {seconds / ours:5.2f}x" for peer, seconds in zip(peers, others))
        print(f"{name:32} edithero {1e3 * ours:6.1f} ms", *ratios, sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--low-poly", type=Path, help="a dataset, of which four chains are timed too")
    parser.add_argument("--release", type=Path, help="a checkout of another commit")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--outputs", nargs="*", choices=OUTPUTS, default=OUTPUTS)
    parser.add_argument("--no-stock", action="store_true")
    arguments = parser.parse_args()
    work, scorers = arguments.work.resolve(), [checkout_scorer("edithero", Path(__file__).resolve().parents[1])]
    if arguments.release:
        scorers.append(checkout_scorer("release", arguments.release.resolve()))
    if not arguments.no_stock:
        scorers.append(stock_scorer())
    dataset = realistic_dataset(arguments.models, work / "realistic" / "data")
    for method in arguments.outputs:
        compare("Realistic", scorers, dataset, dataset.ids(), work / "realistic" / method, arguments.rounds)
    if arguments.low_poly:
        dataset = edithero_data.load(arguments.low_poly.resolve())
        ids = sorted(np.random.default_rng(0).choice(dataset.ids(), 4, replace=False).tolist())
        compare("Low-poly", scorers, dataset, ids, work / "low-poly" / "agent", arguments.rounds)


if __name__ == "__main__":
    main()
