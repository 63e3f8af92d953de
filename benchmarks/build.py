"""Time `edithero build`, renders included, and check what it made: python benchmarks/build.py MODELS

By default it builds 60 chains, to be quick. `--chains 0` builds the default three per host.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import edithero_data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--chains", type=int, default=60)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--out", type=Path, help="keep the dataset in this new folder")
    parser.add_argument("--repeat", action="store_true", help="build again on one worker and compare the hashes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        start, chains = time.perf_counter(), options.chains or None
        out = options.out or Path(scratch, "first")
        summary = edithero_data.build(options.models, out, chains=chains, workers=options.workers)
        seconds, data = time.perf_counter() - start, summary.dataset
        print(summary)
        print(f"{seconds:.0f} s on {options.workers} workers")
        lengths = Counter(len(data.listing(id).turns) for id in data.ids())
        print("Chains by length:", dict(sorted(lengths.items())))
        print("Parts by split:", dict(Counter(data.parts.index["split"].to_pylist())))
        print("verify:", edithero_data.verify(data, workers=options.workers).problems or "passes")

        scored = edithero_data.score_baseline("oracle", data=data, metrics="geometry", workers=options.workers)
        values = [row["IF"] for row in scored.turns.to_pylist() if row["op"] != "retexture"]
        defined = [value for value in values if value is not None]
        print(f"Oracle IF: defined on {len(defined)} of {len(values)} geometry turns, lowest {min(defined)}")

        if options.repeat:
            again = edithero_data.build(options.models, Path(scratch, "again"), chains=chains, renders=False, workers=1)
            same = {chain.id: chain.hash for chain in data} == {chain.id: chain.hash for chain in again.dataset}
            print("Chain hashes on one worker:", "the same" if same else "DIFFERENT")


if __name__ == "__main__":
    main()
