import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import simkit as sk
from simkit.estimators import knn_classifier, knn_regressor


def assert_mean(values, expected):
    assert np.all(abs(np.mean(values, axis=0) - expected) < 4 * stats.sem(values))


@pytest.mark.parametrize(("rows", "features"), [(51, 1), (200, 10), (3000, 2), (700, 50)])
@pytest.mark.parametrize(("distance", "power"), [("l1", 1), ("l2", 2), ("linf", np.inf)])
def test_matches_scikit_learn(rows, features, distance, power):
    rng, levels = np.random.default_rng(0), [51, 1, 7]
    X, X_test = rng.normal(size=(rows, features)), rng.normal(size=(100, features))
    labels, y = rng.choice(["no", "yes"], rows), rng.normal(size=rows)
    votes = knn_classifier(sk.TrainTest(X, labels, X_test), k=levels, distance=distance)
    means = knn_regressor(sk.TrainTest(X, y, X_test), k=levels, distance=distance)
    for k, vote, mean in zip(levels, votes["prediction"], means["prediction"], strict=True):
        classifier, regressor = KNeighborsClassifier(k, p=power), KNeighborsRegressor(k, p=power)
        np.testing.assert_array_equal(vote, classifier.fit(X, labels).predict(X_test))
        np.testing.assert_allclose(mean, regressor.fit(X, y).predict(X_test), atol=1e-14)


@pytest.mark.parametrize("classes", [3, 40])
def test_the_winner_has_most_votes(classes):
    rng = np.random.default_rng(0)
    X, y, X_test = rng.random((400, 2)), rng.integers(classes, size=400), rng.random((300, 2))
    winners = knn_classifier(sk.TrainTest(X, y, X_test), k=10, rng=0)["prediction"]
    shares = KNeighborsClassifier(10).fit(X, y).predict_proba(X_test)
    np.testing.assert_array_equal(shares[np.arange(300), winners], shares.max(axis=1))


@pytest.mark.parametrize("learner", [knn_classifier, knn_regressor])
@pytest.mark.parametrize("features", [2, 4])
def test_one_k_does_not_depend_on_the_others(learner, features, monkeypatch):
    """With ties everywhere, and k large enough to change the algorithm and split the queries."""
    monkeypatch.setattr("simkit.estimators._neighbours.search._HELD", 50_000)
    rng, levels = np.random.default_rng(0), [1, 2, 6, 64, 65, 2000]
    X, X_test = rng.integers(9, size=(2000, features)), rng.integers(9, size=(100, features))
    data = sk.TrainTest(X, rng.integers(3, size=2000) / 7, X_test)
    together = learner(data, k=levels, rng=5)["prediction"]
    for k, expected in zip(levels, together, strict=True):
        np.testing.assert_array_equal(learner(data, k=k, rng=5)["prediction"], expected)


def test_tied_votes_are_uniform_whichever_class_is_nearest():
    data = sk.TrainTest(np.arange(7), [0, 0, 1, 2, 1, 3, 2], np.zeros(9000))
    counts = np.bincount(knn_classifier(data, k=7, rng=0)["prediction"])
    assert len(counts) == 3
    assert stats.chisquare(counts).pvalue > 1e-3


def test_duplicated_points_count_equally():
    data = sk.TrainTest(np.zeros(100), np.arange(100) < 30, np.zeros(4000))
    assert_mean(knn_regressor(data, k=[1, 10], rng=0)["prediction"].T, 0.3)
    majority = stats.hypergeom(100, 30, 3).sf(1)
    assert_mean(knn_classifier(data, k=[1, 2, 3], rng=0)["prediction"].T, [0.3, 0.3, majority])


@pytest.mark.parametrize(
    "names",
    [
        np.array(["z", "b", "k"]),
        np.array(["z", "b", "k"], object),
        np.array([1, -1, 0], np.int8),
        np.array([255, 0, 7], np.uint64),
        np.array([2**62 + 1, 2**62, 5]),
        np.array([0.5, -2.5, 0.25]),
    ],
)
def test_renaming_labels_only_renames_predictions(names):
    rng = np.random.default_rng(0)
    X, y = rng.integers(5, size=(60, 2)), rng.integers(3, size=60)
    plain, renamed = (
        knn_classifier(sk.TrainTest(X, labels, X), k=[2, 4, 9], rng=3)["prediction"]
        for labels in (y, names[y])
    )
    np.testing.assert_array_equal(renamed, names[plain], strict=True)


def test_one_row_and_no_test_points():
    assert knn_classifier(sk.TrainTest([1], [True], [0, 5]), k=1)["prediction"].tolist() == [1, 1]
    assert knn_regressor(sk.TrainTest([1, 2], [3, 4], []), k=[1, 2])["prediction"].shape == (2, 0)


@pytest.mark.parametrize("n", [2, 10])
def test_exact_risk_of_one_neighbour_when_eta_is_x(n):
    rng, grid, risks = np.random.default_rng(n), (np.arange(200) + 0.5) / 200, []
    for _ in range(1500):
        x = rng.random(n)
        data = sk.TrainTest(x, rng.random(n) < x, grid, mean_test=grid)
        outputs = knn_classifier(data, k=1, rng=rng)
        risks.append(sk.scores.conditional_error_rate(data, **outputs)["conditional_error_rate"])
    assert_mean(risks, 1 / 3 + (3 * n + 5) / (2 * (n + 1) * (n + 2) * (n + 3)))


def test_exact_bias_at_a_boundary():
    rng, k = np.random.default_rng(0), np.array([1, 5, 20])
    fits = [
        knn_regressor(sk.TrainTest(x, 3 * x, [0]), k=k, rng=rng)["prediction"][:, 0]
        for x in rng.random((1000, 30))
    ]
    assert_mean(fits, 3 * (k + 1) / (2 * 31))


def test_published_errors_on_the_gaussian_mixture(reference_data):
    train = pd.read_csv(reference_data / "esl_mixture_train.csv")
    means = pd.read_csv(reference_data / "esl_mixture_means.csv")
    X, y = train[["x1", "x2"]], train["y"]
    fitted = knn_classifier(sk.TrainTest(X, y, X), k=[1, 7, 15])["prediction"]
    assert (fitted != y.to_numpy()).mean(axis=1).tolist() == [0, 0.145, 0.155]

    axis, step = np.linspace(-5, 6, 300, retstep=True)
    plane = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    parts = [stats.multivariate_normal(m, 0.2).pdf(plane) for m in means[["x1", "x2"]].to_numpy()]
    zeros, ones = np.reshape(parts, (2, 10, -1)).sum(axis=1) * step**2 / 20
    rules = knn_classifier(sk.TrainTest(X, y, plane), k=[1, 7, 15])["prediction"]
    line = sk.estimators.least_squares_classifier(sk.TrainTest(X, y, plane))["prediction"]
    risks = np.where([*rules, line], zeros, ones).sum(axis=1)
    np.testing.assert_allclose(risks, [0.2921, 0.2222, 0.2501, 0.2841], atol=5e-4)


@pytest.mark.parametrize("learner", [knn_classifier, knn_regressor])
@pytest.mark.parametrize("k", [0, -1, 4, 1.5, np.nan, True, "2", None, [1, 4], [], [[1, 2]]])
def test_bad_k(learner, k):
    with pytest.raises(ValueError, match=r"^k must"):
        learner(sk.TrainTest([0, 1, 2], [0, 1, 0], [1]), k=k)
