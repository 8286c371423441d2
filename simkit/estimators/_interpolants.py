"""Averages of the lines through pairs of points, and of the parabolas through triplets."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, Seed, inputs, one_of, responses, whole

MOST_SUBSETS = 20_000_000
_VALUES_AT_ONCE = 2**16


def averaged_lines(
    data: TrainTest,
    *,
    pairs: int | str = 1000,
    min_gap: float = 0.0,
    averaging: str = "parameters",
    combine: str = "mean",
    coefficients: bool = False,
    members: bool = False,
    rng: Seed = None,
) -> dict[str, Any]:
    """Predict with the average of the lines through pairs of training points.

    A pair's slope is ``(y2 - y1) / (x2 - x1)``. It is unbiased given the x's, but for continuous
    x it has no mean unless `min_gap` is positive.

    Parameters
    ----------
    data : TrainTest
        With one feature.
    pairs : int, "all" or "disjoint"
        How many pairs to draw independently, before any are dropped; or every pair; or a random
        division of the points into pairs.
    min_gap : float
        Pairs whose x's are closer than this, or equal, are dropped. It is an error if all are.
    averaging : {"parameters", "values"}
        Combine the coefficients, or the predictions. Only for the median do they differ.
    combine : {"mean", "weighted", "median"}
        "weighted" uses ``(x2 - x1) ** 2``, which over all pairs gives least squares. The median
        slope is Theil and Sen's.
    coefficients : bool
        Also return ``coefficients`` (intercept, slope) and ``kept``, the number of pairs used.
    members : bool
        Also return ``members``, a row of coefficients for each pair used. Its shape varies, so
        it is for figures and not for storing.
    rng : Generator or seed, optional

    Returns
    -------
    dict
        ``prediction``, one for each of ``data.X_test``.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2], y=[0, 3, 2], X_test=[0, 1])
    >>> sk.estimators.averaged_lines(data, pairs="all", min_gap=1.5)
    {'prediction': array([0., 1.])}
    """
    return _averaged(data, 2, pairs, min_gap, averaging, combine, coefficients, members, rng)


def averaged_parabolas(
    data: TrainTest,
    *,
    triplets: int | str = 1000,
    min_gap: float = 0.0,
    averaging: str = "parameters",
    combine: str = "mean",
    coefficients: bool = False,
    members: bool = False,
    rng: Seed = None,
) -> dict[str, Any]:
    """Predict with the average of the parabolas through triplets of training points.

    Parameters
    ----------
    data, averaging, coefficients, members, rng
        As in `averaged_lines`. Coefficients are those of 1, x and x ** 2.
    triplets : int, "all" or "disjoint"
        As `pairs` in `averaged_lines`.
    min_gap : float
        Triplets with any two x's closer than this, or equal, are dropped.
    combine : {"mean", "weighted", "median"}
        "weighted" uses ``((x2 - x1) (x3 - x1) (x3 - x2)) ** 2``, which over all triplets gives
        least squares. Medians of parameters are taken in powers of x minus its training mean.

    Returns
    -------
    dict
        ``prediction``, one for each of ``data.X_test``.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 2, 3], y=[0, 1, 4, 9], X_test=[5])
    >>> sk.estimators.averaged_parabolas(data, triplets=10, rng=0)["prediction"].round(6)
    array([25.])
    """
    return _averaged(data, 3, triplets, min_gap, averaging, combine, coefficients, members, rng)


def _averaged(
    data: TrainTest,
    size: int,
    wanted: int | str,
    min_gap: float,
    averaging: str,
    combine: str,
    coefficients: bool,
    members: bool,
    rng: Seed,
) -> dict[str, Any]:
    name = {2: "pairs", 3: "triplets"}[size]
    one_of(averaging, ("parameters", "values"), "averaging")
    one_of(combine, ("mean", "weighted", "median"), "combine")
    if not (isinstance(min_gap, numbers.Real) and float(min_gap) >= 0):
        raise ValueError(f"min_gap must be a number from 0 up, not {min_gap!r}.")
    X, X_test = inputs(data)
    if X.shape[1] != 1 or len(X) < size:
        raise ValueError(f"data.X must have one column and {size} rows or more, not {X.shape}.")
    order = X[:, 0].argsort(kind="stable")
    x = X[order, 0]
    y = responses(data, len(X))[order]

    subsets = _subsets(len(x), size, wanted, name, np.random.default_rng(rng))
    gaps = np.diff(x[subsets], axis=0).min(axis=0)
    subsets = subsets.compress((gaps >= min_gap) & (gaps > 0), axis=1)
    if not subsets.size:
        raise ValueError(
            f"none of the {len(gaps)} {name} has distinct x's at least min_gap={min_gap} apart."
        )
    centre = x.mean()  # Powers of x itself would cancel when the data lie far from 0.
    curves, determinants = _through(x[subsets], y[subsets], centre)
    weights = (determinants / determinants.max()) ** 2 if combine == "weighted" else None

    def combined(values: Floats) -> Any:
        return np.median(values, -1) if combine == "median" else np.average(values, -1, weights)

    at = X_test[:, 0] - centre
    average = combined(curves)
    if averaging == "parameters":
        outputs: dict[str, Any] = {"prediction": polynomial.polyval(at, average)}
    else:
        # Every curve at every test point could fill the memory, so the points are taken in parts.
        part_count = max(1, min(len(at), len(at) * len(gaps) // _VALUES_AT_ONCE))
        parts = np.array_split(at, part_count)
        values = (polynomial.polyval(part[:, None], curves, tensor=False) for part in parts)
        outputs = {"prediction": np.concatenate([combined(part) for part in values])}
    if coefficients:
        outputs |= {"coefficients": _about_zero(average, centre), "kept": curves.shape[1]}
    if members:
        outputs["members"] = _about_zero(curves, centre).T
    return outputs


def _subsets(
    n: int, size: int, wanted: int | str, name: str, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Return a column of increasing row numbers for each subset."""
    if isinstance(wanted, str):
        one_of(wanted, ("all", "disjoint"), name)
    if wanted == "disjoint":
        return np.sort(rng.permutation(n)[: n - n % size].reshape(size, -1), axis=0)
    count = math.comb(n, size) if wanted == "all" else whole(wanted, name)
    if count > MOST_SUBSETS:
        raise ValueError(f"{name}={wanted!r} makes {count:,}; the limit is {MOST_SUBSETS:,}.")
    if wanted == "all":
        subsets = np.arange(n)[None]
        for _ in range(size - 1):  # Follow each subset by every later row.
            later = n - 1 - subsets[-1]
            following = np.arange(later.sum()) + np.repeat(n - later.cumsum(), later)
            subsets = np.vstack([subsets.repeat(later, axis=1), following])
        return subsets
    subsets = rng.integers(n, size=(1, count))
    for taken in range(1, size):  # Draw among the rows not yet taken, by stepping over the others.
        following = rng.integers(n - taken, size=count)
        for earlier in subsets:
            following += following >= earlier  # Adds 1 where the row is taken, or past it.
        for earlier in subsets:  # One pass of insertion keeps each column in order.
            earlier[:], following = np.minimum(earlier, following), np.maximum(earlier, following)
        subsets = np.vstack([subsets, following])
    return subsets


def _through(x: Floats, y: Floats, centre: float) -> tuple[Floats, Floats]:
    """Return each column's polynomial in ``x - centre``, and its Vandermonde determinant."""
    curves = y
    determinants = np.ones(x.shape[1])
    for lag in range(1, len(x)):  # Newton's divided differences.
        gaps = x[lag:] - x[:-lag]
        curves[lag:] = np.diff(curves[lag - 1 :], axis=0) / gaps
        determinants *= gaps.prod(axis=0)
    return _expanded(curves, x - centre), determinants


def _about_zero(curves: Floats, centre: float) -> Floats:
    return _expanded(curves.copy(), np.full(len(curves), centre))


def _expanded(curves: Floats, knots: Floats) -> Floats:
    """Turn ``c0 + (x - knots[0]) (c1 + (x - knots[1]) c2)`` into powers of x, in place."""
    for i in reversed(range(len(curves) - 1)):
        curves[i:-1] -= knots[i] * curves[i + 1 :]
    return curves
