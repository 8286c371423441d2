"""Classification and regression by the k nearest neighbours."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit._compiled.neighbours.votes import Indices, running_means, running_votes
from simkit._spec.chunked import ChunkFunction, mark_chunked
from simkit._spec.decorators import sweeps
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, Seed, classes, inputs, responses
from simkit.estimators._chunks import (
    Chunk,
    States,
    are_finite,
    as_floats,
    stacked_classes,
    stacked_inputs,
)
from simkit.estimators._neighbours.distances import by_feature
from simkit.estimators._neighbours.nearest import draw_seed, neighbour_counts, seeds_from
from simkit.estimators._neighbours.small import blocks_of_neighbours, is_small, search_small

_Blocks = Iterable[tuple[int, NDArray[np.int32]]]
"""The first query of each block, and the neighbours of its queries in each data set."""


@sweeps("k")
def knn_classifier(
    data: TrainTest, *, k: NDArray[Any], distance: str | ArrayLike = "l2", rng: Seed = None
) -> dict[str, NDArray[Any]]:
    """Predict the most common label among the `k` nearest training points.

    ``prediction(x) = argmax_c #{i in N_k(x): y_i = c}``

    Parameters
    ----------
    data : TrainTest
        ``y`` holds labels of any kind, in any number of classes.
    k : int or sequence of int
        From 1 to the number of training rows. Swept: one search serves every level.
    distance : str or array_like
        ``"l2"``, ``"l1"``, ``"linf"``, ``"scaled"``, ``"mahalanobis"``, a weight for each feature,
        or a matrix, as in `nearest_neighbours`.
    rng : Generator or int, optional
        Breaks ties in distance and in votes, uniformly and independently for each test point.

    Returns
    -------
    dict
        ``prediction``, a label for each test point.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2], y=["a", "b", "b"], X_test=[0.1, 1.9])
    >>> sk.estimators.knn_classifier(data, k=[1, 3])["prediction"].tolist()
    [['a', 'b'], ['b', 'b']]
    """
    X, X_test = inputs(data)
    labels, codes = classes(data, len(X))
    k = neighbour_counts(k, len(X))
    rng = np.random.default_rng(rng)
    distance, seed = by_feature(distance, data.X), draw_seed(rng)
    blocks = blocks_of_neighbours(X, X_test, distance, seed, max(k.tolist()))
    winners = _winners(blocks, codes[None], len(labels), k, np.array([draw_seed(rng)]), len(X_test))
    return {"prediction": labels.take(winners[0])}


@sweeps("k")
def knn_regressor(
    data: TrainTest, *, k: NDArray[Any], distance: str | ArrayLike = "l2", rng: Seed = None
) -> dict[str, Floats]:
    """Predict the mean response of the `k` nearest training points.

    ``prediction(x) = sum(y_i for i in N_k(x)) / k``

    Parameters
    ----------
    data : TrainTest
    k : int or sequence of int
        From 1 to the number of training rows. Swept: one search serves every level.
    distance : str or array_like
        ``"l2"``, ``"l1"``, ``"linf"``, ``"scaled"``, ``"mahalanobis"``, a weight for each feature,
        or a matrix, as in `nearest_neighbours`.
    rng : Generator or int, optional
        Chooses among equally distant points, uniformly and independently for each test point.

    Returns
    -------
    dict
        ``prediction``, a number for each test point.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2], y=[0, 10, 50], X_test=[0.1, 1.9])
    >>> sk.estimators.knn_regressor(data, k=2)
    {'prediction': array([ 5., 30.])}
    """
    X, X_test = inputs(data)
    y = responses(data, len(X))
    k = neighbour_counts(k, len(X))
    distance, seed = by_feature(distance, data.X), draw_seed(rng)
    blocks = blocks_of_neighbours(X, X_test, distance, seed, max(k.tolist()))
    return {"prediction": _means(blocks, y[None], k, len(X_test))[0]}


def _winners(
    blocks: _Blocks, codes: Indices, labels: int, k: Indices, seeds: NDArray[np.int64], queries: int
) -> Indices:
    """Return the code of the winning label for each data set, level of `k` and query."""
    winners = np.empty((len(codes), len(k), queries), np.intp)
    tallies = np.zeros(labels, np.intp)
    for first, nearest in blocks:
        leaders = np.empty(nearest.shape[2], np.intp)
        running_votes(first, nearest, codes, k, seeds, tallies, leaders, winners)
    return winners


def _means(blocks: _Blocks, y: Floats, k: Indices, queries: int) -> Floats:
    """Return the mean response for each data set, level of `k` and query."""
    means = np.empty((len(y), len(k), queries))
    for first, nearest in blocks:
        running_means(first, nearest, y, k, np.empty(nearest.shape[2]), means)
    return means


def _small_counts(example: TrainTest, k: NDArray[Any], distance: Any) -> Indices | None:
    """Return the levels of `k` if data like the example can be searched a chunk at a time."""
    X, X_test = inputs(example)
    k = neighbour_counts(k, len(X))
    return k if is_small(X, X_test, distance, int(k.max())) else None


def _prepare_classifier(
    example: TrainTest, *, k: NDArray[Any], distance: Any
) -> ChunkFunction | None:
    classes(example, len(example.X))
    if (counts := _small_counts(example, k, distance)) is None:
        return None

    def of_chunk(data: TrainTest, states: States) -> Chunk:
        labels, codes = stacked_classes(data.y)
        seeds, vote_seeds = seeds_from(states, draws=2)
        found = search_small(*stacked_inputs(data), distance, seeds, counts.max())
        blocks, queries = [(0, found.nearest)], data.X_test.shape[1]
        winners = _winners(blocks, codes, len(labels), counts, vote_seeds, queries)
        return {"prediction": labels.take(winners)}, found.is_searched

    return of_chunk


def _prepare_regressor(
    example: TrainTest, *, k: NDArray[Any], distance: Any
) -> ChunkFunction | None:
    responses(example, len(example.X))
    if (counts := _small_counts(example, k, distance)) is None:
        return None

    def of_chunk(data: TrainTest, states: States) -> Chunk:
        y = as_floats(data.y)
        [seeds] = seeds_from(states, draws=1)
        found = search_small(*stacked_inputs(data), distance, seeds, counts.max())
        means = _means([(0, found.nearest)], y, counts, data.X_test.shape[1])
        return {"prediction": means}, found.is_searched & are_finite(y)

    return of_chunk


mark_chunked(knn_classifier, _prepare_classifier)
mark_chunked(knn_regressor, _prepare_regressor)
