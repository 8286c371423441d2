import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import simkit as sk
from simkit.estimators import nearest_neighbours

MATRIX = np.array([[2.0, 1.0, 0.0], [1.0, 3.0, -1.0], [0.0, -1.0, 1.0]])


def points(X, X_test):
    return sk.TrainTest(X, None, X_test)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(
    ("distance", "metric", "options"),
    [
        ("l1", "cityblock", lambda X: {}),
        ("l2", "euclidean", lambda X: {}),
        ("linf", "chebyshev", lambda X: {}),
        ("scaled", "seuclidean", lambda X: {"V": X.var(axis=0, ddof=1)}),
        ("mahalanobis", "mahalanobis", lambda X: {"VI": np.linalg.inv(np.cov(X.T))}),
        ([4, 0, 0.5], "euclidean", lambda X: {"w": [4, 0, 0.5]}),
        (MATRIX, "mahalanobis", lambda X: {"VI": MATRIX}),
        (np.ones((3, 3)), "mahalanobis", lambda X: {"VI": np.ones((3, 3))}),
    ],
)
def test_distances_match_scipy(distance, metric, options, offset):
    rng = np.random.default_rng(0)
    X, X_test = (offset + rng.normal(size=(rows, 3)) @ MATRIX for rows in (201, 40))
    table = cdist(X_test, X, metric, **options(X))
    found = nearest_neighbours(points(X, X_test), k=7, distance=distance)
    np.testing.assert_array_equal(found["indices"], table.argsort()[:, :7])
    np.testing.assert_allclose(found["distances"], np.sort(table)[:, :7], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e99])
def test_distances_in_extreme_units(unit):
    found = nearest_neighbours(points(np.array([[6, 8], [3, 4]]) * unit, [[0, 0]]), k=2)
    np.testing.assert_allclose(found["distances"], [[5 * unit, 10 * unit]])


def test_a_huge_outlier_leaves_other_distances_exact_or_is_refused():
    assert nearest_neighbours(points([1e100, 0.75, 0.5], [0]))["distances"].item() == 0.5
    with pytest.raises(ValueError, match=r"data\.X and data\.X_test must be at most 1e\+100"):
        nearest_neighbours(points([1e300, 0.75, 0.5], [0]))


@pytest.mark.parametrize("distance", ["scaled", "mahalanobis"])
def test_estimated_distances_ignore_units_and_constant_features(distance):
    X = np.random.default_rng(0).normal(size=(60, 2))
    wider = np.column_stack([X * [1e-9, 1e9], np.full(60, 0.1)])
    plain, other = (
        nearest_neighbours(points(Z[:50], Z[50:]), k=5, distance=distance) for Z in (X, wider)
    )
    np.testing.assert_allclose(other["distances"], plain["distances"])


def test_mahalanobis_ignores_a_redundant_feature():
    X = np.random.default_rng(0).normal(size=(60, 2))
    plain, other = (
        nearest_neighbours(points(Z[:50], Z[50:]), k=5, distance="mahalanobis")
        for Z in (X, np.column_stack([X, X @ [1, 2]]))
    )
    np.testing.assert_allclose(other["distances"], plain["distances"])


@pytest.mark.parametrize("distance", ["l1", "l2", "linf", "scaled", "mahalanobis"])
def test_equally_distant_points_come_in_uniformly_random_order(distance):
    data = points([11, 11, 13, 20, 47], np.full(6000, 12))
    found = nearest_neighbours(data, k=3, distance=distance, rng=0)["indices"]
    _, counts = np.unique(found, axis=0, return_counts=True)
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 1e-3


def test_ties_are_uniform_over_seeds():
    data = points(np.zeros(100), [1.0])
    firsts = [nearest_neighbours(data, rng=seed)["indices"].item() for seed in range(1000)]
    assert stats.chisquare(np.bincount(firsts, minlength=100)).pvalue > 1e-3


def read_only(array):
    return np.broadcast_to(array.astype(float), array.shape)


@pytest.mark.parametrize(
    "convert", [np.uint8, np.float32, np.asfortranarray, np.ndarray.tolist, pd.DataFrame, read_only]
)
def test_any_array_like_input(convert):
    X = np.random.default_rng(0).integers(256, size=(50, 3))
    expected = nearest_neighbours(points(X.astype(float), X[:9].astype(float)), k=4, rng=1)
    found = nearest_neighbours(points(convert(X), convert(X[:9])), k=4, rng=1)
    np.testing.assert_equal(found, expected)


def test_median_distance_from_the_centre_of_a_cube():
    """The exact median for 100 points in 10 dimensions is 0.5537."""
    rng, repeats = np.random.default_rng(0), 2000
    nearest = [
        nearest_neighbours(points(rng.random((100, 10)), np.full((1, 10), 0.5)), rng=rng)
        for _ in range(repeats)
    ]
    below = np.mean([found["distances"].item() <= 0.5537 for found in nearest])
    assert abs(below - 0.5) < 4 * 0.5 / np.sqrt(repeats)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": [1, 2]}, "k must be one number"),
        ({"distance": "mahalonobis"}, "distance must be one of .* Did you mean 'mahalanobis'"),
        ({"distance": 2}, "distance must be one of .*, but is 2"),
        ({"distance": [1, 2, 3]}, r"distance must be .* weights of shape \(2,\)"),
        ({"distance": [1, -2]}, "distance must have no negative weight"),
        ({"distance": [1, np.nan]}, "distance must be finite"),
        ({"distance": [[1, 2], [2, 1]]}, "distance must be a symmetric, positive"),
        ({"distance": [[1, 0.5], [0, 1]]}, "distance must be a symmetric, positive"),
        ({"distance": [[0, 1], [1, 0]]}, "distance must be a symmetric, positive"),
        ({"distance": [[1, 0], [0, -1]]}, "distance must be a symmetric, positive"),
    ],
)
def test_messages(options, message):
    with pytest.raises(ValueError, match=message):
        nearest_neighbours(points(np.eye(2), np.eye(2)), **options)
