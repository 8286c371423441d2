"""A stationary first-order autoregression."""

import numpy as np

from simkit._compiled.autoregression import stationary_ar1
from simkit._spec.declaring.dgp import DGP
from simkit.dgps._problem import check, problem
from simkit.estimators._checks import Floats


def _draw(
    rng: np.random.Generator, n: int, phi: float, noise_sd: float = 1.0, *, mu: float
) -> Floats:
    check(n=n, phi=phi, noise_sd=noise_sd)
    series = rng.standard_normal(int(n))
    stationary_ar1(series, float(phi), float(noise_sd), float(mu))
    return series


def _marginal_variance(phi: float, noise_sd: float = 1.0) -> float:
    check(phi=phi, noise_sd=noise_sd)
    return noise_sd**2 / (1 - phi**2)


def _long_run_variance(phi: float, noise_sd: float = 1.0) -> float:
    return _marginal_variance(phi, noise_sd) * (1 + phi) / (1 - phi)


def _variance_of_mean(n: int, phi: float, noise_sd: float = 1.0) -> float:
    check(n=n)
    variance = _marginal_variance(phi, noise_sd)
    lags = np.arange(1, int(n))
    return float(variance * (1 + 2 * np.sum((1 - lags / n) * phi**lags)) / n)


def ar1(
    phi: float | None = None,
    *,
    mu: float = 0.0,
    n: int | None = None,
    noise_sd: float | None = None,
) -> DGP:
    """The series X_t - mu = phi (X_(t-1) - mu) + N(0, noise_sd^2), stationary from its start.

    The truth is `mu`. The known values are ``marginal_variance``, noise_sd^2 / (1 - phi^2);
    ``variance_of_mean``, exact for each n; and ``long_run_variance``, the limit of n times that.

    Parameters
    ----------
    phi, n, noise_sd : optional
        Factors unless given. Without a factor, noise_sd is 1.
    mu : float

    Examples
    --------
    >>> import simkit as sk
    >>> round(200 * sk.dgps.ar1(0.5).known["variance_of_mean"](n=200), 4)
    3.9733
    """
    return problem(
        _draw,
        optional={"phi": phi, "n": n, "noise_sd": noise_sd},
        fixed={"mu": mu},
        truth=mu,
        known={
            "marginal_variance": _marginal_variance,
            "variance_of_mean": _variance_of_mean,
            "long_run_variance": _long_run_variance,
        },
    )
