import numpy as np
import pytest
from made_records import normal

from simkit._analysis.uncertainty.halves import MEMBERS, half_sums, size_factor
from simkit._analysis.uncertainty.reach import Evidence, reach
from simkit._analysis.uncertainty.spread import Spread


def spread_of_means(values):
    return Spread.of(values.mean(axis=0), half_sums(values) / len(values))


def test_a_mean_gets_exactly_the_error_and_skew_between_groups():
    values = np.exp(normal(700, 3))
    groups = values.reshape(7, 100, 3).mean(axis=0)
    deviations = groups - groups.mean(axis=0)
    spread = spread_of_means(values)
    np.testing.assert_allclose(spread.mcse, groups.std(axis=0, ddof=1) / 10)
    np.testing.assert_allclose(spread.skew, (deviations**3).sum(0) / (deviations**2).sum(0) ** 1.5)
    np.testing.assert_allclose(spread.roughness, 0, atol=1e-20)


def test_no_half_is_empty_from_eight_replicates():
    assert (MEMBERS.sum(axis=1) == 50).all()
    assert MEMBERS[:, :8].any(axis=1).all()


@pytest.mark.parametrize(("degrees", "replicates"), [(1, 200), (2, 200), (50, 1000)])
def test_intervals_for_skewed_means_keep_their_level(degrees, replicates):
    trials, alpha = 20_000, 0.002
    rng = np.random.default_rng(0)
    groups = rng.chisquare(degrees * replicates / 100, (100, trials)) / (replicates / 100)
    below, above = reach(spread_of_means(groups), Evidence(parts=100), alpha)
    error = groups.mean(axis=0) - degrees
    misses = np.sum((error > below) | (-error > above))
    assert misses <= trials * alpha + 3 * np.sqrt(trials * alpha)


@pytest.mark.parametrize(("twice", "factor"), [([2, 0, 8], 2), ([1, 0, 3.99], 1), ([2, 0, 4], 1)])
def test_only_a_consistent_power_of_the_size_is_rescaled(twice, factor):
    assert size_factor(np.array([1.0, 0, 4]), np.array(twice)) == factor
