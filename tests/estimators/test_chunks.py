"""A chunk of a built-in learner or score gives just what the ordinary calls would."""

import functools

import numpy as np
import pytest
import toys

import simkit as sk
from simkit import estimators, scores
from simkit._spec.chunked import chunk_function
from simkit._spec.marks import beneath_sweeps

REPLICATES = 12
K = np.array([1, 2, 5])
WIDTHS = np.array([0.05, 0.7])


def lattice(rng, labels):
    """Return data with many ties in distance, and with features that are often collinear."""
    X = rng.integers(3, size=(16, 2)) * rng.integers(1, 3, size=2) * [1, rng.integers(2)]
    y = rng.choice(labels, 16)
    return sk.TrainTest(X[:6] / 2, y[:6], X[6:] / 2, y[6:], rng.random(10))


def stacked(rows):
    return sk.TrainTest(*map(np.array, zip(*rows, strict=True)))


def in_a_chunk(learner, rows, **options):
    states = np.array([np.random.SFC64(r).state["state"]["state"] for r in range(len(rows))])
    return chunk_function(beneath_sweeps(learner) or learner, rows[0], options)(
        stacked(rows), states
    )


LEARNERS = [
    (estimators.knn_classifier, {"k": K}, [3, -1, 700]),
    (estimators.knn_classifier, {"k": K, "distance": "linf"}, [False, True]),
    (estimators.knn_regressor, {"k": K, "distance": "l1"}, [0.1, 2.5, -7.0]),
    (estimators.nearest_neighbours, {"k": 4}, [0]),
    (estimators.least_squares, {}, [0.1, 2.5, -7.0]),
    (estimators.least_squares, {"degree": 3, "intercept": False}, [1, 2]),
    (estimators.least_squares_classifier, {}, [-1.0, 1.0]),
    (estimators.kernel_regressor, {"bandwidth": WIDTHS, "kernel": "box"}, [0.1, 2.5]),
    (estimators.local_linear, {"bandwidth": WIDTHS}, [0.1, 2.5]),
]
DRAW_FROM_RNG = {"knn_classifier", "knn_regressor", "nearest_neighbours"}


@pytest.mark.parametrize(("learner", "options", "labels"), LEARNERS)
def test_a_chunk_has_the_digits_of_single_calls_and_leaves_out_bad_data(learner, options, labels):
    rng = np.random.default_rng(0)
    rows = [lattice(rng, labels) for _ in range(REPLICATES)]
    rows[3].X[0, 0], rows[4].X_test[1, 1] = np.nan, np.inf
    outputs, is_complete = in_a_chunk(learner, rows, **options)
    assert not is_complete[[3, 4]].any()
    assert is_complete.sum() >= 4
    for replicate in np.flatnonzero(is_complete):
        if learner.__name__ in DRAW_FROM_RNG:
            options = options | {"rng": np.random.Generator(np.random.SFC64(replicate))}
        for name, alone in learner(rows[replicate], **options).items():
            np.testing.assert_array_equal(outputs[name][replicate], alone, strict=True)


@pytest.mark.parametrize("distance", ["l1", "l2", "linf"])
def test_a_small_search_settles_ties_as_a_large_one_does(distance):
    data = lattice(np.random.default_rng(1), [0])
    # Coordinates this large take the general search, and a power of two keeps every tie.
    large = data._replace(X=data.X * 2.0**50, X_test=data.X_test * 2.0**50)
    found, found_large = (
        estimators.nearest_neighbours(one, k=5, distance=distance, rng=3) for one in (data, large)
    )
    np.testing.assert_array_equal(found["indices"], found_large["indices"])
    np.testing.assert_array_equal(found["distances"] * 2.0**50, found_large["distances"])


@pytest.mark.parametrize(
    "score",
    [
        scores.error_rate,
        scores.squared_error,
        scores.excess_squared_error,
        scores.conditional_error_rate,
        scores.excess_error_rate,
    ],
)
def test_a_chunk_of_scores_has_the_digits_of_single_calls(score):
    rng = np.random.default_rng(0)
    rows = [lattice(rng, [0.0, 1.0]) for _ in range(REPLICATES)]
    predictions = rng.choice([0.0, 1.0], (REPLICATES, 10))
    predictions[3, 0], predictions[4, 0], rows[5].y_test[0] = 0.5, np.nan, np.nan
    of_chunk = chunk_function(score, (rows[0], predictions[0]), {})
    outputs, is_complete = of_chunk((stacked(rows), predictions), None)
    assert is_complete[6:].all()
    for replicate in np.flatnonzero(is_complete):
        [(name, alone)] = score(rows[replicate], predictions[replicate]).items()
        np.testing.assert_array_equal(outputs[name][replicate], alone)


def test_a_study_stores_the_same_scores_and_failures_as_with_ordinary_calls(tmp_path):
    def sometimes_missing(rng, share):
        data = lattice(rng, [0, 1])
        if rng.random() < share:
            data.X[0, 0] = np.nan
        return data

    def ordinary(function):
        return functools.wraps(function)(lambda *given, **named: function(*given, **named))

    def results(wrap, root):
        study = toys.study(
            grid={"share": [0, 0.1], "k": [1, 2]},
            dgp=sometimes_missing,
            estimators={"knn": wrap(estimators.knn_classifier)},
            score=wrap(scores.error_rate),
            replicates=60,
        )
        return toys.run(study, tmp_path / root)

    in_chunks = results(lambda function: function, "chunks")
    toys.assert_same(in_chunks, results(ordinary, "calls"))
    assert in_chunks.summary.failed.sum() > 0
