"""Both algorithms against a plain sort of all distances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from simkit.estimators._neighbours.search import by_brute_force, by_kd_tree, nearest_rows, pose

METRICS = {"l1": "cityblock", "l2": "euclidean", "linf": "chebyshev"}
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "offset": lambda rng, size: 1e6 + rng.normal(size=size),
    "lattice": lambda rng, size: rng.integers(4, size=size).astype(float),
    "identical": lambda rng, size: np.full(size, 0.3),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size) ** 3,
    "far clusters": lambda rng, size: rng.normal(size=size) + 1e5 * rng.integers(2, size=size),
    "ties in single precision": lambda rng, size: (
        rng.integers(3, size=size) + 1e-9 * rng.random(size)
    ),
    "sorted": lambda rng, size: np.sort(rng.exponential(size=size), axis=0),
    "huge": lambda rng, size: 1e90 * rng.normal(size=size),
    "tiny": lambda rng, size: 1e-100 * rng.normal(size=size),
}


def search(algorithm, X, queries, k, distance):
    out = np.empty((len(queries), k), np.int32)
    algorithm(pose(X, queries, distance, seed=7), out)
    return out


def check(X, queries, k, distance):
    found = search(by_kd_tree, X, queries, k, distance)
    np.testing.assert_array_equal(search(by_brute_force, X, queries, k, distance), found)
    for algorithm in (by_kd_tree, by_brute_force):
        fewer = search(algorithm, X, queries, (k + 2) // 3, distance)
        np.testing.assert_array_equal(fewer, found[:, : (k + 2) // 3])
    assert (np.diff(np.sort(found), axis=1) > 0).all()
    if distance in METRICS:
        table = cdist(queries, X, METRICS[distance])
        distances = np.take_along_axis(table, found, axis=1)
        np.testing.assert_allclose(distances, np.sort(table)[:, :k], rtol=1e-14)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("distance", [*METRICS, "scaled", "mahalanobis"])
def test_algorithms_agree_with_each_other_and_with_a_full_sort(shape, distance):
    rng = np.random.default_rng(0)
    for rows, features, k in [(700, 1, 9), (900, 3, 150), (1100, 8, 51)]:
        X, queries = SHAPES[shape](rng, (rows, features)), SHAPES[shape](rng, (30, features))
        check(X, np.vstack([queries, X[:5]]), k, distance)


@pytest.mark.parametrize("rows", [1, 2, 63, 64, 65, 127, 128, 129, 265, 513])
def test_every_point_can_be_a_neighbour(rows):
    rng = np.random.default_rng(rows)
    for shape in ("normal", "lattice"):
        check(SHAPES[shape](rng, (rows, 12)), SHAPES[shape](rng, (70, 12)), rows, "l2")


@given(st.integers(1, 600), st.integers(1, 20), st.floats(0, 1), st.sampled_from(list(SHAPES)))
def test_any_size(rows, features, share, shape):
    rng = np.random.default_rng(rows)
    X, queries = SHAPES[shape](rng, (rows, features)), SHAPES[shape](rng, (60, features))
    check(X, queries, max(round(share * rows), 1), "l2")


def test_more_rows_than_fit_in_16_bits():
    rng = np.random.default_rng(0)
    check(rng.normal(size=(70_001, 3)), rng.normal(size=(8, 3)), 20, "l2")


def test_queries_far_from_the_data():
    rng = np.random.default_rng(0)
    check(rng.normal(size=(2000, 6)), 1e4 * rng.normal(size=(40, 6)), 20, "l2")


def test_brute_force_takes_over_where_a_tree_stops_paying():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(2000, 12)), 2, axis=0)
    queries = np.vstack([X[:100], rng.normal(size=(900, 12))])
    problem = pose(X, queries, "l2", seed=7)
    assert 100 <= by_kd_tree(problem, np.empty((1000, 1), np.int32), allowance=10) < 1000
    ((_, found),) = nearest_rows(problem, 1)
    np.testing.assert_array_equal(found, search(by_kd_tree, X, queries, 1, "l2"))


def test_blocks_of_queries_change_nothing(monkeypatch):
    X = np.random.default_rng(0).integers(3, size=(90, 2)).astype(float)
    problem = pose(X, X, "l2", seed=1)
    ((_, whole),) = nearest_rows(problem, 5)
    monkeypatch.setattr("simkit.estimators._neighbours.search._HELD", 35)
    firsts, blocks = zip(*nearest_rows(problem, 5), strict=True)
    assert firsts == tuple(range(0, 90, 7))
    np.testing.assert_array_equal(np.vstack(blocks), whole)
