"""Classification and regression by the k nearest neighbours."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit._compiled.neighbours.votes import running_means, running_votes
from simkit._spec.decorators import sweeps
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, Seed, classes, inputs, responses
from simkit.estimators._neighbours.distances import by_feature
from simkit.estimators._neighbours.nearest import draw_seed, neighbour_counts
from simkit.estimators._neighbours.search import nearest_rows, pose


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
    distance = by_feature(distance, data.X)
    problem = pose(X, X_test, distance, draw_seed(rng))
    seed = draw_seed(rng)
    most = int(k.max())
    winners = np.empty((len(k), len(X_test)), np.intp)
    tallies = np.zeros(len(labels), np.intp)
    leaders = np.empty(most, np.intp)
    for first, nearest in nearest_rows(problem, most):
        running_votes(first, nearest, codes, k, seed, tallies, leaders, winners)
    return {"prediction": labels.take(winners)}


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
    problem = pose(X, X_test, by_feature(distance, data.X), draw_seed(rng))
    most = int(k.max())
    means = np.empty((len(k), len(X_test)))
    for first, nearest in nearest_rows(problem, most):
        running_means(first, nearest, y, k, np.empty(most), means)
    return {"prediction": means}
