import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_score

import simkit as sk
from simkit.estimators import cross_validated, knn_classifier, knn_regressor, least_squares


def sample(n=23):
    return sk.dgps.linear_regression(n=n, p=2, n_test=0).draw(np.random.default_rng(0))


def mean_of_y(data):
    return np.full(len(data.X_test), data.y.mean())


@pytest.mark.parametrize(
    ("loss", "scoring"),
    [
        ("squared_error", "neg_mean_squared_error"),
        (lambda prediction, y: abs(prediction - y), "neg_mean_absolute_error"),
    ],
)
def test_leave_one_out_equals_scikit_learn(loss, scoring):
    data = sample()
    losses = -cross_val_score(LinearRegression(), data.X, data.y, cv=LeaveOneOut(), scoring=scoring)
    result = cross_validated(least_squares, loss=loss, folds="loo", standard_error=True)(data)
    assert_allclose([result["estimate"], result["se"]], [losses.mean(), stats.sem(losses)])


def test_folds_are_a_random_even_partition_and_hide_their_responses():
    seen = []

    def recording(data):
        assert data.y_test is None
        assert sorted([*data.X, *data.X_test]) == list(range(23))
        seen.append(data.X_test.tolist())
        return 2 * data.X_test + 3

    data = sk.TrainTest(np.arange(23), 2 * np.arange(23), [0], y_test=[0])
    estimator = cross_validated(recording, loss="squared_error")
    assert estimator(data, folds=5, rng=0) == {"estimate": 9}
    assert sorted(map(len, seen)) == [4, 4, 5, 5, 5]
    assert sorted(np.concatenate(seen)) == list(range(23))
    estimator(data, folds=5, rng=1)
    assert seen[:5] != seen[5:]


def test_k_fold_is_unbiased_for_the_risk_at_the_smaller_size():
    rng, estimator = np.random.default_rng(0), cross_validated(mean_of_y, loss="squared_error")
    estimates = [
        estimator(sk.TrainTest(np.arange(6), y, None), folds=2, rng=rng)["estimate"]
        for y in rng.normal(size=(3000, 6))
    ]
    assert abs(np.mean(estimates) - (1 + 1 / 3)) < 4 * stats.sem(estimates) < 1 / 3 - 1 / 6


def test_leave_one_out_nearest_neighbour_has_the_exact_risk_of_one_row_fewer():
    rng, estimator = np.random.default_rng(0), cross_validated(knn_classifier, loss="error_rate")
    estimates = [
        estimator(sk.TrainTest(x, rng.random(3) < x, None), folds="loo", k=1, rng=rng)["estimate"]
        for x in rng.random((2000, 3))
    ]
    assert abs(np.mean(estimates) - 0.425) < 4 * stats.sem(estimates)


def test_a_swept_learner_uses_the_same_folds_at_every_level():
    estimator = cross_validated(knn_regressor, loss="squared_error")
    together = estimator(sample(300), k=[1, 3, 7], rng=0)["estimate"]
    assert together.tolist() == [estimator(sample(300), k=k, rng=0)["estimate"] for k in (1, 3, 7)]


def test_unsigned_responses_do_not_wrap_around():
    data = sk.TrainTest([0, 1], np.uint8([0, 200]), None)
    assert cross_validated(lambda d: d.y, loss="squared_error")(data, folds=2)["estimate"] == 200**2


@pytest.mark.parametrize(
    ("learner", "loss", "folds", "message"),
    [
        (mean_of_y, "mse", 5, "loss must be one of"),
        (mean_of_y, "squared_error", 24, r"folds=24 needs 24 rows, but data\.X has 23"),
        (
            mean_of_y,
            "squared_error",
            1,
            "folds must be a whole number from 2 to .*, not 1",
        ),
        (mean_of_y, "squared_error", "LOO", "Did you mean 'loo'"),
        (lambda data: data.X_test[:, :1], "squared_error", 5, r"learner must .* shape \(5, 1\)"),
        (mean_of_y, lambda prediction, y: 0.0, 5, "loss must return one value for each of 23"),
    ],
)
def test_mistakes_are_named(learner, loss, folds, message):
    with pytest.raises(ValueError, match=message):
        cross_validated(learner, loss=loss)(sample(), folds=folds)
