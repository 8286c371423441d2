"""The three regression problems of Friedman (1991), at the sizes of Breiman (1996)."""

import numpy as np

from simkit._spec.declaring.dgp import DGP
from simkit._spec.train_test import TrainTest
from simkit.dgps._problem import check, problem
from simkit.dgps._supervised import TEST_POINTS, noise_variance, rows_to_draw, with_noise
from simkit.estimators._checks import Floats

_LOW = np.array([0, 40 * np.pi, 0, 1])
_WIDTH = np.array([100, 520 * np.pi, 1, 10])
_IMPEDANCE_SD, _PHASE_SD = 125.0, 0.1


def _draw_first(
    rng: np.random.Generator,
    n: int = 200,
    n_test: int = TEST_POINTS,
    p: int = 10,
    noise_sd: float = 1.0,
) -> TrainTest:
    check(p=p)
    if p < 5:
        raise ValueError(f"p must be at least 5 in Friedman's first problem, not {p}.")
    X = rng.random((rows_to_draw(n, n_test), int(p)))
    x1, x2, x3, x4, x5 = X.T[:5]
    mean = 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5
    return with_noise(rng, n, X, mean, noise_sd)


def _circuit(rng: np.random.Generator, n: int, n_test: int) -> tuple[Floats, Floats, Floats]:
    """Draw alternating-current circuits; return them with their resistance and reactance."""
    X = _LOW + _WIDTH * rng.random((rows_to_draw(n, n_test), 4))
    resistance, frequency, inductance, capacitance = X.T
    return X, resistance, frequency * inductance - 1 / (frequency * capacitance)


def _draw_second(
    rng: np.random.Generator,
    n: int = 200,
    n_test: int = TEST_POINTS,
    noise_sd: float = _IMPEDANCE_SD,
) -> TrainTest:
    X, resistance, reactance = _circuit(rng, n, n_test)
    return with_noise(rng, n, X, np.sqrt(resistance**2 + reactance**2), noise_sd)


def _draw_third(
    rng: np.random.Generator, n: int = 200, n_test: int = TEST_POINTS, noise_sd: float = _PHASE_SD
) -> TrainTest:
    X, resistance, reactance = _circuit(rng, n, n_test)
    return with_noise(rng, n, X, np.arctan2(reactance, resistance), noise_sd)


def _second_noise(noise_sd: float = _IMPEDANCE_SD) -> float:
    return noise_variance(noise_sd)


def _third_noise(noise_sd: float = _PHASE_SD) -> float:
    return noise_variance(noise_sd)


def friedman1(
    *,
    n: int | None = None,
    n_test: int | None = None,
    p: int | None = None,
    noise_sd: float | None = None,
) -> DGP:
    """Y = 10 sin(pi x1 x2) + 20 (x3 - 1/2)^2 + 10 x4 + 5 x5 + noise, with X uniform on [0, 1]^p.

    The known value is ``noise_variance``.

    Parameters
    ----------
    n, n_test, p, noise_sd : optional
        Factors unless given. Without a factor: 200, 1000, 10 and 1.

    Examples
    --------
    >>> import numpy as np, simkit as sk
    >>> sk.dgps.friedman1().draw(np.random.default_rng(1)).X.shape
    (200, 10)
    """
    optional = {"n": n, "n_test": n_test, "p": p, "noise_sd": noise_sd}
    return problem(_draw_first, optional=optional, known={"noise_variance": noise_variance})


def friedman2(
    *, n: int | None = None, n_test: int | None = None, noise_sd: float | None = None
) -> DGP:
    """Y = sqrt(x1^2 + (x2 x3 - 1 / (x2 x4))^2) + noise, with the known value ``noise_variance``.

    The inputs are uniform on [0, 100], [40 pi, 560 pi], [0, 1] and [1, 11].

    Parameters
    ----------
    n, n_test, noise_sd : optional
        Factors unless given. Without a factor: 200, 1000 and 125, a third of the signal's SD.

    Examples
    --------
    >>> import simkit as sk
    >>> sk.dgps.friedman2().known["noise_variance"]()
    15625.0
    """
    optional = {"n": n, "n_test": n_test, "noise_sd": noise_sd}
    return problem(_draw_second, optional=optional, known={"noise_variance": _second_noise})


def friedman3(
    *, n: int | None = None, n_test: int | None = None, noise_sd: float | None = None
) -> DGP:
    """Y = arctan((x2 x3 - 1 / (x2 x4)) / x1) + noise, with the known value ``noise_variance``.

    The inputs are those of `friedman2`.

    Parameters
    ----------
    n, n_test, noise_sd : optional
        Factors unless given. Without a factor: 200, 1000 and 0.1, a third of the signal's SD.

    Examples
    --------
    >>> import simkit as sk
    >>> sk.dgps.friedman3(noise_sd=0.5).known["noise_variance"]()
    0.25
    """
    optional = {"n": n, "n_test": n_test, "noise_sd": noise_sd}
    return problem(_draw_third, optional=optional, known={"noise_variance": _third_noise})
