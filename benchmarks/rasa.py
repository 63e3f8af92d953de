"""Times RASA on a million latent pairs, beside the bare cosines in NumPy.

    python benchmarks/rasa.py [FOLDER] [--train]

FOLDER holds attributes.csv and latents.npy, and gets the identity's and the oracle's scores over all pairs.
`--train` also times the whole reproduction on the generated cars, from an empty cache; that takes minutes.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edithero_data import rasa

DIMENSIONS, ATTRIBUTES = 256, 33


@contextmanager
def timed(label):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{label}: {time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def million_pairs(count, targets):
    rng = np.random.default_rng(0)
    values, latents = rng.random((count, ATTRIBUTES)), rng.standard_normal((count, DIMENSIONS), np.float32)
    # An editor that costs nothing but is not the identity, so both it and the floor are scored.
    with timed(f"{count:,} shapes, {targets} targets each: checks, pairs, scores, floor, intervals, calibration"):
        shapes = rasa.ShapeSet.from_arrays(values, latents=latents)
        result = rasa.evaluate(lambda codes, changes: codes, shapes, targets=targets)
        summary = result.summary
    print(f"  {len(result.pairs):,} pairs, MS {summary['MS']:.6f}; the process has peaked at {peak_megabytes():.0f} MB")
    return result


def plain_numpy(result):
    latents, pairs, scores = result.shapes.latents, result.pairs, []
    with timed("Batched NumPy, the editor's and the floor's cosines alone"):
        for _ in range(2):
            for start in range(0, len(pairs), 1024):
                a, b = latents[pairs.sources[start : start + 1024]], latents[pairs.targets[start : start + 1024]]
                scores.append((a * b).sum(1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)))
    print(f"  MS {np.concatenate(scores).mean():.6f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--train", action="store_true")
    options = parser.parse_args()
    plain_numpy(million_pairs(1_001, "all"))
    plain_numpy(million_pairs(200_000, 5))
    if options.folder:
        shapes = rasa.load_shapes(options.folder / "attributes.csv", latents=options.folder / "latents.npy")
        for name, result in rasa.compare(
            {"identity": rasa.identity, "oracle": rasa.oracle}, shapes, targets="all"
        ).items():
            print(f"{name} on {len(result.pairs):,} pairs: MS {result.MS:.6f}, STD {result.STD:.6f}")
    if options.train:
        with tempfile.TemporaryDirectory() as scratch, timed("Generated cars to DeepSDF, editors and studies"):
            os.environ["EDITHERO_CACHE"] = f"{scratch}/cache"
            print(rasa.reproduce(out=f"{scratch}/out"))


if __name__ == "__main__":
    main()
