"""Least squares on polynomial terms, for regression and as a classifier."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.chunked import ChunkFunction, mark_chunked
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, Seed, classes, inputs, responses
from simkit.estimators._chunks import (
    Chunk,
    Flags,
    States,
    are_finite,
    as_floats,
    stacked_classes,
    stacked_inputs,
    zeroed,
)
from simkit.estimators._polynomials import fitted_polynomials

_NUMBERS = (int, float, np.number)
_MOST_TERMS = 20_000
_MOST_VALUES_IN_A_CHUNK = 8000
"""Of one replicate's terms and targets. With more, a chunk's would not stay in the cache."""
_TIED = 1e-10
"""Fitted class shares this close are equal but for rounding."""


def least_squares(data: TrainTest, *, degree: int = 1, intercept: bool = True) -> dict[str, Floats]:
    """Predict from the polynomial with the least squared error on the training set.

    ``prediction(x) = t(x) . b``, where b minimises ``sum (y_i - t(x_i) . b)^2`` and t(x) holds
    every product of at most `degree` features.

    Parameters
    ----------
    data : TrainTest
    degree : int
        0 fits a constant, 1 a plane, 2 adds squares and interactions, and so on.
    intercept : bool
        If false, the polynomial passes through the origin.

    Returns
    -------
    dict
        ``prediction``, a number for each test point.

    Notes
    -----
    If the data do not determine b, as with more terms than rows, the shortest b is used, not
    counting the intercept. Above degree 1 that length refers to features scaled to [-1, 1].

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2, 3], y=[0, 1, 4, 9], X_test=[4, 5])
    >>> sk.estimators.least_squares(data, degree=2)["prediction"].round(9)
    array([16., 25.])
    """
    X, X_test = inputs(data)
    y = responses(data, len(X))
    _check(degree, intercept, X.shape[1])
    return {"prediction": fitted_polynomials(X, y[None], X_test, int(degree), intercept)[0]}


def least_squares_classifier(
    data: TrainTest, *, degree: int = 1, intercept: bool = True, rng: Seed = None
) -> dict[str, NDArray[Any]]:
    """Regress each class's indicator on the features, and predict the class that fits highest.

    ``prediction(x) = argmax_c t(x) . b_c``, with ``b_c`` the `least_squares` fit to ``1{y = c}``.
    For two classes and an intercept, that is a regression on labels 0 and 1, cut at 1/2.

    Parameters
    ----------
    data : TrainTest
        ``y`` holds labels of any kind, in any number of classes.
    degree : int
    intercept : bool
        Both as in `least_squares`.
    rng : Generator or int, optional
        Breaks ties between classes, uniformly and independently for each test point.

    Returns
    -------
    dict
        ``prediction``, a label for each test point.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2, 3], y=["a", "a", "b", "b"], X_test=[1.4, 1.6])
    >>> sk.estimators.least_squares_classifier(data)["prediction"].tolist()
    ['a', 'b']
    """
    X, X_test = inputs(data)
    labels, codes = classes(data, len(X))
    _check(degree, intercept, X.shape[1])
    indicators = _indicators(codes, len(labels))
    leading = _leading(fitted_polynomials(X, indicators, X_test, int(degree), intercept))
    if np.count_nonzero(leading) == len(X_test):  # No ties, so a product finds each one leader.
        return {"prediction": labels.take(np.arange(len(labels)) @ leading)}
    # Ties are settled by random numbers. Those go to the classes in order of appearance, so that
    # the prediction does not depend on the labels' names.
    places = indicators.argmax(axis=1).argsort().argsort()
    tie_breakers = 1 + np.random.default_rng(rng).random(leading.shape)[places]
    return {"prediction": labels.take(np.where(leading, tie_breakers, 0).argmax(axis=0))}


def _indicators(codes: NDArray[np.intp], labels: int) -> Floats:
    return np.equal(codes[..., None, :], np.arange(labels)[:, None]).astype(np.float64)


def _leading(shares: Floats) -> Flags:
    """Return which classes fit highest at each test point."""
    return np.asarray(shares >= np.maximum.reduce(shares, axis=-2, keepdims=True) - _TIED)


def _check(degree: Any, intercept: object, features: int) -> None:
    if intercept not in (True, False):
        raise ValueError(f"intercept must be True or False, not {intercept!r}.")
    is_number = isinstance(degree, _NUMBERS) and not isinstance(degree, bool)
    if not is_number or not 0 <= degree <= _MOST_TERMS or degree % 1:
        raise ValueError(f"degree must be a whole number from 0 to {_MOST_TERMS}, not {degree!r}.")
    if degree > 1 and math.comb(features + int(degree), features) > _MOST_TERMS:
        raise ValueError(
            f"degree {degree} in {features} features gives more than {_MOST_TERMS} terms."
        )


def _is_small(example: TrainTest, degree: Any, intercept: object, targets: int) -> bool:
    """Whether data like the example are quicker to fit a chunk at a time."""
    X, X_test = inputs(example)
    features = X.shape[1]
    _check(degree, intercept, features)
    terms = math.comb(features + int(degree), features)
    return (len(X) + len(X_test)) * (terms + targets) <= _MOST_VALUES_IN_A_CHUNK


def _prepare_regressor(example: TrainTest, *, degree: Any, intercept: bool) -> ChunkFunction | None:
    responses(example, len(example.X))
    if not _is_small(example, degree, intercept, targets=1):
        return None

    def of_chunk(data: TrainTest, _: States) -> Chunk:
        arrays = *stacked_inputs(data), as_floats(data.y)
        is_finite = are_finite(*arrays)
        X, X_test, y = (zeroed(values, is_finite) for values in arrays)
        fits = fitted_polynomials(X, y[:, None], X_test, int(degree), intercept)
        return {"prediction": fits[:, 0]}, is_finite

    return of_chunk


def _prepare_classifier(
    example: TrainTest, *, degree: Any, intercept: bool
) -> ChunkFunction | None:
    seen, _ = classes(example, len(example.X))
    if not _is_small(example, degree, intercept, targets=len(seen)):
        return None

    def of_chunk(data: TrainTest, _: States) -> Chunk:
        labels, codes = stacked_classes(data.y)
        if len(labels) * codes.shape[1] > _MOST_VALUES_IN_A_CHUNK:  # Replicates differ in labels.
            return {}, np.zeros(len(codes), bool)
        arrays = stacked_inputs(data)
        is_finite = are_finite(*arrays)
        X, X_test = (zeroed(values, is_finite) for values in arrays)
        indicators = _indicators(codes, len(labels))
        leading = _leading(fitted_polynomials(X, indicators, X_test, int(degree), intercept))
        has_every_class = (indicators.max(axis=2) > 0).all(axis=1)
        has_no_ties = (leading.sum(axis=1) == 1).all(axis=1)
        prediction = labels.take(leading.argmax(axis=1))
        return {"prediction": prediction}, is_finite & has_every_class & has_no_ties

    return of_chunk


mark_chunked(least_squares, _prepare_regressor)
mark_chunked(least_squares_classifier, _prepare_classifier)
