"""Intervals for skewed terms, maxima, squares and small samples, against known values."""

import numpy as np
import pytest
from made_records import make_results, normal
from scipy import stats

import simkit as sk
from simkit import claims as c


def miss_rate(found, truth):
    return float(((found.lower > truth) | (found.upper < truth)).mean())


def most_misses(level, trials):
    return stats.binom.ppf(0.999, trials, 1 - level) / trials


def verdict(claim, outputs, coords=None, **options):
    return make_results(outputs, coords, claims=[claim], **options).verdicts.iloc[0]


def test_the_mse_of_lognormal_errors_is_covered_at_the_level_of_a_claim():
    errors = np.exp(normal(6000, 200)) - np.exp(0.5)
    results = make_results({"estimate": errors}, {"study": range(6000)}, truth=0.0)
    found = results.evaluate(lambda s: s.mse, level=0.9995)
    assert miss_rate(found, (np.e - 1) * np.e) <= most_misses(0.9995, 6000)


@pytest.mark.parametrize("reduce", ["max", "mean"])
def test_the_size_of_twenty_zero_biases_is_covered(reduce):
    coords = {"study": range(500), "cell": range(20)}
    results = make_results({"estimate": normal(500, 20, 100)}, coords, truth=0.0)
    found = results.evaluate(lambda s: getattr(abs(s.bias), reduce)("cell"), level=0.99)
    assert miss_rate(found, 0) <= most_misses(0.99, 500)


def test_a_real_bias_among_twenty_cells_is_still_found():
    estimate = normal(20, 1000) + 0.25 * (np.arange(20) == 7)[:, None]
    claim = c.at_most("c", lambda s: abs(s.bias).max("cell"), 0, margin=0.1)
    assert (
        verdict(claim, {"estimate": estimate}, {"cell": range(20)}, truth=0.0).verdict == "refuted"
    )


def test_the_interval_of_a_square_near_zero_reaches_the_square_of_its_limit():
    estimate = normal(400)
    results = make_results({"estimate": estimate - estimate.mean()}, truth=0.0)
    root, square = (results.evaluate(lambda s, k=k: s.bias**k, level=0.9995) for k in (1, 2))
    assert square.upper >= 0.9 * root.upper**2


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (lambda s: s.mse, lambda s: s.bias**2 + s.empirical_se**2),
        (lambda s: s.rmse / np.hypot(s.bias, s.empirical_se), 1),
    ],
)
def test_the_decomposition_of_the_mse_is_an_identity_whatever_the_divisor(left, right):
    claim = c.equal("c", left, right, margin=1e-6)
    row = verdict(claim, {"estimate": 0.3 + normal(5, 250)}, {"n": range(5)}, truth=0.0)
    assert (row.verdict, row.identity) == ("holds", True)


def test_the_decomposition_holds_with_a_variance_of_the_users_own_and_its_false_twin_does_not():
    claims = [
        c.equal("true", lambda s: s.mse, lambda s: s.bias**2 + s.spread, margin=0.02),
        c.equal("false", lambda s: s.mse, lambda s: s.empirical_se**2, margin=0.02),
    ]
    metrics = {"spread": lambda estimate: estimate.var(ddof=1)}
    results = make_results(
        {"estimate": 0.3 + normal(1000)}, truth=0.0, metrics=metrics, claims=claims
    )
    assert results.verdicts.verdict.tolist() == ["holds", "refuted"]


@pytest.mark.parametrize("replicates", [10, 30, 50])
def test_few_replicates_do_not_refute_a_true_mse(replicates):
    errors = np.random.default_rng(0).exponential(size=(2000, replicates)) - 1
    claim = c.equal("c", lambda s: s.mse, 1, margin=0.1)
    # A hundredth of a look gives each of 2000 cells the level that it has among 20.
    results = make_results(
        {"estimate": errors}, {"n": range(2000)}, truth=0.0, claims=[claim], looks=0.01
    )
    assert (results.contrasts.verdict == "refuted").mean() <= most_misses(0.9995, 2000)


def test_few_normal_replicates_still_decide_what_is_plain():
    claims = [
        c.equal("near", lambda s: s.x, 0, margin=1),
        c.equal("far", lambda s: s.x, 10, margin=1),
        c.equal("between", lambda s: s.x, 1, margin=0.1),
    ]
    verdicts = make_results({"x": normal(30)}, claims=claims).verdicts
    assert verdicts.verdict.tolist() == ["holds", "refuted", "inconclusive"]
    assert "so few replicates" in verdicts.reason["between"]


@pytest.mark.parametrize("events", [0, 2, 30])
@pytest.mark.parametrize(("metric", "power"), [("bias", 1), ("mse", 1), ("rmse", 0.5)])
def test_rare_errors_get_the_same_verdict_in_any_units(events, metric, power):
    rare = np.random.default_rng(0).permutation(200) < events
    found = []
    for size in (0.1, 1, 10):
        truth = (0.005 * size ** (1 if metric == "bias" else 2)) ** power
        claim = c.equal("c", lambda s: s[metric], truth, margin=truth / 10)
        found.append(verdict(claim, {"estimate": size * rare}, truth=0.0).verdict)
    assert found == ["refuted" if events == 30 else "inconclusive"] * 3


def test_a_users_metric_that_was_always_zero_is_refuted_only_if_it_is_a_proportion():
    metrics = {"length": lambda x: np.abs(x).mean(), "share": lambda x: np.mean(x > 1)}
    claims = [c.equal(name, lambda s, name=name: s[name], 0.05, margin=0.01) for name in metrics]
    verdicts = make_results({"x": np.zeros(200)}, metrics=metrics, claims=claims).verdicts
    assert verdicts.verdict.tolist() == ["inconclusive", "refuted"]
    assert "could be of any size" in verdicts.reason["length"]


def test_a_normal_mean_gets_students_interval():
    x = normal(1000)
    found = make_results({"x": x}).evaluate(lambda s: s.x, level=0.99)
    expected = stats.ttest_1samp(x, 0).confidence_interval(0.99)
    assert [found.lower, found.upper] == pytest.approx(expected, abs=0.02 * stats.sem(x))


def test_a_linear_function_of_one_measure_keeps_its_formula():
    pvalue = np.random.default_rng(0).random((2, 300))
    metrics = {
        "level": sk.metrics.rejection_rate,
        "percent": lambda pvalue: 100 * sk.metrics.rejection_rate(pvalue),
    }
    results = make_results({"pvalue": pvalue}, {"alpha": [0.05, 0.2]}, metrics=metrics)
    share = (pvalue <= np.c_[[0.05, 0.2]]).mean(axis=1)
    binomial = np.sqrt(share * (1 - share) / 300)
    summary = results.summary
    np.testing.assert_allclose(summary.level, share)
    np.testing.assert_allclose(summary.level_mcse, binomial)
    np.testing.assert_allclose(results.evaluate(lambda s: 5 - 100 * s.level).mcse, 100 * binomial)
    np.testing.assert_allclose(summary.percent_mcse, 100 * summary.rejection_rate_mcse)
