"""Least squares on polynomial terms, for regression and as a classifier."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, Seed, classes, inputs, responses

_MOST_TERMS = 20_000
_WELL_CONDITIONED = 1e-5
"""The normal equations keep about 11 digits while their eigenvalues lie within this ratio."""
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
    return {"prediction": _fitted(X, y[None], X_test, degree, intercept)[0]}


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
    indicators = (codes == np.arange(len(labels))[:, None]).astype(np.float64)
    shares = _fitted(X, indicators, X_test, degree, intercept)
    leading = shares >= shares.max(axis=0) - _TIED
    if np.count_nonzero(leading) == len(X_test):  # No ties, so a product finds each one leader.
        return {"prediction": labels.take(np.arange(len(labels)) @ leading)}
    # Ties are settled by random numbers. Those go to the classes in order of appearance, so that
    # the prediction does not depend on the labels' names.
    places = indicators.argmax(axis=1).argsort().argsort()
    tie_breakers = 1 + np.random.default_rng(rng).random(shares.shape)[places]
    return {"prediction": labels.take(np.where(leading, tie_breakers, 0).argmax(axis=0))}


def _fitted(X: Floats, targets: Floats, X_test: Floats, degree: int, intercept: bool) -> Floats:
    """Fit each row of `targets`, and return a row of predictions for each."""
    _check(degree, intercept, X.shape[1])
    rows = len(X)
    # One row a feature, so that numpy's inner loops run along the long axis.
    terms = np.empty((X.shape[1], rows + len(X_test)))
    terms[:, :rows], terms[:, rows:] = X.T, X_test.T
    if degree != 1:
        terms = _monomials(terms, rows, int(degree), intercept)
    level = 0.0
    if intercept:
        terms -= terms[:, :1].copy()  # Exact for a constant feature, and for a large offset.
        terms -= terms[:, :rows].sum(axis=1, keepdims=True) / rows
        level = targets.sum(axis=1, keepdims=True) / rows
    freedom = rows - 1 if intercept else rows
    coefficients = _coefficients(terms[:, :rows], targets - level, freedom)
    return coefficients @ terms[:, rows:] + level


def _check(degree: Any, intercept: object, features: int) -> None:
    if intercept not in (True, False):
        raise ValueError(f"intercept must be True or False, not {intercept!r}.")
    is_number = isinstance(degree, int | float | np.number) and not isinstance(degree, bool)
    if not is_number or not 0 <= degree <= _MOST_TERMS or degree % 1:
        raise ValueError(f"degree must be a whole number from 0 to {_MOST_TERMS}, not {degree!r}.")
    if degree > 1 and math.comb(features + int(degree), features) > _MOST_TERMS:
        raise ValueError(
            f"degree {degree} in {features} features gives more than {_MOST_TERMS} terms."
        )


def _monomials(features: Floats, rows: int, degree: int, intercept: bool) -> Floats:
    """Multiply features that are scaled to [-1, 1]: the same polynomials, better conditioned."""
    low, high = features[:, :rows].min(axis=1), features[:, :rows].max(axis=1)
    scaled = features - ((low + high) / 2)[:, None]
    scaled /= np.where(high > low, (high - low) / 2, np.inf)[:, None]
    # With no intercept, one factor of each term stays uncentred, to vanish at the origin.
    size = np.maximum(high, -low)
    linear = scaled if intercept else features / np.where(size > 0, size, np.inf)[:, None]
    powers = [
        power
        for order in range(1, degree + 1)
        for power in itertools.combinations_with_replacement(range(len(features)), order)
    ]
    terms = np.empty((len(powers), features.shape[1]))
    by_power = dict(zip(powers, terms, strict=True))
    for power, term in by_power.items():
        if len(power) == 1:
            term[:] = linear[power[0]]
        else:
            term[:] = by_power[power[:-1]] * scaled[power[-1]]
    return terms


def _coefficients(terms: Floats, targets: Floats, freedom: int) -> Floats:
    """Solve for `terms`, whose rank is at most `freedom`, by the quickest method that is safe."""
    sizes = np.sqrt(np.einsum("ij,ij->i", terms, terms))
    sizes[sizes == 0] = 1.0
    if 0 < len(terms) <= freedom:
        values, vectors = np.linalg.eigh(terms @ terms.T / sizes / sizes[:, None])
        if values[0] > _WELL_CONDITIONED * values[-1]:
            vectors /= sizes[:, None]
            return (targets @ terms.T @ vectors / values) @ vectors.T  # type: ignore[no-any-return]
    solution, _, rank, _ = np.linalg.lstsq(terms.T, targets.T)
    if rank < min(len(terms), freedom):  # A feature in tiny units may have passed for rounding.
        rescaled, _, true_rank, _ = np.linalg.lstsq(terms.T / sizes, targets.T)
        if true_rank > rank:
            solution = rescaled / sizes[:, None]
    return np.asarray(solution.T, np.float64)
