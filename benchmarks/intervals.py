"""Simulates how often an interval holds the true mean, and how often two equal methods are called different.

python benchmarks/intervals.py [--trials N]
"""

import argparse
import sys
from pathlib import Path

from edithero_data.core.statistics import cluster_interval, difference_interval

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulation import METHODS, coverage, false_alarms  # noqa: E402

# Hosts, seeds, and the share of its scores that a seed loses on average.
DESIGNS = [(8, 1, 0), (12, 1, 0), (55, 1, 0), (252, 1, 0), (12, 3, 0), (12, 3, 0.2), (55, 2, 0.2), (55, 5, 0.2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000, help="for each coverage, and half as many for differences")
    trials = parser.parse_args().trials
    print("hosts  seeds  luck  coverage, and in brackets false differences, for", ", ".join(METHODS))
    for hosts, seeds, luck in DESIGNS:
        cells = []
        for method in METHODS.values():
            held = coverage(cluster_interval, method, hosts, trials, seeds, luck)
            alarms = false_alarms(difference_interval, method, hosts, trials // 2, seeds, luck)
            cells.append(f"{held:6.1%} ({alarms:.1%})")
        print(f"{hosts:5}  {seeds:5}  {luck:4}", *cells, flush=True)


if __name__ == "__main__":
    main()
