"""Simulated 0-to-1 scores whose true mean is known, with unequal hosts and turns correlated within a host."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Method:
    """A host draws its level from a beta distribution. Its turns scatter around that level, or fail and score 0."""

    level: float
    correlation: float  # between two turns of a host that do not fail
    failures: float = 0.0  # the chance that a turn fails

    def mean(self, hosts):
        return self.level * (1 - self.failures)

    def levels(self, rng, hosts):
        weight = 1 / self.correlation - 1
        return rng.beta(self.level * weight, (1 - self.level) * weight, hosts).clip(1e-6, 1 - 1e-6)

    def scores(self, rng, levels):
        # So little weight piles scores up near 0 and 1, as real edits do.
        return rng.beta(levels / 2, (1 - levels) / 2) * (rng.random(levels.shape) >= self.failures)


@dataclass(frozen=True)
class NearlyPerfect:
    """Scores 1, except on two hosts on average, where it fails a share of the turns."""

    share: float

    def mean(self, hosts):
        return 1 - self.share * 2 / hosts

    def levels(self, rng, hosts):
        return 1 - self.share * (rng.random(hosts) < 2 / hosts)

    def scores(self, rng, levels):
        return (rng.random(levels.shape) < levels).astype(float)


METHODS = {
    "middling": Method(0.55, 0.3, failures=0.1),
    "weak": Method(0.2, 0.2, failures=0.2),
    "strong": Method(0.85, 0.2),
    "host-bound": Method(0.5, 0.6),
    "two slips": NearlyPerfect(0.25),
    "two failures": NearlyPerfect(1.0),
}


def host_of_each_turn(rng, hosts):
    """Like the benchmark: 1.8 chains to a host, of 3 to 30 turns and 6 on average."""
    chains = np.repeat(np.arange(hosts), rng.geometric(1 / 1.8, hosts))
    return np.repeat(chains, np.minimum(2 + rng.geometric(1 / 4, len(chains)), 30))


def replicates(rng, method, levels, seeds, luck):
    """(seeds, turns) scores. Each seed loses a share of all its scores: `luck` on average, give or take a third."""
    return method.scores(rng, np.tile(levels, (seeds, 1))) * (1 - 2 * luck * rng.beta(4, 4, (seeds, 1)))


def coverage(interval, method, hosts, trials, seeds=1, luck=0.0):
    """The share of trials in which `interval(values, hosts)` holds the true mean."""
    rng, hits = np.random.default_rng(0), 0
    for _ in range(trials):
        host = host_of_each_turn(rng, hosts)
        low, high = interval(replicates(rng, method, method.levels(rng, hosts)[host], seeds, luck), host)
        hits += low <= method.mean(hosts) * (1 - luck) <= high
    return hits / trials


def false_alarms(interval, method, hosts, trials, seeds=1, luck=0.0):
    """The share of trials in which `interval(a, b, hosts)` tells two equally good methods apart.

    Both find the same hosts hard, in part; each also has hosts that suit it.
    """
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(trials):
        host, common = host_of_each_turn(rng, hosts), method.levels(rng, hosts)
        levels = (np.where(rng.random(hosts) < 0.5, common, method.levels(rng, hosts))[host] for _ in "ab")
        low, high = interval(*(replicates(rng, method, own, seeds, luck) for own in levels), host)
        alarms += not low <= 0 <= high
    return alarms / trials
