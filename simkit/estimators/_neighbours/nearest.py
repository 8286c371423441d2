"""The nearest neighbours themselves."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit._compiled.neighbours.exact_order import fill_distances
from simkit._compiled.neighbours.votes import draw_seeds
from simkit._spec.chunked import ChunkFunction, mark_chunked
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, Seed, inputs
from simkit.estimators._chunks import Chunk, States, stacked_inputs
from simkit.estimators._neighbours.distances import by_feature
from simkit.estimators._neighbours.search import nearest_rows, pose
from simkit.estimators._neighbours.small import is_small, search_small


def nearest_neighbours(
    data: TrainTest, *, k: int = 1, distance: str | ArrayLike = "l2", rng: Seed = None
) -> dict[str, NDArray[Any]]:
    """Find the `k` training points nearest to each test point.

    The search is exact. It uses a k-d tree or brute force, with the same answer from either, and
    the first neighbours are the same for any larger `k`.

    Parameters
    ----------
    data : TrainTest
        Only ``X`` and ``X_test`` are used.
    k : int
        From 1 to the number of training rows.
    distance : str or array_like
        With ``u = x - z``: ``"l2"`` is ``sqrt(sum u_j^2)``, ``"l1"`` is ``sum |u_j|`` and
        ``"linf"`` is ``max |u_j|``. ``"scaled"`` is L2 in units of each feature's standard
        deviation, and ``"mahalanobis"`` is ``sqrt(u' S^-1 u)`` with S the covariance; both are
        estimated from ``X``, and ignore directions in which it does not vary. A vector w gives
        ``sqrt(sum w_j u_j^2)``, and a positive semi-definite matrix M gives ``sqrt(u' M u)``.
    rng : Generator or int, optional
        Puts equally distant points in random order, independently for each test point.

    Returns
    -------
    dict
        ``distances``, and ``indices`` into the rows of ``X``. Each has shape (test points, k),
        nearest first.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[[3, 4], [0, 1], [9, 9]], y=None, X_test=[[0, 0]])
    >>> sk.estimators.nearest_neighbours(data, k=2)
    {'distances': array([[1., 5.]]), 'indices': array([[1, 0]])}
    """
    X, X_test = inputs(data)
    count = _one_count(k, len(X))
    distance, seed = by_feature(distance, data.X), draw_seed(rng)
    if is_small(X, X_test, distance, count):
        outputs, is_searched = _in_each(X[None], X_test[None], distance, np.array([seed]), count)
        if is_searched[0]:
            return {name: values[0] for name, values in outputs.items()}
    problem = pose(X, X_test, distance, seed)
    indices, distances = np.empty((len(X_test), count), np.intp), np.empty((len(X_test), count))
    for first, nearest in nearest_rows(problem, count):
        block = slice(first, first + len(nearest))
        indices[block] = nearest
        fill_distances(problem.space._replace(queries=X_test[block]), nearest, distances[block])
    distances *= problem.unit
    return {"distances": distances, "indices": indices}


def _prepare(example: TrainTest, *, k: int, distance: Any) -> ChunkFunction | None:
    X, X_test = inputs(example)
    count = _one_count(k, len(X))
    if not is_small(X, X_test, distance, count):
        return None

    def of_chunk(data: TrainTest, states: States) -> Chunk:
        [seeds] = seeds_from(states, draws=1)
        return _in_each(*stacked_inputs(data), distance, seeds, count)

    return of_chunk


mark_chunked(nearest_neighbours, _prepare)


def _in_each(X: Floats, X_test: Floats, distance: Any, seeds: NDArray[np.int64], k: int) -> Chunk:
    found = search_small(X, X_test, distance, seeds, k, with_distances=True)
    outputs = {"distances": found.distances, "indices": found.nearest.astype(np.intp)}
    return outputs, found.is_searched


def _one_count(k: Any, rows: int) -> int:
    if np.ndim(k):
        raise ValueError(f"k must be one number, not {k!r}. Column j holds neighbour j + 1.")
    return int(neighbour_counts(np.array([k]), rows)[0])


def neighbour_counts(k: NDArray[Any], rows: int) -> NDArray[np.intp]:
    """Check the levels of `k`."""
    if not len(k):
        raise ValueError("k must have at least one level, but is empty.")
    for level in k.tolist():
        if type(level) not in (int, float) or not 1 <= level <= rows or level % 1:
            raise ValueError(
                f"k must be a whole number from 1 to the {rows} rows of data.X, not {level!r}."
            )
    return k.astype(np.intp)


def draw_seed(rng: Seed) -> int:
    """Draw the one number that decides every tie, so that no tie depends on the others."""
    return int(np.random.default_rng(rng).random() * 2**53)


def seeds_from(states: States, draws: int) -> NDArray[np.int64]:
    """Return a row for each call of `draw_seed`, with what it gives on each replicate's stream."""
    seeds = np.empty((draws, len(states)), np.int64)
    draw_seeds(states, seeds)
    return seeds
