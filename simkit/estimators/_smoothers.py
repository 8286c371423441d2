"""Local regression with a kernel: Nadaraya-Watson and local linear."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.smoothing import BOX, EPANECHNIKOV, GAUSSIAN, empty_scratch, smooth
from simkit._spec.decorators import sweeps
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, inputs, one_of, responses

_KERNELS = {"box": BOX, "epanechnikov": EPANECHNIKOV, "gaussian": GAUSSIAN}


@sweeps("bandwidth")
def kernel_regressor(
    data: TrainTest, *, bandwidth: NDArray[Any], kernel: str = "gaussian", if_empty: str = "nearest"
) -> dict[str, Floats]:
    """Predict a kernel-weighted mean of the responses (Nadaraya-Watson).

    ``prediction(x) = sum w_i y_i / sum w_i``, where ``w_i = K(|x_i - x| / bandwidth)`` and the
    distance is Euclidean.

    Parameters
    ----------
    data : TrainTest
    bandwidth : float or sequence of float
        Positive, in the units of ``X``. Swept.
    kernel : {"gaussian", "epanechnikov", "box"}
        K(u) is ``exp(-u^2 / 2)``, ``max(1 - u^2, 0)``, or 1 for ``u <= 1`` and 0 beyond.
    if_empty : {"nearest", "nan"}
        What to predict where no training point has weight, which cannot happen with the Gaussian
        kernel. ``"nearest"`` is the response of the nearest training point, or the mean over
        equally near ones: what the smallest bandwidth that reaches any data would give.

    Returns
    -------
    dict
        ``prediction``, a number for each test point.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2], y=[0, 10, 50], X_test=[0.5, 9])
    >>> sk.estimators.kernel_regressor(data, bandwidth=1, kernel="box")
    {'prediction': array([ 5., 50.])}
    """
    return {"prediction": _local_fit(data, bandwidth, kernel, if_empty, linear=False)}


@sweeps("bandwidth")
def local_linear(
    data: TrainTest, *, bandwidth: NDArray[Any], kernel: str = "gaussian", if_empty: str = "nearest"
) -> dict[str, Floats]:
    """Predict from a plane fitted by kernel-weighted least squares around each test point.

    ``prediction(x) = a``, where a and b minimise ``sum w_i (y_i - a - b . (x_i - x))^2`` and
    ``w_i = K(|x_i - x| / bandwidth)``. Where the points with weight do not determine the slope b,
    the shortest one that fits is used: the plane is level in directions that they do not span.

    Parameters
    ----------
    data : TrainTest
    bandwidth : float or sequence of float
        Positive, in the units of ``X``. Swept.
    kernel : {"gaussian", "epanechnikov", "box"}
    if_empty : {"nearest", "nan"}
        Both as in `kernel_regressor`.

    Returns
    -------
    dict
        ``prediction``, a number for each test point.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2], y=[1, 3, 5], X_test=[0, 2.5])
    >>> sk.estimators.local_linear(data, bandwidth=1)["prediction"].round(9)
    array([1., 6.])
    """
    return {"prediction": _local_fit(data, bandwidth, kernel, if_empty, linear=True)}


def _local_fit(
    data: TrainTest, bandwidth: NDArray[Any], kernel: str, if_empty: str, *, linear: bool
) -> Floats:
    X, X_test = inputs(data)
    y = responses(data, len(X))
    widths = _bandwidths(bandwidth)
    one_of(kernel, _KERNELS, "kernel")
    one_of(if_empty, ("nearest", "nan"), "if_empty")
    rows, features = X.shape
    columns = np.empty((features + 1, rows))
    columns[:-1], columns[-1] = X.T, y
    windows = np.empty((2, len(widths), len(X_test)), np.intp)
    windows[0], windows[1] = 0, rows
    # Sorting by one feature finds the points within reach, but costs as much as a few fits.
    if kernel != "gaussian" and len(X_test) > 8:
        columns = columns.take(columns[0].argsort(), axis=1)
        reach = widths[:, None] * (1 + 1e-15)
        windows[0] = columns[0].searchsorted(X_test[:, 0] - reach, side="left")
        windows[1] = columns[0].searchsorted(X_test[:, 0] + reach, side="right")
    fits = np.empty(windows.shape[1:])
    scratch = empty_scratch(rows, features if linear else 0)
    smooth(columns, X_test, widths, _KERNELS[kernel], windows, scratch, fits)
    empty = np.isnan(fits)
    if if_empty == "nearest" and empty.any():
        uncovered = empty.any(axis=0)  # The test points with no neighbour at some bandwidth.
        nearest = _nearest_response(columns, X_test[uncovered])
        fits[:, uncovered] = np.where(empty[:, uncovered], nearest, fits[:, uncovered])
    return fits


def _nearest_response(columns: Floats, points: Floats) -> Floats:
    """Take the Gaussian kernel's limit, in which only the nearest points have weight."""
    rows = columns.shape[1]
    fits = np.empty((1, len(points)))
    windows = np.empty((2, *fits.shape), np.intp)
    windows[0], windows[1] = 0, rows
    smooth(columns, points, np.array([1e-150]), GAUSSIAN, windows, empty_scratch(rows, 0), fits)
    return fits


def _bandwidths(levels: NDArray[Any]) -> Floats:
    if not len(levels):
        raise ValueError("bandwidth must have at least one level, but is empty.")
    for level in levels.tolist():
        if type(level) not in (int, float) or not 1e-100 <= level <= 1e100:
            raise ValueError(
                f"bandwidth must be a positive number, from 1e-100 to 1e100, not {level!r}."
            )
    return levels.astype(np.float64)
