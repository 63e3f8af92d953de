"""Measures how well the subset mini predicts the score on all chains.

    python benchmarks/subset.py RESULT...

The results must cover the same chains. Beside mini's error stands that of random choices of as many chains.
"""

import argparse

import numpy as np

from edithero_data.core.statistics import cluster_interval, rank_correlation
from edithero_data.dataset.subsets import mini
from edithero_data.report.contents import load_contents

DRAWS = 2000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="+")
    contents = load_contents(parser.parse_args().results, None, baselines=False)
    methods, name = contents.methods, f"strict_{contents.key}"
    ids, chain = np.unique(methods[0].result.turns["chain"].to_pylist(), return_inverse=True)
    chosen = np.isin(ids, mini(contents.dataset, contents.dataset.listing(ids[0]).split))
    rng = np.random.default_rng(0)
    choices = np.array([chosen, *(rng.permutation(chosen) for _ in range(DRAWS))])

    values = np.array([entry.values(name).mean(0) for entry in methods])
    sums, counts = (
        np.array([np.bincount(chain, row) for row in part]) for part in (np.nan_to_num(values), ~np.isnan(values))
    )
    full, scores = np.nanmean(values, 1), (choices @ sums.T) / (choices @ counts.T)
    print(f"{name} on {len(ids)} chains, and on the {chosen.sum()} of mini")
    for entry, row, whole, part in zip(methods, values, full, scores[0]):
        interval = cluster_interval(row[chosen[chain]], entry.hosts[chosen[chain]])
        holds = "no interval" if interval is None else f"[{interval[0]:.3f}, {interval[1]:.3f}]"
        print(f"{entry.name:24} {whole:.3f}  {part:.3f}  {holds}")
    errors = np.abs(scores - full)
    print(f"Mean error: {errors[0].mean():.3f}, and {errors[1:].mean():.3f} for a random choice")
    print(f"Rank correlation with the full scores: {rank_correlation(full, scores[0])}")


if __name__ == "__main__":
    main()
