"""The bootstrap against exact results."""

import itertools

import numpy as np
import pytest
from scipy import stats

import simkit as sk

bootstrap = sk.estimators.bootstrap


def simulate(draw, replicates, **options):
    rng = np.random.default_rng(0)
    results = [bootstrap(draw(rng), rng=rng, **options) for _ in range(replicates)]
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def covers(results, truth):
    return (results["lower"] <= truth) & (truth <= results["upper"])


def assert_mean_is(values, expected, other_error=0.0):
    error = np.hypot(stats.sem(np.asarray(values, float)), other_error)
    assert np.all(np.abs(np.mean(values, axis=0) - expected) <= 4 * error)


def draws_of(x, B, **options):
    return bootstrap(x, rng=0, B=B, interval="normal", return_draws=True, **options)["draws"]


def test_coverage_of_an_exponential_mean_matches_hesterberg():
    intervals = ["percentile", "basic", "studentized"]
    results = simulate(lambda rng: rng.exponential(size=10), 4000, B=999, interval=intervals)
    assert_mean_is(covers(results, 1), [0.864, 0.841, 0.942], 0.001)
    assert_mean_is(results["upper"] < 1, [0.119, 0.148, 0.048], 0.001)


def test_coverage_of_a_median_is_its_exact_value():
    options = {"statistic": "median", "B": 999, "interval": "percentile", "level": [0.95, 0.9]}
    results = simulate(lambda rng: rng.standard_cauchy(11), 5000, **options)
    assert_mean_is(covers(results, 0), [0.93457, 0.86821])


def test_a_uniform_maximum_defeats_the_bootstrap_but_not_subsampling():
    options = {"statistic": "max", "interval": ["percentile", "bca", "basic"]}
    covered = covers(simulate(lambda rng: rng.random(20), 2000, **options), 1)
    assert not covered[:, :2].any()
    assert_mean_is(covered[:, 2], 0.875)
    options = {"resampling": "subsample", "resample_size": 20, "convergence_rate": 1, "B": 199}
    results = simulate(
        lambda rng: rng.random(2000), 500, statistic="max", interval="basic", **options
    )
    assert covers(results, 1).mean() > 0.93


def test_squared_standard_error_of_a_mean_is_unbiased_for_the_plug_in_value_at_b_of_two():
    assert_mean_is(simulate(lambda rng: rng.normal(size=5), 4000, B=2)["se"] ** 2, 4 / 25)


def test_circular_blocks_have_their_exact_expected_variance():
    dgp = sk.dgps.ar1(0.5, n=200)
    options = {"resampling": "circular", "block_length": 10, "B": 50, "interval": "normal"}
    assert_mean_is(200 * simulate(dgp.draw, 2000, **options)["se"] ** 2, 3.2498)


@pytest.mark.parametrize("n", [2, 3, 7, 128, 129, 1001, 32_769, 70_001])
def test_standard_error_of_a_mean_at_any_size_and_offset(n):
    x, B = 1e6 + np.sort(np.random.default_rng(n).normal(size=n)), min(10**7 // n, 10**5)
    assert_mean_is((draws_of(x, B) - x.mean()) ** 2, x.var() / n)


@pytest.mark.parametrize(
    ("resampling", "size", "ddof"), [("iid", 5, 0), ("iid", 90, 0), ("subsample", 25, 1)]
)
def test_other_resample_sizes_are_scaled_to_the_sample(resampling, size, ddof):
    x, B = np.random.default_rng(0).normal(size=30), 10**5
    options = {"resampling": resampling, "resample_size": size, "B": B, "level": 0.6827}
    result = bootstrap(x, rng=0, interval=["basic", "studentized"], **options)
    se = x.std(ddof=ddof) / np.sqrt(30)
    assert result["se"][0] == pytest.approx(se, rel=4 / np.sqrt(2 * B))
    # Student's t on 4 degrees of freedom, the farthest of these from the normal, is 14% wider.
    np.testing.assert_allclose((result["upper"] - result["lower"]) / 2, se, rtol=0.2)


@pytest.mark.parametrize(
    ("options", "divisor"),
    [({}, 10), ({"resample_size": 4}, 10), ({"resample_size": 4, "resampling": "subsample"}, 9)],
)
def test_bias_of_the_plug_in_variance(options, divisor):
    x = np.arange(10.0)
    results = simulate(
        lambda _: x, 200, statistic="variance", interval="basic", return_bias=True, **options
    )
    assert_mean_is(results["bootstrap_bias"], -x.var() / divisor)


@pytest.mark.parametrize("probability", [0, 0.1, 0.5, 0.77, 1])
@pytest.mark.parametrize(("n", "size"), [(2, 2), (3, 3), (6, 6), (5, 7), (40, 2), (12, 4)])
def test_quantile_draws_have_the_law_of_all_possible_resamples(n, size, probability):
    x = np.random.default_rng(0).normal(size=n)
    everything = np.quantile(list(itertools.product(x, repeat=size)), probability, axis=1)
    values, counts = np.unique(everything.round(10), return_counts=True)
    B = 200_000
    draws = draws_of(x, B, statistic="quantile", quantile_level=probability, resample_size=size)
    seen = np.searchsorted(values, draws.round(10))
    np.testing.assert_array_equal(values[seen], draws.round(10))
    found = np.bincount(seen, minlength=len(values))
    assert stats.chisquare(found, B * counts / counts.sum()).pvalue > 1e-4


@pytest.mark.parametrize("n", [1000, 70_000])
def test_median_draws_of_a_large_sample_have_the_law_of_uniform_order_statistics(n):
    rng, B = np.random.default_rng(1), 100_000
    low = rng.beta(n / 2, n / 2 + 1, B)
    high = low + (1 - low) * rng.beta(1, n / 2, B)
    expected = (np.floor(n * low) + np.floor(n * high)) / 2
    draws = draws_of(np.arange(n), B, statistic="median")
    assert stats.ks_2samp(draws, expected).pvalue > 1e-4
    assert_mean_is(draws % 1, np.mean(expected % 1), stats.sem(expected % 1))


@pytest.mark.parametrize("name", ["mean", "variance", "sd"])
def test_formulas_and_the_nested_bootstrap_studentize_alike(name):
    x = np.random.default_rng(0).gamma(4, size=150)
    function = {"mean": np.mean, "variance": np.var, "sd": np.std}[name]

    def error(x, axis):
        squares = (x - x.mean(axis, keepdims=True)) ** 2
        influence = {"mean": x, "variance": squares, "sd": squares / 2 / x.std(axis, keepdims=True)}
        return stats.sem(influence[name], axis)

    options = {"rng": 0, "B": 39, "interval": "studentized", "level": 0.8}
    by_formula = bootstrap(x, statistic=name, **options)
    options["statistic"] = lambda x, axis: function(x, axis)
    by_function = bootstrap(x, standard_error=error, **options)
    nested = bootstrap(x, inner_B=2000, **options)
    for end in ("lower", "upper"):
        assert by_function[end] == pytest.approx(by_formula[end], rel=1e-10)
        # Two standard errors, each with a relative error of 1 / sqrt(2 inner_B), scale the limit.
        reach = by_formula[end] - by_formula["estimate"]
        assert nested[end] - nested["estimate"] == pytest.approx(reach, rel=4 / np.sqrt(2000))
