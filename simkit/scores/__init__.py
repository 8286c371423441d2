"""Scores: what to store of a learner's predictions, in place of the predictions themselves.

Each takes an `sk.TrainTest` and the ``prediction`` at its test points, and returns one output of
its own name. A NaN among the predictions or their targets makes the score NaN.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit._compiled.label_risks import label_risks
from simkit._spec.reading.classes import (
    as_probabilities,
    brier_losses,
    chance_of,
    classes_in,
    columns_of_labels,
    has_a_column_by_class,
    log_losses,
    probabilities_by_class,
)
from simkit._spec.reading.frames import column_names
from simkit._spec.reading.labels import misclassified
from simkit._spec.reading.predictions import field_of, matched, paired
from simkit._spec.train_test import TrainTest
from simkit.scores._chunks import error_rates, mean_squares, offer_chunks, risks

__all__ = [
    "brier_score",
    "conditional_error_rate",
    "error_rate",
    "excess_error_rate",
    "excess_squared_error",
    "log_loss",
    "squared_error",
]


def error_rate(data: TrainTest, prediction: ArrayLike) -> dict[str, float]:
    """Score a classifier by the share of test labels that it gets wrong.

    ``mean(prediction != y_test)``, for labels of any kind. Averages of labels and probabilities
    are refused, since each would count as an error.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest([0], ["a"], X_test=[1, 2, 3, 4], y_test=["a", "b", "a", "a"])
    >>> sk.scores.error_rate(data, ["a", "a", "a", "a"])
    {'error_rate': 0.25}
    """
    predicted, labels = paired(data, prediction, "y_test", "error_rate")
    wrong = misclassified(predicted, labels, "y_test", data.y)
    # Counting is quicker than summing, but only a sum passes on the NaN of a missing label.
    errors = np.count_nonzero(wrong) if wrong.dtype == bool else wrong.sum()
    return {"error_rate": float(errors) / labels.size}


def squared_error(data: TrainTest, prediction: ArrayLike) -> dict[str, float]:
    """Score a regression by its mean squared error on the test responses.

    ``mean((prediction - y_test) ** 2)``, which includes the noise in the responses.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest([0], [0], X_test=[1, 2], y_test=[1.0, 3.0])
    >>> sk.scores.squared_error(data, [1.0, 2.0])
    {'squared_error': 0.5}
    """
    return _mean_square(data, prediction, "y_test", "squared_error")


def excess_squared_error(data: TrainTest, prediction: ArrayLike) -> dict[str, float]:
    """Score a regression by its mean squared distance from the regression function.

    ``mean((prediction - mean_test) ** 2)``. Its expectation is that of `squared_error` less the
    noise variance, which is Bias^2 + Var, and it has no Monte Carlo error from test responses.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest([0], [0], X_test=[1, 2], mean_test=[1.0, 2.0])
    >>> sk.scores.excess_squared_error(data, [1.0, 3.0])
    {'excess_squared_error': 0.5}
    """
    return _mean_square(data, prediction, "mean_test", "excess_squared_error")


def conditional_error_rate(data: TrainTest, prediction: ArrayLike) -> dict[str, float]:
    """Score a classifier by its exact chance of error at the test points.

    It is the mean of ``1 - P(Y = prediction | x)``, which has the expectation of `error_rate` and a
    smaller variance. For labels 0 and 1, ``mean_test`` is P(Y = 1 | x). For more it has a column
    for each class: 0, 1, 2, ..., or the names of a table's columns.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest([0], [0], X_test=[1, 2], mean_test=[0.25, 0.5])
    >>> sk.scores.conditional_error_rate(data, [1, 0])
    {'conditional_error_rate': 0.625}
    """
    risk, _ = _risks(data, prediction, "conditional_error_rate")
    return {"conditional_error_rate": risk}


def excess_error_rate(data: TrainTest, prediction: ArrayLike) -> dict[str, float]:
    """Score a classifier by how far it falls short of the Bayes rule.

    It is the mean of ``max_j P(Y = j | x) - P(Y = prediction | x)``, with ``mean_test`` as in
    `conditional_error_rate`. Its expectation is the risk less the Bayes risk.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest([0], [0], X_test=[1, 2], mean_test=[0.25, 0.75])
    >>> sk.scores.excess_error_rate(data, [1, 1])
    {'excess_error_rate': 0.25}
    """
    _, excess = _risks(data, prediction, "excess_error_rate")
    return {"excess_error_rate": excess}


def brier_score(data: TrainTest, prediction: ArrayLike) -> dict[str, float]:
    """Score predicted probabilities by their mean squared distance from the test labels.

    For two classes it is ``mean((p - y_test) ** 2)``, from 0 to 1. For more, the squares are summed
    over the classes, from 0 to 2. Both are as in scikit-learn. The prediction has a column for each
    class, by name in a table and else in sorted order. For two it may be the chance of the greater.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest([0], [0], X_test=[1, 2], y_test=[0, 1])
    >>> sk.scores.brier_score(data, [0.5, 1.0])
    {'brier_score': 0.125}
    """
    return _mean_loss(brier_losses, data, prediction, "brier_score")


def log_loss(data: TrainTest, prediction: ArrayLike) -> dict[str, float]:
    """Score predicted probabilities by the mean of ``-log(probability of the test label)``.

    The prediction is as in `brier_score`. Nothing is clipped, so the score is infinite if a test
    label was given no chance.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest([0, 1], ["a", "b"], X_test=[1], y_test=["c"])
    >>> round(sk.scores.log_loss(data, [[0.25, 0.25, 0.5]])["log_loss"], 4)
    0.6931
    """
    return _mean_loss(log_losses, data, prediction, "log_loss")


offer_chunks(error_rate, "y_test", error_rates)
offer_chunks(squared_error, "y_test", mean_squares)
offer_chunks(excess_squared_error, "mean_test", mean_squares)
offer_chunks(conditional_error_rate, "mean_test", functools.partial(risks, excess=False))
offer_chunks(excess_error_rate, "mean_test", functools.partial(risks, excess=True))


def _numbers(
    data: TrainTest, prediction: ArrayLike, field: str, score: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    predicted, target = paired(data, prediction, field, score)
    if predicted.dtype.kind not in "biuf" or target.dtype.kind not in "biuf":
        raise ValueError(
            f"{score} needs numbers, but prediction has dtype {predicted.dtype} and "
            f"data.{field} has dtype {target.dtype}."
        )
    return np.asarray(predicted, np.float64).ravel(), np.asarray(target, np.float64).ravel()


def _mean_square(
    data: TrainTest, prediction: ArrayLike, field: str, score: str
) -> dict[str, float]:
    predicted, target = _numbers(data, prediction, field, score)
    errors = predicted - target
    return {score: float(errors.dot(errors)) / errors.size}


def _risks(data: TrainTest, prediction: ArrayLike, score: str) -> tuple[float, float]:
    """Return the mean chance of error, and its excess over that of the Bayes rule."""
    if has_a_column_by_class(field_of(data, "mean_test", score)) and np.ndim(prediction) == 1:
        return _risks_by_class(data, prediction, score)
    predicted, eta = _numbers(data, prediction, "mean_test", score)
    risk, excess, valid = label_risks(predicted, eta)
    if valid:
        return risk, excess
    others = predicted[(predicted != 0) & (predicted != 1)]
    if others.size:
        raise ValueError(
            f"{score} needs labels 0 and 1, but prediction holds {others[0]:g}. For more classes, "
            "give data.mean_test a column for each."
        )
    raise ValueError(
        f"{score} needs data.mean_test to be P(Y = 1 | x), between 0 and 1, "
        f"but it runs from {np.nanmin(eta):g} to {np.nanmax(eta):g}."
    )


def _risks_by_class(data: TrainTest, prediction: ArrayLike, score: str) -> tuple[float, float]:
    """Return what `_risks` does, where ``mean_test`` has a column for each class."""
    predicted, eta = matched(prediction, data.mean_test, data.X_test, "data.mean_test")
    if len(predicted) != len(eta) or not len(eta):
        raise ValueError(
            f"{score} needs at least one test point, and a prediction for each of the {len(eta)} "
            f"rows of data.mean_test, not {len(predicted)}."
        )
    eta = as_probabilities(eta, "data.mean_test", score)
    classes = classes_in(data)
    if data.y is not None:  # Labels 1 to J would otherwise be read a column too far.
        columns_of_labels(np.asarray(data.y), classes, "data.y")
    right = chance_of(eta, columns_of_labels(predicted, classes, "prediction"))
    return 1 - float(right.mean()), float((eta.max(axis=1) - right).mean())


def _mean_loss(
    losses: Callable[..., NDArray[Any]], data: TrainTest, prediction: ArrayLike, score: str
) -> dict[str, float]:
    """Return the mean over the test labels of a loss of probabilities."""
    given = field_of(data, "y_test", score)
    predicted, labels = matched(prediction, given, data.X_test, "data.y_test")
    if labels.ndim != 1 or not labels.size:
        raise ValueError(
            f"{score} needs at least one test point, and one label for each, but data.y_test has "
            f"shape {labels.shape}."
        )
    classes = column_names(prediction) or classes_in(data)
    table = probabilities_by_class(predicted, classes, len(labels), score)
    return {score: float(losses(table, columns_of_labels(labels, classes, "data.y_test")).mean())}
