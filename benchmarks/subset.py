"""Measures how well the subset mini predicts the score on all chains.

    python benchmarks/subset.py RESULT...

The results must cover the same chains. They are first taken as they are. Then datasets of the official benchmark's size
are simulated from their turns. Beside mini's error stands that of a random choice of as many chains.
"""

import argparse
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from edithero_data.core.statistics import cluster_interval
from edithero_data.dataset.subsets import balanced_choice
from edithero_data.report.entries import differences, load_entries

CHAINS, HOSTS, DATASETS = 457, 252, 100
CLEAR = 0.05  # a gap between two methods' full scores that mini should put in the right order


@dataclass(frozen=True)
class Turns:
    chains: np.ndarray  # (turns,) ids, like the next two
    hosts: np.ndarray
    ops: np.ndarray
    scores: np.ndarray  # (methods, turns), NaN where undefined

    def in_mini(self):
        """(turns,) bool."""
        ids, first = np.unique(self.chains, return_index=True)
        operations = [self.ops[self.chains == id].tolist() for id in ids]
        chosen = balanced_choice(ids.tolist(), [id[0] for id in ids], self.hosts[first].tolist(), operations)
        return np.isin(self.chains, chosen)


def simulated(real, rng):
    """Each chain copies a real one's operations. Each host is as hard as a real one, and draws its turns from those."""
    models, real_ids = rng.choice(np.unique(real.hosts), HOSTS), np.unique(real.chains)
    chains, hosts, rows = [], [], []
    for number, (id, host) in enumerate(zip(rng.choice(real_ids, CHAINS), rng.integers(HOSTS, size=CHAINS))):
        for op in real.ops[real.chains == id]:
            alike = np.flatnonzero((real.ops == op) & (real.hosts == models[host]))
            rows.append(rng.choice(alike if len(alike) else np.flatnonzero(real.ops == op)))
            chains.append(f"{id}_{number}")
            hosts.append(host)
    return Turns(np.array(chains), np.array(hosts), real.ops[rows], real.scores[:, rows])


def measure(title, datasets, rng):
    errors, random_errors, held, ordered = [], [], [], []
    for turns in datasets:
        chosen, (ids, chain) = turns.in_mini(), np.unique(turns.chains, return_inverse=True)
        full, mini = np.nanmean(turns.scores, 1), np.nanmean(turns.scores[:, chosen], 1)
        errors += np.abs(mini - full).tolist()
        size = len(np.unique(chain[chosen]))
        for _ in range(50):
            random_errors += np.abs(
                np.nanmean(turns.scores[:, rng.permutation(len(ids))[chain] < size], 1) - full
            ).tolist()
        for scores, whole in zip(turns.scores, full):
            if interval := cluster_interval(scores[chosen], turns.hosts[chosen]):
                held.append(interval[0] <= whole <= interval[1])
        pairs = [(a, b) for a, b in combinations(range(len(full)), 2) if abs(full[a] - full[b]) >= CLEAR]
        ordered += [(mini[a] > mini[b]) == (full[a] > full[b]) for a, b in pairs]
    print(f"{title}: mini has {size} of {len(ids)} chains")
    print(f"  Mean error {np.mean(errors):.3f}, and 95% within {np.quantile(errors, 0.95):.3f}")
    print(f"  Mean error of a random choice {np.mean(random_errors):.3f}")
    print(f"  Its interval holds the full score {sum(held)} of {len(held)} times")
    print(f"  Methods {CLEAR} or more apart keep their order {sum(ordered)} of {len(ordered)} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="+")
    entries = [entry for result in parser.parse_args().results for entry in load_entries(result)]
    if reasons := [reason for entry in entries for reason in differences(entries[0], entry)]:
        parser.error(reasons[0])
    columns = (np.array(entries[0].result.turns[name].to_pylist()) for name in ("chain", "host", "op"))
    real = Turns(*columns, np.array([entry.values(f"strict_{entries[0].deciding_key}")[0] for entry in entries]))
    rng = np.random.default_rng(0)
    measure("These results", [real], rng)
    measure(f"{DATASETS} simulated datasets", (simulated(real, rng) for _ in range(DATASETS)), rng)


if __name__ == "__main__":
    main()
