"""Two classes, from any P(Y = 1 | x) or from two normal laws."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from simkit._spec.declaring.dgp import DGP
from simkit._spec.train_test import TrainTest
from simkit.dgps import _supervised as shared
from simkit.dgps._problem import check, problem
from simkit.estimators._checks import Floats

Eta = Callable[[Floats], Any] | float


def _probabilities(eta: Eta, X: Floats) -> Floats:
    values = shared.one_per_row(eta, X, "eta")
    if not (values.min() >= 0 and values.max() <= 1):
        raise ValueError(
            f"eta must lie between 0 and 1, but runs from {values.min():g} to {values.max():g}."
        )
    return values


def _draw_labels(
    rng: np.random.Generator,
    eta: Eta,
    n: int,
    n_test: int = shared.TEST_POINTS,
    p: int = 1,
    correlation: float = 0.0,
    *,
    inputs: str,
    X_test: Floats | None,
) -> TrainTest:
    X = shared.draw_inputs(rng, shared.rows_to_draw(n, n_test, X_test), p, inputs, correlation)
    X = shared.with_test_points(X, X_test)
    return shared.with_labels(rng, n, X, _probabilities(eta, X))


def _expected(
    error: Callable[[Floats], Floats],
    eta: Eta,
    p: int = 1,
    correlation: float = 0.0,
    *,
    inputs: str,
) -> float:
    check(p=p, correlation=correlation)
    means = []
    point_count = 2**20 if callable(eta) else 1  # One point suffices for a constant.
    for X in shared.even_points(int(p), point_count):
        points = X if inputs == "uniform" else shared.correlated(special.ndtri(X), correlation)
        means.append(error(_probabilities(eta, points)).mean())
    return float(np.mean(means))


def labels(
    eta: Eta | None = None,
    *,
    inputs: str = "uniform",
    X_test: ArrayLike | None = None,
    n: int | None = None,
    n_test: int | None = None,
    p: int | None = None,
    correlation: float | None = None,
) -> DGP:
    """Labels 0 and 1 with P(Y = 1 | x) = eta(x).

    The known values are ``bayes_risk``, E min(eta, 1 - eta), and ``one_nn_limit``,
    E 2 eta (1 - eta). They are integrals over 2^20 even points: good to about 1e-6 for one input,
    1e-5 for a few, and 3e-4 at worst.

    Parameters
    ----------
    eta : callable or float, optional
        Takes inputs of shape (rows, p) and returns a probability for each row; or a constant. A
        factor unless given.
    inputs, X_test, n, n_test, p, correlation
        As in `regression`.

    Examples
    --------
    >>> import simkit as sk
    >>> triangle = sk.dgps.labels(lambda X: X[:, 0])
    >>> triangle.known["bayes_risk"](), round(triangle.known["one_nn_limit"](), 6)
    (0.25, 0.333333)
    """
    if eta is not None and not callable(eta):
        _probabilities(eta, np.zeros((1, 1)))
    return problem(
        _draw_labels,
        optional={"eta": eta, "n": n, "n_test": n_test, "p": p, "correlation": correlation},
        fixed=shared.fixed_inputs(inputs, correlation)
        | shared.fixed_test_points(X_test, n_test, p),
        known={
            "bayes_risk": functools.partial(_expected, shared.bayes_error),
            "one_nn_limit": functools.partial(_expected, shared.one_nn_error),
        },
    )


def _log_odds(prior: float) -> float:
    return math.log(prior / (1 - prior))


def _draw_gaussian(
    rng: np.random.Generator,
    n: int,
    n_test: int = shared.TEST_POINTS,
    p: int = 1,
    separation: float = 2.0,
    prior: float = 0.5,
    *,
    X_test: Floats | None,
) -> TrainTest:
    check(separation=separation, prior=prior)
    X = shared.draw_inputs(rng, shared.rows_to_draw(n, n_test, X_test), p, "normal", 0.0)
    in_class_one = rng.random(len(X)) < prior
    X[:, 0] += separation * (in_class_one - 0.5)  # Class 1 moves by +1/2, and class 0 by -1/2.
    X = shared.with_test_points(X, X_test)
    return shared.with_labels(rng, n, X, special.expit(separation * X[:, 0] + _log_odds(prior)))


def _gaussian_bayes_risk(separation: float = 2.0, prior: float = 0.5) -> float:
    check(separation=separation, prior=prior)
    if not separation:
        return min(prior, 1 - prior)
    cut = -_log_odds(prior) / separation
    misses = special.ndtr([cut - separation / 2, -cut - separation / 2])
    return float(prior * misses[0] + (1 - prior) * misses[1])


def _gaussian_one_nn_limit(separation: float = 2.0, prior: float = 0.5) -> float:
    check(separation=separation, prior=prior)
    # It is 2 P(Y = 0) E[eta | Y = 0]. On so smooth an integrand a plain sum is exact to rounding.
    z = np.linspace(-12, 12, 4801)
    eta = special.expit(separation * (z - separation / 2) + _log_odds(prior))
    return float(2 * (1 - prior) * np.average(eta, weights=np.exp(-z * z / 2)))


def gaussian_classes(
    *,
    X_test: ArrayLike | None = None,
    n: int | None = None,
    n_test: int | None = None,
    p: int | None = None,
    separation: float | None = None,
    prior: float | None = None,
) -> DGP:
    """Class 0 is N(-m, I) and class 1 is N(m, I), with m = (separation / 2, 0, ..., 0).

    The known values are ``bayes_risk``, which is Phi(-separation / 2) for equal priors, and
    ``one_nn_limit``. Neither depends on `p`: further inputs are noise.

    Parameters
    ----------
    X_test : array_like, optional
        Test points that stay the same in every replicate.
    n, n_test, p, separation, prior : optional
        Factors unless given. Without a factor: n_test 1000, p 1, separation 2, and prior, the
        probability of class 1, 1/2.

    Examples
    --------
    >>> import simkit as sk
    >>> round(sk.dgps.gaussian_classes().known["bayes_risk"](), 6)
    0.158655
    """
    return problem(
        _draw_gaussian,
        optional={"n": n, "n_test": n_test, "p": p, "separation": separation, "prior": prior},
        fixed=shared.fixed_test_points(X_test, n_test, p),
        known={"bayes_risk": _gaussian_bayes_risk, "one_nn_limit": _gaussian_one_nn_limit},
    )
