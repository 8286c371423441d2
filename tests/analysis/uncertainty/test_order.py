from functools import partial

import numpy as np
import pytest
from made_records import make_results, normal
from scipy import stats

import simkit as sk
from simkit import claims as c

X = normal(400)
AT_TWO = 1 - 2 * stats.norm.sf(2) - 1e-9


@pytest.mark.parametrize(
    ("metric", "terms", "level"),
    [
        (sk.metrics.quantile, X, 0.5),
        (partial(sk.metrics.quantile, probability=0.9), X, 0.9),
        (lambda estimate: np.percentile(estimate, 10) / 2, X / 2, 0.1),
        (lambda estimate, truth: np.median(np.abs(estimate - truth)), np.abs(X - 1), 0.5),
        (lambda estimate: np.median(np.exp(estimate)), np.exp(X), 0.5),
    ],
)
def test_a_quantile_gets_the_interval_of_scipys_quantile_test(metric, terms, level):
    results = make_results({"estimate": X}, truth=1.0, metrics={"q": metric})
    found = results.evaluate(lambda s: s.q, level=AT_TWO)
    expected = stats.quantile_test(terms, p=level).confidence_interval(AT_TWO)
    assert [found.lower, found.upper] == pytest.approx(expected)


def test_a_trimmed_mean_is_not_taken_for_a_quantile():
    metrics = {"q": lambda x: stats.trim_mean(x, 0.4)}
    found = make_results({"x": X}, metrics=metrics).evaluate(lambda s: s.q)
    assert not np.isin([found.lower, found.upper], X).any()


COUNTS = np.random.default_rng(0).permutation(np.repeat([2.0, 3, 4, 5], [40, 42, 78, 40]))
"""The sample's median is 4, in nearly every half of it too, but 3 is within 2.6 errors."""


@pytest.mark.parametrize(
    "side",
    [
        lambda s: s.middle,
        lambda s: np.sqrt(3 * s.middle),
        lambda s: s.width + 2,
        lambda replicates: replicates.x.median("replicate"),
    ],
)
def test_the_median_of_a_count_may_be_the_next_value(side):
    claims = [c.equal(str(truth), side, truth, margin=0.3) for truth in (3, 9)]
    metrics = {
        "middle": lambda x: np.median(x),
        "width": lambda x: np.median(x) - np.quantile(x, 0.05),
    }
    results = make_results({"x": COUNTS}, metrics=metrics, claims=claims, looks=20)
    assert results.verdicts.verdict.tolist() == ["inconclusive", "refuted"]


def test_the_median_of_a_count_holds_once_it_is_clear():
    counts = np.random.default_rng(0).poisson(3.1, 1000)
    claim = c.equal("c", lambda s: s.m, 3, margin=0.5)
    results = make_results({"estimate": counts}, metrics={"m": sk.metrics.quantile}, claims=[claim])
    row = results.verdicts.iloc[0]
    assert (row.verdict, row.identity) == ("holds", False)


@pytest.mark.parametrize(
    "side",
    [
        lambda s: s.top,
        lambda s: s.top**2,
        lambda replicates: replicates.x.quantile(0.999, "replicate"),
    ],
)
def test_a_quantile_beyond_the_sample_is_bounded_on_one_side_only(side):
    claims = [c.less_than("below", side, 100), c.greater_than("above", side, 1)]
    metrics = {"top": lambda x: np.quantile(x, 0.999)}
    verdicts = make_results({"x": X}, metrics=metrics, claims=claims).verdicts
    assert verdicts.verdict.tolist() == ["inconclusive", "holds"]
    assert verdicts.upper["below"] == np.inf
