"""Local regression with a kernel: Nadaraya-Watson and local linear."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.smoothing import BOX, EPANECHNIKOV, GAUSSIAN, empty_scratch, smooth
from simkit._spec.chunked import ChunkFunction, mark_chunked
from simkit._spec.decorators import sweeps
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, inputs, one_of, responses
from simkit.estimators._chunks import (
    Chunk,
    Flags,
    States,
    are_finite,
    as_floats,
    stacked_inputs,
    zeroed,
)

_KERNELS = {"box": BOX, "epanechnikov": EPANECHNIKOV, "gaussian": GAUSSIAN}
_MOST_TERMS_IN_A_CHUNK = 10**6
"""Of one replicate's distances. With more, the checks of a single call cost next to nothing."""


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
    widths = _checked_widths(bandwidth, kernel, if_empty)
    return _fits(X[None], y[None], X_test[None], widths, kernel, if_empty, linear)[0]  # type: ignore[no-any-return]


def _prepare(
    example: TrainTest, *, bandwidth: NDArray[Any], kernel: str, if_empty: str, linear: bool
) -> ChunkFunction | None:
    X, X_test = inputs(example)
    responses(example, len(X))
    widths = _checked_widths(bandwidth, kernel, if_empty)
    if X.size * len(X_test) > _MOST_TERMS_IN_A_CHUNK:
        return None

    def of_chunk(data: TrainTest, _: States) -> Chunk:
        arrays = *stacked_inputs(data), as_floats(data.y)
        is_finite = are_finite(*arrays)
        X, X_test, y = (zeroed(values, is_finite) for values in arrays)
        return {"prediction": _fits(X, y, X_test, widths, kernel, if_empty, linear)}, is_finite

    return of_chunk


mark_chunked(kernel_regressor, functools.partial(_prepare, linear=False))
mark_chunked(local_linear, functools.partial(_prepare, linear=True))


def _fits(
    X: Floats, y: Floats, X_test: Floats, widths: Floats, kernel: str, if_empty: str, linear: bool
) -> Floats:
    """Return the fit for each of some stacked data sets, at each bandwidth and test point."""
    sets, rows, features = X.shape
    queries = X_test.shape[1]
    columns = np.empty((sets, features + 1, rows))
    columns[:, :-1], columns[:, -1] = X.mT, y
    windows = np.empty((2, len(widths), queries), np.intp)
    windows[0], windows[1] = 0, rows
    fits = np.empty((sets, len(widths), queries))
    scratch = empty_scratch(rows, features if linear else 0)
    # Sorting by one feature finds the points within reach, but costs as much as a few fits.
    is_sorted = kernel != "gaussian" and queries > 8
    for one in range(sets):
        own_columns, points = columns[one], X_test[one]
        if is_sorted:
            _sort_into_windows(own_columns, points, widths, windows)
        smooth(own_columns, points, widths, _KERNELS[kernel], windows, scratch, fits[one])
    if if_empty == "nearest":
        empty = np.isnan(fits)
        in_sets, _, _ = empty.nonzero()
        for one in set(in_sets.tolist()):
            _fill_with_nearest(fits[one], empty[one], columns[one], X_test[one])
    return fits


def _sort_into_windows(
    columns: Floats, points: Floats, widths: Floats, windows: NDArray[np.intp]
) -> None:
    """Sort the training points in place, and write the range that each bandwidth can reach."""
    columns[:] = columns.take(columns[0].argsort(), axis=1)
    reach = widths[:, None] * (1 + 1e-15)
    windows[0] = columns[0].searchsorted(points[:, 0] - reach, side="left")
    windows[1] = columns[0].searchsorted(points[:, 0] + reach, side="right")


def _fill_with_nearest(fits: Floats, empty: Flags, columns: Floats, points: Floats) -> None:
    """Fill the fits of the test points that have no neighbour at some bandwidth."""
    (uncovered,) = np.logical_or.reduce(empty).nonzero()
    nearest = np.empty(len(points))
    nearest[uncovered] = _nearest_response(columns, points.take(uncovered, axis=0))[0]
    np.copyto(fits, nearest, where=empty)


def _nearest_response(columns: Floats, points: Floats) -> Floats:
    """Take the Gaussian kernel's limit, in which only the nearest points have weight."""
    rows = columns.shape[1]
    fits = np.empty((1, len(points)))
    windows = np.empty((2, *fits.shape), np.intp)
    windows[0], windows[1] = 0, rows
    smooth(columns, points, np.array([1e-150]), GAUSSIAN, windows, empty_scratch(rows, 0), fits)
    return fits


def _checked_widths(levels: NDArray[Any], kernel: str, if_empty: str) -> Floats:
    """Check a smoother's options, and return its bandwidths."""
    if not len(levels):
        raise ValueError("bandwidth must have at least one level, but is empty.")
    for level in levels.tolist():
        if type(level) not in (int, float) or not 1e-100 <= level <= 1e100:
            raise ValueError(
                f"bandwidth must be a positive number, from 1e-100 to 1e100, not {level!r}."
            )
    one_of(kernel, _KERNELS, "kernel")
    one_of(if_empty, ("nearest", "nan"), "if_empty")
    return levels.astype(np.float64)
