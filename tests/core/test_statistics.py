import numpy as np
import pytest
from hypothesis import given, strategies as st
from simulation import METHODS, coverage, false_alarms

from edithero_data.core.statistics import cluster_interval, difference_interval

HOSTS = np.arange(144) // 12


@pytest.mark.parametrize(
    ("method", "hosts", "seeds", "luck"),
    [("weak", 12, 1, 0), ("two failures", 24, 1, 0), ("host-bound", 12, 3, 0), ("weak", 55, 3, 0.25)],
)
def test_intervals_cover_and_equal_methods_rarely_differ(method, hosts, seeds, luck):
    assert 0.92 <= coverage(cluster_interval, METHODS[method], hosts, 700, seeds, luck) <= 0.98
    assert false_alarms(difference_interval, METHODS[method], hosts, 300, seeds, luck) <= 0.07


def test_the_simulation_catches_intervals_that_ignore_hosts_or_seeds():
    def without_hosts(values, _):
        return cluster_interval(values, np.arange(values.shape[1]) % 8)

    def without_seeds(values, hosts):
        return cluster_interval(values.mean(0), hosts)

    assert coverage(without_hosts, METHODS["host-bound"], 8, 200) < 0.85
    assert coverage(without_seeds, METHODS["strong"], 55, 200, 3, 0.25) < 0.85


def test_a_nearly_perfect_method_gets_an_informative_interval():
    values = np.ones(144)
    assert cluster_interval(values, HOSTS) == pytest.approx((0.025 ** (1 / 12), 1))  # twelve successes in twelve
    values[[0, 13]] = 0
    low, high = cluster_interval(values, HOSTS)
    assert 0.9 < low < values.mean() < high < 1


@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([(0, 1), (-1, 1), (0, np.inf)]), st.floats(0.01, 50))
def test_an_interval_holds_its_mean_and_keeps_its_bounds(seed, seeds, bounds, skew):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((seeds, 144)) < 0.2, np.nan, rng.random((seeds, 144)) ** skew)
    low, high = cluster_interval(values, HOSTS, bounds)
    assert (
        bounds[0] <= low <= np.nanmean(values, 1).mean() + 1e-9
        and np.nanmean(values, 1).mean() - 1e-9 <= high <= bounds[1]
    )
    other = rng.random(144)
    assert difference_interval(values, other, HOSTS) == pytest.approx(
        -np.flip(difference_interval(other, values, HOSTS))
    )
