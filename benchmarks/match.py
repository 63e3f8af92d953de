"""How well and how fast `match` edits: python benchmarks/match.py DATASET

To measure on fresh chains, first run: edithero build MODELS --out DATASET --chains 40 --seed N
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import edithero_data
from edithero_data.rollout import Match, run

FIGURES = [(kind, "IF") for kind in ("remove", "add", "restore", "replace")] + [("retexture", "AF")]
FIGURES += [("all", key) for key in ("CC_prev", "CC_0", "overall")]


def kind_of(chain: edithero_data.Chain, turn: int) -> str:
    """The turn's operation, or "restore" for an addition that puts back what an earlier turn removed."""
    edit = chain.turns[turn - 1]
    removed = {slot for earlier in chain.turns[: turn - 1] if earlier.op == "remove" for slot in earlier.slots}
    return "restore" if edit.op == "add" and removed.issuperset(edit.slots) else edit.op


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--library", help="another dataset's train parts, or `none`")
    parser.add_argument("--chains", type=int, default=40, help="at most this many, evenly spread")
    parser.add_argument("--out", type=Path, help="keep the run and its result here")
    options = parser.parse_args()
    data = edithero_data.load(options.dataset)
    ids = data.ids()
    ids = [ids[i] for i in np.unique(np.linspace(0, len(ids) - 1, options.chains).round().astype(int))]
    with tempfile.TemporaryDirectory() as scratch:
        folder, start = options.out or Path(scratch), time.process_time()
        method = Match(False if options.library == "none" else options.library)
        made = run(method, data=data, chains=ids, out=folder / "run", workers=1)
        cpu = time.process_time() - start
        result = edithero_data.score(made, data=data, chains=ids, out=folder / "result", workers=1)
    print(made.summary(), f"({made.record['settings']['library_parts']} library parts)")
    rows = [(kind_of(data[row["chain"]], row["turn"]), row) for row in result.turns.to_pylist()]
    for wanted, key in FIGURES:
        if values := [row[key] for kind, row in rows if wanted in (kind, "all") and row[key] is not None]:
            print(f"{wanted:10} {key:10} {np.mean(values):.3f} over {len(values)} turns")
    seconds = [turn["seconds"] for turn in made.turns]
    print(f"seconds per edit: median {np.median(seconds):.3f}, longest {max(seconds):.2f}")
    print(f"CPU seconds per edit, with the runner's work: mean {cpu / len(seconds):.3f}")


if __name__ == "__main__":
    main()
