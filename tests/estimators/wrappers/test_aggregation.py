from functools import partial

import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import simkit as sk
from simkit._spec.binding import parameters_of
from simkit.estimators import aggregated, knn_classifier, knn_regressor, least_squares


def assert_mean(values, expected):
    assert np.all(np.abs(np.mean(values, axis=0) - expected) <= 4 * stats.sem(values))


def test_excess_risk_is_the_variance_over_A():
    rng, n, p, A = np.random.default_rng(0), 20, 3, np.array([1, 2, 6])
    dgp = sk.dgps.linear_regression(n=n, p=p, n_test=20)
    estimator, risks = aggregated(partial(least_squares, intercept=False), dgp, combine="mean"), []
    for _ in range(600):
        data = dgp.draw(rng)
        prediction = estimator(data, A=A, rng=rng)["prediction"]
        risks.append(np.mean((prediction - data.mean_test) ** 2, axis=1))
    assert_mean(risks, p / (n - p - 1) / A)


@pytest.mark.parametrize("n", [5, 9])
def test_votes_follow_the_binomial_law(n):
    def labels(rng, n):
        return rng.random(n) < 0.9

    rng, A = np.random.default_rng(0), np.array([1, 2, 5, 15])
    estimator = aggregated(lambda y: y.all(), labels, combine="vote")
    votes = [estimator(labels(rng, n), n=n, A=A, rng=rng)["estimate"] for _ in range(800)]
    law = stats.binom(A, 0.9**n)
    assert_mean(np.array(votes, float), law.sf(A / 2) + law.pmf(A / 2) / 2)


def test_the_first_member_is_the_learner_and_levels_do_not_interact():
    dgp = sk.dgps.friedman1(n_test=10)
    data = dgp.draw(np.random.default_rng(0), n=30)
    estimator = cloudpickle.loads(cloudpickle.dumps(aggregated(knn_regressor, dgp, combine="mean")))
    together = estimator(data, n=30, A=[1, 3, 8], k=[1, 4], rng=0)["prediction"]
    assert_array_equal(together[0], knn_regressor(data, k=[1, 4])["prediction"])
    assert_array_equal(together[1, 1], estimator(data, n=30, A=3, k=4, rng=0)["prediction"])


def test_factors_and_setup_reach_whoever_names_them():
    def draw(setup, n, shared):
        return np.full(n, setup + shared)

    estimator = aggregated(
        lambda x, scale, shared=0: scale * x.sum() + shared, draw, combine="mean"
    )
    assert set(parameters_of(estimator, data_first=True).required) == {
        "setup",
        "n",
        "shared",
        "scale",
    }
    result = estimator(np.zeros(3), A=2, setup=10, n=3, shared=1, scale=100)
    assert result["estimate"] == (1 + 3301) / 2


def test_a_batched_dgp_gives_one_data_set_at_a_time():
    estimator = aggregated(len, sk.batched(lambda n, size: np.ones((size, n))), combine="mean", A=3)
    assert parameters_of(estimator, data_first=True).names == ("rng", "n")
    assert estimator(np.ones(4), n=4)["estimate"] == 4


def test_mistakes_are_named():
    with pytest.raises(TypeError, match=r"dgp must be one sk\.DGP or function"):
        aggregated(len, {"a": sk.dgps.friedman1()}, combine="mean")
    with pytest.raises(ValueError, match="the learner sweeps 'k'"):
        aggregated(knn_classifier, lambda k: k, combine="vote")
    with pytest.raises(ValueError, match=r"A must be a whole number from 1 to .*, not 1\.5"):
        aggregated(len, lambda: [0], combine="mean")([0], A=1.5)
