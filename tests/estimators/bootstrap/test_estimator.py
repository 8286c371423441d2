"""The bootstrap against other implementations and published values."""

import numpy as np
import pandas as pd
import pytest
from arch import bootstrap as arch
from scipy import stats

import simkit as sk
from simkit.estimators._bootstrap.jackknife import accelerations
from simkit.estimators._bootstrap.samples import read
from simkit.estimators._bootstrap.schemes import scheme_for
from simkit.estimators._bootstrap.statistics.binding import named
from simkit.estimators._bootstrap.statistics.functions import Function

bootstrap = sk.estimators.bootstrap
SKEWED = np.random.default_rng(0).exponential(size=41)
OTHER = np.random.default_rng(1).lognormal(size=41)


def ends(result):
    return np.stack([result["lower"], result["upper"]], axis=-1)


def correlation(rows, axis):
    return stats.pearsonr(rows[..., 0], rows[..., 1], axis=axis).statistic


def acceleration(x, statistic, paired=None, resampling="iid", block_length=None):
    samples = read(x, paired)
    if isinstance(statistic, str):
        bound = named(statistic, samples, 0.3, 0)
    else:
        bound = Function(statistic, samples, None, "statistic")
    scheme = scheme_for(resampling, samples.sizes, None, block_length, 0.5)
    return accelerations(bound, scheme, np.zeros(1, np.int64))[0, 0]


def scipy_on_the_same_draws(data, function, draws, method, level, **options):
    """Ask scipy for an interval with no resamples of its own, so that agreement is exact."""
    earlier = type("Result", (), {"bootstrap_distribution": draws})
    return stats.bootstrap(
        data,
        function,
        n_resamples=0,
        bootstrap_result=earlier,
        method=method,
        confidence_level=level,
        **options,
    )


def of_difference(function):
    return lambda x, y, axis: function(x, axis=axis) - function(y, axis=axis)


def third_decile(x, axis):
    return np.quantile(x, 0.3, axis=axis)


NAMED = {"mean": np.mean, "variance": np.var, "sd": np.std, "median": np.median}
NAMED["quantile"] = third_decile


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize(
    ("data", "paired"),
    [
        ((SKEWED,), False),
        ((SKEWED[:40],), False),
        ((SKEWED, OTHER[:18]), False),
        ((SKEWED, OTHER), True),
    ],
)
def test_limits_are_scipys_but_for_the_quantile_rule(name, data, paired):
    function = NAMED[name] if len(data) == 1 else of_difference(NAMED[name])
    options = {"quantile_level": 0.3} if name == "quantile" else {}
    for method in ("percentile", "basic", "bca"):
        ours = bootstrap(
            data,
            rng=0,
            statistic=name,
            interval=method,
            level=0.9,
            paired=paired,
            return_draws=True,
            **options,
        )
        estimate, draws = function(*data, axis=0), ours["draws"]
        # scipy counts a tie only if it is exact.
        draws = np.where(np.isclose(draws, estimate, rtol=1e-13, atol=0), estimate, draws)
        theirs = scipy_on_the_same_draws(data, function, draws, method, 0.9, paired=paired)
        assert ours["estimate"] == pytest.approx(estimate, rel=1e-13)
        assert ours["se"] == pytest.approx(theirs.standard_error, rel=1e-12)
        # The two quantile rules are less than one order statistic apart.
        ordered = np.sort(2 * estimate - draws if method == "basic" else draws)
        for mine, other in zip(ends(ours), theirs.confidence_interval, strict=True):
            low, high = sorted([mine, other])
            assert np.sum((ordered > low + 1e-12) & (ordered < high - 1e-12)) <= 1


@pytest.mark.parametrize("B", [2, 19, 50, 199, 1000])
@pytest.mark.parametrize("x", [SKEWED, SKEWED.round(), 1 / SKEWED**4, SKEWED + 1e6])
def test_percentile_limits_follow_the_b_plus_one_rule(x, B):
    levels = np.array([0.01, 0.5, 0.9, 0.95, 0.999])
    result = bootstrap(x, rng=B, B=B, interval="percentile", level=levels, return_draws=True)
    expected = np.quantile(result["draws"][0], np.c_[1 - levels, 1 + levels] / 2, method="weibull")
    np.testing.assert_allclose(ends(result), expected, rtol=1e-11)


def test_a_whole_rank_gives_exactly_that_draw():
    result = bootstrap(SKEWED, rng=0, interval="percentile", return_draws=True)
    assert ends(result).tolist() == np.sort(result["draws"])[[49, 1949]].tolist()


def test_limits_match_those_of_r():
    x = [10, 12, 12.5, 12.5, 13.9, 15, 21, 22, 23, 34, 50, 81, 89, 121, 134, 213]
    result = bootstrap(x, rng=0, B=10**6, interval=["basic", "percentile", "BCa"])
    expected = [[23.77, 79.12], [28.86, 84.21], [32.31, 91.43]]
    np.testing.assert_allclose(ends(result), expected, rtol=0.005)


def test_spatial_variance_matches_efron_and_tibshirani(reference_data):
    x = pd.read_csv(reference_data / "spatial.csv").A
    options = {"B": 200_000, "interval": ["percentile", "bca"], "level": 0.9}
    result = bootstrap(x, rng=0, statistic="variance", **options)
    assert result["estimate"][0] == pytest.approx(171.534, abs=5e-4)
    assert acceleration(x, "variance") == pytest.approx(0.061240, abs=5e-7)
    np.testing.assert_allclose(ends(result), [[100.8, 233.9], [115.8, 259.6]], rtol=0.04)


def test_law_school_correlation_matches_efron_and_tibshirani(reference_data):
    law = pd.read_csv(reference_data / "law.csv")
    options = {"B": 200_000, "interval": ["percentile", "bca"], "level": 0.9}
    result = bootstrap(law, rng=0, statistic=correlation, **options)
    assert result["estimate"][0] == pytest.approx(0.776374, abs=5e-7)
    assert acceleration(law, correlation) == pytest.approx(-0.075672, abs=5e-7)
    assert result["se"][0] == pytest.approx(0.1339, rel=0.01)
    np.testing.assert_allclose(ends(result), [[0.522, 0.948], [0.429, 0.927]], rtol=0.02)


def test_mouse_data_match_their_exact_values(reference_data):
    days = dict(list(pd.read_csv(reference_data / "mouse.csv").groupby("group").days))
    for group, name, se in [
        ("treatment", "mean", 23.3635),
        ("treatment", "median", 37.8347),
        ("control", "median", 12.8609),
    ]:
        result = bootstrap(days[group], rng=0, statistic=name, B=10**6)
        assert result["se"] == pytest.approx(se, rel=0.005)
    both = (days["treatment"], days["control"])
    for statistic in ("mean", of_difference(np.mean)):
        assert acceleration(both, statistic) == pytest.approx(0.011008228344026734, rel=1e-10)


@pytest.mark.parametrize("n", [3, 4, 20, 21])
@pytest.mark.parametrize("name", NAMED)
def test_closed_form_jackknives_equal_the_real_one(name, n):
    x = SKEWED[:n].round(1)
    assert acceleration(x, name) == pytest.approx(acceleration(x, NAMED[name]), abs=1e-9)


def test_the_grouped_jackknife_of_a_large_sorted_sample_estimates_the_acceleration():
    x = np.sort(np.random.default_rng(0).lognormal(sigma=1.5, size=3500))
    # Grouping adds noise of about 0.4 / groups, and more for heavy tails.
    assert acceleration(x, np.mean) == pytest.approx(acceleration(x, "mean"), rel=0.1)


def test_the_block_jackknife_takes_the_skewness_of_block_means():
    blocks = SKEWED[:40].reshape(10, 4).mean(axis=1)
    found = acceleration(SKEWED[:40], "mean", resampling="circular", block_length=4)
    assert found == pytest.approx(acceleration(blocks, "mean"))


def test_normal_and_studentized_limits_agree_with_arch():
    peer, B = arch.IIDBootstrap(SKEWED, seed=0), 10_000
    ours = bootstrap(SKEWED, rng=0, B=10**5, interval=["normal", "studentized"], level=0.9)
    for mine, method in zip(ends(ours), ["norm", "studentized"], strict=True):
        error = lambda _, x: x.std(ddof=1) / np.sqrt(len(x))  # noqa: E731
        theirs = peer.conf_int(np.mean, B, method, size=0.9, std_err_func=error).ravel()
        # A 5% point of B normal draws has a standard error of 2.1 / sqrt(B); skewness adds half.
        np.testing.assert_allclose(mine, theirs, atol=4 * 3.2 / np.sqrt(B) * ours["se"][0])


@pytest.mark.parametrize(
    ("resampling", "peer"),
    [
        ("moving", arch.MovingBlockBootstrap),
        ("circular", arch.CircularBlockBootstrap),
        ("stationary", arch.StationaryBootstrap),
    ],
)
def test_block_draws_have_the_law_of_archs(resampling, peer):
    x = np.cumsum(SKEWED) ** 2
    ours = bootstrap(x, rng=0, B=10**5, resampling=resampling, block_length=9, return_draws=True)
    theirs = peer(9, x, seed=0).apply(np.mean, 5000).ravel()
    assert stats.ks_2samp(ours["draws"], theirs).pvalue > 1e-4
